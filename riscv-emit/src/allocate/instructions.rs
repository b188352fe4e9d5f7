//! Registers for each kind of instruction, and the spelling of those that CKB-VM fuses.

use smallvec::SmallVec;

use super::liveness::NEVER;
use super::plan::destroyed;
use super::{Allocator, End, Location, Step};
use crate::encode::Test;
use crate::isa::{Alu, Inst, Reg, RegSet, ShortForm};
use crate::machine::{Constant, Displacement, Instruction, Kind, VReg};
use crate::price::{BYTE, Cost};

type Regs = SmallVec<[Reg; 4]>;

impl Allocator<'_> {
    pub(super) fn instruction(&mut self, inst: &Instruction) {
        match inst.kind {
            Kind::Call(_) | Kind::Syscall => self.call(inst),
            Kind::Return | Kind::TailCall(_) => self.leave(inst),
            Kind::Adc | Kind::Sbb => self.carry_chain(inst),
            _ => {
                let uses = self.fetch(&inst.uses);
                self.next.pass(inst);
                inst.uses.iter().for_each(|&value| self.release(value));
                let defs = self.plain(inst, &uses);
                self.define_all(inst, &defs);
            }
        }
    }

    fn define_all(&mut self, inst: &Instruction, regs: &[Reg]) {
        regs.iter().zip(&inst.defs).for_each(|(&reg, &value)| self.define(reg, value));
        inst.defs.iter().for_each(|&value| self.release(value));
    }

    /// Gets the values into registers.
    fn fetch(&mut self, values: &[VReg]) -> Regs {
        let holder = |this: &Self, value| {
            this.function.constants[value].and_then(Constant::wired).or(this.registers.holders(value).best())
        };
        let mut regs: SmallVec<[_; 4]> = values.iter().map(|&value| holder(self, value)).collect();
        for (index, &value) in values.iter().enumerate() {
            if regs[index].or(holder(self, value)).is_none() {
                let reg = self.choose(
                    value,
                    self.usable - regs.iter().flatten().copied().collect::<RegSet>(),
                    |_| 0,
                );
                self.produce(reg, value);
                self.seat(reg, value, true);
            }
            regs[index] = regs[index].or(holder(self, value));
        }
        regs.into_iter().flatten().collect()
    }

    /// Chooses a register for a result and keeps it from the next.
    fn result(&mut self, value: VReg, avoid: &[Reg], saving: impl Fn(Reg) -> Cost) -> Reg {
        let reg = self.choose(value, self.usable - avoid.iter().copied().collect::<RegSet>(), saving);
        self.registers.put(reg, value, false);
        reg
    }

    /// Emits an instruction whose operands are in `uses`, and gives the registers of its results.
    fn plain(&mut self, inst: &Instruction, uses: &[Reg]) -> Regs {
        let replaceable = &uses[..inst.kind.replaceable_uses()];
        let shortens = inst.kind.short_form().is_some_and(|form| uses.iter().all(|&reg| form.takes(reg)));
        let saving = |reg| if shortens && replaceable.contains(&reg) { 2 * BYTE } else { 0 };
        let test = |relation| Test { relation, args: [uses[0], uses[1]] };
        let target = |index: usize| self.function.blocks[self.block].edges[index].to;
        let (step, def) = match inst.kind {
            Kind::Alu(_) | Kind::AluImm(..) | Kind::Unary(_) | Kind::Load(..) => {
                let rd = self.result(inst.defs[0], &[], saving);
                let step = match inst.kind {
                    Kind::Alu(op) => Step::Inst(Inst::shortest(op, rd, uses[0], uses[1])),
                    Kind::AluImm(op, imm) => Step::Inst(Inst::AluImm(op, rd, uses[0], imm)),
                    Kind::Unary(op) => Step::Inst(Inst::Unary(op, rd, uses[0])),
                    Kind::Load(width, Displacement::Fixed(offset)) => {
                        Step::Inst(Inst::Load(width, rd, uses[0], offset))
                    }
                    Kind::Load(width, Displacement::Stack(place)) => Step::Load(width, rd, uses[0], place),
                    _ => unreachable!("matched above"),
                };
                (step, Some(rd))
            }
            Kind::Store(width, Displacement::Fixed(offset)) => {
                (Step::Inst(Inst::Store(width, uses[0], uses[1], offset)), None)
            }
            Kind::Store(width, Displacement::Stack(place)) => {
                (Step::Store(width, uses[0], uses[1], place), None)
            }
            Kind::Check(relation, code) => (Step::ExitIf(test(relation).negated(), code), None),
            Kind::Jump => return self.end(End::Jump(target(0))),
            Kind::Branch(relation) => return self.end(End::Branch(test(relation), [target(0), target(1)])),
            Kind::Exit(code) => return self.end(End::Exit(code)),
            Kind::Unreachable => return self.end(End::Unreachable),
            _ => return self.fused(inst, uses),
        };
        self.emit(step);
        def.into_iter().collect()
    }

    fn end(&mut self, end: End) -> Regs {
        self.blocks[self.block].end = end;
        Regs::new()
    }

    /// The fused sequences that leave their operands alone.
    fn fused(&mut self, inst: &Instruction, uses: &[Reg]) -> Regs {
        let (x, y) = (uses[0], uses[1]);
        // The carry is found by comparing the sum with a term, so the sum may replace only the other.
        let kept_term = if x == y { &uses[..1] } else { &[] };
        let terms = |sum| if sum == x { (y, x) } else { (x, y) };
        let (first, second) = match inst.kind {
            Kind::Adcs => {
                let shortens = ShortForm::AnyRegister.takes(x) && ShortForm::AnyRegister.takes(y);
                let saving = |reg| if shortens && uses.contains(&reg) { 2 * BYTE } else { 0 };
                let sum = self.result(inst.defs[0], kept_term, saving);
                let carry = self.result(inst.defs[1], &[sum], |_| 0);
                let (kept, other) = terms(sum);
                self.sequence([
                    Inst::shortest(Alu::Add, sum, kept, other),
                    Inst::Alu(Alu::Sltu, carry, sum, kept),
                ]);
                (sum, carry)
            }
            Kind::Add3 => {
                let z = uses[2];
                let sum = self.result(inst.defs[0], &[kept_term, &[z]].concat(), |_| 0);
                // The result can replace `z` only if the carry has a dead term's register to pass through.
                let is_spare =
                    |&reg: &Reg| reg != z && self.usable.contains(reg) && self.registers.get(reg).is_none();
                let spare = [x, y].into_iter().find(is_spare);
                let total = self.result(inst.defs[1], &[sum, if spare.is_some() { sum } else { z }], |_| 0);
                let (carry, (kept, other)) = match spare.filter(|_| total == z) {
                    Some(spare) => (spare, (spare, if spare == x { y } else { x })),
                    None => (total, terms(sum)),
                };
                self.sequence([
                    Inst::Alu(Alu::Add, sum, kept, other),
                    Inst::Alu(Alu::Sltu, carry, sum, kept),
                    Inst::Alu(Alu::Add, total, carry, z),
                ]);
                (sum, total)
            }
            kind => {
                let ops = if let Kind::Pair(first, second) = kind {
                    (first, second)
                } else {
                    (Alu::Sub, Alu::Sltu)
                };
                let first = self.result(inst.defs[0], uses, |_| 0);
                let second = self.result(inst.defs[1], &[first], |_| 0);
                self.sequence([Inst::Alu(ops.0, first, x, y), Inst::Alu(ops.1, second, x, y)]);
                (first, second)
            }
        };
        [first, second][..].into()
    }

    fn sequence<const N: usize>(&mut self, insts: [Inst; N]) {
        insts.into_iter().for_each(|inst| self.emit(Step::Inst(inst)));
    }

    /// ADC and SBB work in place, on three registers that they may destroy.
    fn carry_chain(&mut self, inst: &Instruction) {
        let mut values = [inst.uses[0], inst.uses[1], inst.uses[2]];
        let family = self.plan.family(inst.defs[0]);
        if inst.kind == Kind::Adc
            && self.plan.family(values[0]) != family
            && self.plan.family(values[1]) == family
        {
            values.swap(0, 1);
        }
        self.next.pass(inst);
        let mut taken = Regs::new();
        for (index, &value) in values.iter().enumerate() {
            let pending = &values[index + 1..];
            let reg = self.expendable(value, inst.defs[index.min(1)], &taken, pending);
            taken.push(reg);
        }
        values.iter().for_each(|&value| self.release(value));
        let (a, b, c) = (taken[0], taken[1], taken[2]);
        if inst.kind == Kind::Adc {
            self.sequence(Inst::adc(a, b, c));
        } else {
            let d = self.choose(inst.defs[1], self.usable - a - b - c, |_| 0);
            self.registers.clear(d);
            self.sequence(Inst::sbb(a, b, c, d));
        }
        self.define_all(inst, &[a, b]);
    }

    /// A register with a copy of `value` that nothing will miss, and that `heir` may then have.
    /// `pending` are operands that the same instruction still needs.
    fn expendable(&mut self, value: VReg, heir: VReg, taken: &[Reg], pending: &[VReg]) -> Reg {
        let holders = self.registers.holders(value);
        let is_done = self.next.of(value) == NEVER && !pending.contains(&value);
        let busy: RegSet = pending.iter().flat_map(|&other| self.registers.holders(other).iter()).collect();
        let allowed = self.usable - busy - taken.iter().copied().collect::<RegSet>();
        let reg = match holders.best() {
            Some(reg) if is_done && !self.function.is_constant(value) => reg,
            _ => {
                let saving = self.price.of_move();
                self.choose(heir, allowed, |reg| if holders.contains(reg) { saving } else { 0 })
            }
        };
        if !holders.contains(reg) {
            self.produce(reg, value);
        }
        self.registers.clear(reg);
        reg
    }

    /// Moves the arguments in, and what must outlast the call out of its way, all at once.
    fn call(&mut self, inst: &Instruction) {
        let destroyed = destroyed(inst, self.clobbers);
        let mut moves: Vec<_> = inst.fixed_uses().collect();
        let safe = self.usable - destroyed - moves.iter().map(|&(reg, _)| reg).collect::<RegSet>();
        let before = self.registers.contents();
        self.next.pass(inst);

        // For now the record is of the registers as they will be after the call.
        moves.iter().for_each(|&(reg, value)| self.registers.put(reg, value, before.is_stored(value)));
        destroyed.iter().for_each(|reg| self.registers.clear(reg));
        inst.uses.iter().for_each(|&value| self.release(value));
        let mut endangered: Vec<_> =
            before.iter().filter(|&(_, value)| !self.function.is_constant(value)).collect();
        endangered
            .retain(|&(_, value)| self.next.of(value) != NEVER && self.registers.holders(value).is_empty());
        endangered.sort_by_key(|&(_, value)| (self.next.of(value), value));
        endangered.dedup_by_key(|&mut (_, value)| value);
        for (from, value) in endangered {
            let stored = before.is_stored(value);
            let refuge = self.choose_free(value, safe, |_| 0).or_else(|| {
                let later = |&reg: &Reg| {
                    self.registers.get(reg).is_some_and(|held| self.next.of(held) > self.next.of(value))
                };
                self.needed_last(safe).filter(later).inspect(|&reg| self.evict(reg))
            });
            match refuge {
                Some(reg) => {
                    self.seat(reg, value, stored);
                    moves.push((reg, value));
                }
                None if stored => {}
                None => self.emit(Step::Save { value, reg: from, at_definition: false }),
            }
        }
        let after = self.registers.contents();
        let kept = after.iter().filter(|&(_, value)| !self.function.is_constant(value)).map(|(reg, _)| reg);

        self.registers.reset(before);
        self.shuffle(moves.iter().map(|&(reg, value)| (Location::Register(reg), value)), kept.collect());
        self.emit(if let Kind::Call(callee) = inst.kind {
            Step::Call(callee)
        } else {
            Step::Inst(Inst::Ecall)
        });
        // The moves may have borrowed a register that held a constant.
        let moved = self.registers.contents();
        self.registers.reset(after);
        after
            .iter()
            .filter(|&(reg, value)| moved.get(reg) != Some(value))
            .for_each(|(reg, _)| self.registers.clear(reg));
        self.written |= destroyed;
        self.define_all(inst, &(0..inst.defs.len()).map(Reg::argument).collect::<Regs>());
    }

    fn leave(&mut self, inst: &Instruction) {
        let mut moves: Vec<_> = inst.fixed_uses().collect();
        let end = if let Kind::TailCall(callee) = inst.kind {
            End::TailCall(callee)
        } else {
            let results: RegSet = moves.iter().map(|&(reg, _)| reg).collect();
            let link = (self.registers.holders(inst.uses[0]) - results).first().unwrap_or(Reg::RA);
            moves.push((link, inst.uses[0]));
            End::Return(link)
        };
        self.shuffle(moves.into_iter().map(|(reg, value)| (Location::Register(reg), value)), RegSet::EMPTY);
        self.end(end);
    }
}
