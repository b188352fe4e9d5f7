//! The front end of the Cell language, and its reference interpreter.

pub mod diagnostic;
pub mod flow;
pub mod interpret;
pub mod source;
pub mod syntax;
pub mod tree;
