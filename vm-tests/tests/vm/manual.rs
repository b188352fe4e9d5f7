//! The examples in the manual.
//!
//! A block fenced as `cell` must compile, and one fenced as `cell,E0123` must fail with that code. If it
//! has a `fn example()`, that must also run to its end.

use std::fs;
use std::path::Path;

use cellc_driver::{Error, Options, SourceFile};
use cellc_runner::mock::{Builder, Cell};
use cellc_vm_tests::MAX_CYCLES;

use crate::cases::own;

fn check_block(code: Option<&str>, block: &str) -> Result<(), String> {
    let is_example = block.contains("fn example()");
    let entry = if is_example { "lock main() { example(); accept; }" } else { "" };
    let source = SourceFile { name: "example.cell".into(), text: format!("{block}{entry}") };
    let built =
        cellc_driver::compile(&source, &mut |_| Err("an example is one file".into()), &Options::default());
    match (built, code) {
        (Err(Error::Source { diagnostics, .. }), Some(code))
            if diagnostics.iter().all(|error| error.code.to_string() == code) =>
        {
            Ok(())
        }
        (Err(error), _) => Err(error.to_string()),
        (Ok(_), Some(code)) => Err(format!("this should fail with {code}:\n{block}")),
        (Ok(artifact), None) if is_example => {
            let group =
                Builder::new().input(Cell::new(&own(""))).build().group("input.0.lock".parse().unwrap());
            match group.unwrap().run(&artifact.elf, MAX_CYCLES) {
                Ok(exit) if exit.code == 0 => Ok(()),
                other => Err(format!("this ends with {other:?}:\n{block}")),
            }
        }
        (Ok(_), None) => Ok(()),
    }
}

#[test]
fn every_example_does_as_its_page_says() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let (mut count, mut failures) = (0, vec![]);
    for page in
        pages.filter(|page| page.extension().is_some_and(|kind| kind == "md")).chain([root.join("README.md")])
    {
        for fenced in fs::read_to_string(&page).unwrap().split("```").skip(1).step_by(2) {
            let (heading, block) = fenced.split_once('\n').unwrap();
            let (language, code) =
                heading.split_once(',').map_or((heading, None), |(name, code)| (name, Some(code)));
            if language == "cell" {
                count += 1;
                failures.extend(
                    check_block(code, block).err().map(|error| format!("{}: {error}", page.display())),
                );
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    assert!(count > 10, "the manual's examples were not found");
}
