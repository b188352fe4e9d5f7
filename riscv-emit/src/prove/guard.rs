//! Tests that never fail, and that tell the checker what it could not be shown.

use cellc_checker::proving::{Atom, LAST_END, Linear, Run};
use cellc_ir::{Binary, Block, Builder, Condition, Failure, Inst, Operand, Relation, Scalar, SlotId, Value};

use super::shape::Shape;

pub struct Guard<'a> {
    pub shape: &'a Shape<'a>,
    pub builder: Builder<'a>,
}

impl Guard<'_> {
    /// Checks that `run` lies within `limits`, and gives its start.
    pub fn within(&mut self, run: &Run, limits: &Run) -> Option<Operand> {
        let (low, high, start) =
            (self.address(&limits.start)?, self.address(&limits.end)?, self.address(&run.start)?);
        let length = &run.end - &run.start;
        self.at_most(low, start);
        // With these two, the end cannot wrap.
        self.at_most(start, high);
        for count in length.atoms() {
            let count = self.word(count)?;
            self.at_most(count, Operand::Word(LAST_END as u64));
        }
        let end = self.moved(start, &length)?;
        self.at_most(end, high);
        Some(start)
    }

    /// Puts the call at `position` behind tests that one run ends before the other starts, or is empty.
    pub fn apart(&mut self, [a, b]: &[Run; 2], position: usize) -> Option<()> {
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

    pub fn address(&mut self, sum: &Linear) -> Option<Operand> {
        let pointer = |atom| match atom {
            Atom::Object(slot) => Some(Operand::Slot(SlotId::from_u32(slot), 0)),
            Atom::Constant(position) => Some(Operand::Data(self.shape.data[position as usize], 0)),
            Atom::Arena => Some(Operand::Arena(0)),
            Atom::Value(value) => Some(Value::from_u32(value))
                .filter(|&value| self.builder.function.values[value] == Scalar::Pointer)
                .map(Into::into),
            _ => None,
        };
        let (atom, base) = sum.atoms().find_map(|atom| Some((atom, pointer(atom)?)))?;
        self.moved(base, &(sum - &atom.into()))
    }

    fn moved(&mut self, mut pointer: Operand, by: &Linear) -> Option<Operand> {
        for &(atom, count) in by.terms() {
            let mut bytes = self.word(atom)?;
            if count != 1 {
                bytes = self.builder.binary(Binary::Mul, bytes, Operand::Word(count as u64));
            }
            pointer = self.builder.offset(pointer, bytes);
        }
        Some(self.builder.offset(pointer, Operand::Word(by.constant as u64)))
    }

    fn word(&mut self, atom: Atom) -> Option<Operand> {
        match atom {
            Atom::Value(value) => Some(Value::from_u32(value).into()),
            Atom::Is(tag, number) => Some(self.builder.compare(
                Relation::Eq,
                Value::from_u32(tag).into(),
                Operand::Word(number.into()),
            )),
            _ => None,
        }
    }
}
