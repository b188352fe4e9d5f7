//! Changes a function so that what could not be proved of it can be. It behaves as before.
//!
//! Bytes that are not shown to be written are cleared when the function starts. An access that is not
//! shown to be in bounds gets a check, for which a pointer of several origins takes its limits along. A
//! call whose arguments are not shown to lie apart is made in one arm for each way in which they can.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use cellc_checker::proving::{Atom, Gap, Linear, Point, Run, Shortfall};
use cellc_ir::{
    Access, BlockId, Builder, Function, Input, Op, Operand, Program, Scalar, SlotId, Value, arena,
};
use rustc_hash::FxHashMap;

use super::guard::Guard;
use super::shape::{Origin, Shape, atom, value};

/// What the compiler added to a function for the sake of its proof.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Repair {
    /// The owner of the buffer.
    Cleared(String),
    Guarded,
}

pub struct Mender<'a> {
    shape: &'a Shape<'a>,
    program: &'a Program,
    /// Those of parameters and of calls' results.
    extents: &'a [Run],
    function: Function,
    repairs: Vec<Repair>,
    /// The regions to clear.
    blank: BTreeSet<Atom>,
    /// For a block's parameter, the two new ones that hold its limits.
    limits: FxHashMap<Value, [Value; 2]>,
}

impl<'a> Mender<'a> {
    pub fn new(shape: &'a Shape<'a>, program: &'a Program, extents: &'a [Run]) -> Self {
        let (repairs, blank, limits) = Default::default();
        Self { shape, program, extents, function: shape.function.clone(), repairs, blank, limits }
    }

    /// Gives the new function, which may have `zero` in it.
    pub fn mend(mut self, gaps: &[(Point, Gap)], is_retry: bool) -> (Function, Vec<Repair>) {
        let (mut gaps, lines) = (Vec::from_iter(gaps), self.shape.lines());
        // From the end, so that positions stay as they are.
        let is_overlap = |gap: &Gap| matches!(gap, Gap::Overlap(_));
        gaps.sort_by_key(|(point, gap)| (Reverse(*point), is_overlap(gap)));
        // A call can move only once in a round, and only if nothing has been put before it.
        gaps.dedup_by(|later, kept| later.0 == kept.0 && is_overlap(&later.1));
        // Limits come first, while the blocks are still those of the shape.
        let mut guards = vec![];
        for (point, gap) in gaps {
            let (block, Some(position)) = lines[point.line] else { continue };
            let limits = match gap {
                Gap::Bytes(Shortfall { is_inside: false, limits: Some(limits), .. }) => Some(limits.clone()),
                Gap::Bytes(Shortfall { merged: Some(pointer), blank, .. })
                    if is_retry || blank.is_empty() =>
                {
                    value(*pointer).and_then(|pointer| self.carry_limits(pointer))
                }
                Gap::Bytes(shortfall) => {
                    self.blank.extend(&shortfall.blank);
                    continue;
                }
                _ => None,
            };
            guards.push((block, position, gap, limits));
        }
        for (block, position, gap, limits) in guards {
            let guarded = match (gap, limits) {
                (Gap::Overlap(runs), _) => self.guard(block, position).apart(runs, position),
                (Gap::Bytes(shortfall), Some(limits)) => {
                    self.confine(block, position, &shortfall.run, &limits)
                }
                _ => None,
            };
            self.repairs.extend(guarded.map(|()| Repair::Guarded));
        }
        self.clear();
        (self.function, self.repairs)
    }

    fn guard(&mut self, block: BlockId, position: usize) -> Guard<'_> {
        let own = &self.function.blocks[block];
        let site = own.insts.get(position).map_or(own.site, |inst| inst.site);
        Guard { shape: self.shape, builder: Builder { function: &mut self.function, block, site } }
    }

    fn confine(&mut self, block: BlockId, position: usize, run: &Run, limits: &Run) -> Option<()> {
        let mut guard = self.guard(block, position);
        let mut rest = guard.builder.function.blocks[block].insts.split_off(position);
        let start = guard.within(run, limits);
        if let (Some(start), Some(access)) = (start, rest.first_mut())
            && let Op::Load { offset, .. } | Op::Store { offset, .. } = &mut access.op
        {
            (access.args[0], *offset) = (start, 0);
        }
        self.function.blocks[block].insts.extend(rest);
        start.map(drop)
    }

    /// Gives a block's parameter, and all that lead to it, two more for the ends of what it points into.
    fn carry_limits(&mut self, pointer: Value) -> Option<Run> {
        let mut pending = vec![];
        let limits = self.limits_of(pointer.into(), &mut pending);
        while let Some(param) = pending.pop() {
            let block = self.shape.origin(param).0;
            let position = self.function.blocks[block].params.iter().position(|&other| other == param)?;
            self.function.blocks[block].params.splice(position + 1..position + 1, self.limits[&param]);
            for from in BTreeSet::from_iter(self.shape.cfg.predecessors(block).iter().copied()) {
                for side in 0..self.function.blocks[from].end.edges().len() {
                    let edge = &self.function.blocks[from].end.edges()[side];
                    if edge.to != block {
                        continue;
                    }
                    let run = self.limits_of(edge.args[position], &mut pending);
                    let mut guard = self.guard(from, usize::MAX);
                    let ends =
                        [&run.start, &run.end].map(|end| guard.address(end).unwrap_or(Operand::Word(0)));
                    self.function.blocks[from].end.edges_mut()[side]
                        .args
                        .splice(position + 1..position + 1, ends);
                }
            }
        }
        Some(limits)
    }

    fn limits_of(&mut self, mut pointer: Operand, pending: &mut Vec<Value>) -> Run {
        while let Some(Origin::Result(inst)) = pointer.value().map(|value| self.shape.origin(value).1)
            && inst.op == Op::Offset
        {
            pointer = inst.args[0];
        }
        let whole = |start: Operand, size: u64| {
            let start = self.shape.word(start);
            Run { end: start.plus(size), start }
        };
        let run = match pointer {
            Operand::Word(_) => whole(Operand::Word(0), 0),
            Operand::Slot(slot, _) => {
                whole(Operand::Slot(slot, 0), self.program.types.size(self.function.slots[slot].ty).into())
            }
            Operand::Data(data, _) => {
                whole(Operand::Data(data, 0), self.program.data[data].bytes.len() as u64)
            }
            Operand::Arena(_) => whole(Operand::Arena(0), arena::BYTES.into()),
            Operand::Value(value) => match self.extents.iter().find(|run| run.start == atom(value).into()) {
                Some(run) => run.clone(),
                None => {
                    let [start, end] = *self.limits.entry(value).or_insert_with(|| {
                        pending.push(value);
                        [(); 2].map(|()| self.function.values.push(Scalar::Pointer))
                    });
                    return Run { start: atom(start).into(), end: Linear::from(atom(end)) };
                }
            },
        };
        self.blank.extend(run.start.atoms());
        run
    }

    fn clear(&mut self) {
        let function = &mut self.function;
        let rest = std::mem::take(&mut function.blocks[Function::ENTRY].insts);
        for &region in &self.blank {
            let (start, size, owner) =
                match (region, value(region).map(|value| (value, self.shape.origin(value).1))) {
                    (Atom::Object(slot), _) => {
                        let (id, slot) = (SlotId::from_u32(slot), &function.slots[SlotId::from_u32(slot)]);
                        (Operand::Slot(id, 0), self.program.types.size(slot.ty), slot.owner.clone())
                    }
                    (_, Some((value, Origin::Parameter(position)))) => match function.inputs[position] {
                        Input::Pointer { access: Access::Fill, size: Some(size) } => {
                            (value.into(), size, "(result)".into())
                        }
                        _ => continue,
                    },
                    _ => continue,
                };
            Builder::new(function, Function::ENTRY).effect(Op::Zero, &[start, Operand::Word(size.into())]);
            self.repairs.push(Repair::Cleared(owner));
        }
        function.blocks[Function::ENTRY].insts.extend(rest);
    }
}
