//! What the optimiser and the back end are asked to do.

use std::collections::BTreeSet;
use std::fmt;

use strum::{Display, EnumIter, EnumString, IntoStaticStr};

use crate::Goal;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub level: OptLevel,
    /// What `--no-opt` has switched off.
    pub no_opt: BTreeSet<Opt>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString)]
pub enum OptLevel {
    /// The described calling convention, and only the passes that attributes ask for.
    O0,
    /// Fewest cycles.
    #[default]
    #[strum(serialize = "default")]
    Default,
    /// Fewest bytes.
    Os,
}

/// An optimisation that can be switched off by name.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString, IntoStaticStr,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Opt {
    ParameterBorrowing,
    SharedStorage,
    LengthElision,
    ResultForwarding,
    RegisterValues,
    Inlining,
    ScalarReplacement,
    CopyElision,
    ValueNumbering,
    JumpThreading,
    Unrolling,
    Hoisting,
    LoadPlanning,
}

impl Opt {
    /// The steps of the wide-value ABI, which the contract file records.
    pub const ABI_STEPS: [Self; 5] = [
        Self::ParameterBorrowing,
        Self::SharedStorage,
        Self::LengthElision,
        Self::ResultForwarding,
        Self::RegisterValues,
    ];
}

impl Options {
    pub fn is_on(&self, opt: Opt) -> bool {
        (self.level != OptLevel::O0 || opt == Opt::ParameterBorrowing) && !self.no_opt.contains(&opt)
    }

    pub fn goal(&self) -> Goal {
        if self.level == OptLevel::Os { Goal::Bytes } else { Goal::Cycles }
    }
}

/// The flags that ask for these options on the command line.
impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = (self.level != OptLevel::Default).then(|| format!("-{}", self.level));
        let flags: Vec<_> =
            level.into_iter().chain(self.no_opt.iter().map(|opt| format!("--no-opt {opt}"))).collect();
        f.write_str(&flags.join(" "))
    }
}
