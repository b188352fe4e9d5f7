//! `random FIRST COUNT`: tries that many random programs, and prints each that fails, shrunk.

use std::process::ExitCode;

use cellc_vm_tests::random::trial;

fn main() -> ExitCode {
    let numbers: Result<Vec<u64>, _> = std::env::args().skip(1).map(|argument| argument.parse()).collect();
    let Ok(&[first, count]) = numbers.as_deref() else {
        eprintln!("usage: random FIRST_SEED COUNT");
        return ExitCode::from(2);
    };
    let failures = (first..first + count).filter_map(|seed| trial(seed).err());
    let failed = failures.inspect(|failure| println!("{failure}\n")).count() as u64;
    println!("{} passed, {failed} failed", count - failed);
    ExitCode::from(u8::from(failed > 0))
}
