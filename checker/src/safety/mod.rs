//! Memory safety of the IR.

#[expect(dead_code, reason = "no rule reads the analysis yet")]
pub mod pointers;
