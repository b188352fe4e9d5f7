//! The equivalence level: the machine code does what the contract file's IR says.
//!
//! Each function's IR is walked, callees first, with the symbolic machine running beside it. A pure
//! line only gives its value a term. At any other line the machine runs until it too does something
//! that can be observed, and that must be the same thing, with the same terms as operands. Since the
//! order is the same, no theory of memory is needed: what a load or a call gives is an atom.
//!
//! Invariants:
//! - In a state, a term is the value of its register or word when each atom has the value that the
//!   IR last gave it. At a join the parameters' locations are compared with the edge's arguments and
//!   then given the parameters' atoms; any other location keeps a term only if all edges bring it.
//!   The first edge to arrive cannot have passed through the block, so no term from an earlier turn
//!   of a loop survives.
//! - A join is walked again whenever its state loses something. Knowing less never makes a match
//!   succeed, so a mismatch on an early walk is a real one.
//! - The words of a frame outside every object are private: the code uses them as it likes, and the
//!   IR is taken not to reach them. That is the one assumption, which [`safety`](crate::safety) proves.
//! - States belong to blocks and not to addresses, so code that several blocks share is checked once
//!   for each of them.
//!
//! The walk derives all that the structure level does, and more exactly, as it knows the objects.

mod frame;
mod run;
mod values;
mod walk;

use crate::contract::{Contract, Function};
use crate::finding::{Checked, Rule};
use crate::machine::Machine;

/// Fills `machine.functions`, in the order of the contract file. Gives, for each line of each function,
/// the address of the last instruction that runs for it or before it.
pub fn check(machine: &mut Machine, contract: &Contract) -> Checked<Vec<Vec<u64>>> {
    let image = &mut machine.code.image;
    image.require_one_segment()?;
    for (position, constant) in contract.constants.iter().enumerate() {
        let found = image.read_only(constant.address, constant.bytes.len() as u64);
        if !constant.bytes.is_empty() && found.is_none_or(|bytes| bytes != constant.bytes) {
            Rule::Constant.breach(format!(
                "the image does not hold the bytes of `c{position}` at {:#x}",
                constant.address
            ))?;
        }
    }
    if let Some(entry) = contract.functions.last().filter(|entry| entry.address != image.entry) {
        let message =
            format!("the ELF starts at {:#x}, but the entry is at {:#x}", image.entry, entry.address);
        Rule::EntryPoint.broken(message).in_function(&entry.name).raise()?;
    }
    let walk = |(position, function): (usize, &Function)| {
        let has_caller = position + 1 < contract.functions.len();
        walk::function(machine, contract, function, has_caller)
            .map_err(|finding| finding.in_function(&function.name))
    };
    contract.functions.iter().enumerate().map(walk).collect()
}
