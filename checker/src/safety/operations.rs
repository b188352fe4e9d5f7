//! What a pure operation says of its result.

use super::facts::{Cases, Fact, Facts};
use crate::contract::ir::{Operand, Operation, Pure, Statement};
use crate::contract::linear::Linear;
use crate::word::{Binary, Extension, Relation, Unary, low_mask};

/// The largest constant by which a product or a quotient is linear.
const LARGEST_FACTOR: u64 = 1 << 32;

/// The constant that an operation multiplies or divides by.
fn factor(op: Binary, operand: Operand) -> Option<i128> {
    let Operand::Integer(word) = operand else { return None };
    let factor = if matches!(op, Binary::Shl | Binary::Shr) { 1 << (word & 63) } else { word };
    (factor <= LARGEST_FACTOR).then_some(factor.into())
}

/// `result` is `exact` modulo 2^64.
fn wrapped(result: &Linear, exact: Linear) -> Vec<Fact> {
    let fits = exact.times(-1).plus(u64::MAX);
    vec![Fact::given([fits], result - &exact), Fact::given([exact.clone()], &exact - result)]
}

impl Facts<'_> {
    /// The most that the result at `position` can be.
    pub(super) fn most_of_result(&self, statement: &Statement, position: usize) -> u64 {
        let most = |position: usize| self.most_of(statement.operands[position]);
        let op = match statement.operation {
            Operation::Load { width, extension: Extension::Zeros, .. } => return low_mask(width.bits()),
            Operation::Pure(Pure::Compare(_)) => return 1,
            Operation::Pure(Pure::AddCarry | Pure::SubBorrow) if position == 1 => return 1,
            Operation::Pure(Pure::Unary(Unary::Clz | Unary::Ctz | Unary::Popcount)) => return 64,
            Operation::Pure(Pure::Offset) => Binary::Add,
            Operation::Pure(Pure::Binary(op)) => op,
            _ => return u64::MAX,
        };
        let (a, b) = (most(0), most(1));
        let is_constant = matches!(statement.operands[1], Operand::Integer(_));
        match op {
            Binary::Add => a.saturating_add(b),
            Binary::Mul => a.saturating_mul(b),
            Binary::Shl if b < 64 => a.saturating_mul(1 << b),
            Binary::Mulhu => op.apply(a, b),
            Binary::Shr | Binary::Divu if is_constant => op.apply(a, b),
            Binary::Remu if is_constant => a.min(b.wrapping_sub(1)),
            Binary::Shr | Binary::Remu => a,
            Binary::And | Binary::Minu => a.min(b),
            Binary::Or | Binary::Xor => u64::MAX.checked_shr((a | b).leading_zeros()).unwrap_or(0),
            Binary::Min | Binary::Max | Binary::Maxu => a.max(b),
            _ => u64::MAX,
        }
    }

    pub(super) fn of_operation(&self, result: Linear, statement: &Statement) -> Vec<Fact> {
        let operands = &statement.operands;
        let op = match statement.operation {
            Operation::Pure(Pure::Offset) => Binary::Add,
            Operation::Pure(Pure::MulWide) => Binary::Mul,
            Operation::Pure(Pure::Binary(op)) => op,
            Operation::Pure(Pure::Compare(Relation::Eq)) => {
                let sides =
                    self.is_number(operands).into_iter().flat_map(|is| [&result - &is, &is - &result]);
                return sides.map(|side| Fact::given([], side)).collect();
            }
            _ => return Vec::new(),
        };
        let [a, b] = [0, 1].map(|position| self.congruent(operands[position]));
        let words = self.word(operands[0]).zip(self.word(operands[1]));
        let always = |holds| Fact::given([], holds);
        match (op, factor(op, operands[1]), words) {
            (Binary::Add, _, Some((x, y))) => {
                // The usual test for overflow: a sum that is not below one operand has not wrapped.
                let mut facts = wrapped(&result, &a + &b);
                let excess = &result - &(&x + &y);
                facts.extend([x, y].map(|word| Fact::given([&result - &word], excess.clone())));
                facts
            }
            (Binary::Add, ..) => wrapped(&result, &a + &b),
            (Binary::Sub, ..) => wrapped(&result, &a - &b),
            (Binary::Mul | Binary::Shl, Some(factor), Some((x, _))) => wrapped(&result, x.times(factor)),
            (Binary::Mul, None, Some((_, y))) => {
                factor(op, operands[0]).map_or_else(Vec::new, |factor| wrapped(&result, y.times(factor)))
            }
            (Binary::Shr | Binary::Divu, Some(factor @ 1..), Some((x, _))) => {
                let remainder = &x - &result.times(factor);
                vec![always(remainder.times(-1).plus(factor - 1)), always(remainder)]
            }
            (Binary::Shr, _, Some((x, _))) => vec![always(&x - &result)],
            (Binary::Divu, _, Some((x, y))) => vec![Fact::given([y.plus(-1)], &x - &result)],
            (Binary::Remu, _, Some((x, y))) => {
                vec![always(&x - &result), Fact::given([y.plus(-1)], (&y - &result).plus(-1))]
            }
            (Binary::And, _, Some((x, y))) => {
                let cleared = y.as_number().map(|mask| i128::from(u64::MAX) - mask);
                let kept = cleared.map(|cleared| (&result - &x).plus(cleared));
                [&x - &result, &y - &result].into_iter().chain(kept).map(always).collect()
            }
            (Binary::Minu, _, Some((x, y))) => vec![always(&x - &result), always(&y - &result)],
            (Binary::Maxu, _, Some((x, y))) => vec![always(&result - &x), always(&result - &y)],
            (Binary::Or, _, Some((x, y))) => {
                [&result - &x, &result - &y, &(&x + &y) - &result].map(always).into()
            }
            (Binary::Xor, _, Some((x, y))) => vec![always(&(&x + &y) - &result)],
            _ => Vec::new(),
        }
    }

    pub(super) fn cases_of_operation(&self, statement: &Statement) -> Option<Cases> {
        let Operation::Pure(Pure::Binary(Binary::Min | Binary::Max | Binary::Minu | Binary::Maxu)) =
            statement.operation
        else {
            return None;
        };
        let sums = [self.word(statement.operands[0])?, self.word(statement.operands[1])?];
        Some(Cases { premise: Linear::default(), sums })
    }
}
