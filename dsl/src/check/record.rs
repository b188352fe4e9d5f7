//! Tuples, arrays, structs and variants, as values.

use cellc_ir::Type;

use super::Checker;
use super::draft::Draft;
use super::error::{Checked, Problem, Reported, list, suggest};
use super::items::Lang;
use super::path::Named;
use super::ty::{Kind, Ty};
use crate::source::Span;
use crate::syntax::ast::{self, FieldValues, Fields, Ident};
use crate::tree::{Expr, ExprKind};

pub fn record<'a>(
    ty: Ty,
    variant: usize,
    fields: Vec<(usize, Draft<'a>)>,
    rest: Option<Draft<'a>>,
    span: Span,
) -> Draft<'a> {
    Draft::new(ty, span, move |checker, _| {
        let (positions, values): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
        let fields = positions.into_iter().zip(checker.finish_all(values)?).collect();
        Ok(ExprKind::Record { variant, fields, rest: checker.finish_optional(rest)? })
    })
}

impl<'a> Checker<'a> {
    pub fn tuple(&mut self, fields: &'a [ast::Expr], expected: Option<Ty>, span: Span) -> Draft<'a> {
        let is_alike =
            |&ty: &Ty| self.table.kind(ty) == Kind::Tuple && self.table.args(ty).len() == fields.len();
        let types = match expected.filter(is_alike) {
            Some(ty) => self.table.args(ty).to_vec(),
            None => fields.iter().map(|_| self.table.fresh()).collect(),
        };
        let values =
            fields.iter().zip(&types).map(|(field, &ty)| self.check(field, ty)).enumerate().collect();
        record(self.table.make(Kind::Tuple, &types), 0, values, None, span)
    }

    fn element_type(&mut self, array: Option<Ty>) -> Ty {
        match array.filter(|&ty| self.table.kind(ty) == Kind::Array) {
            Some(array) => self.table.inner(array),
            None => self.table.fresh(),
        }
    }

    pub fn array(&mut self, elements: &'a [ast::Expr], expected: Option<Ty>, span: Span) -> Draft<'a> {
        let element = self.element_type(expected);
        let values: Vec<_> = elements.iter().map(|value| self.check(value, element)).collect();
        let ty = self.table.array(element, values.len() as u64);
        Draft::new(ty, span, |checker, _| Ok(ExprKind::Array(checker.finish_all(values)?)))
    }

    pub fn repeat(
        &mut self,
        value: &'a ast::Expr,
        length: &'a ast::Expr,
        expected: Option<Ty>,
        span: Span,
    ) -> Checked<Draft<'a>> {
        let element = self.element_type(expected);
        let value = self.check(value, element);
        let length = self.length(length, &self.body.scope.clone())?;
        Ok(value.wrapped(self.table.make(Kind::Array, &[element, length]), ExprKind::Repeat).at(span))
    }

    /// The bytes of a value that is made of literals and constants alone.
    pub fn literal_bytes(&self, value: &Expr) -> Option<Vec<u8>> {
        let size = self.module.types.size(value.ty) as usize;
        match (&value.kind, &self.module.types[value.ty]) {
            (ExprKind::Bool(value), _) => Some(vec![u8::from(*value)]),
            (ExprKind::Int(value), _) => Some(value.to_le_bytes()[..size].to_vec()),
            (ExprKind::Array(elements), _) => Some(
                elements
                    .iter()
                    .map(|element| self.literal_bytes(element))
                    .collect::<Option<Vec<_>>>()?
                    .concat(),
            ),
            (ExprKind::Repeat(element), Type::Array { length, .. }) => {
                Some(self.literal_bytes(element)?.repeat(*length as usize))
            }
            _ => Some(self.known_bytes(value)?[..size].to_vec()),
        }
    }

    /// The type, the variant and the declared fields of a struct or a variant.
    pub fn constructor(&self, named: &Named) -> Option<(Ty, usize, &'a Fields)> {
        let (ty, variant) = match *named {
            Named::Variant(ty, variant) => (ty, variant),
            Named::Type(ty) if !self.is_enum(ty) => (ty, 0),
            _ => return None,
        };
        let Kind::Adt(id) = self.table.kind(ty) else { return None };
        Some((ty, variant, self.items.adts[id].variants[variant].fields))
    }

    pub fn named_constructor(&mut self, path: &'a ast::Path) -> Checked<(Ty, usize, &'a Fields)> {
        let named = self.named(path, &self.body.scope.clone())?;
        self.constructor(&named).ok_or_else(|| self.wrong_kind(&named, "a struct or a variant", path.span))
    }

    pub fn sees_field(&self, ty: Ty, field: &ast::Field) -> bool {
        let Kind::Adt(id) = self.table.kind(ty) else { return true };
        let adt = &self.items.adts[id];
        field.public || adt.is_enum || self.items.sees(self.body.scope.module, adt.module)
    }

    /// Only code that sees every field may make a value.
    pub fn may_construct(&mut self, ty: Ty, fields: &Fields, span: Span) -> Checked<()> {
        let Some(private) = fields.list.iter().find(|field| !self.sees_field(ty, field)) else {
            return Ok(());
        };
        if self.is(ty, Lang::SighashAllDigest) {
            let error = Problem::Digest.at(span, "a `SighashAllDigest` has no constructor");
            return self.fail(error.label("made here").hint("`tx.sighash_all()` is its only source"));
        }
        let error = Problem::Private.at(span, format!("`{}` has private fields", self.show(ty)));
        let error = error.label("so it cannot be made here").also(private.name.span, "this one is not `pub`");
        self.fail(error.hint("use one of the type's functions"))
    }

    /// The position of each name among the `declared` fields. Unless `partial`, all must be named.
    pub fn positions(
        &mut self,
        ty: Ty,
        declared: &Fields,
        names: &[&Ident],
        partial: bool,
        span: Span,
    ) -> Checked<Vec<usize>> {
        let known: rustc_hash::FxHashMap<_, _> =
            declared.list.iter().enumerate().map(|(position, field)| (&field.name.name, position)).collect();
        let mut given = vec![None; declared.list.len()];
        let mut positions = vec![];
        for name in names {
            let visible =
                known.get(&name.name).filter(|&&position| self.sees_field(ty, &declared.list[position]));
            let &position = visible.ok_or_else(|| self.no_field(ty, declared, name))?;
            if let Some(first) = given[position].replace(name.span) {
                let error =
                    Problem::Fields.at(name.span, format!("the field `{}` is named twice", name.name));
                return self.fail(error.label("again here").also(first, "first here").hint("remove one"));
            }
            positions.push(position);
        }
        let missing = declared.list.iter().zip(given).filter(|(_, given)| given.is_none());
        let missing: Vec<_> = missing.map(|(field, _)| &field.name.name).collect();
        if !partial && !missing.is_empty() {
            let error = Problem::Fields.at(span, format!("not every field of `{}` is named", self.show(ty)));
            return self.fail(
                error.label(format!("lacks {}", list(missing))).hint("name each one, or end with `..`"),
            );
        }
        Ok(positions)
    }

    pub fn no_field(&mut self, ty: Ty, declared: &Fields, name: &Ident) -> Reported {
        if let Some(field) = declared.list.iter().find(|field| field.name.name == name.name)
            && let Kind::Adt(id) = self.table.kind(ty)
        {
            return self.report(self.items.private(name, field.name.span, self.items.adts[id].module));
        }
        let visible = declared.list.iter().filter(|field| self.sees_field(ty, field));
        let names: Vec<_> = visible.map(|field| field.name.name.as_str()).collect();
        let hint = suggest(&name.name, names.iter().copied(), &format!("its fields: {}", list(&names)));
        let error =
            Problem::UnknownField.at(name.span, format!("`{}` has no field `{}`", self.show(ty), name.name));
        self.report(error.label("not a field").hint(hint))
    }

    pub fn record(
        &mut self,
        path: &'a ast::Path,
        values: &'a FieldValues,
        expected: Option<Ty>,
        span: Span,
    ) -> Checked<Draft<'a>> {
        let (ty, variant, declared) = self.named_constructor(path)?;
        self.may_construct(ty, declared, path.span)?;
        expected.map(|expected| self.table.unify(ty, expected));
        let names: Vec<_> = values.list.iter().map(|(name, _)| name).collect();
        let positions = self.positions(ty, declared, &names, values.rest.is_some(), path.span)?;
        let mut fields = vec![];
        for (position, (_, value)) in positions.into_iter().zip(&values.list) {
            let field = self.field_type(ty, variant, position);
            fields.push((position, self.check(value, field)));
        }
        let rest = match &values.rest {
            Some(rest) if self.is_enum(ty) => return Err(self.rest_of_variant(rest.span)),
            rest => rest.as_ref().map(|rest| self.check(rest, ty)),
        };
        Ok(record(ty, variant, fields, rest, span))
    }

    pub fn rest_of_variant(&mut self, span: Span) -> Reported {
        let error = Problem::Fields.at(span, "a variant cannot take its other fields from a value");
        self.report(error.label("this may be another variant").hint("give every field"))
    }

    /// `Some(value)`, or `None`.
    pub fn option(&mut self, ty: Ty, value: Option<Draft<'a>>, span: Span) -> Draft<'a> {
        let variant = self.items.option_variant(if value.is_some() { "Some" } else { "None" });
        record(ty, variant, value.into_iter().enumerate().collect(), None, span)
    }
}
