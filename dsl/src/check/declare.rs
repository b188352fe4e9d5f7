//! Checks every declaration of the user's that needs no generic arguments, used or not.

use cellc_ir::Inline;

use super::Checker;
use super::error::Problem;
use super::instance::closure_type;
use super::items::{ConstDefId, Def, FnDefId, duplicates};
use super::ty::Kind;
use super::written::{Scope, own_generics};
use crate::syntax::ast::{AttributeKind, Bound, Generic, GenericKind, PatternKind};

/// What every type can do, or is asked to do only when a generic is used with it.
const BOUNDS: [&str; 8] = ["Integer", "Copy", "Clone", "Sized", "PartialEq", "Eq", "PartialOrd", "Ord"];

impl<'a> Checker<'a> {
    pub fn check_declarations(&mut self) {
        for id in self.items.adts.keys().filter(|&id| !self.items.is_library(id)).collect::<Vec<_>>() {
            let (generics, span) = (self.items.adts[id].generics, self.items.adts[id].name.span);
            self.check_generics(generics);
            if generics.is_empty() {
                let ty = self.table.make(Kind::Adt(id), &[]);
                _ = self.concrete(ty, span);
            }
        }
        let modules = self.items.modules.iter().filter(|module| !module.library);
        let aliases =
            modules.flat_map(|module| module.names.values()).filter_map(|binding| match binding.def {
                Def::Alias(module, alias) if alias.generics.is_empty() => Some((module, alias)),
                _ => None,
            });
        for (module, alias) in aliases.collect::<Vec<_>>() {
            self.written(&alias.ty, &Scope::of(module));
        }
        for id in self.items.constants.keys() {
            let def = &self.items.constants[id];
            if !self.in_library(def.ast.name.span) && def.home.generics().is_empty() {
                self.check_constant(id);
            }
        }
        for id in self.items.functions.keys() {
            if !self.in_library(self.items.functions[id].ast.name.span) {
                self.check_header(id);
            }
        }
    }

    pub fn check_constant(&mut self, id: ConstDefId) {
        let span = self.items.constants[id].ast.name.span;
        _ = self.constant(id, vec![], span).and_then(|value| self.finish(value));
    }

    fn check_header(&mut self, id: FnDefId) {
        let def = self.items.functions[id].clone();
        self.check_generics(def.home.generics());
        self.check_generics(&def.ast.generics);
        let names = def.ast.params.iter().filter_map(|param| match &param.pattern.kind {
            PatternKind::Name { name, .. } => Some(name),
            _ => None,
        });
        duplicates(names, &mut self.diagnostics);
        let never = def
            .attributes
            .iter()
            .find(|attribute| matches!(attribute.kind, AttributeKind::Inline(Inline::Never | Inline::Cold)));
        let closure = def.ast.params.iter().find(|param| closure_type(def.ast, param).is_some());
        if let Some((never, closure)) = never.zip(closure) {
            let error = Problem::Closure.at(never.span, "a function that takes a closure is always inlined");
            self.report(
                error
                    .label("this cannot be obeyed")
                    .also(closure.span, "the closure")
                    .hint("remove the attribute"),
            );
        }
        if def.home.generics().is_empty() && own_generics(&def.ast.generics).next().is_none() {
            _ = self.instance(id, vec![], def.ast.name.span);
        }
    }

    fn check_generics(&mut self, generics: &'a [Generic]) {
        let mut repeated = vec![];
        duplicates(generics.iter().map(|generic| &generic.name), &mut repeated);
        repeated.into_iter().for_each(|error| _ = self.report(error));
        for generic in generics {
            let GenericKind::Type { bounds } = &generic.kind else { continue };
            for bound in bounds {
                if let Bound::Named(path) = bound
                    && !BOUNDS.contains(&path.segments[0].name.name.as_str())
                {
                    let error =
                        Problem::Generics.at(path.span, "Cell has no traits").label("not a known bound");
                    self.report(
                        error.hint("remove it: a generic is checked with each type that it is used with"),
                    );
                }
            }
        }
    }
}
