//! Cuts a file into items, so that an error in one does not hide the others.

use std::ops::Range;

use super::ast::{Ident, Item, ItemKind};
use super::grammar::{self, Reader, Rule};
use super::item::Context;
use super::scan::{Kind, Scan};
use super::{Bodies, SyntaxError, brackets};
use crate::diagnostic::{Diagnostic, MAX_ERRORS};
use crate::source::{Sources, Span};

const KEYWORDS: [&str; 7] = ["pub", "use", "const", "struct", "enum", "impl", "fn"];

/// These start an item only in front of another word; elsewhere they are names.
const SOFT_KEYWORDS: [&str; 7] = ["action", "lock", "resource", "table", "view", "type", "test"];

pub fn items(sources: &Sources, scan: &Scan, bodies: Bodies, diagnostics: &mut Vec<Diagnostic>) -> Vec<Item> {
    let count = scan.tokens.len();
    let mut outline = Outline { sources, scan, closers: vec![0; count], bodies, diagnostics };
    if brackets::pair_up(scan, 0..count, &mut outline.closers).is_ok() {
        return outline.items(0..count, Context::File);
    }
    // With the brackets astray, only the layout tells where an item starts.
    let at_margin = |&index: &usize| scan.tokens[index].indent == 0 && outline.starts_item(index);
    let mut bounds: Vec<_> = std::iter::once(0).chain((1..count).filter(at_margin)).collect();
    bounds.dedup_by(|next, previous| scan.word(*previous) == "#" && scan.word(*next - 1) == "]");
    bounds.push(count);
    let mut items = vec![];
    for pair in bounds.windows(2) {
        let tokens = pair[0]..pair[1];
        match brackets::pair_up(scan, tokens.clone(), &mut outline.closers) {
            Ok(()) => items.extend(outline.items(tokens, Context::File)),
            Err(error) => items.push(outline.broken(tokens, error)),
        }
    }
    items
}

struct Outline<'a> {
    sources: &'a Sources,
    scan: &'a Scan,
    closers: Vec<usize>,
    bodies: Bodies,
    diagnostics: &'a mut Vec<Diagnostic>,
}

impl Outline<'_> {
    fn items(&mut self, tokens: Range<usize>, context: Context) -> Vec<Item> {
        let mut items = vec![];
        let mut start = tokens.start;
        while start < tokens.end && self.diagnostics.len() < MAX_ERRORS {
            let (end, body) = self.extent(start..tokens.end);
            if self.scan.word(start) == ";" {
                let error =
                    Diagnostic::new(SyntaxError::Unexpected, "this `;` ends nothing", self.span(start..end));
                self.diagnostics.push(error.hint("remove it"));
            } else {
                let item = self.item(start..end, body, context);
                items.push(item.unwrap_or_else(|error| self.broken(start..end, error)));
            }
            start = end;
        }
        items
    }

    /// `body` is the opening brace of a function, an `impl` or a test.
    fn item(
        &mut self,
        tokens: Range<usize>,
        body: Option<usize>,
        context: Context,
    ) -> Result<Item, Diagnostic> {
        let head = self.span(tokens.start..body.map_or(tokens.end, |open| open + 1));
        let parts = grammar::parse(self.scan, Rule::item_text, head)?;
        let body = body.unwrap_or(tokens.end - 1)..tokens.end;
        let mut item = Reader::new(head, None).item(parts, self.span(body.clone()), context)?;
        item.span = self.span(tokens);
        match &mut item.kind {
            ItemKind::Impl(block) => block.items = self.items(body.start + 1..body.end - 1, Context::Impl),
            ItemKind::Function(function) if self.bodies == Bodies::Now => {
                self.diagnostics.extend_from_slice(function.body.get(self.sources).err().unwrap_or_default());
            }
            _ => {}
        }
        Ok(item)
    }

    /// Where the first item among `tokens` ends, and where its body opens.
    fn extent(&self, tokens: Range<usize>) -> (usize, Option<usize>) {
        let keyword = self.keyword(tokens.clone());
        let mut index = keyword;
        while index < tokens.end {
            if index > keyword && self.starts_item(index) {
                return (index, None);
            }
            let is_bracket = self.scan.tokens[index].kind == Kind::Open;
            let next = if is_bracket { self.closers[index] } else { index } + 1;
            match (self.scan.word(index), self.scan.word(keyword)) {
                (";", _) => return (next, None),
                (_, "use" | "const" | "type") => {}
                // A constant among type arguments.
                ("{", _) if matches!(self.scan.word(next), ">" | ",") => {}
                ("{", "fn" | "action" | "lock" | "impl" | "test") => return (next, Some(index)),
                ("{", _) => return (next, None),
                _ => {}
            }
            index = next;
        }
        (tokens.end, None)
    }

    /// The word that says what kind of item this is, after its attributes and modifiers.
    fn keyword(&self, tokens: Range<usize>) -> usize {
        let word = |index| self.scan.word(index);
        let mut index = tokens.start;
        while index < tokens.end {
            index += match (word(index), word(index + 1)) {
                ("#", "[") => self.closers[index + 1].saturating_sub(index) + 1,
                ("pub", "(") => self.closers[index + 1].saturating_sub(index) + 1,
                ("pub", _) | ("const", "fn") | ("view" | "resource" | "table", "struct" | "enum") => 1,
                ("resource", "table") if word(index + 2) != "{" => 1,
                _ => break,
            };
        }
        index
    }

    /// Whether a line starts with an item here, even if the one before has not ended.
    fn starts_item(&self, index: usize) -> bool {
        if !self.scan.tokens[index].starts_line || matches!(self.scan.word(index - 1), "<" | ",") {
            return false;
        }
        let word = self.scan.word(index);
        let next = self.scan.tokens.get(index + 1);
        let word_follows = next.is_some_and(|next| matches!(next.kind, Kind::Word | Kind::Quoted));
        word == "#" || KEYWORDS.contains(&word) || word_follows && SOFT_KEYWORDS.contains(&word)
    }

    fn broken(&mut self, tokens: Range<usize>, error: Diagnostic) -> Item {
        self.diagnostics.push(error);
        let keyword = self.keyword(tokens.clone());
        let word = self.scan.word(keyword);
        let declares = matches!(word, "const" | "struct" | "enum" | "fn") || SOFT_KEYWORDS.contains(&word);
        let name = self.scan.tokens[..tokens.end]
            .get(keyword + 1)
            .filter(|token| declares && token.kind == Kind::Word)
            .map(|token| Ident { name: self.scan.text(token.span).into(), span: token.span });
        Item { attributes: vec![], public: true, kind: ItemKind::Broken { name }, span: self.span(tokens) }
    }

    fn span(&self, tokens: Range<usize>) -> Span {
        self.scan.tokens[tokens.start].span.to(self.scan.tokens[tokens.end - 1].span)
    }
}
