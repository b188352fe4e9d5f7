//! From the typed level to words.
//!
//! Each value becomes its limbs, and each instruction straight-line code on them, so the blocks and
//! their edges stay as they are. This runs before the optimiser, which then needs to know only words.

mod arith;
mod limbs;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::smallvec;

use self::arith::Overflow;
use self::limbs::{Emitter, Limbs, ZERO};
use crate::cfg::Cfg;
use crate::{
    Builder, Condition, Conversion, FuncId, Function, Input, Inst, IntType, Level, Op, Operand, Program,
    Relation, Scalar, Terminator, Types, Value,
};

pub fn words(program: &mut Program) {
    let inputs = program.functions.values().map(|f| f.inputs.iter().map(|input| input.scalar()).collect());
    let inputs: PrimaryMap<FuncId, Vec<Scalar>> = inputs.collect();
    for function in program.functions.values_mut() {
        split_function(function, &program.types, &inputs);
    }
    program.level = Level::Words;
}

fn split_function(function: &mut Function, types: &Types, inputs: &PrimaryMap<FuncId, Vec<Scalar>>) {
    let order = Cfg::new(function).order;
    let mut used = SecondaryMap::new();
    for value in function.blocks.values().flat_map(|block| block.operands()).filter_map(Operand::value) {
        used[value] = true;
    }
    let old_types = std::mem::take(&mut function.values);
    let mut param_types = SecondaryMap::<_, Vec<Scalar>>::new();
    let out = Emitter::new(Builder::new(function, Function::ENTRY));
    let mut splitter = Splitter { out, types, inputs, old_types, used, limbs: SecondaryMap::new() };
    for &block in &order {
        let params = std::mem::take(&mut splitter.out.builder.function.blocks[block].params);
        param_types[block] = params.iter().map(|&param| splitter.old_types[param]).collect();
        splitter.out.builder.function.blocks[block].params = splitter.define(&params);
    }
    for &block in &order {
        let old = &mut splitter.out.builder.function.blocks[block];
        let (insts, mut end, site) = (std::mem::take(&mut old.insts), std::mem::take(&mut old.end), old.site);
        splitter.out.builder.block = block;
        for (index, inst) in insts.iter().enumerate() {
            splitter.out.builder.site = inst.site;
            splitter.inst(inst, insts.get(index + 1));
        }
        splitter.out.builder.site = site;
        match &mut end {
            Terminator::Branch(condition, _) => *condition = splitter.condition(*condition),
            Terminator::Return(values) => {
                *values = splitter.split_all(values, &splitter.out.builder.function.outputs);
            }
            _ => {}
        }
        for edge in end.edges_mut() {
            edge.args = splitter.split_all(&edge.args, &param_types[edge.to]);
        }
        splitter.out.builder.end(end);
    }
    let split_input = |&input: &Input| match input {
        Input::Value(scalar) => word_types(scalar).map(Input::Value).collect(),
        Input::Pointer { .. } => vec![input],
    };
    function.inputs = function.inputs.iter().flat_map(split_input).collect();
    function.outputs = function.outputs.iter().copied().flat_map(word_types).collect();
    if order.len() < function.blocks.len() {
        function.compact();
    }
}

fn word_types(scalar: Scalar) -> impl Iterator<Item = Scalar> {
    std::iter::repeat_n(if scalar == Scalar::Pointer { scalar } else { Scalar::WORD }, scalar.limbs())
}

/// The access that moves one limb of a value.
fn stored_limb(ty: Scalar) -> Scalar {
    match ty {
        Scalar::Bool => Scalar::Int(IntType::U8),
        Scalar::Int(int) if int.bits >= 64 => Scalar::WORD,
        narrow => narrow,
    }
}

struct Splitter<'a> {
    out: Emitter<'a>,
    types: &'a Types,
    /// Of every function, before splitting.
    inputs: &'a PrimaryMap<FuncId, Vec<Scalar>>,
    old_types: PrimaryMap<Value, Scalar>,
    used: SecondaryMap<Value, bool>,
    limbs: SecondaryMap<Value, Limbs>,
}

impl Splitter<'_> {
    /// Makes new values for the limbs of old ones.
    fn define(&mut self, old: &[Value]) -> Vec<Value> {
        let mut new = vec![];
        for &value in old {
            let first = new.len();
            new.extend(word_types(self.old_types[value]).map(|ty| self.out.builder.function.values.push(ty)));
            self.limbs[value] = new[first..].iter().map(|&limb| limb.into()).collect();
        }
        new
    }

    /// `count` matters only to a constant, which has no type of its own.
    fn split(&self, operand: Operand, count: usize) -> Limbs {
        match operand {
            Operand::Value(value) => self.limbs[value].clone(),
            _ => (0..count).map(|index| if index == 0 { operand } else { ZERO }).collect(),
        }
    }

    fn word(&self, operand: Operand) -> Operand {
        operand.value().map_or(operand, |value| self.limbs[value][0])
    }

    fn split_all(&self, operands: &[Operand], types: &[Scalar]) -> Vec<Operand> {
        operands.iter().zip(types).flat_map(|(&operand, ty)| self.split(operand, ty.limbs())).collect()
    }

    fn compared(&self, args: [Operand; 2]) -> [Limbs; 2] {
        let typed = args.iter().find_map(|arg| arg.value());
        args.map(|arg| self.split(arg, typed.map_or(1, |value| self.old_types[value].limbs())))
    }

    fn condition(&mut self, condition: Condition) -> Condition {
        let [a, b] = self.compared(condition.args);
        self.out.relate(condition.relation, &a, &b)
    }

    /// What becomes of an instruction's second result.
    fn overflow(&self, inst: &Inst, next: Option<&Inst>) -> Overflow {
        let Some(&flag) = inst.results.get(1).filter(|&&flag| self.used[flag]) else {
            return Overflow::Ignored;
        };
        let rejects = |next: &Inst| {
            matches!(next.op, Op::Check { relation: Relation::Eq, .. })
                && next.args[..] == [flag.into(), ZERO]
        };
        if next.is_some_and(rejects) { Overflow::Rejected } else { Overflow::Reported }
    }

    fn set_results(&mut self, inst: &Inst, (value, flag): (Limbs, Operand)) {
        for (&result, limbs) in inst.results.iter().zip([value, smallvec![flag]]) {
            self.limbs[result] = limbs;
        }
    }

    fn inst(&mut self, inst: &Inst, next: Option<&Inst>) {
        let args = &inst.args;
        match inst.op {
            Op::Arith(op, ty) => {
                let [a, b] = [args[0], args[1]].map(|arg| self.split(arg, ty.limbs()));
                let results = self.out.arith(op, ty, &a, &b, self.overflow(inst, next));
                self.set_results(inst, results);
            }
            Op::Cast(to) => {
                let from = match args[0].value().map(|value| self.old_types[value]) {
                    Some(Scalar::Int(int)) => int,
                    Some(_) => IntType::unsigned(1),
                    None => IntType::U64,
                };
                let results = self.out.cast(from, to, &self.split(args[0], 1), self.overflow(inst, next));
                self.set_results(inst, results);
            }
            Op::Join(_) => self.limbs[inst.results[0]] = args.iter().map(|&arg| self.word(arg)).collect(),
            Op::Compare(relation) => {
                let condition = self.condition(Condition::new(relation, args[0], args[1]));
                self.limbs[inst.results[0]] = smallvec![self.out.flag(condition)];
            }
            Op::Check { relation, code } => {
                let [a, b] = self.compared([args[0], args[1]]);
                self.out.check(relation, &a, &b, code);
            }
            Op::Load { ty, offset } => {
                let pointer = self.word(args[0]);
                let load = |offset| {
                    self.out.builder.value(Op::Load { ty: stored_limb(ty), offset }, &[pointer], Scalar::WORD)
                };
                self.limbs[inst.results[0]] = (offset..).step_by(8).take(ty.limbs()).map(load).collect();
            }
            Op::Store { ty, offset } => {
                let pointer = self.word(args[0]);
                for (limb, offset) in self.split(args[1], ty.limbs()).into_iter().zip((offset..).step_by(8)) {
                    self.out.builder.effect(Op::Store { ty: stored_limb(ty), offset }, &[pointer, limb]);
                }
            }
            Op::Convert { from, to } => {
                self.out.builder.function.converts(self.types, Conversion { from, to });
                let size = Operand::Word(self.types.size(to).into());
                self.out.builder.effect(Op::Copy { ty: to }, &[self.word(args[0]), self.word(args[1]), size]);
            }
            op => {
                let args = match op {
                    Op::Call(callee) => self.split_all(args, &self.inputs[callee]).into(),
                    _ => args.iter().map(|&arg| self.word(arg)).collect(),
                };
                let results = self.define(&inst.results).into();
                self.out.builder.push(Inst { op, args, results, site: inst.site });
            }
        }
    }
}

#[cfg(test)]
mod tests;
