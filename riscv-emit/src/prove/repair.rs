//! Changes a function so that what could not be proved of it can be. It behaves as before.
//!
//! Bytes that are not shown to be written are cleared when the function starts. An access that is not
//! shown to be in bounds gets a check, which never fails. A call whose arguments are not shown to lie
//! apart is made in one arm for each way in which they can.

use std::collections::BTreeSet;

use cellc_checker::proving::{Atom, Gap, LAST_END, Linear, Point, Run, Shortfall};
use cellc_ir::{
    Binary, Block, Builder, Condition, Failure, Function, Input, Inst, Op, Operand, Relation, Scalar, SlotId,
    Types, Value,
};

use super::shape::{Origin, Shape, value};

/// What the compiler added to a function for the sake of its proof.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Repair {
    /// The owner of the buffer.
    Cleared(String),
    Guarded,
}

/// Gives the new function, which may have `zero` in it.
pub fn repair(shape: &Shape, types: &Types, gaps: &[(Point, Gap)], repairs: &mut Vec<Repair>) -> Function {
    let (mut function, lines) = (shape.function.clone(), shape.lines());
    let mut blank = BTreeSet::<Atom>::new();
    let mut gaps: Vec<_> = gaps.iter().collect();
    // From the end, so that positions stay as they are.
    gaps.sort_by_key(|gap| std::cmp::Reverse(gap.0));
    gaps.dedup_by_key(|gap| gap.0);
    for (point, gap) in gaps {
        if let (Gap::Overlap(runs), (block, Some(position))) = (gap, lines[point.line]) {
            let site = function.blocks[block].insts[position].site;
            let mut guard = Guard { shape, builder: Builder { function: &mut function, block, site } };
            repairs.extend(guard.apart(runs, position).map(|()| Repair::Guarded));
        }
        let Gap::Bytes(Shortfall { run, is_inside, limits, blank: regions, .. }) = gap else { continue };
        let (Some(limits), false, (block, Some(position))) = (limits, is_inside, lines[point.line]) else {
            blank.extend(regions);
            continue;
        };
        let mut rest = function.blocks[block].insts.split_off(position);
        let site = rest.first().map_or(function.blocks[block].site, |inst| inst.site);
        let mut guard = Guard { shape, builder: Builder { function: &mut function, block, site } };
        if let Some(start) = guard.within(run, limits) {
            repairs.push(Repair::Guarded);
            if let Some(access) = rest.first_mut()
                && let Op::Load { offset, .. } | Op::Store { offset, .. } = &mut access.op
            {
                (access.args[0], *offset) = (start, 0);
            }
        }
        function.blocks[block].insts.extend(rest);
    }

    let rest = std::mem::take(&mut function.blocks[Function::ENTRY].insts);
    for region in blank {
        let (start, size, owner) = match (region, value(region).map(|value| (value, shape.origin(value).1))) {
            (Atom::Object(slot), _) => {
                let (id, slot) = (SlotId::from_u32(slot), &function.slots[SlotId::from_u32(slot)]);
                (Operand::Slot(id, 0), types.size(slot.ty), slot.owner.clone())
            }
            (_, Some((value, Origin::Parameter(position)))) => match function.inputs[position] {
                Input::Pointer { size: Some(size), .. } => (value.into(), size, "(result)".into()),
                _ => continue,
            },
            _ => continue,
        };
        Builder::new(&mut function, Function::ENTRY).effect(Op::Zero, &[start, Operand::Word(size.into())]);
        repairs.push(Repair::Cleared(owner));
    }
    function.blocks[Function::ENTRY].insts.extend(rest);
    function
}

struct Guard<'a> {
    shape: &'a Shape<'a>,
    builder: Builder<'a>,
}

impl Guard<'_> {
    /// Checks that `run` lies within `limits`, and gives its start.
    fn within(&mut self, run: &Run, limits: &Run) -> Option<Operand> {
        let (low, high, start) =
            (self.address(&limits.start)?, self.address(&limits.end)?, self.address(&run.start)?);
        let length = &run.end - &run.start;
        self.at_most(low, start);
        // With these two, the end cannot wrap.
        self.at_most(start, high);
        for count in length.atoms() {
            self.at_most(word(count)?.into(), Operand::Word(LAST_END as u64));
        }
        let end = self.moved(start, &length)?;
        self.at_most(end, high);
        Some(start)
    }

    /// Puts the call at `position` behind tests that one run ends before the other starts, or is empty.
    fn apart(&mut self, [a, b]: &[Run; 2], position: usize) -> Option<()> {
        let first = self.builder.block;
        let mut rest = self.builder.function.blocks[first].insts.split_off(position);
        let ways =
            [(a, b), (b, a), (a, a), (b, b)].into_iter().filter(|(x, y)| y.start.above(&x.end).is_none());
        let test = |(x, y): (&Run, &Run)| Some([self.address(&x.end)?, self.address(&y.start)?]);
        let Some(tests) = ways.map(test).collect::<Option<Vec<_>>>().filter(|tests| !tests.is_empty()) else {
            self.builder.function.blocks[first].insts.extend(rest);
            return None;
        };
        let (call, after) = (rest.remove(0), self.builder.new_block(&[]));
        let function = &mut *self.builder.function;
        let types: Vec<_> = call.results.iter().map(|&result| function.values[result]).collect();
        let (end, site) = (std::mem::take(&mut function.blocks[first].end), function.blocks[first].site);
        function.blocks[after] =
            Block { params: call.results.to_vec(), insts: rest, end, site, ..Block::default() };
        for (index, &[low, high]) in tests.iter().enumerate() {
            let mut otherwise = None;
            if index + 1 < tests.len() {
                let [arm, next] = [(); 2].map(|()| self.builder.new_block(&[]));
                self.builder.branch(Condition::new(Relation::Geu, high, low), arm, next);
                (self.builder.block, otherwise) = (arm, Some(next));
            } else {
                self.at_most(low, high);
            }
            let results: Vec<_> = types.iter().map(|&ty| self.builder.function.values.push(ty)).collect();
            self.builder.push(Inst { results: results[..].into(), ..call.clone() });
            self.builder.jump(after, &results.into_iter().map(Operand::Value).collect::<Vec<_>>());
            self.builder.block = otherwise.unwrap_or(after);
        }
        Some(())
    }

    fn at_most(&mut self, low: Operand, high: Operand) {
        if low != high {
            self.builder.check(Condition::new(Relation::Geu, high, low), Failure::OutOfRange.code());
        }
    }

    fn address(&mut self, sum: &Linear) -> Option<Operand> {
        let pointer = |atom| match atom {
            Atom::Object(slot) => Some(Operand::Slot(SlotId::from_u32(slot), 0)),
            Atom::Constant(position) => Some(Operand::Data(self.shape.data[position as usize], 0)),
            Atom::Arena => Some(Operand::Arena(0)),
            _ => word(atom)
                .filter(|&value| self.shape.function.values[value] == Scalar::Pointer)
                .map(Into::into),
        };
        let (atom, base) = sum.atoms().find_map(|atom| Some((atom, pointer(atom)?)))?;
        self.moved(base, &(sum - &atom.into()))
    }

    fn moved(&mut self, mut pointer: Operand, by: &Linear) -> Option<Operand> {
        for &(atom, count) in by.terms() {
            let mut bytes = word(atom)?.into();
            if count != 1 {
                bytes = self.builder.binary(Binary::Mul, bytes, Operand::Word(count as u64));
            }
            pointer = self.builder.offset(pointer, bytes);
        }
        Some(self.builder.offset(pointer, Operand::Word(by.constant as u64)))
    }
}

/// The value that an atom is, if it is one.
fn word(atom: Atom) -> Option<Value> {
    value(atom).filter(|_| matches!(atom, Atom::Value(_)))
}
