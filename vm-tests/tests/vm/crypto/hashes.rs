//! `std::hash` against ckb-hash and RustCrypto, and what it costs.

use cellc_driver::OptLevel;
use sha2::Digest;

use super::{Compiled, Vector, random_bytes, with_field};

/// The function's name, its type's, and the answer for a message.
type Function = (&'static str, &'static str, fn(&[u8]) -> Vec<u8>);

const BLAKE2B: Function = ("blake2b", "Blake2b", |message| ckb_hash::blake2b_256(message).into());
const SHA256: Function = ("sha256", "Sha256", |message| sha2::Sha256::digest(message).to_vec());
const KECCAK256: Function = ("keccak256", "Keccak256", |message| sha3::Keccak256::digest(message).to_vec());
const RIPEMD160: Function = ("ripemd160", "Ripemd160", |message| ripemd::Ripemd160::digest(message).to_vec());

/// A vector is the lengths of three parts, the message and its hash.
fn whole_and_in_parts((function, hasher, answer): Function) {
    let (size, bytes) = (answer(b"").len(), if function == "ripemd160" { "" } else { ".0" });
    let source = format!(
        r#"use std::hash::{{{function}, {hasher}}};
        lock test(witness vectors: &[u8]) {{
            let mut rest = vectors;
            while let Some(lengths) = rest.first_chunk::<6>() {{
                let mut hasher = {hasher}::new();
                let mut end = 6;
                for part in 0..3 {{
                    let length = u16::from_le_bytes([lengths[2 * part], lengths[2 * part + 1]]) as u64;
                    hasher.update(&rest[end..][..length]);
                    end += length;
                }}
                require hasher.finalize(){bytes} == rest[end..][..{size}], "in parts";
                require {function}(&rest[6..end]){bytes} == rest[end..][..{size}], "whole";
                rest = &rest[end + {size}..];
            }}
            require rest.is_empty();
        }}"#
    );
    let mut random = fastrand::Rng::with_seed(1);
    let edges = [0, 1, 55, 64, 127, 128, 129, 136, 272];
    let mut parts: Vec<[u16; 3]> = edges.iter().flat_map(|&a| edges.map(|b| [a, b, a % 2 * 64])).collect();
    parts.extend((0..=280).chain([5000]).map(|length| {
        let first = random.u16(..=length);
        let second = random.u16(..=length - first);
        [first, second, length - first - second]
    }));
    let vector = |lengths: &[u16; 3]| {
        let message = random_bytes(&mut random, lengths.iter().sum::<u16>().into());
        (
            format!("{lengths:?}"),
            [lengths.map(u16::to_le_bytes).as_flattened(), &message, &answer(&message)].concat(),
        )
    };
    let vectors: Vec<Vector> = parts.iter().map(vector).collect();
    for level in [OptLevel::O0, OptLevel::Default, OptLevel::Os] {
        let compiled = Compiled::at(level, &source);
        compiled.accepts_all(&vectors);
        if level == OptLevel::Default {
            assert_eq!(compiled.0.run(&with_field(&vectors[15].1)), Ok(0), "the interpreters agree");
        }
    }
}

#[test]
fn blake2b_is_ckbs() {
    whole_and_in_parts(BLAKE2B);
}

#[test]
fn sha256_is_rust_cryptos() {
    whole_and_in_parts(SHA256);
}

#[test]
fn keccak256_is_rust_cryptos() {
    whole_and_in_parts(KECCAK256);
}

#[test]
fn ripemd160_is_rust_cryptos() {
    whole_and_in_parts(RIPEMD160);
}

#[test]
fn blake2b_of_a_known_length_is_smaller_and_the_same() {
    let lock = |message: &str| {
        format!(
            "use std::hash::blake2b;
            lock test(witness hash: Hash, witness message: {message}) {{ require blake2b(&message) == hash; }}"
        )
    };
    let general = Compiled::new(&lock("&[u8]"));
    for length in [1, 33, 64, 128, 129, 256] {
        let known = Compiled::new(&lock(&format!("[u8; {length}]")));
        let message = random_bytes(&mut fastrand::Rng::with_seed(2), length);
        let group = with_field(&[BLAKE2B.2(&message), message].concat());
        let cycles = known.cycles(&group);
        assert!(length > 128 || cycles < general.cycles(&group), "{length} bytes take {cycles} cycles");
        assert!(length > 128 || known.elf().len() < general.elf().len());
    }
}

/// What each of 64 more blocks adds to a lock that hashes its witness, loading them included.
fn cycles_per_block((function, _, answer): Function, block: usize) -> u64 {
    let compiled = Compiled::new(&format!(
        "use std::hash::{function};
        lock test(witness hash: Hash, witness message: &[u8]) {{ require {function}(message) == hash; }}"
    ));
    let [few, many] = [2, 66].map(|blocks| {
        let message = vec![7; blocks * block];
        compiled.cycles(&with_field(&[answer(&message), message].concat()))
    });
    println!("{function}: {} cycles a block, {} bytes", (many - few) / 64, compiled.elf().len());
    (many - few) / 64
}

#[test]
fn a_further_block_is_cheap() {
    assert!(cycles_per_block(BLAKE2B, 128) <= 1700);
    assert!(cycles_per_block(SHA256, 64) <= 2600);
}

#[test]
fn a_further_short_keccak256_is_cheap() {
    let compiled = Compiled::new(
        "use std::hash::keccak256;
        lock test(witness last: Hash, witness count: u8) {
            let mut hash = Hash::from_bytes([0; 32]);
            for _ in 0..count { hash = keccak256(&hash.0); }
            require hash == last;
        }",
    );
    let [few, many] = [2, 66].map(|count| {
        let last = (0..count).fold(vec![0; 32], |hash, _| KECCAK256.2(&hash));
        compiled.cycles(&with_field(&[last, vec![count]].concat()))
    });
    println!("keccak256: {} cycles a message, {} bytes", (many - few) / 64, compiled.elf().len());
    assert!((many - few) / 64 <= 5000);
}
