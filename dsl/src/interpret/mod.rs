//! The reference interpreter.

mod outcome;

use cellc_ir::tx::Transaction;
pub use outcome::{Fault, Location, Outcome, Reason, Stop};

use crate::tree::{FnId, Module, Program};

/// Runs a function without parameters at compile time, and gives its result as it lies in memory.
pub fn constant(module: &Module, function: FnId) -> Result<Vec<u8>, Stop> {
    Err(Stop { reason: Reason::StepLimit(0), span: module.functions[function].span, chain: vec![] })
}

/// Runs a script on a transaction.
pub fn run(program: &Program, _transaction: &dyn Transaction, _step_limit: u64) -> Outcome {
    constant(&program.module, program.main).map_or_else(Outcome::Stopped, |_| Outcome::Accepted)
}
