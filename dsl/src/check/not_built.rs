//! The parts of the language that this compiler does not have yet.

use super::error::Problem;
use crate::diagnostic::Diagnostic;
use crate::source::Span;

/// Where a name would be found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Prelude,
    Ckb,
}

const NAMES: &[(Owner, &[&str])] = &[
    (Owner::Prelude, &["spawn", "try_spawn", "exec"]),
    (Owner::Ckb, &["type_id", "spawn", "try_spawn", "exec"]),
];

/// The error for a name that was not found, if the language has it.
pub fn name(owner: Owner, name: &str, span: Span) -> Option<Diagnostic> {
    let prefix = match owner {
        Owner::Ckb => "std::ckb::",
        _ => "",
    };
    let listed = NAMES.iter().any(|&(each, names)| each == owner && names.contains(&name));
    listed.then(|| form(&format!("`{prefix}{name}`"), span))
}

pub fn form(what: &str, span: Span) -> Diagnostic {
    Problem::NotBuilt
        .at(span, format!("{what} is not built yet"))
        .label("this version of cellc cannot compile it")
        .hint("it is part of the language, but for now the script has to do without it")
}
