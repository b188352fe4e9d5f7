//! The state of an evaluation, and its limits.

use cellc_ir::tx::Transaction;
use cellc_ir::{Class, Failure, IntType, Type, TypeId};
use cranelift_entity::EntityRef;

use super::layout::Layout;
use super::memory::{Bytes, Memory, Pointer};
use super::{Fault, Location, Number, Reason};
use crate::source::Span;
use crate::tree::{Expr, FnId, LocalId, LoopId, Module, Pattern};

/// How deep expressions may nest, through calls too. Even unoptimised, this fits a thread's default stack.
const DEPTH_LIMIT: u32 = 1000;

/// Copying this many bytes counts as a step, so that the step limit bounds the time.
const BYTES_PER_STEP: usize = 256;

pub struct Machine<'a> {
    pub module: &'a Module,
    pub transaction: Option<&'a dyn Transaction>,
    pub layout: Layout<'a>,
    pub memory: Memory<'a>,
    /// Where each local of each running function lies.
    pub locals: Vec<Pointer>,
    /// The closures that each running function was given.
    pub closures: Vec<Closure<'a>>,
    /// The slots that hold vectors, oldest first.
    pub owners: Vec<(Pointer, TypeId)>,
    pub frame: Frame,
    /// The value of the `break` or `return` that is under way.
    pub carried: Bytes,
    step_limit: u64,
    pub steps: u64,
    depth: u32,
}

/// A running function: where its own entries start in [`Machine::locals`] and [`Machine::closures`].
#[derive(Clone, Copy)]
pub struct Frame {
    pub function: FnId,
    pub locals: usize,
    pub closures: usize,
}

#[derive(Clone, Copy)]
pub struct Closure<'a> {
    pub params: &'a [Pattern],
    pub body: &'a Expr,
    pub written_in: Frame,
}

/// Why an expression does not finish.
pub enum Unwind {
    Break(LoopId),
    Continue(LoopId),
    Return,
    Accept,
    Halt(Box<Halt>),
}

pub struct Halt {
    pub reason: Reason,
    /// It gains a location from each function that it passes through.
    pub chain: Vec<Location>,
    /// Whether `chain` has the location in the function that it is passing through.
    pub is_located: bool,
}

pub type Eval<T = Bytes> = Result<T, Unwind>;

impl From<Reason> for Unwind {
    fn from(reason: Reason) -> Self {
        Self::Halt(Box::new(Halt { reason, chain: vec![], is_located: false }))
    }
}

impl From<Failure> for Unwind {
    fn from(failure: Failure) -> Self {
        Reason::Rejected(failure.code()).into()
    }
}

impl From<Fault> for Unwind {
    fn from(fault: Fault) -> Self {
        Reason::Fault(fault).into()
    }
}

impl<'a> Machine<'a> {
    pub fn new(
        module: &'a Module,
        main: FnId,
        transaction: Option<&'a dyn Transaction>,
        step_limit: u64,
    ) -> Self {
        Self {
            module,
            transaction,
            layout: Layout::new(&module.types),
            memory: Memory::new(module),
            locals: vec![],
            closures: vec![],
            owners: vec![],
            frame: Frame { function: main, locals: 0, closures: 0 },
            carried: Bytes::new(),
            step_limit,
            steps: 0,
            depth: 0,
        }
    }

    /// Starts a step that others may nest in. [`Machine::leave`] must follow, even if this fails.
    pub fn enter(&mut self) -> Eval<()> {
        self.depth += 1;
        if self.depth > DEPTH_LIMIT {
            return Err(Reason::DepthLimit(DEPTH_LIMIT).into());
        }
        self.spend(1)
    }

    /// Ends the step for the code at `span`, which a halt without a location is put down to.
    pub fn leave(&mut self, span: Span, unwind: Option<&mut Unwind>) {
        self.depth -= 1;
        if let Some(Unwind::Halt(halt)) = unwind
            && !halt.is_located
        {
            halt.chain.push(Location { function: self.frame.function, span });
            halt.is_located = true;
        }
    }

    fn spend(&mut self, steps: usize) -> Eval<()> {
        self.steps = self.steps.saturating_add(steps as u64);
        if self.steps > self.step_limit { Err(Reason::StepLimit(self.step_limit).into()) } else { Ok(()) }
    }

    /// Accounts for a new value of `size` bytes.
    pub fn afford(&mut self, size: usize) -> Eval<()> {
        self.memory.reserve(size)?;
        self.spend(size / BYTES_PER_STEP)
    }

    pub fn local(&mut self, local: LocalId) -> &mut Pointer {
        &mut self.locals[self.frame.locals + local.index()]
    }

    pub fn copy(&mut self, from: Pointer, size: usize) -> Eval {
        self.afford(size)?;
        Ok(Bytes::from_slice(self.memory.read(from, size)?))
    }

    pub fn is_view(&self, ty: TypeId) -> bool {
        self.module.types.class(ty) == Class::View
    }

    /// How a value of `ty` reads as a number: a `bool` as 0 or 1, and an enum as its variant's number.
    pub fn int_type(&self, ty: TypeId) -> Result<IntType, Fault> {
        match self.module.types[ty] {
            Type::Int(int) => Ok(int),
            Type::Bool => Ok(IntType::U8),
            Type::Enum { .. } => Ok(IntType::U32),
            _ => Err(Fault::IllTyped),
        }
    }

    pub fn number_at(&self, at: Pointer, ty: IntType) -> Result<Number, Fault> {
        Ok(Number::from_bytes(self.memory.read(at, ty.bytes() as usize)?, ty.signed))
    }
}
