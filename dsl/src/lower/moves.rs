//! Finds the reads that may take a local's vectors and need not copy them, as nothing reads it again.
//!
//! The walk runs backwards, with the set of locals that are still to be read. A view keeps alive every
//! local that was named where the view got a value. All that a loop names is alive at the end of a pass.

use cellc_ir::Class;
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::usage::Usage;
use crate::tree::{
    ClosureArg, Expr, ExprKind, FnId, Function, LocalId, LoopId, LoopKind, Module, Pattern, PatternKind,
    Statement,
};

type Locals = FxHashSet<LocalId>;

/// Fills in [`Usage::moves`], and counts a local that is moved from as written. `others` has the callees.
pub fn find(module: &Module, function: &Function, usage: &mut Usage, others: &FxHashMap<FnId, Usage>) {
    if !function.locals.values().any(|local| module.vectors.owners.contains(&local.ty)) {
        return;
    }
    let mut search = Search {
        module,
        function,
        usage,
        others,
        sources: SecondaryMap::new(),
        live: Locals::default(),
        loops: FxHashMap::default(),
        at_return: Locals::default(),
    };
    search.note_sources(&function.body);
    search.walk(&function.body, true);
}

struct Search<'a> {
    module: &'a Module,
    function: &'a Function,
    usage: &'a mut Usage,
    others: &'a FxHashMap<FnId, Usage>,
    /// The locals that each view may borrow from.
    sources: SecondaryMap<LocalId, Vec<LocalId>>,
    live: Locals,
    /// What is live after a `break`, and after a `continue`.
    loops: FxHashMap<LoopId, [Locals; 2]>,
    at_return: Locals,
}

fn each_part<'e>(expr: &'e Expr, visit: &mut impl FnMut(&'e Expr)) {
    let mut pending = vec![expr];
    while let Some(expr) = pending.pop() {
        visit(expr);
        pending.extend(expr.children());
    }
}

fn named(expr: &Expr) -> Vec<LocalId> {
    let mut locals = vec![];
    each_part(expr, &mut |part| {
        locals.extend(if let ExprKind::Local(local) = part.kind { Some(local) } else { None })
    });
    locals
}

fn bound(pattern: &Pattern) -> Vec<LocalId> {
    match &pattern.kind {
        PatternKind::Bind { local, .. } => vec![*local],
        PatternKind::Record { fields, .. } => fields.iter().flat_map(|(_, field)| bound(field)).collect(),
        PatternKind::Deref(inner) => bound(inner),
        PatternKind::Or(alternatives) => alternatives.iter().take(1).flat_map(bound).collect(),
        PatternKind::Any | PatternKind::Bool(_) | PatternKind::Range(..) => vec![],
    }
}

/// The patterns directly in an expression, each with what its values come from.
fn patterns(expr: &Expr) -> Vec<(&Pattern, &Expr)> {
    match &expr.kind {
        ExprKind::Block { statements, .. } => (statements.iter())
            .filter_map(|statement| match statement {
                Statement::Let { pattern, value, .. } => Some((pattern, value)),
                Statement::Expr(_) => None,
            })
            .collect(),
        ExprKind::Match { subject, arms } => arms.iter().map(|arm| (&arm.pattern, &**subject)).collect(),
        ExprKind::Loop { kind, .. } => match &**kind {
            LoopKind::Elements { pattern, of } | LoopKind::List { pattern, list: of, .. } => {
                vec![(pattern, of)]
            }
            LoopKind::Forever | LoopKind::While(_) | LoopKind::Range { .. } => vec![],
        },
        ExprKind::Call { closures, .. } => (closures.iter())
            .flat_map(|closure| match closure {
                ClosureArg::Written { params, .. } => &params[..],
                ClosureArg::Passed(_) => &[],
            })
            .map(|pattern| (pattern, expr))
            .collect(),
        _ => vec![],
    }
}

impl Search<'_> {
    fn is_view(&self, local: LocalId) -> bool {
        self.module.types.class(self.function.locals[local].ty) == Class::View
    }

    fn is_owner(&self, local: LocalId) -> bool {
        self.module.vectors.owners.contains(&self.function.locals[local].ty)
    }

    fn note_sources(&mut self, body: &Expr) {
        each_part(body, &mut |part| {
            let mut given: Vec<_> =
                patterns(part).into_iter().map(|(pattern, from)| (bound(pattern), from)).collect();
            if let ExprKind::Assign { place, value, .. } = &part.kind
                && self.module.types.class(place.ty) == Class::View
            {
                given.push((named(place), value));
            }
            for (locals, from) in given {
                for local in locals {
                    if self.is_view(local) {
                        self.sources[local].extend(named(from));
                    }
                }
            }
        });
    }

    fn keep(&mut self, mut locals: Vec<LocalId>) {
        let mut seen = Locals::default();
        while let Some(local) = locals.pop() {
            if self.is_owner(local) {
                self.live.insert(local);
            }
            if self.is_view(local) && seen.insert(local) {
                locals.extend(&self.sources[local]);
            }
        }
    }

    fn forget(&mut self, pattern: &Pattern) {
        bound(pattern).iter().for_each(|local| _ = self.live.remove(local));
    }

    /// For code that may run again: keeps what it names and does not declare.
    fn keep_outer(&mut self, expr: &Expr, code: &[&Expr]) {
        code.iter().for_each(|code| self.keep(named(code)));
        let mut forget = |part| patterns(part).into_iter().for_each(|(pattern, _)| self.forget(pattern));
        forget(expr);
        code.iter().for_each(|code| each_part(code, &mut forget));
    }

    /// Whether a pattern binds a local that must own its vectors.
    fn takes(&self, pattern: &Pattern) -> bool {
        bound(pattern).into_iter().any(|local| self.is_owner(local) && self.usage.locals[local].written)
    }

    /// Walks one of several ways on to `after`, and gives what is live before it.
    fn branch(&mut self, expr: &Expr, after: &Locals) -> Locals {
        let other = std::mem::replace(&mut self.live, after.clone());
        self.walk(expr, true);
        std::mem::replace(&mut self.live, other)
    }

    /// `is_taken` says that the value goes where it will be owned.
    fn walk(&mut self, expr: &Expr, is_taken: bool) {
        use ExprKind::*;
        let mut root = expr;
        while let Field { base, .. } = &root.kind {
            root = base;
        }
        if let Local(local) = root.kind {
            let has_vectors = self.module.vectors.owners.contains(&expr.ty) && !self.is_view(local);
            if is_taken && has_vectors && !self.live.contains(&local) {
                self.usage.moves.insert(expr);
                self.usage.locals[local].written = true;
            }
            return self.keep(vec![local]);
        }
        match &expr.kind {
            Assign { place, value, .. } => {
                match place.kind {
                    Local(local) if !self.is_view(local) => _ = self.live.remove(&local),
                    _ => self.keep(named(place)),
                }
                self.walk(value, true);
                if !matches!(place.kind, Local(_)) {
                    self.walk(place, false);
                }
            }
            Block { statements, tail } => {
                tail.iter().for_each(|tail| self.walk(tail, true));
                statements.iter().rev().for_each(|statement| self.statement(statement));
            }
            If { condition, then, otherwise } => {
                let then = self.branch(then, &self.live.clone());
                otherwise.iter().for_each(|otherwise| self.walk(otherwise, true));
                self.live.extend(then);
                self.walk(condition, false);
            }
            And { left, right } | Or { left, right } => {
                let right = self.branch(right, &self.live.clone());
                self.live.extend(right);
                self.walk(left, false);
            }
            Match { subject, arms } => {
                let after = std::mem::take(&mut self.live);
                for arm in arms.iter().rev() {
                    let body = self.branch(&arm.body, &after);
                    self.live.extend(body);
                    if let Some(guard) = &arm.guard {
                        self.keep(named(subject));
                        let guard = self.branch(guard, &self.live.clone());
                        self.live.extend(guard);
                    }
                    self.forget(&arm.pattern);
                }
                self.walk(subject, arms.iter().any(|arm| self.takes(&arm.pattern)));
            }
            Loop { id, .. } => {
                let (after, code) = (self.live.clone(), expr.children());
                self.keep_outer(expr, &code);
                let again = self.live.clone();
                self.loops.insert(*id, [after, again.clone()]);
                // A head that is walked as if it ran before each pass is safe for one that runs once.
                for (index, part) in code.into_iter().rev().enumerate() {
                    self.walk(part, index == 0);
                    self.live.extend(&again);
                }
            }
            Break { target, value } => self.jump(self.loops[target][0].clone(), value.as_deref()),
            Continue(target) => self.jump(self.loops[target][1].clone(), None),
            Return(value) => self.jump(self.at_return.clone(), value.as_deref()),
            Call { callee, args, closures } => {
                if !closures.is_empty() {
                    self.closures(expr, args.len());
                }
                let function = &self.module.functions[*callee];
                let takes = |&param| self.others[callee].takes(self.module, function, param);
                self.operands(args.iter().zip(function.params.iter().map(takes)).collect());
            }
            Record { fields, rest, .. } => {
                let fields = fields.iter().map(|(_, field)| (field, true));
                self.operands(fields.chain(rest.iter().map(|rest| (&**rest, false))).collect());
            }
            Index { base, index } => {
                self.keep(named(base));
                self.walk(index, false);
                self.walk(base, false);
            }
            kind => {
                let is_taken = matches!(kind, Array(_));
                self.operands(expr.children().into_iter().map(|operand| (operand, is_taken)).collect());
            }
        }
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Expr(expr) => self.walk(expr, false),
            Statement::Let { pattern, value, otherwise } => {
                self.forget(pattern);
                let otherwise =
                    otherwise.as_ref().map(|otherwise| self.branch(otherwise, &Locals::default()));
                self.live.extend(otherwise.into_iter().flatten());
                self.walk(value, self.takes(pattern));
            }
        }
    }

    fn jump(&mut self, there: Locals, value: Option<&Expr>) {
        self.live = there;
        value.iter().for_each(|value| self.walk(value, true));
    }

    /// A call's closures may run any number of times, while its arguments are in use.
    fn closures(&mut self, call: &Expr, arguments: usize) {
        let code = call.children();
        self.keep_outer(call, &code);
        let again = self.live.clone();
        let outer = std::mem::replace(&mut self.at_return, again.clone());
        code[arguments..].iter().for_each(|body| _ = self.branch(body, &again));
        self.at_return = outer;
    }

    /// What an earlier operand borrows stays in use while the later ones run.
    fn operands(&mut self, operands: Vec<(&Expr, bool)>) {
        for (operand, _) in operands.iter().rev().skip(1) {
            if self.module.types.class(operand.ty) == Class::View {
                self.keep(named(operand));
            }
        }
        operands.into_iter().rev().for_each(|(operand, is_taken)| self.walk(operand, is_taken));
    }
}
