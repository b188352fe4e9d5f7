//! Finds the steps from what is known at a line to one inequality.
//!
//! It gathers the facts near the goal and eliminates. Most arithmetic gives a fact only if it does not
//! wrap, so such facts are first taken on trust, and the premises are proved of those that turn out to
//! be needed.

use cellc_checker::proving::{Atom, Cases, Fact, Facts, Linear, Prover, Step};
use rustc_hash::FxHashSet;

use super::eliminate::{self, MOST_ATOMS};
use super::shape::Shape;

/// How many atoms the first try, and the second, may involve.
const REACHES: [usize; 2] = [10, MOST_ATOMS];
/// How many eliminations one goal is worth, with all its premises.
const FUEL: u32 = 48;
const MOST_DEPTH: usize = 8;
/// Of the facts stated of one atom, how many of the latest and of the earliest are gathered.
const LATEST: usize = 10;
const EARLIEST: usize = 5;
const MOST_SCANNED: usize = 256;
/// What a fact on trust weighs against one that is known.
const TRUSTED_WEIGHT: u32 = 16;

pub struct Search<'a> {
    shape: &'a Shape<'a>,
    steps: Vec<Step>,
    fuel: u32,
    /// The facts whose premises are being proved.
    pending: Vec<Linear>,
    /// Those whose premises could not be.
    refused: FxHashSet<Linear>,
}

/// A fact, and the sets of premises of which any one gives it. With no sets, it is known.
struct Candidate {
    holds: Linear,
    ways: Vec<Vec<Linear>>,
}

#[derive(Default)]
struct Neighbourhood {
    atoms: Vec<(Atom, u64)>,
    candidates: Vec<Candidate>,
    /// For a test `a != b`, the inequalities that it would sharpen.
    unsharpened: Vec<Linear>,
    /// Whether a longer reach would find more.
    is_cut: bool,
}

impl Prover for Search<'_> {
    fn prove(&mut self, facts: &mut Facts, goal: &Linear) -> Option<Vec<Step>> {
        let mark = facts.mark();
        self.fuel = FUEL;
        self.refused.clear();
        let is_proved = self.derive(facts, goal);
        let steps = std::mem::take(&mut self.steps);
        if !is_proved {
            facts.forget_since(mark);
        }
        is_proved.then_some(steps)
    }
}

impl<'a> Search<'a> {
    pub fn new(shape: &'a Shape<'a>) -> Self {
        Self { shape, steps: vec![], fuel: 0, pending: vec![], refused: FxHashSet::default() }
    }

    fn take(&mut self, facts: &mut Facts, step: Step) -> bool {
        let is_valid = facts.apply(&step).is_ok();
        self.steps.extend(is_valid.then_some(step));
        is_valid
    }

    /// Makes `goal` a stated fact, as a premise must be.
    fn state(&mut self, facts: &mut Facts, goal: &Linear) -> bool {
        facts.has(goal)
            || self.derive(facts, goal)
                && (facts.has(goal)
                    || Step::new(vec![(1, goal.clone())]).is_some_and(|step| self.take(facts, step)))
    }

    fn derive(&mut self, facts: &mut Facts, goal: &Linear) -> bool {
        let goal = &goal.reduced();
        if !goal.is_modest() || !facts.is_in_scope(goal) {
            return false;
        }
        if facts.knows(goal) {
            return true;
        }
        if goal.terms().is_empty() || self.pending.len() > MOST_DEPTH {
            return false;
        }
        // Nothing is known of the bytes that a load fills but by cases.
        let needs_cases = goal.terms().iter().any(|term| matches!(term, (Atom::Filled(_), 1..)));
        !needs_cases && self.eliminate(facts, goal) || self.by_cases(facts, goal)
    }

    fn by_cases(&mut self, facts: &mut Facts, goal: &Linear) -> bool {
        goal.atoms().any(|atom| {
            let Some(Cases { premise, sums }) = facts.cases(atom) else { return false };
            let cases = sums.map(|sum| goal.substitute(|other| (other == atom).then(|| sum.clone())));
            self.pending.push(goal.clone());
            let holds = cases.iter().chain([&premise]).all(|case| self.state(facts, case));
            self.pending.pop();
            holds
        })
    }

    fn eliminate(&mut self, facts: &mut Facts, goal: &Linear) -> bool {
        let mut reaches = REACHES.iter().peekable();
        let mut may_sharpen = self.pending.len() < 3;
        while let (Some(&&reach), 1..) = (reaches.peek(), self.fuel) {
            self.fuel -= 1;
            let near = self.gather(facts, goal, reach);
            let weight = |it: &Candidate| if it.ways.is_empty() { 1 } else { TRUSTED_WEIGHT };
            let given: Vec<_> = near.candidates.iter().map(|it| (&it.holds, weight(it))).collect();
            if let Some(found) = eliminate::derive(&near.atoms, &given, goal) {
                if found.used.iter().all(|&used| self.justify(facts, &near.candidates[used])) {
                    return found.steps.into_iter().all(|step| self.take(facts, step)) && facts.knows(goal);
                }
            } else if near.is_cut && reaches.len() > 1 {
                reaches.next();
            } else if !(std::mem::take(&mut may_sharpen) && self.sharpen(facts, near.unsharpened)) {
                return false;
            }
        }
        false
    }

    fn sharpen(&mut self, facts: &mut Facts, sides: Vec<Linear>) -> bool {
        let mut sharpen = |side: &&Linear| {
            self.justify(facts, &Candidate { holds: side.plus(-1), ways: vec![vec![(*side).clone()]] })
        };
        sides.iter().take(4).filter(&mut sharpen).count() > 0
    }

    /// Proves the premises of a fact that was taken on trust.
    fn justify(&mut self, facts: &mut Facts, candidate: &Candidate) -> bool {
        self.pending.push(candidate.holds.clone());
        let is_justified = candidate.ways.is_empty()
            || candidate
                .ways
                .iter()
                .any(|premises| premises.iter().all(|premise| self.state(facts, premise)));
        self.pending.pop();
        if !is_justified {
            self.refused.insert(candidate.holds.clone());
        }
        is_justified
    }

    /// The facts that lead out from the goal's atoms, nearest first, as long as they stay within `reach` atoms.
    fn gather(&self, facts: &Facts, goal: &Linear, reach: usize) -> Neighbourhood {
        let mut near = Neighbourhood::default();
        near.atoms.extend(goal.atoms().map(|atom| (atom, facts.most(atom))));
        let mut next = 0;
        while let Some(&(atom, _)) = near.atoms.get(next) {
            next += 1;
            // What is known of an address is also known of the pointer that is compared with it.
            if matches!(atom, Atom::Object(_) | Atom::Constant(_) | Atom::Arena) {
                continue;
            }
            facts.implied(atom).iter().for_each(|fact| self.admit(facts, fact, Some(atom), reach, &mut near));
            let mut stated: Vec<&Fact> = vec![];
            for fact in facts.stated(atom).take(MOST_SCANNED) {
                let covers = |it: &&Fact| it.premises.is_empty() && fact.holds.is_at_least(&it.holds);
                stated.extend((!stated.iter().take(LATEST).any(covers)).then_some(fact));
            }
            let earliest = stated.len().saturating_sub(EARLIEST).max(LATEST);
            for fact in stated.iter().take(LATEST).chain(stated.iter().skip(earliest)) {
                self.admit(facts, fact, None, reach, &mut near);
            }
            for user in
                self.shape.tested_users(atom).filter(|&user| facts.is_in_scope(&user.into())).take(EARLIEST)
            {
                near.include(facts, &user.into(), reach);
            }
        }
        near
    }

    /// `subject` is the atom whose definition gives the fact.
    fn admit(
        &self,
        facts: &Facts,
        fact: &Fact,
        subject: Option<Atom>,
        reach: usize,
        near: &mut Neighbourhood,
    ) {
        let Fact { premises, holds } = fact;
        let is_known = premises.iter().all(|premise| facts.has(premise));
        if !is_known {
            // A premise about the fact's own subject is as likely false as true, so it is not taken on trust.
            if let [side] = &premises[..]
                && side.above(holds).is_some()
            {
                let is_new = !near.unsharpened.contains(side)
                    && !self.pending.contains(holds)
                    && !facts.has(&side.times(-1));
                return near.unsharpened.extend(is_new.then(|| side.clone()));
            }
            let is_circular =
                premises.iter().any(|premise| premise.atoms().any(|atom| Some(atom) == subject));
            let is_false = premises.iter().any(|premise| facts.has(&premise.times(-1).plus(-1)));
            if is_circular || is_false || self.pending.contains(holds) || self.refused.contains(holds) {
                return;
            }
        }
        if !holds.is_modest() || !near.include(facts, holds, reach) {
            return;
        }
        let ways = if is_known { vec![] } else { vec![premises.clone()] };
        match near.candidates.iter_mut().find(|it| it.holds == *holds) {
            None => near.candidates.push(Candidate { holds: holds.clone(), ways }),
            Some(same) if is_known => same.ways.clear(),
            Some(same) if !same.ways.is_empty() => same.ways.extend(ways),
            Some(_) => {}
        }
    }
}

impl Neighbourhood {
    /// Adds the atoms of a sum, if there is room for all of them.
    fn include(&mut self, facts: &Facts, sum: &Linear, reach: usize) -> bool {
        let before = self.atoms.len();
        for atom in sum.atoms() {
            if self.atoms.iter().all(|known| known.0 != atom) {
                self.atoms.push((atom, facts.most(atom)));
            }
        }
        let fits = self.atoms.len() <= reach.max(before);
        if !fits {
            self.atoms.truncate(before);
            self.is_cut = true;
        }
        fits
    }
}
