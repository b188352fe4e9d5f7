//! The constructors of terms, and every identity that the checker knows.
//!
//! In normal form:
//! - the constant of a sum or an exclusive or is outermost. Sums are not flattened, as that would
//!   swell on the rounds of a hash;
//! - a run of constant shifts and masks is one shift under one mask;
//! - the only comparisons are `eq` with a constant, `ltu` and `lt`, none with a constant on the
//!   left. A negation is an exclusive or with 1.

use super::{Node, Term, Terms};
use crate::word::{Binary, Relation, Unary, low_mask, sign_extend};

/// The most layers that an identity takes off an operand, which keeps its work constant.
const LAYERS: usize = 32;

impl Terms {
    pub fn binary(&mut self, op: Binary, a: Term, b: Term) -> Term {
        if a == Term::UNKNOWN || b == Term::UNKNOWN {
            return Term::UNKNOWN;
        }
        let (a, b) = if op.commutes() { self.ordered(a, b) } else { (a, b) };
        if let (Some(a), Some(b)) = (self.as_constant(a), self.as_constant(b)) {
            return self.constant(op.apply(a, b));
        }
        match (op, self.as_constant(b)) {
            (Binary::Add | Binary::Xor, _) => self.float_constants(op, a, b),
            (Binary::Sub, _) => self.subtract(a, b),
            (Binary::And, Some(mask)) => self.mask(a, mask),
            (Binary::Or, Some(bits)) => {
                let (base, earlier) = self.split(op, a);
                self.attach(op, base, earlier | bits)
            }
            (Binary::And | Binary::Or, None) if a == b => a,
            (Binary::Mul | Binary::Mulhu, Some(0)) | (Binary::Mulhu, Some(1)) => Term::ZERO,
            (Binary::Mul, Some(factor)) if factor.is_power_of_two() => self.shift(a, factor.ilog2() as i32),
            (Binary::Shl | Binary::Shr | Binary::Sar | Binary::Rotl | Binary::Rotr | Binary::Rotr32, _) => {
                self.shift_or_rotate(op, a, b)
            }
            _ => self.intern(Node::Binary(op, a, b)),
        }
    }

    pub fn binary_with(&mut self, op: Binary, a: Term, constant: u64) -> Term {
        let b = self.constant(constant);
        self.binary(op, a, b)
    }

    pub fn unary(&mut self, op: Unary, a: Term) -> Term {
        match (op, self.node(a)) {
            (_, Node::Unknown) => a,
            (_, Node::Constant(value)) => self.constant(op.apply(value)),
            (Unary::Sext8, _) => self.sign_extend(8, a),
            (Unary::Sext16, _) => self.sign_extend(16, a),
            (Unary::Sext32, _) => self.sign_extend(32, a),
            _ => self.intern(Node::Unary(op, a)),
        }
    }

    /// 1 if the relation holds, else 0.
    pub fn compare(&mut self, relation: Relation, a: Term, b: Term) -> Term {
        if a == Term::UNKNOWN || b == Term::UNKNOWN {
            return Term::UNKNOWN;
        }
        if let (Some(a), Some(b)) = (self.as_constant(a), self.as_constant(b)) {
            return self.constant(relation.holds(a, b).into());
        }
        let positive = match relation {
            Relation::Eq | Relation::Ne => {
                let difference = self.binary(Binary::Xor, a, b);
                self.is_zero(difference)
            }
            Relation::Ltu | Relation::Geu => self.below(a, b),
            Relation::Lt | Relation::Ge => self.less(a, b),
        };
        match relation {
            Relation::Eq | Relation::Ltu | Relation::Lt => positive,
            Relation::Ne | Relation::Geu | Relation::Ge => self.negate(positive),
        }
    }

    /// The opposite of a condition, which is 0 or 1.
    pub fn negate(&mut self, condition: Term) -> Term {
        self.binary_with(Binary::Xor, condition, 1)
    }

    pub fn zero_extend(&mut self, bits: u32, a: Term) -> Term {
        self.binary_with(Binary::And, a, low_mask(bits))
    }

    pub fn sign_extend(&mut self, bits: u32, a: Term) -> Term {
        if bits == 64 || a == Term::UNKNOWN {
            return a;
        }
        let low = self.zero_extend(bits, a);
        if let Some(value) = self.as_constant(low) {
            return self.constant(sign_extend(bits, value));
        }
        if self.ones(low) >> (bits - 1) == 0 {
            return low;
        }
        let (source, shift) = self.field_of(low);
        let whole = shift == 0 && self.ones(low) == self.ones(source) & low_mask(bits);
        match self.node(source) {
            Node::Extend(fewer, _) if whole && fewer <= bits => source,
            _ => self.intern(Node::Extend(bits, low)),
        }
    }

    fn ordered(&self, a: Term, b: Term) -> (Term, Term) {
        let key = |term| (self.as_constant(term).is_some(), term);
        if key(a) <= key(b) { (a, b) } else { (b, a) }
    }

    /// `term` as `op(base, constant)`, for an `op` that 0 leaves alone.
    pub(super) fn split(&self, op: Binary, term: Term) -> (Term, u64) {
        match self.node(term) {
            Node::Constant(value) => (Term::ZERO, value),
            Node::Binary(found, base, last) if found == op => {
                self.as_constant(last).map_or((term, 0), |constant| (base, constant))
            }
            _ => (term, 0),
        }
    }

    /// The reverse of [`Self::split`].
    fn attach(&mut self, op: Binary, base: Term, constant: u64) -> Term {
        match (base, self.constant(constant)) {
            (only, Term::ZERO) | (Term::ZERO, only) => only,
            (_, last) => self.intern(Node::Binary(op, base, last)),
        }
    }

    fn float_constants(&mut self, op: Binary, a: Term, b: Term) -> Term {
        let ((a, first), (b, second)) = (self.split(op, a), self.split(op, b));
        let base = match (a, b) {
            (only, Term::ZERO) | (Term::ZERO, only) => only,
            _ if op == Binary::Xor && a == b => Term::ZERO,
            _ => self.intern(Node::Binary(op, a.min(b), a.max(b))),
        };
        self.attach(op, base, op.apply(first, second))
    }

    fn subtract(&mut self, a: Term, b: Term) -> Term {
        let ((a, first), (b, second)) = (self.split(Binary::Add, a), self.split(Binary::Add, b));
        let base = match self.node(b) {
            _ if a == b => Term::ZERO,
            Node::Constant(_) => a,
            Node::Binary(Binary::Sub, minuend, subtrahend) if minuend == a => subtrahend,
            _ => self.intern(Node::Binary(Binary::Sub, a, b)),
        };
        self.attach(Binary::Add, base, first.wrapping_sub(second))
    }

    fn shift_or_rotate(&mut self, op: Binary, a: Term, amount: Term) -> Term {
        let amount = self.zero_extend(if op == Binary::Rotr32 { 5 } else { 6 }, amount);
        let Some(by) = self.as_constant(amount) else { return self.intern(Node::Binary(op, a, amount)) };
        if let Some(value) = self.as_constant(a) {
            return self.constant(op.apply(value, by));
        }
        match op {
            Binary::Rotr32 if by == 0 => self.sign_extend(32, a),
            _ if by == 0 => a,
            Binary::Shl => self.shift(a, by as i32),
            Binary::Shr => self.shift(a, -(by as i32)),
            Binary::Sar => {
                let (bits, low) =
                    if let Node::Extend(bits, low) = self.node(a) { (bits, low) } else { (64, a) };
                let by = (by as u32).min(bits - 1);
                let moved = self.shift(low, -(by as i32));
                self.sign_extend(bits - by, moved)
            }
            Binary::Rotl => self.binary_with(Binary::Rotr, a, 64 - by),
            _ => self.intern(Node::Binary(op, a, amount)),
        }
    }

    /// The `source` and `shift` for which `term` is `shifted(source, shift) & ones(term)`.
    fn field_of(&self, term: Term) -> (Term, i32) {
        let unmasked = match self.node(term) {
            Node::Binary(Binary::And, inner, mask) if self.as_constant(mask).is_some() => inner,
            _ => term,
        };
        let Node::Binary(op, source, amount) = self.node(unmasked) else { return (unmasked, 0) };
        match (op, self.as_constant(amount)) {
            (Binary::Shl, Some(by)) => (source, by as i32),
            (Binary::Shr, Some(by)) => (source, -(by as i32)),
            _ => (unmasked, 0),
        }
    }

    fn mask(&mut self, a: Term, mask: u64) -> Term {
        let (source, shift) = self.field_of(a);
        self.field(source, shift, self.ones(a) & mask)
    }

    /// Shifts left, or right by zeros if `by` is negative.
    fn shift(&mut self, a: Term, by: i32) -> Term {
        let (source, shift) = self.field_of(a);
        self.field(source, shift + by, shifted(self.ones(a), by))
    }

    /// `shifted(source, shift) & mask`, where `mask` has no bit that the shifted source cannot have.
    fn field(&mut self, mut source: Term, mut shift: i32, mut mask: u64) -> Term {
        for _ in 0..LAYERS {
            // An extension means nothing to a field that takes none of its new bits.
            let Node::Extend(bits, low) = self.node(source) else { break };
            if shifted(mask, -shift) >> bits != 0 {
                break;
            }
            mask &= shifted(self.ones(low), shift);
            let (inner, earlier) = self.field_of(low);
            (source, shift) = (inner, shift + earlier);
        }
        if mask == 0 {
            return Term::ZERO;
        }
        let op = if shift < 0 { Binary::Shr } else { Binary::Shl };
        let moved = self.attach(op, source, shift.unsigned_abs().into());
        if mask == self.ones(moved) { moved } else { self.attach(Binary::And, moved, mask) }
    }

    fn is_zero(&mut self, mut term: Term) -> Term {
        let mut wanted = 0u64;
        for _ in 0..LAYERS {
            let Node::Binary(op, a, b) = self.node(term) else { break };
            (term, wanted) = match (op, self.as_constant(b)) {
                (Binary::Add, Some(offset)) => (a, wanted.wrapping_sub(offset)),
                (Binary::Xor, Some(bits)) => (a, wanted ^ bits),
                (Binary::Sub, _) if a == Term::ZERO => (b, wanted.wrapping_neg()),
                (Binary::Sub, _) if wanted == 0 => (self.binary(Binary::Xor, a, b), 0),
                _ => break,
            };
        }
        match (self.as_constant(term), self.ones(term), wanted) {
            (Some(value), ..) => self.constant((value == wanted).into()),
            (None, 1, 0) => self.negate(term),
            (None, 1, 1) => term,
            _ => {
                let wanted = self.constant(wanted);
                self.intern(Node::Compare(Relation::Eq, term, wanted))
            }
        }
    }

    fn below(&mut self, a: Term, b: Term) -> Term {
        let b = self.carry_operand(a, b);
        match (self.as_constant(a), self.as_constant(b)) {
            (Some(u64::MAX), _) | (_, Some(0)) => Term::ZERO,
            (Some(bound), _) => {
                let next = self.constant(bound + 1);
                self.compare(Relation::Geu, b, next)
            }
            (_, Some(1)) => self.is_zero(a),
            _ => self.intern(Node::Compare(Relation::Ltu, a, b)),
        }
    }

    /// `a <u b` is also `a <u a - b`: a carry shows against either addend, and a borrow against the
    /// subtrahend or the difference. This picks the same one of the two, given either.
    fn carry_operand(&mut self, a: Term, b: Term) -> Term {
        let (sum, sum_offset) = self.split(Binary::Add, a);
        let (mut base, mut offset) = self.split(Binary::Add, b);
        if let Node::Binary(Binary::Sub, minuend, subtrahend) = self.node(base)
            && minuend == sum
        {
            (base, offset) = (subtrahend, sum_offset.wrapping_sub(offset));
        }
        let other_offset = sum_offset.wrapping_sub(offset);
        (base, offset) = match self.node(sum) {
            _ if base == sum => (Term::ZERO, other_offset),
            Node::Binary(Binary::Add, first, second) if base == second => {
                (first, if first == second { offset.min(other_offset) } else { other_offset })
            }
            _ => (base, offset),
        };
        self.attach(Binary::Add, base, offset)
    }

    fn less(&mut self, a: Term, b: Term) -> Term {
        match (self.as_constant(a), self.as_constant(b)) {
            _ if a == b => Term::ZERO,
            (Some(bound), _) if bound as i64 == i64::MAX => Term::ZERO,
            (Some(bound), _) => {
                let next = self.constant(bound.wrapping_add(1));
                self.compare(Relation::Ge, b, next)
            }
            (_, Some(0)) => self.shift(a, -63),
            _ => self.intern(Node::Compare(Relation::Lt, a, b)),
        }
    }
}

fn shifted(bits: u64, by: i32) -> u64 {
    if by < 0 { bits.unbounded_shr(by.unsigned_abs()) } else { bits.unbounded_shl(by.unsigned_abs()) }
}
