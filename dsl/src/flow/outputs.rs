//! On every accepting path, each output is created exactly once.

use rustc_hash::{FxHashMap, FxHashSet};

use super::paths::{Finding, Goal, SOME, follow};
use super::visit::{children, descendants};
use super::{FlowError, with_stack};
use crate::diagnostic::Diagnostic;
use crate::tree::{
    Count, Expr, ExprKind, Function, Local, LocalId, LoopKind, Pattern, PatternKind, Program, ScriptKind,
    Statement,
};

pub fn check(program: &Program, errors: &mut Vec<Diagnostic>) {
    let entries: FxHashMap<_, _> = program.entries.iter().map(|entry| (entry.function, entry)).collect();
    for (id, function) in &program.module.functions {
        let outputs = entries.get(&id).map_or(&[][..], |entry| &entry.outputs);
        let mut names = Names::of(function, outputs);
        let earlier = errors.len();
        names.check_targets(&function.body, false, errors);
        // A `create` of the wrong thing was probably meant for the output that would be missed.
        if errors.len() > earlier {
            continue;
        }
        for &(param, count) in outputs {
            let findings = follow(&program.module, function, &Created { param, count, names: &names });
            errors.extend(findings.into_iter().map(|found| report(found, &function.locals[param], count)));
        }
    }
}

/// The locals that stand for outputs.
struct Names<'a> {
    function: &'a Function,
    params: FxHashMap<LocalId, Count>,
    /// For a cell that a pattern takes from a list or an `Option`, that parameter.
    cells: FxHashMap<LocalId, LocalId>,
    /// For a cell that `enumerate()` has paired, the local that the loop itself binds.
    items: FxHashMap<LocalId, LocalId>,
    created: FxHashSet<LocalId>,
}

impl<'a> Names<'a> {
    fn of(function: &'a Function, outputs: &[(LocalId, Count)]) -> Self {
        let params = outputs.iter().copied().collect();
        let mut names = Self {
            function,
            params,
            cells: FxHashMap::default(),
            items: FxHashMap::default(),
            created: FxHashSet::default(),
        };
        if outputs.is_empty() {
            return names;
        }
        descendants(&function.body, &mut |expr| match &expr.kind {
            ExprKind::Match { subject, arms } => {
                arms.iter().for_each(|arm| names.unwrap(subject, &arm.pattern))
            }
            ExprKind::Block { statements, .. } => {
                for statement in statements {
                    if let Statement::Let { pattern, value, .. } = statement {
                        names.unwrap(value, pattern);
                        names.enumerate(value, pattern);
                    }
                }
            }
            ExprKind::Loop { kind, .. } => {
                if let LoopKind::List { pattern, list, .. } = &**kind {
                    names.bind(list, Count::List, pattern);
                }
            }
            _ => {}
        });
        names
    }

    fn unwrap(&mut self, subject: &Expr, pattern: &Pattern) {
        if let PatternKind::Record { variant: SOME, fields } = &pattern.kind {
            fields.iter().for_each(|(_, field)| self.bind(subject, Count::Optional, field));
        }
    }

    /// `enumerate()` starts each pass with a made-up `let pattern = (count, item);`.
    fn enumerate(&mut self, pair: &Expr, pattern: &Pattern) {
        if let (ExprKind::Record { fields, .. }, PatternKind::Record { fields: parts, .. }) =
            (&pair.kind, &pattern.kind)
            && pair.span == pattern.span
            && let [_, (_, Expr { kind: ExprKind::Local(item), .. })] = fields[..]
            && let Some((_, Pattern { kind: PatternKind::Bind { local, .. }, .. })) =
                parts.iter().find(|(position, _)| *position == 1)
            && let Some(&param) = self.cells.get(&item)
        {
            self.cells.insert(*local, param);
            self.items.insert(*local, item);
        }
    }

    fn bind(&mut self, source: &Expr, count: Count, pattern: &Pattern) {
        if let (&ExprKind::Local(param), &PatternKind::Bind { local, .. }) = (&source.kind, &pattern.kind)
            && self.params.get(&param) == Some(&count)
        {
            self.cells.insert(local, param);
        }
    }

    fn param(&self, local: LocalId) -> LocalId {
        self.cells.get(&local).copied().unwrap_or(local)
    }

    fn check_targets(&mut self, expr: &Expr, in_closure: bool, errors: &mut Vec<Diagnostic>) {
        if let ExprKind::Create { target, whole, .. } = expr.kind {
            self.created.insert(self.items.get(&target).copied().unwrap_or(target));
            if let Some((problem, hint)) = self.fault(target, whole, in_closure) {
                let local = &self.function.locals[target];
                let message = format!("`{}` cannot be created: {problem}", local.name);
                let error = Diagnostic::new(FlowError::NotAnOutput, message, expr.span);
                errors.push(error.also(local.span, "declared here").hint(hint));
            }
        }
        // A call's closures follow its arguments.
        let plain = if let ExprKind::Call { args, .. } = &expr.kind { args.len() } else { usize::MAX };
        let mut position = 0;
        children(expr, |child| {
            with_stack(|| self.check_targets(child, in_closure || position >= plain, errors));
            position += 1;
        });
    }

    fn fault(&self, target: LocalId, whole: bool, in_closure: bool) -> Option<(&'static str, &'static str)> {
        let param = self.param(target);
        let Some(&count) = self.params.get(&param) else {
            let hint = "`create` takes an `output` parameter of this action, or the cell that a `for` or a \
                        `Some(..)` pattern takes directly from one";
            return Some(("it is not an output", hint));
        };
        if in_closure {
            Some(("a closure may run any number of times", "use a `for` loop"))
        } else if self.function.locals[target].mutable || self.function.locals[param].mutable {
            Some(("it could be changed to another cell", "remove the `mut`"))
        } else if target == param && count != Count::One && !whole {
            Some(("it is not one cell", "describe each cell in a `for`, or waive them all with `= any`"))
        } else {
            None
        }
    }
}

struct Created<'a> {
    param: LocalId,
    count: Count,
    names: &'a Names<'a>,
}

impl Goal for Created<'_> {
    const SCRIPT: ScriptKind = ScriptKind::Type;

    fn is_met_by(&self, expr: &Expr) -> bool {
        matches!(expr.kind, ExprKind::Create { target, .. } if self.names.param(target) == self.param)
    }

    fn is_met_by_passes(&self, kind: &LoopKind) -> bool {
        let LoopKind::List { pattern, .. } = kind else { return false };
        let PatternKind::Bind { local, .. } = pattern.kind else { return false };
        self.names.param(local) == self.param && self.names.created.contains(&local)
    }

    fn is_void_without(&self, subject: &Expr) -> bool {
        self.count == Count::Optional && matches!(subject.kind, ExprKind::Local(local) if local == self.param)
    }
}

fn report(finding: Finding, output: &Local, count: Count) -> Diagnostic {
    let name = &output.name;
    match finding {
        Finding::Undone { end, route, .. } => {
            let message = format!("a path accepts without creating `{name}`");
            let error = Diagnostic::new(FlowError::NotCreated, message, end).label("accepts here");
            route.show(error.also(output.span, "this output could hold anything")).hint(match count {
                Count::One => format!("describe it with `create {name} = ...;`, or reject"),
                Count::Optional | Count::List => format!(
                    "describe it with `for cell in {name} {{ create cell = ...; }}`, or waive it with \
                     `create {name} = any;`"
                ),
            })
        }
        Finding::Twice { first, second } => {
            Diagnostic::new(FlowError::CreatedTwice, format!("a path creates `{name}` twice"), second)
                .label("created again here")
                .also(first, "first created here")
        }
        Finding::Repeated { at, in_loop } => {
            Diagnostic::new(FlowError::CreatedTwice, format!("a loop creates `{name}` more than once"), at)
                .label("created again on the next pass")
                .also(in_loop, "of this loop")
        }
        Finding::PassSkipped { end, route } => {
            let message = format!("a path leaves a cell of `{name}` uncreated");
            route
                .show(Diagnostic::new(FlowError::CellSkipped, message, end).label("the pass ends here"))
                .hint("create the cell on every pass, or reject")
        }
        Finding::LeftEarly { exit, left } => {
            let message = format!("the loop that creates `{name}` does not run to its end");
            Diagnostic::new(FlowError::LoopLeftEarly, message, exit)
                .label("leaves the loop")
                .also(left, "the remaining cells could hold anything")
        }
    }
}
