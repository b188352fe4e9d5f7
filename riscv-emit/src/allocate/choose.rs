//! Which register a value gets: the one that is expected to cost the fewest moves and bytes.

use std::sync::LazyLock;

use super::Allocator;
use super::liveness::NEVER;
use super::plan::{Demand, Position};
use crate::constants::{from_neighbour, rough_size};
use crate::isa::{Reg, RegSet};
use crate::machine::{Constant, VReg};
use crate::price::{BYTE, Cost};

/// How many of a register's coming demands are looked at.
const FORESIGHT: usize = 8;
/// In instructions for each use that a compact register would shorten.
const SPARSE_USES: Position = 64;

/// Ties go to the first: argument registers, which callers expect to lose, and `ra` last.
static ORDER: LazyLock<Vec<Reg>> = LazyLock::new(|| {
    let mut order: Vec<_> = RegSet::GENERAL.iter().collect();
    order.sort_by_key(|reg| match reg.number() {
        10 => (0, 0),
        number @ 8..=15 => (1, 15 - number),
        number @ (16 | 17) => (2, number),
        number @ 5.. => (3, number),
        number => (4, 4 - number),
    });
    order
});

/// A register that a loop wants back as it was by the time it repeats.
#[derive(Clone, Copy)]
pub struct Claim {
    pub family: VReg,
    /// Where the value for the next turn is made, from which on the register should be left to it.
    pub from: Position,
}

impl Allocator<'_> {
    /// A register among `allowed` for `value`. If all are taken, the value that is needed last leaves.
    pub(super) fn choose(&mut self, value: VReg, allowed: RegSet, saving: impl Fn(Reg) -> Cost) -> Reg {
        self.choose_free(value, allowed, saving).unwrap_or_else(|| {
            let reg = self.needed_last(allowed).expect("no instruction needs every register");
            self.evict(reg);
            reg
        })
    }

    pub(super) fn choose_free(
        &self,
        value: VReg,
        allowed: RegSet,
        saving: impl Fn(Reg) -> Cost,
    ) -> Option<Reg> {
        let allowed = allowed & self.usable;
        let free = ORDER.iter().copied().filter(|&reg| allowed.contains(reg) && self.is_free(reg));
        free.min_by_key(|&reg| self.cost(value, reg) - saving(reg))
    }

    pub(super) fn needed_last(&self, allowed: RegSet) -> Option<Reg> {
        let contents = self.registers.contents();
        let candidates = contents.iter().filter(|&(reg, _)| allowed.contains(reg));
        candidates
            .max_by_key(|&(_, value)| (self.next.of(value), self.registers.is_stored(value)))
            .map(|(reg, _)| reg)
    }

    /// Whether the register can be overwritten without losing a value.
    pub(super) fn is_free(&self, reg: Reg) -> bool {
        self.registers
            .get(reg)
            .is_none_or(|held| self.function.is_constant(held) || self.registers.holders(held).len() > 1)
    }

    fn cost(&self, value: VReg, reg: Reg) -> Cost {
        let life = &self.plan.lives[value];
        let family = self.plan.family(value);
        let mut cost = self.loss(reg) + self.demands_cost(value, reg);
        // A few uses do not pay for keeping one of the eight from all others for long.
        let is_sparse = life.horizon.max(life.end).saturating_sub(self.position) / SPARSE_USES > life.compact;
        cost += match (if is_sparse { 0 } else { life.compact.min(3) }, reg.is_compact()) {
            (0, true) => 2,
            (_, true) => 0,
            (uses, false) => Cost::from(uses) * (2 * BYTE - 1),
        };
        // Callers keep their values in what this function leaves alone.
        cost += Cost::from(!self.written.contains(reg));
        if self.seats[family] == Some(reg) {
            cost -= self.price.of_move() - 2;
        }
        if let Some(claim) = self.claims[reg].filter(|claim| claim.family != family) {
            cost += if life.end > claim.from { self.price.of_move() } else { 0 };
        }
        cost
    }

    /// The moves that calls will add or save if `value` is in `reg`.
    fn demands_cost(&self, value: VReg, reg: Reg) -> Cost {
        let life = &self.plan.lives[value];
        let horizon = life.horizon.max(life.end);
        let mut cost = 0;
        for demand in self.plan.demands_from(reg, self.position + 1).iter().take(FORESIGHT) {
            let is_ours =
                demand.value.is_some_and(|wanted| self.plan.family(wanted) == self.plan.family(value));
            let lives_on = demand.at < horizon;
            match (is_ours, lives_on) {
                (true, true) if demand.destroys => return cost + demand.price.of_move() / 2,
                (true, _) if demand.at <= horizon => cost = cost.min(-demand.price.of_move()),
                (false, true) if demand.at < life.end => return cost + demand.price.of_move(),
                (false, true) => return cost + demand.price.of_move() / 2,
                _ => break,
            }
        }
        cost
    }

    /// What it costs to lose the constant, or the second copy, that a free register holds.
    fn loss(&self, reg: Reg) -> Cost {
        let Some(held) = self.registers.get(reg) else { return 0 };
        let word = self.function.word(held);
        let size = |word: Option<u64>| word.map_or(2, rough_size);
        let for_call = self.next_demand(reg).and_then(|demand| {
            let wanted = demand.value?;
            if wanted == held {
                return Some(demand.price.of(size(word), 1));
            }
            let wanted = self.function.word(wanted)?;
            let step = from_neighbour(reg, wanted, reg, word?)?;
            Some(demand.price.of(rough_size(wanted).saturating_sub(step.size()), 0))
        });
        let next = self.next.of(held);
        let elsewhere = match self.function.constants[held] {
            Some(Constant::Word(_) | Constant::Address(..))
                if next != NEVER && self.registers.holders(held).len() == 1 =>
            {
                // Of two constants, the one that is needed later goes.
                let distance = next.saturating_sub(self.position - self.plan.start(self.block));
                self.price.of(size(word), 1) * 64 / (64 + Cost::from(distance))
            }
            _ => 0,
        };
        for_call.unwrap_or(0).max(elsewhere).max(1)
    }

    /// Round the innermost loop that has one, if need be.
    pub(super) fn next_demand(&self, reg: Reg) -> Option<Demand> {
        let ahead = self.plan.demands_from(reg, self.position + 1).first();
        let mut loops = self.loops.iter().rev().map(|open| &open.span);
        let repeated = loops.find_map(|span| match ahead {
            Some(ahead) if ahead.at < span.end => Some(ahead),
            _ => self.plan.demands_in(reg, span).first(),
        });
        repeated.or(ahead).copied()
    }
}
