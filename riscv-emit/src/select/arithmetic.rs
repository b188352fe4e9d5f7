//! The instructions for pure operations.

use cellc_ir::{Binary, Goal, Inst, Op, Operand, Relation, Unary};

use super::{Selector, vreg};
use crate::constants::single_bit;
use crate::isa::{self, Alu, AluImm, Imm12};
use crate::machine::{Constant, Kind, VReg};

const LOW_HALF: u64 = 0xffff_ffff;
const ZERO: Operand = Operand::Word(0);

impl Selector<'_> {
    pub(super) fn binary(&mut self, op: Binary, a: Operand, b: Operand, to: VReg) {
        let (a, b) = if op.is_commutative() && self.word(a).is_some() { (b, a) } else { (a, b) };
        if let Some((kind, operand)) = self.word(b).and_then(|word| self.with_immediate(op, a, word)) {
            return self.apply(kind, &[operand], &[to]);
        }
        let joined = self.joined(op, a, b).or_else(|| self.joined(op, b, a).filter(|_| op.is_commutative()));
        let (op, a, b) = joined.unwrap_or((alu(op), a, b));
        self.alu(op, a, b, to);
    }

    /// One instruction for `a op word`, and its operand.
    fn with_immediate(&self, op: Binary, a: Operand, word: u64) -> Option<(Kind, Operand)> {
        let on = |operand, op, imm| (Kind::AluImm(op, imm), operand);
        let small = |op, word: u64| Imm12::new(word as i64).map(|imm| on(a, op, imm));
        let bit = |op, word| single_bit(word).map(|bit| on(a, op, bit));
        let shift = |op, amount| Some(on(a, op, Imm12::shift(amount)));
        match op {
            Binary::Add => small(AluImm::Addi, word),
            Binary::Sub => small(AluImm::Addi, word.wrapping_neg()),
            Binary::And if word == 0xffff => Some((Kind::Unary(isa::Unary::ZextH), a)),
            Binary::And => match self.by_constant(a, Binary::Shr) {
                Some((inner, amount)) if word == 1 => Some(on(inner, AluImm::Bexti, Imm12::shift(amount))),
                _ => small(AluImm::Andi, word).or(bit(AluImm::Bclri, !word)),
            },
            Binary::Or => small(AluImm::Ori, word).or(bit(AluImm::Bseti, word)),
            Binary::Xor if word == u64::MAX && self.operands(a, Binary::Xor).is_some() => None,
            Binary::Xor => small(AluImm::Xori, word).or(bit(AluImm::Binvi, word)),
            Binary::Shl => match self.by_constant(a, Binary::And) {
                Some((inner, LOW_HALF)) => Some(on(inner, AluImm::SlliUw, Imm12::shift(word))),
                _ => shift(AluImm::Slli, word),
            },
            Binary::Shr => match self.low_half_of(a).filter(|_| (1..32).contains(&word)) {
                Some(inner) => Some(on(inner, AluImm::Srliw, Imm12::shift(word))),
                None => shift(AluImm::Srli, word),
            },
            Binary::Sar => shift(AluImm::Srai, word),
            Binary::Rotr => shift(AluImm::Rori, word),
            Binary::Rotl => shift(AluImm::Rori, word.wrapping_neg()),
            Binary::Rotr32 => shift(AluImm::Roriw, word % 32),
            _ => None,
        }
    }

    /// One instruction for `a op b` that also does the work of `b`, or needs no register for it.
    fn joined(&self, op: Binary, a: Operand, b: Operand) -> Option<(Alu, Operand, Operand)> {
        let inverted = self.by_constant(b, Binary::Xor).filter(|&(_, mask)| mask == u64::MAX);
        match op {
            Binary::Add => self.addend(b).map(|(op, inner)| (op, inner, a)),
            Binary::And if b == Operand::Word(LOW_HALF) => Some((Alu::AddUw, a, ZERO)),
            Binary::And => inverted.map(|(inner, _)| (Alu::Andn, a, inner)),
            Binary::Or => inverted.map(|(inner, _)| (Alu::Orn, a, inner)),
            Binary::Xor if b == Operand::Word(u64::MAX) => {
                self.operands(a, Binary::Xor).map(|[x, y]| (Alu::Xnor, x, y))
            }
            _ => None,
        }
    }

    /// An addition that computes this term of its own, and the operand that it then takes first.
    fn addend(&self, term: Operand) -> Option<(Alu, Operand)> {
        match (self.by_constant(term, Binary::Shl), self.by_constant(term, Binary::And)) {
            (Some((inner, 1)), _) => Some((Alu::Sh1add, inner)),
            (Some((inner, 2)), _) => Some((Alu::Sh2add, inner)),
            (Some((inner, 3)), _) => Some((Alu::Sh3add, inner)),
            (_, Some((inner, LOW_HALF))) => Some((Alu::AddUw, inner)),
            _ => None,
        }
    }

    pub(super) fn add_to(&mut self, base: VReg, term: Operand, to: VReg) {
        let (kind, uses) = match (self.word(term).and_then(|word| Imm12::new(word as i64)), self.addend(term))
        {
            (Some(imm), _) => return self.push(Kind::AluImm(AluImm::Addi, imm), &[base], &[to]),
            (_, Some((op, inner))) => (Kind::Alu(op), [self.register(inner), base]),
            _ => (Kind::Alu(Alu::Add), [base, self.register(term)]),
        };
        self.push(kind, &uses, &[to]);
    }

    pub(super) fn unary(&mut self, op: Unary, a: Operand, to: VReg) {
        let op = match op {
            Unary::Clz => isa::Unary::Clz,
            Unary::Ctz => isa::Unary::Ctz,
            Unary::Popcount => isa::Unary::Cpop,
            Unary::Bswap => isa::Unary::Rev8,
            Unary::Sext8 => isa::Unary::SextB,
            Unary::Sext16 => isa::Unary::SextH,
            Unary::Sext32 => return self.extend_half(a, to),
        };
        self.apply(Kind::Unary(op), &[a], &[to]);
    }

    /// The `w` forms extend their own results.
    fn extend_half(&mut self, a: Operand, to: VReg) {
        let small =
            |op| self.by_constant(a, op).and_then(|(inner, word)| Some((inner, Imm12::new(word as i64)?)));
        let forms = [(Binary::Add, Alu::Addw), (Binary::Sub, Alu::Subw), (Binary::Mul, Alu::Mulw)];
        if let Some((inner, imm)) = small(Binary::Add) {
            self.apply(Kind::AluImm(AluImm::Addiw, imm), &[inner], &[to]);
        } else if let Some((inner, imm)) = small(Binary::Shl).filter(|(_, imm)| (0..32).contains(&imm.get()))
        {
            self.apply(Kind::AluImm(AluImm::Slliw, imm), &[inner], &[to]);
        } else if let Some((op, args)) =
            forms.iter().find_map(|&(op, form)| Some((form, self.operands(a, op)?)))
        {
            self.apply(Kind::Alu(op), &args, &[to]);
        } else {
            self.apply(Kind::AluImm(AluImm::Addiw, Imm12::ZERO), &[a], &[to]);
        }
    }

    pub(super) fn compare(&mut self, relation: Relation, a: Operand, b: Operand, to: VReg) {
        let mut less = |op, with_immediate| match self.word(b).and_then(|word| Imm12::new(word as i64)) {
            Some(imm) => self.apply(Kind::AluImm(with_immediate, imm), &[a], &[to]),
            None => self.alu(op, a, b, to),
        };
        match relation {
            Relation::Ltu => less(Alu::Sltu, AluImm::Sltiu),
            Relation::Lt => less(Alu::Slt, AluImm::Slti),
            Relation::Geu | Relation::Ge => {
                let opposite = self.temporary();
                self.compare(relation.negated(), a, b, opposite);
                self.push(Kind::AluImm(AluImm::Xori, Imm12::ONE), &[opposite], &[to]);
            }
            Relation::Eq => {
                let difference = self.difference(a, b);
                self.push(Kind::AluImm(AluImm::Sltiu, Imm12::ONE), &[difference], &[to]);
            }
            Relation::Ne => {
                let uses = [self.constant(Constant::Word(0)), self.difference(a, b)];
                self.push(Kind::Alu(Alu::Sltu), &uses, &[to]);
            }
        }
    }

    /// A value that is zero exactly when the two are equal.
    fn difference(&mut self, a: Operand, b: Operand) -> VReg {
        let (a, b) = if self.word(a).is_some() { (b, a) } else { (a, b) };
        if b == ZERO {
            return self.register(a);
        }
        let difference = self.temporary();
        match self.word(b).and_then(|word| Imm12::new(word.wrapping_neg() as i64)) {
            Some(imm) => self.apply(Kind::AluImm(AluImm::Addi, imm), &[a], &[difference]),
            None => self.alu(Alu::Xor, a, b, difference),
        }
        difference
    }

    pub(super) fn add_carry(&mut self, inst: &Inst) {
        let defs = [vreg(inst.results[0]), vreg(inst.results[1])];
        match (self.facts[inst.results[1]].needed, &inst.args[..]) {
            (true, &([a, b, ZERO] | [a, ZERO, b] | [ZERO, a, b])) => self.apply(Kind::Adcs, &[a, b], &defs),
            (true, all) => self.apply(Kind::Adc, all, &defs),
            (false, &([a, b, ZERO] | [a, ZERO, b] | [ZERO, a, b])) => self.binary(Binary::Add, a, b, defs[0]),
            (false, all) => {
                let partial = self.temporary();
                self.binary(Binary::Add, all[0], all[1], partial);
                self.add_to(partial, all[2], defs[0]);
            }
        }
    }

    pub(super) fn sub_borrow(&mut self, inst: &Inst) {
        let defs = [vreg(inst.results[0]), vreg(inst.results[1])];
        let [difference, borrow] = [0, 1].map(|index| self.facts[inst.results[index]].needed);
        match &inst.args[..] {
            &([a, b, ZERO] | [a, ZERO, b]) => match (difference, borrow) {
                (true, true) => self.apply(Kind::Sbbs, &[a, b], &defs),
                (true, false) => self.binary(Binary::Sub, a, b, defs[0]),
                (false, _) => self.compare(Relation::Ltu, a, b, defs[1]),
            },
            // The fused form has no compressed part.
            all if borrow && self.goal == Goal::Cycles => self.apply(Kind::Sbb, all, &defs),
            all => {
                let [partial, first, second] = [(); 3].map(|()| self.temporary());
                let incoming = self.register(all[2]);
                if borrow {
                    self.compare(Relation::Ltu, all[0], all[1], first);
                }
                self.binary(Binary::Sub, all[0], all[1], partial);
                if borrow {
                    self.push(Kind::Alu(Alu::Sltu), &[partial, incoming], &[second]);
                    self.push(Kind::Alu(Alu::Or), &[first, second], &defs[1..]);
                }
                if difference {
                    self.push(Kind::Alu(Alu::Sub), &[partial, incoming], &defs[..1]);
                }
            }
        }
    }

    pub(super) fn mul_wide(&mut self, inst: &Inst) {
        let (low, high) = (inst.results[0], inst.results[1]);
        match (self.facts[low].needed, self.facts[high].needed) {
            (true, true) => {
                self.apply(Kind::Pair(Alu::Mulhu, Alu::Mul), &inst.args, &[vreg(high), vreg(low)])
            }
            (true, false) => self.apply(Kind::Alu(Alu::Mul), &inst.args, &[vreg(low)]),
            (false, _) => self.apply(Kind::Alu(Alu::Mulhu), &inst.args, &[vreg(high)]),
        }
    }

    /// The word that `operand` is the low half of. Two shifts often share such a mask, and neither needs it.
    fn low_half_of(&self, operand: Operand) -> Option<Operand> {
        let facts = self.facts[operand.value()?];
        let (_, inst) = facts.definition.filter(|_| facts.uses <= 2 && !facts.needed)?;
        (inst.op == Op::Binary(Binary::And) && inst.args[1] == Operand::Word(LOW_HALF)).then(|| inst.args[0])
    }

    fn operands(&self, operand: Operand, op: Binary) -> Option<[Operand; 2]> {
        self.foldable(operand)
            .filter(|inst| inst.op == Op::Binary(op))
            .map(|inst| [inst.args[0], inst.args[1]])
    }

    fn by_constant(&self, operand: Operand, op: Binary) -> Option<(Operand, u64)> {
        let [inner, constant] = self.operands(operand, op)?;
        Some((inner, constant.word()?))
    }

    pub(super) fn alu(&mut self, op: Alu, a: Operand, b: Operand, to: VReg) {
        self.apply(Kind::Alu(op), &[a, b], &[to]);
    }

    fn apply(&mut self, kind: Kind, args: &[Operand], defs: &[VReg]) {
        let uses: smallvec::SmallVec<[VReg; 4]> = args.iter().map(|&arg| self.register(arg)).collect();
        self.push(kind, &uses, defs);
    }
}

fn alu(op: Binary) -> Alu {
    match op {
        Binary::Add => Alu::Add,
        Binary::Sub => Alu::Sub,
        Binary::Mul => Alu::Mul,
        Binary::Mulh => Alu::Mulh,
        Binary::Mulhu => Alu::Mulhu,
        Binary::Div => Alu::Div,
        Binary::Divu => Alu::Divu,
        Binary::Rem => Alu::Rem,
        Binary::Remu => Alu::Remu,
        Binary::And => Alu::And,
        Binary::Or => Alu::Or,
        Binary::Xor => Alu::Xor,
        Binary::Shl => Alu::Sll,
        Binary::Shr => Alu::Srl,
        Binary::Sar => Alu::Sra,
        Binary::Rotl => Alu::Rol,
        Binary::Rotr => Alu::Ror,
        Binary::Rotr32 => Alu::Rorw,
        Binary::Min => Alu::Min,
        Binary::Max => Alu::Max,
        Binary::Minu => Alu::Minu,
        Binary::Maxu => Alu::Maxu,
    }
}
