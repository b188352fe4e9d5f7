//! Finds what the rules refuse.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Argument, Change, ChangeKind, Flow, Graph, Node, OwnerId, OwnerKind, Value};
use super::loans::{Loan, Loans};
use super::{Budget, Exhausted};
use crate::source::Span;

/// A refusal, which concerns a loan that `holder` has.
pub struct Fault<'a> {
    pub kind: FaultKind,
    pub holder: Value,
    pub loan: &'a Loan,
}

pub enum FaultKind {
    Returned { at: Span },
    Outlived { used: Span },
    Changed { change: Change, harm: Harm, used: Span },
    Stored { at: Span },
    Overlap { mutable: Argument, other: Argument },
    InGuard { change: Change, subject: Span },
}

#[derive(Clone, Copy)]
pub enum Harm {
    Assigned,
    PassedAsMut,
    EnumReplaced,
}

pub fn faults<'a>(
    graph: &'a Graph,
    loans: &'a Loans,
    budget: &mut Budget,
) -> Result<Vec<Fault<'a>>, Exhausted> {
    let mut judge = Judge { graph, loans, budget, faults: vec![], blamed: EntitySet::new() };
    judge.returns()?;
    judge.stores()?;
    judge.calls()?;
    judge.guards()?;
    judge.lifetimes()?;
    Ok(judge.faults)
}

struct Judge<'a, 'b> {
    graph: &'a Graph,
    loans: &'a Loans,
    budget: &'b mut Budget,
    faults: Vec<Fault<'a>>,
    /// The borrows that have a fault already.
    blamed: EntitySet<Value>,
}

/// The changes of one owner, in source order.
#[derive(Clone, Default)]
struct Changes<'a> {
    /// Those that no borrow of the changed part survives.
    drastic: Vec<(&'a Change, &'a Loan)>,
    in_place: Vec<(&'a Change, &'a Loan)>,
}

type Uses = Vec<(Node, Span)>;

impl<'a> Judge<'a, '_> {
    fn refuse(&mut self, kind: FaultKind, holder: Value, loan: &'a Loan) {
        if self.blamed.insert(loan.first) {
            self.faults.push(Fault { kind, holder, loan });
        }
    }

    fn returns(&mut self) -> Result<(), Exhausted> {
        let graph = self.graph;
        for exit in &graph.returns {
            self.budget.spend(self.loans.of(exit.value).len())?;
            for loan in self.loans.of(exit.value).filter(|loan| graph.is_inside(loan.owner, exit.scope)) {
                let is_function = exit.scope.as_u32() == 0;
                let may_leave = match graph.owners[loan.owner].kind {
                    OwnerKind::Loaded => is_function && graph.hands_back_loads,
                    // It goes back to the function that owns it.
                    OwnerKind::Lent => graph.owners[loan.owner].scope == Some(exit.scope),
                    _ => false,
                };
                if !may_leave {
                    self.refuse(FaultKind::Returned { at: exit.span }, exit.value, loan);
                }
            }
        }
        Ok(())
    }

    fn stores(&mut self) -> Result<(), Exhausted> {
        for store in &self.graph.stores {
            if let Some((view, at)) = &store.written
                && let Some(foreign) = self.foreign_source(store.value, view)?
                && let Some(loan) = self.loans.of(foreign).next()
            {
                self.refuse(FaultKind::Stored { at: *at }, foreign, loan);
            }
        }
        Ok(())
    }

    /// A borrow that a value may come from, other than by way of a view's references.
    fn foreign_source(&mut self, value: Value, view: &[Value]) -> Result<Option<Value>, Exhausted> {
        let values = &self.graph.values;
        // A cell's first source is what lay there when the view was borrowed.
        let is_borrowed = |cell: &&Value| values[**cell].is_cell && values[**cell].borrows.is_none();
        let before = |&cell: &Value| {
            values[cell].sources.first().map(|(source, _)| *source).filter(|&source| source < cell)
        };
        let former = view.iter().filter(is_borrowed).filter_map(before);
        let mut seen: FxHashSet<Value> = view.iter().copied().chain(former).collect();
        self.budget.spend(seen.len())?;
        // What is older may come, around a loop, from when the `&mut` pointed at another view.
        let oldest = seen.iter().map(|&own| values[own].at).min().unwrap_or(Node::START);
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            self.budget.spend(1)?;
            if self.loans.of(value).len() == 0 || !seen.insert(value) {
                continue;
            }
            if values[value].borrows.is_some() || values[value].at < oldest {
                return Ok(Some(value));
            }
            pending.extend(values[value].sources.iter().map(|(source, _)| source));
        }
        Ok(None)
    }

    /// A loan of `a` that shares storage with one of `b`.
    fn overlap(&mut self, a: Value, b: Value) -> Result<Option<&'a Loan>, Exhausted> {
        let (mut ours, theirs) = (self.loans.of(a), self.loans.of(b));
        self.budget.spend(1 + ours.len() * theirs.len())?;
        Ok(ours.find(|a| theirs.clone().any(|b| a.owner == b.owner && a.path.overlaps(&b.path))))
    }

    fn calls(&mut self) -> Result<(), Exhausted> {
        'calls: for arguments in &self.graph.calls {
            for (index, &mutable) in arguments.iter().enumerate().filter(|(_, argument)| argument.mutable) {
                for &other in arguments[..index].iter().chain(&arguments[index + 1..]) {
                    if let Some(loan) = self.overlap(other.value, mutable.value)? {
                        self.refuse(FaultKind::Overlap { mutable, other }, other.value, loan);
                        self.blamed.extend(self.loans.of(mutable.value).map(|loan| loan.first));
                        continue 'calls;
                    }
                }
            }
        }
        Ok(())
    }

    fn guards(&mut self) -> Result<(), Exhausted> {
        let guards = &self.graph.guards;
        for &change in &self.graph.changes {
            for guarded in std::iter::successors(change.guard, |&inner| guards[inner].outer) {
                for &subject in &guards[guarded].subject {
                    if let Some(loan) = self.overlap(subject, change.target)? {
                        self.refuse(
                            FaultKind::InGuard { change, subject: guards[guarded].span },
                            subject,
                            loan,
                        );
                    }
                }
            }
        }
        Ok(())
    }

    /// Where each value is needed. That of a phi's operand is the end of its branch, if the phi is needed.
    fn uses(&self) -> SecondaryMap<Value, Uses> {
        let mut uses = SecondaryMap::<Value, Uses>::new();
        let mut pending = vec![];
        for (value, data) in self.graph.values.iter().filter(|(_, data)| !data.uses.is_empty()) {
            uses[value] = data.uses.to_vec();
            pending.push(value);
        }
        while let Some(phi) = pending.pop() {
            let used = uses[phi].iter().map(|&(_, span)| span).max().unwrap_or_default();
            for (source, flow) in &self.graph.values[phi].sources {
                if let Flow::Phi(node) = *flow {
                    pending.extend(uses[*source].is_empty().then_some(*source));
                    uses[*source].push((node, used));
                }
            }
        }
        uses
    }

    fn lifetimes(&mut self) -> Result<(), Exhausted> {
        let mut changes = SecondaryMap::<OwnerId, Changes>::new();
        for change in &self.graph.changes {
            self.budget.spend(self.loans.of(change.target).len())?;
            for loan in self.loans.of(change.target) {
                let of_owner = &mut changes[loan.owner];
                let is_drastic = change.kind == ChangeKind::PassedAsMut || loan.path.is_whole();
                if is_drastic { &mut of_owner.drastic } else { &mut of_owner.in_place }.push((change, loan));
            }
        }
        for (value, uses) in self.uses().iter_mut() {
            uses.sort_unstable();
            self.lifetime(value, uses, &changes)?;
        }
        Ok(())
    }

    /// Most values are cleared by source order alone. Only for the rest are the paths followed.
    fn lifetime(
        &mut self,
        value: Value,
        uses: &Uses,
        changes: &SecondaryMap<OwnerId, Changes<'a>>,
    ) -> Result<(), Exhausted> {
        let (graph, made) = (self.graph, self.graph.values[value].at);
        let Some(&(last_use, _)) = uses.last() else { return Ok(()) };
        let loops = std::iter::successors(graph.nodes[last_use].within, |&inner| graph.loops[inner].outer);
        let outermost = loops.map(|index| &graph.loops[index]).take_while(|each| each.head > made).last();
        let last = outermost.map_or(last_use, |each| each.last);

        // The node at which a jump leaves a scope is numbered as if it were still inside.
        let mut jumps: Vec<_> = uses.iter().filter_map(|&(node, _)| graph.nodes[node].ends).collect();
        jumps.dedup();

        let (mut mortal, mut threats) = (vec![], vec![]);
        for loan in self.loans.of(value).filter(|loan| !self.blamed.contains(loan.first)) {
            let scope = graph.owners[loan.owner].scope.map(|scope| &graph.scopes[scope]);
            self.budget.spend(jumps.len())?;
            if scope.is_some_and(|scope| made <= scope.opened && value < loan.first || scope.closed <= last)
                || jumps.iter().any(|&scope| graph.is_inside(loan.owner, scope))
            {
                mortal.push(loan);
            }
            let Changes { drastic, in_place } = &changes[loan.owner];
            let is_fragile =
                graph.values[value].leaf.to_view || loan.path.is_fragile_below(&Default::default());
            for list in [drastic, in_place].into_iter().take(1 + usize::from(is_fragile)) {
                let later = &list[list.partition_point(|(change, _)| change.node <= made)..];
                let during = &later[..later.partition_point(|(change, _)| change.node <= last)];
                self.budget.spend(1 + during.len() * self.loans.of(value).len())?;
                for &(change, changed) in during {
                    threats.extend(self.harm(value, loan, change, changed).map(|harm| (loan, *change, harm)));
                }
            }
        }
        if mortal.is_empty() && threats.is_empty() {
            return Ok(());
        }

        let live = self.live_nodes(made, uses)?;
        for (loan, change, harm) in threats {
            if let Some(&used) = live.get(&change.node) {
                self.refuse(FaultKind::Changed { change, harm, used }, value, loan);
            }
        }
        for loan in mortal {
            self.budget.spend(live.len())?;
            let ends =
                |node: &Node| graph.nodes[*node].ends.is_some_and(|scope| graph.is_inside(loan.owner, scope));
            if let Some((_, &used)) = live.iter().filter(|(node, _)| ends(node)).min() {
                self.refuse(FaultKind::Outlived { used }, value, loan);
            }
        }
        Ok(())
    }

    fn harm(&self, holder: Value, loan: &Loan, change: &Change, changed: &Loan) -> Option<Harm> {
        let leaf = self.graph.values[holder].leaf;
        let leads_there = |own: &Loan| own.first == changed.first && own.path.leads_to(&changed.path);
        // A `&mut` survives what is done through it.
        if !loan.path.overlaps(&changed.path) || leaf.mutable && self.loans.of(holder).any(leads_there) {
            return None;
        }
        match change.kind {
            ChangeKind::PassedAsMut => Some(Harm::PassedAsMut),
            // A reference to a view is a copy of it, which would miss a change in place.
            ChangeKind::Assigned if changed.path.is_whole() || leaf.to_view => Some(Harm::Assigned),
            ChangeKind::Assigned => loan.path.is_fragile_below(&changed.path).then_some(Harm::EnumReplaced),
        }
    }

    /// The nodes between a value's making and its uses, each with the last use that it leads to.
    fn live_nodes(&mut self, made: Node, uses: &Uses) -> Result<FxHashMap<Node, Span>, Exhausted> {
        let (mut live, mut pending) = (FxHashMap::default(), uses.clone());
        while let Some((node, used)) = pending.pop() {
            self.budget.spend(1)?;
            if node > made && !live.contains_key(&node) {
                live.insert(node, used);
                pending.extend(self.graph.nodes[node].predecessors.iter().map(|&earlier| (earlier, used)));
            }
        }
        Ok(live)
    }
}
