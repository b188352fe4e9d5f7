//! Enters a loop at its body, where constants show that its first test passes. The test then stands
//! last, and the jump to it goes.

use super::duplicate::{copy_blocks, isolate};
use super::evaluate::Constants;
use crate::cfg::Cfg;
use crate::{BlockId, Function, Terminator, ssa};

pub fn run(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let heads = cfg.order.iter().copied().filter(|&block| cfg.is_loop_head(block));
    let loops: Vec<_> = heads.filter_map(|head| Loop::new(function, &cfg, head)).collect();
    if loops.is_empty() {
        return false;
    }
    let heads: Vec<_> = loops.iter().map(|it| std::slice::from_ref(&it.head)).collect();
    let variables = isolate(function, &heads);
    // Later loops first, as a head may be what the next one is entered from.
    for &Loop { head, entry, body } in loops.iter().rev() {
        let copy = copy_blocks(function, &[head])[&head];
        let end = &mut function.blocks[copy].end;
        *end = Terminator::Jump(end.edges()[body].clone());
        let edges = function.blocks[entry].end.edges_mut();
        edges.iter_mut().filter(|edge| edge.to == head).for_each(|edge| edge.to = copy);
    }
    ssa::construct(function, &variables);
    true
}

struct Loop {
    head: BlockId,
    entry: BlockId,
    /// The edge of the head's branch that stays in the loop.
    body: usize,
}

impl Loop {
    fn new(function: &Function, cfg: &Cfg, head: BlockId) -> Option<Self> {
        let block = &function.blocks[head];
        let Terminator::Branch(condition, edges) = &block.end else { return None };
        let mut entries = cfg.predecessors(head).iter().filter(|&&from| !cfg.in_loop(head, from));
        let (&entry, None) = (entries.next()?, entries.next()) else { return None };
        let edge = function.blocks[entry].end.edges().iter().find(|edge| edge.to == head)?;
        let mut constants = Constants::default().enter(block, &edge.args);
        for inst in &block.insts {
            constants.step(inst);
            // Only what folds away is worth a copy.
            constants.get((*inst.results.first()?).into())?;
        }
        let body = usize::from(!constants.decide(*condition)?);
        let (stay, leave) = (edges[body].to, edges[1 - body].to);
        (cfg.in_loop(head, stay) && !cfg.is_loop_head(stay) && !cfg.in_loop(head, leave)).then_some(Self {
            head,
            entry,
            body,
        })
    }
}
