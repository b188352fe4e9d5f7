//! How a wallet might screen a script with the checker alone: `screen SCRIPT.elf SCRIPT.elf.json`.
//!
//! It accepts a lock that passes the check and runs no other script, and prints what it would show its user.

use std::error::Error;
use std::{env, fs, process::ExitCode};

use cellc_checker::ScriptKind;

fn screen() -> Result<(), Box<dyn Error>> {
    let [elf, contract] = &env::args_os().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: screen SCRIPT.elf SCRIPT.elf.json".into());
    };
    let mut report = cellc_checker::check(&fs::read(elf)?, &fs::read(contract)?);
    let Some(claims) = report.claims.as_ref().filter(|_| report.passed()) else {
        return Err(report.findings.remove(0).into());
    };
    if claims.script != ScriptKind::Lock {
        return Err("the proof is for a type script".into());
    }
    if let Some(syscall) = report.syscalls.iter().find(|syscall| ["exec", "spawn"].contains(&syscall.name)) {
        return Err(
            format!("it runs another script with `{}`, and that one is unchecked", syscall.name).into()
        );
    }
    println!("the code with the data hash {} does what its IR says", report.data_hash);
    for claim in claims.exit_codes.iter().filter(|claim| report.exit_codes.contains(&claim.code)) {
        // The code is proved. The message is only the author's word, so it is shown in quotes.
        println!("it may reject with {}: {:?}", claim.code, claim.message);
    }
    Ok(())
}

fn main() -> ExitCode {
    screen().inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
