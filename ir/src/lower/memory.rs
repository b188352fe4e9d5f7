//! Expands `copy`, `zero` and `equal` into loads and stores.
//!
//! All three walk their ranges in step, and differ only in what they do with each word. No access
//! leaves a range: an odd tail is covered by one more word, which overlaps the one before it. That is
//! harmless, as the ranges of a copy are the same or disjoint.
//!
//! A loop goes on while its first pointer is below a limit inside the range, so that its accesses
//! can be proved in bounds from that one comparison.

use cranelift_entity::PrimaryMap;
use smallvec::SmallVec;

use crate::Operand::Word;
use crate::{
    Binary, BlockId, Builder, Condition, Data, DataId, Edge, Function, Goal, Inst, IntType, Op, Operand,
    Piece, Program, Relation, Scalar, Terminator, Value, accesses,
};

pub fn memory(program: &mut Program, goal: Goal) {
    for function in program.functions.values_mut() {
        if function.insts().any(is_bulk) {
            expand_function(function, &program.data, goal);
        }
    }
}

fn is_bulk(inst: &Inst) -> bool {
    matches!(inst.op, Op::Copy { .. } | Op::Zero | Op::Equal { .. })
}

fn expand_function(function: &mut Function, data: &PrimaryMap<DataId, Data>, goal: Goal) {
    let uses = function.use_counts();
    for block in function.blocks.keys() {
        let old = &mut function.blocks[block];
        let (insts, end, site) = (std::mem::take(&mut old.insts), std::mem::take(&mut old.end), old.site);
        let mut end = Some(end);
        let mut out = Expander { builder: Builder::new(function, block), data, goal, last_branch: None };
        let mut insts = insts.into_iter().peekable();
        while let Some(inst) = insts.next() {
            out.builder.site = inst.site;
            match (inst.op, &inst.args[..]) {
                (Op::Copy { .. }, &[to, from, _]) if to == from => {}
                (Op::Copy { .. }, &[to, from, size]) => out.walk(&Task::Copy, &[to, from], size),
                (Op::Zero, &[to, size]) => out.walk(&Task::Zero, &[to], size),
                (Op::Equal { .. }, &[a, b, size]) => {
                    let result = inst.results[0];
                    let tested = |relation, args: &[Operand]| {
                        holds_if_true(relation, args, result).filter(|_| uses[result] == 1)
                    };
                    if let Some(&Inst { op: Op::Check { relation, code }, ref args, site, .. }) = insts.peek()
                        && let Some(if_equal) = tested(relation, args)
                    {
                        out.builder.site = site;
                        out.check_equal([a, b], size, if_equal, code);
                        insts.next();
                    } else if let (None, Some(Terminator::Branch(condition, edges))) = (insts.peek(), &end)
                        && let Some(if_equal) = tested(condition.relation, &condition.args)
                    {
                        let [equal, differ] = [!if_equal, if_equal].map(|at| edges[usize::from(at)].clone());
                        out.branch_equal([a, b], size, equal, differ);
                        end = None;
                    } else {
                        out.define_equal([a, b], size, result);
                    }
                }
                _ => out.builder.push(inst),
            }
        }
        if let Some(end) = end {
            out.builder.site = site;
            out.builder.end(end);
        }
    }
    function.compact();
}

/// If the condition tests just `flag`, whether it holds when that is true.
fn holds_if_true(relation: Relation, args: &[Operand], flag: Value) -> Option<bool> {
    let holds = |truth: u64| {
        let word = |arg: Operand| if arg == flag.into() { Some(truth) } else { arg.word() };
        Some(relation.holds(word(args[0])?, word(args[1])?))
    };
    holds(1).filter(|&if_true| holds(0) == Some(!if_true))
}

/// What to do with the ranges.
enum Task {
    Copy,
    Zero,
    /// Exits with this code if they differ.
    Check(u8),
    /// Leaves for this block at the first difference.
    Leave(BlockId),
}

/// An offset, and the integer to move there.
type Access = (u32, Scalar);

/// The accesses for the bytes from `start` to `size`. They may go back before `start`.
fn cover(start: u32, size: u32) -> Vec<Access> {
    if size < 8 {
        return accesses(Piece { offset: 0, size, signed: false }).collect();
    }
    (start..size).step_by(8).map(|at| (at.min(size - 8), Scalar::WORD)).collect()
}

/// How many words each pass of a loop over a long range takes, when cycles matter.
const WORDS_PER_PASS: u32 = 4;

struct Expander<'a> {
    builder: Builder<'a>,
    data: &'a PrimaryMap<DataId, Data>,
    goal: Goal,
    /// The block whose first edge alone leads to the current one.
    last_branch: Option<BlockId>,
}

impl Expander<'_> {
    /// The size, if it is best covered without a loop. A word in straight-line code adds about 6
    /// bytes, or 1.5 cycles, and spares it a loop's 5. That pays only if the code runs, so it is
    /// kept to values of a usual size. A loop takes as many bytes as moving four words, or comparing two.
    fn short(&self, size: Operand, compares: bool) -> Option<u32> {
        let most = match self.goal {
            Goal::Cycles => 72,
            Goal::Bytes if compares => 16,
            Goal::Bytes => 32,
        };
        size.word().filter(|&size| size <= most).map(|size| size as u32)
    }

    fn check_equal(&mut self, pointers: [Operand; 2], size: Operand, wanted: bool, code: u8) {
        if wanted {
            return self.walk(&Task::Check(code), &pointers, size);
        }
        let differ = self.builder.new_block(&[]);
        self.walk(&Task::Leave(differ), &pointers, size);
        self.builder.end(Terminator::Exit(code));
        self.builder.block = differ;
    }

    fn branch_equal(&mut self, pointers: [Operand; 2], size: Operand, equal: Edge, differ: Edge) {
        // The edge's arguments are passed once, and not at each comparison.
        let mut target = differ.to;
        if !differ.args.is_empty() {
            target = self.builder.new_block(&[]);
            self.builder.function.blocks[target].end = Terminator::Jump(differ);
        }
        self.last_branch = None;
        self.walk(&Task::Leave(target), &pointers, size);
        match self.last_branch {
            Some(block) => self.builder.function.blocks[block].end.edges_mut()[0] = equal,
            None => self.builder.end(Terminator::Jump(equal)),
        }
    }

    fn define_equal(&mut self, pointers: [Operand; 2], size: Operand, result: Value) {
        if let Some(size) = self.short(size, false) {
            let Condition { relation, args } = self.all_equal(&pointers, &cover(0, size));
            let (op, site) = (Op::Compare(relation), self.builder.site);
            return self.builder.push(Inst { op, args: args[..].into(), results: [result][..].into(), site });
        }
        let join = self.builder.new_block(&[]);
        self.builder.function.blocks[join].params.push(result);
        let [equal, differ] = [1, 0].map(|truth| Edge { to: join, args: vec![Word(truth)] });
        self.branch_equal(pointers, size, equal, differ);
        self.builder.block = join;
    }

    fn walk(&mut self, task: &Task, pointers: &[Operand], size: Operand) {
        if let Some(size) = self.short(size, matches!(task, Task::Check(_) | Task::Leave(_))) {
            return self.visit(task, pointers, &cover(0, size));
        }
        let Some(size) = size.word().and_then(|size| i32::try_from(size).ok()) else {
            return self.walk_any_size(task, pointers, size);
        };
        let size = size as u32;
        let step = 8 * if self.goal == Goal::Cycles { WORDS_PER_PASS } else { 1 };
        let looped = size - size % step;
        let limit = self.builder.offset(pointers[0], Word(u64::from(looped - step + 1)));
        let after = self.builder.new_block(&[]);
        self.repeat(task, pointers, &cover(0, step), step, limit, after);
        self.enter(after);
        self.visit(task, pointers, &cover(looped, size));
    }

    fn walk_any_size(&mut self, task: &Task, pointers: &[Operand], size: Operand) {
        let [long, last_word, short, bytes, after] = [(); 5].map(|()| self.builder.new_block(&[]));
        self.builder.branch(Condition::new(Relation::Geu, size, Word(8)), long, short);

        self.enter(long);
        let last = self.builder.binary(Binary::Sub, size, Word(8));
        let mut ends: SmallVec<[Operand; 2]> = SmallVec::new();
        ends.push(self.builder.offset(pointers[0], last));
        self.repeat(task, pointers, &cover(0, 8), 8, ends[0], last_word);
        self.enter(last_word);
        ends.extend(pointers[1..].iter().map(|&pointer| self.builder.offset(pointer, last)));
        self.visit(task, &ends, &cover(0, 8));
        self.builder.jump(after, &[]);

        self.enter(short);
        self.builder.branch(Condition::is_true(size), bytes, after);
        self.enter(bytes);
        let end = self.builder.offset(pointers[0], size);
        self.repeat(task, pointers, &[(0, Scalar::Int(IntType::U8))], 1, end, after);
        self.enter(after);
    }

    fn enter(&mut self, block: BlockId) {
        self.builder.block = block;
        self.last_branch = None;
    }

    /// A loop that runs at least once, and then while the first pointer is below `limit`.
    fn repeat(
        &mut self,
        task: &Task,
        pointers: &[Operand],
        pass: &[Access],
        step: u32,
        limit: Operand,
        after: BlockId,
    ) {
        let head = self.builder.new_block(&[Scalar::Pointer; 2][..pointers.len()]);
        self.builder.jump(head, pointers);
        self.enter(head);
        let current = self.builder.params(head);
        self.visit(task, &current, pass);
        let args: Vec<_> = current.iter().map(|&at| self.builder.offset(at, Word(step.into()))).collect();
        self.builder.branch(Condition::new(Relation::Ltu, args[0], limit), Edge { to: head, args }, after);
    }

    fn visit(&mut self, task: &Task, pointers: &[Operand], accesses: &[Access]) {
        // With its bytes a branch costs 4 cycles, and `xor` with `or` 3, so from three words on a
        // chain is the cheaper way to pass a check. Where the ranges may well differ, leaving early wins.
        if let (Task::Check(code), 3..) = (task, accesses.len()) {
            let condition = self.all_equal(pointers, accesses);
            return self.builder.check(condition, *code);
        }
        for &access in accesses {
            match *task {
                Task::Copy | Task::Zero => {
                    let word = pointers.get(1).map_or(Word(0), |&source| self.load(source, access));
                    let (offset, ty) = access;
                    self.builder.effect(Op::Store { ty, offset: offset as i32 }, &[pointers[0], word]);
                }
                Task::Check(code) => {
                    let condition = self.all_equal(pointers, &[access]);
                    self.builder.check(condition, code);
                }
                Task::Leave(differ) => {
                    let condition = self.all_equal(pointers, &[access]);
                    let next = self.builder.new_block(&[]);
                    self.builder.branch(condition, next, differ);
                    self.last_branch = Some(std::mem::replace(&mut self.builder.block, next));
                }
            }
        }
    }

    fn all_equal(&mut self, pointers: &[Operand], accesses: &[Access]) -> Condition {
        let mut differences = Word(0);
        for &access in accesses {
            let (a, b) = (self.load(pointers[0], access), self.load(pointers[1], access));
            if accesses.len() == 1 {
                return Condition::new(Relation::Eq, a, b);
            }
            let difference = self.merge(Binary::Xor, a, b);
            differences = self.merge(Binary::Or, differences, difference);
        }
        Condition::new(Relation::Eq, differences, Word(0))
    }

    /// An operation that zero leaves alone.
    fn merge(&mut self, op: Binary, a: Operand, b: Operand) -> Operand {
        match (a, b) {
            (Word(0), only) | (only, Word(0)) => only,
            _ => self.builder.binary(op, a, b),
        }
    }

    fn load(&mut self, pointer: Operand, (offset, ty): Access) -> Operand {
        match self.small_constant(pointer, (offset, ty)) {
            Some(word) => Word(word),
            None => self.builder.value(Op::Load { ty, offset: offset as i32 }, &[pointer], Scalar::WORD),
        }
    }

    /// What a load would read from constant data, if making it takes just one cycle.
    fn small_constant(&self, pointer: Operand, (offset, ty): Access) -> Option<u64> {
        let (Operand::Data(data, start), Scalar::Int(int)) = (pointer.plus(offset.into())?, ty) else {
            return None;
        };
        let bytes = self.data[data].bytes.get(usize::try_from(start).ok()?..)?.get(..int.bytes() as usize)?;
        let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        i32::try_from(word as i64).is_ok().then_some(word)
    }
}

#[cfg(test)]
mod tests;
