//! The term of each value of the IR.

use crate::contract::ir::{Operand, Pure, Value};
use crate::contract::{Contract, Function};
use crate::register::Register;
use crate::term::{Atom, Term, Terms};
use crate::word::{Binary, Relation};

/// A definition dominates its uses, so a walk sets each value before it reads it.
pub struct Values<'a> {
    contract: &'a Contract,
    function: &'a Function,
    terms: Vec<Term>,
    /// Of the objects whose address has been taken, the one that starts lowest.
    pub lowest_object: Option<usize>,
}

impl<'a> Values<'a> {
    pub fn new(contract: &'a Contract, function: &'a Function) -> Self {
        Self {
            contract,
            function,
            terms: vec![Term::UNKNOWN; function.body.numbers.len()],
            lowest_object: None,
        }
    }

    pub fn set(&mut self, value: Value, term: Term) {
        self.terms[value.0] = term;
    }

    /// Makes `value` an atom.
    pub fn fresh(&mut self, terms: &mut Terms, value: Value) -> Term {
        self.set(value, terms.atom(Atom::Value(self.function.body.numbers[value.0])));
        self.terms[value.0]
    }

    pub fn get(&mut self, terms: &mut Terms, operand: Operand) -> Term {
        match operand {
            Operand::Value(value) => self.terms[value.0],
            Operand::Integer(value) => terms.constant(value),
            Operand::Constant { constant, offset } => {
                terms.constant(self.contract.constants[constant].address.wrapping_add(offset))
            }
            Operand::Arena { offset } => terms.constant(self.contract.arena.start.wrapping_add(offset)),
            Operand::Object { object, offset } => {
                let objects = &self.function.objects;
                let bytes = &objects[object];
                if self.lowest_object.is_none_or(|lowest| bytes.start < objects[lowest].start) {
                    self.lowest_object = Some(object);
                }
                let sp = terms.atom(Atom::Entry(Register::SP));
                terms.binary_with(Binary::Add, sp, offset.wrapping_add_signed(bytes.start))
            }
        }
    }

    pub fn compute(&mut self, terms: &mut Terms, pure: Pure, operands: &[Operand], results: &[Value]) {
        let [a, b, c] = [0, 1, 2]
            .map(|position| operands.get(position).map_or(Term::ZERO, |&operand| self.get(terms, operand)));
        let computed: &[Term] = match pure {
            Pure::Binary(op) => &[terms.binary(op, a, b)],
            Pure::Unary(op) => &[terms.unary(op, a)],
            Pure::Compare(relation) => &[terms.compare(relation, a, b)],
            Pure::Offset => &[terms.binary(Binary::Add, a, b)],
            Pure::MulWide => &[terms.binary(Binary::Mul, a, b), terms.binary(Binary::Mulhu, a, b)],
            Pure::AddCarry => {
                let partial = terms.binary(Binary::Add, a, b);
                let sum = terms.binary(Binary::Add, partial, c);
                &[sum, either_below(terms, [(partial, a), (sum, partial)])]
            }
            Pure::SubBorrow => {
                let partial = terms.binary(Binary::Sub, a, b);
                &[terms.binary(Binary::Sub, partial, c), either_below(terms, [(a, b), (partial, c)])]
            }
        };
        for (&result, &term) in results.iter().zip(computed) {
            self.set(result, term);
        }
    }
}

fn either_below(terms: &mut Terms, pairs: [(Term, Term); 2]) -> Term {
    let [first, second] = pairs.map(|(a, b)| terms.compare(Relation::Ltu, a, b));
    terms.binary(Binary::Or, first, second)
}
