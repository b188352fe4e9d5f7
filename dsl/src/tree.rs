//! The typed tree: a program with every name resolved, every generic instantiated and every
//! coercion written out. The flow rules, the reference interpreter and the lowering all read it.
//!
//! Operands are evaluated once, in the order of their fields here. An expression of type `Never`
//! may stand where any type is expected.

use std::iter::once;

use cellc_ir::tx::Item;
use cellc_ir::{Arith, Inline, IntType, TypeId, Types};
use cranelift_entity::{PrimaryMap, entity_impl};
use ethnum::U256;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::source::Span;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FnId(u32);
entity_impl!(FnId, "fn");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LocalId(u32);
entity_impl!(LocalId, "local");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ConstId(u32);
entity_impl!(ConstId, "const");

/// Names a loop within its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoopId(pub u32);

/// Everything that a function can refer to. It grows while the program is checked, so that
/// constants can be computed on the way.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub types: Types,
    pub functions: PrimaryMap<FnId, Function>,
    pub constants: PrimaryMap<ConstId, Constant>,
    /// For each type wider than a word that the program divides, the library's `fn(T, T) -> (T, T)`
    /// for the quotient and remainder of a division that cannot fail. The interpreter has its own.
    pub wide_division: FxHashMap<IntType, FnId>,
    pub vectors: Vectors,
    /// For each unsigned `mul_div` that the program calls.
    pub quotient_tests: FxHashMap<FnId, QuotientTests<FnId>>,
}

/// The library's functions that stand in for a `mul_div` whose result is only compared. `check` takes
/// its operands and rejects as it does; the others also take the number that it is compared with.
#[derive(Clone, Copy, Debug)]
pub struct QuotientTests<F> {
    pub check: F,
    pub equals: F,
    pub is_less: F,
    pub is_greater: F,
}

impl<F> QuotientTests<F> {
    pub fn try_map<G>(self, mut each: impl FnMut(F) -> Option<G>) -> Option<QuotientTests<G>> {
        let (check, equals) = (each(self.check)?, each(self.equals)?);
        Some(QuotientTests {
            check,
            equals,
            is_less: each(self.is_less)?,
            is_greater: each(self.is_greater)?,
        })
    }
}

/// A `Vec<T>` is a struct of three `u64`s: an offset in the arena, a length and a block's size.
#[derive(Clone, Debug, Default)]
pub struct Vectors {
    /// The `T` of each `Vec<T>`.
    pub elements: FxHashMap<TypeId, TypeId>,
    /// The vectors, and the types that hold one by value.
    pub owners: FxHashSet<TypeId>,
    /// Present if there is any vector.
    pub allocator: Option<Allocator>,
}

/// The functions of `std/arena.cell`. The interpreter has its own.
#[derive(Clone, Copy, Debug)]
pub struct Allocator {
    pub grow: FnId,
    pub release: FnId,
}

impl Vectors {
    /// The positions of a vector's fields.
    pub const LENGTH: usize = 1;
    pub const SIZE: usize = 2;
}

#[derive(Clone, Debug)]
pub struct Program {
    pub module: Module,
    pub kind: ScriptKind,
    /// A made-up `fn()` that picks an entry, decodes its parameters and calls it. Returning accepts.
    pub main: FnId,
    pub entries: Vec<Entry>,
    /// The program's own failures, by rising code.
    pub exit_codes: Vec<ExitCode>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScriptKind {
    Lock,
    Type,
}

/// A `lock` or an `action`.
#[derive(Clone, Debug)]
pub struct Entry {
    pub function: FnId,
    /// The `output` parameters.
    pub outputs: Vec<(LocalId, Count)>,
    /// The `witness` parameters.
    pub witness: Vec<LocalId>,
    /// `#[allow(shared_outputs)]`
    pub shared_outputs: bool,
}

/// How many cells a parameter stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    One,
    Optional,
    List,
}

#[derive(Clone, Debug)]
pub struct ExitCode {
    pub code: u8,
    /// The message, or the path of the enum variant that pins the code.
    pub message: String,
}

/// A named constant or a string literal. Its type is never a view.
#[derive(Clone, Debug)]
pub struct Constant {
    pub name: String,
    pub ty: TypeId,
    /// The value as it lies in memory.
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct Function {
    /// Unique in the program: `sum_wide`, `Pool::swap`, `largest<u8>`.
    pub name: String,
    /// The name where it is declared.
    pub span: Span,
    pub origin: Origin,
    pub inline: Inline,
    /// The parameters other than closures, which only [`ExprKind::CallClosure`] names.
    pub params: Vec<LocalId>,
    /// How many closures it takes. A function that takes any is always inlined.
    pub closures: u32,
    pub result: TypeId,
    /// These include the locals of the closures that the body writes.
    pub locals: PrimaryMap<LocalId, Local>,
    pub body: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    User,
    /// The standard library, and the helpers that the type checker makes up.
    Library,
    /// The made-up function that checks the shape and decodes the parameters. Its spans are the user's.
    Dispatch,
}

#[derive(Clone, Debug)]
pub struct Local {
    pub name: String,
    pub ty: TypeId,
    pub mutable: bool,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: TypeId,
    pub span: Span,
}

/// A *place* is a `Local`, a `Constant`, a `Deref`, an `Index` of a slice, or a `Field` or an
/// `Index` of a place. Using a place as a value copies it. Where a place is needed, any other
/// expression is first put in a temporary.
#[derive(Clone, Debug)]
pub enum ExprKind {
    Bool(bool),
    /// In two's complement, extended to 256 bits by its type's sign.
    Int(U256),
    Constant(ConstId),
    Local(LocalId),
    /// Of a tuple or a struct.
    Field {
        base: Box<Expr>,
        field: usize,
    },
    /// Of an array, a vector or a slice, by a `u64`.
    Index {
        base: Box<Expr>,
        index: Box<Expr>,
    },
    /// What a `&T` or a `&mut T` points at.
    Deref(Box<Expr>),
    /// `&place` or `&mut place`, as the type says.
    Borrow(Box<Expr>),
    /// A reference to an array, a vector or one element as a slice, or a `&mut` as a `&`, or both, as the type says.
    Coerce(Box<Expr>),
    /// A part of a slice. Its type says whether it is mutable.
    Subslice {
        slice: Box<Expr>,
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
    },
    /// The number of elements in a slice.
    Len(Box<Expr>),

    /// A tuple, a struct or, by its position, an enum's variant. The fields are in source order,
    /// each with its position in the type; `rest` supplies the others.
    Record {
        variant: usize,
        fields: Vec<(usize, Expr)>,
        rest: Option<Box<Expr>>,
    },
    Array(Vec<Expr>),
    /// `[element; length]`
    Repeat(Box<Expr>),

    /// Of a `bool` or an integer.
    Not(Box<Expr>),
    Negate(Box<Expr>),
    /// Rejects with `Overflow` or `DivisionByZero`. Both operands have the result's type, except a
    /// shift amount, which is any integer. `And`, `Or` and `Xor` also take `bool`s.
    Arith {
        op: Arith,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    /// Orders two integers or `bool`s of one type.
    Order {
        op: Order,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    /// Whether two values of one type that is no view have the same bytes, or two slices the same
    /// length and bytes. Types with another equality are compared by calls.
    Equal {
        left: Box<Expr>,
        right: Box<Expr>,
    },
    And {
        left: Box<Expr>,
        right: Box<Expr>,
    },
    Or {
        left: Box<Expr>,
        right: Box<Expr>,
    },
    /// `as`, from an integer, a `bool` or an enum without fields, to an integer. Rejects with `Overflow`.
    Cast(Box<Expr>),

    /// With an `op`, the place is found, then `value` is evaluated, then the place is read.
    Assign {
        place: Box<Expr>,
        op: Option<Arith>,
        value: Box<Expr>,
    },
    Call {
        callee: FnId,
        args: Vec<Expr>,
        closures: Vec<ClosureArg>,
    },
    /// Calls one of the closures that the current function takes.
    CallClosure {
        closure: u32,
        args: Vec<Expr>,
    },
    Intrinsic {
        intrinsic: Intrinsic,
        args: Vec<Expr>,
    },

    /// Without a `tail` its value is `()`, unless a statement never finishes.
    Block {
        statements: Vec<Statement>,
        tail: Option<Box<Expr>>,
    },
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    /// Exhaustive. `if let`, `while let` and `?` are written with it.
    Match {
        subject: Box<Expr>,
        arms: Vec<Arm>,
    },
    Loop {
        id: LoopId,
        kind: Box<LoopKind>,
        body: Box<Expr>,
        unroll: bool,
    },
    Break {
        target: LoopId,
        value: Option<Box<Expr>>,
    },
    Continue(LoopId),
    /// From the innermost closure, or else the function.
    Return(Option<Box<Expr>>),

    Require {
        condition: Box<Expr>,
        code: u8,
    },
    Reject {
        code: u8,
    },
    /// Returns from an entry, on purpose.
    Accept,
    /// Describes the output in `target`, by running `checks`. `whole` is `create target = any;`.
    Create {
        target: LocalId,
        whole: bool,
        checks: Box<Expr>,
    },
    /// A list that the rules for locks treat specially; its value is `list`.
    Cells {
        which: CellList,
        list: Box<Expr>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellList {
    Outputs,
    GroupInputs,
    GroupOutputs,
}

#[derive(Clone, Debug)]
pub enum ClosureArg {
    /// Its body uses the locals of the function that it is written in.
    Written { params: Vec<Pattern>, result: TypeId, body: Expr },
    /// One of the current function's own closures, handed on.
    Passed(u32),
}

#[derive(Clone, Debug)]
pub enum LoopKind {
    Forever,
    While(Expr),
    Range {
        pattern: Pattern,
        start: Expr,
        end: Expr,
        inclusive: bool,
        reversed: bool,
    },
    /// Over the elements of an array or a vector, which is copied first, or of a slice.
    Elements {
        pattern: Pattern,
        of: Expr,
    },
    /// Over a list `L` of the library: `at(list, i)` for each `i` from 0 until `has(list, i)` is
    /// false, with `has: fn(L, u64) -> bool` and `at: fn(L, u64) -> T`.
    List {
        pattern: Pattern,
        list: Expr,
        has: FnId,
        at: FnId,
    },
}

#[derive(Clone, Debug)]
pub enum Statement {
    /// `otherwise` never finishes. Without it, the pattern cannot fail.
    Let {
        pattern: Pattern,
        value: Expr,
        otherwise: Option<Expr>,
    },
    Expr(Expr),
}

#[derive(Clone, Debug)]
pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    /// The type of what it is matched against.
    pub ty: TypeId,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum PatternKind {
    Any,
    /// Copies the value into the local or, `by_ref`, borrows it as the local's type says.
    Bind {
        local: LocalId,
        by_ref: bool,
    },
    Bool(bool),
    /// Both ends are included, and written as in [`ExprKind::Int`].
    Range(U256, U256),
    /// A tuple, a struct, an enum's variant by its position, or an array. Fields left out match anything.
    Record {
        variant: usize,
        fields: Vec<(usize, Pattern)>,
    },
    /// What a reference points at.
    Deref(Box<Pattern>),
    /// Every alternative binds the same locals.
    Or(Vec<Pattern>),
}

/// What only the standard library may call. `T` is any integer type, unless said otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    /// `(T, T) -> (T, bool)`: `Add`, `Sub` or `Mul` wrapped, and whether it overflowed. For `Shl`
    /// the second operand is a `u64` below the width.
    Overflowing(Arith),
    /// `(T) -> U`: the number modulo the range of the integer type `U`.
    Wrap,
    /// `(u64, u64, bool) -> (u64, bool)`
    CarryingAdd,
    /// `(u64, u64, bool) -> (u64, bool)`
    BorrowingSub,
    /// `(u64, u64) -> (u64, u64)`: low, then high.
    WideningMul,
    /// `(u64, u64) -> u64`, by the amount modulo 64.
    RotateRight,
    /// `(u32, u64) -> u32`, by the amount modulo 32.
    RotateRight32,
    /// `(u64) -> u64`, as are the next three.
    LeadingZeros,
    TrailingZeros,
    CountOnes,
    SwapBytes,
    /// `(A) -> B`: the same bytes as another type of that width. Neither is a view.
    Transmute,
    /// `(&[u8]) -> A`: the first bytes as a value, which they must be valid for. Rejects with
    /// `OutOfRange` if there are too few.
    FromBytes,
    /// `(&[E]) -> [E; N]`: the first elements. Rejects with `OutOfRange` if there are too few.
    FirstElements,
    /// `(&mut [E], &[E])`: copies the second to the start of the first, or rejects with `OutOfRange`.
    /// `E` holds no vector.
    Copy,
    /// `(offset: u64, count: u64) -> &mut [E]`: a part of the arena, for the allocator alone.
    Arena,
    /// `(&[u8], count: u64) -> &[A]`: the first bytes as so many elements, which they must be enough
    /// and valid for.
    AsElements,
    /// `(index: u64, arguments: &[u8]) -> u64`, as [`cellc_ir::Op::Launch`].
    Launch(cellc_ir::tx::Launch),
    /// `() -> u64`
    Ask(cellc_ir::tx::Question),
    /// `(index: u64, source: u64) -> bool`
    CellExists,
    /// `(index: u64, source: u64, offset: u64) -> (u64, u64, &[u8])`: the status, the size and a
    /// slice of `capacity` bytes, as [`cellc_ir::Op::Read`] has them. For a whole item it has
    /// `size` bytes. Reading a byte of the slice that was not loaded is a fault in the library.
    /// The slice belongs to the enclosing block.
    Read {
        item: Item,
        capacity: u32,
    },
}

/// Lists an expression's own operands, by shared or by unique reference.
macro_rules! children {
    ($kind:expr, $iter:ident, $($mutable:tt)?) => {
        match $kind {
            ExprKind::Bool(_)
            | ExprKind::Int(_)
            | ExprKind::Constant(_)
            | ExprKind::Local(_)
            | ExprKind::Continue(_)
            | ExprKind::Reject { .. }
            | ExprKind::Accept
            | ExprKind::Break { value: None, .. }
            | ExprKind::Return(None) => vec![],
            ExprKind::Field { base: only, .. }
            | ExprKind::Deref(only)
            | ExprKind::Borrow(only)
            | ExprKind::Coerce(only)
            | ExprKind::Len(only)
            | ExprKind::Repeat(only)
            | ExprKind::Not(only)
            | ExprKind::Negate(only)
            | ExprKind::Cast(only)
            | ExprKind::Break { value: Some(only), .. }
            | ExprKind::Return(Some(only))
            | ExprKind::Require { condition: only, .. }
            | ExprKind::Create { checks: only, .. }
            | ExprKind::Cells { list: only, .. } => vec![only],
            ExprKind::Index { base: left, index: right }
            | ExprKind::Arith { left, right, .. }
            | ExprKind::Order { left, right, .. }
            | ExprKind::Equal { left, right }
            | ExprKind::And { left, right }
            | ExprKind::Or { left, right }
            | ExprKind::Assign { place: left, value: right, .. } => vec![left, right],
            ExprKind::Subslice { slice, start, end } => {
                once(slice).chain(start).chain(end).map(|part| &$($mutable)? **part).collect()
            }
            ExprKind::If { condition, then, otherwise } => {
                [condition, then].into_iter().chain(otherwise).map(|part| &$($mutable)? **part).collect()
            }
            ExprKind::Record { fields, rest, .. } => {
                let rest = rest.$iter().map(|rest| &$($mutable)? **rest);
                fields.$iter().map(|(_, field)| field).chain(rest).collect()
            }
            ExprKind::Array(args) | ExprKind::CallClosure { args, .. } | ExprKind::Intrinsic { args, .. } => {
                args.$iter().collect()
            }
            ExprKind::Call { args, closures, .. } => {
                let bodies = closures.$iter().filter_map(|closure| match closure {
                    ClosureArg::Written { body, .. } => Some(body),
                    ClosureArg::Passed(_) => None,
                });
                args.$iter().chain(bodies).collect()
            }
            ExprKind::Block { statements, tail } => {
                let parts = statements.$iter().flat_map(|statement| match statement {
                    Statement::Let { value, otherwise, .. } => once(value).chain(otherwise.$iter().next()),
                    Statement::Expr(value) => once(value).chain(None),
                });
                parts.chain(tail.$iter().map(|tail| &$($mutable)? **tail)).collect()
            }
            ExprKind::Match { subject, arms } => {
                let parts = arms.$iter().flat_map(|Arm { guard, body, .. }| guard.$iter().chain([body]));
                once(&$($mutable)? **subject).chain(parts).collect()
            }
            ExprKind::Loop { kind, body, .. } => match &$($mutable)? **kind {
                LoopKind::Forever => vec![body],
                LoopKind::Range { start, end, .. } => vec![start, end, body],
                LoopKind::While(head) | LoopKind::Elements { of: head, .. } | LoopKind::List { list: head, .. } => {
                    vec![head, body]
                }
            },
        }
    };
}

impl Expr {
    /// The expressions directly inside it, in source order, the bodies of closures included.
    pub fn children(&self) -> Vec<&Expr> {
        children!(&self.kind, iter,)
    }

    pub fn children_mut(&mut self) -> Vec<&mut Expr> {
        children!(&mut self.kind, iter_mut, mut)
    }
}
