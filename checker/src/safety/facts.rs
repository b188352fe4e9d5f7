//! What is known of the atoms at one line.

use foldhash::HashMap;

use super::LAST_START;
use super::loads::Load;
use super::walk::Subject;
use crate::contract::ir::{Operand, Operation, Pure, Statement};
use crate::contract::linear::{Atom, Linear};
use crate::contract::proof::Step;
use crate::word::Relation;

/// The steps that keeping a fact, or making one to look at it, costs.
pub(super) const FACT_COST: usize = 4;

/// `holds` is so if all of `premises` are.
#[derive(Clone, Debug)]
pub struct Fact {
    pub premises: Vec<Linear>,
    pub holds: Linear,
}

impl Fact {
    pub(super) fn given<const N: usize>(premises: [Linear; N], holds: Linear) -> Self {
        Self { premises: premises.into(), holds: holds.reduced() }
    }
}

/// An atom is one of two sums, if the premise holds.
pub struct Cases {
    pub premise: Linear,
    pub sums: [Linear; 2],
}

#[derive(Clone, Copy)]
pub(super) struct Definition<'a> {
    pub most: u64,
    pub source: Source<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Unknown,
    /// The first result of a pure operation.
    Pure(&'a Statement),
    /// The status of the load at this position in [`Facts::loads`].
    Load(usize),
}

/// The state to go back to when a scope ends.
#[derive(Clone, Copy)]
pub struct Mark {
    facts: usize,
    defined: usize,
    loads: usize,
    is_absurd: bool,
}

pub struct Facts<'a> {
    pub(super) subject: Subject<'a>,
    /// What tests, signatures, claims and steps have given.
    stated: Vec<Fact>,
    /// Positions in `stated`.
    by_atom: HashMap<Atom, Vec<usize>>,
    /// The values and loop counters that are in scope.
    definitions: HashMap<Atom, Definition<'a>>,
    defined: Vec<Atom>,
    /// The loads from the transaction that lead here.
    pub(super) loads: Vec<Load>,
    /// Whether the facts contradict each other, so that this line never runs.
    is_absurd: bool,
}

impl<'a> Facts<'a> {
    pub(super) fn new(subject: Subject<'a>) -> Self {
        let (by_atom, definitions) = Default::default();
        Self {
            subject,
            stated: vec![],
            by_atom,
            definitions,
            defined: vec![],
            loads: vec![],
            is_absurd: false,
        }
    }

    pub fn mark(&self) -> Mark {
        let (facts, defined, loads) = (self.stated.len(), self.defined.len(), self.loads.len());
        Mark { facts, defined, loads, is_absurd: self.is_absurd }
    }

    pub fn forget_since(&mut self, mark: Mark) {
        for fact in self.stated.drain(mark.facts..) {
            fact.holds.atoms().for_each(|atom| _ = self.by_atom.get_mut(&atom).and_then(Vec::pop));
        }
        self.defined.drain(mark.defined..).for_each(|atom| _ = self.definitions.remove(&atom));
        self.loads.truncate(mark.loads);
        self.is_absurd = mark.is_absurd;
    }

    /// Adds a step's sum. The error is a fact that the step names and that is not known.
    pub fn apply<'s>(&mut self, step: &'s Step) -> Result<(), &'s Linear> {
        match step.facts().find(|fact| !self.is_in_scope(fact) || !self.knows(fact)) {
            Some(unknown) => Err(unknown),
            None => {
                self.assume(step.sum());
                Ok(())
            }
        }
    }

    /// Whether `goal` is a fact, or follows from one rule whose premises are.
    pub fn knows(&self, goal: &Linear) -> bool {
        let goal = goal.reduced();
        let gives =
            |fact: &Fact| goal.is_at_least(&fact.holds) && fact.premises.iter().all(|it| self.has(it));
        let by_cases = |atom| {
            self.cases(atom).is_some_and(|Cases { premise, sums }| {
                let case = |sum: &Linear| goal.substitute(|other| (other == atom).then(|| sum.clone()));
                self.has(&premise) && sums.iter().all(|sum| self.has(&case(sum)))
            })
        };
        self.has(&goal)
            || self.stated_like(&goal).any(gives)
            || goal.atoms().rev().any(|atom| by_cases(atom) || self.implied(atom).iter().any(gives))
    }

    /// Whether `goal` holds for all that its atoms can be.
    pub fn is_evident(&self, goal: &Linear) -> bool {
        let lowest =
            |&(atom, count): &(Atom, i128)| if count < 0 { count * i128::from(self.most(atom)) } else { 0 };
        goal.constant >= 0 && goal.constant + goal.terms().iter().map(lowest).sum::<i128>() >= 0
    }

    /// Whether `goal` is evident, or has been stated outright.
    pub fn has(&self, goal: &Linear) -> bool {
        if self.is_absurd || self.is_evident(goal) {
            return true;
        }
        let goal = goal.reduced();
        self.stated_like(&goal).any(|fact| fact.premises.is_empty() && goal.is_at_least(&fact.holds))
    }

    /// The facts that have been stated of an atom, latest first.
    pub fn stated(&self, atom: Atom) -> impl Iterator<Item = &Fact> {
        let positions = self.by_atom.get(&atom).into_iter().flatten().rev();
        positions.take_while(|_| self.afford(1)).map(|&position| &self.stated[position])
    }

    /// Includes all that have the terms of `goal`.
    fn stated_like(&self, goal: &Linear) -> impl Iterator<Item = &Fact> {
        let rarest = goal.atoms().min_by_key(|atom| self.by_atom.get(atom).map_or(0, Vec::len));
        rarest.into_iter().flat_map(|atom| self.stated(atom))
    }

    /// The facts that follow from what an atom is.
    pub fn implied(&self, atom: Atom) -> Vec<Fact> {
        let facts = match (atom, self.source(atom)) {
            _ if !self.afford(1) => Vec::new(),
            (Atom::Is(value, number), _) => {
                let (flag, excess) =
                    (Linear::from(atom), Linear::from(Atom::Value(value)).plus(-i128::from(number)));
                let sides = [excess.times(-1), excess];
                let unequal = sides.clone().map(|side| Fact::given([side.plus(-1)], flag.times(-1)));
                unequal.into_iter().chain([Fact::given(sides, flag.plus(-1))]).collect()
            }
            (Atom::Lack(..), _) => {
                Vec::from_iter(self.cases(atom).map(|Cases { premise, sums: [_, lack] }| {
                    Fact::given([premise], &Linear::from(atom) - &lack)
                }))
            }
            (Atom::Value(_), Source::Pure(statement)) => self.of_operation(atom.into(), statement),
            (_, Source::Load(position)) => self.of_load(atom, position),
            _ => Vec::new(),
        };
        if self.afford(FACT_COST * facts.len()) { facts } else { Vec::new() }
    }

    pub fn cases(&self, atom: Atom) -> Option<Cases> {
        match (atom, self.source(atom)) {
            (Atom::Value(_), Source::Pure(statement)) => self.cases_of_operation(statement),
            (Atom::Lack(value, wanted, more), _) => {
                let lack = Linear::new([(Atom::Value(wanted), 1), (Atom::Value(value), -1)], more.into());
                Some(Cases { premise: lack.times(-1).plus(u64::MAX), sums: [Linear::default(), lack] })
            }
            (Atom::Filled(_), Source::Load(position)) => Some(self.loads[position].filled()),
            _ => None,
        }
    }

    /// The most that an atom can be, whatever has been tested.
    pub fn most(&self, atom: Atom) -> u64 {
        match (atom, self.source(atom)) {
            (Atom::Object(_) | Atom::Constant(_) | Atom::Arena, _) => LAST_START,
            (Atom::Is(..), _) => 1,
            (Atom::Size(_) | Atom::Filled(_), Source::Load(position)) => self.loads[position].most(atom),
            _ => self.definitions.get(&atom).map_or(u64::MAX, |definition| definition.most),
        }
    }

    pub fn is_in_scope(&self, sum: &Linear) -> bool {
        sum.atoms().all(|atom| self.defines(atom))
    }

    pub fn defines(&self, atom: Atom) -> bool {
        match atom {
            Atom::Object(object) => (object as usize) < self.subject.function.objects.len(),
            Atom::Constant(constant) => (constant as usize) < self.subject.contract.constants.len(),
            Atom::Arena => true,
            Atom::Value(_) | Atom::Passes(_) => self.definitions.contains_key(&atom),
            Atom::Is(value, _) => self.definitions.contains_key(&Atom::Value(value)),
            Atom::Lack(a, b, _) => {
                [a, b].iter().all(|&value| self.definitions.contains_key(&Atom::Value(value)))
            }
            Atom::Size(_) | Atom::Filled(_) => matches!(self.source(atom), Source::Load(_)),
        }
    }

    pub(super) fn source(&self, atom: Atom) -> Source<'a> {
        let subject =
            if let Atom::Size(status) | Atom::Filled(status) = atom { Atom::Value(status) } else { atom };
        self.definitions.get(&subject).map_or(Source::Unknown, |definition| definition.source)
    }

    /// The operation and the operands that give a pure line's first result.
    pub(super) fn definition(&self, operand: Operand) -> Option<(Pure, &'a [Operand])> {
        let Operand::Value(value) = operand else { return None };
        match self.source(self.subject.atom(value)) {
            Source::Pure(Statement { operation: Operation::Pure(pure), operands, .. }) => {
                Some((*pure, operands))
            }
            _ => None,
        }
    }

    /// Once the budget is spent nothing more is known, and the walk stops at its next line.
    pub(super) fn afford(&self, steps: usize) -> bool {
        self.subject.budget.spend(steps).is_ok()
    }

    pub(super) fn define(&mut self, atom: Atom, most: u64, source: Source<'a>) {
        self.definitions.insert(atom, Definition { most, source });
        self.defined.push(atom);
    }

    pub(super) fn assume(&mut self, holds: Linear) {
        self.is_absurd |= holds.as_number().is_some_and(|number| number < 0);
        self.state(Fact::given([], holds));
    }

    fn state(&mut self, fact: Fact) {
        if self.afford(FACT_COST + 2 * fact.holds.terms().len()) {
            fact.holds.atoms().for_each(|atom| self.by_atom.entry(atom).or_default().push(self.stated.len()));
            self.stated.push(fact);
        }
    }

    /// Adds what follows if a test comes out as `holds`.
    pub(super) fn assume_test(
        &mut self,
        mut relation: Relation,
        mut operands: &'a [Operand],
        mut holds: bool,
    ) {
        self.assume_relation(relation, operands, holds);
        // A test of a comparison's result is that comparison.
        while let (Relation::Eq | Relation::Ne, &[flag, Operand::Integer(0)]) = (relation, operands)
            && let Some((Pure::Compare(compared), inner)) = self.definition(flag).filter(|_| self.afford(1))
        {
            (relation, operands, holds) = (compared, inner, holds == (relation == Relation::Ne));
            self.assume_relation(relation, operands, holds);
        }
    }

    fn assume_relation(&mut self, relation: Relation, operands: &[Operand], holds: bool) {
        let (Some(a), Some(b)) = (self.word(operands[0]), self.word(operands[1])) else { return };
        let (high, low, gap) = match (relation, holds) {
            (Relation::Eq, true) | (Relation::Ne, false) => {
                return [&a - &b, &b - &a].into_iter().for_each(|side| self.assume(side));
            }
            (Relation::Eq | Relation::Ne, _) => {
                self.is_number(operands).into_iter().for_each(|is| self.assume(is.times(-1)));
                for side in [&a - &b, &b - &a] {
                    let strict = side.plus(-1);
                    if self.has(&side) {
                        self.assume(strict)
                    } else {
                        self.state(Fact::given([side], strict))
                    }
                }
                return;
            }
            (Relation::Ltu | Relation::Lt, true) | (Relation::Geu | Relation::Ge, false) => (b, a, 1),
            _ => (a, b, 0),
        };
        let ordered = (&high - &low).plus(-gap);
        if matches!(relation, Relation::Ltu | Relation::Geu) {
            return self.assume(ordered);
        }
        let [high_has_no_sign, low_has_no_sign] = [high, low].map(|word| word.times(-1).plus(i64::MAX));
        self.state(Fact::given([low_has_no_sign.clone()], high_has_no_sign));
        self.state(Fact::given([low_has_no_sign], ordered));
    }

    /// An operand's word, unless it is an address that may have wrapped.
    pub(super) fn word(&self, operand: Operand) -> Option<Linear> {
        match operand {
            Operand::Integer(word) => Some(Linear::number(word)),
            _ => Some(self.congruent(operand)).filter(|sum| sum.constant >= 0),
        }
    }

    /// A sum that an operand equals modulo 2^64, with its constant nearest to 0.
    pub(super) fn congruent(&self, operand: Operand) -> Linear {
        match operand {
            Operand::Value(value) => self.subject.atom(value).into(),
            Operand::Integer(word) => Linear::number(word as i64),
            Operand::Object { object, offset } => {
                Linear::from(Atom::Object(object as u32)).plus(offset as i64)
            }
            Operand::Constant { constant, offset } => {
                Linear::from(Atom::Constant(constant as u32)).plus(offset as i64)
            }
            Operand::Arena { offset } => Linear::from(Atom::Arena).plus(offset as i64),
        }
    }

    /// 1 if the operands are equal, else 0. The second must be a small number.
    pub(super) fn is_number(&self, operands: &[Operand]) -> Option<Linear> {
        let Operand::Integer(number @ ..=0xffff_ffff) = operands[1] else { return None };
        self.is_variant(operands[0], number as u32)
    }

    /// 1 if `tag` is `number`, else 0.
    pub(super) fn is_variant(&self, tag: Operand, number: u32) -> Option<Linear> {
        match tag {
            Operand::Integer(tag) => Some(Linear::number(tag == u64::from(number))),
            Operand::Value(tag) => Some(Atom::Is(self.subject.function.body.numbers[tag.0], number).into()),
            _ => None,
        }
    }

    pub(super) fn most_of(&self, operand: Operand) -> u64 {
        match operand {
            Operand::Value(value) => self.most(self.subject.atom(value)),
            Operand::Integer(word) => word,
            _ => LAST_START.saturating_add(self.congruent(operand).constant as u64),
        }
    }
}
