//! Cuts text into rough tokens: enough to match brackets, find items and word an error.

use super::MAX_TOKENS;
use crate::source::{Sources, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A name, a keyword or a number.
    Word,
    /// A string or a character, without the letters in front of it.
    Quoted,
    Open,
    Close,
    /// Any other single character.
    Mark,
    /// The start of a string or a comment that never ends.
    Unterminated,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
    pub starts_line: bool,
    /// How many bytes come before the first token of its line.
    pub indent: u32,
}

pub struct Scan {
    pub tokens: Vec<Token>,
    /// The text, with a space for every byte that lies between tokens.
    blanked: String,
    start: u32,
}

impl Scan {
    pub fn new(sources: &Sources, span: Span) -> Self {
        let text = sources.text(span);
        let mut tokens = tokenise(text, span.start, true);
        if tokens.iter().any(|token| token.kind == Kind::Unterminated) {
            // One lost quote swaps strings and code from there on, so find the line that lost it.
            tokens = tokenise(text, span.start, false);
        }
        let mut blanked = String::with_capacity(text.len());
        for token in &tokens {
            let [start, end] = [token.span.start, token.span.end].map(|at| (at - span.start) as usize);
            blanked.extend(std::iter::repeat_n(' ', start - blanked.len()));
            blanked.push_str(&text[start..end]);
        }
        Self { tokens, blanked, start: span.start }
    }

    /// The span must run from a token to a token.
    pub fn text(&self, span: Span) -> &str {
        &self.blanked[(span.start - self.start) as usize..(span.end - self.start) as usize]
    }

    /// The text of a token, or nothing past the last.
    pub fn word(&self, index: usize) -> &str {
        self.tokens.get(index).map_or("", |token| self.text(token.span))
    }
}

fn tokenise(text: &str, start: u32, strings_span_lines: bool) -> Vec<Token> {
    let bytes = text.as_bytes();
    let mut tokens = Vec::with_capacity(MAX_TOKENS.min(bytes.len() / 4));
    let (mut at, mut indent, mut line_start) = (0, 0, Some(0));
    while at < bytes.len() && tokens.len() <= MAX_TOKENS {
        let rest = &bytes[at..];
        let run = |test: fn(u8) -> bool| rest.iter().position(|&byte| !test(byte)).unwrap_or(rest.len());
        let line = || run(|byte| byte != b'\n');
        let (kind, length) = match rest {
            [b'\n', ..] => {
                line_start = Some(at + 1);
                (None, 1)
            }
            [b' ' | b'\t', ..] => (None, 1),
            [b'/', b'/', ..] => (None, line()),
            [b'/', b'*', ..] => match comment_length(rest) {
                Some(length) => (None, length),
                None => (Some(Kind::Unterminated), rest.len()),
            },
            [b'"', ..] => match string_length(rest, strings_span_lines) {
                Some(length) => (Some(Kind::Quoted), length),
                None if strings_span_lines => (Some(Kind::Unterminated), rest.len()),
                None => (Some(Kind::Unterminated), line()),
            },
            [b'\'', b'\\', _, b'\'', ..] => (Some(Kind::Quoted), 4),
            [b'\'', _, b'\'', ..] => (Some(Kind::Quoted), 3),
            [b'(' | b'[' | b'{', ..] => (Some(Kind::Open), 1),
            [b')' | b']' | b'}', ..] => (Some(Kind::Close), 1),
            [first, ..] if is_word_byte(*first) => (Some(Kind::Word), run(is_word_byte)),
            _ => (Some(Kind::Mark), text.ceil_char_boundary(at + 1) - at),
        };
        if let Some(kind) = kind {
            let starts_line = line_start.is_some();
            indent = line_start.take().map_or(indent, |line| (at - line) as u32);
            let span = Span { start: start + at as u32, end: start + (at + length) as u32 };
            tokens.push(Token { kind, span, starts_line, indent });
        }
        at += length;
    }
    tokens
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Block comments nest.
fn comment_length(text: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        match text.get(at..at + 2)? {
            b"/*" => (at, depth) = (at + 2, depth + 1),
            b"*/" => (at, depth) = (at + 2, depth - 1),
            _ => at += 1,
        }
    }
    Some(at)
}

fn string_length(text: &[u8], spans_lines: bool) -> Option<usize> {
    let mut at = 1;
    loop {
        match text.get(at)? {
            b'"' => return Some(at + 1),
            b'\n' if !spans_lines => return None,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}
