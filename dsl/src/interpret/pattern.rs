//! Matching a pattern against a place.

use cellc_ir::TypeId;
use ethnum::U256;

use super::expr::literal;
use super::machine::{Eval, Machine};
use super::memory::{Bytes, Pointer};
use super::{Fault, Number};
use crate::tree::{LocalId, Pattern, PatternKind};

impl Machine<'_> {
    /// Whether what lies `at` a place matches. The locals are bound on the way.
    pub fn matches(&mut self, pattern: &Pattern, at: Pointer) -> Eval<bool> {
        let mut result = self.enter().and_then(|()| self.test(pattern, at));
        self.leave(pattern.span, result.as_mut().err());
        result
    }

    /// For a pattern that cannot fail.
    pub fn bind_place(&mut self, pattern: &Pattern, at: Pointer) -> Eval<()> {
        if self.matches(pattern, at)? { Ok(()) } else { Err(Fault::IllTyped.into()) }
    }

    /// For a pattern that cannot fail.
    pub fn bind_value(&mut self, pattern: &Pattern, value: Bytes) -> Eval<()> {
        if let PatternKind::Bind { local, by_ref: false } = pattern.kind {
            return self.define(local, value);
        }
        let at = self.store(value, pattern.ty)?;
        self.bind_place(pattern, at)
    }

    pub fn define(&mut self, local: LocalId, value: Bytes) -> Eval<()> {
        let ty = self.module.functions[self.frame.function].locals[local].ty;
        *self.local(local) = self.store(value, ty)?;
        Ok(())
    }

    fn test(&mut self, pattern: &Pattern, at: Pointer) -> Eval<bool> {
        match &pattern.kind {
            PatternKind::Any => Ok(true),
            PatternKind::Bind { local, by_ref } => {
                let value = if *by_ref { at.encode() } else { self.value_at(at, pattern.ty)? };
                self.define(*local, value).map(|()| true)
            }
            PatternKind::Bool(value) => Ok(self.memory.read(at, 1)? == [u8::from(*value)]),
            PatternKind::Range(low, high) => self.is_within(low, high, pattern.ty, at),
            PatternKind::Record { variant, fields } => self.is_record(pattern.ty, *variant, fields, at),
            PatternKind::Deref(inner) => {
                self.matches(inner, Pointer::decode(self.memory.read(at, Pointer::SIZE)?)?)
            }
            PatternKind::Or(alternatives) => {
                for alternative in alternatives {
                    if self.matches(alternative, at)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
        }
    }

    fn is_within(&self, low: &U256, high: &U256, ty: TypeId, at: Pointer) -> Eval<bool> {
        let ty = self.int_type(ty)?;
        let bound = |value| Number::from_bytes(&literal(value, ty), ty.signed);
        Ok((bound(low)..=bound(high)).contains(&self.number_at(at, ty)?))
    }

    fn is_record(
        &mut self,
        ty: TypeId,
        variant: usize,
        fields: &[(usize, Pattern)],
        at: Pointer,
    ) -> Eval<bool> {
        if let Some(tag) = self.layout.tag(ty, variant)
            && self.memory.read(at, tag.len())? != tag
        {
            return Ok(false);
        }
        for (position, field) in fields {
            let part = self.layout.part(ty, variant, *position).ok_or(Fault::IllTyped)?;
            if !self.matches(field, at.advanced(part.offset as u64))? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
