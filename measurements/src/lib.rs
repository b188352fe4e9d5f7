//! Two builds of one source, side by side. Frames and stack are the checker's reading of each ELF, and
//! cycles are the consensus verifier's.

mod table;

use std::collections::BTreeMap;

use cellc_driver::{Options, Script};
use cellc_runner::{BLOCK_CYCLES, Fault, Group};
use serde::{Deserialize, Serialize};

/// The version of the JSON form.
const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Measurement {
    pub format: u32,
    pub source_hash: String,
    pub before: Figures,
    pub after: Figures,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Figures {
    /// As the command line takes them; empty for the default build.
    pub flags: String,
    pub elf_bytes: u64,
    pub peak_stack_bytes: u64,
    pub static_bytes: u64,
    /// `None` for a function that was inlined everywhere.
    pub frames: BTreeMap<String, Option<u64>>,
    pub vectors: Vec<Vector>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vector {
    pub name: String,
    pub exit_code: i8,
    /// `None` for a rejection, which nobody pays for.
    pub cycles: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Build(#[from] cellc_driver::Error),
    #[error("the VM stops on `{vector}`: {fault}")]
    Fault { vector: String, fault: Fault },
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it is not a measurement: {0}")]
    Json(#[from] serde_json::Error),
    #[error("it has format {0}, and this cellc reads format {FORMAT}")]
    Format(u32),
}

impl Measurement {
    pub fn new(script: &Script, before: Figures, after: Figures) -> Self {
        Self { format: FORMAT, source_hash: script.source_hash.clone(), before, after }
    }

    pub fn from_json(text: &str) -> Result<Self, ReadError> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let text = text.trim_start_matches('\u{feff}');
        match serde_json::from_str::<Version>(text)?.format {
            FORMAT => Ok(serde_json::from_str(text)?),
            other => Err(ReadError::Format(other)),
        }
    }
}

impl Figures {
    pub fn measure(script: &Script, options: &Options, vectors: &[(String, Group)]) -> Result<Self, Error> {
        let artifact = script.build(options)?;
        let report = &artifact.report;
        let inlined = script.user_functions().map(|name| (name.to_owned(), None));
        let compiled =
            report.functions.iter().map(|function| (function.name.clone(), Some(function.frame_bytes)));
        let run = |(name, group): &(String, Group)| {
            let exit = group.run(&artifact.elf, BLOCK_CYCLES);
            let exit = exit.map_err(|fault| Error::Fault { vector: name.clone(), fault })?;
            Ok(Vector {
                name: name.clone(),
                exit_code: exit.code,
                cycles: (exit.code == 0).then_some(exit.cycles),
            })
        };
        Ok(Self {
            flags: options.to_string(),
            elf_bytes: report.elf_bytes,
            peak_stack_bytes: artifact.peak_stack_bytes,
            static_bytes: report.static_bytes.unwrap_or(0),
            frames: inlined.chain(compiled).collect(),
            vectors: vectors.iter().map(run).collect::<Result<_, Error>>()?,
        })
    }
}
