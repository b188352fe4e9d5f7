//! `cellc measure`

use std::path::{Path, PathBuf};

use cellc_measurements::{Error, Figures, Measurement};
use serde_json::json;

use crate::arguments::{Baseline, Measure};
use crate::files;
use crate::reply::{Fallible, Reply, misuse, refusal};

pub fn measure(arguments: &Measure) -> Fallible<Reply> {
    let (script, _) = files::analyse(&arguments.source)?;
    let artifact = script.build(&arguments.after)?;
    let mut vectors = vec![];
    for path in &arguments.tx {
        let group = files::read_group(path, arguments.script, &artifact.report, &artifact.elf)?;
        vectors.push((name(path, &arguments.tx), group));
    }
    let figures = |options| {
        Figures::measure(&script, options, &vectors).map_err(|error| match error {
            Error::Build(error) => error.into(),
            fault @ Error::Fault { .. } => refusal(fault),
        })
    };
    let before = match &arguments.before {
        Baseline::Build(options) => figures(options)?,
        Baseline::Saved(path) => {
            let saved = Measurement::from_json(&files::read_text(path).map_err(misuse)?);
            let saved = saved.map_err(|cause| misuse(format!("cannot use `{}`: {cause}", path.display())))?;
            if saved.source_hash != script.source_hash {
                return Err(refusal(format!(
                    "`{}` measures another source: its source hash is {:?}, and that of `{}` is {:?}",
                    path.display(),
                    saved.source_hash,
                    arguments.source.display(),
                    script.source_hash
                )));
            }
            saved.after
        }
    };
    let measurement = Measurement::new(&script, before, figures(&arguments.after)?);
    Ok(Reply::new(true, measurement.to_string(), json!(measurement)))
}

/// The file's name without its extension, unless that is another's too.
fn name(path: &Path, all: &[PathBuf]) -> String {
    let is_unique = all.iter().all(|other| other == path || other.file_stem() != path.file_stem());
    path.file_stem().filter(|_| is_unique).unwrap_or(path.as_os_str()).display().to_string()
}
