//! The safety level: the IR touches only memory that it owns, and reads only what it has written.
//!
//! Each function is checked alone, callees first, and a call is judged by the callee's signature.
//! Every question about an address becomes a linear inequality, which must be among the [`facts`] at
//! that line. The checker searches for no proof: the contract file says which facts to add up, and
//! what holds at the start of a block.
//!
//! Invariants:
//! - Blocks are walked down the dominator tree, so a fact is in force exactly where the line that
//!   gave it has run, and no atom in it can have changed since.
//! - A run in the [`memory`] lies inside one of its root's regions, has been written, and has not
//!   been given to another object since. So a read needs nothing but runs that cover it.
//! - Nothing but the function itself writes its regions while it runs, and a region that it may write
//!   overlaps no other, apart from objects that share storage. Each call shows that for the callee.
//!   The arena is exempt. Nothing depends on what it holds, and all of it is always written.

mod access;
mod calls;
mod facts;
mod launch;
mod loads;
mod memory;
mod operations;
mod pointers;
pub mod proving;
mod walk;

use crate::budget::Budget;
use crate::contract::Contract;
use crate::finding::{Checked, Rule};
use pointers::Pointers;
use walk::Subject;

/// No object or constant starts above this. CKB-VM's memory ends far below it.
const LAST_START: u64 = 1 << 31;
/// No range that a pointer stands for ends above this, so sums of addresses and lengths do not wrap.
pub const LAST_END: i128 = 1 << 32;

/// `addresses` has the address of each line of each function.
pub fn check(contract: &Contract, addresses: &[Vec<u64>], budget: &Budget) -> Checked<()> {
    if let Some(position) = contract.constants.iter().position(|constant| constant.address > LAST_START) {
        return Rule::Constant.refuse(format!("`c{position}` lies outside memory"));
    }
    if contract.arena.start > LAST_START {
        return Rule::MemoryMap.refuse("the arena lies outside memory");
    }
    let pointers = &Pointers::of_all(contract, budget)?;
    for (position, function) in contract.functions.iter().enumerate() {
        Subject { contract, function, pointers: &pointers[position], all_pointers: pointers, budget }.walk(
            &function.body.proofs,
            &addresses[position],
            None,
        )?;
    }
    Ok(())
}
