//! `std::secp256k1` against libsecp256k1 and Wycheproof.

use std::sync::LazyLock;

use cellc_driver::OptLevel;
use num_bigint::BigUint;
use secp256k1::ecdsa::{RecoverableSignature, RecoveryId, Signature};
use secp256k1::{All, Keypair, Message, PublicKey, Secp256k1, SecretKey, XOnlyPublicKey, schnorr};
use sha2::{Digest, Sha256};
use wycheproof::TestResult;
use wycheproof::ecdsa::{TestName, TestSet};

use super::{Compiled, Vector, big_endian, lambda, order, prime, random_bytes, with_field};

pub static CURVE: LazyLock<Secp256k1<All>> = LazyLock::new(Secp256k1::new);

const SOURCE: &str = r#"
    use std::secp256k1::{PublicKey, try_recover_message, verify_message, verify_schnorr_message};

    struct Vector { form: u8, message: Hash, signature: [u8; 65], key: [u8; 65], holds: bool }

    lock test(witness vectors: &[Vector]) {
        for Vector { form, message, signature, key, holds } in vectors {
            let short = signature.first_chunk().unwrap();
            require holds == match form {
                0 => is_key(try_recover_message(message, signature), key),
                1 => PublicKey::from_uncompressed(key).is_some_and(|key| verify_message(message, short, key)),
                2 => verify_schnorr_message(message, short, key.first_chunk().unwrap()),
                3 => is_key(PublicKey::from_uncompressed(signature), key),
                _ => {
                    let bytes = signature.first_chunk().unwrap();
                    let found = PublicKey::from_compressed(bytes);
                    require found.is_none_or(|found| found.compressed() == bytes), "other bytes";
                    is_key(found, key)
                }
            }, "another verdict";
        }
        accept;
    }

    fn is_key(found: Option<PublicKey>, key: [u8; 65]) -> bool {
        require found.is_none_or(|found| found.uncompressed() == key), "another key";
        found.is_some()
    }"#;

static COMPILED: LazyLock<Compiled> = LazyLock::new(|| Compiled::new(SOURCE));

#[derive(Clone, Copy, Debug)]
enum Form {
    Recover,
    Verify,
    Schnorr,
    Uncompressed,
    Compressed,
}

fn vector(form: Form, message: [u8; 32], signature: &[u8], key: &[u8], holds: bool) -> Vector {
    let padded = |bytes: &[u8]| [bytes, &[0; 65][bytes.len()..]].concat();
    let bytes = [&[form as u8], &message[..], &padded(signature), &padded(key), &[holds.into()]].concat();
    (format!("{form:?} {}", hex::encode(&bytes[1..])), bytes)
}

fn finding(form: Form, message: [u8; 32], bytes: &[u8], key: Option<PublicKey>) -> Vector {
    vector(form, message, bytes, &key.map_or([0; 65], |key| key.serialize_uncompressed()), key.is_some())
}

/// Recovery with this id, and verification with the key that it gives, or else with any key.
fn recovery(message: [u8; 32], signature: &[u8], id: u8) -> [Vector; 2] {
    let recover = || {
        let signature = RecoverableSignature::from_compact(signature, RecoveryId::try_from(i32::from(id))?)?;
        CURVE.recover_ecdsa(&Message::from_digest(message), &signature)
    };
    let key = recover().ok();
    [
        finding(Form::Recover, message, &[signature, &[id]].concat(), key),
        verification(message, signature, key.unwrap_or_else(|| public(&1u8.into()))),
    ]
}

fn verification(message: [u8; 32], signature: &[u8], key: PublicKey) -> Vector {
    let holds = Signature::from_compact(signature).is_ok_and(|mut signature| {
        signature.normalize_s();
        CURVE.verify_ecdsa(&Message::from_digest(message), &signature, &key).is_ok()
    });
    vector(Form::Verify, message, signature, &key.serialize_uncompressed(), holds)
}

fn schnorr(message: [u8; 32], signature: &[u8], key: &[u8]) -> Vector {
    let verify = || {
        CURVE.verify_schnorr(
            &schnorr::Signature::from_slice(signature)?,
            &message,
            &XOnlyPublicKey::from_slice(key)?,
        )
    };
    vector(Form::Schnorr, message, signature, key, verify().is_ok())
}

fn public(secret: &BigUint) -> PublicKey {
    SecretKey::from_byte_array(&big_endian(secret)).unwrap().public_key(&CURVE)
}

pub fn random_secret(random: &mut fastrand::Rng) -> SecretKey {
    SecretKey::from_slice(&random_bytes(random, 32)).unwrap()
}

fn random_message(random: &mut fastrand::Rng) -> [u8; 32] {
    random_bytes(random, 32).try_into().unwrap()
}

pub fn sign(message: [u8; 32], secret: &SecretKey) -> Vec<u8> {
    let (id, bytes) =
        CURVE.sign_ecdsa_recoverable(&Message::from_digest(message), secret).serialize_compact();
    [&bytes[..], &[i32::from(id) as u8]].concat()
}

/// The ends of the ranges of a scalar and of a coordinate.
fn edges() -> Vec<[u8; 32]> {
    let ends =
        [2u8.into(), prime() - order(), order() / 2u8, order(), prime(), (BigUint::from(1u8) << 256) - 3u8];
    ends.iter().flat_map(|end| (0..5u8).map(move |step| big_endian(&(end + step - 2u8)))).collect()
}

/// Each form, right and with one bit changed.
fn ordinary(count: usize) -> Vec<Vector> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut vectors = vec![];
    for _ in 0..count {
        let (secret, message) = (random_secret(&mut random), random_message(&mut random));
        let (pair, key) = (Keypair::from_secret_key(&CURVE, &secret), secret.public_key(&CURVE));
        let (mut ecdsa, mut bip340) =
            (sign(message, &secret), CURVE.sign_schnorr_no_aux_rand(&message, &pair).to_byte_array());
        for _ in 0..2 {
            vectors.extend(recovery(message, &ecdsa[..64], ecdsa[64]));
            vectors.push(verification(message, &ecdsa[..64], key));
            vectors.push(schnorr(message, &bip340, &key.serialize()[1..]));
            ecdsa[random.usize(..64)] ^= 1 << random.u8(..8);
            bip340[random.usize(..64)] ^= 1 << random.u8(..8);
        }
    }
    vectors
}

#[test]
fn ordinary_signatures_get_libsecp256k1s_verdict() {
    COMPILED.accepts_all(&ordinary(50));
}

#[test]
fn the_other_levels_agree() {
    for level in [OptLevel::O0, OptLevel::Os] {
        Compiled::at(level, SOURCE).accepts_all(&ordinary(3));
    }
}

#[test]
fn scalars_at_the_ends_of_their_range_with_every_recovery_id() {
    let (usual, mut vectors) = ([0x35; 32], vec![]);
    let on_curve = public(&7u8.into()).x_only_public_key().0.serialize();
    for edge in edges() {
        for id in [0, 1, 2, 3, 4, 27, 255] {
            vectors.extend(recovery(usual, &[edge, usual].concat(), id));
        }
        vectors.extend(recovery(usual, &[on_curve, edge].concat(), 0));
        vectors.extend(recovery(edge, &[on_curve, usual].concat(), 1));
    }
    for id in 0..4 {
        let recovers =
            |(_, bytes): &Vector| bytes[0] == Form::Recover as u8 && bytes[97] == id && bytes[163] == 1;
        assert!(vectors.iter().any(recovers), "nothing is recovered with id {id}");
    }
    COMPILED.accepts_all(&vectors);
}

/// Recovery computes `a * G + b * R`. Where all three are made of a few small numbers, its partial sums
/// meet each other and infinity.
#[test]
fn sums_that_double_or_vanish_on_the_way() {
    let (n, mut vectors) = (order(), vec![]);
    let power = |bits: u32| BigUint::from(1u8) << bits;
    let sizes = [1u8.into(), 2u8.into(), 3u8.into(), lambda(), lambda().pow(2), power(127), power(128) - 1u8];
    let scalars: Vec<_> = sizes.iter().flat_map(|size| [size % &n, &n - size % &n]).collect();
    for nonce in &scalars[..8] {
        let point = public(nonce).serialize();
        let r = BigUint::from_bytes_be(&point[1..]);
        for b in &scalars {
            let same = b * nonce % &n;
            for a in [&n - &same, &same + 1u8, same, BigUint::ZERO, 1u8.into()] {
                let (message, s) = ((&n - a % &n) * &r % &n, b * &r % &n);
                let signature = [big_endian(&r), big_endian(&s)].concat();
                vectors.extend(recovery(big_endian(&message), &signature, point[0] & 1));
            }
        }
    }
    COMPILED.accepts_all(&vectors);
}

#[test]
fn wycheproof_ecdsa() {
    let mut vectors = vec![];
    for group in TestSet::load(TestName::EcdsaSecp256k1Sha256P1363).unwrap().test_groups {
        // The type of a signature rules the others out.
        for test in group.tests.iter().filter(|test| test.sig.len() == 64) {
            let message = Sha256::digest(&test.msg).into();
            vectors.push(vector(
                Form::Verify,
                message,
                &test.sig,
                &group.key.key,
                test.result == TestResult::Valid,
            ));
            vectors.extend((0..4).map(|id| recovery(message, &test.sig, id)[0].clone()));
        }
    }
    assert!(vectors.len() > 1000);
    COMPILED.accepts_all(&vectors);
}

#[test]
fn keys_off_the_curve_are_refused() {
    let mut vectors = vec![];
    for x in edges() {
        for prefix in 0..8 {
            let bytes = [&[prefix], &x[..]].concat();
            vectors.push(finding(Form::Compressed, [0; 32], &bytes, PublicKey::from_slice(&bytes).ok()));
        }
    }
    let mut uncompressed = |bytes: &[u8]| {
        // libsecp256k1 also reads the hybrid forms 6 and 7.
        let key = PublicKey::from_slice(bytes).ok().filter(|_| bytes[0] == 4);
        vectors.push(finding(Form::Uncompressed, [0; 32], bytes, key));
    };
    // This point's x is 1, which leaves room to add the prime to it.
    let point = PublicKey::from_slice(&[&[2], &big_endian(&1u8.into())[..]].concat())
        .unwrap()
        .serialize_uncompressed();
    (0..8).for_each(|prefix| uncompressed(&[&[prefix], &point[1..]].concat()));
    for edge in edges() {
        uncompressed(&[&[4], &edge[..], &point[33..]].concat());
        uncompressed(&[&point[..33], &edge[..]].concat());
        uncompressed(&[&[4], &edge[..], &edge[..]].concat());
    }
    COMPILED.accepts_all(&vectors);
}

#[test]
fn bip340_refuses_an_odd_or_infinite_nonce_and_numbers_out_of_range() {
    let (n, message) = (order(), [9; 32]);
    let x = |secret: &BigUint| public(secret).x_only_public_key().0.serialize();
    // The secret of the point with the same x and an even y.
    let even = |secret: BigUint| if public(&secret).serialize()[0] == 2 { secret } else { &n - secret };
    let (secret, nonce) = (even(1234u32.into()), even(5678u32.into()));
    let signed = |r: [u8; 32], nonce: &BigUint| {
        let tag = Sha256::digest("BIP0340/challenge").into();
        let challenge = BigUint::from_bytes_be(&Sha256::digest([tag, tag, r, x(&secret), message].concat()));
        [r, big_endian(&((nonce + challenge * &secret) % &n))].concat()
    };
    let valid = signed(x(&nonce), &nonce);
    let mut vectors = vec![schnorr(message, &valid, &x(&secret))];
    assert_eq!(vectors[0].1.last(), Some(&1));
    vectors.push(schnorr(message, &signed(x(&nonce), &(&n - &nonce)), &x(&secret)));
    for edge in edges() {
        vectors.push(schnorr(message, &signed(edge, &BigUint::ZERO), &x(&secret)));
        vectors.push(schnorr(message, &[&valid[..32], &edge].concat(), &x(&secret)));
        vectors.push(schnorr(message, &valid, &edge));
    }
    COMPILED.accepts_all(&vectors);
}

#[test]
fn bip340_takes_under_half_a_million_cycles() {
    let compiled = Compiled::new(
        "use std::secp256k1::verify_schnorr_message;
        lock test(witness message: Hash, witness signature: [u8; 64], witness key: [u8; 32]) {
            require verify_schnorr_message(message, signature, key);
        }",
    );
    let mut random = fastrand::Rng::with_seed(2);
    let cycles = (0..8).map(|_| {
        let (pair, message) = (random_secret(&mut random).keypair(&CURVE), random_message(&mut random));
        let signature = CURVE.sign_schnorr_no_aux_rand(&message, &pair).to_byte_array();
        compiled.cycles(&with_field(
            &[&message[..], &signature, &pair.x_only_public_key().0.serialize()].concat(),
        ))
    });
    let most = cycles.max().unwrap();
    println!("BIP340: at most {most} cycles, {} bytes", compiled.elf().len());
    assert!(most <= 500_000);
}
