//! Transactions with what a script must make of them.

use cellc_runner::mock::{Builder, Cell, Script, script, witness_args};
use cellc_runner::{Group, Selector};
use cellc_vm_tests::{Expected, Subject};

pub struct Case {
    pub name: String,
    pub group: Group,
    pub expected: Expected,
}

/// A case for the script at `selector`.
pub fn case(name: impl Into<String>, tx: Builder, selector: &str, expected: impl Into<Expected>) -> Case {
    let group = tx.build().group(selector.parse::<Selector>().unwrap()).unwrap();
    Case { name: name.into(), group, expected: expected.into() }
}

#[track_caller]
pub fn check(source: &str, cases: impl IntoIterator<Item = Case>) {
    let subject = Subject::new("test.cell", source).unwrap_or_else(|error| panic!("{error}"));
    let run =
        |case: Case| Some(format!("{}: {}", case.name, subject.expect(&case.group, case.expected).err()?));
    let failures: Vec<_> = cases.into_iter().filter_map(run).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

pub fn lock(owner: impl AsRef<[u8]>) -> Script {
    script("a lock", owner)
}

/// The script under test.
pub fn own(args: impl AsRef<[u8]>) -> Script {
    script("under test", args)
}

/// A cell of another script, whose data no test's script can decode.
pub fn stranger() -> Cell {
    Cell::new(&lock("stranger")).type_script(&script("another type", "")).data("???")
}

/// A cell that has the script under test, without args, as its type.
pub fn typed(data: impl AsRef<[u8]>) -> Cell {
    Cell::new(&lock("holder")).type_script(&own("")).data(data)
}

/// Input 0 and output 0 are strangers, so that a group's indexes are not the transaction's.
pub fn among_strangers(
    inputs: impl IntoIterator<Item = Cell>,
    outputs: impl IntoIterator<Item = Cell>,
) -> Builder {
    let tx = Builder::new().input(stranger()).output(stranger()).witness(0, "not a WitnessArgs");
    let tx = inputs.into_iter().fold(tx, |tx, cell| tx.input(cell).input(stranger()));
    outputs.into_iter().fold(tx, |tx, cell| tx.output(cell).output(stranger()))
}

/// The group's first cell in [`among_strangers`].
pub fn first_cell(inputs: usize) -> &'static str {
    if inputs > 0 { "input.1.type" } else { "output.1.type" }
}

/// A Molecule table, or a vector of items that vary in size.
pub fn table(items: &[Vec<u8>]) -> Vec<u8> {
    let mut words = vec![4 + 4 * items.len()];
    for item in items {
        words.push(words[words.len() - 1] + item.len());
    }
    words.rotate_right(1);
    words.iter().flat_map(|&word| (word as u32).to_le_bytes()).chain(items.concat()).collect()
}

/// A lock's group, with these args and this `lock` field.
pub fn with_field(args: &[u8], field: &[u8]) -> Group {
    let tx = Builder::new().input(Cell::new(&own(args))).witness(0, witness_args([Some(field), None, None]));
    tx.build().group(Selector::InputLock(0)).unwrap()
}
