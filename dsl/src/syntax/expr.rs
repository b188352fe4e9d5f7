//! Reads statements, and the expressions that are not made of operators.

use super::ast::{
    Arm, BinaryOp, Block, ClosureParam, Condition, Expr, ExprKind, FieldValues, Ident, Let, Literal,
    LoopKind, Path, Segment, Statement,
};
use super::grammar::{Pair, Parsed, Parts, Reader, Rule, only_groups};
use super::{SyntaxError, literal};
use crate::diagnostic::Diagnostic;
use crate::source::Span;

impl Reader {
    pub fn primary(&mut self, pair: Pair) -> Parsed<Expr> {
        let (span, text) = (self.span(&pair), pair.as_str());
        let kind = match pair.as_rule() {
            Rule::path | Rule::plain_path => self.path(pair).map(ExprKind::Path),
            Rule::number => literal::number(text, span)
                .map(|(value, suffix)| ExprKind::Literal(Literal::Int { value, suffix })),
            Rule::string | Rule::character => literal::quoted(text, span).map(ExprKind::Literal),
            Rule::boolean => Ok(ExprKind::Literal(Literal::Bool(text == "true"))),
            Rule::parens => self.parens(pair),
            Rule::array => self.array(Parts::of(pair)),
            Rule::associated => self.associated(Parts::of(pair)),
            Rule::closure => self.closure(Parts::of(pair)),
            Rule::block => return self.block(pair),
            Rule::if_chain => return self.if_chain(pair),
            Rule::match_on => self.match_on(Parts::of(pair)),
            Rule::repetition => self.repetition(Parts::of(pair)),
            Rule::require => self.require(Parts::of(pair)),
            Rule::create => self.create(Parts::of(pair)),
            rule => self.jump(rule, Parts::of(pair)),
        };
        Ok(Expr { kind: kind?, span })
    }

    fn parens(&mut self, pair: Pair) -> Parsed<ExprKind> {
        let text = pair.as_str();
        let mut elements = self.each(Parts::of(pair), Self::expr)?;
        Ok(if only_groups(text, elements.len()) {
            elements.remove(0).kind
        } else {
            ExprKind::Tuple(elements)
        })
    }

    fn array(&mut self, mut parts: Parts) -> Parsed<ExprKind> {
        let mut elements = self.each(parts.many(Rule::expr), Self::expr)?;
        let Some(length) = parts.next() else { return Ok(ExprKind::Array(elements)) };
        let length = Box::new(self.expr(Parts::of(length).one())?);
        Ok(ExprKind::Repeat { element: Box::new(elements.remove(0)), length })
    }

    fn associated(&mut self, mut parts: Parts) -> Parsed<ExprKind> {
        Ok(ExprKind::Associated { ty: Box::new(self.ty(parts.one())?), item: self.segment(&mut parts)? })
    }

    fn closure(&mut self, mut parts: Parts) -> Parsed<ExprKind> {
        let params = self.each(parts.many(Rule::closure_param), |this, pair| {
            let mut parts = Parts::of(pair);
            Ok(ClosureParam { pattern: this.pattern(parts.one())?, ty: this.maybe(parts.next(), Self::ty)? })
        })?;
        let result = self.maybe(parts.optional(Rule::ty), Self::ty)?.map(Box::new);
        let body = if result.is_some() { self.block(parts.one()) } else { self.expr(parts.one()) };
        Ok(ExprKind::Closure { params, result, body: Box::new(body?) })
    }

    pub fn field_values(&mut self, pair: Pair) -> Parsed<FieldValues> {
        let span = self.span(&pair);
        let mut parts = Parts::of(pair);
        let list = self.each(parts.many(Rule::field_value), |this, pair| {
            let mut parts = Parts::of(pair);
            let name = this.ident(parts.one());
            let value = this.maybe(parts.next(), Self::expr)?.unwrap_or_else(|| variable(name.clone()));
            Ok((name, value))
        })?;
        // The part before it is the `..`.
        Ok(FieldValues { list, rest: self.maybe(parts.nth(1), Self::expr)?.map(Box::new), span })
    }

    pub fn block(&mut self, pair: Pair) -> Parsed<Expr> {
        let span = self.span(&pair);
        let filled = Parts::of(pair).filter(|statement| statement.as_str() != ";");
        let mut statements = self.deeper(1, span, |this| this.each(filled, Self::statement))?;
        let tail = match statements.pop() {
            Some(Statement::Expr { value, semicolon: false }) => Some(Box::new(value)),
            last => {
                statements.extend(last);
                None
            }
        };
        Ok(Expr { kind: ExprKind::Block(Block { statements, tail }), span })
    }

    fn statement(&mut self, pair: Pair) -> Parsed<Statement> {
        let semicolon = pair.as_str().ends_with(';');
        let form = Parts::of(pair).one();
        match form.as_rule() {
            Rule::let_statement => self.let_statement(form),
            Rule::constant => {
                self.constant(Parts::of(form)).map(|constant| Statement::Const(Box::new(constant)))
            }
            _ => self.expr(form).map(|value| Statement::Expr { value, semicolon }),
        }
    }

    fn let_statement(&mut self, pair: Pair) -> Parsed<Statement> {
        let span = self.span(&pair);
        let mut parts = Parts::of(pair);
        let pattern = self.pattern(parts.one())?;
        let ty = self.maybe(parts.optional(Rule::ty), Self::ty)?;
        let Some(value) = self.maybe(parts.next(), Self::expr)? else {
            return Err(Diagnostic::new(SyntaxError::LetWithoutValue, "this `let` gives no value", span)
                .hint(
                    "give it one here; an `if` or a `match` can choose it: `let x = if … { a } else { b };`",
                ));
        };
        let otherwise = self.maybe(parts.next(), Self::block)?;
        Ok(Statement::Let(Box::new(Let { pattern, ty, value, otherwise, span })))
    }

    fn if_chain(&mut self, pair: Pair) -> Parsed<Expr> {
        let span = self.span(&pair);
        let mut parts = Parts::of(pair);
        self.deeper(parts.clone().count() / 2, span, |this| {
            let mut branches = vec![];
            while let Some(condition) = parts.optional(Rule::condition) {
                // Only spaces lie between a condition and its `if`.
                let before = &condition.get_input()[..condition.as_span().start()];
                let gap = before.len() - before.trim_end().len() + "if".len();
                let start = this.span(&condition).start - gap as u32;
                branches.push((start, this.condition(condition)?, this.block(parts.one())?));
            }
            let mut chain = this.maybe(parts.next(), Self::block)?;
            for (start, condition, then) in branches.into_iter().rev() {
                let (condition, then) = (Box::new(condition), Box::new(then));
                let kind = ExprKind::If { condition, then, otherwise: chain.map(Box::new) };
                chain = Some(Expr { kind, span: Span { start, end: span.end } });
            }
            Ok(chain.expect("an `if` has a first branch"))
        })
    }

    fn condition(&mut self, pair: Pair) -> Parsed<Condition> {
        let mut parts = Parts::of(pair);
        let Some(pattern) = self.maybe(parts.optional(Rule::pattern), Self::pattern)? else {
            return self.test(parts.one()).map(Condition::Test);
        };
        let value = parts.one();
        let is_bare = Parts::of(value.clone()).any(|part| part.as_rule() == Rule::infix);
        let value = self.expr(value)?;
        if let ExprKind::Binary { op: BinaryOp::And | BinaryOp::Or, op_span, .. } = value.kind
            && is_bare
        {
            let message = "a `let` cannot be joined with another condition";
            return Err(Diagnostic::new(SyntaxError::Misplaced, message, op_span)
                .hint("nest two `if`s, or use a `match` with a guard"));
        }
        Ok(Condition::Let { pattern, value })
    }

    /// An expression that decides something.
    fn test(&mut self, pair: Pair) -> Parsed<Expr> {
        if let Some(equals) = Parts::of(pair.clone()).find(|part| part.as_str() == "=") {
            let error = Diagnostic::new(
                SyntaxError::AssignmentAsCondition,
                "a condition cannot assign",
                self.span(&equals),
            );
            return Err(error.hint("to compare, write `==`"));
        }
        self.expr(pair)
    }

    fn match_on(&mut self, mut parts: Parts) -> Parsed<ExprKind> {
        let subject = Box::new(self.expr(parts.one())?);
        let arms = self.each(parts, |this, arm| {
            let mut parts = Parts::of(arm);
            let pattern = this.pattern(parts.one())?;
            let guard = parts.optional(Rule::guard).map(|guard| Parts::of(guard).one());
            Ok(Arm { pattern, guard: this.maybe(guard, Self::test)?, body: this.expr(parts.one())? })
        })?;
        Ok(ExprKind::Match { subject, arms })
    }

    fn repetition(&mut self, mut parts: Parts) -> Parsed<ExprKind> {
        let unroll = !self.each(parts.many(Rule::attribute), Self::loop_attribute)?.is_empty();
        let label = self.label(&mut parts);
        let mut head = Parts::of(parts.one());
        let kind = match head.peek() {
            None => LoopKind::Forever,
            Some(Rule::condition) => LoopKind::While(self.condition(head.one())?),
            Some(_) => LoopKind::For { pattern: self.pattern(head.one())?, over: self.expr(head.one())? },
        };
        Ok(ExprKind::Loop { label, kind: Box::new(kind), body: Box::new(self.block(parts.one())?), unroll })
    }

    fn label(&self, parts: &mut Parts) -> Option<Ident> {
        parts
            .optional(Rule::label)
            .map(|label| Ident { name: label.as_str()[1..].into(), span: self.span(&label) })
    }

    fn jump(&mut self, rule: Rule, mut parts: Parts) -> Parsed<ExprKind> {
        let label = self.label(&mut parts);
        let value = self.maybe(parts.next(), Self::expr)?.map(Box::new);
        Ok(match rule {
            Rule::return_from => ExprKind::Return(value),
            Rule::break_from => ExprKind::Break { label, value },
            Rule::continue_with => ExprKind::Continue { label },
            Rule::reject => ExprKind::Reject { reason: value },
            Rule::accept => ExprKind::Accept,
            _ => unreachable!("the grammar has no operand `{rule:?}`"),
        })
    }

    fn require(&mut self, mut parts: Parts) -> Parsed<ExprKind> {
        let condition = Box::new(self.test(parts.one())?);
        if let ExprKind::Tuple(elements) = &condition.kind
            && elements.len() == 2
        {
            return Err(Diagnostic::new(
                SyntaxError::Misplaced,
                "`require` is not a function",
                condition.span,
            )
            .hint("leave the parentheses out: `require condition, \"message\";`"));
        }
        Ok(ExprKind::Require { condition, reason: self.maybe(parts.next(), Self::expr)?.map(Box::new) })
    }

    fn create(&mut self, mut parts: Parts) -> Parsed<ExprKind> {
        let target = self.ident(parts.one());
        let mut data = Box::new(self.expr(parts.one())?);
        let mut with = self.maybe(parts.next(), Self::field_values)?;
        self.mark_waivers(&mut data)?;
        with.iter_mut().try_for_each(|fields| self.mark_field_waivers(fields))?;
        Ok(ExprKind::Create { target, data, with })
    }

    /// Turns the name `any` into the waiver, in a value and in the records that it is built from.
    fn mark_waivers(&self, value: &mut Expr) -> Parsed<()> {
        match &mut value.kind {
            ExprKind::Record { fields, .. } => self.mark_field_waivers(fields),
            ExprKind::Path(Path { segments, span })
                if segments[0].name.name == "any" && segments[0].name.span == *span =>
            {
                if let Some(variable) = self.variable_named_any {
                    let message = "this `any` could be the waiver or the variable";
                    return Err(Diagnostic::new(SyntaxError::ReservedWord, message, value.span)
                        .also(variable, "the variable")
                        .hint("give the variable another name"));
                }
                value.kind = ExprKind::Any;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn mark_field_waivers(&self, fields: &mut FieldValues) -> Parsed<()> {
        let written = fields.list.iter_mut().filter(|(name, value)| name.span != value.span);
        written
            .map(|(_, value)| value)
            .chain(fields.rest.as_deref_mut())
            .try_for_each(|value| self.mark_waivers(value))
    }
}

fn variable(name: Ident) -> Expr {
    let span = name.span;
    Expr { kind: ExprKind::Path(Path { segments: vec![Segment { name, args: vec![] }], span }), span }
}
