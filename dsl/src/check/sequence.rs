//! Vectors, and how they mix with arrays and slices.

use cellc_ir::{Arith, Type, TypeId, Types};

use super::Checker;
use super::draft::Draft;
use super::error::{Checked, Problem};
use super::items::{FnDefId, Lang};
use super::record::record;
use super::ty::{Kind, Ty};
use crate::source::Span;
use crate::syntax::ast;
use crate::tree::{Allocator, Expr, ExprKind, Intrinsic, Pattern, PatternKind, Statement};

impl<'a> Checker<'a> {
    /// Records whether a type that has just been laid out is a vector or holds one.
    pub fn note_vectors(&mut self, ty: Ty, id: TypeId, span: Span) -> Checked<()> {
        if !self.is(ty, Lang::Vec) {
            let (layout, owners) = (&self.module.types[id], &mut self.module.vectors.owners);
            let borrows = matches!(layout, Type::Ref { .. } | Type::Slice { .. });
            if !borrows && layout.children().iter().any(|child| owners.contains(child)) {
                owners.insert(id);
            }
            return Ok(());
        }
        let element = self.concrete(self.table.inner(ty), span)?;
        if self.module.vectors.owners.contains(&element) {
            let error = Problem::StoredVector.at(span, "a `Vec` cannot hold another");
            let hint = "use an array of vectors, or one vector with the ends of its parts in a second";
            return self.fail(error.label(format!("this is `{}`", self.show(ty))).hint(hint));
        }
        self.module.vectors.elements.insert(id, element);
        self.module.vectors.owners.insert(id);
        let [grow, release] = ["grow", "release"]
            .map(|name| self.instance(self.items.library_function("arena", name), vec![], span));
        self.module.vectors.allocator = Some(Allocator { grow: grow?, release: release? });
        Ok(())
    }

    /// Whether it is one of the library's functions of slices or of vectors.
    pub fn is_of_sequence(&self, function: FnDefId) -> bool {
        let module = self.items.functions[function].home.scope.module;
        ["ascii", "bytes", "parts", "slice", "vec"].iter().any(|name| self.items.std[name] == module)
    }

    /// An argument of such a function. For a `&[T]` any sequence will do, and so will one `T`.
    /// `changed` is the receiver, if the function may change it.
    pub fn sequence_argument(&mut self, arg: &'a ast::Expr, ty: Ty, changed: Option<Span>) -> Draft<'a> {
        let is_shared = self.table.kind(ty) == Kind::Ref { mutable: false };
        if !is_shared || self.table.kind(self.table.inner(ty)) != Kind::Slice {
            return self.check(arg, ty);
        }
        let element = self.table.inner(self.table.inner(ty));
        let value = self.infer(arg);
        // What is passed without `&` is a copy, which can be observed only in `v.extend(v)` and the like.
        let is_copy = !matches!(self.table.kind(value.ty), Kind::Ref { .. } | Kind::Slice)
            && changed
                .is_some_and(|changed| self.sources.text(arg.span).starts_with(self.sources.text(changed)));
        let value = if is_copy { value.after(vec![]) } else { self.dereferenced(value) };
        let is_ambiguous =
            self.table.is_unknown(value.ty) || self.table.is_unknown(element) && self.is_sequence(value.ty);
        if !is_ambiguous && self.table.unify(value.ty, element) {
            return self.borrow(value, false).wrapped(ty, ExprKind::Coerce);
        }
        let value = if self.is_sequence(value.ty) { self.as_slice(value, false) } else { value };
        self.coerce(value, ty)
    }

    /// `a ++ b`
    pub fn concatenation(&mut self, a: &'a ast::Expr, b: &'a ast::Expr, span: Span) -> Checked<Draft<'a>> {
        let left = self.concatenated(a);
        let writes = self.body.writes;
        let right = self.concatenated(b);
        let (mut left, right) = (left?, right?);
        let element = self.table.inner(left.ty);
        self.equate(element, self.table.inner(right.ty), right.span)?;
        if [left.ty, right.ty].map(|ty| self.table.kind(ty)) == [Kind::Array; 2] {
            return self.joined_arrays(left, right, span);
        }
        let right = self.as_slice(right, false);
        if self.is(left.ty, Lang::Vec) {
            return self.call_library("vec", "appended", &[element], vec![left, right], span);
        }
        if self.table.kind(left.ty) == Kind::Array && writes != self.body.writes {
            left = left.after(vec![]);
        }
        let left = self.as_slice(left, false);
        self.call_library("vec", "concatenated", &[element], vec![left, right], span)
    }

    fn concatenated(&mut self, operand: &'a ast::Expr) -> Checked<Draft<'a>> {
        let value = self.infer(operand);
        let value = self.dereferenced(value);
        self.known(value.ty, value.span)?;
        if self.is_sequence(value.ty) {
            return Ok(value);
        }
        let error = Problem::Operand.at(value.span, format!("`++` does not take `{}`", self.show(value.ty)));
        let hint = "write one element as `[x]`, a number as `x.to_le_bytes()` and a hash as `x.0`";
        self.fail(error.label("not an array, a vector or a slice").hint(hint))
    }

    /// A pair of arrays has the bytes of their concatenation.
    fn joined_arrays(&mut self, left: Draft<'a>, right: Draft<'a>, span: Span) -> Checked<Draft<'a>> {
        let mut length = 0u64;
        for side in [&left, &right] {
            let own = self.table.length(side.ty).ok_or_else(|| self.cannot_infer(side.ty, side.span))?;
            length = length.saturating_add(own);
        }
        let whole = self.table.array(self.table.inner(left.ty), length);
        let pair = self.table.make(Kind::Tuple, &[left.ty, right.ty]);
        let pair = record(pair, 0, vec![(0, left), (1, right)], None, span);
        Ok(Draft::new(whole, span, move |checker, want| {
            if checker.module.vectors.owners.contains(&want.ty) {
                let error = Problem::StoredVector.at(span, "`++` cannot join arrays that hold vectors");
                return checker.fail(error.label("joined here").hint("write the elements out"));
            }
            Ok(ExprKind::Intrinsic { intrinsic: Intrinsic::Transmute, args: vec![checker.finish(pair)?] })
        }))
    }

    /// Whether a place is reached from a local, by way of a vector's element.
    pub fn lies_in_vector(&self, mut place: &Expr) -> bool {
        let mut found = false;
        while let ExprKind::Field { base, .. } | ExprKind::Index { base, .. } | ExprKind::Deref(base) =
            &place.kind
        {
            found |= self.module.vectors.elements.contains_key(&base.ty);
            place = base;
        }
        found && matches!(place.kind, ExprKind::Local(_))
    }

    /// For a value that may move the vector: the place is checked, and found again after the value.
    pub fn assign_in_steps(
        &mut self,
        mut place: Expr,
        op: Option<Arith>,
        mut value: Expr,
        value_ty: Ty,
        span: Span,
    ) -> ExprKind {
        let mut statements = vec![];
        self.set_indexes_aside(&mut place, &mut statements);
        self.set_aside(&mut value, value_ty, &mut statements);
        let assignment = ExprKind::Assign { place: Box::new(place), op, value: Box::new(value) };
        ExprKind::Block { statements, tail: Some(Box::new(Expr { kind: assignment, ty: Types::UNIT, span })) }
    }

    fn set_indexes_aside(&mut self, place: &mut Expr, statements: &mut Vec<Statement>) {
        match &mut place.kind {
            ExprKind::Field { base, .. } | ExprKind::Deref(base) => self.set_indexes_aside(base, statements),
            ExprKind::Index { base, index } => {
                self.set_indexes_aside(base, statements);
                self.set_aside(index, Ty::U64, statements);
                let pattern = Pattern { kind: PatternKind::Any, ty: place.ty, span: place.span };
                statements.push(Statement::Let { pattern, value: place.clone(), otherwise: None });
            }
            _ => {}
        }
    }

    /// Replaces an expression by a new local that has its value.
    fn set_aside(&mut self, expr: &mut Expr, ty: Ty, statements: &mut Vec<Statement>) {
        let (local, span) = (self.body.local("operand", ty, false, expr.span), expr.span);
        let pattern = Pattern { kind: PatternKind::Bind { local, by_ref: false }, ty: expr.ty, span };
        let value = std::mem::replace(expr, Expr { kind: ExprKind::Local(local), ty: expr.ty, span });
        statements.push(Statement::Let { pattern, value, otherwise: None });
    }
}
