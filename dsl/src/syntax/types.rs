//! Reads types, paths and generics.

use super::SyntaxError;
use super::ast::{Bound, ClosureType, Generic, GenericArg, GenericKind, Path, Segment, Type, TypeKind};
use super::grammar::{Pair, Parsed, Parts, Reader, Rule, only_groups};
use crate::diagnostic::Diagnostic;

impl Reader {
    pub fn ty(&mut self, pair: Pair) -> Parsed<Type> {
        let span = self.span(&pair);
        let form = if pair.as_rule() == Rule::ty { Parts::of(pair).one() } else { pair };
        Ok(Type { kind: self.deeper(1, span, |this| this.type_kind(form))?, span })
    }

    fn type_kind(&mut self, pair: Pair) -> Parsed<TypeKind> {
        let text = pair.as_str();
        Ok(match pair.as_rule() {
            Rule::never => TypeKind::Never,
            Rule::closure_type => TypeKind::Closure(self.closure_type(pair)?),
            Rule::bracket_type => {
                let mut parts = Parts::of(pair);
                let element = Box::new(self.ty(parts.one())?);
                match self.maybe(parts.next(), Self::expr)? {
                    Some(length) => TypeKind::Array { element, length: Box::new(length) },
                    None => TypeKind::Slice(element),
                }
            }
            Rule::ref_type => {
                let mut parts = Parts::of(pair);
                TypeKind::Ref { mutable: parts.has(Rule::mutable), target: Box::new(self.ty(parts.one())?) }
            }
            Rule::tuple_type => {
                let mut types = self.each(Parts::of(pair), Self::ty)?;
                if only_groups(text, types.len()) { types.remove(0).kind } else { TypeKind::Tuple(types) }
            }
            _ if text.trim_end() == "_" => TypeKind::Infer,
            _ => TypeKind::Path(self.path(pair)?),
        })
    }

    fn closure_type(&mut self, pair: Pair) -> Parsed<ClosureType> {
        let span = self.span(&pair);
        let mut parts = Parts::of(pair);
        let params = self.each(Parts::of(parts.one()), Self::ty)?;
        Ok(ClosureType { params, result: self.maybe(parts.next(), Self::ty)?.map(Box::new), span })
    }

    pub fn path(&mut self, pair: Pair) -> Parsed<Path> {
        let span = self.span(&pair);
        let mut parts = Parts::of(pair);
        let mut segments = Vec::with_capacity(1);
        while parts.peek().is_some() {
            segments.push(self.segment(&mut parts)?);
        }
        Ok(Path { segments, span })
    }

    pub fn segment(&mut self, parts: &mut Parts) -> Parsed<Segment> {
        let name = self.ident(parts.one());
        let args = parts.optional(Rule::generic_args).into_iter().flat_map(Parts::of);
        Ok(Segment { name, args: self.each(args, Self::generic_arg)? })
    }

    fn generic_arg(&mut self, pair: Pair) -> Parsed<GenericArg> {
        let mut parts = Parts::of(pair);
        Ok(match parts.peek() {
            Some(Rule::ty) => GenericArg::Type(self.ty(parts.one())?),
            Some(Rule::block) => GenericArg::Const(self.block(parts.one())?),
            _ => GenericArg::Const(self.simple_value(&mut parts)?),
        })
    }

    /// The `<…>` of a declaration, if it comes next.
    pub fn generics(&mut self, parts: &mut Parts) -> Parsed<Vec<Generic>> {
        self.each(parts.optional(Rule::generics).into_iter().flat_map(Parts::of), |this, pair| {
            let is_const = pair.as_rule() == Rule::const_generic;
            let mut parts = Parts::of(pair);
            let name = this.ident(parts.one());
            let kind = if is_const {
                GenericKind::Const(this.ty(parts.one())?)
            } else {
                GenericKind::Type { bounds: this.each(parts, Self::bound)? }
            };
            Ok(Generic { name, kind })
        })
    }

    /// Adds the bounds of a `where` clause, if one comes next.
    pub fn where_clause(&mut self, parts: &mut Parts, generics: &mut [Generic]) -> Parsed<()> {
        for predicate in parts.optional(Rule::where_clause).into_iter().flat_map(Parts::of) {
            let mut parts = Parts::of(predicate);
            let name = self.ident(parts.one());
            let Some(Generic { kind: GenericKind::Type { bounds }, .. }) =
                generics.iter_mut().find(|generic| generic.name.name == name.name)
            else {
                let message = format!("`{}` is not a type parameter of this item", name.name);
                return Err(Diagnostic::new(SyntaxError::BadSignature, message, name.span));
            };
            bounds.extend(self.each(parts, Self::bound)?);
        }
        Ok(())
    }

    fn bound(&mut self, pair: Pair) -> Parsed<Bound> {
        match pair.as_rule() {
            Rule::closure_type => self.closure_type(pair).map(Bound::Closure),
            _ => self.path(pair).map(Bound::Named),
        }
    }
}
