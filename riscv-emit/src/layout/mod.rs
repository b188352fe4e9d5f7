//! The program as one run of instructions and labels, and the passes that shorten and encode it.

mod assemble;
mod exits;
mod fusion;
mod lower;
mod order;
mod tails;

use cellc_ir::{FuncId, Site};
use cranelift_entity::{PrimaryMap, entity_impl};

pub use self::assemble::Assembled;
pub use self::lower::{FAR_BASE, lower};
use crate::Error;
use crate::encode::Test;
use crate::isa::{Inst, RegSet};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Label(u32);
entity_impl!(Label, "L");

pub struct Labels {
    all: PrimaryMap<Label, ()>,
    /// The start of each function.
    functions: PrimaryMap<FuncId, Label>,
    /// Where the script ends with the code in `a0`.
    leave: Label,
}

impl Labels {
    pub fn new(functions: usize) -> Self {
        let mut all = PrimaryMap::new();
        Self { functions: (0..functions).map(|_| all.push(())).collect(), leave: all.push(()), all }
    }

    pub fn function(&self, id: FuncId) -> Label {
        self.functions[id]
    }

    fn entry(&self) -> FuncId {
        self.functions.last().expect("a program has an entry").0
    }

    fn fresh(&mut self) -> Label {
        self.all.push(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Label(Label),
    /// Any stub that exits with this code. None is left once the stubs are placed.
    Exit(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    Label(Label),
    Inst(Inst),
    Branch(Test, Target),
    Jump(Target),
    Call(Label),
}

impl Item {
    fn falls_through(self) -> bool {
        !matches!(self, Self::Jump(_) | Self::Inst(Inst::Return(_)))
    }

    /// In bytes, unless a branch has far to go.
    fn likely_size(self) -> u32 {
        match self {
            Self::Label(_) => 0,
            Self::Inst(inst) => inst.size(),
            Self::Branch(..) | Self::Jump(_) | Self::Call(_) => 4,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Line {
    pub item: Item,
    pub function: FuncId,
    pub site: Site,
}

impl Line {
    fn with(self, item: Item) -> Self {
        Self { item, ..self }
    }
}

/// Encodes the functions' lines, for an image in which `start` bytes come before them.
/// `unwritten` are the registers that stay zero all through the entry.
pub fn finish(
    mut lines: Vec<Line>,
    labels: &mut Labels,
    unwritten: RegSet,
    start: u32,
) -> Result<Assembled, Error> {
    tails::merge(&mut lines, labels);
    exits::place(&mut lines, labels, unwritten.first());
    fusion::avoid_faults(&mut lines);
    assemble::assemble(lines, start)
}
