//! What a check found, for tools and for people.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::finding::{Finding, Printable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Passed,
    Refused,
}

/// How much was asked of the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// The ELF alone.
    Structure,
    /// The structure, and that the code does what the contract file's IR says.
    Equivalence,
}

/// The outcome of a check. A refusal claims nothing, so its figures are absent, except that
/// [`Rule::StackOverflow`](crate::Rule) comes with `peak_stack_bytes` and `deepest_chain`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Report {
    pub verdict: Verdict,
    pub level: Level,
    /// CKB's hash of the ELF, as `0x` and hex.
    pub data_hash: String,
    pub elf_bytes: u64,
    /// The writable memory that the ELF's segments and the contract file's arena reserve.
    pub static_bytes: Option<u64>,
    pub peak_stack_bytes: Option<u64>,
    /// The calls that reach the peak, from the entry down.
    pub deepest_chain: Vec<ChainLink>,
    /// Callees first, the entry last.
    pub functions: Vec<FunctionReport>,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OptLevel {
    O0,
    #[serde(rename = "default")]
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

    /// A report that claims nothing yet.
    pub(crate) fn new(level: Level, elf: &[u8]) -> Self {
        Self {
            verdict: Verdict::Refused,
            level,
            data_hash: crate::data_hash(elf),
            elf_bytes: elf.len() as u64,
            static_bytes: None,
            peak_stack_bytes: None,
            deepest_chain: Vec::new(),
            functions: Vec::new(),
            syscalls: Vec::new(),
            exit_codes: Vec::new(),
            computed_exit_code: false,
            least_vm_version: None,
            hash_type: None,
            proved: Vec::new(),
            not_proved: Vec::new(),
            claims: None,
            findings: Vec::new(),
        }
    }

    fn write_figures(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "  data hash   {}", self.data_hash)?;
        writeln!(f, "  size        {} bytes", self.elf_bytes)?;
        if let Some(bytes) = self.static_bytes {
            writeln!(f, "  statics     {bytes} bytes")?;
        }
        if let Some(bytes) = self.peak_stack_bytes {
            let link = |link: &ChainLink| format!("{} ({})", Printable(&link.name), link.frame_bytes);
            let chain: Vec<_> = self.deepest_chain.iter().map(link).collect();
            writeln!(f, "  peak stack  {bytes} bytes: {}", chain.join(" -> "))?;
        }
        if let (Some(version), Some(hash_type)) = (self.least_vm_version, self.hash_type) {
            writeln!(f, "  VM version  {version} (hash_type {hash_type}) or later")?;
        }
        if !self.syscalls.is_empty() {
            let names: Vec<_> = self.syscalls.iter().map(|syscall| syscall.name).collect();
            writeln!(f, "  syscalls    {}", names.join(", "))?;
        }
        Ok(())
    }

    fn write_exit_codes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "\nExit codes")?;
        for &code in &self.exit_codes {
            let claimed = self.claims.iter().flat_map(|claims| &claims.exit_codes);
            let messages: Vec<_> =
                claimed.filter(|claim| claim.code == code).map(|claim| claim.message.as_str()).collect();
            let meaning = if code == 0 { "success".to_owned() } else { messages.join("; ") };
            writeln!(f, "{}", format!("  {code:>4}  {}", Printable(&meaning)).trim_end())?;
        }
        if self.computed_exit_code {
            writeln!(f, "  a code that is computed as the program runs")?;
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let headline = match (self.verdict, self.level) {
            (Verdict::Passed, Level::Equivalence) => "Passed: the code does what the contract file's IR says",
            (Verdict::Passed, Level::Structure) => "Passed: the structure only",
            (Verdict::Refused, _) => "Refused: nothing is proved",
        };
        writeln!(f, "{headline}")?;
        self.write_figures(f)?;
        for finding in &self.findings {
            writeln!(f, "\n{finding}")?;
        }
        if !self.passed() {
            return Ok(());
        }
        writeln!(f, "\nFunctions")?;
        for function in &self.functions {
            writeln!(f, "  {function}")?;
        }
        self.write_exit_codes(f)?;
        for (title, statements) in [("Proved", &self.proved), ("Not proved", &self.not_proved)] {
            writeln!(f, "\n{title}")?;
            for statement in statements {
                writeln!(f, "  - {statement}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for FunctionReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Printable(&self.name))?;
        if let Some(abi) = &self.abi {
            let parameter = |value: &ValueReport| format!("{}: {value}", Printable(&value.name));
            let parameters: Vec<_> = abi.parameters.iter().map(parameter).collect();
            write!(f, "({}) -> {}", parameters.join(", "), abi.result)?;
        }
        write!(f, "\n    at {:#x}, frame of {} bytes, ", self.address, self.frame_bytes)?;
        match (self.returns, self.clobbers.as_slice()) {
            (false, _) => write!(f, "never returns"),
            (true, []) => write!(f, "changes no register"),
            (true, clobbers) => write!(f, "changes {}", clobbers.join(" ")),
        }?;
        for Conversion { from, to } in &self.conversions {
            write!(f, "\n    converts {} to {}", Printable(from), Printable(to))?;
        }
        Ok(())
    }
}

impl fmt::Display for ValueReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Printable(&self.ty))?;
        match self.passing {
            _ if self.places.is_empty() => Ok(()),
            Passing::Words => write!(f, " in {}", self.places.join(" ")),
            passing => write!(f, " by {passing} in {}", self.places.join(" ")),
        }
    }
}
