//! Fourier-Motzkin elimination that keeps track of how it reached each row.
//!
//! The goal's value is one more unknown, `t`, with the row `t - goal >= 0`. Once every atom is gone, a row
//! `t + c >= 0` with `c <= 0` proves the goal. With `t` read as the goal, every row is a plain consequence
//! of the given facts, so any of them may be rounded.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use cellc_checker::proving::{Atom, Linear, Step};
use rustc_hash::FxHashMap;

pub const MOST_ATOMS: usize = 23;
const MOST_ROWS: usize = 1500;
const LARGEST_FACTOR: i128 = 1 << 22;

/// The coefficient of each atom, then that of `t`.
type Terms = [i64; MOST_ATOMS + 1];

struct Row {
    terms: Terms,
    constant: i128,
    origin: Origin,
    /// How many facts went into it.
    weight: u32,
}

enum Origin {
    Goal,
    /// A position among the facts, and after them the atoms' own ranges.
    Given(usize),
    Sum {
        parts: [(i128, usize); 2],
        divisor: i128,
        is_rounded: bool,
    },
}

/// The steps, and the positions of the facts that they use.
pub struct Derivation {
    pub steps: Vec<Step>,
    pub used: Vec<usize>,
}

struct System<'a> {
    atoms: &'a [(Atom, u64)],
    goal: &'a Linear,
    rows: Vec<Row>,
    /// The strongest row with each set of terms.
    live: FxHashMap<Terms, usize>,
}

/// `atoms` has all those of `facts` and `goal`, each with the most that it can be. A fact comes with a
/// weight, and the lighter of two equal rows is kept.
pub fn derive(atoms: &[(Atom, u64)], facts: &[(&Linear, u32)], goal: &Linear) -> Option<Derivation> {
    let mut system = System { atoms, goal, rows: vec![], live: FxHashMap::default() };
    for (position, &(fact, weight)) in facts.iter().enumerate() {
        system.give(fact, 0, Origin::Given(position), weight);
    }
    for (column, &(_, most)) in atoms.iter().enumerate() {
        for (sign, constant) in [(1, 0), (-1, most.into())] {
            let mut terms = [0; _];
            terms[column] = sign;
            system.insert(Row { terms, constant, origin: Origin::Given(facts.len()), weight: 0 });
        }
    }
    system.give(&goal.times(-1), 1, Origin::Goal, 0);
    loop {
        if let Some(row) = system.conclusion() {
            let mut derivation = Derivation { steps: vec![], used: vec![] };
            system.state(row, &mut derivation, &mut FxHashMap::default())?;
            derivation.used.retain(|&position| position < facts.len());
            return Some(derivation);
        }
        system.eliminate(system.next_column()?)?;
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

/// Rows and their factors, whose sum is `scale` times some row.
#[derive(Clone)]
struct Combination {
    factors: BTreeMap<usize, i128>,
    scale: i128,
}

impl System<'_> {
    fn give(&mut self, sum: &Linear, goal: i64, origin: Origin, weight: u32) {
        let mut terms = [0; _];
        terms[MOST_ATOMS] = goal;
        for (column, (atom, _)) in self.atoms.iter().enumerate() {
            terms[column] = sum.terms().iter().find(|term| term.0 == *atom).map_or(0, |term| term.1 as i64);
        }
        self.insert(Row { terms, constant: sum.constant, origin, weight });
    }

    fn insert(&mut self, row: Row) {
        let rank = |row: &Row| (row.constant, row.weight);
        match self.live.entry(row.terms) {
            Entry::Occupied(known) if rank(&self.rows[*known.get()]) <= rank(&row) => return,
            entry => drop(entry.insert_entry(self.rows.len())),
        }
        self.rows.push(row);
    }

    /// A row that proves the goal, or else one that is false.
    fn conclusion(&self) -> Option<usize> {
        [(1, 0), (0, -1)].into_iter().find_map(|(goal, most)| {
            let mut terms = [0; _];
            terms[MOST_ATOMS] = goal;
            self.live.get(&terms).copied().filter(|&row| self.rows[row].constant <= most)
        })
    }

    /// Atoms with larger coefficients wait, as rounding needs them, and then those that make fewest rows go first.
    fn next_column(&self) -> Option<usize> {
        let mut counts = [(false, 0, 0); MOST_ATOMS];
        for terms in self.live.keys() {
            for (count, &term) in counts.iter_mut().zip(&terms[..self.atoms.len()]) {
                *count =
                    (count.0 || term.abs() > 1, count.1 + i32::from(term > 0), count.2 + i32::from(term < 0));
            }
        }
        let present = counts.iter().enumerate().filter(|(_, count)| count.1 + count.2 > 0);
        present
            .min_by_key(|(_, (is_scaled, up, down))| (*is_scaled, up * down - up - down))
            .map(|(column, _)| column)
    }

    fn eliminate(&mut self, column: usize) -> Option<()> {
        let mut gone: Vec<_> =
            self.live.extract_if(|terms, _| terms[column] != 0).map(|(_, row)| row).collect();
        gone.sort_unstable();
        let (lower, upper): (Vec<_>, Vec<_>) =
            gone.into_iter().partition(|&row| self.rows[row].terms[column] > 0);
        if self.rows.len() + lower.len() * upper.len() > 2 * MOST_ROWS {
            return None;
        }
        for &a in &lower {
            for &b in &upper {
                if let Some(row) = self.combine(a, b, column) {
                    self.insert(row);
                }
            }
        }
        (self.rows.len() <= MOST_ROWS).then_some(())
    }

    /// `None` if the row is too large, or says no more than the atoms' ranges do.
    fn combine(&self, a: usize, b: usize, column: usize) -> Option<Row> {
        let (first, second) = (&self.rows[a], &self.rows[b]);
        let (x, y) = (i128::from(-second.terms[column]), i128::from(first.terms[column]));
        let common = if x == 1 || y == 1 { 1 } else { gcd(x, y) };
        let (x, y) = if common == 1 { (x, y) } else { (x / common, y / common) };
        if x.max(y) > LARGEST_FACTOR {
            return None;
        }
        let mut terms: Terms =
            std::array::from_fn(|at| x as i64 * first.terms[at] + y as i64 * second.terms[at]);
        let mut constant = x * first.constant + y * second.constant;
        let mut divisor = 1;
        if terms.iter().all(|term| term.abs() != 1) {
            divisor = terms.iter().fold(0, |common, &term| gcd(term.into(), common)).max(1);
        }
        let is_rounded = divisor > 1 && constant % divisor != 0;
        if divisor > 1 {
            terms.iter_mut().for_each(|term| *term /= divisor as i64);
            constant = constant.div_euclid(divisor);
        }
        let lowest =
            self.atoms.iter().zip(terms).map(|(atom, term)| i128::from(term.min(0)) * i128::from(atom.1));
        let is_idle = terms[MOST_ATOMS] == 0 && constant + lowest.sum::<i128>() >= 0;
        let is_modest = constant.abs() < 1 << 95 && terms.iter().all(|term| term.abs() < 1 << 33);
        let (origin, weight) = (
            Origin::Sum { parts: [(x, a), (y, b)], divisor, is_rounded },
            first.weight.saturating_add(second.weight),
        );
        (is_modest && !is_idle).then_some(Row { terms, constant, origin, weight })
    }

    /// What a row says of the atoms.
    fn fact(&self, row: usize) -> Linear {
        let Row { terms, constant, .. } = &self.rows[row];
        let own =
            Linear::new(self.atoms.iter().zip(terms).map(|(atom, &term)| (atom.0, term.into())), *constant);
        &own + &self.goal.times(terms[MOST_ATOMS].into())
    }

    /// Adds the step that gives a row, after those that it needs.
    fn state(
        &self,
        row: usize,
        out: &mut Derivation,
        known: &mut FxHashMap<usize, Combination>,
    ) -> Option<()> {
        let factors = self.expand(row, out, known)?.factors;
        let common = factors.values().fold(0, |common, &factor| gcd(factor, common));
        let parts: Vec<_> =
            factors.into_iter().map(|(row, factor)| (factor / common, self.fact(row))).collect();
        if !parts.is_empty() {
            out.steps.push(Step::new(parts)?);
        }
        Some(())
    }

    /// A row, before any rounding of its own, as a sum of given and stated rows.
    fn expand(
        &self,
        row: usize,
        out: &mut Derivation,
        known: &mut FxHashMap<usize, Combination>,
    ) -> Option<Combination> {
        let itself = |row| Combination { factors: [(row, 1)].into(), scale: 1 };
        let (parts, divisor) = match self.rows[row].origin {
            Origin::Goal => return Some(Combination { factors: BTreeMap::new(), scale: 1 }),
            Origin::Given(position) => {
                out.used.push(position);
                return Some(itself(row));
            }
            Origin::Sum { parts, divisor, .. } => (parts, divisor),
        };
        let mut sum = Combination { factors: BTreeMap::new(), scale: 1 };
        for (factor, part) in parts {
            if !known.contains_key(&part) {
                let combination = match self.rows[part].origin {
                    Origin::Sum { is_rounded: true, .. } => {
                        self.state(part, out, known).map(|()| itself(part))
                    }
                    _ => self.expand(part, out, known),
                };
                known.insert(part, combination?);
            }
            let inner = &known[&part];
            for old in sum.factors.values_mut() {
                *old = old.checked_mul(inner.scale)?;
            }
            for (&row, &own) in &inner.factors {
                let total = sum.factors.entry(row).or_default();
                *total = total.checked_add(own.checked_mul(factor)?.checked_mul(sum.scale)?)?;
            }
            sum.scale = sum.scale.checked_mul(inner.scale)?;
        }
        sum.scale = sum.scale.checked_mul(divisor)?;
        let common = sum.factors.values().fold(sum.scale, |common, &factor| gcd(factor, common));
        sum.factors.values_mut().for_each(|factor| *factor /= common);
        Some(Combination { scale: sum.scale / common, ..sum })
    }
}
