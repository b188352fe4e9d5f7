//! `create`: the comparisons that hold an output to its description.

use cellc_ir::Failure;

use super::Checker;
use super::body::Name;
use super::draft::{Draft, Later, binding, record_pattern};
use super::error::{Checked, Problem, Reported, list, suggest};
use super::items::Lang;
use super::place::{HELD_CELL, HELD_VALUE};
use super::ty::Ty;
use crate::source::Span;
use crate::syntax::ast::{self, ExprKind as Form, FieldValues, Ident};
use crate::tree::{ExprKind, LocalId, Statement};

type Checks<'a> = Vec<Later<'a, Statement>>;

/// A local, or a field within it.
#[derive(Clone)]
struct Part {
    local: LocalId,
    path: Vec<usize>,
}

impl Part {
    fn of(local: LocalId) -> Self {
        Self { local, path: vec![] }
    }

    fn field(&self, position: usize) -> Self {
        Self { local: self.local, path: [&self.path[..], &[position]].concat() }
    }
}

/// What a description says of the bytes after a resource's fields.
enum Trailing {
    Empty,
    Any,
    /// Those of this cell.
    Like(Part),
}

/// What a `with` names, and the method of a cell that gives it.
const CELL_PARTS: [(&str, &str); 2] = [("lock", "lock_hash"), ("capacity", "capacity")];

impl<'a> Checker<'a> {
    pub fn create(
        &mut self,
        name: &Ident,
        data: &'a ast::Expr,
        with: Option<&'a FieldValues>,
        span: Span,
    ) -> Checked<Draft<'a>> {
        self.only_in_entry("create", span)?;
        let target = match self.body.name(&name.name) {
            Some(Name::Local(local)) if !self.body.locals[local].mutable => local,
            _ => return Err(self.no_output(name)),
        };
        let ty = self.local(target, name.span).ty;
        self.known(ty, name.span)?;
        let whole = matches!(data.kind, Form::Any) && with.is_none();
        let mut checks = vec![];
        if self.is(ty, Lang::List) || self.is(ty, Lang::Option) {
            if !whole {
                let error = Problem::Undescribed.at(name.span, format!("`{}` is not one cell", name.name));
                let hint = format!(
                    "write `for out in {0} {{ create out = …; }}`, or `create {0} = any;`",
                    name.name
                );
                return self.fail(error.label("it is described cell by cell").hint(hint));
            }
        } else if !self.is(ty, Lang::Held) {
            return Err(self.no_output(name));
        } else {
            let cell = Part::of(target).field(HELD_CELL);
            let trailing = self.describe(&Part::of(target).field(HELD_VALUE), data, &mut checks)?;
            self.describe_trailing(&Part::of(target), trailing, data.span, &mut checks)?;
            self.describe_cell(&cell, with, span, &mut checks)?;
        }
        Ok(Draft::block(checks, None, Ty::UNIT, span).wrapped(Ty::UNIT, move |checks| ExprKind::Create {
            target,
            whole,
            checks,
        }))
    }

    fn no_output(&mut self, name: &Ident) -> Reported {
        let error = Problem::CreateTarget.at(name.span, format!("`{}` is not an output", name.name));
        self.report(
            error
                .label("only one can be created")
                .hint("name an `output` parameter, or a cell of one in a `for`"),
        )
    }

    fn part(&mut self, part: &Part, span: Span) -> Draft<'a> {
        let whole = self.local(part.local, span);
        part.path.iter().fold(whole, |base, &position| self.field(base, position))
    }

    fn require_equal(
        &mut self,
        found: Draft<'a>,
        wanted: Draft<'a>,
        failure: Failure,
        checks: &mut Checks<'a>,
    ) {
        let span = wanted.span;
        let wanted = self.coerce(wanted, found.ty);
        let equal = Draft::deferred(Ty::BOOL, span, move |checker| checker.equal(found, wanted, span));
        checks.push(equal.required(failure).statement());
    }

    /// Evaluates a value of `ty`, or a cell that holds one.
    fn model(&mut self, value: &'a ast::Expr, ty: Ty, checks: &mut Checks<'a>) -> (Part, Trailing) {
        let value = self.expr(value, None);
        let (value, held) = (self.dereferenced(value), self.lang(Lang::Held, &[ty]));
        let is_cell = self.is(value.ty, Lang::Held);
        let value = self.coerce(value, if is_cell { held } else { ty });
        let (is_failed, model) = (value.ty == Ty::ERROR, Part::of(self.keep("model", value, checks)));
        match is_cell && !is_failed {
            true => (model.field(HELD_VALUE), Trailing::Like(model.field(HELD_CELL))),
            false => (model, Trailing::Empty),
        }
    }

    /// A table's vector is described by any sequence.
    fn wanted(&mut self, value: &'a ast::Expr, ty: Ty) -> Draft<'a> {
        if self.slice_element(ty).is_none() {
            return self.check(value, ty);
        }
        let value = self.infer(value);
        if self.is_sequence(value.ty) { self.as_slice(value, false) } else { value }
    }

    fn describe(&mut self, found: &Part, value: &'a ast::Expr, checks: &mut Checks<'a>) -> Checked<Trailing> {
        let (span, ty) = (value.span, self.part(found, value.span).ty);
        let (path, values) = match &value.kind {
            Form::Any => return Ok(Trailing::Any),
            Form::Record { path, fields } => (path, fields),
            _ => {
                let (wanted, trailing) = match self.is_open(ty) {
                    true => {
                        let (model, trailing) = self.model(value, ty, checks);
                        (self.part(&model, span), trailing)
                    }
                    false => (self.wanted(value, ty), Trailing::Empty),
                };
                let found = self.part(found, span);
                self.require_equal(found, wanted, Failure::OutputData, checks);
                return Ok(trailing);
            }
        };
        let (own, variant, declared) = self.named_constructor(path)?;
        self.equate(ty, own, path.span)?;
        let names: Vec<_> = values.list.iter().map(|(name, _)| name).collect();
        let positions = self.positions(ty, declared, &names, true, path.span)?;
        let others: Vec<_> =
            (0..declared.list.len()).filter(|position| !positions.contains(position)).collect();
        let fields = self.fields_found(found, ty, variant, path.span, checks);
        for (position, (_, value)) in positions.into_iter().zip(&values.list) {
            self.describe(&fields[position], value, checks)?;
        }
        match values.rest.as_deref() {
            None if others.is_empty() => Ok(Trailing::Empty),
            None => Err(self
                .undescribed(others.iter().map(|&position| &declared.list[position].name.name), values.span)),
            Some(ast::Expr { kind: Form::Any, .. }) => Ok(Trailing::Any),
            Some(rest) => {
                let (model, trailing) = self.model(rest, ty, checks);
                if self.body.locals[model.local].ty == Ty::ERROR {
                    return Err(Reported);
                }
                let model = self.fields_found(&model, ty, variant, rest.span, checks);
                for position in others {
                    let (found, wanted) =
                        (self.part(&fields[position], rest.span), self.part(&model[position], rest.span));
                    self.require_equal(found, wanted, Failure::OutputData, checks);
                }
                Ok(trailing)
            }
        }
    }

    /// The fields of a record, once it is known to be that variant.
    fn fields_found(
        &mut self,
        found: &Part,
        ty: Ty,
        variant: usize,
        span: Span,
        checks: &mut Checks<'a>,
    ) -> Vec<Part> {
        let types = self.fields(ty, variant);
        if !self.is_enum(ty) {
            return (0..types.len()).map(|position| found.field(position)).collect();
        }
        let locals: Vec<_> =
            types.iter().map(|&field| self.body.local("field", field, false, span)).collect();
        let fields = locals.iter().zip(types).map(|(&local, field)| binding(local, field, span)).enumerate();
        let otherwise = Draft::rejection(Failure::OutputData, span);
        checks.push(
            self.part(found, span)
                .bound_to(record_pattern(ty, variant, fields.collect(), span), Some(otherwise)),
        );
        locals.into_iter().map(Part::of).collect()
    }

    fn undescribed(&mut self, missing: impl IntoIterator<Item: AsRef<str>>, span: Span) -> Reported {
        let error = Problem::Undescribed.at(span, "this output is not described completely");
        let hint = "give each a value, take the rest from a cell with `..cell`, or waive it with `any`";
        self.report(error.label(format!("nothing is said of {}", list(missing))).hint(hint))
    }

    fn describe_trailing(
        &mut self,
        output: &Part,
        trailing: Trailing,
        span: Span,
        checks: &mut Checks<'a>,
    ) -> Checked<()> {
        let (found, value) =
            (self.part(&output.field(HELD_CELL), span), self.part(&output.field(HELD_VALUE), span));
        let (name, mut args) = match trailing {
            _ if !self.is_open(value.ty) => return Ok(()),
            Trailing::Any => return Ok(()),
            Trailing::Empty => ("has_no_trailing_data", vec![found]),
            Trailing::Like(model) => ("same_trailing_data", vec![found, self.part(&model, span)]),
        };
        args.push(self.trailing_start(value)?);
        let test = self.call_library("entry", name, &[], args, span)?;
        checks.push(test.required(Failure::OutputData).statement());
        Ok(())
    }

    /// Where a value's trailing data starts, which is past any end for a variant that admits none.
    fn trailing_start(&mut self, value: Draft<'a>) -> Checked<Draft<'a>> {
        let (ty, span) = (value.ty, value.span);
        let mut arms = vec![];
        for variant in 0..self.variant_count(ty) {
            let size = self.row(ty, variant, span)?.0.fixed_bytes();
            let start = self.trailing_mark(ty, variant).map_or(u64::MAX, |_| size);
            let pattern = record_pattern(ty, variant, vec![], span);
            arms.push(super::control::arm(pattern, None, Draft::number(Ty::U64, start, span)));
        }
        Ok(value.matched(arms, Ty::U64, span))
    }

    fn describe_cell(
        &mut self,
        cell: &Part,
        with: Option<&'a FieldValues>,
        span: Span,
        checks: &mut Checks<'a>,
    ) -> Checked<()> {
        let mut left = CELL_PARTS.to_vec();
        let Some(with) = with else {
            let error = Problem::Undescribed.at(span, "this output's lock and capacity are not described");
            return self.fail(
                error
                    .label("so anyone could own it")
                    .hint("add `with { lock: …, capacity: … }`, or `with { ..cell }`"),
            );
        };
        for (name, value) in &with.list {
            let Some(position) = left.iter().position(|&(own, _)| own == name.name) else {
                let error = Problem::Fields.at(name.span, format!("`{}` is not left to describe", name.name));
                let hint = suggest(
                    &name.name,
                    ["lock", "capacity"],
                    "`with` names `lock` and `capacity`, once each",
                );
                return self.fail(error.label("named here").hint(hint));
            };
            let (_, method) = left.remove(position);
            if !matches!(value.kind, Form::Any) {
                let found = self.part(cell, value.span);
                let found = self.call_method(found, method, vec![], value.span)?;
                let wanted = self.check(value, found.ty);
                self.require_equal(found, wanted, Failure::OutputCell, checks);
            }
        }
        match with.rest.as_deref() {
            None if !left.is_empty() => Err(self.undescribed(left.iter().map(|(name, _)| name), with.span)),
            None | Some(ast::Expr { kind: Form::Any, .. }) => Ok(()),
            Some(rest) => self.like_cell(cell, rest, &left, checks),
        }
    }

    fn like_cell(
        &mut self,
        cell: &Part,
        model: &'a ast::Expr,
        parts: &[(&str, &'static str)],
        checks: &mut Checks<'a>,
    ) -> Checked<()> {
        let (span, plain) = (model.span, self.lang(Lang::Cell, &[]));
        let model = self.infer(model);
        let model = self.dereferenced(model);
        let is_of_group = self.is(model.ty, Lang::Held);
        let model = self.coerce(model, plain);
        self.known(model.ty, span)?;
        let model = Part::of(self.keep("model", model, checks));
        if is_of_group && parts.len() == CELL_PARTS.len() {
            let cells = vec![self.part(cell, span), self.part(&model, span)];
            let test = self.call_library("entry", "same_lock_and_capacity", &[], cells, span)?;
            checks.push(test.required(Failure::OutputCell).statement());
            return Ok(());
        }
        for &(_, method) in parts {
            let [found, wanted] = [cell, &model].map(|cell| {
                let cell = self.part(cell, span);
                self.call_method(cell, method, vec![], span)
            });
            self.require_equal(found?, wanted?, Failure::OutputCell, checks);
        }
        Ok(())
    }
}
