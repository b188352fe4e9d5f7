//! Checks that a program keeps the IR's own rules, so that a broken pass is found where it ran.
//!
//! Each stage relies on those before it: that every name refers to something, then the control flow
//! and dominance, then the types of operands, then nominal types. Blocks that cannot be reached are ignored.

mod nominal;
mod operands;
#[cfg(test)]
mod tests;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::cfg::Cfg;
use crate::{BlockId, FuncId, Function, Level, Op, Operand, Program, Scalar, Terminator, Value};

/// A broken rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {message}")]
pub struct VerifyError {
    /// The function, block and line, as far as there are any.
    pub place: String,
    pub message: String,
}

type Rule = Result<(), String>;

fn ensure(holds: bool, message: impl FnOnce() -> String) -> Rule {
    if holds { Ok(()) } else { Err(message()) }
}

/// Finds the first broken rule of a whole program.
pub fn verify(program: &Program) -> Result<(), VerifyError> {
    whole(program).map_err(|message| VerifyError { place: "the program".into(), message })?;
    program.functions.keys().try_for_each(|id| function(program, id))
}

fn whole(program: &Program) -> Rule {
    let (_, entry) = program.functions.last().ok_or("there is no entry")?;
    ensure(entry.inputs.is_empty(), || "the entry has inputs".into())?;
    ensure(!entry.returns(), || "the entry returns".into())?;
    let mut names = FxHashSet::default();
    for Function { name, .. } in program.functions.values() {
        ensure(names.insert(name), || format!("two functions are named `{name}`"))?;
    }
    program.data.iter().try_for_each(|(id, data)| {
        let size = program.types.size(data.ty) as usize;
        ensure(data.bytes.len() == size, || {
            format!("{id} has {} bytes, and its type {size}", data.bytes.len())
        })
    })
}

/// Verifies one function, which need not be fit to be the entry.
pub fn function(program: &Program, id: FuncId) -> Result<(), VerifyError> {
    let function = &program.functions[id];
    let in_function = |message| VerifyError { place: format!("`{}`", function.name), message };
    head(program.level, function).map_err(in_function)?;
    let cfg = Cfg::new(function);
    let definitions = definitions(program.level, function, &cfg).map_err(in_function)?;
    let scope = Scope { program, id, function, cfg, definitions };
    let mut origins = nominal::Origins::new(program, function);
    for &block in &scope.cfg.order {
        let (insts, end) = (&function.blocks[block].insts, &function.blocks[block].end);
        let at = |line: String, message| VerifyError {
            place: format!("`{}`, {block}, `{line}`", function.name),
            message,
        };
        for (position, inst) in insts.iter().enumerate() {
            (inst.args.iter().try_for_each(|&arg| scope.available(arg, block, position)))
                .and_then(|()| scope.instruction(inst))
                .and_then(|()| if program.level == Level::Typed { origins.visit(inst) } else { Ok(()) })
                .map_err(|message| at(program.display_inst(function, inst).to_string(), message))?;
        }
        (end.operands().try_for_each(|arg| scope.available(arg, block, insts.len())))
            .and_then(|()| scope.flow(block))
            .and_then(|()| scope.terminator(end))
            .map_err(|message| at(end.to_string(), message))?;
    }
    Ok(())
}

/// What must hold before the control flow can be walked.
fn head(level: Level, function: &Function) -> Rule {
    let entry = function.blocks.get(Function::ENTRY).ok_or("there is no block")?;
    for edge in function.blocks.values().flat_map(|block| block.end.edges()) {
        ensure(function.blocks.is_valid(edge.to), || format!("there is no block {}", edge.to))?;
        ensure(edge.to != Function::ENTRY, || "an edge leads to the entry block".into())?;
    }
    let params = entry.params.iter().map(|&param| function.values.get(param).copied());
    ensure(params.eq(function.inputs.iter().map(|input| Some(input.scalar()))), || {
        "the entry block's parameters differ from the inputs".into()
    })?;
    function.outputs.iter().try_for_each(|&ty| allowed(level, ty))
}

fn allowed(level: Level, ty: Scalar) -> Rule {
    ensure(level == Level::Typed || matches!(ty, Scalar::WORD | Scalar::Pointer), || {
        format!("the {level} level has no values of type {ty}")
    })
}

/// Each value's block, and the first position in it at which the value can be used.
type Definitions = SecondaryMap<Value, Option<(BlockId, usize)>>;

fn definitions(level: Level, function: &Function, cfg: &Cfg) -> Result<Definitions, String> {
    let mut definitions = Definitions::with_capacity(function.values.len());
    for &id in &cfg.order {
        let block = &function.blocks[id];
        let groups = [&block.params[..]].into_iter().chain(block.insts.iter().map(|inst| &inst.results[..]));
        for (position, values) in groups.enumerate() {
            for &value in values {
                let &ty = function.values.get(value).ok_or_else(|| format!("{value} has no type"))?;
                allowed(level, ty).map_err(|message| format!("{value}: {message}"))?;
                let earlier = definitions[value].replace((id, position));
                ensure(earlier.is_none(), || format!("{value} is defined twice"))?;
            }
        }
    }
    Ok(definitions)
}

struct Scope<'a> {
    program: &'a Program,
    id: FuncId,
    function: &'a Function,
    cfg: Cfg,
    definitions: Definitions,
}

impl Scope<'_> {
    fn available(&self, operand: Operand, block: BlockId, position: usize) -> Rule {
        match operand {
            Operand::Value(value) => {
                let (home, from) =
                    self.definitions[value].ok_or_else(|| format!("{value} is not defined"))?;
                let dominates =
                    if home == block { from <= position } else { self.cfg.dominates(home, block) };
                ensure(dominates, || format!("the definition of {value} does not dominate this use"))
            }
            Operand::Slot(slot, _) => {
                ensure(self.function.slots.is_valid(slot), || format!("there is no {slot}"))
            }
            Operand::Data(data, _) => {
                ensure(self.program.data.is_valid(data), || format!("there is no {data}"))
            }
            Operand::Arena(_) | Operand::Word(_) => Ok(()),
        }
    }

    fn flow(&self, id: BlockId) -> Rule {
        let block = &self.function.blocks[id];
        for to in block.end.edges().iter().map(|edge| edge.to) {
            let forward = self.cfg.position(to) > self.cfg.position(id);
            ensure(forward || self.cfg.dominates(to, id), || {
                format!("the loop through {to} has a second entry")
            })?;
        }
        if block.end != Terminator::Unreachable || self.program.level != Level::Machine {
            return Ok(());
        }
        let ends = |op| matches!(op, Op::Call(callee) if !self.program.functions[callee].returns());
        ensure(block.insts.last().is_some_and(|last| ends(last.op)), || {
            "this does not follow a call that never returns".into()
        })
    }
}
