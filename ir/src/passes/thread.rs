//! Jump threading: an edge whose arguments settle the next test goes straight to where that leads.
//! This is what makes an `Option` or a `bool` that is built and at once taken apart cost nothing.

use super::duplicate::{copy_blocks, isolate};
use super::evaluate::Constants;
use crate::cfg::Cfg;
use crate::{Block, BlockId, Edge, Function, Op, Terminator, ssa};

/// The most instructions that are copied to save a branch.
const MOST_COPIED: usize = 4;

/// Where an edge into a block is bound to lead.
enum Outcome {
    Exit(u8),
    /// Along this edge of the block's branch.
    Edge(usize),
}

pub fn run(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let mut threads: Vec<(BlockId, usize, BlockId, Outcome)> = vec![];
    for &from in &cfg.order {
        for (index, edge) in function.blocks[from].end.edges().iter().enumerate() {
            // Going around a loop's head would give the loop a second entry.
            if !edge.args.is_empty() && !cfg.is_loop_head(edge.to) {
                threads
                    .extend(outcome(&function.blocks[edge.to], edge).map(|end| (from, index, edge.to, end)));
            }
        }
    }
    if threads.is_empty() {
        return false;
    }
    let mut copied: Vec<_> =
        threads.iter().filter(|t| matches!(t.3, Outcome::Edge(_))).map(|t| t.2).collect();
    copied.sort();
    copied.dedup();
    let variables = isolate(function, &copied.iter().map(std::slice::from_ref).collect::<Vec<_>>());
    // Later blocks first, so that a copy inherits the threads that leave its original.
    for (from, index, through, outcome) in threads.into_iter().rev() {
        let edge = match outcome {
            Outcome::Exit(code) => {
                let site = function.blocks[through].site;
                function.blocks.push(Block { end: Terminator::Exit(code), site, ..Block::default() }).into()
            }
            Outcome::Edge(taken) => {
                let copy = copy_blocks(function, &[through])[&through];
                let end = &mut function.blocks[copy].end;
                *end = Terminator::Jump(end.edges()[taken].clone());
                Edge { to: copy, args: function.blocks[from].end.edges()[index].args.clone() }
            }
        };
        function.blocks[from].end.edges_mut()[index] = edge;
    }
    ssa::construct(function, &variables);
    true
}

fn outcome(block: &Block, edge: &Edge) -> Option<Outcome> {
    let mut constants = Constants::default().enter(block, &edge.args);
    let (mut left, mut may_stop) = (0, false);
    for inst in &block.insts {
        constants.step(inst);
        match inst.check().map(|(condition, code)| (constants.decide(condition), code)) {
            Some((Some(false), code)) if !may_stop => return Some(Outcome::Exit(code)),
            Some((Some(true), _)) => continue,
            _ if inst.results.first().is_some_and(|&result| constants.get(result.into()).is_some()) => {
                continue;
            }
            _ => left += 1,
        }
        may_stop |= matches!(inst.op, Op::Check { .. } | Op::Call(_) | Op::Launch(_));
        if left > MOST_COPIED || matches!(inst.op, Op::Read { .. } | Op::CellExists) {
            return None;
        }
    }
    let Terminator::Branch(condition, _) = block.end else { return None };
    constants.decide(condition).map(|holds| Outcome::Edge(usize::from(!holds)))
}
