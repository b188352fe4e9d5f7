//! The rules that depend on the paths through a function: outputs, locks and borrows.

mod borrow;
mod locks;
mod outputs;
mod paths;
mod signing;
#[cfg(test)]
mod tests;
mod visit;

use crate::diagnostic::{Code, Diagnostic};
use crate::tree::{Program, ScriptKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum FlowError {
    NotCreated = 401,
    CreatedTwice = 402,
    CellSkipped = 403,
    LoopLeftEarly = 404,
    NotAnOutput = 405,
    NothingRequired = 410,
    SharedOutputs = 411,
    GroupOutputsInLock = 412,
    SighashInAction = 420,
    WitnessUnsigned = 421,
    KeptPastBlock = 501,
    KeptPastStatement = 502,
    ReturnsLocal = 503,
    StoredInView = 504,
    OwnerAssigned = 505,
    OwnerPassedAsMut = 506,
    EnumReplaced = 507,
    ArgumentsOverlap = 508,
    GuardChangesSubject = 509,
    TooManyBorrows = 510,
}

impl From<FlowError> for Code {
    fn from(error: FlowError) -> Code {
        Code(error as u16)
    }
}

/// Checks a program that has no type errors.
pub fn check(program: &Program) -> Vec<Diagnostic> {
    let calls = visit::CallGraph::of(&program.module);
    let mut errors = vec![];
    outputs::check(program, &mut errors);
    if program.kind == ScriptKind::Lock {
        locks::check(program, &calls, &mut errors);
    }
    signing::check(program, &calls, &mut errors);
    borrow::check(program, &calls, &mut errors);
    errors.sort_by_key(|error| (error.primary.span, error.code));
    // Each instance of a generic function has the same faults.
    errors.dedup();
    errors
}

/// Whether a program passes must not depend on how much stack the caller has left.
fn with_stack<T>(run: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 2 << 20, run)
}
