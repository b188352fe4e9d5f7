//! Instruction selection.
//!
//! Blocks and instructions are visited last first, so every use of a value is seen before its
//! definition. An operation that has been folded into its only user, or a carry that nothing reads,
//! is then never asked for and gets no code.

mod arithmetic;
mod combine;

use cellc_ir::cfg::Cfg;
use cellc_ir::{
    Binary, BlockId, Condition, FuncId, Function, Goal, Inst, Op, Operand, Program, Relation, Scalar, Site,
    Terminator, Value,
};
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::abi::{Place, WORD_REGISTERS};
use crate::constants::Constants;
use crate::isa::{Alu, Imm12, Reg, RegSet, Width};
use crate::layout::FAR_BASE;
use crate::machine::{self, Area, Constant, Displacement, Edge, Instruction, Kind, StackPlace, VReg};
use crate::price::Price;

pub fn select(
    program: &Program,
    function: &Function,
    cfg: &Cfg,
    constants: &Constants,
    goal: Goal,
    is_entry: bool,
) -> machine::Function {
    let mut selector = Selector::new(function, constants, goal);
    let link = selector.temporary();
    for &id in cfg.order.iter().rev() {
        selector.block(id, link);
        let blocks = &selector.output.blocks;
        let rejects = match &function.blocks[id].end {
            Terminator::Exit(code) => *code != 0,
            Terminator::Return(_) | Terminator::Unreachable => false,
            end => end.edges().iter().all(|edge| {
                cfg.position(edge.to) > cfg.position(id) && blocks[edge.to].price == Price::REJECTING
            }),
        };
        selector.output.blocks[id].price = match () {
            () if rejects => Price::REJECTING,
            () if program.is_cold(&function.blocks[id]) => Price::COLD,
            () => Price::new(goal, cfg.loop_depth(id)),
        };
    }
    if is_entry {
        selector.start_from_zeros()
    } else {
        selector.receive_arguments(link)
    }
    let zero = selector.constant(Constant::Word(0));
    combine::combine(&mut selector.output, cfg, zero, goal);
    selector.output
}

#[derive(Clone, Copy, Default)]
struct Facts<'a> {
    definition: Option<(BlockId, &'a Inst)>,
    uses: u32,
    /// How many of the uses are as the address of a load or a store.
    address_uses: u32,
    /// Whether an instruction selected so far reads it.
    needed: bool,
}

struct Selector<'a> {
    function: &'a Function,
    constants: &'a Constants,
    goal: Goal,
    facts: SecondaryMap<Value, Facts<'a>>,
    interned: FxHashMap<Constant, VReg>,
    output: machine::Function,
    block: BlockId,
    site: Site,
    /// The code for the IR instruction at hand, in order.
    pending: Vec<Instruction>,
}

pub fn vreg(value: Value) -> VReg {
    VReg::new(value.index())
}

impl<'a> Selector<'a> {
    fn new(function: &'a Function, constants: &'a Constants, goal: Goal) -> Self {
        let mut facts = SecondaryMap::<Value, Facts>::with_capacity(function.values.len());
        for (id, block) in &function.blocks {
            block.operands().filter_map(Operand::value).for_each(|value| facts[value].uses += 1);
            for inst in &block.insts {
                inst.results.iter().for_each(|&result| facts[result].definition = Some((id, inst)));
                if let (Op::Load { .. } | Op::Store { .. }, Some(&Operand::Value(base))) =
                    (inst.op, inst.args.first())
                {
                    facts[base].address_uses += 1;
                }
            }
        }
        let output = machine::Function {
            constants: function.values.keys().map(|_| None).collect(),
            ..Default::default()
        };
        let (block, site) = (Function::ENTRY, Site::CALLER);
        Self {
            function,
            constants,
            goal,
            facts,
            interned: FxHashMap::default(),
            output,
            block,
            site,
            pending: vec![],
        }
    }

    fn block(&mut self, id: BlockId, link: VReg) {
        let block = &self.function.blocks[id];
        (self.block, self.site) = (id, block.site);
        let mut insts = &block.insts[..];
        if let Some((callee, call)) = self.tail_call() {
            self.site = call.site;
            let uses: Vec<_> =
                [link].into_iter().chain(call.args.iter().map(|&arg| self.register(arg))).collect();
            self.push(Kind::TailCall(callee), &uses, &[]);
            insts = &insts[..insts.len() - 1];
        } else {
            self.terminator(&block.end, link);
        }
        let edge = |edge: &cellc_ir::Edge| Edge {
            to: edge.to,
            args: edge.args.iter().map(|&arg| self.register(arg)).collect(),
        };
        let edges = block.end.edges().iter().map(edge).collect();
        let mut code: Vec<_> = self.pending.drain(..).rev().collect();
        for inst in insts.iter().rev() {
            if !inst.op.is_pure() || inst.results.iter().any(|&result| self.facts[result].needed) {
                self.site = inst.site;
                self.instruction(inst);
                code.extend(self.pending.drain(..).rev());
            }
        }
        code.reverse();
        let params = block.params.iter().copied().map(vreg).collect();
        self.output.blocks[id] = machine::Block { params, insts: code, edges, price: Price::default() };
    }

    /// A last call whose results are returned as they are, and which needs nothing in this frame.
    fn tail_call(&self) -> Option<(FuncId, &'a Inst)> {
        let block = &self.function.blocks[self.block];
        let (call, Terminator::Return(results)) = (block.insts.last()?, &block.end) else { return None };
        let Op::Call(callee) = call.op else { return None };
        let forwards = results.iter().map(|result| result.value()).eq(call.results.iter().copied().map(Some));
        let in_registers = call.args.len().max(results.len()) <= WORD_REGISTERS;
        (forwards && in_registers && self.function.slots.is_empty()).then_some((callee, call))
    }

    fn terminator(&mut self, end: &Terminator, link: VReg) {
        match end {
            Terminator::Jump(_) => self.push(Kind::Jump, &[], &[]),
            Terminator::Branch(condition, _) => {
                let (relation, uses) = self.condition(*condition);
                self.push(Kind::Branch(relation), &uses, &[]);
            }
            Terminator::Return(results) => {
                let mut uses = self.send(results, Area::Incoming);
                uses.insert(0, link);
                self.push(Kind::Return, &uses, &[]);
            }
            Terminator::Exit(code) => self.push(Kind::Exit(*code), &[], &[]),
            Terminator::Unreachable => self.push(Kind::Unreachable, &[], &[]),
        }
    }

    fn instruction(&mut self, inst: &Inst) {
        let result = |index: usize| vreg(inst.results[index]);
        let args = &inst.args[..];
        match inst.op {
            Op::Binary(op) => self.binary(op, args[0], args[1], result(0)),
            Op::Unary(op) => self.unary(op, args[0], result(0)),
            Op::Compare(relation) => self.compare(relation, args[0], args[1], result(0)),
            Op::Offset if self.indexed_slot(inst.results[0].into()).is_some() => {
                let base = self.constant(Constant::StackPointer);
                self.add_to(base, args[1], result(0));
            }
            Op::Offset => self.binary(Binary::Add, args[0], args[1], result(0)),
            Op::AddCarry => self.add_carry(inst),
            Op::SubBorrow => self.sub_borrow(inst),
            Op::MulWide => self.mul_wide(inst),
            Op::Load { ty, offset } => {
                let (base, displacement) = self.address(args[0], offset.into());
                self.push(Kind::Load(width(ty, false), displacement), &[base], &[result(0)]);
            }
            Op::Store { ty, offset } => {
                let (base, displacement) = self.address(args[0], offset.into());
                let value = self.register(args[1]);
                self.push(Kind::Store(width(ty, true), displacement), &[value, base], &[]);
            }
            Op::Check { relation, code } => {
                let (relation, uses) = self.condition(Condition::new(relation, args[0], args[1]));
                self.push(Kind::Check(relation, code), &uses, &[]);
            }
            Op::Call(callee) => self.call(callee, inst),
            Op::Syscall(number) => {
                let mut uses = vec![self.constant(Constant::Word(number.into()))];
                uses.extend(args.iter().map(|&arg| self.register(arg)));
                let defs: Vec<_> = inst.results.iter().copied().map(vreg).collect();
                self.push(Kind::Syscall, &uses, &defs);
            }
            op => unreachable!("{op:?} is not an operation of the machine level"),
        }
    }

    fn call(&mut self, callee: FuncId, inst: &Inst) {
        if let Place::Stack(end) = Place::of_word(inst.args.len().max(inst.results.len())) {
            self.output.outgoing_bytes = self.output.outgoing_bytes.max(end);
        }
        let uses = self.send(&inst.args, Area::Outgoing);
        let defs: Vec<_> = inst.results.iter().take(WORD_REGISTERS).copied().map(vreg).collect();
        self.push(Kind::Call(callee), &uses, &defs);
        for (index, &result) in inst.results.iter().enumerate() {
            if let (Place::Stack(offset), true) = (Place::of_word(index), self.facts[result].needed) {
                self.load_word(Area::Outgoing, offset, vreg(result));
            }
        }
    }

    /// Stores the words that travel on the stack, and gives those that travel in registers.
    fn send(&mut self, words: &[Operand], area: Area) -> Vec<VReg> {
        let mut in_registers = vec![];
        for (index, &word) in words.iter().enumerate() {
            let value = self.register(word);
            match Place::of_word(index) {
                Place::Register(_) => in_registers.push(value),
                Place::Stack(offset) => {
                    let (base, displacement) = self.on_stack(area, offset.into());
                    self.push(Kind::Store(Width::D, displacement), &[value, base], &[]);
                }
            }
        }
        in_registers
    }

    fn load_word(&mut self, area: Area, offset: u32, to: VReg) {
        let (base, displacement) = self.on_stack(area, offset.into());
        self.push(Kind::Load(Width::D, displacement), &[base], &[to]);
    }

    /// The VM clears the registers before it starts a script. Making the frame may take one, and
    /// `exec` may leave an error code in `a0`.
    fn start_from_zeros(&mut self) {
        let zero = self.constant(Constant::Word(0));
        self.output.arrivals = (RegSet::GENERAL - FAR_BASE - Reg::A0).iter().map(|reg| (reg, zero)).collect();
    }

    fn receive_arguments(&mut self, link: VReg) {
        self.output.return_address = Some(link);
        let mut params = vec![link];
        self.output.arrivals.push((Reg::RA, link));
        // Results on the stack overwrite the arguments there.
        let overwritten = self.function.outputs.len() > WORD_REGISTERS;
        for (index, &param) in self.function.blocks[Function::ENTRY].params.iter().enumerate() {
            let value = vreg(param);
            match Place::of_word(index) {
                _ if !self.facts[param].needed => continue,
                Place::Register(index) => self.output.arrivals.push((Reg::argument(index.into()), value)),
                Place::Stack(offset) if overwritten => {
                    self.load_word(Area::Incoming, offset, value);
                    continue;
                }
                Place::Stack(offset) => _ = self.output.stack_arguments.insert(value, offset),
            }
            params.push(value);
        }
        let entry = &mut self.output.blocks[Function::ENTRY];
        entry.params = params;
        entry.insts.splice(..0, self.pending.drain(..));
    }

    /// A branch on a flag becomes a branch on what the flag says.
    fn condition(&mut self, condition: Condition) -> (Relation, [VReg; 2]) {
        let Condition { relation, args } = condition;
        let flag = match (relation, args) {
            (Relation::Eq | Relation::Ne, [flag, Operand::Word(0)]) => self.foldable(flag).zip(flag.value()),
            _ => None,
        };
        let meaning = flag.and_then(|(inst, flag)| match (inst.op, &inst.args[..]) {
            (Op::Compare(relation), &[a, b]) => Some(Condition::new(relation, a, b)),
            (Op::SubBorrow, &[a, b, Operand::Word(0)]) if flag == inst.results[1] => {
                Some(Condition::new(Relation::Ltu, a, b))
            }
            // A sum has wrapped if it is below either term. The first is often dead, and then replaced.
            (Op::AddCarry, &[a, b, Operand::Word(0)]) if flag == inst.results[1] => Some(Condition::new(
                Relation::Ltu,
                inst.results[0].into(),
                if b.word().is_some() { a } else { b },
            )),
            _ => None,
        });
        let condition = match meaning {
            Some(meaning) if relation == Relation::Eq => meaning.negated(),
            meaning => meaning.unwrap_or(condition),
        };
        (condition.relation, condition.args.map(|arg| self.register(arg)))
    }

    fn address(&mut self, pointer: Operand, offset: i64) -> (VReg, Displacement) {
        if let Some((area, start)) = self.indexed_slot(pointer) {
            return (
                self.register(pointer),
                Displacement::Stack(StackPlace { area, offset: start + offset }),
            );
        }
        if let Some([a, b]) = self.address_terms(pointer) {
            let folded = |fixed| Imm12::new((self.word(fixed)? as i64).checked_add(offset)?);
            if let Some((base, offset)) = folded(b).map(|sum| (a, sum)).or(folded(a).map(|sum| (b, sum))) {
                return (self.register(base), Displacement::Fixed(offset));
            }
        }
        if let Operand::Slot(slot, start) = pointer {
            return self.on_stack(Area::Slot(slot), i64::from(start) + offset);
        }
        let fixed = self.word(pointer);
        let (high, low) = Imm12::split(offset.wrapping_add(fixed.unwrap_or(0) as i64));
        let base = match fixed {
            Some(_) => self.constant(Constant::Word(high as u64)),
            None if high == 0 => self.register(pointer),
            None => {
                let base = self.temporary();
                self.alu(Alu::Add, pointer, Operand::Word(high as u64), base);
                base
            }
        };
        (base, Displacement::Fixed(low))
    }

    fn on_stack(&mut self, area: Area, offset: i64) -> (VReg, Displacement) {
        (self.constant(Constant::StackPointer), Displacement::Stack(StackPlace { area, offset }))
    }

    /// The operands of an `offset` whose result is only ever the address of an access.
    fn address_terms(&self, pointer: Operand) -> Option<[Operand; 2]> {
        let facts = self.facts[pointer.value()?];
        let (_, inst) = facts.definition.filter(|_| facts.uses == facts.address_uses)?;
        (inst.op == Op::Offset).then(|| [inst.args[0], inst.args[1]])
    }

    /// A pointer to an element of a slot is computed from `sp`, and its accesses add the slot's offset.
    fn indexed_slot(&self, pointer: Operand) -> Option<(Area, i64)> {
        let [Operand::Slot(slot, start), Operand::Value(_)] = self.address_terms(pointer)? else {
            return None;
        };
        Some((Area::Slot(slot), start.into()))
    }

    /// The definition of a value that only the instruction at hand uses, if it is in the same block.
    fn foldable(&self, operand: Operand) -> Option<&'a Inst> {
        let facts = self.facts[operand.value()?];
        facts.definition.filter(|&(block, _)| facts.uses == 1 && block == self.block).map(|(_, inst)| inst)
    }

    /// An operand whose number is known, as the addresses of constant data are.
    fn word(&self, operand: Operand) -> Option<u64> {
        match operand {
            Operand::Data(id, offset) => {
                Some((i64::from(self.constants.address(id)) + i64::from(offset)) as u64)
            }
            Operand::Arena(offset) => Some((i64::from(cellc_ir::arena::ADDRESS) + i64::from(offset)) as u64),
            _ => operand.word(),
        }
    }

    fn register(&mut self, operand: Operand) -> VReg {
        match operand {
            Operand::Value(value) => {
                self.facts[value].needed = true;
                vreg(value)
            }
            Operand::Slot(slot, offset) => self.constant(Constant::Address(slot, offset)),
            Operand::Data(..) | Operand::Arena(_) | Operand::Word(_) => {
                self.constant(Constant::Word(self.word(operand).expect("the operand is a number")))
            }
        }
    }

    fn constant(&mut self, constant: Constant) -> VReg {
        *self.interned.entry(constant).or_insert_with(|| self.output.constants.push(Some(constant)))
    }

    fn temporary(&mut self) -> VReg {
        self.output.constants.push(None)
    }

    fn push(&mut self, kind: Kind, uses: &[VReg], defs: &[VReg]) {
        self.pending.push(Instruction { kind, uses: uses.into(), defs: defs.into(), site: self.site });
    }
}

fn width(ty: Scalar, store: bool) -> Width {
    let (bits, signed) = match ty {
        Scalar::Int(int) => (int.bits, int.signed),
        Scalar::Bool => (8, false),
        Scalar::Pointer => (64, false),
    };
    match (bits, signed || store) {
        (8, true) => Width::B,
        (8, false) => Width::Bu,
        (16, true) => Width::H,
        (16, false) => Width::Hu,
        (32, true) => Width::W,
        (32, false) => Width::Wu,
        _ => Width::D,
    }
}
