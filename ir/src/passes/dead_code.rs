//! Removes the instructions and block parameters whose values nothing needs.

use cranelift_entity::SecondaryMap;

use crate::cfg::Cfg;
use crate::{Binary, BlockId, Function, Op, Operand, Value, ssa};

#[derive(Clone, Copy)]
enum Source {
    Param(BlockId, usize),
    Inst(BlockId, usize),
}

pub fn run(function: &mut Function) {
    let cfg = Cfg::new(function);
    let mut sources = SecondaryMap::<Value, Option<Source>>::with_capacity(function.values.len());
    let mut work: Vec<Operand> = vec![];
    for &id in &cfg.order {
        let block = &function.blocks[id];
        for (index, &param) in block.params.iter().enumerate() {
            sources[param] = Some(Source::Param(id, index));
        }
        for (index, inst) in block.insts.iter().enumerate() {
            inst.results.iter().for_each(|&result| sources[result] = Some(Source::Inst(id, index)));
            if inst.op.has_effect() {
                work.extend(&inst.args);
            }
        }
        work.extend(block.end.own_operands());
    }
    let mut needed = SecondaryMap::<Value, bool>::with_capacity(function.values.len());
    while let Some(operand) = work.pop() {
        let Some(value) = operand.value().filter(|&value| !needed[value]) else { continue };
        needed[value] = true;
        match sources[value] {
            Some(Source::Inst(block, index)) => work.extend(&function.blocks[block].insts[index].args),
            Some(Source::Param(block, index)) => {
                let edges =
                    cfg.predecessors(block).iter().flat_map(|&from| function.blocks[from].end.edges());
                work.extend(edges.filter(|edge| edge.to == block).map(|edge| edge.args[index]));
            }
            None => {}
        }
    }
    for &block in &cfg.order {
        function.blocks[block].insts.retain_mut(|inst| {
            // Half of a double result is often all that is wanted.
            let half = match (inst.op, &inst.results[..]) {
                (Op::MulWide, &[low, high]) if !needed[high] => Some((Binary::Mul, low)),
                (Op::MulWide, &[low, high]) if !needed[low] => Some((Binary::Mulhu, high)),
                (Op::AddCarry, &[sum, carry]) if !needed[carry] && inst.args[2] == Operand::Word(0) => {
                    Some((Binary::Add, sum))
                }
                (Op::SubBorrow, &[rest, borrow]) if !needed[borrow] && inst.args[2] == Operand::Word(0) => {
                    Some((Binary::Sub, rest))
                }
                _ => None,
            };
            if let Some((op, result)) = half {
                inst.op = Op::Binary(op);
                inst.args.truncate(2);
                inst.results = [result].into_iter().collect();
            }
            inst.op.has_effect() || inst.results.iter().any(|&result| needed[result])
        });
    }
    ssa::remove_params(function, &cfg, |param| !needed[param]);
}
