//! The registers and the straight-line instructions of RV64IMC with the B extension.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Index, IndexMut, Sub};

use strum::{Display, EnumIter};

use crate::abi::WORD_REGISTERS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(u8);

impl Reg {
    pub const ZERO: Self = Self(0);
    pub const RA: Self = Self(1);
    pub const SP: Self = Self(2);
    pub const A0: Self = Self(10);
    pub const A7: Self = Self(17);
    pub const T5: Self = Self(30);
    pub const T6: Self = Self(31);

    /// `a0` plus `index`.
    pub fn argument(index: usize) -> Self {
        assert!(index < WORD_REGISTERS, "argument word {index} has no register");
        Self(Self::A0.0 + index as u8)
    }

    pub fn number(self) -> u32 {
        self.0.into()
    }

    /// Whether the three-bit fields of compressed instructions can name it.
    pub fn is_compact(self) -> bool {
        (8..16).contains(&self.0)
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            n @ 0..=4 => f.write_str(["zero", "ra", "sp", "gp", "tp"][usize::from(n)]),
            n @ 5..=7 => write!(f, "t{}", n - 5),
            n @ 8..=9 => write!(f, "s{}", n - 8),
            n @ 10..=17 => write!(f, "a{}", n - 10),
            n @ 18..=27 => write!(f, "s{}", n - 16),
            n => write!(f, "t{}", n - 25),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(u32);

impl RegSet {
    pub const EMPTY: Self = Self(0);
    /// All but `zero` and `sp`.
    pub const GENERAL: Self = Self(!0b101);

    pub fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.0 & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || {
            let reg = self.first()?;
            self.0 &= self.0 - 1;
            Some(reg)
        })
    }

    pub fn first(self) -> Option<Reg> {
        (self.0 != 0).then_some(Reg(self.0.trailing_zeros() as u8))
    }

    /// A member that compressed instructions can name, or else any.
    pub fn best(self) -> Option<Reg> {
        Self(self.0 & 0xff00).first().or(self.first())
    }
}

impl From<Reg> for RegSet {
    fn from(reg: Reg) -> Self {
        Self(1 << reg.0)
    }
}

impl FromIterator<Reg> for RegSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(regs: I) -> Self {
        regs.into_iter().fold(Self::EMPTY, |set, reg| set | reg)
    }
}

impl<T: Into<RegSet>> BitOr<T> for RegSet {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<T: Into<RegSet>> BitOrAssign<T> for RegSet {
    fn bitor_assign(&mut self, other: T) {
        self.0 |= other.into().0;
    }
}

impl BitAnd for RegSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl<T: Into<RegSet>> Sub<T> for RegSet {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        Self(self.0 & !other.into().0)
    }
}

/// Something for each register.
#[derive(Clone, Copy, Default)]
pub struct PerReg<T>([T; 32]);

impl<T: PartialEq> PerReg<T> {
    pub fn positions(&self, wanted: T) -> RegSet {
        RegSet(self.0.iter().rfold(0, |set, item| set << 1 | u32::from(*item == wanted)))
    }
}

impl<T> Index<Reg> for PerReg<T> {
    type Output = T;

    fn index(&self, reg: Reg) -> &T {
        &self.0[usize::from(reg.0)]
    }
}

impl<T> IndexMut<Reg> for PerReg<T> {
    fn index_mut(&mut self, reg: Reg) -> &mut T {
        &mut self.0[usize::from(reg.0)]
    }
}

/// A signed immediate of 12 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Imm12(i16);

impl Imm12 {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1);

    pub fn new(value: i64) -> Option<Self> {
        (-2048..2048).contains(&value).then_some(Self(value as i16))
    }

    /// A shift amount or a bit's position, modulo 64.
    pub fn shift(amount: u64) -> Self {
        Self((amount % 64) as i16)
    }

    /// A multiple of 4,096 and an immediate that add up to `value`.
    pub fn split(value: i64) -> (i64, Self) {
        let low = value << 52 >> 52;
        (value.wrapping_sub(low), Self(low as i16))
    }

    pub fn get(self) -> i32 {
        self.0.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Alu {
    Add,
    Sub,
    Sll,
    Slt,
    Sltu,
    Xor,
    Srl,
    Sra,
    Or,
    And,
    Mul,
    Mulh,
    Mulhu,
    Div,
    Divu,
    Rem,
    Remu,
    Addw,
    Subw,
    Mulw,
    Andn,
    Orn,
    Xnor,
    Min,
    Minu,
    Max,
    Maxu,
    Rol,
    Ror,
    Rorw,
    Sh1add,
    Sh2add,
    Sh3add,
    #[strum(serialize = "add.uw")]
    AddUw,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum AluImm {
    Addi,
    Addiw,
    Slti,
    Sltiu,
    Xori,
    Ori,
    Andi,
    Slli,
    Srli,
    Srai,
    Rori,
    Roriw,
    Slliw,
    Srliw,
    #[strum(serialize = "slli.uw")]
    SlliUw,
    Bseti,
    Bclri,
    Binvi,
    Bexti,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Unary {
    Clz,
    Ctz,
    Cpop,
    Rev8,
    #[strum(serialize = "sext.b")]
    SextB,
    #[strum(serialize = "sext.h")]
    SextH,
    #[strum(serialize = "zext.h")]
    ZextH,
}

/// Which registers the compressed form of an operation takes. Its result replaces its first operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ShortForm {
    AnyRegister,
    CompactRegisters,
}

impl ShortForm {
    pub fn takes(self, reg: Reg) -> bool {
        reg != Reg::ZERO && (self == Self::AnyRegister || reg.is_compact())
    }
}

impl Alu {
    pub fn short_form(self) -> Option<ShortForm> {
        match self {
            Self::Add => Some(ShortForm::AnyRegister),
            Self::Sub | Self::Xor | Self::Or | Self::And | Self::Addw | Self::Subw => {
                Some(ShortForm::CompactRegisters)
            }
            _ => None,
        }
    }

    /// Whether it has a short form in which the result may replace either operand.
    pub fn shortens_either_way(self) -> bool {
        matches!(self, Self::Add | Self::Xor | Self::Or | Self::And | Self::Addw)
    }
}

impl AluImm {
    pub fn short_form(self, imm: Imm12) -> Option<ShortForm> {
        let small = (-32..32).contains(&imm.0);
        match self {
            Self::Addiw if small => Some(ShortForm::AnyRegister),
            Self::Andi if small => Some(ShortForm::CompactRegisters),
            // With a zero these would be hints.
            _ if imm.0 == 0 => None,
            Self::Addi if small => Some(ShortForm::AnyRegister),
            Self::Slli => Some(ShortForm::AnyRegister),
            Self::Srli | Self::Srai => Some(ShortForm::CompactRegisters),
            _ => None,
        }
    }
}

/// The size of a memory access, and for a load how it extends. The numbers are the encoding's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Width {
    B,
    H,
    W,
    D,
    Bu,
    Hu,
    Wu,
}

/// An instruction after which the next one runs, or else the function returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inst {
    /// `rd, rs1, rs2`
    Alu(Alu, Reg, Reg, Reg),
    AluImm(AluImm, Reg, Reg, Imm12),
    Unary(Unary, Reg, Reg),
    /// With the value that it makes, a multiple of 4,096.
    Lui(Reg, i32),
    /// `rd, base, offset`
    Load(Width, Reg, Reg, Imm12),
    /// `value, base, offset`. The width is a signed one.
    Store(Width, Reg, Reg, Imm12),
    Ecall,
    /// Jumps to the return address, in whichever register it is.
    Return(Reg),
}

impl Inst {
    /// Spelt as `c.mv` expands.
    pub fn copy(to: Reg, from: Reg) -> Self {
        if from == Reg::ZERO {
            Self::small(to, Imm12::ZERO)
        } else {
            Self::Alu(Alu::Add, to, Reg::ZERO, from)
        }
    }

    pub fn small(to: Reg, value: Imm12) -> Self {
        Self::AluImm(AluImm::Addi, to, Reg::ZERO, value)
    }

    /// With the operands in whichever order compresses.
    pub fn shortest(op: Alu, rd: Reg, a: Reg, b: Reg) -> Self {
        if rd == b && op.shortens_either_way() { Self::Alu(op, rd, b, a) } else { Self::Alu(op, rd, a, b) }
    }

    /// CKB-VM's one-cycle `a + b + c`, with the sum in `a` and the carry in `b`. The registers must differ.
    pub fn adc(a: Reg, b: Reg, c: Reg) -> [Self; 5] {
        [
            Self::Alu(Alu::Add, a, a, b),
            Self::Alu(Alu::Sltu, b, a, b),
            Self::Alu(Alu::Add, a, a, c),
            Self::Alu(Alu::Sltu, c, a, c),
            Self::Alu(Alu::Or, b, b, c),
        ]
    }

    /// Likewise `a - b - c`, with the difference in `a` and the borrow in `b`.
    pub fn sbb(a: Reg, b: Reg, c: Reg, d: Reg) -> [Self; 5] {
        [
            Self::Alu(Alu::Sub, b, a, b),
            Self::Alu(Alu::Sltu, d, a, b),
            Self::Alu(Alu::Sub, a, b, c),
            Self::Alu(Alu::Sltu, c, b, a),
            Self::Alu(Alu::Or, b, c, d),
        ]
    }

    pub fn written(self) -> Option<Reg> {
        match self {
            Self::Alu(_, rd, ..)
            | Self::AluImm(_, rd, ..)
            | Self::Unary(_, rd, _)
            | Self::Lui(rd, _)
            | Self::Load(_, rd, ..) => Some(rd),
            Self::Ecall => Some(Reg::A0),
            Self::Store(..) | Self::Return(_) => None,
        }
    }
}

impl fmt::Display for Inst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Alu(Alu::Add, rd, Reg::ZERO, rs) => write!(f, "mv {rd}, {rs}"),
            Self::Alu(op, rd, a, b) => write!(f, "{op} {rd}, {a}, {b}"),
            Self::AluImm(AluImm::Addi, rd, Reg::ZERO, imm) => write!(f, "li {rd}, {}", imm.0),
            Self::AluImm(op, rd, rs, imm) => write!(f, "{op} {rd}, {rs}, {}", imm.0),
            Self::Unary(op, rd, rs) => write!(f, "{op} {rd}, {rs}"),
            Self::Lui(rd, value) => write!(f, "lui {rd}, {:#x}", value as u32 >> 12),
            Self::Load(width, rd, base, offset) => write!(f, "l{width} {rd}, {}({base})", offset.0),
            Self::Store(width, value, base, offset) => write!(f, "s{width} {value}, {}({base})", offset.0),
            Self::Ecall => f.write_str("ecall"),
            Self::Return(Reg::RA) => f.write_str("ret"),
            Self::Return(link) => write!(f, "jr {link}"),
        }
    }
}
