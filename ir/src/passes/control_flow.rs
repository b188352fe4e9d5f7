//! Tidies blocks and edges: skips empty blocks, joins straight runs, and turns a branch to a
//! rejection into a check.

use cranelift_entity::SecondaryMap;

use crate::cfg::Cfg;
use crate::edit::Replacements;
use crate::{BlockId, Edge, Function, Inst, Terminator, Value, ssa};

pub fn run(function: &mut Function) -> bool {
    let mut changed = false;
    loop {
        let cfg = Cfg::new(function);
        let has_fewer_params = ssa::remove_trivial_params(function, &cfg);
        let is_shorter = shorten_edges(function, &cfg);
        let cfg = if is_shorter { Cfg::new(function) } else { cfg };
        if !(join_runs(function, &cfg) || is_shorter || has_fewer_params) {
            function.compact_in(cfg.order);
            return changed;
        }
        changed = true;
    }
}

fn shorten_edges(function: &mut Function, cfg: &Cfg) -> bool {
    let mut uses = SecondaryMap::<Value, usize>::with_capacity(function.values.len());
    for value in
        cfg.order.iter().flat_map(|&block| function.blocks[block].operands()).filter_map(|o| o.value())
    {
        uses[value] += 1;
    }
    // A block can be skipped if only its own jump reads its parameters.
    let is_passage = |id: BlockId| {
        let block = &function.blocks[id];
        let own_uses = |param: Value| block.end.operands().filter(|&operand| operand == param.into()).count();
        block.insts.is_empty()
            && !cfg.is_loop_head(id)
            && block.params.iter().all(|&p| uses[p] == own_uses(p))
    };
    let mut passages = SecondaryMap::<BlockId, bool>::new();
    cfg.order.iter().for_each(|&block| passages[block] = is_passage(block));

    let mut changed = false;
    for &id in cfg.order.iter().rev() {
        let mut end = function.blocks[id].end.clone();
        for edge in end.edges_mut().iter_mut().filter(|edge| passages[edge.to]) {
            let target = &function.blocks[edge.to];
            if let (Terminator::Jump(next), true) = (&target.end, target.insts.is_empty()) {
                let position = |arg| target.params.iter().position(|&param| arg == param.into());
                let args = next.args.iter().map(|&arg| position(arg).map_or(arg, |index| edge.args[index]));
                *edge = Edge { to: next.to, args: args.collect() };
            }
        }
        let exit_code = |edge: &Edge| match &function.blocks[edge.to] {
            crate::Block { insts, end: Terminator::Exit(code), .. } if insts.is_empty() => Some(*code),
            _ => None,
        };
        if let Terminator::Branch(condition, [then, otherwise]) = &end {
            let (condition, codes) = (*condition, [then, otherwise].map(exit_code));
            let check = match codes {
                _ if then == otherwise || codes[0].is_some() && codes[0] == codes[1] => Some((None, then)),
                [_, Some(code @ 1..)] => Some((Some((condition, code, otherwise.to)), then)),
                [Some(code @ 1..), _] => Some((Some((condition.negated(), code, then.to)), otherwise)),
                _ => None,
            };
            if let Some((check, next)) = check {
                if let Some((condition, code, exit)) = check {
                    let site = function.blocks[exit].site;
                    function.blocks[id].insts.push(Inst::new_check(condition, code, site));
                }
                end = Terminator::Jump(next.clone());
            }
        }
        changed |= end != function.blocks[id].end;
        function.blocks[id].end = end;
    }
    changed
}

fn join_runs(function: &mut Function, cfg: &Cfg) -> bool {
    let mut replacements = Replacements::default();
    let mut changed = false;
    for &id in &cfg.order {
        while let Terminator::Jump(edge) = &function.blocks[id].end
            && cfg.predecessors(edge.to).len() == 1
        {
            let edge = edge.clone();
            let next = std::mem::take(&mut function.blocks[edge.to]);
            next.params.iter().zip(edge.args).for_each(|(&param, arg)| replacements.set(param, arg));
            let block = &mut function.blocks[id];
            block.insts.extend(next.insts);
            (block.end, block.site) = (next.end, next.site);
            changed = true;
        }
    }
    replacements.apply(function);
    changed
}
