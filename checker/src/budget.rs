//! The limit on work, which gives every input an answer in bounded time and memory.

use std::cell::Cell;

use crate::finding::{Checked, Rule};

/// The most bytes of an ELF or a contract file. A caller need read only one more to have it refused.
pub const LARGEST_INPUT: usize = 16 << 20;
const BASE_STEPS: u64 = 250_000;
const STEPS_PER_BYTE: u64 = 64;
const MOST_STEPS: u64 = 12_000_000;

/// A step is about the work of running one instruction, or of keeping 16 bytes.
pub struct Budget {
    left: Cell<u64>,
}

impl Budget {
    pub fn for_inputs(elf_bytes: usize, contract_bytes: usize) -> Checked<Self> {
        for (name, bytes) in [("ELF", elf_bytes), ("contract file", contract_bytes)] {
            if bytes > LARGEST_INPUT {
                return Rule::Budget.refuse(format!("the {name} is over the limit of {LARGEST_INPUT} bytes"));
            }
        }
        let steps = BASE_STEPS + STEPS_PER_BYTE * (elf_bytes + contract_bytes) as u64;
        Ok(Self { left: Cell::new(steps.min(MOST_STEPS)) })
    }

    /// For a compiler's own output.
    pub fn unlimited() -> Self {
        Self { left: Cell::new(u64::MAX) }
    }

    pub fn spend(&self, steps: usize) -> Checked<()> {
        match self.left.get().checked_sub(steps as u64) {
            Some(left) => {
                self.left.set(left);
                Ok(())
            }
            None => {
                self.left.set(0);
                Rule::Budget.refuse("checking takes more work than is allowed for files of this size")
            }
        }
    }
}
