//! Replaces a branch that only picks between two words by one instruction, where there is one.

use crate::{Binary, Builder, Condition, Function, Operand, Relation, Scalar, Terminator};

pub fn run(function: &mut Function) -> bool {
    let mut changed = false;
    for id in function.blocks.keys() {
        let block = &function.blocks[id];
        let Terminator::Branch(condition, [then, otherwise]) = &block.end else { continue };
        if then.to != otherwise.to {
            continue;
        }
        let (condition, to, site) = (*condition, then.to, block.site);
        let pairs = then.args.iter().zip(&otherwise.args).zip(&function.blocks[to].params);
        let picks = pairs.map(|((&a, &b), &param)| pick(condition, a, b, function.values[param]));
        let Some(picks) = picks.collect::<Option<Vec<_>>>() else { continue };
        let mut builder = Builder { function, block: id, site };
        let [a, b] = condition.args;
        let mut make = |pick| match pick {
            Pick::Same(operand) => operand,
            Pick::Flag(relation) => builder.compare(relation, a, b),
            Pick::Bound(op) => builder.binary(op, a, b),
        };
        let args: Vec<_> = picks.into_iter().map(&mut make).collect();
        builder.jump(to, &args);
        changed = true;
    }
    changed
}

enum Pick {
    Same(Operand),
    /// A comparison of the condition's operands.
    Flag(Relation),
    /// The lesser or the greater of them.
    Bound(Binary),
}

fn pick(condition: Condition, then: Operand, otherwise: Operand, ty: Scalar) -> Option<Pick> {
    let bounds = match condition.relation {
        Relation::Ltu => Some([Binary::Minu, Binary::Maxu]),
        Relation::Geu => Some([Binary::Maxu, Binary::Minu]),
        Relation::Lt => Some([Binary::Min, Binary::Max]),
        Relation::Ge => Some([Binary::Max, Binary::Min]),
        Relation::Eq | Relation::Ne => None,
    };
    match (then, otherwise) {
        _ if then == otherwise => Some(Pick::Same(then)),
        _ if ty == Scalar::Pointer => None,
        (Operand::Word(1), Operand::Word(0)) => Some(Pick::Flag(condition.relation)),
        (Operand::Word(0), Operand::Word(1)) => Some(Pick::Flag(condition.relation.negated())),
        _ if condition.args == [then, otherwise] => Some(Pick::Bound(bounds?[0])),
        _ if condition.args == [otherwise, then] => Some(Pick::Bound(bounds?[1])),
        _ => None,
    }
}
