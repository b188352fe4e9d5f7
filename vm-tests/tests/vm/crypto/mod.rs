//! Hashes, signatures and the locks that use them. These programs are large, so each is built once
//! and given many vectors.

mod arithmetic;
mod hashes;
mod locks;
mod sighash;
mod signatures;
mod wallet;

use cellc_driver::{OptLevel, Options};
use cellc_runner::{BLOCK_CYCLES, Exit, Group};
use cellc_vm_tests::Subject;
use num_bigint::BigUint;

/// A name, and the bytes that a script gets.
type Vector = (String, Vec<u8>);

/// A script under one setting.
struct Compiled(Subject);

impl Compiled {
    fn new(source: &str) -> Self {
        Self::at(OptLevel::Default, source)
    }

    fn at(level: OptLevel, source: &str) -> Self {
        let subject = Subject::under(vec![Options { level, ..Options::default() }], "test.cell", source);
        Self(subject.unwrap_or_else(|error| panic!("{error}")))
    }

    fn elf(&self) -> &[u8] {
        &self.0.builds[0].artifact.elf
    }

    /// In the VM alone.
    fn run(&self, group: &Group) -> Exit {
        group.run(self.elf(), BLOCK_CYCLES).unwrap()
    }

    /// The message of the rejection, if there is one.
    fn complaint(&self, group: &Group) -> Option<String> {
        let code = self.run(group).code as u8;
        (code != 0).then(|| self.0.script.message(code).unwrap().to_string())
    }

    #[track_caller]
    fn cycles(&self, group: &Group) -> u64 {
        let exit = self.run(group);
        assert_eq!(exit.code, 0);
        exit.cycles
    }

    /// For a lock that takes any number of vectors end to end, each with its answer last.
    #[track_caller]
    fn accepts_all(&self, vectors: &[Vector]) {
        let complaint = |field: &[u8]| self.complaint(&with_field(field));
        for batch in vectors.chunks(500) {
            if complaint(&batch.iter().flat_map(|(_, bytes)| bytes).copied().collect::<Vec<_>>()).is_some() {
                let alone = batch.iter().find_map(|(name, bytes)| Some((name, complaint(bytes)?)));
                panic!("a batch is rejected, and of its vectors {alone:?}");
            }
        }
        let mut wrong = vectors[0].1.clone();
        *wrong.last_mut().unwrap() ^= 1;
        assert!(complaint(&wrong).is_some(), "a wrong answer passes");
    }
}

fn with_field(field: &[u8]) -> Group {
    crate::cases::with_field(&[], field)
}

fn random_bytes(random: &mut fastrand::Rng, length: usize) -> Vec<u8> {
    (0..length).map(|_| random.u8(..)).collect()
}

fn order() -> BigUint {
    BigUint::from_bytes_be(&secp256k1::constants::CURVE_ORDER)
}

fn prime() -> BigUint {
    BigUint::from_bytes_be(&secp256k1::constants::FIELD_SIZE)
}

/// A cube root of 1 modulo the order. Which of the two the library uses makes no difference to a test
/// that also tries its square.
fn lambda() -> BigUint {
    BigUint::from(3u8).modpow(&(order() / 3u8), &order())
}

fn big_endian(number: &BigUint) -> [u8; 32] {
    let mut bytes = little_endian(number);
    bytes.reverse();
    bytes
}

fn little_endian(number: &BigUint) -> [u8; 32] {
    let mut bytes = number.to_bytes_le();
    assert!(bytes.len() <= 32);
    bytes.resize(32, 0);
    bytes.try_into().unwrap()
}
