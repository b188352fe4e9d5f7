//! Copying blocks, for inlining, threading and unrolling.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::{Block, BlockId, Builder, Function, Op, Operand, Scalar, Value, Variable};

/// Adds blocks to a function with new names for them and for the values that they define. `scalar`
/// gives an old value's type. Edges and operands that lead outside the blocks stay as they are.
pub fn add_copies(
    function: &mut Function,
    blocks: Vec<(BlockId, Block)>,
    scalar: impl Fn(&Function, Value) -> Scalar,
) -> FxHashMap<BlockId, BlockId> {
    let mut values = FxHashMap::default();
    let mut ids = FxHashMap::default();
    let mut added = Vec::with_capacity(blocks.len());
    for (old, mut block) in blocks {
        for value in block.definitions_mut() {
            let new = function.values.push(scalar(function, *value));
            values.insert(std::mem::replace(value, new), new);
        }
        let id = function.blocks.push(block);
        ids.insert(old, id);
        added.push(id);
    }
    for id in added {
        let block = &mut function.blocks[id];
        for operand in block.operands_mut() {
            if let Some(&new) = operand.value().and_then(|value| values.get(&value)) {
                *operand = new.into();
            }
        }
        for edge in block.end.edges_mut() {
            edge.to = ids.get(&edge.to).copied().unwrap_or(edge.to);
        }
    }
    ids
}

/// Copies some of a function's own blocks.
pub fn copy_blocks(function: &mut Function, blocks: &[BlockId]) -> FxHashMap<BlockId, BlockId> {
    let copies = blocks.iter().map(|&id| (id, function.blocks[id].clone())).collect();
    add_copies(function, copies, |function, value| function.values[value])
}

/// Makes each group of blocks safe to copy: a value that leaves its group goes through a variable.
/// `ssa::construct` undoes this.
pub fn isolate(function: &mut Function, groups: &[&[BlockId]]) -> PrimaryMap<Variable, Scalar> {
    let mut group_of = SecondaryMap::<BlockId, Option<usize>>::new();
    let mut homes = SecondaryMap::<Value, Option<BlockId>>::new();
    for (group, &block) in
        groups.iter().enumerate().flat_map(|(i, blocks)| blocks.iter().map(move |b| (i, b)))
    {
        group_of[block] = Some(group);
        function.blocks[block].definitions_mut().for_each(|value| homes[*value] = Some(block));
    }
    let mut leaving = PrimaryMap::<Variable, Value>::new();
    let mut variables = SecondaryMap::<Value, Option<Variable>>::new();
    function.map_operands(|builder, operand| {
        let value = operand.value()?;
        (group_of[homes[value]?] != group_of[builder.block]).then(|| {
            let variable = *variables[value].get_or_insert_with(|| leaving.push(value));
            builder.value(Op::Get(variable), &[], builder.function.values[value])
        })
    });
    for (variable, &value) in &leaving {
        let home = homes[value].expect("only values of a group leave it");
        Builder::new(function, home).effect(Op::Set(variable), &[Operand::Value(value)]);
    }
    leaving.values().map(|&value| function.values[value]).collect()
}
