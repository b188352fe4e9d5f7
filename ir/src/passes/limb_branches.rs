//! Turns a test of a wide comparison into branches on its limbs, the highest first. That takes less
//! than half the bytes of a chain of borrows, and mostly ends at the first limb.

use cranelift_entity::SecondaryMap;

use crate::Operand::Word;
use crate::{Builder, Condition, Edge, Function, Op, Operand, Relation, Terminator, Value};

pub fn run(function: &mut Function) -> bool {
    if !function.insts().any(|inst| inst.op == Op::SubBorrow) {
        return false;
    }
    let links = links(function);
    let mut changed = false;
    function.rewrite(|builder, inst| {
        let (condition, code) = inst.check()?;
        let (flag, if_less) = tested(condition, &links)?;
        let (passed, failed) = (builder.new_block(&[]), builder.new_block(&[]));
        let failure = &mut builder.function.blocks[failed];
        (failure.end, failure.site) = (Terminator::Exit(code), builder.site);
        let edges = if if_less { [passed, failed] } else { [failed, passed] };
        branch(builder, flag, edges.map(Edge::from), &links);
        builder.block = passed;
        changed = true;
        Some(vec![])
    });
    for block in function.blocks.keys() {
        let Terminator::Branch(condition, edges) = &function.blocks[block].end else { continue };
        let Some((flag, if_less)) = tested(*condition, &links) else { continue };
        let edges = [!if_less, if_less].map(|index| edges[usize::from(index)].clone());
        let mut builder = Builder { site: function.blocks[block].site, function, block };
        branch(&mut builder, flag, edges, &links);
        changed = true;
    }
    changed
}

/// A flag that says `a < b + below`, and has one use.
#[derive(Clone, Copy)]
struct Link {
    a: Operand,
    b: Operand,
    below: Operand,
}

type Links = SecondaryMap<Value, Option<Link>>;

fn links(function: &Function) -> Links {
    let uses = function.use_counts();
    let mut links = Links::new();
    for inst in function.insts() {
        let (flag, link) = match (inst.op, &inst.args[..], &inst.results[..]) {
            (Op::Compare(Relation::Ltu), &[a, b], &[flag]) => (flag, Link { a, b, below: Word(0) }),
            (Op::SubBorrow, &[a, b, below], &[difference, flag]) if uses[difference] == 0 => {
                (flag, Link { a, b, below })
            }
            _ => continue,
        };
        links[flag] = (uses[flag] == 1).then_some(link);
    }
    links
}

/// The wide comparison that a condition tests, and whether the condition holds if that does.
fn tested(condition: Condition, links: &Links) -> Option<(Operand, bool)> {
    let (Relation::Eq | Relation::Ne, [flag, Word(0)]) = (condition.relation, condition.args) else {
        return None;
    };
    (links[flag.value()?]?.below != Word(0)).then_some((flag, condition.relation == Relation::Ne))
}

fn branch(builder: &mut Builder, mut flag: Operand, edges: [Edge; 2], links: &Links) {
    // An edge's arguments are passed once, and not at each limb.
    let [less, other] = edges.map(|edge| {
        let block = builder.new_block(&[]);
        builder.function.blocks[block].end = Terminator::Jump(edge);
        block
    });
    while let Some(Link { a, b, below }) = flag.value().and_then(|flag| links[flag]) {
        if below == Word(0) {
            return builder.branch(Condition::new(Relation::Ltu, a, b), less, other);
        }
        for (args, to) in [([a, b], less), ([b, a], other)] {
            let next = builder.new_block(&[]);
            builder.branch(Condition { relation: Relation::Ltu, args }, to, next);
            builder.block = next;
        }
        flag = below;
    }
    builder.branch(Condition::is_true(flag), less, other);
}
