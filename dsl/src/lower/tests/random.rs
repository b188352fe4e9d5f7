//! Random programs in which nearly every operand is changed by something evaluated after it.

use proptest::prelude::*;
use proptest::sample::select;

use super::agreed;

const PRELUDE: &str = "
struct P { a: [u8; 2], b: [u8; 2] }
enum E { One(P), Two(u8, P) }
fn mix(p: P, q: P) -> P { P { a: [q.b[1], p.a[0] ^ q.a[1]], b: [p.b[1].wrapping_add(q.a[0]), p.a[1] ^ p.b[0]] } }
fn own(mut p: P) -> P { p.a[0] = p.b[1].wrapping_add(3); p }
fn poke(p: P, to: &mut P) -> P { to.a[1] = to.a[1].wrapping_add(5); to.b = p.a; mix(p, *to) }
fn peek(from: &P) -> P { P { a: from.b, b: from.a } }
fn twice(p: P, f: impl Fn(P) -> P) -> P { mix(f(p), mix(p, f(own(p)))) }
fn result() -> (P, P, P, [P; 2]) {
    let mut x = P { a: [1, 2], b: [3, 4] };
    let mut y = P { a: [5, 6], b: [7, 8] };
    let mut z = P { a: [9, 10], b: [11, 12] };
    let mut w = P { a: [13, 14], b: [15, 16] };
    let mut list = [own(x), own(y)];
    let known = &mut z;
    let either = if x.a[0] == 1 { &mut w } else { &mut *known };
";

const READ: [&str; 8] = ["x", "y", "z", "w", "(*known)", "(*either)", "list[0]", "list[(x.a[0] & 1) as u64]"];
const WRITTEN: [&str; 6] = ["x", "y", "(*known)", "(*either)", "list[0]", "list[(y.a[1] & 1) as u64]"];

/// In each, `$` is an expression of type `P` and `@` is a place that may be written.
const FORMS: [&str; 22] = [
    "mix($, $)",
    "own($)",
    "poke($, &mut @)",
    "peek(&@)",
    "(P { a: $.b, b: $.a })",
    "(P { b: $.a, ..$ })",
    "({ @ = $; $ })",
    "({ @.a = $.b; $ })",
    "({ @.b[1] ^= $.a[0]; $ })",
    "({ z.a[0] = $.b[0]; w.b[1] = 77; $ })",
    "({ let t = $; let u = $; mix(u, t) })",
    "({ let mut t = $; t.a = $.b; t })",
    "({ let (t, u) = ($, $); mix($, mix(t, u)) })",
    "(if $ == [$][0] { $ } else { $ })",
    "(if $.a[0] & 1 == 0 && $.b != $.a { $ } else { $ })",
    "(match ($, $) { (P { a: [1, _], b }, t) | (t, P { b, .. }) => mix($, P { b, ..t }) })",
    "(match (if $.b[0] > 6 { E::One($) } else { E::Two(1, $) }) { E::One(t) => mix($, t), E::Two(_, t) => t })",
    "twice($, |t| mix($, t))",
    "({ for t in list { @ = mix($, t); } $ })",
    "({ for _ in 0..2 { @ = P { a: $.b, b: if x.a[1] & 1 == 0 { break } else { $.a } }; } $ })",
    "({ for _ in 0..2 { @ = P { a: [2, 9], b: if y.a[0] > 4 { continue } else { $.a } }; } $ })",
    "[$, $][1]",
];

fn expression() -> impl Strategy<Value = String> {
    select(&READ[..]).prop_map(String::from).prop_recursive(3, 24, 3, |inner| {
        (select(&FORMS[..]), select(&WRITTEN[..]), proptest::collection::vec(inner, 5)).prop_map(
            |(form, place, operands)| {
                let form = form.replace('@', place);
                operands.iter().fold(form, |form, operand| form.replacen('$', operand, 1))
            },
        )
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_missing_copy_can_be_observed(
        steps in proptest::collection::vec((select(&WRITTEN[..]), expression()), 1..5),
    ) {
        let body: String = steps.iter().map(|(place, value)| format!("    {place} = {value};\n")).collect();
        let _ = agreed(&format!("{PRELUDE}{body}    (x, y, mix(z, w), list)\n}}"));
    }
}
