//! The DAO example, against the script in CKB's genesis block.

use cellc_driver::Options;
use cellc_runner::mock::{Builder, Cell, witness_args};
use cellc_runner::{Group, Selector};
use cellc_vm_tests::{MAX_CYCLES, Subject};
use ckb_types::core::{EpochNumberWithFraction, HeaderBuilder, HeaderView};
use fastrand::Rng;

use crate::cases::{Case, lock, own, typed};

const CKB: u64 = 100_000_000;
/// What a cell of [`typed`] with 8 bytes of data occupies.
const OCCUPIED: u64 = (8 + 8 + 33 + 6 + 33) * CKB;

fn header(number: u64, epoch: EpochNumberWithFraction, rate: u64) -> HeaderView {
    let dao: [u8; 32] = [0, rate, 0, 0].map(u64::to_le_bytes).concat().try_into().unwrap();
    HeaderBuilder::default().number(number).epoch(epoch).compact_target(1u32).dao(dao).build()
}

/// Deposits and both phases of withdrawals, among other cells. Most have one thing wrong.
fn transaction(seed: u64) -> Group {
    let (mut random, mut slips) = (Rng::with_seed(seed), Rng::with_seed(!seed));
    let mut slip = || u64::from(slips.u8(..20) == 0);
    let (mut tx, mut headers, mut change, mut selector) = (Builder::new(), 0, 0, None);
    for index in 0..random.usize(1..4) {
        let epoch = |random: &mut Rng, number| {
            EpochNumberWithFraction::new(number, random.u64(..4), random.u64(4..6))
        };
        let (start, waited) = (epoch(&mut random, 9), *random.choice(&[0, 1, 179, 180, 181, 400]).unwrap());
        let (number, capacity) = (random.u64(1..1 << 40), random.u64(OCCUPIED..1 << 55));
        let rates = [10u64.pow(16), 10u64.pow(16) + random.u64(..1 << 50)];
        let made = header(number, start, rates[0]);
        let holding = |block: u64| typed(block.to_le_bytes()).capacity(capacity);
        let plain = |capacity| Cell::new(&lock("plain")).capacity(capacity);
        let kind = if index == 0 { random.u8(..3) } else { random.u8(..4) };
        let (input, output) = match kind {
            0 => (plain(capacity), holding(slip())),
            1 => {
                (tx, headers) = (tx.header_dep(&made, None), headers + 1);
                let next = holding(number + slip()).capacity(capacity - slip());
                let next = if slip() == 1 { next.type_script(&own("another")) } else { next };
                (holding(0).made_in(&made), next)
            }
            2 => {
                let left = header(number + 1, epoch(&mut random, 9 + waited), rates[1]);
                let pointer = u64::to_le_bytes(headers + slip());
                tx = tx.header_dep(&made, None).header_dep(&left, None);
                tx = tx.witness(index, witness_args([None, Some(&pointer[slip() as usize..]), None]));
                headers += 2;
                let free = u128::from(capacity - OCCUPIED) * u128::from(rates[1]) / u128::from(rates[0]);
                change += free as u64 + OCCUPIED;
                let periods = (waited + random.u64(..2)).div_ceil(180) + random.u64(..2);
                let since = (0x20 + 0x80 * slip()) << 56 | epoch(&mut random, 9 + 180 * periods).full_value();
                (holding(number + slip()).made_in(&left).since(since), plain(0))
            }
            _ => (plain(capacity), plain(capacity)),
        };
        selector.get_or_insert(if kind == 0 { Selector::OutputType(0) } else { Selector::InputType(0) });
        tx = tx.input(input).output(output);
    }
    tx.output(Cell::new(&lock("plain")).capacity(change + slip())).build().group(selector.unwrap()).unwrap()
}

fn deployed() -> Vec<u8> {
    ckb_genesis::BUNDLED_CELL.get("specs/cells/dao").unwrap().into()
}

/// Those that the deployed script accepts.
pub fn cases() -> Vec<Case> {
    let deployed = deployed();
    let accepted = |seed| {
        let case = Case {
            name: format!("seed {seed}"),
            group: transaction(seed),
            expected: cellc_vm_tests::ACCEPTED,
        };
        case.group.run(&deployed, MAX_CYCLES).is_ok_and(|exit| exit.code == 0).then_some(case)
    };
    (0..30).filter_map(accepted).collect()
}

#[test]
fn the_verdicts_are_the_deployed_script_s() {
    let ours =
        Subject::under(vec![Options::default()], "dao.cell", include_str!("../../../examples/dao.cell"))
            .unwrap();
    let (deployed, mut accepted) = (deployed(), 0);
    for seed in 0..600 {
        let group = transaction(seed);
        let (code, theirs) = (ours.run(&group).unwrap(), group.run(&deployed, MAX_CYCLES).unwrap());
        assert_eq!(
            code == 0,
            theirs.code == 0,
            "seed {seed}: {:?} and {theirs:?}",
            ours.script.message(code)
        );
        accepted += u32::from(code == 0);
    }
    assert!((150..450).contains(&accepted), "{accepted} are accepted");
}
