//! Reading, borrowing and assigning places, and matching patterns against them.

use std::rc::Rc;

use cellc_ir::{Type, TypeId};
use smallvec::smallvec;

use super::build::Builder;
use super::graph::{Change, ChangeKind, Flow, OwnerId, OwnerKind, Store, Value, Values};
use super::path::{Bounds, Path, Step};
use super::shape::{Behind, Leaf};
use crate::flow::with_stack;
use crate::source::Span;
use crate::tree::{Expr, ExprKind, LocalId, Pattern, PatternKind};

#[derive(Clone)]
pub struct Place {
    ty: TypeId,
    base: Base,
    path: Path,
    contents: Contents,
    /// The references in the outermost view that was entered through a reference on the way here.
    entered: Option<Values>,
}

#[derive(Clone, Copy)]
enum Base {
    Owner(OwnerId),
    Pointer(Value),
}

/// The references that lie in a place.
#[derive(Clone)]
enum Contents {
    Values(Values),
    /// From this one on.
    Slots(usize),
}

pub type Bindings = Vec<(LocalId, Values)>;

impl Place {
    fn new(ty: TypeId, base: Base, contents: Contents) -> Self {
        Self { ty, base, path: Path::default(), contents, entered: None }
    }

    /// One that lasts as long as the program and never changes.
    pub fn fixed(ty: TypeId, values: Values) -> Self {
        Self::new(ty, Base::Pointer(Value::STATIC), Contents::Values(values))
    }

    /// Any element of a slice.
    pub fn element(ty: TypeId, slice: Value) -> Self {
        let start = Self::new(ty, Base::Pointer(slice), Contents::Values(smallvec![]));
        Self { path: Path::of(Step::Element(Bounds::ANY)), ..start }
    }

    pub fn first_slot(&self) -> Option<usize> {
        match self.contents {
            Contents::Slots(first) => Some(first),
            Contents::Values(_) => None,
        }
    }
}

impl Builder<'_> {
    pub fn declare(&mut self, local: LocalId, values: Values) {
        let declared = &self.function.locals[local];
        let owner = self.owner(OwnerKind::Local(local), declared.span);
        let contents = if declared.mutable && !values.is_empty() {
            let first = self.slots.len();
            self.slot_leaves.truncate(first);
            self.slot_leaves.extend(self.context.shapes.leaves(declared.ty));
            Rc::make_mut(&mut self.slots).extend(values);
            Contents::Slots(first)
        } else {
            Contents::Values(values)
        };
        self.locals[local] = Some(Place::new(declared.ty, Base::Owner(owner), contents));
    }

    pub fn temporary(&mut self, ty: TypeId, values: Values, span: Span) -> Place {
        Place::new(ty, Base::Owner(self.owner(OwnerKind::Temporary, span)), Contents::Values(values))
    }

    pub fn place(&mut self, expr: &Expr) -> Option<Place> {
        with_stack(|| match &expr.kind {
            ExprKind::Local(local) => {
                Some(self.locals[*local].clone().expect("a local is bound before its use"))
            }
            ExprKind::Constant(_) => Some(Place::fixed(expr.ty, smallvec![])),
            ExprKind::Field { base, field } => {
                let base = self.place(base)?;
                Some(self.field(&base, 0, *field, expr.ty))
            }
            ExprKind::Index { base, index } => {
                let whole = match self.context.module.types[base.ty] {
                    Type::Slice { .. } => self.referent_of(base, expr.ty)?,
                    _ => self.place(base)?,
                };
                let known = self.index(index)?.map(|start| Bounds { start, end: start.saturating_add(1) });
                let whole = if self.is_vector(base.ty) { self.block_of(whole, expr.span) } else { whole };
                let path = whole.path.then(Step::Element(known.unwrap_or(Bounds::ANY)));
                Some(Place { ty: expr.ty, path, ..whole })
            }
            ExprKind::Deref(reference) => self.referent_of(reference, expr.ty),
            _ => {
                let values = self.value(expr)?;
                Some(self.temporary(expr.ty, values, expr.span))
            }
        })
    }

    pub fn is_vector(&self, ty: TypeId) -> bool {
        self.context.module.vectors.elements.contains_key(&ty)
    }

    /// A vector's elements are borrowed until they are used, as they move when it grows.
    fn block_of(&mut self, vector: Place, span: Span) -> Place {
        let base = Base::Pointer(self.pointer(&vector, Leaf::default(), span));
        Place { base, path: Path::of(Step::Block), ..vector }
    }

    fn referent_of(&mut self, reference: &Expr, ty: TypeId) -> Option<Place> {
        let holder = self.place(reference)?;
        Some(self.referent(&holder, ty, reference.span))
    }

    /// What the reference in `holder` points at.
    fn referent(&mut self, holder: &Place, ty: TypeId, span: Span) -> Place {
        let mut inner = self.read(holder, span);
        let pointer = inner.remove(0);
        let entered = holder.entered.clone().or_else(|| Some(inner.clone()));
        Place { entered, ..Place::new(ty, Base::Pointer(pointer), Contents::Values(inner)) }
    }

    fn field(&self, place: &Place, variant: usize, field: usize, ty: TypeId) -> Place {
        let shapes = &self.context.shapes;
        let start = field.try_into().unwrap_or(u32::MAX);
        let step = match self.context.module.types[place.ty] {
            Type::Enum { .. } => Step::Payload { variant, field },
            Type::Array { .. } => Step::Element(Bounds { start, end: start.saturating_add(1) }),
            _ => Step::Field(field),
        };
        let offset = shapes.offset(place.ty, variant, field);
        let contents = match &place.contents {
            Contents::Values(values) => Contents::Values(values[offset..][..shapes.count(ty)].into()),
            Contents::Slots(first) => Contents::Slots(first + offset),
        };
        Place {
            ty,
            base: place.base,
            path: place.path.clone().then(step),
            contents,
            entered: place.entered.clone(),
        }
    }

    pub fn read(&mut self, place: &Place, span: Span) -> Values {
        if let Base::Pointer(pointer) = place.base {
            self.touch(&[pointer], span);
        }
        match &place.contents {
            Contents::Values(values) => values.clone(),
            Contents::Slots(first) => self.slots[*first..][..self.context.shapes.count(place.ty)].into(),
        }
    }

    pub fn pointer(&mut self, place: &Place, leaf: Leaf, span: Span) -> Value {
        match place.base {
            Base::Owner(owner) => self.borrow_owner(owner, place.path.clone(), leaf, span),
            // What is changed is a copy of the constant.
            Base::Pointer(Value::STATIC) if leaf.mutable && place.entered.is_none() => {
                let copy = self.owner(OwnerKind::Temporary, span);
                self.borrow_owner(copy, Path::default(), leaf, span)
            }
            Base::Pointer(pointer) => self.derive(pointer, place.path.clone(), leaf, span),
        }
    }

    pub fn borrow(&mut self, place: &Place, reference: TypeId, span: Span) -> Values {
        let leaf = self.leaf(reference);
        let mut values = self.read(place, span);
        if leaf.mutable && matches!(place.base, Base::Owner(_)) {
            self.touch(&values, span);
            for (value, leaf) in values.iter_mut().zip(self.context.shapes.leaves(place.ty)) {
                if leaf.behind == Behind::Nothing {
                    let cell = self.define(leaf, span);
                    self.graph.values[cell].is_cell = true;
                    self.flow(*value, Flow::Merge, cell);
                    *value = cell;
                }
            }
            self.set_slots(place, &values);
        }
        values.insert(0, self.pointer(place, leaf, span));
        values
    }

    fn set_slots(&mut self, place: &Place, values: &[Value]) {
        if let Contents::Slots(first) = place.contents
            && !values.is_empty()
        {
            Rc::make_mut(&mut self.slots)[first..][..values.len()].copy_from_slice(values);
        }
    }

    pub fn assign(&mut self, place: &Place, values: &[Value], span: Span) {
        let target = self.pointer(place, Leaf::default(), span);
        if let Some(view) = &place.entered {
            self.touch(values, span);
            for (into, &value) in self.read(place, span).into_iter().zip(values) {
                self.graph.stores.push(Store { into, value, written: Some((view.clone(), span)) });
            }
        }
        self.set_slots(place, values);
        self.change(target, ChangeKind::Assigned, span);
    }

    pub fn change(&mut self, target: Value, kind: ChangeKind, span: Span) {
        let node = self.advance(None);
        self.graph.changes.push(Change { node, target, kind, span, guard: self.in_guard });
    }

    /// Matches a pattern that cannot fail, and declares its locals.
    pub fn bind(&mut self, pattern: &Pattern, place: &Place) {
        let bindings = self.test(pattern, place, pattern.span, &mut vec![]);
        bindings.into_iter().for_each(|(local, values)| self.declare(local, values));
    }

    /// Gives what a pattern binds, and adds the references that it looks through to `followed`.
    /// `span` is that of the subject.
    pub fn test(
        &mut self,
        pattern: &Pattern,
        place: &Place,
        span: Span,
        followed: &mut Vec<Value>,
    ) -> Bindings {
        with_stack(|| match &pattern.kind {
            PatternKind::Any => vec![],
            PatternKind::Bool(_) | PatternKind::Range(..) => {
                self.read(place, span);
                vec![]
            }
            &PatternKind::Bind { local, by_ref: false } => vec![(local, self.read(place, span))],
            &PatternKind::Bind { local, by_ref: true } => {
                vec![(local, self.borrow(place, self.function.locals[local].ty, pattern.span))]
            }
            PatternKind::Record { variant, fields } => {
                self.read(place, span);
                let mut bindings = vec![];
                for (position, field) in fields {
                    let part = self.field(place, *variant, *position, field.ty);
                    bindings.extend(self.test(field, &part, span, followed));
                }
                bindings
            }
            PatternKind::Deref(inner) => {
                followed.push(self.read(place, span)[0]);
                let referent = self.referent(place, inner.ty, span);
                self.test(inner, &referent, span, followed)
            }
            PatternKind::Or(alternatives) => {
                let mut all: Bindings =
                    alternatives.iter().flat_map(|each| self.test(each, place, span, followed)).collect();
                all.sort_by_key(|(local, _)| *local);
                all.chunk_by(|a, b| a.0 == b.0).map(|choices| self.merge(choices, pattern.span)).collect()
            }
        })
    }

    /// What the alternatives of a pattern bind to one local.
    fn merge(&mut self, choices: &[(LocalId, Values)], span: Span) -> (LocalId, Values) {
        let local = choices[0].0;
        let merged = self.define_all(self.function.locals[local].ty, span);
        for (_, values) in choices {
            self.touch(values, span);
            values.iter().zip(&merged).for_each(|(&from, &to)| self.flow(from, Flow::Merge, to));
        }
        (local, merged)
    }
}
