//! How an entry is chosen, and how its parameters are filled.

use cellc_ir::Failure;
use cellc_runner::mock::{Builder, Cell, script, script_hash, witness_args};
use cellc_vm_tests::{ACCEPTED, Expected};

use crate::cases::{Case, among_strangers, case, check, first_cell, lock, own, stranger, typed};

/// A group of cells with this data.
fn cells(inputs: &[&[u8]], outputs: &[&[u8]], expected: impl Into<Expected>) -> Case {
    let tx = among_strangers(inputs.iter().map(typed), outputs.iter().map(typed));
    case(format!("{inputs:?} to {outputs:?}"), tx, first_cell(inputs.len()), expected)
}

fn opening(args: &[u8], field: &[u8], expected: impl Into<Expected>) -> Case {
    let tx = among_strangers([Cell::new(&own(args))], []).witness(1, witness_args([Some(field), None, None]));
    case(format!("{args:?} and {field:?}"), tx, "input.1.lock", expected)
}

#[test]
fn the_shape_picks_the_action() {
    let source = r#"
        resource R { n: u8 }
        action mint(output r: R) { create r = R { n: 0 } with { lock: any, capacity: any }; }
        action burn(input r: R) { require r.n == 9, "burn"; }
        action keep(input r: R, output next: R) { create next = R { ..r } with { ..r }; }
        action split(input r: R, output a: R, output b: R) {
            create a = R { n: r.n / 2 } with { lock: r.lock_hash(), capacity: any };
            create b = R { n: r.n - r.n / 2 } with { lock: any, capacity: r.capacity() };
        }"#;
    check(
        source,
        [
            cells(&[], &[&[0]], ACCEPTED),
            cells(&[], &[&[1]], Failure::OutputData),
            cells(&[&[9]], &[], ACCEPTED),
            cells(&[&[8]], &[], "burn"),
            cells(&[&[4]], &[&[4]], ACCEPTED),
            cells(&[&[4]], &[&[5]], Failure::OutputData),
            cells(&[&[5]], &[&[2], &[3]], ACCEPTED),
            cells(&[&[5]], &[&[3], &[2]], Failure::OutputData),
            cells(&[], &[&[0], &[0]], Failure::Shape),
            cells(&[&[9], &[9]], &[], Failure::Shape),
            cells(&[&[6]], &[&[3], &[3], &[0]], Failure::Shape),
            cells(&[&[], &[]], &[&[]], Failure::Shape),
        ],
    );
}

#[test]
fn an_option_matches_no_cell_or_one() {
    let source = r#"
        resource R { n: u8 }
        action spend(input first: R, input second: Option<R>, output change: Option<R>) {
            let total = first.n + match second { Some(cell) => cell.n, None => 0 };
            for out in change { create out = R { n: total } with { lock: any, capacity: any }; }
            require total != 7, "seven";
        }"#;
    check(
        source,
        [
            cells(&[&[1]], &[], ACCEPTED),
            cells(&[&[7]], &[], "seven"),
            cells(&[&[3], &[4]], &[], "seven"),
            cells(&[&[1], &[2]], &[&[3]], ACCEPTED),
            cells(&[&[1], &[2]], &[&[1]], Failure::OutputData),
            cells(&[&[1], &[2, 0]], &[], Failure::CellData),
            cells(&[&[1], &[1], &[1]], &[], Failure::Shape),
            cells(&[&[1]], &[&[1], &[1]], Failure::Shape),
            cells(&[], &[&[1]], Failure::Shape),
        ],
    );
}

#[test]
fn a_list_is_the_rest_of_the_group() {
    let source = r#"
        resource R { n: u8 }
        action deal(input head: R, input rest: [R], output made: [R]) {
            require rest.len() == head.n as u64, "count";
            require rest[0].n == 1 && rest.get(3).is_none(), "first";
            let total = rest.sum(|r| r.n);
            require rest.count(|r| r.n == 0) == 0 && rest.all(|r| r.n < 250), "range";
            for out in made { create out = R { n: total } with { ..head }; }
        }"#;
    check(
        source,
        [
            cells(&[&[1], &[1]], &[], ACCEPTED),
            cells(&[&[3], &[1], &[2], &[4]], &[&[7], &[7]], ACCEPTED),
            cells(&[&[3], &[1], &[2], &[4]], &[&[7], &[8]], Failure::OutputData),
            cells(&[&[1], &[1]], &[&[1], &[1, 1]], Failure::CellData),
            cells(&[&[1], &[], &[]], &[], "count"),
            cells(&[&[0]], &[], Failure::OutOfRange),
            cells(&[&[4], &[1], &[1], &[1], &[1]], &[], "first"),
            cells(&[&[2], &[1], &[]], &[], Failure::CellData),
            cells(&[&[2], &[1], &[255]], &[], Failure::Overflow),
            cells(&[&[2], &[1], &[0]], &[], "range"),
            cells(&[], &[&[1]], Failure::Shape),
        ],
    );
}

#[test]
fn trailing_data_is_kept_waived_or_empty() {
    let source = |rest: &str| {
        format!(
            "resource R {{ n: u8, .. }}
            action step(input r: R, output next: R) {{ create next = R {{ n: r.n + 1{rest} }} with {{ ..r }}; }}"
        )
    };
    let long = |first: u8, size: usize, last: u8| [vec![first], vec![5; size], vec![last]].concat();
    let mut kept = vec![cells(&[&[1]], &[&[2]], ACCEPTED), cells(&[&[]], &[&[2]], Failure::CellData)];
    for size in [0, 7, 510, 511, 512, 1023, 3000] {
        kept.push(cells(&[&long(1, size, 8)], &[&long(2, size, 8)], ACCEPTED));
        kept.push(cells(&[&long(1, size, 8)], &[&long(2, size, 9)], Failure::OutputData));
        kept.push(cells(&[&long(1, size, 5)], &[&long(2, size + 1, 5)], Failure::OutputData));
    }
    check(&source(", ..r"), kept);
    check(
        &source(", ..any"),
        [cells(&[&[1, 1]], &[&[2, 3, 4]], ACCEPTED), cells(&[&[1]], &[&[3, 3]], Failure::OutputData)],
    );
    check(
        &source(""),
        [cells(&[&[1, 1]], &[&[2]], ACCEPTED), cells(&[&[1, 1]], &[&[2, 1]], Failure::OutputData)],
    );
}

#[test]
fn index_is_the_place_in_the_transaction() {
    let source = r#"
        resource R { at: u8 }
        action place(input spent: [R], output made: [R]) {
            create made = any;
            require spent.all(|r| r.index() == r.at as u64), "input";
            require made.all(|r| r.index() == r.at as u64), "output";
        }"#;
    check(
        source,
        [
            cells(&[&[1], &[3], &[5]], &[&[1], &[3]], ACCEPTED),
            cells(&[&[1], &[1]], &[], "input"),
            cells(&[], &[&[0]], "output"),
        ],
    );
}

#[test]
fn each_input_is_paid_at_its_own_index() {
    let source = r#"
        lock sale(args seller: ScriptHash) {
            for cell in group.inputs() {
                let payment = cell.paired_output();
                require payment.lock_hash() == seller && payment.capacity() >= cell.capacity(), "unpaid";
            }
        }"#;
    let (offer, payment) = (Cell::new(&own(script_hash(&lock("seller")))), Cell::new(&lock("seller")));
    let sale = |name, outputs: &[Cell], expected: Expected| {
        case(
            name,
            among_strangers([offer.clone(), offer.clone()], outputs.to_vec()),
            "input.1.lock",
            expected,
        )
    };
    check(
        source,
        [
            sale("both paid", &[payment.clone(), payment.clone()], ACCEPTED),
            sale("one payment", std::slice::from_ref(&payment), Failure::Missing.into()),
            sale("too little", &[payment.clone(), payment.clone().capacity(1)], "unpaid".into()),
            sale("to another", &[stranger(), payment.clone()], "unpaid".into()),
        ],
    );
}

#[test]
fn another_scripts_cell_is_decoded_only_with_its_type() {
    let source = r#"
        resource Price { live: bool, cents: u16 }
        lock limit(args oracle: ScriptHash) {
            let price = tx.deps()[0].decode::<Price>(oracle);
            require price.live && price.cents > 256, "too low";
        }"#;
    let oracle = script("an oracle", "");
    let guarded = Builder::new().input(Cell::new(&own(script_hash(&oracle))));
    let with =
        |name, dep: Cell, expected: Expected| case(name, guarded.clone().dep(dep), "input.0.lock", expected);
    let price = |data: &[u8]| stranger().type_script(&oracle).data(data);
    check(
        source,
        [
            with("high", price(&[1, 1, 1]), ACCEPTED),
            with("low", price(&[1, 0, 1]), "too low".into()),
            with("a bad bool", price(&[2, 1, 1]), Failure::CellData.into()),
            with("too long", price(&[1, 1, 1, 0]), Failure::CellData.into()),
            with("forged", stranger().data([1, 1, 1]), Failure::WrongType.into()),
            with("untyped", Cell::new(&oracle).data([1, 1, 1]), Failure::WrongType.into()),
            case("absent", guarded.clone(), "input.0.lock", Failure::OutOfRange),
        ],
    );
}

#[test]
fn parameters_of_one_source_lie_end_to_end() {
    let source = r#"
        struct Flags { low: bool, high: [bool; 2] }
        lock many(args a: u8, witness x: i16, args on: bool, witness flags: Flags, args b: [u8; 3]) {
            require a == 7 && on && b == b"abc", "args";
            require x == -2 && !flags.low && flags.high[1], "witness";
        }"#;
    let (args, field) = (b"\x07\x01abc", [0xfe, 0xff, 0, 0, 1]);
    check(
        source,
        [
            opening(args, &field, ACCEPTED),
            opening(b"\x07\x00abc", &field, "args"),
            opening(b"\x07\x01abd", &field, "args"),
            opening(args, &[0xfe, 0x7f, 0, 0, 1], "witness"),
            opening(b"\x07\x02abc", &field, Failure::Args),
            opening(&args[..4], &field, Failure::Args),
            opening(&[1; 70_000], &field, Failure::Args),
            opening(args, &[0xfe, 0xff, 0, 255, 1], Failure::Witness),
            opening(args, &field[..4], Failure::Witness),
            opening(&[], &[], Failure::Args),
            opening(b"\x07\x02abc", &[], Failure::Witness),
        ],
    );
}

#[test]
fn a_source_without_parameters_is_not_read() {
    let source = r#"lock funded() { require group.inputs().all(|cell| cell.capacity() > 5), "poor"; }"#;
    let poor = among_strangers([Cell::new(&own("")), Cell::new(&own("")).capacity(5)], []);
    check(source, [opening(&[1; 100_000], &[], ACCEPTED), case("poor", poor, "input.3.lock", "poor")]);
}
