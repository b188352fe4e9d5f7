//! The IR of a contract file.

use foldhash::HashMap;

use super::proof::Proofs;
use crate::register::Register;
use crate::syscall::Syscall;
use crate::word::{Binary, Extension, Relation, Unary, Width};

/// A position in [`Body::numbers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub usize);

pub struct Body {
    /// The text, for messages. Every `line` is a position in it.
    pub lines: Vec<String>,
    /// The number under which each value is written.
    pub numbers: Vec<u32>,
    /// The value under each number.
    pub values: HashMap<u32, Value>,
    /// Never empty. The function starts in the first.
    pub blocks: Vec<Block>,
    /// Every block, in reverse postorder.
    pub order: Vec<usize>,
    /// Each block's immediate dominator. The first block is its own.
    pub dominators: Vec<usize>,
    pub proofs: Proofs,
}

pub struct Block {
    /// The number under which it is written.
    pub number: u32,
    pub line: usize,
    pub parameters: Vec<Value>,
    /// Present wherever several edges meet.
    pub join: Option<Join>,
    pub statements: Vec<Statement>,
    pub end: End,
    pub end_line: usize,
}

pub struct Join {
    pub address: u64,
    /// One for each parameter.
    pub locations: Vec<Location>,
}

#[derive(Clone, Copy)]
pub enum Location {
    /// Neither `zero` nor `sp`.
    Register(Register),
    /// A word, by its offset from `sp` on entry.
    Frame(i64),
}

/// It has as many operands and results as its operation takes and gives.
pub struct Statement {
    pub line: usize,
    pub operation: Operation,
    pub operands: Vec<Operand>,
    pub results: Vec<Value>,
}

#[derive(Clone, Copy)]
pub enum Operation {
    Pure(Pure),
    /// From `offset` past its operand.
    Load {
        width: Width,
        extension: Extension,
        offset: u64,
    },
    /// Its second operand, to `offset` past its first.
    Store {
        width: Width,
        offset: u64,
    },
    /// The position of an earlier function.
    Call(usize),
    Syscall(&'static Syscall),
    Check {
        relation: Relation,
        code: i8,
    },
}

#[derive(Clone, Copy)]
pub enum Pure {
    Binary(Binary),
    Unary(Unary),
    Compare(Relation),
    Offset,
    AddCarry,
    SubBorrow,
    MulWide,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Value(Value),
    Integer(u64),
    Object { object: usize, offset: u64 },
    Constant { constant: usize, offset: u64 },
    Arena { offset: u64 },
}

pub enum End {
    Jump(Edge),
    Branch { relation: Relation, operands: [Operand; 2], edges: [Edge; 2] },
    Return(Vec<Operand>),
    Exit(i8),
    Unreachable,
}

pub struct Edge {
    /// A position in [`Body::blocks`].
    pub target: usize,
    pub arguments: Vec<Operand>,
}

impl End {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch { edges, .. } => edges,
            Self::Return(_) | Self::Exit(_) | Self::Unreachable => &[],
        }
    }

    /// Its own operands, then its edges' arguments.
    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        let own = match self {
            Self::Branch { operands, .. } => operands.as_slice(),
            Self::Return(words) => words,
            Self::Jump(_) | Self::Exit(_) | Self::Unreachable => &[],
        };
        own.iter().chain(self.edges().iter().flat_map(|edge| &edge.arguments))
    }
}
