//! Runs pest, and holds what reading its untyped pairs into the typed tree needs.

use pest::Parser;
use pest::error::{ErrorVariant, InputLocation};
use pest::iterators::Pairs;

use super::ast::Ident;
use super::scan::Scan;
use super::{MAX_DEPTH, SyntaxError, expected};
use crate::diagnostic::Diagnostic;
use crate::source::Span;

#[derive(pest_derive::Parser)]
#[grammar = "syntax/grammar.pest"]
struct Grammar;

pub type Pair<'a> = pest::iterators::Pair<'a, Rule>;
pub type Parsed<T> = Result<T, Diagnostic>;

pub fn parse(scan: &Scan, rule: Rule, span: Span) -> Parsed<Parts<'_>> {
    with_stack(|| Grammar::parse(rule, scan.text(span))).map(Parts::new).map_err(|error| {
        let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
        match error.variant {
            ErrorVariant::ParsingError { positives, .. } => {
                expected::explain(scan, span, span.start + at as u32, &positives)
            }
            // pest ran short of stack, at a place that depends on the machine.
            ErrorVariant::CustomError { .. } => too_deep(Span { start: span.start, end: span.start + 1 }),
        }
    })
}

/// Whether text within the limits parses must not depend on how much stack the caller has left.
fn with_stack<T>(run: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(1 << 20, 8 << 20, run)
}

fn too_deep(span: Span) -> Diagnostic {
    Diagnostic::new(SyntaxError::TooDeep, format!("this is more than {MAX_DEPTH} levels deep"), span)
        .hint("each operator and each `else if` is a level; split it up with `let` or `match`")
}

/// The parts of a pair, without keywords and punctuation.
#[derive(Clone)]
pub struct Parts<'a> {
    next: Option<Pair<'a>>,
    rest: Pairs<'a, Rule>,
}

impl<'a> Parts<'a> {
    fn new(rest: Pairs<'a, Rule>) -> Self {
        let mut parts = Self { next: None, rest };
        parts.next();
        parts
    }

    pub fn of(pair: Pair<'a>) -> Self {
        Self::new(pair.into_inner())
    }

    pub fn peek(&self) -> Option<Rule> {
        self.next.as_ref().map(Pair::as_rule)
    }

    /// A part that the grammar demands.
    pub fn one(&mut self) -> Pair<'a> {
        self.next().expect("the grammar demands this part")
    }

    pub fn optional(&mut self, rule: Rule) -> Option<Pair<'a>> {
        if self.peek() == Some(rule) { self.next() } else { None }
    }

    pub fn has(&mut self, rule: Rule) -> bool {
        self.optional(rule).is_some()
    }

    pub fn many(&mut self, rule: Rule) -> impl Iterator<Item = Pair<'a>> {
        std::iter::from_fn(move || self.optional(rule))
    }
}

impl<'a> Iterator for Parts<'a> {
    type Item = Pair<'a>;

    fn next(&mut self) -> Option<Pair<'a>> {
        let following = self.rest.find(|pair| !is_filler(pair.as_rule()));
        std::mem::replace(&mut self.next, following)
    }
}

fn is_filler(rule: Rule) -> bool {
    use Rule::*;
    expected::punctuation(rule).is_some()
        || matches!(rule, EOI | kw_as | kw_break | kw_const | kw_continue | kw_create | kw_else | kw_enum)
        || matches!(rule, kw_fn | kw_for | kw_if | kw_impl | kw_let | kw_loop | kw_match | kw_mut)
        || matches!(rule, kw_reject | kw_require | kw_return | kw_self | kw_struct | kw_test | kw_type)
        || matches!(rule, kw_use | kw_where | kw_while | kw_with)
}

/// Whether parentheses around `count` elements only group, as in `(a)` but not `(a,)`.
pub fn only_groups(text: &str, count: usize) -> bool {
    count == 1 && !text[..text.len() - 1].trim_end().ends_with(',')
}

/// Reads the pairs of one parse. Its methods are spread over the neighbouring files by subject.
pub struct Reader {
    start: u32,
    depth: usize,
    /// A variable that the waiver `any` could be taken for.
    pub variable_named_any: Option<Span>,
}

impl Reader {
    pub fn new(text: Span, variable_named_any: Option<Span>) -> Self {
        Self { start: text.start, depth: 0, variable_named_any }
    }

    pub fn span(&self, pair: &Pair) -> Span {
        // pest includes the spaces in front of an optional part that turned out to be absent.
        let span = pair.as_span();
        let start = self.start + span.start() as u32;
        Span { start, end: start + span.as_str().trim_end().len() as u32 }
    }

    pub fn ident(&self, pair: Pair) -> Ident {
        Ident { name: pair.as_str().into(), span: self.span(&pair) }
    }

    /// Reads something that will lie `levels` further down the tree.
    pub fn deeper<T>(
        &mut self,
        levels: usize,
        at: Span,
        read: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        if self.depth + levels > MAX_DEPTH {
            return Err(too_deep(Span { start: at.start, end: at.start + 1 }));
        }
        self.depth += levels;
        let result = with_stack(|| read(self));
        self.depth -= levels;
        result
    }

    pub fn each<'a, T>(
        &mut self,
        pairs: impl Iterator<Item = Pair<'a>>,
        read: impl Fn(&mut Self, Pair<'a>) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        pairs.map(|pair| read(self, pair)).collect()
    }

    pub fn maybe<'a, T>(
        &mut self,
        pair: Option<Pair<'a>>,
        read: impl Fn(&mut Self, Pair<'a>) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        pair.map(|pair| read(self, pair)).transpose()
    }
}
