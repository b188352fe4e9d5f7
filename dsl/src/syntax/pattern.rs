//! Reads patterns.

use super::SyntaxError;
use super::ast::{Expr, ExprKind, Ident, Pattern, PatternKind, UnaryOp};
use super::grammar::{Pair, Parsed, Parts, Reader, Rule, only_groups};
use crate::diagnostic::Diagnostic;

impl Reader {
    pub fn pattern(&mut self, pair: Pair) -> Parsed<Pattern> {
        let pattern = self.element_pattern(pair)?;
        refuse_rest(std::slice::from_ref(&pattern), 0)?;
        Ok(pattern)
    }

    /// A pattern, or `..`.
    fn element_pattern(&mut self, pair: Pair) -> Parsed<Pattern> {
        let span = self.span(&pair);
        if pair.as_rule() == Rule::single_pattern {
            let kind = self.deeper(2, span, |this| this.pattern_kind(Parts::of(pair)))?;
            return Ok(Pattern { kind, span });
        }
        let mut alternatives = self.each(Parts::of(pair), Self::element_pattern)?;
        if alternatives.len() == 1 {
            return Ok(alternatives.remove(0));
        }
        refuse_rest(&alternatives, 0)?;
        Ok(Pattern { kind: PatternKind::Or(alternatives), span })
    }

    fn pattern_kind(&mut self, mut parts: Parts) -> Parsed<PatternKind> {
        Ok(match parts.peek() {
            Some(Rule::tuple_pattern) => {
                let pair = parts.one();
                let text = pair.as_str();
                let mut elements = self.element_patterns(pair)?;
                if only_groups(text, elements.len()) && !matches!(elements[0].kind, PatternKind::Rest) {
                    elements.remove(0).kind
                } else {
                    PatternKind::Tuple(elements)
                }
            }
            Some(Rule::array_pattern) => PatternKind::Array(self.element_patterns(parts.one())?),
            Some(Rule::deref_pattern) => {
                PatternKind::Deref(Box::new(self.pattern(Parts::of(parts.one()).one())?))
            }
            Some(Rule::range_pattern) => self.range_pattern(None, parts.one())?,
            Some(Rule::binding) => {
                let (_, binding) = self.binding(parts.one())?;
                self.with_at(binding, parts.next())?
            }
            _ => {
                let value = self.simple_value(&mut parts)?;
                self.after_value(value, parts.next())?
            }
        })
    }

    /// A pattern that starts with a literal or a path.
    fn after_value(&mut self, value: Expr, next: Option<Pair>) -> Parsed<PatternKind> {
        let span = value.span;
        Ok(match (value.kind, next) {
            (kind, Some(range)) if range.as_rule() == Rule::range_pattern => {
                self.range_pattern(Some(Expr { kind, span }), range)?
            }
            (ExprKind::Path(path), Some(fields)) if fields.as_rule() == Rule::tuple_pattern => {
                PatternKind::TupleRecord { path, fields: self.element_patterns(fields)? }
            }
            (ExprKind::Path(path), Some(fields)) if fields.as_rule() == Rule::field_patterns => {
                let mut parts = Parts::of(fields);
                let fields = self.each(parts.many(Rule::field_pattern), Self::field_pattern)?;
                PatternKind::Record { path, fields, rest: parts.has(Rule::rest) }
            }
            (ExprKind::Path(mut path), at) if path.segments[0].name.span == span => {
                let binding = self.name_pattern(path.segments.remove(0).name, false, false)?;
                self.with_at(binding, at)?
            }
            (kind, None) => PatternKind::Value(Box::new(Expr { kind, span })),
            (_, Some(_)) => {
                return Err(Diagnostic::new(SyntaxError::Misplaced, "only a name can come before `@`", span));
            }
        })
    }

    fn with_at(&mut self, binding: Pattern, at: Option<Pair>) -> Parsed<PatternKind> {
        let Some(at) = at else { return Ok(binding.kind) };
        let pattern = Box::new(self.pattern(Parts::of(at).one())?);
        Ok(match binding.kind {
            PatternKind::Wildcard => pattern.kind,
            _ => PatternKind::At { binding: Box::new(binding), pattern },
        })
    }

    fn range_pattern(&mut self, start: Option<Expr>, pair: Pair) -> Parsed<PatternKind> {
        let span = self.span(&pair);
        let mut parts = Parts::of(pair);
        let inclusive = parts.one().as_str() == "..=";
        let end = parts.peek().map(|_| self.simple_value(&mut parts)).transpose()?;
        Ok(match (start, end) {
            (_, None) if inclusive => return Err(super::operators::endless_range(span)),
            (None, None) => PatternKind::Rest,
            (start, end) => {
                PatternKind::Range { start: start.map(Box::new), end: end.map(Box::new), inclusive }
            }
        })
    }

    fn element_patterns(&mut self, pair: Pair) -> Parsed<Vec<Pattern>> {
        let elements = self.each(Parts::of(pair), Self::element_pattern)?;
        refuse_rest(&elements, 1)?;
        Ok(elements)
    }

    fn field_pattern(&mut self, pair: Pair) -> Parsed<(Ident, Pattern)> {
        let mut parts = Parts::of(pair);
        if let Some(binding) = parts.optional(Rule::binding) {
            return self.binding(binding);
        }
        let name = self.ident(parts.one());
        let pattern = match parts.next() {
            Some(pattern) => self.pattern(pattern)?,
            None => self.name_pattern(name.clone(), false, false)?,
        };
        Ok((name, pattern))
    }

    fn binding(&mut self, pair: Pair) -> Parsed<(Ident, Pattern)> {
        let mut parts = Parts::of(pair);
        let (by_ref, mutable) = (parts.has(Rule::by_ref), parts.has(Rule::mutable));
        let name = self.ident(parts.one());
        Ok((name.clone(), self.name_pattern(name, by_ref, mutable)?))
    }

    fn name_pattern(&mut self, name: Ident, by_ref: bool, mutable: bool) -> Parsed<Pattern> {
        let span = name.span;
        match name.name.as_str() {
            "_" => return Ok(Pattern { kind: PatternKind::Wildcard, span }),
            word @ ("accept" | "reject" | "require" | "self") => {
                let message = format!("a variable cannot be named `{word}`");
                return Err(Diagnostic::new(SyntaxError::ReservedWord, message, span)
                    .hint("the word has a meaning of its own in a function's body"));
            }
            "any" => self.variable_named_any = Some(span),
            _ => {}
        }
        Ok(Pattern { kind: PatternKind::Name { name, mutable, by_ref }, span })
    }

    /// A literal, a negated one, or a path.
    pub fn simple_value(&mut self, parts: &mut Parts) -> Parsed<Expr> {
        let sign = parts.optional(Rule::negative).map(|sign| self.span(&sign));
        let value = self.primary(parts.one())?;
        Ok(match sign {
            Some(sign) => Expr {
                span: sign.to(value.span),
                kind: ExprKind::Unary { op: UnaryOp::Negate, operand: Box::new(value) },
            },
            None => value,
        })
    }
}

fn refuse_rest(patterns: &[Pattern], allowed: usize) -> Parsed<()> {
    match patterns.iter().filter(|pattern| matches!(pattern.kind, PatternKind::Rest)).nth(allowed) {
        Some(rest) => Err(Diagnostic::new(SyntaxError::Misplaced, "`..` cannot stand here", rest.span).hint(
            "it may stand once, by itself, among the elements of a tuple or an array; `_` matches one value",
        )),
        None => Ok(()),
    }
}
