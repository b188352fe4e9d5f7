//! `cellc compile`

use cellc_driver::{Artifact, Error, Listings, Script};
use serde_json::json;

use crate::arguments::{Compile, Emit};
use crate::files;
use crate::reply::{Fallible, Reply};

pub fn compile(arguments: &Compile) -> Fallible<Reply> {
    let (script, sources) = files::analyse(&arguments.source)?;
    let built = script.build(&arguments.optimisation.options());
    // Code that the checker refuses is listed too, as that is what a report of the fault needs.
    let listings = match &built {
        Ok(artifact) => Some(&artifact.listings),
        Err(Error::Internal { listings, .. }) => listings.as_deref(),
        Err(_) => None,
    };
    let listing = arguments.emit.zip(listings).map(|(emit, listings)| listing(emit, &script, listings));
    let mut reply = match built {
        Ok(artifact) => write(arguments, &artifact, &sources)?,
        Err(error) => *Box::<Reply>::from(error),
    };
    if let Some(listing) = listing {
        reply.json["listing"] = listing.as_str().into();
        reply.stderr += &std::mem::replace(&mut reply.stdout, listing);
    }
    Ok(reply)
}

fn listing(emit: Emit, script: &Script, listings: &Listings) -> String {
    match emit {
        Emit::Ir => format!("{}\n{}", script.ir, listings.machine_ir()),
        Emit::Asm => listings.assembly(),
        Emit::Frames => listings.frames(),
    }
}

fn write(arguments: &Compile, artifact: &Artifact, sources: &[std::path::PathBuf]) -> Fallible<Reply> {
    let elf = arguments.output.clone().unwrap_or_else(|| arguments.source.with_extension("elf"));
    let contract = files::contract_path(&elf);
    files::write_together(&[(&elf, &artifact.elf), (&contract, artifact.contract.as_bytes())], sources)?;
    let (elf, contract, report) = (elf.display(), contract.display(), &artifact.report);
    let summary = format!(
        "Checked and wrote {elf} and {contract}\n  size        {} bytes\n  data hash   {}\n  peak stack  {} bytes\n  \
         hash_type   {HASH_TYPE}\n",
        report.elf_bytes, report.data_hash, artifact.peak_stack_bytes,
    );
    let json = json!({
        "elf": elf.to_string(),
        "contract": contract.to_string(),
        "elf_bytes": report.elf_bytes,
        "data_hash": report.data_hash,
        "peak_stack_bytes": artifact.peak_stack_bytes,
        "hash_type": HASH_TYPE,
    });
    Ok(Reply::new(true, summary, json))
}

/// It pins both the code and VM 2, for which the code is tuned and on which its cycles are counted.
const HASH_TYPE: &str = "data2";
