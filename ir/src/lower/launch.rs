//! The syscalls that start another script. They take addresses from memory, so this is the one place
//! where a pointer is stored.

use crate::Operand::Word;
use crate::tx::{DEP, EXEC, Launch, MOST_ARGUMENTS, SPAWN, WAIT};
use crate::{Binary, Builder, Condition, Edge, Failure, IntType, Op, Operand, Relation, Scalar};

// The block starts with the four words that `spawn` takes.
const COUNT: i32 = 0;
const TABLE_ADDRESS: i32 = 8;
const CHILD_ADDRESS: i32 = 16;
const PIPES: i32 = 24;
/// The child's process id, and later its exit code.
const CHILD: i32 = 32;
/// The address of each argument.
const TABLE: i32 = 40;

pub const BLOCK_BYTES: u32 = TABLE as u32 + 8 * MOST_ARGUMENTS as u32;

pub fn lower(builder: &mut Builder, kind: Launch, args: &[Operand], block: Operand) -> Operand {
    let [table, child] = [TABLE, CHILD].map(|at| builder.offset(block, Word(at as u64)));
    let count = list_arguments(builder, args[1], args[2], table);
    let whole_dep = [args[0], Word(DEP), Word(0), Word(0)];
    if kind == Launch::Exec {
        return succeed(builder, EXEC, &[&whole_dep[..], &[count, table]].concat());
    }
    // The checker takes the last store as where `spawn` writes.
    let words =
        [(COUNT, count), (TABLE_ADDRESS, table), (PIPES, Word(0)), (CHILD, Word(0)), (CHILD_ADDRESS, child)];
    for (offset, word) in words {
        builder.effect(Op::Store { ty: Scalar::WORD, offset }, &[block, word]);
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

fn byte(builder: &mut Builder, pointer: Operand) -> Operand {
    builder.value(Op::Load { ty: Scalar::Int(IntType::U8), offset: 0 }, &[pointer], Scalar::WORD)
}

/// Fills the table, and gives the number of arguments.
fn list_arguments(builder: &mut Builder, text: Operand, length: Operand, table: Operand) -> Operand {
    let [head, argument, scan, next, done] =
        [2, 0, 1, 0, 0].map(|count| builder.new_block(&vec![Scalar::WORD; count]));
    let [start, count] = builder.params(head)[..] else { unreachable!("it has two parameters") };
    let at = builder.params(scan)[0];
    let require_below = |builder: &mut Builder, a, b| {
        builder.check(Condition::new(Relation::Ltu, a, b), Failure::Launch.code());
    };
    builder.jump(head, &[Word(0), Word(0)]);

    builder.block = head;
    builder.branch(Condition::new(Relation::Ltu, start, length), argument, done);

    builder.block = argument;
    require_below(builder, count, Word(MOST_ARGUMENTS));
    let distance = builder.binary(Binary::Shl, count, Word(3));
    let args = [builder.offset(table, distance), builder.offset(text, start)];
    builder.effect(Op::Store { ty: Scalar::WORD, offset: 0 }, &args);
    builder.jump(scan, &[start]);

    builder.block = scan;
    require_below(builder, at, length);
    let pointer = builder.offset(text, at);
    let (byte, after) = (byte(builder, pointer), builder.binary(Binary::Add, at, Word(1)));
    builder.branch(Condition::is_true(byte), Edge { to: scan, args: vec![after] }, next);

    builder.block = next;
    let more = builder.binary(Binary::Add, count, Word(1));
    builder.jump(head, &[after, more]);

    builder.block = done;
    count
}
