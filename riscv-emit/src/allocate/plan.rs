//! What the allocator can foresee: which registers calls will ask for, and which values would like
//! to share one.
//!
//! Positions number the instructions in the order of the blocks, where a loop is one run. Apart
//! from [`Life`]'s `start` and `end`, which always cover a value's life, all of this is advice.

use std::ops::Range;

use cellc_ir::cfg::Cfg;
use cellc_ir::{BlockId, FuncId};
use cranelift_entity::SecondaryMap;

use super::liveness::{Liveness, NextUses, counted_uses};
use crate::isa::{PerReg, Reg, RegSet, ShortForm, Width};
use crate::machine::{Constant, Displacement, Function, Instruction, Kind, VReg};
use crate::price::Price;

pub type Position = u32;

#[derive(Clone, Copy, Default)]
pub struct Life {
    pub start: Position,
    pub end: Position,
    /// The value that would like this one's register after it, through any chain of block parameters
    /// and instructions that replace an operand.
    heir: Option<VReg>,
    /// Where that chain ends.
    pub horizon: Position,
    /// How many instructions on the chain are shorter with one of `x8` to `x15`.
    pub compact: u32,
}

/// An instruction's claim on a register.
#[derive(Clone, Copy)]
pub struct Demand {
    pub at: Position,
    /// What must be in the register before it.
    pub value: Option<VReg>,
    pub destroys: bool,
    pub price: Price,
}

pub struct Plan {
    pub lives: SecondaryMap<VReg, Life>,
    /// Each block's first position, which its parameters have, and the one after its last.
    spans: SecondaryMap<BlockId, (Position, Position)>,
    demands: PerReg<Vec<Demand>>,
    /// The uses within loops, sorted.
    loop_uses: Vec<(VReg, Position)>,
    /// How many registers each block of a loop needs at most, constants aside.
    pub pressure: SecondaryMap<BlockId, usize>,
}

/// The registers that an instruction with fixed registers changes.
pub fn destroyed(inst: &Instruction, clobbers: &SecondaryMap<FuncId, RegSet>) -> RegSet {
    match inst.kind {
        Kind::Call(callee) => clobbers[callee] | Reg::RA,
        Kind::Syscall => Reg::A0.into(),
        _ => RegSet::EMPTY,
    }
}

impl Plan {
    pub fn new(
        function: &Function,
        cfg: &Cfg,
        liveness: &Liveness,
        clobbers: &SecondaryMap<FuncId, RegSet>,
    ) -> Self {
        let mut plan = Self {
            lives: SecondaryMap::with_capacity(function.constants.len()),
            spans: SecondaryMap::new(),
            demands: PerReg::default(),
            loop_uses: vec![],
            pressure: SecondaryMap::new(),
        };
        let (mut position, mut next_uses) = (0, NextUses::new());
        for &id in &cfg.order {
            let start = position;
            position += 1 + function.blocks[id].insts.len() as Position;
            plan.spans[id] = (start, position);
            if cfg.loop_depth(id) > 0 {
                liveness.scan(id, &mut next_uses, |inst, live| {
                    let claimed =
                        inst.fixed_uses().map(|(reg, _)| reg).collect::<RegSet>() | destroyed(inst, clobbers);
                    plan.pressure[id] = plan.pressure[id].max(live + claimed.len().max(1));
                });
            }
        }
        cfg.order.iter().for_each(|&id| plan.survey(function, cfg, id, clobbers));
        plan.loop_uses.sort_unstable();
        cfg.order.iter().rev().for_each(|&id| plan.find_heirs(function, cfg, liveness, id));
        plan
    }

    fn survey(
        &mut self,
        function: &Function,
        cfg: &Cfg,
        id: BlockId,
        clobbers: &SecondaryMap<FuncId, RegSet>,
    ) {
        let block = &function.blocks[id];
        let (start, end) = self.spans[id];
        block.params.iter().for_each(|&param| self.define(param, start));
        for (at, inst) in (start + 1..).zip(&block.insts) {
            for value in counted_uses(function, inst) {
                self.record_use(cfg, id, value, at);
            }
            inst.defs.iter().for_each(|&def| self.define(def, at));
            let mut destroyed = destroyed(inst, clobbers);
            for (reg, value) in inst.fixed_uses() {
                let destroys = destroyed.contains(reg);
                self.demands[reg].push(Demand { at, value: Some(value), destroys, price: block.price });
                destroyed = destroyed - reg;
            }
            for reg in destroyed.iter() {
                self.demands[reg].push(Demand { at, value: None, destroys: true, price: block.price });
            }
            if wants_compact(function, inst) {
                for &value in inst.uses.iter().chain(&inst.defs) {
                    self.lives[value].compact += 1;
                }
            }
        }
        for value in block.edge_args().filter(|&arg| !function.is_constant(arg)) {
            self.record_use(cfg, id, value, end - 1);
        }
    }

    fn define(&mut self, value: VReg, at: Position) {
        self.lives[value] = Life { start: at, end: at, ..Life::default() };
    }

    /// A value from outside a loop lives all through it.
    fn record_use(&mut self, cfg: &Cfg, block: BlockId, value: VReg, at: Position) {
        let start = self.lives[value].start;
        let loops = cfg.loops_around(block).map(|head| self.loop_span(cfg, head));
        let end = loops.take_while(|span| span.start > start).last().map_or(at, |span| span.end);
        self.lives[value].end = self.lives[value].end.max(end);
        if cfg.loop_depth(block) > 0 {
            self.loop_uses.push((value, at));
        }
    }

    fn find_heirs(&mut self, function: &Function, cfg: &Cfg, liveness: &Liveness, id: BlockId) {
        let block = &function.blocks[id];
        let mut edges: Vec<_> = block.edges.iter().collect();
        edges.sort_by_key(|edge| cfg.position(edge.to));
        for edge in edges {
            for (&arg, &param) in edge.args.iter().zip(&function.blocks[edge.to].params) {
                if cfg.position(edge.to) <= cfg.position(id) {
                    self.lives[param].horizon = self.lives[param].horizon.max(self.spans[id].1);
                }
                if !function.is_constant(arg) && !liveness.enters(edge.to, arg) {
                    self.bequeath(arg, param);
                }
            }
        }
        for (at, inst) in (self.spans[id].0 + 1..self.spans[id].1).zip(&block.insts).rev() {
            let Some(&def) = inst.defs.first() else { continue };
            let dying = inst.uses[..inst.kind.replaceable_uses()]
                .iter()
                .filter(|&&value| self.lives[value].end == at && !function.is_constant(value));
            if let Some(&value) = dying.min_by_key(|&&value| value != self.family(def)) {
                self.bequeath(value, def);
            }
            // The carry of a chain replaces whichever term the sum does not.
            if matches!(inst.kind, Kind::Adc | Kind::Sbb) {
                for &value in &inst.uses[..2] {
                    if self.lives[value].end == at && !function.is_constant(value) {
                        self.bequeath(value, inst.defs[1]);
                    }
                }
            }
        }
    }

    fn bequeath(&mut self, value: VReg, to: VReg) {
        let (heir, family) = (self.lives[to], self.family(to));
        let life = &mut self.lives[value];
        if life.heir.is_none() {
            life.heir = Some(family);
            life.horizon = life.horizon.max(heir.horizon).max(heir.end);
            life.compact = life.compact.saturating_add(heir.compact);
        }
    }

    /// The same for all the values that would like one register.
    pub fn family(&self, value: VReg) -> VReg {
        self.lives[value].heir.unwrap_or(value)
    }

    pub fn start(&self, block: BlockId) -> Position {
        self.spans[block].0
    }

    pub fn end(&self, block: BlockId) -> Position {
        self.spans[block].1
    }

    pub fn loop_span(&self, cfg: &Cfg, head: BlockId) -> Range<Position> {
        self.start(head)..self.end(*cfg.loop_blocks(head).last().expect("a loop has a head"))
    }

    pub fn demands_from(&self, reg: Reg, from: Position) -> &[Demand] {
        let demands = &self.demands[reg];
        &demands[demands.partition_point(|demand| demand.at < from)..]
    }

    pub fn demands_in(&self, reg: Reg, span: &Range<Position>) -> &[Demand] {
        let demands = self.demands_from(reg, span.start);
        &demands[..demands.partition_point(|demand| demand.at < span.end)]
    }

    pub fn is_used_in_loop(&self, value: VReg, span: &Range<Position>) -> bool {
        let first = self.loop_uses.partition_point(|&found| found < (value, span.start));
        self.loop_uses.get(first).is_some_and(|&found| found < (value, span.end))
    }
}

fn wants_compact(function: &Function, inst: &Instruction) -> bool {
    use cellc_ir::Relation::{Eq, Ne};
    let has_zero = || inst.uses.iter().any(|&value| function.constants[value] == Some(Constant::Word(0)));
    match inst.kind {
        Kind::Check(Eq | Ne, _) | Kind::Branch(Eq | Ne) => has_zero(),
        Kind::Load(width, Displacement::Fixed(offset)) | Kind::Store(width, Displacement::Fixed(offset)) => {
            let step = if width == Width::D { 8 } else { 4 };
            matches!(width, Width::D | Width::W)
                && offset.get() % step == 0
                && (0..32 * step).contains(&offset.get())
        }
        kind => kind.short_form() == Some(ShortForm::CompactRegisters),
    }
}
