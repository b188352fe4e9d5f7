//! Assignment, to one place or to a tuple of them.

use cellc_ir::Arith;

use super::Checker;
use super::draft::{Draft, Later, binding, record_pattern, wildcard};
use super::error::{Checked, Problem, Reported};
use super::ty::{Kind, Ty};
use crate::source::Span;
use crate::syntax::ast;
use crate::tree::{Expr, ExprKind, Pattern, Statement};

impl<'a> Checker<'a> {
    pub fn assign(
        &mut self,
        place: &'a ast::Expr,
        op: Option<Arith>,
        value: &'a ast::Expr,
        span: Span,
    ) -> Checked<Draft<'a>> {
        if op.is_none() && (matches!(place.kind, ast::ExprKind::Tuple(_)) || is_underscore(place)) {
            // As in Rust, the whole value comes first, and then each place in turn.
            let mut statements = vec![];
            let (ty, pattern) = self.assign_parts(place, &mut statements)?;
            statements.insert(0, self.check(value, ty).bound_to(pattern, None));
            return Ok(Draft::block(statements, None, Ty::UNIT, span));
        }
        let place = self.infer(place);
        let writes = self.body.writes;
        let value = match op {
            None => self.check(value, place.ty),
            Some(op) => self.right_operand(op, &place, value, span)?,
        };
        self.store(place, op, value, self.body.writes != writes, span)
    }

    /// A pattern that binds a temporary for each place, from which the `statements` then assign it.
    fn assign_parts(
        &mut self,
        place: &'a ast::Expr,
        statements: &mut Vec<Later<'a, Statement>>,
    ) -> Checked<(Ty, Later<'a, Pattern>)> {
        let span = place.span;
        if let ast::ExprKind::Tuple(parts) = &place.kind {
            let parts = parts.iter().map(|part| self.assign_parts(part, statements));
            let (types, patterns): (Vec<_>, Vec<_>) = parts.collect::<Checked<_>>()?;
            let ty = self.table.make(Kind::Tuple, &types);
            return Ok((ty, record_pattern(ty, 0, patterns.into_iter().enumerate().collect(), span)));
        }
        if is_underscore(place) {
            let ty = self.table.fresh();
            return Ok((ty, wildcard(ty, span)));
        }
        let place = self.infer(place);
        let (ty, local) = (place.ty, self.body.local("part", place.ty, false, span));
        let value = self.local(local, span);
        statements.push(self.store(place, None, value, false, span)?.statement());
        Ok((ty, binding(local, ty, span)))
    }

    fn store(
        &mut self,
        place: Draft<'a>,
        op: Option<Arith>,
        value: Draft<'a>,
        value_writes: bool,
        span: Span,
    ) -> Checked<Draft<'a>> {
        let value_ty = value.ty;
        self.body.writes += 1;
        if self.table.kind(place.ty) == Kind::Slice {
            let error = Problem::Unsized.at(place.span, "a range cannot be assigned to");
            return self.fail(error.label("its length is not fixed").hint("use `copy_from_slice`"));
        }
        Ok(Draft::new(Ty::UNIT, span, move |checker, _| {
            let (place, value) = (checker.finish_place(place, true)?, checker.finish(value)?);
            if !checker.is_place(&place) {
                return Err(checker.no_place(place.span));
            }
            op.map(|op| checker.need_division(op, place.ty, span)).transpose()?;
            if value_writes && checker.lies_in_vector(&place) {
                return Ok(checker.assign_in_steps(place, op, value, value_ty, span));
            }
            Ok(ExprKind::Assign { place: Box::new(place), op, value: Box::new(value) })
        }))
    }

    fn is_place(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Local(_) | ExprKind::Deref(_) => true,
            ExprKind::Index { base, .. } => self.is_view(base.ty) || self.is_place(base),
            ExprKind::Field { base, .. } => self.is_place(base),
            _ => false,
        }
    }

    fn no_place(&mut self, span: Span) -> Reported {
        let error = Problem::Immutable.at(span, "cannot assign to this").label("it is a value, not a place");
        self.report(error.hint("assign to a variable, a field or an element, or to a tuple of those"))
    }
}

fn is_underscore(expr: &ast::Expr) -> bool {
    matches!(&expr.kind, ast::ExprKind::Path(path) if matches!(&path.segments[..], [only] if only.name.name == "_"))
}
