//! `u256`, long division and `mul_div`, held to a big-integer crate.

use cellc_ir::Failure;
use cellc_runner::mock::{Builder, Cell, witness_args};
use cellc_vm_tests::{ACCEPTED, Expected};
use num_bigint::{BigInt, Sign};

use crate::cases::{Case, case, check, own};

/// Limbs at their carry edges are what long division gets wrong.
fn number(random: &mut fastrand::Rng, bits: u32) -> BigInt {
    let edges = [0, 1, 1 << 31, u64::from(u32::MAX), 1 << 32, (1 << 63) - 1, 1 << 63, u64::MAX - 1, u64::MAX];
    let limbs =
        (0..4).map(|_| if random.bool() { edges[random.usize(..edges.len())] } else { random.u64(..) });
    let bytes: Vec<_> = limbs.flat_map(u64::to_le_bytes).collect();
    let whole = BigInt::from_bytes_le(Sign::Plus, &bytes) >> (256 - bits);
    if random.bool() { whole } else { whole >> random.u32(..bits) }
}

fn spend(numbers: &[&BigInt], bits: u32, expected: impl Into<Expected>) -> Case {
    let encode = |number: &&BigInt| {
        let mut bytes = number.to_signed_bytes_le();
        bytes.resize(bits as usize / 8, if number.sign() == Sign::Minus { 0xff } else { 0 });
        bytes
    };
    let field: Vec<_> = numbers.iter().flat_map(encode).collect();
    let tx = Builder::new().input(Cell::new(&own(""))).witness(0, witness_args([Some(&field), None, None]));
    case(format!("{numbers:?}"), tx, "input.0.lock", expected)
}

#[test]
fn u256_arithmetic_is_exact() {
    let source = r#"
        lock test(witness n: [u256; 9]) {
            let [a, b, sum, low, high, quotient, remainder, root, shifted] = n;
            require a.wrapping_add(b) == sum && sum.wrapping_sub(b) == a, "sum";
            require a.checked_add(b).is_none() == (sum < a), "carry";
            require a.widening_mul(b) == (low, high) && a.overflowing_mul(b) == (low, high != 0), "product";
            require a / b == quotient && a % b == remainder, "division";
            require a.isqrt() == root, "root";
            require a >> b.truncate::<u8>() == shifted, "shift";
            require u256::from_be_bytes(a.to_be_bytes()) == a && a.to_be_bytes()[0] as u256 == a >> 248, "bytes";
        }"#;
    let (mut random, modulus) = (fastrand::Rng::with_seed(1), BigInt::from(1) << 256);
    let cases = (0..24).map(|_| {
        let (a, b) = (number(&mut random, 256), number(&mut random, 256).max(1.into()));
        let (product, shift) = (&a * &b, b.to_bytes_le().1[0]);
        let results = [
            (&a + &b) % &modulus,
            &product % &modulus,
            product >> 256,
            &a / &b,
            &a % &b,
            a.sqrt(),
            &a >> shift,
        ];
        spend(&[&a, &b].into_iter().chain(&results).collect::<Vec<_>>(), 256, ACCEPTED)
    });
    check(source, cases);
}

#[test]
fn mul_div_is_exact_whether_it_divides_or_only_compares() {
    let source = r#"
        #[inline(never)]
        fn quotient(a: T, b: T, c: T) -> T { a.mul_div(b, c) }

        lock test(witness n: [T; 5]) {
            let [a, b, c, exact, near] = n;
            require exact == a.mul_div(b, c), "equal";
            require (a.mul_div(b, c) != near) == (exact != near), "unequal";
            require (a.mul_div(b, c) < near) == (exact < near), "less";
            require if near < a.mul_div(b, c) { near < exact } else { near >= exact }, "greater";
            require quotient(a, b, c) == exact, "value";
        }"#;
    let mut random = fastrand::Rng::with_seed(2);
    for (name, bits) in
        [("u8", 8u32), ("i32", 32), ("u64", 64), ("i64", 64), ("u128", 128), ("i128", 128), ("u256", 256)]
    {
        let least = if name.starts_with('i') { BigInt::from(-1) << (bits - 1) } else { BigInt::ZERO };
        let range = least.clone()..least + (BigInt::from(1) << bits);
        let cases = (0..20).map(|_| {
            let [a, b, c] = [(); 3].map(|()| number(&mut random, bits));
            let [a, b, c] =
                [a, b, c].map(|n| if range.contains(&n) { n } else { n - (BigInt::from(1) << bits) });
            let Some(truncated) = (&a * &b).checked_div(&c) else {
                return spend(&[&a, &b, &c, &a, &a], bits, Failure::DivisionByZero);
            };
            let is_below = (&a * &b % &c * &c).sign() == Sign::Minus;
            let exact = truncated - u8::from(is_below);
            let near =
                Some(&exact + random.i8(-1..=1)).filter(|near| range.contains(near)).unwrap_or(a.clone());
            let expected = if range.contains(&exact) { ACCEPTED } else { Failure::Overflow.into() };
            spend(&[&a, &b, &c, &exact, &near], bits, expected)
        });
        check(&format!("type T = {name};{source}"), cases.collect::<Vec<_>>());
    }
}
