//! The syscalls that start another script. They take addresses from memory, so this is the one place
//! where a pointer is stored. The checker has rules for just this shape.

use crate::Operand::Word;
use crate::tx::{DEP, EXEC, Launch, MOST_ARGUMENTS, SPAWN, WAIT};
use crate::{Binary, Builder, Condition, Edge, Failure, IntType, Op, Operand, Relation, Scalar, Type, Types};

pub fn lower(builder: &mut Builder, types: &mut Types, kind: Launch, args: &[Operand]) -> Operand {
    let mut words = |builder: &mut Builder, owner, length| {
        builder.new_slot(owner, types.intern(Type::Array { element: Types::U64, length }))
    };
    let table = words(builder, "(arguments)", MOST_ARGUMENTS as u32);
    let count = list_arguments(builder, args[1], args[2], table);
    let whole_dep = [args[0], Word(DEP), Word(0), Word(0)];
    if kind == Launch::Exec {
        return succeed(builder, EXEC, &[&whole_dep[..], &[count, table]].concat());
    }
    // The child's process id, and later its exit code.
    let (child, block) = (words(builder, "(child)", 1), words(builder, "(spawn)", 4));
    store(builder, child, Word(0));
    let no_pipes = Word(0);
    for (offset, word) in (0..).step_by(8).zip([count, table, child, no_pipes]) {
        let address = builder.offset(block, Word(offset));
        store(builder, address, word);
    }
    succeed(builder, SPAWN, &[&whole_dep[..], &[block]].concat());
    let id = builder.value(Op::Load { ty: Scalar::WORD, offset: 0 }, &[child], Scalar::WORD);
    succeed(builder, WAIT, &[id, child]);
    byte(builder, child)
}

fn succeed(builder: &mut Builder, number: u16, args: &[Operand]) -> Operand {
    let status = builder.value(Op::Syscall(number), args, Scalar::WORD);
    builder.check(Condition::new(Relation::Eq, status, Word(0)), Failure::Launch.code());
    status
}

fn store(builder: &mut Builder, address: Operand, word: Operand) {
    builder.effect(Op::Store { ty: Scalar::WORD, offset: 0 }, &[address, word]);
}

fn byte(builder: &mut Builder, pointer: Operand) -> Operand {
    builder.value(Op::Load { ty: Scalar::Int(IntType::U8), offset: 0 }, &[pointer], Scalar::WORD)
}

/// Fills the table, and gives the number of arguments.
fn list_arguments(builder: &mut Builder, text: Operand, length: Operand, table: Operand) -> Operand {
    let [head, scan, ended, done] = [2, 1, 0, 0].map(|count| builder.new_block(&vec![Scalar::WORD; count]));
    let [start, count] = builder.params(head)[..] else { unreachable!("it has two parameters") };
    let at = builder.params(scan)[0];
    let require_below = |builder: &mut Builder, a, b| {
        builder.check(Condition::new(Relation::Ltu, a, b), Failure::Launch.code());
    };
    builder.jump(head, &[Word(0), Word(0)]);

    builder.block = head;
    builder.branch(Condition::new(Relation::Ltu, start, length), Edge { to: scan, args: vec![start] }, done);

    builder.block = scan;
    require_below(builder, at, length);
    let pointer = builder.offset(text, at);
    let (byte, after) = (byte(builder, pointer), builder.binary(Binary::Add, at, Word(1)));
    builder.branch(Condition::is_true(byte), Edge { to: scan, args: vec![after] }, ended);

    builder.block = ended;
    require_below(builder, count, Word(MOST_ARGUMENTS));
    let distance = builder.binary(Binary::Shl, count, Word(3));
    let (entry, argument) = (builder.offset(table, distance), builder.offset(text, start));
    store(builder, entry, argument);
    let more = builder.binary(Binary::Add, count, Word(1));
    builder.jump(head, &[after, more]);

    builder.block = done;
    count
}
