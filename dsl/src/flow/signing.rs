//! A signature leaves nothing unsigned by accident.

use cellc_ir::{Type, TypeId, Types};

use super::FlowError;
use super::visit::{CallGraph, descendants};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::tree::{Entry, ExprKind, Module, Origin, Program, ScriptKind};

const PLAIN: &str = "Transaction::sighash_all";
const KEEPING: &str = "Transaction::sighash_all_keeping";

pub fn check(program: &Program, calls: &CallGraph, errors: &mut Vec<Diagnostic>) {
    let module = &program.module;
    for entry in &program.entries {
        let reached = calls.callees_first([entry.function]).into_iter().map(|id| &module.functions[id]);
        for function in reached.filter(|function| function.origin == Origin::User) {
            descendants(&function.body, &mut |expr| {
                let ExprKind::Call { callee, .. } = expr.kind else { return };
                let callee = &module.functions[callee];
                errors.extend(match (callee.origin, callee.name.as_str(), program.kind) {
                    (Origin::Library, PLAIN | KEEPING, ScriptKind::Type) => {
                        Some(in_action(module, entry, expr.span))
                    }
                    (Origin::Library, PLAIN, ScriptKind::Lock) => unsigned(module, entry, expr.span),
                    _ => None,
                });
            });
        }
    }
}

fn in_action(module: &Module, entry: &Entry, call: Span) -> Diagnostic {
    Diagnostic::new(FlowError::SighashInAction, "only a lock has a sighash", call)
        .label("this is the message of a lock's group")
        .also(module.functions[entry.function].span, "reached from this action")
        .hint("require an input with the signer's lock, or have `tx.hash()` signed")
}

fn unsigned(module: &Module, entry: &Entry, call: Span) -> Option<Diagnostic> {
    let locals = &module.functions[entry.function].locals;
    let (span, what) = match entry.witness[..] {
        [_, second, ..] => (locals[second].span, "a second witness parameter"),
        [only] if has_several_fields(&module.types, locals[only].ty) => {
            (locals[only].span, "this has several fields")
        }
        _ => return None,
    };
    let error =
        Diagnostic::new(FlowError::WitnessUnsigned, "anyone could change the rest of the witness", call)
            .label("this signs no byte of the `lock` field")
            .also(span, what)
            .hint(
                "put the signature last, and sign the bytes before it with `tx.sighash_all_keeping(count)`",
            );
    Some(error)
}

fn has_several_fields(types: &Types, ty: TypeId) -> bool {
    let mut pending = vec![ty];
    while let Some(ty) = pending.pop() {
        let fields = match &types[ty] {
            Type::Tuple(fields) => fields.len(),
            Type::Struct { fields, .. } => fields.len(),
            Type::Enum { variants, .. } => variants.iter().map(|it| it.fields.len()).max().unwrap_or(0),
            _ => 0,
        };
        if fields > 1 {
            return true;
        }
        pending.extend(types[ty].children());
        pending.sort();
        pending.dedup();
    }
    false
}
