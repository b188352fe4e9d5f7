//! Errors for programs that keep every rule of the language, but do not fit in CKB-VM.

use cellc_checker::{ChainLink, Finding};
use cellc_dsl::diagnostic::{Code, Diagnostic};
use cellc_dsl::source::Span;
use cellc_ir::Program;
use cellc_ir::passes::TooLarge;
use cellc_riscv_emit as emit;

use crate::{Error, Script};

/// What there is too much of.
#[derive(Clone, Copy)]
enum Limit {
    Stack = 701,
    Image = 702,
    Expansion = 703,
    Checking = 704,
}

impl From<Limit> for Code {
    fn from(limit: Limit) -> Self {
        Self(limit as u16)
    }
}

impl Script {
    pub(crate) fn overgrown(&self, error: &TooLarge) -> Error {
        let diagnostic = Diagnostic::new(Limit::Expansion, error.to_string(), self.span_of(&error.function));
        self.error(diagnostic.hint("use `#[unroll]` and `#[inline(always)]` in fewer places"))
    }

    pub(crate) fn uncheckable(&self, finding: &Finding) -> Error {
        let span = finding.function.as_ref().map_or_else(|| self.entry_span(), |name| self.span_of(name));
        let diagnostic = Diagnostic::new(Limit::Checking, "the program is too large for the checker", span);
        self.error(
            diagnostic
                .label(&finding.message)
                .hint("split long functions, and mark the parts `#[inline(never)]`"),
        )
    }

    pub(crate) fn stack_overflow(&self, peak: u64, chain: &[ChainLink], has_arena: bool) -> Error {
        let links: Vec<_> = chain.iter().map(|link| (link.name.as_str(), Some(link.frame_bytes))).collect();
        let rest = if has_arena { ", of the 768 KiB that vectors leave it" } else { "" };
        self.stack_error(format!("it needs {peak} bytes{rest}"), &links)
    }

    pub(crate) fn too_large(&self, error: &emit::Error, program: &Program) -> Error {
        let emit::Error::FrameTooLarge { function, bytes } = error else {
            return self.error(Diagnostic::new(Limit::Image, error.to_string(), self.entry_span()));
        };
        // Callers come later, so one pass finds a chain up to the entry.
        let mut chain = vec![(function.as_str(), Some(*bytes))];
        for caller in program.functions.values() {
            if caller.callees().any(|callee| program.functions[callee].name == chain[chain.len() - 1].0) {
                chain.push((&caller.name, None));
            }
        }
        chain.reverse();
        self.stack_error(format!("one frame needs {bytes} bytes"), &chain)
    }

    /// `chain` runs from the entry down, with the frames that are known.
    fn stack_error(&self, need: String, chain: &[(&str, Option<u64>)]) -> Error {
        let names: Vec<_> = chain.iter().map(|(name, _)| format!("`{name}`")).collect();
        let message =
            format!("the stack does not fit: {need}, and CKB-VM has 4 MiB for code and stack together");
        let mut diagnostic = Diagnostic::new(Limit::Stack, message, self.entry_span())
            .label(format!("the calls are {}", names.join(" -> ")))
            .hint("make the largest arrays smaller, or pass them by reference");
        for &(name, bytes) in chain {
            if let Some(bytes) = bytes {
                diagnostic = diagnostic.also(self.span_of(name), format!("`{name}` holds {bytes} bytes"));
            }
        }
        self.error(diagnostic)
    }

    /// A function that the user did not write stands at the entry.
    fn span_of(&self, name: &str) -> Span {
        let declared = self.tree.module.functions.values().find(|function| function.name == name);
        let span = declared.map(|function| function.span).filter(|&span| self.user_line(span).is_some());
        span.unwrap_or_else(|| self.entry_span())
    }

    fn entry_span(&self) -> Span {
        self.tree
            .entries
            .first()
            .map_or_else(Span::default, |entry| self.tree.module.functions[entry.function].span)
    }

    fn error(&self, diagnostic: Diagnostic) -> Error {
        Error::Source { diagnostics: vec![diagnostic], sources: self.sources.clone() }
    }
}
