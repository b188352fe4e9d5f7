//! Locks and actions, and the made-up function that picks one and fills its parameters.

use cellc_ir::{Failure, TAG_BYTES};

use super::Checker;
use super::draft::Draft;
use super::encoding::{Position, Row, Sizes, Slices};
use super::error::{Checked, Problem, Reported};
use super::instance::Parameter;
use super::items::{FnDefId, Lang, ROOT};
use super::shape::{GROUP_INPUT, GROUP_OUTPUT, GroupShape};
use super::ty::{Kind, Ty};
use super::written::Scope;
use crate::source::Span;
use crate::syntax::ast::{self, AttributeKind, FunctionKind, ParamSource, PatternKind};
use crate::tree::{Count, Entry, FnId, LocalId, Origin, ScriptKind};

/// Where an entry's parameter comes from.
#[derive(Clone, Copy)]
pub enum Supply {
    /// The args or the witness field.
    Bytes {
        source: ParamSource,
        ty: Ty,
        position: Position,
    },
    Cells {
        source: u64,
        resource: Ty,
        count: Count,
        position: u64,
    },
}

pub struct Plan {
    pub def: FnDefId,
    pub kind: FunctionKind,
    pub span: Span,
    pub params: Vec<(Supply, Span)>,
    pub shape: GroupShape,
    pub tag: Option<u32>,
    pub args: Row,
    pub witness: Row,
}

impl<'a> Checker<'a> {
    /// The type that a parameter has in the entry's body.
    pub fn entry_parameter(&mut self, source: ParamSource, written: &'a ast::Type, scope: &Scope<'a>) -> Ty {
        let ty = self.written(written, scope);
        if let ParamSource::Args | ParamSource::Witness = source {
            return ty;
        }
        let holder = match self.table.kind(ty) {
            Kind::Slice => Some(Lang::List),
            _ => Some(Lang::Option).filter(|&option| self.is(ty, option)),
        };
        let resource = holder.map_or(ty, |_| self.table.inner(ty));
        match self.table.kind(resource) {
            _ if self.is_resource(resource) => {}
            Kind::Error => return Ty::ERROR,
            _ => {
                let error = Problem::EntryParameter
                    .at(written.span, format!("`{}` is not a resource", self.show(resource)));
                let hint = "an `input` or an `output` is a `resource` or a `table` `T`, an `Option<T>` or a list `[T]`";
                self.report(error.label("a cell's data is decoded as this").hint(hint));
                return Ty::ERROR;
            }
        }
        let held = self.lang(Lang::Held, &[resource]);
        holder.map_or(held, |holder| self.lang(holder, &[held]))
    }

    pub fn check_used(&mut self, entry: &ast::Function, params: &[LocalId]) {
        for (param, &local) in entry.params.iter().zip(params) {
            let local = &self.body.locals[local];
            // An output is held to the stricter rule that it is described.
            if !self.body.failed
                && !local.used
                && !local.name.starts_with('_')
                && param.source != Some(ParamSource::Output)
            {
                let error =
                    Problem::UnusedParameter.at(local.span, format!("`{}` is never used", local.name));
                let hint = format!("check it, or call it `_{}` to accept any value", local.name);
                self.diagnostics.push(error.label("so nothing constrains it").hint(hint));
            }
        }
    }

    pub fn only_in_entry(&mut self, word: &str, span: Span) -> Checked<()> {
        if self.body.in_entry {
            return Ok(());
        }
        let error =
            Problem::OutsideEntry.at(span, format!("`{word}` belongs directly in a `lock` or an `action`"));
        self.fail(
            error.label("not in a function or a closure").hint("return a value, and let the entry act on it"),
        )
    }

    pub fn script(&mut self, root: Span) -> Checked<(ScriptKind, FnId, Vec<Entry>)> {
        let defs = self.entry_defs(root)?;
        let plans: Vec<_> = defs.into_iter().map(|def| self.plan(def)).collect();
        let plans = plans.into_iter().collect::<Checked<Vec<_>>>()?;
        let kind = if plans[0].kind == FunctionKind::Lock { ScriptKind::Lock } else { ScriptKind::Type };
        if kind == ScriptKind::Type {
            self.check_overlaps(&plans);
            self.check_resources(&plans)?;
        }
        let main = self.declare_function("main".into(), plans[0].span, Origin::Dispatch, None)?;
        self.define(main, Scope::of(self.items.std["entry"]), |checker| {
            checker.body.result = Some(Ty::UNIT);
            Ok((
                vec![],
                if kind == ScriptKind::Lock {
                    checker.enter(&plans[0], None)?
                } else {
                    checker.pick(&plans)?
                },
            ))
        })?;
        self.settle(main)?;
        Ok((kind, main, plans.iter().map(|plan| self.entry(plan)).collect::<Checked<_>>()?))
    }

    /// The shape alone picks an action without a tag. The witness is read only if none of those matches.
    fn pick(&mut self, plans: &[Plan]) -> Checked<Draft<'a>> {
        let (tagged, plain): (Vec<_>, Vec<_>) = plans.iter().partition(|plan| plan.tag.is_some());
        let mut body = Draft::rejection(Failure::Shape, plans[0].span);
        if let Some(span) = tagged.first().map(|plan| plan.span) {
            let mut statements = vec![];
            let field = self.witness_field(&tagged, span)?;
            let field = self.keep("bytes", field, &mut statements);
            for plan in tagged.iter().rev() {
                let tag = Draft::number(Ty::U32, plan.tag.unwrap_or_default().into(), plan.span);
                let args = vec![self.local(field, plan.span), tag];
                let has_tag = self.call_library("entry", "has_tag", &[], args, plan.span)?;
                let matches = has_tag.and(self.has_shape(plan.shape, plan.span)?);
                body = matches.choice(self.enter(plan, Some(field))?, Some(body), Ty::UNIT, plan.span);
            }
            body = body.after(statements);
        }
        for plan in plain.iter().rev() {
            let call = self.enter(plan, None)?;
            body = self.has_shape(plan.shape, plan.span)?.choice(call, Some(body), Ty::UNIT, plan.span);
        }
        Ok(body)
    }

    fn entry_defs(&mut self, root: Span) -> Checked<Vec<FnDefId>> {
        let functions = self.items.functions.iter().filter(|(_, def)| def.ast.kind != FunctionKind::Fn);
        let entries: Vec<_> = functions.map(|(id, def)| (id, def.ast, def.home.scope.module)).collect();
        let Some(&(_, first, _)) = entries.first() else {
            let error = Problem::Entries.at(root.last_byte(), "this file has no `lock` and no `action`");
            let error =
                error.label("so it is not a script").hint("add one, as in `lock main() { require …; }`");
            return Err(self.not_found(self.diagnostics.is_empty().then(|| error.into())));
        };
        for (position, &(_, entry, module)) in entries.iter().enumerate() {
            if module != ROOT {
                let error =
                    Problem::Entries.at(entry.name.span, "an entry must be in the file that is compiled");
                return self.fail(
                    error
                        .label("this one is in a module")
                        .hint("make it a `pub fn`, and call it from an entry"),
                );
            }
            if position > 0 && [first.kind, entry.kind].contains(&FunctionKind::Lock) {
                let error = Problem::Entries.at(entry.name.span, "a file is one `lock`, or `action`s alone");
                let error = error.label("a second entry").also(first.name.span, "the first");
                return self.fail(error.hint("move it to a file of its own"));
            }
        }
        Ok(entries.into_iter().map(|(id, ..)| id).collect())
    }

    fn plan(&mut self, def: FnDefId) -> Checked<Plan> {
        let (entry, attributes) = (self.items.functions[def].ast, self.items.functions[def].attributes);
        let tag = attributes.iter().find_map(|attribute| match attribute.kind {
            AttributeKind::Tag(tag) => Some(tag),
            _ => None,
        });
        let (kind, span, shape) = (entry.kind, entry.name.span, GroupShape::default());
        let witness = Row::after(tag.map_or(0, |_| TAG_BYTES.into()));
        let mut plan = Plan { def, kind, span, params: vec![], shape, tag, args: Row::default(), witness };
        for (param, ty) in entry.params.iter().zip(self.signature(def, &[]).params) {
            let (Some(source), Parameter::Value(ty)) = (param.source, ty) else { return Err(Reported) };
            let supply = match source {
                ParamSource::Args | ParamSource::Witness => {
                    let row = if source == ParamSource::Args { &mut plan.args } else { &mut plan.witness };
                    let position = self.add_to_row(row, ty, param.ty.span, param.ty.span)?;
                    Supply::Bytes { source, ty, position }
                }
                _ => self.plan_cells(&mut plan, param, ty)?,
            };
            plan.params.push((supply, param.span));
        }
        Ok(plan)
    }

    fn plan_cells(&mut self, plan: &mut Plan, param: &ast::Param, ty: Ty) -> Checked<Supply> {
        let refuse = |message: &str, label: &str, hint: &str| {
            Problem::EntryParameter.at(param.span, message).label(label).hint(hint)
        };
        if plan.kind == FunctionKind::Lock {
            return self.fail(refuse(
                "a lock has no `input` or `output`",
                "only an action has",
                "loop over `group.inputs()`",
            ));
        }
        if !matches!(param.pattern.kind, PatternKind::Name { mutable: false, by_ref: false, .. }) {
            return self.fail(refuse(
                "a cell needs a plain name",
                "no pattern or `mut` here",
                "copy its fields in the body",
            ));
        }
        self.known(ty, param.span)?;
        let (count, held) = match () {
            _ if self.is(ty, Lang::List) => (Count::List, self.table.inner(ty)),
            _ if self.is(ty, Lang::Option) => (Count::Optional, self.table.inner(ty)),
            _ => (Count::One, ty),
        };
        let resource = self.table.inner(held);
        self.encoding(resource, Slices::Rest, param.ty.span)?;
        let (source, side) = match param.source {
            Some(ParamSource::Input) => (GROUP_INPUT, &mut plan.shape.inputs),
            _ => (GROUP_OUTPUT, &mut plan.shape.outputs),
        };
        let Some(position) = side.take(count) else {
            let hint = "name single cells first, then `Option`s, then at most one list";
            return self.fail(refuse(
                "it is unclear which cell this is",
                "an earlier parameter may take it",
                hint,
            ));
        };
        Ok(Supply::Cells { source, resource, count, position })
    }

    /// A cell is known by its type script alone, so only its size can tell which resource it holds.
    fn check_resources(&mut self, plans: &[Plan]) -> Checked<()> {
        let mut seen: Vec<(Ty, Vec<Sizes>, Span)> = vec![];
        for &(supply, span) in plans.iter().flat_map(|plan| &plan.params) {
            let Supply::Cells { resource, .. } = supply else { continue };
            if seen.iter().any(|&(other, ..)| other == resource) {
                continue;
            }
            let encoding = self.encoding(resource, Slices::Rest, span)?;
            let sizes = match encoding.fixed() {
                Some(size) if self.is_open(resource) => vec![size..=u64::MAX],
                _ => encoding.sizes(),
            };
            let shared = |a: &Sizes, b: &Sizes| {
                Some(*a.start().max(b.start())).filter(|it| it <= a.end().min(b.end()))
            };
            let clash = seen.iter().find_map(|(other, own, at)| {
                Some((*other, own.iter().find_map(|a| sizes.iter().find_map(|b| shared(a, b)))?, *at))
            });
            if let Some((other, size, at)) = clash {
                let message = format!("a `{}` could pose as a `{}`", self.show(resource), self.show(other));
                let error = Problem::AmbiguousResources.at(span, message);
                let error =
                    error.label(format!("its data can be {size} bytes")).also(at, "and so can this one's");
                self.report(error.hint("make them variants of one `resource enum`"));
            }
            seen.push((resource, sizes, span));
        }
        Ok(())
    }

    fn entry(&mut self, plan: &Plan) -> Checked<Entry> {
        let function = self.instance(plan.def, vec![], plan.span)?;
        let params = plan.params.iter().zip(&self.module.functions[function].params);
        let witness = params.clone().filter_map(|(&(supply, _), &local)| {
            matches!(supply, Supply::Bytes { source: ParamSource::Witness, .. }).then_some(local)
        });
        let outputs = params.filter_map(|(&(supply, _), &local)| match supply {
            Supply::Cells { source: GROUP_OUTPUT, count, .. } => Some((local, count)),
            _ => None,
        });
        let attributes = self.items.functions[plan.def].attributes;
        let shared_outputs =
            attributes.iter().any(|attribute| matches!(attribute.kind, AttributeKind::AllowSharedOutputs));
        Ok(Entry { function, outputs: outputs.collect(), witness: witness.collect(), shared_outputs })
    }
}
