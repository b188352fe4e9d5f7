//! Evaluating an expression, to scalars or into a destination.

use cellc_ir::{Binary, Class, Condition, Failure, Operand, Relation, Terminator, Types};
use smallvec::smallvec;

use super::Flow;
use super::condition::Otherwise;
use super::function::Lowering;
use super::place::{Place, Scalars, is_place};
use crate::tree::{Expr, ExprKind};

impl<'a> Lowering<'a> {
    pub fn value(&mut self, expr: &'a Expr) -> Flow<Scalars> {
        if self.class(expr.ty) != Class::Memory {
            return self.evaluate(expr, None);
        }
        let place = self.place(expr)?;
        Ok(self.read(&place))
    }

    /// An integer or a `bool`.
    pub fn scalar(&mut self, expr: &'a Expr) -> Flow<Operand> {
        Ok(self.value(expr)?.parts[0])
    }

    /// Puts a value in a place that the expression cannot see.
    pub fn build(&mut self, expr: &'a Expr, place: &Place) -> Flow<()> {
        let value = self.evaluate(expr, Some(place))?;
        if self.class(expr.ty) != Class::Memory {
            self.write(place, &value.parts);
        }
        Ok(())
    }

    /// A value that lives in memory goes to `destination`, and any other is returned.
    pub fn evaluate(&mut self, expr: &'a Expr, destination: Option<&Place>) -> Flow<Scalars> {
        let destination = destination.filter(|_| self.class(expr.ty) == Class::Memory);
        self.located(expr, |this| {
            // Only a view can borrow from the temporaries in it.
            let value = match this.class(expr.ty) {
                Class::View => this.dispatch(expr, destination),
                _ => this.statement(|this| this.dispatch(expr, destination)),
            }?;
            if expr.ty == Types::NEVER { this.end(Terminator::Unreachable) } else { Ok(value) }
        })
    }

    fn dispatch(&mut self, expr: &'a Expr, destination: Option<&Place>) -> Flow<Scalars> {
        use ExprKind::*;
        let nothing = |()| Scalars::default();
        match &expr.kind {
            Bool(truth) => Ok(Operand::Word((*truth).into()).into()),
            Int(number) => Ok(self.constant(*number, self.int(expr.ty)).into()),
            Constant(_) | Local(_) | Field { .. } | Index { .. } | Deref(_) | Borrow(_) | Coerce(_) => {
                let place = self.place(expr)?;
                Ok(self.deliver(&place, destination))
            }
            Intrinsic { intrinsic, args } => {
                let place = self.intrinsic(*intrinsic, args, expr.ty)?;
                Ok(self.deliver(&place, destination))
            }
            Subslice { slice, start, end } => self.subslice(slice, start.as_deref(), end.as_deref()),
            Len(slice) => self.length(slice).map(Scalars::from),
            Record { variant, fields, rest } => match destination {
                Some(place) => self.build_record(place, *variant, fields, rest.as_deref()).map(nothing),
                None => self.view_record(expr.ty, *variant, fields, rest.as_deref()),
            },
            Array(_) | Repeat(_) => {
                self.build_array(expr, destination.expect("an array lives in memory")).map(nothing)
            }
            Not(operand) => self.not(operand).map(Scalars::from),
            Negate(operand) => {
                let value = self.scalar(operand)?;
                self.arith(cellc_ir::Arith::Sub, expr.ty, Operand::Word(0), value, expr.ty).map(Scalars::from)
            }
            Arith { op, left, right } => {
                let (a, b) = (self.scalar(left)?, self.scalar(right)?);
                self.arith(*op, left.ty, a, b, right.ty).map(Scalars::from)
            }
            Order { .. } | Equal { .. } | And { .. } | Or { .. } => self.truth(expr),
            Cast(operand) => self.cast(operand, expr.ty).map(Scalars::from),
            Assign { place, op, value } => self.assign(place, *op, value).map(nothing),
            Call { callee, args, closures } => self.call(*callee, args, closures, destination),
            CallClosure { closure, args } => self.call_closure(*closure, args, destination),
            Block { statements, tail } => self.block(expr, statements, tail.as_deref(), destination),
            If { condition, then, otherwise } => {
                self.choose(expr.ty, condition, then, otherwise.as_deref(), destination)
            }
            Match { subject, arms } => self.match_arms(expr.ty, subject, arms, destination),
            Loop { id, kind, body, unroll } => self.repeat(expr.ty, *id, kind, body, *unroll, destination),
            Break { target, value } => {
                let [exit, _] = self.frame().loops[target];
                self.leave(exit, value.as_deref())
            }
            Continue(target) => {
                let [_, next] = self.frame().loops[target];
                self.leave(next, None)
            }
            Return(value) => self.leave(self.return_to, value.as_deref()),
            Require { condition, code } => {
                self.ensure(condition, true, Otherwise::Reject(*code)).map(nothing)
            }
            Reject { code } => self.end(Terminator::Exit(*code)),
            Accept => self.end(Terminator::Exit(0)),
            Create { checks: inner, .. } | Cells { list: inner, .. } => self.evaluate(inner, destination),
        }
    }

    fn deliver(&mut self, place: &Place, destination: Option<&Place>) -> Scalars {
        match destination {
            Some(destination) => {
                self.give(destination, place);
                Scalars::default()
            }
            None if self.holds_vector(place.ty) => {
                let own = self.scratch(place.ty);
                self.give(&own, place);
                self.read(&own)
            }
            None => self.read(place),
        }
    }

    fn subslice(&mut self, slice: &'a Expr, start: Option<&'a Expr>, end: Option<&'a Expr>) -> Flow<Scalars> {
        let slice = self.place(slice)?;
        let (first, length) = self.elements(&slice);
        let start = start.map_or(Ok(Operand::Word(0)), |start| self.scalar(start))?;
        let end = end.map_or(Ok(length), |end| self.scalar(end))?;
        self.check(Condition::new(Relation::Geu, end, start), Failure::OutOfRange)?;
        self.check(Condition::new(Relation::Geu, length, end), Failure::OutOfRange)?;
        let first = self.element(&first, start);
        let length =
            if start == Operand::Word(0) { end } else { self.builder.binary(Binary::Sub, end, start) };
        Ok(Scalars { parts: smallvec![self.address(&first), length], reach: first.owner })
    }

    fn assign(&mut self, target: &'a Expr, op: Option<cellc_ir::Arith>, value: &'a Expr) -> Flow<()> {
        let place = self.place(target)?;
        let place = self.writable(place);
        match op {
            Some(op) => {
                let right = self.scalar(value)?;
                let left = self.read(&place).parts[0];
                let result = self.arith(op, place.ty, left, right, value.ty)?;
                self.write(&place, &[result]);
                Ok(())
            }
            None if self.holds_vector(place.ty) => {
                let new = self.scratch(place.ty);
                self.build(value, &new)?;
                self.release(&place);
                self.copy(&place, &new);
                Ok(())
            }
            // One copy is safe as it is, since two places of one type cannot partly overlap.
            None if self.class(place.ty) != Class::Memory || is_place(value) => self.build(value, &place),
            None => self.overwrite(&place, value),
        }
    }
}
