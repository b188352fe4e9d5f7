//! Calls. A function that takes closures is inlined here, as the IR has no function values. So is one
//! that returns a part of a view that it was lent.

use cellc_ir::{Class, Op, Terminator, TypeId, Types};

use super::aliasing::Owner;
use super::function::Lowering;
use super::place::{At, Place, Scalars};
use super::usage::is_mutable;
use super::{Flow, Limit};
use crate::tree::{ClosureArg, Expr, FnId, Pattern};

/// The most expressions that inlining may add to a program. A block of the chain holds fewer bytes.
const INLINED_EXPRESSIONS: usize = 1_000_000;

/// How deep in an expression a call may be inlined, which bounds the lowering's own recursion.
const INLINED_DEPTH: usize = 2048;

#[derive(Clone, Copy)]
pub struct Closure<'a> {
    /// The frame whose locals it uses.
    frame: usize,
    params: &'a [Pattern],
    result: TypeId,
    body: &'a Expr,
}

impl<'a> Lowering<'a> {
    fn arguments(&mut self, args: &'a [Expr]) -> Flow<Vec<Place>> {
        args.iter().map(|arg| self.operand(arg)).collect()
    }

    pub fn call(
        &mut self,
        callee: FnId,
        args: &'a [Expr],
        closures: &'a [ClosureArg],
        destination: Option<&Place>,
    ) -> Flow<Scalars> {
        self.scope(|this| {
            let (function, mut places, mut taken) = (&this.module.functions[callee], vec![], vec![]);
            for (arg, &param) in args.iter().zip(&function.params) {
                places.push(if this.usage[&callee].takes(this.module, function, param) {
                    let own = this.scratch(function.locals[param].ty);
                    this.build_part(arg, &own, &mut taken)?;
                    Place { is_spare: true, ..own }
                } else {
                    this.operand(arg)?
                });
            }
            this.hand_on(&taken);
            match this.output.ids[callee] {
                Some(_) => this.call_function(callee, &places, destination),
                None => this.inline(callee, places, closures, destination),
            }
        })
    }

    /// Emits a call. The arguments that live in memory must be held.
    pub fn call_function(
        &mut self,
        callee: FnId,
        args: &[Place],
        destination: Option<&Place>,
    ) -> Flow<Scalars> {
        let (mut operands, mut lent) = (vec![], vec![]);
        let mut reach = Owner::Fixed;
        for arg in args {
            if self.class(arg.ty) == Class::Memory {
                operands.push(self.address(arg));
                continue;
            }
            if let Some(view) = self.types().handed_back(arg.ty) {
                lent.push(self.referent(view, arg)?);
            }
            let value = self.read(arg);
            if is_mutable(self.types(), arg.ty) {
                self.accesses.write(value.reach);
            } else {
                self.accesses.read(value.reach);
            }
            operands.extend(value.parts);
            reach = reach.or(value.reach);
            // The result may point into a vector that the view holds, and not only where the view does.
            if matches!(arg.at, At::Lent(_)) {
                reach = Owner::Unknown;
            }
        }
        operands.extend(destination.map(|place| self.address(place)));
        let id = self.output.ids[callee].expect("a callee is lowered before its callers");
        let mut parts =
            self.builder.emit_many(Op::Call(id), &operands, &self.output.program.functions[id].outputs);
        for view in lent.iter().rev() {
            let words = parts.split_off(parts.len() - self.types().scalars(view.ty).len());
            self.write(view, &words);
        }
        match self.module.functions[callee].result {
            Types::NEVER => self.end(Terminator::Unreachable),
            ty if self.class(ty) == Class::View => Ok(Scalars { parts: parts.into(), reach }),
            _ => Ok(Scalars { parts: parts.into(), reach: Owner::Fixed }),
        }
    }

    fn inline(
        &mut self,
        callee: FnId,
        args: Vec<Place>,
        closures: &'a [ClosureArg],
        destination: Option<&Place>,
    ) -> Flow<Scalars> {
        self.check_budget()?;
        let caller = self.current;
        let closure = |closure: &'a ClosureArg| match closure {
            ClosureArg::Written { params, result, body } => {
                Closure { frame: caller, params, result: *result, body }
            }
            ClosureArg::Passed(index) => self.frames[caller].closures[*index as usize],
        };
        self.push_frame(callee, closures.iter().map(closure).collect());
        let function = self.frame().function;
        function.params.iter().zip(args).for_each(|(&local, arg)| self.bind(local, arg));
        let result = self.inlined_body(&function.body, function.result, destination);
        self.frames.pop();
        self.current = caller;
        result
    }

    pub fn call_closure(
        &mut self,
        index: u32,
        args: &'a [Expr],
        destination: Option<&Place>,
    ) -> Flow<Scalars> {
        self.scope(|this| {
            let args = this.arguments(args)?;
            this.check_budget()?;
            let closure = this.frame().closures[index as usize];
            let caller = std::mem::replace(&mut this.current, closure.frame);
            let result = (closure.params.iter().zip(&args))
                .try_for_each(|(param, arg)| this.take(param, arg, None))
                .and_then(|()| this.inlined_body(closure.body, closure.result, destination));
            this.current = caller;
            result
        })
    }

    fn inlined_body(&mut self, body: &'a Expr, result: TypeId, destination: Option<&Place>) -> Flow<Scalars> {
        let exit = self.new_exit(result, destination);
        let outer = std::mem::replace(&mut self.return_to, exit);
        self.finish_at(exit, Some(body));
        self.return_to = outer;
        self.arrive(exit)
    }

    fn check_budget(&mut self) -> Flow<()> {
        let hint = "a function that takes a closure is inlined at each call; move such calls into a \
                    function that takes none";
        if self.output.inlined > INLINED_EXPRESSIONS {
            let message = format!("inlining closures adds more than {INLINED_EXPRESSIONS} expressions");
            return self.refuse(Limit::InlinedSize, &message, hint);
        }
        if self.depth > INLINED_DEPTH {
            let message = format!("inlining closures nests expressions more than {INLINED_DEPTH} deep");
            return self.refuse(Limit::InlinedDepth, &message, hint);
        }
        Ok(())
    }
}
