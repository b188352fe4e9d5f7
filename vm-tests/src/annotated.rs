//! The runs that a lock's comments ask for: `// run: args=HEX witness=HEX => CODE`.
//!
//! `witness` is the `lock` field; it and `args` may be left out. `CODE` is a number, the name of a
//! built-in failure, or a message in quotes.

use std::error::Error;

use cellc_runner::mock::{Builder, Cell, script, witness_args};
use cellc_runner::{Group, Selector};

use crate::Expected;

pub struct AnnotatedRun {
    pub line: usize,
    pub group: Group,
    pub expected: Expected,
}

pub fn annotated_runs(source: &str) -> Result<Vec<AnnotatedRun>, String> {
    let lines = (1..).zip(source.lines());
    let runs = lines.filter_map(|(line, text)| Some((line, text.trim().strip_prefix("// run:")?)));
    runs.map(|(line, text)| read(line, text).map_err(|error| format!("line {line}: {error}"))).collect()
}

fn read(line: usize, text: &str) -> Result<AnnotatedRun, Box<dyn Error>> {
    let (inputs, expected) = text.split_once("=>").ok_or("there is no `=>`")?;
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
    Ok(AnnotatedRun { line, group, expected: expected.trim().parse()? })
}
