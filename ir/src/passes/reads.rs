//! Lets a read of the transaction also answer whether its cell exists, which saves a syscall of 500
//! cycles. Value numbering has already merged the equal reads.

use rustc_hash::FxHashMap;

use super::memory_map::Point;
use crate::cfg::Cfg;
use crate::tx::{Item, WHOLE};
use crate::{Function, Inst, Op, Operand, Relation};

/// Replaces a test that a cell exists by the status of a read of that cell, moving the read up if it
/// came later. A loop's last read is then its end test.
pub fn answer_existence(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let mut reads: FxHashMap<[Operand; 2], Vec<(Point, Inst)>> = FxHashMap::default();
    let mut tests = vec![];
    let insts =
        cfg.order.iter().flat_map(|&id| function.blocks[id].insts.iter().enumerate().map(move |i| (id, i)));
    for (time, (block, (index, inst))) in insts.enumerate() {
        let point = Point { block, index, time };
        match inst.op {
            Op::Read { item, .. }
                if item.tells_existence(inst.args[1].word()) && inst.args[2].word().is_some() =>
            {
                reads.entry([inst.args[0], inst.args[1]]).or_default().push((point, inst.clone()));
            }
            Op::CellExists => tests.push((point, inst)),
            _ => {}
        }
    }
    let mut answers = FxHashMap::default();
    for (test, inst) in tests {
        let Some(candidates) = reads.get(&inst.args[..]) else { continue };
        let earlier = candidates.iter().find(|(read, _)| read.dominates(test, &cfg));
        // An item may be large, so one that is read only under a further condition stays there.
        let may_move = |read: Point, op| {
            let is_next = [Some(read.block), cfg.dominator(read.block)].contains(&Some(test.block));
            is_next || !matches!(op, Op::Read { item: Item::CellData, capacity: WHOLE })
        };
        let later =
            || candidates.iter().find(|(at, read)| test.dominates(*at, &cfg) && may_move(*at, read.op));
        answers.extend(earlier.or_else(later).map(|(_, read)| (inst.results[0], read.clone())));
    }
    if answers.is_empty() {
        return false;
    }
    // Asking again is free: value numbering makes the two reads one.
    function.rewrite(|builder, inst| {
        let read = answers.get(inst.results.first()?)?;
        let types: Vec<_> = read.results.iter().map(|&result| builder.function.values[result]).collect();
        let status = builder.emit_many(read.op, &read.args, &types)[0];
        Some(vec![match read.op {
            Op::Read { item: Item::Type | Item::TypeHash, .. } => {
                builder.compare(Relation::Ne, status, Operand::Word(1))
            }
            _ => builder.compare(Relation::Eq, status, Operand::Word(0)),
        }])
    });
    true
}
