//! The reference interpreter: it says what a program means, and computes its constants.
//!
//! Compiled code is tested against it, so it shares neither arithmetic nor lowering with the compiler.
//! It walks the typed tree from left to right, copies wherever the language says that a value is
//! copied, and computes each result exactly before it asks whether that fits the type.
//!
//! Where compiled code would go on with whatever memory holds, it stops with a [`Fault`].

mod call;
mod control;
mod expr;
mod intrinsic;
mod layout;
mod machine;
mod memory;
mod number;
pub mod operators;
mod outcome;
mod pattern;
mod place;
#[cfg(test)]
mod tests;
mod vector;

use cellc_ir::tx::Transaction;
use machine::{Halt, Machine, Unwind};
pub use number::Number;
pub use outcome::{Fault, Location, Outcome, Reason, Stop};

use crate::source::Span;
use crate::tree::{FnId, Module, Origin, Program};

/// The most steps that a program's constants may take together. A step is about one node of the tree.
pub const CONSTANT_STEP_LIMIT: u64 = 30_000_000;

/// Runs a function without parameters at compile time, and gives its result as it lies in memory.
/// `spent` counts the steps of all the constants so far.
pub fn constant(module: &Module, function: FnId, spent: &mut u64) -> Result<Vec<u8>, Stop> {
    let mut machine = Machine::new(module, function, None, CONSTANT_STEP_LIMIT);
    machine.steps = *spent;
    let value = evaluate(&mut machine, function);
    *spent = machine.steps;
    value
}

/// Runs a script on a transaction.
pub fn run(program: &Program, transaction: &dyn Transaction, step_limit: u64) -> Outcome {
    match evaluate(
        &mut Machine::new(&program.module, program.main, Some(transaction), step_limit),
        program.main,
    ) {
        Ok(_) => Outcome::Accepted,
        Err(stop) => Outcome::Stopped(stop),
    }
}

fn evaluate(machine: &mut Machine, function: FnId) -> Result<Vec<u8>, Stop> {
    let module = machine.module;
    let (reason, chain) = match machine.invoke(function, vec![], &[]) {
        Ok(value) => return Ok(value.into_vec()),
        Err(Unwind::Accept) => return Ok(vec![]),
        Err(Unwind::Halt(halt)) => {
            let Halt { reason, chain, .. } = *halt;
            (reason, chain)
        }
        Err(Unwind::Break(_) | Unwind::Continue(_) | Unwind::Return) => {
            (Reason::Fault(Fault::IllTyped), vec![])
        }
    };
    // The code that decodes an entry's parameters is made up, but its calls have the parameters' spans.
    let in_user_code = chain.iter().find(|at| module.functions[at.function].origin != Origin::Library);
    let shown = in_user_code.or_else(|| chain.iter().rfind(|at| at.span != Span::default()));
    Err(Stop { reason, span: shown.map_or(module.functions[function].span, |at| at.span), chain })
}
