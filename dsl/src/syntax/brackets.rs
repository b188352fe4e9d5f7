//! Matches brackets, and says which one is to blame when they do not match.

use std::ops::Range;

use super::scan::{Kind, Scan};
use super::{MAX_BRACKET_DEPTH, SyntaxError};
use crate::diagnostic::Diagnostic;
use crate::source::Span;

/// For each opening bracket among `tokens`, stores the index of its partner in `closers`.
pub fn pair_up(scan: &Scan, tokens: Range<usize>, closers: &mut [usize]) -> Result<(), Diagnostic> {
    let mut open: Vec<usize> = vec![];
    // The first pair whose two ends are indented differently, as they are after a lost bracket.
    let mut askew = None;
    for index in tokens {
        let token = scan.tokens[index];
        match token.kind {
            Kind::Open if open.len() == MAX_BRACKET_DEPTH => {
                let message = format!("brackets are nested more than {MAX_BRACKET_DEPTH} deep");
                return Err(Diagnostic::new(SyntaxError::TooDeep, message, token.span)
                    .hint("move the inner part into a `let` or a function"));
            }
            Kind::Open => open.push(index),
            Kind::Close => {
                let Some(opener) = open.pop() else { return Err(unopened(scan, index, askew)) };
                if closer_of(scan.word(opener)) != scan.word(index) {
                    let wanted = open.iter().any(|&outer| closer_of(scan.word(outer)) == scan.word(index));
                    return Err(if wanted {
                        unclosed(scan, opener)
                    } else {
                        mismatched(scan, opener, index)
                    });
                }
                closers[opener] = index;
                if token.starts_line && token.indent != scan.tokens[opener].indent {
                    askew.get_or_insert((opener, index));
                }
            }
            Kind::Unterminated => return Err(unterminated(scan, token.span)),
            Kind::Word | Kind::Quoted | Kind::Mark => {}
        }
    }
    match open.pop() {
        Some(last) => Err(unclosed(scan, askew.map_or(last, |(opener, _)| opener))),
        None => Ok(()),
    }
}

fn closer_of(opener: &str) -> &'static str {
    match opener {
        "(" => ")",
        "[" => "]",
        _ => "}",
    }
}

fn unbalanced(scan: &Scan, index: usize, fault: &str) -> Diagnostic {
    let message = format!("this `{}` {fault}", scan.word(index));
    Diagnostic::new(SyntaxError::UnbalancedBracket, message, scan.tokens[index].span)
}

fn unclosed(scan: &Scan, opener: usize) -> Diagnostic {
    let hint = format!("add a `{}` where it should end", closer_of(scan.word(opener)));
    unbalanced(scan, opener, "is never closed").hint(hint)
}

fn unopened(scan: &Scan, closer: usize, askew: Option<(usize, usize)>) -> Diagnostic {
    unbalanced(scan, askew.map_or(closer, |(_, early)| early), "was never opened")
        .hint("remove it, or add the opening bracket")
}

fn mismatched(scan: &Scan, opener: usize, closer: usize) -> Diagnostic {
    let open = format!("the last open bracket, which needs a `{}`", closer_of(scan.word(opener)));
    unopened(scan, closer, None).also(scan.tokens[opener].span, open)
}

fn unterminated(scan: &Scan, span: Span) -> Diagnostic {
    let (what, end) = if scan.text(span).starts_with('"') { ("string", "\"") } else { ("comment", "*/") };
    let opening = Span { start: span.start, end: span.start + end.len() as u32 };
    Diagnostic::new(SyntaxError::Unterminated, format!("this {what} never ends"), opening)
        .hint(format!("close it with `{end}`"))
}
