//! When each slot holds something that may yet be read.
//!
//! A life is a run of positions in the order of the blocks, where every edge but a loop's back edge
//! leads forward. It covers all accesses, by name or through any pointer that may come from the slot.
//! A loop may carry bytes from one turn to the next, so a life that meets a loop covers all of it,
//! unless each turn writes the whole slot before it does anything else with it.

use std::ops::RangeInclusive;

use cellc_ir::cfg::Cfg;
use cellc_ir::{Access, BlockId, Function, Input, Inst, Op, Operand, Program, Scalar, SlotId};
use cranelift_entity::{EntityRef, SecondaryMap};

use crate::sets::DisjointSets;

#[derive(Clone, Copy)]
struct Point {
    position: u32,
    block: BlockId,
}

/// A group of accesses.
#[derive(Clone, Copy)]
struct Reach {
    first: Point,
    last: Point,
    /// Whether the first one's block dominates all the others'.
    dominated: bool,
}

impl Reach {
    fn join(this: Option<Self>, other: Option<Self>, cfg: &Cfg) -> Option<Self> {
        let (Some(a), Some(b)) = (this, other) else { return this.or(other) };
        let (a, b) = if a.first.position <= b.first.position { (a, b) } else { (b, a) };
        let last = if a.last.position >= b.last.position { a.last } else { b.last };
        let dominated = a.dominated && b.dominated && cfg.dominates(a.first.block, b.first.block);
        Some(Self { first: a.first, last, dominated })
    }
}

/// The accesses that name a slot.
#[derive(Clone, Default)]
struct Named {
    reach: Option<Reach>,
    /// What the first of them write, as long as they are writes in one block.
    written: Vec<(i64, i64)>,
    /// The position of the last of those, once another kind of access has come.
    writes_end: u32,
    closed: bool,
}

pub fn lives(
    program: &Program,
    function: &Function,
    cfg: &Cfg,
) -> SecondaryMap<SlotId, Option<RangeInclusive<u32>>> {
    let node = |operand| match operand {
        Operand::Slot(slot, _) => Some(slot.index()),
        Operand::Value(value) if function.values[value] == Scalar::Pointer => {
            Some(function.slots.len() + value.index())
        }
        _ => None,
    };
    let mut origins = origins(function, node);
    let mut named = SecondaryMap::<SlotId, Named>::new();
    let mut indirect = vec![None; function.slots.len() + function.values.len()];
    let (mut spans, mut position) = (SecondaryMap::<BlockId, (u32, u32)>::new(), 0);
    for &block in &cfg.order {
        let start = position;
        for inst in function.blocks[block].insts.iter().filter(|inst| !inst.op.is_pure()) {
            position += 1;
            let point = Point { position, block };
            let here = Some(Reach { first: point, last: point, dominated: true });
            for (index, &arg) in inst.args.iter().enumerate() {
                if let Operand::Slot(slot, offset) = arg {
                    let named = &mut named[slot];
                    named.reach = Reach::join(named.reach, here, cfg);
                    named.closed |= named.reach.is_some_and(|reach| reach.first.block != block);
                    match written_bytes(program, inst, index).filter(|_| !named.closed) {
                        Some((start, size)) => {
                            named.written.push((i64::from(offset) + start, size));
                            named.writes_end = position;
                        }
                        None => named.closed = true,
                    }
                } else if let Some(node) = node(arg) {
                    let origin = origins.find(node);
                    indirect[origin] = Reach::join(indirect[origin], here, cfg);
                }
            }
        }
        position += 1;
        spans[block] = (start + 1, position);
    }

    let loop_span =
        |head| (spans[head].0, spans[*cfg.loop_blocks(head).last().expect("a loop has a head")].1);
    let mut lives = SecondaryMap::new();
    for (id, slot) in &function.slots {
        let (named, indirect) = (&mut named[id], indirect[origins.find(id.index())]);
        let Some(Reach { first, last, dominated }) = Reach::join(named.reach, indirect, cfg) else {
            continue;
        };
        let starts_afresh = dominated
            && indirect.is_none_or(|reach| reach.first.position > named.writes_end)
            && covers(&mut named.written, program.types.size(slot.ty));
        let carries = |&head: &BlockId| !(starts_afresh && cfg.in_loop(head, first.block));
        let outermost = |block| cfg.loops_around(block).take_while(carries).last().map(loop_span);
        let start = outermost(first.block).map_or(first.position, |span| span.0);
        lives[id] = Some(start..=outermost(last.block).map_or(last.position, |span| span.1));
    }
    lives
}

/// Puts each pointer in one set with all that it may come from.
fn origins(function: &Function, node: impl Fn(Operand) -> Option<usize>) -> DisjointSets {
    let mut sets = DisjointSets::new(function.slots.len() + function.values.len());
    let mut link = |from, to: cellc_ir::Value| {
        if let (Some(from), Some(to)) = (node(from), node(to.into())) {
            sets.unite(from, to);
        }
    };
    for block in function.blocks.values() {
        for inst in block.insts.iter().filter(|inst| matches!(inst.op, Op::Offset | Op::Call(_))) {
            let mut pointers =
                inst.results.iter().copied().filter(|&result| function.values[result] == Scalar::Pointer);
            if let Some(first) = pointers.next() {
                inst.args
                    .iter()
                    .copied()
                    .chain(pointers.map(Operand::Value))
                    .for_each(|other| link(other, first));
            }
        }
        for edge in block.end.edges() {
            edge.args
                .iter()
                .zip(&function.blocks[edge.to].params)
                .for_each(|(&arg, &param)| link(arg, param));
        }
    }
    sets
}

/// The start and size of what is sure to be written, and not first read, through an operand.
fn written_bytes(program: &Program, inst: &Inst, operand: usize) -> Option<(i64, i64)> {
    match inst.op {
        Op::Store { ty: Scalar::Int(int), offset } => Some((offset.into(), int.bytes().into())),
        Op::Store { ty: Scalar::Bool, offset } => Some((offset.into(), 1)),
        Op::Call(callee) => match program.functions[callee].inputs[operand] {
            Input::Pointer { access: Access::Fill, size } => Some((0, size?.into())),
            _ => None,
        },
        _ => None,
    }
}

fn covers(ranges: &mut [(i64, i64)], size: u32) -> bool {
    ranges.sort_unstable();
    let end =
        ranges.iter().fold(0, |end, &(start, size)| if start <= end { end.max(start + size) } else { end });
    end >= size.into()
}
