//! The kinds of fault that have cost the users of other compilers, and of other scripts.

use cellc_driver::SourceFile;
use cellc_ir::Failure;
use cellc_runner::mock::{Builder, Cell, script, script_hash, witness_args};
use cellc_vm_tests::{ACCEPTED, Expected};

use crate::cases::{Case, among_strangers, case, check, lock, own, typed, with_field};

fn opening(args: &[u8], field: &[u8], expected: impl Into<Expected>) -> Case {
    Case { name: format!("{args:?} {field:?}"), group: with_field(args, field), expected: expected.into() }
}

fn cells(inputs: Vec<Cell>, outputs: Vec<Cell>, expected: impl Into<Expected>) -> Case {
    case(
        format!("{} to {}", inputs.len(), outputs.len()),
        among_strangers(inputs, outputs),
        "input.1.type",
        expected,
    )
}

fn token(amount: u64) -> Cell {
    typed(amount.to_le_bytes())
}

const PASS_ON: &str = "resource Token { amount: u64 }
    action pass(input old: Token, output new: Token) { create new = Token { ..old } with { lock: any, capacity: any }; }";

#[test]
fn operands_evaluated_out_of_order() {
    let source = "fn next(log: &mut u64, digit: u64) -> u64 { *log = *log * 10 + digit; digit % 3 }
        lock test(args start: u8) {
            let (mut log, mut slots) = (start as u64, [0; 3]);
            slots[next(&mut log, 1)] = next(&mut log, 2) - next(&mut log, 3).min(next(&mut log, 4));
            let sum = log + next(&mut log, 5);
            require log == 912345 && sum == 91236 && slots == [0, 2, 0];
        }";
    check(source, [opening(&[9], &[], ACCEPTED)]);
}

#[test]
fn nested_calls_that_share_a_buffer() {
    let source = "#[inline(never)] fn cross(a: [u64; 5], b: [u64; 5]) -> [u64; 5] { [b[4], a[0], b[0], a[4], a[1] + b[1]] }
        lock test(args n: u8) {
            let (a, b) = ([n as u64, 2, 3, 4, 5], [10, 20, 30, 40, 50]);
            require cross(cross(a, b), cross(b, cross(a, a))) == [21, 50, 4, 22, 11];
        }";
    check(source, [opening(&[1], &[], ACCEPTED)]);
}

#[test]
fn a_concatenation_or_a_decode_that_runs_past_its_buffer() {
    let source = r#"lock test(args head: [u8; 3], witness field: &[u8]) {
        let (before, joined, after) = ([7u8; 9].to_vec(), head ++ field ++ head, [8u8; 9].to_vec());
        require joined.len() == field.len() + 6 && joined.ends_with(head) && before == [7; 9] && after == [8; 9];
        require std::molecule::decode::<Vec<u16>>(field).is_some(), "short";
    }"#;
    let counted = |count: u32, bytes: usize| [&count.to_le_bytes()[..], &vec![1; bytes]].concat();
    let lies = [(1, 1), (3, 4), (u32::MAX, 2), (1 << 31, 0)]
        .map(|(count, bytes)| opening(b"abc", &counted(count, bytes), "short"));
    check(
        source,
        (0..20).map(|count| opening(b"abc", &counted(count, 2 * count as usize), ACCEPTED)).chain(lies),
    );
}

#[test]
fn a_store_removed_before_a_partial_load() {
    let source = "lock test(witness field: &[u8]) {
        let mut padded = [0xffu8; 16];
        padded[..field.len()].copy_from_slice(field);
        require padded.count(|byte| byte == 0xff) + field.len() == 16;
    }";
    check(source, [0, 1, 8, 15, 16].map(|length| opening(&[], &vec![0; length], ACCEPTED)));
}

#[test]
fn a_failure_removed_with_its_unused_value() {
    let source = "fn third(bytes: &[u8]) -> u8 { bytes[2] }
        lock test(args a: u8, args b: u8, witness field: &[u8]) { let _ = (a + b, a / b, third(field)); accept; }";
    let cases = [
        ([255, 1], 3, Failure::Overflow),
        ([1, 0], 3, Failure::DivisionByZero),
        ([1, 1], 2, Failure::OutOfRange),
    ];
    check(source, cases.map(|(args, length, failure)| opening(&args, &vec![0; length], failure)));
}

#[test]
fn a_shift_that_loses_bits() {
    let source = "lock test(args value: u8, args by: u8) { require (value as u128) << 120 << by >> by > 0; }";
    let lost = [[2, 7], [128, 1], [1, 128], [0, 128]].map(|args| opening(&args, &[], Failure::Overflow));
    check(source, lost.into_iter().chain([opening(&[1, 7], &[], ACCEPTED)]));
}

#[test]
fn an_extra_output_of_the_same_type() {
    check(PASS_ON, [cells(vec![token(5)], vec![token(5), token(5)], Failure::Shape)]);
}

#[test]
fn a_typeless_cell_that_poses_as_a_token() {
    let source = "resource Token { amount: u64 }
        lock sale(args token: ScriptHash) { require group.inputs().all(|it| it.paired_output().decode::<Token>(token).amount > 9); }";
    let (real, payment) = (script("token", ""), Cell::new(&lock("seller")).data(10u64.to_le_bytes()));
    let pay = |payment, expected: Expected| {
        case("", among_strangers([Cell::new(&own(script_hash(&real)))], [payment]), "input.1.lock", expected)
    };
    check(
        source,
        [pay(payment.clone(), Failure::WrongType.into()), pay(payment.type_script(&real), ACCEPTED)],
    );
}

#[test]
fn the_script_s_cell_is_not_at_index_0() {
    let decoy = || Cell::new(&lock("decoy")).data(5u64.to_le_bytes());
    let tx = |amount| {
        Builder::new().input(decoy()).input(token(5)).output(decoy()).output(decoy()).output(token(amount))
    };
    check(
        PASS_ON,
        [
            case("same", tx(5), "input.1.type", ACCEPTED),
            case("more", tx(6), "input.1.type", Failure::OutputData),
        ],
    );
}

#[test]
fn trailing_bytes() {
    check(PASS_ON, [cells(vec![token(5)], vec![typed([5, 0, 0, 0, 0, 0, 0, 0, 1])], Failure::CellData)]);
    let source = "lock test(args a: u8, witness b: u8) { require a == b; }";
    check(source, [opening(&[1, 0], &[1], Failure::Args), opening(&[1], &[1, 0], Failure::Witness)]);
}

#[test]
fn a_short_read_that_leaves_stale_bytes() {
    let source = "resource Token { amount: u64, .. }
        action sum(input all: [Token]) { require all.sum(|it| it.amount) == 1 << 57; }";
    let high = || token(1 << 56);
    check(
        source,
        [
            cells(vec![high(), high()], vec![], ACCEPTED),
            cells(vec![high(), typed([0; 7])], vec![], Failure::CellData),
        ],
    );
}

#[test]
fn an_array_sized_by_the_wrong_count() {
    let source = "lock test() {
        let mut paid = [false].repeat(tx.inputs().len());
        for index in 0..tx.deps().len() { paid[index] = true; }
        require paid.all(|it| it);
    }";
    let with = |deps, expected: Expected| {
        let tx = (0..deps).fold(Builder::new().input(Cell::new(&own(""))), |tx, _| tx.dep(token(0)));
        case(format!("{deps} deps"), tx, "input.0.lock", expected)
    };
    check(source, [with(1, ACCEPTED), with(2, Failure::OutOfRange.into())]);
}

#[test]
fn a_cap_on_witnesses_or_outputs() {
    let source = "resource Token { amount: u64 }
        action mint(witness total: u64, input _old: Token, output all: [Token]) {
            create all = any;
            require all.sum(|it| it.amount) == total && tx.witness(700).is_some();
        }";
    let with = |total: u64, expected: Expected| {
        let witness = witness_args([Some(&[0; 100_000]), Some(&total.to_le_bytes()), None]);
        let tx = among_strangers([token(0)], vec![token(1); 300]).witness(1, witness).witness(700, "");
        case(format!("{total}"), tx, "input.1.type", expected)
    };
    check(source, [with(300, ACCEPTED), with(256, Failure::Requirement.into())]);
}

#[test]
fn an_epoch_of_length_0() {
    let source = r#"lock test() { require group.inputs()[0].since().absolute_epoch().unwrap() >= Epoch::new(9, 1, 2), "early"; }"#;
    let at = |index: u64, expected: Expected| {
        let input = Cell::new(&own("")).since(0x20 << 56 | index << 24 | 9);
        case(format!("{index}/0"), Builder::new().input(input), "input.0.lock", expected)
    };
    check(source, [at(0, "early".into()), at(1, Failure::Epoch.into())]);
}

#[test]
fn an_exit_code_of_256() {
    let text = "enum Error { Wrapped = 256 } lock test(args a: u8) { require a > 0, Error::Wrapped; }".into();
    let error =
        cellc_driver::analyse(
            &SourceFile { name: "test.cell".into(), text },
            &mut |_| Err("one file".into()),
        );
    assert!(error.is_err_and(|error| error.to_string().starts_with("error[E0311]")));
}
