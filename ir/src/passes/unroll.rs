//! Unrolls the loops that ask for it, and those short enough to be cheaper written out.

use super::duplicate::{copy_blocks, isolate};
use super::evaluate::Constants;
use super::{MOST_INSTRUCTIONS, TooLarge, size};
use crate::cfg::Cfg;
use crate::{BlockId, Edge, Function, Goal, Terminator, ssa};

/// How many passes of an `#[unroll]` loop stand in a row when their number is not known.
const PARTIAL_PASSES: usize = 4;

#[derive(Clone, Copy)]
pub struct Policy {
    /// Unrolls by cost too, for this goal.
    pub by_cost: Option<Goal>,
    /// No caller will make any more bounds constant.
    pub is_last_chance: bool,
}

/// How a loop ends: in its pass number `passes`, by the edge `exit` of the branch in `test`.
pub struct Count {
    pub passes: usize,
    test: BlockId,
    exit: usize,
}

pub fn run(function: &mut Function, policy: Policy) -> Result<bool, TooLarge> {
    let cfg = Cfg::new(function);
    let mut chosen: Vec<(&[BlockId], Option<Count>)> = vec![];
    let mut total = None;
    for &head in cfg.order.iter().filter(|&&block| cfg.is_loop_head(block)) {
        let asked = function.blocks[head].unroll;
        if !asked && policy.by_cost.is_none()
            || chosen.last().is_some_and(|(outer, _)| cfg.in_loop(outer[0], head))
        {
            continue;
        }
        let blocks = cfg.loop_blocks(head);
        let body = blocks.iter().map(|&block| function.blocks[block].insts.len() + 1).sum::<usize>();
        let most_passes = match policy.by_cost {
            _ if asked => MOST_INSTRUCTIONS / body + 1,
            // The counter, its test and the jump back go, and indexes become constants.
            Some(Goal::Cycles) if body <= 16 => 96 / body + 1,
            Some(Goal::Cycles) => 2,
            _ => (16 / body + 1).max(2),
        };
        let count = follow(function, &cfg, head, most_passes).filter(|it| asked || it.passes <= most_passes);
        if count.is_some() || asked && policy.is_last_chance {
            let total = total.get_or_insert_with(|| size(function));
            *total += body * count.as_ref().map_or(PARTIAL_PASSES, |count| count.passes);
            if *total <= MOST_INSTRUCTIONS {
                chosen.push((blocks, count));
            } else if asked {
                return Err(TooLarge { function: function.name.clone() });
            }
        }
    }
    if chosen.is_empty() {
        return Ok(false);
    }
    let variables = isolate(function, &chosen.iter().map(|(blocks, _)| *blocks).collect::<Vec<_>>());
    for (blocks, count) in chosen {
        unroll(function, blocks, count);
    }
    ssa::construct(function, &variables);
    Ok(true)
}

pub fn count_passes(function: &Function, cfg: &Cfg, head: BlockId, most: usize) -> Option<Count> {
    follow(function, cfg, head, most).filter(|count| count.passes <= most)
}

/// Runs the loop on constants. It needs one way in, one way back, and a test on every pass.
/// Of a count above `most`, only that is known, and only if constants settle every test.
fn follow(function: &Function, cfg: &Cfg, head: BlockId, most: usize) -> Option<Count> {
    let edge_from = |from: BlockId| function.blocks[from].end.edges().iter().find(|edge| edge.to == head);
    let &[entry, latch] = cfg.predecessors(head) else { return None };
    let always =
        |block: &BlockId| cfg.loops_around(*block).next() == Some(head) && cfg.dominates(*block, latch);
    let spine: Vec<_> = cfg.loop_blocks(head).iter().copied().filter(always).collect();
    let leaves = |edge: &Edge| !cfg.in_loop(head, edge.to);
    // The exit tests that constants have settled in every pass so far.
    let mut tests: Vec<_> =
        spine.iter().filter(|&&b| function.blocks[b].end.edges().iter().any(leaves)).collect();
    let all_tests = tests.len();
    let mut constants = Constants::default().enter(&function.blocks[head], &edge_from(entry)?.args);
    for passes in 1..=most {
        spine.iter().flat_map(|&block| &function.blocks[block].insts).for_each(|inst| constants.step(inst));
        for test in std::mem::take(&mut tests) {
            let Terminator::Branch(condition, edges) = &function.blocks[*test].end else { continue };
            match constants.decide(*condition).map(|holds| usize::from(!holds)) {
                Some(exit) if leaves(&edges[exit]) => return Some(Count { passes, test: *test, exit }),
                Some(_) => tests.push(test),
                None => {}
            }
        }
        if tests.is_empty() {
            return None;
        }
        constants = constants.enter(&function.blocks[head], &edge_from(latch)?.args);
    }
    tests.first().filter(|_| tests.len() == all_tests).map(|&&test| Count { passes: most + 1, test, exit: 0 })
}

/// Chains copies of the loop, and settles the test in each if the count is known.
fn unroll(function: &mut Function, blocks: &[BlockId], count: Option<Count>) {
    let head = blocks[0];
    function.blocks[head].unroll = false;
    let passes = count.as_ref().map_or(PARTIAL_PASSES, |count| count.passes);
    let mut copies = vec![blocks.iter().map(|&block| (block, block)).collect()];
    copies.extend((1..passes).map(|_| copy_blocks(function, blocks)));
    for (pass, copy) in copies.iter().enumerate() {
        let next = copies[(pass + 1) % passes][&head];
        for block in blocks {
            let edges = function.blocks[copy[block]].end.edges_mut();
            edges.iter_mut().filter(|edge| edge.to == copy[&head]).for_each(|edge| edge.to = next);
        }
        if let Some(count) = &count {
            let taken = if pass + 1 == passes { count.exit } else { 1 - count.exit };
            let end = &mut function.blocks[copy[&count.test]].end;
            *end = Terminator::Jump(end.edges()[taken].clone());
        }
    }
}
