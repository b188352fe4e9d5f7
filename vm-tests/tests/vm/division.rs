//! Division by constants, which becomes multiplication.

use cellc_runner::mock::{Builder, Cell};
use cellc_vm_tests::ACCEPTED;

use crate::cases::{case, check, own};

/// Reciprocals of 64 and of 65 bits, even divisors, and the ends of the range.
const DIVISORS: [u64; 14] = [
    2,
    3,
    5,
    7,
    10,
    14,
    641,
    10_000,
    1 << 20,
    (1 << 32) - 1,
    (1 << 32) + 1,
    (1 << 63) - 1,
    (1 << 63) + 1,
    !0,
];

#[test]
fn constant_divisors_give_what_the_machine_does() {
    let mut body = String::new();
    for by in DIVISORS {
        let mut compare = |x: &str, ty: &str| {
            let slow = format!("({by} ^ zero as {ty})");
            body += &format!("require {x} / {by} == {x} / {slow} && {x} % {by} == {x} % {slow};\n");
        };
        compare("x", "u64");
        compare("(x >> 24)", "u64");
        if i64::try_from(by).is_ok() {
            compare("x.truncate::<i64>()", "i64");
        }
    }
    let multiples = DIVISORS.map(|by| [by, !0 / by * by, (!0 >> 1) / by * by, ((!0 >> 24) / by * by) << 24]);
    let near = |x: u64| [x.wrapping_sub(1), x, x.wrapping_neg(), x.wrapping_neg().wrapping_add(1)];
    let dividends: std::collections::BTreeSet<_> =
        multiples.into_iter().flatten().chain([0, 1 << 63]).flat_map(near).collect();
    let args = dividends.iter().flat_map(|x| x.to_le_bytes());
    let lock = own([0].into_iter().chain(args).collect::<Vec<_>>());
    let source =
        format!("lock main(args zero: u8, args all: &[u64]) {{ for x in all {{ {body} }} accept; }}");
    check(&source, [case("all", Builder::new().input(Cell::new(&lock)), "input.0.lock", ACCEPTED)]);
}
