//! Parallel moves: many places get new values as if at once.
//!
//! A place is written only when no move still reads it. What is then left are cycles, and one value of
//! each waits in a free register, or in a scratch word if there is none.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Allocator, Location, Step};
use crate::constants::rough_size;
use crate::isa::{Inst, Reg, RegSet, Width};
use crate::machine::{Area, Constant, StackPlace, VReg};

#[derive(Clone, Copy)]
struct Move {
    to: Location,
    from: Location,
    value: VReg,
}

/// The moves that have not been made.
#[derive(Default)]
struct Pending {
    moves: Vec<Option<Move>>,
    /// The move that writes each place.
    writers: FxHashMap<Location, usize>,
    /// The moves that read each place.
    readers: FxHashMap<Location, SmallVec<[usize; 2]>>,
    /// Registers that have their final values.
    settled: RegSet,
    destinations: RegSet,
}

impl Pending {
    fn is_read(&self, place: Location) -> bool {
        self.readers.get(&place).is_some_and(|readers| !readers.is_empty())
    }
}

impl Allocator<'_> {
    /// Gets each value to its place. The other registers in `kept` stay as they are.
    pub(super) fn shuffle(&mut self, targets: impl Iterator<Item = (Location, VReg)>, kept: RegSet) {
        let mut pending = Pending::default();
        let mut constants = vec![];
        for (to, value) in targets {
            let holders = self.registers.holders(value);
            // A number that takes one short instruction is better made than waited for.
            let is_cheap = self.function.word(value).is_some_and(|word| rough_size(word) == 2);
            let from = match (self.function.constants[value], holders.first()) {
                _ if matches!(to, Location::Register(reg) if holders.contains(reg)) => Some(to),
                (_, Some(holder)) if !is_cheap => Some(Location::Register(holder)),
                (Some(_), _) => None,
                (None, _) => Some(Location::Stack(self.function.home(value))),
            };
            match to {
                Location::Register(reg) if from == Some(to) => pending.settled |= reg,
                Location::Register(reg) => pending.destinations |= reg,
                Location::Stack(_) => {}
            }
            match from {
                Some(from) if from == to => {}
                Some(from) => pending.moves.push(Some(Move { to, from, value })),
                None => constants.push((to, value)),
            }
        }
        pending.settled |= kept - pending.destinations;
        self.written |= pending.destinations;
        self.make_moves(&mut pending);

        // Words on the stack go first, while more registers are free.
        constants.sort_by_key(|&(to, _)| matches!(to, Location::Register(_)));
        for (to, value) in constants {
            match to {
                Location::Register(reg) => {
                    self.produce(reg, value);
                    self.registers.put(reg, value, false);
                }
                Location::Stack(place) => self.store_constant(&pending, place, value),
            }
        }
    }

    fn make_moves(&mut self, pending: &mut Pending) {
        // Taken from the end: stores come first, as they free registers.
        pending.moves.sort_by_key(|step| step.map(|step| matches!(step.to, Location::Stack(_))));
        for (index, step) in pending.moves.iter().flatten().enumerate() {
            pending.writers.insert(step.to, index);
            pending.readers.entry(step.from).or_default().push(index);
        }
        let count = pending.moves.len();
        let mut ready: Vec<_> = (0..count)
            .filter(|&index| pending.moves[index].is_some_and(|step| !pending.is_read(step.to)))
            .collect();
        let mut blocked = 0..count;
        loop {
            while let Some(index) = ready.pop() {
                let Some(step) = pending.moves[index].take() else { continue };
                self.make_move(pending, step);
                if let Location::Register(reg) = step.to {
                    pending.settled |= reg;
                }
                pending.readers.entry(step.from).or_default().retain(|reader| *reader != index);
                ready.extend(pending.writers.get(&step.from).filter(|_| !pending.is_read(step.from)));
            }
            let Some(step) = blocked.find_map(|index| pending.moves[index]) else { return };
            let aside =
                self.spare(pending).map_or(Location::Stack(Area::Scratch(0).into()), Location::Register);
            self.make_move(pending, Move { to: aside, ..step });
            let readers = pending.readers.remove(&step.from).unwrap_or_default();
            for &reader in &readers {
                pending.moves[reader].iter_mut().for_each(|step| step.from = aside);
            }
            pending.readers.insert(aside, readers);
            ready.push(pending.writers[&step.from]);
        }
    }

    fn make_move(&mut self, pending: &Pending, Move { to, from, value }: Move) {
        match (to, from) {
            (Location::Register(to), Location::Register(from)) => {
                self.emit(Step::Inst(Inst::copy(to, from)));
                self.registers.put(to, value, false);
            }
            (Location::Register(to), Location::Stack(from)) => {
                self.emit(Step::Load(Width::D, to, Reg::SP, from));
                self.registers.put(to, value, false);
            }
            (Location::Stack(to), Location::Register(from)) => {
                self.emit(Step::Store(Width::D, from, Reg::SP, to))
            }
            (Location::Stack(to), Location::Stack(from)) => {
                self.store_through(pending, to, |this, reg| {
                    this.emit(Step::Load(Width::D, reg, Reg::SP, from))
                });
            }
        }
    }

    fn store_constant(&mut self, pending: &Pending, to: StackPlace, value: VReg) {
        match self.function.constants[value]
            .and_then(Constant::wired)
            .or(self.registers.holders(value).first())
        {
            Some(reg) => self.emit(Step::Store(Width::D, reg, Reg::SP, to)),
            None => self.store_through(pending, to, |this, reg| this.produce(reg, value)),
        }
    }

    /// Stores what `fill` puts in a register. If none is free, one is borrowed and given back.
    fn store_through(&mut self, pending: &Pending, to: StackPlace, fill: impl FnOnce(&mut Self, Reg)) {
        let spare = self.spare(pending);
        let (reg, scratch) = (spare.unwrap_or(Reg::A0), Area::Scratch(1).into());
        if spare.is_none() {
            self.emit(Step::Store(Width::D, reg, Reg::SP, scratch));
        }
        fill(self, reg);
        self.emit(Step::Store(Width::D, reg, Reg::SP, to));
        match spare {
            Some(reg) => self.registers.clear(reg),
            None => self.emit(Step::Load(Width::D, reg, Reg::SP, scratch)),
        }
    }

    /// A register whose value nothing needs, and if possible one that is changed anyway.
    fn spare(&self, pending: &Pending) -> Option<Reg> {
        let free =
            (self.usable - pending.settled).iter().filter(|&reg| !pending.is_read(Location::Register(reg)));
        free.min_by_key(|&reg| (self.registers.get(reg).is_some(), !self.written.contains(reg)))
    }
}
