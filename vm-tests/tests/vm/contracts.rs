//! The examples that hash, wait or decode tables, on what they must accept and reject.

use cellc_ir::Failure;
use cellc_runner::mock::{Builder, Cell, script, script_hash, witness_args};
use cellc_vm_tests::{ACCEPTED, Expected};
use ckb_hash::blake2b_256;
use ckb_types::packed::{CellInput, OutPoint};
use ckb_types::prelude::Entity;

use crate::cases::{Case, among_strangers, case, first_cell, lock, own, table};

fn opening(args: &[u8], field: &[u8], since: u64) -> Builder {
    among_strangers([Cell::new(&own(args)).since(since)], [])
        .witness(1, witness_args([Some(field), None, None]))
}

/// The id of the first cell that [`among_strangers`] makes.
fn first_type_id() -> [u8; 32] {
    let input = CellInput::new(OutPoint::new([0x11; 32].into(), 0), 0);
    blake2b_256([input.as_slice(), &1u64.to_le_bytes()].concat())
}

fn with_id(id: &[u8], data: &[u8]) -> Cell {
    Cell::new(&lock("holder")).type_script(&own(id)).data(data)
}

pub fn type_id() -> Vec<Case> {
    let cells = |name: &str, id: &[u8], inputs, outputs, expected: Expected| {
        let tx = among_strangers(vec![with_id(id, b"old"); inputs], vec![with_id(id, b"newer"); outputs]);
        case(name, tx, first_cell(inputs), expected)
    };
    vec![
        cells("made", &first_type_id(), 0, 1, ACCEPTED),
        cells("made with another id", &[7; 32], 0, 1, "the id is not this cell's".into()),
        cells("made twice", &first_type_id(), 0, 2, Failure::Shape.into()),
        cells("updated", &[7; 32], 1, 1, ACCEPTED),
        cells("burnt", &[7; 32], 1, 0, ACCEPTED),
        cells("split", &[7; 32], 1, 2, Failure::Shape.into()),
        cells("short args", &[7; 31], 1, 1, Failure::Args.into()),
    ]
}

pub fn htlc() -> Vec<Case> {
    let epoch = |index: u64, length: u64| 0x20 << 56 | length << 40 | index << 24 | 9;
    let spend = |name: &str, hashed: &[u8], secret: &[u8], by: &str, since, expected: Expected| {
        let parties = ["payee", "payer"].map(|party| script_hash(&lock(party)));
        let args = [&blake2b_256(hashed)[..], &parties.concat(), &epoch(1, 2).to_le_bytes()].concat();
        case(name, opening(&args, secret, since).input(Cell::new(&lock(by))), "input.1.lock", expected)
    };
    vec![
        spend("claimed", b"open", b"open", "payee", 0, ACCEPTED),
        spend("the longest secret", &[3; 1024], &[3; 1024], "payee", 0, ACCEPTED),
        spend("too long a secret", &[3; 1025], &[3; 1025], "payee", 0, "the secret is too long".into()),
        spend("a wrong secret", b"open", b"opem", "payee", 0, "wrong secret".into()),
        spend("claimed by the payer", b"open", b"open", "payer", 0, "the spender has no input".into()),
        spend("refunded at the deadline", b"open", b"", "payer", epoch(2, 4), ACCEPTED),
        spend("refunded early", b"open", b"", "payer", epoch(4, 9), "too early".into()),
        spend("a relative since", b"open", b"", "payer", epoch(3, 4) | 1 << 63, "too early".into()),
    ]
}

pub fn merkle() -> Vec<Case> {
    let prove = |name: &str, depth: u8, claimed: u32, expected: Expected| {
        let (leaf, siblings) = ([0xee; 32], Vec::from_iter((0..depth).map(|level| [level; 32])));
        let root = siblings.iter().enumerate().fold(leaf, |node, (level, &sibling)| {
            blake2b_256(if 5u64 >> level & 1 == 1 { [sibling, node] } else { [node, sibling] }.concat())
        });
        let field = [&leaf[..], &claimed.to_le_bytes(), &siblings.concat()].concat();
        case(name, opening(&root, &field, 0), "input.1.lock", expected)
    };
    vec![
        prove("the leaf alone", 0, 0, ACCEPTED),
        prove("three levels", 3, 5, ACCEPTED),
        prove("the deepest", 32, 5, ACCEPTED),
        prove("another side", 3, 4, "not in the tree".into()),
        prove("a bit above the tree", 3, 13, "not in the tree".into()),
        prove("too deep", 33, 5, "the proof is too long".into()),
    ]
}

pub fn vesting() -> Vec<Case> {
    let args =
        [&script_hash(&lock("owner"))[..], &[1000u64, 100, 200].map(u64::to_le_bytes).concat()].concat();
    let locked = |capacity| Cell::new(&own(&args)).capacity(capacity);
    let take = |name: &str, by: &str, since, rest: Cell, expected: Expected| {
        let tx = among_strangers([locked(1000).since(since)], [rest]).input(Cell::new(&lock(by)));
        case(name, tx, "input.1.lock", expected)
    };
    let (freed, too_much) = (Cell::new(&lock("owner")), "more is taken than has vested");
    vec![
        take("a quarter", "owner", 125, locked(750), ACCEPTED),
        take("more than a quarter", "owner", 125, locked(749), too_much.into()),
        take("before the start", "owner", 99, locked(999), too_much.into()),
        take("all at the end", "owner", 200, freed.clone(), ACCEPTED),
        take("the rest unlocked", "owner", 199, freed, "the rest must stay locked".into()),
        take("by a stranger", "thief", 200, locked(1000), "the owner has no input".into()),
        take(
            "a time for a block",
            "owner",
            0x40 << 56 | 999,
            locked(0),
            "`since` is not a block number".into(),
        ),
    ]
}

pub fn nft() -> Vec<Case> {
    let counted = |bytes: &[u8]| [&(bytes.len() as u32).to_le_bytes(), bytes].concat();
    let data = |name: &[u8], level: u8, note: Option<&[u8]>| {
        let traits = table(&[table(&[counted(b"speed"), vec![level]]), table(&[counted(b""), vec![1]])]);
        table(&[counted(name), vec![9; 32], traits, note.map(counted).unwrap_or_default()])
    };
    let (id, fresh) = (first_type_id(), data(b"Ada", 100, None));
    let mint = |name: &str, id: &[u8], data: &[u8], expected: Expected| {
        case(name, among_strangers([], [with_id(id, data)]), "output.1.type", expected)
    };
    let pass = |name: &str, next: &[Vec<u8>], expected: Expected| {
        let tx = among_strangers([with_id(&id, &fresh)], next.iter().map(|data| with_id(&id, data)));
        case(name, tx, "input.1.type", expected)
    };
    vec![
        mint("minted", &id, &fresh, ACCEPTED),
        mint("with a borrowed id", &[7; 32], &fresh, "the id is not this cell's".into()),
        mint("without a name", &id, &data(b"", 1, None), "bad name or traits".into()),
        mint("too strong", &id, &data(b"Ada", 101, None), "bad name or traits".into()),
        mint("with a note", &id, &data(b"Ada", 1, Some(b"")), Failure::OutputData.into()),
        mint("with a byte more", &id, &[&fresh[..], &[0]].concat(), Failure::CellData.into()),
        pass("with a new note", &[data(b"Ada", 100, Some(&[b'!'; 5000]))], ACCEPTED),
        pass("renamed", &[data(b"Eve", 100, None)], Failure::OutputData.into()),
        pass("with another level", &[data(b"Ada", 99, None)], Failure::OutputData.into()),
        pass("copied", &[fresh.clone(), fresh.clone()], Failure::Shape.into()),
        pass("burnt", &[], ACCEPTED),
    ]
}

pub fn limit_order() -> Vec<Case> {
    let token = script("a token", "");
    // Three shannons buy two tokens.
    let order = |seller: &str, tokens: u128, capacity| {
        let args = [
            &script_hash(&lock(seller))[..],
            &script_hash(&token),
            &[3u64, 2].map(u64::to_le_bytes).concat(),
        ];
        Cell::new(&own(args.concat())).type_script(&token).data(tokens.to_le_bytes()).capacity(capacity)
    };
    let fill = |name: &str, inputs: &[Cell], outputs: &[Cell], selector, expected: Expected| {
        let tx = inputs.iter().cloned().fold(Builder::new(), Builder::input);
        case(name, outputs.iter().cloned().fold(tx, Builder::output), selector, expected)
    };
    let ([ann, bob], change) =
        (["ann", "bob"].map(|seller| order(seller, 100, 1000)), Cell::new(&lock("buyer")));
    let one =
        |name, rest, expected| fill(name, std::slice::from_ref(&ann), &[rest], "input.0.lock", expected);
    let (paid, gone) = (order("ann", 80, 1030), "the order must go on");
    vec![
        one("in part", paid.clone(), ACCEPTED),
        one("in full", order("ann", 0, 1150), ACCEPTED),
        one("a shannon short", order("ann", 80, 1029), "underpaid".into()),
        one("untouched", ann.clone(), "nothing is bought".into()),
        one(
            "left as another token",
            paid.clone().type_script(&script("a fake", "")),
            Failure::WrongType.into(),
        ),
        fill("cancelled", &[ann.clone(), Cell::new(&lock("ann"))], &[], "input.0.lock", ACCEPTED),
        fill(
            "two, each paid",
            &[ann.clone(), ann.clone()],
            &[paid.clone(), paid.clone()],
            "input.0.lock",
            ACCEPTED,
        ),
        fill(
            "one payment, one group",
            &[ann.clone(), ann.clone()],
            &[paid.clone(), change.clone()],
            "input.0.lock",
            gone.into(),
        ),
        fill(
            "one payment, two groups",
            &[ann.clone(), bob.clone()],
            &[paid.clone(), change],
            "input.1.lock",
            gone.into(),
        ),
        fill("no second output", &[ann, bob], &[paid], "input.1.lock", Failure::Missing.into()),
    ]
}
