//! Ways through the typed tree that pay no heed to control flow.

use cellc_ir::{Type, TypeId};
use cranelift_entity::{EntitySet, SecondaryMap};
use ethnum::U256;

use super::with_stack;
use crate::tree::{ClosureArg, Expr, ExprKind, FnId, LoopKind, Module, Statement};

/// The expressions directly within one, in source order. The bodies of closures are among them.
pub fn children<'a>(expr: &'a Expr, mut visit: impl FnMut(&'a Expr)) {
    use ExprKind::*;
    match &expr.kind {
        Bool(_) | Int(_) | Constant(_) | Local(_) | Continue(_) | Reject { .. } | Accept => {}
        Field { base: only, .. }
        | Deref(only)
        | Borrow(only)
        | Coerce(only)
        | Len(only)
        | Repeat(only)
        | Not(only)
        | Negate(only)
        | Cast(only)
        | Require { condition: only, .. }
        | Create { checks: only, .. }
        | Cells { list: only, .. } => visit(only),
        Index { base: left, index: right }
        | Arith { left, right, .. }
        | Order { left, right, .. }
        | Equal { left, right }
        | And { left, right }
        | Or { left, right }
        | Assign { place: left, value: right, .. } => [&**left, right].into_iter().for_each(visit),
        Array(args) | CallClosure { args, .. } | Intrinsic { args, .. } => args.iter().for_each(visit),
        Break { value, .. } | Return(value) => value.as_deref().into_iter().for_each(visit),
        Subslice { slice, start, end } => {
            [Some(&**slice), start.as_deref(), end.as_deref()].into_iter().flatten().for_each(visit);
        }
        Record { fields, rest, .. } => {
            fields.iter().map(|(_, field)| field).chain(rest.as_deref()).for_each(visit);
        }
        Call { args, closures, .. } => {
            let bodies = closures.iter().filter_map(|closure| match closure {
                ClosureArg::Written { body, .. } => Some(body),
                ClosureArg::Passed(_) => None,
            });
            args.iter().chain(bodies).for_each(visit);
        }
        Block { statements, tail } => {
            for statement in statements {
                match statement {
                    Statement::Let { value, otherwise, .. } => {
                        [value].into_iter().chain(otherwise).for_each(&mut visit);
                    }
                    Statement::Expr(expr) => visit(expr),
                }
            }
            tail.as_deref().into_iter().for_each(visit);
        }
        If { condition, then, otherwise } => {
            [&**condition, then].into_iter().chain(otherwise.as_deref()).for_each(visit);
        }
        Match { subject, arms } => {
            visit(subject);
            arms.iter().flat_map(|arm| arm.guard.iter().chain([&arm.body])).for_each(visit);
        }
        Loop { kind, body, .. } => {
            match &**kind {
                LoopKind::Forever => {}
                LoopKind::While(only)
                | LoopKind::Elements { of: only, .. }
                | LoopKind::List { list: only, .. } => visit(only),
                LoopKind::Range { start, end, .. } => [start, end].into_iter().for_each(&mut visit),
            }
            visit(body);
        }
    }
}

/// An expression and all within it, each before its parts.
pub fn descendants<'a>(expr: &'a Expr, visit: &mut impl FnMut(&'a Expr)) {
    visit(expr);
    with_stack(|| children(expr, |child| descendants(child, visit)));
}

/// The value of a literal, of a constant or of an array's `len()`, as in [`ExprKind::Int`].
pub fn known_integer(module: &Module, expr: &Expr) -> Option<U256> {
    match (&expr.kind, &module.types[expr.ty]) {
        (ExprKind::Int(value), _) => Some(*value),
        (ExprKind::Len(slice), _) => known_length(module, slice).map(U256::from),
        (ExprKind::Constant(id), Type::Int(int)) => {
            let bytes = &module.constants[*id].bytes;
            let mut extended = [if int.signed && *bytes.last()? >= 0x80 { 0xff } else { 0 }; 32];
            extended[..bytes.len()].copy_from_slice(bytes);
            Some(U256::from_le_bytes(extended))
        }
        _ => None,
    }
}

/// The length of an array, also where it is borrowed as a slice on the spot.
pub fn known_length(module: &Module, mut expr: &Expr) -> Option<u32> {
    while let ExprKind::Coerce(inner) = &expr.kind {
        expr = inner;
    }
    let array: TypeId = match module.types[expr.ty] {
        Type::Ref { target, .. } => target,
        _ => expr.ty,
    };
    match module.types[array] {
        Type::Array { length, .. } => Some(length),
        _ => None,
    }
}

pub struct CallGraph(SecondaryMap<FnId, Vec<FnId>>);

impl CallGraph {
    pub fn of(module: &Module) -> Self {
        let mut callees = SecondaryMap::<FnId, Vec<FnId>>::new();
        for (id, function) in &module.functions {
            descendants(&function.body, &mut |expr| match &expr.kind {
                ExprKind::Call { callee, .. } => callees[id].push(*callee),
                ExprKind::Loop { kind, .. } => {
                    if let LoopKind::List { has, at, .. } = **kind {
                        callees[id].extend([has, at]);
                    }
                }
                _ => {}
            });
        }
        Self(callees)
    }

    /// These functions and all that they reach, each after those that it calls.
    pub fn callees_first(&self, roots: impl IntoIterator<Item = FnId>) -> Vec<FnId> {
        let (mut order, mut seen) = (vec![], EntitySet::new());
        let mut pending: Vec<_> = roots.into_iter().map(|root| (root, false)).collect();
        while let Some((function, is_ready)) = pending.pop() {
            if is_ready {
                order.push(function);
            } else if seen.insert(function) {
                pending.push((function, true));
                pending.extend(self.0[function].iter().map(|&callee| (callee, false)));
            }
        }
        order
    }
}
