//! What is known of each value at the current point: how it is computed, its range, and how it
//! compares with others.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::{Binary, Condition, Inst, Op, Operand, Relation, Scalar, Unary, Value};

/// Unsigned, with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: u64,
    pub max: u64,
}

impl Range {
    pub const ANY: Self = Self::up_to(u64::MAX);

    pub const fn up_to(max: u64) -> Self {
        Self { min: 0, max }
    }

    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    /// Ranges that do not meet arise only in code that never runs, where either will do.
    fn meet(self, other: Self) -> Self {
        let (min, max) = (self.min.max(other.min), self.max.min(other.max));
        if min <= max { Self { min, max } } else { self }
    }

    /// The range of a sum, if all of its values wrap or none does.
    pub fn plus(self, other: Self) -> Option<Self> {
        let ((min, min_wraps), (max, max_wraps)) =
            (self.min.overflowing_add(other.min), self.max.overflowing_add(other.max));
        (min_wraps == max_wraps).then_some(Self { min, max })
    }

    pub fn is_non_negative(self) -> bool {
        self.max <= i64::MAX as u64
    }
}

/// The ways in which two words may still be ordered, as a set of bits.
mod order {
    pub const EQUAL: u8 = 1;
    pub const BELOW_AND_LESS: u8 = 2;
    pub const BELOW_AND_GREATER: u8 = 4;
    pub const ABOVE_AND_LESS: u8 = 8;
    pub const ABOVE_AND_GREATER: u8 = 16;
    pub const BELOW: u8 = BELOW_AND_LESS | BELOW_AND_GREATER;
    pub const ABOVE: u8 = ABOVE_AND_LESS | ABOVE_AND_GREATER;
    pub const LESS: u8 = BELOW_AND_LESS | ABOVE_AND_LESS;
    pub const ANY: u8 = 31;

    pub fn of(relation: super::Relation) -> u8 {
        use super::Relation::*;
        match relation {
            Eq => EQUAL,
            Ltu => BELOW,
            Lt => LESS,
            Ne | Geu | Ge => ANY ^ of(relation.negated()),
        }
    }

    /// The same knowledge with the two words swapped.
    pub fn mirrored(set: u8) -> u8 {
        set & EQUAL | (set >> 1).reverse_bits() >> 3
    }
}

/// How far a query looks into the operands of operands.
const DEPTH: u32 = 3;

enum Undo {
    Range(Value, Range),
    Order((Operand, Operand), u8),
}

pub struct Facts {
    definitions: SecondaryMap<Value, Option<(Op, [Operand; 2])>>,
    /// The operands of the subtraction that each borrow comes from.
    borrows: FxHashMap<Value, [Operand; 3]>,
    ranges: SecondaryMap<Value, Range>,
    orders: FxHashMap<(Operand, Operand), u8>,
    trail: Vec<Undo>,
}

impl Default for Facts {
    fn default() -> Self {
        let ranges = SecondaryMap::with_default(Range::ANY);
        Self {
            definitions: SecondaryMap::new(),
            borrows: FxHashMap::default(),
            ranges,
            orders: FxHashMap::default(),
            trail: vec![],
        }
    }
}

impl Facts {
    pub fn mark(&self) -> usize {
        self.trail.len()
    }

    pub fn forget_since(&mut self, mark: usize) {
        for undo in self.trail.drain(mark..).rev() {
            match undo {
                Undo::Range(value, range) => self.ranges[value] = range,
                Undo::Order(pair, set) => drop(self.orders.insert(pair, set)),
            }
        }
    }

    pub fn define(&mut self, inst: &Inst) {
        match inst.op {
            Op::Binary(_) | Op::Unary(_) | Op::Compare(_) | Op::Offset | Op::Load { .. } => {
                let (result, args) = (inst.results[0], [inst.args[0], inst.args[inst.args.len() - 1]]);
                self.definitions[result] = Some((inst.op, args));
                self.ranges[result] = self.range(result.into());
            }
            Op::AddCarry => self.ranges[inst.results[1]] = Range::up_to(1),
            Op::SubBorrow => {
                self.ranges[inst.results[1]] = Range::up_to(1);
                self.borrows.insert(inst.results[1], [inst.args[0], inst.args[1], inst.args[2]]);
            }
            Op::MulWide => self.ranges[inst.results[1]] = Range::up_to(u64::MAX - 1),
            Op::Equal { .. } | Op::CellExists => self.ranges[inst.results[0]] = Range::up_to(1),
            // Molecule gives every item a 32-bit size.
            Op::Read { .. } => self.ranges[inst.results[1]] = Range::up_to(u32::MAX.into()),
            _ => {}
        }
    }

    pub fn definition(&self, operand: Operand) -> Option<(Op, [Operand; 2])> {
        self.definitions[operand.value()?]
    }

    /// A flag as the borrow out of `a - b - below`.
    pub fn borrow(&self, flag: Operand) -> Option<[Operand; 3]> {
        match self.definition(flag) {
            Some((Op::Compare(Relation::Ltu), [a, b])) => Some([a, b, Operand::Word(0)]),
            _ => self.borrows.get(&flag.value()?).copied(),
        }
    }

    pub fn binary(&self, operand: Operand, op: Binary) -> Option<[Operand; 2]> {
        self.definition(operand).filter(|(found, _)| *found == Op::Binary(op)).map(|(_, args)| args)
    }

    /// `operand` as `op` of something and a constant.
    pub fn with_constant(&self, operand: Operand, op: Binary) -> Option<(Operand, u64)> {
        self.binary(operand, op).and_then(|[a, b]| Some((a, b.word()?)))
    }

    /// `operand` as something plus a constant, which may be 0.
    pub fn linear(&self, operand: Operand) -> (Operand, u64) {
        self.with_constant(operand, Binary::Add).unwrap_or((operand, 0))
    }

    pub fn constant(&self, operand: Operand) -> Option<u64> {
        let range = self.range_within(operand, 0);
        (range.min == range.max).then_some(range.min)
    }

    pub fn range(&self, operand: Operand) -> Range {
        self.range_within(operand, DEPTH)
    }

    /// Looks at the definition again, as more may be known of its operands by now.
    fn range_within(&self, operand: Operand, depth: u32) -> Range {
        let value = match operand {
            Operand::Value(value) => value,
            Operand::Word(word) => return Range { min: word, max: word },
            Operand::Slot(..) | Operand::Data(..) | Operand::Arena(_) => return Range::ANY,
        };
        let Some((op, [a, b])) = self.definitions[value].filter(|_| depth > 0) else {
            return self.ranges[value];
        };
        let derived = match op {
            Op::Binary(op) => {
                let ranges = [a, b].map(|arg| self.range_within(arg, depth - 1));
                let is_ordered = op == Binary::Sub && self.order(a, b) & order::BELOW == 0;
                binary_range(op, ranges, is_ordered)
            }
            Op::Compare(_) => Some(Range::up_to(1)),
            Op::Unary(Unary::Clz | Unary::Ctz | Unary::Popcount) => Some(Range::up_to(64)),
            Op::Load { ty: Scalar::Int(int), .. } if !int.signed => {
                Some(Range::up_to(u64::MAX >> (64 - int.bits)))
            }
            _ => None,
        };
        self.ranges[value].meet(derived.unwrap_or(Range::ANY))
    }

    /// The bits that may be set.
    pub fn bits(&self, operand: Operand) -> u64 {
        self.bits_within(operand, DEPTH)
    }

    fn bits_within(&self, operand: Operand, depth: u32) -> u64 {
        let inner = |arg| self.bits_within(arg, depth - 1);
        let derived = match self.definition(operand).filter(|_| depth > 0) {
            Some((Op::Binary(Binary::And), [a, b])) => inner(a) & inner(b),
            Some((Op::Binary(Binary::Or | Binary::Xor), [a, b])) => inner(a) | inner(b),
            Some((Op::Binary(op @ (Binary::Shl | Binary::Shr)), [a, Operand::Word(by)])) => {
                op.apply(inner(a), by)
            }
            _ => operand.word().unwrap_or(u64::MAX),
        };
        derived & all_bits_up_to(self.range_within(operand, 1).max)
    }

    pub fn narrow(&mut self, operand: Operand, range: Range) {
        if let Operand::Value(value) = operand {
            self.trail.push(Undo::Range(value, self.ranges[value]));
            self.ranges[value] = self.range(operand).meet(range);
        }
    }

    fn order(&self, a: Operand, b: Operand) -> u8 {
        match a.cmp(&b) {
            std::cmp::Ordering::Equal => order::EQUAL,
            std::cmp::Ordering::Less => self.orders.get(&(a, b)).copied().unwrap_or(order::ANY),
            std::cmp::Ordering::Greater => order::mirrored(self.order(b, a)),
        }
    }

    pub fn assume(&mut self, condition: Condition) {
        let [a, b] = condition.args;
        let set = self.order(a, b) & order::of(condition.relation);
        let (pair, stored) = if a < b { ((a, b), set) } else { ((b, a), order::mirrored(set)) };
        self.trail.push(Undo::Order(pair, self.orders.insert(pair, stored).unwrap_or(order::ANY)));

        for (this, other, set) in [(a, b, set), (b, a, order::mirrored(set))] {
            let (own, other) = (self.range(this), self.range(other));
            let strict = u64::from(set & order::EQUAL == 0);
            let mut range = own;
            // A word that is at least a non-negative one, by sign, is so without its sign too.
            let is_at_least = set & order::LESS == 0 && other.is_non_negative();
            if set & order::ABOVE == 0 || own.is_non_negative() && set & !(order::LESS | order::EQUAL) == 0 {
                range.max = other.max.saturating_sub(strict);
            }
            if set & order::BELOW == 0 || is_at_least {
                range.min = other.min.saturating_add(strict);
            }
            if is_at_least {
                range.max = range.max.min(i64::MAX as u64);
            }
            if strict == 1 && other.min == other.max {
                range.min = range.min.saturating_add(u64::from(range.min == other.min));
                range.max = range.max.saturating_sub(u64::from(range.max == other.min));
            }
            self.narrow(this, range);
            // What bounds `x + c` bounds `x`.
            if let Some((inner, added)) = self.with_constant(this, Binary::Add) {
                let back = Range { min: added.wrapping_neg(), max: added.wrapping_neg() };
                self.narrow(inner, own.meet(range).plus(back).unwrap_or(Range::ANY));
            }
        }
    }

    /// Whether the condition is sure to hold, or sure not to.
    pub fn decide(&self, condition: Condition) -> Option<bool> {
        let [a, b] = condition.args;
        let (x, y) = (self.range(a), self.range(b));
        let mut set = self.order(a, b);
        if x.max <= y.min || self.is_at_least(b, a) {
            set &= !order::ABOVE;
        }
        if x.min >= y.max || self.is_at_least(a, b) {
            set &= !order::BELOW;
        }
        if self.is_step_below(a, b) {
            set &= order::BELOW;
        }
        if self.is_step_below(b, a) {
            set &= order::ABOVE;
        }
        let ((base, offset), (other_base, other_offset)) = (self.linear(a), self.linear(b));
        if x.max < y.min || x.min > y.max || base == other_base && offset != other_offset {
            set &= !order::EQUAL;
        }
        let sign = |range: Range| (range.min >> 63 == range.max >> 63).then_some(range.min >> 63);
        match sign(x).zip(sign(y)) {
            Some((x, y)) if x == y => set &= order::EQUAL | order::BELOW_AND_LESS | order::ABOVE_AND_GREATER,
            Some(_) => set &= order::BELOW_AND_GREATER | order::ABOVE_AND_LESS,
            None => {}
        }
        let wanted = order::of(condition.relation);
        (set & wanted == 0 || set & !wanted == 0).then_some(set & wanted != 0)
    }

    /// Whether `a` is `x - c`, which does not wrap, for an `x <= b`.
    fn is_step_below(&self, a: Operand, b: Operand) -> bool {
        self.with_constant(a, Binary::Add).is_some_and(|(x, c)| {
            (1..=self.range(x).min).contains(&c.wrapping_neg()) && self.order(x, b) & order::ABOVE == 0
        })
    }

    /// Whether `a >= b` follows from how one is computed from the other.
    fn is_at_least(&self, a: Operand, b: Operand) -> bool {
        let no_wrap = |x, y| self.range(x).max.checked_add(self.range(y).max).is_some();
        let ((base, more), (other_base, less)) = (self.linear(a), self.linear(b));
        let grows = match self.definition(a) {
            Some((Op::Binary(Binary::Add), [x, y])) => (x == b || y == b) && no_wrap(x, y),
            Some((Op::Binary(Binary::Or | Binary::Maxu), args)) => args.contains(&b),
            _ => false,
        };
        let shrinks = match self.definition(b) {
            Some((Op::Binary(Binary::Sub), [x, y])) => x == a && self.order(x, y) & order::BELOW == 0,
            Some((Op::Binary(Binary::And | Binary::Minu), args)) => args.contains(&a),
            Some((Op::Binary(Binary::Shr), [x, _])) => x == a,
            Some((Op::Binary(Binary::Add), [x, Operand::Word(c)])) => {
                x == a && self.range(x).min >= c.wrapping_neg()
            }
            _ => false,
        };
        // From `x < a`, `x + 1 <= a`.
        let steps = less == 1 && self.order(other_base, a) & !order::BELOW == 0;
        grows || shrinks || steps || base == other_base && more >= less && no_wrap(base, Operand::Word(more))
    }
}

fn all_bits_up_to(max: u64) -> u64 {
    u64::MAX.checked_shr(max.leading_zeros()).unwrap_or(0)
}

/// `is_ordered` says that a subtraction is known not to wrap.
fn binary_range(op: Binary, [a, b]: [Range; 2], is_ordered: bool) -> Option<Range> {
    let (min, max) = match op {
        Binary::Add => return a.plus(b),
        Binary::Sub if is_ordered || a.min >= b.max => {
            (a.min.saturating_sub(b.max), a.max.saturating_sub(b.min))
        }
        Binary::Mul => (a.min.checked_mul(b.min)?, a.max.checked_mul(b.max)?),
        Binary::Mulhu => (op.apply(a.min, b.min), op.apply(a.max, b.max)),
        Binary::Divu if b.min > 0 => (a.min / b.max, a.max / b.min),
        Binary::Remu if b.min > 0 => (0, a.max.min(b.max - 1)),
        Binary::And => (0, a.max.min(b.max)),
        Binary::Or => (a.min.max(b.min), all_bits_up_to(a.max | b.max)),
        Binary::Xor => (0, all_bits_up_to(a.max | b.max)),
        Binary::Shl if b.max <= a.max.leading_zeros().min(63).into() => (a.min << b.min, a.max << b.max),
        Binary::Shr if b.max < 64 => (a.min >> b.max, a.max >> b.min),
        Binary::Shr => (0, a.max),
        Binary::Minu | Binary::Maxu => (op.apply(a.min, b.min), op.apply(a.max, b.max)),
        _ => return None,
    };
    Some(Range { min, max })
}
