//! Reads declarations.

use std::sync::OnceLock;

use cellc_ir::Inline;

use super::ast::{
    Alias, Attribute, AttributeKind, Body, Const, Enum, Field, Fields, Flavour, Function, FunctionKind,
    Ident, Impl, Import, Item, ItemKind, Param, ParamSource, Receiver, Shape, Struct, Variant,
};
use super::grammar::{Pair, Parsed, Parts, Reader, Rule};
use super::{SyntaxError, literal};
use crate::diagnostic::Diagnostic;
use crate::source::Span;

/// What an item is written in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Context {
    File,
    Impl,
}

impl Reader {
    /// `body` is the braces of a function, an `impl` or a test. An `impl` is left without its items.
    pub fn item(&mut self, mut parts: Parts, body: Span, context: Context) -> Parsed<Item> {
        let attributes: Vec<_> = parts.many(Rule::attribute).collect();
        let public = parts.has(Rule::public);
        let form = Parts::of(parts.one()).one();
        let (rule, span) = (form.as_rule(), self.span(&form));
        let mut parts = Parts::of(form);
        let is_member =
            matches!(rule, Rule::function | Rule::constant) && parts.peek() != Some(Rule::entry_word);
        if context == Context::Impl && !is_member {
            return Err(misplaced("an `impl` holds only functions and constants", span));
        }
        let kind = match rule {
            Rule::function => ItemKind::Function(self.function(parts, body, context)?),
            Rule::constant => ItemKind::Const(self.constant(parts)?),
            Rule::structure => ItemKind::Struct(self.structure(parts)?),
            Rule::enumeration => ItemKind::Enum(self.enumeration(parts)?),
            Rule::import => {
                let mut imports = vec![];
                self.import_tree(parts.one(), vec![], &mut imports)?;
                ItemKind::Use(imports)
            }
            Rule::implementation => {
                let mut generics = self.generics(&mut parts)?;
                let ty = self.ty(parts.one())?;
                self.where_clause(&mut parts, &mut generics)?;
                ItemKind::Impl(Impl { generics, ty, items: vec![] })
            }
            Rule::alias => ItemKind::Alias(Alias {
                name: self.ident(parts.one()),
                generics: self.generics(&mut parts)?,
                ty: self.ty(parts.one())?,
            }),
            _ => {
                let name = parts.one();
                ItemKind::Test { name: literal::string(name.as_str(), self.span(&name))?, body }
            }
        };
        Ok(Item { attributes: self.attributes(attributes, &kind)?, public, kind, span })
    }

    fn attributes(&self, pairs: Vec<Pair>, item: &ItemKind) -> Parsed<Vec<Attribute>> {
        let function = if let ItemKind::Function(function) = item { Some(function.kind) } else { None };
        let mut attributes: Vec<Attribute> = vec![];
        for pair in pairs {
            let span = self.span(&pair);
            let kind = self.attribute(pair)?;
            let (fits, place) = match kind {
                AttributeKind::Inline(_) => (function == Some(FunctionKind::Fn), "a `fn`"),
                AttributeKind::Tag(_) => (function == Some(FunctionKind::Action), "an `action`"),
                AttributeKind::AllowSharedOutputs => (function == Some(FunctionKind::Lock), "a `lock`"),
                AttributeKind::Word => (matches!(item, ItemKind::Struct(_)), "a struct"),
                AttributeKind::Derive(_) => {
                    (matches!(item, ItemKind::Struct(_) | ItemKind::Enum(_)), "a struct or an enum")
                }
            };
            if !fits {
                return Err(bad_attribute(format!("this attribute belongs on {place}"), span));
            }
            // Each kind of function takes one kind of attribute, so a second would contradict the first.
            if let Some(first) = attributes.first().filter(|_| function.is_some()) {
                return Err(
                    bad_attribute("this attribute is given twice", span).also(first.span, "first here")
                );
            }
            attributes.push(Attribute { kind, span });
        }
        Ok(attributes)
    }

    fn attribute(&self, pair: Pair) -> Parsed<AttributeKind> {
        let span = self.span(&pair);
        let mut parts = Parts::of(pair);
        let name = parts.one().as_str();
        let list = parts.optional(Rule::attribute_names).into_iter().flat_map(Parts::of);
        let names: Vec<_> = list.map(|name| self.ident(name)).collect();
        let words: Vec<_> = names.iter().map(|name| name.name.as_str()).collect();
        Ok(match (name, &words[..], parts.next()) {
            ("inline", [], None) => AttributeKind::Inline(Inline::ByCost),
            ("inline", ["always"], None) => AttributeKind::Inline(Inline::Always),
            ("inline", ["never"], None) => AttributeKind::Inline(Inline::Never),
            ("cold", [], None) => AttributeKind::Inline(Inline::Cold),
            ("allow", ["shared_outputs"], None) => AttributeKind::AllowSharedOutputs,
            ("word", [], None) => AttributeKind::Word,
            ("derive", _, None) => AttributeKind::Derive(names),
            ("tag", _, Some(number)) => {
                let (value, _) = literal::number(number.as_str(), self.span(&number))?;
                AttributeKind::Tag(
                    value.try_into().map_err(|_| bad_attribute("a tag must fit in a `u32`", span))?,
                )
            }
            ("unroll", ..) => return Err(bad_attribute("this attribute belongs on a loop", span)),
            _ => {
                return Err(bad_attribute("Cell has no such attribute", span).hint(
                    "there are `inline(always)`, `inline(never)`, `cold`, `unroll`, `tag = N`, `allow(shared_outputs)` and `derive(…)`",
                ));
            }
        })
    }

    pub fn loop_attribute(&mut self, pair: Pair) -> Parsed<()> {
        let span = self.span(&pair);
        if Parts::of(pair).map(|part| part.as_str()).eq(["unroll"]) {
            Ok(())
        } else {
            Err(bad_attribute("the only attribute of a loop is `#[unroll]`", span))
        }
    }

    fn import_tree(&self, pair: Pair, mut path: Vec<Ident>, imports: &mut Vec<Import>) -> Parsed<()> {
        let span = self.span(&pair);
        let mut parts = Parts::of(pair);
        path.extend(parts.many(Rule::name).map(|name| self.ident(name)));
        if let Some(list) = parts.optional(Rule::import_list) {
            return Parts::of(list).try_for_each(|tree| self.import_tree(tree, path.clone(), imports));
        }
        path.pop_if(|last| last.name == "self");
        if path.is_empty() {
            return Err(misplaced("this names nothing to import", span));
        }
        let glob = parts.has(Rule::glob);
        let rename = parts.next().map(|rename| self.ident(Parts::of(rename).one()));
        imports.push(Import { path, rename, glob });
        Ok(())
    }

    pub fn constant(&mut self, mut parts: Parts) -> Parsed<Const> {
        Ok(Const { name: self.ident(parts.one()), ty: self.ty(parts.one())?, value: self.expr(parts.one())? })
    }

    fn structure(&mut self, mut parts: Parts) -> Parsed<Struct> {
        let (flavour, name) = (flavour(&mut parts), self.ident(parts.one()));
        let mut generics = self.generics(&mut parts)?;
        self.where_clause(&mut parts, &mut generics)?;
        Ok(Struct { flavour, name, generics, fields: self.fields(&mut parts, flavour)? })
    }

    fn enumeration(&mut self, mut parts: Parts) -> Parsed<Enum> {
        let (flavour, name) = (flavour(&mut parts), self.ident(parts.one()));
        if flavour == Flavour::Table {
            return Err(misplaced("an enum cannot be a table", name.span)
                .hint("a plain `enum` is encoded as a union"));
        }
        let mut generics = self.generics(&mut parts)?;
        self.where_clause(&mut parts, &mut generics)?;
        let variants = self.each(parts, |this, variant| {
            let mut parts = Parts::of(variant);
            Ok(Variant {
                name: this.ident(parts.one()),
                fields: this.fields(&mut parts, flavour)?,
                number: this.maybe(parts.next(), Self::expr)?,
            })
        })?;
        Ok(Enum { flavour, name, generics, variants })
    }

    fn fields(&mut self, outer: &mut Parts, flavour: Flavour) -> Parsed<Fields> {
        let shape = match outer.peek() {
            Some(Rule::named_fields) => Shape::Named,
            Some(Rule::tuple_fields) => Shape::Tuple,
            _ => return Ok(Fields { shape: Shape::Unit, list: vec![], open: None }),
        };
        let mut fields = Fields { shape, list: vec![], open: None };
        for (position, pair) in Parts::of(outer.one()).enumerate() {
            let span = self.span(&pair);
            if pair.as_rule() == Rule::rest {
                if flavour != Flavour::Resource {
                    return Err(misplaced("only a `resource` can admit trailing data", span));
                }
                fields.open = Some(span);
                break;
            }
            let mut parts = Parts::of(pair);
            let public = parts.has(Rule::public);
            let name = match parts.optional(Rule::name) {
                Some(name) => self.ident(name),
                None => Ident { name: position.to_string(), span },
            };
            fields.list.push(Field { public, name, ty: self.ty(parts.one())? });
        }
        Ok(fields)
    }

    fn function(&mut self, mut parts: Parts, body: Span, context: Context) -> Parsed<Function> {
        let kind = match parts.optional(Rule::entry_word).map(|word| word.as_str()) {
            None => FunctionKind::Fn,
            Some("lock") => FunctionKind::Lock,
            Some(_) => FunctionKind::Action,
        };
        let name = self.ident(parts.one());
        let mut generics = self.generics(&mut parts)?;
        let receiver = parts.optional(Rule::receiver).map(|pair| Receiver {
            by_ref: pair.as_str().starts_with('&'),
            span: self.span(&pair),
            mutable: Parts::of(pair).has(Rule::mutable),
        });
        let params = self.each(parts.many(Rule::param), Self::param)?;
        let result = self.maybe(parts.optional(Rule::ty), Self::ty)?;
        self.where_clause(&mut parts, &mut generics)?;
        let body = Body { span: body, parameter_named_any: self.variable_named_any, parsed: OnceLock::new() };
        let function = Function { kind, name, generics, receiver, params, result, body };
        check_signature(&function, context)?;
        Ok(function)
    }

    fn param(&mut self, pair: Pair) -> Parsed<Param> {
        let span = self.span(&pair);
        let mut parts = Parts::of(pair);
        let source = parts.optional(Rule::param_source).map(|word| match word.as_str().trim_end() {
            "args" => ParamSource::Args,
            "witness" => ParamSource::Witness,
            "input" => ParamSource::Input,
            _ => ParamSource::Output,
        });
        Ok(Param { source, pattern: self.pattern(parts.one())?, ty: self.ty(parts.one())?, span })
    }
}

fn flavour(parts: &mut Parts) -> Flavour {
    match parts.optional(Rule::flavour).map(|word| word.as_str()) {
        None => Flavour::Plain,
        Some("view") => Flavour::View,
        Some("resource") => Flavour::Resource,
        // A cell may hold any table, so `resource table` only says that it is meant to.
        Some(_) => Flavour::Table,
    }
}

fn check_signature(function: &Function, context: Context) -> Parsed<()> {
    let bad = |message: &str, span| Diagnostic::new(SyntaxError::BadSignature, message, span);
    let is_entry = function.kind != FunctionKind::Fn;
    if let Some(receiver) = function.receiver.filter(|_| context == Context::File) {
        return Err(bad("only a function in an `impl` can take `self`", receiver.span));
    }
    match function.params.iter().find(|param| param.source.is_some() != is_entry) {
        Some(param) if is_entry => {
            return Err(bad("this parameter does not say where it comes from", param.span)
                .hint("put `args`, `witness`, `input` or `output` in front of it"));
        }
        Some(param) => {
            return Err(bad(
                "only an `action` or a `lock` takes parameters from the transaction",
                param.span,
            )
            .hint("a `fn` gets its values from its caller: `name: Type`"));
        }
        None => {}
    }
    match (function.generics.first(), &function.result) {
        (Some(generic), _) if is_entry => {
            Err(bad("an `action` or a `lock` cannot be generic", generic.name.span))
        }
        (_, Some(result)) if is_entry => Err(bad("an `action` or a `lock` has no result", result.span)
            .hint("reaching the end accepts the transaction; `require` and `reject` refuse it")),
        _ => Ok(()),
    }
}

fn misplaced(message: &str, span: Span) -> Diagnostic {
    Diagnostic::new(SyntaxError::Misplaced, message, span)
}

fn bad_attribute(message: impl Into<String>, span: Span) -> Diagnostic {
    Diagnostic::new(SyntaxError::BadAttribute, message, span)
}
