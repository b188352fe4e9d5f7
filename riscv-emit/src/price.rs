//! What code costs, on one scale for bytes and cycles.

use cellc_ir::Goal;

/// A quarter of what a byte costs, which leaves room to break ties.
pub type Cost = i64;

pub const BYTE: Cost = 4;

/// What one cycle costs at some place in a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Price(Cost);

impl Price {
    /// Only bytes matter on the way to a rejection.
    pub const REJECTING: Self = Self(0);
    /// Around a call of a `#[cold]` function.
    pub const COLD: Self = Self(1);

    /// CKB charges a cycle for loading four bytes. A loop is taken to run eight times.
    pub fn new(goal: Goal, loop_depth: u32) -> Self {
        let depth = loop_depth.min(6);
        Self(match goal {
            Goal::Cycles => (4 * BYTE) << (3 * depth),
            Goal::Bytes => 1 + Cost::from(depth),
        })
    }

    pub fn of(self, bytes: u32, cycles: u32) -> Cost {
        Cost::from(bytes) * BYTE + Cost::from(cycles) * self.0
    }

    pub fn of_move(self) -> Cost {
        self.of(2, 1)
    }
}
