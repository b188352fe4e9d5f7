//! A counter that its loop's test keeps from wrapping never goes back past its first value.

use super::Simplifier;
use crate::Operand::Word;
use crate::cfg::Cfg;
use crate::{Binary, BlockId, Condition, Op, Operand, Relation, Terminator};

impl Simplifier<'_> {
    pub(super) fn bound_counters(&mut self, head: BlockId, cfg: &Cfg) {
        let blocks = &self.function.blocks;
        let (Terminator::Branch(test, edges), [entry]) = (&blocks[head].end, &self.arrivals[head][..]) else {
            return;
        };
        let going_on = match edges.each_ref().map(|edge| cfg.in_loop(head, edge.to)) {
            [true, false] => *test,
            [false, true] => test.negated(),
            _ => return,
        };
        for (index, &param) in blocks[head].params.iter().enumerate() {
            let (counter, first) = (param.into(), blocks[entry.from].end.edges()[entry.edge].args[index]);
            let (step, bound) = match (going_on.relation, going_on.args) {
                (Relation::Ltu, [low, _]) if low == counter => (1, [counter, first]),
                (Relation::Ltu, [_, high]) | (Relation::Ne, [high, Word(0)]) if high == counter => {
                    (u64::MAX, [first, counter])
                }
                _ => continue,
            };
            let is_stepped = |next: Operand| {
                let mut insts = cfg.loop_blocks(head).iter().flat_map(|&block| &blocks[block].insts);
                next == counter
                    || insts.any(|inst| {
                        inst.op == Op::Binary(Binary::Add)
                            && next == inst.results[0].into()
                            && inst.args[..] == [counter, Word(step)]
                    })
            };
            let latches = cfg.predecessors(head).iter().filter(|&&from| cfg.in_loop(head, from));
            let mut back = latches.flat_map(|&from| blocks[from].end.edges()).filter(|edge| edge.to == head);
            if back.all(|edge| is_stepped(edge.args[index])) {
                self.facts.assume(Condition::new(Relation::Geu, bound[0], bound[1]));
            }
        }
    }
}
