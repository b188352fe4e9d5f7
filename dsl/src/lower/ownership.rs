//! Which places own vectors, and when those are released.
//!
//! What [`evaluate`](Lowering::evaluate) gives is owned by whoever asked for it. What
//! [`place`](Lowering::place) gives is not: a temporary is put on a list, as a local is, and each path
//! that leaves a scope releases what the list has gained in it.
//!
//! Invariants:
//! - Every place on the list holds a value on every path to the code being emitted. One that is moved
//!   from is vacated, and stays listed.
//! - A view may borrow the temporaries of its expression, so those pass to the scope around it. If they
//!   are made in one branch only, they are vacated before the branches part.

use cellc_ir::{BlockId, Class, Condition, Operand, TypeId};

use super::Flow;
use super::aliasing::Owner;
use super::condition::Otherwise;
use super::function::Lowering;
use super::place::{Place, TEMPORARY};
use super::usage::Use;
use crate::tree::Expr;

#[derive(Clone)]
pub struct Owned {
    /// Unique in the function.
    pub id: usize,
    place: Place,
    pub tenure: Tenure,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tenure {
    Local,
    Temporary,
    /// A local if this placeholder turns out true, and otherwise another name for its source.
    Held(Operand),
}

/// A position in the code.
#[derive(Clone, Copy)]
pub struct Point(BlockId, usize);

impl<'a> Lowering<'a> {
    pub fn own(&mut self, place: &Place, tenure: Tenure) {
        if self.holds_vector(place.ty) {
            self.owned_count += 1;
            self.owned.push(Owned { id: self.owned_count, place: place.clone(), tenure });
        }
    }

    /// Storage that no name refers to.
    pub fn scratch(&mut self, ty: TypeId) -> Place {
        self.storage(TEMPORARY, ty, Use::default(), Owner::Fixed)
    }

    /// Builds a value that the current scope owns.
    pub fn temporary(&mut self, expr: &'a Expr) -> Flow<Place> {
        let temporary = self.scratch(expr.ty);
        self.build(expr, &temporary)?;
        self.own(&temporary, Tenure::Temporary);
        Ok(Place { is_spare: self.class(expr.ty) == Class::Memory, ..temporary })
    }

    /// Builds a value that the current scope owns until it is [handed on](Self::hand_on).
    pub fn build_part(&mut self, expr: &'a Expr, place: &Place, parts: &mut Vec<usize>) -> Flow<()> {
        self.build(expr, place)?;
        self.own(place, Tenure::Local);
        parts.extend(self.holds_vector(place.ty).then_some(self.owned_count));
        Ok(())
    }

    pub fn hand_on(&mut self, parts: &[usize]) {
        if !parts.is_empty() {
            self.owned.retain(|owned| parts.binary_search(&owned.id).is_err());
        }
    }

    /// Copies a value to a place that will own it.
    pub fn give(&mut self, to: &Place, from: &Place) {
        self.copy(to, from);
        match self.holds_vector(from.ty) {
            true if from.is_spare => self.vacate(from),
            true => self.separate(to),
            false => {}
        }
    }

    /// Runs `body` as a [`scope`](Self::scope) whose temporaries end with it.
    pub fn statement<T>(&mut self, body: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let outer = self.owned.len();
        let result = body(self);
        let ended = self.owned.split_off(outer);
        result.inspect(|_| self.release_all(&ended))
    }

    /// Ends the locals that the list has gained beyond `outer`.
    pub fn end_locals(&mut self, outer: usize) {
        let (temporaries, locals): (Vec<_>, Vec<_>) =
            self.owned.drain(outer..).partition(|owned| owned.tenure == Tenure::Temporary);
        self.release_all(&locals);
        self.owned.extend(temporaries);
    }

    pub fn release_all(&mut self, ended: &[Owned]) {
        for Owned { place, tenure, .. } in ended.iter().rev() {
            let is_owned = if let Tenure::Held(flag) = *tenure { flag } else { Operand::Word(1) };
            let _: Flow<()> = self.when(Condition::is_true(is_owned), |this| {
                this.release(place);
                Ok(())
            });
        }
    }

    /// A jump to a block that was made when the list had `outer` entries.
    pub fn jump_out(&mut self, to: BlockId, outer: usize) -> Otherwise {
        if self.owned.len() == outer {
            return Otherwise::Jump(to);
        }
        let detour = self.builder.new_block(&[]);
        let here = std::mem::replace(&mut self.builder.block, detour);
        let ended = self.owned[outer..].to_vec();
        self.release_all(&ended);
        self.jump(to);
        self.builder.block = here;
        Otherwise::Jump(detour)
    }

    pub fn point(&self) -> Point {
        Point(self.builder.block, self.builder.function.blocks[self.builder.block].insts.len())
    }

    /// Lists temporaries that only some of the paths from `start` have made.
    pub fn adopt(&mut self, temporaries: Vec<Owned>, Point(block, position): Point) {
        let here = std::mem::replace(&mut self.builder.block, block);
        let later = self.builder.function.blocks[block].insts.split_off(position);
        temporaries.iter().for_each(|temporary| self.vacate(&temporary.place));
        self.builder.function.blocks[block].insts.extend(later);
        self.builder.block = here;
        self.owned.extend(temporaries);
    }
}
