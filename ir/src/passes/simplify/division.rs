//! Division by a constant as a multiplication by its reciprocal, which takes 5 cycles and not 32
//! (Granlund and Montgomery, "Division by invariant integers using multiplication", 1994).

use rustc_hash::FxHashSet;

use super::Simplifier;
use crate::Binary::{self, *};
use crate::Operand::{self, Word};
use crate::cfg::Cfg;
use crate::{Function, Op};

/// Dividends, each with its divisor.
pub type Divisions = FxHashSet<(Operand, u64)>;

/// The divisions by a constant that an address is computed from.
pub fn in_addresses(function: &Function) -> Divisions {
    let (mut needed, mut found) = (FxHashSet::default(), Divisions::default());
    for &block in Cfg::new(function).order.iter().rev() {
        for inst in function.blocks[block].insts.iter().rev() {
            let is_needed =
                inst.results.first().is_some_and(|&result| needed.contains(&Operand::Value(result)));
            match (inst.op, &inst.args[..]) {
                (Op::Binary(Div | Divu | Rem | Remu), &[a, Word(by)]) if is_needed => found.extend([(a, by)]),
                (Op::Binary(Add | Sub | Mul | Shl), args) if is_needed => needed.extend(args),
                (Op::Offset, &[_, bytes]) => needed.extend([bytes]),
                _ => {}
            }
        }
    }
    found
}

impl Simplifier<'_> {
    pub(super) fn by_reciprocal(&mut self, op: Binary, a: Operand, by: u64) -> Option<Operand> {
        // The checker does not follow a reciprocal, so an index must show its range in another way.
        let is_index = self.divisions.as_ref()?.contains(&(a, by));
        let quotient = match op {
            Divu | Div | Rem if is_index => return None,
            Divu | Remu if by > 2 && !by.is_power_of_two() => self.unsigned_quotient(a, by),
            Div | Rem if by as i64 > 1 => self.signed_quotient(a, by),
            _ => return None,
        };
        Some(if let Divu | Div = op {
            quotient
        } else {
            let product = self.of(Mul, quotient, Word(by));
            let remainder = self.of(Sub, a, product);
            if is_index { self.of(Minu, remainder, Word(by - 1)) } else { remainder }
        })
    }

    fn unsigned_quotient(&mut self, a: Operand, by: u64) -> Operand {
        let most = self.facts.range(a).max;
        // A smaller dividend allows a rougher reciprocal, so an even divisor may be halved first.
        let exact = |early: u32| Some((early, reciprocal(by >> early, most >> early)?));
        if let Some((early, (factor, late))) = exact(0).or_else(|| exact(by.trailing_zeros())) {
            let smaller = self.of(Shr, a, Word(early.into()));
            let high = self.of(Mulhu, smaller, Word(factor));
            return self.of(Shr, high, Word(late.into()));
        }
        // The reciprocal has 65 bits. Its top one adds `a`, which is done without a carry.
        let shift = by.ilog2();
        let factor = ((((1u128 << (shift + 1)) - u128::from(by)) << 64) / u128::from(by) + 1) as u64;
        let high = self.of(Mulhu, a, Word(factor));
        let rest = self.of(Sub, a, high);
        let half = self.of(Shr, rest, Word(1));
        let sum = self.of(Add, half, high);
        self.of(Shr, sum, Word(shift.into()))
    }

    fn signed_quotient(&mut self, a: Operand, by: u64) -> Operand {
        let shift = (by - 1).ilog2();
        let factor = ((1u128 << (64 + shift)) / u128::from(by) + 1) as u64;
        // The factor's top bit is set, so `mulh` reads it as 2^64 too small.
        let high = self.of(Mulh, a, Word(factor));
        let corrected = self.of(Add, high, a);
        let floor = self.of(Sar, corrected, Word(shift.into()));
        let is_negative = self.of(Shr, a, Word(63));
        self.of(Add, floor, is_negative)
    }
}

/// The least `shift`, and its `factor`, for which `a * factor >> 64 + shift` is `a / by` up to `most`.
fn reciprocal(by: u64, most: u64) -> Option<(u64, u32)> {
    (0..=by.ilog2()).find_map(|shift| {
        let scale = 1u128 << (64 + shift);
        let factor = u64::try_from(scale.div_ceil(by.into())).ok()?;
        let error = u128::from(factor) * u128::from(by) - scale;
        (error * u128::from(most) < scale).then_some((factor, shift))
    })
}
