//! The operations of the IR. None has undefined results, except by reading memory that it must not.
//!
//! A program passes through three [`Level`](crate::Level)s, each with fewer operations than the last.
//! Comments give an operation's operands and results as `operands -> results`.

use strum::{Display, EnumIter, EnumString};

use crate::tx::{Item, Launch};
use crate::{FuncId, IntType, Scalar, TypeId, Variable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    // At every level.
    /// `a, b -> word`
    Binary(Binary),
    /// `a -> word`
    Unary(Unary),
    /// `a, b -> bool`, of two values of one type. A signed relation goes with a signed type.
    Compare(Relation),
    /// `a, b, carry -> sum, carry`, on words. A carry is 0 or 1.
    AddCarry,
    /// `a, b, borrow -> difference, borrow`, on words.
    SubBorrow,
    /// `a, b -> low, high`: the unsigned product of two words.
    MulWide,
    /// `pointer, bytes -> pointer`. The only arithmetic on pointers; `bytes` may be negative.
    Offset,
    /// `pointer -> value`, from `offset` bytes further on. Never of a pointer.
    Load { ty: Scalar, offset: i32 },
    /// `pointer, value ->`
    Store { ty: Scalar, offset: i32 },
    /// `a, b ->`: exits with `code` unless the relation holds.
    Check { relation: Relation, code: u8 },
    /// The callee's inputs `->` its outputs.
    Call(FuncId),

    // At the typed level only.
    /// `a, b -> value`, wrapped to the type, and for those that [can overflow](Arith::can_overflow)
    /// also `-> overflowed`. A shift amount is a `u64` below the width. Division is of at most 64
    /// bits, never by zero and never of the least value by -1.
    Arith(Arith, IntType),
    /// `value -> value, changed`: an integer or a `bool` wrapped to this type, and whether the number changed.
    Cast(IntType),
    /// `limbs.. -> value`: a wide integer from its words, lowest first.
    Join(IntType),
    /// `destination, source ->`: a copy between two types of one width.
    Convert { from: TypeId, to: TypeId },

    // Above the machine level.
    /// `destination, source, bytes ->`. The two ranges are disjoint or the same.
    /// At the typed level, `ty` is the type of what lies at both, or of its elements.
    Copy { ty: TypeId },
    /// `destination, bytes ->`
    Zero,
    /// `a, b, bytes -> bool`: whether two ranges of memory hold the same bytes. `ty` is as for a copy.
    Equal { ty: TypeId },
    /// `index, source -> bool`: whether the transaction has that cell. Pure.
    CellExists,
    /// `index, source, offset -> status, size, pointer`: a pure read of the transaction.
    ///
    /// If the status is 0, `size` is how many bytes the item has from `offset` on, and the first
    /// `capacity` of them, at most, can be read at `pointer`. Otherwise `size` means nothing. The
    /// pointer lasts until the function returns or this instruction runs again. A read of a
    /// [`WHOLE`](crate::tx::WHOLE) item may run out of memory.
    Read { item: Item, capacity: u32 },
    /// `index, text, length -> code`: runs a dep with these [arguments](crate::tx::arguments), and gives
    /// its exit code as a byte. Rejects if it cannot be started. `text` is an input of the function,
    /// which is never inlined, as later steps do not see that the other script reads it.
    Launch(Launch),

    // At the machine level only, unless it asks a [`Question`](crate::tx::Question).
    /// `a0, a1.. -> a0`
    Syscall(u16),

    // Only until `ssa::construct` has run.
    /// `-> value`
    Get(Variable),
    /// `value ->`
    Set(Variable),
}

/// An operation on two words, as RV64 defines it: shift amounts are taken modulo 64, and division
/// never traps. `and`, `or` and `xor` also take two `bool`s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumIter, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Mulh,
    Mulhu,
    Div,
    Divu,
    Rem,
    Remu,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Sar,
    Rotl,
    Rotr,
    /// Rotates the low 32 bits, and extends the result by its sign.
    Rotr32,
    Min,
    Max,
    Minu,
    Maxu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumIter, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Unary {
    Clz,
    Ctz,
    Popcount,
    Bswap,
    Sext8,
    Sext16,
    Sext32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumIter, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Relation {
    Eq,
    Ne,
    Ltu,
    Geu,
    Lt,
    Ge,
}

/// An operator on typed integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumIter, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Arith {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    /// Overflows when shifting back would not give the operand.
    Shl,
    /// By sign for a signed type.
    Shr,
}

impl Arith {
    pub fn can_overflow(self) -> bool {
        matches!(self, Self::Add | Self::Sub | Self::Mul | Self::Shl)
    }
}

impl Op {
    /// Whether the results depend on the operands alone, and nothing else happens.
    pub fn is_pure(self) -> bool {
        matches!(
            self,
            Self::Binary(_)
                | Self::Unary(_)
                | Self::Compare(_)
                | Self::AddCarry
                | Self::SubBorrow
                | Self::MulWide
                | Self::Offset
                | Self::Arith(..)
                | Self::Cast(_)
                | Self::Join(_)
                | Self::CellExists
                | Self::Read { .. }
        )
    }

    /// Whether the instruction must stay even if nothing uses its results.
    pub fn has_effect(self) -> bool {
        !self.is_pure() && !matches!(self, Self::Load { .. } | Self::Equal { .. } | Self::Get(_))
    }
}

impl Binary {
    pub fn is_commutative(self) -> bool {
        use Binary::*;
        matches!(self, Add | Mul | Mulh | Mulhu | And | Or | Xor | Min | Max | Minu | Maxu)
    }

    pub fn apply(self, a: u64, b: u64) -> u64 {
        let (signed_a, signed_b) = (a as i64, b as i64);
        let amount = b as u32 % 64;
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::Mulh => ((i128::from(signed_a) * i128::from(signed_b)) >> 64) as u64,
            Self::Mulhu => ((u128::from(a) * u128::from(b)) >> 64) as u64,
            Self::Div if b == 0 => u64::MAX,
            Self::Div => signed_a.wrapping_div(signed_b) as u64,
            Self::Divu => a.checked_div(b).unwrap_or(u64::MAX),
            Self::Rem if b == 0 => a,
            Self::Rem => signed_a.wrapping_rem(signed_b) as u64,
            Self::Remu => a.checked_rem(b).unwrap_or(a),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a << amount,
            Self::Shr => a >> amount,
            Self::Sar => (signed_a >> amount) as u64,
            Self::Rotl => a.rotate_left(amount),
            Self::Rotr => a.rotate_right(amount),
            Self::Rotr32 => (a as u32).rotate_right(amount) as i32 as u64,
            Self::Min => signed_a.min(signed_b) as u64,
            Self::Max => signed_a.max(signed_b) as u64,
            Self::Minu => a.min(b),
            Self::Maxu => a.max(b),
        }
    }
}

impl Unary {
    pub fn apply(self, a: u64) -> u64 {
        match self {
            Self::Clz => a.leading_zeros().into(),
            Self::Ctz => a.trailing_zeros().into(),
            Self::Popcount => a.count_ones().into(),
            Self::Bswap => a.swap_bytes(),
            Self::Sext8 => a as i8 as u64,
            Self::Sext16 => a as i16 as u64,
            Self::Sext32 => a as i32 as u64,
        }
    }
}

impl Relation {
    pub fn holds(self, a: u64, b: u64) -> bool {
        match self {
            Self::Eq => a == b,
            Self::Ne => a != b,
            Self::Ltu => a < b,
            Self::Geu => a >= b,
            Self::Lt => (a as i64) < b as i64,
            Self::Ge => a as i64 >= b as i64,
        }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Ltu => Self::Geu,
            Self::Geu => Self::Ltu,
            Self::Lt => Self::Ge,
            Self::Ge => Self::Lt,
        }
    }
}
