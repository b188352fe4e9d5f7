//! A borrow out of several limbs is a wide comparison, which an earlier one may have settled: after
//! `require a > b`, `a - b` cannot overflow.

use smallvec::{SmallVec, smallvec};

use super::Simplifier;
use crate::Operand::Word;
use crate::{Op, Operand, Relation};

/// The limbs of the widest integer.
const MOST_LIMBS: usize = 4;

/// Pairs of limbs, the highest first.
type Pairs = SmallVec<[[Operand; 2]; MOST_LIMBS]>;

impl Simplifier<'_> {
    /// Whether `a - b - borrow` borrows, if that is known.
    pub(super) fn settled_borrow(&self, a: Operand, b: Operand, mut borrow: Operand) -> Option<bool> {
        let mut pairs: Pairs = smallvec![[a, b]];
        while borrow != Word(0) {
            let [a, b, below] = self.facts.borrow(borrow).filter(|_| pairs.len() < MOST_LIMBS)?;
            pairs.push([a, b]);
            borrow = below;
        }
        let mirrored: Pairs = pairs.iter().map(|&[a, b]| [b, a]).collect();
        self.is_less(&pairs).or_else(|| (self.is_less(&mirrored)?).then_some(false))
    }

    fn is_less(&self, pairs: &Pairs) -> Option<bool> {
        let result = |op, args: &[Operand]| self.numbers.get(&(op, args.into()))?.last().copied();
        let (&[a, b], higher) = pairs.split_last()?;
        let lowest = [result(Op::Compare(Relation::Ltu), &[a, b]), result(Op::SubBorrow, &[a, b, Word(0)])];
        lowest.into_iter().flatten().find_map(|lowest| {
            let flag = higher
                .iter()
                .rev()
                .try_fold(lowest, |below, &[a, b]| result(Op::SubBorrow, &[a, b, below]))?;
            self.facts.constant(flag).map(|flag| flag == 1)
        })
    }
}
