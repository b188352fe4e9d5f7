//! From the functions that a level has followed to the figures of the report.

use crate::contract::Contract;
use crate::finding::{Checked, Rule};
use crate::image::STACK_TOP;
use crate::machine::{Machine, Summary};
use crate::register::Register;
use crate::report::{ChainLink, FunctionReport, Level, Report, SyscallUse, Verdict};
use crate::structure;

const STRUCTURE: [&str; 4] = [
    "CKB-VM loads the ELF, and runs each instruction that control can reach as it is written",
    "every jump has a known target or returns to the caller, and no function calls itself",
    "frames are multiples of 16 bytes, and the peak stack stays above the program",
    "the program makes only the syscalls listed",
];
const EQUIVALENCE: [&str; 6] = [
    "the code makes the loads, stores, calls, syscalls, branches and exits of the IR, in order, with the same values",
    "arguments and results travel where each signature puts them",
    "the image holds the contract file's constants, and each object lies in its frame",
    "every load, store and syscall stays inside its object, writes nothing read-only, and reads only what was written",
    "every call keeps its signature's lengths, gives a whole result, and leaves no pointer into a dead frame",
    "no value is passed as another nominal type, or compared with one, except by the conversions listed",
];
const OPEN_AT_STRUCTURE: [&str; 2] = [
    "that no computed store and no syscall overwrites a saved register; what is proved assumes it",
    "what the program computes",
];
const OPEN_AT_EQUIVALENCE: [&str; 3] = [
    "that the ELF is deployed as the kind of script that the file states; the proof of a lock may assume that its group has an input",
    "that the compiler gave the IR the meaning of the source",
    UNVERIFIED,
];
const ARENA: &str = "the arena overlaps neither the program nor the stack";
const OPEN_OF_ARENA: &str =
    "anything of the arena but that accesses stay inside it: not that vectors are apart, typed or released";
pub const UNVERIFIED: &str = "the contract file's names, messages and source hash, or that its IR has all the source's checks: only a rebuild (--source) shows those";
const ALWAYS_OPEN: [&str; 2] = [
    "that the program ends",
    "anything of a script that it runs, or the room left for its stack when another script passes it arguments",
];

/// Checks what concerns the whole program, and then completes `report` as passed.
pub fn conclude(machine: &mut Machine, contract: Option<&Contract>, report: &mut Report) -> Checked<()> {
    let functions = &machine.functions;
    let name = |position: usize| match contract {
        Some(contract) => contract.functions[position].name.clone(),
        None => structure::function_name(functions[position].address),
    };
    machine.code.check_traces(machine.budget).map_err(|finding| {
        let before =
            (0..functions.len()).filter(|&position| Some(functions[position].address) <= finding.address);
        match before.max_by_key(|&position| functions[position].address) {
            Some(position) => finding.in_function(&name(position)),
            None => finding,
        }
    })?;

    let entry = functions.len() - 1;
    let peak = functions[entry].peak();
    report.peak_stack_bytes = Some(peak);
    report.deepest_chain = deepest_chain(functions, name);
    let arena = contract.map(|contract| &contract.arena).filter(|arena| !arena.is_empty());
    if let Some(arena) = arena.filter(|arena| arena.start < machine.code.image.end || arena.end > STACK_TOP) {
        Rule::MemoryMap
            .breach(format!("the arena, at {arena:#x?}, does not lie between the program and the stack"))?;
    }
    let (floor, below) = match arena {
        Some(arena) => (arena.end, "arena"),
        None => (machine.code.image.end, "program"),
    };
    let room = STACK_TOP.saturating_sub(floor);
    if peak > room {
        let message = format!("the stack needs {peak} bytes, but only {room} are free above the {below}");
        Rule::StackOverflow.broken(message).in_function(&name(entry)).raise()?;
    }

    let function = |(position, summary): (usize, &Summary)| FunctionReport {
        name: name(position),
        address: summary.address,
        frame_bytes: summary.frame,
        peak_stack_bytes: summary.peak(),
        returns: summary.returns,
        clobbers: summary.clobbers().map(Register::name).collect(),
        abi: contract.map(|contract| &contract.functions[position]).map(|f| f.signature.report(&f.steps)),
        conversions: contract
            .iter()
            .flat_map(|c| &c.functions[position].conversions)
            .map(|(listed, _)| listed.clone())
            .collect(),
    };
    report.functions = functions.iter().enumerate().map(function).collect();
    report.nominal_types = contract.map_or_else(Vec::new, |contract| contract.types.nominal_names());
    report.static_bytes =
        Some(machine.code.image.static_bytes() + arena.map_or(0, |arena| arena.end - arena.start));
    report.syscalls =
        machine.syscalls.iter().map(|used| SyscallUse { number: used.number, name: used.name }).collect();
    report.exit_codes = machine.exit_codes.iter().copied().collect();
    report.computed_exit_code = machine.computed_exit_code;
    let version = machine.syscalls.iter().map(|used| used.first_vm_version).fold(1, u8::max);
    report.least_vm_version = Some(version);
    report.hash_type = Some(if version == 1 { "data1" } else { "data2" });
    (report.proved, report.not_proved) = match report.level {
        Level::Structure => (STRUCTURE.to_vec(), OPEN_AT_STRUCTURE.to_vec()),
        Level::Equivalence => ([&STRUCTURE[..], &EQUIVALENCE].concat(), OPEN_AT_EQUIVALENCE.to_vec()),
    };
    report.proved.extend(arena.map(|_| ARENA));
    report.not_proved.extend(arena.map(|_| OPEN_OF_ARENA));
    report.not_proved.extend(ALWAYS_OPEN);
    report.verdict = Verdict::Passed;
    Ok(())
}

fn deepest_chain(functions: &[Summary], name: impl Fn(usize) -> String) -> Vec<ChainLink> {
    let mut chain = Vec::new();
    let mut next = functions.len().checked_sub(1);
    while let Some(position) = next {
        let function = &functions[position];
        let call = function.deepest_call.filter(|call| call.peak > function.frame);
        chain.push(ChainLink {
            name: name(position),
            frame_bytes: call.map_or(function.frame, |call| call.held),
        });
        next = call.map(|call| call.callee);
    }
    chain
}
