//! Improvements that need a whole function's selected instructions. Pure ones move: together where
//! CKB-VM then fuses them, and later where a result can then take its operand's register.

use cellc_ir::cfg::Cfg;
use cellc_ir::{BlockId, Goal, Relation};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use crate::isa::{Alu, AluImm, Imm12};
use crate::machine::{Constant, Function, Instruction, Kind, VReg};

pub fn combine(function: &mut Function, cfg: &Cfg, zero: VReg, goal: Goal) {
    share_elements(function, cfg);
    let mut uses = SecondaryMap::<VReg, Uses>::new();
    for &id in &cfg.order {
        let block = &function.blocks[id];
        for value in block.insts.iter().flat_map(|inst| inst.uses.iter().copied()).chain(block.edge_args()) {
            let uses = &mut uses[value];
            uses.only_in = (uses.count == 0 || uses.only_in == Some(id)).then_some(id);
            uses.count += 1;
        }
        block.edge_args().for_each(|value| uses[value].on_edge = true);
    }
    let mut sunk = SecondaryMap::<BlockId, Vec<Instruction>>::new();
    for &id in &cfg.order {
        if goal == Goal::Bytes || cfg.loop_depth(id) == 0 {
            test_differences(function, id, zero, &uses);
        }
        let insts = &mut function.blocks[id].insts;
        pair(insts);
        if goal == Goal::Cycles {
            find_carries(insts);
            add_carries(insts, &uses);
        }
        check_first(insts);
        // A loop's counter is often stepped long before its old value is last read.
        let innermost = |block| cfg.loops_around(block).next();
        let target = |inst: &Instruction| {
            let (Kind::AluImm(AluImm::Addi, _), &[result]) = (inst.kind, &inst.defs[..]) else { return None };
            uses[result].only_in.filter(|&to| uses[result].on_edge && innermost(to) == innermost(id))
        };
        for inst in insts.extract_if(.., |inst| target(inst).is_some()) {
            sunk[target(&inst).expect("only these were taken")].push(inst);
        }
        insert_before_first_uses(insts, std::mem::take(&mut sunk[id]));
    }
}

/// The same index into two slots needs one addition to `sp`, as each access adds its slot's offset.
fn share_elements(function: &mut Function, cfg: &Cfg) {
    let Function { blocks, constants, .. } = function;
    let mut same = FxHashMap::default();
    for &id in &cfg.order {
        let mut made = FxHashMap::default();
        blocks[id].insts.retain_mut(|inst| {
            inst.uses.iter_mut().for_each(|value| *value = same.get(value).copied().unwrap_or(*value));
            let (Kind::Alu(op), &[a, b]) = (inst.kind, &inst.uses[..]) else { return true };
            if [a, b].iter().all(|&value| constants[value] != Some(Constant::StackPointer)) {
                return true;
            }
            let first = *made.entry((op, a, b)).or_insert(inst.defs[0]);
            first == inst.defs[0] || same.insert(inst.defs[0], first).is_some()
        });
    }
}

#[derive(Clone, Copy, Default)]
struct Uses {
    count: u32,
    only_in: Option<BlockId>,
    on_edge: bool,
}

/// Subtracting a number and testing for zero compresses, where making it and comparing does not. That
/// pays unless the number is wanted again.
fn test_differences(function: &mut Function, block: BlockId, zero: VReg, uses: &SecondaryMap<VReg, Uses>) {
    for mut inst in std::mem::take(&mut function.blocks[block].insts) {
        if let Kind::Check(Relation::Eq | Relation::Ne, _) | Kind::Branch(Relation::Eq | Relation::Ne) =
            inst.kind
            && let Some(number) =
                function.word(inst.uses[1]).filter(|&number| number != 0 && uses[inst.uses[1]].count == 1)
            && let Some(imm) = Imm12::new(number.wrapping_neg() as i64)
        {
            let (kind, difference) = (Kind::AluImm(AluImm::Addi, imm), function.constants.push(None));
            let subtraction =
                Instruction { kind, uses: smallvec![inst.uses[0]], defs: smallvec![difference], ..inst };
            function.blocks[block].insts.push(subtraction);
            inst.uses = smallvec![difference, zero];
        }
        function.blocks[block].insts.push(inst);
    }
}

/// Joins the two halves of a product, or a quotient and its remainder.
fn pair(insts: &mut Vec<Instruction>) {
    const PAIRS: [(Alu, Alu); 4] =
        [(Alu::Mulhu, Alu::Mul), (Alu::Mulh, Alu::Mul), (Alu::Divu, Alu::Remu), (Alu::Div, Alu::Rem)];
    let mut alone = FxHashMap::<(Alu, VReg, VReg), usize>::default();
    let mut kept: Vec<Instruction> = Vec::with_capacity(insts.len());
    for inst in insts.drain(..) {
        if let Kind::Alu(op) = inst.kind {
            let key = |op| (op, inst.uses[0], inst.uses[1]);
            let mut pairs =
                PAIRS.into_iter().filter(|&(first, second)| op == first || op == second).peekable();
            let can_pair = pairs.peek().is_some();
            let partner = pairs.find_map(|(first, second)| {
                Some((first, second, alone.remove(&key(if op == first { second } else { first }))?))
            });
            if let Some((first, second, index)) = partner {
                kept[index].kind = Kind::Pair(first, second);
                kept[index].defs.insert(usize::from(op == second), inst.defs[0]);
                continue;
            } else if can_pair {
                alone.insert(key(op), kept.len());
            }
        }
        kept.push(inst);
    }
    *insts = kept;
}

/// Joins an addition with the comparison that tells whether it wrapped.
fn find_carries(insts: &mut Vec<Instruction>) {
    let mut sums = FxHashMap::<VReg, usize>::default();
    let mut kept: Vec<Instruction> = Vec::with_capacity(insts.len());
    for inst in insts.drain(..) {
        match inst.kind {
            Kind::Alu(Alu::Add) => sums.extend([(inst.defs[0], kept.len())]),
            Kind::Alu(Alu::Sltu) => {
                if let Some(sum) = sums.get(&inst.uses[0]).map(|&index| &mut kept[index])
                    && sum.kind == Kind::Alu(Alu::Add)
                    && sum.uses.contains(&inst.uses[1])
                {
                    sum.kind = Kind::Adcs;
                    sum.defs.push(inst.defs[0]);
                    continue;
                }
            }
            _ => {}
        }
        kept.push(inst);
    }
    *insts = kept;
}

/// Joins an addition with the one that only adds its carry to something.
fn add_carries(insts: &mut Vec<Instruction>, uses: &SecondaryMap<VReg, Uses>) {
    if !insts.iter().any(|inst| inst.kind == Kind::Adcs) {
        return;
    }
    let mut defined = FxHashMap::<VReg, usize>::default();
    let mut read = FxHashSet::default();
    let mut kept: Vec<Option<Instruction>> = Vec::with_capacity(insts.len());
    for mut inst in insts.drain(..) {
        let mut place = kept.len();
        for (carry, other) in [(0, 1), (1, 0)] {
            if inst.kind != Kind::Alu(Alu::Add) {
                break;
            }
            let (carry, other) = (inst.uses[carry], inst.uses[other]);
            let Some(&index) = defined.get(&carry).filter(|_| uses[carry].count == 1) else { continue };
            let other_is_ready = defined.get(&other).is_none_or(|&at| at < index);
            let joins = |first: &mut Instruction| {
                let (Kind::Adcs, &[sum, its_carry]) = (first.kind, &first.defs[..]) else { return false };
                its_carry == carry && (other_is_ready || other != sum && !read.contains(&sum))
            };
            if let Some(first) = kept[index].take_if(joins) {
                inst.kind = Kind::Add3;
                inst.uses = smallvec![first.uses[0], first.uses[1], other];
                inst.defs.insert(0, first.defs[0]);
                if other_is_ready {
                    place = index;
                }
            }
        }
        read.extend(inst.uses.iter().copied());
        defined.extend(inst.defs.iter().map(|&def| (def, place)));
        match kept.get_mut(place) {
            Some(earlier) => *earlier = Some(inst),
            None => kept.push(Some(inst)),
        }
    }
    insts.extend(kept.into_iter().flatten());
}

/// A check of a subtraction's operands goes before it, so that they can die there.
fn check_first(insts: &mut [Instruction]) {
    for index in 1..insts.len() {
        let (first, check) = (&insts[index - 1], &insts[index]);
        if matches!(check.kind, Kind::Check(..))
            && matches!(first.kind, Kind::Alu(_) | Kind::AluImm(..))
            && check.uses.contains(&first.uses[0])
            && !check.uses.contains(&first.defs[0])
        {
            insts.swap(index - 1, index);
        }
    }
}

/// `added` is in an order in which it could run. What nothing reads goes before the block's end.
fn insert_before_first_uses(insts: &mut Vec<Instruction>, added: Vec<Instruction>) {
    if added.is_empty() {
        return;
    }
    let mut first_use = FxHashMap::default();
    for (index, inst) in insts.iter().enumerate().rev() {
        first_use.extend(inst.uses.iter().map(|&value| (value, index)));
    }
    let mut all = Vec::with_capacity(insts.len() + added.len());
    for inst in added.into_iter().rev() {
        let index = first_use.get(&inst.defs[0]).copied().unwrap_or(insts.len() - 1);
        let operand = first_use.entry(inst.uses[0]).or_insert(index);
        *operand = index.min(*operand);
        all.push((index, inst));
    }
    all.reverse();
    all.extend(insts.drain(..).enumerate());
    all.sort_by_key(|&(index, _)| index);
    insts.extend(all.into_iter().map(|(_, inst)| inst));
}
