//! Which bytes are a value of a type of fixed size.

use super::Checker;
use super::draft::Draft;
use super::error::Checked;
use super::ty::{Kind, Ty};
use crate::source::Span;
use crate::tree::LocalId;

impl<'a> Checker<'a> {
    /// Whether some bytes of the type's size are no value of it.
    pub fn needs_validation(&mut self, ty: Ty) -> bool {
        match self.table.kind(ty) {
            Kind::Bool => true,
            Kind::Array => self.needs_validation(self.table.inner(ty)),
            _ if self.is_atom(ty) => self.has_hook(ty, "is_valid_encoding"),
            Kind::Tuple | Kind::Adt(_) => {
                self.is_enum(ty) || self.fields(ty, 0).into_iter().any(|field| self.needs_validation(field))
            }
            _ => false,
        }
    }

    /// Whether the start of `bytes`, which is long enough, is a value of `ty`.
    pub fn is_valid(&mut self, ty: Ty, bytes: Draft<'a>, span: Span) -> Checked<Draft<'a>> {
        if !self.needs_validation(ty) {
            return Ok(Draft::boolean(true, span));
        }
        match self.table.kind(ty) {
            Kind::Bool => self.call_library("derive", "is_bool", &[], vec![bytes], span),
            Kind::Array => {
                let count = Draft::number(Ty::U64, self.table.length(ty).unwrap_or(0), span);
                self.call_library("derive", "are_valid", &[self.table.inner(ty)], vec![bytes, count], span)
            }
            _ if self.has_hook(ty, "is_valid_encoding") => {
                self.call_library("derive", "is_valid_value", &[ty], vec![bytes], span)
            }
            _ => self.call_made_up("is_valid", ty, vec![bytes], span, |checker, bytes| {
                let invalid = (0..checker.variant_count(ty))
                    .map(|variant| Ok(checker.is_valid_variant(ty, variant, bytes[0], span)?.negated()));
                Ok(Draft::all(invalid.collect::<Checked<_>>()?, span).negated())
            }),
        }
    }

    fn is_valid_variant(&mut self, ty: Ty, variant: usize, bytes: LocalId, span: Span) -> Checked<Draft<'a>> {
        let mut tests = vec![];
        if let (Kind::Adt(id), true) = (self.table.kind(ty), self.is_enum(ty)) {
            let tag = Draft::number(Ty::U32, self.variant_numbers(id)?[variant].into(), span);
            let args = vec![self.local(bytes, span), tag];
            tests.push(self.call_library("derive", "has_tag", &[], args, span)?);
        }
        let id = self.concrete(ty, span)?;
        for (field, (offset, _)) in
            self.fields(ty, variant).into_iter().zip(self.module.types.fields(id, variant))
        {
            if self.needs_validation(field) {
                let args = vec![self.local(bytes, span), Draft::number(Ty::U64, offset.into(), span)];
                tests.push(self.call_library("derive", "is_valid_at", &[field], args, span)?);
            }
        }
        Ok(Draft::all(tests, span))
    }
}
