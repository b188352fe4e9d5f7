//! Which memory each instruction touches.
//!
//! Pointers are never stored or made from numbers, so following `offset`, block parameters and call
//! results finds everything that a pointer can reach. Buffers whose pointers meet form one *region*,
//! and different regions never overlap.

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::{SmallVec, smallvec};

use crate::cfg::Cfg;
use crate::{Access, BlockId, Function, Input, Inst, Op, Operand, Program, Scalar, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Region(usize);

impl Region {
    /// Constants, the transaction, and what the caller lends for reading.
    pub const READ_ONLY: Self = Self(0);
}

/// The nodes of [`Pointers::parents`] that follow the read-only region.
const ARENA: usize = 1;
const FIRST_SLOT: usize = 2;

/// A known distance from a slot's start or from a pointer value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Operand,
    pub offset: i64,
}

/// An instruction's use of one of its pointer operands.
#[derive(Clone, Debug)]
pub struct Touch {
    /// The operand's index.
    pub arg: usize,
    pub region: Region,
    pub at: Address,
    pub size: Option<u32>,
    pub reads: bool,
    pub writes: bool,
}

/// An instruction, with a time that rises along [`Cfg::order`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub block: BlockId,
    pub index: usize,
    pub time: usize,
}

impl Point {
    pub fn dominates(self, other: Self, cfg: &Cfg) -> bool {
        self.time < other.time && cfg.dominates(self.block, other.block)
    }
}

impl Touch {
    pub fn bytes(&self) -> Option<Range<i64>> {
        Some(self.at.offset..self.at.offset + i64::from(self.size?))
    }

    pub fn may_overlap(&self, other: &Self) -> bool {
        match (self.bytes(), other.bytes()) {
            _ if self.region != other.region => false,
            (Some(a), Some(b)) if self.at.base == other.at.base => a.start < b.end && b.start < a.end,
            _ => {
                !matches!((self.at.base, other.at.base), (Operand::Slot(a, _), Operand::Slot(b, _)) if a != b)
            }
        }
    }

    pub fn covers(&self, other: &Self) -> bool {
        let within = |(a, b): (Range<i64>, Range<i64>)| a.start <= b.start && b.end <= a.end;
        self.at.base == other.at.base && self.bytes().zip(other.bytes()).is_some_and(within)
    }
}

/// Regions and addresses of a function's pointers.
pub struct Pointers {
    /// Union-find over the read-only region, the arena, the slots, then the inputs.
    parents: Vec<usize>,
    sources: SecondaryMap<Value, Option<usize>>,
    addresses: SecondaryMap<Value, Option<Address>>,
}

impl Pointers {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let first_input = FIRST_SLOT + function.slots.len();
        let mut pointers = Self {
            parents: (0..first_input + function.inputs.len()).collect(),
            sources: SecondaryMap::new(),
            addresses: SecondaryMap::new(),
        };
        for (index, &param) in function.blocks[Function::ENTRY].params.iter().enumerate() {
            if let Input::Pointer { access: Access::Write | Access::Fill, .. } = function.inputs[index] {
                pointers.sources[param] = Some(first_input + index);
            }
        }
        let is_pointer = |value: &&Value| function.values[**value] == Scalar::Pointer;
        // A second pass carries on what only a back edge brings.
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in cfg.order.iter().map(|&block| &function.blocks[block]) {
                for inst in &block.insts {
                    for &result in inst.results.iter().filter(is_pointer) {
                        if let (Op::Offset, &[_, Operand::Word(bytes)]) = (inst.op, &inst.args[..]) {
                            let from = pointers.address(inst.args[0]);
                            let offset = i32::try_from(bytes as i64).ok().map(|b| from.offset + i64::from(b));
                            pointers.addresses[result] = offset.map(|offset| Address { offset, ..from });
                        }
                        for &arg in &inst.args {
                            pointers.flow(arg, result);
                        }
                        if function.uses_arena && matches!(inst.op, Op::Call(_)) {
                            pointers.flow(Operand::Arena(0), result);
                        }
                    }
                }
                for edge in block.end.edges() {
                    for (&arg, &param) in edge.args.iter().zip(&function.blocks[edge.to].params) {
                        changed |= pointers.flow(arg, param) && cfg.is_loop_head(edge.to);
                    }
                }
            }
        }
        for node in 0..pointers.parents.len() {
            pointers.parents[node] = pointers.root(node);
        }
        pointers
    }

    fn source(&self, pointer: Operand) -> Option<usize> {
        match pointer {
            Operand::Slot(slot, _) => Some(FIRST_SLOT + slot.index()),
            Operand::Arena(_) => Some(ARENA),
            Operand::Value(value) => self.sources[value],
            Operand::Data(..) | Operand::Word(_) => None,
        }
    }

    /// A pointer that may be writable memory or read-only memory counts as the writable one. Says
    /// whether `to` had no region before.
    fn flow(&mut self, from: Operand, to: Value) -> bool {
        let Some(source) = self.source(from) else { return false };
        let Some(other) = self.sources[to] else {
            self.sources[to] = Some(source);
            return true;
        };
        let (a, b) = (self.root(source), self.root(other));
        self.parents[a.max(b)] = a.min(b);
        false
    }

    /// Records a pointer that was made from another after the analysis.
    pub fn derive(&mut self, pointer: Value, from: Operand) {
        self.sources[pointer] = self.source(from);
    }

    fn root(&self, mut node: usize) -> usize {
        while self.parents[node] != node {
            node = self.parents[node];
        }
        node
    }

    pub fn region(&self, pointer: Operand) -> Region {
        self.source(pointer).map_or(Region::READ_ONLY, |node| Region(self.parents[node]))
    }

    pub fn address(&self, pointer: Operand) -> Address {
        match pointer {
            Operand::Slot(slot, offset) => Address { base: Operand::Slot(slot, 0), offset: offset.into() },
            Operand::Data(data, offset) => Address { base: Operand::Data(data, 0), offset: offset.into() },
            Operand::Arena(offset) => Address { base: Operand::Arena(0), offset: offset.into() },
            Operand::Value(value) => self.addresses[value].unwrap_or(Address { base: pointer, offset: 0 }),
            Operand::Word(_) => Address { base: pointer, offset: 0 },
        }
    }

    pub fn touches(&self, inst: &Inst, program: &Program) -> SmallVec<[Touch; 2]> {
        let touch = |arg: usize, offset: i32, size: Option<u32>, access: Access| {
            let start = self.address(inst.args[arg]);
            Touch {
                arg,
                region: self.region(inst.args[arg]),
                at: Address { offset: start.offset + i64::from(offset), ..start },
                size,
                reads: access != Access::Fill,
                writes: access != Access::Read,
            }
        };
        let range = |arg, access| {
            let size = inst.args[inst.args.len() - 1].word().and_then(|size| size.try_into().ok());
            touch(arg, 0, size, access)
        };
        match inst.op {
            Op::Load { ty, offset } => smallvec![touch(0, offset, Some(ty.bytes()), Access::Read)],
            Op::Store { ty, offset } => smallvec![touch(0, offset, Some(ty.bytes()), Access::Fill)],
            Op::Copy { .. } => smallvec![range(1, Access::Read), range(0, Access::Fill)],
            Op::Launch(_) => smallvec![range(1, Access::Read)],
            Op::Zero => smallvec![range(0, Access::Fill)],
            Op::Equal { .. } => smallvec![range(0, Access::Read), range(1, Access::Read)],
            Op::Call(callee) => {
                let callee = &program.functions[callee];
                // A pointer that comes back may lead anywhere in the buffers that went in.
                let bounded = !callee.outputs.contains(&Scalar::Pointer);
                let input = |(arg, input): (usize, &Input)| match *input {
                    Input::Pointer { access, size } => Some(touch(arg, 0, size.filter(|_| bounded), access)),
                    Input::Value(_) => None,
                };
                callee.inputs.iter().enumerate().filter_map(input).collect()
            }
            _ => smallvec![],
        }
    }

    /// A callee reaches the arena through no operand.
    fn arena_touch(&self, inst: &Inst, program: &Program) -> Option<Touch> {
        let (region, at) = (self.region(Operand::Arena(0)), self.address(Operand::Arena(0)));
        matches!(inst.op, Op::Call(callee) if program.functions[callee].uses_arena).then_some(Touch {
            arg: inst.args.len(),
            region,
            at,
            size: None,
            reads: true,
            writes: true,
        })
    }
}

/// Every touch of writable memory, by region and in order of time.
pub struct MemoryMap {
    pub pointers: Pointers,
    reads: Vec<Vec<(Point, Touch)>>,
    writes: Vec<Vec<(Point, Touch)>>,
    starts: SecondaryMap<BlockId, usize>,
}

impl MemoryMap {
    pub fn new(function: &Function, cfg: &Cfg, program: &Program) -> Self {
        let pointers = Pointers::new(function, cfg);
        let lists = vec![vec![]; pointers.parents.len()];
        let mut map = Self { pointers, reads: lists.clone(), writes: lists, starts: SecondaryMap::new() };
        let mut start = 0;
        for &block in &cfg.order {
            map.starts[block] = start;
            start += function.blocks[block].insts.len() + 1;
            for (index, inst) in function.blocks[block].insts.iter().enumerate() {
                let point = map.point(block, index);
                let hidden = map.pointers.arena_touch(inst, program);
                for touch in map.pointers.touches(inst, program).into_iter().chain(hidden) {
                    let Region(region @ 1..) = touch.region else { continue };
                    if touch.reads {
                        map.reads[region].push((point, touch.clone()));
                    }
                    if touch.writes {
                        map.writes[region].push((point, touch));
                    }
                }
            }
        }
        map
    }

    /// The terminator has the index after the last instruction's.
    pub fn point(&self, block: BlockId, index: usize) -> Point {
        Point { block, index, time: self.starts[block] + index }
    }

    pub fn reads(&self, region: Region) -> &[(Point, Touch)] {
        &self.reads[region.0]
    }

    pub fn writes(&self, region: Region) -> &[(Point, Touch)] {
        &self.writes[region.0]
    }

    /// The times of everything that can run between `first` and `then`, which it dominates, without
    /// `first` running again. `then` is included.
    pub fn between(&self, first: Point, then: Point, function: &Function, cfg: &Cfg) -> Range<usize> {
        let outermost =
            cfg.loops_around(then.block).take_while(|&head| !cfg.in_loop(head, first.block)).last();
        let last = outermost.and_then(|head| cfg.loop_blocks(head).last());
        let end = last.map_or(then, |&last| self.point(last, function.blocks[last].insts.len()));
        first.time + 1..end.time + 1
    }
}

/// The part of a list that falls in a range of times.
pub fn during(touches: &[(Point, Touch)], times: Range<usize>) -> &[(Point, Touch)] {
    let index = |time| touches.partition_point(|(point, _)| point.time < time);
    &touches[index(times.start)..index(times.end.max(times.start))]
}

/// How many touches a search looks at before it assumes the worst, so that passes stay linear.
pub const SEARCH_LIMIT: usize = 200;

pub fn may_overlap_any(touches: &[(Point, Touch)], touch: &Touch) -> bool {
    touches.len() > SEARCH_LIMIT || touches.iter().any(|(_, other)| other.may_overlap(touch))
}
