use cellc_checker::{Report, Rule};
use serde_json::json;

use crate::program::{EXIT, Program, refuses};

/// Takes 32 bytes of stack, and stores a word at `0x100008`.
fn with_arena(address: u32, bytes: u32) -> Report {
    let ir = format!("b0():; store64 arena{:+}, 0; exit 0", 0x10_0008 - i64::from(address));
    let mut program = Program::new(&format!("main: addi sp, sp, -32; lui a1, 256; sd zero, 8(a1); {EXIT}"))
        .function("main", &[], "!", &ir);
    program.contract["arena"] = json!({ "address": address, "bytes": bytes });
    program.check()
}

#[test]
fn the_arena_lies_between_the_program_and_the_stack() {
    let report = with_arena(0x10_0000, 16);
    assert_eq!(report.static_bytes, Some(16), "{report}");
    assert!(report.not_proved.iter().any(|open| open.contains("anything of the arena but")));
    refuses(with_arena(0xfff, 0x20_0000), Rule::MemoryMap, "between the program and the stack");
    refuses(with_arena(0x10_0000, 0x30_0000), Rule::MemoryMap, "between the program and the stack");
    refuses(with_arena(0x10_0000, 0x2f_ffe0), Rule::StackOverflow, "only 16 are free above the arena");
}
