//! Scalar replacement: a small slot that is only touched at fixed offsets becomes SSA values.
//!
//! The slot is cut into *parts* of at most a word, each a variable that holds its bytes extended by
//! zeros. An access that does not match a part shifts and masks.

use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap};

use crate::{
    Binary, Builder, Function, Inst, Op, Operand, Piece, Relation, Scalar, SlotId, Types, Variable, ssa,
};

/// More than this would not fit in registers anyway.
const MOST_SLOT_BYTES: u32 = 512;
/// A longer copy or comparison is better done by a loop.
const MOST_BULK_BYTES: u64 = 160;

type Parts = SecondaryMap<SlotId, Option<Vec<(Range<u32>, Variable)>>>;

/// Considers the slots for which `wanted` holds.
pub fn run(function: &mut Function, types: &Types, wanted: impl Fn(SlotId) -> bool) -> bool {
    let mut variables = PrimaryMap::new();
    let mut parts = Parts::new();
    for (slot, accesses) in survey(function, types).iter_mut().filter(|(slot, _)| wanted(*slot)) {
        let Use::Fixed(accesses) = accesses else { continue };
        let cuts = cut(accesses, &types.pieces(function.slots[slot].ty));
        parts[slot] = Some(cuts.into_iter().map(|bytes| (bytes, variables.push(Scalar::WORD))).collect());
    }
    if parts.values().all(Option::is_none) {
        return false;
    }
    function.rewrite(|builder, inst| Rewriter { builder, parts: &parts }.replace(inst));
    ssa::construct(function, &variables);
    true
}

#[derive(Clone, Default)]
enum Use {
    #[default]
    None,
    /// The bytes of each load and store.
    Fixed(Vec<Range<u32>>),
    Other,
}

fn survey(function: &Function, types: &Types) -> SecondaryMap<SlotId, Use> {
    let mut uses = SecondaryMap::<SlotId, Use>::new();
    for block in function.blocks.values() {
        let inside = block.insts.iter().flat_map(|inst| inst.args.iter().map(move |&arg| (arg, Some(inst))));
        for (operand, inst) in inside.chain(block.end.operands().map(|operand| (operand, None))) {
            let Operand::Slot(slot, start) = operand else { continue };
            let size = types.size(function.slots[slot].ty);
            let bytes = inst.and_then(|inst| extent(inst, start)).filter(|bytes| bytes.end <= size);
            if let Use::None = uses[slot] {
                uses[slot] = Use::Fixed(vec![]);
            }
            match (&mut uses[slot], bytes.filter(|_| size <= MOST_SLOT_BYTES), inst.map(|inst| inst.op)) {
                (Use::Fixed(accesses), Some(bytes), Some(Op::Load { .. } | Op::Store { .. })) => {
                    accesses.push(bytes)
                }
                (_, Some(_), _) => {}
                (other, None, _) => *other = Use::Other,
            }
        }
    }
    uses
}

fn extent(inst: &Inst, start: i32) -> Option<Range<u32>> {
    let (offset, size) = match inst.op {
        Op::Load { ty, offset } | Op::Store { ty, offset } => (offset, ty.bytes()),
        Op::Zero => (0, inst.args[1].word()?.try_into().ok()?),
        Op::Copy { .. } | Op::Equal { .. } => {
            (0, inst.args[2].word().filter(|&n| n <= MOST_BULK_BYTES)? as u32)
        }
        _ => return None,
    };
    let start = u32::try_from(start.checked_add(offset)?).ok()?;
    Some(start..start.checked_add(size)?)
}

/// The widest accesses get parts of their own, and the type's layout cuts the rest.
fn cut(accesses: &mut Vec<Range<u32>>, pieces: &[Piece]) -> Vec<Range<u32>> {
    accesses.sort_by_key(|bytes| (std::cmp::Reverse(bytes.len()), bytes.start));
    accesses.dedup();
    let mut taken = [false; MOST_SLOT_BYTES as usize];
    let mut parts = vec![];
    for bytes in
        accesses.iter().cloned().chain(pieces.iter().map(|piece| piece.offset..piece.offset + piece.size))
    {
        let mut start = bytes.start;
        for run in taken[bytes.start as usize..bytes.end as usize].chunk_by_mut(|a, b| a == b) {
            let end = start + run.len() as u32;
            if !run[0] {
                run.fill(true);
                parts.push(start..end);
            }
            start = end;
        }
    }
    parts.sort_by_key(|bytes| bytes.start);
    parts
}

struct Rewriter<'a, 'f> {
    builder: &'a mut Builder<'f>,
    parts: &'a Parts,
}

impl<'a> Rewriter<'a, '_> {
    fn replace(&mut self, inst: &Inst) -> Option<Vec<Operand>> {
        let promoted = *inst.args.iter().find(|&&arg| self.parts_at(arg, 0, 0).is_some())?;
        let runs = |this: &Self| {
            let size = inst.args[inst.args.len() - 1].word().unwrap_or(0) as u32;
            let overlaps = this.parts_at(promoted, 0, size).into_iter().flatten();
            overlaps.map(|o| Piece { offset: o.in_access, size: o.size, signed: false }).collect::<Vec<_>>()
        };
        let scalar =
            |ty: Scalar, offset: i32| Piece { offset: offset as u32, size: ty.bytes(), signed: false };
        match inst.op {
            Op::Load { ty, offset } => {
                let word = self.read(promoted, scalar(ty, offset));
                return Some(vec![self.builder.extend(word, ty)]);
            }
            Op::Store { ty, offset } => self.write(promoted, scalar(ty, offset), inst.args[1]),
            Op::Zero => runs(self).into_iter().for_each(|run| self.write(promoted, run, Operand::Word(0))),
            Op::Copy { .. } => {
                for run in runs(self) {
                    let word = self.read(inst.args[1], run);
                    self.write(inst.args[0], run, word);
                }
            }
            _ => {
                let mut difference = Operand::Word(0);
                for run in runs(self) {
                    let (a, b) = (self.read(inst.args[0], run), self.read(inst.args[1], run));
                    let bits = self.builder.binary(Binary::Xor, a, b);
                    difference = self.builder.binary(Binary::Or, difference, bits);
                }
                return Some(vec![self.builder.compare(Relation::Eq, difference, Operand::Word(0))]);
            }
        }
        Some(vec![])
    }

    /// The parts that hold `size` bytes, `offset` after `pointer`, if that is in a promoted slot.
    fn parts_at(
        &self,
        pointer: Operand,
        offset: u32,
        size: u32,
    ) -> Option<impl Iterator<Item = Overlap> + use<'a>> {
        let Operand::Slot(slot, base) = pointer else { return None };
        let start = offset.wrapping_add(base as u32);
        let parts = self.parts[slot].as_ref()?;
        let first = parts.partition_point(|(bytes, _)| bytes.end <= start);
        let overlapping =
            parts[first..].iter().take_while(move |(bytes, _)| size > 0 && bytes.start < start + size);
        Some(overlapping.map(move |(bytes, variable)| {
            let from = bytes.start.max(start);
            let shared = bytes.end.min(start + size) - from;
            let is_whole = shared as usize == bytes.len();
            Overlap {
                variable: *variable,
                in_part: from - bytes.start,
                in_access: from - start,
                size: shared,
                is_whole,
            }
        }))
    }

    fn read(&mut self, pointer: Operand, piece: Piece) -> Operand {
        let Some(overlaps) = self.parts_at(pointer, piece.offset, piece.size) else {
            return self.builder.load_piece(pointer, piece);
        };
        let mut word = None;
        for overlap in overlaps {
            let part = self.builder.value(Op::Get(overlap.variable), &[], Scalar::WORD);
            let bits = if overlap.is_whole { part } else { self.field(part, overlap.in_part, overlap.size) };
            let bits = self.shift(Binary::Shl, bits, overlap.in_access);
            word = Some(word.map_or(bits, |low| self.builder.binary(Binary::Or, low, bits)));
        }
        word.unwrap_or(Operand::Word(0))
    }

    fn write(&mut self, pointer: Operand, piece: Piece, word: Operand) {
        let Some(overlaps) = self.parts_at(pointer, piece.offset, piece.size) else {
            return self.builder.store_piece(pointer, piece, word);
        };
        for overlap in overlaps {
            let mut bits = self.field(word, overlap.in_access, overlap.size);
            if !overlap.is_whole {
                let old = self.builder.value(Op::Get(overlap.variable), &[], Scalar::WORD);
                let others = Operand::Word(!(low_bytes(overlap.size) << (8 * overlap.in_part)));
                let kept = self.builder.binary(Binary::And, old, others);
                let placed = self.shift(Binary::Shl, bits, overlap.in_part);
                bits = self.builder.binary(Binary::Or, kept, placed);
            }
            self.builder.effect(Op::Set(overlap.variable), &[bits]);
        }
    }

    fn field(&mut self, word: Operand, offset: u32, size: u32) -> Operand {
        let low = self.shift(Binary::Shr, word, offset);
        if offset + size == 8 {
            low
        } else {
            self.builder.binary(Binary::And, low, Operand::Word(low_bytes(size)))
        }
    }

    fn shift(&mut self, direction: Binary, word: Operand, bytes: u32) -> Operand {
        if bytes == 0 {
            word
        } else {
            self.builder.binary(direction, word, Operand::Word(8 * u64::from(bytes)))
        }
    }
}

/// The bytes that a part and an access share.
struct Overlap {
    variable: Variable,
    in_part: u32,
    in_access: u32,
    size: u32,
    is_whole: bool,
}

fn low_bytes(count: u32) -> u64 {
    u64::MAX >> (64 - 8 * count)
}
