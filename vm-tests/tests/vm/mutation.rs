//! An ELF that is changed, with the hash in its contract file brought up to date, is refused unless it
//! still behaves the same.

use cellc_driver::{Artifact, OptLevel, Options, SourceFile};
use cellc_vm_tests::MAX_CYCLES;
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::examples::{Example, MERGE, ROLL, SUDT, WIDE_SUM};

const MUTANTS: usize = 400;

/// Runs of bits that hold the opcode, the registers, and offsets or branch targets.
const FULL_FIELDS: [(u32, u32); 7] = [(2, 5), (12, 3), (7, 5), (15, 5), (20, 5), (25, 7), (20, 12)];
const COMPRESSED_FIELDS: [(u32, u32); 6] = [(13, 3), (10, 3), (7, 5), (7, 3), (2, 5), (2, 3)];

/// Where each instruction lies in the file, and its length. The examples have no constants among them.
fn instructions(elf: &[u8]) -> Vec<(usize, usize)> {
    let word = |at: usize| u64::from_le_bytes(elf[at..][..8].try_into().unwrap()) as usize;
    let segment = word(32);
    let (start, end) = (word(segment + 8), word(segment + 8) + word(segment + 32));
    let at = |at: usize| (at < end).then(|| (at, if elf[at] & 3 == 3 { 4 } else { 2 }));
    std::iter::successors(at(start), |&(start, length)| at(start + length)).collect()
}

fn mutate(elf: &[u8], (at, length): (usize, usize), random: &mut TestRng) -> Vec<u8> {
    let fields = if length == 4 { &FULL_FIELDS[..] } else { &COMPRESSED_FIELDS[..] };
    let (low, width) = fields[random.random_range(0..fields.len())];
    // One bit mostly gives another valid instruction, which is the harder case for the checker.
    let change: u32 =
        if random.random() { 1 << random.random_range(0..width) } else { random.random_range(1..1 << width) };
    let mut mutant = elf.to_vec();
    mutant[at..at + length]
        .iter_mut()
        .zip((change << low).to_le_bytes())
        .for_each(|(byte, change)| *byte ^= change);
    mutant
}

fn check(example: &Example) {
    let (source, cases) =
        (SourceFile { name: "example.cell".into(), text: example.source.into() }, (example.cases)());
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]);
    for level in [OptLevel::O0, OptLevel::Default] {
        let options = Options { level, ..Options::default() };
        let Artifact { elf, contract, report, .. } =
            cellc_driver::compile(&source, &mut |_| Err(String::new()), &options)
                .unwrap_or_else(|e| panic!("{e}"));
        let codes = |elf: &[u8]| -> Vec<_> {
            cases.iter().map(|case| case.group.run(elf, MAX_CYCLES).map(|exit| exit.code)).collect()
        };
        let (places, original) = (instructions(&elf), codes(&elf));
        let mut passed = 0;
        for _ in 0..MUTANTS {
            let place = places[random.random_range(0..places.len())];
            let mutant = mutate(&elf, place, &mut random);
            let verdict = cellc_checker::check(
                &mutant,
                &contract.replace(&report.data_hash, &cellc_checker::data_hash(&mutant)),
            );
            assert!(verdict.findings.iter().all(|finding| finding.rule != cellc_checker::Rule::DataHash));
            if verdict.passed() {
                passed += 1;
                let bytes = |elf: &[u8]| hex::encode(&elf[place.0..][..place.1]);
                let change = format!("{level}: {} to {} at byte {}", bytes(&elf), bytes(&mutant), place.0);
                assert!(codes(&mutant) == original, "{change} is passed, and behaves differently");
            }
        }
        assert!(passed < MUTANTS / 8, "{level}: {passed} mutants of {MUTANTS} are passed");
    }
}

#[test]
fn wide_sum() {
    check(&WIDE_SUM);
}

#[test]
fn merge() {
    check(&MERGE);
}

#[test]
fn roll() {
    check(&ROLL);
}

#[test]
fn sudt() {
    check(&SUDT);
}
