//! Control flow within a function.

use cellc_ir::{IntType, Type, TypeId};

use super::expr::word;
use super::machine::{Eval, Machine, Unwind};
use super::memory::{Bytes, Slice};
use super::{Fault, Number, Reason};
use crate::tree::{Arm, Expr, FnId, LoopId, LoopKind, Pattern, PatternKind, Statement};

/// The passes that a loop has left.
enum Passes<'a> {
    Forever,
    While(&'a Expr),
    /// From `first` to `last`, both included.
    Range {
        pattern: &'a Pattern,
        ty: IntType,
        first: Number,
        last: Number,
        reversed: bool,
    },
    Elements {
        pattern: &'a Pattern,
        elements: Slice,
        size: usize,
        next: u64,
    },
    List {
        pattern: &'a Pattern,
        list: Bytes,
        has: FnId,
        at: FnId,
        next: u64,
    },
}

impl<'a> Machine<'a> {
    pub fn block(&mut self, statements: &'a [Statement], tail: Option<&'a Expr>, ty: TypeId) -> Eval {
        let mark = self.memory.mark();
        for statement in statements {
            self.statement(statement)?;
        }
        let value = match tail {
            Some(tail) => self.value(tail),
            None => Ok(Bytes::new()),
        };
        // A view may borrow the tail's temporaries, which belong to the statement around the block.
        if !self.is_view(ty) && value.is_ok() {
            self.release(mark)?;
        }
        value
    }

    fn statement(&mut self, statement: &'a Statement) -> Eval<()> {
        match statement {
            Statement::Expr(expr) => self.value(expr).and_then(|value| self.discard(&value, expr.ty)),
            Statement::Let { pattern, value, otherwise } => self.declare(pattern, value, otherwise.as_ref()),
        }
    }

    fn declare(&mut self, pattern: &Pattern, value: &'a Expr, otherwise: Option<&'a Expr>) -> Eval<()> {
        if let PatternKind::Bind { local, by_ref: false } = pattern.kind {
            *self.local(local) = self.temporary(value)?;
            return Ok(());
        }
        let at = self.place(value)?;
        if self.matches(pattern, at)? {
            return Ok(());
        }
        self.value(otherwise.ok_or(Fault::IllTyped)?)?;
        Err(Fault::IllTyped.into())
    }

    pub fn branch(&mut self, condition: &'a Expr, then: &'a Expr, otherwise: Option<&'a Expr>) -> Eval {
        match if self.truth(condition)? { Some(then) } else { otherwise } {
            Some(taken) => self.value(taken),
            None => Ok(Bytes::new()),
        }
    }

    pub fn choose(&mut self, subject: &'a Expr, arms: &'a [Arm]) -> Eval {
        let at = self.place(subject)?;
        for arm in arms {
            if self.matches(&arm.pattern, at)?
                && arm.guard.as_ref().map_or(Ok(true), |guard| self.truth(guard))?
            {
                return self.value(&arm.body);
            }
        }
        Err(Fault::IllTyped.into())
    }

    pub fn require(&mut self, condition: &'a Expr, code: u8) -> Eval {
        if self.truth(condition)? { Ok(Bytes::new()) } else { Err(Reason::Rejected(code).into()) }
    }

    /// A `break` or a `return`.
    pub fn carry(&mut self, unwind: Unwind, value: Option<&'a Expr>) -> Eval {
        self.carried = match value {
            Some(value) => self.value(value)?,
            None => Bytes::new(),
        };
        Err(unwind)
    }

    pub fn run_loop(&mut self, id: LoopId, kind: &'a LoopKind, body: &'a Expr) -> Eval {
        let mut passes = Box::new(self.passes(kind)?);
        let mark = self.memory.mark();
        loop {
            // The condition of a `while let` can hold the loop's own `break`.
            let outcome = match self.start_pass(&mut passes) {
                Ok(true) => self.value(body),
                Ok(false) => return Ok(Bytes::new()),
                Err(unwind) => Err(unwind),
            };
            match outcome {
                Err(Unwind::Break(target)) if target == id => return Ok(std::mem::take(&mut self.carried)),
                Err(Unwind::Continue(target)) if target == id => {}
                Err(_) => return outcome,
                Ok(_) => {}
            }
            self.release(mark)?;
        }
    }

    fn passes(&mut self, kind: &'a LoopKind) -> Eval<Passes<'a>> {
        Ok(match kind {
            LoopKind::Forever => Passes::Forever,
            LoopKind::While(condition) => Passes::While(condition),
            LoopKind::Range { pattern, start, end, inclusive, reversed } => {
                let (first, ty) = self.number(start)?;
                let (end, _) = self.number(end)?;
                let last = if *inclusive { end } else { end.minus(&Number::ONE) };
                Passes::Range { pattern, ty, first, last, reversed: *reversed }
            }
            LoopKind::Elements { pattern, of } => {
                let elements = match self.module.types[of.ty] {
                    Type::Slice { .. } => self.slice(of)?,
                    _ => self.temporary(of).and_then(|at| self.elements_at(at, of.ty))?,
                };
                Passes::Elements { pattern, elements, size: self.element_size(of.ty)?, next: 0 }
            }
            LoopKind::List { pattern, list, has, at } => {
                Passes::List { pattern, list: self.value(list)?, has: *has, at: *at, next: 0 }
            }
        })
    }

    /// Whether there is another pass. If so, this binds its pattern.
    fn start_pass(&mut self, passes: &mut Passes<'a>) -> Eval<bool> {
        match passes {
            Passes::Forever => {}
            Passes::While(condition) => return self.truth(condition),
            Passes::Range { first, last, .. } if *first > *last => return Ok(false),
            Passes::Range { pattern, ty, first, last, reversed } => {
                let (counter, step) =
                    if *reversed { (last, Number::MINUS_ONE) } else { (first, Number::ONE) };
                self.bind_value(pattern, counter.to_bytes(*ty))?;
                *counter = counter.plus(&step);
            }
            Passes::Elements { elements, next, .. } if *next == elements.length => return Ok(false),
            Passes::Elements { pattern, elements, size, next } => {
                self.bind_place(pattern, elements.element(*next, *size))?;
                *next += 1;
            }
            Passes::List { pattern, list, has, at, next } => {
                let args = [list.clone(), word(*next)];
                if self.invoke(*has, args.to_vec(), &[])?[..] == [0] {
                    return Ok(false);
                }
                let element = self.invoke(*at, args.into(), &[])?;
                self.bind_value(pattern, element)?;
                *next += 1;
            }
        }
        Ok(true)
    }
}
