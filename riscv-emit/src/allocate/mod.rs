//! Register allocation.
//!
//! One walk goes through the blocks, dominators first, and keeps track of what each register holds.
//! A value gets a register when it is defined or reloaded; when none is free, the value whose next
//! use is furthest away leaves. A join picks its registers from what its edges bring, and at the end
//! each edge gets the moves that make it agree.
//!
//! Constants are values without a definition. They stay in a register until it is wanted for
//! something else, which is how the arguments of a syscall are set once for many calls.
//!
//! No register is saved by convention: callees are allocated first, and a call destroys only what
//! its callee writes. The return address is a value like any other.
//!
//! Invariants:
//! - A live value is in a register, or in its home on the stack, or both. It may be in several registers.
//! - A value's home is written either right after its definition or wherever it leaves its last
//!   register. Both are noted on the way, and the cheaper is kept.
//! - Each value has a home of its own until the frame is planned.

mod choose;
mod instructions;
mod joins;
mod liveness;
mod plan;
mod registers;
mod shuffle;

use std::ops::Range;

use cellc_ir::cfg::Cfg;
use cellc_ir::{BlockId, FuncId, Site};
use cranelift_entity::{PrimaryMap, SecondaryMap};

use self::choose::Claim;
use self::liveness::{Liveness, NEVER, NextUses};
use self::plan::{Plan, Position};
use self::registers::{Contents, Registers};
use crate::constants::Constants;
use crate::encode::Test;
use crate::isa::{Inst, PerReg, Reg, RegSet, Width};
use crate::machine::{Area, Constant, Function, StackPlace, VReg};
use crate::price::{Cost, Price};

/// An instruction with its registers, which may still wait for the frame's layout.
#[derive(Clone, Copy)]
pub enum Step {
    Inst(Inst),
    /// `rd, base, place`: the place's offset from `sp` is added to the base.
    Load(Width, Reg, Reg, StackPlace),
    Store(Width, Reg, Reg, StackPlace),
    Address(Reg, StackPlace),
    /// Exits with the code if the test holds.
    ExitIf(Test, u8),
    Call(FuncId),
    /// One of the places where a value's home could be written. None is left in [`Allocated`].
    Save {
        value: VReg,
        reg: Reg,
        at_definition: bool,
    },
}

#[derive(Clone, Copy, Default)]
pub enum End {
    Jump(BlockId),
    /// To the first block if the test holds.
    Branch(Test, [BlockId; 2]),
    Return(Reg),
    TailCall(FuncId),
    Exit(u8),
    #[default]
    Unreachable,
}

#[derive(Clone, Default)]
pub struct Block {
    pub steps: Vec<(Step, Site)>,
    pub end: End,
    pub site: Site,
    pub price: Price,
    /// The position of this block, or of the one whose edge it lies on, in the IR's order.
    pub rank: usize,
    /// For a block that several edges lead to, where its parameters are.
    pub join: Option<Vec<Location>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Location {
    Register(Reg),
    Stack(StackPlace),
}

/// A value that has a word in the frame.
pub struct Spill {
    pub value: VReg,
    /// Two values whose lives do not meet may share their word.
    pub life: std::ops::RangeInclusive<u32>,
}

pub struct Allocated {
    /// The IR's blocks under their own numbers, then those that hold an edge's moves.
    pub blocks: PrimaryMap<BlockId, Block>,
    pub spills: Vec<Spill>,
}

/// What allocation needs to know of a function, whichever registers it may use.
pub struct Analysis<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    clobbers: &'a SecondaryMap<FuncId, RegSet>,
    liveness: Liveness<'a>,
    plan: Plan,
}

impl<'a> Analysis<'a> {
    /// `clobbers` are the registers that each callee may change.
    pub fn new(function: &'a Function, cfg: &'a Cfg, clobbers: &'a SecondaryMap<FuncId, RegSet>) -> Self {
        let liveness = Liveness::new(function, cfg);
        Self { function, cfg, clobbers, plan: Plan::new(function, cfg, &liveness, clobbers), liveness }
    }
}

pub fn allocate(analysis: &Analysis, usable: RegSet, constants: &mut Constants) -> Allocated {
    let &Analysis { function, cfg, clobbers, ref liveness, ref plan } = analysis;
    let mut allocator = Allocator {
        function,
        cfg,
        liveness,
        plan,
        clobbers,
        usable,
        constants,
        registers: Registers::default(),
        next: NextUses::new(),
        block: cellc_ir::Function::ENTRY,
        position: 0,
        price: Price::default(),
        site: Site::CALLER,
        steps: vec![],
        written: if function.return_address.is_none() { RegSet::GENERAL } else { RegSet::EMPTY },
        seats: SecondaryMap::new(),
        settled: SecondaryMap::new(),
        claims: PerReg::default(),
        loops: vec![],
        starts: SecondaryMap::new(),
        ends: SecondaryMap::new(),
        blocks: cfg.order.iter().map(|_| Block::default()).collect(),
    };
    cfg.order.iter().for_each(|&id| allocator.walk(id));
    cfg.order.iter().for_each(|&id| allocator.connect(id));
    allocator.finish()
}

struct OpenLoop {
    span: Range<Position>,
    /// The claims of the loops around it.
    outer_claims: PerReg<Option<Claim>>,
}

struct Allocator<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    liveness: &'a Liveness<'a>,
    plan: &'a Plan,
    clobbers: &'a SecondaryMap<FuncId, RegSet>,
    usable: RegSet,
    constants: &'a mut Constants,

    // The point that the walk has reached.
    registers: Registers,
    next: NextUses,
    block: BlockId,
    position: Position,
    price: Price,
    site: Site,
    steps: Vec<(Step, Site)>,

    /// The registers that the function has changed so far.
    written: RegSet,
    /// The register that each family of values was last given.
    seats: SecondaryMap<VReg, Option<Reg>>,
    /// The families whose seat a loop's head has fixed.
    settled: SecondaryMap<VReg, bool>,
    claims: PerReg<Option<Claim>>,
    loops: Vec<OpenLoop>,
    starts: SecondaryMap<BlockId, Contents>,
    ends: SecondaryMap<BlockId, Contents>,
    blocks: PrimaryMap<BlockId, Block>,
}

impl Allocator<'_> {
    fn walk(&mut self, id: BlockId) {
        let block = &self.function.blocks[id];
        (self.block, self.position, self.price) = (id, self.plan.start(id), block.price);
        self.site = block.insts[0].site;
        while let Some(open) = self.loops.pop_if(|open| open.span.end <= self.position) {
            self.claims = open.outer_claims;
        }
        self.liveness.scan(id, &mut self.next, |_, _| {});
        match *self.cfg.predecessors(id) {
            [] => self.function.arrivals.iter().for_each(|&(reg, value)| self.define(reg, value)),
            [only] => self.registers.reset(self.ends[only]),
            _ => self.blocks[id].join = Some(self.enter_join()),
        }
        let arrived = self.registers.contents();
        arrived.iter().for_each(|(_, value)| self.release(value));
        // The edges to a join fill even a parameter that nothing reads.
        self.starts[id] = if self.blocks[id].join.is_some() { arrived } else { self.registers.contents() };
        for inst in &block.insts {
            self.position += 1;
            self.site = inst.site;
            self.instruction(inst);
        }
        self.ends[id] = self.registers.contents();
        let steps = std::mem::take(&mut self.steps);
        let done = &mut self.blocks[id];
        (done.steps, done.site, done.price, done.rank) =
            (steps, self.site, self.price, self.cfg.position(id));
    }

    fn emit(&mut self, step: Step) {
        self.steps.push((step, self.site));
    }

    /// Records that `reg` now holds a value that has just been made.
    fn define(&mut self, reg: Reg, value: VReg) {
        self.seat(reg, value, false);
        self.emit(Step::Save { value, reg, at_definition: true });
    }

    fn seat(&mut self, reg: Reg, value: VReg, stored: bool) {
        self.registers.put(reg, value, stored);
        self.written |= reg;
        let family = self.plan.family(value);
        if !self.settled[family] && !self.function.is_constant(value) {
            self.seats[family] = Some(reg);
        }
    }

    /// Frees a value's registers if it has no more uses. A constant may yet serve to make another.
    fn release(&mut self, value: VReg) {
        if self.next.of(value) == NEVER && !self.function.is_constant(value) {
            self.registers.forget(value);
        }
    }

    /// Empties the only register that holds a live value.
    fn evict(&mut self, reg: Reg) {
        if let Some(value) = self.registers.get(reg).filter(|&value| !self.registers.is_stored(value)) {
            self.emit(Step::Save { value, reg, at_definition: false });
        }
        self.registers.clear(reg);
    }

    /// Writes a value to `reg`, from wherever it is, and leaves the record of the registers as it was.
    fn produce(&mut self, reg: Reg, value: VReg) {
        let step = match (self.function.constants[value], self.registers.holders(value).first()) {
            (Some(Constant::Word(word)), _) => {
                let contents = self.registers.contents();
                let known = contents.iter().filter_map(|(reg, held)| Some((reg, self.function.word(held)?)));
                let recipe = self.constants.set(reg, word, known, self.price);
                return recipe.insts.into_iter().for_each(|inst| self.emit(Step::Inst(inst)));
            }
            (_, Some(holder)) => Step::Inst(Inst::copy(reg, holder)),
            (Some(Constant::StackPointer), _) => Step::Inst(Inst::copy(reg, Reg::SP)),
            (Some(Constant::Address(slot, offset)), _) => {
                Step::Address(reg, StackPlace { area: Area::Slot(slot), offset: offset.into() })
            }
            (None, None) => Step::Load(Width::D, reg, Reg::SP, self.function.home(value)),
        };
        self.emit(step);
    }

    /// Keeps the cheaper of the two ways to write each home that is read.
    fn finish(mut self) -> Allocated {
        #[derive(Clone, Copy, Default)]
        struct Home {
            in_use: bool,
            at_definition: Cost,
            at_evictions: Cost,
        }
        let mut homes = SecondaryMap::<VReg, Home>::new();
        for block in self.blocks.values() {
            let cost = block.price.of(2, 2);
            for location in block.join.iter().flatten() {
                if let Location::Stack(StackPlace { area: Area::Spill(value), .. }) = *location {
                    homes[value].in_use = true;
                }
            }
            for &(step, _) in &block.steps {
                match step {
                    Step::Load(.., StackPlace { area: Area::Spill(value), .. }) => homes[value].in_use = true,
                    Step::Save { value, at_definition: true, .. } => homes[value].at_definition += cost,
                    Step::Save { value, .. } => homes[value].at_evictions += cost,
                    _ => {}
                }
            }
        }
        for block in self.blocks.values_mut() {
            block.steps.retain_mut(|(step, _)| {
                let Step::Save { value, reg, at_definition } = *step else { return true };
                let home = homes[value];
                let early = self.liveness.distant.contains(value) || home.at_definition <= home.at_evictions;
                *step = Step::Store(Width::D, reg, Reg::SP, Area::Spill(value).into());
                home.in_use && at_definition == early
            });
        }
        // A parameter's home is written on every edge to its block.
        let mut lives = SecondaryMap::<VReg, (Position, Position)>::new();
        homes
            .keys()
            .for_each(|value| lives[value] = (self.plan.lives[value].start, self.plan.lives[value].end));
        for &id in &self.cfg.order {
            let at = self.plan.end(id) - 1;
            for &param in
                self.function.blocks[id].edges.iter().flat_map(|edge| &self.function.blocks[edge.to].params)
            {
                lives[param] = (lives[param].0.min(at), lives[param].1.max(at));
            }
        }
        let in_use = homes.iter().filter(|(_, home)| home.in_use);
        let spills =
            in_use.map(|(value, _)| Spill { value, life: lives[value].0..=lives[value].1 }).collect();
        Allocated { blocks: self.blocks, spills }
    }
}
