//! Words the error for text that the grammar does not match.

use super::SyntaxError;
use super::grammar::Rule;
use super::scan::{Kind, Scan};
use crate::diagnostic::Diagnostic;
use crate::source::Span;

/// The furthest that pest got in `text` is the offset `at`, where it tried `rules`.
pub fn explain(scan: &Scan, text: Span, at: u32, rules: &[Rule]) -> Diagnostic {
    let index = scan.tokens.partition_point(|token| token.span.end <= at);
    let found = scan.tokens.get(index).filter(|token| token.span.start < text.end);
    let previous = index.checked_sub(1).map(|before| scan.tokens[before].span);
    let after_previous = previous.map_or(text, |span| Span { start: span.end, end: span.end });
    let wanted = wanted(rules);

    let Some(token) = found else {
        return missing_separator(rules, after_previous).unwrap_or_else(|| {
            Diagnostic::new(SyntaxError::Unexpected, format!("expected {wanted} after this"), after_previous)
        });
    };
    let span = with_joined_marks(scan, index);
    let previous = previous.map_or("", |span| scan.text(span));
    let doubled = index >= 2 && scan.word(index - 2) == previous;
    let slip = Slip { rules, found: scan.text(span), previous, doubled };
    if token.starts_line
        && matches!(token.kind, Kind::Word | Kind::Quoted)
        && let Some(error) = missing_separator(rules, after_previous)
    {
        return error;
    }
    let shown =
        if token.kind == Kind::Quoted { "quoted text".into() } else { format!("`{}`", show(slip.found)) };
    let mut error =
        Diagnostic::new(SyntaxError::Unexpected, format!("expected {wanted}, found {shown}"), span);
    error.hint = slip.hint().map(String::from);
    error
}

/// Spells out characters that cannot be seen.
fn show(text: &str) -> String {
    if text.is_ascii() && !text.contains(char::is_control) {
        text.into()
    } else {
        text.escape_debug().collect()
    }
}

/// The scanner takes `->` for two tokens, but a reader does not.
fn with_joined_marks(scan: &Scan, index: usize) -> Span {
    let first = scan.tokens[index].span;
    let both = scan.tokens.get(index + 1).map(|next| first.to(next.span));
    let joined = ["->", "=>", "==", "!=", "<=", ">=", "&&", "||", "::", "..", "++"];
    both.filter(|&both| joined.contains(&scan.text(both))).unwrap_or(first)
}

fn missing_separator(rules: &[Rule], at: Span) -> Option<Diagnostic> {
    let separator = [Rule::semicolon, Rule::comma].into_iter().find(|rule| rules.contains(rule))?;
    let mark = punctuation(separator)?;
    let error = Diagnostic::new(SyntaxError::MissingSeparator, format!("a {mark} is missing"), at);
    Some(error.label(format!("add {mark} here")))
}

fn wanted(rules: &[Rule]) -> String {
    if rules.contains(&Rule::parens) {
        // After an operator, pest lists each kind of operand.
        return "an expression".into();
    }
    let mut names: Vec<_> = rules.iter().filter_map(|&rule| phrase(rule).or(punctuation(rule))).collect();
    // Phrases come before punctuation.
    names.sort_by_key(|name| (name.starts_with('`'), *name));
    names.dedup();
    match names.split_last() {
        None if rules.contains(&Rule::EOI) => "the end of the item".into(),
        None => "something else".into(),
        Some((only, [])) => (*only).into(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
    }
}

pub fn punctuation(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::bar => "`|`",
        Rule::close_angle => "`>`",
        Rule::close_brace => "`}`",
        Rule::close_bracket => "`]`",
        Rule::close_paren => "`)`",
        Rule::colon => "`:`",
        Rule::colons => "`::`",
        Rule::comma => "`,`",
        Rule::equals => "`=`",
        Rule::fat_arrow => "`=>`",
        Rule::kw_in => "`in`",
        Rule::open_brace => "`{`",
        Rule::open_bracket => "`[`",
        Rule::open_paren => "`(`",
        Rule::semicolon => "`;`",
        _ => return None,
    })
}

/// What merely could have continued the text, such as an operator, has no phrase.
fn phrase(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::declaration => "an item",
        Rule::statement => "a statement",
        Rule::expr | Rule::head | Rule::condition => "an expression",
        Rule::pattern | Rule::single_pattern | Rule::closure_param => "a pattern",
        Rule::ty | Rule::generic_arg | Rule::tuple_field => "a type",
        Rule::name | Rule::import_tree => "a name",
        Rule::param => "a parameter",
        Rule::field | Rule::field_value | Rule::field_pattern => "a field",
        Rule::closure_type => "`Fn(…)`",
        Rule::loop_head => "a loop",
        Rule::reason => "a message or an enum's variant",
        Rule::block => "`{`",
        Rule::kw_struct => "`struct`",
        Rule::kw_enum => "`enum`",
        _ => return None,
    })
}

/// What is known about an error, for recognising the usual slips.
struct Slip<'a> {
    rules: &'a [Rule],
    previous: &'a str,
    /// Whether `previous` comes twice, as in `++`.
    doubled: bool,
    found: &'a str,
}

impl Slip<'_> {
    fn hint(&self) -> Option<&'static str> {
        let wants = |rule| self.rules.contains(&rule);
        let wants_operand = wants(Rule::expr) || wants(Rule::parens);
        Some(match (self.previous, self.found) {
            (_, "trait") => "Cell has no traits; write methods in a plain `impl Type { … }`",
            (_, "for") if wants(Rule::open_brace) => "Cell has no traits; write `impl Type { … }`",
            (_, "mod") => "a module is a file beside this one; name it with `use`",
            (_, "let" | "static") if wants(Rule::declaration) => {
                "outside a function, name a value with `const`"
            }
            _ if wants(Rule::declaration) => {
                "an item starts with `action`, `lock`, `fn`, `resource`, `struct`, `enum`, `impl`, `const` or `use`"
            }
            (_, "fn" | "struct" | "enum" | "impl" | "use") if wants(Rule::statement) => {
                "move this item out of the function"
            }
            (_, "let") if wants_operand => "`if let` cannot be joined with another condition; nest two `if`s",
            (_, "'") if wants(Rule::ty) || wants(Rule::close_angle) => {
                "Cell infers lifetimes; leave this one out"
            }
            ("var", _) if wants(Rule::semicolon) => "a variable is declared with `let` or `let mut`",
            ("move", "|" | "||") => "a closure never outlives its call; leave `move` out",
            ("unsafe", _) | (_, "unsafe") => "Cell has no `unsafe`",
            ("vec", "!") => "Cell has no macros; write `[1, 2, 3].to_vec()` or `Vec::new()`",
            (_, "!") if !wants_operand => {
                "Cell has no macros; to check a condition, write `require condition;`"
            }
            ("+" | "-", ";") if self.doubled => "to count, write `+= 1` or `-= 1`",
            ("=", "=") => "equality is written `==`, and inequality `!=`",
            (_, "and" | "or") => "conditions are joined with `&&` and `||`",
            (_, "~") => "`!` flips the bits of an integer",
            (_, "“" | "”") => "a string takes plain quotes: `\"`",
            (_, found) if !found.is_ascii() && !found.starts_with('"') => {
                "outside strings and comments, only ASCII is allowed"
            }
            _ if wants(Rule::fat_arrow) => "an arm of a `match` is written `pattern => value,`",
            (_, ":") if wants(Rule::open_brace) => "a function's result is written `-> Type`",
            (_, "=") if wants(Rule::colon) && wants(Rule::comma) => {
                "a field is given its value with `name: value`"
            }
            (_, ";") if wants(Rule::comma) && wants(Rule::close_brace) => "these are separated by `,`",
            (_, "==") if wants(Rule::equals) => "a value is given with a single `=`",
            _ if wants(Rule::colon) && !wants(Rule::comma) => "this needs a type: `name: Type`",
            _ if wants(Rule::block) && !wants_operand => "a body needs braces, even around one statement",
            (_, found) if found.starts_with('"') && wants(Rule::semicolon) => {
                "a message follows a comma: `require condition, \"message\";`"
            }
            _ => return None,
        })
    }
}
