//! An expression whose type is still being inferred, and whose tree is built afterwards.

use ethnum::U256;

use super::error::{Checked, Problem, Reported};
use super::ty::{Kind, Ty};
use super::{Checker, deeper};
use crate::source::Span;
use crate::tree::{Expr, ExprKind, LocalId, Pattern, PatternKind, Statement};
use cellc_ir::{Failure, TypeId};

/// What is asked of a draft when it is built.
#[derive(Clone, Copy)]
pub struct Want {
    /// For a place of type `[T]`, the slice that borrows it.
    pub ty: TypeId,
    /// It is assigned to, or borrowed with `&mut`.
    pub write: bool,
}

type Build<'a> = Box<dyn FnOnce(&mut Checker<'a>, Want) -> Checked<ExprKind> + 'a>;

/// A pattern, a statement or the like, to be built once the types are known.
pub type Later<'a, T> = Box<dyn FnOnce(&mut Checker<'a>) -> Checked<T> + 'a>;

pub struct Draft<'a> {
    pub ty: Ty,
    pub span: Span,
    build: Build<'a>,
}

impl<'a> Draft<'a> {
    pub fn new(
        ty: Ty,
        span: Span,
        build: impl FnOnce(&mut Checker<'a>, Want) -> Checked<ExprKind> + 'a,
    ) -> Self {
        Self { ty, span, build: Box::new(build) }
    }

    pub fn ready(ty: Ty, span: Span, kind: ExprKind) -> Self {
        Self::new(ty, span, |_, _| Ok(kind))
    }

    /// Stands for an expression with a reported error.
    pub fn failed(span: Span) -> Self {
        Self::new(Ty::ERROR, span, |_, _| Err(Reported))
    }

    /// Made only when the types are known, for forms whose meaning depends on them.
    pub fn deferred(ty: Ty, span: Span, make: impl FnOnce(&mut Checker<'a>) -> Checked<Self> + 'a) -> Self {
        Self::new(ty, span, |checker, _| {
            let draft = make(checker)?;
            Ok(checker.finish(draft)?.kind)
        })
    }

    pub fn number(ty: Ty, value: u64, span: Span) -> Self {
        Self::ready(ty, span, ExprKind::Int(U256::from(value)))
    }

    pub fn boolean(value: bool, span: Span) -> Self {
        Self::ready(Ty::BOOL, span, ExprKind::Bool(value))
    }

    pub fn unit(span: Span) -> Self {
        Self::block(vec![], None, Ty::UNIT, span)
    }

    pub fn block(statements: Vec<Later<'a, Statement>>, tail: Option<Self>, ty: Ty, span: Span) -> Self {
        Self::new(ty, span, |checker, _| {
            let statements = checker.finish_each(statements);
            let tail = checker.finish_optional(tail)?;
            Ok(ExprKind::Block { statements: statements?, tail })
        })
    }

    /// The value after these statements. It is no place, and no operand for folding.
    pub fn after(self, statements: Vec<Later<'a, Statement>>) -> Self {
        let (ty, span) = (self.ty, self.span);
        Self::block(statements, Some(self), ty, span)
    }

    pub fn statement(self) -> Later<'a, Statement> {
        Box::new(|checker| Ok(Statement::Expr(checker.finish(self)?)))
    }

    pub fn bound_to(self, pattern: Later<'a, Pattern>, otherwise: Option<Self>) -> Later<'a, Statement> {
        Box::new(|checker| {
            let (value, pattern) = (checker.finish(self)?, pattern(checker)?);
            let otherwise = checker.finish_optional(otherwise)?.map(|otherwise| *otherwise);
            Ok(Statement::Let { pattern, value, otherwise })
        })
    }

    pub fn wrapped(self, ty: Ty, wrap: impl FnOnce(Box<Expr>) -> ExprKind + 'a) -> Self {
        Self::new(ty, self.span, |checker, _| Ok(wrap(Box::new(checker.finish(self)?))))
    }

    pub fn paired(
        self,
        right: Self,
        ty: Ty,
        join: impl FnOnce(Box<Expr>, Box<Expr>) -> ExprKind + 'a,
    ) -> Self {
        Self::new(ty, self.span.to(right.span), |checker, _| {
            let (left, right) = (checker.finish(self), checker.finish(right));
            Ok(join(Box::new(left?), Box::new(right?)))
        })
    }

    pub fn at(self, span: Span) -> Self {
        Self { span, ..self }
    }

    pub fn negated(self) -> Self {
        self.wrapped(Ty::BOOL, ExprKind::Not)
    }

    pub fn or(self, right: Self) -> Self {
        self.paired(right, Ty::BOOL, |left, right| ExprKind::Or { left, right })
    }

    pub fn and(self, right: Self) -> Self {
        self.paired(right, Ty::BOOL, |left, right| ExprKind::And { left, right })
    }

    /// Whether all hold, tested in order. The tree is balanced, to keep it shallow.
    pub fn all(mut tests: Vec<Self>, span: Span) -> Self {
        if tests.len() <= 1 {
            return tests.pop().unwrap_or_else(|| Self::boolean(true, span));
        }
        let later = tests.split_off(tests.len() / 2);
        Self::all(tests, span).and(Self::all(later, span)).at(span)
    }

    pub fn required(self, failure: Failure) -> Self {
        self.wrapped(Ty::UNIT, move |condition| ExprKind::Require { condition, code: failure.code() })
    }

    pub fn rejection(failure: Failure, span: Span) -> Self {
        Self::ready(Ty::NEVER, span, ExprKind::Reject { code: failure.code() })
    }

    pub fn choice(self, then: Self, otherwise: Option<Self>, ty: Ty, span: Span) -> Self {
        Self::new(ty, span, |checker, _| {
            let (condition, then) = (checker.finish(self), checker.finish(then));
            let otherwise = checker.finish_optional(otherwise)?;
            Ok(ExprKind::If { condition: Box::new(condition?), then: Box::new(then?), otherwise })
        })
    }
}

pub fn pattern<'a>(
    ty: Ty,
    span: Span,
    build: impl FnOnce(&mut Checker<'a>) -> Checked<PatternKind> + 'a,
) -> Later<'a, Pattern> {
    Box::new(move |checker| Ok(Pattern { ty: checker.concrete(ty, span)?, kind: build(checker)?, span }))
}

pub fn wildcard<'a>(ty: Ty, span: Span) -> Later<'a, Pattern> {
    pattern(ty, span, |_| Ok(PatternKind::Any))
}

pub fn binding<'a>(local: LocalId, ty: Ty, span: Span) -> Later<'a, Pattern> {
    pattern(ty, span, move |_| Ok(PatternKind::Bind { local, by_ref: false }))
}

pub fn record_pattern<'a>(
    ty: Ty,
    variant: usize,
    fields: Vec<(usize, Later<'a, Pattern>)>,
    span: Span,
) -> Later<'a, Pattern> {
    pattern(ty, span, move |checker| {
        let fields = fields.into_iter().map(|(position, field)| Ok((position, field(checker)?)));
        Ok(PatternKind::Record { variant, fields: fields.collect::<Checked<_>>()? })
    })
}

impl<'a> Checker<'a> {
    pub fn finish(&mut self, draft: Draft<'a>) -> Checked<Expr> {
        let ty = self.concrete(draft.ty, draft.span)?;
        self.finish_as(draft, Want { ty, write: false })
    }

    /// A place of type `[T]` comes out as the slice that borrows it.
    pub fn finish_place(&mut self, draft: Draft<'a>, write: bool) -> Checked<Expr> {
        let ty = match self.table.kind(draft.ty) {
            Kind::Slice => self.table.reference(draft.ty, write),
            _ => draft.ty,
        };
        let ty = self.concrete(ty, draft.span)?;
        self.finish_as(draft, Want { ty, write })
    }

    fn finish_as(&mut self, Draft { span, build, .. }: Draft<'a>, want: Want) -> Checked<Expr> {
        Ok(Expr { kind: deeper(|| build(self, want))?, ty: want.ty, span })
    }

    pub fn finish_optional(&mut self, draft: Option<Draft<'a>>) -> Checked<Option<Box<Expr>>> {
        draft.map(|draft| self.finish(draft).map(Box::new)).transpose()
    }

    /// Goes on after an error, so that a run shows several.
    pub fn finish_each<T>(&mut self, parts: Vec<Later<'a, T>>) -> Checked<Vec<T>> {
        let parts: Vec<_> = parts.into_iter().map(|part| part(self)).collect();
        parts.into_iter().collect()
    }

    pub fn finish_all(&mut self, drafts: Vec<Draft<'a>>) -> Checked<Vec<Expr>> {
        let parts: Vec<_> = drafts.into_iter().map(|draft| self.finish(draft)).collect();
        parts.into_iter().collect()
    }

    /// The kind of a type that the next step depends on.
    pub fn known(&mut self, ty: Ty, span: Span) -> Checked<Kind> {
        match self.table.kind(ty) {
            Kind::Error => Err(Reported),
            _ if self.table.is_unknown(ty) => Err(self.cannot_infer(ty, span)),
            kind => Ok(kind),
        }
    }

    /// Stays silent in a body that has another error, which is the likelier cause.
    pub fn cannot_infer(&mut self, ty: Ty, span: Span) -> Reported {
        if self.body.failed {
            return Reported;
        }
        let label = match self.table.is_unknown(ty) {
            true => "nothing says what this is".into(),
            false => format!("only known to be `{}`", self.show(ty)),
        };
        let error = Problem::CannotInfer.at(span, "cannot tell the type here").label(label);
        self.report(error.hint("write the type, as in `let x: u64 = …` or `f::<u64>(…)`"))
    }
}
