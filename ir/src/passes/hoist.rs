//! Moves what every pass of a loop computes alike, reads of the transaction included, in front of it.

use cranelift_entity::SecondaryMap;

use crate::cfg::Cfg;
use crate::{BlockId, Function, Op, Value};

/// Says whether the function may have changed.
pub fn run(function: &mut Function) -> bool {
    if !function.add_preheaders(1) {
        return false;
    }
    let cfg = Cfg::new(function);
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
            let outermost = loops.iter().take_while(|&&(head, _)| is_worth && is_outside(head)).last();
            let home = outermost.map_or(id, |&(_, before)| before);
            inst.results.iter().for_each(|&result| homes[result] = home);
            function.blocks[home].insts.push(inst);
        }
    }
    true
}
