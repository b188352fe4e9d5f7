//! From the typed tree to the typed IR.
//!
//! Scalars and views become SSA values. Every other value is built where it is to stay: the
//! expression is handed its destination. A value that is only read is used where it lies, unless
//! [`aliasing`] finds that value semantics need a copy.
//!
//! Code that cannot be reached is not emitted: an expression that never finishes ends its block and
//! gives [`Diverged`], which unwinds to the nearest construct that has another way on.

mod aliasing;
mod arith;
mod call;
mod condition;
mod control;
mod expr;
mod function;
mod intrinsic;
mod loops;
mod moves;
mod ownership;
mod pattern;
mod place;
mod quotient;
mod record;
#[cfg(test)]
mod tests;
mod transfer;
mod usage;
mod vector;
mod view;

use cellc_ir::{self as ir, Data, DataId, FuncId, Level, Operand};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::usage::Usage;
use crate::diagnostic::{Code, Diagnostic};
use crate::tree::{FnId, Module, Program};

/// The errors that only the lowering finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Limit {
    InlinedSize = 601,
    InlinedDepth = 602,
    ViewByReference = 603,
}

impl From<Limit> for Code {
    fn from(limit: Limit) -> Self {
        Self(limit as u16)
    }
}

/// Control does not get past an expression.
struct Diverged;

type Flow<T> = Result<T, Diverged>;

type Operands = SmallVec<[Operand; 2]>;

/// Lowers the functions that `main` can reach. `main` becomes the entry, `_start`.
pub fn lower(program: &Program) -> Result<ir::Program, Diagnostic> {
    let module = &program.module;
    let (order, usage) = reachable(module, program.main);
    let mut output = Output {
        program: ir::Program {
            level: Level::Typed,
            types: module.types.clone(),
            functions: Default::default(),
            data: Default::default(),
        },
        ids: SecondaryMap::new(),
        data: FxHashMap::default(),
        inlined: 0,
        error: None,
    };
    for id in order.into_iter().filter(|&id| module.functions[id].closures == 0) {
        let mut function = function::lower(program, &usage, &mut output, id);
        if let Some(error) = output.error {
            return Err(error);
        }
        quotient::run(&mut function, module, &output.ids);
        if !view::returns_part_of_view(&function, &module.types) {
            output.ids[id] = Some(output.program.functions.push(function));
        }
    }
    Ok(output.program)
}

/// What the lowering of every function adds to.
struct Output {
    program: ir::Program,
    /// A function that has none is inlined where it is called.
    ids: SecondaryMap<FnId, Option<FuncId>>,
    data: FxHashMap<Data, DataId>,
    /// How many expressions have been lowered inside inlined calls.
    inlined: usize,
    /// The first one. What is emitted after it is thrown away.
    error: Option<Diagnostic>,
}

/// The functions in use, each after those that it calls.
fn reachable(module: &Module, main: FnId) -> (Vec<FnId>, FxHashMap<FnId, Usage>) {
    let mut usage = FxHashMap::default();
    let mut order = vec![];
    let mut work = vec![(main, false)];
    while let Some((id, callees_done)) = work.pop() {
        if callees_done {
            let mut own = usage.remove(&id).unwrap_or_default();
            moves::find(module, &module.functions[id], &mut own, &usage);
            usage.insert(id, own);
            order.push(id);
        } else if let std::collections::hash_map::Entry::Vacant(entry) = usage.entry(id) {
            let callees = &entry.insert(Usage::of(module, &module.functions[id])).callees;
            work.push((id, true));
            work.extend(callees.iter().rev().map(|&callee| (callee, false)));
        }
    }
    (order, usage)
}
