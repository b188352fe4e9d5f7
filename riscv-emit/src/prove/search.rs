//! Finds the steps from what is known at a line to one inequality.
//!
//! It works backward. A goal's latest atom is cancelled by a fact that bounds it, which leaves a goal
//! about earlier ones, until one holds whatever its atoms are. Arithmetic is first trusted not to wrap,
//! and that is proved only where it turns out to matter.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::iter::successors;
use std::rc::Rc;

use cellc_checker::proving::{Atom, Cases, Facts, Linear, Point, Prover, Step};
use rustc_hash::{FxHashMap, FxHashSet};

use super::shape::Shape;
use super::view::{Bound, View};

const MOST_DEPTH: usize = 8;
const MOST_TERMS: usize = 8;
/// What a goal weighs for each of its terms, and for being split into cases. Lighter ones come first.
const TERM_WEIGHT: u32 = 2;
const CASES_WEIGHT: u32 = 3;

pub struct Search<'a> {
    shape: &'a Shape<'a>,
    view: View<'a>,
    /// How many goals one question is worth, with all its premises.
    allowance: u32,
    fuel: u32,
    steps: Vec<Step>,
    /// The facts whose premises are being proved.
    pending: Vec<Linear>,
    /// Those whose premises could not be.
    refused: FxHashSet<Linear>,
    /// How each question came out. A function is gone through several times, with fewer claims each time.
    answers: FxHashMap<(Point, Linear), Option<Vec<Step>>>,
}

struct Node {
    goal: Linear,
    weight: u32,
    origin: Option<Origin>,
}

/// `scale` times the parent's goal, less `factor` times the bound, is `divisor` times this one.
struct Origin {
    parent: usize,
    bound: Rc<Bound>,
    scale: i128,
    factor: i128,
    divisor: i128,
}

type Parts = Vec<(i128, Linear)>;

impl Prover for Search<'_> {
    fn prove(&mut self, facts: &mut Facts, goal: &Linear, point: Point) -> Option<Vec<Step>> {
        let (mark, question) = (facts.mark(), (point, goal.clone()));
        if let Some(answer) = self.answers.get(&question) {
            if answer.as_ref()?.iter().all(|step| facts.apply(step).is_ok()) && facts.knows(goal) {
                return answer.clone();
            }
            facts.forget_since(mark);
        }
        self.fuel = self.allowance;
        self.refused.clear();
        self.view.forget();
        let is_proved = self.derive(facts, goal);
        let steps = std::mem::take(&mut self.steps);
        if !is_proved {
            facts.forget_since(mark);
        }
        self.answers.entry(question).insert_entry(is_proved.then_some(steps)).get().clone()
    }
}

impl<'a> Search<'a> {
    pub fn new(shape: &'a Shape<'a>, allowance: u32) -> Self {
        let (steps, pending, refused, answers) = Default::default();
        Self { shape, view: View::new(shape), allowance, fuel: 0, steps, pending, refused, answers }
    }

    /// For when there are new claims to build on.
    pub fn retry_failures(&mut self, allowance: u32) {
        self.allowance = allowance;
        self.answers.retain(|_, answer| answer.is_some());
    }

    fn take(&mut self, facts: &mut Facts, parts: Parts) -> bool {
        let step = Step::new(parts).filter(|step| facts.apply(step).is_ok());
        step.map(|step| self.steps.push(step)).is_some()
    }

    /// Makes `goal` a stated fact, as a premise must be.
    fn state(&mut self, facts: &mut Facts, goal: &Linear) -> bool {
        facts.has(goal)
            || (facts.knows(goal) || self.derive(facts, goal))
                && (facts.has(goal) || self.take(facts, vec![(1, goal.clone())]))
    }

    fn derive(&mut self, facts: &mut Facts, goal: &Linear) -> bool {
        let goal = goal.reduced();
        if !goal.is_modest() || !facts.is_in_scope(&goal) || self.pending.len() > MOST_DEPTH {
            return false;
        }
        let closed = self.view.closed();
        let is_proved = loop {
            let Some(steps) = self.plan(facts, &goal) else { break false };
            let mut needs = steps.iter().flat_map(|step| &step.needs);
            match needs.find(|need| !self.justify(facts, &need.holds, &need.ways)) {
                Some(&Need { opens: Some(atom), .. }) => self.view.close(atom),
                Some(need) => drop(self.refused.insert(need.holds.clone())),
                None => {
                    break steps.into_iter().all(|step| self.take(facts, step.parts)) && facts.knows(&goal);
                }
            }
        };
        self.view.reopen(closed);
        is_proved
    }

    /// The goals that were tried, and one among them that is known.
    fn explore(&mut self, facts: &mut Facts, goal: Linear) -> Option<(Vec<Node>, usize)> {
        // The greatest constant so far with each set of terms. A lesser one makes a harder goal.
        let mut easiest = FxHashMap::from_iter([(goal.plus(-goal.constant), goal.constant)]);
        let mut nodes = vec![Node { goal, weight: 0, origin: None }];
        let mut queue = BinaryHeap::from([Reverse((0, 0, false))]);
        while let Some(Reverse((rank, parent, splits))) = queue.pop() {
            self.fuel = self.fuel.checked_sub(1)?;
            let (goal, weight) = (nodes[parent].goal.clone(), nodes[parent].weight);
            if facts.is_evident(&goal) {
                return Some((nodes, parent));
            }
            let choices = goal.terms().iter().filter(|term| self.shape.needs_cases(term.0, term.1 > 0));
            if let Some(&(choice, _)) =
                choices.max_by_key(|term| (is_untested(term.0), self.shape.age(term.0)))
            {
                if !splits && !is_untested(choice) {
                    queue.push(Reverse((rank + CASES_WEIGHT, parent, true)));
                } else if self.by_cases(facts, &goal, choice) {
                    return Some((nodes, parent));
                } else {
                    continue;
                }
            }
            let Some(&(atom, count)) = goal.terms().iter().max_by_key(|term| self.shape.age(term.0)) else {
                continue;
            };
            for bound in self.view.bounds(facts, atom, count > 0).iter() {
                if !bound.ways.is_empty()
                    && (self.refused.contains(&bound.holds) || self.pending.contains(&bound.holds))
                {
                    continue;
                }
                let common = gcd(count, bound.count);
                let (scale, factor) = (bound.count.abs() / common, count.abs() / common);
                // Atoms are whole, so a multiple of the goal may fall short by less than one multiple.
                let rest = goal.weighted_sum(scale, &bound.opened, -factor).plus(scale - 1);
                let (next, divisor) = reduced(&rest);
                if next.terms().len() > MOST_TERMS || !next.is_modest() || is_far_below(&next) {
                    continue;
                }
                let best = easiest.entry(next.plus(-next.constant)).or_insert(i128::MIN);
                if *best < next.constant {
                    *best = next.constant;
                    let weight = weight + bound.weight;
                    let rank = if facts.is_evident(&next) {
                        0
                    } else {
                        weight + TERM_WEIGHT * next.terms().len() as u32
                    };
                    queue.push(Reverse((rank, nodes.len(), false)));
                    let origin = Some(Origin { parent, bound: bound.clone(), scale, factor, divisor });
                    nodes.push(Node { goal: next, weight, origin });
                }
            }
        }
        None
    }

    fn by_cases(&mut self, facts: &mut Facts, goal: &Linear, atom: Atom) -> bool {
        let Some(Cases { premise, sums }) = facts.cases(atom) else { return false };
        let cases = sums.map(|sum| goal.substitute(|other| (other == atom).then(|| sum.clone())));
        let mut prove = |this: &mut Self| cases.iter().chain([&premise]).all(|case| this.state(facts, case));
        !self.pending.contains(goal)
            && self.aside(goal, if is_untested(atom) { 0 } else { self.fuel / 2 }, &mut prove)
    }

    /// Proves the premises of a fact that was taken on trust.
    fn justify(&mut self, facts: &mut Facts, holds: &Linear, ways: &[Vec<Linear>]) -> bool {
        let prove = |this: &mut Self| {
            ways.iter().any(|premises| premises.iter().all(|premise| this.state(facts, premise)))
        };
        !self.pending.contains(holds)
            && !self.refused.contains(holds)
            && self.aside(holds, self.fuel / 3, prove)
    }

    /// If the proof fails, the fuel that is `kept` is left for other ways.
    fn aside(&mut self, purpose: &Linear, kept: u32, prove: impl FnOnce(&mut Self) -> bool) -> bool {
        self.fuel -= kept;
        self.pending.push(purpose.clone());
        let holds = prove(self);
        self.pending.pop();
        self.fuel += kept;
        holds
    }

    /// The steps from a known goal back to this one. Only a step can round, so each scale ends one.
    fn plan(&mut self, facts: &mut Facts, goal: &Linear) -> Option<Vec<Planned>> {
        let (opened, first_divisor) = reduced(&self.view.open(facts, goal));
        let (nodes, last) = self.explore(facts, opened)?;
        let known = |sum: &Linear| Planned { parts: vec![(1, sum.clone())], needs: vec![] };
        let (mut steps, mut step) = (vec![], known(&nodes[last].goal));
        for origin in successors(nodes[last].origin.as_ref(), |it| nodes[it.parent].origin.as_ref()) {
            let Origin { parent, bound, scale, factor, divisor } = origin;
            step.times(*divisor);
            step.parts.push((*factor, bound.holds.clone()));
            if !bound.ways.is_empty() {
                step.needs.push(Need { holds: bound.holds.clone(), ways: bound.ways.clone(), opens: None });
            }
            if *scale > 1 {
                let done = std::mem::replace(&mut step, known(&nodes[*parent].goal));
                steps.push(self.complete(facts, done, &nodes[*parent].goal.times(*scale))?);
            }
        }
        step.times(first_divisor);
        steps.push(self.complete(facts, step, goal)?);
        Some(steps)
    }

    /// Adds the definitions that give a step's sum the terms of `goal`.
    fn complete(&mut self, facts: &Facts, mut step: Planned, goal: &Linear) -> Option<Planned> {
        step.parts.retain(|part| !part.1.terms().is_empty());
        let mut rest = goal - &Step::new(step.parts.clone())?.sum();
        while let Some(&(atom, count)) = rest.terms().iter().max_by_key(|term| self.shape.age(term.0)) {
            let holds = (&Linear::from(atom) - &self.view.definition(facts, atom)?).times(count.signum());
            rest = rest.weighted_sum(1, &holds, -count.abs());
            if !facts.has(&holds) {
                let ways = facts
                    .implied(atom)
                    .into_iter()
                    .filter(|fact| fact.holds == holds)
                    .map(|fact| fact.premises);
                step.needs.push(Need { holds: holds.clone(), ways: ways.collect(), opens: Some(atom) });
            }
            step.parts.push((count.abs(), holds));
        }
        Some(step)
    }
}

struct Planned {
    parts: Parts,
    needs: Vec<Need>,
}

/// A part that is a fact only with one of these sets of premises.
struct Need {
    holds: Linear,
    ways: Vec<Vec<Linear>>,
    /// The atom that it defines.
    opens: Option<Atom>,
}

impl Planned {
    fn times(&mut self, factor: i128) {
        self.parts.iter_mut().for_each(|part| part.0 = part.0.saturating_mul(factor));
    }
}

/// Also gives what its terms were divided by.
fn reduced(sum: &Linear) -> (Linear, i128) {
    let reduced = sum.reduced();
    let divisor = sum.terms().first().map_or(1, |term| term.1 / reduced.terms()[0].1);
    (reduced, divisor)
}

/// A goal that has given up most of a word's range seldom wins it back.
fn is_far_below(goal: &Linear) -> bool {
    goal.constant < -(1 << 62)
}

/// No value holds these, so nothing is known of them but by cases.
fn is_untested(atom: Atom) -> bool {
    matches!(atom, Atom::Filled(_) | Atom::Lack(..))
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}
