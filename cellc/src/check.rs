//! `cellc check`

use std::path::Path;

use cellc_checker::{Claims, Report, Verdict};
use cellc_driver::Options;
use serde_json::{Value, json};

use crate::arguments::Check;
use crate::files;
use crate::reply::{Fallible, Reply};

pub fn check(arguments: &Check) -> Fallible<Reply> {
    let read = |path| files::read_at_most(path, cellc_checker::LARGEST_INPUT as u64 + 1);
    let elf = read(&arguments.elf)?;
    let path = files::contract_path(&arguments.elf);
    if arguments.structure_only {
        return Ok(reply(&cellc_checker::check_structure(&elf)));
    }
    if !path.exists() {
        return Ok(without_contract(&cellc_checker::check_structure(&elf), &path));
    }
    let contract = read(&path)?;
    let mut report = cellc_checker::check(&elf, &contract);
    if let (Some(source), Some(claims), true) = (&arguments.source, &report.claims, report.passed()) {
        let difference = difference(source, claims, &elf, &contract)?;
        report.rebuilt(
            difference.map_or(Ok(()), |difference| Err(format!("`{}` {difference}", source.display()))),
        );
    }
    Ok(reply(&report))
}

fn reply(report: &Report) -> Reply {
    Reply::new(report.passed(), report.to_string(), json!(report))
}

/// The structure's report, in a refusal.
fn without_contract(report: &Report, path: &Path) -> Reply {
    let message = format!(
        "there is no contract file `{}`, so only the structure was checked; pass --structure-only if that is enough",
        path.display()
    );
    let mut json = json!(report);
    json["verdict"] = json!(Verdict::Refused);
    let finding = json!({ "rule": "contract-file", "message": message });
    json["findings"] = report.findings.iter().map(|finding| json!(finding)).chain([finding]).collect();
    Reply { stderr: format!("\nerror: {message}\n"), ..Reply::new(false, report.to_string(), json) }
}

/// How the build of `source` differs from the given files, if it does.
fn difference(source: &Path, claims: &Claims, elf: &[u8], contract: &[u8]) -> Fallible<Option<String>> {
    let (script, _) = files::analyse(source)?;
    if script.source_hash != claims.source_hash {
        return Ok(Some(format!(
            "is not the source that the contract file names: its hash is {}",
            script.source_hash
        )));
    }
    let Some(options) = options(claims) else {
        return Ok(Some(
            "cannot be rebuilt: the contract file names an optimisation that this cellc lacks".into(),
        ));
    };
    let rebuilt = script.build(&options)?;
    Ok(if rebuilt.elf != elf {
        let version = env!("CARGO_PKG_VERSION");
        Some(format!(
            "builds to another ELF with cellc {version}; the contract file names {:?}",
            claims.compiler
        ))
    } else if comparable(rebuilt.contract.as_bytes()) != comparable(contract) {
        Some("builds to this ELF, but to another contract file".into())
    } else {
        None
    })
}

fn options(claims: &Claims) -> Option<Options> {
    let level = claims.options.level.to_string().parse().ok()?;
    Some(Options {
        level,
        no_opt: claims.options.no_opt.iter().map(|name| name.parse().ok()).collect::<Option<_>>()?,
    })
}

/// A contract file without what a renamed source or another release of the compiler may change.
fn comparable(contract: &[u8]) -> Option<Value> {
    let mut contract: Value = serde_json::from_slice(contract).ok()?;
    contract.get_mut("compiler")?.take();
    for code in contract.get_mut("exit_codes")?.as_array_mut()? {
        for site in code.get_mut("sites")?.as_array_mut()? {
            site.get_mut("file")?.take();
        }
    }
    Some(contract)
}
