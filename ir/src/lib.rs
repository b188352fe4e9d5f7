//! The typed SSA form of Cell programs, and its optimiser.

mod builder;
pub mod cfg;
pub mod edit;
mod failure;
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
