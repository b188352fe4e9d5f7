//! Types as the source writes them, and the generic parameters that they can name.

use super::error::{Checked, Problem, Reported, counted};
use super::items::{ConstDefId, Home, Lang, ModuleId};
use super::path::Named;
use super::ty::{Kind, Ty};
use super::{Checker, deeper};
use crate::source::Span;
use crate::syntax::ast::{self, Bound, ExprKind, Generic, GenericArg, GenericKind, Literal, TypeKind};

/// What names mean at some point, apart from locals.
#[derive(Clone)]
pub struct Scope<'a> {
    pub module: ModuleId,
    pub generics: Vec<(&'a Generic, Ty)>,
    /// `Self`
    pub this: Option<Ty>,
    /// Those of the enclosing blocks.
    pub constants: Vec<(&'a str, ConstDefId)>,
    /// Whether a type may be left out, as it may in a body.
    pub infers: bool,
}

impl<'a> Scope<'a> {
    pub fn of(module: ModuleId) -> Self {
        Self { module, generics: vec![], this: None, constants: vec![], infers: false }
    }

    pub fn with(mut self, generics: impl IntoIterator<Item = &'a Generic>, args: &[Ty]) -> Self {
        self.generics.extend(generics.into_iter().zip(args.iter().copied()));
        self
    }
}

/// The `Fn` bound that makes a generic parameter stand for a closure.
pub fn closure_bound(generic: &Generic) -> Option<&ast::ClosureType> {
    let GenericKind::Type { bounds } = &generic.kind else { return None };
    bounds.iter().find_map(|bound| match bound {
        Bound::Closure(closure) => Some(closure),
        Bound::Named(_) => None,
    })
}

/// The parameters that take an argument.
pub fn own_generics(generics: &[Generic]) -> impl Iterator<Item = &Generic> + Clone {
    generics.iter().filter(|generic| closure_bound(generic).is_none())
}

pub fn is_integer(generic: &Generic) -> bool {
    let names =
        |bound: &Bound| matches!(bound, Bound::Named(path) if path.segments[0].name.name == "Integer");
    matches!(&generic.kind, GenericKind::Type { bounds } if bounds.iter().any(names))
}

impl<'a> Checker<'a> {
    /// The scope of an item, where `args` are for the parameters of its `impl` block.
    pub fn home_scope(&mut self, home: &Home<'a>, args: &[Ty]) -> Scope<'a> {
        let mut scope = Scope { infers: false, ..home.scope.clone() }.with(home.generics(), args);
        if let Some(block) = home.block {
            scope.this = Some(self.written(&block.ty, &scope));
        }
        scope
    }

    /// A type in the current body.
    pub fn annotation(&mut self, ty: &'a ast::Type) -> Ty {
        self.written(ty, &self.body.scope.clone())
    }

    pub fn written(&mut self, ty: &'a ast::Type, scope: &Scope<'a>) -> Ty {
        let ty = deeper(|| self.try_written(ty, scope)).unwrap_or(Ty::ERROR);
        self.body.failed |= ty == Ty::ERROR;
        ty
    }

    /// In a parameter, `[T]` is a list of cells.
    pub fn written_parameter(&mut self, ty: &'a ast::Type, scope: &Scope<'a>) -> Ty {
        let written = self.written(ty, scope);
        if self.table.kind(written) != Kind::Slice {
            return written;
        }
        let element = self.table.inner(written);
        let cell = match self.table.kind(element) {
            _ if self.is_resource(element) => self.lang(Lang::Held, &[element]),
            _ if self.is(element, Lang::Cell) => element,
            _ => return written,
        };
        self.lang(Lang::List, &[cell])
    }

    fn try_written(&mut self, ty: &'a ast::Type, scope: &Scope<'a>) -> Checked<Ty> {
        Ok(match &ty.kind {
            TypeKind::Path(path) => match self.named(path, scope)? {
                Named::Type(ty) => ty,
                other => return Err(self.wrong_kind(&other, "a type", path.span)),
            },
            TypeKind::Tuple(fields) => {
                let fields: Vec<_> = fields.iter().map(|field| self.written(field, scope)).collect();
                self.table.make(Kind::Tuple, &fields)
            }
            TypeKind::Array { element, length } => {
                let parts = [self.written(element, scope), self.length(length, scope)?];
                self.table.make(Kind::Array, &parts)
            }
            TypeKind::Slice(element) => {
                let element = self.written(element, scope);
                self.table.make(Kind::Slice, &[element])
            }
            TypeKind::Ref { mutable, target } => {
                let target = self.written(target, scope);
                self.table.reference(target, *mutable)
            }
            TypeKind::Never => Ty::NEVER,
            TypeKind::Infer if scope.infers => self.table.fresh(),
            TypeKind::Infer => {
                let error = Problem::CannotInfer.at(ty.span, "a declaration must spell its types out");
                return self.fail(error.label("left open here").hint("write the type"));
            }
            TypeKind::Closure(_) => {
                let error = Problem::Closure.at(ty.span, "only a function's parameter can be a closure");
                return self
                    .fail(error.label("not a parameter").hint("a closure cannot be stored or returned"));
            }
        })
    }

    /// An array's length or a const argument, as a [`Kind::Number`] or a variable for one.
    pub fn length(&mut self, length: &'a ast::Expr, scope: &Scope<'a>) -> Checked<Ty> {
        match &length.kind {
            ExprKind::Literal(Literal::Int { value, suffix: None }) if *value <= u128::from(u64::MAX) => {
                Ok(self.table.number(value.as_u64()))
            }
            ExprKind::Path(path) => self.named_length(path, scope),
            _ => {
                let value = self.computed_number(length, scope)?;
                Ok(self.table.number(value))
            }
        }
    }

    fn named_length(&mut self, path: &'a ast::Path, scope: &Scope<'a>) -> Checked<Ty> {
        let first = &path.segments[0].name;
        if let (Some(_), true) = (self.body.name(&first.name), scope.infers) {
            let error = Problem::WrongKind.at(path.span, "a length must be known at compile time");
            return self.fail(error.label("this is a variable").hint("declare it with `const`"));
        }
        match self.named(path, scope)? {
            Named::Number(_, value) => Ok(value),
            Named::Const(id, args) => {
                let value = self.constant_number(id, &args, path.span)?;
                Ok(self.table.number(value))
            }
            other => Err(self.wrong_kind(&other, "a constant", path.span)),
        }
    }

    /// The arguments for `generics`, as given after `name` or left to inference.
    pub fn generic_args(
        &mut self,
        generics: &'a [Generic],
        segment: &'a ast::Segment,
        scope: &Scope<'a>,
    ) -> Checked<Vec<Ty>> {
        let ast::Segment { name, args } = segment;
        let wanted = own_generics(generics).count();
        if args.is_empty() && scope.infers {
            return Ok(self.fresh_args(generics));
        }
        if args.len() != wanted {
            let message = format!("`{}` takes {}", name.name, counted(wanted, "generic argument"));
            let error = Problem::Generics.at(name.span, message).label(format!("given {}", args.len()));
            return self.fail(error.hint("give one for each parameter that it declares"));
        }
        let argument = |(generic, arg): (&'a Generic, &'a GenericArg)| match (&generic.kind, arg) {
            (GenericKind::Const(_), GenericArg::Const(value)) => self.length(value, scope),
            (GenericKind::Const(_), GenericArg::Type(ast::Type { kind: TypeKind::Path(path), .. })) => {
                self.named_length(path, scope)
            }
            (_, GenericArg::Type(ty @ ast::Type { kind: TypeKind::Infer, .. })) => {
                self.try_written(ty, scope)
            }
            (GenericKind::Type { .. }, GenericArg::Type(ty)) => {
                let arg = self.try_written(ty, scope)?;
                self.meets_bounds(generic, arg, ty.span).map(|()| arg)
            }
            (_, GenericArg::Type(ast::Type { span, .. }) | GenericArg::Const(ast::Expr { span, .. })) => {
                let error = Problem::Generics.at(*span, "a type and a constant cannot stand for each other");
                let error = error.label("given here").also(generic.name.span, "for this parameter");
                self.fail(error.hint("give the arguments in the order of the parameters"))
            }
        };
        own_generics(generics).zip(args).map(argument).collect()
    }

    pub fn fresh_args(&mut self, generics: &[Generic]) -> Vec<Ty> {
        let fresh =
            |generic| if is_integer(generic) { self.table.fresh_integer() } else { self.table.fresh() };
        own_generics(generics).map(fresh).collect()
    }

    fn meets_bounds(&mut self, generic: &Generic, arg: Ty, span: Span) -> Checked<()> {
        let integer = self.table.fresh_integer();
        if is_integer(generic) && !self.table.unify(arg, integer) {
            let error = Problem::Generics.at(span, format!("`{}` is not an integer type", self.show(arg)));
            let hint = format!("`{}` is declared as `Integer`", generic.name.name);
            return self.fail(error.label("given here").hint(hint));
        }
        Ok(())
    }

    /// Generic arguments that must be known by now.
    pub fn settled_args(&mut self, args: &[Ty], span: Span) -> Checked<Vec<Ty>> {
        let settle = |&arg: &Ty| {
            if self.table.is_integer(arg) {
                self.table.unify(arg, Ty::U64);
            }
            match self.table.resolve(arg) {
                Ty::ERROR => Err(Reported),
                arg if self.table.has_variables(arg) => Err(self.cannot_infer(arg, span)),
                arg => Ok(arg),
            }
        };
        args.iter().map(settle).collect()
    }

    pub fn lang(&mut self, lang: Lang, args: &[Ty]) -> Ty {
        self.table.make(Kind::Adt(self.items.lang(lang)), args)
    }

    pub fn is(&self, ty: Ty, lang: Lang) -> bool {
        self.table.kind(ty) == Kind::Adt(self.items.lang(lang))
    }
}
