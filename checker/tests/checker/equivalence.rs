use cellc_checker::{Report, Rule};
use serde_json::json;

use crate::program::{EXIT, Program, leaf, passes, refuses};

/// Checks that `assembly` leaves in `a0` the `v9` that `ir` computes from `v0`, `v1` and `v2`.
fn computes(assembly: &str, ir: &str) -> Report {
    leaf(3, &format!("{assembly}; ret"), &format!("b0(v0, v1, v2):; {ir}; return v9")).check()
}

#[test]
fn instructions_may_be_selected_freely() {
    let spellings = [
        ("sh3add a0, a1, a0; addi a0, a0, 8", "v3 = offset v0, 8; v4 = shl v1, 3; v9 = offset v3, v4"),
        ("andn a0, a0, a1", "v3 = xor v1, -1; v9 = and v3, v0"),
        ("xnor a0, a0, a1", "v3 = xor v0, v1; v9 = xor v3, -1"),
        ("addw a0, a0, a1", "v3 = add v0, v1; v9 = sext32 v3"),
        ("add.uw a0, a0, zero", "v9 = and v0, 0xffffffff"),
        ("srliw a0, a0, 3", "v3 = and v0, 0xffffffff; v9 = shr v3, 3"),
        ("sraiw a0, a0, 3", "v3 = sext32 v0; v9 = sar v3, 3"),
        ("slli a0, a0, 8; srli a0, a0, 48", "v3 = shr v0, 40; v9 = and v3, 0xffff"),
        ("bext a0, a0, a1", "v3 = shr v0, v1; v9 = and v3, 1"),
        ("bset a0, zero, a1", "v9 = shl 1, v1"),
        ("bclr a0, a0, a1", "v3 = shl 1, v1; v4 = xor v3, -1; v9 = and v0, v4"),
        ("rori a0, a0, 57", "v9 = rotl v0, 7"),
        ("xor a0, a0, a1; sltiu a0, a0, 1", "v9 = eq v1, v0"),
        ("addi a0, a0, -5; sltu a0, zero, a0", "v9 = ne v0, 5"),
        ("slt a0, a0, a1; xori a0, a0, 1", "v9 = ge v0, v1"),
        ("sltiu a0, a0, 8", "v9 = geu 7, v0"),
        ("li t0, 3; bseti t0, t0, 56; mul a0, t0, a0", "v9 = mul v0, 0x100000000000003"),
        ("mulhu t0, a0, a1; mul a0, a0, a1; xor a0, a0, t0", "v3, v4 = mul_wide v0, v1; v9 = xor v3, v4"),
        ("add t0, a1, a0; sltu a0, t0, a1", "v3, v9 = add_carry v0, v1, 0"),
        ("sub t0, a0, a2; sltu a0, a0, a2", "v3, v9 = sub_borrow v0, 0, v2"),
        (
            "add a0, a0, a1; sltu a1, a0, a1; add a0, a0, a2; sltu a2, a0, a2; or a1, a1, a2; xor a0, a0, a1",
            "v3, v4 = add_carry v0, v1, v2; v9 = xor v3, v4",
        ),
        (
            "sub a1, a0, a1; sltu a3, a0, a1; sub a0, a1, a2; sltu a2, a1, a0; or a1, a2, a3; xor a0, a0, a1",
            "v3, v4 = sub_borrow v0, v1, v2; v9 = xor v3, v4",
        ),
    ];
    for (assembly, ir) in spellings {
        passes(computes(assembly, ir));
        refuses(computes(&format!("{assembly}; xori a0, a0, 1"), ir), Rule::Return, "the word in a0");
    }
}

#[test]
fn a_result_that_the_checker_does_not_model_matches_nothing() {
    refuses(computes("clmul a0, a0, a1; xor a0, a0, a0", "v9 = and v0, 0"), Rule::Return, "an unknown value");
}

#[test]
fn a_constant_may_come_from_the_image() {
    let pooled = |wanted| {
        leaf(0, "ld a0, pool(zero); ret; pool: .word 7; .word 1", &format!("b0:; return {wanted}")).check()
    };
    passes(pooled("0x100000007"));
    refuses(pooled("7"), Rule::Return, "0x100000007 in the code, but 7");
}

#[test]
fn loads_and_stores_match_in_order() {
    let ir = "b0(v0, v1, v2):; v9 = load8 v0+1; store32 v1, v2; return v9";
    let computes = |assembly: &str, ir| {
        let program = Program::new(&format!("f: {assembly}; ret; main: {EXIT}"));
        program.function("f", &["&u16", "&mut u32", "u64"], "u64", ir).main("b0:; exit 0").check()
    };
    passes(computes("lb a0, 1(a0); andi a0, a0, 255; sw a2, 0(a1)", ir));
    refuses(computes("lb a0, 1(a0); sw a2, 0(a1)", ir), Rule::Return, "sext8");
    refuses(computes("lbu a0, 2(a0); sw a2, 0(a1)", ir), Rule::MemoryAccess, "the address");
    refuses(computes("lbu a0, 1(a0); sd a2, 0(a1)", ir), Rule::MemoryAccess, "8 bytes in the code, but 4");
    refuses(computes("lbu a0, 1(a0); sw a1, 0(a1)", ir), Rule::MemoryAccess, "the stored value");
    refuses(computes("sw a2, 0(a1); lbu a0, 1(a0)", ir), Rule::MemoryAccess, "stores where the IR loads");
    refuses(
        computes("lbu a0, 1(a0); sw a2, 0(a1); ld zero, 0(a2)", ir),
        Rule::Return,
        "loads where the IR returns",
    );
}

#[test]
fn a_check_is_a_branch_to_its_exit() {
    let checking = |assembly| computes(assembly, "check ltu v0, v1 else 5; v9 = add v0, 0");
    passes(checking("bltu a0, a1, fine; li a0, 261; j exit; fine:"));
    passes(checking("sltu t0, a0, a1; beq t0, zero, fail; ret; fail: li a0, 2; addi a0, a0, 3; j exit"));
    refuses(checking("bltu a1, a0, fine; li a0, 5; j exit; fine:"), Rule::Branch, "the condition");
    refuses(checking(""), Rule::Branch, "returns where the IR branches");
    refuses(checking("bgeu a0, a1, fine; li a0, 5; j exit; fine:"), Rule::Exit, "returns where the IR exits");
    refuses(checking("bltu a0, a1, fine; li a0, 256; j exit; fine:"), Rule::Exit, "exits with 0");
}

#[test]
fn the_entry_starts_with_its_registers_at_zero_but_for_a0() {
    let unset = Program::new("main: li a7, 93; ecall").main("b0:; exit 0");
    refuses(unset.check(), Rule::Exit, "an unknown value");
    let exiting =
        |code| Program::new("main: mv a0, s0; li a7, 93; ecall").main(&format!("b0:; exit {code}")).check();
    passes(exiting(0));
    refuses(exiting(1), Rule::Exit, "exits with 0");
    let returning = Program::new("main: ret").function("main", &[], "()", "b0:; return").check();
    refuses(returning, Rule::Return, "loops without doing what the IR does");
    refuses(
        Program::new("main: jalr zero, 0(sp)").function("main", &[], "()", "b0:; return").check(),
        Rule::IndirectJump,
        "cannot follow",
    );
}

#[test]
fn a_syscall_changes_a0_and_nothing_else() {
    let twice = |between| {
        let assembly = format!("li a0, 1; lui a7, 1; addiw a7, a7, -1488; ecall; {between}; ecall");
        computes(&assembly, "v3 = syscall 2608(1); v9 = syscall 2608(1)")
    };
    passes(twice("li a0, 1"));
    refuses(twice(""), Rule::Syscall, "the word in a0 is v3");
    refuses(twice("li a0, 1; addi a7, a7, -4"), Rule::Syscall, "makes syscall 2604");
}

#[test]
fn a_loop_keeps_only_what_every_turn_keeps() {
    let ir = "b0(v0):; jump b1(0); b1(v1 @ a1) @ {head}:; v2 = add v1, 3; branch ltu v2, v0, b1(v2), b2; b2:; return v1";
    let looping = |assembly| leaf(1, &format!("li a1, 0; li t0, 3; {assembly}; mv a0, a2; ret"), ir).check();
    passes(looping("head: mv a2, a1; add a1, a1, t0; bltu a1, a0, head"));
    refuses(looping("head: mv a2, a1; add a1, a1, t0; li t0, 4; bltu a1, a0, head"), Rule::Branch, "unknown");
    let turn_before = "mv a2, a1; head: mv t1, a1; add a1, a1, t0; bgeu a1, a0, out; mv a2, t1; j head; out:";
    refuses(looping(turn_before), Rule::Return, "but v1 in the IR");
    refuses(
        looping("li a1, 1; head: mv a2, a1; add a1, a1, t0; bltu a1, a0, head"),
        Rule::Join,
        "`v1` is 1 in the code",
    );
}

#[test]
fn an_empty_loop_is_one_in_the_code_too() {
    let ir = "b0:; jump b1; b1 @ {head}:; jump b2; b2 @ {head}:; jump b1";
    passes(leaf(0, "head: j head", ir).check());
    refuses(leaf(0, "head: li a0, 0; j exit", ir).check(), Rule::Join, "makes a syscall");
    refuses(leaf(0, "head: addi a0, a0, 1; j head", "b0:; return 0").check(), Rule::Return, "loops");
}

#[test]
fn a_spill_slot_holds_the_last_whole_word_stored() {
    let spilling = |between| {
        let assembly = format!(
            "addi sp, sp, -32; sd a0, 16(sp); {between}; ld a0, 16(sp); addi sp, sp, 32; ret; main: {EXIT}"
        );
        Program::new(&format!("f: {assembly}"))
            .function("f", &["u64"], "u64", "b0(v0):; return v0")
            .object("u32", -32)
            .main("b0:; exit 0")
            .check()
    };
    passes(spilling("sd a1, 8(sp)"));
    refuses(spilling("sb a1, 23(sp)"), Rule::Return, "unknown");
    refuses(spilling("sd a0, 12(sp)"), Rule::Return, "unknown");
    refuses(spilling("sw a1, 0(sp)"), Rule::Return, "stores where the IR returns");
    refuses(spilling("sw a1, 2(sp)"), Rule::StackAccess, "partly inside an object");
    refuses(spilling("sd a1, -8(sp)"), Rule::StackAccess, "below sp");
    refuses(spilling("sb a1, 32(sp)"), Rule::StackAccess, "the caller's frame");
}

/// `f` keeps its argument across a call of `g`, which changes `t0` and saves `s0`.
fn keeping(before: &str, after: &str) -> Report {
    Program::new(&format!(
        "g: addi sp, sp, -16; sd s0, 8(sp); li s0, 1; li t0, 1; ld s0, 8(sp); addi sp, sp, 16; ret
         f: mv t2, ra; {before}; call g; {after}; jalr zero, 0(t2); main: {EXIT}"
    ))
    .function("g", &[], "()", "b0:; return")
    .function("f", &["u64"], "u64", "b0(v0):; call f0(); return v0")
    .main("b0:; exit 0")
    .check()
}

#[test]
fn a_call_loses_what_the_callee_changes() {
    passes(keeping("mv s0, a0; li a0, 0", "mv a0, s0"));
    refuses(keeping("mv t0, a0", "mv a0, t0"), Rule::Return, "unknown");
    let below_sp = keeping(
        "addi sp, sp, -16; sd a0, 8(sp); addi sp, sp, 16",
        "addi sp, sp, -16; ld a0, 8(sp); addi sp, sp, 16",
    );
    refuses(below_sp, Rule::Return, "unknown");
}

/// `g` takes nine words and returns the last.
fn passing_nine(call: &str) -> Report {
    let zeros: String = (0..8).map(|number| format!("li a{number}, 0;")).collect();
    Program::new(&format!("g: ld a0, 0(sp); sd zero, 0(sp); ret; f: mv t0, a0; mv t2, ra; {zeros} {call}; jalr zero, 0(t2); main: {EXIT}"))
        .function("g", &["u64"; 9], "u64", "b0(v0, v1, v2, v3, v4, v5, v6, v7, v8):; return v8")
        .function("f", &["u64"], "u64", "b0(v0):; v1 = call f0(0, 0, 0, 0, 0, 0, 0, 0, v0); v2 = add v0, v1; return v2")
        .main("b0:; exit 0")
        .check()
}

#[test]
fn the_outgoing_area_belongs_to_the_callee() {
    let framed = |call| passing_nine(&format!("addi sp, sp, -16; {call}; add a0, a0, t0; addi sp, sp, 16"));
    passes(framed("sd t0, 0(sp); call g"));
    refuses(framed("sd t0, 8(sp); call g"), Rule::Call, "the word in sp+0");
    refuses(framed("sd t0, 0(sp); call g; ld t0, 0(sp)"), Rule::Return, "unknown");
}

#[test]
fn results_beyond_eight_come_back_on_the_stack() {
    let ones: String = (0..8).map(|number| format!("li a{number}, 1;")).collect();
    let reading = |frame| {
        Program::new(&format!("f: {ones} sd a0, 0(sp); ret; main: addi sp, sp, -{frame}; call f; ld a0, 0(sp); bne a0, a1, fine; fine: {EXIT}"))
            .function("f", &[], "[u64; 9]", "b0:; return 1, 1, 1, 1, 1, 1, 1, 1, 1")
            .main("b0:; v0, v1, v2, v3, v4, v5, v6, v7, v8 = call f0(); check eq v1, v8 else 0; exit 0")
            .check()
    };
    passes(reading(16));
    refuses(reading(0), Rule::StackAccess, "reach into the caller's frame");
}

/// `f` writes its object and then has `g` read the word at `pointer`.
fn lending(call: &str, pointer: &str) -> Program {
    Program::new(&format!("g: ld a0, 0(a0); ret; f: addi sp, sp, -16; sd zero, 0(sp); {call}; main: {EXIT}"))
        .function("g", &["&u64"], "u64", "b0(v0):; v1 = load64 v0; return v1")
        .function(
            "f",
            &["&u64"],
            "u64",
            &format!("b0(v0):; store64 s0, 0; v2 = offset {pointer}, 0; v1 = call f0(v2); return v1"),
        )
        .object("u64", -16)
        .main("b0:; exit 0")
}

#[test]
fn a_tail_call_gives_up_the_frame() {
    let report = passes(lending("addi sp, sp, 16; j g", "v0").check());
    assert_eq!(report.functions[1].peak_stack_bytes, 16);
    passes(lending("mv a0, sp; sd ra, 8(sp); call g; ld ra, 8(sp); addi sp, sp, 16; ret", "s0").check());
    refuses(
        lending("mv a0, sp; addi sp, sp, 16; j g", "s0").check(),
        Rule::Object,
        "where the callee may write",
    );
    refuses(
        lending("addi sp, sp, 16; mv t2, ra; call g; jalr zero, 0(t2)", "v0").check(),
        Rule::Object,
        "where the callee may write",
    );
    refuses(lending("j g", "v0").check(), Rule::StackPointer, "16 bytes too low");
}

#[test]
fn a_word_on_the_stack_is_not_trusted_inside_an_object() {
    let zeros = ["0"; 8].join(", ");
    let values = (0..8).map(|number| format!("v{number}, ")).collect::<String>();
    let clear = (0..8).map(|number| format!("li a{number}, 0;")).collect::<String>();
    let program = Program::new(&format!(
        "give: {clear} sd zero, 0(sp); ret; take: j stop
         main: addi sp, sp, -16; call give; li t0, 7; sd t0, 0(sp); call take; stop: {EXIT}"
    ))
    .function("give", &[], "[u64; 9]", &format!("b0:; return {zeros}, 0"))
    .function("take", &["[u64; 9]"], "!", &format!("b0({values}v8):; exit 0"))
    .main(&format!("b0:; {values}v8 = call f0(); store64 s0, 7; call f1({values}v8); unreachable"));
    refuses(program.object("u64", -16).check(), Rule::Call, "the word in sp+0 is an unknown value");
}

#[test]
fn an_object_lies_inside_the_frame() {
    let program = Program::new(&format!("main: addi sp, sp, -16; sd zero, -8(sp); {EXIT}"))
        .main("b0:; store64 s0, 0; exit 0");
    refuses(program.object("u64", -24).check(), Rule::Object, "below the frame");
}

#[test]
fn unreachable_follows_only_a_call_that_never_returns() {
    let program = |assembly, ir| {
        let program =
            Program::new(&format!("f: {assembly}; main: call f; {EXIT}")).function("f", &[], "u64", ir);
        program.main("b0:; v0 = call f0(); unreachable").check()
    };
    passes(program("li a0, 5; j exit", "b0:; exit 5"));
    refuses(program("li a0, 5; ret", "b0:; return 5"), Rule::Call, "never returns, but it can");
}

#[test]
fn a_finding_names_the_function_the_instruction_and_the_line() {
    let report = computes("li t0, 1; lbu a0, 2(a0)", "v9 = load8 v0+1");
    let shown =
        "[memory-access] the address is add(a0 on entry, 2) in the code, but add(a0 on entry, 1) in the IR
  function  f
  code      0x4: lbu a0, 2(a0)
  IR        v9 = load8 v0+1";
    assert_eq!(report.findings[0].to_string(), shown);
    let json = serde_json::to_value(&report).unwrap();
    assert_eq!(
        (&json["verdict"], &json["findings"][0]["rule"]),
        (&json!("refused"), &json!("memory-access"))
    );
}
