//! Which bytes of a frame the IR can reach, and through which values.

use std::ops::Range;

use crate::contract::ir::{Operand, Operation, Pure, Value};
use crate::contract::types::Word;
use crate::contract::{Contract, Function};

pub struct Frame {
    /// The bytes that objects cover, in order, with gaps between the runs.
    runs: Vec<Range<i64>>,
    /// Whether each value may be computed from an object's address.
    derived: Vec<bool>,
}

pub enum Owner {
    Objects,
    Code,
    Both,
}

impl Frame {
    pub fn new(function: &Function, contract: &Contract) -> Self {
        let mut objects: Vec<_> =
            function.objects.iter().filter(|object| !object.is_empty()).cloned().collect();
        objects.sort_by_key(|object| object.start);
        let mut runs: Vec<Range<i64>> = Vec::new();
        for object in objects {
            match runs.last_mut() {
                Some(run) if object.start <= run.end => run.end = run.end.max(object.end),
                _ => runs.push(object),
            }
        }
        Self { runs, derived: derived_values(function, contract) }
    }

    pub fn owner(&self, bytes: Range<i64>) -> Owner {
        match self.runs.get(self.runs.partition_point(|run| run.end <= bytes.start)) {
            Some(run) if run.start <= bytes.start && bytes.end <= run.end => Owner::Objects,
            Some(run) if run.start < bytes.end => Owner::Both,
            _ => Owner::Code,
        }
    }

    pub fn has_object_below(&self, offset: i64) -> bool {
        self.runs.first().is_some_and(|run| run.start < offset)
    }

    pub fn may_point_inside(&self, operand: Operand) -> bool {
        match operand {
            Operand::Value(value) => self.derived[value.0],
            Operand::Object { .. } => true,
            Operand::Integer(_) | Operand::Constant { .. } | Operand::Arena { .. } => false,
        }
    }
}

/// A search of the flow of values. Its nodes are the values, then one for all objects, then one for
/// each statement, so that a call with many arguments and results has few edges.
fn derived_values(function: &Function, contract: &Contract) -> Vec<bool> {
    let body = &function.body;
    let objects = body.numbers.len();
    let node = |operand: &Operand| match operand {
        Operand::Value(Value(value)) => Some(*value),
        Operand::Object { .. } => Some(objects),
        Operand::Integer(_) | Operand::Constant { .. } | Operand::Arena { .. } => None,
    };
    let mut flows = Vec::new();
    for block in &body.blocks {
        for statement in &block.statements {
            let through = objects + 1 + statement.line;
            let (sources, kinds) = match statement.operation {
                Operation::Pure(Pure::Offset) => (&statement.operands[..1], None),
                Operation::Pure(_) => (&statement.operands[..], None),
                Operation::Call(callee) => {
                    (&statement.operands[..], Some(&contract.functions[callee].signature.results))
                }
                _ => continue,
            };
            flows.extend(sources.iter().filter_map(node).map(|source| (source, through)));
            let results = statement.results.iter().enumerate();
            let results =
                results.filter(|&(position, _)| kinds.is_none_or(|kinds| kinds[position] == Word::Pointer));
            flows.extend(results.map(|(_, result)| (through, result.0)));
        }
        for edge in block.end.edges() {
            let pairs = edge.arguments.iter().zip(&body.blocks[edge.target].parameters);
            flows.extend(pairs.filter_map(|(argument, parameter)| Some((node(argument)?, parameter.0))));
        }
    }
    flows.sort_unstable();
    let mut derived = vec![false; objects + 1 + body.lines.len()];
    let mut pending = vec![objects];
    while let Some(from) = pending.pop() {
        if !std::mem::replace(&mut derived[from], true) {
            let outgoing = &flows[flows.partition_point(|flow| flow.0 < from)..];
            pending.extend(outgoing.iter().take_while(|flow| flow.0 == from).map(|flow| flow.1));
        }
    }
    derived
}
