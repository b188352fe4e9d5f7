//! From text to the [`ast`].

pub mod ast;

use crate::diagnostic::{Code, Diagnostic};
use crate::source::{FileId, Sources, Span};

/// When the bodies of functions are parsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bodies {
    /// At once: [`parse_file`] reports their errors.
    Now,
    /// By [`ast::Body::get`], so that a library's unused functions cost next to nothing.
    OnDemand,
}

/// Parses as much of a file as it can, and adds every error to `diagnostics`.
pub fn parse_file(
    sources: &Sources,
    file: FileId,
    _bodies: Bodies,
    diagnostics: &mut Vec<Diagnostic>,
) -> ast::File {
    diagnostics.push(no_parser(sources.file(file).span()));
    ast::File::default()
}

impl ast::Body {
    /// The body, which is an [`ast::ExprKind::Block`]. With [`Bodies::Now`] its errors have already
    /// been reported.
    pub fn get(&self, _sources: &Sources) -> Result<&ast::Expr, &[Diagnostic]> {
        self.parsed.get_or_init(|| Err(vec![no_parser(self.span)])).as_ref().map_err(Vec::as_slice)
    }
}

fn no_parser(span: Span) -> Diagnostic {
    Diagnostic::new(Code(1), "the parser is not built yet", span)
}
