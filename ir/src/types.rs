//! Types, and how their values lie in memory and in SSA values.
//!
//! Memory is packed and little-endian, as in Molecule's fixed-size types: misaligned access is free
//! on CKB-VM, and transaction data can then be read where the syscall put it. An enum is its
//! variant's number as a `u32`, the variant's fields, then zeros up to its largest variant.

use std::fmt;
use std::ops::Index;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TypeId(u32);
entity_impl!(TypeId, "t");

/// 8, 16, 32, 64, 128 or, unsigned only, 256 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct IntType {
    pub bits: u16,
    pub signed: bool,
}

impl IntType {
    pub const U8: Self = Self::unsigned(8);
    pub const U32: Self = Self::unsigned(32);
    pub const U64: Self = Self::unsigned(64);

    pub const fn unsigned(bits: u16) -> Self {
        Self { bits, signed: false }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        let bits = match name.get(1..)? {
            "8" => 8,
            "16" => 16,
            "32" => 32,
            "64" => 64,
            "128" => 128,
            "256" => 256,
            _ => return None,
        };
        let signed = name.starts_with('i') && bits < 256;
        (signed || name.starts_with('u')).then_some(Self { bits, signed })
    }

    pub fn bytes(self) -> u32 {
        u32::from(self.bits / 8)
    }

    /// How many words hold a value.
    pub fn limbs(self) -> usize {
        usize::from(self.bits.div_ceil(64))
    }
}

impl fmt::Display for IntType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.signed { 'i' } else { 'u' }, self.bits)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// The type of an expression that never finishes.
    Never,
    Bool,
    Int(IntType),
    Array {
        element: TypeId,
        length: u32,
    },
    Tuple(Vec<TypeId>),
    /// `name` is unique in a program and includes any type arguments.
    /// `word` marks the library's wrappers of one `u64`, such as `Epoch`, that are passed as integers are.
    Struct {
        name: String,
        fields: Vec<Field>,
        word: bool,
    },
    /// Named as a struct is.
    Enum {
        name: String,
        variants: Vec<Variant>,
    },
    Ref {
        target: TypeId,
        mutable: bool,
    },
    /// `&[T]` or `&mut [T]`.
    Slice {
        element: TypeId,
        mutable: bool,
    },
}

/// A field of a tuple struct or a tuple variant is named by its position.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub name: String,
    pub ty: TypeId,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub name: String,
    pub number: u32,
    pub fields: Vec<Field>,
}

/// The type of an SSA value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    Int(IntType),
    Pointer,
}

impl Scalar {
    pub const WORD: Self = Self::Int(IntType::U64);

    pub fn limbs(self) -> usize {
        match self {
            Self::Int(int) => int.limbs(),
            Self::Bool | Self::Pointer => 1,
        }
    }

    /// The width in memory. A pointer is never there.
    pub fn bytes(self) -> u32 {
        match self {
            Self::Int(int) => int.bytes(),
            Self::Bool => 1,
            Self::Pointer => 8,
        }
    }
}

/// Where the values of a type live.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// `()` and `Never` need no storage.
    Nothing,
    /// One SSA value, which can also be stored.
    Scalar(Scalar),
    /// Bytes behind a pointer.
    Memory,
    /// A reference, or something that holds one: separate SSA values, never stored.
    View,
}

/// Up to 8 bytes of a stored value that make one word, extended by sign or by zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub offset: u32,
    pub size: u32,
    pub signed: bool,
}

/// The size of an enum's tag.
pub const TAG_BYTES: u32 = 4;

#[derive(Clone, Debug)]
struct Entry {
    ty: Type,
    size: u32,
    view: bool,
    has_nominal: bool,
}

/// Interned types: two are the same exactly when their ids are.
#[derive(Clone, Debug)]
pub struct Types {
    entries: PrimaryMap<TypeId, Entry>,
    ids: FxHashMap<Type, TypeId>,
}

impl Default for Types {
    fn default() -> Self {
        let mut types = Self { entries: PrimaryMap::new(), ids: FxHashMap::default() };
        let first =
            [Type::Tuple(vec![]), Type::Never, Type::Bool, Type::Int(IntType::U8), Type::Int(IntType::U64)];
        for ty in first {
            types.intern(ty);
        }
        types
    }
}

impl Types {
    pub const UNIT: TypeId = TypeId(0);
    pub const NEVER: TypeId = TypeId(1);
    pub const BOOL: TypeId = TypeId(2);
    pub const U8: TypeId = TypeId(3);
    pub const U64: TypeId = TypeId(4);

    pub fn intern(&mut self, ty: Type) -> TypeId {
        if let Some(&id) = self.ids.get(&ty) {
            return id;
        }
        let size = match &ty {
            Type::Never | Type::Ref { .. } | Type::Slice { .. } => 0,
            Type::Bool => 1,
            Type::Int(int) => int.bytes(),
            Type::Array { element, length } => self.size(*element).saturating_mul(*length),
            Type::Tuple(_) | Type::Struct { .. } => self.total_size(ty.children()),
            Type::Enum { variants, .. } => {
                let sizes = variants.iter().map(|v| self.total_size(v.fields.iter().map(|field| field.ty)));
                sizes.max().unwrap_or(0).saturating_add(TAG_BYTES)
            }
        };
        let view = matches!(ty, Type::Ref { .. } | Type::Slice { .. })
            || ty.children().into_iter().any(|child| self.entries[child].view);
        let id = self.entries.push(Entry { ty: ty.clone(), size, view, has_nominal: false });
        self.entries[id].has_nominal =
            self.is_nominal(id) || ty.children().into_iter().any(|child| self.has_nominal(child));
        self.ids.insert(ty, id);
        id
    }

    /// Whether it is a struct that only gives a name of its own to the bytes of its first field, as
    /// `Hash` and `Epoch` do. The checker holds values to these types.
    pub fn is_nominal(&self, ty: TypeId) -> bool {
        let Type::Struct { fields, word, .. } = &self[ty] else { return false };
        let is_all = |first: &Field| first.name == "0" && self.size(first.ty) == self.size(ty);
        *word || !self.entries[ty].view && self.size(ty) > 0 && fields.first().is_some_and(is_all)
    }

    /// Whether it, or any part of it, [is nominal](Self::is_nominal).
    pub fn has_nominal(&self, ty: TypeId) -> bool {
        self.entries[ty].has_nominal
    }

    /// Whether a `part` starts `offset` bytes into a `whole`, without entering an `opaque` type.
    pub fn holds(&self, whole: TypeId, offset: u32, part: TypeId, opaque: &impl Fn(TypeId) -> bool) -> bool {
        if offset >= self.size(whole) || whole == part || opaque(whole) {
            return whole == part && offset == 0;
        }
        let in_variant = |variant| {
            let mut fields = self.fields(whole, variant).into_iter();
            fields.any(|(start, field)| start <= offset && self.holds(field, offset - start, part, opaque))
        };
        match &self[whole] {
            &Type::Array { element, .. } => self.holds(element, offset % self.size(element), part, opaque),
            Type::Enum { variants, .. } => (0..variants.len()).any(in_variant),
            _ => in_variant(0),
        }
    }

    fn total_size(&self, types: impl IntoIterator<Item = TypeId>) -> u32 {
        types.into_iter().fold(0, |total, ty| total.saturating_add(self.size(ty)))
    }

    /// Every type, each after the types that it names.
    pub fn iter(&self) -> impl Iterator<Item = (TypeId, &Type)> {
        self.entries.iter().map(|(id, entry)| (id, &entry.ty))
    }

    /// The width in memory, saturating. It means nothing for a view.
    pub fn size(&self, ty: TypeId) -> u32 {
        self.entries[ty].size
    }

    pub fn class(&self, ty: TypeId) -> Class {
        match self[ty] {
            _ if ty == Self::UNIT || ty == Self::NEVER => Class::Nothing,
            Type::Bool => Class::Scalar(Scalar::Bool),
            Type::Int(int) => Class::Scalar(Scalar::Int(int)),
            _ if self.entries[ty].view => Class::View,
            _ => Class::Memory,
        }
    }

    /// For a `&mut` of a view, that view. A callee takes its words and hands them back.
    pub fn handed_back(&self, ty: TypeId) -> Option<TypeId> {
        match self[ty] {
            Type::Ref { target, mutable: true } if self.class(target) == Class::View => Some(target),
            _ => None,
        }
    }

    /// The offset and type of each field of a tuple, a struct or, by its position, an enum's `variant`.
    pub fn fields(&self, ty: TypeId, variant: usize) -> Vec<(u32, TypeId)> {
        let (mut offset, types) = match &self[ty] {
            Type::Enum { variants, .. } => {
                (TAG_BYTES, variants[variant].fields.iter().map(|f| f.ty).collect())
            }
            record @ (Type::Tuple(_) | Type::Struct { .. }) => (0, record.children()),
            _ => (0, vec![]),
        };
        let place = |field| {
            let start = offset;
            offset = offset.saturating_add(self.size(field));
            (start, field)
        };
        types.into_iter().map(place).collect()
    }

    /// How a stored value splits into words: by field, and in runs of 8 bytes within a wide integer,
    /// an array or an enum's payload.
    pub fn pieces(&self, ty: TypeId) -> Vec<Piece> {
        let mut pieces = vec![];
        self.collect_pieces(ty, 0, &mut pieces);
        pieces
    }

    fn collect_pieces(&self, ty: TypeId, start: u32, pieces: &mut Vec<Piece>) {
        let end = start + self.size(ty);
        let runs = |from: u32| {
            (from..end).step_by(8).map(move |offset| Piece {
                offset,
                size: (end - offset).min(8),
                signed: false,
            })
        };
        match self[ty] {
            Type::Int(int) if int.bits < 64 => {
                pieces.push(Piece { offset: start, size: int.bytes(), signed: int.signed });
            }
            Type::Tuple(_) | Type::Struct { .. } => {
                for (offset, field) in self.fields(ty, 0) {
                    self.collect_pieces(field, start + offset, pieces);
                }
            }
            Type::Enum { .. } => {
                pieces.push(Piece { offset: start, size: TAG_BYTES, signed: false });
                pieces.extend(runs(start + TAG_BYTES));
            }
            _ => pieces.extend(runs(start)),
        }
    }

    /// The SSA values that hold a value of this type when it is not in memory.
    ///
    /// A slice is its pointer and its length in elements. A view enum is its number as a word, then
    /// the fields of every variant, those of the other variants being zero. What would be in memory
    /// is its [`pieces`](Self::pieces).
    pub fn scalars(&self, ty: TypeId) -> Vec<Scalar> {
        match (self.class(ty), &self[ty]) {
            (Class::Nothing, _) => vec![],
            (Class::Scalar(scalar), _) => vec![scalar],
            (Class::Memory, _) => vec![Scalar::WORD; self.pieces(ty).len()],
            (Class::View, Type::Ref { target, .. }) if self.class(*target) == Class::View => {
                self.scalars(*target)
            }
            (Class::View, Type::Ref { .. }) => vec![Scalar::Pointer],
            (Class::View, Type::Slice { .. }) => vec![Scalar::Pointer, Scalar::WORD],
            (Class::View, view) => {
                let tag = matches!(view, Type::Enum { .. }).then_some(Scalar::WORD);
                tag.into_iter()
                    .chain(view.children().into_iter().flat_map(|field| self.scalars(field)))
                    .collect()
            }
        }
    }

    /// The type as source code writes it.
    pub fn name(&self, ty: TypeId) -> String {
        let reference = |mutable: bool| if mutable { "&mut " } else { "&" };
        match &self[ty] {
            Type::Never => "!".into(),
            Type::Bool => "bool".into(),
            Type::Int(int) => int.to_string(),
            Type::Array { element, length } => format!("[{}; {length}]", self.name(*element)),
            Type::Tuple(fields) => {
                let names: Vec<_> = fields.iter().map(|&field| self.name(field)).collect();
                format!("({}{})", names.join(", "), if names.len() == 1 { "," } else { "" })
            }
            Type::Struct { name, .. } | Type::Enum { name, .. } => name.clone(),
            Type::Ref { target, mutable } => format!("{}{}", reference(*mutable), self.name(*target)),
            Type::Slice { element, mutable } => format!("{}[{}]", reference(*mutable), self.name(*element)),
        }
    }
}

impl Index<TypeId> for Types {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.entries[id].ty
    }
}

impl Type {
    /// The types that this one names directly, in order.
    pub fn children(&self) -> Vec<TypeId> {
        match self {
            Self::Never | Self::Bool | Self::Int(_) => vec![],
            Self::Array { element, .. } | Self::Slice { element, .. } => vec![*element],
            Self::Ref { target, .. } => vec![*target],
            Self::Tuple(fields) => fields.clone(),
            Self::Struct { fields, .. } => fields.iter().map(|field| field.ty).collect(),
            Self::Enum { variants, .. } => {
                variants.iter().flat_map(|v| &v.fields).map(|field| field.ty).collect()
            }
        }
    }
}
