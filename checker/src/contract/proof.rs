//! The lines of a body that argue for its safety. `docs/proofs.md` gives their meaning.

use std::collections::BTreeMap;
use std::fmt;

use super::linear::{Atom, Linear};
use super::parse::{Parser, numbered};
use crate::finding::{Checked, Rule};

/// The steps that keeping a term costs.
const TERM_COST: usize = 4;

#[derive(Default)]
pub struct Proofs {
    /// By the position of their block.
    pub claims: BTreeMap<usize, Vec<Claim>>,
    pub steps: BTreeMap<Point, Vec<Step>>,
}

/// Just before a line of the IR or, for a branch, perhaps on one of its edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point {
    pub line: usize,
    pub edge: Option<usize>,
}

/// What is so whenever a block is entered.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Claim {
    Holds(Linear),
    /// The addresses from `start` up to `end` lie where `pointer` points, and have been written.
    Written {
        pointer: Atom,
        start: Linear,
        end: Linear,
    },
}

/// Known facts with a positive factor each. Their sum is a fact too.
#[derive(Clone, Debug)]
pub struct Step(Vec<(i128, Linear)>);

impl Step {
    /// `None` if the sum might be too large to compute.
    pub fn new(parts: Vec<(i128, Linear)>) -> Option<Self> {
        let is_modest = |(factor, fact): &(i128, Linear)| (1..1 << 24).contains(factor) && fact.is_modest();
        (parts.len() <= 64 && parts.iter().all(is_modest)).then_some(Self(parts))
    }

    pub fn facts(&self) -> impl Iterator<Item = &Linear> {
        self.0.iter().map(|part| &part.1)
    }

    pub fn sum(&self) -> Linear {
        let terms = self
            .0
            .iter()
            .flat_map(|(factor, fact)| fact.terms().iter().map(move |term| (term.0, factor * term.1)));
        Linear::new(terms, self.0.iter().map(|(factor, fact)| factor * fact.constant).sum())
    }
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Holds(sum) => write!(f, "holds {sum} >= 0"),
            Self::Written { pointer, start, end } => write!(f, "written {pointer} from {start} to {end}"),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, (factor, fact)) in self.0.iter().enumerate() {
            f.write_str(if position == 0 { "" } else { " + " })?;
            if *factor == 1 { write!(f, "({fact})") } else { write!(f, "{factor}*({fact})") }?;
        }
        Ok(())
    }
}

impl Parser<'_> {
    /// What follows the word `holds`.
    pub(super) fn holds(&mut self) -> Checked<Claim> {
        let sum = self.linear()?;
        ['>', '=', '0'].into_iter().try_for_each(|mark| self.require(mark))?;
        Ok(Claim::Holds(sum))
    }

    /// What follows the word `written`.
    pub(super) fn written(&mut self) -> Checked<Claim> {
        let pointer = self.atom()?;
        self.token("`from`", |word| (word == "from").then_some(()))?;
        let start = self.linear()?;
        self.token("`to`", |word| (word == "to").then_some(()))?;
        Ok(Claim::Written { pointer, start, end: self.linear()? })
    }

    /// What follows the word `sum`: perhaps an edge, and a step.
    pub(super) fn step(&mut self) -> Checked<(Option<usize>, Step)> {
        let mut edge = None;
        if self.eat('[') {
            edge = Some(self.token("the edge 0 or 1", |word| word.parse().ok().filter(|&edge| edge < 2))?);
            self.require(']')?;
        }
        let mut parts = Vec::new();
        while parts.is_empty() || self.eat('+') {
            let mut factor = 1;
            if !self.eat('(') {
                factor = self.large_number()?;
                self.require('*')?;
                self.require('(')?;
            }
            parts.push((factor, self.linear()?));
            self.require(')')?;
        }
        let step =
            Step::new(parts).ok_or_else(|| Rule::Format.broken("the step is too large, or has the factor 0"));
        Ok((edge, step?))
    }

    fn linear(&mut self) -> Checked<Linear> {
        let (mut terms, mut constant) = (Vec::new(), 0);
        let mut sign = if self.eat('-') { -1 } else { 1 };
        while sign != 0 {
            self.budget.spend(TERM_COST)?;
            if self.rest.trim_ascii_start().starts_with(|first: char| first.is_ascii_digit()) {
                let number = sign * self.large_number()?;
                if self.eat('*') { terms.push((self.atom()?, number)) } else { constant += number }
            } else {
                terms.push((self.atom()?, sign));
            }
            sign = if self.eat('+') { 1 } else { -i128::from(self.eat('-')) };
        }
        let sum = Some(Linear::new(terms, constant)).filter(Linear::is_modest);
        sum.ok_or_else(|| Rule::Format.broken("a sum has too many terms, or too large a number"))
    }

    fn large_number(&mut self) -> Checked<i128> {
        self.token("a number of up to 96 bits", |word| {
            let number =
                word.strip_prefix("0x").map_or_else(|| word.parse(), |hex| i128::from_str_radix(hex, 16));
            number.ok().filter(|&number| number < 1 << 96)
        })
    }

    fn atom(&mut self) -> Checked<Atom> {
        let word = self.word();
        let plain = (numbered(word, 'v').map(Atom::Value))
            .or(numbered(word, 's').map(Atom::Object))
            .or(numbered(word, 'c').map(Atom::Constant))
            .or((word == "arena").then_some(Atom::Arena));
        if let Some(atom) = plain {
            return Ok(atom);
        }
        self.require('(')?;
        let prefix = if word == "passes" { 'b' } else { 'v' };
        let subject = self.token("a value or a block", |word| numbered(word, prefix))?;
        let atom = match word {
            "passes" => Atom::Passes(subject),
            "size" => Atom::Size(subject),
            "filled" => Atom::Filled(subject),
            "is" if self.eat(',') => {
                Atom::Is(subject, self.token("a variant's number", |word| word.parse().ok())?)
            }
            "lack" if self.eat(',') => {
                let wanted = self.token("a value", |word| numbered(word, 'v'))?;
                self.require('+')?;
                Atom::Lack(
                    subject,
                    wanted,
                    self.token("a number of up to 32 bits", |word| word.parse().ok())?,
                )
            }
            _ => return Rule::Format.refuse(format!("`{word}` cannot stand in a sum")),
        };
        self.require(')')?;
        Ok(atom)
    }
}
