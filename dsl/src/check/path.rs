//! What a path names.

use super::Checker;
use super::body::Name;
use super::error::{Checked, Problem, Reported};
use super::imports::NotFound;
use super::items::{ConstDefId, Def, FnDefId};
use super::ty::{Kind, Ty};
use super::written::Scope;
use crate::source::Span;
use crate::syntax::ast::{self, GenericKind, Segment};
use crate::tree::LocalId;

/// How deeply type aliases may name each other.
const MAX_ALIAS_DEPTH: usize = 64;

pub enum Named<'a> {
    Local(LocalId),
    Closure(u32),
    Module(Def<'a>),
    Type(Ty),
    /// A const generic: its type, and its value.
    Number(&'a ast::Type, Ty),
    Variant(Ty, usize),
    /// With the arguments of its `impl` block, then its own.
    Fn(FnDefId, Vec<Ty>),
    Const(ConstDefId, Vec<Ty>),
    Handle(Ty),
}

impl<'a> Checker<'a> {
    /// A path in an expression, which may name a local.
    pub fn named_value(&mut self, path: &'a ast::Path) -> Checked<Named<'a>> {
        match (path.segments.as_slice(), self.body.name(&path.segments[0].name.name)) {
            ([only], Some(name)) => {
                self.generic_args(&[], only, &Scope::of(self.body.scope.module))?;
                Ok(match name {
                    Name::Local(local) => Named::Local(local),
                    Name::Closure(closure) => Named::Closure(closure),
                })
            }
            _ => self.named(path, &self.body.scope.clone()),
        }
    }

    pub fn named(&mut self, path: &'a ast::Path, scope: &Scope<'a>) -> Checked<Named<'a>> {
        let mut named = self.first_named(&path.segments[0], scope)?;
        for segment in &path.segments[1..] {
            named = match named {
                Named::Module(module) => {
                    let def = self.items.step(scope.module, module, &segment.name);
                    let def = def.map_err(|error| self.not_found(error))?;
                    self.instantiated(def, segment, scope)?
                }
                Named::Type(ty) => self.associated(ty, segment, scope)?,
                other => return Err(self.wrong_kind(&other, "a module or a type", path.span)),
            };
        }
        Ok(named)
    }

    fn first_named(&mut self, segment: &'a Segment, scope: &Scope<'a>) -> Checked<Named<'a>> {
        let name = segment.name.name.as_str();
        if let Some(&(_, id)) = scope.constants.iter().rfind(|&&(own, _)| own == name) {
            return Ok(Named::Const(id, vec![]));
        }
        let generic = scope.generics.iter().rfind(|(generic, _)| generic.name.name == name);
        let named = match (generic, scope.this) {
            (Some(&(generic, arg)), _) => match &generic.kind {
                GenericKind::Const(ty) => Named::Number(ty, arg),
                GenericKind::Type { .. } => Named::Type(arg),
            },
            (_, Some(this)) if name == "Self" => Named::Type(this),
            _ => {
                let Some(def) = self.items.lookup(scope.module, name) else {
                    let generics = scope.generics.iter().map(|(generic, _)| generic.name.name.as_str());
                    let nearby = self.body.names().chain(scope.constants.iter().map(|&(name, _)| name));
                    let error = self.items.unknown(scope.module, &segment.name, nearby.chain(generics));
                    return Err(self.not_found(error));
                };
                return self.instantiated(def, segment, scope);
            }
        };
        self.generic_args(&[], segment, scope).map(|_| named)
    }

    fn instantiated(&mut self, def: Def<'a>, segment: &'a Segment, scope: &Scope<'a>) -> Checked<Named<'a>> {
        let generics = match def {
            Def::Adt(id) | Def::Variant(id, _) => self.items.adts[id].generics,
            Def::Alias(_, alias) => &alias.generics,
            Def::Fn(id) => &self.items.functions[id].ast.generics,
            Def::Broken => return Err(self.not_found(None)),
            _ => &[],
        };
        let args = self.generic_args(generics, segment, scope)?;
        Ok(match def {
            Def::Std | Def::Module(_) | Def::Broken => Named::Module(def),
            Def::Adt(id) => Named::Type(self.table.make(Kind::Adt(id), &args)),
            Def::Variant(id, position) => Named::Variant(self.table.make(Kind::Adt(id), &args), position),
            Def::Handle(id) => Named::Handle(self.table.make(Kind::Adt(id), &[])),
            Def::Fn(id) => Named::Fn(id, args),
            Def::Const(id) => Named::Const(id, args),
            Def::Bool => Named::Type(Ty::BOOL),
            Def::Int(int) => Named::Type(self.table.make(Kind::Int(int), &[])),
            Def::Alias(module, alias) => {
                Named::Type(self.alias(alias, Scope::of(module).with(generics, &args))?)
            }
        })
    }

    fn alias(&mut self, alias: &'a ast::Alias, scope: Scope<'a>) -> Checked<Ty> {
        let key = (alias.name.span, scope.generics.iter().map(|&(_, arg)| arg).collect::<Vec<_>>());
        if let Some(&known) = self.layouts.aliases.get(&key) {
            return Ok(known);
        }
        if self.layouts.open_aliases.contains(&key.0) || self.layouts.open_aliases.len() > MAX_ALIAS_DEPTH {
            let error =
                Problem::RecursiveType.at(key.0, format!("`{}` never comes to a type", alias.name.name));
            let label = format!("it names itself, or more than {MAX_ALIAS_DEPTH} aliases in a row");
            return self.fail(error.label(label).hint("write the type out"));
        }
        self.layouts.open_aliases.push(key.0);
        let ty = self.written(&alias.ty, &scope);
        self.layouts.open_aliases.pop();
        self.layouts.aliases.insert(key, ty);
        Ok(ty)
    }

    /// `Type::name`
    pub fn associated(&mut self, ty: Ty, segment: &'a Segment, scope: &Scope<'a>) -> Checked<Named<'a>> {
        let name = &segment.name;
        if let Kind::Adt(id) = self.known(ty, name.span)?
            && let Some(&position) = self.items.variants.get(&(id, name.name.as_str()))
        {
            self.generic_args(&[], segment, scope)?;
            return Ok(Named::Variant(ty, position));
        }
        match self.member(ty, &name.name, scope.module) {
            Some((Def::Fn(id), mut args)) => {
                args.extend(self.generic_args(&self.items.functions[id].ast.generics, segment, scope)?);
                Ok(Named::Fn(id, args))
            }
            Some((Def::Const(id), args)) => {
                self.generic_args(&[], segment, scope).map(|_| Named::Const(id, args))
            }
            Some(_) => Err(self.not_found(None)),
            None => Err(self.no_member(&[ty], name, "item")),
        }
    }

    pub fn not_found(&mut self, error: NotFound) -> Reported {
        self.body.failed = true;
        error.map_or(Reported, |error| self.report(*error))
    }

    pub fn wrong_kind(&mut self, found: &Named, expected: &str, span: Span) -> Reported {
        let (what, hint) = match found {
            Named::Local(_) => ("a variable", "check the name"),
            Named::Closure(_) => ("a closure", "a closure can only be called, or passed on as an argument"),
            Named::Module(_) => ("a module", "name something inside it, with `::`"),
            Named::Type(_) => {
                ("a type", "a value of it is written with its fields or as one of its variants")
            }
            Named::Number(..) | Named::Const(..) | Named::Handle(_) => ("a constant", "check the name"),
            Named::Variant(..) => ("a variant", "write it as it is declared, with its fields"),
            Named::Fn(..) => ("a function", "a function is not a value: call it"),
        };
        let error = Problem::WrongKind.at(span, format!("expected {expected}, found {what}"));
        self.report(error.label(format!("not {expected}")).hint(hint))
    }
}
