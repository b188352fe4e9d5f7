//! Patterns, with Rust's rule that matching through a reference borrows.

use cellc_ir::{Type, TypeId};
use ethnum::U256;

use super::body::Name;
use super::constant::extended;
use super::draft::{Draft, Later, pattern, record_pattern, wildcard};
use super::error::{Checked, Problem, Reported, counted};
use super::exhaustive::{bounds, rank};
use super::items::{Def, Lang, duplicate};
use super::path::Named;
use super::place::HELD_VALUE;
use super::ty::{Kind, Ty};
use super::{Checker, deeper};
use crate::source::Span;
use crate::syntax::ast::{self, Ident, PatternKind as Form, Shape};
use crate::tree::{ExprKind, LocalId, Pattern, PatternKind};

/// The names that a pattern binds.
#[derive(Default)]
struct Bindings<'a> {
    own: Vec<(&'a Ident, LocalId)>,
    /// Those of an earlier alternative, whose locals a later one must use.
    earlier: Vec<(&'a Ident, LocalId)>,
}

/// `Some(mutable)` below a reference, where names borrow.
type Mode = Option<bool>;

impl<'a> Checker<'a> {
    /// Declares the pattern's names in the current scope.
    pub fn pattern(&mut self, written: &'a ast::Pattern, ty: Ty) -> Later<'a, Pattern> {
        let mut bindings = Bindings::default();
        let checked = self.subpattern(written, ty, None, &mut bindings);
        for (name, local) in bindings.own {
            self.body.declare(&name.name, Name::Local(local));
        }
        checked
    }

    pub fn irrefutable(&mut self, written: &'a ast::Pattern, ty: Ty) -> Later<'a, Pattern> {
        let checked = self.pattern(written, ty);
        Box::new(|checker| {
            checked(checker).and_then(|built| checker.check_irrefutable(&built).map(|()| built))
        })
    }

    fn subpattern(
        &mut self,
        written: &'a ast::Pattern,
        ty: Ty,
        mode: Mode,
        names: &mut Bindings<'a>,
    ) -> Later<'a, Pattern> {
        deeper(|| self.try_pattern(written, ty, mode, names)).unwrap_or_else(|Reported| {
            self.body.failed = true;
            // Its names are still declared, so that their uses stay silent.
            let parts: Vec<&ast::Pattern> = match &written.kind {
                Form::Tuple(parts) | Form::Array(parts) | Form::TupleRecord { fields: parts, .. } => {
                    parts.iter().collect()
                }
                Form::Record { fields, .. } => fields.iter().map(|(_, part)| part).collect(),
                Form::Deref(part) | Form::At { binding: part, .. } => vec![part],
                _ => vec![],
            };
            for part in parts {
                _ = self.subpattern(part, Ty::ERROR, None, names);
            }
            Box::new(|_| Err(Reported))
        })
    }

    fn try_pattern(
        &mut self,
        written: &'a ast::Pattern,
        ty: Ty,
        mode: Mode,
        names: &mut Bindings<'a>,
    ) -> Checked<Later<'a, Pattern>> {
        let span = written.span;
        let constant = match &written.kind {
            Form::Wildcard | Form::Rest => return Ok(wildcard(ty, span)),
            Form::Name { name, mutable, by_ref } => match self.pattern_constant(name) {
                Some(named) if !mutable && !by_ref => Some(named),
                _ => {
                    let mode = if *by_ref { Some(*mutable) } else { mode.filter(|_| !mutable) };
                    return self.bind(name, ty, *mutable && !by_ref, mode, *by_ref, names);
                }
            },
            Form::Or(alternatives) => return self.alternatives(alternatives, ty, mode, names, span),
            Form::Deref(inner) => {
                let target = self.table.fresh();
                let reference =
                    self.table.reference(target, self.table.kind(ty) == Kind::Ref { mutable: true });
                if !self.table.unify(ty, reference) {
                    let error = Problem::Pattern.at(span, format!("`{}` is not a reference", self.show(ty)));
                    return self.fail(
                        error
                            .label("so `&` cannot match it")
                            .hint("`for` and closures give values: remove the `&`"),
                    );
                }
                return Ok(behind(ty, self.subpattern(inner, target, None, names), span));
            }
            _ => None,
        };
        match self.table.kind(ty) {
            Kind::Error => Err(Reported),
            Kind::Ref { .. } if self.table.kind(self.table.inner(ty)) == Kind::Slice => {
                let error =
                    Problem::Pattern.at(span, "a slice cannot be matched").label("its length is not fixed");
                self.fail(error.hint("compare it with `==`, in an `if` or a guard"))
            }
            Kind::Ref { mutable } => {
                let mode = Some(mutable && mode != Some(false));
                Ok(behind(ty, self.subpattern(written, self.table.inner(ty), mode, names), span))
            }
            _ if self.is(ty, Lang::Held) && !self.in_library(span) => {
                let data = self.subpattern(written, self.table.inner(ty), mode.map(|_| false), names);
                Ok(record_pattern(ty, 0, vec![(HELD_VALUE, data)], span))
            }
            _ => match constant {
                Some(named) => self.named_pattern(named, ty, span),
                None => self.structure(written, ty, mode, names),
            },
        }
    }

    /// What a lone name means, unless it is a new variable.
    fn pattern_constant(&mut self, name: &Ident) -> Option<Named<'a>> {
        let scope = &self.body.scope;
        if let Some(&(_, id)) = scope.constants.iter().rfind(|&&(own, _)| own == name.name) {
            return Some(Named::Const(id, vec![]));
        }
        match self.items.lookup(scope.module, &name.name)? {
            Def::Const(id) => Some(Named::Const(id, vec![])),
            Def::Variant(id, variant) => {
                let args = self.fresh_args(self.items.adts[id].generics);
                Some(Named::Variant(self.table.make(Kind::Adt(id), &args), variant))
            }
            _ => None,
        }
    }

    fn bind(
        &mut self,
        name: &'a Ident,
        ty: Ty,
        mutable: bool,
        mode: Mode,
        is_explicit: bool,
        names: &mut Bindings<'a>,
    ) -> Checked<Later<'a, Pattern>> {
        if let Kind::Adt(id) = self.table.kind(ty)
            && self.items.variants.contains_key(&(id, name.name.as_str()))
        {
            let error =
                Problem::Pattern.at(name.span, format!("`{}` here would match every variant", name.name));
            let hint = format!("write `{}::{}`", self.items.adts[id].name.name, name.name);
            self.report(error.label("it declares a new variable").hint(hint));
        }
        if is_explicit && mode == Some(true) {
            let error =
                Problem::Pattern.at(name.span, "a pattern cannot say `ref mut`").label("borrowed here");
            self.report(error.hint("match on `&mut value` instead"));
        }
        let own = mode.map_or(ty, |mutable| self.table.reference(ty, mutable));
        let same = |&&(other, _): &&(&Ident, LocalId)| other.name == name.name;
        if let Some(&(first, _)) = names.own.iter().find(same) {
            return self.fail(duplicate(name, first.span));
        }
        let local = match names.earlier.iter().find(same) {
            Some(&(_, local)) => self.equate(self.body.locals[local].ty, own, name.span).map(|()| local)?,
            None => self.body.local(&name.name, own, mutable, name.span),
        };
        names.own.push((name, local));
        Ok(pattern(ty, name.span, move |_| Ok(PatternKind::Bind { local, by_ref: mode.is_some() })))
    }

    fn alternatives(
        &mut self,
        written: &'a [ast::Pattern],
        ty: Ty,
        mode: Mode,
        names: &mut Bindings<'a>,
        span: Span,
    ) -> Checked<Later<'a, Pattern>> {
        let (outer, earlier) = (names.own.len(), names.earlier.len());
        let mut checked = vec![self.subpattern(&written[0], ty, mode, names)];
        let first = names.own.split_off(outer);
        names.earlier.extend(&first);
        for alternative in &written[1..] {
            checked.push(self.subpattern(alternative, ty, mode, names));
            let own = names.own.split_off(outer);
            let lacks = |all: &[(&Ident, LocalId)], local| all.iter().all(|&(_, other)| other != local);
            if let Some((name, _)) =
                first.iter().chain(&own).find(|&&(_, local)| lacks(&first, local) || lacks(&own, local))
            {
                let error = Problem::Pattern
                    .at(name.span, format!("`{}` is not bound in every alternative", name.name));
                self.report(error.label("only bound here").hint("bind it in each, or write `_`"));
            }
        }
        names.earlier.truncate(earlier);
        names.own.extend(first);
        Ok(pattern(ty, span, |checker| Ok(PatternKind::Or(checker.finish_each(checked)?))))
    }

    fn structure(
        &mut self,
        written: &'a ast::Pattern,
        ty: Ty,
        mode: Mode,
        names: &mut Bindings<'a>,
    ) -> Checked<Later<'a, Pattern>> {
        let span = written.span;
        let (variant, parts) = match &written.kind {
            Form::Value(value) if matches!(value.kind, ast::ExprKind::Path(_)) => {
                let named = self.named_expr(value)?;
                return self.named_pattern(named, ty, span);
            }
            Form::Value(value) => return Ok(value_pattern(self.check(value, ty), ty, span)),
            Form::Range { start, end, inclusive } => {
                return self.range(start.as_deref(), end.as_deref(), *inclusive, ty, span);
            }
            Form::Tuple(parts) => {
                if self.table.kind(ty) != Kind::Tuple {
                    let fields: Vec<_> = parts.iter().map(|_| self.table.fresh()).collect();
                    let tuple = self.table.make(Kind::Tuple, &fields);
                    self.equate(ty, tuple, span)?;
                }
                (0, self.in_order(parts, self.table.args(ty).len(), span)?)
            }
            Form::Array(parts) => {
                let parts_of = [self.table.fresh(), self.table.fresh()];
                let array = self.table.make(Kind::Array, &parts_of);
                self.equate(ty, array, span)?;
                let length = self.table.length(ty).ok_or_else(|| self.cannot_infer(ty, span))?;
                (0, self.in_order(parts, length as usize, span)?)
            }
            Form::TupleRecord { path, fields } => {
                let (variant, declared) = self.matched_constructor(path, ty)?;
                let parts = self.in_order(fields, declared.list.len(), span)?;
                if let Some(&(position, part)) =
                    parts.iter().find(|&&(position, _)| !self.sees_field(ty, &declared.list[position]))
                {
                    return Err(self.no_field(
                        ty,
                        declared,
                        &Ident { span: part.span, ..declared.list[position].name.clone() },
                    ));
                }
                (variant, parts)
            }
            Form::Record { path, fields, rest } => {
                let (variant, declared) = self.matched_constructor(path, ty)?;
                let given: Vec<_> = fields.iter().map(|(name, _)| name).collect();
                let positions = self.positions(ty, declared, &given, *rest, span)?;
                (variant, positions.into_iter().zip(fields.iter().map(|(_, part)| part)).collect())
            }
            _ => {
                let error = Problem::Pattern.at(span, "Cell has no `@` patterns").label("used here");
                return self.fail(error.hint("bind the name alone, and test it in a guard: `n if n < 10`"));
            }
        };
        let check = |(position, part)| {
            let field = match self.table.kind(ty) {
                Kind::Array => self.table.inner(ty),
                _ => self.field_type(ty, variant, position),
            };
            (position, self.subpattern(part, field, mode, names))
        };
        Ok(record_pattern(ty, variant, parts.into_iter().map(check).collect(), span))
    }

    fn matched_constructor(&mut self, path: &'a ast::Path, ty: Ty) -> Checked<(usize, &'a ast::Fields)> {
        let (own, variant, declared) = self.named_constructor(path)?;
        if self.is(own, Lang::SighashAllDigest) {
            let error = Problem::Digest.at(path.span, "a `SighashAllDigest` cannot be taken apart");
            return self.fail(error.label("matched here").hint("its bytes are its `.0`"));
        }
        self.equate(ty, own, path.span).map(|()| (variant, declared))
    }

    /// The position of each part among `count`, where `..` stands for any number of them.
    fn in_order(
        &mut self,
        parts: &'a [ast::Pattern],
        count: usize,
        span: Span,
    ) -> Checked<Vec<(usize, &'a ast::Pattern)>> {
        let rest = parts.iter().position(|part| matches!(part.kind, Form::Rest));
        let given = parts.len() - usize::from(rest.is_some());
        if given > count || given < count && rest.is_none() {
            let error =
                Problem::Pattern.at(span, format!("this pattern must have {}", counted(count, "part")));
            return self.fail(
                error.label(format!("it has {given}")).hint("write `_` for one part, or `..` for the rest"),
            );
        }
        let (first, last) = parts.split_at(rest.unwrap_or(given));
        Ok(first.iter().enumerate().chain((count + first.len() - given..).zip(last.iter().skip(1))).collect())
    }

    fn named_pattern(&mut self, named: Named<'a>, ty: Ty, span: Span) -> Checked<Later<'a, Pattern>> {
        match (self.constructor(&named), named) {
            (Some((own, variant, declared)), _) if declared.shape == Shape::Unit => {
                self.equate(ty, own, span).map(|()| record_pattern(ty, variant, vec![], span))
            }
            (_, named @ Named::Const(..)) => {
                let value = self.value(named, span)?;
                Ok(value_pattern(self.coerce(value, ty), ty, span))
            }
            (_, named) => Err(self.wrong_kind(&named, "a constant or a variant without fields", span)),
        }
    }

    fn range(
        &mut self,
        start: Option<&'a ast::Expr>,
        end: Option<&'a ast::Expr>,
        inclusive: bool,
        ty: Ty,
        span: Span,
    ) -> Checked<Later<'a, Pattern>> {
        let integer = self.table.fresh_integer();
        self.equate(ty, integer, span)?;
        let ends = [start, end].map(|end| end.map(|end| self.check(end, ty)));
        Ok(pattern(ty, span, move |checker| {
            let Kind::Int(int) = checker.table.kind(ty) else { return Err(Reported) };
            let [start, end] = ends.map(|end| end.map(|end| checker.range_end(end)).transpose());
            let (start, end, (least, most)) = (start?, end?, bounds(int));
            let is_open = end.is_some() && !inclusive;
            let (start, end) = (start.unwrap_or(least), end.unwrap_or(most));
            if rank(start, int) > rank(end, int) || is_open && start == end {
                let error = Problem::Pattern.at(span, "this range is empty").label("it matches nothing");
                return checker.fail(error.hint("write the lower end first"));
            }
            Ok(PatternKind::Range(start, end.wrapping_sub(u8::from(is_open).into())))
        }))
    }

    fn range_end(&mut self, end: Draft<'a>) -> Checked<U256> {
        let end = self.finish(end)?;
        if let ExprKind::Int(value) = end.kind {
            return Ok(value);
        }
        let error = Problem::Pattern.at(end.span, "a range in a pattern needs literals or constants");
        self.fail(error.label("not one").hint("test it in a guard instead"))
    }

    /// The pattern that matches just the value in `bytes`.
    fn exactly(&self, ty: TypeId, bytes: &[u8], span: Span) -> Pattern {
        let types = &self.module.types;
        let record = |variant, fields: Vec<(u32, TypeId)>| {
            let part = |(offset, field): (u32, TypeId)| self.exactly(field, &bytes[offset as usize..], span);
            PatternKind::Record { variant, fields: fields.into_iter().map(part).enumerate().collect() }
        };
        let kind = match &types[ty] {
            Type::Bool => PatternKind::Bool(bytes[0] != 0),
            Type::Int(int) => {
                let value = extended(&bytes[..int.bytes() as usize], *int);
                PatternKind::Range(value, value)
            }
            Type::Array { element, length } => {
                record(0, (0..*length).map(|at| (at * types.size(*element), *element)).collect())
            }
            Type::Enum { variants, .. } => {
                let variant =
                    variants.iter().position(|variant| bytes.starts_with(&variant.number.to_le_bytes()));
                variant.map_or(PatternKind::Any, |variant| record(variant, types.fields(ty, variant)))
            }
            _ => record(0, types.fields(ty, 0)),
        };
        Pattern { kind, ty, span }
    }
}

fn behind<'a>(reference: Ty, target: Later<'a, Pattern>, span: Span) -> Later<'a, Pattern> {
    pattern(reference, span, |checker| Ok(PatternKind::Deref(Box::new(target(checker)?))))
}

/// For a literal or a constant.
fn value_pattern<'a>(value: Draft<'a>, ty: Ty, span: Span) -> Later<'a, Pattern> {
    Box::new(move |checker| {
        let value = checker.finish(value)?;
        match checker.literal_bytes(&value) {
            Some(bytes) if checker.is_plain(ty, span)? => Ok(checker.exactly(value.ty, &bytes, span)),
            _ => {
                let error =
                    Problem::Pattern.at(span, format!("a `{}` cannot be matched by value", checker.show(ty)));
                checker.fail(
                    error
                        .label("its equality is not that of its bytes")
                        .hint("compare it with `==` in a guard"),
                )
            }
        }
    })
}
