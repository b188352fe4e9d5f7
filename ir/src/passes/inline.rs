//! Inlining, by CKB-VM's prices: a copy of the code costs to load, so it pays only where the callee
//! has one caller, is about as small as the call, runs in a loop, or can share a syscall.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::duplicate::add_copies;
use super::{MOST_INSTRUCTIONS, TooLarge, frequency, size};
use crate::cfg::Cfg;
use crate::{
    BlockId, Builder, Edge, FuncId, Function, Goal, Inline, Inst, Op, Operand, Opt, Options, Program, Site,
    SlotId, Terminator,
};

/// Beside a body larger than this a call costs next to nothing, however often it runs.
const LARGEST_HOT_CALLEE: usize = 256;

/// What inlining needs to know of a finished function.
#[derive(Clone, Copy, Default)]
pub struct Summary {
    pub size: usize,
    pub reads_transaction: bool,
    pub returns: bool,
    pub callers: usize,
}

impl Summary {
    pub fn of(function: &Function, callers: usize) -> Self {
        let reads_transaction =
            function.insts().any(|inst| matches!(inst.op, Op::Read { .. } | Op::CellExists));
        Self { size: size(function), reads_transaction, returns: function.returns(), callers }
    }
}

pub fn run(
    function: &mut Function,
    program: &Program,
    summaries: &SecondaryMap<FuncId, Summary>,
    options: &Options,
) -> Result<bool, TooLarge> {
    let cfg = Cfg::new(function);
    inline_where(function, &cfg, program, summaries, |call, callee, block| {
        options.is_on(Opt::Inlining) && pays(call, callee, cfg.loop_depth(block), options.goal())
    })
}

/// Inlines the calls that run so often that their own cycles far outweigh loading a copy. `calls` is
/// how often the function runs.
pub fn hot_calls(
    function: &mut Function,
    program: &Program,
    summaries: &SecondaryMap<FuncId, Summary>,
    calls: f32,
) -> Result<bool, TooLarge> {
    if function.callees().next().is_none() {
        return Ok(false);
    }
    let cfg = Cfg::new(function);
    let runs = frequency::of_blocks(function, &cfg, program);
    inline_where(function, &cfg, program, summaries, |call, callee, block| {
        let saved = 6 + call.args.len() + call.results.len();
        callee.size <= LARGEST_HOT_CALLEE && calls * runs[block] * saved as f32 > 3.0 * callee.size as f32
    })
}

fn inline_where(
    function: &mut Function,
    cfg: &Cfg,
    program: &Program,
    summaries: &SecondaryMap<FuncId, Summary>,
    pays: impl Fn(&Inst, Summary, BlockId) -> bool,
) -> Result<bool, TooLarge> {
    let mut changed = false;
    let mut total = size(function);
    for &block in &cfg.order {
        let old = &mut function.blocks[block];
        let (insts, end, site) = (std::mem::take(&mut old.insts), std::mem::take(&mut old.end), old.site);
        let mut builder = Builder::new(function, block);
        for inst in insts {
            builder.site = inst.site;
            let Op::Call(id) = inst.op else {
                builder.push(inst);
                continue;
            };
            let (callee, summary) = (&program.functions[id], summaries[id]);
            let wanted = match callee.inline {
                Inline::Always => true,
                Inline::Never | Inline::Cold => false,
                Inline::ByCost => total < MOST_INSTRUCTIONS / 4 && pays(&inst, summary, block),
            };
            if wanted {
                total += summary.size;
                if total > MOST_INSTRUCTIONS {
                    return Err(TooLarge { function: builder.function.name.clone() });
                }
                splice(&mut builder, callee, inst);
                changed = true;
            } else if summary.returns {
                builder.push(inst);
            } else {
                builder.push(inst);
                builder.block = builder.new_block(&[]);
                changed = true;
            }
        }
        builder.site = site;
        builder.end(end);
    }
    Ok(changed)
}

fn pays(call: &Inst, callee: Summary, loop_depth: u32, goal: Goal) -> bool {
    // Constants and fixed addresses let much of a callee fold away.
    let known = call.args.iter().filter(|arg| arg.value().is_none()).count();
    let call_size = 3 + call.args.len() + call.results.len() + 3 * known;
    let allowance = match goal {
        // Each level of a chain is optimised again, so large bodies stay apart.
        _ if callee.callers == 1 && callee.reads_transaction => 2000,
        _ if callee.callers == 1 => 400,
        Goal::Cycles if callee.reads_transaction => 60,
        Goal::Cycles if loop_depth > 0 => 24 * loop_depth.min(3) as usize,
        Goal::Cycles => 6,
        Goal::Bytes if callee.reads_transaction => 60,
        Goal::Bytes => 0,
    };
    callee.size <= call_size + allowance
}

/// Leaves the builder in the block after the call.
fn splice(builder: &mut Builder, callee: &Function, call: Inst) {
    let function = &mut *builder.function;
    let first_slot = function.slots.len();
    function.slots.extend(callee.slots.values().cloned());
    function.conversions.extend(&callee.conversions);
    function.conversions.sort();
    function.conversions.dedup();

    let blocks = callee.blocks.iter().map(|(id, block)| (id, block.clone())).collect();
    let copies = add_copies(function, blocks, |_, value| callee.values[value]);
    let after = function.blocks.push(crate::Block { params: call.results.to_vec(), ..Default::default() });
    for id in callee.blocks.keys() {
        let block = &mut function.blocks[copies[&id]];
        for operand in block.operands_mut() {
            if let Operand::Slot(slot, _) = operand {
                *slot = SlotId::new(first_slot + slot.index());
            }
        }
        let sites = block.insts.iter_mut().map(|inst| &mut inst.site).chain([&mut block.site]);
        sites.filter(|site| **site == Site::CALLER).for_each(|site| *site = call.site);
        if let Terminator::Return(results) = &mut block.end {
            block.end = Terminator::Jump(Edge { to: after, args: std::mem::take(results) });
        }
    }
    builder.jump(copies[&Function::ENTRY], &call.args);
    builder.block = after;
}
