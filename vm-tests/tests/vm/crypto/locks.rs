//! The example locks. Two are held to the binaries that are deployed on CKB.

use std::sync::LazyLock;

use cellc_runner::{Group, Transaction};
use cellc_vm_tests::MAX_CYCLES;
use num_bigint::BigUint;
use secp256k1::SecretKey;
use sha3::{Digest, Keccak256};

use super::sighash::Scene;
use super::signatures::{CURVE, random_secret, sign};
use super::{Compiled, big_endian, order};
use crate::cases::own;

pub static SIGHASH: LazyLock<Compiled> =
    LazyLock::new(|| Compiled::new(include_str!("../../../../examples/sighash.cell")));
pub static MULTISIG: LazyLock<Compiled> =
    LazyLock::new(|| Compiled::new(include_str!("../../../../examples/multisig.cell")));

pub fn blake160(bytes: &[u8]) -> [u8; 20] {
    *ckb_hash::blake2b_256(bytes).first_chunk().unwrap()
}

pub fn key_hash(secret: &SecretKey) -> [u8; 20] {
    blake160(&secret.public_key(&CURVE).serialize())
}

fn example(json: &str) -> Group {
    let transaction = Transaction::parse(json, &mut |_| unreachable!("an example is one file")).unwrap();
    transaction.group("input.0.lock".parse().unwrap()).unwrap()
}

fn deployed(name: &str) -> Vec<u8> {
    ckb_locks::BUNDLED_CELL.get(&format!("specs/cells/{name}")).unwrap().into()
}

/// A signed transaction.
struct Spend {
    scene: Scene,
    args: Vec<u8>,
    witnesses: Vec<Vec<u8>>,
}

impl Spend {
    /// The field is `prefix`, and a signature by each of the `signers`.
    fn new(scene: Scene, args: Vec<u8>, prefix: &[u8], signers: &[SecretKey]) -> Self {
        let message = scene.message(&[prefix, &vec![0; 65 * signers.len()]].concat());
        let signatures: Vec<_> = signers.iter().flat_map(|secret| sign(message, secret)).collect();
        Self { witnesses: scene.witnesses_with(&[prefix, &signatures].concat()), scene, args }
    }

    fn group(&self, dep: &[u8]) -> Group {
        self.scene.build(&own(&self.args), &self.witnesses, dep)
    }

    /// Some of these changes are harmless.
    fn damage(&mut self, random: &mut fastrand::Rng) {
        let (first, any) = (self.scene.first(), random.usize(..self.witnesses.len()));
        let field_end = u32::from_le_bytes(self.witnesses[first][8..12].try_into().unwrap()) as usize;
        let kind = random.u8(..10);
        let mut flip = |bytes: &mut [u8]| {
            let (at, bit) = (random.usize(..bytes.len().max(1)), random.u8(..8));
            bytes.get_mut(at).into_iter().for_each(|byte| *byte ^= 1 << bit);
        };
        match kind {
            0 => flip(&mut self.args),
            1 => self.args.push(0),
            2 => flip(&mut self.witnesses[any]),
            3 => flip(&mut self.witnesses[first][..20]),
            4 => flip(&mut self.witnesses[first][20..field_end]),
            5 => flip(&mut self.witnesses[first][field_end - 1..field_end]),
            6 => self.witnesses.push(vec![]),
            7 => self.witnesses.truncate(any),
            8 => self.scene.inputs.push(None),
            _ if field_end < 20 + 65 => {}
            _ => {
                let (id, s) = self.witnesses[first][field_end - 33..field_end].split_last_mut().unwrap();
                s.copy_from_slice(&big_endian(&(order() - BigUint::from_bytes_be(s))));
                *id ^= 1;
            }
        }
    }
}

fn compare(ours: &Compiled, name: &str, count: u64, spend: impl Fn(&mut fastrand::Rng, Scene) -> Spend) {
    let (theirs, table, mut accepted) = (deployed(name), deployed("secp256k1_data"), 0);
    for seed in 0..count {
        let random = &mut fastrand::Rng::with_seed(seed);
        // The deployed locks refuse a witness above 32 KiB.
        let scene = Scene::random(random, &[16_384, 30_000]);
        let mut spend = spend(random, scene);
        if random.bool() {
            spend.damage(random);
        }
        let group = spend.group(&table);
        let (complaint, exit) = (ours.complaint(&group), group.run(&theirs, MAX_CYCLES));
        let accepts = exit.as_ref().is_ok_and(|exit| exit.code == 0);
        assert_eq!(complaint.is_none(), accepts, "seed {seed}: ours says {complaint:?}, theirs {exit:?}");
        accepted += u64::from(accepts);
    }
    assert!(count / 5 < accepted && accepted < count * 4 / 5, "{accepted} of {count} are accepted");
}

#[test]
fn sighash_agrees_with_the_deployed_lock() {
    compare(&SIGHASH, "secp256k1_blake160_sighash_all", 60, |random, scene| {
        let secret = random_secret(random);
        Spend::new(scene, key_hash(&secret).into(), &[], &[secret])
    });
}

fn policy(header: [u8; 4], keys: &[SecretKey]) -> Vec<u8> {
    header.into_iter().chain(keys.iter().flat_map(key_hash)).collect()
}

/// The deployed lock compares relative epochs as integers, so they are not among these.
fn since(random: &mut fastrand::Rng, kind: u64, number: u64) -> u64 {
    let length = random.u64(1..5);
    kind << 56 | if kind == 0x20 { length << 40 | random.u64(..length) << 24 | number } else { number }
}

#[test]
fn multisig_agrees_with_the_deployed_lock() {
    compare(&MULTISIG, "secp256k1_blake160_multisig_all", 120, |random, mut scene| {
        let mut keys: Vec<_> = (0..random.usize(1..5)).map(|_| random_secret(random)).collect();
        keys.extend((random.u8(..4) == 0).then_some(keys[0]));
        let needed = random.usize(1..=keys.len());
        let mut header = [0, random.usize(..=needed), needed, keys.len()].map(|count| count as u8);
        let mut signers = keys.clone();
        random.shuffle(&mut signers[header[1].into()..]);
        signers.truncate(needed);
        random.shuffle(&mut signers);
        match random.u8(..16) {
            0 => header[random.usize(..4)] = random.u8(..5),
            1 => signers[0] = random_secret(random),
            2 | 3 => signers[0] = keys[random.usize(..keys.len())],
            4 => signers.truncate(needed - 1),
            _ => {}
        }
        let policy = policy(header, &keys);
        let mut args = blake160(&policy).to_vec();
        if random.bool() {
            let kind = [0x00, 0x20, 0x20, 0x40, 0x61, 0x80, 0xc0][random.usize(..7)];
            args.extend(since(random, kind, 5).to_le_bytes());
            scene.inputs.iter_mut().flatten().for_each(|own| *own = since(random, kind, 6));
            let (kind, number) = (if random.u8(..6) == 0 { kind ^ 0x40 } else { kind }, random.u64(4..7));
            *scene.inputs.iter_mut().flatten().last().unwrap() = since(random, kind, number);
        }
        Spend::new(scene, args, &policy, &signers)
    });
}

#[test]
fn multisig_orders_relative_epochs_as_fractions() {
    let secret = random_secret(&mut fastrand::Rng::with_seed(1));
    let policy = policy([0, 0, 1, 1], &[secret]);
    let epoch = |index: u64, length: u64| 0xa0 << 56 | length << 40 | index << 24 | 3;
    for (since, complaint) in [(epoch(1, 2), None), (epoch(4, 9), Some("too early"))] {
        let args = [&blake160(&policy)[..], &epoch(2, 4).to_le_bytes()].concat();
        let spend =
            Spend::new(Scene { inputs: vec![Some(since)], ..Scene::plain() }, args, &policy, &[secret]);
        assert_eq!(MULTISIG.complaint(&spend.group(&[])).as_deref(), complaint);
    }
}

#[test]
fn sighash_is_cheap_and_every_stage_agrees() {
    let group = example(include_str!("../../../../examples/sighash.tx.json"));
    assert_eq!(SIGHASH.0.run(&group), Ok(0));
    assert!(SIGHASH.elf().len() <= 40_000);
    let mut random = fastrand::Rng::with_seed(1);
    for secret in [(); 20].map(|()| random_secret(&mut random)) {
        let spend = Spend::new(Scene::plain(), key_hash(&secret).into(), &[], &[secret]);
        assert!(SIGHASH.cycles(&spend.group(&[])) <= 450_000);
    }
}

#[test]
fn two_of_three_take_under_a_million_cycles() {
    assert!(MULTISIG.cycles(&example(include_str!("../../../../examples/multisig.tx.json"))) <= 1_000_000);
}

#[test]
fn an_ethereum_account_opens_its_lock_with_personal_sign() {
    let compiled = Compiled::new(include_str!("../../../../examples/ethereum.cell"));
    assert_eq!(compiled.complaint(&example(include_str!("../../../../examples/ethereum.tx.json"))), None);
    let mut random = fastrand::Rng::with_seed(1);
    let (secret, other) = (random_secret(&mut random), random_secret(&mut random));
    let address = &Keccak256::digest(&secret.public_key(&CURVE).serialize_uncompressed()[1..])[12..];
    let prefix = &b"\x19Ethereum Signed Message:\n32"[..];
    for (signer, prefix, offset, complaint) in [
        (secret, prefix, 27, None),
        (secret, prefix, 0, None),
        (secret, prefix, 35, Some("invalid signature")),
        (secret, &[], 27, Some("wrong signer")),
        (other, prefix, 27, Some("wrong signer")),
    ] {
        let scene = Scene::random(&mut random, &[100_000]);
        let mut signature =
            sign(Keccak256::digest([prefix, &scene.message(&[0; 65])].concat()).into(), &signer);
        signature[64] += offset;
        let group = scene.build(&own(address), &scene.witnesses_with(&signature), &[]);
        assert_eq!(compiled.complaint(&group).as_deref(), complaint);
    }
}

#[test]
fn the_forms_for_a_digest_are_those_for_its_hash() {
    let compiled = Compiled::new(
        r#"use std::secp256k1::{try_recover, verify, verify_schnorr};
        lock test(args x: [u8; 32], witness field: [u8; 129]) {
            let digest = tx.sighash_all();
            let Some(key) = try_recover(digest, field.first_chunk().unwrap()) else { reject "no key"; };
            require key.x_only() == x && verify(digest, field.first_chunk().unwrap(), key), "ECDSA";
            require verify_schnorr(digest, field[65..].first_chunk().unwrap(), x), "BIP340";
        }"#,
    );
    let (scene, secret) = (Scene::plain(), random_secret(&mut fastrand::Rng::with_seed(1)));
    let message = scene.message(&[0; 129]);
    let bip340 = CURVE.sign_schnorr_no_aux_rand(&message, &secret.keypair(&CURVE)).to_byte_array();
    for (at, change, complaint) in
        [(0, 0, None), (64, 4, Some("no key")), (40, 1, Some("ECDSA")), (128, 1, Some("BIP340"))]
    {
        let mut field = [&sign(message, &secret)[..], &bip340].concat();
        field[at] ^= change;
        let script = own(secret.x_only_public_key(&CURVE).0.serialize());
        assert_eq!(
            compiled.complaint(&scene.build(&script, &scene.witnesses_with(&field), &[])).as_deref(),
            complaint
        );
    }
}
