//! Where the items that are read whole are put.
//!
//! Each function has one buffer for them. An item lies after those that are still in use, so it takes
//! only the room that it needs, and a loop over cells uses the same bytes on each pass. The buffer is
//! large enough for the largest items that the chain allows, unless the stack is not: then the functions
//! of a chain of calls share what there is.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::cfg::Cfg;
use crate::tx::{DEP, Item, WHOLE};
use crate::{BlockId, FuncId, Function, Inst, Op, Operand, Program, Scalar, Value, arena};

/// No item of a transaction is larger than a block, which holds 597,000 bytes.
const LARGEST_ITEM: u64 = 147 << 12;
/// But a dep may be a cell of the genesis block.
const LARGEST_DEP: u64 = 1 << 20;

const MEMORY: u64 = 4 << 20;
/// Left for spills, which are not known yet.
const MARGIN: u64 = 32 << 10;
/// One instruction makes a multiple of this.
const PAGE: u64 = 4096;

/// A read is named by its pointer.
type Reads = BTreeSet<Value>;

#[derive(Clone, Default)]
pub struct Plan {
    /// The size of the buffer.
    pub room: u32,
    /// For each read, the others that are in use when it runs.
    pub held: FxHashMap<Value, Reads>,
}

pub fn plan(program: &Program) -> SecondaryMap<FuncId, Plan> {
    let mut plans = SecondaryMap::<FuncId, Plan>::new();
    let [mut wanted, mut weights, mut plain] = [(); 3].map(|()| SecondaryMap::<FuncId, u64>::new());
    for (id, function) in &program.functions {
        let reads: FxHashMap<_, _> = function.insts().filter_map(|it| Some((whole_read(it)?, it))).collect();
        let held = held(function, reads.keys().copied().collect());
        let most = |measure: fn(&Inst) -> u64| {
            let total =
                |(read, others): (_, &Reads)| others.iter().chain([read]).map(|it| measure(reads[it])).sum();
            held.iter().map(total).max().unwrap_or(0)
        };
        (wanted[id], weights[id], plain[id]) = (most(largest), most(weight), other_bytes(function, program));
        plans[id].held = held;
    }
    let has_arena = program.functions.values().any(Function::names_arena);
    let stack = MEMORY - u64::from(arena::ADDRESS + if has_arena { arena::BYTES } else { 0 });
    let spare = stack.saturating_sub(MARGIN + heaviest_chains(program, &plain)[program.entry()]);
    let chains = heaviest_chains(program, &weights);
    for id in program.functions.keys().filter(|&id| weights[id] > 0) {
        plans[id].room = wanted[id].min(spare * weights[id] / chains[id] / PAGE * PAGE).max(PAGE) as u32;
    }
    plans
}

fn whole_read(inst: &Inst) -> Option<Value> {
    matches!(inst.op, Op::Read { capacity: WHOLE, .. }).then(|| inst.results[2])
}

fn largest(read: &Inst) -> u64 {
    let may_be_dep = read.args[1].word().is_none_or(|source| source == DEP);
    if may_be_dep && matches!(read.op, Op::Read { item: Item::CellData, .. }) {
        LARGEST_DEP
    } else {
        LARGEST_ITEM
    }
}

/// A read's claim to room that is short. Scripts are seldom large.
fn weight(read: &Inst) -> u64 {
    match read.op {
        Op::Read { item: Item::Witness | Item::Transaction, .. } => 32,
        Op::Read { item: Item::CellData, .. } => 12,
        _ => 1,
    }
}

fn other_bytes(function: &Function, program: &Program) -> u64 {
    let reads = function.insts().filter_map(|inst| match inst.op {
        Op::Read { capacity, .. } if capacity != WHOLE => Some(capacity),
        _ => None,
    });
    function.slots.values().map(|slot| program.types.size(slot.ty)).chain(reads).map(u64::from).sum()
}

/// For each function, the largest sum along a chain of calls that passes through it.
fn heaviest_chains(program: &Program, own: &SecondaryMap<FuncId, u64>) -> SecondaryMap<FuncId, u64> {
    let [mut sums, mut above] = [(); 2].map(|()| SecondaryMap::<FuncId, u64>::new());
    for (id, function) in &program.functions {
        sums[id] = own[id] + function.callees().map(|callee| sums[callee]).max().unwrap_or(0);
    }
    for (id, function) in program.functions.iter().rev() {
        sums[id] += above[id];
        for callee in function.callees() {
            above[callee] = above[callee].max(above[id] + own[id]);
        }
    }
    sums
}

fn held(function: &Function, reads: Reads) -> FxHashMap<Value, Reads> {
    let mut held: FxHashMap<_, _> = reads.iter().map(|&read| (read, Reads::new())).collect();
    if reads.len() < 2 {
        return held;
    }
    let cfg = Cfg::new(function);
    let origins = origins(function, &cfg, &reads);
    let loaded = |operand: Operand| operand.value().filter(|&value| !origins[value].is_empty());
    let mut live_in = SecondaryMap::<BlockId, BTreeSet<Value>>::new();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &id in cfg.order.iter().rev() {
            let block = &function.blocks[id];
            let mut live: BTreeSet<_> = block.end.operands().filter_map(loaded).collect();
            live.extend(block.end.edges().iter().flat_map(|edge| &live_in[edge.to]));
            for inst in block.insts.iter().rev() {
                inst.results.iter().for_each(|result| _ = live.remove(result));
                if let Some(read) = whole_read(inst) {
                    let others = live.iter().flat_map(|&pointer| &origins[pointer]);
                    held.insert(read, others.copied().filter(|&other| other != read).collect());
                }
                live.extend(inst.args.iter().copied().filter_map(loaded));
            }
            block.params.iter().for_each(|param| _ = live.remove(param));
            changed |= live != live_in[id];
            live_in[id] = live;
        }
    }
    held
}

/// The reads that each pointer may come from.
fn origins(function: &Function, cfg: &Cfg, reads: &Reads) -> SecondaryMap<Value, Reads> {
    let mut flows = vec![];
    for block in cfg.order.iter().map(|&id| &function.blocks[id]) {
        for inst in &block.insts {
            flows.extend(inst.results.iter().flat_map(|&to| inst.args.iter().map(move |&from| (from, to))));
        }
        for edge in block.end.edges() {
            flows.extend(edge.args.iter().copied().zip(function.blocks[edge.to].params.iter().copied()));
        }
    }
    flows.retain(|&(_, to)| function.values[to] == Scalar::Pointer);
    let mut origins = SecondaryMap::<Value, Reads>::new();
    reads.iter().for_each(|&read| origins[read] = [read].into());
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &(from, to) in &flows {
            for read in from.value().map(|from| origins[from].clone()).unwrap_or_default() {
                changed |= origins[to].insert(read);
            }
        }
    }
    origins
}
