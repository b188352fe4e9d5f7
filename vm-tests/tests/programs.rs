//! Runs each lock in `programs/` as its `// run:` comments say. `src/annotated.rs` gives their form.

use cellc_vm_tests::{Subject, annotated_runs};
use datatest_stable::{Result, Utf8Path};

fn program(path: &Utf8Path, text: String) -> Result<()> {
    let runs = annotated_runs(&text)?;
    assert!(!runs.is_empty(), "there is no `// run:` line");
    let subject = Subject::new(path.as_str(), &text).unwrap_or_else(|error| panic!("{error}"));
    let failures = runs.into_iter().filter_map(|run| {
        Some(format!("line {}: {}", run.line, subject.expect(&run.group, run.expected).err()?))
    });
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

datatest_stable::harness! {
    { test = program, root = "programs", pattern = r"\.cell$" },
}
