//! The RISC-V back end of the Cell compiler.

pub mod abi;
