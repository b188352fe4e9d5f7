//! Constants, computed by the reference interpreter when they are first needed.

use cellc_ir::{IntType, Type, TypeId};
use ethnum::U256;
use rustc_hash::FxHashMap;

use super::Checker;
use super::draft::Draft;
use super::error::{Checked, Problem, Reported};
use super::items::{ConstDefId, Lang};
use super::ty::{Kind, Ty};
use super::written::Scope;
use crate::interpret::{self, Reason};
use crate::source::Span;
use crate::syntax::ast::{self, Literal, UnaryOp};
use crate::tree::{ConstId, Constant, Expr, ExprKind, Origin};

/// How long a chain of constants may be, each waiting for the next.
const MAX_CONSTANT_DEPTH: usize = 1000;

/// An expression, and the generic arguments that it can name.
type Key = (Span, Vec<Ty>);

#[derive(Default)]
pub struct Constants {
    /// What computing them has taken.
    steps: u64,
    /// `None` while it is being computed.
    values: FxHashMap<Key, Option<Checked<(ConstId, Ty)>>>,
    literals: FxHashMap<(TypeId, Vec<u8>), ConstId>,
    depth: usize,
}

/// An integer in memory as the tree writes it.
pub fn extended(bytes: &[u8], int: IntType) -> U256 {
    let is_negative = int.signed && bytes.last().is_some_and(|last| last >> 7 == 1);
    let mut all = [if is_negative { 0xff } else { 0 }; 32];
    all[..bytes.len()].copy_from_slice(bytes);
    U256::from_le_bytes(all)
}

impl<'a> Checker<'a> {
    /// A use of a named constant. `args` are for its `impl` block.
    pub fn constant(&mut self, id: ConstDefId, args: Vec<Ty>, span: Span) -> Checked<Draft<'a>> {
        let def = self.items.constants[id].clone();
        let scope = self.home_scope(&def.home, &args);
        let (ty, name, value) = (self.written(&def.ast.ty, &scope), &def.ast.name, &def.ast.value);
        if self.is(ty, Lang::Vec) {
            let elements = self.table.make(Kind::Slice, &[self.table.inner(ty)]);
            let (constant, array) = self.compute(name, value, &scope, Some(elements), span)?;
            let vector = self.call_method(
                Draft::ready(array, span, ExprKind::Constant(constant)),
                "to_vec",
                vec![],
                span,
            )?;
            return Ok(Draft::new(ty, span, move |checker, want| {
                checker.unchanged(name, want.write, span)?;
                Ok(checker.finish(vector)?.kind)
            }));
        }
        if self.table.kind(ty) != (Kind::Ref { mutable: false }) {
            return Ok(Draft::new(ty, span, move |checker, want| {
                checker.unchanged(name, want.write, span)?;
                let (constant, _) = checker.compute(name, value, &scope, Some(ty), span)?;
                Ok(checker.constant_value(constant))
            }));
        }
        let borrowed = match &value.kind {
            ast::ExprKind::Literal(literal @ (Literal::Str(_) | Literal::Bytes(_))) => {
                self.literal(literal, false, Some(ty), span)
            }
            ast::ExprKind::Unary { op: UnaryOp::Borrow { mutable: false }, operand } => {
                self.borrowed_constant(name, operand, &scope, ty, span)?
            }
            _ if self.table.kind(self.table.inner(ty)) == Kind::Slice => {
                self.borrowed_constant(name, value, &scope, ty, span)?
            }
            _ => {
                let error = Problem::StoredView.at(value.span, "a constant can only borrow a whole value");
                return self
                    .fail(error.label("not a literal or a `&`").hint("write `&` and the value itself"));
            }
        };
        Ok(self.coerce(borrowed, ty))
    }

    fn unchanged(&mut self, name: &ast::Ident, write: bool, span: Span) -> Checked<()> {
        if !write {
            return Ok(());
        }
        let error = Problem::Immutable.at(span, format!("cannot change the constant `{}`", name.name));
        self.fail(error.label("changed here").hint("copy it into a `let mut` first"))
    }

    fn borrowed_constant(
        &mut self,
        name: &ast::Ident,
        value: &'a ast::Expr,
        scope: &Scope<'a>,
        reference: Ty,
        span: Span,
    ) -> Checked<Draft<'a>> {
        let (constant, target) = self.compute(name, value, scope, Some(self.table.inner(reference)), span)?;
        Ok(self.borrow(Draft::ready(target, span, ExprKind::Constant(constant)), false))
    }

    /// A number or a `bool` is written out, so that operators on it can be folded.
    pub fn constant_value(&self, id: ConstId) -> ExprKind {
        let Constant { ty, bytes, .. } = &self.module.constants[id];
        self.scalar(*ty, bytes).unwrap_or(ExprKind::Constant(id))
    }

    fn scalar(&self, ty: TypeId, bytes: &[u8]) -> Option<ExprKind> {
        match self.module.types[ty] {
            Type::Bool => Some(ExprKind::Bool(bytes[0] != 0)),
            Type::Int(int) => Some(ExprKind::Int(extended(&bytes[..int.bytes() as usize], int))),
            _ => None,
        }
    }

    /// The value of a literal, or of a number or a `bool` within a constant.
    pub fn known_value(&self, expr: &Expr) -> Option<ExprKind> {
        match expr.kind {
            ExprKind::Int(_) | ExprKind::Bool(_) => Some(expr.kind.clone()),
            _ => self.scalar(expr.ty, self.known_bytes(expr)?),
        }
    }

    /// The bytes of a constant, from the part that `place` names on.
    pub fn known_bytes(&self, place: &Expr) -> Option<&[u8]> {
        let types = &self.module.types;
        let (base, offset) = match &place.kind {
            ExprKind::Constant(id) => return Some(&self.module.constants[*id].bytes),
            ExprKind::Field { base, field } => (self.known_bytes(base)?, types.fields(base.ty, 0)[*field].0),
            ExprKind::Index { base, index } => match (&types[base.ty], &index.kind) {
                (Type::Array { length, .. }, ExprKind::Int(index)) if *index < u128::from(*length) => {
                    (self.known_bytes(base)?, index.as_u32() * types.size(place.ty))
                }
                _ => return None,
            },
            _ => return None,
        };
        Some(&base[offset as usize..])
    }

    /// A constant for a literal. Equal literals share one.
    pub fn literal_constant(&mut self, ty: TypeId, bytes: Vec<u8>) -> ConstId {
        let constants = &mut self.module.constants;
        *self.constants.literals.entry((ty, bytes)).or_insert_with_key(|(_, bytes)| {
            constants.push(Constant { name: format!("literal{}", constants.len()), ty, bytes: bytes.clone() })
        })
    }

    pub fn constant_number(&mut self, id: ConstDefId, args: &[Ty], span: Span) -> Checked<u64> {
        let def = self.items.constants[id].clone();
        let scope = self.home_scope(&def.home, args);
        let ty = self.written(&def.ast.ty, &scope);
        let (constant, _) = self.compute(&def.ast.name, &def.ast.value, &scope, Some(ty), span)?;
        self.as_number(constant, span)
    }

    /// A length, or a variant's number.
    pub fn computed_number(&mut self, value: &'a ast::Expr, scope: &Scope<'a>) -> Checked<u64> {
        let name = ast::Ident { name: "const".into(), span: value.span };
        let (constant, _) = self.compute(&name, value, scope, None, value.span)?;
        self.as_number(constant, value.span)
    }

    fn as_number(&mut self, constant: ConstId, span: Span) -> Checked<u64> {
        match self.constant_value(constant) {
            ExprKind::Int(value) if value <= u128::from(u64::MAX) => Ok(value.as_u64()),
            _ => {
                let error = Problem::Mismatch.at(span, "expected a number that fits a `u64`");
                self.fail(
                    error.label("this is not one").hint("lengths and variant numbers cannot be negative"),
                )
            }
        }
    }

    /// Where `ty` is `[T]`, the value is any sequence, and is kept as an array.
    fn compute(
        &mut self,
        name: &ast::Ident,
        value: &'a ast::Expr,
        scope: &Scope<'a>,
        ty: Option<Ty>,
        used_at: Span,
    ) -> Checked<(ConstId, Ty)> {
        let args: Vec<_> = scope.generics.iter().map(|&(_, arg)| arg).collect();
        let key = (value.span, self.settled_args(&args, used_at)?);
        match self.constants.values.get(&key) {
            Some(Some(known)) => return *known,
            Some(None) => {
                let error = Problem::ConstantCycle.at(used_at, "this constant depends on itself");
                let error = error.label("used here").also(name.span, "while this is computed");
                return self.fail(error.hint("give one of the constants a value of its own"));
            }
            None if self.constants.depth >= MAX_CONSTANT_DEPTH => {
                let message = format!("constants depend on each other more than {MAX_CONSTANT_DEPTH} deep");
                let error = Problem::Limit.at(used_at, message).label("past the limit here");
                return self.fail(error.hint("declare each constant before those that use it"));
            }
            None => {}
        }
        self.constants.values.insert(key.clone(), None);
        self.constants.depth += 1;
        let request = (!args.is_empty() || self.in_library(name.span)).then_some(used_at);
        let result = self.evaluate(name, value, scope, ty, None, request);
        self.constants.depth -= 1;
        self.constants.values.insert(key, Some(result));
        result
    }

    /// A sequence whose type has no length is computed twice: for its `length`, then for its elements.
    fn evaluate(
        &mut self,
        name: &ast::Ident,
        value: &'a ast::Expr,
        scope: &Scope<'a>,
        ty: Option<Ty>,
        length: Option<u64>,
        request: Option<Span>,
    ) -> Checked<(ConstId, Ty)> {
        let origin = if self.in_library(name.span) { Origin::Library } else { Origin::User };
        let function = self.declare_function(format!("const {}", name.name), name.span, origin, request)?;
        let (wanted, mut is_length) = (ty, false);
        let ty = self.define(function, scope.clone(), |checker| {
            let mut ty = ty.unwrap_or_else(|| checker.table.fresh_integer());
            if checker.table.kind(ty) != Kind::Slice {
                let value = checker.check(value, ty);
                return Ok((vec![], Draft::block(vec![], Some(value), ty, name.span)));
            }
            let (element, span) = (checker.table.inner(ty), value.span);
            ty = match length {
                Some(length) => checker.table.array(element, length),
                None => {
                    let parts = [element, checker.table.fresh()];
                    checker.table.make(Kind::Array, &parts)
                }
            };
            let is_literal = matches!(value.kind, ast::ExprKind::Array(_) | ast::ExprKind::Repeat { .. });
            let value = checker.expr(value, is_literal.then_some(ty));
            let mut value = checker.dereferenced(value);
            if checker.is_sequence(value.ty) && checker.table.kind(value.ty) != Kind::Array {
                checker.equate(element, checker.table.inner(value.ty), span)?;
                let elements = vec![checker.as_slice(value, false)];
                is_length = length.is_none();
                value = match checker.table.args(ty).to_vec() {
                    _ if is_length => checker.call_library("lifted", "len", &[], elements, span)?,
                    generics => checker.call_library("bytes", "elements_of", &generics, elements, span)?,
                };
                ty = value.ty;
            }
            Ok((vec![], Draft::block(vec![], Some(checker.coerce(value, ty)), ty, name.span)))
        })?;
        let id = self.stored(ty, "a constant", name.span)?;
        if self.module.vectors.owners.contains(&id) {
            let error = Problem::StoredVector.at(name.span, "a constant cannot have a `Vec` in it");
            let hint = "give the vector a constant of its own";
            return self.fail(error.label(format!("this is `{}`", self.show(ty))).hint(hint));
        }
        self.settle(function)?;
        if self.constants.steps > interpret::CONSTANT_STEP_LIMIT {
            return Err(Reported);
        }
        let bytes = interpret::constant(&self.module, function, &mut self.constants.steps);
        let bytes = bytes.map_err(|stop| self.stopped(name, &stop))?;
        if is_length {
            let length = extended(&bytes, IntType::U64).as_u64();
            return self.evaluate(name, value, scope, wanted, Some(length), request);
        }
        Ok((self.module.constants.push(Constant { name: name.name.clone(), ty: id, bytes }), ty))
    }

    fn stopped(&mut self, name: &ast::Ident, stop: &interpret::Stop) -> Reported {
        let why = match stop.reason {
            Reason::Rejected(code) => self.exit_codes.message(code),
            reason => reason.to_string(),
        };
        let mut error = Problem::ConstantFails.at(stop.span, format!("cannot compute this constant: {why}"));
        if stop.span != name.span {
            error = error.also(name.span, "while computing this");
        }
        self.report(error.label("it stops here").hint("a constant is computed when the script is compiled"))
    }
}
