//! Blocks, `if`, and the ways of leaving an expression.

use cellc_ir::{BlockId, Class, Edge, Terminator, TypeId, Types};

use super::aliasing::Owner;
use super::condition::Otherwise;
use super::function::Lowering;
use super::ownership::{Owned, Point, Tenure};
use super::place::{Place, Scalars};
use super::{Diverged, Flow};
use crate::tree::{Expr, Statement};

/// Where the paths through an expression meet again with its value.
pub struct Exit {
    /// `None` returns from the function.
    block: Option<BlockId>,
    destination: Option<Place>,
    /// What the views that have arrived point at.
    reach: Owner,
    /// How many places were owned when it was made. A path to it releases the later ones.
    owned: usize,
    /// Where a branching view starts, and the temporaries that its branches have made.
    survivors: Option<(Point, Vec<Owned>)>,
}

impl Exit {
    pub fn from_function(destination: Option<Place>) -> Self {
        Self { block: None, destination, reach: Owner::Fixed, owned: 0, survivors: None }
    }
}

/// Exits are numbered as they are made, so that of an enclosing expression is the lower.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ExitId(usize);

impl ExitId {
    pub const FUNCTION: Self = Self(0);
}

impl<'a> Lowering<'a> {
    fn terminate(&mut self, end: Terminator) {
        end.edges().iter().for_each(|edge| self.reached[edge.to] = true);
        self.builder.end(end);
    }

    pub fn end<T>(&mut self, end: Terminator) -> Flow<T> {
        self.terminate(end);
        Err(Diverged)
    }

    pub fn jump(&mut self, to: BlockId) {
        self.terminate(Terminator::Jump(to.into()));
    }

    /// Goes on in a block, if anything leads there.
    pub fn enter(&mut self, block: BlockId) -> Flow<()> {
        self.builder.block = block;
        if self.reached[block] { Ok(()) } else { Err(Diverged) }
    }

    /// Runs `body` with a block that it may jump to, to skip the rest of itself.
    pub fn skippable(&mut self, body: impl FnOnce(&mut Self, BlockId) -> Flow<()>) -> Flow<()> {
        let done = self.builder.new_block(&[]);
        let flow = body(self, done);
        if !self.reached[done] {
            return flow;
        }
        if flow.is_ok() {
            self.jump(done);
        }
        self.enter(done)
    }

    pub fn new_exit(&mut self, ty: TypeId, destination: Option<&Place>) -> ExitId {
        let params = if destination.is_some() { vec![] } else { self.types().scalars(ty) };
        let block = Some(self.builder.new_block(&params));
        let (destination, owned) = (destination.cloned(), self.owned.len());
        self.exits.push(Exit { block, destination, reach: Owner::Fixed, owned, survivors: None });
        ExitId(self.exits.len() - 1)
    }

    /// The exit of an `if` or a `match`.
    pub fn new_join(&mut self, ty: TypeId, destination: Option<&Place>) -> ExitId {
        let exit = self.new_exit(ty, destination);
        self.exits[exit.0].survivors = (self.class(ty) == Class::View).then(|| (self.point(), vec![]));
        exit
    }

    /// The way to an exit that takes no value.
    pub fn way_to(&mut self, exit: ExitId) -> Otherwise {
        self.jump_out(self.exit_block(exit), self.exits[exit.0].owned)
    }

    pub fn exit_block(&self, exit: ExitId) -> BlockId {
        self.exits[exit.0].block.expect("only a function's own exit has no block")
    }

    /// Ends the current path at an exit, with the value of an expression.
    pub fn finish_at(&mut self, exit: ExitId, value: Option<&'a Expr>) {
        let (destination, owned) = (self.exits[exit.0].destination.clone(), self.owned.len());
        if let Ok(value) =
            value.map_or(Ok(Scalars::default()), |value| self.evaluate(value, destination.as_ref()))
        {
            self.jump_to(exit, value);
        }
        self.owned.truncate(owned);
    }

    pub fn leave<T>(&mut self, exit: ExitId, value: Option<&'a Expr>) -> Flow<T> {
        self.finish_at(exit, value);
        Err(Diverged)
    }

    pub fn jump_to(&mut self, id: ExitId, mut value: Scalars) {
        self.oldest_taken = self.oldest_taken.min(id);
        let mut ended = self.owned[self.exits[id.0].owned..].to_vec();
        if let Some((_, survivors)) = &mut self.exits[id.0].survivors {
            let newest = survivors.last().map_or(0, |owned| owned.id);
            let temporaries = ended.extract_if(.., |owned| owned.tenure == Tenure::Temporary);
            survivors.extend(temporaries.filter(|owned| owned.id > newest));
        }
        // The script ends with its entry, so that has nothing to release.
        if id != ExitId::FUNCTION || self.last_block.is_none() {
            self.release_all(&ended);
        }
        if id == ExitId::FUNCTION {
            self.handed_back.clone().iter().for_each(|view| value.parts.extend(self.read(view).parts));
        }
        let exit = &mut self.exits[id.0];
        exit.reach = exit.reach.or(value.reach);
        let end = match exit.block {
            Some(to) => Terminator::Jump(Edge { to, args: value.parts.into_vec() }),
            None if self.is_entry => Terminator::Exit(0),
            None => Terminator::Return(value.parts.into_vec()),
        };
        self.terminate(end);
    }

    /// Goes on after an exit, with the value that was brought to it.
    pub fn arrive(&mut self, exit: ExitId) -> Flow<Scalars> {
        let block = self.exit_block(exit);
        self.enter(block)?;
        if let Some((start, survivors)) =
            self.exits[exit.0].survivors.take().filter(|(_, all)| !all.is_empty())
        {
            self.adopt(survivors, start);
        }
        Ok(Scalars { parts: self.builder.params(block).into(), reach: self.exits[exit.0].reach })
    }

    /// Runs `body`, and says whether it can leave by an exit outside itself.
    pub fn watch_exits<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        let first_own = ExitId(self.exits.len());
        let before = std::mem::replace(&mut self.oldest_taken, first_own);
        let result = body(self);
        let escapes = self.oldest_taken < first_own;
        self.oldest_taken = self.oldest_taken.min(before);
        (result, escapes)
    }

    pub fn block(
        &mut self,
        block: &Expr,
        statements: &'a [Statement],
        tail: Option<&'a Expr>,
        destination: Option<&Place>,
    ) -> Flow<Scalars> {
        self.scope(|this| {
            for statement in statements {
                match statement {
                    Statement::Let { pattern, value, otherwise } => {
                        this.located(value, |this| this.define(pattern, value, otherwise.as_ref()))?;
                    }
                    Statement::Expr(expr) => drop(this.statement(|this| this.place(expr))?),
                }
            }
            match tail {
                _ if this.last_block.is_some_and(|last| std::ptr::eq(last, block))
                    && !this.owned.is_empty() =>
                {
                    this.leave(ExitId::FUNCTION, tail)
                }
                Some(tail) => this.evaluate(tail, destination),
                None if this.class(block.ty) == Class::Nothing => Ok(Scalars::default()),
                None => this.end(Terminator::Unreachable),
            }
        })
    }

    pub fn choose(
        &mut self,
        ty: TypeId,
        condition: &'a Expr,
        then: &'a Expr,
        otherwise: Option<&'a Expr>,
        destination: Option<&Place>,
    ) -> Flow<Scalars> {
        let exit = self.new_join(if otherwise.is_some() { ty } else { Types::UNIT }, destination);
        let if_false = if otherwise.is_some() { self.builder.new_block(&[]) } else { self.exit_block(exit) };
        if self.ensure(condition, true, Otherwise::Jump(if_false)).is_ok() {
            self.finish_at(exit, Some(then));
        }
        if otherwise.is_some() && self.enter(if_false).is_ok() {
            self.finish_at(exit, otherwise);
        }
        self.arrive(exit)
    }
}
