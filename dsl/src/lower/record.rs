//! Literals of tuples, structs, enums and arrays.

use cellc_ir::Operand::Word;
use cellc_ir::{Class, TAG_BYTES, Type, TypeId};
use smallvec::smallvec;

use super::condition::Otherwise;
use super::function::Lowering;
use super::loops::Count;
use super::place::{Place, Scalars};
use super::{Flow, Operands};
use crate::tree::{Expr, ExprKind};

/// The most bytes of a repeated constant that are kept as data, and not written by a loop.
const REPEATED_BYTES: u32 = 64;

/// The most copies of an element that are written without a loop.
const REPEATED_STORES: u64 = 4;

fn is_zero(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Int(number) => *number == 0,
        ExprKind::Bool(truth) => !truth,
        ExprKind::Repeat(element) => is_zero(element),
        ExprKind::Array(elements) => elements.iter().all(is_zero),
        _ => false,
    }
}

impl<'a> Lowering<'a> {
    pub fn build_record(
        &mut self,
        place: &Place,
        variant: usize,
        fields: &'a [(usize, Expr)],
        rest: Option<&'a Expr>,
    ) -> Flow<()> {
        if self.relabels_fields(place.ty) {
            fields.iter().for_each(|(_, field)| self.converts(field.ty, place.ty));
        }
        if let (Some(inner), [(_, only)], None) = (self.wrapped(place.ty), fields, rest) {
            let value = self.place(only)?;
            let value = Place { is_spare: value.is_spare, ..self.part(&value, 0, inner) };
            self.give(place, &value);
            return Ok(());
        }
        let layout = self.types().fields(place.ty, variant);
        if let Type::Enum { variants, .. } = &self.module.types[place.ty] {
            let tag = self.tag_place(place);
            self.write(&tag, &[Word(variants[variant].number.into())]);
        }
        let (mut given, mut parts) = (vec![false; layout.len()], vec![]);
        for (position, field) in fields {
            let (offset, ty) = layout[*position];
            let target = self.part(place, offset, ty);
            self.build_part(field, &target, &mut parts)?;
            given[*position] = true;
        }
        if let Some(rest) = rest {
            let source = self.place(rest)?;
            for (&(offset, ty), _) in layout.iter().zip(given).filter(|(_, given)| !given) {
                let (to, from) = (self.part(place, offset, ty), self.part(&source, offset, ty));
                self.give(&to, &from);
            }
        }
        self.hand_on(&parts);
        if matches!(self.types()[place.ty], Type::Enum { .. }) {
            let end =
                layout.last().map_or(TAG_BYTES, |&(offset, ty)| offset.saturating_add(self.types().size(ty)));
            self.zero(place, end);
        }
        Ok(())
    }

    /// A view, or `()`.
    pub fn view_record(
        &mut self,
        ty: TypeId,
        variant: usize,
        fields: &'a [(usize, Expr)],
        rest: Option<&'a Expr>,
    ) -> Flow<Scalars> {
        let types = self.view_fields(ty);
        let mut values = vec![None; types.len()];
        if let Type::Enum { variants, .. } = &self.types()[ty] {
            values[0] = Some(Scalars::from(Word(variants[variant].number.into())));
        }
        let mut parts = vec![];
        for (position, field) in fields {
            values[self.view_position(ty, variant, *position)] = Some(if self.holds_vector(field.ty) {
                let own = self.scratch(field.ty);
                self.build_part(field, &own, &mut parts)?;
                self.read(&own)
            } else {
                self.value(field)?
            });
        }
        let rest = rest.map(|rest| self.place(rest)).transpose()?;
        self.hand_on(&parts);
        let field = |(position, (value, ty)): (usize, (Option<Scalars>, TypeId))| match (value, &rest) {
            (Some(value), _) => Place::of(ty, value),
            (None, Some(rest)) if self.holds_vector(ty) => {
                let (own, field) = (self.scratch(ty), self.field(rest, 0, position));
                self.give(&own, &field);
                own
            }
            (None, Some(rest)) => self.field(rest, 0, position),
            (None, None) => Place::of(ty, Scalars { parts: self.absent(ty), ..Scalars::default() }),
        };
        let whole = Place::tuple(ty, values.into_iter().zip(types).enumerate().map(field));
        Ok(self.read(&whole))
    }

    /// The words of a field of another variant. They point at nothing, so an enum among them is in no variant.
    fn absent(&self, ty: TypeId) -> Operands {
        match &self.types()[ty] {
            _ if self.class(ty) != Class::View => smallvec![Word(0); self.types().scalars(ty).len()],
            &Type::Ref { target, .. } if self.class(target) != Class::View => smallvec![Word(0)],
            Type::Slice { .. } => smallvec![Word(0); 2],
            view => {
                let tag = matches!(view, Type::Enum { .. }).then_some(Word(u64::MAX));
                tag.into_iter()
                    .chain(view.children().into_iter().flat_map(|field| self.absent(field)))
                    .collect()
            }
        }
    }

    /// The bytes of an array that is written out in literals.
    pub fn literal(&self, expr: &Expr) -> Option<Vec<u8>> {
        let size = self.types().size(expr.ty);
        match (&expr.kind, &self.types()[expr.ty]) {
            (ExprKind::Int(number), _) => Some(number.to_le_bytes()[..size as usize].to_vec()),
            (ExprKind::Bool(truth), _) => Some(vec![(*truth).into()]),
            (ExprKind::Array(elements), _) => Some(
                elements.iter().map(|element| self.literal(element)).collect::<Option<Vec<_>>>()?.concat(),
            ),
            (ExprKind::Repeat(element), &Type::Array { length, .. })
                if size <= REPEATED_BYTES && !is_zero(element) =>
            {
                Some(self.literal(element)?.repeat(length as usize))
            }
            _ => None,
        }
    }

    pub fn build_array(&mut self, expr: &'a Expr, place: &Place) -> Flow<()> {
        if is_zero(expr) {
            self.zero(place, 0);
            return Ok(());
        }
        if let Some(bytes) = self.literal(expr) {
            let data = self.data(expr.ty, bytes);
            self.copy(place, &data);
            return Ok(());
        }
        match &expr.kind {
            ExprKind::Repeat(element) => self.fill(place, element),
            ExprKind::Array(elements) => {
                let mut parts = vec![];
                for (index, element) in elements.iter().enumerate() {
                    let target = self.field(place, 0, index);
                    self.build_part(element, &target, &mut parts)?;
                }
                self.hand_on(&parts);
                Ok(())
            }
            _ => unreachable!("the expression is an array literal"),
        }
    }

    fn fill(&mut self, array: &Place, element: &'a Expr) -> Flow<()> {
        let mut value = Place { is_spare: false, ..self.place(element)? };
        if self.class(value.ty) != Class::Memory {
            let scalars = self.read(&value);
            if scalars.parts.iter().all(|&part| part == Word(0)) {
                self.zero(array, 0);
                return Ok(());
            }
            value = Place::of(value.ty, scalars);
        }
        let (first, length) = self.elements(array);
        let put = |this: &mut Self, index| {
            let target = this.element(&first, index);
            this.give(&target, &value);
            Ok(())
        };
        match length {
            Word(length @ ..=REPEATED_STORES) => (0..length).try_for_each(|index| put(self, Word(index))),
            _ => self.skippable(|this, done| {
                this.count(Count::up_to(Some(length)), false, Otherwise::Jump(done), put)
            }),
        }
    }
}
