//! Runs each lock in `programs/` as its comments say: `// run: args=HEX witness=HEX => CODE`.
//!
//! `witness` is the `lock` field; it and `args` may be left out. `CODE` is a number, the name of a
//! built-in failure, or a message in quotes.

use cellc_runner::Selector;
use cellc_runner::mock::{Builder, Cell, script, witness_args};
use cellc_vm_tests::{Expected, Subject};
use datatest_stable::{Result, Utf8Path};

fn program(path: &Utf8Path, text: String) -> Result<()> {
    let runs = (1..)
        .zip(text.lines())
        .filter_map(|(number, line)| Some((number, line.trim().strip_prefix("// run:")?)));
    let runs: Vec<_> = runs.collect();
    assert!(!runs.is_empty(), "there is no `// run:` line");
    let subject = Subject::new(path.as_str(), &text).unwrap_or_else(|error| panic!("{error}"));
    let failures = runs
        .iter()
        .filter_map(|(number, line)| Some(format!("line {number}: {}", run(&subject, line).err()?)));
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

fn run(subject: &Subject, line: &str) -> Result<()> {
    let (inputs, expected) = line.split_once("=>").ok_or("there is no `=>`")?;
    let (mut args, mut transaction) = (vec![], Builder::new());
    for input in inputs.split_whitespace() {
        match input.split_once('=') {
            Some(("args", bytes)) => args = hex::decode(bytes)?,
            Some(("witness", bytes)) => {
                transaction = transaction.witness(0, witness_args([Some(&hex::decode(bytes)?), None, None]));
            }
            _ => return Err(format!("`{input}` is neither `args=HEX` nor `witness=HEX`").into()),
        }
    }
    let group =
        transaction.input(Cell::new(&script("program", args))).build().group(Selector::InputLock(0))?;
    Ok(subject.expect(&group, expected.trim().parse::<Expected>()?)?)
}

datatest_stable::harness! {
    { test = program, root = "programs", pattern = r"\.cell$" },
}
