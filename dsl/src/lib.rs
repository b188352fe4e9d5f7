//! The front end of the Cell language, and its reference interpreter.

mod check;
pub mod diagnostic;
pub mod flow;
pub mod interpret;
pub mod lifted;
mod lower;
pub mod source;
pub mod syntax;
pub mod tree;

pub use check::{Loader, ModuleFile, Problem};
pub use lower::lower;

/// Checks the script in `root` against every rule of the language. The standard library and the
/// modules that the script uses are added to `sources`.
pub fn analyse(
    sources: &mut source::Sources,
    root: source::FileId,
    loader: &mut Loader,
) -> Result<tree::Program, Vec<diagnostic::Diagnostic>> {
    let checked = check::program(sources, root, loader).and_then(|program| {
        let diagnostics = flow::check(&program);
        if diagnostics.is_empty() { Ok(program) } else { Err(diagnostics) }
    });
    checked.map_err(|diagnostics| diagnostics.into_iter().take(diagnostic::MAX_ERRORS).collect())
}
