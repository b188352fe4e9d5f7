//! Operations on 64-bit words, under the names that the IR gives them, and what they compute.

use strum::{Display, EnumIter, EnumString};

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
    Min,
    Max,
    Minu,
    Maxu,
    Shl,
    Shr,
    Sar,
    Rotl,
    Rotr,
    Rotr32,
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

/// The size of a load or a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Byte = 1,
    Half = 2,
    Word = 4,
    Double = 8,
}

/// How a load fills the upper bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    Zeros,
    Sign,
}

impl Width {
    pub fn bytes(self) -> u32 {
        self as u32
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes()
    }
}

impl Binary {
    pub fn commutes(self) -> bool {
        use Binary::*;
        matches!(self, Add | Mul | Mulh | Mulhu | And | Or | Xor | Min | Max | Minu | Maxu)
    }

    pub fn apply(self, a: u64, b: u64) -> u64 {
        let (signed_a, signed_b, amount) = (a as i64, b as i64, (b & 63) as u32);
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::Mulh => ((i128::from(signed_a) * i128::from(signed_b)) >> 64) as u64,
            Self::Mulhu => ((u128::from(a) * u128::from(b)) >> 64) as u64,
            Self::Div | Self::Divu if b == 0 => u64::MAX,
            Self::Rem | Self::Remu if b == 0 => a,
            Self::Div => signed_a.wrapping_div(signed_b) as u64,
            Self::Divu => a / b,
            Self::Rem => signed_a.wrapping_rem(signed_b) as u64,
            Self::Remu => a % b,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Min => signed_a.min(signed_b) as u64,
            Self::Max => signed_a.max(signed_b) as u64,
            Self::Minu => a.min(b),
            Self::Maxu => a.max(b),
            Self::Shl => a << amount,
            Self::Shr => a >> amount,
            Self::Sar => (signed_a >> amount) as u64,
            Self::Rotl => a.rotate_left(amount),
            Self::Rotr => a.rotate_right(amount),
            Self::Rotr32 => sign_extend(32, (a as u32).rotate_right(amount).into()),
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
            Self::Sext8 => sign_extend(8, a),
            Self::Sext16 => sign_extend(16, a),
            Self::Sext32 => sign_extend(32, a),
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
}

/// The word whose low `bits` are set, for 1 to 64 bits.
pub fn low_mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

pub fn sign_extend(bits: u32, a: u64) -> u64 {
    ((a << (64 - bits)) as i64 >> (64 - bits)) as u64
}
