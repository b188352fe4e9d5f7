//! The order in which changed joins are visited again.

use std::collections::BTreeSet;

/// A set of positions that is emptied in rising sweeps. What a back edge changes waits for the next
/// sweep, so the loops of a function settle together rather than each restarting all that follow it.
#[derive(Default)]
pub struct Sweep {
    waiting: BTreeSet<u64>,
    next: u64,
}

impl Sweep {
    pub fn add(&mut self, position: u64) {
        self.waiting.insert(position);
    }

    pub fn take(&mut self) -> Option<u64> {
        let position = *self.waiting.range(self.next..).next().or(self.waiting.first())?;
        self.waiting.remove(&position);
        self.next = position.saturating_add(1);
        Some(position)
    }
}
