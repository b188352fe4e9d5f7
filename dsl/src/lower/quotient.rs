//! Replaces a `mul_div` that is only compared by its checks and a test that needs no division.

use cellc_ir::{self as ir, Builder, Condition, FuncId, Op, Operand, Relation, Scalar, Terminator};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::tree::{FnId, Module, QuotientTests};

pub fn run(function: &mut ir::Function, module: &Module, ids: &SecondaryMap<FnId, Option<FuncId>>) {
    let lowered =
        |(&id, tests): (_, &QuotientTests<FnId>)| Some((ids[id]?, tests.try_map(|test| ids[test])?));
    let known: FxHashMap<_, _> = module.quotient_tests.iter().filter_map(lowered).collect();
    let call = |inst: &ir::Inst| match inst.op {
        Op::Call(callee) => {
            Some((Operand::from(*inst.results.first()?), (*known.get(&callee)?, inst.args.clone())))
        }
        _ => None,
    };
    let mut quotients: FxHashMap<_, _> = function.insts().filter_map(call).collect();
    if quotients.is_empty() {
        return;
    }
    // Each comparison multiplies again, so with a second use it is cheaper to divide.
    let mut uses = FxHashMap::<Operand, usize>::default();
    for operand in function.blocks.values().flat_map(ir::Block::operands) {
        *uses.entry(operand).or_default() += 1;
    }
    let compared = function.blocks.values().flat_map(|block| {
        let inside = block.insts.iter().filter_map(comparison);
        inside.chain(if let Terminator::Branch(condition, _) = block.end { Some(condition) } else { None })
    });
    let is_free = |operand: &Operand| quotients.contains_key(operand) && uses[operand] == 1;
    let chosen: Vec<_> = compared.filter_map(|condition| condition.args.into_iter().find(is_free)).collect();
    let mut quotients: FxHashMap<_, _> =
        chosen.iter().filter_map(|chosen| quotients.remove_entry(chosen)).collect();

    let mut restate = |builder: &mut Builder, condition: Condition| {
        let side = condition.args.iter().position(|arg| quotients.contains_key(arg))?;
        let (tests, mut args) = quotients.remove(&condition.args[side])?;
        args.push(condition.args[1 - side]);
        let test = match condition.relation {
            Relation::Eq | Relation::Ne => tests.equals,
            _ if side == 0 => tests.is_less,
            _ => tests.is_greater,
        };
        let holds = Condition::is_true(builder.value(Op::Call(test), &args, Scalar::Bool));
        Some(if matches!(condition.relation, Relation::Eq | Relation::Ltu) { holds } else { holds.negated() })
    };
    function.rewrite(|builder, inst| {
        if let (Op::Call(callee), &[result]) = (inst.op, &inst.results[..])
            && chosen.contains(&result.into())
        {
            (inst.op, inst.results) = (Op::Call(known[&callee].check), Default::default());
        } else if let Some(condition) = comparison(inst).and_then(|condition| restate(builder, condition))
            && let Op::Compare(relation) | Op::Check { relation, .. } = &mut inst.op
        {
            (*relation, inst.args) = (condition.relation, condition.args[..].into());
        }
        None
    });
    for block in function.blocks.keys() {
        if let Terminator::Branch(condition, edges) = function.blocks[block].end.clone() {
            let mut builder = Builder { site: function.blocks[block].site, function, block };
            if let Some(condition) = restate(&mut builder, condition) {
                builder.end(Terminator::Branch(condition, edges));
            }
        }
    }
}

fn comparison(inst: &ir::Inst) -> Option<Condition> {
    match inst.op {
        Op::Compare(relation) | Op::Check { relation, .. } => {
            Some(Condition::new(relation, inst.args[0], inst.args[1]))
        }
        _ => None,
    }
}
