//! The curve's two fields against a big-integer crate. Their modules are private, so the tests compile
//! the same text as part of an ordinary script.

use num_bigint::BigUint;

use super::{Compiled, Vector, lambda, little_endian, order, prime};

fn with_library(lock: &str) -> Compiled {
    let modules = [
        include_str!("../../../../dsl/std/secp256k1_limbs.cell"),
        include_str!("../../../../dsl/std/secp256k1_inverse.cell"),
        include_str!("../../../../dsl/std/secp256k1_field.cell"),
        include_str!("../../../../dsl/std/secp256k1_scalar.cell"),
    ];
    let lines = modules.into_iter().flat_map(str::lines).filter(|line| !line.starts_with("use "));
    Compiled::new(&(lines.collect::<Vec<_>>().join("\n") + lock))
}

/// Numbers below `modulus`: near its ends, or with limbs at their carry edges, or random.
fn number(random: &mut fastrand::Rng, modulus: &BigUint) -> BigUint {
    const GAP: u64 = (1 << 32) + 977;
    let edges = [0, 1, GAP - 1, GAP, (1 << 62) - 1, (1 << 63) - 1, 1 << 63, GAP.wrapping_neg(), !1, !0, !0];
    let kind = random.u8(..8);
    let mut limb =
        || if kind > 1 && random.u8(..4) > 0 { edges[random.usize(..edges.len())] } else { random.u64(..) };
    let limbs = BigUint::from_bytes_le([(); 4].map(|()| limb().to_le_bytes()).as_flattened());
    match kind {
        2 => random.u8(..3).into(),
        3 => modulus - 1u8 - random.u8(..3),
        4 => (BigUint::from(1u8) << random.u8(..)) % modulus,
        _ => limbs % modulus,
    }
}

/// Two factors. Half of the products are themselves at an edge, which is where a reduction carries.
fn pair(random: &mut fastrand::Rng, modulus: &BigUint) -> (BigUint, BigUint) {
    let (a, b) = (number(random, modulus), number(random, modulus));
    let b = if random.bool() { b * a.modinv(modulus).unwrap_or_default() % modulus } else { b };
    (a, b)
}

fn vector(numbers: &[BigUint]) -> Vector {
    (format!("{:x} and {:x}", numbers[0], numbers[1]), numbers.iter().flat_map(little_endian).collect())
}

#[test]
fn the_field_is_exact() {
    let compiled = with_library(
        r#"
        lock test(witness vectors: &[[u256; 8]]) {
            for [a, b, sum, difference, half, product, square, inverse] in vectors {
                let (a, b) = (Field(a), Field(b));
                require a.add(b).0 == sum, "sum";
                require a.sub(b).0 == difference && b.sub(a).neg().0 == difference, "difference";
                require a.half().0 == half, "half";
                require a.mul(b).0 == product, "product";
                require a.square().0 == square, "square";
                require a.inverse().0 == inverse, "inverse";
                // -1 has no root, so nor has the negative of any other square.
                require Field(square).root().is_some_and(|root| root == a || root == a.neg()), "root";
                require Field(square).neg().root().is_some() == (square == 0), "no root";
            }
            accept;
        }"#,
    );
    let (mut random, p) = (fastrand::Rng::with_seed(1), prime());
    let vectors = (0..1500).map(|_| {
        let (a, b) = pair(&mut random, &p);
        let half = if a.bit(0) { &a + &p } else { a.clone() } >> 1;
        let results = [&a + &b, &a + &p - &b, half, &a * &b, &a * &a, a.modinv(&p).unwrap_or_default()];
        vector(&[&[a, b], &results.map(|result| result % &p)[..]].concat())
    });
    compiled.accepts_all(&vectors.collect::<Vec<_>>());
}

/// Products of random numbers take the reduction's rare carries once in 2^31 times, so it gets eight
/// words of the test's own choice.
#[test]
fn any_eight_words_are_reduced() {
    let compiled = with_library(
        "
        struct Vector { words: [u64; 8], remainder: u256 }
        lock test(witness vectors: &[Vector]) {
            require vectors.all(|vector| reduce(vector.words).0 == vector.remainder);
        }",
    );
    let (mut random, all) = (fastrand::Rng::with_seed(2), BigUint::from(1u8) << 256);
    let vectors = (0..4000).map(|_| {
        let [low, high] = [(); 2].map(|()| number(&mut random, &all));
        let remainder = (&low + &high * &all) % prime();
        vector(&[low, high, remainder])
    });
    compiled.accepts_all(&vectors.collect::<Vec<_>>());
}

#[test]
fn scalars_are_exact_and_split_into_short_halves() {
    let (mut random, n) = (fastrand::Rng::with_seed(3), order());
    let compiled = with_library(
        r#"
        const LAMBDA: Scalar = Scalar(0x5363ad4cc05c30e0a5261c028812645a122e22ea20816678df02967c1b23bd72);

        fn from_half(half: u256) -> Scalar {
            require half.min(half.wrapping_neg()) < (1 << 128) / 10 * 7, "a long half";
            Scalar(if half >> 255 == 1 { half.wrapping_add(ORDER) } else { half })
        }

        lock test(witness vectors: &[[u256; 5]]) {
            for [a, b, product, negative, inverse] in vectors {
                let (a, b) = (Scalar(a), Scalar(b));
                require a.mul(b).0 == product, "product";
                require a.neg().0 == negative, "negative";
                require a.inverse().0 == inverse, "inverse";
                let [first, second] = a.split();
                let (sum, carry) = from_half(first).0.overflowing_add(from_half(second).mul(LAMBDA).0);
                require a == if carry { Scalar(sum.wrapping_sub(ORDER)) } else { Scalar::reduced(sum) }, "split";
            }
            accept;
        }"#,
    );
    let mut pairs: Vec<_> = (0..1500).map(|_| pair(&mut random, &n)).collect();
    // The halves are longest where rounding could go either way.
    for root in [lambda(), lambda().pow(2)] {
        let halves = (0..16u8).map(|step| (&root * (step / 4) + step % 4) * (&n / 2u8 + 1u8) % &n);
        pairs.extend(halves.map(|a| (a, &root % &n)));
    }
    let vectors = pairs.into_iter().map(|(a, b)| {
        let results = [&a * &b % &n, (&n - &a) % &n, a.modinv(&n).unwrap_or_default()];
        vector(&[&[a, b], &results[..]].concat())
    });
    compiled.accepts_all(&vectors.collect::<Vec<_>>());
}
