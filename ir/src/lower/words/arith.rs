//! Typed arithmetic and casts on words, each with the cheapest test for overflow.

use smallvec::smallvec;

use super::limbs::{Emitter, Limbs, ZERO, top};
use crate::Operand::Word;
use crate::{Arith, Binary, IntType, Op, Operand, Relation, Scalar, Unary};

/// What the program does with an overflow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    Ignored,
    Reported,
    /// It exits at once, so the value need not be wrapped.
    Rejected,
}

/// The greatest value of a type of at most 64 bits.
fn greatest(ty: IntType) -> u64 {
    u64::MAX >> (64 - ty.bits + u16::from(ty.signed))
}

impl Emitter<'_> {
    /// The value, and whether it overflowed.
    pub fn arith(
        &mut self,
        op: Arith,
        ty: IntType,
        a: &[Operand],
        b: &[Operand],
        overflow: Overflow,
    ) -> (Limbs, Operand) {
        if !op.can_overflow() {
            return (self.wrapping(op, ty, a, b), ZERO);
        }
        if ty.bits < 64 {
            // The exact result of narrow operands fits in a word.
            let exact = self.wrapping(op, ty, a, b)[0];
            let (value, outside) = self.narrow(exact, ty, overflow);
            let flag = match op {
                Arith::Sub if !ty.signed => self.compare(Relation::Ltu, a[0], b[0]),
                _ => outside,
            };
            return (smallvec![value], flag);
        }
        if op == Arith::Mul
            && ty.signed
            && let Some(product) = self.widened_product(a, b)
        {
            return (product, ZERO);
        }
        match op {
            _ if overflow == Overflow::Ignored => (self.wrapping(op, ty, a, b), ZERO),
            Arith::Mul if ty.signed => self.signed_product(a, b),
            Arith::Mul => {
                let (product, lost) = self.multiply(a, b, true);
                (product, self.nonzero(&lost))
            }
            Arith::Add if ty.bits > 64 && !ty.signed => self.chain(Binary::Add, a, b),
            Arith::Sub if ty.bits > 64 && !ty.signed => self.chain(Binary::Sub, a, b),
            _ => {
                let value = self.wrapping(op, ty, a, b);
                let flag = match op {
                    Arith::Shl => self.shifted_out(ty, a, b[0], &value),
                    _ if ty.bits > 64 => self.wrong_sign(op, top(a), top(b), top(&value)),
                    _ => self.left_word(op, ty.signed, a[0], b[0], value[0]),
                };
                (value, flag)
            }
        }
    }

    /// Wraps to whole limbs.
    fn wrapping(&mut self, op: Arith, ty: IntType, a: &[Operand], b: &[Operand]) -> Limbs {
        match op {
            Arith::Add => self.wrapping_chain(Binary::Add, a, b),
            Arith::Sub => self.wrapping_chain(Binary::Sub, a, b),
            Arith::Mul => self.multiply(a, b, false).0,
            Arith::Div => self.each(if ty.signed { Binary::Div } else { Binary::Divu }, a, b),
            Arith::Rem => self.each(if ty.signed { Binary::Rem } else { Binary::Remu }, a, b),
            Arith::And => self.each(Binary::And, a, b),
            Arith::Or => self.each(Binary::Or, a, b),
            Arith::Xor => self.each(Binary::Xor, a, b),
            Arith::Shl => self.shift_left(a, b[0]),
            Arith::Shr => self.shift_right(a, b[0], ty.signed),
        }
    }

    /// A word wrapped to a narrow type, and whether it was outside that type's range.
    fn narrow(&mut self, word: Operand, ty: IntType, overflow: Overflow) -> (Operand, Operand) {
        if !ty.signed {
            let mask = Word(greatest(ty));
            let value =
                if overflow == Overflow::Rejected { word } else { self.binary(Binary::And, word, mask) };
            return (value, self.compare(Relation::Ltu, mask, word));
        }
        let extend = match ty.bits {
            8 => Unary::Sext8,
            16 => Unary::Sext16,
            _ => Unary::Sext32,
        };
        let value = match word {
            Word(word) => Word(extend.apply(word)),
            _ => self.builder.value(Op::Unary(extend), &[word], Scalar::WORD),
        };
        (value, self.compare(Relation::Ne, value, word))
    }

    /// Whether a 64-bit sum or difference overflowed. Beside a constant, the test is a bound on the
    /// other operand, which later passes can reason with.
    fn left_word(&mut self, op: Arith, signed: bool, a: Operand, b: Operand, result: Operand) -> Operand {
        let adds = op == Arith::Add;
        let (a, b) = if adds && a.word().is_some() { (b, a) } else { (a, b) };
        match (signed, b) {
            (_, ZERO) => ZERO,
            (false, _) if !adds => self.compare(Relation::Ltu, a, b),
            (false, Word(b)) => self.compare(Relation::Ltu, Word(!b), a),
            (false, _) => self.compare(Relation::Ltu, result, a),
            (true, Word(b)) => {
                let step = if adds { b } else { b.wrapping_neg() };
                if adds == (b as i64 > 0) {
                    self.compare(Relation::Lt, Word((i64::MAX as u64).wrapping_sub(step)), a)
                } else {
                    self.compare(Relation::Lt, a, Word((i64::MIN as u64).wrapping_sub(step)))
                }
            }
            (true, _) if a == ZERO => self.compare(Relation::Eq, b, Word(i64::MIN as u64)),
            (true, _) => {
                let (low, high) = if adds { (result, a) } else { (a, result) };
                let as_if_negative = self.compare(Relation::Lt, low, high);
                let negative = self.compare(Relation::Lt, b, ZERO);
                self.compare(Relation::Ne, as_if_negative, negative)
            }
        }
    }

    /// Whether a signed sum or difference overflowed, from the top limbs.
    fn wrong_sign(&mut self, op: Arith, a: Operand, b: Operand, result: Operand) -> Operand {
        let changed = self.binary(Binary::Xor, result, a);
        let unlike = self.binary(Binary::Xor, if op == Arith::Add { result } else { a }, b);
        let both = self.binary(Binary::And, changed, unlike);
        self.compare(Relation::Lt, both, ZERO)
    }

    fn shifted_out(&mut self, ty: IntType, a: &[Operand], amount: Operand, result: &[Operand]) -> Operand {
        match amount {
            ZERO => ZERO,
            Word(amount) if !ty.signed => {
                let lost = self.shift_right(a, Word(u64::from(ty.bits).saturating_sub(amount)), false);
                self.nonzero(&lost)
            }
            _ => {
                let back = self.shift_right(result, amount, ty.signed);
                let differs = self.relate(Relation::Ne, &back, a);
                self.flag(differs)
            }
        }
    }

    fn signed_product(&mut self, a: &[Operand], b: &[Operand]) -> (Limbs, Operand) {
        if let (&[a], &[b]) = (a, b) {
            let high = self.binary(Binary::Mulh, a, b);
            let low = self.binary(Binary::Mul, a, b);
            let sign = self.sign(low);
            return (smallvec![low], self.compare(Relation::Ne, high, sign));
        }
        let (sign_a, sign_b) = (self.sign(top(a)), self.sign(top(b)));
        let (a, b) = (self.negate_if(sign_a, a), self.negate_if(sign_b, b));
        let (magnitude, mut lost) = self.multiply(&a, &b, true);
        let sign = self.binary(Binary::Xor, sign_a, sign_b);
        let product = self.negate_if(sign, &magnitude);
        // Any product but zero must have the sign that its factors give it.
        let difference = self.binary(Binary::Xor, top(&product), sign);
        let (wrong, any) = (self.sign(difference), self.any(&magnitude));
        lost.push(self.binary(Binary::And, wrong, any));
        (product, self.nonzero(&lost))
    }

    /// The value, and whether the number changed.
    pub fn cast(
        &mut self,
        from: IntType,
        to: IntType,
        a: &[Operand],
        overflow: Overflow,
    ) -> (Limbs, Operand) {
        let (kept, dropped) = a.split_at(a.len().min(to.limbs()));
        let mut value = Limbs::from_slice(kept);
        if kept.len() < to.limbs() {
            let fill = if from.signed { self.sign(top(a)) } else { ZERO };
            value.resize(to.limbs(), fill);
        }
        if from == to || (from.bits < to.bits && (to.signed || !from.signed)) {
            return (value, ZERO);
        }
        let mut changes = Limbs::from_slice(dropped);
        if from.signed && to.signed && !dropped.is_empty() {
            let sign: Limbs = smallvec![self.sign(top(kept)); dropped.len()];
            changes = self.each(Binary::Xor, dropped, &sign);
        }
        if to.bits < 64 {
            let (wrapped, outside) = self.narrow(a[0], to, overflow);
            value[0] = wrapped;
            changes.push(match to.signed && !from.signed {
                true => self.compare(Relation::Ltu, Word(greatest(to)), a[0]),
                false => outside,
            });
        } else if from.signed != to.signed && (to.signed || dropped.is_empty()) {
            changes.push(self.compare(Relation::Lt, top(kept), ZERO));
        }
        (value, self.nonzero(&changes))
    }
}
