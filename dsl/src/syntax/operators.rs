//! Turns a flat list of operands and operators into a tree, with Rust's precedence.

use cellc_ir::Arith;

use super::SyntaxError;
use super::ast::{BinaryOp, Expr, ExprKind, Literal, UnaryOp};
use super::grammar::{Pair, Parsed, Parts, Reader, Rule};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::tree::Order;

#[derive(Clone, Copy)]
enum Infix {
    Binary(BinaryOp),
    Assign(Option<Arith>),
    Range,
}

const ASSIGNMENT: u8 = 1;
const RANGE: u8 = 2;
const COMPARISON: u8 = 5;

/// An operator that the grammar has matched, and how tightly it binds.
fn infix(text: &str) -> (Infix, u8) {
    let arith = |op, level| (Infix::Binary(BinaryOp::Arith(op)), level);
    let order = |op| (Infix::Binary(BinaryOp::Order(op)), COMPARISON);
    match text {
        "*" => arith(Arith::Mul, 11),
        "/" => arith(Arith::Div, 11),
        "%" => arith(Arith::Rem, 11),
        "+" => arith(Arith::Add, 10),
        "-" => arith(Arith::Sub, 10),
        "++" => (Infix::Binary(BinaryOp::Concat), 10),
        "<<" => arith(Arith::Shl, 9),
        ">>" => arith(Arith::Shr, 9),
        "&" => arith(Arith::And, 8),
        "^" => arith(Arith::Xor, 7),
        "|" => arith(Arith::Or, 6),
        "==" => (Infix::Binary(BinaryOp::Equal), COMPARISON),
        "!=" => (Infix::Binary(BinaryOp::NotEqual), COMPARISON),
        "<" => order(Order::Less),
        "<=" => order(Order::LessOrEqual),
        ">" => order(Order::Greater),
        ">=" => order(Order::GreaterOrEqual),
        "&&" => (Infix::Binary(BinaryOp::And), 4),
        "||" => (Infix::Binary(BinaryOp::Or), 3),
        ".." | "..=" => (Infix::Range, RANGE),
        _ => match text.strip_suffix('=').filter(|op| !op.is_empty()).map(infix) {
            Some((Infix::Binary(BinaryOp::Arith(op)), _)) => (Infix::Assign(Some(op)), ASSIGNMENT),
            _ => (Infix::Assign(None), ASSIGNMENT),
        },
    }
}

impl Reader {
    pub fn expr(&mut self, pair: Pair) -> Parsed<Expr> {
        let span = self.span(&pair);
        let mut parts = Parts::of(pair);
        let levels = levels(parts.clone());
        self.deeper(levels, span, |this| this.climb(&mut parts, ASSIGNMENT))
    }

    /// Reads operands for as long as the operators between them bind at least as tightly as `least`.
    fn climb(&mut self, parts: &mut Parts, least: u8) -> Parsed<Expr> {
        let mut left = match parts.optional(Rule::range) {
            Some(dots) => self.range(None, &dots, parts)?,
            None => self.operand(parts)?,
        };
        let mut comparison = None;
        while let Some(pair) = parts.clone().next() {
            let (op, level) = infix(pair.as_str());
            if level < least {
                break;
            }
            parts.next();
            let op_span = self.span(&pair);
            if level == COMPARISON
                && let Some(first) = comparison.replace(pair.clone())
            {
                return Err(self.chained_comparison(&first, &pair));
            }
            left = match op {
                Infix::Range => self.range(Some(left), &pair, parts)?,
                Infix::Assign(op) => {
                    let value = Box::new(self.climb(parts, level)?);
                    let span = left.span.to(value.span);
                    Expr { kind: ExprKind::Assign { place: Box::new(left), op, value }, span }
                }
                Infix::Binary(op) => {
                    let right = Box::new(self.climb(parts, level + 1)?);
                    let span = left.span.to(right.span);
                    Expr { kind: ExprKind::Binary { op, op_span, left: Box::new(left), right }, span }
                }
            };
            if level < COMPARISON {
                comparison = None;
            }
        }
        Ok(left)
    }

    fn range(&mut self, start: Option<Expr>, dots: &Pair, parts: &mut Parts) -> Parsed<Expr> {
        let (inclusive, dots) = (dots.as_str() == "..=", self.span(dots));
        let end = parts.peek().map(|_| self.climb(parts, RANGE + 1)).transpose()?;
        if inclusive && end.is_none() {
            return Err(endless_range(dots));
        }
        let [first, last] = [&start, &end].map(|bound| bound.as_ref().map_or(dots, |bound| bound.span));
        let kind = ExprKind::Range { start: start.map(Box::new), end: end.map(Box::new), inclusive };
        Ok(Expr { kind, span: first.to(last) })
    }

    fn chained_comparison(&self, first: &Pair, second: &Pair) -> Diagnostic {
        let hint = match (first.as_str(), second.as_str()) {
            ("<", ">") => "type arguments are written `name::<Type>(…)`",
            _ => "compare two at a time: `a < b && b < c`",
        };
        Diagnostic::new(SyntaxError::ChainedComparison, "comparisons cannot be chained", self.span(second))
            .also(self.span(first), "")
            .hint(hint)
    }

    fn operand(&mut self, parts: &mut Parts) -> Parsed<Expr> {
        let prefixes: Vec<_> = parts.many(Rule::prefix).collect();
        let mut value = self.primary(parts.one())?;
        while let Some(Rule::field_values | Rule::member | Rule::arguments | Rule::index | Rule::question) =
            parts.peek()
        {
            value = self.suffix(value, parts)?;
        }
        for prefix in prefixes.into_iter().rev() {
            let op = match prefix.as_str() {
                "!" => UnaryOp::Not,
                "-" => UnaryOp::Negate,
                "*" => UnaryOp::Deref,
                borrow => UnaryOp::Borrow { mutable: borrow != "&" },
            };
            let span = self.span(&prefix).to(value.span);
            value = Expr { kind: ExprKind::Unary { op, operand: Box::new(value) }, span };
        }
        for cast in parts.many(Rule::cast) {
            let ty = Box::new(self.ty(Parts::of(cast).one())?);
            value =
                Expr { span: value.span.to(ty.span), kind: ExprKind::Cast { value: Box::new(value), ty } };
        }
        Ok(value)
    }

    fn suffix(&mut self, base: Expr, parts: &mut Parts) -> Parsed<Expr> {
        let pair = parts.one();
        let mut span = base.span.to(self.span(&pair));
        let base = Box::new(base);
        let kind = match (pair.as_rule(), &base.kind) {
            (Rule::field_values, ExprKind::Path(path)) => {
                ExprKind::Record { path: path.clone(), fields: self.field_values(pair)? }
            }
            (Rule::arguments, _) => {
                ExprKind::Call { callee: base, args: self.each(Parts::of(pair), Self::expr)? }
            }
            (Rule::index, _) => ExprKind::Index { base, index: Box::new(self.expr(Parts::of(pair).one())?) },
            (Rule::question, _) => ExprKind::Try(base),
            (_, kind) => {
                let mut member = Parts::of(pair);
                if member.peek() == Some(Rule::position)
                    && matches!(kind, ExprKind::Literal(Literal::Int { .. }))
                {
                    return Err(Diagnostic::new(SyntaxError::BadNumber, "Cell has only whole numbers", span)
                        .hint("count in a smaller unit, such as shannons instead of CKB"));
                }
                let method = self.segment(&mut member)?;
                if let Some(arguments) = parts.optional(Rule::arguments) {
                    span = span.to(self.span(&arguments));
                    ExprKind::MethodCall {
                        receiver: base,
                        method,
                        args: self.each(Parts::of(arguments), Self::expr)?,
                    }
                } else if method.args.is_empty() {
                    ExprKind::Field { base, field: method.name }
                } else {
                    let error =
                        Diagnostic::new(SyntaxError::Misplaced, "a field has no type arguments", span);
                    return Err(error.hint("to call a method, add `()`"));
                }
            }
        };
        Ok(Expr { kind, span })
    }
}

/// A bound on the height of the tree for a flat list: its operators, and its longest operand.
fn levels(parts: Parts) -> usize {
    let (mut operators, mut longest, mut current) = (0, 1, 0);
    for part in parts {
        if matches!(part.as_rule(), Rule::infix | Rule::range) {
            (operators, current) = (operators + 1, 0);
        } else {
            current += 1;
            longest = longest.max(current);
        }
    }
    operators + longest
}

pub fn endless_range(span: Span) -> Diagnostic {
    Diagnostic::new(SyntaxError::Misplaced, "`..=` needs an end", span)
        .hint("to leave the end open, write `..`")
}
