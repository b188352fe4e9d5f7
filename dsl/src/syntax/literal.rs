//! The values of numbers, strings and bytes.

use cellc_ir::IntType;
use ethnum::U256;

use super::SyntaxError;
use super::ast::Literal;
use super::grammar::Parsed;
use crate::diagnostic::Diagnostic;
use crate::source::Span;

pub fn number(text: &str, span: Span) -> Parsed<(U256, Option<IntType>)> {
    let bad = |message: String| Diagnostic::new(SyntaxError::BadNumber, message, span);
    let (radix, rest) = match text.split_at_checked(2) {
        Some(("0x", rest)) => (16, rest),
        Some(("0o", rest)) => (8, rest),
        Some(("0b", rest)) => (2, rest),
        _ => (10, text),
    };
    let (digits, suffix) = rest.split_at(rest.find(['u', 'i']).unwrap_or(rest.len()));
    let digits = digits.replace('_', "");
    if let Some(stray) = digits.chars().find(|digit| !digit.is_digit(radix)) {
        return Err(bad(format!("`{stray}` is not a digit in base {radix}")));
    }
    if digits.is_empty() {
        return Err(bad("this number has no digits".into()));
    }
    let value = U256::from_str_radix(&digits, radix)
        .map_err(|_| bad("this number does not fit in 256 bits".into()))?;
    match IntType::from_name(suffix) {
        None if !suffix.is_empty() => Err(bad(format!("`{suffix}` is not an integer type"))
            .hint("the types are `u8` to `u256` and `i8` to `i128`; lengths and indexes are `u64`")),
        suffix => Ok((value, suffix)),
    }
}

/// `"…"`, `b"…"`, `hex"…"` or `b'…'`.
pub fn quoted(text: &str, span: Span) -> Parsed<Literal> {
    let (prefix, rest) = text.split_at(text.find(['"', '\'']).unwrap_or(0));
    let inside = &rest[1..rest.len() - 1];
    let start = span.start + prefix.len() as u32 + 1;
    let bad = |message: &str| Diagnostic::new(SyntaxError::BadText, message, span);
    match (prefix, rest.starts_with('"')) {
        ("hex", _) => {
            let digits: String = inside.split(|c: char| c.is_ascii_whitespace() || c == '_').collect();
            hex::decode(digits).map(Literal::Bytes).map_err(|_| {
                bad("this is not a whole number of bytes in hex")
                    .hint("write two digits from `0` to `f` for each byte, without `0x`")
            })
        }
        ("b", true) => unescape(inside, start, true).map(Literal::Bytes),
        ("b", false) => match unescape(inside, start, true)?[..] {
            [byte] => Ok(Literal::Int { value: byte.into(), suffix: Some(IntType::U8) }),
            _ => Err(bad("this is not exactly one byte")),
        },
        (_, true) => string(text, span).map(Literal::Str),
        (_, false) => Err(bad("Cell has no characters").hint(format!("a byte is written `b{text}`"))),
    }
}

/// A string where no other literal will do.
pub fn string(text: &str, span: Span) -> Parsed<String> {
    let bytes = text.strip_prefix('"').map(|rest| unescape(&rest[..rest.len() - 1], span.start + 1, false));
    bytes
        .transpose()?
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .ok_or_else(|| Diagnostic::new(SyntaxError::BadText, "this must be a plain string", span))
}

/// `start` is the offset of `text`. Only a string of `bytes` may hold what is not UTF-8.
fn unescape(text: &str, start: u32, bytes: bool) -> Parsed<Vec<u8>> {
    let mut value = vec![];
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        value.extend_from_slice(plain.as_bytes());
        rest = push_escape(escape, bytes, &mut value).ok_or_else(|| {
            let at = start + (text.len() - escape.len()) as u32;
            Diagnostic::new(SyntaxError::BadText, "this escape is not valid", Span { start: at - 1, end: at + 1 })
                .hint(r#"the escapes are \n, \r, \t, \0, \\, \", \', \u{e9} and \x7f, which goes up to \xff in b"…""#)
        })?;
    }
    value.extend_from_slice(rest.as_bytes());
    Ok(value)
}

/// Takes the text after a backslash, and returns the text after the escape.
fn push_escape<'a>(text: &'a str, bytes: bool, value: &mut Vec<u8>) -> Option<&'a str> {
    let (letter, rest) = text.split_at_checked(1)?;
    let byte = match letter {
        "n" => b'\n',
        "r" => b'\r',
        "t" => b'\t',
        "0" => 0,
        "\\" | "\"" | "'" => letter.as_bytes()[0],
        "\n" => return Some(rest.trim_ascii_start()),
        "x" => {
            let (digits, rest) = rest.split_at_checked(2)?;
            value.extend(hex::decode(digits).ok().filter(|byte| bytes || byte.is_ascii())?);
            return Some(rest);
        }
        "u" => {
            let (digits, rest) = rest.strip_prefix('{')?.split_once('}')?;
            let number = u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?;
            value.extend(char::from_u32(number)?.encode_utf8(&mut [0; 4]).bytes());
            return Some(rest);
        }
        _ => return None,
    };
    value.push(byte);
    Some(rest)
}
