//! `random FIRST COUNT`: tries that many random programs on all cores, and prints each that fails, shrunk.
//! It stops after a few failures. `random SEED` prints one program.

use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use cellc_vm_tests::random::{program, trial};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const MOST_FAILURES: u64 = 5;
const BETWEEN_REPORTS: u64 = 5000;

fn main() -> ExitCode {
    let numbers: Result<Vec<u64>, _> = std::env::args().skip(1).map(|argument| argument.parse()).collect();
    if let Ok(&[seed]) = numbers.as_deref() {
        print!("{}", program(seed, true));
        return ExitCode::SUCCESS;
    }
    let Ok(&[first, count]) = numbers.as_deref() else {
        eprintln!("usage: random SEED [COUNT]");
        return ExitCode::from(2);
    };
    let [taken, passed, failed] = [0; 3].map(AtomicU64::new);
    let work = || {
        while let index = taken.fetch_add(1, Relaxed)
            && index < count
            && failed.load(Relaxed) < MOST_FAILURES
        {
            if let Err(failure) = trial(first + index) {
                failed.fetch_add(1, Relaxed);
                println!("{failure}\n");
            } else if (passed.fetch_add(1, Relaxed) + 1).is_multiple_of(BETWEEN_REPORTS) {
                eprintln!("{} passed", passed.load(Relaxed));
            }
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| drop(scope.spawn(work)))
    });
    println!("{} passed, {} failed", passed.load(Relaxed), failed.load(Relaxed));
    ExitCode::from(u8::from(failed.into_inner() > 0))
}
