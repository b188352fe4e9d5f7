//! The few conversions that need no mention, and the error where none helps.

use super::Checker;
use super::draft::Draft;
use super::error::{Problem, Reported};
use super::items::Lang;
use super::place::{HELD_CELL, HELD_VALUE};
use super::ty::{Kind, Ty};
use crate::source::Span;

impl<'a> Checker<'a> {
    pub fn coerce(&mut self, value: Draft<'a>, to: Ty) -> Draft<'a> {
        let (from, span) = (value.ty, value.span);
        if self.table.kind(from) == Kind::Never || self.table.unify(from, to) {
            return value;
        }
        let converted = match (self.table.kind(from), self.table.kind(to)) {
            (Kind::Ref { mutable: may_write }, Kind::Ref { mutable }) if may_write || !mutable => {
                let (place, target) = (self.dereferenced(value), self.table.inner(to));
                if self.table.kind(target) == Kind::Slice && self.is_sequence(place.ty) {
                    self.as_slice(place, mutable)
                } else {
                    let place = self.part_of_held(place, target);
                    self.borrow(place, mutable)
                }
            }
            _ => self.part_of_held(value, to),
        };
        if self.table.unify(converted.ty, to) {
            return converted;
        }
        self.mismatch(to, from, span);
        Draft::failed(span)
    }

    /// An entry's cell stands for its data, or for itself as a plain `Cell`.
    pub fn part_of_held(&mut self, value: Draft<'a>, wanted: Ty) -> Draft<'a> {
        if !self.is(value.ty, Lang::Held) || self.is(wanted, Lang::Held) {
            return value;
        }
        self.field(value, if self.is(wanted, Lang::Cell) { HELD_CELL } else { HELD_VALUE })
    }

    /// Makes two types the same, with no conversion.
    pub fn equate(&mut self, expected: Ty, found: Ty, span: Span) -> Result<(), Reported> {
        if self.table.unify(expected, found) { Ok(()) } else { Err(self.mismatch(expected, found, span)) }
    }

    pub fn mismatch(&mut self, expected: Ty, found: Ty, span: Span) -> Reported {
        let (wanted, given) = (self.show(expected), self.show(found));
        let (mut problem, kinds) = (Problem::Mismatch, (self.table.kind(expected), self.table.kind(found)));
        let hint = match kinds {
            _ if self.wraps_bytes(expected) && (self.wraps_bytes(found) || kinds.1 == Kind::Array) => {
                problem = Problem::NominalMix;
                let make = match kinds.0 {
                    _ if self.is(expected, Lang::SighashAllDigest) => {
                        "only `tx.sighash_all()` makes one".into()
                    }
                    Kind::Adt(id) if self.items.is_library(id) => {
                        format!("convert with `{wanted}::from_bytes(…)`")
                    }
                    _ => format!("convert with `{wanted}(…)`"),
                };
                format!("equal width is not equal type: {make}")
            }
            (Kind::Array, _) if self.wraps_bytes(found) => {
                problem = Problem::NominalMix;
                "its bytes are its `.0`".into()
            }
            (Kind::Int(_), Kind::Int(_) | Kind::Bool) => {
                format!("nothing converts by itself: write `as {wanted}`")
            }
            (Kind::Bool, _) if self.table.is_integer(found) => "compare it: `!= 0`".into(),
            (Kind::Ref { mutable: true }, _) => "lend it with `&mut`".into(),
            (Kind::Ref { .. }, kind) if !matches!(kind, Kind::Ref { .. }) => "lend it with `&`".into(),
            (_, Kind::Ref { .. }) if !matches!(kinds.0, Kind::Ref { .. }) => {
                "read what it points at with `*`".into()
            }
            _ if self.is(found, Lang::Option) && !self.is(expected, Lang::Option) => {
                "it may be `None`: use `match`, `let … else` or `unwrap()`".into()
            }
            _ if self.is(expected, Lang::Option) && !self.is(found, Lang::Option) => {
                "wrap it in `Some(…)`".into()
            }
            _ if self.table.shallow(found) == Ty::UNIT => {
                "a block's value is its last expression, without `;`".into()
            }
            _ => format!("give a `{wanted}` here"),
        };
        let error = problem.at(span, format!("expected `{wanted}`, found `{given}`"));
        self.report(error.label(format!("this is `{given}`")).hint(hint))
    }

    /// Whether it is a nominal type such as `Hash`.
    fn wraps_bytes(&mut self, ty: Ty) -> bool {
        let Kind::Adt(id) = self.table.kind(ty) else { return false };
        let is_tuple = self.items.adts[id]
            .variants
            .first()
            .is_some_and(|only| only.fields.list.first().is_some_and(|field| field.name.name == "0"));
        !self.is_enum(ty) && is_tuple && {
            let field = self.field_type(ty, 0, 0);
            self.table.kind(field) == Kind::Array
        }
    }
}
