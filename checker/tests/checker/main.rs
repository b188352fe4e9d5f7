//! Small programs written by hand, and what the checker says of them.

mod arena;
mod assembler;
mod contract;
mod damage;
mod elf;
mod equivalence;
mod program;
mod size;
mod structure;
