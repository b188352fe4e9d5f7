//! Lets one syscall serve several reads. A cell's capacity, lock and type script are all parts of its
//! `CellOutput`, and the running script's args are a part of the script.
//!
//! Each part becomes a read of what holds it, and value numbering then makes those one.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Operand::Word;
use crate::cfg::Cfg;
use crate::tx::{Absent, Item, WHOLE};
use crate::{Binary, Builder, Condition, Edge, Function, Inst, IntType, Op, Operand, Relation, Scalar};

// In a `CellOutput`.
const TYPE_OFFSET_AT: i32 = 12;
const CAPACITY_AT: u64 = 16;
const LOCK_AT: u64 = 24;

/// No script is shorter.
const ARGS_AT: u64 = 53;

const RESULTS: [Scalar; 3] = [Scalar::WORD, Scalar::WORD, Scalar::Pointer];

pub fn run(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let mut parts = FxHashMap::<_, Vec<_>>::default();
    for &block in &cfg.order {
        for inst in &function.blocks[block].insts {
            let Op::Read { item, .. } = inst.op else { continue };
            let whole = match (item, inst.args[2]) {
                (Item::Capacity | Item::Lock | Item::Type, Word(0)) => Item::Cell,
                (Item::Script, Word(..=ARGS_AT)) => Item::Script,
                _ => continue,
            };
            let part = (block, (item, inst.args[2]), inst.results[0]);
            parts.entry((whole, inst.args[0], inst.args[1])).or_default().push(part);
        }
    }
    let mut shared = FxHashSet::default();
    for parts in parts.values() {
        for (position, &(block, part, status)) in parts.iter().enumerate() {
            let earlier = parts[..position].iter().find(|it| it.1 != part && cfg.dominates(it.0, block));
            shared.extend(earlier.into_iter().flat_map(|earlier| [earlier.2, status]));
        }
    }
    if shared.is_empty() {
        return false;
    }
    function.rewrite(|builder, inst| match inst.op {
        Op::Read { item, capacity } if shared.contains(&inst.results[0]) => Some(match inst.args[2] {
            Word(start) if item == Item::Script => of_script(builder, inst, start, capacity),
            _ => of_cell(builder, inst, item),
        }),
        _ => None,
    });
    true
}

fn of_script(builder: &mut Builder, read: &Inst, start: u64, capacity: u32) -> Vec<Operand> {
    let op = Op::Read { item: Item::Script, capacity: capacity.saturating_add(start as u32) };
    let [status, size, script] = builder.emit(op, &[read.args[0], read.args[1], Word(0)], RESULTS);
    vec![status, builder.binary(Binary::Sub, size, Word(start)), builder.offset(script, Word(start))]
}

fn of_cell(builder: &mut Builder, read: &Inst, item: Item) -> Vec<Operand> {
    let op = Op::Read { item: Item::Cell, capacity: WHOLE };
    let [status, size, cell] = builder.emit(op, &read.args, RESULTS);
    if item == Item::Capacity {
        return vec![status, Word(8), builder.offset(cell, Word(CAPACITY_AT))];
    }
    let (exists, after) = (builder.new_block(&[]), builder.new_block(&[Scalar::WORD; 2]));
    let absent = Edge { to: after, args: vec![Word(Absent::OutOfBound as u64), Word(LOCK_AT)] };
    builder.branch(Condition::new(Relation::Eq, status, Word(0)), exists, absent);

    builder.block = exists;
    let load = Op::Load { ty: Scalar::Int(IntType::U32), offset: TYPE_OFFSET_AT };
    let stated = builder.value(load, &[cell], Scalar::WORD);
    // Consensus has verified the offset, which the checker does not know.
    let lock_end = builder.binary(Binary::Minu, stated, size);
    let whole = Edge { to: after, args: vec![Word(0), lock_end] };
    if item == Item::Type {
        let untyped = Edge { to: after, args: vec![Word(Absent::Missing as u64), lock_end] };
        builder.branch(Condition::new(Relation::Ltu, lock_end, size), whole, untyped);
    } else {
        builder.jump(after, &whole.args);
    }

    builder.block = after;
    let [status, lock_end] = builder.params(after)[..] else { unreachable!("it has two parameters") };
    let (start, end) = match item {
        Item::Type => (lock_end, size),
        _ => (Word(LOCK_AT), builder.binary(Binary::Maxu, lock_end, Word(LOCK_AT))),
    };
    vec![status, builder.binary(Binary::Sub, end, start), builder.offset(cell, start)]
}
