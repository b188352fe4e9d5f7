//! From inferred types to the IR's, with the limits on what a type may hold.

use std::rc::Rc;

use cellc_ir::{Class, Field, Type, TypeId, Variant};
use rustc_hash::FxHashMap;

use super::error::{Checked, Problem, Reported};
use super::items::{AdtId, Lang};
use super::ty::{Kind, Ty};
use super::written::Scope;
use super::{Checker, deeper};
use crate::source::Span;
use crate::syntax::ast::Flavour;

/// All of the VM's memory.
pub const MAX_TYPE_BYTES: u32 = 4 << 20;

/// How many names it may take to write a type.
const MAX_TYPE_WEIGHT: u32 = 2048;

/// How deeply types may hold each other.
const MAX_TYPE_DEPTH: u32 = 128;

/// How many fields a type may have, counting those of its fields.
const MAX_TYPE_PARTS: u32 = 1 << 16;

#[derive(Default)]
pub struct Layouts {
    types: FxHashMap<Ty, Checked<TypeId>>,
    /// The depth of each type, and the number of its parts.
    extents: FxHashMap<TypeId, (u32, u32)>,
    numbers: FxHashMap<AdtId, Checked<Rc<[u32]>>>,
    /// The types whose parts are being laid out.
    open: Vec<Ty>,
    pub aliases: FxHashMap<(Span, Vec<Ty>), Ty>,
    pub open_aliases: Vec<Span>,
}

impl<'a> Checker<'a> {
    /// The types of the fields of a tuple, a struct or an enum's variant.
    pub fn fields(&mut self, ty: Ty, variant: usize) -> Vec<Ty> {
        let Kind::Adt(id) = self.table.kind(ty) else { return self.table.args(ty).to_vec() };
        let count = self.items.adts[id].variants[variant].fields.list.len();
        (0..count).map(|position| self.field_type(ty, variant, position)).collect()
    }

    pub fn field_type(&mut self, ty: Ty, variant: usize, position: usize) -> Ty {
        let args = self.table.args(ty);
        let Kind::Adt(id) = self.table.kind(ty) else { return args[position] };
        let adt = &self.items.adts[id];
        let scope = Scope { this: Some(ty), ..Scope::of(adt.module).with(adt.generics, &args) };
        let (declared, flavour) = (&adt.variants[variant].fields.list[position].ty, adt.flavour);
        let ty = self.written(declared, &scope);
        if flavour == Flavour::Table { self.in_place(ty, declared.span).unwrap_or(Ty::ERROR) } else { ty }
    }

    pub fn variant_count(&self, ty: Ty) -> usize {
        match self.table.kind(ty) {
            Kind::Adt(id) => self.items.adts[id].variants.len(),
            _ => 1,
        }
    }

    pub fn is_enum(&self, ty: Ty) -> bool {
        matches!(self.table.kind(ty), Kind::Adt(id) if self.items.adts[id].is_enum)
    }

    pub fn size(&mut self, ty: Ty, span: Span) -> Checked<u32> {
        let id = self.concrete(ty, span)?;
        Ok(self.module.types.size(id))
    }

    pub fn is_view(&self, ty: TypeId) -> bool {
        self.module.types.class(ty) == Class::View
    }

    pub fn concrete(&mut self, ty: Ty, span: Span) -> Checked<TypeId> {
        let ty = self.table.resolve(ty);
        if let Some(&known) = self.layouts.types.get(&ty) {
            return known;
        }
        if self.table.weight(ty) > MAX_TYPE_WEIGHT {
            return Err(self.type_limit(span, format!("takes more than {MAX_TYPE_WEIGHT} names to write")));
        }
        if self.table.has_variables(ty) {
            return Err(self.cannot_infer(ty, span));
        }
        if self.table.kind(ty) == Kind::Slice {
            let error = Problem::Unsized.at(span, format!("`{}` has no fixed size", self.show(ty)));
            let error = error.label("it can only be borrowed, compared or indexed");
            return self.fail(error.hint("write `&` in front, or use an array such as `[u8; 32]`"));
        }
        if self.layouts.open.contains(&ty) {
            let error = Problem::RecursiveType.at(span, format!("`{}` holds itself", self.show(ty)));
            return self
                .fail(error.label("so it would have no end").hint("hold an index into an array instead"));
        }
        if self.layouts.open.len() > MAX_TYPE_DEPTH as usize {
            return Err(self.type_limit(span, format!("nests more than {MAX_TYPE_DEPTH} deep")));
        }
        self.layouts.open.push(ty);
        let id = deeper(|| self.lay_out(ty, span)).and_then(|layout| self.intern(layout, span));
        self.layouts.open.pop();
        let id = id.and_then(|id| self.note_vectors(ty, id, span).map(|()| id));
        self.layouts.types.insert(ty, id);
        id
    }

    fn intern(&mut self, layout: Type, span: Span) -> Checked<TypeId> {
        let extents = layout.children().into_iter().map(|child| self.layouts.extents[&child]);
        let (depth, parts) = extents
            .fold((1, 1u32), |(depth, parts), child| (depth.max(child.0 + 1), parts.saturating_add(child.1)));
        let id = self.module.types.intern(layout);
        self.layouts.extents.insert(id, (depth, parts));
        let excess = match () {
            _ if depth > MAX_TYPE_DEPTH => format!("nests more than {MAX_TYPE_DEPTH} deep"),
            _ if parts > MAX_TYPE_PARTS => format!("has more than {MAX_TYPE_PARTS} fields in all"),
            _ if self.module.types.size(id) > MAX_TYPE_BYTES => "is larger than the VM's 4 MiB".into(),
            _ => return Ok(id),
        };
        Err(self.type_limit(span, excess))
    }

    fn type_limit(&mut self, span: Span, excess: String) -> Reported {
        let error = Problem::Limit.at(span, format!("this type {excess}"));
        self.report(error.label("past the limit").hint("make the type smaller"))
    }

    fn lay_out(&mut self, ty: Ty, span: Span) -> Checked<Type> {
        let args = self.table.args(ty);
        Ok(match self.table.kind(ty) {
            Kind::Never => Type::Never,
            Kind::Bool => Type::Bool,
            Kind::Int(int) => Type::Int(int),
            Kind::Array => match self.table.length(ty).map(u32::try_from).ok_or(Reported)? {
                Ok(length) if length <= MAX_TYPE_BYTES => {
                    Type::Array { element: self.stored(args[0], "an array", span)?, length }
                }
                _ => return Err(self.type_limit(span, "is larger than the VM's 4 MiB".into())),
            },
            Kind::Ref { mutable } if self.table.kind(args[0]) == Kind::Slice => {
                Type::Slice { element: self.stored(self.table.inner(args[0]), "a slice", span)?, mutable }
            }
            Kind::Ref { mutable } => Type::Ref { target: self.concrete(args[0], span)?, mutable },
            Kind::Tuple => {
                Type::Tuple(args.iter().map(|&arg| self.concrete(arg, span)).collect::<Checked<_>>()?)
            }
            Kind::Adt(id) => self.lay_out_adt(ty, id, span)?,
            Kind::Error | Kind::Number(_) | Kind::Variable(_) | Kind::Slice => return Err(Reported),
        })
    }

    fn lay_out_adt(&mut self, ty: Ty, id: AdtId, span: Span) -> Checked<Type> {
        let is_holder =
            [Lang::Option, Lang::Held, Lang::List, Lang::Vector].iter().any(|&it| self.is(ty, it));
        if is_holder {
            self.concrete(self.table.inner(ty), span)?;
        } else {
            self.type_arguments(&self.table.args(ty), span)?;
        }
        let numbers = self.variant_numbers(id)?;
        let (flavour, is_enum) = (self.items.adts[id].flavour, self.items.adts[id].is_enum);
        let may_borrow = is_holder || matches!(flavour, Flavour::View | Flavour::Table);
        let mut variants = vec![];
        for (position, declared) in self.items.adts[id].variants.clone().into_iter().enumerate() {
            let mut fields = vec![];
            for (field, ty) in declared.fields.list.iter().zip(self.fields(ty, position)) {
                let span = if self.items.is_library(id) { span } else { field.ty.span };
                let ty = match may_borrow || (is_enum || flavour == Flavour::Resource) && self.is_molecule(ty)
                {
                    true => self.concrete(ty, span)?,
                    false => self.stored(ty, "a type that is not declared with `view`", span)?,
                };
                fields.push(Field { name: field.name.name.clone(), ty });
            }
            variants.push(Variant { name: declared.name.name.clone(), number: numbers[position], fields });
        }
        let (adt, name) = (&self.items.adts[id], self.spell(ty, true));
        Ok(match variants.pop_if(|_| !adt.is_enum) {
            Some(Variant { fields, .. }) => Type::Struct { name, fields, word: adt.word },
            None => Type::Enum { name, variants },
        })
    }

    /// Whether it is a table, or what may hold one without being declared a view.
    fn is_molecule(&self, ty: Ty) -> bool {
        match self.table.kind(ty) {
            _ if self.is(ty, Lang::Option) => self.is_molecule(self.table.inner(ty)),
            Kind::Adt(id) => self.items.adts[id].flavour != Flavour::View,
            _ => false,
        }
    }

    /// Refuses a view among the arguments of a generic.
    pub fn type_arguments(&mut self, args: &[Ty], span: Span) -> Checked<()> {
        for &arg in args {
            if !matches!(self.table.kind(arg), Kind::Number(_)) {
                self.stored(arg, "a type argument", span)?;
            }
        }
        Ok(())
    }

    pub fn stored(&mut self, ty: Ty, holder: &str, span: Span) -> Checked<TypeId> {
        let id = self.concrete(ty, span)?;
        if self.is_view(id) {
            let error = Problem::StoredView.at(span, format!("{holder} cannot hold a borrow"));
            let hint =
                "a borrow lives in a local, a parameter, a result, an `Option`, a tuple or a `view struct`";
            return self.fail(error.label(format!("`{}` borrows", self.show(ty))).hint(hint));
        }
        Ok(id)
    }

    /// A variant without a number follows the one before it.
    pub fn variant_numbers(&mut self, id: AdtId) -> Checked<Rc<[u32]>> {
        if let Some(known) = self.layouts.numbers.get(&id) {
            return known.clone();
        }
        let scope = Scope::of(self.items.adts[id].module);
        let variants = self.items.adts[id].variants.clone();
        let (mut taken, mut next) = (FxHashMap::default(), 0);
        let number = |variant: super::items::Variant<'a>| {
            let value = variant.number.map_or(Ok(next), |number| self.computed_number(number, &scope))?;
            let error =
                Problem::VariantNumber.at(variant.name.span, format!("a variant cannot be number {value}"));
            let Ok(number) = u32::try_from(value) else {
                return self.fail(error.label("too large").hint("a variant's number is a `u32`"));
            };
            if let Some(first) = taken.insert(number, variant.name.span) {
                let error = error.label("numbered again here").also(first, "this one has it");
                return self.fail(error.hint("give each variant its own number"));
            }
            next = value + 1;
            Ok(number)
        };
        let numbers: Checked<Rc<[u32]>> = variants.into_iter().map(number).collect();
        self.layouts.numbers.insert(id, numbers.clone());
        numbers
    }

    /// A type as a message names it.
    pub fn show(&self, ty: Ty) -> String {
        self.spell(ty, false)
    }

    /// If `exact`, no two types are spelt the same.
    pub fn spell(&self, ty: Ty, exact: bool) -> String {
        self.spell_within(ty, exact, &mut if exact { MAX_TYPE_WEIGHT } else { 40 })
    }

    fn spell_within(&self, ty: Ty, exact: bool, budget: &mut u32) -> String {
        let Some(left) = budget.checked_sub(1) else { return "…".into() };
        *budget = left;
        let args = self.table.args(ty);
        let args: Vec<_> = args.iter().map(|&arg| self.spell_within(arg, exact, budget)).collect();
        match self.table.kind(ty) {
            Kind::Variable(_) if self.table.is_integer(ty) => "{integer}".into(),
            Kind::Error | Kind::Variable(_) => "_".into(),
            Kind::Never => "!".into(),
            Kind::Bool => "bool".into(),
            Kind::Int(int) => int.to_string(),
            Kind::Number(number) => number.to_string(),
            Kind::Array => format!("[{}; {}]", args[0], args[1]),
            Kind::Slice => format!("[{}]", args[0]),
            Kind::Ref { mutable } => format!("&{}{}", if mutable { "mut " } else { "" }, args[0]),
            Kind::Tuple => format!("({}{})", args.join(", "), if args.len() == 1 { "," } else { "" }),
            Kind::Adt(_) if !exact && self.is(ty, Lang::Held) => format!("cell of {}", args[0]),
            Kind::Adt(id) if args.is_empty() => self.items.adts[id].unique_name.clone(),
            Kind::Adt(id) => format!("{}<{}>", self.items.adts[id].unique_name, args.join(", ")),
        }
    }
}
