//! What the registers hold where edges meet, and the moves on each edge that make it so.

use std::ops::Range;

use cellc_ir::BlockId;

use super::choose::Claim;
use super::liveness::NEVER;
use super::plan::Position;
use super::registers::Contents;
use super::{Allocator, Block, End, Location, OpenLoop, Step};
use crate::isa::{Reg, RegSet};
use crate::machine::{Edge, VReg};
use crate::price::{Cost, Price};

/// An edge to the join at hand, from a block that has been walked.
struct Arrival<'a> {
    contents: Contents,
    edge: &'a Edge,
    price: Price,
}

/// A value that is to be in a register at a join.
#[derive(Clone, Copy)]
struct Guest {
    value: VReg,
    /// Its position, if it is a parameter.
    parameter: Option<usize>,
}

impl Arrival<'_> {
    /// The arrivals, dearest first, without cold ones if there are others. A cold edge can reload anything.
    fn that_count(all: &[Self]) -> &[Self] {
        let warm = all.partition_point(|arrival| arrival.price > Price::COLD);
        if warm > 0 && all[warm..].iter().all(|arrival| arrival.price == Price::COLD) {
            &all[..warm]
        } else {
            all
        }
    }

    fn source(&self, guest: Guest) -> VReg {
        guest.parameter.map_or(guest.value, |index| self.edge.args[index])
    }

    fn holders(&self, guest: Guest) -> RegSet {
        self.contents.find(self.source(guest))
    }
}

impl<'a> Allocator<'a> {
    /// Fills the registers for the block at hand, and says where its parameters are.
    pub(super) fn enter_join(&mut self) -> Vec<Location> {
        let arrivals = self.arrivals();
        let span = self.cfg.is_loop_head(self.block).then(|| self.plan.loop_span(self.cfg, self.block));
        let guests = self.guests(Arrival::that_count(&arrivals), span.as_ref());
        self.seat_guests(&guests, &arrivals, span.is_some());
        if let Some(span) = span {
            self.open_loop(span, &guests);
        }
        let params = &self.function.blocks[self.block].params;
        let place = |&param: &VReg| match self.registers.holders(param).first() {
            Some(reg) => {
                self.define(reg, param);
                Location::Register(reg)
            }
            None => Location::Stack(self.function.home(param)),
        };
        params.iter().map(place).collect()
    }

    /// The forward edges, first the one on which moves would cost most.
    fn arrivals(&self) -> Vec<Arrival<'a>> {
        let mut sources = self.cfg.predecessors(self.block).to_vec();
        sources.retain(|&from| self.cfg.position(from) < self.cfg.position(self.block));
        // Moves on a branch's edge also cost a jump.
        sources.sort_by_key(|&from| {
            let block = &self.function.blocks[from];
            std::cmp::Reverse((block.price, block.edges.len(), self.cfg.position(from)))
        });
        sources.dedup();
        let edges = |from: BlockId| {
            let block = &self.function.blocks[from];
            let edges = block.edges.iter().filter(|edge| edge.to == self.block);
            edges.map(move |edge| Arrival { contents: self.ends[from], edge, price: block.price })
        };
        sources.into_iter().flat_map(edges).collect()
    }

    /// Before a loop, whatever it uses is loaded, and what only passes through stays if there is room.
    /// Elsewhere a value stays if every edge has it in a register.
    fn guests(&self, arrivals: &[Arrival], span: Option<&Range<Position>>) -> Vec<Guest> {
        let params = self.function.blocks[self.block].params.iter().enumerate();
        let mut guests: Vec<_> =
            params.map(|(index, &value)| Guest { value, parameter: Some(index) }).collect();
        guests.retain(|guest| {
            self.next.of(guest.value) != NEVER || !self.liveness.distant.contains(guest.value)
        });
        let (mut passing, mut absent) = (vec![], 0);
        for &(value, _) in self.liveness.live_in(self.block) {
            if self.function.is_constant(value) || self.liveness.is_parameter(self.block, value) {
                continue;
            }
            let guest = Guest { value, parameter: None };
            if span.is_some_and(|span| self.plan.is_used_in_loop(value, span)) {
                guests.push(guest);
            } else if arrivals.iter().all(|arrival| !arrival.holders(guest).is_empty()) {
                passing.push(guest);
            } else {
                absent += 1;
            }
        }
        let nearest_first = |guests: &mut Vec<Guest>| guests.sort_by_key(|guest| self.next.of(guest.value));
        if span.is_some() {
            let excess = self.loop_pressure().saturating_sub(self.usable.len() + absent);
            nearest_first(&mut passing);
            passing.truncate(passing.len().saturating_sub(excess));
        }
        guests.extend(passing);
        nearest_first(&mut guests);
        guests.truncate(self.usable.len());
        guests
    }

    fn loop_pressure(&self) -> usize {
        self.cfg.loop_blocks(self.block).iter().map(|&block| self.plan.pressure[block]).max().unwrap_or(0)
    }

    fn seat_guests(&mut self, guests: &[Guest], arrivals: &[Arrival], is_loop: bool) {
        let is_stored = |guest: Guest| {
            let has_stored = |arrival: &Arrival| {
                arrival.contents.is_stored(guest.value) || arrival.holders(guest).is_empty()
            };
            guest.parameter.is_none() && arrivals.iter().all(has_stored)
        };
        let arrivals = Arrival::that_count(arrivals);
        let agreed = |reg, value| arrivals.iter().all(|arrival| arrival.contents.get(reg) == Some(value));
        self.registers.reset(Contents::default());
        for (reg, value) in arrivals[0].contents.iter() {
            if self.function.is_constant(value) && agreed(reg, value) {
                self.registers.put(reg, value, false);
            }
        }
        // Each starts where the dearest edge has it, so that none takes another's register by chance.
        let (params, others): (Vec<Guest>, Vec<Guest>) =
            guests.iter().partition(|guest| guest.parameter.is_some());
        for &guest in others.iter().chain(&params) {
            let holders = arrivals[0].holders(guest) - self.registers.contents().occupied;
            let everywhere: RegSet = holders.iter().filter(|&reg| agreed(reg, guest.value)).collect();
            let keeps_all = !is_loop && guest.parameter.is_none() && !everywhere.is_empty();
            let seats = if keeps_all { everywhere } else { holders.best().into_iter().collect() };
            seats.iter().for_each(|reg| self.registers.put(reg, guest.value, is_stored(guest)));
        }
        for &guest in params.iter().chain(&others) {
            if !is_loop && guest.parameter.is_none() && !self.registers.holders(guest.value).is_empty() {
                continue;
            }
            let places: Vec<_> =
                arrivals.iter().map(|arrival| (arrival.holders(guest), arrival.price)).collect();
            let saving = |reg| -> Cost {
                places
                    .iter()
                    .filter(|(holders, _)| holders.contains(reg))
                    .map(|(_, price)| price.of_move() + 4)
                    .sum()
            };
            self.registers.forget(guest.value);
            // Within a loop, a family's seat is worth a move on every turn. This one is only being chosen.
            let family = self.plan.family(guest.value);
            let seat = if is_loop { self.seats[family].take() } else { self.seats[family] };
            let reg = self
                .choose_free(guest.value, self.usable, saving)
                .expect("guests are no more than registers");
            self.seats[family] = seat;
            self.seat(reg, guest.value, is_stored(guest));
        }
    }

    /// Sets before a loop the constants that it can keep, and claims all that the next turn needs.
    fn open_loop(&mut self, span: Range<Position>, guests: &[Guest]) {
        self.loops.push(OpenLoop { span: span.clone(), outer_claims: std::mem::take(&mut self.claims) });
        self.hoist_constants(&span);
        for (reg, value) in self.registers.contents().iter() {
            self.claims[reg] = Some(Claim { family: self.plan.family(value), from: 0 });
        }
        let sources =
            self.cfg.predecessors(self.block).iter().filter(|&&from| self.cfg.in_loop(self.block, from));
        let back_edges: Vec<_> = sources
            .flat_map(|&from| &self.function.blocks[from].edges)
            .filter(|edge| edge.to == self.block)
            .collect();
        for guest in guests {
            let (Some(index), Some(reg)) = (guest.parameter, self.registers.holders(guest.value).first())
            else {
                continue;
            };
            let starts = back_edges.iter().map(|edge| self.plan.lives[edge.args[index]].start);
            let from = starts.filter(|&start| start > span.start).min().unwrap_or(span.end - 1);
            let family = self.plan.family(back_edges[0].args[index]);
            self.claims[reg] = Some(Claim { family, from });
            if !self.function.is_constant(family) {
                (self.seats[family], self.settled[family]) = (Some(reg), true);
            }
        }
    }

    fn hoist_constants(&mut self, span: &Range<Position>) {
        let before = self.registers.contents();
        let mut room = self.usable.len().saturating_sub(self.loop_pressure());
        let mut take_room = || room.checked_sub(1).inspect(|&less| room = less).is_some();
        let mut quiet = RegSet::EMPTY;
        for reg in self
            .usable
            .iter()
            .filter(|&reg| before.get(reg).is_none_or(|held| self.function.is_constant(held)))
        {
            self.registers.clear(reg);
            match self.plan.demands_in(reg, span) {
                [] => quiet |= reg,
                demands @ [first, ..] => {
                    let always = demands.iter().all(|demand| demand.value == first.value && !demand.destroys);
                    let constant = first.value.filter(|&value| always && self.function.is_constant(value));
                    constant.filter(|_| take_room()).inspect(|&value| self.registers.put(reg, value, false));
                }
            }
        }
        let mut used = self.liveness.live_in(self.block).to_vec();
        used.retain(|&(value, _)| self.function.is_constant(value) && self.plan.is_used_in_loop(value, span));
        used.sort_by_key(|&(_, distance)| distance);
        // What is in a register already, and will be wanted, is first in line for it.
        let wanted = |&(reg, value): &(Reg, VReg)| {
            self.next.of(value) != NEVER
                || self
                    .next_demand(reg)
                    .and_then(|demand| demand.value)
                    .is_some_and(|wanted| self.function.is_constant(wanted))
        };
        let mut cached: Vec<_> =
            before.iter().filter(|&(reg, _)| quiet.contains(reg)).filter(wanted).collect();
        cached.iter().for_each(|&(reg, value)| self.registers.put(reg, value, false));
        for (value, _) in used {
            let holder = self.registers.holders(value).first();
            if holder.is_some_and(|reg| !quiet.contains(reg)) || !take_room() {
                continue;
            }
            if let Some(reg) = holder.or_else(|| self.choose_free(value, quiet, |_| 0)) {
                self.seat(reg, value, false);
                quiet = quiet - reg;
            }
        }
        cached.retain(|&(reg, _)| quiet.contains(reg) && !take_room());
        cached.iter().for_each(|&(reg, _)| self.registers.clear(reg));
    }

    /// Adds the moves of each edge from a block to a join.
    pub(super) fn connect(&mut self, id: BlockId) {
        let block = &self.function.blocks[id];
        for (index, edge) in block.edges.iter().enumerate() {
            if self.blocks[edge.to].join.is_none() {
                continue;
            }
            (self.site, self.price) = (self.blocks[id].site, block.price.min(self.blocks[edge.to].price));
            self.edge_moves(id, edge);
            let steps = std::mem::take(&mut self.steps);
            if block.edges.len() == 1 || self.can_precede_branch(id, index, &steps) {
                self.blocks[id].steps.extend(steps);
                continue;
            }
            let (site, price, rank) = (self.site, self.price, self.blocks[id].rank);
            let moves =
                self.blocks.push(Block { steps, end: End::Jump(edge.to), site, price, rank, join: None });
            if let End::Branch(_, targets) = &mut self.blocks[id].end {
                targets[index] = moves;
            }
        }
    }

    fn edge_moves(&mut self, from: BlockId, edge: &Edge) {
        let (have, want) = (self.ends[from], self.starts[edge.to]);
        self.registers.reset(have);
        for (reg, value) in have.iter() {
            let leaves = want.find(value).is_empty() && self.liveness.enters(edge.to, value);
            if leaves
                && !self.function.is_constant(value)
                && !have.is_stored(value)
                && have.find(value).first() == Some(reg)
            {
                self.emit(Step::Save { value, reg, at_definition: false });
            }
        }
        let params = self.blocks[edge.to].join.iter().flatten().copied().zip(edge.args.iter().copied());
        let others = want.iter().filter(|&(_, value)| !self.liveness.is_parameter(edge.to, value));
        let targets: Vec<_> =
            params.chain(others.map(|(reg, value)| (Location::Register(reg), value))).collect();
        self.shuffle(targets.into_iter(), RegSet::EMPTY);
    }

    /// A few moves that the other edge does not mind are cheaper before the branch than behind a jump.
    fn can_precede_branch(&self, id: BlockId, index: usize, steps: &[(Step, cellc_ir::Site)]) -> bool {
        let End::Branch(test, _) = self.blocks[id].end else { return false };
        let edges = &self.function.blocks[id].edges;
        let other = edges[1 - index].to;
        let (here, there) = (self.blocks[edges[index].to].price, self.blocks[other].price);
        let pays = here >= there && (here > there || steps.len() <= 2);
        let needed = self.starts[other].occupied | test.args[0] | test.args[1];
        let harmless = |&(step, _): &(Step, _)| match step {
            Step::Inst(inst) => inst.written().is_some_and(|reg| !needed.contains(reg)),
            Step::Address(reg, _) => !needed.contains(reg),
            _ => false,
        };
        steps.is_empty() || pays && self.blocks[other].join.is_none() && steps.iter().all(harmless)
    }
}
