//! Where the parts of a value lie. A stored type lies as [`Types`] says. A view lies by the same rule,
//! with the interpreter's own pointers in it.

use cellc_ir::{Class, TAG_BYTES, Type, TypeId, Types};
use rustc_hash::FxHashMap;

use super::memory::{Pointer, Slice, chunk};

pub struct Layout<'a> {
    types: &'a Types,
    view_sizes: FxHashMap<TypeId, usize>,
    fields: FxHashMap<(TypeId, usize), Vec<Part>>,
}

/// A field of a record, or an element of an array.
#[derive(Clone, Copy)]
pub struct Part {
    pub offset: usize,
    pub size: usize,
}

impl<'a> Layout<'a> {
    pub fn new(types: &'a Types) -> Self {
        Self { types, view_sizes: FxHashMap::default(), fields: FxHashMap::default() }
    }

    pub fn size(&mut self, ty: TypeId) -> usize {
        if self.types.class(ty) != Class::View {
            return self.types.size(ty) as usize;
        }
        let variants = match &self.types[ty] {
            Type::Ref { .. } => return Pointer::SIZE,
            Type::Slice { .. } => return Slice::SIZE,
            &Type::Array { element, length } => return self.size(element).saturating_mul(length as usize),
            Type::Enum { variants, .. } => variants.len(),
            _ => 1,
        };
        if let Some(&size) = self.view_sizes.get(&ty) {
            return size;
        }
        let ends = (0..variants).filter_map(|variant| self.fields(ty, variant).last().map(Part::end));
        let size = ends.max().unwrap_or(0);
        self.view_sizes.insert(ty, size);
        size
    }

    pub fn part(&mut self, ty: TypeId, variant: usize, position: usize) -> Option<Part> {
        match self.types[ty] {
            Type::Array { element, .. } => {
                let size = self.size(element);
                Some(Part { offset: position * size, size })
            }
            _ => match self.fields.get(&(ty, variant)) {
                Some(fields) => fields.get(position).copied(),
                None => self.fields(ty, variant).get(position).copied(),
            },
        }
    }

    fn fields(&mut self, ty: TypeId, variant: usize) -> &[Part] {
        let mut offset = self.tag(ty, variant).map_or(0, |tag| tag.len());
        let mut parts = vec![];
        for (_, field) in self.types.fields(ty, variant) {
            let part = Part { offset, size: self.size(field) };
            offset = part.end();
            parts.push(part);
        }
        self.fields.entry((ty, variant)).or_insert(parts)
    }

    /// The bytes that start a variant of an enum, or `None` for any other type.
    pub fn tag(&self, ty: TypeId, variant: usize) -> Option<[u8; TAG_BYTES as usize]> {
        match &self.types[ty] {
            Type::Enum { variants, .. } => Some(variants[variant].number.to_le_bytes()),
            _ => None,
        }
    }

    /// Whether `bytes`, which are as many as `ty` has, are one of its values.
    pub fn is_value(&self, ty: TypeId, bytes: &[u8]) -> bool {
        let has_fields = |variant| {
            let fields = self.types.fields(ty, variant);
            let end_of = |(offset, field): (u32, TypeId)| (offset + self.types.size(field)) as usize;
            let end = fields.last().copied().map_or(self.tag(ty, variant).map_or(0, |tag| tag.len()), end_of);
            fields.iter().all(|&field| self.is_value(field.1, &bytes[field.0 as usize..end_of(field)]))
                && bytes[end..].iter().all(|&padding| padding == 0)
        };
        match &self.types[ty] {
            Type::Never | Type::Ref { .. } | Type::Slice { .. } => false,
            Type::Bool => bytes[0] <= 1,
            Type::Int(_) => true,
            &Type::Array { element, .. } => {
                let size = self.types.size(element).max(1) as usize;
                matches!(self.types[element], Type::Int(_))
                    || bytes.chunks(size).all(|bytes| self.is_value(element, bytes))
            }
            Type::Tuple(_) | Type::Struct { .. } => has_fields(0),
            Type::Enum { variants, .. } => {
                let tag = chunk(bytes, 0).ok().map(u32::from_le_bytes);
                variants.iter().position(|variant| Some(variant.number) == tag).is_some_and(has_fields)
            }
        }
    }
}

impl Part {
    pub fn end(&self) -> usize {
        self.offset.saturating_add(self.size)
    }
}
