//! Writes the proofs of memory safety, on the IR that the code follows. `docs/proofs.md` describes them.
//!
//! The checker's own rules are run, and ask for each inequality that they lack. Where one cannot be
//! proved from the lines above it, claims are guessed for the joins before it, and those that some edge
//! fails to show are dropped until the rest support each other. What is still open then is repaired.

mod claims;
mod guard;
mod repair;
mod search;
mod shape;
mod view;

use std::collections::BTreeMap;

use cellc_checker::proving::{Attempt, Claim, Draft, Proofs};
use cellc_ir::{FuncId, Function, Program};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use self::claims::{Effort, Guesses};
use self::repair::Mender;
pub use self::repair::Repair;
use self::search::Search;
use self::shape::Shape;
use crate::Output;

/// What is left to do for a program.
pub enum Outcome {
    /// The contract has all its proofs.
    Proved,
    /// These functions must take the place of their originals.
    Repaired(Vec<(FuncId, Function)>),
    /// The checker will refuse it, and say why.
    Unproved,
}

/// What earlier rounds have done. A function that needed no repair keeps its proofs.
#[derive(Default)]
pub struct Progress {
    has_repaired: bool,
    proved: FxHashMap<FuncId, Proofs>,
}

pub fn prove(program: &Program, output: &mut Output, progress: &mut Progress) -> Outcome {
    let Ok(draft) = output.contract.draft() else { return Outcome::Unproved };
    let is_retry = std::mem::replace(&mut progress.has_repaired, true);
    let (mut repaired, mut is_mendable) = (vec![], true);
    for (id, compiled) in &output.code.functions {
        let shape = Shape::new(&compiled.function, &output.code.constants.data);
        if let Some(proofs) = progress.proved.get(&id) {
            write(&mut output.contract.functions[id.index()].body, &shape, proofs);
            continue;
        }
        let (claims, Attempt { steps, gaps, extents, fault, .. }) = find(&draft, id, &shape, program);
        let proofs = Proofs { claims, steps };
        write(&mut output.contract.functions[id.index()].body, &shape, &proofs);
        if fault.is_some() {
            return Outcome::Unproved;
        }
        if gaps.is_empty() {
            progress.proved.insert(id, proofs);
        } else {
            let (function, repairs) = Mender::new(&shape, program, &extents).mend(&gaps, is_retry);
            repaired.push((id, function));
            is_mendable &= !repairs.is_empty();
            output.repairs.extend(repairs);
        }
    }
    match () {
        () if repaired.is_empty() => Outcome::Proved,
        () if is_mendable => Outcome::Repaired(repaired),
        () => Outcome::Unproved,
    }
}

/// The best claims for one function, and what they prove.
fn find(
    draft: &Draft,
    id: FuncId,
    shape: &Shape,
    program: &Program,
) -> (BTreeMap<usize, Vec<Claim>>, Attempt) {
    use Effort::*;
    let (mut search, mut guesses) = (Search::new(shape, Usual.allowance()), Guesses::new(shape, program));
    let (mut proofs, mut last, mut rounds) =
        (Proofs::default(), Usual, [Usual, Usual, Wide, Utmost, Utmost].into_iter());
    loop {
        let attempt = draft.attempt(id.index(), &proofs, &mut search);
        if !attempt.failed.is_empty() {
            for (block, index) in attempt.failed.into_iter().rev() {
                proofs.claims.entry(block).or_default().remove(index);
            }
            continue;
        }
        if attempt.gaps.is_empty() {
            return (proofs.claims, attempt);
        }
        let (before, lines) = (guesses.count(), shape.lines());
        let next = rounds.find(|&effort| {
            guesses.add_limits();
            attempt.gaps.iter().for_each(|(point, gap)| guesses.add(lines[point.line].0, gap, effort));
            guesses.count() > before || effort > last
        });
        let Some(effort) = next else { return (proofs.claims, attempt) };
        last = effort;
        search.retry_failures(effort.allowance());
        proofs.claims = guesses.claims.clone();
    }
}

/// Puts the claims after the headings of their blocks, and the steps before their lines.
fn write(body: &mut Vec<String>, shape: &Shape, proofs: &Proofs) {
    let mut steps = proofs.steps.iter().peekable();
    for (line, (text, (block, position))) in std::mem::take(body).into_iter().zip(shape.lines()).enumerate() {
        while let Some((point, here)) = steps.next_if(|(point, _)| point.line == line) {
            let edge = point.edge.map_or(String::new(), |edge| format!("[{edge}]"));
            body.extend(here.iter().map(|step| format!("    sum{edge} {step}")));
        }
        body.push(text);
        let claims = proofs.claims.get(&block.index()).filter(|_| position.is_none());
        body.extend(claims.into_iter().flatten().map(|claim| format!("    {claim}")));
    }
}
