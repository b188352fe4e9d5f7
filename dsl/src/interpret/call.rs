//! Calls of functions and of closures.

use super::Fault;
use super::machine::{Closure, Eval, Frame, Machine, Unwind};
use super::memory::{Bytes, Pointer};
use crate::tree::{ClosureArg, Expr, FnId};

impl<'a> Machine<'a> {
    pub fn call(&mut self, callee: FnId, args: &'a [Expr], closures: &'a [ClosureArg]) -> Eval {
        let args = self.arguments(args)?;
        self.invoke(callee, args, closures)
    }

    pub fn invoke(&mut self, callee: FnId, args: Vec<Bytes>, closures: &'a [ClosureArg]) -> Eval {
        let function = &self.module.functions[callee];
        if args.len() != function.params.len() {
            return Err(Fault::IllTyped.into());
        }
        if self.module.vectors.allocator.is_some_and(|allocator| allocator.grow == callee) {
            return self.grow(&args);
        }
        let (caller, mark) = (self.frame, self.memory.mark());
        let frame = Frame { function: callee, locals: self.locals.len(), closures: self.closures.len() };
        self.hand_over(closures);
        self.locals.resize(frame.locals + function.locals.len(), Pointer::NOWHERE);

        self.frame = frame;
        let defined = function.params.iter().zip(args).try_for_each(|(&param, arg)| self.define(param, arg));
        let result = self.finish(defined, &function.body, caller);

        self.locals.truncate(frame.locals);
        self.closures.truncate(frame.closures);
        self.release(mark)?;
        result
    }

    pub fn call_closure(&mut self, closure: u32, args: &'a [Expr]) -> Eval {
        let args = self.arguments(args)?;
        let Closure { params, body, written_in } = self.closures[self.frame.closures + closure as usize];
        let caller = std::mem::replace(&mut self.frame, written_in);
        let bound = params.iter().zip(args).try_for_each(|(param, arg)| self.bind_value(param, arg));
        self.finish(bound, body, caller)
    }

    fn arguments(&mut self, args: &'a [Expr]) -> Eval<Vec<Bytes>> {
        let mut values = Vec::with_capacity(args.len());
        for arg in args {
            values.push(self.value(arg)?);
        }
        Ok(values)
    }

    fn hand_over(&mut self, closures: &'a [ClosureArg]) {
        for closure in closures {
            self.closures.push(match closure {
                ClosureArg::Written { params, body, .. } => Closure { params, body, written_in: self.frame },
                ClosureArg::Passed(own) => self.closures[self.frame.closures + *own as usize],
            });
        }
    }

    /// Runs a body, unless binding its parameters has failed, and goes back to the caller's frame.
    fn finish(&mut self, bound: Eval<()>, body: &'a Expr, caller: Frame) -> Eval {
        let mut result = match bound {
            Ok(()) => self.value(body),
            Err(unwind) => Err(unwind),
        };
        self.frame = caller;
        match &mut result {
            Err(Unwind::Return) => return Ok(std::mem::take(&mut self.carried)),
            Err(Unwind::Halt(halt)) => halt.is_located = false,
            _ => {}
        }
        result
    }
}
