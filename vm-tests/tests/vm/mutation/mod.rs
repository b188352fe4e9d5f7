//! Seeded mutants of ELFs and contract files, each with its hash brought up to date. Whichever the checker
//! passes must do in the VM what its own IR says, and that IR must misuse no memory.
//!
//! `MUTANTS` sets how many are counted, and `SEED` which.

mod both;
mod contract;
mod elf;
mod interpreter;
mod subject;

use std::collections::BTreeMap;
use std::fmt;

use cellc_checker::Rule;
use cellc_driver::OptLevel;
use cellc_vm_tests::MAX_CYCLES;
use fastrand::Rng;
use interpreter::{Ending, Program};
use serde_json::Value;
use strum::IntoEnumIterator;
use subject::Subject;

const QUICK: usize = 1500;
/// With this many, each rule must be the only one that stops some mutant.
const THOROUGH: usize = 100_000;
/// A mutant that breaks one of these was not read, and does not count.
const UNREAD: [Rule; 2] = [Rule::Elf, Rule::Format];
/// No mutant is too large or has a wrong hash, and none is rebuilt.
const OUT_OF_REACH: [Rule; 3] = [Rule::Budget, Rule::DataHash, Rule::Source];

/// Frames are derived callees first, so no other rule can be tried on a cycle.
const INDISPENSABLE: Rule = Rule::CallCycle;

pub struct Mutant {
    elf: Vec<u8>,
    contract: Value,
    /// What was done, for a failure's message.
    change: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Elf,
    Contract,
    Both,
}

#[derive(Default)]
struct Tally {
    /// How many mutants of each kind count, and how many of them pass.
    kinds: BTreeMap<Kind, [usize; 2]>,
    /// How many mutants each rule refuses, and how many of them no other rule would.
    rules: BTreeMap<Rule, [usize; 2]>,
    unread: usize,
    compared: usize,
    /// Runs in which the IR went on too long, or made a syscall that the interpreter lacks.
    undecided: usize,
    failures: Vec<String>,
}

impl Tally {
    fn counted(&self) -> usize {
        self.kinds.values().map(|[counted, _]| counted).sum()
    }

    fn judge(&mut self, subject: &Subject, kind: Kind, mut mutant: Mutant) {
        mutant.contract["data_hash"] = cellc_checker::data_hash(&mutant.elf).into();
        if mutant.elf == subject.elf && mutant.contract == subject.contract {
            return;
        }
        let text = mutant.contract.to_string();
        let rule = cellc_checker::check(&mutant.elf, &text).findings.first().map(|finding| finding.rule);
        if rule.is_some_and(|rule| UNREAD.contains(&rule)) {
            self.unread += 1;
            return;
        }
        let [counted, passed] = self.kinds.entry(kind).or_default();
        *counted += 1;
        *passed += usize::from(rule.is_none());
        if let Some(rule) = rule {
            let [refused, alone] = self.rules.entry(rule).or_default();
            *refused += 1;
            *alone += usize::from(cellc_checker::audit::passes_without(rule, &mutant.elf, text.as_bytes()));
        } else if let Err(failure) = self.compare(subject, kind, &mutant) {
            self.failures.push(format!("{}: {} passes, but {failure}", subject.name, mutant.change));
        }
    }

    fn compare(&mut self, subject: &Subject, kind: Kind, mutant: &Mutant) -> Result<(), String> {
        let program = (kind != Kind::Elf).then(|| Program::read(&mutant.contract));
        for (position, case) in subject.cases.iter().enumerate() {
            let by_ir = match &program {
                Some(program) => program.run(&case.group, 4 * case.steps + 10_000).0,
                None => Ending::Exit(case.code),
            };
            match by_ir {
                Ending::Misuse(misuse) => return Err(format!("on transaction {position} its IR {misuse}")),
                Ending::Undecided => self.undecided += 1,
                Ending::Exit(_) | Ending::VmError => {
                    let by_vm = match mutant.elf == subject.elf {
                        true => Ok(case.code),
                        false => case.group.run(&mutant.elf, 10 * MAX_CYCLES).map(|exit| exit.code),
                    };
                    if !by_ir.is(&by_vm) {
                        return Err(format!("transaction {position} gives {by_vm:?}, and its IR {by_ir:?}"));
                    }
                    self.compared += 1;
                }
            }
        }
        Ok(())
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{} mutants, and {} more that could not be read", self.counted(), self.unread)?;
        for (kind, [counted, passed]) in &self.kinds {
            writeln!(f, "{:<20}{counted:>8} counted{passed:>8} passed", format!("{kind:?}"))?;
        }
        for (rule, [refused, alone]) in &self.rules {
            writeln!(f, "{rule:<20}{refused:>8} refused{alone:>8} by it alone")?;
        }
        writeln!(f, "{} runs agree with their IR, and {} are undecided", self.compared, self.undecided)?;
        self.failures.iter().try_for_each(|failure| writeln!(f, "{failure}"))
    }
}

fn setting(name: &str) -> Option<usize> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

#[test]
fn no_mutant_passes_and_differs_from_its_ir() {
    let wanted = setting("MUTANTS").unwrap_or(QUICK);
    let mut random = Rng::with_seed(setting("SEED").unwrap_or(1) as u64);
    let subjects = match wanted {
        0..=QUICK => subject::examples(&[OptLevel::Default]),
        _ => [subject::examples, subject::programs]
            .into_iter()
            .flat_map(|load| load(&[OptLevel::O0, OptLevel::Default, OptLevel::Os]))
            .collect(),
    };
    let (mut tally, all) = (Tally::default(), subjects.iter().map(Subject::weight).sum::<f64>());
    let mut due = 0.0;
    for subject in &subjects {
        due += wanted as f64 * subject.weight() / all;
        while tally.counted() < due.round() as usize {
            let (kind, mutant) = match random.u8(..10) {
                0..4 => (Kind::Elf, elf::mutant(subject, &mut random)),
                4..8 => (Kind::Contract, contract::mutant(subject, &mut random)),
                _ => (Kind::Both, both::mutant(subject, &mut random)),
            };
            mutant.into_iter().for_each(|mutant| tally.judge(subject, kind, mutant));
        }
    }
    println!("{} builds, {tally}", subjects.len());
    assert!(tally.failures.is_empty(), "{} mutants pass wrongly", tally.failures.len());
    assert!(tally.undecided < tally.compared / 10 && !tally.rules.contains_key(&Rule::DataHash));
    if wanted >= THOROUGH {
        let rules = Rule::iter().filter(|rule| !UNREAD.contains(rule) && !OUT_OF_REACH.contains(rule));
        let idle: Vec<_> = rules
            .filter(|rule| {
                tally.rules.get(rule).is_none_or(|&[_, alone]| alone == 0 && *rule != INDISPENSABLE)
            })
            .collect();
        assert_eq!(idle, [], "no mutant is stopped by one of these rules alone");
    }
}
