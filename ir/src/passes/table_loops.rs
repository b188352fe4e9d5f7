//! Asks for the unrolling of each loop that walks a constant table, as the rounds of a hash do, if
//! the look-ups that then fold away cost more than loading the code.

use rustc_hash::FxHashSet;

use super::evaluate::Constants;
use super::unroll::count_passes;
use super::{frequency, inst_size};
use crate::cfg::Cfg;
use crate::{BlockId, Function, Op, Operand, Program, Value};

/// The most passes that a loop over a table may have, and the most instructions that it may become.
const MOST_TABLE_PASSES: usize = 81;
const MOST_TABLE_INSTRUCTIONS: usize = 8000;
/// The cycles that loading an instruction costs.
const LOAD_CYCLES: f32 = 0.8;

/// `calls` is how often the function runs.
pub fn mark(function: &mut Function, program: &Program, calls: f32) {
    let cfg = Cfg::new(function);
    let mut runs = None;
    for &head in cfg.order.iter().filter(|&&block| cfg.is_loop_head(block)) {
        let blocks = cfg.loop_blocks(head);
        let &[entry, _] = cfg.predecessors(head) else { continue };
        if blocks.iter().any(|&block| cfg.loops_around(block).next() != Some(head)) {
            continue;
        }
        let Some((saved, kept)) = table_work(function, &cfg, head) else { continue };
        let runs = runs.get_or_insert_with(|| frequency::of_blocks(function, &cfg, program));
        if calls * runs[entry] * saved as f32 > kept as f32 * LOAD_CYCLES {
            let count = count_passes(function, &cfg, head, MOST_TABLE_INSTRUCTIONS / kept.max(1));
            function.blocks[head].unroll |= count.is_some_and(|count| count.passes <= MOST_TABLE_PASSES);
        }
    }
}

/// If a loop reads a table by its counter: how many instructions of a pass depend on nothing else,
/// and how many are left.
fn table_work(function: &Function, cfg: &Cfg, head: BlockId) -> Option<(usize, usize)> {
    let edge_from = |index: usize| {
        function.blocks[cfg.predecessors(head)[index]].end.edges().iter().find(|edge| edge.to == head)
    };
    let insts = || cfg.loop_blocks(head).iter().flat_map(|&block| &function.blocks[block].insts);
    let mut first = Constants::default().enter(&function.blocks[head], &edge_from(0)?.args);
    insts().for_each(|inst| first.step(inst));
    let second = first.enter(&function.blocks[head], &edge_from(1)?.args);
    let counters = function.blocks[head].params.iter().filter(|&&param| second.get(param.into()).is_some());
    let mut known: FxHashSet<Value> = counters.copied().collect();
    let (mut saved, mut kept, mut reads_table) = (0, 0, false);
    for inst in insts() {
        let is_known = |arg: &Operand| match *arg {
            Operand::Value(value) => known.contains(&value),
            other => !matches!(other, Operand::Slot(..)),
        };
        let folds = match inst.op {
            Op::Binary(_) | Op::Unary(_) | Op::Compare(_) | Op::Offset | Op::Load { .. } => {
                inst.args.iter().all(is_known)
            }
            _ => false,
        };
        if folds || inst.op == Op::Offset && is_known(&inst.args[1]) {
            saved += 1;
        } else {
            kept += inst_size(inst);
        }
        if folds {
            reads_table |= matches!(inst.op, Op::Load { .. });
            known.extend(&inst.results);
        }
    }
    reads_table.then_some((saved, kept))
}
