//! The front end of the Cell language, and its reference interpreter.

pub mod interpret;
pub mod source;
pub mod tree;
