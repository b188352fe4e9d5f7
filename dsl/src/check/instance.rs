//! The functions of the typed tree: one for each use of a written function with other generic arguments.

use cellc_ir::{Inline, Types};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use super::body::{ClosureType, Name};
use super::draft::{Draft, Later};
use super::error::{Checked, Problem, Reported};
use super::items::{FnDef, FnDefId};
use super::ty::Ty;
use super::written::{Scope, closure_bound, own_generics};
use crate::source::Span;
use crate::syntax::ast::{self, AttributeKind, FunctionKind, PatternKind, TypeKind};
use crate::tree::{Expr, ExprKind, FnId, Function, LocalId, Origin, Statement};

/// How many functions a program may have, once its generics are instantiated.
const MAX_FUNCTIONS: usize = 20_000;

/// How long a chain of generic functions may be, each instantiated by the last.
const MAX_INSTANCE_DEPTH: u32 = 128;

#[derive(Clone, Default)]
enum State {
    Waiting(FnDefId, Vec<Ty>),
    #[default]
    Open,
    /// With the calls that it makes.
    Checked(Vec<(FnId, Span)>),
    /// It and all that it calls are checked, and none is recursive.
    Sound,
    Failed,
}

/// The first use of a function that is checked only because it is used.
#[derive(Clone, Copy)]
struct Request {
    span: Span,
    by: Option<FnId>,
    depth: u32,
}

#[derive(Default)]
pub struct Instances {
    written: FxHashMap<(FnDefId, Vec<Ty>), FnId>,
    made_up: FxHashMap<(&'static str, Ty), Checked<(FnId, Ty)>>,
    states: SecondaryMap<FnId, State>,
    requests: SecondaryMap<FnId, Option<Request>>,
    names: FxHashMap<String, u32>,
}

impl Instances {
    pub fn start(&mut self, function: FnId) {
        self.states[function] = State::Open;
    }

    pub fn end(&mut self, function: FnId, calls: Option<Vec<(FnId, Span)>>) {
        self.states[function] = calls.map_or(State::Failed, State::Checked);
    }
}

#[derive(Clone)]
pub enum Parameter {
    Value(Ty),
    Closure(ClosureType),
}

pub struct Signature {
    /// The receiver comes first.
    pub params: Vec<Parameter>,
    pub result: Ty,
}

impl<'a> Checker<'a> {
    /// `args` are for the parameters of the `impl` block, then the function's own.
    fn function_scope(&mut self, def: &FnDef<'a>, args: &[Ty]) -> Scope<'a> {
        let (outer, own) = args.split_at(def.home.generics().len());
        self.home_scope(&def.home, outer).with(own_generics(&def.ast.generics), own)
    }

    pub fn signature(&mut self, id: FnDefId, args: &[Ty]) -> Signature {
        let def = self.items.functions[id].clone();
        let scope = self.function_scope(&def, args);
        let receiver = def.ast.receiver.zip(scope.this).map(|(receiver, this)| match receiver.by_ref {
            true => Parameter::Value(self.table.reference(this, receiver.mutable)),
            false => Parameter::Value(this),
        });
        let params = def.ast.params.iter().map(|param| match (closure_type(def.ast, param), param.source) {
            (_, Some(source)) => Parameter::Value(self.entry_parameter(source, &param.ty, &scope)),
            (Some(closure), _) => {
                let params = closure.params.iter().map(|param| self.written(param, &scope)).collect();
                let result = closure.result.as_ref().map_or(Ty::UNIT, |result| self.written(result, &scope));
                Parameter::Closure(ClosureType { params, result })
            }
            (None, _) => Parameter::Value(self.written_parameter(&param.ty, &scope)),
        });
        let params = receiver.into_iter().chain(params).collect();
        let result = def.ast.result.as_ref().map_or(Ty::UNIT, |result| self.written(result, &scope));
        Signature { params, result }
    }

    /// Declares a function for these arguments, which have no variables. Its body is checked later.
    pub fn instance(&mut self, id: FnDefId, args: Vec<Ty>, used_at: Span) -> Checked<FnId> {
        let key = (id, args);
        if let Some(&known) = self.instances.written.get(&key) {
            return Ok(known);
        }
        let (def, args) = (self.items.functions[id].clone(), &key.1);
        let library = self.items.modules[def.home.scope.module.0].library;
        if !library {
            self.type_arguments(args, used_at)?;
        }
        let mut name = match self.function_scope(&def, args).this {
            Some(this) => format!("{}::", self.spell(this, true)),
            None => self.items.modules[def.home.scope.module.0].prefix.clone(),
        };
        name += &def.ast.name.name;
        let own: Vec<_> =
            args[def.home.generics().len()..].iter().map(|&arg| self.spell(arg, true)).collect();
        if !own.is_empty() {
            name += &format!("<{}>", own.join(", "));
        }
        let origin = if library { Origin::Library } else { Origin::User };
        let request = (library || !args.is_empty()).then_some(used_at);
        let function = self.declare_function(name, def.ast.name.span, origin, request)?;
        let inline = def.attributes.iter().find_map(|attribute| match attribute.kind {
            AttributeKind::Inline(inline) => Some(inline),
            _ => None,
        });
        let is_entry = def.ast.kind != FunctionKind::Fn;
        self.module.functions[function].inline =
            if is_entry { Inline::Always } else { inline.unwrap_or_default() };
        self.instances.states[function] = State::Waiting(id, args.clone());
        self.instances.written.insert(key, function);
        Ok(function)
    }

    /// A function that [`Checker::define`] has yet to fill.
    pub fn declare_function(
        &mut self,
        mut name: String,
        span: Span,
        origin: Origin,
        used_at: Option<Span>,
    ) -> Checked<FnId> {
        let by = self.body.function;
        let depth = by.and_then(|by| self.instances.requests[by]).map_or(0, |request| request.depth + 1);
        let excess = match () {
            _ if depth > MAX_INSTANCE_DEPTH => {
                format!("generics use each other more than {MAX_INSTANCE_DEPTH} deep")
            }
            _ if self.module.functions.len() >= MAX_FUNCTIONS => {
                format!("the program has more than {MAX_FUNCTIONS} functions and constants")
            }
            _ => String::new(),
        };
        if !excess.is_empty() {
            let error = Problem::Limit.at(used_at.unwrap_or(span), excess).label("past the limit here");
            return self.fail(error.hint("a generic function counts once for each set of arguments"));
        }
        let uses = self.instances.names.entry(name.clone()).and_modify(|uses| *uses += 1).or_insert(1);
        if *uses > 1 {
            name += &format!("#{uses}");
        }
        let body = Expr { kind: ExprKind::Block { statements: vec![], tail: None }, ty: Types::UNIT, span };
        let (params, locals, inline) = (vec![], PrimaryMap::new(), Inline::default());
        let function =
            Function { name, span, origin, inline, params, closures: 0, result: Types::UNIT, locals, body };
        let id = self.module.functions.push(function);
        self.instances.requests[id] = used_at.map(|span| Request { span, by, depth });
        Ok(id)
    }

    /// A function that the compiler writes itself, once for each `subject`, and a call of it.
    pub fn call_made_up(
        &mut self,
        name: &'static str,
        subject: Ty,
        args: Vec<Draft<'a>>,
        span: Span,
        write: impl FnOnce(&mut Self, &[LocalId]) -> Checked<Draft<'a>>,
    ) -> Checked<Draft<'a>> {
        let subject = self.table.resolve(subject);
        let (callee, result) = match self.instances.made_up.get(&(name, subject)) {
            Some(&known) => known,
            None => {
                let full = format!("{name}<{}>", self.spell(subject, true));
                let id = self.declare_function(full, span, Origin::Library, Some(span))?;
                let defined = self.define(id, Scope::of(self.items.std["derive"]), |checker| {
                    let local = |(index, arg): (usize, &Draft)| {
                        checker.body.local(&format!("operand{index}"), arg.ty, false, span)
                    };
                    let params: Vec<_> = args.iter().enumerate().map(local).collect();
                    write(checker, &params).map(|body| (params, body))
                });
                let defined = defined.map(|result| (id, result));
                self.instances.made_up.insert((name, subject), defined);
                defined
            }
        }?;
        Ok(Draft::new(result, span, move |checker, _| {
            checker.body.calls.push((callee, span));
            Ok(ExprKind::Call { callee, args: checker.finish_all(args)?, closures: vec![] })
        }))
    }

    /// The uses that led to the current function, innermost first, each with what it uses.
    pub fn requests(&self) -> Vec<(Span, String)> {
        let request = |id: Option<FnId>| id.zip(id.and_then(|id| self.instances.requests[id]));
        let chain = std::iter::successors(request(self.body.function), |(_, last)| request(last.by));
        chain.map(|(id, request)| (request.span, self.module.functions[id].name.clone())).collect()
    }

    pub fn settle_all(&mut self) {
        let mut next = 0;
        while (next as usize) < self.module.functions.len() {
            _ = self.settle(FnId::from_u32(next));
            next += 1;
        }
    }

    /// Checks a function and all that it calls, so that it can be run.
    pub fn settle(&mut self, root: FnId) -> Checked<()> {
        // Each function on the path, with how many of its calls have been followed.
        let (mut path, mut on_path) = (vec![(root, 0)], FxHashSet::from_iter([root]));
        while let Some(&(function, followed)) = path.last() {
            if let State::Waiting(def, args) = &self.instances.states[function] {
                self.check_function(function, *def, args.clone());
            }
            let next = match &self.instances.states[function] {
                State::Checked(calls) => Ok(calls.get(followed).copied()),
                State::Sound => Ok(None),
                State::Open => Err(self.needed_early(root, function)),
                State::Waiting(..) | State::Failed => Err(Reported),
            };
            match next {
                Ok(None) => {
                    self.instances.states[function] = State::Sound;
                    on_path.remove(&function);
                    path.pop();
                    continue;
                }
                Ok(Some((callee, _))) if on_path.insert(callee) => {
                    path.pop();
                    path.extend([(function, followed + 1), (callee, 0)]);
                    continue;
                }
                Ok(Some((callee, span))) => self.recursion(&path, callee, span),
                Err(Reported) => {}
            }
            for (function, _) in path {
                if matches!(self.instances.states[function], State::Checked(_)) {
                    self.instances.states[function] = State::Failed;
                }
            }
            return Err(Reported);
        }
        Ok(())
    }

    fn recursion(&mut self, path: &[(FnId, usize)], callee: FnId, span: Span) {
        let cycle = path.iter().map(|&(function, _)| function).skip_while(|&function| function != callee);
        let mut names: Vec<_> =
            cycle.chain([callee]).map(|id| self.module.functions[id].name.as_str()).collect();
        if names.len() > 8 {
            names.splice(4..names.len() - 3, ["…"]);
        }
        let error =
            Problem::Recursion.at(span, format!("`{}` calls itself", names[0])).label(names.join(" → "));
        self.report(error.hint("the stack's size must be known at compile time, so write a loop"));
    }

    fn needed_early(&mut self, constant: FnId, function: FnId) -> Reported {
        let (constant, function) = (&self.module.functions[constant], &self.module.functions[function]);
        let error = Problem::ConstantCycle.at(constant.span, "this constant depends on itself");
        let error = error.label(format!("it calls `{}`", function.name)).also(function.span, "which uses it");
        self.report(error.hint("pass the value as a parameter instead"))
    }

    fn check_function(&mut self, function: FnId, id: FnDefId, args: Vec<Ty>) {
        let def = self.items.functions[id].clone();
        let scope = self.function_scope(&def, &args);
        _ = self.define(function, scope, |checker| {
            let signature = checker.signature(id, &args);
            checker.body.result = Some(signature.result);
            checker.body.in_entry = def.ast.kind != FunctionKind::Fn;
            if let Some(result) = &def.ast.result {
                _ = checker.concrete(signature.result, result.span);
            }
            let mut unpacking = vec![];
            let params = checker.parameters(&def, signature.params, &mut unpacking);
            let block = def.ast.body.get(checker.sources).map_err(|errors| {
                let unseen = errors.iter().filter(|error| !checker.diagnostics.contains(error)).cloned();
                checker.diagnostics.extend(unseen.collect::<Vec<_>>());
                Reported
            })?;
            let body = checker.check(block, signature.result);
            if checker.body.in_entry {
                checker.check_used(def.ast, &params);
            }
            Ok((params, if unpacking.is_empty() { body } else { body.after(unpacking) }))
        });
    }

    fn parameters(
        &mut self,
        def: &FnDef<'a>,
        types: Vec<Parameter>,
        unpacking: &mut Vec<Later<'a, Statement>>,
    ) -> Vec<LocalId> {
        let (mut locals, mut types) = (vec![], types.into_iter());
        if let Some(receiver) = def.ast.receiver
            && let Some(Parameter::Value(ty)) = types.next()
        {
            locals.push(self.body.local("self", ty, receiver.mutable && !receiver.by_ref, receiver.span));
            self.body.declare("self", Name::Local(locals[0]));
        }
        for (param, ty) in def.ast.params.iter().zip(types) {
            let name = match &param.pattern.kind {
                PatternKind::Name { name, mutable, by_ref: false } => Some((name, *mutable)),
                _ => None,
            };
            match (ty, name) {
                (Parameter::Value(ty), Some((name, mutable))) => {
                    _ = self.concrete(ty, param.ty.span);
                    let local = self.body.local(&name.name, ty, mutable, name.span);
                    self.body.declare(&name.name, Name::Local(local));
                    locals.push(local);
                }
                (Parameter::Value(ty), None) => {
                    let local = self.body.local("_", ty, false, param.pattern.span);
                    let pattern = self.irrefutable(&param.pattern, ty);
                    unpacking.push(self.local(local, param.pattern.span).bound_to(pattern, None));
                    locals.push(local);
                }
                (Parameter::Closure(closure), name) => {
                    if let Some((name, _)) = name {
                        self.body.declare(&name.name, Name::Closure(self.body.closures.len() as u32));
                    }
                    self.body.closures.push(closure);
                }
            }
        }
        locals
    }
}

/// For `f: impl Fn(…)`, and for `f: F` where `F: Fn(…)`.
pub fn closure_type<'a>(function: &'a ast::Function, param: &'a ast::Param) -> Option<&'a ast::ClosureType> {
    match &param.ty.kind {
        TypeKind::Closure(closure) => Some(closure),
        TypeKind::Path(path) => {
            let named = |generic: &&ast::Generic| generic.name.name == path.segments[0].name.name;
            function.generics.iter().find(named).and_then(closure_bound)
        }
        _ => None,
    }
}
