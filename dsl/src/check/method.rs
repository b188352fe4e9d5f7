//! Methods, and the other members of a type.

use cellc_ir::Type;

use super::Checker;
use super::call::Callee;
use super::draft::Draft;
use super::error::{Checked, Problem, Reported, suggest};
use super::items::{Def, Head, Home, Lang, ModuleId};
use super::place::{HELD_CELL, HELD_VALUE};
use super::ty::{Kind, Ty};
use super::written::Scope;
use crate::source::Span;
use crate::syntax::ast::{self, Ident, Segment};
use crate::tree::{CellList, ExprKind, Intrinsic};

impl<'a> Checker<'a> {
    fn heads(&self, ty: Ty) -> Vec<Head> {
        match self.table.kind(ty) {
            Kind::Adt(id) if self.is(ty, Lang::Vec) => vec![Head::Adt(id), Head::Slice],
            Kind::Adt(id) => vec![Head::Adt(id)],
            Kind::Bool => vec![Head::Bool],
            Kind::Int(int) => vec![Head::Int(int), Head::AnyInteger],
            // A method that only single widths have makes an open literal a `u64`.
            Kind::Variable(_) => vec![Head::AnyInteger, Head::Int(cellc_ir::IntType::U64)],
            Kind::Array | Kind::Slice => vec![Head::Slice],
            _ => vec![],
        }
    }

    /// A function or a constant of `ty` that `from` may use, with the arguments of its `impl` block.
    pub fn member(&mut self, ty: Ty, name: &'a str, from: ModuleId) -> Option<(Def<'a>, Vec<Ty>)> {
        for head in self.heads(ty) {
            let this =
                if head == Head::Slice { self.table.make(Kind::Slice, &[self.table.inner(ty)]) } else { ty };
            for member in self.items.members.get(&(head, name)).cloned().unwrap_or_default() {
                let args = self.fresh_args(&member.block.generics);
                let home = Home { scope: Scope::of(member.module), block: Some(member.block) };
                let is_visible = member.binding.public || self.items.sees(from, member.module);
                if is_visible
                    && self.home_scope(&home, &args).this.is_some_and(|own| self.table.unify(own, this))
                {
                    return Some((member.binding.def, args));
                }
            }
        }
        None
    }

    /// `owners` are the types in which `name` was looked for.
    pub fn no_member(&mut self, owners: &[Ty], name: &'a Ident, what: &str) -> Reported {
        let (text, from) = (name.name.as_str(), self.body.scope.module);
        let mut names = vec![];
        for &ty in owners {
            let heads = self.heads(ty);
            names.extend(["len", "is_empty"].iter().filter(|_| self.is_sequence(ty)));
            for (&(_, other), members) in
                self.items.members.iter().filter(|((head, _), _)| heads.contains(head))
            {
                let first = members[0];
                match first.binding.public || self.items.sees(from, first.module) {
                    true => names.push(other),
                    false if other == text => {
                        return self.report(self.items.private(name, first.binding.span, first.module));
                    }
                    false => {}
                }
            }
            if let Kind::Adt(id) = self.table.kind(ty) {
                let adt = &self.items.adts[id];
                if self.items.modules[adt.module.0].incomplete {
                    return self.not_found(None);
                }
                names.extend(
                    adt.variants.iter().filter(|_| adt.is_enum).map(|variant| variant.name.name.as_str()),
                );
            }
        }
        let error = Problem::UnknownMethod
            .at(name.span, format!("`{}` has no {what} `{text}`", self.show(owners[0])));
        self.report(error.label("not found").hint(suggest(
            text,
            names,
            "check the name, and the type before it",
        )))
    }

    pub fn method_call(
        &mut self,
        receiver: &'a ast::Expr,
        method: &'a Segment,
        args: &'a [ast::Expr],
        expected: Option<Ty>,
        span: Span,
    ) -> Checked<Draft<'a>> {
        if let Some(call) = self.method_of_range(receiver, &method.name.name, args, span) {
            return call;
        }
        let receiver = self.infer(receiver);
        let mut receiver = self.dereferenced(receiver);
        self.known(receiver.ty, receiver.span).inspect_err(|_| self.check_anyway(args))?;
        let (name, scope) = (method.name.name.as_str(), self.body.scope.clone());
        if let ("get", [range @ ast::Expr { kind: ast::ExprKind::Range { .. }, .. }]) = (name, args)
            && self.is_sequence(receiver.ty)
        {
            return self.part_in_range(receiver, range, span);
        }
        let mut owners = vec![receiver.ty];
        if self.is(receiver.ty, Lang::Held) && !self.in_library(span) {
            owners = vec![self.table.inner(receiver.ty), self.lang(Lang::Cell, &[])];
            let of_data = self.member(owners[0], name, scope.module).is_some() || name == "clone";
            receiver = self.field(receiver, if of_data { HELD_VALUE } else { HELD_CELL });
        }
        let (def, mut generics) = match self.member(receiver.ty, name, scope.module) {
            Some((Def::Fn(def), generics)) if self.items.functions[def].ast.receiver.is_some() => {
                (def, generics)
            }
            Some((Def::Broken, _)) => return Err(Reported),
            Some(_) => {
                let error = Problem::UnknownMethod.at(method.name.span, format!("`{name}` is not a method"));
                let hint = format!("write `{}::{name}`", self.show(receiver.ty));
                return self.fail(error.label("it does not take `self`").hint(hint));
            }
            None => return self.built_in_method(receiver, method, args, &owners, span),
        };
        generics.extend(self.generic_args(&self.items.functions[def].ast.generics, method, &scope)?);
        let which = match name {
            _ if self.in_library(span) => None,
            "outputs" if self.is(receiver.ty, Lang::Transaction) => Some(CellList::Outputs),
            "outputs" if self.is(receiver.ty, Lang::Group) => Some(CellList::GroupOutputs),
            "inputs" if self.is(receiver.ty, Lang::Group) => Some(CellList::GroupInputs),
            _ => None,
        };
        let callee = Callee { def, generics };
        let receiver = self.as_receiver(receiver, &callee);
        let call = self.call_written(callee, Some(receiver), args, expected, span)?;
        Ok(match (which, call.ty) {
            (Some(which), ty) => call.wrapped(ty, move |list| ExprKind::Cells { which, list }),
            (None, _) => call,
        })
    }

    fn as_receiver(&mut self, place: Draft<'a>, callee: &Callee) -> Draft<'a> {
        let def = &self.items.functions[callee.def];
        let is_of_slice =
            def.home.block.is_some_and(|block| matches!(block.ty.kind, ast::TypeKind::Slice(_)));
        match def.ast.receiver {
            Some(ast::Receiver { by_ref: true, mutable, .. }) if is_of_slice => self.as_slice(place, mutable),
            Some(ast::Receiver { by_ref: true, mutable, .. }) => self.borrow(place, mutable),
            _ => place,
        }
    }

    /// A method that the compiler calls, whether or not it is public.
    pub fn library_method(&mut self, ty: Ty, name: &'static str) -> Checked<Callee> {
        match self.member(ty, name, self.items.std["derive"]) {
            Some((Def::Fn(def), generics)) => Ok(Callee { def, generics }),
            _ => unreachable!("the library has no method `{name}` for `{}`", self.show(ty)),
        }
    }

    pub fn call_method(
        &mut self,
        receiver: Draft<'a>,
        name: &'static str,
        args: Vec<Draft<'a>>,
        span: Span,
    ) -> Checked<Draft<'a>> {
        let callee = self.library_method(receiver.ty, name)?;
        Ok(self.call_on(receiver, callee, args, span))
    }

    pub fn call_on(
        &mut self,
        receiver: Draft<'a>,
        callee: Callee,
        args: Vec<Draft<'a>>,
        span: Span,
    ) -> Draft<'a> {
        let receiver = self.as_receiver(receiver, &callee);
        self.call_drafted(callee, std::iter::once(receiver).chain(args).collect(), span)
    }

    fn built_in_method(
        &mut self,
        receiver: Draft<'a>,
        method: &'a Segment,
        args: &'a [ast::Expr],
        owners: &[Ty],
        span: Span,
    ) -> Checked<Draft<'a>> {
        let (draft, generics) = match method.name.name.as_str() {
            name @ ("len" | "is_empty") if self.is_sequence(receiver.ty) => {
                let elements = self.as_slice(receiver, false);
                (self.call_library("lifted", name, &[], vec![elements], span)?, 0)
            }
            "expect" if self.is(receiver.ty, Lang::Option) && args.len() == 1 => {
                let code = self.reason(args.first())?;
                return Ok(self.or_else(
                    receiver,
                    Draft::ready(Ty::NEVER, span, ExprKind::Reject { code }),
                    span,
                ));
            }
            "clone" => (receiver.after(vec![]), 0),
            "truncate" if self.table.is_integer(receiver.ty) => (self.truncate(receiver, method, span)?, 1),
            _ => {
                let reported = self.no_member(owners, &method.name, "method");
                self.check_anyway(args);
                return Err(reported);
            }
        };
        if method.args.len() > generics {
            self.generic_args(&[], method, &self.body.scope.clone())?;
        }
        self.arguments(args, &[], span).map(|_| draft)
    }

    fn truncate(&mut self, value: Draft<'a>, method: &'a Segment, span: Span) -> Checked<Draft<'a>> {
        let to = self.table.fresh_integer();
        if let Some(ast::GenericArg::Type(written)) = method.args.first() {
            let given = self.annotation(written);
            self.equate(to, given, written.span)?;
        }
        Ok(Draft::new(to, span, move |checker, want| {
            let value = checker.finish(value)?;
            match (&checker.module.types[value.ty], &checker.module.types[want.ty]) {
                (Type::Int(from), Type::Int(to)) if to.bits > from.bits => {
                    let error = Problem::Cast.at(span, format!("`truncate` cannot widen `{from}` to `{to}`"));
                    let hint = format!("write `as {to}`");
                    checker.fail(error.label("it keeps the low bits").hint(hint))
                }
                _ => Ok(ExprKind::Intrinsic { intrinsic: Intrinsic::Wrap, args: vec![value] }),
            }
        }))
    }
}
