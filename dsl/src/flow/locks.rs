//! A lock does not open by accident, and one payment does not release several cells.

use cranelift_entity::SecondaryMap;

use super::FlowError;
use super::paths::{Finding, Goal, follow};
use super::visit::{CallGraph, descendants};
use crate::diagnostic::Diagnostic;
use crate::tree::{CellList, ClosureArg, Entry, Expr, ExprKind, FnId, Module, Origin, Program, ScriptKind};

pub fn check(program: &Program, calls: &CallGraph, errors: &mut Vec<Diagnostic>) {
    let module = &program.module;
    for entry in &program.entries {
        let mut habits = SecondaryMap::new();
        for id in calls.callees_first([entry.function]) {
            check_lists(module, entry, id, errors);
            let function = &module.functions[id];
            // What the library requires is that data decodes or a cell exists, which anyone can arrange.
            // Another script's verdict is the exception.
            let counts_own = function.origin == Origin::User || function.name == "std::launch::spawn";
            let require = Deed::Require { counts_own };
            let misses = |deed| {
                let findings = follow(module, function, &Does { deed, habits: &habits });
                findings.into_iter().filter_map(|finding| match finding {
                    Finding::Undone { end, on_purpose: false, route } => Some((end, route)),
                    _ => None,
                })
            };
            if id == entry.function {
                errors.extend(misses(require).map(|(end, route)| {
                    let message = "a path opens this lock without passing a `require`";
                    route
                        .show(Diagnostic::new(FlowError::NothingRequired, message, end).label("opens here"))
                        .hint("add a `require`, or end the path with `accept;` if that is meant")
                }));
            } else {
                let always = |deed| misses(deed).next().is_none();
                let calls = (0..function.closures).map(|closure| always(Deed::Call(closure))).collect();
                habits[id] = Habits { requires: always(require), calls };
            }
        }
    }
}

fn check_lists(module: &Module, entry: &Entry, function: FnId, errors: &mut Vec<Diagnostic>) {
    let lock = module.functions[entry.function].span;
    descendants(&module.functions[function].body, &mut |expr| match expr.kind {
        ExprKind::Cells { which: CellList::Outputs, .. } if !entry.shared_outputs => errors.push(
            Diagnostic::new(FlowError::SharedOutputs, "one output could release several cells", expr.span)
                .label("every locked cell sees the same outputs")
                .also(lock, "in this lock")
                .hint("use `cell.paired_output()`, or put `#[allow(shared_outputs)]` on the lock"),
        ),
        ExprKind::Cells { which: CellList::GroupOutputs, .. } => errors.push(
            Diagnostic::new(FlowError::GroupOutputsInLock, "a lock's group has no outputs", expr.span)
                .label("always empty")
                .also(lock, "in this lock")
                .hint("`cell.paired_output()` is the output at an input's own index"),
        ),
        _ => {}
    });
}

/// What a function does on every path that returns.
#[derive(Clone, Default)]
struct Habits {
    requires: bool,
    /// For each of its closures.
    calls: Vec<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Deed {
    Require { counts_own: bool },
    Call(u32),
}

struct Does<'a> {
    deed: Deed,
    habits: &'a SecondaryMap<FnId, Habits>,
}

impl Goal for Does<'_> {
    const SCRIPT: ScriptKind = ScriptKind::Lock;

    fn is_met_by(&self, expr: &Expr) -> bool {
        match (&expr.kind, self.deed) {
            (ExprKind::Require { .. }, Deed::Require { counts_own }) => counts_own,
            (ExprKind::Call { callee, .. }, Deed::Require { .. }) => self.habits[*callee].requires,
            (ExprKind::CallClosure { closure, .. }, Deed::Call(wanted)) => *closure == wanted,
            (ExprKind::Call { callee, closures, .. }, Deed::Call(wanted)) => {
                closures.iter().enumerate().any(|(index, closure)| {
                    matches!(closure, ClosureArg::Passed(own) if *own == wanted)
                        && self.always_calls(*callee, index)
                })
            }
            _ => false,
        }
    }

    fn always_calls(&self, callee: FnId, closure: usize) -> bool {
        self.habits[callee].calls.get(closure) == Some(&true)
    }
}
