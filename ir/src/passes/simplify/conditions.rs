//! Simpler forms of a comparison.

use super::Simplifier;
use crate::Operand::Word;
use crate::{Binary, Condition, Op, Relation};

impl Simplifier<'_> {
    /// An equivalent condition or, as the error, the answer.
    pub(super) fn condition(&self, mut condition: Condition) -> Result<Condition, bool> {
        loop {
            if let Some(holds) = self.facts.decide(condition) {
                return Err(holds);
            }
            match self.restate(condition) {
                Some(simpler) => condition = simpler,
                None => return Ok(condition),
            }
        }
    }

    fn restate(&self, condition: Condition) -> Option<Condition> {
        let [a, b] = condition.args;
        let is = |relation, a, b| Some(Condition::new(relation, a, b));
        match (condition.relation, a, b) {
            (Relation::Ne | Relation::Geu | Relation::Ge, ..) => {
                self.restate(condition.negated()).map(Condition::negated)
            }
            // A test against zero needs no constant, and has a short branch.
            (Relation::Ltu, Word(0), _) => is(Relation::Ne, b, a),
            (Relation::Ltu, _, Word(1)) => is(Relation::Eq, a, Word(0)),
            (Relation::Lt, ..) if [a, b].iter().all(|&arg| self.facts.range(arg).is_non_negative()) => {
                is(Relation::Ltu, a, b)
            }
            (Relation::Eq, Word(_), _) => is(Relation::Eq, b, a),
            (Relation::Eq, _, Word(1)) if self.facts.range(a).max == 1 => is(Relation::Ne, a, Word(0)),
            (Relation::Eq, _, Word(constant)) => match self.facts.definition(a)? {
                (Op::Compare(relation), [x, y]) if constant == 0 => is(relation.negated(), x, y),
                (Op::Binary(Binary::Xor), [x, Word(mask)]) => is(Relation::Eq, x, Word(mask ^ constant)),
                (Op::Binary(Binary::Xor | Binary::Sub), [x, y]) if constant == 0 => is(Relation::Eq, x, y),
                _ => None,
            },
            _ => None,
        }
    }
}
