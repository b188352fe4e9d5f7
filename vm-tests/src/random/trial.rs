//! Holds one random program to the reference interpreter, and shrinks it if it fails.

use cellc_runner::mock::{self, Builder, Cell};

use super::{args, program, shrink};
use crate::Subject;

/// How many sets of args each program is run on.
const RUNS: u64 = 4;

/// The exit code of each run or, as the error, what went wrong and the smallest program that shows it.
pub fn trial(seed: u64) -> Result<Vec<u8>, String> {
    let text = program(seed);
    run(&text, seed).map_err(|error| {
        // Numbers change as lines go, but the kind of failure must not.
        let kind =
            |error: &str| error.lines().next().unwrap_or_default().replace(|c: char| c.is_ascii_digit(), "");
        let small = shrink(&text, |text| run(text, seed).is_err_and(|other| kind(&other) == kind(&error)));
        format!("seed {seed}: {}\n\n{small}", run(&small, seed).err().unwrap_or(error))
    })
}

fn run(text: &str, seed: u64) -> Result<Vec<u8>, String> {
    let subject = Subject::new("random.cell", text)?;
    let run = |number| {
        let lock = mock::script("random", args(seed * RUNS + number));
        let transaction = Builder::new().input(Cell::new(&lock)).build();
        let group = transaction.select(None, None, &[]).map_err(|error| error.to_string())?;
        subject.run(&group)
    };
    (0..RUNS).map(run).collect()
}
