//! The words for each refusal.

use rustc_hash::FxHashSet;

use super::graph::{Flow, Graph, OwnerKind};
use super::loans::Loans;
use super::rules::{Fault, FaultKind, Harm};
use crate::diagnostic::Diagnostic;
use crate::flow::FlowError;
use crate::source::Span;
use crate::tree::Function;

pub fn describe(fault: Fault, function: &Function, graph: &Graph, loans: &Loans) -> Diagnostic {
    let owner = graph.owners[fault.loan.owner];
    let name = match owner.kind {
        OwnerKind::Local(local) | OwnerKind::Input(_, Some(local)) => {
            format!("`{}`", function.locals[local].name)
        }
        OwnerKind::Temporary => "a temporary".into(),
        OwnerKind::Loaded => "loaded data".into(),
        OwnerKind::Lent => "a closure's argument".into(),
        OwnerKind::Input(_, None) => "a closure's result".into(),
    };
    let start = start(&fault, graph, loans);
    let with_start = |error: Diagnostic| {
        let is_shown = [&error.primary].into_iter().chain(&error.secondary).any(|label| label.span == start);
        if is_shown { error } else { error.also(start, "the borrow starts here") }
    };
    match fault.kind {
        FaultKind::Returned { at } => {
            let error =
                Diagnostic::new(FlowError::ReturnsLocal, format!("a borrow of {name} is returned"), at);
            with_start(error.label("what this borrows ends with the call"))
                .hint("return a copy, or borrow from a parameter that is a reference")
        }
        FaultKind::Outlived { used } => {
            let end = owner.scope.map_or(owner.span, |scope| graph.scopes[scope].end);
            let (code, limit, hint) = match owner.kind {
                OwnerKind::Temporary => {
                    (FlowError::KeptPastStatement, "its statement", "give the temporary a name with `let`")
                }
                OwnerKind::Lent => (FlowError::KeptPastBlock, "the closure", "keep a copy"),
                OwnerKind::Loaded => (FlowError::KeptPastBlock, "its block", "load it in the outer block"),
                _ => (FlowError::KeptPastBlock, "its block", "declare it in the outer block, or keep a copy"),
            };
            let error = Diagnostic::new(code, format!("a borrow of {name} is kept past {limit}"), start);
            let error = error.label("the borrow starts here");
            // A statement's end is plain to see.
            let error = if owner.kind == OwnerKind::Temporary {
                error
            } else {
                error.also(end, format!("{name} ends here"))
            };
            error.also(used, "the borrow is last used here").hint(hint)
        }
        FaultKind::Changed { change, harm, used } => {
            let (code, what, label) = match harm {
                Harm::Assigned => (FlowError::OwnerAssigned, format!("{name} is assigned"), "assigned here"),
                Harm::PassedAsMut => {
                    (FlowError::OwnerPassedAsMut, format!("{name} is passed as `&mut`"), "passed here")
                }
                Harm::EnumReplaced => {
                    let part = if fault.loan.path.enters_vector() { "a vector" } else { "an enum" };
                    (FlowError::EnumReplaced, format!("{part} in {name} is replaced"), "replaced here")
                }
            };
            let is_next_pass = used.end <= change.span.start;
            let usage = if is_next_pass {
                "the borrow is used here on the next pass"
            } else {
                "the borrow is last used here"
            };
            let error =
                Diagnostic::new(code, format!("{what} while it is borrowed"), change.span).label(label);
            with_start(error.also(used, usage)).hint("finish with the borrow first, or take a copy")
        }
        FaultKind::Stored { at } => {
            let message = format!("a borrow of {name} is stored through a `&mut` view");
            with_start(Diagnostic::new(FlowError::StoredInView, message, at).label("stored here")).hint(
                "only a slice from the same view, a literal, a constant or an entry's parameter can be stored; \
                 build a new view",
            )
        }
        FaultKind::Overlap { mutable, other } => {
            let message = format!("a call reaches {name} twice, once as `&mut`");
            let error = Diagnostic::new(FlowError::ArgumentsOverlap, message, mutable.span);
            let error = if other.span == mutable.span {
                with_start(error.label("holds both references"))
            } else {
                let error = error.label("can change it").also(other.span, "reaches it too");
                let is_shown = other.span.start <= start.start && start.end <= other.span.end;
                if is_shown { error } else { with_start(error) }
            };
            error.hint("pass a copy, or parts whose fields or constant indexes differ")
        }
        FaultKind::InGuard { change, subject } => Diagnostic::new(
            FlowError::GuardChangesSubject,
            "a guard changes what is being matched",
            change.span,
        )
        .label("changed here")
        .also(subject, "the later arms still have to test this")
        .hint("make the change in the arm's body"),
    }
}

/// Where the owner was borrowed or, for what a parameter points at, where the holder was taken from it.
fn start(fault: &Fault, graph: &Graph, loans: &Loans) -> Span {
    let first = fault.loan.first;
    if matches!(graph.owners[fault.loan.owner].kind, OwnerKind::Input(..)) {
        let (mut pending, mut seen) = (vec![fault.holder], FxHashSet::default());
        while let Some(value) = pending.pop() {
            let data = &graph.values[value];
            if !seen.insert(value) || loans.of(value).all(|loan| loan.first != first) {
                continue;
            }
            if data.sources.iter().any(|(_, flow)| matches!(flow, Flow::Part(_))) {
                return data.span;
            }
            pending.extend(data.sources.iter().map(|(source, _)| source));
        }
    }
    graph.values[first].span
}
