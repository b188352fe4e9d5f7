//! Writes the measurements in `results/` afresh.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use cellc_driver::{Opt, OptLevel, Options, SourceFile};
use cellc_measurements::{Figures, Measurement};
use cellc_runner::Group;
use cellc_runner::mock::{self, Builder, Cell};

/// A lock, and the witness field of each of its vectors.
struct Subject {
    path: &'static str,
    /// The steps of the ABI that it is also measured without.
    steps: &'static [Opt],
    vectors: Vec<(&'static str, Vec<u8>)>,
}

fn subjects() -> Vec<Subject> {
    let amounts =
        |numbers: &[u128]| numbers.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<_>>();
    let counting = |length: usize| (0..=u8::MAX).cycle().take(length).collect::<Vec<_>>();
    let high = 1 << 64;
    vec![
        Subject {
            path: "../examples/wide_sum.cell",
            steps: &[Opt::RegisterValues],
            vectors: vec![
                ("zero", amounts(&[0; 6])),
                ("upper limbs", amounts(&[high, 2 * high, 3 * high, 4 * high, 5 * high, 15 * high])),
                ("maximum", amounts(&[u128::MAX - 4, 1, 1, 1, 1, u128::MAX])),
                ("overflow", amounts(&[u128::MAX, 1, 0, 0, 0, 0])),
            ],
        },
        Subject {
            path: "programs/allow_list.cell",
            steps: &[Opt::ParameterBorrowing, Opt::LengthElision],
            vectors: vec![("last of four", [counting(128), counting(128)[96..].into()].concat())],
        },
        Subject {
            path: "programs/forward_chain.cell",
            steps: &[Opt::ResultForwarding],
            vectors: vec![("one page", counting(8))],
        },
        Subject {
            path: "programs/phases.cell",
            steps: &[Opt::SharedStorage],
            vectors: vec![("three", counting(8))],
        },
        Subject {
            path: "programs/ledger.cell",
            steps: &[Opt::RegisterValues],
            vectors: vec![("four payments", amounts(&[9 * high, 5, high, 2 * high, 7, 3 * high - 1]))],
        },
    ]
}

fn folder() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn spend(field: &[u8]) -> Result<Group, Box<dyn Error>> {
    let witness = mock::witness_args([Some(field), None, None]);
    let transaction = Builder::new().input(Cell::new(&mock::script("lock", []))).witness(0, witness).build();
    Ok(transaction.group("input.0.lock".parse()?)?)
}

/// Each file, and what it should hold.
fn results() -> Result<Vec<(PathBuf, Measurement)>, Box<dyn Error>> {
    let mut results = vec![];
    for Subject { path, steps, vectors } in subjects() {
        let source = SourceFile { name: path.into(), text: fs::read_to_string(folder().join(path))? };
        let script = cellc_driver::analyse(&source, &mut |_| Err("a measured program has one file".into()))?;
        let vectors = vectors.iter().map(|(name, field)| Ok((name.to_string(), spend(field)?)));
        let vectors = vectors.collect::<Result<Vec<_>, Box<dyn Error>>>()?;
        let after = Figures::measure(&script, &Options::default(), &vectors)?;
        let unoptimised = ("json".to_owned(), Options { level: OptLevel::O0, ..Options::default() });
        let without =
            |&step| (format!("{step}.json"), Options { no_opt: [step].into(), ..Options::default() });
        for (extension, options) in steps.iter().map(without).chain([unoptimised]) {
            let name = Path::new(path).file_name().ok_or("a program is a file")?;
            let before = Figures::measure(&script, &options, &vectors)?;
            let file = folder().join("results").join(name).with_extension(extension);
            results.push((file, Measurement::new(&script, before, after.clone())));
        }
    }
    Ok(results)
}

fn main() -> Result<(), Box<dyn Error>> {
    for (path, measurement) in results()? {
        fs::write(&path, serde_json::to_string_pretty(&measurement)? + "\n")?;
        println!("{}\n{measurement}", path.strip_prefix(folder())?.display());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_results_are_current_and_every_step_saves_something() {
        let results = results().unwrap();
        assert_eq!(
            fs::read_dir(folder().join("results")).unwrap().count(),
            results.len(),
            "a file too many or too few"
        );
        for (path, measured) in &results {
            let saved = Measurement::from_json(&fs::read_to_string(path).unwrap()).unwrap();
            assert_eq!(
                &saved,
                measured,
                "{} is stale: run `cargo run -p cellc-measurements`",
                path.display()
            );
            let costs = |side: &Figures| [side.peak_stack_bytes, side.vectors[0].cycles.unwrap()];
            let (before, after) = (costs(&measured.before), costs(&measured.after));
            assert!(after[0] < before[0] || after[1] < before[1], "nothing is saved in {}", path.display());
        }
        for step in Opt::ABI_STEPS {
            assert!(subjects().iter().any(|subject| subject.steps.contains(&step)), "{step} is not measured");
        }
    }
}
