//! Sums of unknowns with whole coefficients, in which all bounds are stated.
//!
//! The arithmetic is that of the integers. It cannot overflow, as the reader limits what a contract
//! file may write to [`Linear::is_modest`] sums, and only a [`Step`](super::proof::Step) scales one.

use std::fmt;
use std::ops::{Add, Sub};
use std::rc::Rc;

/// An unknown from 0 to 2^64 - 1. Values and blocks go by the numbers under which they are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    Value(u32),
    /// The address of an object.
    Object(u32),
    /// The address of a constant.
    Constant(u32),
    /// The address of the arena.
    Arena,
    /// How often control has come back to this loop head since it last entered the loop.
    Passes(u32),
    /// What the syscall with this result left in its length word.
    Size(u32),
    /// How many bytes the syscall with this result wrote.
    Filled(u32),
    /// 1 if the value is this number, else 0.
    Is(u32, u32),
    /// By how much the first value falls short of the second plus a number, at most 2^64 - 1. Or else 0.
    Lack(u32, u32, u32),
}

/// As a fact or a goal, it says that the sum is not negative.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Linear {
    /// In order, and none with the coefficient 0.
    terms: Rc<[(Atom, i128)]>,
    pub constant: i128,
}

impl Linear {
    pub fn new(terms: impl IntoIterator<Item = (Atom, i128)>, constant: i128) -> Self {
        let mut terms: Vec<_> = terms.into_iter().collect();
        terms.sort_unstable();
        terms.dedup_by(|next, kept| {
            kept.1 += if next.0 == kept.0 { next.1 } else { 0 };
            next.0 == kept.0
        });
        terms.retain(|term| term.1 != 0);
        Self { terms: terms.into(), constant }
    }

    pub fn number(constant: impl Into<i128>) -> Self {
        Self { constant: constant.into(), ..Self::default() }
    }

    pub fn terms(&self) -> &[(Atom, i128)] {
        &self.terms
    }

    pub fn atoms(&self) -> impl DoubleEndedIterator<Item = Atom> {
        self.terms.iter().map(|term| term.0)
    }

    pub fn as_number(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn plus(&self, number: impl Into<i128>) -> Self {
        Self { terms: self.terms.clone(), constant: self.constant + number.into() }
    }

    pub fn times(&self, factor: i128) -> Self {
        Self::new(self.terms.iter().map(|&(atom, count)| (atom, count * factor)), self.constant * factor)
    }

    /// `own * self + factor * other`
    pub fn weighted_sum(&self, own: i128, other: &Self, factor: i128) -> Self {
        if other.terms.is_empty() && own == 1 {
            return self.plus(factor * other.constant);
        }
        let scaled = |by: i128| move |&(atom, count): &(Atom, i128)| (atom, count * by);
        let terms = self.terms.iter().map(scaled(own)).chain(other.terms.iter().map(scaled(factor)));
        Self::new(terms, own * self.constant + factor * other.constant)
    }

    /// `self - other`, if that is a constant.
    pub fn above(&self, other: &Self) -> Option<i128> {
        (self.terms == other.terms).then(|| self.constant - other.constant)
    }

    /// Whether `self - other` is a constant that is not negative.
    pub fn is_at_least(&self, other: &Self) -> bool {
        self.constant >= other.constant && self.terms == other.terms
    }

    /// Replaces each atom for which `by` has a sum.
    pub fn substitute(&self, mut by: impl FnMut(Atom) -> Option<Self>) -> Self {
        let (mut terms, mut constant) = (Vec::new(), self.constant);
        for &(atom, count) in self.terms.iter() {
            let Some(sum) = by(atom) else {
                terms.push((atom, count));
                continue;
            };
            terms.extend(sum.terms.iter().map(|&(inner, factor)| (inner, count * factor)));
            constant += count * sum.constant;
        }
        Self::new(terms, constant)
    }

    /// The same inequality with the least coefficients. Atoms are whole, so the constant rounds down.
    pub fn reduced(&self) -> Self {
        if self.terms.iter().any(|term| term.1.abs() == 1) {
            return self.clone();
        }
        let gcd = |mut a: i128, mut b: i128| {
            while b != 0 {
                (a, b) = (b, a % b);
            }
            a
        };
        match self.terms.iter().fold(0, |common, term| gcd(term.1.abs(), common)) {
            0 | 1 => self.clone(),
            common => Self {
                terms: self.terms.iter().map(|&(atom, count)| (atom, count / common)).collect(),
                constant: self.constant.div_euclid(common),
            },
        }
    }

    /// Whether a contract file may hold it.
    pub fn is_modest(&self) -> bool {
        self.terms.len() <= 16
            && self.constant.unsigned_abs() < 1 << 96
            && self.terms.iter().all(|term| term.1.unsigned_abs() < 1 << 34)
    }
}

impl From<Atom> for Linear {
    fn from(atom: Atom) -> Self {
        Self { terms: Rc::new([(atom, 1)]), constant: 0 }
    }
}

impl Add for &Linear {
    type Output = Linear;

    fn add(self, other: Self) -> Linear {
        self.weighted_sum(1, other, 1)
    }
}

impl Sub for &Linear {
    type Output = Linear;

    fn sub(self, other: Self) -> Linear {
        self.above(other).map_or_else(|| self.weighted_sum(1, other, -1), Linear::number)
    }
}

impl fmt::Display for Atom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(value) => write!(f, "v{value}"),
            Self::Object(object) => write!(f, "s{object}"),
            Self::Constant(constant) => write!(f, "c{constant}"),
            Self::Arena => write!(f, "arena"),
            Self::Passes(block) => write!(f, "passes(b{block})"),
            Self::Size(status) => write!(f, "size(v{status})"),
            Self::Filled(status) => write!(f, "filled(v{status})"),
            Self::Is(value, number) => write!(f, "is(v{value}, {number})"),
            Self::Lack(value, wanted, more) => write!(f, "lack(v{value}, v{wanted}+{more})"),
        }
    }
}

impl fmt::Display for Linear {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let constant = (self.constant != 0 || self.terms.is_empty()).then_some((None, self.constant));
        let mut parts: Vec<_> =
            self.terms.iter().map(|&(atom, count)| (Some(atom), count)).chain(constant).collect();
        parts.sort_by_key(|part| part.1 < 0);
        for (position, (atom, count)) in parts.into_iter().enumerate() {
            f.write_str([["", "-"], [" + ", " - "]][usize::from(position > 0)][usize::from(count < 0)])?;
            match (atom, count.unsigned_abs()) {
                (Some(atom), 1) => write!(f, "{atom}"),
                (Some(atom), count) => write!(f, "{count}*{atom}"),
                (None, number @ 0x10000..) => write!(f, "{number:#x}"),
                (None, number) => write!(f, "{number}"),
            }?;
        }
        Ok(())
    }
}
