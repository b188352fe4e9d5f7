//! Why there is no ELF.

use cellc_dsl::diagnostic::{Diagnostic, Style, render_all};
use cellc_dsl::source::{Sources, TooLarge};

use crate::Listings;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Errors in the program.
    #[error("{}", render_all(diagnostics, sources, Style::Plain).trim_end())]
    Source { diagnostics: Vec<Diagnostic>, sources: Sources },
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
    #[error("cannot start the compiler's thread: {0}")]
    Thread(std::io::Error),
    /// A fault of the compiler's own, with the code that it made if it got so far.
    #[error("internal error: {message}\nThis is a fault in cellc, not in the program. Please report it.")]
    Internal { message: String, listings: Option<Box<Listings>> },
}
