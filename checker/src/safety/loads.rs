//! What the syscalls that load from the transaction do, and what consensus guarantees of them.
//!
//! A load takes a buffer, the address of a word that holds the buffer's capacity, and an offset. If its
//! status is 0 it leaves in that word how many bytes the item has from the offset on, and writes as
//! many of them as the capacity allows. Otherwise it changes nothing.

use std::ops::RangeInclusive;

use super::facts::{Cases, Fact, Facts, Source};
use crate::contract::linear::{Atom, Linear};
use crate::report::ScriptKind;

const GROUP_INPUT: i128 = 1 << 56 | 1;
const GROUP_OUTPUT: i128 = 1 << 56 | 2;
/// No block holds an item as large as this.
const LARGEST: u64 = u32::MAX as u64;
const SCRIPT: RangeInclusive<u64> = 53..=LARGEST;
const CELL_OUTPUT: RangeInclusive<u64> = 24 + 53..=LARGEST;
const HASH: RangeInclusive<u64> = 32..=32;
const WORD: RangeInclusive<u64> = 8..=8;
const ANY: RangeInclusive<u64> = 0..=LARGEST;

/// How many loads on either side of one, and how many at the start of a function, can vouch for it.
const NEIGHBOURS: usize = 24;

/// When a load has the status 0.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Always,
    /// Exactly when its cell exists. Otherwise the status is 1.
    WithCell,
    /// Perhaps, if its cell exists, and else the status is 2. Without a cell it is 1.
    PartOfCell,
    /// Exactly when its cell exists, if that is an input.
    WithInput,
    Unknown,
}

/// By the syscall's number and its field. `None` if it is no load.
fn item(number: u64, field: Option<i128>) -> Option<(Presence, RangeInclusive<u64>)> {
    use Presence::*;
    Some(match (number, field) {
        (2051, _) => (Always, ANY),
        (2052, _) => (Always, SCRIPT),
        (2061 | 2062, _) => (Always, HASH),
        (2071, _) => (WithCell, CELL_OUTPUT),
        (2092, _) => (WithCell, ANY),
        (2081, Some(0 | 6)) => (WithCell, WORD),
        (2081, Some(1 | 3)) => (WithCell, HASH),
        (2081, Some(2)) => (WithCell, SCRIPT),
        (2081, Some(4)) => (PartOfCell, SCRIPT),
        (2081, Some(5)) => (PartOfCell, HASH),
        (2073, _) => (WithInput, 44..=44),
        (2083, Some(0)) => (WithInput, 36..=36),
        (2083, Some(1)) => (WithInput, WORD),
        (2072, _) => (Unknown, 208..=208),
        (2082, _) => (Unknown, WORD),
        (2074 | 2081 | 2083 | 2104, _) => (Unknown, ANY),
        _ => return None,
    })
}

pub fn is_load(number: u64) -> bool {
    item(number, None).is_some()
}

/// One syscall.
pub struct Load {
    number: u64,
    /// The number of its result.
    status: u32,
    capacity: Linear,
    offset: Linear,
    /// Its index, source and field, as far as it takes them.
    which: Vec<Linear>,
    presence: Presence,
    sizes: RangeInclusive<u64>,
}

impl Load {
    /// `words` are its arguments from the offset on.
    pub fn new(number: u64, status: u32, capacity: Linear, mut words: Vec<Linear>) -> Option<Self> {
        let (offset, which) = (words.remove(0), words);
        let (mut presence, sizes) = item(number, which.get(2).and_then(Linear::as_number))?;
        if presence == Presence::WithInput {
            let is_input = matches!(which[1].as_number(), Some(1 | GROUP_INPUT));
            presence = if is_input { Presence::WithCell } else { Presence::Unknown };
        }
        Some(Self { number, status, capacity, offset, which, presence, sizes })
    }

    pub fn most_status(&self) -> u64 {
        match self.presence {
            Presence::Always => 0,
            Presence::WithCell => 1,
            Presence::PartOfCell => 2,
            Presence::WithInput | Presence::Unknown => u64::MAX,
        }
    }

    /// For its size, or the bytes that it filled. The capacity has been shown to fit a buffer.
    pub fn most(&self, atom: Atom) -> u64 {
        let capacity = self.capacity.as_number().unwrap_or(super::LAST_END) as u64;
        if let Atom::Size(_) = atom { capacity.max(*self.sizes.end()) } else { capacity }
    }

    pub fn filled(&self) -> Cases {
        Cases { premise: self.succeeded(), sums: [self.capacity.clone(), self.size()] }
    }

    fn succeeded(&self) -> Linear {
        Linear::new([(Atom::Value(self.status), -1)], 0)
    }

    fn failed(&self) -> Linear {
        Linear::new([(Atom::Value(self.status), 1)], -1)
    }

    fn size(&self) -> Linear {
        Atom::Size(self.status).into()
    }

    /// At least the item's size, and exactly that unless the offset is past its end.
    fn reach(&self) -> Linear {
        &self.size() + &self.offset
    }
}

impl Facts<'_> {
    /// What a length word holds, more plainly if a load left it there: its capacity if it has failed, or
    /// the number that its size has been found to be.
    pub(super) fn settled(&self, word: Linear) -> Linear {
        let &[(size @ Atom::Size(_), _)] = word.terms() else { return word };
        if let Source::Load(position) = self.source(size)
            && self.has(&self.loads[position].failed())
        {
            return self.loads[position].capacity.clone();
        }
        let are_equal = |a: &Linear, b: &Linear| self.has(&(a - b)) && self.has(&(b - a));
        let copies = self.stated(size).flat_map(|fact| fact.holds.atoms());
        let number = copies.filter(|&copy| are_equal(&copy.into(), &word)).find_map(|copy| {
            let mut numbers = self.stated(copy).map(|fact| Linear::number(fact.holds.constant.abs()));
            numbers.find(|number| are_equal(&copy.into(), number))
        });
        number.unwrap_or(word)
    }

    pub(super) fn of_load(&self, atom: Atom, position: usize) -> Vec<Fact> {
        let load = &self.loads[position];
        let (from, to) = (position.saturating_sub(NEIGHBOURS), self.loads.len().min(position + NEIGHBOURS));
        let near = self.loads[..from.min(NEIGHBOURS)].iter().chain(&self.loads[from..to]);
        let others = near.filter(|other| other.status != load.status && self.afford(1));
        let is_twin = |other: &&Load| other.number == load.number && other.which == load.which;
        let mut facts = Vec::new();
        match atom {
            Atom::Size(_) => {
                facts.push(Fact::given(
                    [load.succeeded()],
                    load.reach().plus(-i128::from(*load.sizes.start())),
                ));
                for twin in others.filter(is_twin) {
                    let premises = [load.succeeded(), twin.size().plus(-1)];
                    facts.push(Fact::given(premises, &load.reach() - &twin.reach()));
                }
            }
            Atom::Value(_) if load.presence == Presence::WithCell => {
                // A source has no gaps, so a cell vouches for those before it too.
                let (index, source) = (&load.which[0], &load.which[1]);
                let sides = |other: &Load| Some([source.as_number()?, other.which.get(1)?.as_number()?]);
                for other in others {
                    // A group has a cell, on one side or the other.
                    if let (
                        Some([GROUP_INPUT, GROUP_OUTPUT] | [GROUP_OUTPUT, GROUP_INPUT]),
                        Presence::WithCell,
                    ) = (sides(other), other.presence)
                    {
                        let has_none = [other.which[0].times(-1), other.failed(), index.times(-1)];
                        facts.push(Fact::given(has_none, load.succeeded()));
                    }
                    if other.which.get(1) != Some(source) {
                        continue;
                    }
                    let is_before = &other.which[0] - index;
                    if other.presence == Presence::PartOfCell {
                        let has_cell = Linear::from(Atom::Is(other.status, 1)).times(-1);
                        facts.push(Fact::given([is_before.clone(), has_cell], load.succeeded()));
                    }
                    if matches!(other.presence, Presence::WithCell | Presence::PartOfCell) {
                        facts.push(Fact::given([is_before, other.succeeded()], load.succeeded()));
                    }
                }
                if self.subject.contract.claims.script == ScriptKind::Lock
                    && source.as_number() == Some(GROUP_INPUT)
                {
                    facts.push(Fact::given([index.times(-1)], load.succeeded()));
                }
            }
            Atom::Value(_) => {
                facts.extend(
                    others.filter(is_twin).map(|twin| Fact::given([twin.succeeded()], load.succeeded())),
                );
            }
            _ => {}
        }
        facts
    }
}
