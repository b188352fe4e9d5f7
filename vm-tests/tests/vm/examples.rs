//! The examples, on transactions that they must accept and ones that they must reject.

use cellc_ir::Failure;
use cellc_runner::mock::{Builder, Cell, script_hash, witness_args};
use cellc_vm_tests::{ACCEPTED, Expected};

use crate::cases::{Case, among_strangers, case, check, first_cell, lock, own, typed};
use crate::contracts;
use crate::witnesses::{variants, verdict};

pub struct Example {
    pub source: &'static str,
    pub cases: fn() -> Vec<Case>,
}

/// Lists each example that has cases, and makes a test of it.
macro_rules! examples {
    ($($name:ident: $cases:expr),* $(,)?) => {
        pub const EXAMPLES: &[Example] = &[$(Example { source: source!($name), cases: $cases }),*];

        mod pass_their_cases {
            use super::*;

            $(#[test]
            fn $name() {
                check(source!($name), $cases());
            })*
        }
    };
}

macro_rules! source {
    ($name:ident) => {
        include_str!(concat!("../../../examples/", stringify!($name), ".cell"))
    };
}

examples! {
    amm: crate::examples::amm,
    dao: crate::dao::cases,
    htlc: contracts::htlc,
    limit_order: contracts::limit_order,
    merge: crate::examples::merge,
    merkle: contracts::merkle,
    nft: contracts::nft,
    roll: crate::examples::roll,
    sudt: crate::examples::sudt,
    type_id: contracts::type_id,
    vesting: contracts::vesting,
    wide_sum: crate::examples::wide_sum,
}

fn wide_sum() -> Vec<Case> {
    const LIMB: u128 = u64::MAX as u128;
    let field = |amounts: [u128; 6]| amounts.map(u128::to_le_bytes).concat();
    let with = |name: &str, args: &[u8], witness: Vec<u8>, expected: Expected| {
        let tx = among_strangers([Cell::new(&own(args)), Cell::new(&own(args))], []).witness(1, witness);
        case(name, tx, "input.1.lock", expected)
    };
    let sum = |name: &str, amounts, expected| {
        with(name, b"", witness_args([Some(&field(amounts)), None, None]), expected)
    };
    let plain = field([1, 2, 3, 4, 5, 15]);
    let mut cases = vec![
        sum("zero", [0; 6], ACCEPTED),
        sum("carries", [LIMB, LIMB, LIMB, LIMB, LIMB, 5 * LIMB], ACCEPTED),
        sum("upper limbs", [1 << 64, 2 << 64, 4 << 64, 8 << 64, 16 << 64, 31 << 64], ACCEPTED),
        sum("the maximum", [u128::MAX - 4, 1, 1, 1, 1, u128::MAX], ACCEPTED),
        sum("wrong below", [1, 2, 3, 4, 5, 14], "wrong sum".into()),
        sum("wrong above", [1, 2, 3, 4, 5, 15 + (1 << 64)], "wrong sum".into()),
        with("long args", &[7; 100_000], witness_args([Some(&plain), None, None]), ACCEPTED),
    ];
    for term in 1..5 {
        let mut amounts = [u128::MAX, 0, 0, 0, 0, 0];
        amounts[term] = 1;
        cases.push(sum(&format!("overflow at term {term}"), amounts, Failure::Overflow.into()));
    }
    cases.extend(
        variants(0, &plain).into_iter().map(|(name, bytes, holds)| with(&name, b"", bytes, verdict(holds))),
    );
    cases
}

fn merge() -> Vec<Case> {
    let recipient = script_hash(&lock("holder"));
    let naming = |recipient: &[u8]| witness_args([None, Some(recipient), None]);
    let tokens =
        |amounts: &[u64]| amounts.iter().map(|amount| typed(amount.to_le_bytes())).collect::<Vec<_>>();
    let with = |name: &str, inputs: Vec<Cell>, outputs, witness: Vec<u8>, expected: Expected| {
        let selector = first_cell(inputs.len());
        case(name, among_strangers(inputs, outputs).witness(1, witness), selector, expected)
    };
    let cells =
        |name: &str, inputs, outputs, expected| with(name, inputs, outputs, naming(&recipient), expected);
    let amounts = |name: &str, inputs: &[u64], outputs: &[u64], expected| {
        cells(name, tokens(inputs), tokens(outputs), expected)
    };
    let witness =
        |name: &str, witness, expected| with(name, tokens(&[1, 2]), tokens(&[3]), witness, expected);
    let mut cases = vec![
        amounts("the maximum", &[u64::MAX - 1, 1], &[u64::MAX], ACCEPTED),
        cells("other capacity", tokens(&[1, 2]), vec![typed(3u64.to_le_bytes()).capacity(1)], ACCEPTED),
        amounts("first empty", &[0, 2], &[2], "empty token".into()),
        amounts("second empty", &[2, 0], &[2], "empty token".into()),
        amounts("overflow", &[u64::MAX, 2], &[1], Failure::Overflow.into()),
        amounts("inflation", &[1, 2], &[4], Failure::OutputData.into()),
        amounts("inflation in the top bit", &[1, 2], &[3 + (1 << 63)], Failure::OutputData.into()),
    ];
    for (inputs, outputs) in [(0, 1), (1, 1), (3, 1), (2, 0), (2, 2)] {
        let name = format!("{inputs} to {outputs}");
        cases.push(amounts(&name, &vec![1; inputs], &vec![2; outputs], Failure::Shape.into()));
    }
    for (cell, size) in (0..3).flat_map(|cell| [0, 7, 9].map(|size| (cell, size))) {
        let mut all = tokens(&[1, 1, 2]);
        all[cell] = typed(vec![1; size]);
        let name = format!("{size} bytes in cell {cell}");
        cases.push(cells(&name, all[..2].into(), all[2..].into(), Failure::CellData.into()));
    }
    for at in [0, 15, 16, 31] {
        let mut other = recipient;
        other[at] ^= 1;
        cases.push(witness(
            &format!("recipient differs at {at}"),
            naming(&other),
            Failure::OutputCell.into(),
        ));
    }
    cases.extend(
        variants(1, &recipient).into_iter().map(|(name, bytes, holds)| witness(&name, bytes, verdict(holds))),
    );
    cases
}

fn roll() -> Vec<Case> {
    let data = |amount: u64| [&[9; 32][..], &amount.to_le_bytes()].concat();
    let note = |amount| typed(data(amount));
    let locked = |args: &[u8], amount| Cell::new(&lock(args)).type_script(&own("")).data(data(amount));
    let step = |name: &str, input, output, expected: Expected| {
        case(name, among_strangers([input], [output]), "input.1.type", expected)
    };
    let mut cases = vec![
        step("from zero", note(0), note(1), ACCEPTED),
        step("to the maximum", note(u64::MAX - 1), note(u64::MAX), ACCEPTED),
        step("overflow", note(u64::MAX), note(0), Failure::Overflow.into()),
        step("unchanged", note(5), note(5), Failure::OutputData.into()),
        step("by two", note(5), note(7), Failure::OutputData.into()),
        step("other capacity", note(5), note(6).capacity(1), Failure::OutputCell.into()),
        step("short input", typed(&data(5)[..39]), note(6), Failure::CellData.into()),
        step("long output", note(5), typed([data(6), vec![0]].concat()), Failure::CellData.into()),
    ];
    for at in [0, 8, 16, 31] {
        let mut stolen = data(6);
        stolen[at] = 0;
        cases.push(step(
            &format!("owner differs at {at}"),
            note(5),
            typed(stolen),
            Failure::OutputData.into(),
        ));
    }
    for (inputs, outputs) in [(0, 1), (1, 0), (2, 1), (1, 2)] {
        let tx = among_strangers(vec![note(1); inputs], vec![note(2); outputs]);
        cases.push(case(format!("{inputs} to {outputs}"), tx, first_cell(inputs), Failure::Shape));
    }
    // Locks are compared in steps and chunks, so try every alignment of their end near a chunk's.
    for size in (0..=17).chain(370..=455).chain([946, 947, 948, 100_000]) {
        let args = vec![3; size];
        let mut relock = |name: &str, other: &[u8], expected| {
            cases.push(step(&format!("{name} args of {size}"), locked(&args, 1), locked(other, 2), expected));
        };
        relock("the same", &args, ACCEPTED);
        relock("longer", &vec![3; size + 1], Failure::OutputCell.into());
        for at in [size / 2, size.saturating_sub(1)].into_iter().filter(|&at| at < size) {
            let other = [&args[..at], &[4], &args[at + 1..]].concat();
            relock(&format!("byte {at} of"), &other, Failure::OutputCell.into());
        }
    }
    cases
}

fn sudt() -> Vec<Case> {
    const MINT: &str = "only the owner may mint";
    let owner = script_hash(&lock("owner"));
    let holding = |args: &[u8], data: &[u8]| Cell::new(&lock("holder")).type_script(&own(args)).data(data);
    let tokens =
        |amounts: &[u128]| amounts.iter().map(|n| holding(&owner, &n.to_le_bytes())).collect::<Vec<_>>();
    let transfers = [
        ("one to one", tokens(&[5]), tokens(&[5]), true),
        ("a split", tokens(&[1 << 64, 1]), tokens(&[u64::MAX.into(), 1, 1]), true),
        ("a burn", tokens(&[5]), vec![], true),
        ("many", tokens(&[3; 40]), tokens(&[4; 30]), true),
        ("the maximum", tokens(&[u128::MAX - 1, 1]), tokens(&[u128::MAX]), true),
        ("nothing from nothing", vec![], tokens(&[0]), true),
        ("trailing data", vec![holding(&owner, &[1; 5000])], vec![holding(&owner, &[1; 17])], true),
        ("a mint", vec![], tokens(&[1]), false),
        ("one too many", tokens(&[2, 3]), tokens(&[3, 3]), false),
        ("more in the upper limb", tokens(&[7]), tokens(&[1 << 64]), false),
        ("inputs overflow", tokens(&[u128::MAX, 2]), tokens(&[1]), false),
        ("outputs overflow", tokens(&[5]), tokens(&[u128::MAX, 2]), false),
        ("a short input", vec![holding(&owner, &[9; 15])], vec![], false),
        ("a short output", tokens(&[5]), vec![holding(&owner, &[0; 15])], false),
    ];
    let mut cases = vec![];
    for (name, inputs, outputs, balanced) in transfers {
        let (selector, by_owner) = (first_cell(inputs.len()), Cell::new(&lock("owner")));
        let tx = among_strangers(inputs, outputs).output(by_owner.clone());
        cases.push(case(name, tx.clone(), selector, if balanced { ACCEPTED } else { MINT.into() }));
        cases.push(case(format!("{name}, by the owner"), tx.input(by_owner), selector, ACCEPTED));
    }
    let minting =
        |args: &[u8]| Builder::new().input(Cell::new(&lock("owner"))).output(holding(args, &[1; 16]));
    for at in [0, 8, 16, 31] {
        let mut other = owner;
        other[at] ^= 0x80;
        cases.push(case(format!("owner differs at {at}"), minting(&other), "output.0.type", MINT));
    }
    for args in [&[][..], &owner[..31], &[&owner[..], &[0]].concat()] {
        cases.push(case(format!("args of {}", args.len()), minting(args), "output.0.type", Failure::Args));
    }
    cases
}

fn amm() -> Vec<Case> {
    let pool = |(a, b, fee): (u128, u128, u16)| {
        typed([&a.to_le_bytes()[..], &b.to_le_bytes(), &fee.to_le_bytes()].concat())
    };
    let swap = |name: &str, before, after, expected: Expected| {
        case(name, among_strangers([pool(before)], [pool(after)]), "input.1.type", expected)
    };
    vec![
        swap("a for b", (1000, 5000, 30), (2000, 2504, 30), ACCEPTED),
        swap("b for a", (5000, 1000, 30), (2504, 2000, 30), ACCEPTED),
        swap("a product past 128 bits", (1 << 100, 1 << 120, 0), (1 << 102, 1 << 118, 0), ACCEPTED),
        swap("one too many", (1000, 5000, 30), (2000, 2503, 30), "wrong amount out".into()),
        swap("one too few", (1000, 5000, 30), (2000, 2505, 30), "wrong amount out".into()),
        swap("a gift", (1000, 5000, 30), (2000, 5000, 30), "not a swap".into()),
        swap("a theft", (1000, 5000, 30), (999, 4999, 30), "not a swap".into()),
        swap("all of it as a fee", (1000, 5000, 10_000), (2000, 4999, 10_000), "the fee is too high".into()),
        swap("another fee", (1000, 5000, 30), (2000, 2504, 0), Failure::OutputData.into()),
    ]
}
