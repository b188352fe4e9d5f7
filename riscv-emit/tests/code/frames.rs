//! What the frame planner makes of slots, spills and stack words.

use cellc_ir::{Opt, Options};
use cellc_riscv_emit::Error;

use crate::{build, generate};

/// An entry with two slots of 16 bytes, and a function that gives its pointer back.
fn with_two_slots(body: &str) -> String {
    format!(
        "fn same(p: &mut u128) -> &mut u128 {{\nb0(v0: ptr):\n return v0\n}}
         fn main() -> ! {{\n s0: u128 for first\n s1: u128 for second\nb0:\n{body}\n exit 0\n}}"
    )
}

fn shares(body: &str) -> bool {
    let built = build(&with_two_slots(body));
    assert_eq!(built.run().unwrap().0, 0);
    built.frames().contains("shared by")
}

#[test]
fn slots_with_disjoint_lives_share_unless_that_is_off() {
    let text = with_two_slots("store64 s0, 1\n v0 = load64 s0\n store64 s1, v0");
    assert!(build(&text).frames().ends_with(
        "main: frame of 16 bytes\n  sp+0            16 bytes  shared by first: u128 (s0); second: u128 (s1)\n"
    ));
    let options = Options { no_opt: [Opt::SharedStorage].into(), ..Options::default() };
    assert!(generate(&text, &options).unwrap().frames().contains("main: frame of 32 bytes"));
}

#[test]
fn a_slot_lives_as_long_as_a_pointer_into_it_is_used() {
    let then = "store64 s1, 2\n v2 = load64 v1\n check eq v2, 1 else 1";
    assert!(!shares(&format!("store64 s0, 1\n v1: ptr = call same(s0)\n {then}")));
    assert!(!shares(&format!(
        "store64 s0, 1\n store64 s0+8, 0\n v0 = load64 s0+8\n v1: ptr = offset s0, v0\n {then}"
    )));
    assert!(!shares(&format!(
        "store64 s0, 1\n v0 = load64 s0\n branch eq v0, 0, b1(s0+8), b1(s0)\nb1(v1: ptr):\n {then}"
    )));
}

#[test]
fn in_a_loop_only_slots_that_each_turn_writes_whole_share() {
    let turn = |first: &str| {
        format!(
            "jump b1(0)\nb1(v0):\n {first}\n v1 = load64 s0\n store64 s1, v1\n store64 s1+8, 0
             v2 = add v0, 1\n branch ltu v2, 3, b1(v2), b2\nb2:"
        )
    };
    assert!(shares(&turn("store64 s0+8, v0\n store64 s0, v0")));
    assert!(!shares(&turn("store64 s0, v0")));
}

#[test]
fn a_caller_keeps_values_and_its_return_address_in_registers_that_the_callee_spares() {
    let built = build(
        "fn g(x: u64) -> u64 {\nb0(v0):\n v1 = add v0, 1\n return v1\n}
         fn f(x: u64, y: u64) -> u64 {\nb0(v0, v1):\n v2 = call g(v0)\n v3 = add v2, v1\n return v3\n}
         fn main() -> ! {\nb0:\n v0 = call f(3, 4)\n check eq v0, 8 else 1\n exit 0\n}",
    );
    assert!(built.frames().contains("f: no frame\n  parameter x: u64 = a0\n  parameter y: u64 = a1\n"));
    assert_eq!(built.run().unwrap().0, 0);
}

#[test]
fn a_frame_too_large_is_an_error_or_the_checkers_finding() {
    let text = |size: u32| {
        format!("fn main() -> ! {{\n s0: [u8; {size}] for huge\nb0:\n store64 s0+8, 1\n exit 0\n}}")
    };
    assert!(generate(&text(5 << 20), &Options::default()).unwrap().findings().contains("StackOverflow"));
    let error = generate(&text(u32::MAX), &Options::default()).err();
    assert_eq!(error, Some(Error::FrameTooLarge { function: "main".into(), bytes: 1 << 32 }));
}
