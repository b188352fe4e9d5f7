//! Names and types: from the syntax tree to the typed tree.

use crate::diagnostic::{Code, Diagnostic};
use crate::source::{FileId, Sources};
use crate::tree::Program;

/// The file of a module that a program uses.
#[derive(Clone, Debug)]
pub struct ModuleFile {
    /// The file's name in messages.
    pub name: String,
    pub text: String,
}

/// Gives the file beside the root file that holds a module (`util` for `util.cell`), or the reason
/// why it cannot be read.
pub type Loader<'a> = dyn FnMut(&str) -> Result<ModuleFile, String> + 'a;

pub(crate) fn program(
    sources: &mut Sources,
    root: FileId,
    _: &mut Loader,
) -> Result<Program, Vec<Diagnostic>> {
    Err(vec![Diagnostic::new(Code(100), "the type checker is not built yet", sources.file(root).span())])
}
