//! Choosing the script group to run.

use std::fmt;
use std::str::FromStr;

use ckb_script::ScriptGroup;
use ckb_types::packed::CellOutput;

use crate::{Kind, Transaction};

/// A script, named by a cell that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selector {
    InputLock(usize),
    InputType(usize),
    OutputType(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SelectError {
    #[error("expected `input.N.lock`, `input.N.type` or `output.N.type`")]
    Syntax,
    #[error("the transaction has no script at `{selector}`; {}", list(choices))]
    Absent { selector: Selector, choices: Vec<Selector> },
    #[error("the program is a {} script, and `{selector}` is not", name(*kind))]
    WrongKind { selector: Selector, kind: Kind },
    #[error("the transaction runs no {}script", .0.map_or(String::new(), |kind| format!("{} ", name(kind))))]
    NoGroup(Option<Kind>),
    #[error("the transaction has several scripts that the program could stand for; {}", list(.0))]
    Ambiguous(Vec<Selector>),
}

fn name(kind: Kind) -> &'static str {
    match kind {
        Kind::Lock => "lock",
        Kind::Type => "type",
    }
}

fn list(choices: &[Selector]) -> String {
    let choices: Vec<_> = choices.iter().map(|choice| format!("`{choice}`")).collect();
    if choices.is_empty() {
        "there is none to choose".into()
    } else {
        format!("choose from {}", choices.join(", "))
    }
}

impl Selector {
    pub fn kind(self) -> Kind {
        if matches!(self, Self::InputLock(_)) { Kind::Lock } else { Kind::Type }
    }

    fn names(self, group: &ScriptGroup) -> bool {
        self.kind() == group.group_type
            && match self {
                Self::InputLock(index) | Self::InputType(index) => group.input_indices.contains(&index),
                Self::OutputType(index) => group.output_indices.contains(&index),
            }
    }

    fn first_of(group: &ScriptGroup) -> Self {
        match (group.group_type, group.input_indices.first()) {
            (Kind::Lock, Some(&index)) => Self::InputLock(index),
            (Kind::Type, Some(&index)) => Self::InputType(index),
            (_, None) => Self::OutputType(group.output_indices[0]),
        }
    }
}

impl FromStr for Selector {
    type Err = SelectError;

    fn from_str(text: &str) -> Result<Self, SelectError> {
        let (selector, index): (fn(usize) -> Self, _) = match text.split('.').collect::<Vec<_>>()[..] {
            ["input", index, "lock"] => (Self::InputLock, index),
            ["input", index, "type"] => (Self::InputType, index),
            ["output", index, "type"] => (Self::OutputType, index),
            _ => return Err(SelectError::Syntax),
        };
        index.parse().map(selector).map_err(|_| SelectError::Syntax)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::InputLock(index) | Self::InputType(index) => {
                write!(f, "input.{index}.{}", name(self.kind()))
            }
            Self::OutputType(index) => write!(f, "output.{index}.type"),
        }
    }
}

/// The cells that share one script in one role, in their transaction.
#[derive(Clone)]
pub struct Group {
    pub(crate) transaction: Transaction,
    pub(crate) members: ScriptGroup,
}

impl Group {
    /// Names the group by its first cell.
    pub fn selector(&self) -> Selector {
        Selector::first_of(&self.members)
    }

    /// The VM version that the script's `hash_type` selects on chain, if it selects any.
    pub fn vm_version(&self) -> Option<u8> {
        self.transaction.data.select_version(&self.members.script).ok().map(|version| version as u8)
    }

    pub fn transaction(&self) -> &Transaction {
        &self.transaction
    }
}

impl Transaction {
    pub fn group(&self, selector: Selector) -> Result<Group, SelectError> {
        self.select(Some(selector), None, &[])
    }

    /// The group for a program of this `kind`, if that is known. Without a selector, it is the only group
    /// of the kind, or else the only one whose code is `elf` already.
    pub fn select(
        &self,
        selector: Option<Selector>,
        kind: Option<Kind>,
        elf: &[u8],
    ) -> Result<Group, SelectError> {
        let groups = self.data.groups().map(|(_, group)| group);
        let mut groups: Vec<_> =
            groups.filter(|group| kind.is_none_or(|kind| kind == group.group_type)).collect();
        groups.sort_by_key(|group| Selector::first_of(group));
        let choices = || groups.iter().map(|group| Selector::first_of(group)).collect();
        let members = match (selector, kind, &groups[..]) {
            (Some(selector), Some(kind), _) if selector.kind() != kind => {
                return Err(SelectError::WrongKind { selector, kind });
            }
            (Some(selector), ..) => *(groups.iter().find(|group| selector.names(group)))
                .ok_or_else(|| SelectError::Absent { selector, choices: choices() })?,
            (None, _, []) => return Err(SelectError::NoGroup(kind)),
            (None, _, &[only]) => only,
            (None, ..) => {
                match groups.iter().filter(|group| self.has_code(group, elf)).collect::<Vec<_>>()[..] {
                    [&only] => only,
                    _ => return Err(SelectError::Ambiguous(choices())),
                }
            }
        };
        Ok(Group { transaction: self.clone(), members: members.clone() })
    }

    fn has_code(&self, group: &ScriptGroup, elf: &[u8]) -> bool {
        group.script.code_hash() == CellOutput::calc_data_hash(elf)
            || self.data.extract_script(&group.script).is_ok_and(|code| code == elf)
    }
}
