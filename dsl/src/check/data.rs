//! Which types can be decoded from a transaction, and which bytes are a value of one.

use super::Checker;
use super::draft::Draft;
use super::error::{Checked, Problem};
use super::items::Lang;
use super::not_built;
use super::ty::{Kind, Ty};
use crate::source::Span;
use crate::tree::LocalId;

/// The types of the library that stand for plain data.
const DATA: [Lang; 5] = [Lang::Hash, Lang::Address, Lang::ScriptHash, Lang::Epoch, Lang::Since];

impl<'a> Checker<'a> {
    /// Whether it is a resource that admits trailing data.
    pub fn is_open(&self, ty: Ty) -> bool {
        let Kind::Adt(id) = self.table.kind(ty) else { return false };
        self.items.adts[id].variants.iter().any(|variant| variant.fields.open.is_some())
    }

    /// Refuses a type that has no encoding of a fixed size. Gives whether some bytes of that size are
    /// no value of it.
    pub fn needs_validation(&mut self, ty: Ty, span: Span) -> Checked<bool> {
        let id = self.concrete(ty, span)?;
        match self.table.kind(ty) {
            Kind::Int(_) => Ok(false),
            Kind::Bool => Ok(true),
            Kind::Array => self.needs_validation(self.table.inner(ty), span),
            _ if DATA.iter().any(|&lang| self.is(ty, lang)) => Ok(self.has_hook(ty, "is_valid_encoding")),
            _ if self.is(ty, Lang::SighashAllDigest) => {
                let error = Problem::Digest.at(span, "a `SighashAllDigest` cannot be decoded");
                self.fail(
                    error
                        .label("it would come from the transaction")
                        .hint("`tx.sighash_all()` is its only source"),
                )
            }
            Kind::Ref { .. } => self.fail(not_built::form("decoding a slice", span)),
            Kind::Adt(_) if self.is(ty, Lang::Option) => {
                self.fail(not_built::form("decoding an `Option`", span))
            }
            Kind::Adt(adt) if self.items.is_library(adt) => self.not_data(ty, span),
            Kind::Tuple | Kind::Adt(_) => {
                let mut needs = self.is_enum(ty);
                let mut sizes = vec![];
                for variant in 0..self.variant_count(ty) {
                    for field in self.fields(ty, variant) {
                        needs |= self.needs_validation(field, span)?;
                    }
                    let types = &self.module.types;
                    sizes.push(
                        types.fields(id, variant).iter().map(|&(_, field)| types.size(field)).sum::<u32>(),
                    );
                }
                if sizes.iter().any(|&size| size != sizes[0]) {
                    return self
                        .fail(not_built::form("decoding an enum whose variants differ in size", span));
                }
                Ok(needs)
            }
            _ => self.not_data(ty, span),
        }
    }

    fn not_data(&mut self, ty: Ty, span: Span) -> Checked<bool> {
        let error = Problem::NotData.at(span, format!("`{}` cannot be decoded", self.show(ty)));
        self.fail(
            error
                .label("it has no encoding")
                .hint("use integers, `bool`s, hashes, and arrays and records of them"),
        )
    }

    /// Whether the start of `bytes`, which is long enough, is a value of `ty`.
    pub fn is_valid(&mut self, ty: Ty, bytes: Draft<'a>, span: Span) -> Checked<Draft<'a>> {
        if !self.needs_validation(ty, span)? {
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
            if self.needs_validation(field, span)? {
                let args = vec![self.local(bytes, span), Draft::number(Ty::U64, offset.into(), span)];
                tests.push(self.call_library("derive", "is_valid_at", &[field], args, span)?);
            }
        }
        Ok(Draft::all(tests, span))
    }
}
