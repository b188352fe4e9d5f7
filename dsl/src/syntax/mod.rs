//! From text to the [`ast`].
//!
//! pest stops at its first error and recurses as deeply as its input nests. So a scanner first
//! matches the brackets and cuts the file into items, and pest is given one signature or one body at
//! a time. No tree that leaves this module is deeper than [`MAX_DEPTH`], give or take a few levels.

pub mod ast;
mod brackets;
mod expected;
mod expr;
mod grammar;
mod item;
mod literal;
mod operators;
mod outline;
mod pattern;
mod scan;
mod types;

use crate::diagnostic::{Code, Diagnostic};
use crate::source::{FileId, Sources};
use grammar::{Reader, Rule};
use scan::Scan;

/// How deeply brackets may nest.
pub const MAX_BRACKET_DEPTH: usize = 64;

/// How deep an expression, a pattern or a type may be. Each operator of a chain counts as a level.
pub const MAX_DEPTH: usize = 256;

/// How many words and marks a file may have. That is some 60,000 lines.
pub const MAX_TOKENS: usize = 750_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter)]
pub enum SyntaxError {
    Unexpected = 1,
    MissingSeparator = 2,
    UnbalancedBracket = 3,
    Unterminated = 4,
    BadNumber = 5,
    BadText = 6,
    ChainedComparison = 7,
    AssignmentAsCondition = 8,
    BadAttribute = 9,
    BadSignature = 10,
    Misplaced = 11,
    ReservedWord = 12,
    LetWithoutValue = 13,
    TooDeep = 20,
    TooLong = 21,
}

impl From<SyntaxError> for Code {
    fn from(error: SyntaxError) -> Code {
        Code(error as u16)
    }
}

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
    bodies: Bodies,
    diagnostics: &mut Vec<Diagnostic>,
) -> ast::File {
    let scan = Scan::new(sources, sources.file(file).span());
    if let Some(first_over) = scan.tokens.get(MAX_TOKENS) {
        let message = format!("the file has more than {MAX_TOKENS} words and marks");
        let error = Diagnostic::new(SyntaxError::TooLong, message, first_over.span);
        diagnostics.push(error.hint("no block could hold its code; write a large table as one `hex\"…\"`"));
        let rest = ast::Item {
            attributes: vec![],
            public: true,
            kind: ast::ItemKind::Broken { name: None },
            span: first_over.span,
        };
        return ast::File { items: vec![rest] };
    }
    ast::File { items: outline::items(sources, &scan, bodies, diagnostics) }
}

impl ast::Body {
    /// The body, which is an [`ast::ExprKind::Block`]. With [`Bodies::Now`] its errors have already
    /// been reported.
    pub fn get(&self, sources: &Sources) -> Result<&ast::Expr, &[Diagnostic]> {
        let parse = || {
            let scan = Scan::new(sources, self.span);
            let mut parts = grammar::parse(&scan, Rule::body_text, self.span)?;
            Reader::new(self.span, self.parameter_named_any).block(parts.one())
        };
        self.parsed.get_or_init(parse).as_ref().map_err(std::slice::from_ref)
    }
}
