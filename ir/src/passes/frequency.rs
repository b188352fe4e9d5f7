//! Guesses how often code runs in a script that accepts.

use cranelift_entity::SecondaryMap;

use super::unroll::count_passes;
use crate::cfg::Cfg;
use crate::{BlockId, FuncId, Function, Op, Program, Terminator};

/// For a loop whose count is not known, or is above the second number.
const PASSES_PER_LOOP: usize = 8;
const MOST_COUNTED_PASSES: usize = 512;

/// How often each function is called.
pub fn of_functions(program: &Program) -> SecondaryMap<FuncId, f32> {
    let mut calls = SecondaryMap::<FuncId, f32>::new();
    calls[program.entry()] = 1.0;
    for (id, function) in program.functions.iter().rev().filter(|(_, f)| f.callees().next().is_some()) {
        for (block, &runs) in of_blocks(function, &Cfg::new(function), program).iter() {
            for inst in &function.blocks[block].insts {
                if let Op::Call(callee) = inst.op {
                    calls[callee] += calls[id] * runs;
                }
            }
        }
    }
    calls
}

/// How often each block runs in one call. Either way of a branch is as likely, unless one rejects,
/// is cold, returns early or ends a pass of a loop.
pub fn of_blocks(function: &Function, cfg: &Cfg, program: &Program) -> SecondaryMap<BlockId, f32> {
    let mut runs = SecondaryMap::<BlockId, f32>::new();
    runs[Function::ENTRY] = 1.0;
    for &block in &cfg.order {
        let most = cfg.dominator(block).map_or(1.0, |above| runs[above]);
        runs[block] = if program.is_cold(&function.blocks[block]) { 0.0 } else { runs[block].min(most) };
        let edges = function.blocks[block].end.edges();
        let is_ahead = |to| cfg.position(to) > cfg.position(block);
        let is_choice = edges.iter().all(|edge| {
            is_ahead(edge.to)
                && cfg.loops_around(block).next().is_none_or(|head| cfg.in_loop(head, edge.to))
                && !matches!(function.blocks[edge.to].end, Terminator::Exit(1..))
                && !program.is_cold(&function.blocks[edge.to])
                && !only_returns(function, edge.to)
        });
        let share = runs[block] / if is_choice { edges.len() as f32 } else { 1.0 };
        edges.iter().filter(|edge| is_ahead(edge.to)).for_each(|edge| runs[edge.to] += share);
    }
    for &head in cfg.order.iter().filter(|&&block| cfg.is_loop_head(block)) {
        let count = count_passes(function, cfg, head, MOST_COUNTED_PASSES);
        let passes = count.map_or(PASSES_PER_LOOP, |count| count.passes);
        cfg.loop_blocks(head).iter().for_each(|&block| runs[block] *= passes as f32);
    }
    runs
}

/// Whether the function ends with this block or the next, and calls nothing on the way.
fn only_returns(function: &Function, block: BlockId) -> bool {
    let block = &function.blocks[block];
    let last = if let Terminator::Jump(edge) = &block.end { &function.blocks[edge.to] } else { block };
    matches!(last.end, Terminator::Return(_))
        && !block.insts.iter().chain(&last.insts).any(|inst| matches!(inst.op, Op::Call(_)))
}
