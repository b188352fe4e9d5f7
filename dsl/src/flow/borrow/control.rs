//! Scopes, branches and loops, as nodes and phis.

use std::rc::Rc;

use cellc_ir::{Type, TypeId, Types};
use smallvec::smallvec;

use super::build::Builder;
use super::call::Operand;
use super::graph::{
    Flow, Guarded, Loop, Node, NodeData, Owner, OwnerId, OwnerKind, Return, Scope, ScopeId, Value, Values,
};
use super::place::Place;
use super::shape::Leaf;
use crate::source::Span;
use crate::tree::{Arm, Expr, ExprKind, LoopId, LoopKind, Origin, Statement};

/// What ends with a scope, besides the locals that are declared in it.
#[derive(Clone, Copy)]
pub struct Holds {
    temporaries: bool,
    loads: bool,
}

impl Holds {
    pub const ALL: Self = Self { temporaries: true, loads: true };
    const TEMPORARIES: Self = Self { temporaries: true, loads: false };
    const NOTHING: Self = Self { temporaries: false, loads: false };
}

pub struct OpenScope {
    pub id: ScopeId,
    holds: Holds,
    has_owners: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Break(LoopId),
    Continue(LoopId),
    Return,
}

/// Where a path stands.
#[derive(Clone)]
pub struct State {
    node: Node,
    slots: Rc<Vec<Value>>,
}

/// Where paths meet, with a value.
pub struct Label {
    ty: TypeId,
    span: Span,
    scopes: usize,
    slots: usize,
    /// Each with the expression that gave its value.
    arrivals: Vec<(State, Values, Span)>,
}

/// The head of a loop that is being built.
pub struct Head {
    pub node: Node,
    index: usize,
    phis: Vec<(usize, Value)>,
}

impl Builder<'_> {
    fn node(&mut self, predecessors: impl IntoIterator<Item = Node>, ends: Option<ScopeId>) -> Node {
        let predecessors = predecessors.into_iter().collect();
        self.here = self.graph.nodes.push(NodeData { predecessors, within: self.in_loop, ends });
        self.here
    }

    pub fn advance(&mut self, ends: Option<ScopeId>) -> Node {
        self.node([self.here], ends)
    }

    pub fn state(&self) -> State {
        State { node: self.here, slots: self.slots.clone() }
    }

    pub fn resume(&mut self, state: &State) {
        (self.here, self.slots) = (state.node, state.slots.clone());
    }

    pub fn owner(&mut self, kind: OwnerKind, span: Span) -> OwnerId {
        let scope = self.scopes.iter_mut().rev().find(|scope| match kind {
            OwnerKind::Temporary => scope.holds.temporaries,
            OwnerKind::Loaded => scope.holds.loads,
            _ => true,
        });
        let scope = scope.expect("a function's own scope holds everything");
        scope.has_owners = true;
        self.graph.owners.push(Owner { kind, span, scope: Some(scope.id) })
    }

    pub fn scoped<T>(
        &mut self,
        holds: Holds,
        span: Span,
        body: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        let (opened, next) = (self.here, self.graph.scopes.next_key());
        let id = self.graph.scopes.push(Scope { opened, closed: opened, next, end: span.last_byte() });
        let slots = self.slots.len();
        self.scopes.push(OpenScope { id, holds, has_owners: false });
        let result = body(self);
        self.graph.scopes[id].closed = self.graph.nodes.next_key();
        self.graph.scopes[id].next = self.graph.scopes.next_key();
        if self.scopes.pop().is_some_and(|scope| scope.has_owners) {
            self.advance(Some(id));
        }
        self.drop_slots(slots);
        result
    }

    fn drop_slots(&mut self, kept: usize) {
        if self.slots.len() > kept {
            Rc::make_mut(&mut self.slots).truncate(kept);
        }
    }

    pub fn label(&self, ty: TypeId, span: Span) -> Label {
        Label { ty, span, scopes: self.scopes.len(), slots: self.slots.len(), arrivals: vec![] }
    }

    /// Takes the current path to a label, unless it has ended.
    pub fn arrive(&mut self, label: &mut Label, values: Option<Values>) {
        label.arrivals.extend(values.map(|values| (self.state(), values, label.span)));
    }

    pub fn jump(&mut self, target: Target, value: Option<&Expr>) -> Option<Values> {
        let values = value.map_or(Some(smallvec![]), |value| self.value(value))?;
        let index = self.labels.iter().rposition(|(each, _)| *each == target)?;
        if let Some(left) = self.scopes.get(self.labels[index].1.scopes) {
            self.advance(Some(left.id));
        }
        let arrival = (self.state(), values, value.map_or(Span::default(), |value| value.span));
        self.labels[index].1.arrivals.push(arrival);
        None
    }

    /// Goes on from a label.
    pub fn join(&mut self, label: Label) -> Option<Values> {
        let (first, others) = label.arrivals.split_first()?;
        self.resume(&first.0);
        self.drop_slots(label.slots);
        if others.is_empty() {
            return Some(first.1.clone());
        }
        self.node(label.arrivals.iter().map(|(state, ..)| state.node), None);
        let mut differing = vec![];
        for (state, ..) in others.iter().filter(|(state, ..)| !Rc::ptr_eq(&state.slots, &first.0.slots)) {
            self.spend(label.slots / 64)?;
            differing.extend((0..label.slots).filter(|&slot| state.slots[slot] != first.0.slots[slot]));
        }
        differing.sort_unstable();
        differing.dedup();
        self.spend(differing.len() * label.arrivals.len())?;
        for slot in differing {
            let phi = self.phi(&label, self.slot_leaves[slot], |state, _| state.slots[slot]);
            Rc::make_mut(&mut self.slots)[slot] = phi;
        }
        let leaves = self.context.shapes.leaves(label.ty).into_iter().enumerate();
        Some(leaves.map(|(index, leaf)| self.phi(&label, leaf, |_, values| values[index])).collect())
    }

    fn phi(&mut self, label: &Label, leaf: Leaf, pick: impl Fn(&State, &Values) -> Value) -> Value {
        let phi = self.define(leaf, label.span);
        for (state, values, _) in &label.arrivals {
            self.flow(pick(state, values), Flow::Phi(state.node), phi);
        }
        phi
    }

    /// The body of the function or of a closure, in the scope that has its parameters.
    pub fn body(&mut self, body: &Expr, result: &[Value], flow: Flow) -> Option<()> {
        let scope = self.scopes.last()?.id;
        self.labels.push((Target::Return, self.label(Types::UNIT, body.span)));
        let values = self.value(body);
        let (_, mut label) = self.labels.pop()?;
        let mut tail = body;
        while let ExprKind::Block { tail: Some(inner), .. } = &tail.kind {
            tail = inner;
        }
        label.arrivals.extend(values.map(|values| (self.state(), values, tail.span)));
        for (state, values, span) in &label.arrivals {
            self.here = state.node;
            self.touch(values, *span);
            for (&value, &result) in values.iter().zip(result) {
                self.graph.returns.push(Return { value, scope, span: *span });
                self.flow(value, flow.clone(), result);
            }
        }
        self.join(label).map(drop)
    }

    pub fn block(&mut self, expr: &Expr, statements: &[Statement], tail: Option<&Expr>) -> Option<Values> {
        // A view may borrow the tail's temporaries, which belong to the statement around the block.
        let is_view = self.context.shapes.count(expr.ty) > 0;
        // The library may choose between two syscalls with an `if`.
        let holds = Holds { temporaries: !is_view, loads: !is_view || self.function.origin == Origin::User };
        self.scoped(holds, expr.span, |this| {
            statements.iter().try_for_each(|statement| this.statement(statement))?;
            tail.map_or(Some(smallvec![]), |tail| this.value(tail))
        })
    }

    fn statement(&mut self, statement: &Statement) -> Option<()> {
        match statement {
            Statement::Expr(expr) => {
                self.scoped(Holds::TEMPORARIES, expr.span, |this| this.value(expr)).map(drop)
            }
            Statement::Let { pattern, value, otherwise } => {
                // A made-up `let`, such as that of a `for`'s iterator, is part of a larger statement.
                let holds = if pattern.span == value.span { Holds::NOTHING } else { Holds::TEMPORARIES };
                let bindings = self.scoped(holds, value.span, |this| {
                    let subject = this.place(value)?;
                    let bindings = this.test(pattern, &subject, value.span, &mut vec![]);
                    let matched = this.state();
                    otherwise.iter().for_each(|otherwise| drop(this.value(otherwise)));
                    this.resume(&matched);
                    Some(bindings)
                })?;
                bindings.into_iter().for_each(|(local, values)| self.declare(local, values));
                Some(())
            }
        }
    }

    pub fn choose(
        &mut self,
        expr: &Expr,
        condition: &Expr,
        then: Option<&Expr>,
        otherwise: Option<&Expr>,
    ) -> Option<Values> {
        self.value(condition)?;
        let (tested, mut after) = (self.state(), self.label(expr.ty, expr.span));
        for arm in [then, otherwise] {
            self.resume(&tested);
            let values = arm.map_or(Some(smallvec![]), |arm| self.value(arm));
            self.arrive(&mut after, values);
        }
        self.join(after)
    }

    pub fn match_arms(&mut self, expr: &Expr, subject: &Expr, arms: &[Arm]) -> Option<Values> {
        let place = self.place(subject)?;
        let guarded = arms.iter().any(|arm| arm.guard.is_some()).then(|| {
            let pointer = self.pointer(&place, Leaf::default(), subject.span);
            self.graph.guards.push(Guarded {
                span: subject.span,
                subject: vec![pointer],
                outer: self.in_guard,
            });
            self.graph.guards.len() - 1
        });
        let (mut after, mut followed) = (self.label(expr.ty, expr.span), vec![]);
        for arm in arms {
            let mut next = self.label(Types::UNIT, expr.span);
            self.arrive(&mut next, Some(smallvec![]));
            let values = self.scoped(Holds::NOTHING, arm.body.span, |this| {
                for (local, values) in this.test(&arm.pattern, &place, subject.span, &mut followed) {
                    this.declare(local, values);
                }
                if let Some(guard) = &arm.guard {
                    let outer = std::mem::replace(&mut this.in_guard, guarded);
                    let tested = this.value(guard);
                    this.in_guard = outer;
                    tested?;
                    let passed = this.state();
                    this.advance(this.scopes.last().map(|scope| scope.id));
                    this.arrive(&mut next, Some(smallvec![]));
                    this.resume(&passed);
                }
                this.value(&arm.body)
            });
            self.arrive(&mut after, values);
            self.join(next)?;
        }
        if let Some(guarded) = guarded {
            followed.sort_unstable();
            followed.dedup();
            self.graph.guards[guarded].subject.extend(followed);
        }
        self.join(after)
    }

    /// Starts the loop that `expr` is or, by calling closures, has.
    pub fn open_loop(&mut self, expr: &Expr) -> Head {
        let (before, node, index) = (self.here, self.graph.nodes.next_key(), self.graph.loops.len());
        self.graph.loops.push(Loop { head: node, last: node, outer: self.in_loop.replace(index) });
        self.advance(None);
        let mut phis = vec![];
        for local in self.survey.named_in(expr) {
            // One that is declared in the loop has no slots yet.
            let Some(first) = self.locals[local].as_ref().and_then(Place::first_slot) else { continue };
            let end = first + self.context.shapes.count(self.function.locals[local].ty);
            for slot in first..end.min(self.slots.len()) {
                let phi = self.define(self.slot_leaves[slot], expr.span);
                self.flow(self.slots[slot], Flow::Phi(before), phi);
                Rc::make_mut(&mut self.slots)[slot] = phi;
                phis.push((slot, phi));
            }
        }
        Head { node, index, phis }
    }

    /// Leads the paths that have reached `again` back to the head.
    pub fn close_loop(&mut self, head: &Head, again: Label) {
        if self.join(again).is_some() && self.spend(head.phis.len()).is_some() {
            self.graph.nodes[head.node].predecessors.push(self.here);
            for &(slot, phi) in &head.phis {
                self.flow(self.slots[slot], Flow::Phi(self.here), phi);
            }
        }
        self.graph.loops[head.index].last = self.graph.nodes.keys().next_back().unwrap_or(head.node);
        self.in_loop = self.graph.loops[head.index].outer;
    }

    pub fn repeat(&mut self, expr: &Expr, id: LoopId, kind: &LoopKind, body: &Expr) -> Option<Values> {
        let source = match kind {
            LoopKind::Forever | LoopKind::While(_) => smallvec![],
            LoopKind::Range { start, end, .. } => self.value(start).and_then(|_| self.value(end))?,
            LoopKind::Elements { of: source, .. } | LoopKind::List { list: source, .. } => {
                self.value(source)?
            }
        };
        let head = self.open_loop(expr);
        self.labels.push((Target::Break(id), self.label(expr.ty, expr.span)));
        self.labels.push((Target::Continue(id), self.label(Types::UNIT, expr.span)));
        self.scoped(Holds::ALL, body.span, |this| {
            this.start_pass(id, kind, source)?;
            this.value(body)?;
            this.jump(Target::Continue(id), None)
        });
        let (_, again) = self.labels.pop()?;
        self.close_loop(&head, again);
        let (_, after) = self.labels.pop()?;
        self.join(after)
    }

    /// Leaves the loop if it may be over, and otherwise binds its pattern.
    fn start_pass(&mut self, id: LoopId, kind: &LoopKind, source: Values) -> Option<()> {
        let may_end = |this: &mut Self| {
            let going_on = this.state();
            this.jump(Target::Break(id), None);
            this.resume(&going_on);
        };
        let (pattern, element) = match kind {
            LoopKind::Forever => return Some(()),
            LoopKind::While(condition) => {
                self.value(condition)?;
                if !matches!(condition.kind, ExprKind::Bool(true)) {
                    may_end(self);
                }
                return Some(());
            }
            LoopKind::Elements { pattern, of }
                if matches!(self.context.module.types[of.ty], Type::Slice { .. }) =>
            {
                self.touch(&source, of.span);
                may_end(self);
                self.bind(pattern, &Place::element(pattern.ty, source[0]));
                return Some(());
            }
            LoopKind::Range { pattern, .. } | LoopKind::Elements { pattern, .. } => {
                may_end(self);
                (pattern, smallvec![])
            }
            LoopKind::List { pattern, list, has, at } => {
                let args = [Operand { ty: list.ty, values: source, span: list.span }];
                self.call(list, *has, &args, &[])?;
                may_end(self);
                (pattern, self.call(list, *at, &args, &[])?)
            }
        };
        let element = self.temporary(pattern.ty, element, pattern.span);
        self.bind(pattern, &element);
        Some(())
    }
}
