//! What each of CKB-VM's instructions means, as terms.

use std::fmt;

use ckb_vm::ckb_vm_definitions::instructions::{self as vm, InstructionOpcode, instruction_opcode_name};
use ckb_vm::instructions::tagged::TaggedInstruction;
use ckb_vm::instructions::{Itype, Rtype, Stype, Utype, extract_opcode, instruction_length};

use crate::register::Register;
use crate::term::{Term, Terms};
use crate::word::{Binary, Extension, Relation, Unary, Width};

#[derive(Clone, Copy)]
pub struct Instruction {
    opcode: InstructionOpcode,
    pub length: u8,
    pub action: Action,
}

/// Addresses relative to `pc` have been made absolute.
#[derive(Clone, Copy)]
pub enum Action {
    Compute { formula: Formula, to: Register, first: Register, second: Source },
    Constant { to: Register, value: u64 },
    Load { width: Width, extension: Extension, to: Register, base: Register, offset: u64 },
    Store { width: Width, from: Register, base: Register, offset: u64 },
    Branch { relation: Relation, first: Register, second: Register, target: u64 },
    Jump { link: Register, base: Register, offset: u64 },
    Ecall,
}

#[derive(Clone, Copy)]
pub enum Source {
    Register(Register),
    Immediate(u64),
}

/// The result of an instruction, from its two operands.
pub type Formula = fn(&mut Terms, Term, Term) -> Term;

impl Instruction {
    /// `None` for what no program needs: fences, and `ebreak`, after which the VM carries on.
    pub fn new(decoded: ckb_vm::Instruction, pc: u64) -> Option<Self> {
        let opcode = extract_opcode(decoded);
        let action = match TaggedInstruction::try_from(decoded).ok()? {
            TaggedInstruction::Rtype(_) if opcode == vm::OP_ECALL => Action::Ecall,
            TaggedInstruction::Rtype(fields) => with_registers(fields)?,
            TaggedInstruction::Itype(fields) => with_immediate(fields)?,
            TaggedInstruction::Stype(fields) => store_or_branch(fields, pc)?,
            TaggedInstruction::Utype(fields) => with_upper_immediate(fields, pc)?,
            TaggedInstruction::R4type(_) | TaggedInstruction::R5type(_) => return None,
        };
        Some(Self { opcode, length: instruction_length(decoded), action })
    }

    /// One of the same length that does nothing.
    pub fn idle(decoded: ckb_vm::Instruction) -> Self {
        let action = Action::Constant { to: Register::ZERO, value: 0 };
        Self { opcode: extract_opcode(decoded), length: instruction_length(decoded), action }
    }
}

fn with_registers(fields: Rtype) -> Option<Action> {
    let (to, first) = (Register::new(fields.rd()), Register::new(fields.rs1()));
    let second = Source::Register(Register::new(fields.rs2()));
    Some(Action::Compute { formula: formula(fields.op())?, to, first, second })
}

fn with_immediate(fields: Itype) -> Option<Action> {
    let (to, base, offset) =
        (Register::new(fields.rd()), Register::new(fields.rs1()), fields.immediate_s() as u64);
    let load = |width, extension| Action::Load { width, extension, to, base, offset };
    Some(match fields.op() {
        vm::OP_LB_VERSION1 => load(Width::Byte, Extension::Sign),
        vm::OP_LH_VERSION1 => load(Width::Half, Extension::Sign),
        vm::OP_LW_VERSION1 => load(Width::Word, Extension::Sign),
        vm::OP_LBU_VERSION1 => load(Width::Byte, Extension::Zeros),
        vm::OP_LHU_VERSION1 => load(Width::Half, Extension::Zeros),
        vm::OP_LWU_VERSION1 => load(Width::Word, Extension::Zeros),
        vm::OP_LD_VERSION1 => load(Width::Double, Extension::Zeros),
        vm::OP_JALR_VERSION1 => Action::Jump { link: to, base, offset },
        opcode => {
            Action::Compute { formula: formula(opcode)?, to, first: base, second: Source::Immediate(offset) }
        }
    })
}

fn store_or_branch(fields: Stype, pc: u64) -> Option<Action> {
    let (first, second) = (Register::new(fields.rs1()), Register::new(fields.rs2()));
    let offset = fields.immediate_s() as u64;
    let store = |width| Action::Store { width, from: second, base: first, offset };
    let branch = |relation| Action::Branch { relation, first, second, target: pc.wrapping_add(offset) };
    Some(match fields.op() {
        vm::OP_SB => store(Width::Byte),
        vm::OP_SH => store(Width::Half),
        vm::OP_SW => store(Width::Word),
        vm::OP_SD => store(Width::Double),
        vm::OP_BEQ => branch(Relation::Eq),
        vm::OP_BNE => branch(Relation::Ne),
        vm::OP_BLT => branch(Relation::Lt),
        vm::OP_BGE => branch(Relation::Ge),
        vm::OP_BLTU => branch(Relation::Ltu),
        vm::OP_BGEU => branch(Relation::Geu),
        _ => return None,
    })
}

fn with_upper_immediate(fields: Utype, pc: u64) -> Option<Action> {
    let (to, value) = (Register::new(fields.rd()), fields.immediate_s() as u64);
    Some(match fields.op() {
        vm::OP_LUI => Action::Constant { to, value },
        vm::OP_AUIPC => Action::Constant { to, value: pc.wrapping_add(value) },
        vm::OP_JAL => Action::Jump { link: to, base: Register::ZERO, offset: pc.wrapping_add(value) },
        _ => return None,
    })
}

fn formula(opcode: InstructionOpcode) -> Option<Formula> {
    use Binary::*;
    use Extension::{Sign, Zeros};
    Some(match opcode {
        vm::OP_ADD | vm::OP_ADDI => |t, a, b| t.binary(Add, a, b),
        vm::OP_SUB => |t, a, b| t.binary(Sub, a, b),
        vm::OP_AND | vm::OP_ANDI => |t, a, b| t.binary(And, a, b),
        vm::OP_OR | vm::OP_ORI => |t, a, b| t.binary(Or, a, b),
        vm::OP_XOR | vm::OP_XORI => |t, a, b| t.binary(Xor, a, b),
        vm::OP_SLL | vm::OP_SLLI => |t, a, b| t.binary(Shl, a, b),
        vm::OP_SRL | vm::OP_SRLI => |t, a, b| t.binary(Shr, a, b),
        vm::OP_SRA | vm::OP_SRAI => |t, a, b| t.binary(Sar, a, b),
        vm::OP_SLT | vm::OP_SLTI => |t, a, b| t.compare(Relation::Lt, a, b),
        vm::OP_SLTU | vm::OP_SLTIU => |t, a, b| t.compare(Relation::Ltu, a, b),
        vm::OP_ADDW | vm::OP_ADDIW => |t, a, b| low_half(t, Add, a, b),
        vm::OP_SUBW => |t, a, b| low_half(t, Sub, a, b),
        vm::OP_SLLW | vm::OP_SLLIW => |t, a, b| shift_half(t, Shl, a, b),
        vm::OP_SRLW | vm::OP_SRLIW => |t, a, b| shift_half(t, Shr, a, b),
        vm::OP_SRAW | vm::OP_SRAIW => |t, a, b| shift_half(t, Sar, a, b),

        vm::OP_MUL => |t, a, b| t.binary(Mul, a, b),
        vm::OP_MULH => |t, a, b| t.binary(Mulh, a, b),
        vm::OP_MULHU => |t, a, b| t.binary(Mulhu, a, b),
        vm::OP_DIV => |t, a, b| t.binary(Div, a, b),
        vm::OP_DIVU => |t, a, b| t.binary(Divu, a, b),
        vm::OP_REM => |t, a, b| t.binary(Rem, a, b),
        vm::OP_REMU => |t, a, b| t.binary(Remu, a, b),
        vm::OP_MULW => |t, a, b| low_half(t, Mul, a, b),
        vm::OP_DIVW => |t, a, b| divide_half(t, Div, Sign, a, b),
        vm::OP_DIVUW => |t, a, b| divide_half(t, Divu, Zeros, a, b),
        vm::OP_REMW => |t, a, b| divide_half(t, Rem, Sign, a, b),
        vm::OP_REMUW => |t, a, b| divide_half(t, Remu, Zeros, a, b),

        vm::OP_SH1ADD => |t, a, b| shift_add(t, 64, 1, a, b),
        vm::OP_SH2ADD => |t, a, b| shift_add(t, 64, 2, a, b),
        vm::OP_SH3ADD => |t, a, b| shift_add(t, 64, 3, a, b),
        vm::OP_ADDUW => |t, a, b| shift_add(t, 32, 0, a, b),
        vm::OP_SH1ADDUW => |t, a, b| shift_add(t, 32, 1, a, b),
        vm::OP_SH2ADDUW => |t, a, b| shift_add(t, 32, 2, a, b),
        vm::OP_SH3ADDUW => |t, a, b| shift_add(t, 32, 3, a, b),
        vm::OP_SLLIUW => |t, a, b| {
            let low = t.zero_extend(32, a);
            t.binary(Shl, low, b)
        },

        vm::OP_ANDN => |t, a, b| with_inverse(t, And, a, b),
        vm::OP_ORN => |t, a, b| with_inverse(t, Or, a, b),
        vm::OP_XNOR => |t, a, b| with_inverse(t, Xor, a, b),
        vm::OP_MIN => |t, a, b| t.binary(Min, a, b),
        vm::OP_MAX => |t, a, b| t.binary(Max, a, b),
        vm::OP_MINU => |t, a, b| t.binary(Minu, a, b),
        vm::OP_MAXU => |t, a, b| t.binary(Maxu, a, b),
        vm::OP_ROL => |t, a, b| t.binary(Rotl, a, b),
        vm::OP_ROR | vm::OP_RORI => |t, a, b| t.binary(Rotr, a, b),
        vm::OP_RORW | vm::OP_RORIW => |t, a, b| t.binary(Rotr32, a, b),
        vm::OP_CLZ => |t, a, _| t.unary(Unary::Clz, a),
        vm::OP_CTZ => |t, a, _| t.unary(Unary::Ctz, a),
        vm::OP_CPOP => |t, a, _| t.unary(Unary::Popcount, a),
        vm::OP_REV8 => |t, a, _| t.unary(Unary::Bswap, a),
        vm::OP_SEXTB => |t, a, _| t.sign_extend(8, a),
        vm::OP_SEXTH => |t, a, _| t.sign_extend(16, a),
        vm::OP_ZEXTH => |t, a, _| t.zero_extend(16, a),

        vm::OP_BSET | vm::OP_BSETI => |t, a, b| with_bit(t, Or, a, b),
        vm::OP_BINV | vm::OP_BINVI => |t, a, b| with_bit(t, Xor, a, b),
        vm::OP_BCLR | vm::OP_BCLRI => |t, a, b| {
            let bit = with_bit(t, Or, Term::ZERO, b);
            with_inverse(t, And, a, bit)
        },
        vm::OP_BEXT | vm::OP_BEXTI => |t, a, b| {
            let moved = t.binary(Shr, a, b);
            t.zero_extend(1, moved)
        },

        // The IR has nothing like these, so their results never need to match it.
        vm::OP_MULHSU | vm::OP_CLMUL | vm::OP_CLMULH | vm::OP_CLMULR | vm::OP_ORCB => |_, _, _| Term::UNKNOWN,
        vm::OP_ROLW | vm::OP_CLZW | vm::OP_CTZW | vm::OP_CPOPW => |_, _, _| Term::UNKNOWN,
        _ => return None,
    })
}

pub fn extend(terms: &mut Terms, width: Width, extension: Extension, a: Term) -> Term {
    match extension {
        Extension::Zeros => terms.zero_extend(width.bits(), a),
        Extension::Sign => terms.sign_extend(width.bits(), a),
    }
}

fn low_half(terms: &mut Terms, op: Binary, a: Term, b: Term) -> Term {
    let whole = terms.binary(op, a, b);
    terms.sign_extend(32, whole)
}

fn shift_half(terms: &mut Terms, op: Binary, a: Term, amount: Term) -> Term {
    let a = match op {
        Binary::Shr => terms.zero_extend(32, a),
        Binary::Sar => terms.sign_extend(32, a),
        _ => a,
    };
    let amount = terms.zero_extend(5, amount);
    low_half(terms, op, a, amount)
}

fn divide_half(terms: &mut Terms, op: Binary, extension: Extension, a: Term, b: Term) -> Term {
    let [a, b] = [a, b].map(|operand| extend(terms, Width::Word, extension, operand));
    low_half(terms, op, a, b)
}

fn shift_add(terms: &mut Terms, bits: u32, by: u64, a: Term, b: Term) -> Term {
    let low = terms.zero_extend(bits, a);
    let scaled = terms.binary_with(Binary::Shl, low, by);
    terms.binary(Binary::Add, scaled, b)
}

fn with_inverse(terms: &mut Terms, op: Binary, a: Term, b: Term) -> Term {
    let inverse = terms.binary_with(Binary::Xor, b, u64::MAX);
    terms.binary(op, a, inverse)
}

fn with_bit(terms: &mut Terms, op: Binary, a: Term, position: Term) -> Term {
    let one = terms.constant(1);
    let bit = terms.binary(Binary::Shl, one, position);
    terms.binary(op, a, bit)
}

/// A compressed instruction is shown as its expansion.
impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&instruction_opcode_name(self.opcode).trim_end_matches("_VERSION1").to_lowercase())?;
        match self.action {
            Action::Compute { to, first, second: Source::Register(second), .. } => match self.opcode {
                vm::OP_CLZ | vm::OP_CLZW | vm::OP_CTZ | vm::OP_CTZW | vm::OP_CPOP | vm::OP_CPOPW => {
                    write!(f, " {to}, {first}")
                }
                vm::OP_REV8 | vm::OP_ORCB | vm::OP_SEXTB | vm::OP_SEXTH | vm::OP_ZEXTH => {
                    write!(f, " {to}, {first}")
                }
                _ => write!(f, " {to}, {first}, {second}"),
            },
            Action::Compute { to, first, second: Source::Immediate(value), .. } => {
                write!(f, " {to}, {first}, {}", value as i64)
            }
            Action::Constant { to, value } if self.opcode == vm::OP_LUI => {
                write!(f, " {to}, {:#x}", value as u32 >> 12)
            }
            Action::Constant { to, value } => write!(f, " {to} (= {value:#x})"),
            Action::Jump { link, offset, .. } if self.opcode == vm::OP_JAL => {
                write!(f, " {link}, {offset:#x}")
            }
            Action::Load { to: register, base, offset, .. }
            | Action::Store { from: register, base, offset, .. }
            | Action::Jump { link: register, base, offset } => {
                write!(f, " {register}, {}({base})", offset as i64)
            }
            Action::Branch { first, second, target, .. } => write!(f, " {first}, {second}, {target:#x}"),
            Action::Ecall => Ok(()),
        }
    }
}
