//! What the code for common shapes is, and what it costs.

use cellc_ir::OptLevel;

use crate::{build, generate, level};

/// The cycles that `body` takes as a function of six words, its return aside.
fn cycles(body: &str, results: usize) -> u64 {
    let program = |body: &str| {
        let outputs: Vec<_> = (0..results).map(|index| format!("v{index}")).collect();
        format!(
            "fn f(a: u64, b: u64, c: u64, d: u64, e: u64, g: u64) -> ({}) {{
               inputs word, word, word, word, word, word
               outputs {}
             b0(v0, v1, v2, v3, v4, v5):
               {body}
             }}
             fn main() -> ! {{
             b0:
               {} = call f(-1, -2, -3, -4, -5, -6)
               exit 0
             }}",
            vec!["u64"; results].join(", "),
            vec!["word"; results].join(", "),
            outputs.join(", ")
        )
    };
    let unchanged = (0..results).map(|index| format!("v{index}")).collect::<Vec<_>>().join(", ");
    let [with, without] =
        [body, &format!("return {unchanged}")].map(|body| build(&program(body)).run().unwrap().1);
    with - without
}

#[test]
fn the_least_script_is_the_exit_alone() {
    let built = build("fn main() -> ! {\nb0:\n  exit 0\n}");
    assert_eq!(built.code(), "main:\nli a0, 0\nli a7, 93\necall");
    assert_eq!((built.output.elf.len(), built.run()), (130, Ok((0, 502))));
}

#[test]
fn a_wide_sum_takes_a_cycle_for_each_word() {
    let sum = "v6, v7 = add_carry v0, v3, 0
               v8, v9 = add_carry v1, v4, v7
               v10, v11 = add_carry v2, v5, v9
               check ne v11, 0 else 1
               return v6, v8, v10";
    assert_eq!(cycles(sum, 3), 3 + 3);
}

#[test]
fn a_wide_difference_fuses() {
    let difference = "v6, v7 = sub_borrow v3, v0, 0
                      v8, v9 = sub_borrow v1, v4, v7
                      check eq v9, 0 else 1
                      return v6, v8";
    // `sub` must not overwrite an operand to fuse, so one result is moved.
    assert_eq!(cycles(difference, 2), 2 + 3 + 1);
}

#[test]
fn a_carry_that_is_only_added_joins_both_additions() {
    let sum = "v6, v7 = add_carry v0, v2, 0\n v8, v9 = add_carry v1, v3, v7\n return v6, v8";
    assert_eq!(cycles(sum, 2), 2);
}

#[test]
fn both_halves_of_a_product_or_a_division_cost_one() {
    assert_eq!(cycles("v6, v7 = mul_wide v2, v3\n return v6, v7", 2), 5);
    assert_eq!(cycles("v6 = remu v2, v3\n v7 = divu v2, v3\n return v6, v7", 2), 32);
}

#[test]
fn constants_come_the_cheapest_way() {
    assert_eq!(cycles("return 0x12345678, v1", 2), 1);
    assert_eq!(cycles("return 0x100000000000001, 0x100000000000002", 2), 2 + 1);
    assert_eq!(cycles("return 0x6a09e667f3bcc908, v1", 2), 2);
}

#[test]
fn the_arguments_of_syscalls_are_set_once_and_before_the_loop() {
    let built = build(
        "fn main() -> ! {
           s0: [u8; 16] for amount
           s1: u64 for length
         b0:
           jump b1(0)
         b1(v0):
           store64 s1, 16
           v1 = syscall 2092(s0, s1, 0, v0, 0x100000000000001)
           branch eq v1, 0, b2, b3
         b2:
           v2 = add v0, 1
           jump b1(v2)
         b3:
           store64 s1, 16
           v3 = syscall 2081(s0, s1, 0, v0, 0x100000000000002, 3)
           check eq v3, 1 else 112
           exit 0
         }",
    );
    let expected = [
        "j .L16",
        ".L14:",
        "addi a3, a3, 1",
        ".L16:",
        "sd a6, 0(sp)",
        "addi a0, sp, 8",
        "ecall",
        "beq a0, zero, .L14",
        "sd a6, 0(sp)",
        "addi a7, a7, -11",
        "addi a0, sp, 8",
        "addi a4, a4, 1",
        "li a5, 3",
        "ecall",
    ];
    assert!(built.code().contains(&expected.join("\n")), "{}", built.code());
}

fn many_rejections(codes: &[u8], padding: usize) -> String {
    let mut text = "fn main() -> ! {\n s0: u64 for x\nb0:\n store64 s0, 1000\n".to_owned();
    for (index, code) in codes.iter().enumerate() {
        text += &"store64 s0, 1000\n".repeat(padding);
        text += &format!("v{index} = load64 s0\n check ne v{index}, {index} else {code}\n");
    }
    text + "exit 0\n}"
}

#[test]
fn each_stub_gives_its_own_code() {
    let codes = [109, 3, 127, 108, 50, 1, 114];
    for padding in [0, 60, 700] {
        let text = many_rejections(&codes, padding);
        assert_eq!(build(&text).run().unwrap().0, 0);
        for (index, &code) in codes.iter().enumerate() {
            let built = build(&text.replace("s0, 1000", &format!("s0, {index}")));
            assert_eq!(built.run().unwrap().0, code);
            assert!(!built.code().contains("over a jump"), "a stub is out of reach");
            assert!(!cellc_checker::check_structure(&built.output.elf).computed_exit_code);
        }
    }
}

#[test]
fn another_exit_code_costs_two_bytes() {
    let size = |codes: &[u8]| build(&many_rejections(codes, 0)).output.elf.len();
    assert_eq!(size(&[108, 109, 112, 114]), size(&[108; 4]) + 3 * 2);
}

#[test]
fn a_call_that_is_returned_is_a_jump() {
    let built = build(
        "fn g(x: u64) -> u64 {\nb0(v0):\n v1 = add v0, 1\n return v1\n}
         fn f(x: u64) -> u64 {\nb0(v0):\n v1 = shl v0, 1\n v2 = call g(v1)\n return v2\n}
         fn main() -> ! {\nb0:\n v0 = call f(3)\n check eq v0, 7 else 1\n exit 0\n}",
    );
    assert!(built.code().ends_with("f:\nslli a0, a0, 1\nj g"), "{}", built.code());
    assert_eq!(built.run().unwrap().0, 0);
}

#[test]
fn long_carry_chains_stay_within_a_trace() {
    for (op, result) in [("add_carry", "0"), ("sub_borrow", "-2")] {
        let mut text = "fn main() -> ! {\n s0: u64 for x\nb0:\n store64 s0, -1\n".to_owned();
        (0..28).for_each(|index| text += &format!("v{index} = load64 s0\n"));
        text += &format!("v100, v200 = {op} v0, 1, 0\n");
        for step in 1..28 {
            text += &format!(
                "v{}, v{} = {op} v{step}, v{}, v{}\n",
                100 + step,
                200 + step,
                99 + step,
                199 + step
            );
        }
        let built = build(&format!("{text} store64 s0, v227\n check ne v127, {result} else 1\n exit 0\n}}"));
        let expected = cellc_ir::interpret::run(&built.program, &crate::EmptyTransaction, 1000).unwrap();
        assert_eq!(built.run().map(|(code, _)| code), Ok(expected));
    }
}

#[test]
fn a_loop_with_nothing_in_it_still_runs() {
    let built = build("fn main() -> ! {\nb0:\n jump b1\nb1:\n jump b2\nb2:\n jump b1\n}");
    assert_eq!(built.run(), Err(ckb_vm::Error::CyclesExceeded));
}

#[test]
fn thousands_of_values_live_across_thousands_of_blocks() {
    let count = 2000;
    let mut text = "fn main() -> ! {\n s0: u64 for x\nb0:\n store64 s0, 3\n".to_owned();
    for index in 0..count {
        let (arm, join) = (2 * index + 1, 2 * index + 2);
        text += &format!("v{index} = load64 s0\n branch eq v{index}, 0, b{arm}, b{join}\n");
        text += &format!("b{arm}:\n store64 s0, 4\n jump b{join}\nb{join}:\n");
    }
    text += &format!("v{count} = add v0, 0\n");
    (1..count)
        .for_each(|index| text += &format!("v{} = add v{}, v{index}\n", count + index, count + index - 1));
    text += &format!("check eq v{}, {} else 1\n exit 0\n}}", 2 * count - 1, 3 * count);
    assert_eq!(build(&text).run().unwrap().0, 0);
    assert_eq!(generate(&text, &level(OptLevel::Os)).unwrap().run().unwrap().0, 0);
}
