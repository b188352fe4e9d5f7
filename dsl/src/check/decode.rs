//! The code that verifies an encoding and takes its parts, written with `std/molecule.cell`.

use cellc_ir::Failure;

use super::Checker;
use super::control::arm;
use super::draft::{Draft, Later, binding, record_pattern, wildcard};
use super::encoding::{NUMBER_BYTES, Position, Row, Slices};
use super::error::Checked;
use super::items::Lang;
use super::record::record;
use super::ty::{Kind, Ty};
use crate::source::Span;
use crate::tree::{ExprKind, LocalId, Statement};

/// What becomes of malformed bytes.
#[derive(Clone, Copy)]
pub enum Malformed {
    Reject(Failure),
    /// The function returns `None`, of this type.
    ReturnNone(Ty),
}

/// Statements that are being written.
pub struct Steps<'a> {
    pub statements: Vec<Later<'a, Statement>>,
    pub malformed: Malformed,
    pub span: Span,
}

impl<'a> Steps<'a> {
    pub fn new(malformed: Malformed, span: Span) -> Self {
        Self { statements: vec![], malformed, span }
    }
}

impl<'a> Checker<'a> {
    /// The `Option` of a type whose size varies, from exactly these bytes.
    pub fn decode(&mut self, ty: Ty, slices: Slices, bytes: Draft<'a>, span: Span) -> Checked<Draft<'a>> {
        let is_counted = slices == Slices::Counted;
        let (name, of) = match self.slice_element(ty) {
            Some(element) => (if is_counted { "counted" } else { "elements" }, element),
            None if self.is(ty, Lang::Option) => {
                (if is_counted { "optional_field" } else { "optional" }, self.table.inner(ty))
            }
            None if self.is(ty, Lang::Vector) => ("vector", self.table.inner(ty)),
            None if self.is(ty, Lang::Vec) => ("copied", self.table.inner(ty)),
            None => {
                return self.call_made_up("decode", ty, vec![bytes], span, |checker, bytes| {
                    checker.decode_record(ty, bytes[0], span)
                });
            }
        };
        self.call_library("molecule", name, &[of], vec![bytes], span)
    }

    fn decode_record(&mut self, ty: Ty, bytes: LocalId, span: Span) -> Checked<Draft<'a>> {
        let result = self.lang(Lang::Option, &[ty]);
        self.body.result = Some(result);
        let finished = |checker: &mut Self, variant, fields: Vec<Draft<'a>>, steps: Steps<'a>| {
            let value = record(ty, variant, fields.into_iter().enumerate().collect(), None, span);
            checker.option(result, Some(value), span).after(steps.statements)
        };
        let mut steps = Steps::new(Malformed::ReturnNone(result), span);
        if !self.is_enum(ty) {
            let fields = match self.is_table(ty) {
                true => self.table_fields(ty, bytes, &mut steps)?,
                false => self.row_fields(ty, 0, bytes, &mut steps)?,
            };
            return Ok(finished(self, 0, fields, steps));
        }
        let Kind::Adt(id) = self.table.kind(ty) else { unreachable!("an enum is declared") };
        let tag = self.molecule("tag", bytes, &[], span)?;
        let tag = self.unwrapped(tag, &mut steps);
        let mut arms = vec![];
        for (variant, &number) in self.variant_numbers(id)?.iter().enumerate() {
            let mut steps = Steps::new(steps.malformed, span);
            let fields = self.row_fields(ty, variant, bytes, &mut steps)?;
            let kind = crate::tree::PatternKind::Range(number.into(), number.into());
            let pattern = super::draft::pattern(Ty::U32, span, |_| Ok(kind));
            arms.push(arm(pattern, None, finished(self, variant, fields, steps)));
        }
        arms.push(arm(wildcard(Ty::U32, span), None, self.option(result, None, span)));
        Ok(self.local(tag, span).matched(arms, result, span).after(steps.statements))
    }

    fn row_fields(
        &mut self,
        ty: Ty,
        variant: usize,
        bytes: LocalId,
        steps: &mut Steps<'a>,
    ) -> Checked<Vec<Draft<'a>>> {
        let (row, fields) = self.row(ty, variant, steps.span)?;
        self.check_row(&row, self.trailing_mark(ty, variant).is_some(), bytes, steps)?;
        fields
            .into_iter()
            .map(|(field, position)| self.row_field(&row, field, position, bytes, steps))
            .collect()
    }

    /// That the bytes are enough for the row, and no more unless its size varies or it `is_open`.
    pub fn check_row(
        &mut self,
        row: &Row,
        is_open: bool,
        bytes: LocalId,
        steps: &mut Steps<'a>,
    ) -> Checked<()> {
        let name = if is_open || row.varying.is_some() { "has_at_least" } else { "has_exactly" };
        let fits = self.molecule(name, bytes, &[row.fixed_bytes()], steps.span)?;
        self.demand(fits, steps);
        Ok(())
    }

    pub fn row_field(
        &mut self,
        row: &Row,
        ty: Ty,
        position: Position,
        bytes: LocalId,
        steps: &mut Steps<'a>,
    ) -> Checked<Draft<'a>> {
        let part = match position {
            Position::Front(at) => self.molecule("between", bytes, &[at, 0], steps.span),
            Position::Middle => self.molecule("between", bytes, &[row.before, row.after], steps.span),
            Position::Back(at) => self.molecule("last", bytes, &[row.after - at], steps.span),
        }?;
        let part = self.keep("part", part, &mut steps.statements);
        self.take(ty, Slices::Rest, part, steps)
    }

    fn table_fields(&mut self, ty: Ty, bytes: LocalId, steps: &mut Steps<'a>) -> Checked<Vec<Draft<'a>>> {
        let (span, types) = (steps.span, self.fields(ty, 0));
        let (count, least) = (types.len() as u64, self.encoding(ty, Slices::Counted, span)?.least());
        let has_header = self.molecule("is_table", bytes, &[count, least], span)?;
        self.demand(has_header, steps);
        let mut start = Draft::number(Ty::U64, NUMBER_BYTES * (1 + count), span);
        let mut fields = vec![];
        for (index, field) in (0..).zip(types) {
            let size = self.encoding(field, Slices::Counted, span)?.fixed();
            let start_here = self.keep("start", start, &mut steps.statements);
            let mut args = vec![self.local(bytes, span), self.local(start_here, span)];
            args.extend([index, count].into_iter().chain(size).map(|n| Draft::number(Ty::U64, n, span)));
            let name = if size.is_some() { "sized_item" } else { "item" };
            let part = self.call_library("molecule", name, &[], args, span)?;
            let part = self.unwrapped(part, steps);
            fields.push(self.take(field, Slices::Counted, part, steps)?);
            let args = vec![self.local(part, span), self.local(start_here, span)];
            start = self.call_library("molecule", "end_of", &[], args, span)?;
        }
        Ok(fields)
    }

    /// The value in `bytes`. For a type of fixed size they are known to be enough, and may be more.
    fn take(&mut self, ty: Ty, slices: Slices, bytes: LocalId, steps: &mut Steps<'a>) -> Checked<Draft<'a>> {
        let span = steps.span;
        let whole = self.local(bytes, span);
        if self.encoding(ty, slices, span)?.fixed().is_none() {
            let value = self.decode(ty, slices, whole, span)?;
            let value = self.unwrapped(value, steps);
            return Ok(self.local(value, span));
        }
        if self.needs_validation(ty) {
            let is_valid = self.is_valid(ty, whole, span)?;
            self.demand(is_valid, steps);
        }
        let (whole, intrinsic) = (self.local(bytes, span), crate::tree::Intrinsic::FromBytes);
        Ok(whole.wrapped(ty, move |bytes| ExprKind::Intrinsic { intrinsic, args: vec![*bytes] }))
    }

    fn molecule(&mut self, name: &str, bytes: LocalId, numbers: &[u64], span: Span) -> Checked<Draft<'a>> {
        let mut args = vec![self.local(bytes, span)];
        args.extend(numbers.iter().map(|&number| Draft::number(Ty::U64, number, span)));
        self.call_library("molecule", name, &[], args, span)
    }

    fn give_up(&mut self, steps: &Steps<'a>) -> Draft<'a> {
        match steps.malformed {
            Malformed::Reject(failure) => Draft::rejection(failure, steps.span),
            Malformed::ReturnNone(ty) => {
                self.option(ty, None, steps.span).wrapped(Ty::NEVER, |none| ExprKind::Return(Some(none)))
            }
        }
    }

    fn demand(&mut self, test: Draft<'a>, steps: &mut Steps<'a>) {
        let step = match steps.malformed {
            Malformed::Reject(failure) => test.required(failure),
            Malformed::ReturnNone(_) => {
                test.negated().choice(self.give_up(steps), None, Ty::UNIT, steps.span)
            }
        };
        steps.statements.push(step.statement());
    }

    fn unwrapped(&mut self, option: Draft<'a>, steps: &mut Steps<'a>) -> LocalId {
        let (ty, span) = (self.table.inner(option.ty), steps.span);
        let local = self.body.local("part", ty, false, span);
        let some = self.items.option_variant("Some");
        let pattern = record_pattern(option.ty, some, vec![(0, binding(local, ty, span))], span);
        steps.statements.push(option.bound_to(pattern, Some(self.give_up(steps))));
        local
    }
}
