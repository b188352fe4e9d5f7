//! Writes the proofs of memory safety, on the IR that the code follows. `docs/proofs.md` describes them.
//!
//! The checker's own rules are run, and ask for each inequality that they lack. Where one cannot be
//! proved from the lines above it, claims are guessed for the joins before it, and those that some edge
//! fails to show are dropped until the rest support each other. What is still open then is repaired.

mod claims;
mod repair;
mod search;
mod shape;
mod view;

use cellc_checker::Finding;
use cellc_checker::proving::{Draft, Gap, Point, Proofs};
use cellc_ir::{FuncId, Function, Program};
use cranelift_entity::EntityRef;

use self::claims::{Effort, Guesses};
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

pub fn prove(program: &Program, output: &mut Output) -> Outcome {
    let Ok(draft) = output.contract.draft() else { return Outcome::Unproved };
    let (mut repaired, mut is_mendable) = (vec![], true);
    for (id, compiled) in &output.code.functions {
        let shape = Shape::new(&compiled.function, &output.code.constants.data);
        let Ok((proofs, gaps)) = find(&draft, id, &shape, program) else { return Outcome::Unproved };
        write(&mut output.contract.functions[id.index()].body, &shape, &proofs);
        if !gaps.is_empty() {
            if let Ok(v) = std::env::var("GAPS") {
                let body = &output.contract.functions[id.index()].body;
                let plain: Vec<_> = body.iter().filter(|l| !l.starts_with("    ")).collect();
                eprintln!("GAPS in {}", shape.function.name);
                for (p, g) in &gaps {
                    match g {
                        Gap::Bytes(s) => eprintln!(
                            "GAP line `{}`: {} .. {} inside={} merged={:?}",
                            plain[p.line].trim(),
                            s.run.start,
                            s.run.end,
                            s.is_inside,
                            s.merged
                        ),
                        g => eprintln!("GAP {g:?}"),
                    }
                }
                if v == "2" {
                    eprintln!("{}", body.join("\n"));
                }
            } //DBG
            let mut repairs = vec![];
            repaired.push((id, repair::repair(&shape, &program.types, &gaps, &mut repairs)));
            is_mendable &= !repairs.is_empty();
            output.repairs.extend(repairs.into_iter().map(|repair| (id, repair)));
        }
    }
    match () {
        () if repaired.is_empty() => Outcome::Proved,
        () if is_mendable => Outcome::Repaired(repaired),
        () => Outcome::Unproved,
    }
}

/// The best proofs of one function, and what they leave open.
fn find(
    draft: &Draft,
    id: FuncId,
    shape: &Shape,
    program: &Program,
) -> Result<(Proofs, Vec<(Point, Gap)>), Finding> {
    let (mut search, mut guesses) =
        (Search::new(shape, Effort::Usual.allowance()), Guesses::new(shape, program));
    let (mut proofs, mut rounds) = (
        Proofs::default(),
        [Effort::Usual, Effort::Usual, Effort::Wide, Effort::Utmost, Effort::Utmost].into_iter(),
    );
    let mut last = Effort::Usual;
    loop {
        let t0 = std::time::Instant::now(); //DBG
        let attempt = draft.attempt(id.index(), &proofs, &mut search)
.inspect_err(|e| if std::env::var("GAPS").is_ok() { eprintln!("GAP ERROR {e}") }) //DBG
?;
        if std::env::var("TIME").is_ok() {
            eprintln!(
                "TRY {} claims {} failed {} gaps {} steps {} {:?}",
                shape.function.name,
                proofs.claims.values().map(Vec::len).sum::<usize>(),
                attempt.failed.len(),
                attempt.gaps.len(),
                attempt.steps.len(),
                t0.elapsed()
            );
        } //DBG
        if !attempt.failed.is_empty() {
            for (block, index) in attempt.failed.into_iter().rev() {
                proofs.claims.entry(block).or_default().remove(index);
            }
            continue;
        }
        let (before, lines) = (guesses.count(), if attempt.gaps.is_empty() { vec![] } else { shape.lines() });
        let next = rounds.find(|&effort| {
            attempt.gaps.iter().for_each(|(point, gap)| guesses.add(lines[point.line].0, gap, effort));
            !attempt.gaps.is_empty() && (guesses.count() > before || effort > last)
        });
        let Some(effort) = next else {
            return Ok((Proofs { steps: attempt.steps, ..proofs }, attempt.gaps));
        };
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
