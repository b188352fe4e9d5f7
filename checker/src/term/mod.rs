//! Symbolic words.
//!
//! The IR and the machine code compute the same word in different ways: `ne a, b` is one line in
//! the first and `xor` then `snez` in the second. Both are turned into terms by the constructors in
//! [`normal`], which bring such spellings to one form, and each form is stored once. So two words
//! are known to be equal when their terms are the same integer.
//!
//! Invariants:
//! - A constructor's result has the value of the operation that it was asked for, whatever values
//!   the atoms have. Soundness rests on this alone; a missing identity only refuses a good program.
//! - [`Term::UNKNOWN`] stands for any value. It is the operand of no node, an operation on it gives
//!   it again, and no term of the IR is ever unknown, so it matches nothing.
//! - A constructor looks a fixed depth into its operands.

mod normal;
#[cfg(test)]
mod tests;

use foldhash::HashMap;

use crate::finding::{Checked, Rule};
use crate::register::Register;
use crate::word::{Binary, Relation, Unary, low_mask};

const MOST_TERMS: usize = 900_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(u32);

impl Term {
    pub const UNKNOWN: Self = Self(0);
    pub const ZERO: Self = Self(1);
}

/// A word of which nothing is known but that it equals itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atom {
    /// What a register held when the function was entered.
    Entry(Register),
    /// The argument word at this position, which came on the stack.
    Argument(usize),
    /// What the IR's value of this number was last given.
    Value(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Node {
    Unknown,
    Constant(u64),
    Atom(Atom),
    Unary(Unary, Term),
    /// The sign extension of an operand that has only so many bits.
    Extend(u32, Term),
    Binary(Binary, Term, Term),
    Compare(Relation, Term, Term),
}

pub struct Terms {
    /// Each term's node, and the bits that may be set in its value.
    nodes: Vec<(Node, u64)>,
    /// Keyed by constants from the input, so its hash must be one that cannot be made to collide.
    known: HashMap<Node, Term>,
}

impl Terms {
    pub fn new() -> Self {
        let mut terms = Self { nodes: Vec::new(), known: HashMap::default() };
        terms.intern(Node::Unknown);
        terms.intern(Node::Constant(0));
        terms
    }

    pub fn within_limit(&self) -> Checked<()> {
        if self.nodes.len() > MOST_TERMS {
            return Rule::Budget.refuse(format!("the code computes more than {MOST_TERMS} different values"));
        }
        Ok(())
    }

    pub fn constant(&mut self, value: u64) -> Term {
        if value == 0 { Term::ZERO } else { self.intern(Node::Constant(value)) }
    }

    pub fn atom(&mut self, atom: Atom) -> Term {
        self.intern(Node::Atom(atom))
    }

    pub fn as_constant(&self, term: Term) -> Option<u64> {
        match self.node(term) {
            Node::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// The register of which `term` is the value on entry.
    pub fn as_entry(&self, term: Term) -> Option<Register> {
        match self.node(term) {
            Node::Atom(Atom::Entry(register)) => Some(register),
            _ => None,
        }
    }

    /// The distance of `term` from `sp` as it was on entry, if that is a constant.
    pub fn as_frame_offset(&self, term: Term) -> Option<i64> {
        let (base, offset) = self.split(Binary::Add, term);
        (self.as_entry(base) == Some(Register::SP)).then_some(offset as i64)
    }

    /// The top of `term`, for a message.
    pub fn show(&self, term: Term) -> String {
        self.show_to(term, 4)
    }

    fn show_to(&self, term: Term, depth: u32) -> String {
        let inner = |operand| self.show_to(operand, depth - 1);
        match self.node(term) {
            Node::Unknown => "an unknown value".to_owned(),
            Node::Constant(value) if (value as i64).unsigned_abs() < 1 << 24 => (value as i64).to_string(),
            Node::Constant(value) => format!("{value:#x}"),
            Node::Atom(Atom::Entry(register)) => format!("{register} on entry"),
            Node::Atom(Atom::Argument(position)) => format!("argument word {position}"),
            Node::Atom(Atom::Value(number)) => format!("v{number}"),
            _ if depth == 0 => "…".to_owned(),
            Node::Unary(op, a) => format!("{op}({})", inner(a)),
            Node::Extend(bits, a) => format!("sext{bits}({})", inner(a)),
            Node::Binary(op, a, b) => format!("{op}({}, {})", inner(a), inner(b)),
            Node::Compare(relation, a, b) => format!("{relation}({}, {})", inner(a), inner(b)),
        }
    }

    fn node(&self, term: Term) -> Node {
        self.nodes[term.0 as usize].0
    }

    fn ones(&self, term: Term) -> u64 {
        self.nodes[term.0 as usize].1
    }

    fn intern(&mut self, node: Node) -> Term {
        let fresh = Term(self.nodes.len() as u32);
        let term = *self.known.entry(node).or_insert(fresh);
        if term == fresh {
            self.nodes.push((node, self.possible_ones(node)));
        }
        term
    }

    fn possible_ones(&self, node: Node) -> u64 {
        match node {
            Node::Constant(value) => value,
            Node::Compare(..) => 1,
            Node::Extend(bits, a) => self.ones(a) | !low_mask(bits),
            Node::Binary(Binary::And, a, b) => self.ones(a) & self.ones(b),
            Node::Binary(Binary::Or | Binary::Xor, a, b) => self.ones(a) | self.ones(b),
            Node::Binary(op @ (Binary::Shl | Binary::Shr), a, b) => {
                self.as_constant(b).map_or(u64::MAX, |amount| op.apply(self.ones(a), amount))
            }
            _ => u64::MAX,
        }
    }
}
