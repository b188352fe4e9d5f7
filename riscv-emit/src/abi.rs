//! The wide-value ABI: how each value crosses a call. This is the one place that decides it.

use cellc_ir::{Class, Opt, Options, Scalar, Signature, Type, TypeId, Types};
use serde::Serialize;

/// How many argument words, and how many result words, travel in `a0` upward.
pub const WORD_REGISTERS: usize = 8;

/// The most words that `register-values` spends on one value.
const SMALL_WORDS: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Passing {
    /// The value itself.
    #[default]
    Words,
    /// For a result, the caller's hidden destination, which comes after all other words.
    Pointer,
    /// A pointer, then the type's width in bytes.
    PointerLength,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Convention {
    pub parameters: Vec<Passing>,
    pub result: Passing,
}

/// Where an argument word or a result word travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// `a0` plus this.
    Register(u8),
    /// This many bytes above the caller's `sp`.
    Stack(u32),
}

impl Place {
    pub fn of_word(index: usize) -> Self {
        match index.checked_sub(WORD_REGISTERS) {
            None => Self::Register(index as u8),
            Some(beyond) => Self::Stack(8 * beyond as u32),
        }
    }
}

impl Passing {
    /// How many words a value of this type takes.
    pub fn words(self, types: &Types, ty: TypeId) -> usize {
        match self {
            Self::Words => types.scalars(ty).into_iter().map(Scalar::limbs).sum(),
            Self::Pointer => 1,
            Self::PointerLength => 2,
        }
    }
}

impl Convention {
    pub fn new(signature: &Signature, types: &Types, options: &Options) -> Self {
        let in_registers =
            |ty| is_always_words(types, ty) || options.is_on(Opt::RegisterValues) && is_small(types, ty);
        let parameter = |ty| match () {
            () if in_registers(ty) => Passing::Words,
            () if options.is_on(Opt::LengthElision) => Passing::Pointer,
            () => Passing::PointerLength,
        };
        let is_pair = matches!(types[signature.result], Type::Int(int) if int.limbs() == 2);
        Self {
            parameters: signature.parameters.iter().map(|p| parameter(p.ty)).collect(),
            result: if is_pair || in_registers(signature.result) { Passing::Words } else { Passing::Pointer },
        }
    }
}

/// Whether the described convention passes this type by value, as an argument and as a result.
fn is_always_words(types: &Types, ty: TypeId) -> bool {
    match (types.class(ty), &types[ty]) {
        (Class::Nothing | Class::View, _) => true,
        (Class::Scalar(scalar), _) => scalar.limbs() == 1,
        (Class::Memory, &Type::Array { element, length }) => {
            element == Types::U8 && (1..=8).contains(&length)
        }
        (Class::Memory, &Type::Struct { word, .. }) => word,
        (Class::Memory, _) => false,
    }
}

fn is_small(types: &Types, ty: TypeId) -> bool {
    types.size(ty) as usize <= 8 * SMALL_WORDS
        && types.pieces(ty).len() <= SMALL_WORDS
        && !holds_string(types, ty)
}

/// A run of more than two words of narrow elements, such as a hash, is compared, copied or indexed
/// and not computed with, so it is better left in memory.
fn holds_string(types: &Types, ty: TypeId) -> bool {
    match types[ty] {
        _ if types.size(ty) <= 16 => false,
        Type::Array { element, .. } if types.size(element) < 8 => true,
        ref other => other.children().into_iter().any(|child| holds_string(types, child)),
    }
}
