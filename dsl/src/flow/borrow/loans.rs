//! What each value may point at.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Flow, Graph, Node, OwnerId, Value};
use super::path::Path;
use super::{Budget, Exhausted};

/// What finding one more loan of a value costs, against comparing two.
const STEPS_PER_LOAN: usize = 8;

/// A borrowed part of an owner.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Loan {
    pub owner: OwnerId,
    pub path: Path,
    /// The value that borrowed the owner itself, and that this one comes from.
    pub first: Value,
    /// The latest call that has passed it to a closure.
    lent_by: Option<Node>,
}

#[derive(Default)]
pub struct Loans(SecondaryMap<Value, Vec<Loan>>);

impl Loans {
    pub fn of(&self, value: Value) -> std::slice::Iter<'_, Loan> {
        self.0[value].iter()
    }
}

pub fn solve(graph: &mut Graph, budget: &mut Budget) -> Result<Loans, Exhausted> {
    connect_stores(graph, budget)?;
    let mut users = SecondaryMap::<Value, Vec<(Value, &Flow)>>::new();
    let mut pending = vec![];
    for (value, data) in graph.values.iter().rev() {
        data.sources.iter().for_each(|(source, flow)| users[*source].push((value, flow)));
        if let Some((owner, path)) = data.borrows.clone() {
            pending.push((value, Loan { owner, path, first: value, lent_by: None }));
        }
    }
    let (mut loans, mut sorts, mut known) = (Loans::default(), FxHashMap::default(), FxHashSet::default());
    while let Some((value, loan)) = pending.pop() {
        // Shared borrows of one part fare alike, so a value keeps only one of them.
        let is_mutable = graph.values[loan.first].leaf.mutable;
        let (first, next) = (if is_mutable { loan.first } else { Value::STATIC }, sorts.len());
        let sort = *sorts.entry(Loan { first, ..loan.clone() }).or_insert(next);
        if known.insert((value, sort)) {
            budget.spend(users[value].len() * STEPS_PER_LOAN)?;
            let carried = |&(user, flow)| Some((user, carry(graph, loan.clone(), flow)?));
            pending.extend(users[value].iter().filter_map(carried));
            loans.0[value].push(loan);
        }
    }
    Ok(loans)
}

fn carry(graph: &Graph, loan: Loan, flow: &Flow) -> Option<Loan> {
    match *flow {
        Flow::Part(ref part) => Some(Loan { path: loan.path.join(part), ..loan }),
        Flow::Lend(call) => Some(Loan { lent_by: Some(call), ..loan }),
        Flow::Captured(call) => (loan.lent_by != Some(call)).then_some(loan),
        Flow::Return(scope) if graph.is_inside(loan.owner, scope) => None,
        Flow::Return(_) | Flow::Merge | Flow::Phi(_) => Some(Loan { path: loan.path.blurred(), ..loan }),
    }
}

/// Lets what is stored through a `&mut` flow into each view that it may point at.
fn connect_stores(graph: &mut Graph, budget: &mut Budget) -> Result<(), Exhausted> {
    for store in &graph.stores {
        let (mut pending, mut seen) = (vec![store.into], FxHashSet::default());
        while let Some(value) = pending.pop() {
            budget.spend(1)?;
            let data = &mut graph.values[value];
            if !seen.insert(value) {
                continue;
            }
            if data.is_cell {
                data.sources.push((store.value, Flow::Merge));
            } else {
                pending.extend(data.sources.iter().map(|(source, _)| source));
            }
        }
    }
    Ok(())
}
