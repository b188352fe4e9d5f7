//! The rejections that the language itself makes.

use strum::{EnumIter, EnumString, FromRepr, IntoStaticStr};

/// A built-in failure and its exit code. The codes are part of the language: never renumber one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumIter, EnumString, FromRepr, IntoStaticStr)]
#[repr(u8)]
pub enum Failure {
    Requirement = 108,
    Overflow = 109,
    DivisionByZero = 110,
    OutOfRange = 111,
    Shape = 112,
    Args = 113,
    Witness = 114,
    CellData = 115,
    OutputData = 116,
    OutputCell = 117,
    Missing = 118,
    WrongType = 119,
    Epoch = 120,
    Length = 121,
    Launch = 125,
    Spawned = 126,
    OutOfMemory = 127,
}

impl Failure {
    /// Programs number their own failures from 1 up to this. The rest, to 127, are the language's.
    pub const LAST_USER_CODE: u8 = 107;

    pub fn code(self) -> u8 {
        self as u8
    }

    pub fn message(self) -> &'static str {
        match self {
            Self::Requirement => "a requirement does not hold",
            Self::Overflow => "a result does not fit its integer type",
            Self::DivisionByZero => "division by zero",
            Self::OutOfRange => "an index or a range is out of bounds",
            Self::Shape => "no action matches the group's inputs and outputs",
            Self::Args => "the script's args are malformed",
            Self::Witness => "the witness is missing or malformed",
            Self::CellData => "a cell's data is malformed",
            Self::OutputData => "an output's data differs from its description",
            Self::OutputCell => "an output's lock or capacity differs from its description",
            Self::Missing => "a value or a part of the transaction is absent",
            Self::WrongType => "a cell does not have the expected type script",
            Self::Epoch => "an epoch is malformed",
            Self::Length => "an argument's length differs from its type's width",
            Self::Launch => "another script is not among the deps, or cannot be started so",
            Self::Spawned => "a spawned script rejects",
            Self::OutOfMemory => "the vectors and the loaded data need more memory than there is",
        }
    }
}
