//! Holds one random program to the reference interpreter, and shrinks it if it fails.

use cellc_driver::{Opt, OptLevel, Options};
use cellc_runner::Kind;
use fastrand::Rng;
use strum::IntoEnumIterator;

use super::entry::WRONG_CONSTANT;
use super::{program, shrink, transaction};
use crate::Subject;

/// How many transactions each program is run on.
const RUNS: usize = 3;

/// The errors that a bold program may have: a constant that rejects or holds a vector, and those of borrowing.
const FAIR_REFUSALS: [&str; 3] = ["error[E0219]", "error[E0224]: a constant", "error[E05"];

/// The exit code of each run or, as the error, what went wrong and the smallest program that shows it.
pub fn trial(seed: u64) -> Result<Vec<u8>, String> {
    let mut text = program(seed, true);
    let mut outcome = run(&text, seed);
    let is_fair =
        |line: &str| !line.starts_with("error") || FAIR_REFUSALS.iter().any(|it| line.starts_with(it));
    if outcome.as_ref().is_err_and(|error| error.starts_with("error") && error.lines().all(is_fair)) {
        text = program(seed, false);
        outcome = run(&text, seed);
    }
    outcome.map_err(|error| {
        // Numbers change as lines go, but the kind of failure must not.
        let kind =
            |error: &str| error.lines().next().unwrap_or_default().replace(|c: char| c.is_ascii_digit(), "");
        let small = shrink(&text, |text| run(text, seed).is_err_and(|other| kind(&other) == kind(&error)));
        format!("seed {seed}: {}\n\n{small}", run(&small, seed).err().unwrap_or(error))
    })
}

/// The default, and one of `-O0`, `-Os`, or either of the last two with some passes off.
fn settings(rng: &mut Rng) -> Vec<Options> {
    let choice = rng.usize(..4);
    let level = [OptLevel::O0, OptLevel::Os, OptLevel::Default, OptLevel::Os][choice];
    let off = Opt::iter().nth(rng.usize(..Opt::iter().len()));
    let no_opt = Opt::iter().filter(|&opt| choice >= 2 && (Some(opt) == off || rng.u8(..5) == 0)).collect();
    vec![Options::default(), Options { level, no_opt }]
}

fn run(text: &str, seed: u64) -> Result<Vec<u8>, String> {
    let mut rng = Rng::with_seed(!seed);
    let subject = Subject::under(settings(&mut rng), "random.cell", text)?;
    let kind = if text.contains("action random") { Kind::Type } else { Kind::Lock };
    let run = |_| match subject.run(&transaction::group(&mut rng, kind))? {
        code if subject.script.message(code) == Some(WRONG_CONSTANT) => Err(WRONG_CONSTANT.into()),
        code => Ok(code),
    };
    (0..RUNS).map(run).collect()
}
