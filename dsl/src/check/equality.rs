//! Comparisons. Most types are equal when their bytes are; the others are compared part by part.

use super::Checker;
use super::control::arm;
use super::draft::{Draft, binding, record_pattern, wildcard};
use super::error::{Checked, Problem};
use super::items::Lang;
use super::ty::{Kind, Ty};
use crate::source::Span;
use crate::syntax::ast::{self, BinaryOp};
use crate::tree::{ExprKind, LocalId, Order};

impl<'a> Checker<'a> {
    pub fn comparison(
        &mut self,
        op: BinaryOp,
        at: Span,
        a: &'a ast::Expr,
        b: &'a ast::Expr,
    ) -> Checked<Draft<'a>> {
        let (span, before) = (a.span.to(b.span), self.body.writes);
        let mut left = self.compared(a, None);
        let between = self.body.writes;
        let mut right = self.compared(b, self.is(left.ty, Lang::Option).then_some(left.ty));
        if before == self.body.writes
            && !self.in_library(at)
            && self.plain_text(a.span).eq(self.plain_text(b.span))
        {
            let error = Problem::SelfComparison.at(span, "this compares an expression with itself");
            return self.fail(
                error
                    .label("the answer never changes")
                    .hint("one side is probably meant to be another value"),
            );
        }
        let kinds = [left.ty, right.ty].map(|ty| self.table.kind(ty));
        if kinds != [Kind::Array; 2] && self.is_sequence(left.ty) && self.is_sequence(right.ty) {
            if kinds[0] != Kind::Slice && between != self.body.writes {
                left = left.after(vec![]);
            }
            (left, right) = (self.as_slice(left, false), self.as_slice(right, false));
        }
        if kinds[0] == Kind::Never {
            return Ok(left);
        }
        let right = self.coerce(right, left.ty);
        Ok(Draft::deferred(Ty::BOOL, span, move |checker| match op {
            BinaryOp::Order(order) => checker.ordered(order, left, right, span),
            BinaryOp::NotEqual => Ok(checker.equal(left, right, span)?.negated()),
            _ => checker.equal(left, right, span),
        }))
    }

    /// A reference is compared by what it points at, and an entry's cell by its data.
    fn compared(&mut self, operand: &'a ast::Expr, like: Option<Ty>) -> Draft<'a> {
        let is_call = matches!(operand.kind, ast::ExprKind::Call { .. });
        let operand = self.expr(operand, like.filter(|_| is_call));
        let operand = self.dereferenced(operand);
        self.part_of_held(operand, Ty::UNIT)
    }

    fn plain_text(&self, span: Span) -> impl Iterator<Item = char> + use<'a> {
        let mut text = self.sources.text(span).trim();
        while let Some(inner) = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
            text = inner.trim();
        }
        // Spaces count inside a string.
        let has_text = text.contains(['"', '\'']);
        text.chars().filter(move |character| has_text || !character.is_whitespace())
    }

    /// Of two values of one known type.
    pub fn equal(&mut self, left: Draft<'a>, right: Draft<'a>, span: Span) -> Checked<Draft<'a>> {
        let ty = left.ty;
        self.concrete(ty, span)?;
        let sequence = self.sequence_behind(ty);
        if self.is_plain(sequence.map_or(ty, |slice| self.table.inner(slice)), span)? {
            return Ok(left.paired(right, Ty::BOOL, |left, right| ExprKind::Equal { left, right }).at(span));
        }
        match self.table.kind(ty) {
            Kind::Ref { .. } if sequence.is_some() => {
                self.call_library("derive", "slices_equal", &[], vec![left, right], span)
            }
            Kind::Ref { .. } => {
                let (left, right) = (self.deref(left), self.deref(right));
                self.equal(left, right, span)
            }
            _ if self.has_hook(ty, "equals") => self.call_method(left, "equals", vec![right], span),
            _ => self.call_made_up("equals", ty, vec![left, right], span, |checker, operands| {
                checker.equal_parts(ty, [operands[0], operands[1]], span)
            }),
        }
    }

    fn sequence_behind(&self, ty: Ty) -> Option<Ty> {
        let target = matches!(self.table.kind(ty), Kind::Ref { .. }).then(|| self.table.inner(ty));
        target.filter(|&target| self.table.kind(target) == Kind::Slice)
    }

    /// Whether a type of the library has a method by which the language knows it.
    pub fn has_hook(&mut self, ty: Ty, name: &'static str) -> bool {
        matches!(self.table.kind(ty), Kind::Adt(id) if self.items.is_library(id))
            && self.member(ty, name, self.items.std["derive"]).is_some()
    }

    /// Whether equal values have equal bytes.
    pub fn is_plain(&mut self, ty: Ty, span: Span) -> Checked<bool> {
        if self.is(ty, Lang::Cell) || self.is(ty, Lang::List) {
            let error = Problem::Operand.at(span, "cells cannot be compared").label("this compares them");
            return self.fail(error.hint("compare their `index()`, their `lock_hash()` or their data"));
        }
        match self.table.kind(ty) {
            Kind::Ref { .. } => Ok(false),
            Kind::Array => self.is_plain(self.table.inner(ty), span),
            _ if self.has_hook(ty, "equals") => Ok(false),
            Kind::Tuple | Kind::Adt(_) => {
                let fields: Vec<_> =
                    (0..self.variant_count(ty)).flat_map(|variant| self.fields(ty, variant)).collect();
                fields.into_iter().try_fold(true, |all, field| Ok(self.is_plain(field, span)? && all))
            }
            _ => Ok(true),
        }
    }

    fn equal_parts(&mut self, ty: Ty, operands: [LocalId; 2], span: Span) -> Checked<Draft<'a>> {
        if self.table.kind(ty) == Kind::Array {
            let slices = operands.map(|operand| {
                let array = self.local(operand, span);
                self.as_slice(array, false)
            });
            return self.call_library("derive", "slices_equal", &[], slices.into(), span);
        }
        let mut arms = vec![];
        for variant in 0..self.variant_count(ty) {
            let (mut patterns, mut tests) = ([vec![], vec![]], vec![]);
            for (position, field) in self.fields(ty, variant).into_iter().enumerate() {
                let [left, right] = patterns.each_mut().map(|pattern| {
                    let local = self.body.local("field", field, false, span);
                    pattern.push((position, binding(local, field, span)));
                    self.local(local, span)
                });
                tests.push(self.equal(left, right, span)?);
            }
            let [left, right] = patterns.map(|fields| record_pattern(ty, variant, fields, span));
            let inner = vec![
                arm(right, None, Draft::all(tests, span)),
                arm(wildcard(ty, span), None, Draft::boolean(false, span)),
            ];
            arms.push(arm(left, None, self.local(operands[1], span).matched(inner, Ty::BOOL, span)));
        }
        Ok(self.local(operands[0], span).matched(arms, Ty::BOOL, span))
    }

    fn ordered(&mut self, op: Order, left: Draft<'a>, right: Draft<'a>, span: Span) -> Checked<Draft<'a>> {
        let ty = left.ty;
        self.concrete(ty, span)?;
        let kind = self.table.kind(ty);
        if let Kind::Int(_) | Kind::Bool = kind {
            return Ok(left.paired(right, Ty::BOOL, move |left, right| ExprKind::Order { op, left, right }));
        }
        let is_sequence = kind == Kind::Array || self.sequence_behind(ty).is_some();
        if !is_sequence && !self.has_hook(ty, "less") {
            let hint = match self.is(ty, Lang::Since) {
                true => "its kinds cannot be compared: use `a.reached(b)`",
                false => "integers, epochs, arrays and slices have one; the bytes of a hash are its `.0`",
            };
            let error = Problem::Operand.at(span, format!("`{}` has no order", self.show(ty)));
            return self.fail(error.label("compared here").hint(hint));
        }
        let answer = match op {
            Order::Greater | Order::LessOrEqual => {
                self.call_library("derive", "greater", &[], vec![left, right], span)
            }
            _ if kind == Kind::Array => {
                self.call_library("derive", "arrays_less", &[], vec![left, right], span)
            }
            _ if is_sequence => self.call_library("derive", "slices_less", &[], vec![left, right], span),
            _ => self.call_method(left, "less", vec![right], span),
        }?;
        Ok(if matches!(op, Order::Less | Order::Greater) { answer } else { answer.negated() })
    }
}
