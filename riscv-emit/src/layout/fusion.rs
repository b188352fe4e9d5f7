//! CKB-VM's macro-op fusion as its decoder applies it, whatever the instructions were meant to be.
//!
//! Two of its faults could be met by accident, and are avoided here:
//! - The rule for SBB does not look at one operand, so it also fuses, wrongly, a sequence that
//!   differs from SBB only there.
//! - The assembly core keeps the length of 16 decoded operations in a byte.
//!
//! Both sequences at fault end in an `or`. With its operands swapped they no longer fuse as one.

use smallvec::SmallVec;

use super::{Item, Line};
use crate::isa::{Alu, AluImm, Inst, Reg};

const TRACE_OPS: usize = 16;
const TRACE_BYTES: u32 = 256;
const CHAIN_LENGTH: usize = 5;

pub fn avoid_faults(lines: &mut [Line]) {
    let code = code(lines);
    for at in 0..code.len() {
        let insts = window(lines, &code[at..]);
        if sbb(&insts) == Some(false) {
            unfuse(&mut lines[code[at + CHAIN_LENGTH - 1]]);
        }
    }
    // The first instruction and the bytes of each operation so far.
    let mut ops = Vec::<(usize, u32)>::new();
    let mut at = 0;
    while at < code.len() {
        let length = fused_length(&window(lines, &code[at..]));
        ops.push((at, code[at..at + length].iter().map(|&index| lines[index].item.likely_size()).sum()));
        at += length;
        if ops.iter().rev().take(TRACE_OPS).map(|&(_, bytes)| bytes).sum::<u32>() >= TRACE_BYTES {
            let chain = ops.iter().rposition(|&(_, bytes)| bytes > 12);
            let chain = chain.expect("sixteen operations of 12 bytes are too few");
            at = ops[chain].0;
            ops.truncate(chain);
            unfuse(&mut lines[code[at + CHAIN_LENGTH - 1]]);
        }
    }
}

/// For each line, whether it is part of a fused operation that began before it.
pub fn continuations(lines: &[Line]) -> Vec<bool> {
    let (code, mut inside) = (code(lines), vec![false; lines.len()]);
    let mut at = 0;
    while at < code.len() {
        let length = fused_length(&window(lines, &code[at..]));
        code[at + 1..at + length].iter().for_each(|&index| inside[index] = true);
        at += length;
    }
    inside
}

/// The indexes of all lines but the labels, which the decoder does not see.
fn code(lines: &[Line]) -> Vec<usize> {
    (0..lines.len()).filter(|&index| !matches!(lines[index].item, Item::Label(_))).collect()
}

/// As many instructions as could fuse.
fn window(lines: &[Line], code: &[usize]) -> SmallVec<[Inst; CHAIN_LENGTH]> {
    let inst = |&index: &usize| match lines[index].item {
        Item::Inst(inst @ (Inst::Alu(..) | Inst::Lui(..) | Inst::AluImm(AluImm::Addiw, ..))) => Some(inst),
        _ => None,
    };
    code.iter().take(CHAIN_LENGTH).map_while(inst).collect()
}

fn unfuse(last: &mut Line) {
    if let Item::Inst(Inst::Alu(Alu::Or, _, a, b)) = &mut last.item {
        std::mem::swap(a, b);
    }
}

/// How many instructions the first operation takes.
fn fused_length(insts: &[Inst]) -> usize {
    use Alu::{Add, Div, Divu, Mul, Mulh, Mulhu, Rem, Remu, Sltu, Sub};
    if is_adc(insts) || sbb(insts).is_some() {
        return CHAIN_LENGTH;
    }
    match *insts {
        [Inst::Alu(Add, s, x, y), Inst::Alu(Sltu, k, a, b), ref rest @ ..]
            if s != Reg::ZERO && a == s && b != s =>
        {
            let adds_carry = matches!(*rest, [Inst::Alu(Add, r, carry, z), ..]
                if carry == k && k != Reg::ZERO && s != z && k != z && (y == s || k == x || r == k));
            match () {
                () if b == x && adds_carry => 3,
                () if b == if s == x { y } else { x } => 2,
                () => 1,
            }
        }
        [Inst::Alu(op, first, x, y), Inst::Alu(next, second, a, b), ..]
            if (x, y) == (a, b) && first != x && first != y =>
        {
            let is_pair =
                matches!((op, next), (Mulh | Mulhu, Mul) | (Div, Rem) | (Divu, Remu)) && first != second;
            1 + usize::from(is_pair || (op, next) == (Sub, Sltu))
        }
        [Inst::Lui(upper, _), Inst::AluImm(AluImm::Addiw, rd, rs, _), ..] if rd == upper && rs == upper => 2,
        _ => 1,
    }
}

fn are_distinct(regs: &[Reg]) -> bool {
    regs.iter().enumerate().all(|(index, reg)| *reg != Reg::ZERO && !regs[..index].contains(reg))
}

fn is_adc(insts: &[Inst]) -> bool {
    let [Inst::Alu(Alu::Add, _, a, b), _, Inst::Alu(_, _, _, c), _, _] = *insts else { return false };
    insts == Inst::adc(a, b, c) && are_distinct(&[a, b, c])
}

/// If the VM takes these for SBB, whether they are.
fn sbb(insts: &[Inst]) -> Option<bool> {
    let [Inst::Alu(Alu::Sub, _, a, b), Inst::Alu(Alu::Sltu, d, left, unchecked), Inst::Alu(_, _, _, c), _, _] =
        *insts
    else {
        return None;
    };
    let real = Inst::sbb(a, b, c, d);
    let fuses = insts[0] == real[0] && left == a && insts[2..] == real[2..] && are_distinct(&[a, b, c, d]);
    fuses.then_some(unchecked == b)
}

#[cfg(test)]
mod tests {
    use cellc_ir::{FuncId, Site};
    use cranelift_entity::EntityRef;

    use super::*;

    /// The positions of the instructions that have to change.
    fn changes(insts: &[Inst]) -> Vec<usize> {
        let line = |&inst| Line { item: Item::Inst(inst), function: FuncId::new(0), site: Site::CALLER };
        let mut lines: Vec<_> = insts.iter().map(line).collect();
        avoid_faults(&mut lines);
        (0..insts.len()).filter(|&index| lines[index].item != Item::Inst(insts[index])).collect()
    }

    #[test]
    fn a_false_sbb_is_taken_apart_and_a_true_one_is_not() {
        let [a, b, c, d, e] = [0, 1, 2, 3, 4].map(Reg::argument);
        let mut insts = Inst::sbb(a, b, c, d);
        assert!(changes(&insts).is_empty());
        insts[1] = Inst::Alu(Alu::Sltu, d, a, e);
        assert_eq!(changes(&insts), [4]);
    }

    #[test]
    fn only_a_run_of_256_bytes_is_broken() {
        let [a, b, c, d] = [0, 1, 2, 3].map(Reg::argument);
        let run =
            |others| [Inst::sbb(a, b, c, d).repeat(12), vec![Inst::Alu(Alu::Mul, a, b, c); others]].concat();
        assert!(changes(&run(3)).is_empty());
        assert_eq!(changes(&run(4)), [59]);
    }
}
