//! Branch-free code on numbers of several words. Constant operands are folded as it is emitted, so
//! that the zero limbs of a widened value cost nothing.

use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};

use crate::Operand::Word;
use crate::{Binary, Builder, Condition, Op, Operand, Relation, Scalar, Value};

/// Lowest first.
pub type Limbs = SmallVec<[Operand; 2]>;

pub const ZERO: Operand = Word(0);
const ONES: Operand = Word(u64::MAX);

pub fn top(limbs: &[Operand]) -> Operand {
    limbs[limbs.len() - 1]
}

pub struct Emitter<'f> {
    pub builder: Builder<'f>,
    /// The values known to be 0 or 1.
    flags: SecondaryMap<Value, bool>,
    /// For a value that is all sign bits, whose they are.
    signs: SecondaryMap<Value, Option<Operand>>,
}

impl<'f> Emitter<'f> {
    pub fn new(builder: Builder<'f>) -> Self {
        Self { builder, flags: SecondaryMap::new(), signs: SecondaryMap::new() }
    }

    fn is_flag(&self, word: Operand) -> bool {
        word.value().is_some_and(|value| self.flags[value])
    }

    fn mark_flag(&mut self, word: Operand) -> Operand {
        if let Operand::Value(value) = word {
            self.flags[value] = true;
        }
        word
    }

    pub fn binary(&mut self, op: Binary, a: Operand, b: Operand) -> Operand {
        use Binary::*;
        let (a, b) = if op.is_commutative() && a.word().is_some() { (b, a) } else { (a, b) };
        match (op, a, b) {
            (Add | Sub | Or | Xor | Shl | Shr | Sar, _, ZERO) | (And, _, ONES) | (Mul, _, Word(1)) => a,
            (And | Mul | Minu, _, ZERO) | (Shl | Shr | Sar, ZERO, _) => ZERO,
            (Xor | Sub, ..) if a == b => ZERO,
            (Or, ..) if self.is_flag(a) && self.is_flag(b) => {
                let either = self.builder.binary(op, a, b);
                self.mark_flag(either)
            }
            _ => self.builder.binary(op, a, b),
        }
    }

    pub fn each(&mut self, op: Binary, a: &[Operand], b: &[Operand]) -> Limbs {
        a.iter().zip(b).map(|(&a, &b)| self.binary(op, a, b)).collect()
    }

    /// A word that is zero if they all are.
    pub fn any(&mut self, words: &[Operand]) -> Operand {
        words.iter().fold(ZERO, |any, &word| self.binary(Binary::Or, any, word))
    }

    /// All ones if the word is negative, else zero.
    pub fn sign(&mut self, word: Operand) -> Operand {
        let sign = self.binary(Binary::Sar, word, Word(63));
        if let Operand::Value(value) = sign {
            self.signs[value] = Some(word);
        }
        sign
    }

    /// The product of two signed words, if both numbers are such words widened to two.
    pub fn widened_product(&mut self, a: &[Operand], b: &[Operand]) -> Option<Limbs> {
        let word = |limbs: &[Operand]| match *limbs {
            [Word(low), Word(high)] => (high == Binary::Sar.apply(low, 63)).then_some(Word(low)),
            [low, Operand::Value(high)] => self.signs[high].filter(|&of| of == low),
            _ => None,
        };
        let (a, b) = (word(a)?, word(b)?);
        let high = self.binary(Binary::Mulh, a, b);
        Some(smallvec![self.binary(Binary::Mul, a, b), high])
    }

    /// A condition on words, as 0 or 1.
    pub fn flag(&mut self, condition: Condition) -> Operand {
        let Condition { relation, args: [a, b] } = condition;
        match known(condition) {
            Some(holds) => Word(holds.into()),
            None if relation == Relation::Ne && b == ZERO && self.is_flag(a) => a,
            None => {
                let flag = self.builder.compare(relation, a, b);
                self.mark_flag(flag)
            }
        }
    }

    pub fn compare(&mut self, relation: Relation, a: Operand, b: Operand) -> Operand {
        self.flag(Condition::new(relation, a, b))
    }

    /// Whether any of the words is not zero.
    pub fn nonzero(&mut self, words: &[Operand]) -> Operand {
        let any = self.any(words);
        self.flag(Condition::is_true(any))
    }

    /// A relation between numbers, as one between two words.
    pub fn relate(&mut self, relation: Relation, a: &[Operand], b: &[Operand]) -> Condition {
        if let ([a], [b]) = (a, b) {
            return Condition::new(relation, *a, *b);
        }
        match relation {
            Relation::Eq | Relation::Ne => {
                let differing: SmallVec<[_; 4]> = a.iter().zip(b).filter(|(a, b)| a != b).collect();
                if let [(a, b)] = differing[..] {
                    return Condition::new(relation, *a, *b);
                }
                let differences = self.each(Binary::Xor, a, b);
                Condition::new(relation, self.any(&differences), ZERO)
            }
            Relation::Ltu | Relation::Lt => self.less(relation, a, b),
            Relation::Geu | Relation::Ge => self.less(relation.negated(), a, b).negated(),
        }
    }

    /// Whether `a - b` borrows. `relation` orders the top limbs.
    fn less(&mut self, relation: Relation, a: &[Operand], b: &[Operand]) -> Condition {
        let lower = a.len() - 1;
        let (high_a, high_b) = (a[lower], b[lower]);
        if lower == 0 {
            return Condition::new(relation, high_a, high_b);
        }
        let below = self.less(Relation::Ltu, &a[..lower], &b[..lower]);
        if high_a == high_b {
            return below;
        }
        let borrow = self.flag(below);
        match (relation, high_a, high_b) {
            _ if borrow == ZERO => Condition::new(relation, high_a, high_b),
            (_, _, ZERO) => Condition::new(relation, high_a, borrow),
            (Relation::Ltu, ZERO, _) => Condition::is_true(self.any(&[high_b, borrow])),
            (Relation::Ltu, ..) => Condition::is_true(self.sub_borrow(high_a, high_b, borrow).1),
            _ => {
                let less = self.compare(relation, high_a, high_b);
                let greater = self.compare(relation, high_b, high_a);
                Condition::new(Relation::Ltu, greater, self.binary(Binary::Or, less, borrow))
            }
        }
    }

    pub fn check(&mut self, relation: Relation, a: &[Operand], b: &[Operand], code: u8) {
        // Two branches take as many cycles as one after `xor`, `xor` and `or`, and fewer bytes.
        if relation == Relation::Eq && a.len() == 2 && a.iter().chain(b).all(|&limb| limb != ZERO) {
            self.check(relation, &a[..1], &b[..1], code);
            return self.check(relation, &a[1..], &b[1..], code);
        }
        let condition = self.relate(relation, a, b);
        if known(condition) != Some(true) {
            self.builder.check(condition, code);
        }
    }

    fn with_carry(&mut self, op: Op, args: [Operand; 3]) -> (Operand, Operand) {
        let [value, carry] = self.builder.emit(op, &args, [Scalar::WORD; 2]);
        (value, self.mark_flag(carry))
    }

    fn add_carry(&mut self, a: Operand, b: Operand, carry: Operand) -> (Operand, Operand) {
        match (a, b, carry) {
            (Word(a), Word(b), Word(carry)) => {
                let (sum, carry) = a.carrying_add(b, carry != 0);
                (Word(sum), Word(carry.into()))
            }
            (only, ZERO, ZERO) | (ZERO, only, ZERO) | (ZERO, ZERO, only) => (only, ZERO),
            (a, ZERO, b) | (ZERO, a, b) => self.with_carry(Op::AddCarry, [a, b, ZERO]),
            _ => self.with_carry(Op::AddCarry, [a, b, carry]),
        }
    }

    fn sub_borrow(&mut self, a: Operand, b: Operand, borrow: Operand) -> (Operand, Operand) {
        match (a, b, borrow) {
            (Word(a), Word(b), Word(borrow)) => {
                let (difference, borrow) = a.borrowing_sub(b, borrow != 0);
                (Word(difference), Word(borrow.into()))
            }
            (_, ZERO, ZERO) => (a, ZERO),
            (_, ZERO, _) => self.with_carry(Op::SubBorrow, [a, borrow, ZERO]),
            _ => self.with_carry(Op::SubBorrow, [a, b, borrow]),
        }
    }

    /// Adds or subtracts, and gives the last carry too.
    pub fn chain(&mut self, op: Binary, a: &[Operand], b: &[Operand]) -> (Limbs, Operand) {
        let step = if op == Binary::Add { Self::add_carry } else { Self::sub_borrow };
        let mut carry = ZERO;
        let limb = |(&a, &b)| {
            let limb;
            (limb, carry) = step(self, a, b, carry);
            limb
        };
        (a.iter().zip(b).map(limb).collect(), carry)
    }

    /// Adds or subtracts, dropping the last carry.
    pub fn wrapping_chain(&mut self, op: Binary, a: &[Operand], b: &[Operand]) -> Limbs {
        let lower = a.len() - 1;
        let (mut limbs, carry) = self.chain(op, &a[..lower], &b[..lower]);
        let high = self.binary(op, a[lower], b[lower]);
        limbs.push(self.binary(op, high, carry));
        limbs
    }

    /// `-a` if `mask` is all ones, and `a` if it is zero.
    pub fn negate_if(&mut self, mask: Operand, a: &[Operand]) -> Limbs {
        let mask: Limbs = smallvec![mask; a.len()];
        let flipped = self.each(Binary::Xor, a, &mask);
        self.wrapping_chain(Binary::Sub, &flipped, &mask)
    }

    fn mul_wide(&mut self, a: Operand, b: Operand) -> (Operand, Operand) {
        match (a, b) {
            (Word(a), Word(b)) => (Word(Binary::Mul.apply(a, b)), Word(Binary::Mulhu.apply(a, b))),
            (ZERO, _) | (_, ZERO) => (ZERO, ZERO),
            (Word(power), other) | (other, Word(power)) if power.is_power_of_two() => {
                let shifted = self.shift_left(&[other, ZERO], Word(power.ilog2().into()));
                (shifted[0], shifted[1])
            }
            _ => self.builder.emit(Op::MulWide, &[a, b], [Scalar::WORD; 2]).into(),
        }
    }

    /// The low half of the product. If `exact`, also words that are all zero when the high half is.
    pub fn multiply(&mut self, a: &[Operand], b: &[Operand], exact: bool) -> (Limbs, Limbs) {
        let count = a.len();
        let mut product: Limbs = smallvec![ZERO; count];
        let mut lost = Limbs::new();
        for (row, &factor) in a.iter().enumerate() {
            let mut carry = ZERO;
            for at in row..count {
                if at == count - 1 && !exact {
                    let low = self.binary(Binary::Mul, factor, b[at - row]);
                    let sum = self.binary(Binary::Add, low, carry);
                    product[at] = self.binary(Binary::Add, product[at], sum);
                    break;
                }
                // A product and two more words always fit in two words.
                let (mut low, mut high) = self.mul_wide(factor, b[at - row]);
                for term in [carry, product[at]] {
                    let (sum, carried) = self.add_carry(low, term, ZERO);
                    (low, high) = (sum, self.binary(Binary::Add, high, carried));
                }
                (product[at], carry) = (low, high);
            }
            if exact {
                let beyond = self.any(&b[count - row..]);
                lost.extend([carry, self.binary(Binary::Minu, factor, beyond)]);
            }
        }
        (product, lost)
    }

    pub fn shift_left(&mut self, a: &[Operand], amount: Operand) -> Limbs {
        let falling: Limbs = a.iter().rev().copied().collect();
        self.shift([Binary::Shl, Binary::Shl, Binary::Shr], &falling, amount).into_iter().rev().collect()
    }

    pub fn shift_right(&mut self, a: &[Operand], amount: Operand, signed: bool) -> Limbs {
        self.shift([Binary::Shr, if signed { Binary::Sar } else { Binary::Shr }, Binary::Shl], a, amount)
    }

    /// Moves bits towards the first of `a`: within limbs, and then by whole limbs. `forth` shifts a
    /// word that way, `last` does so for the last one, and `back` shifts the other way.
    fn shift(&mut self, [forth, last, back]: [Binary; 3], a: &[Operand], amount: Operand) -> Limbs {
        let count = a.len();
        if count == 1 {
            return smallvec![self.binary(last, a[0], amount)];
        }
        let fill = if last == Binary::Sar { self.sign(top(a)) } else { ZERO };
        let (skipped, bits) = amount.word().map_or((0, amount), |n| ((n / 64) as usize, Word(n % 64)));
        let complement = self.binary(Binary::Xor, bits, ONES);
        let limb = |at: usize| match a.get(at..) {
            Some(&[only]) => self.binary(last, only, bits),
            Some(&[own, next, ..]) => {
                let incoming = match bits {
                    ZERO => ZERO,
                    Word(bits) => self.binary(back, next, Word(64 - bits)),
                    // In two steps, as a shift by 64 would be one by 0.
                    _ => {
                        let by_one = self.binary(back, next, Word(1));
                        self.binary(back, by_one, complement)
                    }
                };
                let kept = self.binary(forth, own, bits);
                self.binary(Binary::Or, kept, incoming)
            }
            _ => fill,
        };
        let mut limbs: Limbs = (0..count).map(|at| at + skipped).map(limb).collect();
        if amount.word().is_none() {
            for step in 0..count.ilog2() {
                let bit_on_top = self.binary(Binary::Shl, amount, Word(u64::from(57 - step)));
                let mask = self.sign(bit_on_top);
                for at in 0..count {
                    let moved = limbs.get(at + (1 << step)).copied().unwrap_or(fill);
                    limbs[at] = self.select(mask, moved, limbs[at]);
                }
            }
        }
        limbs
    }

    fn select(&mut self, mask: Operand, ones: Operand, zero: Operand) -> Operand {
        if zero == ZERO {
            return self.binary(Binary::And, ones, mask);
        }
        let difference = self.binary(Binary::Xor, ones, zero);
        let masked = self.binary(Binary::And, difference, mask);
        self.binary(Binary::Xor, masked, zero)
    }
}

fn known(condition: Condition) -> Option<bool> {
    match (condition.relation, condition.args) {
        (relation, [Word(a), Word(b)]) => Some(relation.holds(a, b)),
        (Relation::Ltu, [_, ZERO] | [ONES, _]) => Some(false),
        (Relation::Geu, [_, ZERO] | [ONES, _]) => Some(true),
        _ => None,
    }
}
