//! Instructions as bytes.
//!
//! An instruction is compressed only when the short form expands to exactly the same operands in the
//! same order, so compression never changes what CKB-VM fuses.

use cellc_ir::Relation;

use crate::isa::{Alu, AluImm, Inst, Reg, Unary, Width};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoded {
    Short(u16),
    Long(u32),
}

impl Encoded {
    pub fn size(self) -> u32 {
        match self {
            Self::Short(_) => 2,
            Self::Long(_) => 4,
        }
    }

    pub fn append_to(self, bytes: &mut Vec<u8>) {
        match self {
            Self::Short(bits) => bytes.extend(bits.to_le_bytes()),
            Self::Long(bits) => bytes.extend(bits.to_le_bytes()),
        }
    }
}

impl Inst {
    pub fn encode(self) -> Encoded {
        short(self).map_or_else(|| Encoded::Long(long(self)), |bits| Encoded::Short(bits as u16))
    }

    pub fn size(self) -> u32 {
        if short(self).is_some() { 2 } else { 4 }
    }
}

/// When a branch is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Test {
    pub relation: Relation,
    pub args: [Reg; 2],
}

impl Test {
    pub fn negated(self) -> Self {
        Self { relation: self.relation.negated(), ..self }
    }

    /// The register that a compressed branch would compare with zero.
    pub fn short_operand(self) -> Option<Reg> {
        let ([reg, Reg::ZERO] | [Reg::ZERO, reg]) = self.args else { return None };
        (matches!(self.relation, Relation::Eq | Relation::Ne) && reg.is_compact()).then_some(reg)
    }
}

/// The shortest branch of at least `least` bytes that reaches `offset`.
pub fn branch(test: Test, offset: i32, least: u32) -> Option<Encoded> {
    if let Some(reg) = test.short_operand().filter(|_| least <= 2 && fits(offset, 9)) {
        let base = if test.relation == Relation::Eq { 0xc001 } else { 0xe001 };
        let offset = scatter(offset, 10, &[8, 4, 3]) | scatter(offset, 2, &[7, 6, 2, 1, 5]);
        return Some(Encoded::Short((base | offset | compact(reg) << 7) as u16));
    }
    let funct3 = match test.relation {
        Relation::Eq => 0,
        Relation::Ne => 1,
        Relation::Lt => 4,
        Relation::Ge => 5,
        Relation::Ltu => 6,
        Relation::Geu => 7,
    };
    let bits = scatter(offset, 25, &[12, 10, 9, 8, 7, 6, 5]) | scatter(offset, 7, &[4, 3, 2, 1, 11]);
    let [a, b] = test.args;
    fits(offset, 13).then(|| Encoded::Long(word(0x63, funct3, Reg::ZERO, a, b.number()) | bits))
}

/// The shortest jump of at least `least` bytes that reaches `offset` and sets `link`.
pub fn jump(link: Reg, offset: i32, least: u32) -> Option<Encoded> {
    if link == Reg::ZERO && least <= 2 && fits(offset, 12) {
        return Some(Encoded::Short(
            (0xa001 | scatter(offset, 2, &[11, 4, 9, 8, 10, 6, 7, 3, 2, 1, 5])) as u16,
        ));
    }
    let bits = offset as u32;
    let bits = (bits >> 20 & 1) << 31 | (bits & 0x7fe) << 20 | (bits >> 11 & 1) << 20 | bits & 0xff000;
    fits(offset, 21).then(|| Encoded::Long(bits | link.number() << 7 | 0x6f))
}

fn fits(value: i32, bits: u32) -> bool {
    matches!(value >> (bits - 1), 0 | -1)
}

/// The listed bits of `value`, highest place first, with the last of them at bit `at`.
fn scatter(value: i32, at: u32, bits: &[u32]) -> u32 {
    bits.iter().fold(0, |field, &bit| field << 1 | (value >> bit & 1) as u32) << at
}

fn compact(reg: Reg) -> u32 {
    reg.number() - 8
}

/// `top` is the 12 bits above `rs1`.
fn word(opcode: u32, funct3: u32, rd: Reg, rs1: Reg, top: u32) -> u32 {
    top << 20 | rs1.number() << 15 | funct3 << 12 | rd.number() << 7 | opcode
}

fn long(inst: Inst) -> u32 {
    match inst {
        Inst::Alu(op, rd, a, b) => {
            let (opcode, funct3, funct7) = alu_fields(op);
            word(opcode, funct3, rd, a, funct7 << 5 | b.number())
        }
        Inst::AluImm(op, rd, rs, imm) => {
            let (opcode, funct3, top) = alu_imm_fields(op);
            word(opcode, funct3, rd, rs, top | imm.get() as u32 & 0xfff)
        }
        Inst::Unary(op, rd, rs) => {
            let (opcode, funct3, top) = match op {
                Unary::Clz => (0x13, 1, 0x600),
                Unary::Ctz => (0x13, 1, 0x601),
                Unary::Cpop => (0x13, 1, 0x602),
                Unary::SextB => (0x13, 1, 0x604),
                Unary::SextH => (0x13, 1, 0x605),
                Unary::Rev8 => (0x13, 5, 0x6b8),
                Unary::ZextH => (0x3b, 4, 0x080),
            };
            word(opcode, funct3, rd, rs, top)
        }
        Inst::Lui(rd, value) => value as u32 | rd.number() << 7 | 0x37,
        Inst::Load(width, rd, base, offset) => {
            word(0x03, width as u32, rd, base, offset.get() as u32 & 0xfff)
        }
        Inst::Store(width, value, base, offset) => {
            let offset = offset.get() as u32;
            word(0x23, width as u32, Reg::ZERO, base, offset & 0xfe0 | value.number()) | (offset & 0x1f) << 7
        }
        Inst::Ecall => 0x73,
        Inst::Return(link) => word(0x67, 0, Reg::ZERO, link, 0),
    }
}

fn alu_fields(op: Alu) -> (u32, u32, u32) {
    match op {
        Alu::Add => (0x33, 0, 0x00),
        Alu::Sub => (0x33, 0, 0x20),
        Alu::Sll => (0x33, 1, 0x00),
        Alu::Slt => (0x33, 2, 0x00),
        Alu::Sltu => (0x33, 3, 0x00),
        Alu::Xor => (0x33, 4, 0x00),
        Alu::Srl => (0x33, 5, 0x00),
        Alu::Sra => (0x33, 5, 0x20),
        Alu::Or => (0x33, 6, 0x00),
        Alu::And => (0x33, 7, 0x00),
        Alu::Mul => (0x33, 0, 0x01),
        Alu::Mulh => (0x33, 1, 0x01),
        Alu::Mulhu => (0x33, 3, 0x01),
        Alu::Div => (0x33, 4, 0x01),
        Alu::Divu => (0x33, 5, 0x01),
        Alu::Rem => (0x33, 6, 0x01),
        Alu::Remu => (0x33, 7, 0x01),
        Alu::Addw => (0x3b, 0, 0x00),
        Alu::Subw => (0x3b, 0, 0x20),
        Alu::Mulw => (0x3b, 0, 0x01),
        Alu::Andn => (0x33, 7, 0x20),
        Alu::Orn => (0x33, 6, 0x20),
        Alu::Xnor => (0x33, 4, 0x20),
        Alu::Min => (0x33, 4, 0x05),
        Alu::Minu => (0x33, 5, 0x05),
        Alu::Max => (0x33, 6, 0x05),
        Alu::Maxu => (0x33, 7, 0x05),
        Alu::Rol => (0x33, 1, 0x30),
        Alu::Ror => (0x33, 5, 0x30),
        Alu::Rorw => (0x3b, 5, 0x30),
        Alu::Sh1add => (0x33, 2, 0x10),
        Alu::Sh2add => (0x33, 4, 0x10),
        Alu::Sh3add => (0x33, 6, 0x10),
        Alu::AddUw => (0x3b, 0, 0x04),
    }
}

fn alu_imm_fields(op: AluImm) -> (u32, u32, u32) {
    match op {
        AluImm::Addi => (0x13, 0, 0),
        AluImm::Addiw => (0x1b, 0, 0),
        AluImm::Slti => (0x13, 2, 0),
        AluImm::Sltiu => (0x13, 3, 0),
        AluImm::Xori => (0x13, 4, 0),
        AluImm::Ori => (0x13, 6, 0),
        AluImm::Andi => (0x13, 7, 0),
        AluImm::Slli => (0x13, 1, 0),
        AluImm::Srli => (0x13, 5, 0),
        AluImm::Srai => (0x13, 5, 0x400),
        AluImm::Rori => (0x13, 5, 0x600),
        AluImm::Roriw => (0x1b, 5, 0x600),
        AluImm::Slliw => (0x1b, 1, 0),
        AluImm::Srliw => (0x1b, 5, 0),
        AluImm::SlliUw => (0x1b, 1, 0x080),
        AluImm::Bseti => (0x13, 1, 0x280),
        AluImm::Bclri => (0x13, 1, 0x480),
        AluImm::Binvi => (0x13, 1, 0x680),
        AluImm::Bexti => (0x13, 5, 0x480),
    }
}

fn short(inst: Inst) -> Option<u32> {
    match inst {
        Inst::Alu(Alu::Add, rd, Reg::ZERO, rs) if rd != Reg::ZERO && rs != Reg::ZERO => {
            Some(0x8002 | rd.number() << 7 | rs.number() << 2)
        }
        Inst::Alu(op, rd, a, b) => {
            op.short_form().filter(|form| rd == a && form.takes(a) && form.takes(b))?;
            let base = match op {
                Alu::Sub => 0x8c01,
                Alu::Xor => 0x8c21,
                Alu::Or => 0x8c41,
                Alu::And => 0x8c61,
                Alu::Subw => 0x9c01,
                Alu::Addw => 0x9c21,
                _ => return Some(0x9002 | rd.number() << 7 | b.number() << 2),
            };
            Some(base | compact(rd) << 7 | compact(b) << 2)
        }
        Inst::AluImm(op, rd, rs, imm)
            if rd == rs && op.short_form(imm).is_some_and(|form| form.takes(rd)) =>
        {
            let (base, rd) = match op {
                AluImm::Addi => (0x0001, rd.number()),
                AluImm::Addiw => (0x2001, rd.number()),
                AluImm::Slli => (0x0002, rd.number()),
                AluImm::Srli => (0x8001, compact(rd)),
                AluImm::Srai => (0x8401, compact(rd)),
                _ => (0x8801, compact(rd)),
            };
            Some(base | rd << 7 | six_bits(imm.get()))
        }
        Inst::AluImm(AluImm::Addi, rd, rs, imm) => short_addi(rd, rs, imm.get()),
        Inst::Lui(rd, value) => (rd != Reg::ZERO && rd != Reg::SP && value != 0 && fits(value, 18))
            .then(|| 0x6001 | rd.number() << 7 | six_bits(value >> 12)),
        Inst::Load(width, rd, base, offset) if rd != Reg::ZERO => {
            short_access(false, width, rd, base, offset.get())
        }
        Inst::Store(width, value, base, offset) => short_access(true, width, value, base, offset.get()),
        Inst::Return(link) => Some(0x8002 | link.number() << 7),
        _ => None,
    }
}

fn six_bits(imm: i32) -> u32 {
    (imm as u32 & 0x20) << 7 | (imm as u32 & 0x1f) << 2
}

fn short_addi(rd: Reg, rs: Reg, imm: i32) -> Option<u32> {
    match rs {
        Reg::ZERO if rd != Reg::ZERO && fits(imm, 6) => Some(0x4001 | rd.number() << 7 | six_bits(imm)),
        Reg::SP if rd == Reg::SP && imm != 0 && imm % 16 == 0 && fits(imm, 10) => {
            Some(0x6101 | scatter(imm, 12, &[9]) | scatter(imm, 2, &[4, 6, 8, 7, 5]))
        }
        Reg::SP if rd.is_compact() && imm % 4 == 0 && (1..1024).contains(&imm) => {
            Some(scatter(imm, 5, &[5, 4, 9, 8, 7, 6, 2, 3]) | compact(rd) << 2)
        }
        _ => None,
    }
}

fn short_access(store: bool, width: Width, reg: Reg, base: Reg, offset: i32) -> Option<u32> {
    let (size, kind) = match width {
        Width::W => (4, 0x4000),
        Width::D => (8, 0x6000),
        _ => return None,
    };
    let kind = kind | u32::from(store) << 15;
    let reaches = |steps: i32| offset % size == 0 && (0..steps * size).contains(&offset);
    // The bit that the size leaves unused carries the highest bit of the offset.
    let (highest, highest_from_sp) = if size == 8 { (7, 8) } else { (2, 2) };
    if base == Reg::SP && reaches(64) {
        let fields = if store {
            scatter(offset, 7, &[5, 4, 3, highest_from_sp, 7, 6]) | reg.number() << 2
        } else {
            scatter(offset, 12, &[5]) | scatter(offset, 2, &[4, 3, highest_from_sp, 7, 6]) | reg.number() << 7
        };
        return Some(kind | fields | 2);
    }
    (reg.is_compact() && base.is_compact() && reaches(32)).then(|| {
        let offset = scatter(offset, 10, &[5, 4, 3]) | scatter(offset, 5, &[highest, 6]);
        kind | offset | compact(base) << 7 | compact(reg) << 2
    })
}

#[cfg(test)]
mod tests {
    use ckb_vm::instructions::tagged::TaggedInstruction;
    use ckb_vm::instructions::{b, extract_opcode, i, instruction_opcode_name, m, rvc};
    use ckb_vm::machine::VERSION2;
    use strum::IntoEnumIterator;

    use super::*;
    use crate::isa::{Imm12, RegSet};

    /// The VM's name for the operation, and its operands in the order of assembly.
    fn decode(encoded: Encoded) -> (String, Vec<i32>) {
        let bits = match encoded {
            Encoded::Short(bits) => bits.into(),
            Encoded::Long(bits) => bits,
        };
        let factories = [rvc::factory::<u64>, i::factory::<u64>, m::factory::<u64>, b::factory::<u64>];
        let decoded = factories.iter().find_map(|factory| factory(bits, VERSION2)).expect("it is valid");
        let operands = match TaggedInstruction::try_from(decoded).unwrap() {
            TaggedInstruction::Rtype(r) => vec![r.rd() as i32, r.rs1() as i32, r.rs2() as i32],
            TaggedInstruction::Itype(i) => vec![i.rd() as i32, i.rs1() as i32, i.immediate_s()],
            TaggedInstruction::Stype(s) => vec![s.rs2() as i32, s.rs1() as i32, s.immediate_s()],
            TaggedInstruction::Utype(u) => vec![u.rd() as i32, u.immediate_s()],
            other => panic!("{other} is fused"),
        };
        let name = instruction_opcode_name(extract_opcode(decoded));
        (name.trim_end_matches("_VERSION1").to_lowercase(), operands)
    }

    fn assert_decodes(inst: Inst, name: impl ToString, regs: &[Reg], imm: Option<i32>) {
        let operands: Vec<_> = regs.iter().map(|reg| reg.number() as i32).chain(imm).collect();
        let (found, mut found_operands) = decode(inst.encode());
        found_operands.truncate(operands.len());
        assert_eq!((found, found_operands), (name.to_string().replace('.', ""), operands), "{inst}");
    }

    /// Some of each kind that the compressed forms tell apart.
    fn sources() -> impl Iterator<Item = Reg> {
        let some = (RegSet::GENERAL | Reg::ZERO | Reg::SP).iter();
        some.filter(|reg| [0, 2, 7, 8, 13, 16, 31].contains(&reg.number()))
    }

    fn pairs() -> impl Iterator<Item = (Reg, Reg)> {
        sources().filter(|&rd| rd != Reg::ZERO).flat_map(|rd| sources().map(move |rs| (rd, rs)))
    }

    #[test]
    fn computations_decode_as_themselves() {
        for (rd, a) in pairs() {
            for (op, b) in Alu::iter().flat_map(|op| sources().map(move |b| (op, b))) {
                assert_decodes(Inst::Alu(op, rd, a, b), op, &[rd, a, b], None);
            }
            Unary::iter().for_each(|op| assert_decodes(Inst::Unary(op, rd, a), op, &[rd, a], None));
            for op in AluImm::iter() {
                let range = match op {
                    AluImm::Roriw | AluImm::Slliw | AluImm::Srliw => 0..32,
                    AluImm::Addi => -2048..2048,
                    _ if alu_imm_fields(op).1 % 4 == 1 => 0..64,
                    _ => -40..40,
                };
                for imm in range.filter_map(Imm12::new) {
                    assert_decodes(Inst::AluImm(op, rd, a, imm), op, &[rd, a], Some(imm.get()));
                }
            }
            for value in [1 << 12, 31 << 12, 32 << 12, -32 << 12, -33 << 12, i32::MIN] {
                assert_decodes(Inst::Lui(rd, value), "lui", &[rd], Some(value));
            }
        }
    }

    #[test]
    fn accesses_decode_as_themselves() {
        for ((reg, base), width) in pairs().flat_map(|pair| Width::iter().map(move |width| (pair, width))) {
            for offset in (-8..520).step_by(2).chain([-2048, 2047]).filter_map(Imm12::new) {
                let imm = Some(offset.get());
                assert_decodes(Inst::Load(width, reg, base, offset), format!("l{width}"), &[reg, base], imm);
                if (width as u32) < 4 {
                    assert_decodes(
                        Inst::Store(width, reg, base, offset),
                        format!("s{width}"),
                        &[reg, base],
                        imm,
                    );
                }
            }
        }
    }

    #[test]
    fn branches_and_jumps_reach_as_far_as_their_forms() {
        let size = |encoded: Option<Encoded>| encoded.map(Encoded::size);
        for offset in (-4100..4100).step_by(2) {
            let within = |reach: i32| (-reach..reach).contains(&offset);
            for relation in Relation::iter() {
                let encoded = branch(Test { relation, args: [Reg::A0, Reg::ZERO] }, offset, 2);
                let is_short = within(256) && matches!(relation, Relation::Eq | Relation::Ne);
                assert_eq!(size(encoded), within(4096).then_some(if is_short { 2 } else { 4 }));
                encoded.inspect(|&it| assert_eq!(decode(it), (format!("b{relation}"), vec![0, 10, offset])));
            }
            assert_eq!(size(jump(Reg::ZERO, offset, 2)), Some(if within(2048) { 2 } else { 4 }));
            for offset in [offset, offset * 255] {
                assert_eq!(decode(jump(Reg::ZERO, offset, 2).unwrap()), ("jal".into(), vec![0, offset]));
            }
        }
        assert_eq!(jump(Reg::RA, 1 << 20, 4), None);
    }
}
