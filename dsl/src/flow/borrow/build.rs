//! From a function's expressions to its [`Graph`].

use std::ops::Range;
use std::rc::Rc;

use cellc_ir::{Inline, Type, TypeId, Types};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::control::{Holds, Label, OpenScope, Target};
use super::graph::{Flow, Graph, Input, Node, NodeData, Owner, OwnerId, OwnerKind, Value, ValueData, Values};
use super::path::{Bounds, Path, Step};
use super::place::Place;
use super::shape::{Behind, Leaf};
use super::{Budget, Context, Exhausted, STEPS_PER_EXPRESSION};
use crate::flow::visit::{children, known_integer};
use crate::flow::with_stack;
use crate::source::Span;
use crate::tree::{Expr, ExprKind, FnId, Function, Intrinsic, LocalId, Origin};

/// A method that gives `None` has ended the current path.
pub struct Builder<'a> {
    pub context: &'a Context<'a>,
    pub function: &'a Function,
    pub graph: Graph,
    pub here: Node,
    pub locals: SecondaryMap<LocalId, Option<Place>>,
    /// The references that the `mut` locals in scope hold now. Branches share it until they differ.
    pub slots: Rc<Vec<Value>>,
    pub slot_leaves: Vec<Leaf>,
    pub scopes: Vec<OpenScope>,
    pub labels: Vec<(Target, Label)>,
    pub in_loop: Option<usize>,
    pub in_guard: Option<usize>,
    pub survey: Survey,
    pub budget: &'a mut Budget,
    pub is_exhausted: bool,
}

/// Which `mut` views each loop names, as only those can differ from pass to pass.
#[derive(Default)]
pub struct Survey {
    mentions: Vec<LocalId>,
    /// For loops and for calls with closures.
    within: FxHashMap<*const Expr, Range<usize>>,
    expressions: usize,
    leaves: usize,
}

impl Survey {
    fn add(&mut self, context: &Context, function: &Function, expr: &Expr) {
        let (first, leaves) = (self.mentions.len(), context.shapes.count(expr.ty));
        self.expressions += 1;
        self.leaves = self.leaves.saturating_add(leaves);
        with_stack(|| children(expr, |child| self.add(context, function, child)));
        match expr.kind {
            ExprKind::Local(local) if leaves > 0 && function.locals[local].mutable => {
                self.mentions.push(local)
            }
            ExprKind::Loop { .. } | ExprKind::Call { .. } if self.mentions.len() > first => {
                self.within.insert(expr, first..self.mentions.len());
            }
            _ => {}
        }
    }

    pub fn named_in(&self, expr: &Expr) -> Vec<LocalId> {
        let range = self.within.get(&std::ptr::from_ref(expr)).cloned().unwrap_or_default();
        let mut locals = self.mentions[range].to_vec();
        locals.sort_unstable();
        locals.dedup();
        locals
    }
}

pub fn graph(context: &Context, id: FnId, budget: &mut Budget) -> Result<Graph, Exhausted> {
    let function = &context.module.functions[id];
    let mut survey = Survey::default();
    survey.add(context, function, &function.body);
    budget.0 += survey.expressions * STEPS_PER_EXPRESSION;
    budget.spend(survey.leaves)?;
    let declared = function.locals.values().map(|local| local.ty).chain([function.result]);
    declared.into_iter().try_for_each(|ty| budget.spend(context.shapes.count(ty)))?;

    let mut graph = Graph {
        hands_back_loads: function.origin == Origin::Library && function.inline == Inline::Always,
        ..Graph::default()
    };
    graph.closures.resize_with(function.closures as usize, || None);
    let here = graph.nodes.push(NodeData { predecessors: smallvec![], within: None, ends: None });
    let mut builder = Builder {
        context,
        function,
        graph,
        here,
        locals: SecondaryMap::new(),
        slots: Rc::default(),
        slot_leaves: vec![],
        scopes: vec![],
        labels: vec![],
        in_loop: None,
        in_guard: None,
        survey,
        budget,
        is_exhausted: false,
    };
    // The first value is `Value::STATIC`.
    builder.define(Leaf::default(), Span::default());
    builder.graph.result = builder.define_all(function.result, function.span);
    builder.scoped(Holds::ALL, function.body.span, |this| {
        this.parameters(context.entries.contains(id));
        let result = this.graph.result.clone();
        this.body(&function.body, &result, Flow::Part(Path::default()))
    });
    if builder.is_exhausted { Err(Exhausted) } else { Ok(builder.graph) }
}

impl Builder<'_> {
    fn parameters(&mut self, is_entry: bool) {
        let mut position = 0;
        for &param in &self.function.params {
            let declared = &self.function.locals[param];
            let mut values = Values::new();
            for leaf in self.context.shapes.leaves(declared.ty) {
                let is_static = is_entry && !leaf.mutable;
                let input = Input::Param(position);
                values.push(if is_static {
                    Value::STATIC
                } else {
                    self.input(input, Some(param), leaf, declared.span)
                });
                position += 1;
            }
            if is_entry {
                self.locals[param] = Some(Place::fixed(declared.ty, values));
            } else {
                self.declare(param, values);
            }
        }
    }

    pub fn input(&mut self, input: Input, param: Option<LocalId>, leaf: Leaf, span: Span) -> Value {
        let owner = self.graph.owners.push(Owner { kind: OwnerKind::Input(input, param), span, scope: None });
        let value = self.borrow_owner(owner, Path::default(), leaf, span);
        self.graph.values[value].is_cell = leaf.behind != Behind::Nothing;
        self.graph.inputs.push((input, value));
        value
    }

    pub fn spend(&mut self, steps: usize) -> Option<()> {
        self.is_exhausted |= self.budget.spend(steps).is_err();
        (!self.is_exhausted).then_some(())
    }

    pub fn define(&mut self, leaf: Leaf, span: Span) -> Value {
        let (at, sources, uses) = (self.here, smallvec![], smallvec![]);
        self.graph.values.push(ValueData { at, leaf, span, borrows: None, sources, uses, is_cell: false })
    }

    pub fn define_all(&mut self, ty: TypeId, span: Span) -> Values {
        self.context.shapes.leaves(ty).into_iter().map(|leaf| self.define(leaf, span)).collect()
    }

    pub fn borrow_owner(&mut self, owner: OwnerId, path: Path, leaf: Leaf, span: Span) -> Value {
        let value = self.define(leaf, span);
        self.graph.values[value].borrows = Some((owner, path));
        value
    }

    pub fn flow(&mut self, from: Value, flow: Flow, to: Value) {
        if from != Value::STATIC {
            self.graph.values[to].sources.push((from, flow));
        }
    }

    /// A reference to a part of what another points at.
    pub fn derive(&mut self, from: Value, path: Path, leaf: Leaf, span: Span) -> Value {
        if from == Value::STATIC {
            return from;
        }
        self.touch(&[from], span);
        let value = self.define(leaf, span);
        self.flow(from, Flow::Part(path), value);
        value
    }

    /// Notes that these references must be good here.
    pub fn touch(&mut self, values: &[Value], span: Span) {
        for &value in values.iter().filter(|&&value| value != Value::STATIC) {
            self.graph.values[value].uses.push((self.here, span));
        }
    }

    /// The outermost reference of a reference type.
    pub fn leaf(&self, ty: TypeId) -> Leaf {
        let types = &self.context.module.types;
        let mutable =
            matches!(types[ty], Type::Ref { mutable: true, .. } | Type::Slice { mutable: true, .. });
        Leaf { mutable, to_view: self.context.shapes.count(ty) > 1, behind: Behind::Nothing }
    }

    /// The references in an expression's value.
    pub fn value(&mut self, expr: &Expr) -> Option<Values> {
        let mut values = with_stack(|| self.evaluate(expr))?;
        values.resize(self.context.shapes.count(expr.ty), Value::STATIC);
        (expr.ty != Types::NEVER).then_some(values)
    }

    fn evaluate(&mut self, expr: &Expr) -> Option<Values> {
        use ExprKind::*;
        let (ty, span) = (expr.ty, expr.span);
        match &expr.kind {
            Bool(_) | Int(_) | Constant(_) => {}
            Local(_) | Field { .. } | Index { .. } | Deref(_) => {
                let place = self.place(expr)?;
                return Some(self.read(&place, span));
            }
            Borrow(place) => {
                let place = self.place(place)?;
                return Some(self.borrow(&place, ty, span));
            }
            Coerce(reference) => {
                let mut values = self.value(reference)?;
                let (types, all) =
                    (&self.context.module.types, Step::Range { bounds: Bounds::ANY, exact: true });
                let path = match (&types[reference.ty], &types[ty]) {
                    (Type::Ref { target, .. }, Type::Slice { element, .. }) if target == element => {
                        Path::default()
                    }
                    (&Type::Ref { target, .. }, Type::Slice { .. }) if self.is_vector(target) => {
                        Path::of(Step::Block).then(all)
                    }
                    (_, Type::Slice { .. }) => Path::of(all),
                    _ => Path::default(),
                };
                values[0] = self.derive(values[0], path, self.leaf(ty), span);
                return Some(values);
            }
            Subslice { slice, start, end } => {
                let whole = self.value(slice)?[0];
                let first = start.as_ref().map_or(Some(Some(0)), |start| self.index(start))?;
                let last = end.as_ref().map_or(Some(None), |end| self.index(end))?;
                let bounds = Bounds { start: first.unwrap_or(0), end: last.unwrap_or(u32::MAX) };
                let path = Path::of(Step::Range { bounds, exact: first.is_some() });
                return Some(smallvec![self.derive(whole, path, self.leaf(ty), span)]);
            }
            Record { variant, fields, rest } => return self.record(ty, *variant, fields, rest.as_deref()),
            Cells { list, .. } => return self.value(list),
            Assign { place, value, .. } => {
                let place = self.place(place)?;
                let values = self.value(value)?;
                self.assign(&place, &values, span);
            }
            Call { callee, args, closures } => {
                let args = self.operands(args)?;
                return self.call(expr, *callee, &args, closures);
            }
            CallClosure { closure, args } => {
                let args = self.operands(args)?;
                return self.call_closure(*closure as usize, &args, ty, span);
            }
            Intrinsic { intrinsic: self::Intrinsic::Read { .. }, args } => {
                self.operands(args)?;
                let owner = self.owner(OwnerKind::Loaded, span);
                return Some(smallvec![self.borrow_owner(owner, Path::default(), Leaf::default(), span)]);
            }
            Intrinsic { intrinsic: self::Intrinsic::AsElements, args } => {
                let bytes = self.operands(args)?[0].values[0];
                return Some(smallvec![self.derive(bytes, Path::of(Step::Unknown), self.leaf(ty), span)]);
            }
            Block { statements, tail } => return self.block(expr, statements, tail.as_deref()),
            If { condition, then, otherwise } => {
                return self.choose(expr, condition, Some(then), otherwise.as_deref());
            }
            And { left, right } => return self.choose(expr, left, Some(right), None),
            Or { left, right } => return self.choose(expr, left, None, Some(right)),
            Match { subject, arms } => return self.match_arms(expr, subject, arms),
            Loop { id, kind, body, .. } => return self.repeat(expr, *id, kind, body),
            Break { target, value } => return self.jump(Target::Break(*target), value.as_deref()),
            Continue(target) => return self.jump(Target::Continue(*target), None),
            Return(value) => return self.jump(Target::Return, value.as_deref()),
            Reject { .. } | Accept => return None,
            Len(_)
            | Array(_)
            | Repeat(_)
            | Not(_)
            | Negate(_)
            | Cast(_)
            | Arith { .. }
            | Order { .. }
            | Equal { .. }
            | Intrinsic { .. }
            | Require { .. }
            | Create { .. } => {
                let mut operands = Some(vec![]);
                children(expr, |child| {
                    operands = operands.take().and_then(|mut earlier| {
                        earlier.extend(self.value(child)?);
                        Some(earlier)
                    });
                });
                self.touch(&operands?, span);
            }
        }
        Some(Values::new())
    }

    /// Evaluates an index, and gives its value if that is known.
    pub fn index(&mut self, expr: &Expr) -> Option<Option<u32>> {
        self.value(expr)?;
        Some(known_integer(self.context.module, expr).and_then(|index| index.try_into().ok()))
    }

    fn record(
        &mut self,
        ty: TypeId,
        variant: usize,
        fields: &[(usize, Expr)],
        rest: Option<&Expr>,
    ) -> Option<Values> {
        let given = fields.iter().map(|(_, field)| self.value(field)).collect::<Option<Vec<_>>>()?;
        let mut values = match rest {
            Some(rest) => self.value(rest)?,
            None => Values::new(),
        };
        values.resize(self.context.shapes.count(ty), Value::STATIC);
        for ((position, _), field) in fields.iter().zip(given).filter(|(_, field)| !field.is_empty()) {
            let offset = self.context.shapes.offset(ty, variant, *position);
            values[offset..][..field.len()].copy_from_slice(&field);
        }
        Some(values)
    }
}
