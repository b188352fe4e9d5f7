//! Removes writes that nothing can read.

use super::memory_map::{MemoryMap, Point, SEARCH_LIMIT, Touch, during, may_overlap_any};
use crate::cfg::Cfg;
use crate::{Function, Op, Operand, Program};

pub fn run(function: &mut Function, program: &Program) -> bool {
    let cfg = Cfg::new(function);
    let map = MemoryMap::new(function, &cfg, program);
    let callers: Vec<_> =
        function.blocks[Function::ENTRY].params.iter().map(|&p| map.pointers.region(p.into())).collect();
    let mut changed = false;
    for &block in &cfg.order {
        let outermost = cfg.loops_around(block).last();
        let mut index = 0;
        function.blocks[block].insts.retain(|inst| {
            let point = map.point(block, index);
            index += 1;
            if !matches!(inst.op, Op::Store { .. } | Op::Copy { .. } | Op::Zero) {
                return true;
            }
            let touches = map.pointers.touches(inst, program);
            let write = &touches[touches.len() - 1];
            let soonest = outermost.map_or(point.time + 1, |head| map.point(head, 0).time);
            // A computed pointer may differ between this write and a later read through it.
            let is_fixed = matches!(write.at.base, Operand::Slot(..));
            let reach = Touch { size: write.size.filter(|_| is_fixed), ..write.clone() };
            let is_read = callers.contains(&write.region)
                || write.region == map.pointers.region(Operand::Arena(0))
                || may_overlap_any(during(map.reads(write.region), soonest..usize::MAX), &reach);
            let changes_nothing = write.size == Some(0) || touches.len() == 2 && touches[0].at == write.at;
            let is_dead = !is_read || changes_nothing || is_overwritten(&map, point, write);
            changed |= is_dead;
            !is_dead
        });
    }
    changed
}

/// Whether the same block writes all those bytes again before it reads any.
fn is_overwritten(map: &MemoryMap, point: Point, write: &Touch) -> bool {
    let later = during(map.writes(write.region), point.time + 1..usize::MAX).iter().take(SEARCH_LIMIT);
    let again = later.take_while(|(at, _)| at.block == point.block).find(|(_, other)| other.covers(write));
    again.is_some_and(|(at, _)| {
        !may_overlap_any(during(map.reads(write.region), point.time + 1..at.time + 1), write)
    })
}
