//! The state of the function that is being checked.

use std::rc::Rc;

use cellc_ir::Inline;
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use super::draft::{Draft, Later, binding};
use super::error::{Checked, Problem, Reported};
use super::loops::LoopFrame;
use super::ty::Ty;
use super::written::Scope;
use super::{Checker, deeper};
use crate::source::Span;
use crate::tree::{ExprKind, FnId, Local, LocalId, Origin, Statement};

pub struct Variable {
    pub name: String,
    pub ty: Ty,
    pub mutable: bool,
    pub span: Span,
    pub used: bool,
}

#[derive(Clone)]
pub struct ClosureType {
    pub params: Rc<[Ty]>,
    pub result: Ty,
}

#[derive(Clone, Copy)]
pub enum Name {
    Local(LocalId),
    Closure(u32),
}

pub struct Body<'a> {
    pub scope: Scope<'a>,
    pub function: Option<FnId>,
    pub failed: bool,
    pub locals: PrimaryMap<LocalId, Variable>,
    pub closures: Vec<ClosureType>,
    /// What a `return` here gives. A constant has none.
    pub result: Option<Ty>,
    pub loops: Vec<LoopFrame<'a>>,
    pub loop_count: u32,
    /// Directly in a `lock` or an `action`, outside any closure.
    pub in_entry: bool,
    /// Counts what may change a variable, so that an expression can be seen to change none.
    pub writes: u32,
    pub calls: Vec<(FnId, Span)>,
    names: FxHashMap<&'a str, Name>,
    /// Each name that was declared, with what it hides.
    hidden: Vec<(&'a str, Option<Name>)>,
    first_variable: usize,
}

impl<'a> Body<'a> {
    pub fn new(scope: Scope<'a>, function: Option<FnId>, first_variable: usize) -> Self {
        Self {
            scope: Scope { infers: true, ..scope },
            function,
            failed: false,
            locals: PrimaryMap::new(),
            closures: vec![],
            result: None,
            loops: vec![],
            loop_count: 0,
            in_entry: false,
            writes: 0,
            calls: vec![],
            names: FxHashMap::default(),
            hidden: vec![],
            first_variable,
        }
    }

    pub fn name(&self, name: &str) -> Option<Name> {
        self.names.get(name).copied()
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.names.keys().copied()
    }

    pub fn declare(&mut self, name: &'a str, meaning: Name) {
        self.hidden.push((name, self.names.insert(name, meaning)));
    }

    /// A local that no name refers to yet.
    pub fn local(&mut self, name: &str, ty: Ty, mutable: bool, span: Span) -> LocalId {
        self.locals.push(Variable { name: name.into(), ty, mutable, span, used: false })
    }
}

impl<'a> Checker<'a> {
    /// The names that `inside` declares end with it.
    pub fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let (names, constants) = (self.body.hidden.len(), self.body.scope.constants.len());
        let result = inside(self);
        for (name, before) in self.body.hidden.drain(names..).rev() {
            match before {
                Some(before) => self.body.names.insert(name, before),
                None => self.body.names.remove(name),
            };
        }
        self.body.scope.constants.truncate(constants);
        result
    }

    pub fn local(&mut self, id: LocalId, span: Span) -> Draft<'a> {
        let local = &mut self.body.locals[id];
        local.used = true;
        Draft::new(local.ty, span, move |checker, want| {
            let Variable { name, mutable, span: declared, .. } = &checker.body.locals[id];
            if want.write && !mutable {
                let error = Problem::Immutable.at(span, format!("cannot change `{name}`"));
                let error = error.label("changed here").also(*declared, "declared without `mut`");
                return checker.fail(error.hint(format!("declare it as `mut {name}`")));
            }
            Ok(ExprKind::Local(id))
        })
    }

    /// Puts a value in a new local, so that it is evaluated once.
    pub fn keep(&mut self, name: &str, value: Draft<'a>, into: &mut Vec<Later<'a, Statement>>) -> LocalId {
        let local = self.body.local(name, value.ty, false, value.span);
        let pattern = binding(local, value.ty, value.span);
        into.push(value.bound_to(pattern, None));
        local
    }

    /// Sets the current body aside and fills `function` with what `check` gives: its parameters and
    /// its body. Gives the body's type.
    pub fn define(
        &mut self,
        function: FnId,
        scope: Scope<'a>,
        check: impl FnOnce(&mut Self) -> Checked<(Vec<LocalId>, Draft<'a>)>,
    ) -> Checked<Ty> {
        let body = Body::new(scope, Some(function), self.table.variable_count());
        let outer = std::mem::replace(&mut self.body, body);
        self.instances.start(function);
        let result = deeper(|| check(self).and_then(|(params, body)| self.complete(function, params, body)));
        let body = std::mem::replace(&mut self.body, outer);
        self.instances.end(function, result.is_ok().then_some(body.calls));
        result
    }

    fn complete(&mut self, id: FnId, params: Vec<LocalId>, body: Draft<'a>) -> Checked<Ty> {
        if self.body.failed {
            return Err(Reported);
        }
        self.table.default_integers(self.body.first_variable);
        // A local is the best place to ask for a type.
        self.concrete_locals()?;
        let ty = self.table.resolve(self.body.result.unwrap_or(body.ty));
        let result = self.concrete(ty, body.span)?;
        let body = self.finish(body)?;
        let locals = self.concrete_locals()?;
        if self.body.failed {
            return Err(Reported);
        }
        let function = &mut self.module.functions[id];
        (function.params, function.locals, function.body, function.result) = (params, locals, body, result);
        function.closures = self.body.closures.len() as u32;
        // A view that comes from no parameter is loaded, and must last in the caller's frame.
        let is_view = |ty| self.module.types.class(ty) == cellc_ir::Class::View;
        let is_lent_any = function.params.iter().any(|&param| is_view(function.locals[param].ty));
        let loads = function.origin == Origin::Library && is_view(result) && !is_lent_any;
        if function.closures > 0 || loads {
            function.inline = Inline::Always;
        }
        Ok(ty)
    }

    fn concrete_locals(&mut self) -> Checked<PrimaryMap<LocalId, Local>> {
        let ids = self.body.locals.keys();
        let concrete = |id| {
            let Variable { ref name, ty, mutable, span, .. } = self.body.locals[id];
            Ok(Local { name: name.clone(), ty: self.concrete(ty, span)?, mutable, span })
        };
        ids.map(concrete).collect()
    }
}
