//! Turns Cell source into a checked ELF.
//!
//! [`analyse`] does what is the same for all options, and [`Script::build`] the rest. No ELF leaves
//! this crate unless the checker has passed it.

mod build;
mod error;
mod exit_codes;
mod limits;
mod script;

pub use build::{Artifact, Listings};
pub use cellc_dsl::ModuleFile as SourceFile;
pub use cellc_dsl::diagnostic::{Diagnostic, Style};
pub use cellc_dsl::source::Location;
pub use cellc_ir::{Opt, OptLevel, Options};
pub use error::Error;
pub use script::{Loader, Script, analyse};

/// Address space, of which only what is used is ever backed by memory.
const STACK_BYTES: usize = 512 << 20;

pub fn compile(source: &SourceFile, loader: &mut Loader, options: &Options) -> Result<Artifact, Error> {
    analyse(source, loader)?.build(options)
}

/// The front end recurses as deeply as the source nests, which the caller's stack may not allow.
fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, Error> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread.map_err(Error::Thread)?.join().map_err(|panic| {
            let message =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            Error::Internal { message: message.unwrap_or("the compiler panicked").into(), listings: None }
        })
    })
}
