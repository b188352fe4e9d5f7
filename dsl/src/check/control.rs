//! Blocks, statements, branches and returns.

use super::Checker;
use super::draft::{Draft, Later, binding, record_pattern, wildcard};
use super::error::{Checked, Problem};
use super::items::{ConstDef, Home, Lang, duplicates};
use super::ty::{Kind, Ty};
use crate::source::Span;
use crate::syntax::ast::{self, Condition};
use crate::tree::{Arm, ExprKind, Pattern, Statement};

pub fn arm<'a>(pattern: Later<'a, Pattern>, guard: Option<Draft<'a>>, body: Draft<'a>) -> Later<'a, Arm> {
    Box::new(|checker| {
        let (pattern, guard) = (pattern(checker)?, checker.finish_optional(guard)?.map(|guard| *guard));
        Ok(Arm { pattern, guard, body: checker.finish(body)? })
    })
}

impl<'a> Draft<'a> {
    pub fn matched(self, arms: Vec<Later<'a, Arm>>, ty: Ty, span: Span) -> Self {
        Self::new(ty, span, move |checker, _| {
            let (subject, arms) = (checker.finish(self), checker.finish_each(arms));
            let (subject, arms) = (Box::new(subject?), arms?);
            checker.check_match(&subject, &arms)?;
            Ok(ExprKind::Match { subject, arms })
        })
    }
}

impl<'a> Checker<'a> {
    pub fn block(&mut self, block: &'a ast::Block, expected: Option<Ty>, span: Span) -> Draft<'a> {
        self.scoped(|checker| {
            checker.block_constants(block);
            let (mut statements, mut diverges) = (vec![], false);
            for (position, statement) in block.statements.iter().enumerate() {
                let is_last = block.tail.is_none() && position + 1 == block.statements.len();
                let (built, ty) = match statement {
                    ast::Statement::Let(binding) => checker.let_statement(binding),
                    ast::Statement::Expr { value, .. } => {
                        checker.expr_statement(value, expected.filter(|_| is_last))
                    }
                    ast::Statement::Const(_) => continue,
                };
                diverges |= matches!(checker.table.kind(ty), Kind::Never | Kind::Error);
                statements.push(built);
            }
            let tail = block.tail.as_ref().map(|tail| match expected {
                Some(ty) => checker.check(tail, ty),
                None => checker.infer(tail),
            });
            let ty = match &tail {
                Some(tail) if !diverges || checker.table.shallow(tail.ty) != Ty::UNIT => tail.ty,
                _ if diverges => Ty::NEVER,
                _ => Ty::UNIT,
            };
            match tail {
                Some(tail) if ty == Ty::NEVER && tail.ty != Ty::NEVER => {
                    statements.push(tail.statement());
                    Draft::block(statements, None, ty, span)
                }
                tail => Draft::block(statements, tail, ty, span),
            }
        })
    }

    /// Declares a block's constants, which all of it can name. Each is computed even if unused.
    fn block_constants(&mut self, block: &'a ast::Block) {
        let constants = block.statements.iter().filter_map(|statement| match statement {
            ast::Statement::Const(constant) => Some(&**constant),
            _ => None,
        });
        duplicates(constants.clone().map(|constant| &constant.name), &mut self.diagnostics);
        let home = Home { scope: self.body.scope.clone(), block: None };
        let ids: Vec<_> =
            constants.map(|ast| self.items.constants.push(ConstDef { home: home.clone(), ast })).collect();
        self.body
            .scope
            .constants
            .extend(ids.iter().map(|&id| (self.items.constants[id].ast.name.name.as_str(), id)));
        for &id in &ids {
            self.items.constants[id].home.scope = self.body.scope.clone();
        }
        ids.into_iter().for_each(|id| self.check_constant(id));
    }

    fn let_statement(&mut self, statement: &'a ast::Let) -> (Later<'a, Statement>, Ty) {
        let ty = match &statement.ty {
            Some(ty) => self.annotation(ty),
            None => self.table.fresh(),
        };
        let value = self.check(&statement.value, ty);
        let flow = value.ty;
        if flow == Ty::NEVER && self.table.is_unknown(ty) {
            self.table.unify(ty, Ty::NEVER);
        }
        if flow == Ty::ERROR {
            self.table.unify(ty, Ty::ERROR);
        }
        let otherwise = statement.otherwise.as_ref().map(|otherwise| self.infer(otherwise));
        if let Some(otherwise) = &otherwise
            && !matches!(self.table.kind(otherwise.ty), Kind::Never | Kind::Error)
        {
            let error = Problem::Mismatch.at(otherwise.span, "the `else` of a `let` must not finish");
            self.report(
                error
                    .label("this can reach its end")
                    .hint("end it with `reject`, `return`, `break` or `continue`"),
            );
        }
        let pattern = match otherwise {
            Some(_) => self.pattern(&statement.pattern, ty),
            None => self.irrefutable(&statement.pattern, ty),
        };
        (value.bound_to(pattern, otherwise), if flow == Ty::NEVER { flow } else { Ty::UNIT })
    }

    /// `wanted` is the type of a block that this statement ends.
    fn expr_statement(&mut self, value: &'a ast::Expr, wanted: Option<Ty>) -> (Later<'a, Statement>, Ty) {
        let value = self.infer(value);
        let (ty, span) = (value.ty, value.span);
        if self.table.is_unknown(ty) {
            self.table.unify(ty, Ty::UNIT);
        }
        if !matches!(self.table.shallow(ty), Ty::UNIT | Ty::NEVER | Ty::ERROR) {
            let hint = match self.table.kind(ty) {
                _ if wanted.is_some_and(|wanted| self.table.unify(wanted, ty)) => {
                    "remove the `;` to make it the block's value"
                }
                Kind::Bool => "write `require` in front to insist on it, or `let _ =` to drop it",
                _ => "use it, or write `let _ =` in front",
            };
            let error = Problem::DroppedResult.at(span, format!("this `{}` is dropped", self.show(ty)));
            self.report(error.label("nothing looks at the result").hint(hint));
            return (value.statement(), Ty::ERROR);
        }
        (value.statement(), ty)
    }

    /// The type of a form whose branches were checked against `ty`.
    pub fn joined(&mut self, ty: Ty, branches: &[Ty]) -> Ty {
        match branches.iter().all(|&branch| matches!(self.table.kind(branch), Kind::Never)) {
            true => Ty::NEVER,
            false if branches.contains(&Ty::ERROR) => Ty::ERROR,
            false => ty,
        }
    }

    /// A branch after those of type `ty`. Borrows of different sequences meet as a slice.
    fn branch(&mut self, body: &'a ast::Expr, ty: &mut Ty, expected: Option<Ty>) -> Draft<'a> {
        let (None, Some(first)) = (expected, self.lends_sequence(*ty)) else { return self.check(body, *ty) };
        let body = self.infer(body);
        if let Some(second) = self.lends_sequence(body.ty)
            && !self.table.unify(body.ty, *ty)
        {
            *ty = self.table.slice_ref(self.table.inner(self.table.inner(*ty)), first && second);
        }
        self.coerce(body, *ty)
    }

    /// For a reference to a sequence, whether it is `&mut`.
    fn lends_sequence(&self, ty: Ty) -> Option<bool> {
        let Kind::Ref { mutable } = self.table.kind(ty) else { return None };
        self.is_sequence(self.table.inner(ty)).then_some(mutable)
    }

    pub fn if_else(
        &mut self,
        condition: &'a Condition,
        then: &'a ast::Expr,
        otherwise: Option<&'a ast::Expr>,
        expected: Option<Ty>,
        span: Span,
    ) -> Draft<'a> {
        if let Some(fact) = self.fact_tested(condition) {
            let chosen = if fact { Some(then) } else { otherwise };
            return chosen.map_or(Draft::unit(span), |chosen| self.expr(chosen, expected));
        }
        let expected = if otherwise.is_some() { expected } else { Some(Ty::UNIT) };
        let expected = expected.filter(|&ty| !self.table.is_unknown(ty));
        let mut ty = expected.unwrap_or_else(|| self.table.fresh());
        let (test, pattern, then) = self.scoped(|checker| {
            let (test, pattern) = checker.condition(condition);
            (test, pattern, checker.check(then, ty))
        });
        let otherwise = otherwise.map(|otherwise| self.branch(otherwise, &mut ty, expected));
        let then = self.coerce(then, ty);
        let ty = self.joined(ty, &[then.ty, otherwise.as_ref().map_or(Ty::UNIT, |otherwise| otherwise.ty)]);
        match pattern {
            None => test.choice(then, otherwise, ty, span),
            Some(pattern) => {
                let rest = arm(
                    wildcard(test.ty, span),
                    None,
                    otherwise.unwrap_or_else(|| Draft::unit(span.last_byte())),
                );
                test.matched(vec![arm(pattern, None, then), rest], ty, span)
            }
        }
    }

    /// A test, or a value and the pattern that it must match.
    pub fn condition(&mut self, condition: &'a Condition) -> (Draft<'a>, Option<Later<'a, Pattern>>) {
        match condition {
            Condition::Test(test) => (self.check(test, Ty::BOOL), None),
            Condition::Let { pattern, value } => {
                let value = self.infer(value);
                let pattern = self.pattern(pattern, value.ty);
                (value, Some(pattern))
            }
        }
    }

    pub fn match_arms(
        &mut self,
        subject: &'a ast::Expr,
        arms: &'a [ast::Arm],
        expected: Option<Ty>,
        span: Span,
    ) -> Draft<'a> {
        let subject = self.infer(subject);
        let expected = expected.filter(|&ty| !self.table.is_unknown(ty));
        let (mut ty, mut branches) = (expected.unwrap_or_else(|| self.table.fresh()), vec![]);
        let check = |written: &'a ast::Arm| {
            self.scoped(|checker| {
                let pattern = checker.pattern(&written.pattern, subject.ty);
                let guard = written.guard.as_ref().map(|guard| checker.check(guard, Ty::BOOL));
                let body = checker.branch(&written.body, &mut ty, expected);
                branches.push(body.ty);
                (pattern, guard, body)
            })
        };
        let arms: Vec<_> = arms.iter().map(check).collect();
        let arms = arms.into_iter().map(|(pattern, guard, body)| arm(pattern, guard, self.coerce(body, ty)));
        let arms = arms.collect();
        subject.matched(arms, self.joined(ty, &branches), span)
    }

    fn result_type(&mut self, what: &str, span: Span) -> Checked<Ty> {
        let error = Problem::OutsideLoop.at(span, format!("`{what}` outside a function"));
        self.body
            .result
            .ok_or_else(|| self.report(error.label("in a constant").hint("move the code into a `fn`")))
    }

    pub fn return_value(&mut self, value: Option<&'a ast::Expr>, span: Span) -> Checked<Draft<'a>> {
        let result = self.result_type("return", span)?;
        match value {
            Some(value) => {
                Ok(self.check(value, result).wrapped(Ty::NEVER, |value| ExprKind::Return(Some(value))))
            }
            None => self
                .equate(result, Ty::UNIT, span)
                .map(|()| Draft::ready(Ty::NEVER, span, ExprKind::Return(None))),
        }
    }

    /// `value?`
    pub fn try_value(&mut self, value: &'a ast::Expr, span: Span) -> Checked<Draft<'a>> {
        let (inner, other) = (self.table.fresh(), self.table.fresh());
        let (option, returned) = (self.lang(Lang::Option, &[inner]), self.lang(Lang::Option, &[other]));
        let value = self.infer(value);
        self.known(value.ty, value.span)?;
        self.equate(option, value.ty, value.span)?;
        let result = self.result_type("?", span)?;
        if !self.table.unify(result, returned) {
            let error =
                Problem::Mismatch.at(span.last_byte(), "`?` needs a function that returns an `Option`");
            let label = format!("this one returns `{}`", self.show(result));
            return self.fail(error.label(label).hint("use `let Some(x) = … else { reject \"why\"; };`"));
        }
        let leave = self.option(result, None, span).wrapped(Ty::NEVER, |none| ExprKind::Return(Some(none)));
        Ok(self.or_else(value, leave, span))
    }

    /// What an `Option` holds. `leave` runs if that is nothing.
    pub fn or_else(&mut self, option: Draft<'a>, leave: Draft<'a>, span: Span) -> Draft<'a> {
        let inner = self.table.inner(option.ty);
        let local = self.body.local("value", inner, false, span);
        let some = self.some_pattern(option.ty, binding(local, inner, span), span);
        let arms =
            vec![arm(some, None, self.local(local, span)), arm(wildcard(option.ty, span), None, leave)];
        option.matched(arms, inner, span)
    }

    pub fn some_pattern(&self, option: Ty, value: Later<'a, Pattern>, span: Span) -> Later<'a, Pattern> {
        record_pattern(option, self.items.option_variant("Some"), vec![(0, value)], span)
    }
}
