//! The structure level: what the ELF alone shows.
//!
//! Control is followed from the entry. A function is the target of a jump that links through `ra`;
//! any other jump, a tail call included, stays in the function that makes it. States meet at jump
//! targets until none changes. A function waits at a call until its callee is done, so a call of a
//! function that is itself waiting is a cycle.
//!
//! Nothing says which bytes of a frame are buffers, so this level assumes that no store through a
//! computed address, and no syscall, overwrites a saved register. It relies on that as little as it
//! can: it remembers no constant on the stack, and follows both edges of every branch.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use crate::finding::{Checked, Rule};
use crate::instruction::Action;
use crate::machine::{Effect, Machine, STATE_COST, State, Summary, Target};
use crate::register::Register;
use crate::sweep::Sweep;
use crate::syscall;
use crate::term::Term;
use crate::word::Width;

/// The longest run to a shared `ecall` that each path follows for itself.
const LONGEST_STUB: usize = 256;
/// The steps that keeping a waiting function costs.
const FUNCTION_COST: usize = 64;

pub fn function_name(address: u64) -> String {
    format!("fn_{address:x}")
}

/// Fills `machine.functions`, with the entry last.
pub fn check(machine: &mut Machine) -> Checked<()> {
    let entry = machine.code.image.entry;
    let mut walker = Walker { machine, functions: HashMap::default(), stubs: HashMap::default() };
    let mut waiting = vec![walker.begin(entry, false)?];
    while let Some(mut walk) = waiting.pop() {
        let address = walk.summary.address;
        let named = |finding: crate::Finding| finding.in_function(&function_name(address));
        match walker.resume(&mut walk).map_err(named)? {
            Some(callee) => {
                waiting.push(walk);
                waiting.push(walker.begin(callee, true).map_err(named)?);
            }
            None => {
                let position = walker.machine.finish(walk.summary).map_err(named)?;
                walker.functions.insert(address, Progress::Done(position));
            }
        }
    }
    Ok(())
}

enum Progress {
    Begun,
    Done(usize),
}

struct Walker<'m, 'a> {
    machine: &'m mut Machine<'a>,
    functions: HashMap<u64, Progress>,
    /// Whether an address leads straight to an `ecall`.
    stubs: HashMap<u64, bool>,
}

/// A function that has been begun.
struct Walk {
    summary: Summary,
    joins: HashMap<u64, State>,
    changed: Sweep,
    /// Paths to follow before the next join.
    paths: Vec<(u64, State)>,
    call: Option<Call>,
}

struct Call {
    at: u64,
    callee: u64,
    next: u64,
    state: State,
}

impl Walker<'_, '_> {
    fn begin(&mut self, address: u64, has_caller: bool) -> Checked<Walk> {
        self.machine.budget.spend(FUNCTION_COST)?;
        self.functions.insert(address, Progress::Begun);
        let paths = vec![(address, self.machine.start(has_caller)?)];
        Ok(Walk {
            summary: Summary::new(address),
            joins: HashMap::default(),
            changed: Sweep::default(),
            paths,
            call: None,
        })
    }

    /// Goes on until the function is done, or needs the callee whose address this returns.
    fn resume(&mut self, walk: &mut Walk) -> Checked<Option<u64>> {
        loop {
            if let Some(Call { at, callee, .. }) = walk.call {
                match self.functions.get(&callee) {
                    None => return Ok(Some(callee)),
                    Some(Progress::Begun) => {
                        let message =
                            format!("this calls {}, which is already running", function_name(callee));
                        return Err(Rule::CallCycle.broken(message).at(at));
                    }
                    Some(&Progress::Done(position)) => {
                        self.call(walk, position).map_err(|finding| finding.at(at))?
                    }
                }
            } else if let Some((pc, state)) = walk.paths.pop() {
                self.follow(walk, pc, state)?;
            } else if let Some(pc) = walk.changed.take() {
                walk.paths.push((pc, walk.joins[&pc].clone()));
            } else {
                return Ok(None);
            }
        }
    }

    fn call(&mut self, walk: &mut Walk, callee: usize) -> Checked<()> {
        let Some(Call { next, mut state, .. }) = walk.call.take() else { return Ok(()) };
        let held = self.machine.sp(&state)?.unsigned_abs();
        let beyond_frame = self.machine.functions[callee].caller_bytes.saturating_sub(held);
        walk.summary.caller_bytes = walk.summary.caller_bytes.max(beyond_frame);
        if self.machine.call(&mut state, callee, &mut walk.summary)? {
            self.go_on(walk, next, state)?;
        }
        Ok(())
    }

    /// Runs to the next jump, branch, syscall or join.
    fn follow(&mut self, walk: &mut Walk, mut pc: u64, mut state: State) -> Checked<()> {
        loop {
            let (effect, next) = self.machine.step(pc, &mut state, &mut walk.summary)?;
            let ends = self.apply(walk, effect, (pc, next), &mut state).map_err(|finding| finding.at(pc))?;
            if ends {
                return Ok(());
            }
            if walk.joins.contains_key(&next) {
                return self.arrive(walk, next, state);
            }
            pc = next;
        }
    }

    /// Says whether the path ends here.
    fn apply(
        &mut self,
        walk: &mut Walk,
        effect: Effect,
        (at, next): (u64, u64),
        state: &mut State,
    ) -> Checked<bool> {
        match effect {
            Effect::None => return Ok(false),
            Effect::Load { address, width, to, .. } => {
                let offset = self.machine.terms.as_frame_offset(address).filter(|_| width == Width::Double);
                let value = offset.map_or(Term::UNKNOWN, |offset| state.stack.word(offset));
                self.machine.write(state, to, value, &mut walk.summary)?;
                return Ok(false);
            }
            Effect::Store { address, width, value } => {
                if let Some(offset) = self.machine.terms.as_frame_offset(address) {
                    self.store(walk, state, offset, width, value)?;
                }
                return Ok(false);
            }
            Effect::Branch { target, .. } => {
                // The target is often an exit. Taking it first keeps few paths waiting.
                self.go_on(walk, next, state.clone())?;
                self.arrive(walk, target, state.clone())?;
            }
            Effect::Jump { target: Target::Caller, .. } => self.machine.leave(state, &mut walk.summary)?,
            Effect::Jump { target: Target::Address(callee), link: Register::RA } => {
                walk.call = Some(Call { at, callee, next, state: state.clone() });
            }
            Effect::Jump { target: Target::Address(target), .. } => {
                self.arrive(walk, target, state.clone())?
            }
            Effect::Ecall => {
                if self.machine.syscall(state)?.number != syscall::EXIT {
                    state.set(Register::A0, Term::UNKNOWN);
                    self.join(walk, next, state.clone())?;
                }
            }
        }
        Ok(true)
    }

    fn store(
        &mut self,
        walk: &mut Walk,
        state: &mut State,
        offset: i64,
        width: Width,
        value: Term,
    ) -> Checked<()> {
        if offset < self.machine.sp(state)? {
            return Rule::StackAccess.refuse("this stores below sp");
        }
        let terms = &self.machine.terms;
        // A function that lends out its first argument's slot and returns what is then there has not
        // saved `a0`, and mistaking that would give a wrong exit code.
        let saved = terms.as_entry(value).is_some_and(|register| register != Register::A0)
            || terms.as_frame_offset(value).is_some();
        state.stack.store(offset, width, if saved { value } else { Term::UNKNOWN }, self.machine.budget)?;
        let end = offset + i64::from(width.bytes());
        walk.summary.caller_bytes = walk.summary.caller_bytes.max(end.max(0).unsigned_abs());
        Ok(())
    }

    /// Falls through to `pc`.
    fn go_on(&mut self, walk: &mut Walk, pc: u64, state: State) -> Checked<()> {
        if walk.joins.contains_key(&pc) {
            return self.arrive(walk, pc, state);
        }
        self.machine.budget.spend(STATE_COST)?;
        walk.paths.push((pc, state));
        Ok(())
    }

    /// Paths that share an `ecall` stay apart until it, as each may bring its own number and exit code.
    fn arrive(&mut self, walk: &mut Walk, pc: u64, state: State) -> Checked<()> {
        let is_stub = match self.stubs.get(&pc) {
            Some(&known) => known,
            None => self.leads_to_ecall(pc)?,
        };
        self.stubs.insert(pc, is_stub);
        if !is_stub {
            return self.join(walk, pc, state);
        }
        walk.paths.push((pc, state));
        Ok(())
    }

    fn leads_to_ecall(&mut self, mut pc: u64) -> Checked<bool> {
        for _ in 0..LONGEST_STUB {
            self.machine.budget.spend(1)?;
            let instruction = self.machine.code.fetch(pc)?;
            pc = match instruction.action {
                Action::Ecall => return Ok(true),
                Action::Jump { link: Register::ZERO, base: Register::ZERO, offset } => offset & !1,
                Action::Jump { .. } | Action::Branch { .. } => break,
                _ => pc + u64::from(instruction.length),
            };
        }
        Ok(false)
    }

    fn join(&mut self, walk: &mut Walk, pc: u64, state: State) -> Checked<()> {
        let changed = match walk.joins.entry(pc) {
            Entry::Occupied(mut known) => known.get_mut().meet(&state, self.machine.budget)?,
            Entry::Vacant(unvisited) => {
                self.machine.budget.spend(2 * STATE_COST)?;
                unvisited.insert(state);
                true
            }
        };
        if changed {
            walk.changed.add(pc);
        }
        Ok(())
    }
}
