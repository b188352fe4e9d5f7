//! Places: finding them, and reading, writing and borrowing what is there.

use cellc_ir::{Arith, Failure, Type, TypeId};

use super::expr::word;
use super::machine::{Eval, Machine};
use super::memory::{Bytes, Pointer, Slice};
use super::{Fault, operators};
use crate::tree::{Expr, ExprKind};

impl<'a> Machine<'a> {
    /// Where `expr` lies, which is a new temporary unless it is a place.
    pub fn place(&mut self, expr: &'a Expr) -> Eval<Pointer> {
        let mut result = match self.enter() {
            Ok(()) => self.find(expr),
            Err(unwind) => Err(unwind),
        };
        self.leave(expr.span, result.as_mut().err());
        result
    }

    fn find(&mut self, expr: &'a Expr) -> Eval<Pointer> {
        match &expr.kind {
            ExprKind::Local(local) => Ok(*self.local(*local)),
            ExprKind::Constant(constant) => Ok(Pointer::constant(*constant)),
            ExprKind::Field { base, field } => self.field(base, *field),
            ExprKind::Index { base, index } => self.element(base, index),
            ExprKind::Deref(reference) => self.target(reference),
            _ => self.temporary(expr),
        }
    }

    pub fn temporary(&mut self, expr: &'a Expr) -> Eval<Pointer> {
        let value = self.value(expr)?;
        self.store(value, expr.ty)
    }

    fn target(&mut self, reference: &'a Expr) -> Eval<Pointer> {
        Ok(Pointer::decode(&self.value(reference)?)?)
    }

    fn field(&mut self, base: &'a Expr, field: usize) -> Eval<Pointer> {
        let start = self.place(base)?;
        let part = self.layout.part(base.ty, 0, field).ok_or(Fault::IllTyped)?;
        Ok(start.advanced(part.offset as u64))
    }

    fn element(&mut self, base: &'a Expr, index: &'a Expr) -> Eval<Pointer> {
        let (elements, index) = if let Type::Slice { .. } = self.module.types[base.ty] {
            (self.slice(base)?, self.word(index)?)
        } else {
            let (owner, index) = (self.place(base)?, self.word(index)?);
            (self.elements_at(owner, base.ty)?, index)
        };
        if index >= elements.length {
            return Err(Failure::OutOfRange.into());
        }
        Ok(elements.element(index, self.element_size(base.ty)?))
    }

    pub fn slice(&mut self, expr: &'a Expr) -> Eval<Slice> {
        Ok(Slice::decode(&self.value(expr)?)?)
    }

    pub fn element_size(&mut self, ty: TypeId) -> Result<usize, Fault> {
        match self.module.types[ty] {
            Type::Array { element, .. } | Type::Slice { element, .. } => Ok(self.layout.size(element)),
            _ => self
                .module
                .vectors
                .elements
                .get(&ty)
                .map(|&element| self.layout.size(element))
                .ok_or(Fault::IllTyped),
        }
    }

    pub fn read_place(&mut self, place: &'a Expr) -> Eval {
        let at = self.find(place)?;
        self.value_at(at, place.ty)
    }

    pub fn assign(&mut self, place: &'a Expr, op: Option<Arith>, value: &'a Expr) -> Eval {
        let at = self.place(place)?;
        let bytes = match op {
            None => self.value(value)?,
            Some(op) => {
                let (right, _) = self.number(value)?;
                let ty = self.int_type(place.ty)?;
                operators::arith(op, ty, &self.number_at(at, ty)?, &right)?.to_bytes(ty)
            }
        };
        self.discard_at(at, place.ty)?;
        self.memory.write(at, &bytes)?;
        Ok(Bytes::new())
    }

    pub fn borrow(&mut self, place: &'a Expr) -> Eval {
        Ok(self.place(place)?.encode())
    }

    pub fn coerce(&mut self, reference: &'a Expr, to: TypeId) -> Eval {
        let bytes = self.value(reference)?;
        let types = &self.module.types;
        if let (Type::Ref { target, .. }, Type::Slice { element, .. }) = (&types[reference.ty], &types[to]) {
            if target == element {
                return Ok(Slice { start: Pointer::decode(&bytes)?, length: 1 }.encode());
            }
            return Ok(self.elements_at(Pointer::decode(&bytes)?, *target)?.encode());
        }
        Ok(bytes)
    }

    pub fn subslice(&mut self, slice: &'a Expr, start: Option<&'a Expr>, end: Option<&'a Expr>) -> Eval {
        let whole = self.slice(slice)?;
        let start = start.map_or(Ok(0), |start| self.word(start))?;
        let end = end.map_or(Ok(whole.length), |end| self.word(end))?;
        if start > end || end > whole.length {
            return Err(Failure::OutOfRange.into());
        }
        Ok(Slice { start: whole.element(start, self.element_size(slice.ty)?), length: end - start }.encode())
    }

    pub fn length(&mut self, slice: &'a Expr) -> Eval {
        Ok(word(self.slice(slice)?.length))
    }
}
