//! Calls, by the summaries of their callees.
//!
//! A callee may run its closures any number of times, in any order, and change its `&mut` arguments
//! in between. So such a call is a loop, throughout which its arguments are in use, and so is
//! whatever a closure returns of what it has captured.

use cellc_ir::{TypeId, Types};
use smallvec::smallvec;

use super::build::Builder;
use super::control::Holds;
use super::graph::{Argument, ChangeKind, ClosureCalls, Flow, Input, Node, OwnerKind, Store, Value, Values};
use super::path::{Path, Step};
use super::shape::Behind;
use super::summary::{Source, Summary};
use crate::source::Span;
use crate::tree::{ClosureArg, Expr, FnId};

pub struct Operand {
    pub ty: TypeId,
    pub values: Values,
    pub span: Span,
}

/// What a callee's inputs are, at one call.
struct Inputs {
    params: Values,
    closure_results: Vec<Values>,
}

impl Inputs {
    fn get(&self, input: Input) -> Value {
        match input {
            Input::Param(leaf) => self.params[leaf],
            Input::ClosureResult { closure, leaf } => self.closure_results[closure][leaf],
        }
    }
}

impl Builder<'_> {
    pub fn operands(&mut self, args: &[Expr]) -> Option<Vec<Operand>> {
        args.iter()
            .map(|arg| Some(Operand { ty: arg.ty, values: self.value(arg)?, span: arg.span }))
            .collect()
    }

    /// `changes` says whether the callee writes through a `&mut` that it gets behind a `&`.
    fn arguments(&self, args: &[Operand], changes: impl Fn(usize) -> bool) -> Vec<Argument> {
        let mut all = vec![];
        for arg in args {
            for (&value, leaf) in arg.values.iter().zip(self.context.shapes.leaves(arg.ty)) {
                let mutable = leaf.mutable && (leaf.behind != Behind::Shared || changes(all.len()));
                all.push(Argument { value, mutable, span: arg.span });
            }
        }
        all
    }

    fn hand_over(&mut self, arguments: Vec<Argument>, call: Span) {
        arguments.iter().for_each(|argument| self.touch(&[argument.value], call));
        for argument in arguments.iter().filter(|argument| argument.mutable) {
            self.change(argument.value, ChangeKind::PassedAsMut, argument.span);
        }
        if arguments.len() > 1 {
            self.graph.calls.push(arguments);
        }
    }

    pub fn call(
        &mut self,
        expr: &Expr,
        callee: FnId,
        args: &[Operand],
        closures: &[ClosureArg],
    ) -> Option<Values> {
        let summary = &self.context.summaries[callee];
        self.spend(summary.size())?;
        let arguments = self.arguments(args, |leaf| summary.changes.contains(&Input::Param(leaf)));
        let params = arguments.iter().map(|argument| argument.value).collect();
        let mut inputs = Inputs { params, closure_results: vec![] };
        if closures.is_empty() {
            self.hand_over(arguments, expr.span);
        } else {
            self.run_closures(expr, summary, arguments, closures, &mut inputs);
        }
        for (into, sources) in &summary.stores {
            let value = self.define(self.graph.values[inputs.get(*into)].leaf, expr.span);
            self.fill(value, sources, &inputs, OwnerKind::Loaded);
            self.graph.stores.push(Store { into: inputs.get(*into), value, written: None });
        }
        let result = self.define_all(self.context.module.functions[callee].result, expr.span);
        for (&value, sources) in result.iter().zip(&summary.result) {
            self.fill(value, sources, &inputs, OwnerKind::Loaded);
        }
        Some(result)
    }

    /// Lets a value come from where a summary says. `own` is what the callee's storage is here.
    fn fill(&mut self, value: Value, sources: &[Source], inputs: &Inputs, own: OwnerKind) {
        for source in sources {
            match source {
                Source::Input(input, path) => self.flow(inputs.get(*input), Flow::Part(path.clone()), value),
                Source::Own => {
                    let owner = self.owner(own, self.graph.values[value].span);
                    self.graph.values[value].borrows = Some((owner, Path::default()));
                }
            }
        }
    }

    fn run_closures(
        &mut self,
        expr: &Expr,
        summary: &Summary,
        mut arguments: Vec<Argument>,
        closures: &[ClosureArg],
        inputs: &mut Inputs,
    ) {
        let call = self.graph.nodes.next_key();
        for (closure, called) in closures.iter().zip(&summary.closures) {
            let span = if let ClosureArg::Written { body, .. } = closure { body.span } else { expr.span };
            let returned = self.define_all(called.as_ref().map_or(Types::UNIT, |called| called.result), span);
            for &value in &returned {
                let leaf = self.graph.values[value].leaf;
                let captured = self.define(leaf, span);
                self.flow(value, Flow::Captured(call), captured);
                arguments.push(Argument { value: captured, mutable: leaf.mutable, span });
            }
            inputs.closure_results.push(returned);
        }
        let head = self.open_loop(expr);
        self.hand_over(arguments, expr.span);
        let (between, mut again) = (self.state(), self.label(Types::UNIT, expr.span));
        for (index, closure) in closures.iter().enumerate().take(summary.closures.len()) {
            let ran = self.run_closure(closure, index, summary, inputs, head.node, expr.span);
            self.arrive(&mut again, ran.map(|()| smallvec![]));
            self.resume(&between);
        }
        self.close_loop(&head, again);
        self.resume(&between);
    }

    fn run_closure(
        &mut self,
        closure: &ClosureArg,
        index: usize,
        summary: &Summary,
        inputs: &Inputs,
        call: Node,
        span: Span,
    ) -> Option<()> {
        let called = summary.closures[index].as_ref()?;
        let whole = if let ClosureArg::Written { body, .. } = closure { body.span } else { span };
        self.scoped(Holds::ALL, whole, |this| {
            let (mut args, mut passed) = (vec![], called.passed.iter());
            for (position, &ty) in called.params.iter().enumerate() {
                let span = if let ClosureArg::Written { params, .. } = closure {
                    params[position].span
                } else {
                    span
                };
                let (given, values) = (this.define_all(ty, span), this.define_all(ty, span));
                for ((&given, &lent), sources) in given.iter().zip(&values).zip(&mut passed) {
                    this.fill(given, sources, inputs, OwnerKind::Lent);
                    this.flow(given, Flow::Lend(call), lent);
                }
                args.push(Operand { ty, values, span });
            }
            let (result, flow) = (&inputs.closure_results[index], Flow::Return(this.scopes.last()?.id));
            match closure {
                ClosureArg::Written { params, body, .. } => {
                    for (param, arg) in params.iter().zip(args) {
                        let place = this.temporary(arg.ty, arg.values, arg.span);
                        this.bind(param, &place);
                    }
                    this.body(body, result, flow)
                }
                ClosureArg::Passed(own) => {
                    let values = this.call_closure(*own as usize, &args, called.result, span)?;
                    values.iter().zip(result).for_each(|(&from, &to)| this.flow(from, flow.clone(), to));
                    Some(())
                }
            }
        })
    }

    /// Calls a closure that the function takes, which may do anything that its type allows.
    pub fn call_closure(
        &mut self,
        closure: usize,
        args: &[Operand],
        result: TypeId,
        span: Span,
    ) -> Option<Values> {
        let arguments = self.arguments(args, |_| true);
        self.spend(arguments.len() * (arguments.len() + self.context.shapes.count(result)))?;
        let calls = self.graph.closures[closure].take().unwrap_or_else(|| {
            let leaves = self.context.shapes.leaves(result).into_iter().enumerate();
            let input = |(leaf, kind)| self.input(Input::ClosureResult { closure, leaf }, None, kind, span);
            let returned = leaves.map(input).collect();
            let passed = args.iter().flat_map(|arg| self.define_all(arg.ty, span)).collect();
            ClosureCalls { params: args.iter().map(|arg| arg.ty).collect(), result, passed, returned }
        });
        for (argument, &passed) in arguments.iter().zip(&calls.passed) {
            self.flow(argument.value, Flow::Merge, passed);
        }
        self.hand_over(arguments.clone(), span);
        args.iter().for_each(|arg| self.shuffle(arg));

        let values = self.define_all(result, span);
        for (&value, &returned) in values.iter().zip(&calls.returned) {
            self.flow(returned, Flow::Part(Path::default()), value);
            let needs_mutable = self.graph.values[value].leaf.mutable;
            for argument in arguments.iter().filter(|argument| argument.mutable || !needs_mutable) {
                self.flow(argument.value, Flow::Part(Path::of(Step::Unknown)), value);
            }
        }
        self.graph.closures[closure] = Some(calls);
        Some(values)
    }

    /// Lets each reference in a `&mut` view take the place of any other.
    fn shuffle(&mut self, arg: &Operand) {
        let leaves = arg.values.iter().zip(self.context.shapes.leaves(arg.ty));
        let inner: Vec<_> = leaves.filter(|(_, leaf)| leaf.behind == Behind::OnlyMutable).collect();
        for &(&into, target) in &inner {
            for &(&from, _) in
                inner.iter().filter(|(from, leaf)| **from != into && leaf.mutable >= target.mutable)
            {
                let value = self.derive(from, Path::of(Step::Unknown), target, arg.span);
                self.graph.stores.push(Store { into, value, written: None });
            }
        }
    }
}
