//! What a caller needs to know of a function.

use cellc_ir::TypeId;
use rustc_hash::FxHashSet;

use super::graph::{Graph, Input, OwnerKind, Value};
use super::loans::{Loan, Loans};
use super::path::Path;

/// Where a reference that leaves a function may come from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Source {
    Input(Input, Path),
    /// The function's own storage.
    Own,
}

#[derive(Clone)]
pub struct Called {
    pub params: Vec<TypeId>,
    pub result: TypeId,
    /// For each leaf of the parameters.
    pub passed: Vec<Vec<Source>>,
}

#[derive(Clone, Default)]
pub struct Summary {
    /// For each leaf.
    pub result: Vec<Vec<Source>>,
    /// For each closure that it takes, if it calls it.
    pub closures: Vec<Option<Called>>,
    /// What it may move within its `&mut` views.
    pub stores: Vec<(Input, Vec<Source>)>,
    /// The inputs that it writes through.
    pub changes: FxHashSet<Input>,
}

impl Summary {
    pub fn of(graph: &Graph, loans: &Loans) -> Self {
        let kind = |loan: &Loan| graph.owners[loan.owner].kind;
        let sources = |value: Value, keeps: &dyn Fn(&Loan) -> bool| {
            let mut seen = FxHashSet::default();
            let source = |loan: &Loan| match kind(loan) {
                OwnerKind::Input(input, _) => Source::Input(input, loan.path.clone()),
                _ => Source::Own,
            };
            let all = loans.of(value).filter(|loan| keeps(loan)).map(source);
            all.filter(|source| seen.insert(source.clone())).collect::<Vec<_>>()
        };
        let is_input = |loan: &Loan| matches!(kind(loan), OwnerKind::Input(..));
        // The caller sees the closure's body, so it knows better which part of an input that returns.
        let is_guess = |loan: &Loan| is_input(loan) && loan.path.is_unknown();
        let outlasts =
            |loan: &Loan| is_input(loan) || graph.hands_back_loads && kind(loan) == OwnerKind::Loaded;

        let result =
            graph.result.iter().map(|&value| sources(value, &|loan| outlasts(loan) && !is_guess(loan)));
        let closures = graph.closures.iter().map(|calls| {
            let calls = calls.as_ref()?;
            let passed = calls.passed.iter().map(|&value| sources(value, &|loan| !is_guess(loan))).collect();
            Some(Called { params: calls.params.clone(), result: calls.result, passed })
        });
        let stores = graph.inputs.iter().map(|&(input, cell)| {
            (input, sources(cell, &|loan| loan.first != cell && is_input(loan) && !is_guess(loan)))
        });
        let changed = graph.changes.iter().flat_map(|change| loans.of(change.target));
        let changes = changed.filter_map(|loan| match kind(loan) {
            OwnerKind::Input(input, _) => Some(input),
            _ => None,
        });
        Self {
            result: result.collect(),
            closures: closures.collect(),
            stores: stores.filter(|(_, sources)| !sources.is_empty()).collect(),
            changes: changes.collect(),
        }
    }

    /// The work of applying it to a call.
    pub fn size(&self) -> usize {
        let passed = self.closures.iter().flatten().flat_map(|called| &called.passed);
        let stored = self.stores.iter().map(|(_, sources)| sources);
        self.result.iter().chain(passed).chain(stored).map(|sources| 1 + sources.len()).sum()
    }
}
