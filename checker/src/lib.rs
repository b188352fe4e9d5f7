//! Checks a CKB-VM program against its contract file, without trusting the compiler.
//!
//! [`check`] proves that the machine code does what the IR in the contract file says.
//! [`check_structure`] needs only the ELF, and derives its functions, frames, peak stack and
//! syscalls. Both run the code on symbolic values, so they depend on what it means and not on how a
//! compiler spells it. Both give a [`Report`] for any input, after a bounded amount of work.
//!
//! ```
//! use cellc_checker::{Rule, check_structure};
//!
//! let report = check_structure(b"#!/bin/sh");
//! assert!(!report.passed());
//! assert_eq!(report.findings[0].rule, Rule::Elf);
//! ```

#[cfg(feature = "rule-audit")]
pub mod audit;
mod budget;
mod code;
mod conclusion;
mod contract;
mod equivalence;
mod finding;
mod image;
mod instruction;
mod machine;
mod nominal;
mod register;
mod report;
mod safety;
mod show;
mod stack;
mod structure;
mod sweep;
mod syscall;
mod term;
mod word;

use budget::Budget;
pub use budget::LARGEST_INPUT;
use code::Code;
use contract::Contract;
use finding::Checked;
pub use finding::{Finding, Rule};
use image::Image;
use machine::Machine;
pub use report::{
    AbiReport, ChainLink, Claims, Conversion, ExitCode, FunctionReport, Level, OptLevel, Options, Passing,
    Report, ScriptKind, Site, Step, SyscallUse, ValueReport, Verdict,
};
pub use safety::proving;

/// Checks that `elf` is well formed and does what the IR in the text of its contract file says.
pub fn check(elf: &[u8], contract: &(impl AsRef<[u8]> + ?Sized)) -> Report {
    report(Level::Equivalence, elf, Some(contract.as_ref()))
}

/// Checks what can be known from `elf` alone.
pub fn check_structure(elf: &[u8]) -> Report {
    report(Level::Structure, elf, None)
}

/// CKB's hash of a cell's data, as `0x` and hex.
pub fn data_hash(bytes: &[u8]) -> String {
    format!("0x{}", hex::encode(ckb_hash::blake2b_256(bytes)))
}

fn report(level: Level, elf: &[u8], contract: Option<&[u8]>) -> Report {
    let mut report = Report { level, elf_bytes: elf.len() as u64, ..Report::default() };
    if let Err(finding) = run(elf, contract, &mut report) {
        report.findings.push(finding);
    }
    report
}

fn run(elf: &[u8], contract: Option<&[u8]>, report: &mut Report) -> Checked<()> {
    let budget = Budget::for_inputs(elf.len(), contract.map_or(0, <[u8]>::len))?;
    report.data_hash = data_hash(elf);
    let mut code = Code::new(Image::load(elf)?);
    let contract = contract.map(|text| Contract::read(text, &report.data_hash, &budget)).transpose()?;
    report.claims = contract.as_ref().map(|contract| contract.claims.clone());

    let mut machine = Machine::new(&mut code, &budget);
    let followed = match &contract {
        Some(contract) => equivalence::check(&mut machine, contract)
            .and_then(|addresses| safety::check(contract, &addresses, &budget))
            .and_then(|()| nominal::check(contract, &budget)),
        None => structure::check(&mut machine),
    };
    let outcome = followed.and_then(|()| conclusion::conclude(&mut machine, contract.as_ref(), report));
    outcome
        .map_err(|finding| Finding { instruction: finding.address.and_then(|pc| code.show(pc)), ..finding })
}
