//! Damage to a good program: it is refused, or it changes nothing that the VM shows.

use cellc_checker::{check, check_structure};
use ckb_vm::machine::VERSION2;
use ckb_vm::registers::{A0, A1, A2, A7};
use ckb_vm::{
    Bytes, DefaultCoreMachine, DefaultMachineBuilder, Error, ISA_B, ISA_IMC, ISA_MOP, Memory, SparseMemory,
    SupportMachine, Syscalls, WXorXMemory,
};
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::json;

use crate::program::{EXIT, Program, passes};

/// Loads four words, and exits with 5 if their sum overflows, or 6 if it is not the constant.
fn summing() -> Program {
    Program::new(&format!(
        ".word 10; .word 0
         sum: li a2, 0; li t1, 0
         head: bgeu t1, a1, done; sh3add t0, t1, a0; ld t0, 0(t0)
         add a2, a2, t0; sltu t0, a2, t0; bne t0, zero, overflow; addi t1, t1, 1; j head
         done: mv a0, a2; ret
         overflow: li a0, 5; j exit
         main: addi sp, sp, -48; li t0, 32; sd t0, 32(sp); mv a0, sp; addi a1, sp, 32; li a2, 0
         lui a7, 1; addiw a7, a7, -2044; ecall; sd a0, 40(sp)
         mv a0, sp; li a1, 4; call sum; ld t1, 40(sp); add a0, a0, t1
         ld t0, 0(zero); beq a0, t0, fine; li a0, 6; j exit
         fine: {EXIT}"
    ))
    .function(
        "sum",
        &["&[u64]"],
        "u64",
        "b0(v0, v1):; jump b1(0, 0)
         b1(v4 @ t1, v5 @ a2) @ {head}:; branch ltu v4, v1, b2, b3
         b2:; v2 = shl v4, 3; v3 = offset v0, v2
         sum 8*(v1 - v4 - 1) + (0x100000000 - v0 - 8*v1) + (8*v4 - v2)
         sum (v3 - v0 - v2) + (v2)
         sum (v0 + v2 - v3) + (8*v4 - v2) + 8*(v1 - v4 - 1)
         v6 = load64 v3; v7, v8 = add_carry v5, v6, 0; check eq v8, 0 else 5; v9 = add v4, 1; jump b1(v9, v7)
         b3:; return v5",
    )
    .main(
        "b0:; store64 s1, 32; v0 = syscall 2052(s0, s1, 0); sum (size(v0) - 53)
         v1 = call f0(s0, 4); v2 = add v1, v0
         v3 = load64 c0; check eq v2, v3 else 6; exit 0",
    )
    .object("[u64; 4]", -48)
    .object("u64", -16)
    .with("/constants", json!([{ "name": "c0", "type": "u64", "address": 0, "bytes": "0x0a00000000000000" }]))
}

struct LoadScript([u64; 4]);

impl<M: SupportMachine<REG = u64>> Syscalls<M> for LoadScript {
    fn initialize(&mut self, _: &mut M) -> Result<(), Error> {
        Ok(())
    }

    fn ecall(&mut self, vm: &mut M) -> Result<bool, Error> {
        let [buffer, length, offset, number] = [A0, A1, A2, A7].map(|register| vm.registers()[register]);
        if (number, offset, vm.memory_mut().load64(&length)?) != (2052, 0, 32) {
            return Ok(false);
        }
        vm.memory_mut().store_bytes(buffer, self.0.map(u64::to_le_bytes).as_flattened())?;
        vm.set_register(A0, 0);
        Ok(true)
    }
}

fn exit_codes(elf: &[u8]) -> [Result<i8, Error>; 5] {
    [[1, 2, 3, 4], [10, 0, 0, 0], [1, 2, 3, 5], [1, 2, 3, 4 + (1 << 32)], [1, u64::MAX, 0, 10]].map(|words| {
        let core = DefaultCoreMachine::<u64, WXorXMemory<SparseMemory<u64>>>::new(
            ISA_IMC | ISA_B | ISA_MOP,
            VERSION2,
            1000,
        );
        let builder = DefaultMachineBuilder::new(core).instruction_cycle_func(Box::new(|_| 1));
        let mut vm = builder.syscall(Box::new(LoadScript(words))).build();
        vm.load_program(&Bytes::copy_from_slice(elf), std::iter::empty())?;
        vm.run()
    })
}

#[test]
fn the_report_reads_well() {
    let report = passes(summing().check());
    let shown = report.to_string();
    let wanted = "  statics     0 bytes
  peak stack  48 bytes: main (48)
  VM version  1 (hash_type data1) or later
  syscalls    exit, load_script

Functions (names unverified)
  sum(p0: &[u64] in a0 a1) -> u64 in a0
    at 0x8, frame of 0 bytes, changes t0 t1 a0 a2
    steps: register-values
  main() -> !
    at 0x40, frame of 48 bytes, never returns

Exit codes (messages unverified)
     0  success
     5  too large (a.cell:3)
     6

Source (unverified)
  a lock script, compiled by cellc by hand at the level default
  source hash 0x44f4c69744d5f8c55d642062949dcae49bc4e7ef43d388c5a12f42b5633d163e

Proved
";
    assert!(shown.starts_with("Passed") && shown.contains(wanted), "{shown}");
    let structure = passes(check_structure(&summing().elf));
    assert_eq!(
        (structure.peak_stack_bytes, structure.exit_codes),
        (report.peak_stack_bytes, report.exit_codes)
    );
}

#[test]
fn no_flipped_bit_of_the_elf_passes_and_behaves_differently() {
    let mut program = summing();
    let wanted = exit_codes(&program.elf);
    assert_eq!(wanted, [Ok(0), Ok(0), Ok(6), Ok(6), Ok(5)]);
    for (byte, bit) in (0..program.elf.len()).flat_map(|byte| (0..8).map(move |bit| (byte, 1 << bit))) {
        program.elf[byte] ^= bit;
        if program.check().passed() {
            assert!(check_structure(&program.elf).passed(), "bit {bit:#x} of byte {byte}");
            assert_eq!(exit_codes(&program.elf), wanted, "bit {bit:#x} of byte {byte}");
        }
        program.elf[byte] ^= bit;
    }
}

fn piece() -> impl Strategy<Value = String> {
    let numbers = "-?(0|1|8|9223372036854775807|9223372036854775808|18446744073709551615)";
    prop_oneof![numbers, "[vbscf][0-9]", "[-+@,:()<>&;é\\[\\] ]{0,2}"]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1000))]

    #[test]
    fn a_damaged_elf_gets_an_answer(changes in prop::collection::vec(any::<(Index, u8)>(), 1..6)) {
        let mut program = summing();
        for (position, byte) in changes {
            *position.get_mut(&mut program.elf) = byte;
        }
        for report in [program.check(), check_structure(&program.elf)] {
            prop_assert_eq!(report.passed(), report.findings.is_empty());
        }
    }

    #[test]
    fn a_damaged_contract_file_gets_an_answer(position in any::<Index>(), removed in 0..3usize, piece in piece()) {
        let program = summing();
        let mut text = program.text();
        let start = position.index(text.len() - removed);
        text.replace_range(start..start + removed, &piece);
        let report = check(&program.elf, &text);
        prop_assert_eq!(report.passed(), report.findings.is_empty());
    }
}
