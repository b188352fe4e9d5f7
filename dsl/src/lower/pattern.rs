//! Patterns: `let`, `match`, and giving locals their values.

use std::collections::BTreeMap;

use cellc_ir::Operand::Word;
use cellc_ir::{BlockId, Class, Condition, Failure, IntType, Operand, Relation, Terminator, Type, TypeId};
use ethnum::U256;

use super::Flow;
use super::arith::{greatest, least, less_than};
use super::condition::Otherwise;
use super::function::Lowering;
use super::ownership::Tenure;
use super::place::{At, Place, Scalars, TEMPORARY, is_place};
use super::usage::pattern_use;
use crate::tree::{Arm, Expr, ExprKind, LocalId, Pattern, PatternKind};

/// What a pattern binds, once all its tests have passed.
struct Binding {
    local: LocalId,
    by_ref: bool,
    place: Place,
}

/// The storage that the alternatives of an or-pattern all fill.
type Shared = BTreeMap<LocalId, Place>;

impl<'a> Lowering<'a> {
    /// Gives a local the value in a place. One that is never written needs no storage of its own.
    pub fn bind(&mut self, local: LocalId, place: Place) {
        let own = if self.frame().usage.locals[local].written || place.converts_from.is_some() {
            let own = self.declare(local);
            self.give(&own, &place);
            self.own(&own, Tenure::Local);
            own
        } else {
            let name = &self.frame().function.locals[local].name;
            self.hold(Place { is_spare: false, ..place }, name)
        };
        self.frame().locals.insert(local, own);
    }

    /// A `let` statement.
    pub fn define(&mut self, pattern: &'a Pattern, value: &'a Expr, otherwise: Option<&'a Expr>) -> Flow<()> {
        if let PatternKind::Bind { local, by_ref: false } = pattern.kind
            && self.class(value.ty) == Class::Memory
            && !is_place(value)
            && (self.frame().usage.locals[local].written || self.literal(value).is_none())
        {
            let own = self.declare(local);
            self.build(value, &own)?;
            self.own(&own, Tenure::Local);
            self.frame().locals.insert(local, own);
            return Ok(());
        }
        let subject = self.subject(value, self.is_destructuring(pattern))?;
        let Some(otherwise) = otherwise else { return self.take(pattern, &subject, None) };
        let mismatch = self.builder.new_block(&[]);
        let outer = self.owned.len();
        let flow = self.take(pattern, &subject, Some(mismatch));
        let (matched, bound) = (self.builder.block, self.owned.split_off(outer));
        if self.enter(mismatch).and_then(|()| self.place(otherwise)).is_ok() {
            self.builder.end(Terminator::Unreachable);
        }
        self.builder.block = matched;
        self.owned.truncate(outer);
        self.owned.extend(bound);
        flow
    }

    /// Whether a pattern only takes its subject apart, so that it needs no whole.
    fn is_destructuring(&self, pattern: &Pattern) -> bool {
        !self.borrows(pattern) && !matches!(pattern.kind, PatternKind::Bind { .. })
    }

    fn borrows(&self, pattern: &Pattern) -> bool {
        pattern_use(self.types(), self.frames[self.current].function, pattern).borrowed
    }

    /// What patterns are matched against. If it may lie `apart`, a tuple literal is not built.
    fn subject(&mut self, expr: &'a Expr, apart: bool) -> Flow<Place> {
        match (&expr.kind, &self.module.types[expr.ty]) {
            (ExprKind::Record { fields, rest: None, .. }, Type::Tuple(_))
                if apart && fields.is_sorted_by_key(|(position, _)| position) =>
            {
                let field = |(_, field): &'a (usize, Expr)| {
                    let place = self.subject(field, true)?;
                    Ok(self.hold(Place { is_spare: false, ..place }, TEMPORARY))
                };
                Ok(Place::tuple(expr.ty, fields.iter().map(field).collect::<Flow<Vec<_>>>()?))
            }
            _ => self.place(expr),
        }
    }

    pub fn match_arms(
        &mut self,
        ty: TypeId,
        subject: &'a Expr,
        arms: &'a [Arm],
        destination: Option<&Place>,
    ) -> Flow<Scalars> {
        let exit = self.new_join(ty, destination);
        let _: Flow<()> = self.scope(|this| {
            let by_value = !arms.iter().any(|arm| this.borrows(&arm.pattern));
            let mut subject = this.subject(subject, by_value)?;
            // A guard could change the subject between two tests.
            let is_scalar = matches!(this.class(subject.ty), Class::Scalar(_));
            let has_guard = arms.iter().any(|arm| arm.guard.is_some());
            subject.is_spare &= !has_guard;
            if by_value && (is_scalar || has_guard) {
                subject = this.hold(subject, TEMPORARY);
            }
            for (index, arm) in arms.iter().enumerate() {
                let next = this.builder.new_block(&[]);
                let is_last = index + 1 == arms.len() && arm.guard.is_none();
                let _: Flow<()> = this.scope(|this| {
                    let owned = this.owned.len();
                    this.take(&arm.pattern, &subject, (!is_last).then_some(next))?;
                    if let Some(guard) = &arm.guard {
                        let otherwise = this.jump_out(next, owned);
                        this.ensure(guard, true, otherwise)?;
                    }
                    this.leave(exit, Some(&arm.body))
                });
                this.enter(next)?;
            }
            this.end(Terminator::Unreachable)
        });
        self.arrive(exit)
    }

    /// Matches a place and binds the pattern's locals. Without a `mismatch` it is known to match.
    pub fn take(&mut self, pattern: &'a Pattern, place: &Place, mismatch: Option<BlockId>) -> Flow<()> {
        let (mut bindings, mut shared) = (vec![], Shared::default());
        self.test(pattern, place, mismatch, &mut bindings, &mut shared)?;
        for (local, own) in shared {
            self.separate(&own);
            self.own(&own, Tenure::Local);
            self.frame().locals.insert(local, own);
        }
        for binding in bindings {
            let place = self.bound_value(&binding);
            self.bind(binding.local, place);
        }
        Ok(())
    }

    fn bound_value(&mut self, binding: &Binding) -> Place {
        if !binding.by_ref {
            return binding.place.clone();
        }
        let ty = self.frame().function.locals[binding.local].ty;
        self.borrow(binding.place.clone(), ty)
    }

    fn test(
        &mut self,
        pattern: &'a Pattern,
        place: &Place,
        mismatch: Option<BlockId>,
        bindings: &mut Vec<Binding>,
        shared: &mut Shared,
    ) -> Flow<()> {
        let otherwise = mismatch.map(Otherwise::Jump);
        match (&pattern.kind, otherwise) {
            (PatternKind::Any, _) | (PatternKind::Bool(_) | PatternKind::Range(..), None) => Ok(()),
            (&PatternKind::Bind { local, by_ref }, _) => {
                bindings.push(Binding { local, by_ref, place: place.clone() });
                Ok(())
            }
            (&PatternKind::Bool(wanted), Some(otherwise)) => {
                let is_true = Condition::is_true(self.read(place).parts[0]);
                self.guard(if wanted { is_true } else { is_true.negated() }, otherwise)
            }
            (&PatternKind::Range(low, high), Some(otherwise)) => self.test_range(place, low, high, otherwise),
            (PatternKind::Record { variant, fields }, _) => {
                if let Type::Enum { variants, .. } = &self.module.types[place.ty] {
                    let own = &variants[*variant];
                    // A reference is valid only in its own variant, so the checker must see that tested.
                    let has_reference = own.fields.iter().any(|field| self.holds_reference(field.ty));
                    let otherwise = otherwise.filter(|_| variants.len() > 1);
                    if otherwise.is_some() || has_reference {
                        let is_own = Condition::new(Relation::Eq, self.tag(place), Word(own.number.into()));
                        match otherwise {
                            Some(otherwise) => self.guard(is_own, otherwise)?,
                            None => self.check(is_own, Failure::Missing)?,
                        }
                    }
                }
                fields.iter().try_for_each(|(position, field)| {
                    let part = self.field(place, *variant, *position);
                    self.test(field, &part, mismatch, bindings, shared)
                })
            }
            (PatternKind::Deref(inner), _) => {
                let referent = self.referent(inner.ty, place)?;
                self.test(inner, &referent, mismatch, bindings, shared)
            }
            (PatternKind::Or(alternatives), _) => self.skippable(|this, matched| {
                let Some((last, earlier)) = alternatives.split_last() else { return Ok(()) };
                for alternative in earlier {
                    let next = this.builder.new_block(&[]);
                    if this.alternative(alternative, place, Some(next), shared).is_ok() {
                        this.jump(matched);
                    }
                    this.enter(next)?;
                }
                this.alternative(last, place, mismatch, shared)
            }),
        }
    }

    /// Apart from slices, which have a length, and what an inner enum holds.
    fn holds_reference(&self, ty: TypeId) -> bool {
        match &self.types()[ty] {
            _ if self.class(ty) != Class::View => false,
            Type::Slice { .. } | Type::Enum { .. } => false,
            &Type::Ref { target, .. } if self.class(target) != Class::View => true,
            other => other.children().into_iter().any(|child| self.holds_reference(child)),
        }
    }

    fn alternative(
        &mut self,
        pattern: &'a Pattern,
        place: &Place,
        mismatch: Option<BlockId>,
        shared: &mut Shared,
    ) -> Flow<()> {
        let mut bindings = vec![];
        self.test(pattern, place, mismatch, &mut bindings, shared)?;
        for binding in bindings {
            let value = self.bound_value(&binding);
            let own = shared.entry(binding.local).or_insert_with(|| self.declare(binding.local));
            self.copy(own, &value);
        }
        Ok(())
    }

    fn test_range(&mut self, place: &Place, low: U256, high: U256, otherwise: Otherwise) -> Flow<()> {
        let (value, int) = (self.read(place).parts[0], self.int(place.ty));
        if low == high {
            let only = self.constant(low, int);
            return self.guard(Condition::new(Relation::Eq, value, only), otherwise);
        }
        if low != least(int) {
            let low = self.constant(low, int);
            self.guard(Condition::new(less_than(int), value, low).negated(), otherwise)?;
        }
        if high != greatest(int) {
            let high = self.constant(high, int);
            self.guard(Condition::new(less_than(int), high, value).negated(), otherwise)?;
        }
        Ok(())
    }

    /// The number of an enum's variant.
    pub fn tag(&mut self, place: &Place) -> Operand {
        let tag = match &place.at {
            At::Values { parts, .. } => return parts[0],
            At::Fields(fields) => fields[0].clone(),
            _ => self.tag_place(place),
        };
        self.read(&tag).parts[0]
    }

    pub fn tag_place(&mut self, place: &Place) -> Place {
        let ty = self.output.program.types.intern(Type::Int(IntType::U32));
        self.part(place, 0, ty)
    }
}
