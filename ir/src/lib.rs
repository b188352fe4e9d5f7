//! The typed SSA form of Cell programs, and its optimiser.

mod builder;
pub mod cfg;
pub mod edit;
mod failure;
pub mod lower;
mod op;
mod program;
pub mod ssa;
pub mod tx;
mod types;

pub use builder::{Builder, accesses};
pub use failure::Failure;
pub use op::*;
pub use program::*;
pub use types::*;

/// What the output should have least of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    Cycles,
    Bytes,
}
