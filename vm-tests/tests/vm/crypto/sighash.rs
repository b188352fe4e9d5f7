//! `tx.sighash_all()`, and the transactions that the locks' tests sign.

use cellc_ir::Failure;
use cellc_ir::tx::{Item, Transaction};
use cellc_runner::Group;
use cellc_runner::mock::{Builder, Cell, Script, witness_args};
use cellc_vm_tests::Subject;
use ckb_types::packed::WitnessArgs;
use ckb_types::prelude::Entity;

use super::{Compiled, random_bytes};
use crate::cases::{lock, own};
use crate::witnesses::variants;

/// A transaction with a lock group among others, all but the group's `lock` field.
#[derive(Clone, Debug)]
pub struct Scene {
    /// For each input, its `since` if it is the group's.
    pub inputs: Vec<Option<u64>>,
    /// That of the group's first input is the content of its `input_type`.
    pub witnesses: Vec<Vec<u8>>,
}

impl Scene {
    pub fn plain() -> Self {
        Self { inputs: vec![Some(0)], witnesses: vec![vec![]] }
    }

    /// `large` are the sizes that a witness may have beside the small ones.
    pub fn random(random: &mut fastrand::Rng, large: &[usize]) -> Self {
        let count = if random.u8(..8) == 0 { random.usize(10..70) } else { random.usize(1..10) };
        let mut inputs: Vec<_> = (0..count).map(|_| random.bool().then_some(0)).collect();
        inputs[random.usize(..count)] = Some(0);
        let first = inputs.iter().position(Option::is_some).unwrap();
        let witnesses =
            if random.bool() { random.usize(first + 1..=count) } else { count + random.usize(..4) };
        let witness = |_| match random.u8(..12) {
            0 if count < 10 => vec![random.u8(1..); large[random.usize(..large.len())]],
            0..4 => vec![],
            _ => {
                let length = random.usize(..300);
                random_bytes(random, length)
            }
        };
        Self { witnesses: (0..witnesses).map(witness).collect(), inputs }
    }

    pub fn first(&self) -> usize {
        self.inputs.iter().position(Option::is_some).unwrap()
    }

    pub fn witnesses_with(&self, field: &[u8]) -> Vec<Vec<u8>> {
        let (mut witnesses, first) = (self.witnesses.clone(), self.first());
        let input_type = Some(&witnesses[first][..]).filter(|bytes| !bytes.is_empty());
        witnesses[first] = witness_args([Some(field), input_type, None]);
        witnesses
    }

    /// The data of its one `dep` is no part of the transaction's hash.
    pub fn build(&self, script: &Script, witnesses: &[Vec<u8>], dep: &[u8]) -> Group {
        let mut tx = Builder::new().dep(Cell::new(&lock("")).data(dep)).output(Cell::new(&lock("payee")));
        for (index, since) in self.inputs.iter().enumerate() {
            tx = tx.input(
                since.map_or(Cell::new(&lock([index as u8 % 2])), |since| Cell::new(script).since(since)),
            );
        }
        let tx = witnesses.iter().enumerate().fold(tx, |tx, (index, witness)| tx.witness(index, witness));
        tx.build().group(format!("input.{}.lock", self.first()).parse().unwrap()).unwrap()
    }

    /// What is signed when the field is `blank`.
    pub fn message(&self, blank: &[u8]) -> [u8; 32] {
        let mut bytes = self.build(&own(""), &[], &[]).load(Item::TransactionHash, 0, 0).unwrap();
        for (index, witness) in self.witnesses_with(blank).iter().enumerate() {
            if self.inputs.get(index).is_none_or(Option::is_some) {
                bytes.extend((witness.len() as u64).to_le_bytes());
                bytes.extend(witness);
            }
        }
        ckb_hash::blake2b_256(bytes)
    }
}

/// The args are how much of the field is kept, and the digests without and with that part.
const DIGESTS: &str = r#"
    struct Kept { digest: SighashAllDigest, count: u64 }

    #[inline(never)]
    fn plain() -> SighashAllDigest { tx.sighash_all() }

    #[inline(never)]
    fn keeping(count: u64) -> Option<Kept> { Some(Kept { digest: tx.sighash_all_keeping(count), count }) }

    lock test(args count: u64, args without: Hash, args with: Hash) {
        let first = plain();
        let second = keeping(count).unwrap();
        let third = plain();
        require Hash::from_sighash_all(first) == without && third == first, "plain";
        require second.digest.0 == with.0 && second.count == count, "keeping";
    }"#;

/// Gives `message` each scene with a blank field.
pub fn check_digests(message: fn(&Scene, &[u8]) -> [u8; 32]) {
    let (compiled, mut random) = (Compiled::new(DIGESTS), fastrand::Rng::with_seed(1));
    // A witness is loaded 16,384 bytes at a time.
    let large = [16_383, 16_384, 16_385, 32_768, 200 << 10];
    for pass in 0..80 {
        let scene = Scene::random(&mut random, &large);
        let length = [0, 65, random.usize(..600), 16_364, 16_365, 40_000][pass % 6];
        let field = random_bytes(&mut random, length);
        let kept = [length, random.usize(..=length), length.min(16_364)][random.usize(..3)];
        let [without, with] =
            [0, kept].map(|kept| message(&scene, &[&field[..kept], &vec![0; length - kept]].concat()));
        let run = |kept: usize| {
            let script = own([&(kept as u64).to_le_bytes()[..], &without, &with].concat());
            scene.build(&script, &scene.witnesses_with(&field), &[])
        };
        assert_eq!(compiled.complaint(&run(kept)), None, "pass {pass}");
        assert_eq!(compiled.run(&run(length + 1)).code as u8, Failure::Witness.code());
    }
}

#[test]
fn digests_cover_the_groups_witnesses_and_those_of_no_input() {
    check_digests(Scene::message);
}

#[test]
fn digests_outlive_later_calls_under_every_setting() {
    let scene =
        Scene { inputs: vec![None, Some(0), Some(0)], witnesses: vec![vec![1], vec![], vec![2], vec![3]] };
    let args = [&1u64.to_le_bytes()[..], &scene.message(&[0, 0]), &scene.message(&[5, 0])].concat();
    let subject = Subject::new("test.cell", DIGESTS).unwrap();
    assert_eq!(subject.run(&scene.build(&own(args), &scene.witnesses_with(&[5, 6]), &[])), Ok(0));
}

#[test]
fn the_first_witness_must_be_valid_even_if_no_parameter_reads_it() {
    let compiled = Compiled::new("lock test() { require tx.sighash_all().0 != [0; 32]; }");
    for (name, bytes, _) in variants(0, &[7; 65]) {
        let has_field = WitnessArgs::from_slice(&bytes).is_ok_and(|args| args.lock().is_some());
        let code = compiled.run(&Scene::plain().build(&own(""), &[bytes], &[])).code as u8;
        assert_eq!(code, if has_field { 0 } else { Failure::Witness.code() }, "{name}");
    }
    assert_eq!(compiled.run(&Scene::plain().build(&own(""), &[], &[])).code as u8, Failure::Witness.code());
}
