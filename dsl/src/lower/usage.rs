//! What a function's body does with its locals, and which functions it calls.

use cellc_ir::{Arith, Type, TypeId, Types};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::tree::{
    ClosureArg, Expr, ExprKind, FnId, Function, LocalId, LoopKind, Module, Pattern, PatternKind, Statement,
};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Use {
    /// Assigned to, or borrowed as `&mut`, in whole or in part.
    pub written: bool,
    pub borrowed: bool,
}

impl Use {
    fn and(self, other: Self) -> Self {
        Self { written: self.written || other.written, borrowed: self.borrowed || other.borrowed }
    }

    fn borrow(types: &Types, reference: TypeId) -> Self {
        Self { written: is_mutable(types, reference), borrowed: true }
    }
}

/// Whether anything can be written through a value of this type.
pub fn is_mutable(types: &Types, ty: TypeId) -> bool {
    match &types[ty] {
        Type::Ref { mutable, .. } | Type::Slice { mutable, .. } => *mutable,
        other => {
            types.class(ty) == cellc_ir::Class::View
                && other.children().into_iter().any(|child| is_mutable(types, child))
        }
    }
}

/// What a pattern's bindings do to the storage that it is matched against.
pub fn pattern_use(types: &Types, function: &Function, pattern: &Pattern) -> Use {
    let add = |so_far: Use, part| so_far.and(pattern_use(types, function, part));
    match &pattern.kind {
        PatternKind::Bind { local, by_ref: true } => Use::borrow(types, function.locals[*local].ty),
        PatternKind::Record { fields, .. } => fields.iter().map(|(_, field)| field).fold(Use::default(), add),
        PatternKind::Or(alternatives) => alternatives.iter().fold(Use::default(), add),
        _ => Use::default(),
    }
}

/// The library function that an operator on this type calls, if any.
pub fn divider(module: &Module, op: Arith, ty: TypeId) -> Option<FnId> {
    match (op, &module.types[ty]) {
        (Arith::Div | Arith::Rem, Type::Int(int)) if int.bits > 64 => module.wide_division.get(int).copied(),
        _ => None,
    }
}

#[derive(Default)]
pub struct Usage {
    pub locals: SecondaryMap<LocalId, Use>,
    pub callees: Vec<FnId>,
    /// The places that are read for the last time, as [`moves`](super::moves) finds them.
    pub moves: FxHashSet<*const Expr>,
}

impl Usage {
    /// Whether the function owns the vectors in this parameter. Any others are only lent to it.
    pub fn takes(&self, module: &Module, function: &Function, param: LocalId) -> bool {
        let ty = function.locals[param].ty;
        self.locals[param].written
            && module.vectors.owners.contains(&ty)
            && module.types.class(ty) == cellc_ir::Class::Memory
    }

    pub fn of(module: &Module, function: &Function) -> Self {
        let mut survey = Survey { module, function, usage: Self::default(), meets_vectors: false };
        survey.expr(&function.body);
        let declared = function.locals.values().any(|local| module.vectors.owners.contains(&local.ty));
        if let Some(allocator) = module.vectors.allocator.filter(|_| declared || survey.meets_vectors) {
            survey.usage.callees.extend([allocator.grow, allocator.release]);
        }
        survey.usage
    }
}

struct Survey<'a> {
    module: &'a Module,
    function: &'a Function,
    usage: Usage,
    meets_vectors: bool,
}

impl Survey<'_> {
    /// Notes a use of the local that a place is a part of.
    fn mark(&mut self, place: &Expr, how: Use) {
        match &place.kind {
            ExprKind::Local(local) => self.usage.locals[*local] = self.usage.locals[*local].and(how),
            ExprKind::Index { base, .. } if matches!(self.module.types[base.ty], Type::Slice { .. }) => {}
            ExprKind::Field { base, .. } | ExprKind::Index { base, .. } => self.mark(base, how),
            _ => {}
        }
    }

    fn matched(&mut self, subject: &Expr, pattern: &Pattern) {
        self.mark(subject, pattern_use(&self.module.types, self.function, pattern));
    }

    fn all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    fn expr(&mut self, expr: &Expr) {
        use ExprKind::*;
        self.meets_vectors |= self.module.vectors.owners.contains(&expr.ty);
        match &expr.kind {
            Bool(_) | Int(_) | Constant(_) | Local(_) | Continue(_) | Reject { .. } | Accept => {}
            Field { base: only, .. }
            | Deref(only)
            | Coerce(only)
            | Len(only)
            | Repeat(only)
            | Not(only)
            | Negate(only)
            | Cast(only)
            | Require { condition: only, .. }
            | Create { checks: only, .. }
            | Cells { list: only, .. } => self.expr(only),
            Index { base: left, index: right }
            | Order { left, right, .. }
            | Equal { left, right }
            | And { left, right }
            | Or { left, right } => self.all([&**left, right]),
            Array(args) | CallClosure { args, .. } | Intrinsic { args, .. } => self.all(args),
            Break { value, .. } | Return(value) => self.all(value.as_deref()),
            Borrow(place) => {
                self.mark(place, Use::borrow(&self.module.types, expr.ty));
                self.expr(place);
            }
            Subslice { slice, start, end } => {
                self.all([Some(&**slice), start.as_deref(), end.as_deref()].into_iter().flatten());
            }
            Record { fields, rest, .. } => {
                self.all(fields.iter().map(|(_, field)| field).chain(rest.as_deref()))
            }
            Arith { op, left, right } => {
                self.usage.callees.extend(divider(self.module, *op, left.ty));
                self.all([&**left, right]);
            }
            Assign { place, op, value } => {
                self.usage.callees.extend(op.and_then(|op| divider(self.module, op, place.ty)));
                self.mark(place, Use { written: true, borrowed: false });
                self.all([&**place, value]);
            }
            Call { callee, args, closures } => {
                self.all(args);
                self.usage.callees.push(*callee);
                if let Some(tests) = self.module.quotient_tests.get(callee) {
                    self.usage.callees.extend([tests.check, tests.equals, tests.is_less, tests.is_greater]);
                }
                for closure in closures {
                    if let ClosureArg::Written { body, .. } = closure {
                        self.expr(body);
                    }
                }
            }
            Block { statements, tail } => {
                for statement in statements {
                    match statement {
                        Statement::Let { pattern, value, otherwise } => {
                            self.matched(value, pattern);
                            self.all([value].into_iter().chain(otherwise));
                        }
                        Statement::Expr(expr) => self.expr(expr),
                    }
                }
                self.all(tail.as_deref());
            }
            If { condition, then, otherwise } => {
                self.all([&**condition, then].into_iter().chain(otherwise.as_deref()));
            }
            Match { subject, arms } => {
                self.expr(subject);
                for arm in arms {
                    self.matched(subject, &arm.pattern);
                    self.all(arm.guard.iter().chain([&arm.body]));
                }
            }
            Loop { kind, body, .. } => {
                match &**kind {
                    LoopKind::Forever => {}
                    LoopKind::While(only) | LoopKind::Elements { of: only, .. } => self.expr(only),
                    LoopKind::Range { start, end, .. } => self.all([start, end]),
                    LoopKind::List { list, has, at, .. } => {
                        self.expr(list);
                        self.usage.callees.extend([has, at]);
                    }
                }
                self.expr(body);
            }
        }
    }
}
