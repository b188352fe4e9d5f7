//! Source, the IR of its own functions, and what it computes.

use std::fmt::Write;

use super::agreed;
use crate::tree::Origin;

fn shown(source: &str) -> String {
    let (tree, program, verdict) = agreed(source);
    let mut text = format!("{}\n\n", source.trim());
    let is_own =
        |name: &str| tree.module.functions.values().any(|f| f.name == name && f.origin == Origin::User);
    for function in program.functions.values().filter(|f| f.name != "main" && is_own(&f.name)) {
        writeln!(text, "{}", program.display_function(function)).unwrap();
    }
    match verdict {
        Ok(bytes) => text + "returns " + &hex::encode(bytes),
        Err(code) => format!("{text}rejects with {code}"),
    }
}

macro_rules! snapshots {
    ($($name:ident: $source:literal)*) => {$(
        #[test]
        fn $name() {
            insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
                insta::assert_snapshot!(shown($source));
            });
        }
    )*};
}

snapshots! {
    results_are_built_in_place: "
struct Pair { a: [u8; 16], b: u64 }
fn make(b: u64) -> Pair { Pair { b, a: [0; 16] } }
fn forward(b: u64) -> Pair { if b == 0 { return make(1); } make(b) }
fn result() -> (Pair, Pair) {
    let mut first = forward(2);
    first = make(3);
    (first, forward(4))
}"

    only_observable_copies_stay: "
struct Pair { a: u64, b: u64 }
fn read(p: Pair) -> u64 { let same = p; same.a }
fn written(mut p: Pair) -> Pair { p.a += 1; p }
fn both(p: Pair, q: &mut Pair) { q.a = p.b; q.b = p.a; }
fn result() -> (Pair, u64) {
    let mut p = Pair { a: 1, b: 2 };
    let a = read(p);
    p = written(p);
    p = Pair { a: p.b + 5, b: p.a };
    both(p, &mut p);
    (p, a)
}"

    an_early_exit_keeps_the_old_value: "
fn pair(stop: bool) -> (u8, u8) {
    let mut pair = (1, 2);
    loop {
        pair = (3, if stop { break } else { 4 });
        break;
    }
    pair
}
fn result() -> [(u8, u8); 2] { [pair(true), pair(false)] }"

    conditions_are_branches_and_checks: "
fn test(a: u64, b: i8, c: bool) -> bool {
    require a > 0 && (b <= 3 || !c), \"no\";
    if a == 7 || b < 0 { reject \"never\"; }
    c && a != 2
}
fn result() -> bool { test(1, 4, false) || test(7, 0, true) }"

    patterns_test_only_what_they_must: "
enum Shape { Dot, Line(u8), Box { wide: u16, high: u16 } }
fn size(a: Shape, b: Option<u8>) -> u16 {
    match (a, b) {
        (Shape::Line(1..=3), None) => 1,
        (Shape::Line(n), None) | (Shape::Dot, Some(n)) => n as u16,
        (Shape::Box { wide, high }, _) if wide > high => wide,
        _ => 0,
    }
}
fn result() -> [u16; 3] {
    [size(Shape::Line(4), None), size(Shape::Dot, Some(5)), size(Shape::Box { wide: 6, high: 1 }, None)]
}"

    slices_check_each_bound_once: "
fn parts(s: &[u16], at: u64) -> (u64, u16, bool) {
    let tail = &s[at..];
    (tail.len(), tail[0], s[..at] == s[1..3])
}
fn result() -> (u64, u16, bool) { parts(&[5, 5, 5, 6], 2) }"

    views_hold_other_values_as_words: "
fn split(s: &[u8]) -> Option<([u8; 3], &[u8])> {
    if s.len() < 3 { None } else { Some(([s[0], s[1], s[2]], &s[3..])) }
}
fn result() -> ([u8; 3], u8) {
    let Some(mut both) = split(\"abcd\") else { reject \"short\" };
    both.0[1] = 0;
    (both.0, both.1[0])
}"

    loops_count_without_checks: "
fn sum(words: [u32; 3], last: u8) -> u32 {
    let mut total = 0;
    #[unroll]
    for word in words { total ^= word; }
    for i in 250..=last { if i == 251 { continue; } total ^= i as u32; }
    total
}
fn result() -> [u32; 6] { [sum([1, 2, 4], 255); 6] }"

    closures_are_inlined: "
fn both(f: impl Fn(u64) -> u64) -> u64 { f(1) ^ f(2) }
fn scaled(by: u64) -> u64 { both(|n| { if n == by { return 0; } n | by }) }
fn result() -> u64 { scaled(2) }"

    conversions_name_both_types: "
struct OrderId([u8; 32]);
fn wrap(bytes: [u8; 32]) -> OrderId { OrderId(bytes) }
fn unwrap(id: OrderId) -> [u8; 32] { id.0 }
fn result() -> bool { unwrap(wrap([7; 32]))[31] == 7 && wrap([1; 32]) != wrap([2; 32]) }"

    wide_division_checks_before_it_calls: "
fn divide(a: i128, b: i128, c: u128) -> (i128, u128) { (a / b, c % 8) }
fn result() -> (i128, u128) { divide(-7, 2, 13) }"

    a_borrowed_scalar_gets_a_slot: "
fn bump(n: &mut u8) { *n += 1; }
fn result() -> u8 { let mut n = 1; bump(&mut n); n }"
}
