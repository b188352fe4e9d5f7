//! Gives a function the shape that the contract file asks for.

use cellc_ir::cfg::Cfg;
use cellc_ir::edit::Replacements;
use cellc_ir::{Block, BlockId, Function, Site, Terminator};
use cranelift_entity::SecondaryMap;

pub fn prepare(function: &Function) -> Function {
    let mut function = function.clone();
    separate_exits(&mut function);
    // The constants that a loop keeps in registers are then made once, and not on each way in.
    function.add_preheaders(2);
    drop_lone_parameters(&mut function);
    function.compact();
    function
}

/// Gives each edge to an exit a block of its own. Exits are shared in the code, by stubs that may be
/// repeated, so an exit has no one address at which edges could join.
fn separate_exits(function: &mut Function) {
    let mut exits = SecondaryMap::<BlockId, Option<(u8, Site)>>::new();
    for id in Cfg::new(function).order.into_iter().rev() {
        let mut end = std::mem::take(&mut function.blocks[id].end);
        if let Terminator::Jump(edge) = &end
            && let Some((code, site)) = exits[edge.to]
        {
            end = Terminator::Exit(code);
            function.blocks[id].site = site;
        }
        for edge in end.edges_mut() {
            if let Some((code, site)) = exits[edge.to] {
                *edge = function
                    .blocks
                    .push(Block { end: Terminator::Exit(code), site, ..Block::default() })
                    .into();
            }
        }
        let block = &mut function.blocks[id];
        if let Terminator::Exit(code) = end
            && block.insts.iter().all(|inst| inst.op.is_pure())
        {
            exits[id] = Some((code, block.site));
        }
        block.end = end;
    }
}

/// Only a block that several edges lead to keeps parameters.
fn drop_lone_parameters(function: &mut Function) {
    let cfg = Cfg::new(function);
    let mut replacements = Replacements::default();
    for &id in &cfg.order {
        let &[from] = cfg.predecessors(id) else { continue };
        let params = std::mem::take(&mut function.blocks[id].params);
        for edge in function.blocks[from].end.edges_mut().iter_mut().filter(|edge| edge.to == id) {
            params.iter().zip(edge.args.drain(..)).for_each(|(&param, arg)| replacements.set(param, arg));
        }
    }
    replacements.apply(function);
}
