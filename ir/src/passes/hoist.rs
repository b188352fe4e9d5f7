//! Moves what every pass of a loop computes alike in front of it: arithmetic, reads of the transaction,
//! and loads of what the loop does not write.

use cranelift_entity::SecondaryMap;

use super::memory_map::{MemoryMap, Point, SEARCH_LIMIT, Touch, during, may_overlap_any};
use crate::cfg::Cfg;
use crate::{Access, BlockId, Function, Input, Op, Program, Value};

/// A longer loop has no register to spare for what it loads.
const LONGEST_LOOP_FOR_LOADS: usize = 100;

/// Says whether the function may have changed.
pub fn run(function: &mut Function, program: &Program) -> bool {
    if !function.add_preheaders(1) {
        return false;
    }
    let cfg = Cfg::new(function);
    let loads = steady_loads(function, &cfg, program);
    let mut homes = SecondaryMap::<Value, BlockId>::with_default(Function::ENTRY);
    for &id in &cfg.order {
        // The loops that this block can be left out of, innermost first: each runs it on every pass.
        let mut inner = id;
        let loops: Vec<_> = cfg
            .loops_around(id)
            .map_while(|head| {
                let mut latches = cfg.predecessors(head).iter().filter(|&&from| cfg.in_loop(head, from));
                let always = latches.all(|&latch| cfg.dominates(inner, latch));
                inner = head;
                Some((head, cfg.dominator(head).filter(|_| always)?))
            })
            .collect();
        function.blocks[id].params.iter().for_each(|&param| homes[param] = id);
        for inst in std::mem::take(&mut function.blocks[id].insts) {
            let is_outside =
                |head| inst.args.iter().filter_map(|arg| arg.value()).all(|v| !cfg.in_loop(head, homes[v]));
            // A fixed offset is free inside a load, and would only take a register.
            let is_worth = inst.op.is_pure() && !(inst.op == Op::Offset && inst.args[1].word().is_some());
            let depth =
                if is_worth { loops.len() } else { inst.results.first().map_or(0, |&word| loads[word]) };
            let outermost = loops.iter().take(depth).take_while(|&&(head, _)| is_outside(head)).last();
            let home = outermost.map_or(id, |&(_, before)| before);
            inst.results.iter().for_each(|&result| homes[result] = home);
            function.blocks[home].insts.push(inst);
        }
    }
    true
}

/// For the result of each load, how many of the loops around it it may leave.
fn steady_loads(function: &Function, cfg: &Cfg, program: &Program) -> SecondaryMap<Value, usize> {
    let map = MemoryMap::new(function, cfg, program);
    // A loop may end before it gets to the load, so the bytes must be readable in any case.
    let is_readable = |read: &Touch, start: Point| {
        let mut inputs = function.blocks[Function::ENTRY].params.iter().zip(&function.inputs);
        match (inputs.find(|&(&param, _)| read.at.base == param.into()), read.bytes()) {
            (
                Some((_, &Input::Pointer { access: Access::Read | Access::Write, size: Some(size) })),
                Some(bytes),
            ) => bytes.start >= 0 && bytes.end <= size.into(),
            _ => (during(map.writes(read.region), 0..start.time).iter().rev().take(SEARCH_LIMIT))
                .any(|(at, write)| write.covers(read) && at.dominates(start, cfg)),
        }
    };
    let mut depths = SecondaryMap::new();
    for &block in &cfg.order {
        for inst in function.blocks[block].insts.iter().filter(|inst| matches!(inst.op, Op::Load { .. })) {
            let read = &map.pointers.touches(inst, program)[0];
            let is_steady = |&head: &BlockId| {
                let (start, last) = (map.point(head, 0), *cfg.loop_blocks(head).last().unwrap_or(&head));
                let times = start.time..map.point(last, function.blocks[last].insts.len()).time;
                times.len() <= LONGEST_LOOP_FOR_LOADS
                    && !may_overlap_any(during(map.writes(read.region), times), read)
                    && is_readable(read, start)
            };
            depths[inst.results[0]] = cfg.loops_around(block).take_while(is_steady).count();
        }
    }
    depths
}
