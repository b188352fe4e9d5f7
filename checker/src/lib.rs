//! Checks a CKB-VM program against its contract file, without trusting the compiler.

mod finding;
mod report;

pub use finding::{Finding, Rule};
pub use report::{
    AbiReport, ChainLink, Claims, ExitCode, FunctionReport, Level, OptLevel, Options, Passing, Report,
    ScriptKind, Site, Step, SyscallUse, ValueReport, Verdict,
};

/// Checks that `elf` is well formed and does what the IR in the text of its contract file says.
pub fn check(elf: &[u8], _contract: &str) -> Report {
    unsupported(Level::Equivalence, elf)
}

/// Checks what can be known from `elf` alone.
pub fn check_structure(elf: &[u8]) -> Report {
    unsupported(Level::Structure, elf)
}

/// CKB's hash of a cell's data, as `0x` and hex.
pub fn data_hash(bytes: &[u8]) -> String {
    format!("0x{}", hex::encode(ckb_hash::blake2b_256(bytes)))
}

fn unsupported(level: Level, elf: &[u8]) -> Report {
    let mut report = Report::new(level, elf);
    report.findings.push(Rule::Elf.broken("this version of the checker reads no ELF"));
    report
}
