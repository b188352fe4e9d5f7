//! Running blocks ahead of time on the values that happen to be constant.

use rustc_hash::FxHashMap;

use crate::{Block, Condition, Inst, Op, Operand, Value};

#[derive(Default)]
pub struct Constants(FxHashMap<Value, u64>);

impl Constants {
    pub fn get(&self, operand: Operand) -> Option<u64> {
        operand.word().or_else(|| self.0.get(&operand.value()?).copied())
    }

    /// Forgets everything but these arguments of the block.
    pub fn enter(&self, block: &Block, args: &[Operand]) -> Self {
        Self(
            block
                .params
                .iter()
                .zip(args)
                .filter_map(|(&param, &arg)| Some((param, self.get(arg)?)))
                .collect(),
        )
    }

    pub fn step(&mut self, inst: &Inst) {
        let arg = |index: usize| self.get(inst.args[index]);
        let result = match inst.op {
            Op::Binary(op) => arg(0).zip(arg(1)).map(|(a, b)| op.apply(a, b)),
            Op::Unary(op) => arg(0).map(|a| op.apply(a)),
            Op::Compare(relation) => arg(0).zip(arg(1)).map(|(a, b)| relation.holds(a, b).into()),
            _ => None,
        };
        self.0.extend(result.map(|word| (inst.results[0], word)));
    }

    pub fn decide(&self, condition: Condition) -> Option<bool> {
        Some(condition.relation.holds(self.get(condition.args[0])?, self.get(condition.args[1])?))
    }
}
