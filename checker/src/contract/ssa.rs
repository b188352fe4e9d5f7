//! That a body is in SSA form.

use super::dominance::{Dominance, Search};
use super::ir::{Body, End, Operand, Operation};
use crate::budget::Budget;
use crate::finding::{Checked, Rule};

/// Where a value is defined.
#[derive(Clone, Copy)]
struct Definition {
    block: usize,
    line: usize,
}

/// Also fills in [`Body::order`] and [`Body::dominators`].
pub fn check(body: &mut Body, budget: &Budget) -> Checked<()> {
    let search = Search::new(&body.blocks);
    if let Some(block) = search.numbers.iter().position(Option::is_none) {
        return refuse(body, body.blocks[block].line, "no path reaches this block".to_owned());
    }
    check_edges(body)?;
    let dominance = Dominance::new(&search, budget)?;
    check_uses(body, &definitions(body)?, &dominance)?;
    body.dominators = dominance.parents;
    body.order = search.postorder;
    body.order.reverse();
    Ok(())
}

fn refuse<T>(body: &Body, line: usize, message: String) -> Checked<T> {
    Err(Rule::Ssa.broken(message).on_line(&body.lines[line]))
}

fn check_edges(body: &Body) -> Checked<()> {
    let mut incoming = vec![0usize; body.blocks.len()];
    incoming[0] = 1;
    for block in &body.blocks {
        for edge in block.end.edges() {
            incoming[edge.target] += 1;
            let (given, taken) = (edge.arguments.len(), body.blocks[edge.target].parameters.len());
            if given != taken {
                return refuse(
                    body,
                    block.end_line,
                    format!("an edge passes {given} values to a block that takes {taken}"),
                );
            }
        }
        let after_call =
            block.statements.last().is_some_and(|last| matches!(last.operation, Operation::Call(_)));
        if matches!(block.end, End::Unreachable) && !after_call {
            return refuse(body, block.end_line, "`unreachable` must follow a call".to_owned());
        }
    }
    for (position, block) in body.blocks.iter().enumerate() {
        if block.join.is_none() && (incoming[position] > 1 || (position > 0 && !block.parameters.is_empty()))
        {
            let message = "a block with several edges or with parameters must give its address";
            return refuse(body, block.line, message.to_owned());
        }
    }
    Ok(())
}

fn definitions(body: &Body) -> Checked<Vec<Option<Definition>>> {
    let mut definitions = vec![None; body.numbers.len()];
    for (position, block) in body.blocks.iter().enumerate() {
        let statements = block.statements.iter().map(|statement| (statement.line, &statement.results));
        for (line, values) in statements.chain([(block.line, &block.parameters)]) {
            for value in values {
                if definitions[value.0].replace(Definition { block: position, line }).is_some() {
                    Rule::Ssa
                        .broken(format!("`v{}` is defined twice", body.numbers[value.0]))
                        .on_line(&body.lines[line])
                        .raise()?;
                }
            }
        }
    }
    Ok(definitions)
}

fn check_uses(body: &Body, definitions: &[Option<Definition>], dominance: &Dominance) -> Checked<()> {
    for (position, block) in body.blocks.iter().enumerate() {
        let in_statements = (block.statements.iter())
            .flat_map(|statement| statement.operands.iter().map(|operand| (statement.line, operand)));
        for (line, operand) in
            in_statements.chain(block.end.operands().map(|operand| (block.end_line, operand)))
        {
            let Operand::Value(value) = operand else { continue };
            let defined = definitions[value.0].is_some_and(|definition| {
                if definition.block == position {
                    definition.line < line
                } else {
                    dominance.dominates(definition.block, position)
                }
            });
            if !defined {
                return refuse(
                    body,
                    line,
                    format!("`v{}` is not defined on every path to this line", body.numbers[value.0]),
                );
            }
        }
    }
    Ok(())
}
