//! The text form of a program, at any level: `Display` writes it and [`parse`] reads it.
//!
//! ```
//! let text = r#"
//! level typed
//!
//! struct Hash { 0: [u8; 32] }
//! word struct Epoch { 0: u64 }
//! enum Option<u8> { None = 0, Some = 1 { 0: u8 } }
//!
//! c0: [u8; 2] = 0x6162
//!
//! #[inline(never)]
//! fn double(x: u128) -> u128 {
//! b0(v0: u128):
//!   v1: u128, v2: bool = add.u128 v0, v0
//!   check eq v2, 0 else 109
//!   return v1
//! }
//!
//! fn main() -> ! {
//!   s0: Hash for owner
//! b0:
//!   v0, v1, v2: ptr = read lock_hash[32] 0, 1, 0
//!   convert s0, v2 from [u8; 32] to Hash
//!   v3: bool = equal s0, s0, 32 as Hash
//!   v4: u128 = call double(7)
//!   jump b1(0)
//! b1(v5) unroll:
//!   v6 = add v5, 1            // a value without a type is a word
//!   branch ltu v6, 4, b1(v6), b2
//! b2:
//!   exit 0
//! }
//! "#;
//! cellc_ir::verify(&cellc_ir::text::parse(text).unwrap()).unwrap();
//! ```
//!
//! Operations that the contract file has are written as they are there. The rest:
//!
//! | Form | Operation |
//! |---|---|
//! | `add.u8`, `cast.u8`, `join.u128` | Typed arithmetic |
//! | `load128`, `store64s`, `load_bool` | Accesses of the other scalars; `s` is for signed |
//! | `copy d, s, 32 as T`, `equal a, b, 32 as T` | Without `as`, of `u8` |
//! | `zero d, 32`, `cell_exists i, source`, `get x0`, `set x0, a` | |
//!
//! Before its blocks, a function may say `inputs word, read 16, write, fill 32` and `outputs word, ptr`
//! where these differ from what the signature gives, and `converts A to B`. A name that is not a
//! plain path is quoted. With `{:#}`, a line ends in its site, as in `at 12`.

mod body;
mod cursor;
mod parse;
mod print;
#[cfg(test)]
mod tests;

pub use parse::parse;

use crate::{Access, Scalar};

/// Where and why a text is not a program.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    pub line: usize,
    pub message: String,
}

const ACCESSES: [(&str, Access); 3] =
    [("read", Access::Read), ("write", Access::Write), ("fill", Access::Fill)];

/// What follows `load` or `store`.
fn access_suffix(ty: Scalar) -> String {
    match ty {
        Scalar::Int(int) => format!("{}{}", int.bits, if int.signed { "s" } else { "" }),
        Scalar::Bool | Scalar::Pointer => format!("_{ty}"),
    }
}
