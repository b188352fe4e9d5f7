//! Programs, functions, blocks and instructions.

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

use crate::{Class, Op, Relation, Scalar, Type, TypeId, Types};

macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

entities! {
    FuncId "f";
    BlockId "b";
    Value "v";
    /// A buffer in a function's frame.
    SlotId "s";
    /// Constant bytes in the program's image.
    DataId "c";
    /// A scalar that may be assigned many times, until `ssa::construct` turns it into values.
    Variable "x";
}

/// How far a program has been lowered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Values have the source's integer types, and memory operations name nominal types.
    Typed,
    /// Every value is a word or a pointer. A wide integer is its limbs, lowest first; a narrow one is
    /// extended by its sign or by zeros; a `bool` is 0 or 1. Only loads and stores name narrow integers.
    Words,
    /// Also, inputs and outputs are the words of the calling convention, the transaction is read by
    /// syscalls, and memory is touched only by loads and stores. This is what the checker sees.
    Machine,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub level: Level,
    pub types: Types,
    /// Each function comes after all those that it calls. The last is the entry: it has no inputs
    /// and never returns.
    pub functions: PrimaryMap<FuncId, Function>,
    pub data: PrimaryMap<DataId, Data>,
}

impl Program {
    pub fn entry(&self) -> FuncId {
        self.functions.last().expect("a program has an entry").0
    }

    /// Whether the block calls a `#[cold]` function.
    pub fn is_cold(&self, block: &Block) -> bool {
        block
            .insts
            .iter()
            .any(|inst| matches!(inst.op, Op::Call(id) if self.functions[id].inline == Inline::Cold))
    }

    /// Changes one function while the rest of the program, and so all its callees, can be read.
    pub fn edit<R>(&mut self, id: FuncId, change: impl FnOnce(&mut Function, &Program) -> R) -> R {
        let blank = Signature { parameters: vec![], result: Types::UNIT };
        let mut function =
            std::mem::replace(&mut self.functions[id], Function::new(String::new(), blank, &self.types));
        let result = change(&mut function, self);
        self.functions[id] = function;
        result
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Data {
    pub ty: TypeId,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct Function {
    /// Unique in the program.
    pub name: String,
    /// As the source declares it, at every level.
    pub signature: Signature,
    pub inline: Inline,
    /// What each parameter of the entry block is.
    pub inputs: Vec<Input>,
    /// What `return` hands back.
    pub outputs: Vec<Scalar>,
    pub slots: PrimaryMap<SlotId, Slot>,
    /// The first is the entry, which no edge leads to. Every loop has a single entry.
    pub blocks: PrimaryMap<BlockId, Block>,
    pub values: PrimaryMap<Value, Scalar>,
    /// Sorted. They are all the ways in which this function may pass bytes into or out of a nominal type.
    pub conversions: Vec<Conversion>,
    /// Whether it or a function that it calls may name the arena. The optimiser sets it.
    pub uses_arena: bool,
    /// Whether it or a callee asks the VM something, or starts another script.
    pub asks_vm: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inline {
    #[default]
    ByCost,
    Always,
    Never,
    /// Never, and a block that calls it hardly ever runs.
    Cold,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Conversion {
    pub from: TypeId,
    pub to: TypeId,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub parameters: Vec<Parameter>,
    pub result: TypeId,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    pub ty: TypeId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Value(Scalar),
    /// A pointer to `size` bytes, or to a number of them known only at run time.
    Pointer {
        access: Access,
        size: Option<u32>,
    },
}

/// What a function does through a pointer that it is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Reads it; nothing writes those bytes during the call.
    Read,
    /// Reads and writes it; no other input reaches those bytes.
    Write,
    /// Writes all of it before it returns, and reads only what it wrote; no other input reaches it.
    Fill,
}

impl Input {
    pub fn scalar(self) -> Scalar {
        match self {
            Self::Value(scalar) => scalar,
            Self::Pointer { .. } => Scalar::Pointer,
        }
    }
}

impl Signature {
    /// The inputs at the typed level: those of each parameter, then the destination of a result
    /// that lives in memory.
    pub fn inputs(&self, types: &Types) -> Vec<Input> {
        let mut inputs: Vec<_> = self.parameters.iter().flat_map(|p| p.inputs(types)).collect();
        if types.class(self.result) == Class::Memory {
            inputs.push(Input::Pointer { access: Access::Fill, size: Some(types.size(self.result)) });
        }
        inputs
    }

    /// The outputs at the typed level: a result that does not live in memory, then what is handed back.
    pub fn outputs(&self, types: &Types) -> Vec<Scalar> {
        let result = Some(self.result).filter(|&result| types.class(result) != Class::Memory);
        result.into_iter().chain(self.handed_back(types)).flat_map(|ty| types.scalars(ty)).collect()
    }

    /// The views that are lent with `&mut`.
    pub fn handed_back(&self, types: &Types) -> impl Iterator<Item = TypeId> {
        self.parameters.iter().filter_map(|parameter| types.handed_back(parameter.ty))
    }
}

impl Parameter {
    /// The inputs at the typed level. A value that lives in memory is lent; a callee that wants to
    /// change it makes a copy.
    pub fn inputs(&self, types: &Types) -> Vec<Input> {
        match types.class(self.ty) {
            Class::Memory => vec![Input::Pointer { access: Access::Read, size: Some(types.size(self.ty)) }],
            _ => scalar_inputs(types, self.ty),
        }
    }
}

fn scalar_inputs(types: &Types, ty: TypeId) -> Vec<Input> {
    let pointer =
        |mutable, size| Input::Pointer { access: if mutable { Access::Write } else { Access::Read }, size };
    match types[ty] {
        _ if types.class(ty) != Class::View => types.scalars(ty).into_iter().map(Input::Value).collect(),
        Type::Ref { target, .. } if types.class(target) == Class::View => scalar_inputs(types, target),
        Type::Ref { target, mutable } => vec![pointer(mutable, Some(types.size(target)))],
        Type::Slice { mutable, .. } => vec![pointer(mutable, None), Input::Value(Scalar::WORD)],
        ref view => {
            let tag = matches!(view, Type::Enum { .. }).then_some(Input::Value(Scalar::WORD));
            tag.into_iter().chain(view.children().into_iter().flat_map(|f| scalar_inputs(types, f))).collect()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    /// The variable, parameter or temporary that owns the buffer, for people to read.
    pub owner: String,
    /// Its width is the buffer's size.
    pub ty: TypeId,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub params: Vec<Value>,
    pub insts: Vec<Inst>,
    pub end: Terminator,
    /// Where the terminator comes from.
    pub site: Site,
    /// Set on the head of a loop that the source asks to have unrolled.
    pub unroll: bool,
}

pub type Operands = SmallVec<[Operand; 3]>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inst {
    pub op: Op,
    pub args: Operands,
    pub results: SmallVec<[Value; 3]>,
    pub site: Site,
}

impl Inst {
    pub fn new_check(condition: Condition, code: u8, site: Site) -> Self {
        let op = Op::Check { relation: condition.relation, code };
        Self { op, args: condition.args[..].into(), results: SmallVec::new(), site }
    }

    /// For a check, its condition and exit code.
    pub fn check(&self) -> Option<(Condition, u8)> {
        let Op::Check { relation, code } = self.op else { return None };
        Some((Condition::new(relation, self.args[0], self.args[1]), code))
    }
}

/// A position in the source, which only the front end can read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site(pub u32);

impl Site {
    /// Library code has no position of its own: it stands where it is called.
    pub const CALLER: Self = Self(0);
}

/// Constants and fixed addresses are operands and not instructions, so the back end alone decides
/// where they are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Operand {
    Value(Value),
    /// An address in a slot.
    Slot(SlotId, i32),
    /// An address in constant data.
    Data(DataId, i32),
    /// An address in the [arena](crate::arena).
    Arena(i32),
    /// A constant of whichever type its place needs, extended to 64 bits as that type is. As a wide
    /// integer it is extended by zeros. As a pointer it is 0, and points at nothing.
    Word(u64),
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl Operand {
    pub fn value(self) -> Option<Value> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }

    pub fn word(self) -> Option<u64> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }

    /// This address moved by `bytes`, if that takes no instruction.
    pub fn plus(self, bytes: i64) -> Option<Self> {
        let moved = |offset: i32| i32::try_from(bytes).ok()?.checked_add(offset);
        match self {
            _ if bytes == 0 => Some(self),
            Self::Slot(slot, offset) => Some(Self::Slot(slot, moved(offset)?)),
            Self::Data(data, offset) => Some(Self::Data(data, moved(offset)?)),
            Self::Arena(offset) => Some(Self::Arena(moved(offset)?)),
            Self::Value(_) | Self::Word(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    pub relation: Relation,
    pub args: [Operand; 2],
}

impl Condition {
    pub fn new(relation: Relation, a: Operand, b: Operand) -> Self {
        Self { relation, args: [a, b] }
    }

    /// That a `bool` is true.
    pub fn is_true(flag: Operand) -> Self {
        Self::new(Relation::Ne, flag, Operand::Word(0))
    }

    pub fn negated(self) -> Self {
        Self { relation: self.relation.negated(), ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub to: BlockId,
    pub args: Vec<Operand>,
}

impl From<BlockId> for Edge {
    fn from(to: BlockId) -> Self {
        Self { to, args: vec![] }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Terminator {
    Jump(Edge),
    /// Takes the first edge if the condition holds.
    Branch(Condition, [Edge; 2]),
    Return(Vec<Operand>),
    /// Ends the script: 0 accepts.
    Exit(u8),
    /// After a call of a function that never returns, and in a block that nothing leads to.
    #[default]
    Unreachable,
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Return(_) | Self::Exit(_) | Self::Unreachable => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            Self::Return(_) | Self::Exit(_) | Self::Unreachable => &mut [],
        }
    }

    /// The operands that the terminator itself reads, without those of its edges.
    pub fn own_operands(&self) -> &[Operand] {
        match self {
            Self::Branch(condition, _) => &condition.args,
            Self::Return(values) => values,
            Self::Jump(_) | Self::Exit(_) | Self::Unreachable => &[],
        }
    }

    pub fn operands(&self) -> impl Iterator<Item = Operand> {
        self.own_operands().iter().chain(self.edges().iter().flat_map(|edge| &edge.args)).copied()
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        let (own, edges): (&mut [Operand], &mut [Edge]) = match self {
            Self::Jump(edge) => (&mut [], std::slice::from_mut(edge)),
            Self::Branch(condition, edges) => (&mut condition.args, edges),
            Self::Return(values) => (values, &mut []),
            Self::Exit(_) | Self::Unreachable => (&mut [], &mut []),
        };
        own.iter_mut().chain(edges.iter_mut().flat_map(|edge| &mut edge.args))
    }
}

impl Block {
    /// The parameters and the results.
    pub fn definitions_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.params.iter_mut().chain(self.insts.iter_mut().flat_map(|inst| &mut inst.results))
    }

    pub fn operands(&self) -> impl Iterator<Item = Operand> {
        self.insts.iter().flat_map(|inst| inst.args.iter().copied()).chain(self.end.operands())
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        self.insts.iter_mut().flat_map(|inst| &mut inst.args).chain(self.end.operands_mut())
    }
}

impl Function {
    pub const ENTRY: BlockId = BlockId(0);

    /// A function at the typed level, with an entry block that has its parameters and nothing else.
    pub fn new(name: String, signature: Signature, types: &Types) -> Self {
        let inputs = signature.inputs(types);
        let mut values = PrimaryMap::new();
        let params = inputs.iter().map(|input| values.push(input.scalar())).collect();
        Self {
            name,
            outputs: signature.outputs(types),
            signature,
            inline: Inline::ByCost,
            inputs,
            slots: PrimaryMap::new(),
            blocks: [Block { params, ..Block::default() }].into_iter().collect(),
            values,
            conversions: vec![],
            uses_arena: false,
            asks_vm: false,
        }
    }

    /// Records that bytes of one type may be taken as another, if that concerns a nominal type.
    pub fn converts(&mut self, types: &Types, conversion @ Conversion { from, to }: Conversion) {
        if from != to
            && (types.has_nominal(from) || types.has_nominal(to))
            && let Err(position) = self.conversions.binary_search(&conversion)
        {
            self.conversions.insert(position, conversion);
        }
    }

    /// Whether a second call with the same inputs is sure to do what the first did.
    pub fn is_repeatable(&self) -> bool {
        !self.uses_arena && !self.asks_vm
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.values().flat_map(|block| &block.insts)
    }

    pub fn callees(&self) -> impl Iterator<Item = FuncId> {
        self.insts().filter_map(|inst| if let Op::Call(callee) = inst.op { Some(callee) } else { None })
    }

    /// The operand's type, unless it is a constant that fits any.
    pub fn type_of(&self, operand: Operand) -> Option<Scalar> {
        match operand {
            Operand::Value(value) => Some(self.values[value]),
            Operand::Slot(..) | Operand::Data(..) | Operand::Arena(_) => Some(Scalar::Pointer),
            Operand::Word(_) => None,
        }
    }
}
