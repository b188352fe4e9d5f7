//! The calling convention: from a signature to its words and their places.

use std::fmt;
use std::ops::Range;

use super::ir::{Body, End, Operation};
use super::types::{Count, Loan, LoanKind, Shape, Type, Types, Word};
use super::{Function, json};
use crate::budget::Budget;
use crate::finding::{Checked, Rule};
use crate::register::Register;
use crate::report::{AbiReport, Passing, Step, ValueReport};

const REGISTER_WORDS: usize = 8;

pub struct Signature {
    pub parameters: Vec<Passed>,
    pub result: Passed,
    pub arguments: Vec<Word>,
    pub results: Vec<Word>,
    /// One for each pointer among the arguments.
    pub lent: Vec<Loan>,
    /// One for each pointer among the results.
    pub returned: Vec<Loan>,
}

pub struct Passed {
    name: String,
    type_text: String,
    pub ty: Type,
    pub passing: Passing,
    /// Its positions among the arguments, or among the results for a result that is passed as words.
    words: Range<usize>,
}

/// Where a word is when a function is entered, or when it returns.
#[derive(Clone, Copy)]
pub enum Place {
    Register(Register),
    /// So many bytes above the caller's `sp`.
    Stack(i64),
}

impl Place {
    pub fn of_word(position: usize) -> Self {
        let on_stack = || Self::Stack(8 * (position - REGISTER_WORDS) as i64);
        Register::arguments().nth(position).map_or_else(on_stack, Self::Register)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Register(register) => write!(f, "{register}"),
            Self::Stack(offset) => write!(f, "sp+{offset}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Parameter,
    Result,
}

impl Signature {
    pub(super) fn derive(function: &json::Function, types: &mut Types, budget: &Budget) -> Checked<Self> {
        let (mut arguments, mut results) = (Vec::new(), Vec::new());
        let (mut lent, mut returned) = (Vec::new(), Vec::new());
        let steps = &function.steps;
        budget.spend(steps.len() * (function.parameters.len() + 1))?;
        let mut pass = |role, name: &str, type_text: &str, passing| {
            let ty = types.parse(type_text)?;
            if !is_allowed(passing, role, ty, types, steps) {
                let described = described(role, ty, types);
                let rule = if passing == Passing::Words { Rule::RegisterValues } else { Rule::Abi };
                rule.breach(format!(
                    "`{name}`, of type `{type_text}`, is passed by `{passing}`; \
                     the convention says `{described}`, and no step that is on allows the change"
                ))?;
            }
            let (words, loans) = match (role, passing) {
                (Role::Result, Passing::Words) => (&mut results, &mut returned),
                _ => (&mut arguments, &mut lent),
            };
            let start = words.len();
            let whole =
                |kind| types.width(ty).map(|width| Loan { word: start, kind, width, count: Count::One });
            match passing {
                Passing::Words => types.push_words(ty, words, loans)?,
                Passing::Pointer => {
                    words.push(Word::Pointer);
                    loans.extend(whole(if role == Role::Result {
                        LoanKind::Destination
                    } else {
                        LoanKind::Value
                    }));
                }
                Passing::PointerLength => {
                    words.extend([Word::Pointer, Word::Data]);
                    loans.extend(whole(LoanKind::ValueWithLength));
                }
            }
            Ok(Passed {
                name: name.to_owned(),
                type_text: type_text.to_owned(),
                ty,
                passing,
                words: start..words.len(),
            })
        };
        let parameters = function.parameters.iter();
        let parameters = parameters
            .map(|parameter| pass(Role::Parameter, &parameter.name, &parameter.ty, parameter.passing))
            .collect::<Checked<_>>()?;
        let result = pass(Role::Result, "result", &function.result.ty, function.result.passing)?;
        for parameter in &function.parameters {
            let ty = types.parse(&parameter.ty)?;
            // A view has no address, so one that may be changed comes back after the result.
            if let Shape::Reference { target, mutable: true } = *types.shape(ty)
                && types.width(target).is_none()
            {
                types.push_words(target, &mut results, &mut returned)?;
            }
        }
        Ok(Self { parameters, result, arguments, results, lent, returned })
    }

    /// The bytes from the caller's `sp` upward that belong to the callee during a call.
    pub fn stack_bytes(&self) -> u64 {
        8 * self.arguments.len().max(self.results.len()).saturating_sub(REGISTER_WORDS) as u64
    }

    pub fn report(&self, steps: &[Step]) -> AbiReport {
        let report = |passed: &Passed| ValueReport {
            name: passed.name.clone(),
            ty: passed.type_text.clone(),
            passing: passed.passing,
            places: passed.words.clone().map(|position| Place::of_word(position).to_string()).collect(),
        };
        let parameters = self.parameters.iter().map(report).collect();
        AbiReport { parameters, result: report(&self.result), steps: steps.to_vec() }
    }
}

/// How a value travels when no step is on.
fn described(role: Role, ty: Type, types: &Types) -> Passing {
    let as_words = match *types.shape(ty) {
        _ if types.width(ty).is_none() => true,
        Shape::Never | Shape::Bool | Shape::Struct { word: true, .. } => true,
        Shape::Integer { bytes, .. } => bytes <= if role == Role::Result { 16 } else { 8 },
        Shape::Array { element, length: 1..=8 } => {
            *types.shape(element) == Shape::Integer { bytes: 1, signed: false }
        }
        _ => false,
    };
    match role {
        _ if as_words => Passing::Words,
        Role::Parameter => Passing::PointerLength,
        Role::Result => Passing::Pointer,
    }
}

fn is_allowed(passing: Passing, role: Role, ty: Type, types: &Types, steps: &[Step]) -> bool {
    let described = described(role, ty, types);
    match passing {
        _ if passing == described => true,
        // A value of no bytes has no words, so there is nothing to agree on.
        Passing::Words => steps.contains(&Step::RegisterValues) || types.width(ty) == Some(0),
        Passing::Pointer => described == Passing::PointerLength && steps.contains(&Step::LengthElision),
        Passing::PointerLength => false,
    }
}

/// Holds the first block, the calls and the returns of `body` to their signatures.
pub(super) fn check_words(body: &Body, signature: &Signature, callees: &[Function]) -> Checked<()> {
    let require = |what: &str, found: usize, wanted: &[Word], line: usize| {
        if found == wanted.len() {
            return Ok(());
        }
        let message = format!("the signature gives {} {what} words, but the IR has {found}", wanted.len());
        Err(Rule::Abi.broken(message).on_line(&body.lines[line]))
    };
    require("argument", body.blocks[0].parameters.len(), &signature.arguments, 0)?;
    for block in &body.blocks {
        for statement in &block.statements {
            if let Operation::Call(callee) = statement.operation {
                let callee = &callees[callee].signature;
                require("argument", statement.operands.len(), &callee.arguments, statement.line)?;
                require("result", statement.results.len(), &callee.results, statement.line)?;
            }
        }
        if let End::Return(words) = &block.end {
            require("result", words.len(), &signature.results, block.end_line)?;
        }
    }
    Ok(())
}
