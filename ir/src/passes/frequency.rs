//! Guesses how often code runs in a script that accepts.

use cranelift_entity::SecondaryMap;

use crate::cfg::Cfg;
use crate::{BlockId, FuncId, Function, Op, Program, Terminator};

const PASSES_PER_LOOP: f32 = 8.0;

/// How often each function is called.
pub fn of_functions(program: &Program) -> SecondaryMap<FuncId, f32> {
    let mut calls = SecondaryMap::<FuncId, f32>::new();
    calls[program.entry()] = 1.0;
    for (id, function) in program.functions.iter().rev().filter(|(_, f)| f.callees().next().is_some()) {
        for (block, &runs) in of_blocks(function, &Cfg::new(function)).iter() {
            for inst in &function.blocks[block].insts {
                if let Op::Call(callee) = inst.op {
                    calls[callee] += calls[id] * runs;
                }
            }
        }
    }
    calls
}

/// How often each block runs in one call. Either way of a branch is as likely, unless one rejects
/// or ends a pass of a loop.
pub fn of_blocks(function: &Function, cfg: &Cfg) -> SecondaryMap<BlockId, f32> {
    let mut runs = SecondaryMap::<BlockId, f32>::new();
    runs[Function::ENTRY] = 1.0;
    for &block in &cfg.order {
        runs[block] = runs[block].min(cfg.dominator(block).map_or(1.0, |above| runs[above]));
        let edges = function.blocks[block].end.edges();
        let is_ahead = |to| cfg.position(to) > cfg.position(block);
        let is_choice = edges.iter().all(|edge| {
            is_ahead(edge.to)
                && cfg.loops_around(block).next().is_none_or(|head| cfg.in_loop(head, edge.to))
                && !matches!(function.blocks[edge.to].end, Terminator::Exit(1..))
        });
        let share = runs[block] / if is_choice { edges.len() as f32 } else { 1.0 };
        edges.iter().filter(|edge| is_ahead(edge.to)).for_each(|edge| runs[edge.to] += share);
    }
    cfg.order.iter().for_each(|&block| runs[block] *= PASSES_PER_LOOP.powi(cfg.loop_depth(block) as i32));
    runs
}
