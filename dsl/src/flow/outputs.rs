//! On every accepting path, each output is created exactly once.

use rustc_hash::{FxHashMap, FxHashSet};

use super::FlowError;
use super::paths::{Finding, Goal, SOME, follow};
use super::visit::descendants;
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::tree::{
    Count, Entry, Expr, ExprKind, Function, Local, LocalId, LoopKind, Pattern, PatternKind, Program,
    ScriptKind, Statement,
};

pub fn check(program: &Program, errors: &mut Vec<Diagnostic>) {
    for Entry { function, outputs, .. } in &program.entries {
        let function = &program.module.functions[*function];
        let mut names = Names::of(function, outputs);
        let earlier = errors.len();
        descendants(&function.body, &mut |expr| {
            if let ExprKind::Create { target, .. } = expr.kind {
                errors.extend(names.create(target, expr.span));
            }
        });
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

    /// The type checker has made sure that a target is an immutable local of an entry, of a fitting type.
    fn create(&mut self, target: LocalId, at: Span) -> Option<Diagnostic> {
        self.created.insert(self.items.get(&target).copied().unwrap_or(target));
        if self.params.contains_key(&self.param(target)) {
            return None;
        }
        let local = &self.function.locals[target];
        let error = Diagnostic::new(FlowError::NotAnOutput, format!("`{}` is not an output", local.name), at);
        Some(error.also(local.span, "declared here").hint(
            "`create` takes an `output` parameter, or the cell that a `for` or a `Some(..)` pattern takes \
             directly from one",
        ))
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
