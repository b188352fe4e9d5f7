//! `cellc check`

use std::path::Path;

use cellc_checker::{Claims, Report, Verdict};
use cellc_driver::Options;
use serde_json::{Value, json};

use crate::arguments::Check;
use crate::files;
use crate::reply::{Fallible, Reply, misuse};

pub fn check(arguments: &Check) -> Fallible<Reply> {
    let elf = files::read(&arguments.elf)?;
    let path = files::contract_path(&arguments.elf);
    if arguments.structure_only {
        return Ok(reply(&cellc_checker::check_structure(&elf)));
    }
    if !path.exists() {
        let message = format!(
            "there is no contract file `{}`, so only the structure was checked; pass --structure-only if that is enough",
            path.display()
        );
        return Ok(refused(&cellc_checker::check_structure(&elf), "contract-file", &message));
    }
    let contract = files::read_text(&path).map_err(misuse)?;
    let report = cellc_checker::check(&elf, &contract);
    let (Some(source), Some(claims), true) = (&arguments.source, &report.claims, report.passed()) else {
        return Ok(reply(&report));
    };
    Ok(match difference(source, claims, &elf, &contract)? {
        Some(difference) => refused(&report, "source", &format!("`{}` {difference}", source.display())),
        None => {
            let mut reply = reply(&report);
            reply.stdout += &format!("\n`{}` builds to this ELF and this contract file.\n", source.display());
            reply.json["source_matches"] = true.into();
            reply
        }
    })
}

fn reply(report: &Report) -> Reply {
    Reply::new(report.passed(), report.to_string(), json!(report))
}

/// The checker's report, and a refusal for a reason that is outside its scope.
fn refused(report: &Report, rule: &str, message: &str) -> Reply {
    let mut json = json!(report);
    json["verdict"] = json!(Verdict::Refused);
    let finding = json!({ "rule": rule, "message": message });
    json["findings"] = report.findings.iter().map(|finding| json!(finding)).chain([finding]).collect();
    Reply { stderr: format!("\nerror: {message}\n"), ..Reply::new(false, report.to_string(), json) }
}

/// How the build of `source` differs from the given files, if it does.
fn difference(source: &Path, claims: &Claims, elf: &[u8], contract: &str) -> Fallible<Option<String>> {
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
    } else if comparable(&rebuilt.contract) != comparable(contract) {
        Some("builds to this ELF, but to another contract file".into())
    } else {
        None
    })
}

fn options(claims: &Claims) -> Option<Options> {
    let level = json!(claims.options.level).as_str()?.parse().ok()?;
    Some(Options {
        level,
        no_opt: claims.options.no_opt.iter().map(|name| name.parse().ok()).collect::<Option<_>>()?,
    })
}

/// A contract file without what a renamed source or another release of the compiler may change.
fn comparable(contract: &str) -> Option<Value> {
    let mut contract: Value = serde_json::from_str(contract).ok()?;
    contract.get_mut("compiler")?.take();
    for code in contract.get_mut("exit_codes")?.as_array_mut()? {
        for site in code.get_mut("sites")?.as_array_mut()? {
            site.get_mut("file")?.take();
        }
    }
    Some(contract)
}
