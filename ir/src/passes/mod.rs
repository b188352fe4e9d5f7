//! The optimiser: one pass to a file, and here the order in which they run.

mod carry_checks;
mod control_flow;
mod dead_code;
mod dead_stores;
mod demanded_bits;
mod duplicate;
mod evaluate;
mod forward;
mod frequency;
mod hoist;
mod inline;
mod length_words;
mod limb_branches;
mod memory_map;
mod merge_slots;
mod narrow;
mod promote;
mod reads;
mod rotate;
mod select;
mod shared_reads;
mod simplify;
mod table_loops;
mod thread;
mod unroll;

use cranelift_entity::{PrimaryMap, SecondaryMap};

use self::inline::Summary;
use crate::{
    Access, FuncId, Function, Goal, Input, Inst, Op, Opt, OptLevel, Options, Program, SlotId, lower,
};

/// The most instructions that inlining and unrolling may give one function.
pub const MOST_INSTRUCTIONS: usize = 200_000;

/// Passes feed each other, so they repeat until nothing changes, but no more often than this.
const MOST_ROUNDS: usize = 8;

#[derive(Debug, thiserror::Error)]
#[error("`{function}` grows beyond {MOST_INSTRUCTIONS} instructions by inlining and unrolling")]
pub struct TooLarge {
    pub function: String,
}

/// Takes a program from the typed level to the word level, and improves it as far as `options` allow.
pub fn optimise(program: &mut Program, options: &Options) -> Result<(), TooLarge> {
    lower::words(program);
    program.mark_arena_users();
    mark_vm_askers(program);
    // Dead branches and inlining leave some functions with one caller, which a second round sees.
    for round in 0..2 {
        let mut summaries = SecondaryMap::<FuncId, Summary>::new();
        program
            .functions
            .values()
            .flat_map(Function::callees)
            .for_each(|callee| summaries[callee].callers += 1);
        for id in program.functions.keys() {
            program.edit(id, |function, program| {
                if inline::run(function, program, &summaries, options)? || round == 0 {
                    improve(function, program, options, false)?;
                }
                summaries[id] = Summary::of(function, summaries[id].callers);
                Ok(())
            })?;
        }
        remove_unused_functions(program);
    }
    let calls = frequency::of_functions(program);
    let mut summaries = SecondaryMap::<FuncId, Summary>::new();
    for id in program.functions.keys() {
        program.edit(id, |function, program| {
            let for_cycles = |opt| options.is_on(opt) && options.goal() == Goal::Cycles;
            if for_cycles(Opt::Inlining) && inline::hot_calls(function, program, &summaries, calls[id])? {
                improve(function, program, options, false)?;
            }
            if for_cycles(Opt::Unrolling) {
                table_loops::mark(function, program, calls[id]);
            }
            if options.is_on(Opt::LoadPlanning)
                && options.goal() == Goal::Cycles
                && shared_reads::run(function)
            {
                improve(function, program, options, false)?;
            }
            let is_marked = function.blocks.values().any(|block| block.unroll);
            if options.is_on(Opt::LoadPlanning) && reads::answer_existence(function) || is_marked {
                improve(function, program, options, true)?;
            }
            if options.is_on(Opt::Hoisting) && hoist::run(function, program) {
                tidy(function, program, options);
            }
            summaries[id] = Summary::of(function, 0);
            Ok(())
        })?;
    }
    remove_unused_functions(program);
    Ok(())
}

/// Clears up after a function's calls and parameters have been given their convention. The slots from
/// `first_new_slot` on only carry words across a call, and are promoted at every level if they can be.
pub fn settle_convention(
    function: &mut Function,
    program: &Program,
    options: &Options,
    first_new_slot: SlotId,
) {
    let has_new_slots = function.slots.is_valid(first_new_slot);
    promote::run(function, &program.types, |slot| slot >= first_new_slot);
    if has_new_slots || function.callees().next().is_some() {
        for _ in 0..MOST_ROUNDS {
            tidy(function, program, options);
            if !improve_memory(function, program, options) {
                break;
            }
        }
    }
    tidy(function, program, options);
    if options.is_on(Opt::LoadPlanning) {
        narrow::run(function, program, options.goal());
    }
}

/// Takes a program whose calls have their convention to the machine level.
pub fn finish(program: &mut Program, options: &Options) {
    // Loads from the transaction can be numbered only while it is read by pure operations.
    lower::memory(program, options.goal());
    for id in program.functions.keys() {
        program.edit(id, |function, program| {
            tidy(function, program, options);
            match options.goal() {
                _ if !options.is_on(Opt::ValueNumbering) => {}
                Goal::Cycles => simplify::with_reciprocals(function, program),
                Goal::Bytes => carry_checks::run(function),
            }
            if options.is_on(Opt::JumpThreading) {
                limb_branches::run(function);
                rotate::run(function);
            }
        });
    }
    lower::syscalls(program);
    for id in program.functions.keys() {
        program.edit(id, |function, program| {
            tidy(function, program, options);
            if options.is_on(Opt::LoadPlanning) {
                length_words::run(function);
            }
            // Last, as the masks are what tells the other passes a value's range.
            if options.is_on(Opt::ValueNumbering) && demanded_bits::run(function) {
                dead_code::run(function);
            }
        });
    }
}

fn improve(
    function: &mut Function,
    program: &Program,
    options: &Options,
    is_last_chance: bool,
) -> Result<(), TooLarge> {
    let by_cost = options.is_on(Opt::Unrolling).then(|| options.goal());
    let mut rounds = 0;
    while rounds < MOST_ROUNDS {
        rounds += 1;
        let changed = tidy(function, program, options) | improve_memory(function, program, options);
        if options.is_on(Opt::JumpThreading) && thread::run(function) || changed && rounds < MOST_ROUNDS - 1 {
            continue;
        }
        // These two hide what the others look for, so they wait until those are done.
        let is_flatter = options.level != OptLevel::O0 && select::run(function);
        if unroll::run(function, unroll::Policy { by_cost, is_last_chance })? {
            rounds = 0;
        } else if !is_flatter {
            return Ok(());
        }
    }
    tidy(function, program, options);
    Ok(())
}

/// Folds, and removes what is dead. Says whether another round might find more.
fn tidy(function: &mut Function, program: &Program, options: &Options) -> bool {
    control_flow::run(function);
    let changed = options.is_on(Opt::ValueNumbering) && simplify::run(function, program);
    dead_code::run(function);
    control_flow::run(function) | changed
}

fn improve_memory(function: &mut Function, program: &Program, options: &Options) -> bool {
    let has_writes = function
        .insts()
        .any(|inst| matches!(inst.op, Op::Store { .. } | Op::Copy { .. } | Op::Zero))
        || function.inputs.iter().any(|input| matches!(input, Input::Pointer { access: Access::Write, .. }));
    if has_writes && options.is_on(Opt::CopyElision) {
        let changed = forward::run(function, program) | dead_stores::run(function, program);
        // A value that can stay where it is should not be loaded into registers first.
        if merge_slots::run(function, program, options.is_on(Opt::ResultForwarding)) || changed {
            return true;
        }
    }
    options.is_on(Opt::ScalarReplacement) && promote::run(function, &program.types, |_| true)
}

/// A rough count of machine instructions.
fn size(function: &Function) -> usize {
    function.insts().map(inst_size).sum::<usize>() + function.blocks.len() - 1
}

fn inst_size(inst: &Inst) -> usize {
    match inst.op {
        Op::Copy { .. } | Op::Equal { .. } | Op::Zero => 8,
        Op::Read { .. } | Op::CellExists => 8,
        Op::Call(_) => 1 + inst.args.len(),
        Op::AddCarry | Op::SubBorrow => 3,
        _ => 1,
    }
}

fn mark_vm_askers(program: &mut Program) {
    for id in program.functions.keys() {
        let asks = program.functions[id].insts().any(|inst| match inst.op {
            Op::Call(callee) => program.functions[callee].asks_vm,
            op => matches!(op, Op::Syscall(_) | Op::Launch(_)),
        });
        program.functions[id].asks_vm = asks;
    }
}

fn remove_unused_functions(program: &mut Program) {
    let mut used = SecondaryMap::<FuncId, bool>::new();
    used[program.entry()] = true;
    for (id, function) in program.functions.iter().rev() {
        if used[id] {
            function.callees().for_each(|callee| used[callee] = true);
        }
    }
    let mut ids = SecondaryMap::<FuncId, Option<FuncId>>::new();
    for (id, mut function) in std::mem::replace(&mut program.functions, PrimaryMap::new()) {
        if !used[id] {
            continue;
        }
        for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts) {
            if let Op::Call(callee) = &mut inst.op {
                *callee = ids[*callee].expect("callees come first");
            }
        }
        ids[id] = Some(program.functions.push(function));
    }
}
