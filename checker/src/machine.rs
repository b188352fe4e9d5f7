//! The symbolic machine that both levels drive.
//!
//! It runs one instruction at a time on terms. What only changes registers it does itself; anything
//! else it hands to the level as an [`Effect`]. Along the way it records what the report needs.

use std::collections::BTreeSet;

use crate::budget::Budget;
use crate::code::Code;
use crate::finding::{Checked, Rule};
use crate::instruction::{Action, Source, extend};
use crate::register::Register;
use crate::stack::Stack;
use crate::syscall::{self, Syscall};
use crate::term::{Atom, Term, Terms};
use crate::word::{Binary, Extension, Width};

const FRAME_ALIGNMENT: u64 = 16;
/// The steps that keeping a [`State`] costs.
pub const STATE_COST: usize = 12;

/// What is known at one point of a function.
#[derive(Clone)]
pub struct State {
    registers: [Term; Register::COUNT],
    pub stack: Stack,
}

pub enum Effect {
    None,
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
    /// Goes to `target` if `condition` is 1, and on if it is 0.
    Branch {
        condition: Term,
        target: u64,
    },
    /// `link` already holds the address after the jump.
    Jump {
        target: Target,
        link: Register,
    },
    Ecall,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Address(u64),
    /// Wherever `ra` pointed on entry.
    Caller,
}

/// What a caller needs to know of a function. All of it is derived from the code.
#[derive(Clone)]
pub struct Summary {
    pub address: u64,
    /// The furthest that `sp` goes down.
    pub frame: u64,
    pub returns: bool,
    clobbered: [bool; Register::COUNT],
    /// How many bytes it may write from its caller's `sp` upward.
    pub caller_bytes: u64,
    pub deepest_call: Option<DeepestCall>,
}

#[derive(Clone, Copy)]
pub struct DeepestCall {
    /// A position in [`Machine::functions`].
    pub callee: usize,
    /// How far down `sp` is at the call.
    pub held: u64,
    pub peak: u64,
}

pub struct Machine<'a> {
    pub code: &'a mut Code,
    pub budget: &'a Budget,
    pub terms: Terms,
    /// The functions that are done, callees first.
    pub functions: Vec<Summary>,
    pub syscalls: BTreeSet<&'static Syscall>,
    pub exit_codes: BTreeSet<i8>,
    pub computed_exit_code: bool,
}

impl State {
    pub fn get(&self, register: Register) -> Term {
        self.registers[register.index()]
    }

    /// For a register that is neither `zero` nor `sp`; [`Machine::write`] takes any.
    pub fn set(&mut self, register: Register, value: Term) {
        self.registers[register.index()] = value;
    }

    /// Keeps what `other` agrees on, and says whether anything was lost.
    pub fn meet(&mut self, other: &Self, budget: &Budget) -> Checked<bool> {
        let mut changed = self.stack.meet(&other.stack, budget)?;
        for (ours, theirs) in self.registers.iter_mut().zip(other.registers) {
            if *ours != theirs && *ours != Term::UNKNOWN {
                *ours = Term::UNKNOWN;
                changed = true;
            }
        }
        Ok(changed)
    }
}

impl Summary {
    pub fn new(address: u64) -> Self {
        let clobbered = [false; Register::COUNT];
        Self { address, frame: 0, returns: false, clobbered, caller_bytes: 0, deepest_call: None }
    }

    pub fn peak(&self) -> u64 {
        self.deepest_call.map_or(self.frame, |call| call.peak.max(self.frame))
    }

    pub fn clobbers(&self) -> impl Iterator<Item = Register> {
        Register::writable().filter(|register| self.clobbered[register.index()])
    }
}

impl<'a> Machine<'a> {
    pub fn new(code: &'a mut Code, budget: &'a Budget) -> Self {
        Self {
            code,
            budget,
            terms: Terms::new(),
            functions: Vec::new(),
            syscalls: BTreeSet::new(),
            exit_codes: BTreeSet::new(),
            computed_exit_code: false,
        }
    }

    /// The state at a function's first instruction. The program's entry has no caller to return to:
    /// the VM clears its registers, and sets `sp`, before it starts a script, an `exec` or a `spawn`.
    pub fn start(&mut self, has_caller: bool) -> Checked<State> {
        self.budget.spend(Register::COUNT)?;
        let mut state = State { registers: [Term::UNKNOWN; Register::COUNT], stack: Stack::default() };
        state.set(Register::ZERO, Term::ZERO);
        for register in Register::writable() {
            let is_given = has_caller || register == Register::SP;
            state.set(register, if is_given { self.terms.atom(Atom::Entry(register)) } else { Term::ZERO });
        }
        if !has_caller {
            // On VM 1, an `exec` whose arguments overfill the stack puts its error in `a0` and then
            // starts the new program all the same.
            state.set(Register::A0, Term::UNKNOWN);
        }
        Ok(state)
    }

    /// Runs the instruction at `pc`, and gives the address after it too.
    pub fn step(&mut self, pc: u64, state: &mut State, function: &mut Summary) -> Checked<(Effect, u64)> {
        self.budget.spend(1)?;
        self.terms.within_limit()?;
        let instruction = self.code.fetch(pc)?;
        let next = pc + u64::from(instruction.length);
        let effect = self.perform(instruction.action, next, state, function);
        Ok((effect.map_err(|finding| finding.at(pc))?, next))
    }

    fn perform(
        &mut self,
        action: Action,
        next: u64,
        state: &mut State,
        function: &mut Summary,
    ) -> Checked<Effect> {
        let (to, value) = match action {
            Action::Compute { formula, to, first, second } => {
                let second = match second {
                    Source::Register(register) => state.get(register),
                    Source::Immediate(value) => self.terms.constant(value),
                };
                (to, formula(&mut self.terms, state.get(first), second))
            }
            Action::Constant { to, value } => (to, self.terms.constant(value)),
            Action::Load { width, extension, to, base, offset } => {
                let address = self.address(state, base, offset)?;
                match self.read_only(address, width) {
                    Some(bits) => (to, extend(&mut self.terms, width, extension, bits)),
                    None => return Ok(Effect::Load { address, width, extension, to }),
                }
            }
            Action::Store { width, from, base, offset } => {
                let address = self.address(state, base, offset)?;
                return Ok(Effect::Store { address, width, value: state.get(from) });
            }
            Action::Branch { relation, first, second, target } => {
                let condition = self.terms.compare(relation, state.get(first), state.get(second));
                return Ok(Effect::Branch { condition, target });
            }
            Action::Jump { link, base, offset } => {
                let address = self.address(state, base, offset)?;
                let (target, next) = (self.target(address)?, self.terms.constant(next));
                self.write(state, link, next, function)?;
                return Ok(Effect::Jump { target, link });
            }
            Action::Ecall => return Ok(Effect::Ecall),
        };
        self.write(state, to, value, function)?;
        Ok(Effect::None)
    }

    fn address(&mut self, state: &State, base: Register, offset: u64) -> Checked<Term> {
        if base == Register::SP {
            self.sp(state)?;
        }
        Ok(self.terms.binary_with(Binary::Add, state.get(base), offset))
    }

    /// What a load gives, if its address is a constant and the memory there cannot change.
    pub fn read_only(&mut self, address: Term, width: Width) -> Option<Term> {
        let bytes = self.code.image.read_only(self.terms.as_constant(address)?, width.bytes().into())?;
        Some(self.terms.constant(bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))))
    }

    pub fn target(&self, address: Term) -> Checked<Target> {
        match self.terms.as_constant(address) {
            Some(address) => Ok(Target::Address(address & !1)),
            None if self.terms.as_entry(address) == Some(Register::RA) => Ok(Target::Caller),
            None => Rule::IndirectJump
                .breach("cannot follow this jump: its target is neither a constant nor the return address")
                .map(|()| Target::Caller),
        }
    }

    pub fn write(&self, state: &mut State, to: Register, value: Term, function: &mut Summary) -> Checked<()> {
        if to == Register::SP {
            let Some(offset @ ..=0) = self.terms.as_frame_offset(value) else {
                let value = self.terms.show(value);
                return Rule::StackPointer.refuse(format!(
                    "sp becomes {value}, which is no known distance below its value on entry"
                ));
            };
            function.frame = function.frame.max(offset.unsigned_abs());
        }
        if to != Register::ZERO {
            state.set(to, value);
        }
        Ok(())
    }

    /// The offset of `sp` from its value on entry, which is never positive.
    pub fn sp(&self, state: &State) -> Checked<i64> {
        let offset = self.terms.as_frame_offset(state.get(Register::SP));
        offset.ok_or_else(|| {
            Rule::StackPointer.broken("sp is used after paths that leave it at different depths")
        })
    }

    /// Takes `state` from the first instruction of a finished function to its return, if it has one.
    pub fn call(&self, state: &mut State, callee: usize, function: &mut Summary) -> Checked<bool> {
        let (sp, summary) = (self.sp(state)?, &self.functions[callee]);
        let held = sp.unsigned_abs();
        if !held.is_multiple_of(FRAME_ALIGNMENT) {
            Rule::FrameAlignment.breach(format!("the frame has {held} bytes at this call"))?;
        }
        let peak = held.saturating_add(summary.peak());
        if function.deepest_call.is_none_or(|deepest| peak > deepest.peak) {
            function.deepest_call = Some(DeepestCall { callee, held, peak });
        }
        state.stack.forget_below(sp.saturating_add_unsigned(summary.caller_bytes), self.budget)?;
        for register in summary.clobbers() {
            state.set(register, Term::UNKNOWN);
        }
        Ok(summary.returns)
    }

    /// Records that control goes back to the caller in `state`.
    pub fn leave(&self, state: &State, function: &mut Summary) -> Checked<()> {
        let held = self.sp(state)?.unsigned_abs();
        if held != 0 {
            Rule::StackPointer.breach(format!("the function returns with sp {held} bytes too low"))?;
        }
        function.returns = true;
        for register in Register::writable() {
            function.clobbered[register.index()] |=
                self.terms.as_entry(state.get(register)) != Some(register);
        }
        Ok(())
    }

    /// Records the syscall that an `ecall` makes in `state`, and does not yet change `a0`.
    pub fn syscall(&mut self, state: &State) -> Checked<&'static Syscall> {
        let Some(number) = self.terms.as_constant(state.get(Register::A7)) else {
            return Rule::Syscall
                .refuse("cannot follow this syscall: its number in a7 is not a known constant");
        };
        let Some(syscall) = syscall::allowed(number) else {
            return Rule::Syscall.refuse(format!("syscall {number} is not allowed"));
        };
        self.syscalls.insert(syscall);
        if number == syscall::EXIT {
            let code = self.exit_code(state);
            self.exit_codes.extend(code);
            self.computed_exit_code |= code.is_none();
        }
        Ok(syscall)
    }

    /// The VM keeps only the low byte of `a0`.
    pub fn exit_code(&self, state: &State) -> Option<i8> {
        self.terms.as_constant(state.get(Register::A0)).map(|word| word as i8)
    }

    /// Makes a function available to its callers, under the position that this returns.
    pub fn finish(&mut self, function: Summary) -> Checked<usize> {
        if !function.frame.is_multiple_of(FRAME_ALIGNMENT) {
            let message = format!("the frame has {} bytes, which is no multiple of 16", function.frame);
            Rule::FrameAlignment.broken(message).at(function.address).raise()?;
        }
        self.functions.push(function);
        Ok(self.functions.len() - 1)
    }
}
