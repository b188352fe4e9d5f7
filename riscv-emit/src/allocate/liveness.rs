//! Which values are live, and how far away their next uses are.
//!
//! Distances are counted in instructions along the shortest path; leaving a loop or heading for a
//! rejection counts as far. A constant is live wherever a use that takes any register lies ahead.
//!
//! So that time is linear, a block remembers only the nearest of its live values. One that has been
//! left out anywhere is *distant*: it may look dead while it is not, so it is stored when it is defined.

use cellc_ir::BlockId;
use cellc_ir::cfg::Cfg;
use cranelift_entity::{EntitySet, SecondaryMap};

use crate::machine::{Function, Instruction, VReg};
use crate::price::Price;

pub type Distance = u32;

pub const NEVER: Distance = Distance::MAX;
const FAR: Distance = 1 << 16;
const MOST_VALUES: usize = 64;
const MOST_CONSTANTS: usize = 24;

/// Sorted by value.
type LiveSet = Vec<(VReg, Distance)>;

pub struct Liveness<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    /// At each block's start, its own parameters included.
    live_in: SecondaryMap<BlockId, LiveSet>,
    /// Each value's block, and whether it is a parameter of it.
    definitions: SecondaryMap<VReg, Option<(BlockId, bool)>>,
    pub distant: EntitySet<VReg>,
}

/// Next uses within one block, for a walk through its instructions.
pub struct NextUses {
    /// Counted from the block's start.
    next: SecondaryMap<VReg, Distance>,
    touched: Vec<VReg>,
    /// The next use after each operand that the walk has not yet passed, the nearest operand last.
    afterwards: Vec<Distance>,
}

impl<'a> Liveness<'a> {
    pub fn new(function: &'a Function, cfg: &'a Cfg) -> Self {
        let mut definitions = SecondaryMap::with_capacity(function.constants.len());
        let mut own_uses = SecondaryMap::<BlockId, LiveSet>::new();
        for &id in &cfg.order {
            let block = &function.blocks[id];
            block.params.iter().for_each(|&param| definitions[param] = Some((id, true)));
            for (index, inst) in (0..).zip(&block.insts) {
                let from_before = |&value: &VReg| definitions[value] != Some((id, false));
                own_uses[id]
                    .extend(counted_uses(function, inst).filter(from_before).map(|value| (value, index)));
                inst.defs.iter().for_each(|&def| definitions[def] = Some((id, false)));
            }
        }
        let mut liveness =
            Self { function, cfg, live_in: SecondaryMap::new(), definitions, distant: EntitySet::new() };
        // Each pass carries uses round one more back edge.
        for _ in 0..=cfg.order.iter().map(|&id| cfg.loop_depth(id)).max().unwrap_or(0) {
            for &id in cfg.order.iter().rev() {
                let mut live = liveness.live_out(id);
                live.retain(|&(value, _)| liveness.definitions[value] != Some((id, false)));
                live.extend(&own_uses[id]);
                liveness.live_in[id] = liveness.nearest(live);
            }
        }
        liveness
    }

    pub fn live_in(&self, block: BlockId) -> &[(VReg, Distance)] {
        &self.live_in[block]
    }

    pub fn distance(&self, block: BlockId, value: VReg) -> Distance {
        let live = &self.live_in[block];
        live.binary_search_by_key(&value, |&(value, _)| value).map_or(NEVER, |index| live[index].1)
    }

    pub fn is_parameter(&self, block: BlockId, value: VReg) -> bool {
        self.definitions[value] == Some((block, true))
    }

    /// Whether a value that comes to a block is still needed there. A parameter gets a new value.
    pub fn enters(&self, block: BlockId, value: VReg) -> bool {
        !self.is_parameter(block, value) && self.distance(block, value) != NEVER
    }

    /// Counted from the block's start, and with a value once for each way to a use.
    fn live_out(&self, id: BlockId) -> LiveSet {
        let block = &self.function.blocks[id];
        let mut live = vec![];
        for edge in &block.edges {
            let target = &self.function.blocks[edge.to];
            let leaves =
                self.cfg.loops_around(id).next().is_some_and(|head| !self.cfg.in_loop(head, edge.to));
            let start = block.insts.len() as Distance
                + if leaves || target.price == Price::REJECTING { FAR } else { 0 };
            let beyond = |distance: Distance| distance.saturating_add(start).min(NEVER - 1);
            let through =
                self.live_in[edge.to].iter().filter(|(value, _)| !self.is_parameter(edge.to, *value));
            live.extend(through.map(|&(value, distance)| (value, beyond(distance))));
            for (&arg, &param) in edge.args.iter().zip(&target.params) {
                if !self.function.is_constant(arg) {
                    live.push((arg, beyond(self.distance(edge.to, param))));
                }
            }
        }
        live
    }

    fn nearest(&mut self, mut live: LiveSet) -> LiveSet {
        // Mostly runs that are sorted already, which this sort only merges.
        live.sort();
        live.dedup_by_key(|&mut (value, _)| value);
        for (of_constants, most) in [(true, MOST_CONSTANTS), (false, MOST_VALUES)] {
            if live.len() <= most {
                break;
            }
            let is_of_kind = |value| self.function.is_constant(value) == of_constants;
            let mut kind: Vec<_> = live
                .iter()
                .filter(|&&(value, _)| is_of_kind(value))
                .map(|&(value, distance)| (distance, value))
                .collect();
            if kind.len() > most {
                let limit = *kind.select_nth_unstable(most).1;
                kind[most..].iter().for_each(|&(_, value)| _ = self.distant.insert(value));
                live.retain(|&(value, distance)| (distance, value) < limit || !is_of_kind(value));
            }
        }
        live
    }

    /// Readies `uses` for a walk through a block. `each` is told how many values, constants aside, are
    /// live after each instruction.
    pub fn scan(&self, id: BlockId, uses: &mut NextUses, mut each: impl FnMut(&Instruction, usize)) {
        let NextUses { next, touched, afterwards } = uses;
        touched.drain(..).for_each(|value| next[value] = NEVER);
        afterwards.clear();
        let mut live = 0;
        let mut update = |next: &mut SecondaryMap<VReg, Distance>, live: &mut usize, value, distance| {
            if next[value] == NEVER {
                touched.push(value);
                *live += usize::from(!self.function.is_constant(value));
            }
            next[value] = next[value].min(distance);
        };
        self.live_out(id).into_iter().for_each(|(value, distance)| update(next, &mut live, value, distance));
        for (index, inst) in self.function.blocks[id].insts.iter().enumerate().rev() {
            each(inst, live);
            for &def in inst.defs.iter().rev() {
                live -= usize::from(next[def] != NEVER);
                afterwards.push(std::mem::replace(&mut next[def], NEVER));
            }
            afterwards.extend(inst.uses.iter().rev().map(|&value| next[value]));
            counted_uses(self.function, inst)
                .for_each(|value| update(next, &mut live, value, index as Distance));
        }
    }
}

/// A constant that must be in one particular register is made there, and gains nothing from another.
pub fn counted_uses(function: &Function, inst: &Instruction) -> impl Iterator<Item = VReg> {
    let counts = |&(index, &value): &(usize, &VReg)| match function.constants[value] {
        Some(constant) => constant.wired().is_none() && inst.kind.fixed_use(index).is_none(),
        None => true,
    };
    inst.uses.iter().enumerate().filter(counts).map(|(_, &value)| value)
}

impl NextUses {
    pub fn new() -> Self {
        Self { next: SecondaryMap::with_default(NEVER), touched: vec![], afterwards: vec![] }
    }

    pub fn of(&self, value: VReg) -> Distance {
        self.next[value]
    }

    /// Moves past an instruction's uses, and then past its definitions.
    pub fn pass(&mut self, inst: &Instruction) {
        for &value in inst.uses.iter().chain(&inst.defs) {
            self.next[value] = self.afterwards.pop().expect("the scan saw this operand");
        }
    }
}
