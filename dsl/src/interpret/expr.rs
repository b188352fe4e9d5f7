//! The value of an expression.

use cellc_ir::{Arith, IntType, Type, TypeId};
use ethnum::U256;

use super::machine::{Eval, Machine, Unwind};
use super::memory::{Bytes, Slice, chunk};
use super::{Fault, Number, Reason, operators};
use crate::tree::{Expr, ExprKind, Order};

pub fn boolean(value: bool) -> Bytes {
    Bytes::from_slice(&[value.into()])
}

pub fn word(value: u64) -> Bytes {
    Bytes::from_slice(&value.to_le_bytes())
}

pub fn literal(value: &U256, ty: IntType) -> Bytes {
    Bytes::from_slice(&value.to_le_bytes()[..ty.bytes() as usize])
}

impl<'a> Machine<'a> {
    pub fn value(&mut self, expr: &'a Expr) -> Eval {
        let mut result = match self.enter() {
            Ok(()) => self.evaluate(expr),
            Err(unwind) => Err(unwind),
        };
        self.leave(expr.span, result.as_mut().err());
        result
    }

    /// Every arm is a single call, which keeps this frame small: it is on the stack once for each level.
    fn evaluate(&mut self, expr: &'a Expr) -> Eval {
        match &expr.kind {
            ExprKind::Bool(value) => Ok(boolean(*value)),
            ExprKind::Int(value) => self.integer(value, expr.ty),
            ExprKind::Constant(_)
            | ExprKind::Local(_)
            | ExprKind::Field { .. }
            | ExprKind::Index { .. }
            | ExprKind::Deref(_) => self.read_place(expr),
            ExprKind::Borrow(place) => self.borrow(place),
            ExprKind::Coerce(reference) => self.coerce(reference, expr.ty),
            ExprKind::Subslice { slice, start, end } => {
                self.subslice(slice, start.as_deref(), end.as_deref())
            }
            ExprKind::Len(slice) => self.length(slice),

            ExprKind::Record { variant, fields, rest } => {
                self.record(expr.ty, *variant, fields, rest.as_deref())
            }
            ExprKind::Array(elements) => self.array(expr.ty, elements),
            ExprKind::Repeat(element) => self.repeat(expr.ty, element),

            ExprKind::Not(operand) => self.not(operand),
            ExprKind::Negate(operand) => self.negate(operand),
            ExprKind::Arith { op, left, right } => self.arith(*op, left, right),
            ExprKind::Order { op, left, right } => self.order(*op, left, right),
            ExprKind::Equal { left, right } => self.equal(left, right),
            ExprKind::And { left, right } => self.short_circuit(false, left, right),
            ExprKind::Or { left, right } => self.short_circuit(true, left, right),
            ExprKind::Cast(operand) => self.cast(operand, expr.ty),

            ExprKind::Assign { place, op, value } => self.assign(place, *op, value),
            ExprKind::Call { callee, args, closures } => self.call(*callee, args, closures),
            ExprKind::CallClosure { closure, args } => self.call_closure(*closure, args),
            ExprKind::Intrinsic { intrinsic, args } => self.intrinsic(*intrinsic, args, expr.ty),

            ExprKind::Block { statements, tail } => self.block(statements, tail.as_deref(), expr.ty),
            ExprKind::If { condition, then, otherwise } => self.branch(condition, then, otherwise.as_deref()),
            ExprKind::Match { subject, arms } => self.choose(subject, arms),
            ExprKind::Loop { id, kind, body, .. } => self.run_loop(*id, kind, body),
            ExprKind::Break { target, value } => self.carry(Unwind::Break(*target), value.as_deref()),
            ExprKind::Continue(target) => Err(Unwind::Continue(*target)),
            ExprKind::Return(value) => self.carry(Unwind::Return, value.as_deref()),

            ExprKind::Require { condition, code } => self.require(condition, *code),
            ExprKind::Reject { code } => Err(Reason::Rejected(*code).into()),
            ExprKind::Accept => Err(Unwind::Accept),
            ExprKind::Create { checks: inner, .. } | ExprKind::Cells { list: inner, .. } => self.value(inner),
        }
    }

    pub fn truth(&mut self, expr: &'a Expr) -> Eval<bool> {
        Ok(self.value(expr)?[..] == [1])
    }

    pub fn word(&mut self, expr: &'a Expr) -> Eval<u64> {
        Ok(u64::from_le_bytes(chunk(&self.value(expr)?, 0)?))
    }

    pub fn number(&mut self, expr: &'a Expr) -> Eval<(Number, IntType)> {
        let bytes = self.value(expr)?;
        let ty = self.int_type(expr.ty)?;
        Ok((Number::from_bytes(&bytes, ty.signed), ty))
    }

    fn integer(&self, value: &U256, ty: TypeId) -> Eval {
        Ok(literal(value, self.int_type(ty)?))
    }

    fn record(
        &mut self,
        ty: TypeId,
        variant: usize,
        fields: &'a [(usize, Expr)],
        rest: Option<&'a Expr>,
    ) -> Eval {
        let size = self.layout.size(ty);
        self.afford(size)?;
        let mut values = Vec::with_capacity(fields.len());
        for (_, field) in fields {
            values.push(self.value(field)?);
        }
        let mut record = match rest {
            Some(rest) => self.value(rest)?,
            None => Bytes::from_elem(0, size),
        };
        if let Some(tag) = self.layout.tag(ty, variant) {
            put(&mut record, 0, &tag)?;
        }
        for ((position, field), value) in fields.iter().zip(&values) {
            let part = self.layout.part(ty, variant, *position).ok_or(Fault::IllTyped)?;
            self.discard(&record[part.offset..], field.ty)?;
            put(&mut record, part.offset, value)?;
        }
        Ok(record)
    }

    fn array(&mut self, ty: TypeId, elements: &'a [Expr]) -> Eval {
        let size = self.layout.size(ty);
        self.afford(size)?;
        let mut array = Bytes::with_capacity(size);
        for element in elements {
            array.extend_from_slice(&self.value(element)?);
        }
        Ok(array)
    }

    fn repeat(&mut self, ty: TypeId, element: &'a Expr) -> Eval {
        let value = self.value(element)?;
        let size = self.layout.size(ty);
        self.afford(size)?;
        let mut array = Bytes::from_vec(value.repeat(size / value.len().max(1)));
        self.separate(&mut array, ty)?;
        self.discard(&value, element.ty).map(|()| array)
    }

    fn not(&mut self, operand: &'a Expr) -> Eval {
        if self.module.types[operand.ty] == Type::Bool {
            return Ok(boolean(!self.truth(operand)?));
        }
        let (operand, ty) = self.number(operand)?;
        Ok(operators::complement(ty, &operand).to_bytes(ty))
    }

    fn negate(&mut self, operand: &'a Expr) -> Eval {
        let (operand, ty) = self.number(operand)?;
        Ok(operators::negate(ty, &operand)?.to_bytes(ty))
    }

    fn arith(&mut self, op: Arith, left: &'a Expr, right: &'a Expr) -> Eval {
        let (left, ty) = self.number(left)?;
        let (right, _) = self.number(right)?;
        Ok(operators::arith(op, ty, &left, &right)?.to_bytes(ty))
    }

    fn order(&mut self, op: Order, left: &'a Expr, right: &'a Expr) -> Eval {
        let (left, _) = self.number(left)?;
        let (right, _) = self.number(right)?;
        Ok(boolean(operators::order(op, &left, &right)))
    }

    fn equal(&mut self, left: &'a Expr, right: &'a Expr) -> Eval {
        let (a, b) = (self.value(left)?, self.value(right)?);
        let Type::Slice { element, .. } = self.module.types[left.ty] else {
            return Ok(boolean(a == b));
        };
        let (a, b) = (Slice::decode(&a)?, Slice::decode(&b)?);
        let size = self.layout.size(element).saturating_mul(a.length as usize);
        Ok(boolean(a.length == b.length && self.copy(a.start, size)? == self.copy(b.start, size)?))
    }

    /// `||` if `decisive` is true, and `&&` if it is false.
    fn short_circuit(&mut self, decisive: bool, left: &'a Expr, right: &'a Expr) -> Eval {
        if self.truth(left)? == decisive { Ok(boolean(decisive)) } else { self.value(right) }
    }

    fn cast(&mut self, operand: &'a Expr, to: TypeId) -> Eval {
        let (operand, _) = self.number(operand)?;
        let to = self.int_type(to)?;
        Ok(operators::cast(operand, to)?.to_bytes(to))
    }
}

fn put(record: &mut [u8], offset: usize, field: &[u8]) -> Result<(), Fault> {
    record.get_mut(offset..offset + field.len()).ok_or(Fault::IllTyped)?.copy_from_slice(field);
    Ok(())
}
