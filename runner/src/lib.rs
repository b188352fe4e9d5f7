//! Runs one script group of a mock transaction under CKB's consensus verifier.
//!
//! [`Transaction::parse`] reads ckb-debugger's JSON and [`mock::Builder`] makes one in code.
//! [`Transaction::select`] picks a [`Group`], which runs an ELF in place of its script's code, and
//! which the interpreters can read as that script would.

mod group;
mod items;
pub mod mock;
mod template;
mod transaction;
mod vm;

pub use ckb_script::ScriptGroupType as Kind;
pub use group::{Group, SelectError, Selector};
pub use transaction::{Transaction, TransactionError};
pub use vm::{BLOCK_CYCLES, Exit, Fault, Trace};
