//! Splits an addition or a subtraction whose carry out is only checked into two steps, each checked by
//! a branch. That is slower than the fused sequence, but a third shorter.

use cranelift_entity::SecondaryMap;

use crate::Operand::Word;
use crate::{Binary, Builder, Condition, Function, Op, Operand, Relation};

pub fn run(function: &mut Function) {
    let uses = function.use_counts();
    // Nothing may come between the two that could exit first.
    let mut codes = SecondaryMap::new();
    for pair in function.blocks.values().flat_map(|block| block.insts.windows(2)) {
        if let (Op::AddCarry | Op::SubBorrow, Some((condition, code))) = (pair[0].op, pair[1].check())
            && let [result, carry] = pair[0].results[..]
            && condition == Condition::new(Relation::Eq, carry.into(), Word(0))
            && pair[0].args[2] != Word(0)
            && uses[result] > 0
        {
            codes[result] = Some((code, pair[1].site));
        }
    }
    function.rewrite(|builder, inst| {
        let (code, site) = codes[*inst.results.first()?]?;
        builder.site = site;
        let step = |a, &b: &Operand| checked(builder, inst.op, a, b, code);
        Some(vec![inst.args[1..].iter().fold(inst.args[0], step), Word(0)])
    });
}

fn checked(builder: &mut Builder, op: Op, a: Operand, b: Operand, code: u8) -> Operand {
    if op == Op::SubBorrow {
        builder.check(Condition::new(Relation::Geu, a, b), code);
        return builder.binary(Binary::Sub, a, b);
    }
    let sum = builder.binary(Binary::Add, a, b);
    builder.check(Condition::new(Relation::Geu, sum, b), code);
    sum
}
