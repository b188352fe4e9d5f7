//! Fields, elements and borrows.

use cellc_ir::{Arith, Type};

use super::Checker;
use super::draft::Draft;
use super::error::{Checked, Problem};
use super::items::Lang;
use super::ty::{Kind, Ty};
use crate::source::Span;
use crate::syntax::ast::{self, Ident};
use crate::tree::{Expr, ExprKind};

/// The fields of the library's `Held`.
pub const HELD_CELL: usize = 0;
pub const HELD_VALUE: usize = 1;

impl<'a> Checker<'a> {
    pub fn field(&mut self, base: Draft<'a>, field: usize) -> Draft<'a> {
        let (of, span) = (base.ty, base.span);
        Draft::new(self.field_type(of, 0, field), span, move |checker, want| {
            if want.write && checker.is(of, Lang::SighashAllDigest) {
                let error = Problem::Digest.at(span, "a `SighashAllDigest` cannot be written to");
                return checker
                    .fail(error.label("changed here").hint("copy its bytes first: `let mut b = digest.0;`"));
            }
            if want.write && checker.is(of, Lang::Held) {
                let error =
                    Problem::Immutable.at(span, "a script cannot change a cell").label("changed here");
                return checker.fail(error.hint("say what an output must hold with `create`"));
            }
            Ok(ExprKind::Field { base: Box::new(checker.finish_place(base, want.write)?), field })
        })
    }

    pub fn field_access(&mut self, base: &'a ast::Expr, name: &'a Ident, span: Span) -> Checked<Draft<'a>> {
        let base = self.infer(base);
        let mut base = self.dereferenced(base);
        if self.is(base.ty, Lang::Held) && !self.in_library(span) {
            base = self.field(base, HELD_VALUE);
        }
        let position = match self.known(base.ty, base.span)? {
            Kind::Tuple => {
                name.name.parse().ok().filter(|&position| position < self.table.args(base.ty).len())
            }
            Kind::Adt(id) if !self.is_enum(base.ty) => {
                let declared = self.items.adts[id].variants[0].fields;
                let is_it =
                    |field: &ast::Field| field.name.name == name.name && self.sees_field(base.ty, field);
                match declared.list.iter().position(is_it) {
                    None if self.member(base.ty, &name.name, self.body.scope.module).is_none() => {
                        return Err(self.no_field(base.ty, declared, name));
                    }
                    position => position,
                }
            }
            _ => None,
        };
        let Some(position) = position else {
            let message = format!("`{}` has no field `{}`", self.show(base.ty), name.name);
            let hint = match self.is_enum(base.ty) {
                true => "take an enum apart with `match`, `if let` or `let … else`".into(),
                false if self.table.kind(base.ty) == Kind::Tuple => "a tuple's fields count from `.0`".into(),
                false => format!("if it is a method, call it: `{}()`", name.name),
            };
            return self.fail(Problem::UnknownField.at(name.span, message).label("not a field").hint(hint));
        };
        Ok(self.field(base, position))
    }

    /// What a reference points at.
    pub fn deref(&mut self, reference: Draft<'a>) -> Draft<'a> {
        let (ty, span) = (self.table.inner(reference.ty), reference.span);
        let is_shared = self.table.kind(reference.ty) == Kind::Ref { mutable: false };
        Draft::new(ty, span, move |checker, want| {
            if want.write && is_shared {
                let error = Problem::Immutable.at(span, "cannot change what a `&` points at");
                return checker.fail(error.label("only lent for reading").hint("borrow it with `&mut`"));
            }
            let reference = checker.finish(reference)?;
            if want.write && checker.is_behind_shared(&reference) {
                let error = Problem::Immutable.at(span, "cannot change what a `&` leads to");
                return checker
                    .fail(error.label("reached through a `&`").hint("borrow its holder with `&mut`"));
            }
            Ok(match checker.table.kind(ty) {
                Kind::Slice if reference.ty == want.ty => reference.kind,
                Kind::Slice => ExprKind::Coerce(Box::new(reference)),
                _ => ExprKind::Deref(Box::new(reference)),
            })
        })
    }

    fn is_behind_shared(&self, place: &Expr) -> bool {
        match &place.kind {
            ExprKind::Field { base, .. } => self.is_behind_shared(base),
            ExprKind::Deref(base) => {
                matches!(self.module.types[base.ty], Type::Ref { mutable: false, .. })
                    || self.is_behind_shared(base)
            }
            _ => false,
        }
    }

    /// Past any number of references.
    pub fn dereferenced(&mut self, mut value: Draft<'a>) -> Draft<'a> {
        while let Kind::Ref { .. } = self.table.kind(value.ty) {
            value = self.deref(value);
        }
        value
    }

    pub fn borrow(&mut self, place: Draft<'a>, mutable: bool) -> Draft<'a> {
        self.body.writes += u32::from(mutable);
        let target = place.ty;
        Draft::new(self.table.reference(target, mutable), place.span, move |checker, want| {
            let mut place = checker.finish_place(place, mutable)?;
            if checker.table.kind(target) == Kind::Slice {
                return Ok(place.kind);
            }
            // A literal belongs to the program, so a borrow of it lasts.
            if !mutable
                && matches!(
                    place.kind,
                    ExprKind::Array(_) | ExprKind::Repeat(_) | ExprKind::Int(_) | ExprKind::Bool(_)
                )
                && let Some(bytes) = checker.literal_bytes(&place)
            {
                place.kind = ExprKind::Constant(checker.literal_constant(place.ty, bytes));
            }
            Ok(match place.kind {
                ExprKind::Deref(reference) if reference.ty == want.ty => reference.kind,
                _ => ExprKind::Borrow(Box::new(place)),
            })
        })
    }

    pub fn is_sequence(&self, ty: Ty) -> bool {
        matches!(self.table.kind(ty), Kind::Array | Kind::Slice) || self.is(ty, Lang::Vec)
    }

    /// Borrows a place that [is a sequence](Self::is_sequence).
    pub fn as_slice(&mut self, sequence: Draft<'a>, mutable: bool) -> Draft<'a> {
        let (element, is_owner) =
            (self.table.inner(sequence.ty), self.table.kind(sequence.ty) != Kind::Slice);
        let borrowed = self.borrow(sequence, mutable);
        if is_owner {
            borrowed.wrapped(self.table.slice_ref(element, mutable), ExprKind::Coerce)
        } else {
            borrowed
        }
    }

    pub fn index(&mut self, base: &'a ast::Expr, index: &'a ast::Expr, span: Span) -> Checked<Draft<'a>> {
        let base = self.infer(base);
        let base = self.dereferenced(base);
        self.known(base.ty, base.span)?;
        if self.is(base.ty, Lang::List) || self.is(base.ty, Lang::Vector) {
            let index = self.check(index, Ty::U64);
            return self.call_method(base, "element", vec![index], span);
        }
        if !self.is_sequence(base.ty) {
            let error = Problem::Operand.at(base.span, format!("`{}` cannot be indexed", self.show(base.ty)));
            let hint = "arrays, vectors, slices and lists of cells can; the bytes of a hash are its `.0`";
            return self.fail(error.label("it has no elements").hint(hint));
        }
        if let ast::ExprKind::Range { start, end, inclusive } = &index.kind {
            return Ok(self.subslice(base, start.as_deref(), end.as_deref(), *inclusive, span));
        }
        let (index, of) = (self.check(index, Ty::U64), base.ty);
        Ok(Draft::new(self.table.inner(of), span, move |checker, want| {
            let (base, index) = (checker.finish_place(base, want.write)?, checker.finish(index)?);
            checker.within(of, Some(&index), 1)?;
            Ok(ExprKind::Index { base: Box::new(base), index: Box::new(index) })
        }))
    }

    fn subslice(
        &mut self,
        base: Draft<'a>,
        start: Option<&'a ast::Expr>,
        end: Option<&'a ast::Expr>,
        inclusive: bool,
        span: Span,
    ) -> Draft<'a> {
        let start = start.map(|start| self.check(start, Ty::U64));
        let end = end.map(|end| self.check(end, Ty::U64)).map(|end| match inclusive {
            true => {
                let one = Draft::number(Ty::U64, 1, end.span);
                self.arith(Arith::Add, end, one)
            }
            false => end,
        });
        let of = base.ty;
        Draft::new(self.table.make(Kind::Slice, &[self.table.inner(of)]), span, move |checker, want| {
            let slice = checker.as_slice(base, want.write);
            let slice = Box::new(checker.finish(slice)?);
            let (start, end) = (checker.finish_optional(start)?, checker.finish_optional(end)?);
            checker.within(of, start.as_deref(), 0)?;
            checker.within(of, end.as_deref(), 0)?;
            if let (Some(Expr { kind: ExprKind::Int(from), .. }), Some(Expr { kind: ExprKind::Int(to), .. })) =
                (start.as_deref(), end.as_deref())
                && from > to
            {
                checker.out_of_range(span, "this range ends before it starts".into())?;
            }
            Ok(ExprKind::Subslice { slice, start, end })
        })
    }

    /// Refuses a constant `index` that leaves an array fewer than `room` elements.
    fn within(&mut self, sequence: Ty, index: Option<&Expr>, room: u128) -> Checked<()> {
        let length =
            (self.table.kind(sequence) == Kind::Array).then(|| self.table.length(sequence)).flatten();
        match (index, index.and_then(|index| self.known_value(index)), length) {
            (Some(index), Some(ExprKind::Int(value)), Some(length)) if value + room > u128::from(length) => {
                self.out_of_range(index.span, format!("{value} is out of bounds for an array of {length}"))
            }
            _ => Ok(()),
        }
    }

    fn out_of_range(&mut self, span: Span, message: String) -> Checked<()> {
        // An array's length may come from a generic argument, for which this line never runs.
        if self.in_library(span) || !self.body.scope.generics.is_empty() {
            return Ok(());
        }
        let error = Problem::ConstantFails.at(span, message).label("this would always reject");
        self.fail(error.hint("indexes count from 0, and a range leaves out its end"))
    }
}
