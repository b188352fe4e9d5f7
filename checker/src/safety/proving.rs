//! For compilers: the safety rules, run so that they ask for each proof that they lack.
//!
//! This spares a compiler a second copy of the rules. Nothing here takes part in [`check`](crate::check),
//! which reads the finished proofs from the contract file like any others.

use std::collections::{BTreeMap, BTreeSet};

pub use super::LAST_END;
pub use super::facts::{Cases, Fact, Facts, Mark};
pub use super::memory::Run;
use super::pointers::Pointers;
use super::walk::Subject;
use crate::budget::Budget;
use crate::contract::Contract;
pub use crate::contract::linear::{Atom, Linear};
pub use crate::contract::proof::{Claim, Point, Proofs, Step};
use crate::finding::Finding;

pub trait Prover {
    /// Applies steps to `facts` until they know `goal`, and gives those steps. If it finds none that do,
    /// it leaves `facts` as they were.
    fn prove(&mut self, facts: &mut Facts, goal: &Linear, point: Point) -> Option<Vec<Step>>;
}

/// What the rules wanted, and were not shown.
#[derive(Debug)]
pub enum Gap {
    /// The claim at a position among those of a block.
    Claim {
        block: usize,
        index: usize,
    },
    Bytes(Shortfall),
    /// That two runs lie apart, or in order.
    Overlap([Run; 2]),
}

#[derive(Debug)]
pub struct Shortfall {
    pub run: Run,
    /// Whether it lies in its region, so that it only lacks being written.
    pub is_inside: bool,
    /// The call's result or block parameter that it is reached through, unless it has just one region.
    pub merged: Option<Atom>,
    /// All the bytes that its pointer stands for, if that is known without claims.
    pub limits: Option<Run>,
    /// The starts of those of its regions in which nothing is written at first.
    pub blank: Vec<Atom>,
}

#[derive(Default)]
pub struct Attempt {
    pub steps: BTreeMap<Point, Vec<Step>>,
    /// All but those of claims.
    pub gaps: Vec<(Point, Gap)>,
    /// The block and position of each claim that was not shown.
    pub failed: BTreeSet<(usize, usize)>,
    /// The bytes of each pointer that is a parameter or a call's result. Each starts at its pointer.
    pub extents: Vec<Run>,
    /// A fault that no proof can mend, at which the attempt ended.
    pub fault: Option<Finding>,
}

pub(super) struct Assistant<'a> {
    prover: &'a mut dyn Prover,
    pub attempt: Attempt,
}

impl Assistant<'_> {
    pub fn restart(&mut self) {
        self.attempt.steps.clear();
        self.attempt.gaps.clear();
        self.attempt.extents.clear();
    }

    pub fn has_failed(&self, block: usize, index: usize) -> bool {
        self.attempt.failed.contains(&(block, index))
    }

    pub fn prove(&mut self, facts: &mut Facts, goal: &Linear, point: Point) -> bool {
        self.prover
            .prove(facts, goal, point)
            .map(|steps| self.attempt.steps.entry(point).or_default().extend(steps))
            .is_some()
    }

    pub fn note(&mut self, gap: Gap, point: Point) {
        match gap {
            Gap::Claim { block, index } => drop(self.attempt.failed.insert((block, index))),
            _ => self.attempt.gaps.push((point, gap)),
        }
    }
}

/// A contract file that has no proofs yet.
pub struct Draft {
    contract: Contract,
    pointers: Vec<Pointers>,
    budget: Budget,
}

impl Draft {
    pub fn read(text: &str, data_hash: &str) -> Result<Self, Finding> {
        let budget = Budget::unlimited();
        let contract = Contract::read(text.as_bytes(), data_hash, &budget)?;
        Ok(Self { pointers: Pointers::of_all(&contract, &budget)?, contract, budget })
    }

    /// Runs the rules on the function at `position`. If no claim fails and no gap is left, those claims
    /// with the attempt's steps are a proof.
    pub fn attempt(&self, position: usize, proofs: &Proofs, prover: &mut dyn Prover) -> Attempt {
        let Self { contract, pointers, budget } = self;
        let function = &contract.functions[position];
        let mut assistant = Assistant { prover, attempt: Attempt::default() };
        let subject =
            Subject { contract, function, pointers: &pointers[position], all_pointers: pointers, budget };
        let fault = subject.walk(proofs, &[], Some(&mut assistant)).err();
        Attempt { fault, ..assistant.attempt }
    }
}
