//! The codes with which a program's own failures exit.
//!
//! An enum can pin any code, so the others are only known at the end. Until then the tree holds each
//! reason's position among those met so far.

use cellc_ir::Failure;

use super::error::{Checked, Problem};
use super::path::Named;
use super::ty::Kind;
use super::{Checker, deeper};
use crate::source::Span;
use crate::syntax::ast::{self, ExprKind as Form, Literal};
use crate::tree::{ExitCode, Expr, ExprKind};

struct Reason {
    message: String,
    is_variant: bool,
    pinned: Option<u8>,
    first_use: Span,
}

#[derive(Default)]
pub struct ExitCodes {
    reasons: Vec<Reason>,
    is_full: bool,
}

impl ExitCodes {
    pub fn message(&self, code: u8) -> String {
        let own = || self.reasons[usize::from(code) - 1].message.clone();
        Failure::from_repr(code).map_or_else(own, |failure| failure.message().into())
    }
}

impl<'a> Checker<'a> {
    pub fn reason(&mut self, reason: Option<&'a ast::Expr>) -> Checked<u8> {
        let Some(reason) = reason else { return Ok(Failure::Requirement.code()) };
        let first_use = reason.span;
        let named = match &reason.kind {
            Form::Literal(Literal::Str(message)) => {
                return self.provisional(Reason {
                    message: message.clone(),
                    is_variant: false,
                    pinned: None,
                    first_use,
                });
            }
            Form::Path(path) => match path.segments.last().map(|last| last.name.name.parse::<Failure>()) {
                Some(Ok(failure)) if self.in_library(first_use) => return Ok(failure.code()),
                _ => Some(self.named_value(path)?),
            },
            _ => None,
        };
        let (Some(Named::Variant(ty, position)), Some((_, _, ast::Fields { shape: ast::Shape::Unit, .. }))) =
            (&named, named.as_ref().and_then(|named| self.constructor(named)))
        else {
            let error = Problem::Reason.at(first_use, "a reason is a string or an enum's variant");
            return self.fail(
                error.label("this is neither").hint("write it out, as in `\"too low\"` or `Error::TooLow`"),
            );
        };
        let Kind::Adt(id) = self.table.kind(*ty) else { unreachable!("a variant belongs to an enum") };
        let (number, adt) = (self.variant_numbers(id)?[*position], &self.items.adts[id]);
        let message = format!("{}::{}", adt.unique_name, adt.variants[*position].name.name);
        let pinned = match u8::try_from(number) {
            _ if adt.variants.iter().all(|variant| variant.number.is_none()) => None,
            Ok(code @ 1..=Failure::LAST_USER_CODE) => Some(code),
            _ => {
                let error =
                    Problem::ExitCode.at(first_use, format!("{number} cannot be a script's own exit code"));
                let hint = format!(
                    "use 1 to {}: 0 accepts, and the rest up to 127 are the language's",
                    Failure::LAST_USER_CODE
                );
                return self.fail(error.label(format!("`{message}` is {number}")).hint(hint));
            }
        };
        self.provisional(Reason { message, is_variant: true, pinned, first_use })
    }

    fn provisional(&mut self, reason: Reason) -> Checked<u8> {
        let (reasons, span) = (&mut self.exit_codes.reasons, reason.first_use);
        let is_same =
            |other: &Reason| other.message == reason.message && other.is_variant == reason.is_variant;
        if let Some(position) = reasons.iter().position(is_same) {
            reasons[position].first_use = span.min(reasons[position].first_use);
            return Ok(position as u8 + 1);
        }
        if let Some(other) =
            reasons.iter().find(|other| other.pinned.is_some() && other.pinned == reason.pinned)
        {
            let message = format!("`{}` and `{}` have the same exit code", reason.message, other.message);
            let error = Problem::ExitCode
                .at(span, message)
                .label("one is used here")
                .also(other.first_use, "the other here");
            return self.fail(error.hint("give each its own number"));
        }
        if reasons.len() < Failure::LAST_USER_CODE.into() {
            reasons.push(reason);
            return Ok(reasons.len() as u8);
        }
        let message = format!("the script has more than {} reasons to reject", Failure::LAST_USER_CODE);
        let error = Problem::ExitCode.at(span, message).label("no exit code is left for this one");
        let is_first = !std::mem::replace(&mut self.exit_codes.is_full, true);
        Err(self.not_found(is_first.then(|| error.hint("let several checks share a message").into())))
    }

    /// Gives each reason that is not pinned the lowest free code, in the order of the source.
    pub fn number_exit_codes(&mut self) -> Vec<ExitCode> {
        let mut reasons: Vec<_> = (1u8..).zip(std::mem::take(&mut self.exit_codes.reasons)).collect();
        reasons.sort_by_key(|(_, reason)| reason.first_use);
        let pinned: Vec<_> = reasons.iter().filter_map(|(_, reason)| reason.pinned).collect();
        let mut free = (1..).filter(|code| !pinned.contains(code));
        let (mut codes, mut numbered): (Vec<u8>, _) = ((0..=u8::MAX).collect(), vec![]);
        for (provisional, Reason { message, pinned, .. }) in reasons {
            let code = pinned.or_else(|| free.next()).expect("there are no more reasons than codes");
            codes[usize::from(provisional)] = code;
            numbered.push(ExitCode { code, message });
        }
        for function in self.module.functions.values_mut() {
            renumber(&mut function.body, &codes);
        }
        numbered.sort_by_key(|exit| exit.code);
        numbered
    }
}

fn renumber(expr: &mut Expr, codes: &[u8]) {
    if let ExprKind::Require { code, .. } | ExprKind::Reject { code } = &mut expr.kind {
        *code = codes[usize::from(*code)];
    }
    deeper(|| expr.children_mut().into_iter().for_each(|child| renumber(child, codes)));
}
