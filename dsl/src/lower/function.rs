//! The state of one function's lowering, its start and its end.

use cellc_ir::edit::Replacements;
use cellc_ir::{
    self as ir, BlockId, Builder, Class, Condition, Op, Operand, Parameter, Scalar, Signature, Site,
    Terminator, TypeId, Types, Variable, ssa,
};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::aliasing::{Accesses, Hold, Owner};
use super::call::Closure;
use super::control::{Exit, ExitId};
use super::ownership::{Owned, Tenure};
use super::place::{Place, Scalars};
use super::usage::{Usage, is_mutable};
use super::{Diverged, Flow, Limit, Output};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::tree::{Expr, FnId, Function, LocalId, LoopId, Module, Origin, Program};

pub struct Lowering<'a> {
    pub module: &'a Module,
    pub usage: &'a FxHashMap<FnId, Usage>,
    pub output: &'a mut Output,
    pub builder: Builder<'a>,
    pub is_entry: bool,
    pub variables: PrimaryMap<Variable, Scalar>,
    /// The blocks that an edge leads to.
    pub reached: SecondaryMap<BlockId, bool>,
    /// The function itself, then the calls that are being inlined.
    pub frames: Vec<Frame<'a>>,
    /// The frame whose code is being lowered, which inside a closure is not the last.
    pub current: usize,
    /// The latest expression in the user's own code.
    pub span: Span,
    /// How many expressions are being lowered, one inside the other.
    pub depth: usize,
    pub exits: Vec<Exit>,
    pub return_to: ExitId,
    /// The oldest exit that has been taken while [`watch_exits`](Self::watch_exits) runs.
    pub oldest_taken: ExitId,
    pub accesses: Accesses,
    pub holds: Vec<Hold<'a>>,
    pub placeholders: Replacements,
    /// The places whose vectors have yet to be released, oldest first.
    pub owned: Vec<Owned>,
    pub owned_count: usize,
    /// The function's copies of the views that it was lent with `&mut`.
    pub handed_back: Vec<Place>,
    /// In a `lock` or an `action`, the block with whose end the script ends.
    pub last_block: Option<&'a Expr>,
}

/// One call of a function of the tree.
pub struct Frame<'a> {
    pub function: &'a Function,
    pub usage: &'a Usage,
    pub locals: FxHashMap<LocalId, Place>,
    /// Where `break` and `continue` lead.
    pub loops: FxHashMap<LoopId, [ExitId; 2]>,
    pub closures: Vec<Closure<'a>>,
    /// Where the call stands.
    pub site: Site,
}

pub fn lower(
    program: &Program,
    usage: &FxHashMap<FnId, Usage>,
    output: &mut Output,
    id: FnId,
) -> ir::Function {
    let (module, is_entry) = (&program.module, id == program.main);
    let source = &module.functions[id];
    let parameter =
        |&local: &LocalId| Parameter { name: source.locals[local].name.clone(), ty: source.locals[local].ty };
    let signature = Signature {
        parameters: source.params.iter().map(parameter).collect(),
        result: if is_entry { Types::NEVER } else { source.result },
    };
    // The tree's names are unique among themselves, so only the entry's can clash.
    let name = match source.name.as_str() {
        _ if is_entry => "_start",
        "_start" => "self::_start",
        name => name,
    };
    let mut function = ir::Function::new(name.into(), signature, &module.types);
    function.inline = source.inline;
    let mut lowering = Lowering {
        module,
        usage,
        output,
        builder: Builder::new(&mut function, ir::Function::ENTRY),
        is_entry,
        variables: PrimaryMap::new(),
        reached: SecondaryMap::new(),
        frames: vec![],
        current: 0,
        span: source.span,
        depth: 0,
        exits: vec![],
        return_to: ExitId::FUNCTION,
        oldest_taken: ExitId::FUNCTION,
        accesses: Accesses::default(),
        holds: vec![],
        placeholders: Replacements::default(),
        owned: vec![],
        owned_count: 0,
        handed_back: vec![],
        last_block: program.entries.iter().any(|entry| entry.function == id).then_some(&source.body),
    };
    lowering.push_frame(id, vec![]);
    lowering.body(source);
    let Lowering { mut placeholders, variables, .. } = lowering;
    placeholders.apply(&mut function);
    ssa::construct(&mut function, &variables);
    tidy(&mut function);
    function
}

/// Drops what the placeholders left behind: copies of a place to itself, offsets of fixed addresses, and
/// branches on constants.
fn tidy(function: &mut ir::Function) {
    for block in function.blocks.values_mut() {
        if let Terminator::Branch(Condition { relation, args: [Operand::Word(a), Operand::Word(b)] }, edges) =
            &block.end
        {
            block.end = Terminator::Jump(edges[usize::from(!relation.holds(*a, *b))].clone());
        }
    }
    function.rewrite(|_, inst| match (inst.op, &inst.args[..]) {
        (Op::Offset, &[pointer, Operand::Word(bytes)]) => pointer.plus(bytes as i64).map(|moved| vec![moved]),
        (Op::Copy { .. } | Op::Convert { .. }, [to, from, ..]) if to == from => Some(vec![]),
        _ => None,
    });
    function.compact();
}

impl<'a> Lowering<'a> {
    fn body(&mut self, function: &'a Function) {
        self.builder.site = self.site(function.span);
        let (module, types) = (self.module, &self.module.types);
        let mut inputs = self.builder.params(ir::Function::ENTRY).into_iter();
        for &local in &function.params {
            let ty = function.locals[local].ty;
            let place = if types.class(ty) == Class::Memory {
                Place::memory(ty, inputs.next().expect("each parameter has its inputs"), Owner::Fixed)
            } else {
                let reach = if is_mutable(types, ty) { self.accesses.new_owner(true) } else { Owner::Fixed };
                Place::of(
                    ty,
                    Scalars { parts: inputs.by_ref().take(types.scalars(ty).len()).collect(), reach },
                )
            };
            if let Some(view) = types.handed_back(ty) {
                let own = self.changeable(&Place { ty: view, ..place }, &function.locals[local].name);
                self.handed_back.push(own.clone());
                let reference = self.borrow(own, ty);
                self.bind(local, reference);
            } else if self.frame().usage.takes(module, function, local) {
                let own = self.declare(local);
                self.copy(&own, &place);
                self.own(&own, Tenure::Local);
                self.frame().locals.insert(local, own);
            } else {
                self.bind(local, place);
            }
        }
        let destination = inputs.next().map(|pointer| Place::memory(function.result, pointer, Owner::Fixed));
        self.exits.push(Exit::from_function(destination));
        self.finish_at(ExitId::FUNCTION, Some(&function.body));
    }

    pub fn push_frame(&mut self, id: FnId, closures: Vec<Closure<'a>>) {
        self.current = self.frames.len();
        self.frames.push(Frame {
            function: &self.module.functions[id],
            usage: &self.usage[&id],
            locals: FxHashMap::default(),
            loops: FxHashMap::default(),
            closures,
            site: self.builder.site,
        });
    }

    pub fn frame(&mut self) -> &mut Frame<'a> {
        &mut self.frames[self.current]
    }

    pub fn types(&self) -> &Types {
        &self.output.program.types
    }

    pub fn class(&self, ty: TypeId) -> Class {
        self.types().class(ty)
    }

    fn site(&mut self, span: Span) -> Site {
        if self.frame().function.origin == Origin::Library {
            return self.frame().site;
        }
        self.span = span;
        Site(span.start)
    }

    /// Runs `body` with the position of an expression.
    pub fn located<T>(&mut self, expr: &Expr, body: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let outer = (self.builder.site, self.span);
        self.builder.site = self.site(expr.span);
        self.output.inlined += usize::from(self.frames.len() > 1);
        self.depth += 1;
        let result = body(self);
        self.depth -= 1;
        (self.builder.site, self.span) = outer;
        result
    }

    pub fn refuse<T>(&mut self, limit: Limit, message: &str, hint: &str) -> Flow<T> {
        self.output.error.get_or_insert_with(|| Diagnostic::new(limit, message, self.span).hint(hint));
        Err(Diverged)
    }
}
