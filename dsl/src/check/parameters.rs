//! Fills an entry's parameters from the transaction.

use cellc_ir::Failure;

use super::Checker;
use super::call::Callee;
use super::decode::{Malformed, Steps};
use super::draft::Draft;
use super::entry::{Plan, Supply};
use super::error::Checked;
use super::shape::GROUP_INPUT;
use super::ty::Ty;
use crate::source::Span;
use crate::syntax::ast::{FunctionKind, ParamSource};
use crate::tree::{Count, LocalId};

impl<'a> Checker<'a> {
    /// Decodes the parameters from left to right, and calls the entry. A tagged action's witness `field`
    /// has been loaded.
    pub fn enter(&mut self, plan: &Plan, field: Option<LocalId>) -> Checked<Draft<'a>> {
        let (mut steps, mut args) = (Steps::new(Malformed::Reject(Failure::Witness), plan.span), vec![]);
        let (mut script_args, mut witness) = (None, field);
        if let Some(field) = field {
            self.check_row(&plan.witness, false, field, &mut steps)?;
        }
        for &(supply, span) in &plan.params {
            let value = match supply {
                Supply::Cells { source, resource, count, position } => {
                    let name = match count {
                        Count::One => "one",
                        Count::Optional => "optional",
                        Count::List => "rest",
                    };
                    let place = [source, position].map(|number| Draft::number(Ty::U64, number, span));
                    self.call_library("entry", name, &[resource], place.into(), span)?
                }
                Supply::Bytes { source, ty, position } => {
                    let (loaded, row, failure) = match source {
                        ParamSource::Args => (&mut script_args, &plan.args, Failure::Args),
                        _ => (&mut witness, &plan.witness, Failure::Witness),
                    };
                    (steps.malformed, steps.span) = (Malformed::Reject(failure), span);
                    let bytes = match *loaded {
                        Some(bytes) => bytes,
                        None => *loaded.insert(self.load_row(plan, source, &mut steps)?),
                    };
                    self.row_field(row, ty, position, bytes, &mut steps)?
                }
            };
            let local = self.keep("parameter", value, &mut steps.statements);
            args.push(self.local(local, span));
        }
        let call = self.call_drafted(Callee { def: plan.def, generics: vec![] }, args, plan.span);
        Ok(call.after(steps.statements))
    }

    /// A slice of the args or of the witness field, whose length suits the parameters.
    fn load_row(&mut self, plan: &Plan, source: ParamSource, steps: &mut Steps<'a>) -> Checked<LocalId> {
        let (is_args, span) = (source == ParamSource::Args, steps.span);
        let row = if is_args { &plan.args } else { &plan.witness };
        if row.varying.is_some() {
            let bytes = match is_args {
                true => self.call_library("entry", "all_args", &[], vec![], span)?,
                false => self.witness_field(&[plan], span)?,
            };
            let bytes = self.keep("bytes", bytes, &mut steps.statements);
            return self.check_row(row, false, bytes, steps).map(|()| bytes);
        }
        let array = self.table.array(Ty::U8, row.fixed_bytes());
        let mut read = |module, name| self.call_library(module, name, &[array], vec![], span);
        let bytes = match (plan.kind, has_input(plan)) {
            _ if is_args => read("entry", "args")?,
            (FunctionKind::Lock, _) => read("witness", "lock")?,
            (_, Some(true)) => read("witness", "input_type")?,
            (_, Some(false)) => read("witness", "output_type")?,
            (_, None) => {
                let (of_input, of_output) = (read("witness", "input_type")?, read("witness", "output_type")?);
                self.has_cell(GROUP_INPUT, 0, span)?.choice(of_input, Some(of_output), array, span)
            }
        };
        let bytes = self.keep("bytes", bytes, &mut steps.statements);
        let bytes = self.local(bytes, span);
        let bytes = self.as_slice(bytes, false);
        Ok(self.keep("bytes", bytes, &mut steps.statements))
    }

    /// The field, of any size, that whichever of these entries runs would read.
    pub fn witness_field(&mut self, plans: &[&Plan], span: Span) -> Checked<Draft<'a>> {
        if plans[0].kind == FunctionKind::Lock {
            return self.call_library("witness", "lock_field", &[], vec![], span);
        }
        let known =
            has_input(plans[0]).filter(|&first| plans.iter().all(|plan| has_input(plan) == Some(first)));
        let has_input = match known {
            Some(known) => Draft::boolean(known, span),
            None => self.has_cell(GROUP_INPUT, 0, span)?,
        };
        self.call_library("witness", "action_field", &[], vec![has_input], span)
    }
}

/// Whether an action's group has an input, if its shape tells.
fn has_input(plan: &Plan) -> Option<bool> {
    match plan.shape.inputs {
        inputs if inputs.least > 0 || plan.shape.outputs.most() == 0 => Some(true),
        inputs if inputs.most() == 0 => Some(false),
        _ => None,
    }
}
