//! Rules that replace an operation by a constant, an operand or something cheaper.

use smallvec::smallvec;

use super::{Results, Simplifier};
use crate::Operand::Word;
use crate::{Binary, Condition, Op, Operand, Operands, Relation, Scalar, Unary};

impl Simplifier<'_> {
    /// Puts constants last, and fixed offsets into loads and stores.
    pub(super) fn canonicalise(&mut self, op: &mut Op, args: &mut Operands) {
        match op {
            Op::Binary(binary) if binary.is_commutative() && args[0].word().is_some() => args.swap(0, 1),
            Op::MulWide | Op::AddCarry if args[0].word().is_some() => args.swap(0, 1),
            Op::Compare(relation) => {
                if let Ok(condition) = self.condition(Condition::new(*relation, args[0], args[1])) {
                    (*relation, *args) = (condition.relation, condition.args[..].into());
                }
            }
            Op::Load { ty, offset } | Op::Store { ty, offset } => {
                if let Some((Op::Offset, [base, Word(bytes)])) = self.facts.definition(args[0])
                    && let Some(total) = i32::try_from(bytes as i64).ok().and_then(|b| b.checked_add(*offset))
                {
                    (args[0], *offset) = (base, total);
                }
                if let Some(address) = args[0].plus((*offset).into()) {
                    (args[0], *offset) = (address, 0);
                }
                if let Some(&stored) = args.get(1) {
                    args[1] = self.low_bits(stored, 8 * ty.bytes());
                }
            }
            _ => {}
        }
    }

    /// The simplest operand with the same lowest `count` bits.
    fn low_bits(&self, operand: Operand, count: u32) -> Operand {
        match self.facts.definition(operand) {
            Some((Op::Binary(Binary::And), [inner, Word(mask)])) if mask.trailing_ones() >= count => inner,
            Some((Op::Unary(op), [inner, _])) if extended_from(op).is_some_and(|bits| bits >= count) => inner,
            _ => operand,
        }
    }

    pub(super) fn fold(&mut self, op: Op, args: &[Operand]) -> Option<Results> {
        let one = |operand| smallvec![operand];
        match op {
            Op::Binary(op) => self.binary(op, args[0], args[1]).map(one),
            Op::Unary(op) => self.unary(op, args[0]).map(one),
            Op::Compare(relation) => match self.condition(Condition::new(relation, args[0], args[1])) {
                Err(holds) => Some(one(Word(holds.into()))),
                Ok(_) if args[1] != Word(0) || self.facts.range(args[0]).max > 1 => None,
                Ok(_) => (relation == Relation::Ne).then(|| one(args[0])),
            },
            Op::Offset => self.offset(args[0], args[1]).map(one),
            Op::AddCarry => self.add_carry(args[0], args[1], args[2]),
            Op::SubBorrow => self.sub_borrow(args[0], args[1], args[2]),
            Op::MulWide => {
                let fits = self.facts.range(args[0]).max.checked_mul(self.facts.range(args[1]).max).is_some();
                let is_shift = args[1].word().is_some_and(u64::is_power_of_two);
                (fits || is_shift || args[0].word().is_some()).then(|| {
                    [Binary::Mul, Binary::Mulhu].map(|half| self.of(half, args[0], args[1]))[..].into()
                })
            }
            Op::Load { ty, offset: 0 } => self.load_constant(args[0], ty).map(one),
            Op::Equal { .. } if args[0] == args[1] || args[2] == Word(0) => Some(one(Word(1))),
            _ => None,
        }
    }

    pub(super) fn of(&mut self, op: Binary, a: Operand, b: Operand) -> Operand {
        self.make(Op::Binary(op), &[a, b])
    }

    fn load_constant(&self, pointer: Operand, ty: Scalar) -> Option<Operand> {
        let Operand::Data(data, offset) = pointer else { return None };
        let bytes =
            self.program.data[data].bytes.get(usize::try_from(offset).ok()?..)?.get(..ty.bytes() as usize)?;
        let is_negative = matches!(ty, Scalar::Int(int) if int.signed) && *bytes.last()? >= 0x80;
        let above = if is_negative { u64::MAX } else { 0 };
        Some(Word(bytes.iter().rev().fold(above, |word, &byte| word << 8 | u64::from(byte))))
    }

    fn offset(&mut self, pointer: Operand, bytes: Operand) -> Option<Operand> {
        if let Some(fixed) = bytes.word().and_then(|bytes| pointer.plus(bytes as i64)) {
            return Some(fixed);
        }
        // A fixed part moves outward, where a load or a store can take it.
        let (base, before) = match self.facts.definition(pointer) {
            Some((Op::Offset, [base, Word(before)])) => (base, before),
            _ => (pointer, 0),
        };
        let (index, after) = bytes.word().map_or_else(|| self.facts.linear(bytes), |after| (Word(0), after));
        // An element before the one that a counter stands at.
        if let Some((scaled, bits @ ..=3)) = self.facts.with_constant(bytes, Binary::Shl)
            && let (counter, back) = self.facts.linear(scaled)
            && (-64..0).contains(&(back as i64))
        {
            let index = self.of(Binary::Shl, counter, Word(bits));
            let inner = self.make(Op::Offset, &[pointer, index]);
            return Some(self.make(Op::Offset, &[inner, Word(back << bits)]));
        }
        let fixed = before.wrapping_add(after);
        if before == 0 && (after == 0 || index == Word(0))
            || index != Word(0) && !(0..2048).contains(&(after as i64))
        {
            return None;
        }
        let inner = self.make(Op::Offset, &[base, index]);
        Some(self.make(Op::Offset, &[inner, Word(fixed)]))
    }

    fn unary(&mut self, op: Unary, a: Operand) -> Option<Operand> {
        if let Word(a) = a {
            return Some(Word(op.apply(a)));
        }
        let Some(bits) = extended_from(op) else {
            let inner =
                self.facts.definition(a).filter(|(inner, _)| op == Unary::Bswap && *inner == Op::Unary(op));
            return inner.map(|(_, [original, _])| original);
        };
        let is_extended = match self.facts.definition(a) {
            Some((Op::Unary(inner), _)) => extended_from(inner).is_some_and(|inner| inner <= bits),
            Some((Op::Load { ty: Scalar::Int(int), .. }, _)) => int.signed && u32::from(int.bits) <= bits,
            Some((Op::Binary(Binary::Rotr32), _)) => bits == 32,
            _ => false,
        };
        if is_extended || self.facts.range(a).max < 1 << (bits - 1) {
            return Some(a);
        }
        let inner = self.low_bits(a, bits);
        (inner != a).then(|| self.make(Op::Unary(op), &[inner]))
    }

    fn binary(&mut self, op: Binary, a: Operand, b: Operand) -> Option<Operand> {
        use Binary::*;
        let (x, y) = (self.facts.range(a), self.facts.range(b));
        let holds = |relation, a, b| self.facts.decide(Condition::new(relation, a, b)) == Some(true);
        match (op, a, b) {
            (_, Word(a), Word(b)) => return Some(Word(op.apply(a, b))),
            (Sub | Xor, ..) if a == b => return Some(Word(0)),
            (And | Or | Min | Max, ..) if a == b => return Some(a),
            (Shl | Shr | Sar | Rotl | Rotr, Word(0), _) => return Some(a),
            (Minu | Maxu, ..) if holds(Relation::Geu, a, b) => return Some(if op == Maxu { a } else { b }),
            (Minu | Maxu, ..) if holds(Relation::Geu, b, a) => return Some(if op == Maxu { b } else { a }),
            (Remu, ..) if x.max < y.min => return Some(a),
            (Divu, ..) if x.max < y.min => return Some(Word(0)),
            (Mulhu, ..) if x.max.checked_mul(y.max).is_some() => return Some(Word(0)),
            (Sar, ..) if x.is_non_negative() => return Some(self.of(Shr, a, b)),
            (Div | Rem, ..) if x.is_non_negative() && y.is_non_negative() => {
                return Some(self.of(if op == Div { Divu } else { Remu }, a, b));
            }
            (_, _, Word(constant)) => return self.with_constant(op, a, constant),
            (Shl | Shr | Sar | Rotl | Rotr, ..) if self.low_bits(b, 6) != b => {
                return Some(self.of(op, a, self.low_bits(b, 6)));
            }
            (Xor, ..) => {
                let undone = |a, b| match self.facts.binary(a, Xor)? {
                    [x, y] | [y, x] if y == b => Some(x),
                    _ => None,
                };
                return undone(a, b).or_else(|| undone(b, a));
            }
            (Rotr, ..) if let Some([Word(0), amount]) = self.facts.binary(b, Sub) => {
                return Some(self.of(Rotl, a, amount));
            }
            (Sub, ..) => {}
            _ => return None,
        }
        let ((base, more), (other_base, less)) = (self.facts.linear(a), self.facts.linear(b));
        match self.facts.binary(a, Add) {
            _ if base == other_base => Some(Word(more.wrapping_sub(less))),
            Some([first, second]) if first == b || second == b => {
                Some(if first == b { second } else { first })
            }
            _ => None,
        }
    }

    fn with_constant(&mut self, op: Binary, a: Operand, c: u64) -> Option<Operand> {
        use Binary::*;
        let log = Word(c.trailing_zeros().into());
        let nested = self.facts.with_constant(a, op);
        Some(match (op, c) {
            (Add | Sub | Or | Xor | Shl | Shr | Sar | Rotl | Rotr, 0) | (Mul | Div | Divu, 1) => a,
            (Mul | Mulh, 0) | (Rem, 1) => Word(0),
            (Or, u64::MAX) => Word(c),
            (Sub, _) => self.of(Add, a, Word(c.wrapping_neg())),
            (Rotl, _) => self.of(Rotr, a, Word(c.wrapping_neg() % 64)),
            (Shl | Shr | Sar | Rotr, 64..) => self.of(op, a, Word(c % 64)),
            (Mul, _) if c.is_power_of_two() => self.of(Shl, a, log),
            (Mulhu, 2..) if c.is_power_of_two() => self.of(Shr, a, Word((64 - c.trailing_zeros()).into())),
            (Divu, _) if c.is_power_of_two() => self.of(Shr, a, log),
            (Remu, _) if c.is_power_of_two() => self.of(And, a, Word(c - 1)),
            (Div | Divu | Rem | Remu, _) if self.divisions.is_some() => return self.by_reciprocal(op, a, c),
            (Add | Mul | And | Or | Xor, _) if nested.is_some() => {
                let (inner, first) = nested?;
                self.of(op, inner, Word(op.apply(first, c)))
            }
            (Shl | Shr, _) if op.apply(self.facts.bits(a), c) == 0 => Word(0),
            (Shl | Shr, _) if nested.is_some_and(|(_, first)| first + c < 64) => {
                let (inner, first) = nested?;
                self.of(op, inner, Word(first + c))
            }
            (And | Shr, _) => return self.selected_bits(op, a, c),
            (Shl, _) if self.low_bits(a, 64 - c as u32) != a => {
                self.of(op, self.low_bits(a, 64 - c as u32), Word(c))
            }
            (Rotr32, _) if self.low_bits(a, 32) != a => self.of(op, self.low_bits(a, 32), Word(c)),
            (Xor, 1) => match self.facts.definition(a)? {
                (Op::Compare(relation), args) => self.make(Op::Compare(relation.negated()), &args),
                _ => return None,
            },
            _ => return None,
        })
    }

    /// A mask or a right shift, which reads only some bits of `a`.
    fn selected_bits(&mut self, op: Binary, a: Operand, c: u64) -> Option<Operand> {
        let wanted = if op == Binary::And { c } else { u64::MAX << c };
        let bits = self.facts.bits(a);
        let simpler = match self.facts.definition(a) {
            _ if bits & wanted == 0 => return Some(Word(0)),
            _ if bits & !wanted == 0 && op == Binary::And => return Some(a),
            Some((Op::Binary(Binary::Or | Binary::Xor), [x, y])) if self.facts.bits(y) & wanted == 0 => x,
            Some((Op::Binary(Binary::Or | Binary::Xor), [x, y])) if self.facts.bits(x) & wanted == 0 => y,
            Some((Op::Binary(Binary::Shl), [x, Word(by)])) if op == Binary::Shr && by == c => {
                return Some(self.of(Binary::And, x, Word(u64::MAX >> c)));
            }
            _ => Some(self.low_bits(a, 64 - wanted.leading_zeros())).filter(|&inner| inner != a)?,
        };
        Some(self.of(op, simpler, Word(c)))
    }

    fn add_carry(&mut self, a: Operand, b: Operand, carry: Operand) -> Option<Results> {
        let ranges = [a, b, carry].map(|arg| self.facts.range(arg));
        let least: u128 = ranges.iter().map(|range| u128::from(range.min)).sum();
        let most: u128 = ranges.iter().map(|range| u128::from(range.max)).sum();
        (least >> 64 == most >> 64).then(|| {
            let partial = self.of(Binary::Add, a, b);
            smallvec![self.of(Binary::Add, partial, carry), Word((most >> 64) as u64)]
        })
    }

    fn sub_borrow(&mut self, a: Operand, b: Operand, borrow: Operand) -> Option<Results> {
        let [x, y, z] = [a, b, borrow].map(|arg| self.facts.range(arg));
        let wraps = |a: u64, b: u64, borrow: u64| u128::from(a) < u128::from(b) + u128::from(borrow);
        let always = wraps(x.max, y.min, z.min);
        let by_range = (always == wraps(x.min, y.max, z.max)).then_some(always);
        let borrows = by_range.or_else(|| self.settled_borrow(a, b, borrow))?;
        let partial = self.of(Binary::Sub, a, b);
        Some(smallvec![self.of(Binary::Sub, partial, borrow), Word(borrows.into())])
    }
}

/// For a sign extension, how many bits it keeps.
fn extended_from(op: Unary) -> Option<u32> {
    match op {
        Unary::Sext8 => Some(8),
        Unary::Sext16 => Some(16),
        Unary::Sext32 => Some(32),
        Unary::Clz | Unary::Ctz | Unary::Popcount | Unary::Bswap => None,
    }
}
