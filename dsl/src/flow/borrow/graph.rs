//! A function, reduced to its references and what can happen to their owners.
//!
//! Invariants:
//! - Nodes are numbered in source order, so only the edges to a loop's head lead backwards.
//! - Whatever stands "at" a node happens after that node's event.
//! - A value's definition dominates its uses. A copy of a reference is the same value.

use cellc_ir::TypeId;
use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

use super::path::Path;
use super::shape::Leaf;
use crate::source::Span;
use crate::tree::LocalId;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node(u32);
entity_impl!(Node);

/// One reference.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value);

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OwnerId(u32);
entity_impl!(OwnerId);

/// Scopes are numbered as they open.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ScopeId(u32);
entity_impl!(ScopeId);

impl Node {
    pub const START: Self = Self(0);
}

impl Value {
    /// Points at nothing, or at what lasts as long as the program and never changes.
    pub const STATIC: Self = Self(0);
}

/// A value for each leaf of a type.
pub type Values = SmallVec<[Value; 2]>;

#[derive(Default)]
pub struct Graph {
    pub nodes: PrimaryMap<Node, NodeData>,
    pub values: PrimaryMap<Value, ValueData>,
    pub owners: PrimaryMap<OwnerId, Owner>,
    pub scopes: PrimaryMap<ScopeId, Scope>,
    pub loops: Vec<Loop>,
    pub guards: Vec<Guarded>,
    pub changes: Vec<Change>,
    pub stores: Vec<Store>,
    pub returns: Vec<Return>,
    /// The references that each call is handed.
    pub calls: Vec<Vec<Argument>>,

    pub inputs: Vec<(Input, Value)>,
    pub result: Values,
    /// For each closure that the function takes, if it calls it.
    pub closures: Vec<Option<ClosureCalls>>,
    /// The function is always inlined, so what it loads can belong to its caller.
    pub hands_back_loads: bool,
}

pub struct NodeData {
    pub predecessors: SmallVec<[Node; 2]>,
    /// The innermost loop.
    pub within: Option<usize>,
    /// The scope that is left here, with all inside it.
    pub ends: Option<ScopeId>,
}

pub struct Loop {
    pub head: Node,
    pub last: Node,
    pub outer: Option<usize>,
}

pub struct ValueData {
    pub at: Node,
    pub leaf: Leaf,
    pub span: Span,
    /// What it borrows afresh.
    pub borrows: Option<(OwnerId, Path)>,
    pub sources: SmallVec<[(Value, Flow); 1]>,
    pub uses: SmallVec<[(Node, Span); 1]>,
    /// It lies in a view that is lent as `&mut`, and also stands for whatever is stored there.
    pub is_cell: bool,
}

/// How a value comes from another.
#[derive(Clone)]
pub enum Flow {
    Part(Path),
    /// One of several.
    Merge,
    /// One of several, when control comes from this node.
    Phi(Node),
    /// Into a parameter of a closure of the call at this node.
    Lend(Node),
    /// Out of a closure, without what ends with this scope.
    Return(ScopeId),
    /// Without what the call at this node has lent to its closures.
    Captured(Node),
}

/// A reference that comes from outside the function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Input {
    /// Counted through the leaves of all parameters.
    Param(usize),
    ClosureResult {
        closure: usize,
        leaf: usize,
    },
}

#[derive(Clone, Copy)]
pub struct Owner {
    pub kind: OwnerKind,
    pub span: Span,
    /// What an input points at outlasts every scope.
    pub scope: Option<ScopeId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OwnerKind {
    Local(LocalId),
    Temporary,
    /// What a syscall has copied.
    Loaded,
    /// A callee's own storage, as one of its closures sees it.
    Lent,
    /// With the parameter that it is, or is in.
    Input(Input, Option<LocalId>),
}

pub struct Scope {
    pub opened: Node,
    /// The first node after it.
    pub closed: Node,
    /// The first scope that is neither this one nor inside it.
    pub next: ScopeId,
    pub end: Span,
}

/// A `match` with guards.
pub struct Guarded {
    pub span: Span,
    /// Point at what its patterns look at.
    pub subject: Vec<Value>,
    /// The `match` in whose guard it stands.
    pub outer: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Change {
    pub node: Node,
    pub target: Value,
    pub kind: ChangeKind,
    pub span: Span,
    pub guard: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    Assigned,
    PassedAsMut,
}

/// A reference is written into a view, through a `&mut`.
pub struct Store {
    pub into: Value,
    pub value: Value,
    /// The references in the view, and the assignment. A callee has answered for its own stores.
    pub written: Option<(Values, Span)>,
}

/// A reference leaves the function or the closure that has this scope.
pub struct Return {
    pub value: Value,
    pub scope: ScopeId,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub struct Argument {
    pub value: Value,
    pub mutable: bool,
    pub span: Span,
}

pub struct ClosureCalls {
    pub params: Vec<TypeId>,
    pub result: TypeId,
    /// All that is passed, for each leaf of the parameters.
    pub passed: Values,
    pub returned: Values,
}

impl Graph {
    /// Whether an owner ends no later than a scope does.
    pub fn is_inside(&self, owner: OwnerId, scope: ScopeId) -> bool {
        self.owners[owner].scope.is_some_and(|own| scope <= own && own < self.scopes[scope].next)
    }
}
