use crate::Program;

pub fn words(_program: &mut Program) {}
