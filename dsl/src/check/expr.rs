//! Expressions: the dispatch on their form, and literals.

use cellc_ir::Type;

use super::draft::Draft;
use super::error::{Checked, Problem, Reported};
use super::operator::{number_value, tree_value};
use super::path::Named;
use super::ty::{Kind, Ty};
use super::{Checker, deeper};
use crate::diagnostic::MAX_ERRORS;
use crate::interpret::Number;
use crate::source::Span;
use crate::syntax::ast::{self, BinaryOp, ExprKind as Form, Literal, Shape, UnaryOp};
use crate::tree::ExprKind;

impl<'a> Checker<'a> {
    /// An expression that must have this type.
    pub fn check(&mut self, expr: &'a ast::Expr, ty: Ty) -> Draft<'a> {
        let draft = self.expr(expr, Some(ty));
        self.coerce(draft, ty)
    }

    pub fn infer(&mut self, expr: &'a ast::Expr) -> Draft<'a> {
        self.expr(expr, None)
    }

    /// `expected` is what the caller will coerce the result to.
    pub fn expr(&mut self, expr: &'a ast::Expr, expected: Option<Ty>) -> Draft<'a> {
        match deeper(|| self.form(expr, expected)) {
            Ok(draft) => draft.at(expr.span),
            Err(_) => {
                self.body.failed = true;
                Draft::failed(expr.span)
            }
        }
    }

    fn form(&mut self, expr: &'a ast::Expr, expected: Option<Ty>) -> Checked<Draft<'a>> {
        let span = expr.span;
        if self.diagnostics.len() >= MAX_ERRORS {
            return Err(Reported);
        }
        match &expr.kind {
            Form::Literal(literal) => Ok(self.literal(literal, false, expected, span)),
            Form::Path(_) | Form::Associated { .. } => {
                let named = self.named_expr(expr)?;
                self.value(named, span)
            }
            Form::Tuple(fields) => Ok(self.tuple(fields, expected, span)),
            Form::Array(elements) => Ok(self.array(elements, expected, span)),
            Form::Repeat { element, length } => self.repeat(element, length, expected, span),
            Form::Record { path, fields } => self.record(path, fields, expected, span),
            Form::Field { base, field } => self.field_access(base, field, span),
            Form::Index { base, index } => self.index(base, index, span),
            Form::Call { callee, args } => self.call(callee, args, expected, span),
            Form::MethodCall { receiver, method, args } => {
                self.method_call(receiver, method, args, expected, span)
            }
            Form::Try(value) => self.try_value(value, span),
            Form::Unary { op: UnaryOp::Negate, operand }
                if let Form::Literal(literal @ Literal::Int { .. }) = &operand.kind =>
            {
                Ok(self.literal(literal, true, expected, span))
            }
            Form::Unary { op, operand } => self.unary(*op, operand, span),
            Form::Binary { op: BinaryOp::Concat, left, right, .. } => self.concatenation(left, right, span),
            Form::Binary { op, op_span, left, right } => self.binary(*op, *op_span, left, right),
            Form::Cast { value, ty } => self.cast(value, ty, span),
            Form::Assign { place, op, value } => self.assign(place, *op, value, span),
            Form::Block(block) => Ok(self.block(block, expected, span)),
            Form::If { condition, then, otherwise } => {
                Ok(self.if_else(condition, then, otherwise.as_deref(), expected, span))
            }
            Form::Match { subject, arms } => Ok(self.match_arms(subject, arms, expected, span)),
            Form::Loop { label, kind, body, unroll } => {
                self.any_loop(label.as_ref(), kind, body, *unroll, expected, span)
            }
            Form::Break { label, value } => self.break_loop(label.as_ref(), value.as_deref(), span),
            Form::Continue { label } => self.continue_loop(label.as_ref(), span),
            Form::Return(value) => self.return_value(value.as_deref(), span),
            Form::Require { condition, reason } => {
                let condition = self.check(condition, Ty::BOOL);
                let code = self.reason(reason.as_deref())?;
                Ok(condition.wrapped(Ty::UNIT, move |condition| ExprKind::Require { condition, code }))
            }
            Form::Reject { reason } => {
                Ok(Draft::ready(Ty::NEVER, span, ExprKind::Reject { code: self.reason(reason.as_deref())? }))
            }
            Form::Accept => {
                self.only_in_entry("accept", span).map(|()| Draft::ready(Ty::NEVER, span, ExprKind::Accept))
            }
            Form::Create { target, data, with } => self.create(target, data, with.as_ref(), span),
            Form::Closure { .. } => {
                let error = Problem::Closure.at(span, "a closure can only be written as an argument");
                self.fail(error.label("no closure is taken here").hint("write a function instead"))
            }
            Form::Range { .. } => {
                let error = Problem::WrongKind.at(span, "a range is not a value").label("used as one here");
                self.fail(error.hint("a range goes after `for … in`, between `[` and `]`, or in a pattern"))
            }
            Form::Any => {
                let error = Problem::WrongKind.at(span, "`any` is not a value").label("used as one here");
                self.fail(error.hint("it waives a part of an output, in `create`"))
            }
        }
    }

    /// What a `Path` or an `Associated` names.
    pub fn named_expr(&mut self, expr: &'a ast::Expr) -> Checked<Named<'a>> {
        match &expr.kind {
            Form::Path(path) => self.named_value(path),
            Form::Associated { ty, item } => {
                let ty = self.annotation(ty);
                self.associated(ty, item, &self.body.scope.clone())
            }
            _ => {
                let error = Problem::WrongKind.at(expr.span, "only a name can be called");
                self.fail(error.label("not a function's name").hint("there are no function values"))
            }
        }
    }

    pub fn value(&mut self, named: Named<'a>, span: Span) -> Checked<Draft<'a>> {
        let empty = |variant| ExprKind::Record { variant, fields: vec![], rest: None };
        match named {
            Named::Local(local) => Ok(self.local(local, span)),
            Named::Const(id, args) => self.constant(id, args, span),
            Named::Handle(ty) => Ok(Draft::ready(ty, span, empty(0))),
            Named::Number(ty, value) => {
                let value = self.settled_args(&[value], span)?[0];
                let Kind::Number(value) = self.table.kind(value) else {
                    return Err(self.cannot_infer(value, span));
                };
                let (ty, literal) = (self.annotation(ty), Literal::Int { value: value.into(), suffix: None });
                let number = self.literal(&literal, false, None, span);
                // Not folded: a branch that cannot run for this argument may well overflow.
                Ok(self.coerce(number, ty).after(vec![]))
            }
            _ => match self.constructor(&named) {
                Some((ty, variant, fields)) if fields.shape == Shape::Unit => {
                    Ok(Draft::ready(ty, span, empty(variant)))
                }
                _ => Err(self.wrong_kind(&named, "a value", span)),
            },
        }
    }

    pub fn literal(
        &mut self,
        literal: &Literal,
        negative: bool,
        expected: Option<Ty>,
        span: Span,
    ) -> Draft<'a> {
        match literal {
            Literal::Bool(value) => Draft::boolean(*value, span),
            Literal::Int { value, suffix } => {
                let ty = match suffix {
                    Some(int) => self.table.make(Kind::Int(*int), &[]),
                    None => self.table.fresh_integer(),
                };
                let size = Number::from_bytes(&value.to_le_bytes(), false);
                let number = if negative { number_value(0u8.into(), false).minus(&size) } else { size };
                Draft::new(ty, span, move |checker, want| match checker.module.types[want.ty] {
                    Type::Int(int) if number.fits(int) => Ok(ExprKind::Int(tree_value(&number, int))),
                    _ => {
                        let ty = checker.show(ty);
                        let error =
                            Problem::LiteralRange.at(span, format!("this number does not fit `{ty}`"));
                        let hint = "give it a type that holds it, as in `1u128` or `-1i64`; without one it is a `u64`";
                        checker.fail(error.label("out of range").hint(hint))
                    }
                })
            }
            Literal::Str(text) => {
                let array = self.bytes(text.as_bytes().to_vec(), span);
                self.as_slice(array, false)
            }
            Literal::Bytes(bytes) => {
                let array = self.bytes(bytes.clone(), span);
                match expected.map(|ty| self.table.kind(ty)) {
                    Some(Kind::Ref { mutable: false }) => self.borrow(array, false),
                    _ => array,
                }
            }
        }
    }

    fn bytes(&mut self, bytes: Vec<u8>, span: Span) -> Draft<'a> {
        let ty = self.table.array(Ty::U8, bytes.len() as u64);
        Draft::new(ty, span, move |checker, want| {
            let constant = ExprKind::Constant(checker.literal_constant(want.ty, bytes));
            // What may be written gets a copy.
            if want.write {
                Ok(checker.finish(Draft::ready(ty, span, constant).after(vec![]))?.kind)
            } else {
                Ok(constant)
            }
        })
    }
}
