//! Turns each read of the transaction into a syscall with a buffer of its own, which ends the word level.

use crate::tx::{Item, WHOLE};
use crate::{Builder, Condition, Failure, Level, Op, Operand, Program, Relation, Scalar, Type, Types};

/// No item of a transaction is larger than a block, which holds 597,000 bytes.
const LARGEST_ITEM: u32 = 147 << 12;
/// But a dep may be a cell of the genesis block.
const LARGEST_DEP: u32 = 1 << 20;

pub fn syscalls(program: &mut Program) {
    let types = &mut program.types;
    for function in program.functions.values_mut() {
        let mut length = None;
        function.rewrite(|builder, inst| {
            let (item, capacity) = match inst.op {
                Op::Read { item, capacity } => (item, capacity),
                // The same syscall as most reads nearby, so its number is often in place.
                Op::CellExists => (Item::CellData, 0),
                _ => return None,
            };
            let is_whole = capacity == WHOLE;
            let capacity = if is_whole { largest(item, inst.args[1]) } else { capacity };
            let length = *length.get_or_insert_with(|| builder.new_slot("(length)", Types::U64));
            let buffer = match capacity {
                0 => length,
                length => builder
                    .new_slot(&format!("({item})"), types.intern(Type::Array { element: Types::U8, length })),
            };
            let offset = inst.args.get(2).copied().unwrap_or(Operand::Word(0));
            let word = Op::Store { ty: Scalar::WORD, offset: 0 };
            builder.effect(word, &[length, Operand::Word(capacity.into())]);
            let status = call(builder, item, [buffer, length, offset, inst.args[0], inst.args[1]]);
            if inst.op == Op::CellExists {
                return Some(vec![builder.compare(Relation::Eq, status, Operand::Word(0))]);
            }
            let size = builder.value(Op::Load { ty: Scalar::WORD, offset: 0 }, &[length], Scalar::WORD);
            if is_whole {
                let fits = Condition::new(Relation::Geu, Operand::Word(capacity.into()), size);
                builder.check(fits, Failure::OutOfMemory.code());
            }
            Some(vec![status, size, buffer])
        });
    }
    program.level = Level::Machine;
}

fn largest(item: Item, source: Operand) -> u32 {
    let may_be_dep = source.word().is_none_or(|source| source == 3);
    if item == Item::CellData && may_be_dep { LARGEST_DEP } else { LARGEST_ITEM }
}

fn call(builder: &mut Builder, item: Item, args: [Operand; 5]) -> Operand {
    let (number, field) = item.syscall();
    let mut args = args[..if item.is_indexed() { 5 } else { 3 }].to_vec();
    args.extend(field.map(|field| Operand::Word(field.into())));
    builder.value(Op::Syscall(number), &args, Scalar::WORD)
}
