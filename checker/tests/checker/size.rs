//! Large inputs. The budget grows only in proportion to the input, so passing shows linear work.

use std::fmt::Write;

use cellc_checker::{Rule, check, check_structure};
use serde_json::json;

use crate::program::{EXIT, Program, elf, leaf, passes, refuses};

#[test]
fn a_function_of_fifty_thousand_instructions_with_loops_and_spills_passes() {
    let (mut assembly, mut ir) =
        ("lui t0, 16; sub sp, sp, t0; mv t1, sp".to_owned(), "b0(v0, v1):".to_owned());
    for n in 1..=7200 {
        let (before, turn, after) = (if n == 1 { 0 } else { 2 * n - 1 }, 2 * n, 2 * n + 1);
        write!(
            assembly,
            "; sd a1, 0(t1); ld a2, 0(t1); addi t1, t1, 8; l{n}: xor a0, a0, a2; rori a0, a0, 7"
        )
        .unwrap();
        write!(assembly, "; mv a3, a0; bltu a0, a1, l{n}").unwrap();
        write!(
            ir,
            "; jump b{turn}(v{before}); b{turn}(v{turn} @ a0) @ {{l{n}}}:; v{} = xor v{turn}, v1",
            100_000 + n
        )
        .unwrap();
        write!(
            ir,
            "; v{after} = rotr v{}, 7; branch ltu v{after}, v1, b{turn}(v{after}), b{after}; b{after}:",
            100_000 + n
        )
        .unwrap();
    }
    let program = Program::new(&format!(
        "f: {assembly}; add sp, sp, t0; ret; main: li a0, 0; li a1, 0; call f; {EXIT}"
    ))
    .function("f", &["u64"; 2], "u64", &format!("{ir}; return v14401"))
    .main("b0:; v0 = call f0(0, 0); exit 0");
    assert_eq!(passes(program.check()).peak_stack_bytes, Some(65536));
    assert_eq!(passes(check_structure(&program.elf)).peak_stack_bytes, Some(65536));
}

#[test]
fn a_chain_of_five_thousand_calls_is_followed() {
    let link = |n| {
        format!("f{n}: addi sp, sp, -16; sd ra, 8(sp); call f{}; ld ra, 8(sp); addi sp, sp, 16; ret;", n + 1)
    };
    let chain: String = (0..5000).map(link).collect();
    let report = passes(check_structure(&elf(&format!("{chain} f5000: ret; main: call f0; {EXIT}"))));
    assert_eq!(report.peak_stack_bytes, Some(80_000));
}

#[test]
fn a_type_may_nest_deeply() {
    let nested = format!("{}u8{}", "(".repeat(50_000), ",)".repeat(50_000));
    passes(
        leaf(1, "ret", "b0(v0):; return v0").with("/functions/0/parameters/0/type", json!(nested)).check(),
    );
}

#[test]
fn work_out_of_proportion_to_the_input_is_refused() {
    let vast = leaf(0, "", "b0:; exit 0").with("/functions/0/result/type", json!("[u64; 1000000000000]"));
    refuses(vast.check(), Rule::Budget, "more work");
    refuses(check(&vast.elf, &" ".repeat(17 << 20)), Rule::Budget, "the limit");
}
