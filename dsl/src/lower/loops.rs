//! Loops. Each has one entry, its head, and one edge back to it.

use cellc_ir::Operand::Word;
use cellc_ir::{Arith, Class, Condition, IntType, Op, Operand, Scalar, TypeId, Types};

use super::Flow;
use super::aliasing::Owner;
use super::arith::{greatest, less_than};
use super::condition::Otherwise;
use super::control::ExitId;
use super::function::Lowering;
use super::place::{Place, Scalars, TEMPORARY};
use crate::tree::{Expr, FnId, LoopId, LoopKind, Pattern};

/// The values that a loop's counter takes.
pub struct Count {
    int: IntType,
    start: Operand,
    /// `None` for a loop that ends in another way, long before the counter could wrap.
    end: Option<Operand>,
    inclusive: bool,
    reversed: bool,
}

impl Count {
    pub fn up_to(end: Option<Operand>) -> Self {
        Self { int: IntType::U64, start: Word(0), end, inclusive: false, reversed: false }
    }
}

/// A loop of the source.
#[derive(Clone, Copy)]
struct Body<'a> {
    id: LoopId,
    expr: &'a Expr,
    exit: ExitId,
    unroll: bool,
}

impl<'a> Lowering<'a> {
    pub fn repeat(
        &mut self,
        ty: TypeId,
        id: LoopId,
        kind: &'a LoopKind,
        expr: &'a Expr,
        unroll: bool,
        destination: Option<&Place>,
    ) -> Flow<Scalars> {
        let exit = self.new_exit(ty, destination);
        let _ = self.scope(|this| this.passes(kind, Body { id, expr, exit, unroll }));
        self.arrive(exit)
    }

    fn passes(&mut self, kind: &'a LoopKind, body: Body<'a>) -> Flow<()> {
        let done = Otherwise::Jump(self.exit_block(body.exit));
        match kind {
            LoopKind::Forever => self.cycle(body.unroll, |this| this.pass(body, None)),
            LoopKind::While(condition) => {
                // The condition may itself hold a `break` of this loop.
                self.cycle(body.unroll, |this| {
                    let next = this.open_pass(body);
                    if this.ensure(condition, true, done).is_ok() {
                        this.finish_at(next, Some(body.expr));
                    }
                    this.arrive(next).map(drop)
                })
            }
            LoopKind::Range { pattern, start, end, inclusive, reversed } => {
                let (first, last) = (self.scalar(start)?, self.scalar(end)?);
                let int = self.int(start.ty);
                let count =
                    Count { int, start: first, end: Some(last), inclusive: *inclusive, reversed: *reversed };
                self.count(count, body.unroll, done, |this, number| {
                    this.pass(body, Some((pattern, Place::of(start.ty, number))))
                })
            }
            LoopKind::Elements { pattern, of } => {
                let whole = self.operand(of)?;
                let (first, length) = self.elements(&whole);
                let done = self.way_to(body.exit);
                self.count(Count::up_to(Some(length)), body.unroll, done, |this, index| {
                    let element = this.element(&first, index);
                    this.pass(body, Some((pattern, element)))
                })
            }
            LoopKind::List { pattern, list, has, at } => {
                let list = self.operand(list)?;
                let done = self.way_to(body.exit);
                self.count(Count::up_to(None), body.unroll, done, |this, index| {
                    let item = this.list_item([*has, *at], &[list, Place::of(Types::U64, index)], done)?;
                    this.pass(body, Some((pattern, item)))
                })
            }
        }
    }

    fn list_item(&mut self, [has, at]: [FnId; 2], args: &[Place], done: Otherwise) -> Flow<Place> {
        let more = self.call_function(has, args, None)?;
        self.guard(Condition::is_true(more.parts[0]), done)?;
        let ty = self.module.functions[at].result;
        let slot = (self.class(ty) == Class::Memory).then(|| self.slot(TEMPORARY, ty, Owner::Fixed));
        let value = self.call_function(at, args, slot.as_ref())?;
        Ok(slot.unwrap_or_else(|| Place::of(ty, value)))
    }

    /// Gives the exit that `continue` takes.
    fn open_pass(&mut self, body: Body<'a>) -> ExitId {
        let next = self.new_exit(Types::UNIT, None);
        self.frame().loops.insert(body.id, [body.exit, next]);
        next
    }

    fn pass(&mut self, body: Body<'a>, item: Option<(&'a Pattern, Place)>) -> Flow<()> {
        let next = self.open_pass(body);
        let _: Flow<()> = self.scope(|this| {
            item.map_or(Ok(()), |(pattern, place)| this.take(pattern, &place, None))?;
            this.leave(next, Some(body.expr))
        });
        self.arrive(next).map(drop)
    }

    /// Runs `pass` again and again.
    fn cycle(&mut self, unroll: bool, pass: impl FnOnce(&mut Self) -> Flow<()>) -> Flow<()> {
        let head = self.builder.new_block(&[]);
        self.jump(head);
        self.enter(head)?;
        pass(self)?;
        self.builder.function.blocks[head].unroll = unroll;
        self.end(cellc_ir::Terminator::Jump(head.into()))
    }

    /// A counted loop. The counter steps only after a test that shows it has not reached its bound,
    /// so it cannot wrap.
    pub fn count(
        &mut self,
        mut count: Count,
        unroll: bool,
        done: Otherwise,
        pass: impl FnOnce(&mut Self, Operand) -> Flow<()>,
    ) -> Flow<()> {
        let Count { int, start, reversed, .. } = count;
        if let (true, Some(Word(end))) = (count.inclusive, count.end)
            && greatest(int) > u128::from(end)
        {
            count.end = Some(self.constant((u128::from(end) + 1).into(), int));
            count.inclusive = false;
        }
        let Count { end, inclusive, .. } = count;
        if let (true, Some(end)) = (inclusive, end) {
            self.guard(Condition::new(less_than(int), end, start).negated(), done)?;
        }
        let counter = self.variables.push(Scalar::Int(int));
        self.builder.effect(Op::Set(counter), &[end.filter(|_| reversed).unwrap_or(start)]);
        let has_more = |this: &mut Self, number| match end {
            Some(_) if reversed => this.guard(Condition::new(less_than(int), start, number), done),
            Some(end) => this.guard(Condition::new(less_than(int), number, end), done),
            None => Ok(()),
        };
        let step = |this: &mut Self, number| {
            let [next, _] =
                this.overflowing(if reversed { Arith::Sub } else { Arith::Add }, int, number, Word(1));
            this.builder.effect(Op::Set(counter), &[next]);
            next
        };
        self.cycle(unroll, |this| {
            let number = this.builder.value(Op::Get(counter), &[], Scalar::Int(int));
            if inclusive {
                pass(this, number)?;
                has_more(this, number)?;
            } else {
                has_more(this, number)?;
                if reversed {
                    let number = step(this, number);
                    return pass(this, number);
                }
                pass(this, number)?;
            }
            step(this, number);
            Ok(())
        })
    }
}
