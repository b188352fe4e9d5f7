//! The rules for slices and references.
//!
//! Each function is judged alone, after those that it calls:
//! 1. [`build`] turns its body into a [`graph`]: one SSA value for each reference, and a control-flow
//!    graph of the events that can break one.
//! 2. [`loans`] finds what each value may point at.
//! 3. [`rules`] refuses an event that breaks a value which some path goes on to use.
//! 4. A [`summary`] tells its callers where its result comes from.

mod build;
mod call;
mod control;
mod graph;
mod loans;
mod path;
mod place;
mod report;
mod rules;
mod shape;
mod summary;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::FlowError;
use super::visit::CallGraph;
use crate::diagnostic::Diagnostic;
use crate::tree::{FnId, Module, Program};
use shape::Shapes;
use summary::Summary;

/// The steps that a program may take, and how many more each expression earns it.
const BASE_STEPS: usize = 2_000_000;
const STEPS_PER_EXPRESSION: usize = 64;

/// Keeps the time linear in the size of the program, whatever it holds.
struct Budget(usize);

struct Exhausted;

impl Budget {
    fn spend(&mut self, steps: usize) -> Result<(), Exhausted> {
        self.0 = self.0.checked_sub(steps).ok_or(Exhausted)?;
        Ok(())
    }
}

struct Context<'a> {
    module: &'a Module,
    shapes: Shapes<'a>,
    entries: EntitySet<FnId>,
    summaries: SecondaryMap<FnId, Summary>,
}

pub fn check(program: &Program, calls: &CallGraph, errors: &mut Vec<Diagnostic>) {
    let module = &program.module;
    let mut context = Context {
        module,
        shapes: Shapes::new(&module.types),
        entries: EntitySet::new(),
        summaries: SecondaryMap::new(),
    };
    context.entries.extend(program.entries.iter().map(|entry| entry.function));
    let mut budget = Budget(BASE_STEPS);
    for id in calls.callees_first(module.functions.keys()) {
        let Ok(summary) = check_function(&context, id, &mut budget, errors) else {
            let function = &module.functions[id];
            let message = format!("the borrows in `{}` are too many to follow", function.name);
            let error = Diagnostic::new(FlowError::TooManyBorrows, message, function.span);
            return errors.push(error.hint("split the function, or keep fewer slices in use at once"));
        };
        context.summaries[id] = summary;
    }
}

fn check_function(
    context: &Context,
    id: FnId,
    budget: &mut Budget,
    errors: &mut Vec<Diagnostic>,
) -> Result<Summary, Exhausted> {
    let mut graph = build::graph(context, id, budget)?;
    let loans = loans::solve(&mut graph, budget)?;
    let function = &context.module.functions[id];
    let faults = rules::faults(&graph, &loans, budget)?;
    errors.extend(faults.into_iter().map(|fault| report::describe(fault, function, &graph, &loans)));
    Ok(Summary::of(&graph, &loans))
}
