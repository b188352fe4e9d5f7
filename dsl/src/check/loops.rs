//! Loops, and what a `for` can run over.

use cellc_ir::Arith;

use super::Checker;
use super::call::Callee;
use super::control::arm;
use super::draft::{Draft, Later, binding, wildcard};
use super::error::{Checked, Problem};
use super::items::{Def, Lang};
use super::record::record;
use super::ty::{Kind, Ty};
use crate::source::Span;
use crate::syntax::ast::{self, ExprKind as Form, Ident};
use crate::tree::{ExprKind, LoopId, LoopKind, Pattern, Statement};

pub struct LoopFrame<'a> {
    id: LoopId,
    label: Option<&'a str>,
    /// What a `break` gives. Only a `loop` has it.
    value: Option<Ty>,
    /// It runs over an `Option`, so `continue` ends it too.
    once: bool,
    is_left: bool,
}

/// What a `for` runs over.
enum Source<'a> {
    Range {
        start: Draft<'a>,
        end: Draft<'a>,
        inclusive: bool,
        reversed: bool,
    },
    Elements(Draft<'a>),
    List(Draft<'a>),
    Option(Draft<'a>),
    /// A value with a method `next` that gives an `Option`: the statement that keeps it, and that call.
    Iterator(Later<'a, Statement>, Draft<'a>),
}

/// The receiver of `receiver.name()`.
fn before_call<'a>(expr: &'a ast::Expr, name: &str) -> Option<&'a ast::Expr> {
    match &expr.kind {
        Form::MethodCall { receiver, method, args } if method.name.name == name && args.is_empty() => {
            Some(receiver)
        }
        _ => None,
    }
}

fn leave<'a>(target: LoopId, span: Span) -> Draft<'a> {
    Draft::ready(Ty::NEVER, span, ExprKind::Break { target, value: None })
}

impl<'a> Checker<'a> {
    pub fn any_loop(
        &mut self,
        label: Option<&'a Ident>,
        kind: &'a ast::LoopKind,
        body: &'a ast::Expr,
        unroll: bool,
        expected: Option<Ty>,
        span: Span,
    ) -> Checked<Draft<'a>> {
        let id = LoopId(self.body.loop_count);
        self.body.loop_count += 1;
        let mut frame = LoopFrame {
            id,
            label: label.map(|label| label.name.as_str()),
            value: None,
            once: false,
            is_left: false,
        };
        let looped = move |kind: Later<'a, LoopKind>, body: Draft<'a>, ty| {
            Draft::new(ty, span, move |checker, _| {
                let (kind, body) = (kind(checker), checker.finish(body));
                Ok(ExprKind::Loop { id, kind: Box::new(kind?), body: Box::new(body?), unroll })
            })
        };
        let forever = |body, ty| looped(Box::new(|_| Ok(LoopKind::Forever)), body, ty);
        let while_matching = |value: Draft<'a>, pattern, body| {
            let arms = vec![arm(pattern, None, body), arm(wildcard(value.ty, span), None, leave(id, span))];
            forever(value.matched(arms, Ty::UNIT, span), Ty::UNIT)
        };
        self.scoped(|checker| match kind {
            ast::LoopKind::Forever => {
                let ty = *frame.value.insert(expected.unwrap_or_else(|| checker.table.fresh()));
                let (body, is_left) = checker.loop_body(frame, body);
                Ok(forever(body, if is_left { ty } else { Ty::NEVER }))
            }
            ast::LoopKind::While(condition) => {
                let (test, pattern) = checker.condition(condition);
                let (body, _) = checker.loop_body(frame, body);
                Ok(match pattern {
                    Some(pattern) => while_matching(test, pattern, body),
                    None => {
                        looped(Box::new(|checker| Ok(LoopKind::While(checker.finish(test)?))), body, Ty::UNIT)
                    }
                })
            }
            ast::LoopKind::For { pattern, over } => {
                let counted = before_call(over, "enumerate");
                let source = checker.source(counted.unwrap_or(over));
                let element = source.as_ref().map_or(Ty::ERROR, |&(_, element)| element);
                frame.once = matches!(source, Ok((Source::Option(_), _)));
                let (mut before, mut first) = (vec![], vec![]);
                let pattern = match counted {
                    Some(_) => checker.counting(pattern, element, &mut before, &mut first),
                    None => checker.irrefutable(pattern, element),
                };
                let (body, is_left) = checker.loop_body(frame, body);
                let body = if first.is_empty() { body } else { body.after(first) };
                let whole = match source?.0 {
                    Source::Option(option) => {
                        let some = checker.some_pattern(option.ty, pattern, span);
                        let none = arm(wildcard(option.ty, span), None, Draft::unit(span));
                        let once = option.matched(vec![arm(some, None, body), none], Ty::UNIT, span);
                        if is_left {
                            forever(leave(id, span).after(vec![once.statement()]), Ty::UNIT)
                        } else {
                            once
                        }
                    }
                    Source::Iterator(kept, next) => {
                        before.push(kept);
                        let some = checker.some_pattern(next.ty, pattern, span);
                        while_matching(next, some, body)
                    }
                    source => looped(
                        Box::new(move |checker| checker.loop_kind(source, pattern, span)),
                        body,
                        Ty::UNIT,
                    ),
                };
                Ok(if before.is_empty() { whole } else { whole.after(before) })
            }
        })
    }

    fn loop_body(&mut self, frame: LoopFrame<'a>, body: &'a ast::Expr) -> (Draft<'a>, bool) {
        self.body.loops.push(frame);
        let body = self.check(body, Ty::UNIT);
        (body, self.body.loops.pop().is_some_and(|frame| frame.is_left))
    }

    /// For `enumerate()`: a counter is declared `before` the loop, and each pass `first` pairs it with
    /// the element. Gives the pattern for the element.
    fn counting(
        &mut self,
        pattern: &'a ast::Pattern,
        element: Ty,
        before: &mut Vec<Later<'a, Statement>>,
        first: &mut Vec<Later<'a, Statement>>,
    ) -> Later<'a, Pattern> {
        let (span, pair) = (pattern.span, self.table.make(Kind::Tuple, &[Ty::U64, element]));
        let (counter, item) =
            (self.body.local("count", Ty::U64, true, span), self.body.local("item", element, false, span));
        before.push(Draft::number(Ty::U64, 0, span).bound_to(binding(counter, Ty::U64, span), None));
        let fields = vec![(0, self.local(counter, span)), (1, self.local(item, span))];
        first.push(record(pair, 0, fields, None, span).bound_to(self.irrefutable(pattern, pair), None));
        let step = |place, value| ExprKind::Assign { place, op: Some(Arith::Add), value };
        first.push(
            self.local(counter, span).paired(Draft::number(Ty::U64, 1, span), Ty::UNIT, step).statement(),
        );
        binding(item, element, span)
    }

    /// With the type of what it yields.
    fn source(&mut self, over: &'a ast::Expr) -> Checked<(Source<'a>, Ty)> {
        let reversed = before_call(over, "rev");
        if let Form::Range { start, end, inclusive } = &reversed.unwrap_or(over).kind {
            let (Some(start), Some(end)) = (start, end) else {
                let error = Problem::WrongKind.at(over.span, "a `for` needs both ends of its range");
                return self.fail(error.label("one is missing").hint("write `start..end`, or use `loop`"));
            };
            let ty = self.table.fresh_integer();
            let (start, end) = (self.check(start, ty), self.check(end, ty));
            return Ok((
                Source::Range { start, end, inclusive: *inclusive, reversed: reversed.is_some() },
                ty,
            ));
        }
        let value = self.infer(over);
        let is_borrowed = matches!(self.known(value.ty, value.span)?, Kind::Ref { .. } | Kind::Slice);
        let value = self.dereferenced(value);
        let (ty, span) = (value.ty, value.span);
        if self.is_sequence(ty) {
            let of = if is_borrowed { self.as_slice(value, false) } else { value };
            return Ok((Source::Elements(of), self.table.inner(ty)));
        }
        if self.is(ty, Lang::List) || self.is(ty, Lang::Vector) || self.is(ty, Lang::Option) {
            let source = if self.is(ty, Lang::Option) { Source::Option(value) } else { Source::List(value) };
            return Ok((source, self.table.inner(ty)));
        }
        if let Some((Def::Fn(def), generics)) = self.member(ty, "next", self.body.scope.module)
            && let function = self.items.functions[def].ast
            && function.receiver.is_some()
            && function.params.is_empty()
            && function.generics.is_empty()
        {
            let local = self.body.local("iterator", ty, true, span);
            let iterator = self.local(local, span);
            let next = self.call_on(iterator, Callee { def, generics }, vec![], span);
            if self.is(next.ty, Lang::Option) {
                let element = self.table.inner(next.ty);
                return Ok((Source::Iterator(value.bound_to(binding(local, ty, span), None), next), element));
            }
        }
        let error = Problem::Operand.at(span, format!("a `for` cannot run over `{}`", self.show(ty)));
        self.fail(
            error
                .label("it has no elements")
                .hint("use a range such as `0..n`, an array, a slice or a list of cells"),
        )
    }

    fn loop_kind(
        &mut self,
        source: Source<'a>,
        pattern: Later<'a, Pattern>,
        span: Span,
    ) -> Checked<LoopKind> {
        let pattern = pattern(self)?;
        Ok(match source {
            Source::Range { start, end, inclusive, reversed } => LoopKind::Range {
                pattern,
                start: self.finish(start)?,
                end: self.finish(end)?,
                inclusive,
                reversed,
            },
            Source::Elements(of) => LoopKind::Elements { pattern, of: self.finish(of)? },
            Source::List(list) => {
                let (has, at) = (self.library_method(list.ty, "has")?, self.library_method(list.ty, "at")?);
                LoopKind::List {
                    pattern,
                    list: self.finish(list)?,
                    has: self.called(&has, span)?,
                    at: self.called(&at, span)?,
                }
            }
            Source::Option(_) | Source::Iterator(..) => unreachable!("these are written with `match`"),
        })
    }

    fn target(&mut self, word: &str, label: Option<&Ident>, span: Span) -> Checked<usize> {
        let is_it = |frame: &LoopFrame| label.is_none_or(|label| frame.label == Some(&label.name));
        self.body.loops.iter().rposition(is_it).ok_or_else(|| {
            let message = match label {
                Some(label) => format!("no loop around this is labelled `'{}`", label.name),
                None => format!("`{word}` outside a loop"),
            };
            let error = Problem::OutsideLoop.at(span, message).label("it has nowhere to go");
            self.report(error.hint("a closure cannot leave a loop outside it"))
        })
    }

    pub fn break_loop(
        &mut self,
        label: Option<&Ident>,
        value: Option<&'a ast::Expr>,
        span: Span,
    ) -> Checked<Draft<'a>> {
        let position = self.target("break", label, span)?;
        let frame = &mut self.body.loops[position];
        frame.is_left = true;
        let target = frame.id;
        match (frame.value, value) {
            (Some(ty), Some(value)) => Ok(self
                .check(value, ty)
                .wrapped(Ty::NEVER, move |value| ExprKind::Break { target, value: Some(value) })),
            (None, Some(value)) => {
                let error = Problem::Mismatch.at(value.span, "only a `loop` can give a value");
                self.fail(
                    error
                        .label("given to a `for` or a `while`")
                        .hint("put it in a variable before the `break`"),
                )
            }
            (ty, None) => self.equate(ty.unwrap_or(Ty::UNIT), Ty::UNIT, span).map(|()| leave(target, span)),
        }
    }

    pub fn continue_loop(&mut self, label: Option<&Ident>, span: Span) -> Checked<Draft<'a>> {
        let position = self.target("continue", label, span)?;
        let frame = &mut self.body.loops[position];
        frame.is_left |= frame.once;
        Ok(if frame.once {
            leave(frame.id, span)
        } else {
            Draft::ready(Ty::NEVER, span, ExprKind::Continue(frame.id))
        })
    }
}
