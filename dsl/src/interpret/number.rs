//! Integers without bounds.

use std::cmp::Ordering;
use std::fmt;

use cellc_ir::IntType;
use num_bigint::{BigInt, Sign};

use super::memory::Bytes;

/// An exact integer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Number(Digits);

/// `Big` holds only what `Small` cannot, so each number has one form.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Digits {
    Small(i128),
    Big(Box<BigInt>),
}

impl Number {
    pub const ZERO: Self = Self(Digits::Small(0));
    pub const ONE: Self = Self(Digits::Small(1));
    pub const MINUS_ONE: Self = Self(Digits::Small(-1));

    /// Reads little-endian bytes, in two's complement if `signed`.
    pub fn from_bytes(bytes: &[u8], signed: bool) -> Self {
        if bytes.len() < 16 {
            let negative = signed && bytes.last().is_some_and(|&top| top >= 0x80);
            let mut extended = [if negative { 0xff } else { 0 }; 16];
            extended[..bytes.len()].copy_from_slice(bytes);
            Self(Digits::Small(i128::from_le_bytes(extended)))
        } else if signed {
            BigInt::from_signed_bytes_le(bytes).into()
        } else {
            BigInt::from_bytes_le(Sign::Plus, bytes).into()
        }
    }

    /// The low bytes of the number in two's complement, as many as `ty` has.
    pub(crate) fn to_bytes(&self, ty: IntType) -> Bytes {
        let size = ty.bytes() as usize;
        let mut bytes = match &self.0 {
            Digits::Small(small) => Bytes::from_slice(&small.to_le_bytes()),
            Digits::Big(big) => Bytes::from_vec(big.to_signed_bytes_le()),
        };
        bytes.resize(size, if *self < Self::ZERO { 0xff } else { 0 });
        bytes
    }

    pub fn to_u64(&self) -> Option<u64> {
        match self.0 {
            Digits::Small(small) => small.try_into().ok(),
            Digits::Big(_) => None,
        }
    }

    /// Whether this is a value of `ty`.
    pub fn fits(&self, ty: IntType) -> bool {
        // A negative number needs as many bits as its complement, and a sign.
        let (negative, bits) = match &self.0 {
            Digits::Small(small @ ..0) => (true, u64::from(128 - small.leading_ones())),
            Digits::Small(small) => (false, u64::from(128 - small.leading_zeros())),
            Digits::Big(big) if big.sign() == Sign::Minus => (true, (!&**big).bits()),
            Digits::Big(big) => (false, big.bits()),
        };
        if ty.signed { bits < ty.bits.into() } else { !negative && bits <= ty.bits.into() }
    }

    /// The value of `ty` that differs from this by a multiple of 2 to the width.
    pub fn wrapped(&self, ty: IntType) -> Self {
        Self::from_bytes(&self.to_bytes(ty), ty.signed)
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.combine(other, i128::checked_add, |a, b| a + b)
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.combine(other, i128::checked_sub, |a, b| a - b)
    }

    pub fn times(&self, other: &Self) -> Self {
        self.combine(other, i128::checked_mul, |a, b| a * b)
    }

    /// Rounded towards zero, or `None` for a divisor of zero.
    pub fn over(&self, other: &Self) -> Option<Self> {
        (*other != Self::ZERO).then(|| self.combine(other, i128::checked_div, |a, b| a / b))
    }

    pub fn and(&self, other: &Self) -> Self {
        self.combine(other, |a, b| Some(a & b), |a, b| a & b)
    }

    pub fn or(&self, other: &Self) -> Self {
        self.combine(other, |a, b| Some(a | b), |a, b| a | b)
    }

    pub fn xor(&self, other: &Self) -> Self {
        self.combine(other, |a, b| Some(a ^ b), |a, b| a ^ b)
    }

    /// Times 2 to the `amount`.
    pub fn shifted_left(&self, amount: u16) -> Self {
        match self.0 {
            Digits::Small(small) if amount < 128 && small << amount >> amount == small => {
                Self(Digits::Small(small << amount))
            }
            _ => (self.to_big() << amount).into(),
        }
    }

    /// Over 2 to the `amount`, rounded down.
    pub fn shifted_right(&self, amount: u16) -> Self {
        match &self.0 {
            Digits::Small(small) => Self(Digits::Small(small >> amount.min(127))),
            Digits::Big(big) => (&**big >> amount).into(),
        }
    }

    fn combine(
        &self,
        other: &Self,
        small: impl Fn(i128, i128) -> Option<i128>,
        big: impl Fn(BigInt, BigInt) -> BigInt,
    ) -> Self {
        if let (Digits::Small(a), Digits::Small(b)) = (&self.0, &other.0)
            && let Some(result) = small(*a, *b)
        {
            return Self(Digits::Small(result));
        }
        big(self.to_big(), other.to_big()).into()
    }

    fn to_big(&self) -> BigInt {
        match &self.0 {
            Digits::Small(small) => (*small).into(),
            Digits::Big(big) => (**big).clone(),
        }
    }
}

impl From<u64> for Number {
    fn from(word: u64) -> Self {
        Self(Digits::Small(word.into()))
    }
}

impl From<BigInt> for Number {
    fn from(big: BigInt) -> Self {
        Self(i128::try_from(&big).map_or_else(|_| Digits::Big(Box::new(big)), Digits::Small))
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        match (&self.0, &other.0) {
            (Digits::Small(a), Digits::Small(b)) => a.cmp(b),
            _ => self.to_big().cmp(&other.to_big()),
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_big().fmt(f)
    }
}
