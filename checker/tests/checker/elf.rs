use cellc_checker::{Rule, check_structure};

use crate::program::{EXIT, Program, elf, passes, refuses};

const ENTRY: usize = 24;
const FLAGS: usize = 68;
const ADDRESS: usize = 80;
const MEMORY_SIZE: usize = 104;

fn smallest() -> Program {
    Program::new(&format!("main: {EXIT}")).main("b0:; exit 0")
}

fn patched(at: usize, bytes: &[u8]) -> Program {
    let mut program = smallest();
    program.elf[at..at + bytes.len()].copy_from_slice(bytes);
    program
}

#[test]
fn every_truncation_is_named_as_one() {
    let whole = elf(&format!("main: {EXIT}"));
    passes(check_structure(&whole));
    for length in 0..whole.len() {
        refuses(check_structure(&whole[..length]), Rule::Elf, "truncated");
    }
}

#[test]
fn a_malformed_header_is_refused_with_its_cause() {
    refuses(patched(0, b"MZ").check(), Rule::Elf, "not an ELF");
    refuses(patched(4, &[1]).check(), Rule::Elf, "64-bit");
    refuses(patched(5, &[2]).check(), Rule::Elf, "little-endian");
    refuses(patched(18, &[62]).check(), Rule::Elf, "X86_64");
    refuses(patched(56, &[0]).check(), Rule::Elf, "0 segments");
    refuses(patched(FLAGS, &[7]).check(), Rule::Elf, "CKB-VM cannot load");
    refuses(patched(MEMORY_SIZE, &[4]).check(), Rule::Elf, "more bytes in the file");
    refuses(patched(MEMORY_SIZE, &[0xff; 8]).check(), Rule::Elf, "4 MiB");
}

#[test]
fn a_contract_file_needs_the_one_memory_map() {
    refuses(patched(ADDRESS, &[0, 0x10]).check(), Rule::MemoryMap, "lies at 0x1000");
    refuses(patched(FLAGS, &[4]).check(), Rule::MemoryMap, "read and execute");
}

#[test]
fn the_entry_point_is_the_last_function() {
    refuses(patched(ENTRY, &[4]).check(), Rule::EntryPoint, "starts at 0x4");
}

#[test]
fn control_starts_at_an_executable_instruction() {
    refuses(check_structure(&patched(ENTRY, &[1]).elf), Rule::Instruction, "reaches 0x1");
    refuses(check_structure(&patched(FLAGS, &[4]).elf), Rule::Instruction, "not executable");
}
