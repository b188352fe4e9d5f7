//! Control flow: frames, blocks and calls.
//!
//! No function is active twice, so each instruction along each chain of calls is a *place* that
//! needs only one set of regions, which live again whenever the place is reached.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::memory::{Datum, Memory};
use super::{Fault, FaultKind};
use crate::tx::{EXEC, SPAWN, Transaction, WAIT};
use crate::{
    Access, BlockId, DataId, FuncId, Function, Inline, Input, Op, Operand, Program, SlotId, Terminator, Value,
};

/// The exit syscall.
const EXIT: u16 = 93;

pub enum Stop {
    Returned(Vec<Datum>),
    Exited(u8),
}

pub struct Frame<'a> {
    pub function: &'a Function,
    block: BlockId,
    position: usize,
    values: SecondaryMap<Value, Option<Datum>>,
    slots: PrimaryMap<SlotId, Datum>,
    /// The place of the call that made this frame.
    call: Option<usize>,
    /// The buffers of the reads that last until this frame returns.
    reads: Vec<usize>,
}

pub struct Machine<'a> {
    pub program: &'a Program,
    pub transaction: &'a dyn Transaction,
    pub memory: Memory,
    data: PrimaryMap<DataId, Datum>,
    arena: Datum,
    slots: FxHashMap<(FuncId, SlotId), usize>,
    /// A place is named by its region.
    places: FxHashMap<(Option<usize>, BlockId, usize), usize>,
    callers: Vec<Frame<'a>>,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program, transaction: &'a dyn Transaction) -> Self {
        let mut memory = Memory::default();
        let data = program.data.values().map(|data| {
            let region = memory.new_region();
            memory.renew(region, data.bytes.len(), &data.bytes, false)
        });
        let data = data.collect();
        let (slots, places) = Default::default();
        let size =
            if program.functions.values().any(Function::names_arena) { crate::arena::BYTES } else { 0 };
        let arena = memory.zeroed(size as usize);
        Self { program, transaction, memory, data, arena, slots, places, callers: vec![] }
    }

    pub fn run(&mut self, id: FuncId, args: Vec<Datum>, steps: u64) -> Result<Stop, Fault> {
        let mut frame = self.enter(id, args, None);
        for _ in 0..steps {
            if let Some(stop) = self.step(&mut frame).map_err(|kind| self.fault(&frame, kind))? {
                return Ok(stop);
            }
        }
        Err(self.fault(&frame, FaultKind::StepLimit))
    }

    fn fault(&self, frame: &Frame, kind: FaultKind) -> Fault {
        let block = &frame.function.blocks[frame.block];
        let line = match block.insts.get(frame.position) {
            Some(inst) => self.program.display_inst(frame.function, inst).to_string(),
            None => block.end.to_string(),
        };
        Fault { kind, place: format!("`{}`, {}, `{line}`", frame.function.name, frame.block) }
    }

    fn enter(&mut self, id: FuncId, mut args: Vec<Datum>, call: Option<usize>) -> Frame<'a> {
        let function = &self.program.functions[id];
        let slots = function.slots.iter().map(|(slot, own)| {
            let region = *self.slots.entry((id, slot)).or_insert_with(|| self.memory.new_region());
            self.memory.renew(region, self.program.types.size(own.ty) as usize, &[], true)
        });
        let (slots, values) = (slots.collect(), SecondaryMap::with_capacity(function.values.len()));
        for (arg, input) in args.iter_mut().zip(&function.inputs) {
            if matches!(input, Input::Pointer { access: Access::Read, .. }) {
                *arg = arg.read_only();
            }
        }
        let mut frame =
            Frame { function, block: Function::ENTRY, position: 0, values, slots, call, reads: vec![] };
        frame.go_to(Function::ENTRY, args);
        frame
    }

    fn place(&mut self, frame: &Frame) -> usize {
        *self
            .places
            .entry((frame.call, frame.block, frame.position))
            .or_insert_with(|| self.memory.new_region())
    }

    /// The buffer of the `Read` that is running.
    pub fn read_buffer(&mut self, frame: &mut Frame) -> usize {
        let region = self.place(frame);
        frame.keep_read(region);
        region
    }

    fn evaluate(&self, frame: &Frame, operands: &[Operand]) -> Vec<Datum> {
        let evaluate = |operand: &Operand| match *operand {
            Operand::Value(value) => {
                frame.values[value].expect("a verified value is defined before its uses")
            }
            Operand::Slot(slot, offset) => frame.slots[slot].plus(offset.into()),
            Operand::Data(data, offset) => self.data[data].plus(offset.into()),
            Operand::Arena(offset) => self.arena.plus(offset.into()),
            Operand::Word(word) => Datum::from_word(word),
        };
        operands.iter().map(evaluate).collect()
    }

    fn step(&mut self, frame: &mut Frame<'a>) -> Result<Option<Stop>, FaultKind> {
        let block = &frame.function.blocks[frame.block];
        let Some(inst) = block.insts.get(frame.position) else { return self.end_block(frame, &block.end) };
        let args = self.evaluate(frame, &inst.args);
        match (inst.op, &args[..]) {
            (Op::Call(callee), _) => {
                let place = self.place(frame);
                let callee = self.enter(callee, args, Some(place));
                self.callers.push(std::mem::replace(frame, callee));
            }
            (Op::Check { relation, code }, _) if !frame.holds(relation, &inst.args, &args)? => {
                return Ok(Some(Stop::Exited(code)));
            }
            (Op::Check { .. }, _) => frame.advance(vec![]),
            (Op::Syscall(EXIT), [code, ..]) => return Ok(Some(Stop::Exited(code.word()? as u8))),
            (Op::Launch(_) | Op::Syscall(EXEC | SPAWN | WAIT), _) => {
                let launched = match inst.op {
                    Op::Launch(kind) => self.launch(kind, &args),
                    Op::Syscall(number) => self.launch_syscall(number, &args),
                    _ => Err(FaultKind::Unreachable),
                };
                match launched? {
                    Ok(word) => frame.advance(vec![Datum::from_word(word)]),
                    Err(stop) => return Ok(Some(stop)),
                }
            }
            _ => {
                let results = self.operate(frame, inst, &args)?;
                frame.advance(results);
            }
        }
        Ok(None)
    }

    fn end_block(&mut self, frame: &mut Frame<'a>, end: &Terminator) -> Result<Option<Stop>, FaultKind> {
        let args = self.evaluate(frame, end.own_operands());
        let edge = match end {
            Terminator::Jump(edge) => edge,
            Terminator::Branch(test, edges) => {
                &edges[usize::from(!frame.holds(test.relation, &test.args, &args)?)]
            }
            Terminator::Exit(code) => return Ok(Some(Stop::Exited(*code))),
            Terminator::Unreachable => return Err(FaultKind::Unreachable),
            Terminator::Return(_) => {
                let Some(caller) = self.callers.pop() else { return Ok(Some(Stop::Returned(args))) };
                let callee = std::mem::replace(frame, caller);
                self.leave(callee, frame);
                frame.advance(args);
                return Ok(None);
            }
        };
        let args = self.evaluate(frame, &edge.args);
        frame.go_to(edge.to, args);
        Ok(None)
    }

    fn leave(&mut self, callee: Frame, caller: &mut Frame) {
        for slot in callee.slots.values() {
            if let Datum::Pointer(pointer) = slot {
                self.memory.end_life(pointer.region);
            }
        }
        for region in callee.reads {
            match callee.function.inline {
                Inline::Always => caller.keep_read(region),
                Inline::ByCost | Inline::Never | Inline::Cold => self.memory.end_life(region),
            }
        }
    }
}

impl Frame<'_> {
    fn keep_read(&mut self, region: usize) {
        if let Err(at) = self.reads.binary_search(&region) {
            self.reads.insert(at, region);
        }
    }

    fn bind(&mut self, values: &[Value], data: Vec<Datum>) {
        values.iter().zip(data).for_each(|(&value, datum)| self.values[value] = Some(datum));
    }

    fn go_to(&mut self, block: BlockId, args: Vec<Datum>) {
        (self.block, self.position) = (block, 0);
        self.bind(&self.function.blocks[block].params, args);
    }

    fn advance(&mut self, results: Vec<Datum>) {
        self.bind(&self.function.blocks[self.block].insts[self.position].results, results);
        self.position += 1;
    }
}
