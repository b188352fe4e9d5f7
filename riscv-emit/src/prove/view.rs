//! The facts at a line, with every sum, product and loop counter opened up as if nothing wrapped.
//!
//! That gives each quantity one spelling, so the search never walks from one name for it to another.

use std::rc::Rc;

use cellc_checker::proving::{Atom, Fact, Facts, Linear};
use rustc_hash::FxHashMap;

use super::shape::Shape;

/// How deep an atom is opened, and into how many terms.
const DEPTH: u32 = 12;
const MOST_TERMS: usize = 6;
/// How many of the values that are computed from an atom may bound it.
const MOST_USERS: usize = 24;
/// Of the facts stated of one atom, how many of the latest are looked at.
const MOST_STATED: usize = 48;

/// What a bound adds to a goal's weight if it leads to a later atom, and if it may well be false.
const DETOUR_WEIGHT: u32 = 2;
const DOUBT_WEIGHT: u32 = 4;

pub struct Bound {
    /// As the checker knows it.
    pub holds: Linear,
    pub opened: Linear,
    /// The coefficient in `opened` of the atom that it bounds.
    pub count: i128,
    /// The sets of premises of which any one gives it. With no sets, it is known.
    pub ways: Vec<Vec<Linear>>,
    pub weight: u32,
}

pub struct View<'a> {
    shape: &'a Shape<'a>,
    /// The atoms that may have wrapped.
    closed: Vec<Atom>,
    /// What an atom is in terms of its operands, and with those opened too.
    forms: FxHashMap<Atom, Option<[Linear; 2]>>,
    /// From below, or from above.
    bounds: FxHashMap<(Atom, bool), Rc<[Rc<Bound>]>>,
}

impl<'a> View<'a> {
    pub fn new(shape: &'a Shape<'a>) -> Self {
        Self { shape, closed: vec![], forms: FxHashMap::default(), bounds: FxHashMap::default() }
    }

    pub fn closed(&self) -> usize {
        self.closed.len()
    }

    pub fn close(&mut self, atom: Atom) {
        self.closed.push(atom);
        self.forget();
    }

    /// Keeps only so many atoms closed.
    pub fn reopen(&mut self, kept: usize) {
        if self.closed.drain(kept..).count() > 0 {
            self.forget();
        }
    }

    pub fn forget(&mut self) {
        self.forms.clear();
        self.bounds.clear();
    }

    pub fn open(&mut self, facts: &Facts, sum: &Linear) -> Linear {
        self.open_within(facts, sum, DEPTH)
    }

    fn open_within(&mut self, facts: &Facts, sum: &Linear, depth: u32) -> Linear {
        sum.substitute(|atom| self.forms_of(facts, atom, depth).map(|[_, opened]| opened))
    }

    /// `None` for an atom that is not opened.
    pub fn definition(&mut self, facts: &Facts, atom: Atom) -> Option<Linear> {
        self.forms_of(facts, atom, DEPTH).map(|[definition, _]| definition)
    }

    fn forms_of(&mut self, facts: &Facts, atom: Atom, depth: u32) -> Option<[Linear; 2]> {
        if let Some(known) = self.forms.get(&atom) {
            return known.clone();
        }
        let counter = || {
            let (own, count) = (Linear::from(atom), self.shape.count(atom)?);
            (facts.has(&(&own - &count)) && facts.has(&(&count - &own))).then_some(count)
        };
        let definition = self
            .shape
            .arithmetic(atom)
            .or_else(counter)
            .filter(|_| depth > 0 && !self.closed.contains(&atom));
        let forms = definition
            .map(|definition| [definition.clone(), self.open_within(facts, &definition, depth - 1)]);
        let forms = forms.filter(|[_, opened]| opened.terms().len() <= MOST_TERMS && opened.is_modest());
        self.forms.entry(atom).insert_entry(forms).get().clone()
    }

    pub fn bounds(&mut self, facts: &Facts, atom: Atom, from_below: bool) -> Rc<[Rc<Bound>]> {
        if !self.bounds.contains_key(&(atom, from_below)) {
            let (lower, upper): (Vec<_>, _) =
                self.gather(facts, atom).into_iter().map(Rc::new).partition(|it| it.count > 0);
            self.bounds.extend([((atom, true), lower.into()), ((atom, false), upper.into())]);
        }
        self.bounds[&(atom, from_below)].clone()
    }

    fn gather(&mut self, facts: &Facts, atom: Atom) -> Vec<Bound> {
        let mut found = vec![];
        self.admit_range(facts, atom, atom, &mut found);
        // What is known of an address is also known of the pointer that is compared with it.
        let mut subjects = Vec::from_iter((self.shape.age(atom) > 0).then_some(atom));
        let mut next = 0;
        while let Some(&subject) = subjects.get(next).filter(|_| next < MOST_USERS) {
            next += 1;
            let is_opened = self.definition(facts, subject).is_some();
            if !is_opened {
                facts
                    .implied(subject)
                    .iter()
                    .for_each(|fact| self.admit(facts, atom, fact, Some(subject), &mut found));
            }
            if is_opened && self.shape.arithmetic(subject).is_none() {
                self.admit_range(facts, atom, subject, &mut found);
            }
            if is_opened || subject == atom {
                facts
                    .stated(subject)
                    .take(MOST_STATED)
                    .for_each(|fact| self.admit(facts, atom, fact, None, &mut found));
                for user in self.shape.users(subject).filter(|&user| facts.defines(user)).take(MOST_USERS) {
                    subjects.extend((!subjects.contains(&user)).then_some(user));
                }
            }
        }
        found
    }

    fn admit_range(&mut self, facts: &Facts, atom: Atom, of: Atom, found: &mut Vec<Bound>) {
        for holds in [Linear::from(of).times(-1).plus(facts.most(of)), of.into()] {
            self.admit(facts, atom, &Fact { premises: vec![], holds }, None, found);
        }
    }

    /// `subject` is the atom whose definition gives the fact.
    fn admit(
        &mut self,
        facts: &Facts,
        atom: Atom,
        fact: &Fact,
        subject: Option<Atom>,
        found: &mut Vec<Bound>,
    ) {
        let (Fact { premises, holds }, opened) = (fact, self.open(facts, &fact.holds));
        let Some(&(_, count)) = opened.terms().iter().find(|term| term.0 == atom) else { return };
        let is_covered = found.iter().any(|it| it.ways.is_empty() && opened.is_at_least(&it.opened));
        if is_covered || !holds.is_modest() || !opened.is_modest() {
            return;
        }
        let is_known = premises.iter().all(|premise| facts.has(premise));
        // A premise about the fact's own subject is as likely false as true.
        let is_hopeless = |premise: &Linear| {
            premise.atoms().any(|atom| Some(atom) == subject) || facts.has(&premise.times(-1).plus(-1))
        };
        if !is_known && premises.iter().any(is_hopeless) {
            return;
        }
        let ways = if is_known { vec![] } else { vec![premises.clone()] };
        match found.iter_mut().find(|it| it.holds == *holds) {
            Some(same) if is_known => same.ways.clear(),
            Some(same) => same.ways.extend(ways),
            None => {
                let is_detour = opened.atoms().any(|other| self.shape.age(other) > self.shape.age(atom));
                let is_doubtful = !is_known && subject.is_none();
                let weight = 1 + DETOUR_WEIGHT * u32::from(is_detour) + DOUBT_WEIGHT * u32::from(is_doubtful);
                found.push(Bound { holds: holds.clone(), opened, count, ways, weight });
            }
        }
    }
}
