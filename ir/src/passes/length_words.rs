//! Drops the store to a syscall's length word where the word holds that number already: a load that
//! fails leaves it alone, and one whose size has been checked has written that size.

use cranelift_entity::SecondaryMap;

use crate::Operand::Word;
use crate::cfg::Cfg;
use crate::tx::Item;
use crate::{BlockId, Condition, Function, Inst, Op, Operand, Relation, Terminator};

/// What the length word holds, as long as nothing else has been written.
#[derive(Clone, Copy, Default)]
struct Held {
    word: Option<Operand>,
    now: Option<Operand>,
    /// The last load's status, and what the word held before it.
    if_failed: Option<(Operand, Operand)>,
}

pub fn run(function: &mut Function) {
    let cfg = Cfg::new(function);
    let mut starts = SecondaryMap::<BlockId, Held>::new();
    for &id in &cfg.order {
        let mut held = starts[id];
        let block = &mut function.blocks[id];
        block.insts.retain(|inst| held.step(inst));
        for (index, edge) in block.end.edges().iter().enumerate() {
            if cfg.predecessors(edge.to).len() == 1 {
                starts[edge.to] = held;
                if let Terminator::Branch(condition, _) = block.end {
                    starts[edge.to].assume(if index == 0 { condition } else { condition.negated() });
                }
            }
        }
    }
}

impl Held {
    /// Says whether the instruction is needed.
    fn step(&mut self, inst: &Inst) -> bool {
        match (inst.op, &inst.args[..]) {
            (Op::Store { ty, offset: 0 }, &[word @ Operand::Slot(..), value]) if ty.bytes() == 8 => {
                if (self.word, self.now) == (Some(word), Some(value)) {
                    return false;
                }
                *self = Self { word: Some(word), now: Some(value), if_failed: None };
            }
            (Op::Load { ty, offset: 0 }, &[word]) if self.word == Some(word) && ty.bytes() == 8 => {
                self.now = self.now.or(Some(inst.results[0].into()));
            }
            (Op::Syscall(number), &[_, word, ..])
                if self.word == Some(word) && Item::from_syscall(number.into(), 0).is_some() =>
            {
                self.if_failed = self.now.take().map(|before| (inst.results[0].into(), before));
            }
            (Op::Check { relation, .. }, &[a, b]) => self.assume(Condition::new(relation, a, b)),
            (op, _) if op.has_effect() => *self = Self::default(),
            _ => {}
        }
        true
    }

    fn assume(&mut self, condition: Condition) {
        match (condition.relation, condition.args, self.if_failed) {
            (Relation::Ne, [tested, Word(0)], Some((status, before))) if tested == status => {
                self.now = Some(before)
            }
            (Relation::Eq, [tested, size @ Word(_)], _) if self.now == Some(tested) => self.now = Some(size),
            _ => {}
        }
    }
}
