//! The RISC-V back end of the Cell compiler.

pub mod abi;
mod convention;

use cellc_ir::{FuncId, Options, Program};
use cranelift_entity::SecondaryMap;

/// Takes an optimised program to the machine level, and says how each function is called.
pub fn lower(program: &mut Program, options: &Options) -> SecondaryMap<FuncId, abi::Convention> {
    let conventions = convention::apply(program, options);
    cellc_ir::passes::finish(program, options);
    conventions
}
