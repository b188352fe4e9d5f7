//! The typed SSA form of Cell programs, and its optimiser.

pub mod arena;
mod builder;
pub mod cfg;
pub mod edit;
mod failure;
pub mod interpret;
pub mod lower;
mod op;
mod options;
pub mod passes;
mod program;
pub mod ssa;
pub mod text;
pub mod tx;
mod types;
pub mod verify;

pub use builder::{Builder, accesses};
pub use failure::Failure;
pub use op::*;
pub use options::{Opt, OptLevel, Options};
pub use passes::optimise;
pub use program::*;
pub use types::*;
pub use verify::verify;

/// What the output should have least of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    Cycles,
    Bytes,
}
