//! Finds which bits of each word can matter, and lets a use skip a mask or an extension that changes
//! none of them. A chain of wrapping 32-bit arithmetic then narrows only where it ends.

use cranelift_entity::SecondaryMap;

use crate::cfg::Cfg;
use crate::{Binary, Function, Inst, Op, Operand, Scalar, Unary, Value};

const ALL: u64 = u64::MAX;
const LOW_HALF: u64 = u32::MAX as u64;
/// A function whose demands have not settled by then keeps all its bits.
const MOST_ROUNDS: usize = 24;

pub fn run(function: &mut Function) -> bool {
    // For a value that only narrows another: that one, and the bits that the two share.
    let mut narrowed = SecondaryMap::<Value, Option<(Value, u64)>>::new();
    for inst in function.insts() {
        let kept = match (inst.op, &inst.args[..]) {
            (Op::Binary(Binary::And), [_, Operand::Word(LOW_HALF)]) | (Op::Unary(Unary::Sext32), _) => {
                LOW_HALF
            }
            (Op::Binary(Binary::And), [_, Operand::Word(0xffff)]) | (Op::Unary(Unary::Sext16), _) => 0xffff,
            (Op::Binary(Binary::And), [_, Operand::Word(0xff)]) | (Op::Unary(Unary::Sext8), _) => 0xff,
            _ => continue,
        };
        narrowed[inst.results[0]] = inst.args[0].value().map(|inner| (inner, kept));
    }
    if narrowed.values().all(Option::is_none) {
        return false;
    }
    let demanded = demanded(function);
    let mut changed = false;
    let mut widen = |operand: &mut Operand, bits: u64| match *operand {
        Operand::Value(value) => {
            if let Some((inner, _)) = narrowed[value].filter(|&(_, kept)| bits & !kept == 0) {
                (*operand, changed) = (inner.into(), true);
            }
        }
        // A number that is extended by its sign takes the fewest instructions to make.
        Operand::Word(word) if bits == LOW_HALF && word != LOW_HALF => {
            *operand = Operand::Word(word as i32 as u64)
        }
        _ => {}
    };
    for id in function.blocks.keys() {
        for inst in &mut function.blocks[id].insts {
            for index in 0..inst.args.len() {
                let bits = of_operand(inst, index, &demanded);
                widen(&mut inst.args[index], bits);
            }
        }
        let mut end = std::mem::take(&mut function.blocks[id].end);
        for edge in end.edges_mut() {
            for (arg, &param) in edge.args.iter_mut().zip(&function.blocks[edge.to].params) {
                widen(arg, demanded[param]);
            }
        }
        function.blocks[id].end = end;
    }
    changed
}

fn demanded(function: &Function) -> SecondaryMap<Value, u64> {
    let cfg = Cfg::new(function);
    let mut demanded = SecondaryMap::<Value, u64>::new();
    // Each round carries demands over one more edge back to a loop's head.
    for _ in 0..MOST_ROUNDS {
        let mut changed = false;
        for block in cfg.order.iter().rev().map(|&block| &function.blocks[block]) {
            let mut add = |demanded: &mut SecondaryMap<Value, u64>, operand: Operand, bits: u64| {
                if let Operand::Value(value) = operand {
                    changed |= bits & !demanded[value] != 0;
                    demanded[value] |= bits;
                }
            };
            block.end.own_operands().iter().for_each(|&operand| add(&mut demanded, operand, ALL));
            for edge in block.end.edges() {
                for (&arg, &param) in edge.args.iter().zip(&function.blocks[edge.to].params) {
                    let bits = demanded[param];
                    add(&mut demanded, arg, bits);
                }
            }
            for inst in block.insts.iter().rev() {
                for (index, &arg) in inst.args.iter().enumerate() {
                    let bits = of_operand(inst, index, &demanded);
                    add(&mut demanded, arg, bits);
                }
            }
        }
        if !changed {
            return demanded;
        }
    }
    SecondaryMap::with_default(ALL)
}

/// The bits of an operand on which the instruction's effect, and the demanded bits of its result, depend.
fn of_operand(inst: &Inst, index: usize, demanded: &SecondaryMap<Value, u64>) -> u64 {
    let result = inst.results.first().map_or(0, |&result| demanded[result]);
    let and_below = ALL.unbounded_shr(result.leading_zeros());
    match (inst.op, index) {
        (Op::Binary(Binary::Add | Binary::Sub | Binary::Mul), _) | (Op::Binary(Binary::Shl), 0) => and_below,
        (Op::Binary(Binary::And), 0) => result & inst.args[1].word().unwrap_or(ALL),
        (Op::Binary(Binary::And | Binary::Or | Binary::Xor), _) => result,
        (Op::Binary(Binary::Rotr32) | Op::Unary(Unary::Sext32), 0) => LOW_HALF,
        (Op::Unary(Unary::Sext16), _) => 0xffff,
        (Op::Unary(Unary::Sext8), _) => 0xff,
        (Op::Store { ty: Scalar::Int(int), .. }, 1) => ALL >> (64 - int.bits),
        _ => ALL,
    }
}
