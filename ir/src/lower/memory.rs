use crate::{Goal, Program};

pub fn memory(_program: &mut Program, _goal: Goal) {}
