//! Common code is proved as it stands. A buffer that had to be cleared for its proof would cost many cycles.

use cellc_driver::{Options, SourceFile};
use cellc_riscv_emit::Repair;

use crate::examples::EXAMPLES;

const TAGGED: &str = "resource Lot { bid: u128 }
    #[tag = 1] action bid(input old: Lot, output new: Lot, witness amount: u128, witness bidder: ScriptHash) {
        require amount > old.bid;
        create new = Lot { bid: amount } with { lock: bidder, capacity: any };
    }
    #[tag = 2] action close(input old: Lot, output new: Lot) { create new = Lot { ..old } with { ..old }; }";

const DATA_BY_TYPE: &str = "lock test(args token: ScriptHash) {
        require tx.inputs().any(|cell| cell.type_hash() == Some(token) && cell.data().contains(7u8));
    }";

const TRAILING_DATA: &str = "resource Note { amount: u64, .. }
    action step(input old: Note, output new: Note) { create new = Note { amount: any, ..old } with { ..old }; }";

#[test]
fn no_buffer_is_cleared_and_no_access_is_guarded() {
    for text in EXAMPLES.iter().map(|example| example.source).chain([TAGGED, DATA_BY_TYPE, TRAILING_DATA]) {
        let source = SourceFile { name: "test.cell".into(), text: text.into() };
        let built =
            cellc_driver::compile(&source, &mut |_| Err("one file".into()), &Options::default()).unwrap();
        assert_eq!(built.listings.repairs().collect::<Vec<_>>(), [&Repair::Guarded; 0], "{text}");
    }
}
