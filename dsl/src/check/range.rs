//! The methods that take a range or are called on one, though a range is not a value.

use super::Checker;
use super::draft::Draft;
use super::error::Checked;
use super::ty::Ty;
use crate::source::Span;
use crate::syntax::ast::{self, ExprKind as Form};

impl<'a> Checker<'a> {
    /// `(a..b).contains(x)` and `(a..b).step_by(n)`
    pub fn method_of_range(
        &mut self,
        range: &'a ast::Expr,
        name: &str,
        args: &'a [ast::Expr],
        span: Span,
    ) -> Option<Checked<Draft<'a>>> {
        let (Form::Range { start: Some(start), end: Some(end), inclusive }, "contains" | "step_by", [arg]) =
            (&range.kind, name, args)
        else {
            return None;
        };
        let ty = self.table.fresh_integer();
        let (start, end) = (self.check(start, ty), self.check(end, ty));
        let arg = self.infer(arg);
        let args = vec![start, end, Draft::boolean(*inclusive, span), self.dereferenced(arg)];
        Some(self.call_library("range", name, &[ty], args, span))
    }

    /// `sequence.get(a..b)`
    pub fn part_in_range(
        &mut self,
        sequence: Draft<'a>,
        range: &'a ast::Expr,
        span: Span,
    ) -> Checked<Draft<'a>> {
        let Form::Range { start, end, inclusive } = &range.kind else { unreachable!("it is a range") };
        let mut args = vec![self.as_slice(sequence, false)];
        args.push(start.as_ref().map_or(Draft::number(Ty::U64, 0, span), |start| self.check(start, Ty::U64)));
        let Some(end) = end else { return self.call_library("range", "part_from", &[], args, span) };
        args.extend([self.check(end, Ty::U64), Draft::boolean(*inclusive, span)]);
        self.call_library("range", "part", &[], args, span)
    }
}
