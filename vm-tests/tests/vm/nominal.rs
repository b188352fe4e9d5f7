//! A type changes no instruction, so each of these contract files still agrees with its code.

use cellc_checker::{Report, Rule};
use cellc_driver::{OptLevel, Options, SourceFile};
use serde_json::{Value, json};

const SOURCE: &str = "
struct OrderId([u8; 32]);
struct Order { amount: u64, id: OrderId, payee: Address }

#[inline(never)] fn make(bytes: [u8; 32]) -> Hash { Hash::from_bytes(bytes) }
#[inline(never)] fn same(a: Hash, b: Hash) -> bool { a == b }
#[inline(never)] fn pick(first: bool, a: &Hash, b: &Hash) -> Hash { *(if first { a } else { b }) }
#[inline(never)] fn order(id: OrderId, payee: Address) -> Order { Order { amount: 1, id, payee } }
#[inline(never)] fn amount(order: &Order) -> u64 { order.amount }
#[inline(never)] fn number(epoch: Epoch) -> u64 { epoch.number() }
#[inline(never)] fn later(epoch: Epoch) -> bool { number(epoch) > 5 }
#[inline(never)] fn owner(hash: ScriptHash) -> u8 { hash.0[0] }
#[inline(never)] fn own() -> u8 { owner(group.script_hash()) }

lock test(args bytes: [u8; 32], args id: OrderId, args payee: Address, args epoch: Epoch) {
    let (a, b) = (make(bytes), make(id.0));
    require same(pick(later(epoch), &a, &b), a) && amount(&order(id, payee)) == own() as u64;
}";

/// The reports on the contract file as `edit` leaves it, at each level.
fn edited(edit: impl Fn(&mut Value)) -> [Report; 3] {
    [OptLevel::O0, OptLevel::Default, OptLevel::Os].map(|level| {
        let source = SourceFile { name: "test.cell".into(), text: SOURCE.into() };
        let built = cellc_driver::compile(
            &source,
            &mut |_| Err(String::new()),
            &Options { level, ..Options::default() },
        );
        let built = built.unwrap_or_else(|error| panic!("{error}"));
        let mut contract = serde_json::from_str(&built.contract).unwrap();
        edit(&mut contract);
        cellc_checker::check(&built.elf, contract.to_string())
    })
}

fn function<'a>(contract: &'a mut Value, name: &str) -> &'a mut Value {
    contract["functions"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .find(|function| function["name"] == name)
        .unwrap()
}

/// Requires a refusal once each place in a function names the given type.
#[track_caller]
fn refuses(name: &str, changes: &[(&str, &str)], because: &str) {
    let reports = edited(|contract| {
        for (place, ty) in changes {
            *function(contract, name).pointer_mut(place).unwrap() = json!(ty);
        }
    });
    for report in reports {
        let right = matches!(&report.findings[..], [only] if only.rule == Rule::Nominal && only.message.contains(because));
        assert!(right, "wanted {because}\n{report}");
    }
}

#[test]
fn the_report_lists_every_conversion() {
    for report in edited(|_| {}) {
        let shown = report.to_string();
        for conversion in
            ["[u8; 32] to Hash", "OrderId to [u8; 32]", "Epoch to u64", "ScriptHash to [u8; 32]"]
        {
            assert!(shown.contains(&format!("converts {conversion}\n")), "{shown}");
        }
        assert!(
            report
                .functions
                .iter()
                .any(|function| function.name == "same" && function.conversions.is_empty())
        );
    }
}

#[test]
fn a_relabelled_type_is_refused() {
    refuses("same", &[("/parameters/1/type", "Address")], "is compared with");
    refuses(
        "same",
        &[("/parameters/0/type", "Address"), ("/parameters/1/type", "Address")],
        "`Hash` passes unchanged as `Address`",
    );
    refuses("pick", &[("/parameters/2/type", "&Address")], "`Address` passes unchanged as `Hash`");
    refuses("order", &[("/parameters/0/type", "Address")], "`Address` passes unchanged as `OrderId`");
    refuses("order", &[("/parameters/1/type", "[u8; 32]")], "a plain value passes unchanged as `Address`");
    refuses(
        "amount",
        &[("/parameters/0/type", "&(u64, Address, OrderId)")],
        "`OrderId` passes unchanged as `Address`",
    );
    refuses("number", &[("/parameters/0/type", "u64")], "`Epoch` passes unchanged as a plain value");
}

#[test]
fn a_syscall_s_hash_keeps_its_type() {
    let reports = edited(|contract| function(contract, "owner")["parameters"][0]["type"] = json!("Hash"));
    for report in reports {
        assert!(report.findings.iter().any(|finding| finding.rule == Rule::Nominal), "{report}");
    }
    let reports = edited(|contract| {
        let owner = function(contract, "owner");
        (owner["parameters"][0]["type"], owner["conversions"][0]["from"]) = (json!("Hash"), json!("Hash"));
        function(contract, "own")["conversions"] =
            json!([{ "from": "[u8; 32]", "to": "Hash" }, { "from": "u256", "to": "ScriptHash" }]);
    });
    for report in reports {
        assert!(report.to_string().contains("`ScriptHash` passes unchanged as `Hash`"), "{report}");
    }
}

#[test]
fn a_constructor_rebound_to_another_type_is_refused() {
    refuses("make", &[("/result/type", "Address")], "as `Address`");
    refuses("make", &[("/conversions/0/to", "Address")], "a plain value passes unchanged as `Hash`");
    refuses("make", &[("/result/type", "Address"), ("/conversions/0/to", "Address")], "`Address`");
}
