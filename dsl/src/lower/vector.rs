//! Vectors: reaching their elements, and copying and releasing those that a value holds.
//!
//! A descriptor lies in memory, where the checker cannot know what it holds. So each address in the
//! arena is clamped to it. That changes no address of a real vector, and unlike a test it is pure: it
//! leaves loops, and goes when nothing uses it.

use cellc_ir::Operand::Word;
use cellc_ir::{Binary, Class, Condition, Failure, Operand, Relation, Type, TypeId, Types, arena};

use super::Flow;
use super::aliasing::Owner;
use super::condition::Otherwise;
use super::function::Lowering;
use super::loops::Count;
use super::place::{Place, TEMPORARY};
use crate::tree::{Allocator, Expr, ExprKind, Vectors};

type Visit<'v, 'a> = &'v dyn Fn(&mut Lowering<'a>, &Place, TypeId) -> Flow<()>;

impl<'a> Lowering<'a> {
    /// The `T` of a `Vec<T>`.
    pub fn vector_element(&self, ty: TypeId) -> Option<TypeId> {
        self.module.vectors.elements.get(&ty).copied()
    }

    pub fn holds_vector(&self, ty: TypeId) -> bool {
        self.module.vectors.owners.contains(&ty)
    }

    fn allocator(&self) -> Allocator {
        self.module.vectors.allocator.expect("the type checker names the allocator with the first vector")
    }

    /// The first of `count` elements at an offset in the arena, and their number.
    pub fn in_arena(
        &mut self,
        ty: TypeId,
        offset: Operand,
        count: Operand,
        owner: Owner,
    ) -> (Place, Operand) {
        let count = match arena::BYTES.checked_div(self.types().size(ty)) {
            Some(most) => self.builder.binary(Binary::Minu, count, Word(most.into())),
            None => count,
        };
        let bytes = self.bytes_of(ty, count);
        let last = match self.builder.binary(Binary::Sub, Word(arena::BYTES.into()), bytes) {
            Word(last) => Word(last.min(arena::LAST_START.into())),
            last => last,
        };
        let offset = self.builder.binary(Binary::Minu, offset, last);
        (Place::memory(ty, self.builder.offset(Operand::Arena(0), offset), owner), count)
    }

    /// The length of a slice. That of a whole vector is one load, with no address to clamp.
    pub fn length(&mut self, slice: &'a Expr) -> Flow<Operand> {
        if let ExprKind::Coerce(reference) = &slice.kind
            && let Type::Ref { target, .. } = self.types()[reference.ty]
            && self.vector_element(target).is_some()
        {
            let reference = self.place(reference)?;
            let vector = self.referent(target, &reference)?;
            let length = self.field(&vector, 0, Vectors::LENGTH);
            return Ok(self.read(&length).parts[0]);
        }
        Ok(self.value(slice)?.parts[1])
    }

    pub fn vector_index(&mut self, vector: &Place, element: TypeId, index: Operand) -> Flow<Place> {
        let words = self.read(vector).parts;
        self.check(Condition::new(Relation::Ltu, index, words[Vectors::LENGTH]), Failure::OutOfRange)?;
        let before = self.bytes_of(element, index);
        let offset = self.builder.binary(Binary::Add, words[0], before);
        Ok(self.in_arena(element, offset, Word(1), vector.owner).0)
    }

    /// Gives each vector in a place a copy of its block.
    pub fn separate(&mut self, place: &Place) {
        self.each_vector(place, &|this, vector, element| {
            let (grow, words) = (this.allocator().grow, this.read(vector).parts);
            let used = this.bytes_of(element, words[Vectors::LENGTH]);
            let args = [words[0], used, Word(0), used].map(|word| Place::of(Types::U64, word));
            let block = this.slot(TEMPORARY, this.module.functions[grow].result, Owner::Fixed);
            this.call_function(grow, &args, Some(&block))?;
            let block = this.read(&block).parts;
            // Its value stays, so nothing that holds it has to be copied.
            let vector = Place { owner: Owner::Fixed, ..vector.clone() };
            vector.if_written.iter().for_each(|written| this.converts(written.from, written.to));
            this.write(&vector, &[block[0], words[Vectors::LENGTH], block[1]]);
            Ok(())
        });
    }

    pub fn release(&mut self, place: &Place) {
        self.each_vector(place, &|this, vector, _| {
            let words = this.read(vector).parts;
            let block = [words[0], words[Vectors::SIZE]].map(|word| Place::of(Types::U64, word));
            this.when(Condition::is_true(words[Vectors::SIZE]), |this| {
                this.call_function(this.allocator().release, &block, None).map(drop)
            })
        });
    }

    /// Leaves a place with nothing to release, whatever it held.
    pub fn vacate(&mut self, place: &Place) {
        let is_whole = self.vector_element(place.ty).is_some()
            || matches!(self.types()[place.ty], Type::Array { .. } | Type::Enum { .. });
        if is_whole && self.class(place.ty) == Class::Memory {
            return self.zero(place, 0);
        }
        for variant in 0..self.variant_count(place.ty) {
            self.owning_fields(place, variant).iter().for_each(|field| self.vacate(field));
        }
    }

    fn variant_count(&self, ty: TypeId) -> usize {
        if let Type::Enum { variants, .. } = &self.types()[ty] { variants.len() } else { 1 }
    }

    fn owning_fields(&mut self, place: &Place, variant: usize) -> Vec<Place> {
        let fields = self.types().fields(place.ty, variant).into_iter().enumerate();
        let positions: Vec<_> = fields.filter(|&(_, (_, ty))| self.holds_vector(ty)).collect();
        positions.into_iter().map(|(position, _)| self.field(place, variant, position)).collect()
    }

    fn each_vector(&mut self, place: &Place, visit: Visit<'_, 'a>) {
        // No visit ends a path that reaches it.
        let _: Flow<()> = match (&self.module.types[place.ty], self.vector_element(place.ty)) {
            (_, Some(element)) => visit(self, place, element),
            _ if !self.holds_vector(place.ty) => Ok(()),
            (Type::Array { .. }, _) => self.skippable(|this, done| {
                let (first, length) = this.elements(place);
                this.count(Count::up_to(Some(length)), false, Otherwise::Jump(done), |this, index| {
                    let element = this.element(&first, index);
                    this.each_vector(&element, visit);
                    Ok(())
                })
            }),
            (ty, _) => (0..self.variant_count(place.ty)).try_for_each(|variant| {
                let fields = self.owning_fields(place, variant);
                // A view's variants lie apart, and those that it is not are zeros.
                let is_it = match ty {
                    Type::Enum { variants, .. }
                        if self.class(place.ty) == Class::Memory && !fields.is_empty() =>
                    {
                        Condition::new(Relation::Eq, self.tag(place), Word(variants[variant].number.into()))
                    }
                    _ => Condition::is_true(Word(1)),
                };
                self.when(is_it, |this| {
                    fields.iter().for_each(|field| this.each_vector(field, visit));
                    Ok(())
                })
            }),
        };
    }

    pub fn when(&mut self, condition: Condition, then: impl FnOnce(&mut Self) -> Flow<()>) -> Flow<()> {
        self.skippable(|this, done| this.guard(condition, Otherwise::Jump(done)).and_then(|()| then(this)))
    }
}
