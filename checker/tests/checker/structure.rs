use cellc_checker::{Report, Rule, check_structure};

use crate::program::{EXIT, elf, passes, refuses};

fn structure(assembly: &str) -> Report {
    check_structure(&elf(&format!("{assembly}; {EXIT}")))
}

#[test]
fn frames_clobbers_and_the_deepest_chain_come_from_the_code() {
    let report = passes(structure(
        "inner: lui t0, 1; sub sp, sp, t0; sd s0, 8(sp); li s0, 1; ld s0, 8(sp); add sp, sp, t0; ret
         outer: beq a0, zero, early; addi sp, sp, -16; sd ra, 8(sp); call inner; ld ra, 8(sp); addi sp, sp, 16
         early: ret
         main: addi sp, sp, -32; call inner; call outer",
    ));
    let functions: Vec<_> =
        report.functions.iter().map(|f| (f.frame_bytes, f.clobbers.clone(), f.returns)).collect();
    assert_eq!(functions, [(4096, vec!["t0"], true), (16, vec!["t0"], true), (32, vec![], false)]);
    assert_eq!(report.peak_stack_bytes, Some(4144));
    assert_eq!(report.deepest_chain.iter().map(|link| link.frame_bytes).collect::<Vec<_>>(), [32, 16, 4096]);
}

#[test]
fn shared_exits_and_shared_syscalls_keep_each_path_s_constants() {
    let report = passes(structure(
        "main: beq a0, a1, second; lui a7, 1; addiw a7, a7, -2044; j both
         second: lui a7, 1; addiw a7, a7, -1493
         both: ecall; beq a0, a1, one; addi sp, sp, -16; beq a0, a2, two; li a0, 256; j exit
         one: li a0, 1; j high
         two: li a0, 2
         high: addi a0, a0, 96; j exit",
    ));
    assert_eq!((report.exit_codes, report.computed_exit_code), (vec![0, 97, 98], false));
    assert_eq!(
        report.syscalls.iter().map(|used| used.name).collect::<Vec<_>>(),
        ["exit", "load_script", "process_id"]
    );
    assert_eq!((report.least_vm_version, report.hash_type), (Some(2), Some("data2")));
}

#[test]
fn only_valid_instructions_are_reached() {
    refuses(structure("main: .word 0"), Rule::Instruction, "not an instruction");
    refuses(structure("main: ebreak"), Rule::Instruction, "`ebreak`");
    refuses(structure("main: j 8000"), Rule::Instruction, "reaches 0x1f40");
}

#[test]
fn an_indirect_jump_is_named_and_nothing_is_claimed() {
    let report =
        refuses(structure("main: ld t0, 0(sp); jalr ra, 0(t0)"), Rule::IndirectJump, "cannot follow");
    let place = "\n  function  fn_0\n  code      0x4: jalr ra, 0(t0)";
    assert!(report.findings[0].to_string().ends_with(place), "{report}");
    assert_eq!((report.peak_stack_bytes, report.functions), (None, vec![]));
}

#[test]
fn a_damaged_return_address_is_not_a_return() {
    let saving = |damage| {
        format!(
            "f: addi sp, sp, -16; sd ra, 8(sp); {damage}; ld ra, 8(sp); addi sp, sp, 16; ret; main: call f"
        )
    };
    passes(structure(&saving("sd a0, 0(sp)")));
    refuses(structure(&saving("sd a0, 1(sp)")), Rule::IndirectJump, "cannot follow");
    refuses(structure("main: ld ra, 0(sp); ret"), Rule::IndirectJump, "cannot follow");
}

#[test]
fn the_return_address_may_come_back_in_any_register_but_an_argument_is_not_saved() {
    let calling = |body| structure(&format!("f: addi sp, sp, -16; {body}; main: li a0, 7; call f; j exit"));
    passes(calling("sd ra, 0(sp); ld a0, 0(sp); addi sp, sp, 16; jalr zero, 0(a0)"));
    let report = passes(calling("sd a0, 0(sp); sd zero, 0(a1); ld a0, 0(sp); addi sp, sp, 16; ret"));
    assert_eq!((report.exit_codes, report.computed_exit_code), (vec![], true));
}

#[test]
fn a_syscall_number_is_constant_and_allowed() {
    refuses(structure("main: ld a7, 0(sp); ecall"), Rule::Syscall, "not a known constant");
    refuses(structure("main: lui a7, 1; addiw a7, a7, -2005; ecall"), Rule::Syscall, "2091 is not allowed");
    refuses(
        structure("f: li a7, 0; ret; main: li a7, 93; call f; ecall"),
        Rule::Syscall,
        "not a known constant",
    );
}

#[test]
fn sp_is_always_known_where_it_is_used() {
    refuses(structure("main: ld a0, 0(sp); sub sp, sp, a0"), Rule::StackPointer, "no known distance");
    refuses(structure("main: addi sp, sp, 16"), Rule::StackPointer, "no known distance");
    refuses(structure("main: addi sp, sp, -16; bne a0, a1, main"), Rule::StackPointer, "no known distance");
    refuses(structure("f: addi sp, sp, -16; ret; main: call f"), Rule::StackPointer, "16 bytes too low");
}

#[test]
fn frames_are_aligned() {
    refuses(structure("main: addi sp, sp, -24"), Rule::FrameAlignment, "24 bytes");
    refuses(
        structure("f: ret; main: addi sp, sp, -8; call f; addi sp, sp, -8"),
        Rule::FrameAlignment,
        "at this call",
    );
}

#[test]
fn nothing_is_stored_below_sp() {
    refuses(structure("main: sd a0, -8(sp)"), Rule::StackAccess, "below sp");
}

#[test]
fn recursion_is_refused() {
    refuses(
        structure("f: call g; g: call f; main: call f"),
        Rule::CallCycle,
        "fn_0, which is already running",
    );
}

#[test]
fn the_stack_must_end_above_the_program_s_last_page() {
    let needing = |extra| {
        structure(&format!(
            "f: addi sp, sp, -{extra}; j exit; main: lui t0, 0x3ff; sub sp, sp, t0; addi sp, sp, 32; call f"
        ))
    };
    let fitting = structure("main: lui t0, 0x3ff; addi t0, t0, -16; sub sp, sp, t0");
    assert_eq!(passes(fitting).peak_stack_bytes, Some(0x3feff0));
    let report = refuses(needing(48), Rule::StackOverflow, "needs 4190224 bytes, but only 4190192");
    assert_eq!(report.deepest_chain.iter().map(|link| link.frame_bytes).collect::<Vec<_>>(), [0x3fefe0, 48]);
}

#[test]
fn a_false_subtraction_with_borrow_is_refused() {
    let chain = |last| {
        format!("main: sub a1, a0, a1; sltu a3, a0, {last}; sub a0, a1, a2; sltu a2, a1, a0; or a1, a2, a3")
    };
    passes(structure(&chain("a1")));
    refuses(structure(&chain("a4")), Rule::Fusion, "subtraction with borrow");
}

#[test]
fn a_far_call_goes_through_ra() {
    passes(structure("f: ret; main: auipc ra, 0; jalr ra, -4(ra)"));
    refuses(structure("f: ret; main: auipc t0, 0; jalr ra, -4(t0)"), Rule::Fusion, "CKB-VM 1");
}

#[test]
fn a_trace_of_256_bytes_is_refused() {
    let chains = |count| {
        "add a0, a0, a1; sltu a1, a0, a1; add a0, a0, a2; sltu a2, a0, a2; or a1, a1, a2;".repeat(count)
    };
    passes(structure(&format!("main: {} li a1, 0; li a2, 0", chains(11))));
    refuses(structure(&format!("main: {} li a1, 0", chains(12))), Rule::Fusion, "256 bytes");
}

#[test]
fn the_system_scripts_stop_at_their_c_library_s_function_pointers() {
    for name in ["dao", "secp256k1_blake160_sighash_all", "secp256k1_blake160_multisig_all"] {
        let report =
            check_structure(&ckb_system_scripts::BUNDLED_CELL.get(&format!("specs/cells/{name}")).unwrap());
        let report = refuses(report, Rule::IndirectJump, "cannot follow");
        assert_eq!(report.findings[0].instruction.as_deref(), Some("jalr ra, 0(a5)"));
    }
}
