//! Calls of functions, constructors and closures.

use super::Checker;
use super::body::{ClosureType, Name};
use super::draft::{Draft, Later};
use super::error::{Checked, Problem, Reported, counted};
use super::instance::{Parameter, Signature};
use super::items::FnDefId;
use super::path::Named;
use super::record::record;
use super::ty::{Kind, Ty};
use crate::source::Span;
use crate::syntax::ast::{self, ExprKind as Form, FunctionKind, Shape};
use crate::tree::{ClosureArg, ExprKind, FnId, QuotientTests};

/// A function with its generic arguments, which may still be open.
pub struct Callee {
    pub def: FnDefId,
    pub generics: Vec<Ty>,
}

impl<'a> Checker<'a> {
    pub fn call(
        &mut self,
        callee: &'a ast::Expr,
        args: &'a [ast::Expr],
        expected: Option<Ty>,
        span: Span,
    ) -> Checked<Draft<'a>> {
        if let Form::Path(path) = &callee.kind
            && let [module, name] = path.segments.as_slice()
            && module.name.name == "intrinsic"
            && self.in_library(span)
        {
            return self.intrinsic(name, args, span);
        }
        let named = self.named_expr(callee).inspect_err(|_| self.check_anyway(args))?;
        match named {
            Named::Fn(def, generics) => {
                self.call_written(Callee { def, generics }, None, args, expected, span)
            }
            Named::Closure(closure) => {
                let ClosureType { params, result } = self.body.closures[closure as usize].clone();
                let args = self.arguments(args, &params, span)?;
                self.body.writes += 1;
                Ok(Draft::new(result, span, move |checker, _| {
                    Ok(ExprKind::CallClosure { closure, args: checker.finish_all(args)? })
                }))
            }
            _ => match self.constructor(&named) {
                Some((ty, variant, declared)) if declared.shape == Shape::Tuple => {
                    self.may_construct(ty, declared, callee.span)?;
                    expected.map(|expected| self.table.unify(ty, expected));
                    let fields = self.fields(ty, variant);
                    let values = self.arguments(args, &fields, span)?;
                    Ok(record(ty, variant, values.into_iter().enumerate().collect(), None, span))
                }
                _ => Err(self.wrong_kind(&named, "a function", callee.span)),
            },
        }
    }

    /// Looks for errors in the arguments of a call that has failed.
    pub fn check_anyway(&mut self, args: &'a [ast::Expr]) {
        for arg in args.iter().filter(|arg| !matches!(arg.kind, Form::Closure { .. } | Form::Range { .. })) {
            self.infer(arg);
        }
    }

    pub fn arguments(&mut self, args: &'a [ast::Expr], types: &[Ty], span: Span) -> Checked<Vec<Draft<'a>>> {
        self.count_arguments(types.len(), args.len(), None, span)?;
        Ok(args.iter().zip(types).map(|(arg, &ty)| self.check(arg, ty)).collect())
    }

    fn count_arguments(
        &mut self,
        wanted: usize,
        given: usize,
        declared: Option<Span>,
        span: Span,
    ) -> Checked<()> {
        if wanted == given {
            return Ok(());
        }
        let mut error =
            Problem::ArgumentCount.at(span, format!("this takes {}", counted(wanted, "argument")));
        if let Some(declared) = declared.filter(|&declared| !self.in_library(declared)) {
            error = error.also(declared, "declared here");
        }
        self.fail(error.label(format!("given {given}")).hint("give one for each parameter"))
    }

    /// The `receiver` already has the type that the method takes.
    pub fn call_written(
        &mut self,
        callee: Callee,
        receiver: Option<Draft<'a>>,
        args: &'a [ast::Expr],
        expected: Option<Ty>,
        span: Span,
    ) -> Checked<Draft<'a>> {
        let function = self.items.functions[callee.def].ast;
        if function.kind != FunctionKind::Fn {
            let error =
                Problem::WrongKind.at(span, format!("the entry `{}` cannot be called", function.name.name));
            return self.fail(error.label("called here").hint("move what both need into a `fn`"));
        }
        let Signature { params, result } = self.signature(callee.def, &callee.generics);
        let params = &params[usize::from(receiver.is_some())..];
        self.count_arguments(params.len(), args.len(), Some(function.name.span), span)?;
        if result != Ty::NEVER {
            expected.map(|expected| self.table.unify(result, expected));
        }
        let is_lenient = self.is_of_sequence(callee.def);
        let changed =
            receiver.as_ref().filter(|receiver| self.table.kind(receiver.ty) == Kind::Ref { mutable: true });
        let changed = changed.map(|receiver| receiver.span);
        let mut values: Vec<_> = receiver.into_iter().collect();
        for (arg, param) in args.iter().zip(params) {
            if let Parameter::Value(ty) = param {
                values.push(if is_lenient {
                    self.sequence_argument(arg, *ty, changed)
                } else {
                    self.check(arg, *ty)
                });
            }
        }
        // The other arguments often settle the types of a closure's parameters.
        let mut closures = vec![];
        for (arg, param) in args.iter().zip(params) {
            if let Parameter::Closure(ty) = param {
                closures.push(self.closure(arg, ty)?);
            }
        }
        let is_exec = callee.def == self.items.library_function("launch", "exec");
        let call = call(callee, values, closures, result, span);
        if !is_exec {
            return Ok(call);
        }
        // It never returns, but the other script may accept, so the rules for a `return` hold.
        self.only_in_entry("exec", span)?;
        Ok(Draft::ready(Ty::NEVER, span, ExprKind::Return(None)).after(vec![call.statement()]))
    }

    /// A call that the compiler makes. Where `generics` is empty they are inferred.
    pub fn call_library(
        &mut self,
        module: &str,
        name: &str,
        generics: &[Ty],
        args: Vec<Draft<'a>>,
        span: Span,
    ) -> Checked<Draft<'a>> {
        let def = self.items.library_function(module, name);
        let generics = match generics {
            [] => self.fresh_args(&self.items.functions[def].ast.generics),
            given => given.to_vec(),
        };
        Ok(self.call_drafted(Callee { def, generics }, args, span))
    }

    pub fn call_drafted(&mut self, callee: Callee, args: Vec<Draft<'a>>, span: Span) -> Draft<'a> {
        let Signature { params, result } = self.signature(callee.def, &callee.generics);
        let args = args.into_iter().zip(params).map(|(arg, param)| match param {
            Parameter::Value(ty) => self.coerce(arg, ty),
            Parameter::Closure(_) => unreachable!("the compiler passes no closures"),
        });
        call(callee, args.collect(), vec![], result, span)
    }

    /// Declares the function, and notes that the current one calls it.
    pub fn called(&mut self, callee: &Callee, span: Span) -> Checked<FnId> {
        let generics = self.settled_args(&callee.generics, span)?;
        let function = self.instance(callee.def, generics, span)?;
        self.body.calls.push((function, span));
        self.need_quotient_tests(callee.def, function, span);
        Ok(function)
    }

    fn need_quotient_tests(&mut self, def: FnDefId, function: FnId, span: Span) {
        let def = self.items.functions[def].clone();
        if def.ast.name.name != "mul_div" || !self.in_library(def.ast.name.span) {
            return;
        }
        let Some(ty) = self.home_scope(&def.home, &[]).this else { return };
        let (check, equals) = ("check_mul_div", "quotient_equals");
        let names =
            QuotientTests { check, equals, is_less: "quotient_is_less", is_greater: "quotient_is_greater" };
        if matches!(self.table.kind(ty), Kind::Int(int) if !int.signed)
            && let Some(tests) = names
                .try_map(|name| self.instance(self.items.library_function("wide", name), vec![ty], span).ok())
        {
            self.module.quotient_tests.insert(function, tests);
        }
    }

    fn closure(&mut self, arg: &'a ast::Expr, ty: &ClosureType) -> Checked<Later<'a, ClosureArg>> {
        let span = arg.span;
        if let Form::Path(path) = &arg.kind
            && let Some(Name::Closure(own)) = self.body.name(&path.segments[0].name.name)
        {
            let passed = self.body.closures[own as usize].clone();
            self.count_closure_params(ty.params.len(), passed.params.len(), span)?;
            for (&wanted, &given) in ty.params.iter().zip(&*passed.params) {
                self.equate(wanted, given, span)?;
            }
            self.equate(ty.result, passed.result, span)?;
            self.body.writes += 1;
            return Ok(Box::new(move |_| Ok(ClosureArg::Passed(own))));
        }
        let Form::Closure { params, result, body } = &arg.kind else {
            let error = Problem::Closure.at(span, "expected a closure").label("not written as one");
            return self.fail(error.hint("write it in place, as in `|x| f(x)`"));
        };
        self.count_closure_params(ty.params.len(), params.len(), span)?;
        let annotations = params.iter().map(|param| param.ty.as_ref()).chain([result.as_deref()]);
        for (annotation, &wanted) in annotations.zip(ty.params.iter().chain([&ty.result])) {
            if let Some(annotation) = annotation {
                let written = self.annotation(annotation);
                let is_data = self.is(wanted, super::items::Lang::Held)
                    && self.table.unify(self.table.inner(wanted), written);
                if !is_data {
                    self.equate(wanted, written, annotation.span)?;
                }
            }
        }
        let result = ty.result;
        let outer = (self.body.result.replace(result), std::mem::take(&mut self.body.loops));
        let in_entry = std::mem::take(&mut self.body.in_entry);
        let (params, body) = self.scoped(|checker| {
            let patterns =
                params.iter().zip(&*ty.params).map(|(param, &ty)| checker.irrefutable(&param.pattern, ty));
            (patterns.collect(), checker.check(body, result))
        });
        ((self.body.result, self.body.loops), self.body.in_entry) = (outer, in_entry);
        if body.ty == Ty::NEVER && self.table.is_unknown(result) {
            self.table.unify(result, Ty::UNIT);
        }
        Ok(Box::new(move |checker| {
            let (params, result) = (checker.finish_each(params)?, checker.concrete(result, span)?);
            Ok(ClosureArg::Written { params, result, body: checker.finish(body)? })
        }))
    }

    fn count_closure_params(&mut self, wanted: usize, given: usize, span: Span) -> Result<(), Reported> {
        if wanted == given {
            return Ok(());
        }
        let error =
            Problem::Closure.at(span, format!("this closure must take {}", counted(wanted, "parameter")));
        self.fail(error.label(format!("it takes {given}")).hint("write `_` for one that it does not use"))
    }
}

fn call<'a>(
    callee: Callee,
    args: Vec<Draft<'a>>,
    closures: Vec<Later<'a, ClosureArg>>,
    result: Ty,
    span: Span,
) -> Draft<'a> {
    Draft::new(result, span, move |checker, _| {
        let (args, closures) = (checker.finish_all(args), checker.finish_each(closures));
        if let Some(operation) = checker.lifted(callee.def) {
            return Ok(checker.lift(operation, args?, span));
        }
        Ok(ExprKind::Call { callee: checker.called(&callee, span)?, args: args?, closures: closures? })
    })
}
