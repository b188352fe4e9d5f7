//! Operators and casts. Those on literals and constants alone are computed here.

use cellc_ir::{Arith, Failure, IntType, Type, TypeId};
use ethnum::U256;

use super::Checker;
use super::constant::extended;
use super::draft::Draft;
use super::error::{Checked, Problem, Reported};
use super::ty::{Kind, Ty};
use crate::interpret::{Number, operators};
use crate::source::Span;
use crate::syntax::ast::{self, BinaryOp, Literal, UnaryOp};
use crate::tree::{Expr, ExprKind};

pub fn number_value(value: U256, signed: bool) -> Number {
    Number::from_bytes(&value.to_le_bytes(), signed)
}

pub fn tree_value(number: &Number, int: IntType) -> U256 {
    extended(&number.to_bytes(int), int)
}

impl<'a> Checker<'a> {
    pub fn unary(&mut self, op: UnaryOp, operand: &'a ast::Expr, span: Span) -> Checked<Draft<'a>> {
        let operand = self.infer(operand);
        if let UnaryOp::Borrow { mutable } = op {
            return Ok(self.borrow(operand, mutable));
        }
        if op == UnaryOp::Deref {
            if let Kind::Ref { .. } = self.known(operand.ty, operand.span)? {
                return Ok(self.deref(operand));
            }
            let error = Problem::Operand.at(span, format!("`{}` is not a reference", self.show(operand.ty)));
            return self.fail(
                error
                    .label("so `*` has nothing to read")
                    .hint("`for` and closures give values: remove the `*`"),
            );
        }
        let operand = self.dereferenced(operand);
        self.need_integer(operand.ty, op == UnaryOp::Not, operand.span)?;
        Ok(Draft::new(operand.ty, span, move |checker, want| {
            let operand = Box::new(checker.finish(operand)?);
            let known = checker.known_number(&operand);
            match (op, checker.module.types[want.ty].clone()) {
                (UnaryOp::Negate, Type::Int(int)) if !int.signed => {
                    let error = Problem::Operand.at(span, format!("`{int}` cannot be negated"));
                    checker.fail(error.label("it has no sign").hint("use `wrapping_neg()`, or a signed type"))
                }
                (UnaryOp::Negate, Type::Int(int)) => {
                    let result = known.map(|number| operators::negate(int, &number));
                    checker.folded(result, int, ExprKind::Negate(operand), span)
                }
                (_, Type::Int(int)) => {
                    let result = known.map(|number| Ok(operators::complement(int, &number)));
                    checker.folded(result, int, ExprKind::Not(operand), span)
                }
                _ => Ok(ExprKind::Not(operand)),
            }
        }))
    }

    pub fn binary(
        &mut self,
        op: BinaryOp,
        at: Span,
        left: &'a ast::Expr,
        right: &'a ast::Expr,
    ) -> Checked<Draft<'a>> {
        match op {
            BinaryOp::And => Ok(self.check(left, Ty::BOOL).and(self.check(right, Ty::BOOL))),
            BinaryOp::Or => Ok(self.check(left, Ty::BOOL).or(self.check(right, Ty::BOOL))),
            BinaryOp::Arith(op) => {
                let left = self.infer(left);
                let left = self.dereferenced(left);
                let right = self.right_operand(op, &left, right, at)?;
                Ok(self.arith(op, left, right))
            }
            _ => self.comparison(op, at, left, right),
        }
    }

    /// Checks both operands of `op` against each other.
    pub fn right_operand(
        &mut self,
        op: Arith,
        left: &Draft<'a>,
        right: &'a ast::Expr,
        at: Span,
    ) -> Checked<Draft<'a>> {
        let right = self.infer(right);
        let mut right = self.dereferenced(right);
        if self.table.kind(left.ty) == Kind::Never {
            let error = Problem::Operand.at(at, "this operator can never be reached");
            return self.fail(error.label("its left side never finishes").hint("remove it"));
        }
        let is_bitwise = matches!(op, Arith::And | Arith::Or | Arith::Xor);
        if !self.table.is_unknown(left.ty) {
            self.need_integer(left.ty, is_bitwise, left.span)?;
        }
        match op {
            Arith::Shl | Arith::Shr if right.ty != Ty::NEVER => {
                self.need_integer(right.ty, false, right.span)?
            }
            _ => right = self.coerce(right, left.ty),
        }
        self.need_integer(left.ty, is_bitwise, left.span).map(|()| right)
    }

    fn need_integer(&mut self, ty: Ty, or_bool: bool, span: Span) -> Checked<()> {
        let integer = self.table.fresh_integer();
        if or_bool && self.table.kind(ty) == Kind::Bool || self.table.unify(ty, integer) {
            return Ok(());
        }
        let error = Problem::Operand.at(span, format!("this operator does not take `{}`", self.show(ty)));
        self.fail(
            error
                .label("not an integer")
                .hint("operators cannot be defined for other types: call a function"),
        )
    }

    pub fn arith(&mut self, op: Arith, left: Draft<'a>, right: Draft<'a>) -> Draft<'a> {
        let span = left.span.to(right.span);
        Draft::new(left.ty, span, move |checker, want| {
            let (left, right) = (checker.finish(left), checker.finish(right));
            let (left, right) = (Box::new(left?), Box::new(right?));
            let Type::Int(int) = checker.module.types[want.ty] else {
                return Ok(ExprKind::Arith { op, left, right });
            };
            let known = checker.known_number(&left).zip(checker.known_number(&right));
            let result = known.map(|(left, right)| operators::arith(op, int, &left, &right));
            if !matches!(result, Some(Ok(_))) {
                checker.need_division(op, want.ty, span)?;
            }
            checker.folded(result, int, ExprKind::Arith { op, left, right }, span)
        })
    }

    /// Brings in the library's division, if `op` divides more than a word.
    pub fn need_division(&mut self, op: Arith, ty: TypeId, span: Span) -> Checked<()> {
        if let (Arith::Div | Arith::Rem, &Type::Int(int @ IntType { bits: 65.., .. })) =
            (op, &self.module.types[ty])
        {
            let args = vec![self.table.make(Kind::Int(int), &[])];
            let function = self.instance(self.items.library_function("wide", "div_rem_wide"), args, span)?;
            self.module.wide_division.insert(int, function);
        }
        Ok(())
    }

    fn known_number(&self, expr: &Expr) -> Option<Number> {
        match (self.known_value(expr)?, &self.module.types[expr.ty]) {
            (ExprKind::Int(value), Type::Int(int)) => Some(number_value(value, int.signed)),
            _ => None,
        }
    }

    fn folded(
        &mut self,
        result: Option<Result<Number, Failure>>,
        int: IntType,
        unfolded: ExprKind,
        span: Span,
    ) -> Checked<ExprKind> {
        match result {
            Some(Ok(number)) => Ok(ExprKind::Int(tree_value(&number, int))),
            // The library is written once for all widths, and guards such lines.
            Some(Err(failure)) if !self.in_library(span) => {
                let (message, hint) = match failure {
                    Failure::Overflow => {
                        (format!("this does not fit `{int}`"), "use a wider type, or a `wrapping_` method")
                    }
                    _ => (failure.message().into(), "divide by something else"),
                };
                self.fail(Problem::ConstantFails.at(span, message).label("it would always reject").hint(hint))
            }
            _ => Ok(unfolded),
        }
    }

    pub fn cast(&mut self, source: &'a ast::Expr, ty: &'a ast::Type, span: Span) -> Checked<Draft<'a>> {
        let (value, to) = (self.infer(source), self.annotation(ty));
        let literal = match &source.kind {
            ast::ExprKind::Unary { op: UnaryOp::Negate, operand } => &operand.kind,
            other => other,
        };
        if let ast::ExprKind::Literal(Literal::Int { suffix: None, .. }) = literal {
            self.table.unify(value.ty, to);
        }
        let (from, integer) = (value.ty, self.table.fresh_integer());
        let is_plain = match self.known(from, value.span)? {
            Kind::Bool | Kind::Int(_) | Kind::Variable(_) => true,
            Kind::Adt(id) => {
                self.is_enum(from)
                    && self.items.adts[id].variants.iter().all(|variant| variant.fields.list.is_empty())
            }
            _ => false,
        };
        if !is_plain || !self.table.unify(to, integer) {
            return Err(self.no_cast(from, to, span));
        }
        Ok(Draft::new(to, span, move |checker, want| {
            let value = Box::new(checker.finish(value)?);
            let Type::Int(int) = checker.module.types[want.ty] else { return Err(Reported) };
            let result = checker.known_number(&value).map(|number| operators::cast(number, int));
            checker.folded(result, int, ExprKind::Cast(value), span)
        }))
    }

    fn no_cast(&mut self, from: Ty, to: Ty, span: Span) -> Reported {
        let error =
            Problem::Cast.at(span, format!("cannot cast `{}` to `{}`", self.show(from), self.show(to)));
        let hint = match self.table.kind(to) {
            Kind::Bool => "compare it: `!= 0`",
            _ => {
                "use `from_bytes` between hashes, and `from_le_bytes` or `to_le_bytes` between numbers and bytes"
            }
        };
        self.report(
            error.label("`as` makes an integer of an integer, a `bool` or an enum without fields").hint(hint),
        )
    }
}
