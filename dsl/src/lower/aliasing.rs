//! Value semantics without needless copies.
//!
//! Two copies are nearly always unobservable: that of an operand, between its evaluation and its
//! use, and that of an assigned value, from where it was built. Whether one is needed depends on
//! code that has not been lowered yet. So it is always emitted, with a placeholder for the
//! temporary, and every access to memory is noted with the time of its emission. At the end of the
//! stretch in question, the times say at once whether anything interfered. If not, the placeholder
//! becomes the other address, and the copy from a place to itself is dropped.
//!
//! Invariants:
//! - Whatever can run during such a stretch is emitted during it, as control flow is structured and
//!   closures are inlined. A call is noted as accessing all that its arguments reach.
//! - A held place does not change until its scope ends, so its owner is [`Owner::Fixed`].

use cellc_ir::{Class, Condition, Operand, Scalar, TypeId, Value};

use super::Flow;
use super::function::Lowering;
use super::ownership::Tenure;
use super::place::{At, Place};
use crate::tree::Expr;

/// Whose memory a place or a reference lies in.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Owner {
    /// Nothing changes it while it is in use: a constant, a temporary, a local that is never
    /// written, or what the caller has lent for reading.
    #[default]
    Fixed,
    Storage(usize),
    /// Any storage that is ever borrowed.
    Unknown,
}

impl Owner {
    /// The owner of what may be either.
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Fixed, only) | (only, Self::Fixed) => only,
            _ if self == other => self,
            _ => Self::Unknown,
        }
    }
}

/// The times of the latest accesses.
#[derive(Clone, Copy, Default)]
struct Latest {
    access: u32,
    write: u32,
}

#[derive(Default)]
pub struct Accesses {
    clock: u32,
    /// Of each storage, and whether it is ever borrowed.
    storage: Vec<(Latest, bool)>,
    /// Of any storage that is borrowed, by its name.
    borrowed: Latest,
    unknown: Latest,
}

impl Accesses {
    pub fn new_owner(&mut self, borrowed: bool) -> Owner {
        self.storage.push((Latest::default(), borrowed));
        Owner::Storage(self.storage.len() - 1)
    }

    pub fn read(&mut self, owner: Owner) {
        self.note(owner, false);
    }

    pub fn write(&mut self, owner: Owner) {
        self.note(owner, true);
    }

    fn note(&mut self, owner: Owner, writes: bool) {
        self.clock += 1;
        let update = |latest: &mut Latest| {
            *latest = Latest { access: self.clock, write: if writes { self.clock } else { latest.write } };
        };
        match owner {
            Owner::Fixed => {}
            Owner::Unknown => update(&mut self.unknown),
            Owner::Storage(index) => {
                let (own, borrowed) = &mut self.storage[index];
                update(own);
                if *borrowed {
                    update(&mut self.borrowed);
                }
            }
        }
    }

    /// The latest accesses that may have reached the owner's memory.
    fn latest(&self, owner: Owner) -> Latest {
        let (named, borrowed) = match owner {
            Owner::Fixed => (Latest::default(), false),
            Owner::Unknown => (self.borrowed, true),
            Owner::Storage(index) => self.storage[index],
        };
        let unknown = if borrowed { self.unknown } else { Latest::default() };
        Latest { access: named.access.max(unknown.access), write: named.write.max(unknown.write) }
    }
}

/// A copy that is needed only if its source is written before the scope ends.
pub struct Hold<'a> {
    placeholder: Value,
    /// For a value with vectors, the placeholder of whether it is copied.
    is_copied: Option<Value>,
    source: Operand,
    owner: Owner,
    since: u32,
    name: &'a str,
    ty: TypeId,
}

impl<'a> Lowering<'a> {
    /// Gives the value that a place has now, which lasts to the end of the current [`scope`](Self::scope).
    pub fn hold(&mut self, place: Place, name: &'a str) -> Place {
        match &place.at {
            At::Fields(fields) => {
                let fields = fields.iter().map(|field| self.hold(field.clone(), name)).collect();
                Place { at: At::Fields(fields), ..place }
            }
            At::Lent(_) => place,
            _ if self.class(place.ty) != Class::Memory => {
                let value = self.read(&place);
                Place::of(place.ty, value)
            }
            At::Memory { .. } if place.owner != Owner::Fixed => {
                let source = self.address(&place);
                let placeholder = self.builder.function.values.push(Scalar::Pointer);
                let held = Place::memory(place.ty, placeholder.into(), Owner::Fixed);
                self.copy(&held, &Place { at: At::Memory { base: source, offset: 0 }, ..place });
                let (owner, since, ty) = (place.owner, self.accesses.clock, place.ty);
                let is_copied =
                    self.holds_vector(ty).then(|| self.builder.function.values.push(Scalar::Bool));
                if let Some(flag) = is_copied.map(Operand::Value) {
                    let _: Flow<()> = self.when(Condition::is_true(flag), |this| {
                        this.separate(&held);
                        Ok(())
                    });
                    self.own(&held, Tenure::Held(flag));
                }
                self.holds.push(Hold { placeholder, is_copied, source, owner, since, name, ty });
                held
            }
            _ => place,
        }
    }

    /// Runs `body`, ends its locals, and settles the places that were held in it.
    pub fn scope<T>(&mut self, body: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let (outer, owned) = (self.holds.len(), self.owned.len());
        let result = body(self);
        match result {
            Ok(_) => self.end_locals(owned),
            Err(_) => self.owned.truncate(owned),
        }
        for hold in self.holds.split_off(outer) {
            let changed = self.accesses.latest(hold.owner).write > hold.since;
            let address = if changed { self.builder.new_slot(hold.name, hold.ty) } else { hold.source };
            self.placeholders.set(hold.placeholder, address);
            if let Some(flag) = hold.is_copied {
                self.placeholders.set(flag, Operand::Word(changed.into()));
            }
        }
        result
    }

    /// Replaces the value in a place in memory. It is built right there, unless the expression
    /// touches that storage or can be left with the old value half overwritten.
    pub fn overwrite(&mut self, place: &Place, value: &'a Expr) -> Flow<()> {
        let target = Place::memory(place.ty, self.address(place), place.owner);
        let placeholder = self.builder.function.values.push(Scalar::Pointer);
        let staging = Place::memory(place.ty, placeholder.into(), Owner::Fixed);
        let since = self.accesses.clock;
        let (built, escapes) = self.watch_exits(|this| this.build(value, &staging));
        let address = if escapes || built.is_err() || self.accesses.latest(place.owner).access > since {
            self.builder.new_slot(super::place::TEMPORARY, place.ty)
        } else {
            self.address(&target)
        };
        self.placeholders.set(placeholder, address);
        built.map(|()| self.copy(&target, &staging))
    }
}
