//! Mutants in which the IR and the code change together. The compiler's last IR is changed, and the back end
//! makes code for it and proves what it can. So only the rules on the IR itself can stop them.

use cellc_checker::ScriptKind;
use cellc_driver::{Options, Script};
use cellc_ir::{BlockId, FuncId, Function, Op, Operand, Program, Relation, Scalar, Terminator};
use cellc_riscv_emit::abi::Convention;
use cranelift_entity::SecondaryMap;
use fastrand::Rng;

use super::Mutant;
use super::contract::nearby;
use super::subject::Subject;

/// What the back end is given.
pub struct Lowered {
    program: Program,
    conventions: SecondaryMap<FuncId, Convention>,
    options: Options,
    kind: ScriptKind,
}

impl Lowered {
    pub fn new(script: &Script, options: Options, kind: ScriptKind) -> Self {
        let mut program = script.ir.clone();
        assert!(cellc_ir::optimise(&mut program, &options).is_ok());
        let conventions = cellc_riscv_emit::lower(&mut program, &options);
        cellc_riscv_emit::generate(&mut program, &conventions, &options, kind).unwrap();
        Self { program, conventions, options, kind }
    }
}

pub fn mutant(subject: &Subject, random: &mut Rng) -> Option<Mutant> {
    let Lowered { program, conventions, options, kind } = &subject.lowered;
    let mut program = program.clone();
    let function = random.choice(program.functions.values_mut())?;
    let change = format!("{} in `{}`", change(function, random)?, function.name);
    let output = cellc_riscv_emit::generate_unrepaired(&program, conventions, options, *kind).ok()?;
    let mut contract = subject.contract.clone();
    let made = serde_json::to_value(&output.contract).unwrap();
    made.as_object()?.iter().for_each(|(key, value)| contract[key] = value.clone());
    Some(Mutant { elf: output.elf, contract, change })
}

fn change(function: &mut Function, random: &mut Rng) -> Option<String> {
    let parameters =
        function.blocks[Function::ENTRY].params.iter().map(|&parameter| Operand::Value(parameter));
    let slots = function.slots.keys().map(|slot| Operand::Slot(slot, 0));
    let mut in_scope: Vec<_> = parameters.chain(slots).collect();
    let lines =
        function.blocks.iter().flat_map(|(id, block)| (0..=block.insts.len()).map(move |at| (id, at)));
    // Calls and returns are few among the lines, and have most of the rules.
    let crosses = |&(id, at): &(BlockId, usize)| match function.blocks[id].insts.get(at) {
        Some(inst) => matches!(inst.op, Op::Call(_)),
        None => matches!(function.blocks[id].end, Terminator::Return(_)),
    };
    let only_crossings = random.u8(..3) == 0;
    let (id, at) =
        random.choice(lines.filter(|line| !only_crossings || crosses(line)).collect::<Vec<_>>())?;
    let block = &mut function.blocks[id];
    in_scope.extend(
        block.insts[..at].iter().flat_map(|inst| &inst.results).map(|&result| Operand::Value(result)),
    );
    in_scope.extend(block.insts.get(at).into_iter().flat_map(|inst| &inst.args));

    let is_pointer = |operand: Operand| match operand {
        Operand::Value(value) => function.values[value] == Scalar::Pointer,
        _ => operand.word().is_none(),
    };
    // A pointer that crosses a call becomes one that the callee, or the caller, must not get.
    let crossing: Vec<_> = match block.insts.get_mut(at) {
        Some(inst) => inst.args.iter_mut().collect(),
        None => block.end.operands_mut().collect(),
    };
    let mut pointers: Vec<_> = crossing.into_iter().filter(|operand| is_pointer(**operand)).collect();
    random.shuffle(&mut pointers);
    if let (Some(pointer), true) = (pointers.pop(), only_crossings && random.bool()) {
        let own = || Some(Operand::Slot(random.choice(function.slots.keys())?, 0));
        *pointer = pointers.pop().map(|other| *other).or_else(own)?;
        return Some(format!("a pointer made {pointer} at line {at} of {id}"));
    }
    let replace = |operand: &mut Operand, random: &mut Rng| {
        let is_mixed_up = random.u8(..16) == 0;
        let alike =
            in_scope.iter().filter(|&&other| is_mixed_up || is_pointer(other) == is_pointer(*operand));
        *operand = match *operand {
            Operand::Word(word) if random.u8(..4) > 0 => Operand::Word(nearby(word, random)),
            Operand::Slot(..) | Operand::Data(..) if random.bool() => {
                operand.plus(nearby(0, random) as i64)?
            }
            _ => *random.choice(alike.collect::<Vec<_>>())?,
        };
        Some(format!("an operand made {operand}"))
    };
    let is_last = at + 1 >= block.insts.len();
    let what = match (block.insts.get_mut(at), &mut block.end, random.u8(..4)) {
        (None, Terminator::Branch(condition, _), 0) => relate(&mut condition.relation, random),
        (None, end, _) => replace(random.choice(end.operands_mut().collect::<Vec<_>>())?, random)?,
        (Some(inst), _, 0) if inst.results.is_empty() && !is_last => {
            format!("{:?} removed", block.insts.remove(at).op)
        }
        (Some(inst), _, way) => match &mut inst.op {
            Op::Check { relation, .. } | Op::Compare(relation) if way < 2 => relate(relation, random),
            Op::Load { offset, .. } | Op::Store { offset, .. } if way < 2 => {
                *offset = nearby(*offset as u64, random) as i32;
                format!("the offset made {offset}")
            }
            _ => replace(random.choice(inst.args.iter_mut())?, random)?,
        },
    };
    Some(format!("{what} at line {at} of {id}"))
}

fn relate(relation: &mut Relation, random: &mut Rng) -> String {
    use Relation::*;
    *relation = [Eq, Ne, Ltu, Geu, Lt, Ge][random.usize(..6)];
    format!("the relation made {relation}")
}
