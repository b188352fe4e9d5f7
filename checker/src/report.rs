//! What a check found.

use serde::{Deserialize, Serialize};

use crate::conclusion::UNVERIFIED;
use crate::finding::{Finding, Rule};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Passed,
    #[default]
    Refused,
}

/// How much was asked of the program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// The ELF alone.
    #[default]
    Structure,
    /// The structure, and that the code does what the contract file's IR says.
    Equivalence,
}

/// The outcome of a check. A refusal claims nothing, so its figures are absent, except that
/// [`Rule::StackOverflow`](crate::Rule) comes with `peak_stack_bytes` and `deepest_chain`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Report {
    pub verdict: Verdict,
    pub level: Level,
    /// CKB's hash of the ELF, as `0x` and hex. Empty if a file is too large to be read.
    pub data_hash: String,
    pub elf_bytes: u64,
    /// The writable memory that the ELF's segments and the contract file's arena reserve.
    pub static_bytes: Option<u64>,
    pub peak_stack_bytes: Option<u64>,
    /// The calls that reach the peak, from the entry down.
    pub deepest_chain: Vec<ChainLink>,
    /// Callees first, the entry last.
    pub functions: Vec<FunctionReport>,
    /// The types that no value enters or leaves but by a function's conversions.
    pub nominal_types: Vec<String>,
    pub syscalls: Vec<SyscallUse>,
    /// The constant codes with which the program can exit, in order.
    pub exit_codes: Vec<i8>,
    /// Whether it can also exit with a code that is computed as it runs.
    pub computed_exit_code: bool,
    /// Never 0, whose quirks the checker does not model.
    pub least_vm_version: Option<u8>,
    /// The `hash_type` that selects `least_vm_version`.
    pub hash_type: Option<&'static str>,
    pub proved: Vec<&'static str>,
    pub not_proved: Vec<&'static str>,
    /// Present once the contract file has been read and found to name this ELF.
    pub claims: Option<Claims>,
    /// Absent unless the source was [rebuilt](Self::rebuilt). Only then can the claims be believed.
    pub source_matches: Option<bool>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ChainLink {
    pub name: String,
    /// The stack that the function holds while the next one runs. The links add up to the peak.
    pub frame_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FunctionReport {
    /// From the contract file, or else made from the address.
    pub name: String,
    pub address: u64,
    pub frame_bytes: u64,
    /// Its frame and those of its deepest chain of calls.
    pub peak_stack_bytes: u64,
    pub returns: bool,
    /// The registers that a call may change.
    pub clobbers: Vec<&'static str>,
    /// Absent without a contract file.
    pub abi: Option<AbiReport>,
    pub conversions: Vec<Conversion>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct AbiReport {
    pub parameters: Vec<ValueReport>,
    pub result: ValueReport,
    pub steps: Vec<Step>,
}

/// Leave for a function to pass the bytes of one type as another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conversion {
    pub from: String,
    pub to: String,
}

/// How a parameter or a result travels.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ValueReport {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
    pub passing: Passing,
    /// A register, or a place such as `sp+8`, for each word.
    pub places: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Passing {
    Words,
    Pointer,
    PointerLength,
}

/// A departure from the described calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Step {
    ParameterBorrowing,
    SharedStorage,
    LengthElision,
    ResultForwarding,
    RegisterValues,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct SyscallUse {
    pub number: u64,
    pub name: &'static str,
}

/// What a contract file says and the ELF cannot confirm.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Claims {
    pub compiler: String,
    pub source_hash: String,
    pub script: ScriptKind,
    pub options: Options,
    pub exit_codes: Vec<ExitCode>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ScriptKind {
    Lock,
    Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    pub level: OptLevel,
    pub no_opt: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum OptLevel {
    O0,
    #[serde(rename = "default")]
    #[strum(serialize = "default")]
    Default,
    Os,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExitCode {
    pub code: i8,
    pub message: String,
    pub sites: Vec<Site>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Site {
    pub file: String,
    pub line: u32,
}

impl Report {
    pub fn passed(&self) -> bool {
        self.verdict == Verdict::Passed
    }

    /// Records what came of rebuilding the source: the same two files, or else how they differ.
    pub fn rebuilt(&mut self, outcome: Result<(), String>) {
        self.source_matches = Some(outcome.is_ok());
        match outcome {
            Ok(()) => self.not_proved.retain(|&statement| statement != UNVERIFIED),
            Err(difference) => {
                self.verdict = Verdict::Refused;
                (self.proved, self.not_proved) = Default::default();
                self.findings.push(Rule::Source.broken(difference));
            }
        }
    }
}
