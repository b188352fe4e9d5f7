//! How an evaluation ends.

use thiserror::Error;

use crate::source::Span;
use crate::tree::FnId;

/// The end of a script's run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Accepted,
    Stopped(Stop),
}

impl Outcome {
    /// What the script exits with, or `None` if the interpreter reached no verdict.
    pub fn exit_code(&self) -> Option<u8> {
        match self {
            Self::Accepted => Some(0),
            Self::Stopped(Stop { reason: Reason::Rejected(code), .. }) => Some(*code),
            Self::Stopped(_) => None,
        }
    }
}

/// Why and where an evaluation gave no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stop {
    pub reason: Reason,
    /// The innermost place in the user's own code or, if none was running, the outermost place of all.
    pub span: Span,
    /// Where each running function had got to, innermost first.
    pub chain: Vec<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub function: FnId,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
pub enum Reason {
    /// The program's own verdict. No other reason is one.
    #[error("it rejects with code {0}")]
    Rejected(u8),
    #[error("it takes more than {0} steps")]
    StepLimit(u64),
    #[error("its calls and expressions nest more than {0} deep")]
    DepthLimit(u32),
    #[error("it needs more than {0} bytes of memory")]
    MemoryLimit(usize),
    #[error("it reads the transaction, which is not known at compile time")]
    NoTransaction,
    /// The library or the type checker broke a promise that compiled code relies on.
    #[error("internal fault: {0}")]
    Fault(Fault),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
pub enum Fault {
    #[error("a byte is read that was never loaded or written")]
    UndefinedByte,
    #[error("a reference is used after its storage was released")]
    Dangling,
    #[error("bytes are taken as a type that they are not a value of")]
    InvalidValue,
    #[error("an intrinsic is given an operand outside its range")]
    BadOperand,
    #[error("the typed tree is malformed")]
    IllTyped,
}
