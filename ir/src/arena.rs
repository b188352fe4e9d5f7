//! The arena: the one writable region that outlives a call. Vectors keep their elements in it.
//!
//! It starts as zeros, as all of CKB-VM's memory does, so it costs the ELF nothing. Its accesses never
//! meet those through a function's inputs: a vector's elements have one owner, who has lent them.

use crate::{Operand, Program};

/// Code and constants end below this.
pub const ADDRESS: u32 = 0x10_0000;

/// This leaves 768 KiB to the stack.
pub const BYTES: u32 = 0x24_0000;

/// No element starts beyond this. One instruction makes the number, so it is a cheap bound.
pub const LAST_START: u32 = BYTES - 0x1000;

impl Program {
    /// Sets [`Function::uses_arena`](crate::Function::uses_arena) throughout.
    pub fn mark_arena_users(&mut self) {
        for id in self.functions.keys() {
            let function = &self.functions[id];
            self.functions[id].uses_arena =
                function.names_arena() || function.callees().any(|callee| self.functions[callee].uses_arena);
        }
    }
}

impl crate::Function {
    pub fn names_arena(&self) -> bool {
        let mut operands = self.blocks.values().flat_map(|block| block.operands());
        operands.any(|operand| matches!(operand, Operand::Arena(_)))
    }
}
