//! What a script can ask about its transaction.

use strum::{Display, EnumIter, EnumString, FromRepr, IntoEnumIterator};

/// The capacity of a read that gives all of its item.
pub const WHOLE: u32 = u32::MAX;

/// The source of the cell deps.
pub const DEP: u64 = 3;

pub const EXEC: u16 = 2043;
pub const SPAWN: u16 = 2601;
pub const WAIT: u16 = 2602;

/// The most arguments that another script is given.
pub const MOST_ARGUMENTS: u64 = 64;

/// How another script is started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Launch {
    /// In this one's place.
    Exec,
    /// Beside this one, which waits for it.
    Spawn,
}

/// The texts that zero bytes end, unless bytes are left over or the texts are too many.
pub fn arguments(text: &[u8]) -> Option<Vec<&[u8]>> {
    let mut parts: Vec<_> = text.split(|&byte| byte == 0).collect();
    (parts.pop()?.is_empty() && parts.len() as u64 <= MOST_ARGUMENTS).then_some(parts)
}

/// The syscalls that take nothing, and tell of the VM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, FromRepr)]
#[strum(serialize_all = "snake_case")]
#[repr(u16)]
pub enum Question {
    VmVersion = 2041,
    CurrentCycles = 2042,
    ProcessId = 2603,
}

impl Question {
    /// An interpreter stands for the first process on VM 2, and counts no cycles.
    pub fn interpreted(self) -> u64 {
        if self == Self::VmVersion { 2 } else { 0 }
    }
}

/// One kind of thing that a load syscall copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Display, EnumIter, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Item {
    Transaction,
    TransactionHash,
    Script,
    ScriptHash,
    Cell,
    CellData,
    Capacity,
    DataHash,
    Lock,
    LockHash,
    Type,
    TypeHash,
    OccupiedCapacity,
    Input,
    OutPoint,
    Since,
    Header,
    EpochNumber,
    EpochStart,
    EpochLength,
    Witness,
    BlockExtension,
}

impl Item {
    /// The syscall's number, and its field argument if it takes one.
    pub fn syscall(self) -> (u16, Option<u8>) {
        match self {
            Self::Transaction => (2051, None),
            Self::TransactionHash => (2061, None),
            Self::Script => (2052, None),
            Self::ScriptHash => (2062, None),
            Self::Cell => (2071, None),
            Self::CellData => (2092, None),
            Self::Capacity => (2081, Some(0)),
            Self::DataHash => (2081, Some(1)),
            Self::Lock => (2081, Some(2)),
            Self::LockHash => (2081, Some(3)),
            Self::Type => (2081, Some(4)),
            Self::TypeHash => (2081, Some(5)),
            Self::OccupiedCapacity => (2081, Some(6)),
            Self::Input => (2073, None),
            Self::OutPoint => (2083, Some(0)),
            Self::Since => (2083, Some(1)),
            Self::Header => (2072, None),
            Self::EpochNumber => (2082, Some(0)),
            Self::EpochStart => (2082, Some(1)),
            Self::EpochLength => (2082, Some(2)),
            Self::Witness => (2074, None),
            Self::BlockExtension => (2104, None),
        }
    }

    /// The inverse of [`Item::syscall`]. `field` is ignored by a syscall that takes none.
    pub fn from_syscall(number: u64, field: u64) -> Option<Self> {
        Self::iter().find(|item| {
            let (own_number, own_field) = item.syscall();
            u64::from(own_number) == number && own_field.is_none_or(|own| u64::from(own) == field)
        })
    }

    /// Whether a load of this is out of bound exactly when the source has no such cell.
    pub fn tells_existence(self, source: Option<u64>) -> bool {
        match self.syscall().0 {
            2071 | 2081 | 2092 => true,
            2073 | 2083 => source.is_some_and(|source| source as u8 == 1),
            _ => false,
        }
    }

    /// Whether the syscall takes an index and a source. The others always succeed.
    pub fn is_indexed(self) -> bool {
        !matches!(self, Self::Transaction | Self::TransactionHash | Self::Script | Self::ScriptHash)
    }
}

/// Why a load gave nothing; the number is the syscall's status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absent {
    OutOfBound = 1,
    Missing = 2,
}

/// A transaction as one script group sees it. Both interpreters read through this.
pub trait Transaction {
    /// All the bytes of an item. `index` and `source` are the syscall's own arguments.
    fn load(&self, item: Item, index: u64, source: u64) -> Result<Vec<u8>, Absent>;

    /// The exit code of the dep at `index` as the group's script, if it runs to an exit.
    fn run_dep(&self, _index: u64, _arguments: &[&[u8]]) -> Option<u8> {
        None
    }
}
