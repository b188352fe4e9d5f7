//! Programs, and the errors that a person sees for them.
//!
//! A file under `messages/` holds cases. Each starts with `//= title`, followed by `: E0001 E0002` if
//! it must be refused with those codes. The `.snap` file beside it shows the messages in full.

use std::path::Path;

use cellc_dsl::diagnostic::{Diagnostic, Style, render_all};
use cellc_dsl::source::Sources;
use cellc_dsl::syntax::{Bodies, parse_file};

datatest_stable::harness! {
    { test = syntax, root = "tests/messages/syntax", pattern = r"\.cell$" },
    { test = analysis, root = "tests/messages/check", pattern = r"\.cell$" },
    { test = analysis, root = "tests/messages/flow", pattern = r"\.cell$" },
}

fn syntax(path: &Path, text: String) -> datatest_stable::Result<()> {
    check_cases(path, &text, |source| {
        let (mut sources, mut errors) = (Sources::default(), vec![]);
        let file = sources.add("case.cell", source).unwrap();
        parse_file(&sources, file, Bodies::Now, &mut errors);
        (sources, errors)
    })
}

/// A case may be just a `fn test()`. If it is accepted it is also run, as the interpreter notices a
/// dangling reference.
fn analysis(path: &Path, text: String) -> datatest_stable::Result<()> {
    check_cases(path, &text, |source| {
        let entry = if source.contains("fn test()") { "lock main() { test(); accept; }" } else { "" };
        let mut sources = Sources::default();
        let file = sources.add("case.cell", &format!("{source}{entry}")).unwrap();
        let program = match cellc_dsl::analyse(&mut sources, file, &mut |_| Err("no modules".into())) {
            Ok(program) => program,
            Err(errors) => return (sources, errors),
        };
        if let Some((test, _)) = program.module.functions.iter().find(|(_, each)| each.name == "test") {
            assert_eq!(
                cellc_dsl::interpret::constant(&program.module, test, &mut 0),
                Ok(vec![]),
                "in\n{source}"
            );
        }
        (sources, vec![])
    })
}

fn check_cases(
    path: &Path,
    text: &str,
    run: impl Fn(&str) -> (Sources, Vec<Diagnostic>),
) -> datatest_stable::Result<()> {
    let (mut shown, mut wrong) = (String::new(), String::new());
    for case in text.split("//= ").skip(1) {
        let (heading, source) = case.split_once('\n').ok_or("a case has no source")?;
        let (title, expected) = heading.split_once(": ").unwrap_or((heading, ""));
        let (sources, errors) = run(source);
        let report = format!("=== {title}\n\n{}\n", render_all(&errors, &sources, Style::Plain));
        if !errors.iter().map(|error| error.code.to_string()).eq(expected.split_whitespace()) {
            wrong += &report;
        } else if !errors.is_empty() {
            shown += &report;
        }
    }
    assert!(wrong.is_empty(), "these cases do not give the codes in their headings:\n\n{wrong}");
    if !shown.is_empty() {
        let folder = path.canonicalize()?.with_file_name("");
        let name = path.file_stem().ok_or("a file has no name")?.to_string_lossy();
        insta::with_settings!({ snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(&*name, shown);
        });
    }
    Ok(())
}
