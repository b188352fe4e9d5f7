//! Running the code up to the next thing that the IR must also do.

use super::frame::{Frame, Owner};
use crate::finding::{Checked, Rule};
use crate::machine::{Effect, Machine, State, Summary, Target};
use crate::register::Register;
use crate::term::Term;
use crate::word::{Extension, Width};

/// The machine's side of one path through a function.
#[derive(Clone)]
pub struct Path {
    pub state: State,
    pub pc: Target,
    /// The address of the instruction that ran last, or else of the one to run first.
    pub last: u64,
    /// The join at which the path began, for as long as no instruction has run.
    pub idle_since: Option<usize>,
    /// Whether anything may have been written to the function's objects.
    pub objects_written: bool,
}

pub enum Event {
    /// At the address that the run was to stop at.
    Arrived,
    Load {
        address: Term,
        width: Width,
        extension: Extension,
        to: Register,
    },
    Store {
        address: Term,
        width: Width,
        value: Term,
    },
    /// The path stands after the branch, as if it were not taken.
    Branch {
        condition: Term,
        target: u64,
    },
    Ecall,
    Returned,
}

impl Event {
    /// Refuses this event where the IR does `wanted`.
    pub fn unexpected<T>(&self, rule: Rule, wanted: &str) -> Checked<T> {
        let found = match self {
            Self::Arrived => "reaches a join",
            Self::Load { .. } => "loads",
            Self::Store { .. } => "stores",
            Self::Branch { .. } => "branches",
            Self::Ecall => "makes a syscall",
            Self::Returned => "returns",
        };
        rule.refuse(format!("the code {found} where the IR {wanted}"))
    }
}

pub struct Runner<'m, 'a> {
    pub machine: &'m mut Machine<'a>,
    pub frame: Frame,
    pub summary: Summary,
}

impl Runner<'_, '_> {
    /// Runs to the next event, or to `stop`. Code that never gets there breaks `rule`.
    pub fn run(&mut self, path: &mut Path, stop: Option<u64>, rule: Rule) -> Checked<Event> {
        for _ in 0..=self.machine.code.longest_run() {
            if stop.is_some_and(|stop| path.pc == Target::Address(stop)) {
                return Ok(Event::Arrived);
            }
            if let Some(event) = self.step(path)? {
                return Ok(event);
            }
        }
        rule.refuse("the code loops without doing what the IR does next")
    }

    pub fn step(&mut self, path: &mut Path) -> Checked<Option<Event>> {
        let Target::Address(pc) = path.pc else { return Ok(Some(Event::Returned)) };
        let (effect, next) = self.machine.step(pc, &mut path.state, &mut self.summary)?;
        (path.pc, path.last, path.idle_since) = (Target::Address(next), pc, None);
        match effect {
            Effect::None => {}
            Effect::Jump { target, .. } => path.pc = target,
            Effect::Branch { condition, target } => match self.machine.terms.as_constant(condition) {
                Some(0) => {}
                Some(_) => path.pc = Target::Address(target),
                None => return Ok(Some(Event::Branch { condition, target })),
            },
            Effect::Load { address, width, extension, to } => {
                match self.private(&path.state, address, width)? {
                    Some(offset) => {
                        let value = if width == Width::Double {
                            path.state.stack.word(offset)
                        } else {
                            Term::UNKNOWN
                        };
                        self.machine.write(&mut path.state, to, value, &mut self.summary)?;
                    }
                    None => return Ok(Some(Event::Load { address, width, extension, to })),
                }
            }
            Effect::Store { address, width, value } => match self.private(&path.state, address, width)? {
                Some(offset) => path.state.stack.store(offset, width, value, self.machine.budget)?,
                None => return Ok(Some(Event::Store { address, width, value })),
            },
            Effect::Ecall => return Ok(Some(Event::Ecall)),
        }
        Ok(None)
    }

    /// The offset of an access that the IR does not see.
    fn private(&self, state: &State, address: Term, width: Width) -> Checked<Option<i64>> {
        let Some(offset) = self.machine.terms.as_frame_offset(address) else { return Ok(None) };
        let end = offset.saturating_add(width.bytes().into());
        match self.frame.owner(offset..end) {
            Owner::Objects => Ok(None),
            Owner::Both => {
                Rule::StackAccess.refuse("this access lies partly inside an object and partly outside")
            }
            Owner::Code if offset < self.machine.sp(state)? => {
                Rule::StackAccess.breach("this access lies below sp").map(|()| Some(offset))
            }
            Owner::Code if end > self.summary.caller_bytes as i64 => {
                Rule::StackAccess.breach("this access lies in the caller's frame").map(|()| Some(offset))
            }
            Owner::Code => Ok(Some(offset)),
        }
    }
}
