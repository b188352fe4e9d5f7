//! Machine instructions on virtual registers, still in SSA form and with the IR's blocks.
//!
//! A sequence that CKB-VM fuses is one instruction here, so nothing can come between its parts.

use cellc_ir::{BlockId, FuncId, Relation, Site, SlotId};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::isa::{Alu, AluImm, Imm12, Reg, ShortForm, Unary, Width};
use crate::price::Price;

/// The IR's values keep their numbers. Constants and temporaries follow them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VReg(u32);
entity_impl!(VReg, "v");

/// A value that has no definition, and is made wherever it is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Word(u64),
    Address(SlotId, i32),
    StackPointer,
}

impl Constant {
    /// The register that always holds it.
    pub fn wired(self) -> Option<Reg> {
        match self {
            Self::Word(0) => Some(Reg::ZERO),
            Self::StackPointer => Some(Reg::SP),
            _ => None,
        }
    }
}

/// A part of the stack, whose offset is known only once registers are allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Area {
    Slot(SlotId),
    Spill(VReg),
    /// One of two words for moves that find no register free.
    Scratch(u8),
    /// This function's argument and result words beyond the registers.
    Incoming,
    /// Those of its callees.
    Outgoing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StackPlace {
    pub area: Area,
    pub offset: i64,
}

impl From<Area> for StackPlace {
    fn from(area: Area) -> Self {
        Self { area, offset: 0 }
    }
}

/// What an access adds to its base register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Displacement {
    Fixed(Imm12),
    /// The place's offset from `sp`.
    Stack(StackPlace),
}

/// Comments give `uses -> defs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Alu(Alu),
    AluImm(AluImm, Imm12),
    Unary(Unary),
    /// `base -> value`
    Load(Width, Displacement),
    /// `value, base ->`
    Store(Width, Displacement),
    /// Exits with the code unless the relation holds.
    Check(Relation, u8),
    /// `argument registers -> result registers`
    Call(FuncId),
    /// `number, arguments -> a0`
    Syscall,

    /// `x, y -> first, second`: both halves of a product, or a quotient and a remainder.
    Pair(Alu, Alu),
    /// `x, y -> sum, carry`
    Adcs,
    /// `x, y -> difference, borrow`
    Sbbs,
    /// `x, y, carry -> sum, carry`, which destroys all that it uses.
    Adc,
    /// `x, y, borrow -> difference, borrow`, which destroys all that it uses.
    Sbb,
    /// `x, y, z -> x + y, its carry + z`
    Add3,

    // A block's last instruction is one of these.
    Jump,
    Branch(Relation),
    /// `return address, result registers ->`
    Return,
    /// `return address, argument registers ->`
    TailCall(FuncId),
    Exit(u8),
    Unreachable,
}

impl Kind {
    /// The register in which the use at `index` must be.
    pub fn fixed_use(self, index: usize) -> Option<Reg> {
        match (self, index) {
            (Self::Call(_), _) => Some(Reg::argument(index)),
            (Self::Syscall, 0) => Some(Reg::A7),
            (Self::TailCall(_), 0) => Some(Reg::RA),
            (Self::Syscall | Self::TailCall(_) | Self::Return, 1..) => Some(Reg::argument(index - 1)),
            _ => None,
        }
    }

    /// The compressed form that it has if its result replaces an operand.
    pub fn short_form(self) -> Option<ShortForm> {
        match self {
            Self::Alu(op) => op.short_form(),
            Self::AluImm(op, imm) => op.short_form(imm),
            Self::Adcs => Some(ShortForm::AnyRegister),
            _ => None,
        }
    }

    /// How many of the first uses the first result would like to replace.
    pub fn replaceable_uses(self) -> usize {
        match self {
            Self::Alu(op) if op.shortens_either_way() => 2,
            Self::Adcs | Self::Adc => 2,
            Self::Sbb => 1,
            _ => usize::from(self.short_form().is_some()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub kind: Kind,
    pub uses: SmallVec<[VReg; 4]>,
    pub defs: SmallVec<[VReg; 4]>,
    pub site: Site,
}

impl Instruction {
    pub fn fixed_uses(&self) -> impl Iterator<Item = (Reg, VReg)> {
        self.uses.iter().enumerate().filter_map(|(index, &value)| Some((self.kind.fixed_use(index)?, value)))
    }
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub to: BlockId,
    pub args: Vec<VReg>,
}

#[derive(Clone, Default)]
pub struct Block {
    pub params: Vec<VReg>,
    pub insts: Vec<Instruction>,
    pub edges: Vec<Edge>,
    pub price: Price,
}

impl Block {
    pub fn edge_args(&self) -> impl Iterator<Item = VReg> {
        self.edges.iter().flat_map(|edge| edge.args.iter().copied())
    }
}

#[derive(Default)]
pub struct Function {
    /// The entry block's parameters are the return address and the arguments in use.
    pub blocks: SecondaryMap<BlockId, Block>,
    pub constants: PrimaryMap<VReg, Option<Constant>>,
    /// The entry has none.
    pub return_address: Option<VReg>,
    /// What the registers hold on entry.
    pub arrivals: Vec<(Reg, VReg)>,
    /// The arguments that can stay where the caller put them, with their offsets in [`Area::Incoming`].
    pub stack_arguments: FxHashMap<VReg, u32>,
    /// The size of [`Area::Outgoing`].
    pub outgoing_bytes: u32,
}

impl Function {
    pub fn is_constant(&self, value: VReg) -> bool {
        self.constants[value].is_some()
    }

    pub fn word(&self, value: VReg) -> Option<u64> {
        if let Some(Constant::Word(word)) = self.constants[value] { Some(word) } else { None }
    }

    /// Where a value is when no register holds it.
    pub fn home(&self, value: VReg) -> StackPlace {
        match self.stack_arguments.get(&value) {
            Some(&offset) => StackPlace { area: Area::Incoming, offset: offset.into() },
            None => Area::Spill(value).into(),
        }
    }
}
