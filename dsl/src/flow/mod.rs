//! The rules that depend on the paths through a function: outputs, locks and borrows.

use crate::diagnostic::{Code, Diagnostic};
use crate::tree::Program;

/// Checks a program that has no type errors.
pub fn check(program: &Program) -> Vec<Diagnostic> {
    let span = program.module.functions[program.main].span;
    vec![Diagnostic::new(Code(400), "the flow rules are not built yet", span)]
}
