//! Reading the tokens of one line.

use std::str::FromStr;

use crate::{IntType, Scalar};

pub type Parsed<T> = Result<T, String>;

/// A reading position. It always stands after white space.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(&'a str);

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The length of the path at the start of `text`: words, `::` and balanced `<>`.
pub fn path_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let (mut at, mut end, mut depth) = (0, 0, 0);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'<' => depth += 1,
            b'>' if depth > 0 => depth -= 1,
            b':' if bytes.get(at + 1) == Some(&b':') => at += 1,
            b'\n' => break,
            _ if depth > 0 || is_word(byte.into()) => {}
            _ => break,
        }
        at += 1;
        if depth == 0 {
            end = at;
        }
    }
    end
}

impl<'a> Cursor<'a> {
    pub fn new(line: &'a str) -> Self {
        Self(line.trim_start())
    }

    pub fn is_done(self) -> bool {
        self.0.is_empty() || self.0.starts_with("//")
    }

    pub fn expected<T>(self, what: &str) -> Parsed<T> {
        let found = if self.is_done() { "the end of the line".into() } else { format!("`{}`", self.0) };
        Err(format!("expected {what}, found {found}"))
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.0.split_at(length);
        self.0 = rest.trim_start();
        taken
    }

    /// Whether `token` is next, and is not the start of a longer word.
    pub fn sees(self, token: &str) -> bool {
        self.0
            .strip_prefix(token)
            .is_some_and(|rest| !(token.ends_with(is_word) && rest.starts_with(is_word)))
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let seen = self.sees(token);
        if seen {
            self.take(token.len());
        }
        seen
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { self.expected(&format!("`{token}`")) }
    }

    /// Takes the next word if `read` makes something of it.
    pub fn try_word<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let length = self.0.find(|c| !is_word(c)).unwrap_or(self.0.len());
        let value = read(&self.0[..length])?;
        self.take(length);
        Some(value)
    }

    pub fn word<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        self.try_word(read).map_or_else(|| self.expected(what), Ok)
    }

    pub fn parse<T: FromStr>(&mut self, what: &str) -> Parsed<T> {
        self.word(what, |word| word.parse().ok())
    }

    /// The number in a name such as `v7`. It is bounded, as tables grow to hold it.
    pub fn try_numbered(&mut self, prefix: char) -> Option<u32> {
        self.try_word(|word| word.strip_prefix(prefix)?.parse().ok().filter(|&number| number < 1 << 22))
    }

    pub fn numbered(&mut self, prefix: char) -> Parsed<u32> {
        self.try_numbered(prefix).map_or_else(|| self.expected(&format!("a name such as `{prefix}0`")), Ok)
    }

    pub fn scalar(&mut self) -> Parsed<Scalar> {
        self.word("a scalar type", |word| match word {
            "word" => Some(Scalar::WORD),
            "bool" => Some(Scalar::Bool),
            "ptr" => Some(Scalar::Pointer),
            _ => IntType::from_name(word).map(Scalar::Int),
        })
    }

    /// A path, or anything in quotes, where `\` takes the next character as it is.
    pub fn name(&mut self) -> Parsed<String> {
        let Some(quoted) = self.0.strip_prefix('"') else {
            return match path_length(self.0) {
                0 => self.expected("a name"),
                length => Ok(self.take(length).into()),
            };
        };
        let (mut name, mut rest) = (String::new(), quoted.chars());
        while let Some(c) = rest.next() {
            match c {
                '"' => {
                    *self = Self::new(rest.as_str());
                    return Ok(name);
                }
                '\\' => name.extend(rest.next()),
                _ => name.push(c),
            }
        }
        Err("a quote is not closed".into())
    }

    /// One item or more, with commas between.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") && !self.sees(")") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A list in brackets, or nothing at all.
    pub fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        if !self.eat(open) || self.eat(close) {
            return Ok(vec![]);
        }
        let items = self.separated(item)?;
        self.expect(close)?;
        Ok(items)
    }
}

pub const PARENTHESES: [&str; 2] = ["(", ")"];
pub const BRACES: [&str; 2] = ["{", "}"];
