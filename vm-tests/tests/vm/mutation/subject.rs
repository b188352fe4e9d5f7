//! The builds that are mutated, and the transactions that their mutants run on.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use cellc_checker::ScriptKind;
use cellc_driver::{OptLevel, Options, SourceFile};
use cellc_runner::{Group, Selector, Transaction};
use cellc_vm_tests::{MAX_CYCLES, annotated_runs};
use serde_json::Value;

use super::both::Lowered;
use super::interpreter::{Ending, Program};
use crate::cases::{among_strangers, own, typed};
use crate::examples::EXAMPLES;

const MOST_CASES: usize = 16;
const MOST_STEPS: u64 = 100_000_000;

pub struct Subject {
    pub name: String,
    pub elf: Vec<u8>,
    pub contract: Value,
    pub lowered: Lowered,
    pub cases: Vec<Case>,
}

/// A transaction, and how the build's IR and its ELF both end on it.
pub struct Case {
    pub group: Group,
    pub code: i8,
    pub steps: u64,
}

impl Subject {
    /// Its share of the mutants. A build that is slow to check or to run gets fewer.
    pub fn weight(&self) -> f64 {
        let steps: u64 = self.cases.iter().map(|case| case.steps).sum();
        1.0 / (self.elf.len() as f64 + steps as f64 / 100.0).max(1000.0)
    }
}

fn sources(folder: &str) -> Vec<(PathBuf, String)> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let paths: BTreeSet<_> = entries.map(|entry| entry.unwrap().path()).collect();
    let cells = paths.into_iter().filter(|path| path.extension().is_some_and(|end| end == "cell"));
    cells.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// Each example, with the transactions of its tests, the one beside it, and a bare one.
pub fn examples(levels: &[OptLevel]) -> Vec<Subject> {
    let load = |(path, text): (PathBuf, String)| {
        let tested = EXAMPLES.iter().filter(|example| example.source == text);
        let mut groups: Vec<_> =
            tested.flat_map(|example| (example.cases)()).map(|case| case.group).collect();
        let beside = fs::read_to_string(path.with_extension("tx.json")).ok();
        let beside =
            beside.map(|json| Transaction::parse(&json, &mut |name| fs::read(path.with_file_name(name))));
        let bare = among_strangers([typed(""), cellc_runner::mock::Cell::new(&own(""))], []).build();
        for transaction in beside.map(Result::unwrap).into_iter().chain([bare]) {
            let selectors = (0..4).flat_map(|at| {
                [Selector::InputLock, Selector::InputType, Selector::OutputType].map(|of| of(at))
            });
            groups.extend(selectors.filter_map(|selector| transaction.group(selector).ok()));
        }
        builds(&path, text, &groups, levels)
    };
    sources("../examples").into_iter().flat_map(load).collect()
}

/// The tests of the language, which have what no example needs.
pub fn programs(levels: &[OptLevel]) -> Vec<Subject> {
    let load = |(path, text): (PathBuf, String)| {
        let groups: Vec<_> = annotated_runs(&text).unwrap().into_iter().map(|run| run.group).collect();
        builds(&path, text, &groups, levels)
    };
    sources("programs").into_iter().flat_map(load).collect()
}

fn builds(path: &Path, text: String, groups: &[Group], levels: &[OptLevel]) -> Vec<Subject> {
    let source = SourceFile { name: path.file_name().unwrap().display().to_string(), text };
    let script = cellc_driver::analyse(&source, &mut |_| Err("a subject has one file".into()));
    let script = script.unwrap_or_else(|error| panic!("{error}"));
    let build = |&level| {
        let (name, options) =
            (format!("{} at {level}", source.name), Options { level, ..Options::default() });
        let built = script.build(&options).unwrap_or_else(|error| panic!("{name}: {error}"));
        let kind = built.report.claims.unwrap().script;
        let contract = serde_json::from_str(&built.contract).unwrap();
        let (program, mut cases) = (Program::read(&contract), Vec::new());
        for group in groups.iter().filter(|group| is_kind(group, kind)) {
            match program.run(group, MOST_STEPS) {
                (Ending::Exit(code), steps) => cases.push(Case { group: group.clone(), code, steps }),
                (Ending::Undecided, _) => {}
                (ending, _) => panic!("{name}: its own IR ends with {ending:?}"),
            }
        }
        let cases = varied(cases);
        for case in &cases {
            assert_eq!(case.group.run(&built.elf, MAX_CYCLES).map(|exit| exit.code), Ok(case.code), "{name}");
        }
        Subject { name, elf: built.elf, contract, lowered: Lowered::new(&script, options, kind), cases }
    };
    levels.iter().map(build).collect()
}

fn is_kind(group: &Group, kind: ScriptKind) -> bool {
    (group.selector().kind() == cellc_runner::Kind::Lock) == (kind == ScriptKind::Lock)
}

/// Cases that take different paths, as many to each exit as to any other.
fn varied(mut cases: Vec<Case>) -> Vec<Case> {
    cases.sort_by_key(|case| (case.code, case.steps));
    cases.dedup_by_key(|case| (case.code, case.steps));
    let codes: Vec<_> = cases.iter().map(|case| case.code).collect();
    let mut ranked: Vec<_> = cases.into_iter().enumerate().collect();
    ranked.sort_by_key(|(position, case)| position - codes.partition_point(|&code| code < case.code));
    ranked.into_iter().take(MOST_CASES).map(|(_, case)| case).collect()
}
