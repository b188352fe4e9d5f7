//! A file as it is written: no name is resolved and nothing has a type.

use std::sync::OnceLock;

use cellc_ir::{Arith, Inline, IntType};
use ethnum::U256;

use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::tree::Order;

/// A name. `self`, `Self` and a field's position (`0`) are names too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ident {
    pub name: String,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub struct File {
    pub items: Vec<Item>,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub attributes: Vec<Attribute>,
    pub public: bool,
    pub kind: ItemKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ItemKind {
    /// Nested lists are flattened.
    Use(Vec<Import>),
    Const(Const),
    Alias(Alias),
    Struct(Struct),
    Enum(Enum),
    Impl(Impl),
    /// Also an `action` or a `lock`.
    Function(Function),
    /// `test "name" { … }`, whose body is only matched by brackets.
    Test {
        name: String,
        body: Span,
    },
    /// An item with a syntax error, which has been reported. Uses of its name should stay silent.
    /// Without a name it may have declared anything: it is a `use`, an `impl`, or unrecognisable.
    Broken {
        name: Option<Ident>,
    },
}

/// The parser refuses unknown attributes, and those on a kind of item that they do not fit.
#[derive(Clone, Debug)]
pub struct Attribute {
    pub kind: AttributeKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum AttributeKind {
    /// On a `fn`.
    Inline(Inline),
    /// `#[tag = N]`, on an `action`.
    Tag(u32),
    /// `#[allow(shared_outputs)]`, on a `lock`.
    AllowSharedOutputs,
    /// On a struct or an enum.
    Derive(Vec<Ident>),
    /// `#[word]`, on a struct of the library that wraps one `u64` and is passed as an integer is.
    Word,
}

/// `use a::b as c;`, or `use a::*;`. For `a::{self}` the path is `a`.
#[derive(Clone, Debug)]
pub struct Import {
    /// Never empty.
    pub path: Vec<Ident>,
    pub rename: Option<Ident>,
    pub glob: bool,
}

#[derive(Clone, Debug)]
pub struct Const {
    pub name: Ident,
    pub ty: Type,
    pub value: Expr,
}

/// `type Name<T> = …;`
#[derive(Clone, Debug)]
pub struct Alias {
    pub name: Ident,
    pub generics: Vec<Generic>,
    pub ty: Type,
}

#[derive(Clone, Debug)]
pub struct Generic {
    pub name: Ident,
    pub kind: GenericKind,
}

#[derive(Clone, Debug)]
pub enum GenericKind {
    /// With the bounds that a `where` clause adds.
    Type { bounds: Vec<Bound> },
    /// `const N: u64`
    Const(Type),
}

#[derive(Clone, Debug)]
pub enum Bound {
    Named(Path),
    Closure(ClosureType),
}

/// `Fn(A, B) -> R`, or the same with `FnMut` or `FnOnce`.
#[derive(Clone, Debug)]
pub struct ClosureType {
    pub params: Vec<Type>,
    pub result: Option<Box<Type>>,
    pub span: Span,
}

/// The word in front of a struct or an enum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    Plain,
    View,
    Resource,
    /// Never an enum.
    Table,
}

#[derive(Clone, Debug)]
pub struct Struct {
    pub flavour: Flavour,
    pub name: Ident,
    pub generics: Vec<Generic>,
    pub fields: Fields,
}

#[derive(Clone, Debug)]
pub struct Fields {
    pub shape: Shape,
    /// Those of a tuple shape are named by position.
    pub list: Vec<Field>,
    /// The `..` that admits trailing data. Only a resource has one.
    pub open: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Named,
    Tuple,
    Unit,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub public: bool,
    pub name: Ident,
    pub ty: Type,
}

#[derive(Clone, Debug)]
pub struct Enum {
    pub flavour: Flavour,
    pub name: Ident,
    pub generics: Vec<Generic>,
    pub variants: Vec<Variant>,
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub name: Ident,
    pub fields: Fields,
    pub number: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Impl {
    pub generics: Vec<Generic>,
    pub ty: Type,
    /// Each is a `Function`, a `Const` or `Broken`.
    pub items: Vec<Item>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub kind: FunctionKind,
    pub name: Ident,
    pub generics: Vec<Generic>,
    pub receiver: Option<Receiver>,
    pub params: Vec<Param>,
    pub result: Option<Type>,
    pub body: Body,
}

/// An `Action` or a `Lock` has no generics, receiver or result. `const fn` is a plain `Fn`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    Fn,
    Action,
    Lock,
}

/// `self`, `mut self`, `&self` or `&mut self`. Only in an `impl`.
#[derive(Clone, Copy, Debug)]
pub struct Receiver {
    pub by_ref: bool,
    pub mutable: bool,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Param {
    /// Present exactly in an `action` or a `lock`.
    pub source: Option<ParamSource>,
    pub pattern: Pattern,
    pub ty: Type,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParamSource {
    Args,
    Witness,
    Input,
    Output,
}

/// A function's block, which [`Body::get`] parses when it is first asked for.
#[derive(Clone, Debug)]
pub struct Body {
    pub span: Span,
    pub(super) parameter_named_any: Option<Span>,
    pub(super) parsed: OnceLock<Result<Expr, Diagnostic>>,
}

#[derive(Clone, Debug)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum TypeKind {
    Path(Path),
    /// `()` is the empty one; `(T)` is just `T`.
    Tuple(Vec<Type>),
    Array {
        element: Box<Type>,
        length: Box<Expr>,
    },
    /// `[T]`: behind a reference, as a list of cells, or after `impl`.
    Slice(Box<Type>),
    Ref {
        mutable: bool,
        target: Box<Type>,
    },
    /// `impl Fn(A) -> B`
    Closure(ClosureType),
    /// `!`
    Never,
    /// `_`
    Infer,
}

#[derive(Clone, Debug)]
pub struct Path {
    /// Never empty.
    pub segments: Vec<Segment>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Segment {
    pub name: Ident,
    pub args: Vec<GenericArg>,
}

#[derive(Clone, Debug)]
pub enum GenericArg {
    /// A bare name is always here, even if it names a constant.
    Type(Type),
    /// A literal, or an expression in braces.
    Const(Expr),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Literal {
    Bool(bool),
    /// Never negative. `b'a'` is here, with the suffix `u8`.
    Int {
        value: U256,
        suffix: Option<IntType>,
    },
    /// `"abc"`
    Str(String),
    /// `b"abc"` or `hex"61 62 63"`
    Bytes(Vec<u8>),
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

/// Parentheses leave no node; they only widen the span.
#[derive(Clone, Debug)]
pub enum ExprKind {
    Literal(Literal),
    Path(Path),
    /// `<[u8; 4]>::name`
    Associated {
        ty: Box<Type>,
        item: Segment,
    },
    Tuple(Vec<Expr>),
    Array(Vec<Expr>),
    Repeat {
        element: Box<Expr>,
        length: Box<Expr>,
    },
    /// `Path { a: 1, b, ..rest }`
    Record {
        path: Path,
        fields: FieldValues,
    },

    Field {
        base: Box<Expr>,
        field: Ident,
    },
    /// The index may be a `Range`.
    Index {
        base: Box<Expr>,
        index: Box<Expr>,
    },
    Call {
        callee: Box<Expr>,
        args: Vec<Expr>,
    },
    MethodCall {
        receiver: Box<Expr>,
        method: Segment,
        args: Vec<Expr>,
    },
    /// `value?`
    Try(Box<Expr>),

    Unary {
        op: UnaryOp,
        operand: Box<Expr>,
    },
    Binary {
        op: BinaryOp,
        op_span: Span,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    Cast {
        value: Box<Expr>,
        ty: Box<Type>,
    },
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        inclusive: bool,
    },
    Assign {
        place: Box<Expr>,
        op: Option<Arith>,
        value: Box<Expr>,
    },
    Closure {
        params: Vec<ClosureParam>,
        result: Option<Box<Type>>,
        body: Box<Expr>,
    },

    Block(Block),
    /// `then` is a `Block`; `otherwise` is a `Block` or an `If`.
    If {
        condition: Box<Condition>,
        then: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    Match {
        subject: Box<Expr>,
        arms: Vec<Arm>,
    },
    /// A label's name has no quote. `unroll` is `#[unroll]`.
    Loop {
        label: Option<Ident>,
        kind: Box<LoopKind>,
        body: Box<Expr>,
        unroll: bool,
    },
    Break {
        label: Option<Ident>,
        value: Option<Box<Expr>>,
    },
    Continue {
        label: Option<Ident>,
    },
    Return(Option<Box<Expr>>),

    /// The reason is meant to be a string or an enum's variant.
    Require {
        condition: Box<Expr>,
        reason: Option<Box<Expr>>,
    },
    Reject {
        reason: Option<Box<Expr>>,
    },
    Accept,
    /// `create target = data with { … }`. `data` is `Any`, a `Record`, or any other expression.
    Create {
        target: Ident,
        data: Box<Expr>,
        with: Option<FieldValues>,
    },
    /// The waiver `any`. It occurs only as a `Create`'s data, or as a field's value or the `..rest`
    /// in its `with`, in its data's record, or in a record directly nested in that.
    Any,
}

/// The braces of a record or of a `with`.
#[derive(Clone, Debug)]
pub struct FieldValues {
    /// The shorthand `a` is written out as `a: a`.
    pub list: Vec<(Ident, Expr)>,
    pub rest: Option<Box<Expr>>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Not,
    Negate,
    Deref,
    Borrow { mutable: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Arith(Arith),
    Order(Order),
    Equal,
    NotEqual,
    And,
    Or,
    /// `++`, which binds as `+` does.
    Concat,
}

#[derive(Clone, Debug)]
pub struct ClosureParam {
    pub pattern: Pattern,
    pub ty: Option<Type>,
}

#[derive(Clone, Debug)]
pub enum Condition {
    Test(Expr),
    Let { pattern: Pattern, value: Expr },
}

#[derive(Clone, Debug)]
pub enum LoopKind {
    Forever,
    While(Condition),
    For { pattern: Pattern, over: Expr },
}

#[derive(Clone, Debug)]
pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub statements: Vec<Statement>,
    pub tail: Option<Box<Expr>>,
}

#[derive(Clone, Debug)]
pub enum Statement {
    Let(Box<Let>),
    /// A constant declared in a block.
    Const(Box<Const>),
    /// Only a block, an `if`, a `match` or a loop can lack the semicolon.
    Expr {
        value: Expr,
        semicolon: bool,
    },
}

/// The parser refuses a `let` without a value.
#[derive(Clone, Debug)]
pub struct Let {
    pub pattern: Pattern,
    pub ty: Option<Type>,
    pub value: Expr,
    pub otherwise: Option<Expr>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum PatternKind {
    /// `_`
    Wildcard,
    /// `..`, at most once, directly in a `Tuple`, a `TupleRecord` or an `Array`.
    Rest,
    /// A lone name, so also `None` or a constant. With `by_ref`, `mutable` means `ref mut`.
    Name {
        name: Ident,
        mutable: bool,
        by_ref: bool,
    },
    /// `name @ pattern`; `binding` is a `Name`.
    At {
        binding: Box<Pattern>,
        pattern: Box<Pattern>,
    },
    /// A `Literal`, a negated one, or a `Path` that is more than a lone name.
    Value(Box<Expr>),
    /// Each end is a `Literal`, a negated one, or a `Path`.
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        inclusive: bool,
    },
    Tuple(Vec<Pattern>),
    Array(Vec<Pattern>),
    /// `Some(x)`
    TupleRecord {
        path: Path,
        fields: Vec<Pattern>,
    },
    /// `Point { x, y: 0, .. }`, the shorthand written out.
    Record {
        path: Path,
        fields: Vec<(Ident, Pattern)>,
        rest: bool,
    },
    /// `&pattern` or `&mut pattern`
    Deref(Box<Pattern>),
    Or(Vec<Pattern>),
}
