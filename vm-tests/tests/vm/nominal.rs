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

/// The reports on a source's contract file as `edit` leaves it, at each level.
fn edited(text: &str, edit: impl Fn(&mut Value)) -> [Report; 3] {
    let source = SourceFile { name: "test.cell".into(), text: text.into() };
    let script = cellc_driver::analyse(&source, &mut |_| Err(String::new()));
    let script = script.unwrap_or_else(|error| panic!("{error}"));
    [OptLevel::O0, OptLevel::Default, OptLevel::Os].map(|level| {
        let built = script.build(&Options { level, ..Options::default() });
        let built = built.unwrap_or_else(|error| panic!("{error}"));
        let mut contract = serde_json::from_str(&built.contract).unwrap();
        edit(&mut contract);
        cellc_checker::check(&built.elf, &contract.to_string())
    })
}

fn functions(contract: &mut Value) -> impl Iterator<Item = &mut Value> {
    contract["functions"].as_array_mut().unwrap().iter_mut()
}

fn function<'a>(contract: &'a mut Value, name: &str) -> &'a mut Value {
    functions(contract).find(|function| function["name"] == name).unwrap()
}

/// Puts one type for another throughout a function: in its signature, its objects and its conversions.
fn rebind(function: &mut Value, from: &str, to: &str) {
    let text = function.to_string().replace(&format!("\"{from}\""), &format!("\"{to}\""));
    *function = serde_json::from_str(&text).unwrap();
}

/// Requires a refusal that names each of `types`.
#[track_caller]
fn refuses(text: &str, types: &[&str], edit: impl Fn(&mut Value)) {
    for report in edited(text, edit) {
        let [finding] = &report.findings[..] else { panic!("wanted a refusal\n{report}") };
        let names_all = types.iter().all(|ty| finding.message.contains(ty));
        assert!(finding.rule == Rule::Nominal && names_all, "wanted {types:?}\n{report}");
    }
}

#[test]
fn the_report_lists_every_conversion() {
    for report in edited(SOURCE, |_| {}) {
        let shown = report.to_string();
        for conversion in
            ["[u8; 32] to Hash", "OrderId to [u8; 32]", "Epoch to u64", "ScriptHash to [u8; 32]"]
        {
            assert!(shown.contains(&format!("converts {conversion}\n")), "{shown}");
        }
        let same = report.functions.iter().find(|function| function.name == "same").unwrap();
        assert_eq!(same.conversions, []);
    }
}

#[test]
fn the_report_names_the_types_that_are_held_apart() {
    let is_listed = |report: &Report| report.nominal_types.iter().any(|name| name == "Address");
    assert!(edited(SOURCE, |_| {}).iter().all(is_listed));
    for report in edited(SOURCE, |contract| contract["types"]["Address"]["fields"][0]["name"] = json!("x")) {
        assert!(report.passed() && !is_listed(&report), "{report}");
    }
}

#[test]
fn a_relabelled_type_is_refused() {
    for (name, parameter, ty, named) in [
        ("same", 1, "Address", ["`Hash` is compared with", "`Address`"]),
        ("pick", 2, "&Address", ["`Address`", "`Hash`"]),
        ("order", 0, "Address", ["`Address`", "`OrderId`"]),
        ("order", 1, "[u8; 32]", ["a plain value", "`Address`"]),
        ("amount", 0, "&(u64, Address, OrderId)", ["`OrderId`", "`Address`"]),
        ("number", 0, "u64", ["`Epoch`", "a plain value"]),
    ] {
        refuses(SOURCE, &named, |contract| {
            function(contract, name)["parameters"][parameter]["type"] = json!(ty)
        });
    }
    refuses(SOURCE, &["`Hash` passes unchanged as `Address`"], |contract| {
        rebind(function(contract, "same"), "Hash", "Address")
    });
}

#[test]
fn arithmetic_that_changes_nothing_keeps_the_type() {
    for identity in ["add v0, 0", "or v0, v0", "offset 0, v0", "rotr v0, 64"] {
        refuses(SOURCE, &["`Epoch` passes unchanged as a plain value"], |contract| {
            let later = function(contract, "later");
            let body = later["body"].as_array_mut().unwrap();
            let call = body.iter().position(|line| line.as_str().unwrap().contains("call")).unwrap();
            let line = body[call].as_str().unwrap().to_owned();
            let (callee, argument) = line.trim_end_matches(')').split_once('(').unwrap();
            let laundered = format!("v99 = {}", identity.replace("v0", argument));
            body.splice(call..=call, [laundered.into(), format!("{callee}(v99)").into()]);
            for function in functions(contract).filter(|f| f["name"] == "number") {
                rebind(function, "Epoch", "u64");
                function["conversions"] = json!([{ "from": "u64", "to": "Epoch" }]);
            }
        });
    }
}

#[test]
fn a_syscall_s_hash_keeps_its_type() {
    refuses(SOURCE, &["`ScriptHash` passes unchanged as `Hash`"], |contract| {
        functions(contract).for_each(|function| rebind(function, "ScriptHash", "Hash"))
    });
}

#[test]
fn a_constructor_rebound_to_another_type_is_refused() {
    refuses(SOURCE, &["`Address`"], |contract| {
        function(contract, "make")["result"]["type"] = json!("Address")
    });
    refuses(SOURCE, &["`Address`", "`Hash`"], |contract| {
        let makes = |function: &&mut Value| function["conversions"][0]["to"] == "Hash";
        functions(contract).filter(makes).for_each(|function| rebind(function, "Hash", "Address"))
    });
}

/// The code and the IR are those of a source that swaps two values, and the file lists no conversion for it.
#[test]
fn a_swap_in_both_the_code_and_the_ir_is_refused() {
    let swapped = SOURCE.replace("id, payee }", "id: OrderId(payee.0), payee: Address(id.0) }");
    assert!(edited(&swapped, |_| {}).iter().all(Report::passed));
    refuses(&swapped, &["passes unchanged"], |contract| {
        function(contract, "order")["conversions"] = json!([])
    });
}
