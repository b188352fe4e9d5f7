//! The codes with which a program can reject, and the lines of the user's source that give each.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::Path;

use cellc_checker::{ExitCode, Site as Line};
use cellc_dsl::source::Span;
use cellc_ir::{Failure, Function, Op, Program, Site, Terminator};

use crate::Script;

const ARITHMETIC: RangeInclusive<u8> = Failure::Overflow as u8..=Failure::OutOfRange as u8;

/// The failures that a function's own instructions give.
fn failures(function: &Function) -> impl Iterator<Item = (u8, Site)> {
    let checks = function.insts().filter_map(|inst| match inst.op {
        Op::Check { code, .. } => Some((code, inst.site)),
        _ => None,
    });
    checks.chain(function.blocks.values().filter_map(|block| match block.end {
        Terminator::Exit(code @ 1..) => Some((code, block.site)),
        _ => None,
    }))
}

/// A failure without a site of its own stands at the nearest call that has one.
fn sites(program: &Program) -> BTreeMap<u8, BTreeSet<Site>> {
    let mut sites = BTreeMap::<_, BTreeSet<_>>::new();
    let mut unplaced = BTreeMap::<_, BTreeSet<u8>>::new();
    for (id, function) in &program.functions {
        let mut all: Vec<_> = failures(function).collect();
        for inst in function.insts() {
            if let Op::Call(callee) = inst.op {
                // The library's arithmetic and indexing cannot fail while it decodes the parameters.
                let can_occur = |code: &&u8| id != program.entry() || !ARITHMETIC.contains(code);
                all.extend(unplaced[&callee].iter().filter(can_occur).map(|&code| (code, inst.site)));
            }
        }
        let own = unplaced.entry(id).or_default();
        for (code, site) in all {
            match site {
                Site::CALLER => own.insert(code),
                _ => sites.entry(code).or_default().insert(site),
            };
        }
    }
    sites
}

impl Script {
    /// What an exit code means in this script.
    pub fn message(&self, code: u8) -> Option<&str> {
        let own = self.tree.exit_codes.iter().find(|own| own.code == code).map(|own| own.message.as_str());
        own.or(Failure::from_repr(code).map(Failure::message))
    }

    /// The codes that are left in the `machine` IR. Their lines come from the IR before optimisation,
    /// which merges failures that have one code.
    pub(crate) fn exit_codes(&self, machine: &Program) -> Vec<ExitCode> {
        let codes: BTreeSet<_> =
            machine.functions.values().flat_map(failures).map(|(code, _)| code).collect();
        let sites = sites(&self.ir);
        let describe = |code: u8| {
            let mut lines: Vec<_> =
                sites.get(&code).into_iter().flatten().filter_map(|&site| self.line(site)).collect();
            lines.dedup();
            ExitCode {
                code: code as i8,
                message: self.message(code).unwrap_or_default().into(),
                sites: lines,
            }
        };
        codes.into_iter().map(describe).collect()
    }

    /// All of the user's files are in one folder, which is left out.
    fn line(&self, Site(start): Site) -> Option<Line> {
        let (at, _) = self.user_line(Span { start, end: start })?;
        Some(Line { file: Path::new(at.file).file_name()?.to_str()?.into(), line: at.line })
    }
}
