//! What each value may point at.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Flow, Graph, Node, OwnerId, Value};
use super::path::Path;
use super::{Budget, Exhausted};

/// What finding one more loan of a value costs, against comparing two.
const STEPS_PER_LOAN: usize = 4;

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

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct LoanId(u32);
entity_impl!(LoanId);

#[derive(Default)]
pub struct Loans {
    all: PrimaryMap<LoanId, Loan>,
    held: SecondaryMap<Value, Vec<LoanId>>,
}

impl Loans {
    pub fn of(&self, value: Value) -> impl ExactSizeIterator<Item = &Loan> + Clone {
        self.held[value].iter().map(|&id| &self.all[id])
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
    let (mut loans, mut ids, mut known) = (Loans::default(), FxHashMap::default(), FxHashSet::default());
    while let Some((value, loan)) = pending.pop() {
        let id = *ids.entry(loan).or_insert_with_key(|loan| loans.all.push(loan.clone()));
        if known.insert((value, id)) {
            budget.spend(users[value].len() * STEPS_PER_LOAN)?;
            loans.held[value].push(id);
            let carried = |&(user, flow)| Some((user, carry(graph, loans.all[id].clone(), flow)?));
            pending.extend(users[value].iter().filter_map(carried));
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
