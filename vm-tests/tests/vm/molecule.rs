//! Tables, vectors, options and unions, against the verifiers that `moleculec` wrote for CKB's own types.

use cellc_driver::{OptLevel, Options};
use cellc_ir::Failure;
use cellc_runner::mock::script;
use cellc_vm_tests::Subject;
use ckb_types::core::TransactionBuilder;
use ckb_types::packed::{self, CellDep, CellInput, CellOutput, PingMessageReader, TransactionReader};
use ckb_types::prelude::{Builder, Entity, Reader};
use fastrand::Rng;

use crate::cases::{table, with_field};

const TYPES: &str = "
    use std::ckb::{CellInput, OutPoint, Script};
    struct Dep { out_point: OutPoint, kind: u8 }
    table Output { capacity: u64, lock: Script, type_script: Option<Script> }
    table Raw {
        version: u32, deps: Vec<Dep>, headers: Vec<Hash>, inputs: Vec<CellInput>, outputs: Vec<Output>, data: Vec<Vec<u8>>,
    }
    table Whole { raw: Raw, witnesses: Vec<Vec<u8>> }
    table Nonce { nonce: u32 }
    enum Payload { Ping(Nonce), Pong(Nonce) }
    table Message { payload: Payload }";

fn damaged(mut bytes: Vec<u8>, random: &mut Rng) -> Vec<u8> {
    // Sizes, counts and offsets are small words, and matter most.
    let is_small = |&at: &usize| bytes[at + 2..at + 4] == [0, 0] && bytes[at] != 0;
    let word = random.choice((0..bytes.len() - 3).filter(is_small).collect::<Vec<_>>()).unwrap();
    let at = random.usize(..bytes.len());
    match random.u8(..8) {
        0 => {}
        1 => bytes.truncate(at),
        2 => bytes.insert(at, 0),
        3 => bytes[at] ^= 1 << random.u8(..8),
        4 => bytes[word + random.usize(..4)] = random.u8(..),
        _ => bytes[word] = bytes[word].wrapping_add_signed(*random.choice(&[-4, -1, 1, 4]).unwrap()),
    }
    bytes
}

/// `summary` gives `None` where the verifier refuses, and otherwise what `sum` must compute.
fn compare(
    ty: &str,
    sum: &str,
    make: impl Fn(&mut Rng) -> Vec<u8>,
    summary: impl Fn(&[u8]) -> Option<usize>,
) {
    let source =
        format!("{TYPES} lock test(args wanted: u64, witness it: {ty}) {{ require {sum} == wanted; }}");
    let settings = [OptLevel::O0, OptLevel::Default].map(|level| Options { level, ..Options::default() });
    let subject =
        Subject::under(settings.into(), "test.cell", &source).unwrap_or_else(|error| panic!("{error}"));
    let mut valid = 0;
    for seed in 0..600 {
        let random = &mut Rng::with_seed(seed);
        let bytes = damaged(make(random), random);
        let wanted = summary(&bytes);
        let code = subject.run(&with_field(&(wanted.unwrap_or(0) as u64).to_le_bytes(), &bytes));
        assert_eq!(code, Ok(wanted.map_or(Failure::Witness.code(), |_| 0)), "seed {seed}");
        valid += u32::from(wanted.is_some());
    }
    assert!((60..400).contains(&valid), "{valid} are valid");
}

#[test]
fn a_transaction_is_verified_and_read_as_molecule_does() {
    let make = |random: &mut Rng| {
        let bytes = |random: &mut Rng| vec![random.u8(..); random.usize(..5)];
        let mut tx = TransactionBuilder::default();
        for _ in 0..random.u8(..8) {
            let [lock, typed] = [(); 2].map(|()| script("code", bytes(random)));
            tx = match random.u8(..6) {
                0 => tx.cell_dep(CellDep::default()),
                1 => tx.header_dep([7; 32]),
                2 => tx.input(CellInput::new_cellbase_input(5)),
                3 => tx.witness(packed::Bytes::from(&bytes(random)[..])),
                _ => tx
                    .output(
                        CellOutput::new_builder().lock(lock).type_(random.bool().then_some(typed)).build(),
                    )
                    .output_data(packed::Bytes::from(&bytes(random)[..])),
            };
        }
        tx.build().data().as_slice().to_vec()
    };
    let sum = "it.raw.deps.len() + 3 * it.raw.headers.len() + 5 * it.raw.inputs.len()
        + it.raw.outputs.sum(|out| 7 * out.lock.args.len() + out.type_script.map_or(0, |t| 11 + t.args.len()))
        + it.raw.data.sum(|data| 13 * data.len()) + it.witnesses.sum(|witness| witness.sum(|byte| byte as u64))";
    compare("Whole", sum, make, |bytes| {
        let whole = TransactionReader::from_slice(bytes).ok()?;
        let raw = whole.raw();
        let scripts = |out: packed::CellOutputReader| {
            7 * out.lock().args().len() + out.type_().to_opt().map_or(0, |script| 11 + script.args().len())
        };
        let witnesses = whole
            .witnesses()
            .iter()
            .flat_map(|it| it.raw_data())
            .map(|&byte| usize::from(byte))
            .sum::<usize>();
        let counts = raw.cell_deps().len() + 3 * raw.header_deps().len() + 5 * raw.inputs().len();
        let data = raw.outputs_data().iter().map(|data| 13 * data.len()).sum::<usize>();
        Some(counts + raw.outputs().iter().map(scripts).sum::<usize>() + data + witnesses)
    });
}

#[test]
fn a_union_is_verified_and_read_as_molecule_does() {
    let make = |random: &mut Rng| {
        table(&[
            [random.u32(..2).to_le_bytes().into(), table(&[random.u32(..).to_le_bytes().into()])].concat()
        ])
    };
    let sum = "(match it.payload { Payload::Ping(it) => it.nonce as u64, Payload::Pong(it) => 2 * it.nonce as u64 })";
    compare("Message", sum, make, |bytes| {
        let payload = PingMessageReader::from_slice(bytes).ok()?.payload();
        let nonce = u32::from_le_bytes(*payload.as_slice().last_chunk()?);
        Some((nonce as usize) << payload.item_id())
    });
}
