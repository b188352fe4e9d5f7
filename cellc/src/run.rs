//! `cellc run`

use cellc_checker::{Claims, Report, Rule};
use cellc_driver::{Options, Script};
use cellc_runner::{Exit, Fault, Group};
use serde_json::json;

use crate::arguments::Run;
use crate::files;
use crate::reply::{Fallible, Reply, location_json, misuse};

/// The reference interpreter only adds the exact line to a rejection, so it is not waited for long.
const INTERPRETER_STEPS: u64 = 100_000_000;

/// The code to run, and what is known of it.
struct Program {
    elf: Vec<u8>,
    report: Report,
    script: Option<Script>,
}

pub fn run(arguments: &Run) -> Fallible<Reply> {
    let program = load(arguments)?;
    let group = files::read_group(&arguments.tx, arguments.script, &program.report, &program.elf)?;
    let mut reply = match group.run(&program.elf, arguments.max_cycles) {
        Ok(exit) => ended(exit, &program, &group)?,
        Err(fault) => stopped(&fault, arguments, &program, &group)?,
    };
    reply.json["script"] = group.selector().to_string().into();
    if let Some(warning) = version_warning(&group, &program.report) {
        reply.stderr += &format!("warning: {warning}\n");
        reply.json["warning"] = warning.into();
    }
    Ok(reply)
}

fn load(arguments: &Run) -> Fallible<Program> {
    let (path, options) = (&arguments.program, arguments.optimisation.options());
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cell")) {
        let (script, _) = files::analyse(path)?;
        let artifact = script.build(&options)?;
        return Ok(Program { elf: artifact.elf, report: artifact.report, script: Some(script) });
    }
    if options != Options::default() {
        return Err(misuse(format!(
            "-O and --no-opt are for a .cell file, and `{}` is not one",
            path.display()
        )));
    }
    let elf = files::read(path)?;
    let checked =
        files::read_text(&files::contract_path(path)).map(|contract| cellc_checker::check(&elf, &contract));
    let report = checked.ok().filter(|report| report.claims.is_some());
    Ok(Program { report: report.unwrap_or_else(|| cellc_checker::check_structure(&elf)), elf, script: None })
}

fn version_warning(group: &Group, report: &Report) -> Option<String> {
    let ran = "this run was on VM 2, but on chain the script's hash_type";
    match group.vm_version() {
        Some(2..) => None,
        Some(version) if report.least_vm_version.is_some_and(|least| version < least) => {
            Some(format!("{ran} selects VM {version}, which cannot run this code; use `data2`"))
        }
        Some(version) => {
            Some(format!("{ran} selects VM {version}, where the cycles may differ; use `data2`"))
        }
        None => Some(format!("{ran} selects no VM; use `data2`")),
    }
}

fn ended(Exit { code, cycles }: Exit, program: &Program, group: &Group) -> Fallible<Reply> {
    let (selector, json) = (group.selector(), json!({ "exit_code": code, "cycles": cycles }));
    if code == 0 {
        return Ok(Reply::new(true, format!("Accepted: {selector}, in {cycles} cycles\n"), json));
    }
    let headline = format!("Rejected: {selector}, with exit code {code} after {cycles} cycles\n");
    let mut reply = Reply::new(false, headline, json);
    if let Some(claims) = &program.report.claims {
        explain(&mut reply, code, claims, program.script.as_ref(), group)?;
    }
    Ok(reply)
}

/// Adds the message, and the line that rejected or else all the lines that could have.
fn explain(
    reply: &mut Reply,
    code: i8,
    claims: &Claims,
    script: Option<&Script>,
    group: &Group,
) -> Fallible<()> {
    // A contract file is untrusted, and must not drive the terminal.
    let printable = |text: &str| text.replace(char::is_control, "\u{fffd}");
    let claimed = || claims.exit_codes.iter().filter(|claim| claim.code == code);
    let Some(message) = claimed().map(|claim| &claim.message).next() else { return Ok(()) };
    reply.stdout += &format!("  {}\n", printable(message));
    reply.json["message"] = message.as_str().into();
    let rejection =
        script.map(|script| script.rejection(group, code as u8, INTERPRETER_STEPS)).transpose()?;
    if let Some((at, line)) = rejection.flatten() {
        reply.stdout += &format!("  at {}:{}:{}\n     {}\n", at.file, at.line, at.column, line.trim());
        reply.json["sites"] = json!([location_json(at)]);
        return Ok(());
    }
    let sites: Vec<_> = claimed().flat_map(|claim| &claim.sites).collect();
    for (position, site) in sites.iter().enumerate() {
        let word = if position == 0 { "at" } else { "or" };
        reply.stdout += &format!("  {word} {}:{}\n", printable(&site.file), site.line);
    }
    reply.json["sites"] = json!(sites);
    Ok(())
}

fn stopped(fault: &Fault, arguments: &Run, program: &Program, group: &Group) -> Fallible<Reply> {
    if let Some(finding) = program.report.findings.iter().find(|finding| finding.rule == Rule::Elf) {
        return Err(misuse(format!("cannot run `{}`: {}", arguments.program.display(), finding.message)));
    }
    let json = json!({ "exit_code": null, "cycles": null, "fault": fault.to_string() });
    Ok(Reply::new(false, format!("Rejected: {}, by the VM\n  {fault}\n", group.selector()), json))
}
