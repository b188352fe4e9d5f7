//! The command line of the Cell compiler.

mod arguments;
mod check;
mod compile;
mod files;
mod measure;
mod reply;
mod run;

use std::process::ExitCode;

use clap::Parser;

use crate::arguments::{Arguments, Command};
use crate::reply::Reply;

/// A compiler makes many small allocations, and this takes a fifth off its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match Arguments::try_parse() {
        Ok(Arguments { command, json }) => {
            let reply = match command {
                Command::Compile(arguments) => compile::compile(&arguments),
                Command::Check(arguments) => check::check(&arguments),
                Command::Run(arguments) => run::run(&arguments),
                Command::Measure(arguments) => measure::measure(&arguments),
            };
            reply.unwrap_or_else(|failure| *failure).send(json)
        }
        Err(error) => Reply::usage(&error).send(std::env::args_os().any(|argument| argument == "--json")),
    }
}
