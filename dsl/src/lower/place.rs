//! Where values are kept, and how the parts of one are found.

use std::rc::Rc;

use cellc_ir::{
    Binary, Class, Condition, Conversion, Data, Failure, Operand, Relation, Type, TypeId, Variable,
};
use smallvec::{SmallVec, smallvec};

use super::aliasing::Owner;
use super::function::Lowering;
use super::usage::Use;
use super::{Flow, Operands};
use crate::tree::{Expr, ExprKind, LocalId, Vectors};

/// The owner of a slot that no variable has.
pub const TEMPORARY: &str = "temporary";

/// A value as [`Types::scalars`](cellc_ir::Types::scalars) splits it.
#[derive(Clone, Default)]
pub struct Scalars {
    pub parts: Operands,
    /// What the pointers among them point at.
    pub reach: Owner,
}

impl From<Operand> for Scalars {
    fn from(only: Operand) -> Self {
        Self { parts: smallvec![only], reach: Owner::Fixed }
    }
}

#[derive(Clone)]
pub struct Place {
    pub ty: TypeId,
    pub at: At,
    /// Of the memory that the place lies in or, for a view, points at.
    pub owner: Owner,
    /// Another type that the same bytes have, so that a copy out of here is a conversion.
    pub converts_from: Option<TypeId>,
    /// Nothing reads it after this use, so its vectors may be taken.
    pub is_spare: bool,
    /// The conversions that a write to the place makes, as it lies inside other types.
    pub if_written: Vec<Conversion>,
}

#[derive(Clone)]
pub enum At {
    Memory {
        base: Operand,
        offset: i32,
    },
    /// A value that cannot change.
    Values {
        parts: Operands,
    },
    /// A reference to the view in this place.
    Lent(Rc<Place>),
    /// A scalar, a reference or a slice.
    Variables(SmallVec<[Variable; 2]>),
    /// A tuple or a view whose fields lie apart. An enum has its number first, then the fields of
    /// every variant.
    Fields(Rc<[Place]>),
}

impl Place {
    pub fn new(ty: TypeId, at: At, owner: Owner) -> Self {
        Self { ty, at, owner, converts_from: None, is_spare: false, if_written: vec![] }
    }

    pub fn memory(ty: TypeId, base: Operand, owner: Owner) -> Self {
        Self::new(ty, At::Memory { base, offset: 0 }, owner)
    }

    pub fn of(ty: TypeId, value: impl Into<Scalars>) -> Self {
        let Scalars { parts, reach } = value.into();
        Self::new(ty, At::Values { parts }, reach)
    }

    pub fn tuple(ty: TypeId, fields: impl IntoIterator<Item = Place>) -> Self {
        Self::new(ty, At::Fields(fields.into_iter().collect()), Owner::Fixed)
    }
}

/// Whether an expression names a value that already lies somewhere.
pub fn is_place(expr: &Expr) -> bool {
    use ExprKind::*;
    matches!(expr.kind, Local(_) | Constant(_) | Field { .. } | Index { .. } | Deref(_))
}

impl<'a> Lowering<'a> {
    /// Where an expression's value lies, which is a temporary unless the expression is a place.
    pub fn place(&mut self, expr: &'a Expr) -> Flow<Place> {
        let is_moved = self.frame().usage.moves.contains(&std::ptr::from_ref(expr));
        let place = self.find(expr)?;
        Ok(Place { is_spare: place.is_spare || is_moved, ..place })
    }

    fn find(&mut self, expr: &'a Expr) -> Flow<Place> {
        self.located(expr, |this| match &expr.kind {
            ExprKind::Local(local) => Ok(this.frame().locals[local].clone()),
            ExprKind::Constant(id) => {
                let bytes = this.byte_array(expr.ty);
                this.converts(bytes, expr.ty);
                Ok(this.data(expr.ty, this.module.constants[*id].bytes.clone()))
            }
            ExprKind::Field { base, field } => {
                let base = this.place(base)?;
                Ok(this.field(&base, 0, *field))
            }
            ExprKind::Index { base, index } => {
                let base = this.place(base)?;
                if let Some(element) = this.vector_element(base.ty) {
                    let index = this.scalar(index)?;
                    return this.vector_index(&base, element, index);
                }
                let (first, length) = this.elements(&base);
                let index = this.scalar(index)?;
                this.check(Condition::new(Relation::Ltu, index, length), Failure::OutOfRange)?;
                Ok(this.element(&first, index))
            }
            ExprKind::Deref(reference) => {
                let reference = this.place(reference)?;
                this.referent(expr.ty, &reference)
            }
            ExprKind::Borrow(place) => this.place(place).map(|place| this.borrow(place, expr.ty)),
            ExprKind::Coerce(reference) => this.coerce(reference, expr.ty),
            ExprKind::Intrinsic { intrinsic, args } => {
                this.intrinsic(*intrinsic, args, expr.ty).map(|result| {
                    // Only a copy records a conversion.
                    if result.converts_from.is_some() {
                        this.copy_aside(&result, Owner::Fixed)
                    } else {
                        result
                    }
                })
            }
            _ if this.holds_vector(expr.ty) => this.temporary(expr),
            _ if this.class(expr.ty) != Class::Memory => Ok(Place::of(expr.ty, this.value(expr)?)),
            _ => match this.literal(expr) {
                Some(bytes) => Ok(this.data(expr.ty, bytes)),
                None => this.temporary(expr),
            },
        })
    }

    fn coerce(&mut self, reference: &'a Expr, to: TypeId) -> Flow<Place> {
        let (types, place) = (&self.module.types, self.place(reference)?);
        let (&Type::Ref { target, .. }, &Type::Slice { element, .. }) = (&types[reference.ty], &types[to])
        else {
            return Ok(Place { ty: to, ..place });
        };
        let owner = self.referent(target, &place)?;
        let (first, length) =
            if target == element { (owner, Operand::Word(1)) } else { self.elements(&owner) };
        Ok(self.slice_of(to, &first, length))
    }

    pub fn slice_of(&mut self, ty: TypeId, first: &Place, length: Operand) -> Place {
        Place::of(ty, Scalars { parts: smallvec![self.address(first), length], reach: first.owner })
    }

    /// The value that an expression has now, whatever is evaluated before it is used.
    pub fn operand(&mut self, expr: &'a Expr) -> Flow<Place> {
        let place = self.place(expr)?;
        Ok(self.hold(place, TEMPORARY))
    }

    pub fn slot(&mut self, name: &str, ty: TypeId, owner: Owner) -> Place {
        Place::memory(ty, self.builder.new_slot(name, ty), owner)
    }

    pub fn data(&mut self, ty: TypeId, bytes: Vec<u8>) -> Place {
        let table = &mut self.output.program.data;
        let id =
            *self.output.data.entry(Data { ty, bytes }).or_insert_with_key(|data| table.push(data.clone()));
        Place::memory(ty, Operand::Data(id, 0), Owner::Fixed)
    }

    /// Makes storage for a local, without giving it a value.
    pub fn declare(&mut self, local: LocalId) -> Place {
        let (declared, used) = (&self.frame().function.locals[local], self.frame().usage.locals[local]);
        let owner = if used.written { self.accesses.new_owner(used.borrowed) } else { Owner::Fixed };
        self.storage(&declared.name, declared.ty, used, owner)
    }

    pub fn storage(&mut self, name: &str, ty: TypeId, used: Use, owner: Owner) -> Place {
        match (self.class(ty), &self.module.types[ty]) {
            (Class::Memory, _) => self.slot(name, ty, owner),
            (Class::Scalar(_), _) if used.written && used.borrowed => self.slot(name, ty, owner),
            (Class::View, Type::Tuple(_) | Type::Struct { .. } | Type::Enum { .. }) => {
                let fields =
                    self.view_fields(ty).into_iter().map(|field| self.storage(name, field, used, owner));
                Place::tuple(ty, fields)
            }
            (class, _) => {
                let variables = self.types().scalars(ty).into_iter().map(|part| self.variables.push(part));
                let reach = if class == Class::View { Owner::Unknown } else { Owner::Fixed };
                Place::new(ty, At::Variables(variables.collect()), reach)
            }
        }
    }

    /// The types of what [`At::Fields`] holds.
    pub fn view_fields(&self, ty: TypeId) -> Vec<TypeId> {
        let ty = &self.types()[ty];
        matches!(ty, Type::Enum { .. })
            .then_some(cellc_ir::Types::U64)
            .into_iter()
            .chain(ty.children())
            .collect()
    }

    /// Where a variant's field stands among [`view_fields`](Self::view_fields).
    pub fn view_position(&self, ty: TypeId, variant: usize, field: usize) -> usize {
        match &self.types()[ty] {
            Type::Enum { variants, .. } => {
                1 + variants[..variant].iter().map(|earlier| earlier.fields.len()).sum::<usize>() + field
            }
            _ => field,
        }
    }

    /// A field of a tuple, a struct or an enum's variant, or an array's element.
    pub fn field(&mut self, place: &Place, variant: usize, field: usize) -> Place {
        let position = self.view_position(place.ty, variant, field);
        match &place.at {
            At::Fields(fields) => fields[position].clone(),
            At::Values { parts } if self.class(place.ty) == Class::View => {
                let types = self.view_fields(place.ty);
                let width = |&ty: &TypeId| self.types().scalars(ty).len();
                let start: usize = types[..position].iter().map(width).sum();
                let (ty, parts) = (types[position], parts[start..][..width(&types[position])].into());
                let reach = if self.class(ty) == Class::View { place.owner } else { Owner::Fixed };
                Place::new(ty, At::Values { parts }, reach)
            }
            _ => {
                let (offset, ty) = match self.types()[place.ty] {
                    Type::Array { element, .. } => {
                        (self.types().size(element).wrapping_mul(field as u32), element)
                    }
                    _ => self.types().fields(place.ty, variant)[field],
                };
                let converts_from = self.wrapped(place.ty).map(|_| place.ty);
                let mut part =
                    Place { converts_from, is_spare: place.is_spare, ..self.part(place, offset, ty) };
                if self.types().is_nominal(place.ty) {
                    self.converts(place.ty, ty);
                }
                if self.relabels_fields(place.ty) {
                    part.if_written.push(Conversion { from: ty, to: place.ty });
                }
                part
            }
        }
    }

    /// Whether bytes that are put in a field may then be read as another type. That is so where the
    /// variants of an enum share their room, since the checker does not follow which one is there.
    pub fn relabels_fields(&self, ty: TypeId) -> bool {
        match &self.types()[ty] {
            Type::Enum { variants, .. } => variants.iter().filter(|v| !v.fields.is_empty()).count() > 1,
            _ => self.types().is_nominal(ty),
        }
    }

    pub fn converts(&mut self, from: TypeId, to: TypeId) {
        self.builder.function.converts(&self.output.program.types, Conversion { from, to });
    }

    /// The array of as many bytes as a `ty` has.
    pub fn byte_array(&mut self, ty: TypeId) -> TypeId {
        let array = Type::Array { element: cellc_ir::Types::U8, length: self.types().size(ty) };
        self.output.program.types.intern(array)
    }

    /// The only field of a tuple struct, if that lives in memory.
    pub fn wrapped(&self, ty: TypeId) -> Option<TypeId> {
        let Type::Struct { fields, .. } = &self.types()[ty] else { return None };
        let [only] = &fields[..] else { return None };
        (only.name == "0" && self.class(only.ty) == Class::Memory).then_some(only.ty)
    }

    /// The `ty` that lies `offset` bytes into a place.
    pub fn part(&mut self, place: &Place, offset: u32, ty: TypeId) -> Place {
        match place.at {
            At::Memory { base, offset: start } => {
                let at = At::Memory { base, offset: start.wrapping_add_unsigned(offset) };
                Place { if_written: place.if_written.clone(), ..Place::new(ty, at, place.owner) }
            }
            _ => {
                let stored = self.copy_aside(place, Owner::Fixed);
                self.part(&stored, offset, ty)
            }
        }
    }

    /// The first element of an array, a vector or a slice, and their number.
    pub fn elements(&mut self, place: &Place) -> (Place, Operand) {
        match self.types()[place.ty] {
            Type::Array { element, length } => (self.part(place, 0, element), Operand::Word(length.into())),
            Type::Slice { element, .. } => {
                let slice = self.read(place);
                (Place::memory(element, slice.parts[0], slice.reach), slice.parts[1])
            }
            _ => {
                let element = self.vector_element(place.ty).expect("nothing else has elements");
                let words = self.read(place).parts;
                self.in_arena(element, words[0], words[Vectors::LENGTH], place.owner)
            }
        }
    }

    /// The element `index` places after `first`.
    pub fn element(&mut self, first: &Place, index: Operand) -> Place {
        match self.bytes_of(first.ty, index) {
            Operand::Word(bytes) if bytes < 1 << 30 => self.part(first, bytes as u32, first.ty),
            bytes => {
                let start = self.address(first);
                let at = At::Memory { base: self.builder.offset(start, bytes), offset: 0 };
                Place { if_written: first.if_written.clone(), ..Place::new(first.ty, at, first.owner) }
            }
        }
    }

    /// The size of `count` values.
    pub fn bytes_of(&mut self, ty: TypeId, count: Operand) -> Operand {
        match self.types().size(ty) {
            1 => count,
            size => self.builder.binary(Binary::Mul, count, Operand::Word(size.into())),
        }
    }

    pub fn address(&mut self, place: &Place) -> Operand {
        match place.at {
            At::Memory { base, offset } => self.builder.offset(base, Operand::Word(i64::from(offset) as u64)),
            _ => {
                let stored = self.copy_aside(place, Owner::Fixed);
                self.address(&stored)
            }
        }
    }

    pub fn copy_aside(&mut self, place: &Place, owner: Owner) -> Place {
        let temporary = self.slot(TEMPORARY, place.ty, owner);
        self.copy(&temporary, place);
        temporary
    }

    /// The place itself or, for a constant or a temporary, a copy that may be changed.
    pub fn writable(&mut self, place: Place) -> Place {
        let is_fixed = match place.at {
            At::Variables(_) | At::Lent(_) => false,
            // No constant holds a vector, and a copy of a temporary's would be a second owner.
            At::Memory { .. } if self.holds_vector(place.ty) && place.owner == Owner::Fixed => {
                return Place { owner: self.accesses.new_owner(true), ..place };
            }
            At::Memory { .. } => place.owner == Owner::Fixed,
            At::Values { .. } | At::Fields(_) => self.class(place.ty) != Class::View,
        };
        if !is_fixed {
            place.if_written.iter().for_each(|written| self.converts(written.from, written.to));
            return place;
        }
        let owner = self.accesses.new_owner(true);
        self.copy_aside(&place, owner)
    }
}
