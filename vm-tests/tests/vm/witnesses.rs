//! Strict `WitnessArgs`, for each of its fields, against CKB's own Molecule reader.

use cellc_ir::Failure;
use cellc_runner::mock::{Cell, witness_args};
use cellc_vm_tests::{ACCEPTED, Expected};
use ckb_types::packed::WitnessArgs;
use ckb_types::prelude::Entity;

use crate::cases::{among_strangers, case, check, own, typed};

/// Witnesses that have `value` in `field` with others of many sizes around it, and damaged ones.
/// With each comes whether it is valid and has `value` there; if not, it has no field of that size there.
pub fn variants(field: usize, value: &[u8]) -> Vec<(String, Vec<u8>, bool)> {
    let around = |sizes: [Option<usize>; 2], value: Option<&[u8]>| {
        let others = sizes.map(|size| size.map(|size| vec![0xee; size]));
        let mut fields: Vec<_> = others.iter().map(Option::as_deref).collect();
        fields.insert(field, value);
        witness_args([fields[0], fields[1], fields[2]])
    };
    let mut all = vec![("empty".to_owned(), vec![])];
    for other in [None, Some(&[][..]), Some(&value[1..]), Some(&[value, &[0]].concat())] {
        all.push((format!("a field of {:?} bytes", other.map(<[u8]>::len)), around([None; 2], other)));
    }
    // These cross the end of what a script loads first.
    let sizes = (96..=132).step_by(3).chain([0, 65, 200 << 10]).map(Some);
    for sizes in sizes.flat_map(|size| [[size, None], [None, size], [size, size]]) {
        all.push((format!("among {sizes:?}"), around(sizes, Some(value))));
    }
    for sizes in [[None, None], [Some(5), Some(0)], [Some(300), Some(300)]] {
        let valid = around(sizes, Some(value));
        let word = |at: usize| u32::from_le_bytes(valid[at..][..4].try_into().unwrap());
        let lengths = [4, 8, 12].map(|at| word(at) as usize).into_iter().filter(|&at| at < valid.len());
        for at in [0, 4, 8, 12].into_iter().chain(lengths) {
            for wrong in [word(at) + 1, word(at) + 4, word(at).wrapping_sub(2), 0, 16, 1 << 31, u32::MAX - 3]
            {
                let damaged = [&valid[..at], &wrong.to_le_bytes(), &valid[at + 4..]].concat();
                all.push((format!("among {sizes:?} with {wrong} at {at}"), damaged));
            }
        }
        for size in [3, 4, 15, 16, 19, valid.len() - 1, valid.len() + 1, valid.len() + 3] {
            let mut resized = valid.clone();
            resized.resize(size, 0);
            all.push((format!("among {sizes:?} resized to {size}"), resized.clone()));
            resized.splice(..size.min(4), (size as u32).to_le_bytes());
            all.push((format!("among {sizes:?} resized to {size}, and saying so"), resized));
        }
    }
    let holds = |bytes: &[u8]| {
        let Ok(args) = WitnessArgs::from_slice(bytes) else { return false };
        [args.lock(), args.input_type(), args.output_type()][field]
            .to_opt()
            .is_some_and(|own| own.raw_data() == value)
    };
    all.into_iter().map(|(name, bytes)| (name, bytes.clone(), holds(&bytes))).collect()
}

pub fn verdict(holds: bool) -> Expected {
    if holds { ACCEPTED } else { Failure::Witness.into() }
}

fn check_field(field: usize, entry: &str, inputs: &[Cell], outputs: &[Cell], selector: &str) {
    let source = format!("{entry} require x == 0x0807060504030201, \"other\"; }}");
    let tx = || among_strangers(inputs.to_vec(), outputs.to_vec());
    let cases = variants(field, &[1, 2, 3, 4, 5, 6, 7, 8]).into_iter();
    let cases =
        cases.map(|(name, bytes, holds)| case(name, tx().witness(1, bytes), selector, verdict(holds)));
    check(&source, cases.chain([case("no witness", tx(), selector, Failure::Witness)]));
}

#[test]
fn a_lock_reads_the_lock_field() {
    check_field(0, "lock open(witness x: u64) {", &[Cell::new(&own(""))], &[], "input.1.lock");
}

#[test]
fn an_action_reads_input_type() {
    let entry = "resource R { n: u8 }\naction burn(input _r: R, witness x: u64) {";
    check_field(1, entry, &[typed([0])], &[], "input.1.type");
}

#[test]
fn an_action_without_inputs_reads_output_type() {
    let entry = "resource R { n: u8 }\naction mint(output r: R, witness x: u64) {
        create r = R { n: any } with { lock: any, capacity: any };";
    check_field(2, entry, &[], &[typed([0])], "output.1.type");
}
