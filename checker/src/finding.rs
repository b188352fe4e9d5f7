//! Why a program is refused.

use std::fmt;

use serde::{Serialize, Serializer};

pub(crate) type Checked<T> = Result<T, Finding>;

/// A property that every accepted program has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum Rule {
    /// The file is a RISC-V ELF that CKB-VM loads.
    Elf,
    /// A program with a contract file is one read-only, executable segment at address 0.
    MemoryMap,
    /// Control reaches only valid instructions.
    Instruction,
    /// CKB-VM's fused operations do what the plain instructions say.
    Fusion,
    /// Every jump has a known target, or returns to the caller.
    IndirectJump,
    /// Every syscall has a known number, and the arguments that the IR gives.
    Syscall,
    /// `sp` is a known distance below its value on entry, and is back there on return.
    StackPointer,
    /// Frames are multiples of 16 bytes.
    FrameAlignment,
    /// A function touches only its own frame and its own arguments on the stack.
    StackAccess,
    /// No function calls itself, directly or through others.
    CallCycle,
    /// The deepest chain of calls fits in memory. [`Report::deepest_chain`](crate::Report) shows it.
    StackOverflow,
    /// The check ends within a limit on its work.
    Budget,
    /// The source builds to these very files. Only a compiler can tell, through [`Report::rebuilt`](crate::Report).
    Source,
    /// The contract file follows its format.
    Format,
    /// The contract file names this ELF.
    DataHash,
    /// Every type is defined and has a size.
    Type,
    /// Every value of the IR is defined once and before its uses, and every edge fits its block.
    Ssa,
    /// The image holds the constants of the contract file.
    Constant,
    /// Objects lie in their frame, and apart from what else uses it.
    Object,
    /// The words of a function and of its calls are those that its signature gives.
    Abi,
    /// A value changes its nominal type only by a conversion that the function lists.
    Nominal,
    /// The ELF starts at the last function of the contract file.
    EntryPoint,
    /// The code loads and stores what the IR does.
    MemoryAccess,
    /// The code branches where the IR does, on the same condition.
    Branch,
    /// The code calls what the IR does, with the same arguments.
    Call,
    /// The code reaches each join with the IR's values in place.
    Join,
    /// The code returns where the IR does, with the same results.
    Return,
    /// The code exits where the IR does, with the same code.
    Exit,
    /// No pointer is made from an integer, turned into one, or stored.
    Pointer,
    /// Every access, and every reference that is passed or returned, lies in its region.
    Bounds,
    /// Every byte that is read has been written.
    Unwritten,
    /// Nothing writes a constant, or through a shared reference.
    ReadOnly,
    /// No function returns a pointer into its own frame.
    DeadFrame,
    /// A pointer has as many bytes as the length word beside it says.
    LengthWord,
    /// A writable argument overlaps no other.
    Overlap,
    /// A hidden destination has room for the result, and is fully written at every return.
    Destination,
    /// A syscall's buffer has the capacity that its length word states.
    SyscallBuffer,
    /// Each step of a proof adds up facts that are known at its line.
    Proof,
    /// What a block claims is shown on every edge into it.
    Invariant,
    /// A parameter that keeps the caller's pointer is written neither by the callee nor through another argument.
    ParameterBorrowing,
    /// No object is in use after another has been written in its place.
    SharedStorage,
    /// A pointer without a length word has as many readable bytes as its type.
    LengthElision,
    /// A hidden destination overlaps no argument.
    ResultForwarding,
    /// A value travels as words only where the convention, or this step, allows it.
    RegisterValues,
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Rule {
    pub(crate) fn broken(self, message: impl Into<String>) -> Finding {
        let message = shortened(&message.into());
        Finding { rule: self, message, function: None, address: None, instruction: None, ir: None }
    }

    pub(crate) fn refuse<T>(self, message: impl Into<String>) -> Checked<T> {
        Err(self.broken(message))
    }

    /// A refusal after which the other rules still make sense.
    pub(crate) fn breach(self, message: impl Into<String>) -> Checked<()> {
        self.broken(message).raise()
    }
}

/// A broken rule, and as much of its place as is known.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub rule: Rule,
    pub message: String,
    pub function: Option<String>,
    pub address: Option<u64>,
    /// The instruction at `address`, as assembly.
    pub instruction: Option<String>,
    /// The line of the contract file's IR.
    pub ir: Option<String>,
}

// The innermost code knows the place best, so a place once set stays.
impl Finding {
    pub(crate) fn raise(self) -> Checked<()> {
        #[cfg(feature = "rule-audit")]
        if crate::audit::is_set_aside(self.rule) {
            return Ok(());
        }
        Err(self)
    }

    pub(crate) fn in_function(mut self, name: &str) -> Self {
        self.function.get_or_insert_with(|| shortened(name));
        self
    }

    pub(crate) fn at(mut self, address: u64) -> Self {
        self.address.get_or_insert(address);
        self
    }

    pub(crate) fn on_line(mut self, line: &str) -> Self {
        self.ir.get_or_insert_with(|| shortened(line.trim()));
        self
    }
}

/// A finding quotes the contract file, whose texts may be as long as it is.
fn shortened(text: &str) -> String {
    const MOST_BYTES: usize = 1000;
    let kept = &text[..text.floor_char_boundary(MOST_BYTES)];
    if kept == text { text.to_owned() } else { format!("{kept}…") }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {}", self.rule, Printable(&self.message))?;
        if let Some(function) = &self.function {
            write!(f, "\n  function  {}", Printable(function))?;
        }
        match (self.address, &self.instruction) {
            (Some(address), Some(instruction)) => write!(f, "\n  code      {address:#x}: {instruction}")?,
            (Some(address), None) => write!(f, "\n  code      {address:#x}")?,
            (None, _) => {}
        }
        if let Some(line) = &self.ir {
            write!(f, "\n  IR        {}", Printable(line))?;
        }
        Ok(())
    }
}

impl std::error::Error for Finding {}

/// Text from a contract file, shown so that it cannot forge a line of the report or drive a terminal.
pub(crate) struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let misleads =
            |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        f.pad(&self.0.replace(misleads, "\u{fffd}"))
    }
}
