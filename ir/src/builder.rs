//! Appending instructions to a function.

use smallvec::SmallVec;

use crate::{
    Binary, Block, BlockId, Condition, Edge, Function, Inst, IntType, Op, Operand, Piece, Relation, Scalar,
    Site, Slot, Terminator, TypeId, Unary, Value,
};

pub struct Builder<'f> {
    pub function: &'f mut Function,
    /// Where instructions go.
    pub block: BlockId,
    /// The position that they are given.
    pub site: Site,
}

impl<'f> Builder<'f> {
    pub fn new(function: &'f mut Function, block: BlockId) -> Self {
        Self { function, block, site: Site::CALLER }
    }

    pub fn new_block(&mut self, params: &[Scalar]) -> BlockId {
        let params = params.iter().map(|&ty| self.function.values.push(ty)).collect();
        self.function.blocks.push(Block { params, ..Block::default() })
    }

    pub fn params(&self, block: BlockId) -> Vec<Operand> {
        self.function.blocks[block].params.iter().map(|&param| param.into()).collect()
    }

    /// Makes a buffer and gives its address.
    pub fn new_slot(&mut self, owner: &str, ty: TypeId) -> Operand {
        Operand::Slot(self.function.slots.push(Slot { owner: owner.into(), ty }), 0)
    }

    pub fn push(&mut self, inst: Inst) {
        self.function.blocks[self.block].insts.push(inst);
    }

    pub fn emit_many(&mut self, op: Op, args: &[Operand], results: &[Scalar]) -> Vec<Operand> {
        let results: SmallVec<[Value; 3]> = results.iter().map(|&ty| self.function.values.push(ty)).collect();
        let operands = results.iter().map(|&result| result.into()).collect();
        self.push(Inst { op, args: args.into(), results, site: self.site });
        operands
    }

    pub fn emit<const N: usize>(&mut self, op: Op, args: &[Operand], results: [Scalar; N]) -> [Operand; N] {
        let results = results.map(|ty| self.function.values.push(ty));
        self.push(Inst { op, args: args.into(), results: results[..].into(), site: self.site });
        results.map(Operand::Value)
    }

    pub fn value(&mut self, op: Op, args: &[Operand], ty: Scalar) -> Operand {
        self.emit(op, args, [ty])[0]
    }

    pub fn effect(&mut self, op: Op, args: &[Operand]) {
        self.emit(op, args, []);
    }

    /// An operation on words; constants are folded.
    pub fn binary(&mut self, op: Binary, a: Operand, b: Operand) -> Operand {
        match (a, b) {
            (Operand::Word(a), Operand::Word(b)) => Operand::Word(op.apply(a, b)),
            _ => self.value(Op::Binary(op), &[a, b], Scalar::WORD),
        }
    }

    pub fn offset(&mut self, pointer: Operand, bytes: Operand) -> Operand {
        let fixed = bytes.word().and_then(|bytes| pointer.plus(bytes as i64));
        fixed.unwrap_or_else(|| self.value(Op::Offset, &[pointer, bytes], Scalar::Pointer))
    }

    pub fn check(&mut self, condition: Condition, code: u8) {
        self.push(Inst::new_check(condition, code, self.site));
    }

    /// What a load of this type would give if `word` had been stored.
    pub fn extend(&mut self, word: Operand, ty: Scalar) -> Operand {
        let by_sign = match ty {
            Scalar::Int(IntType { bits: 8, signed: true }) => Unary::Sext8,
            Scalar::Int(IntType { bits: 16, signed: true }) => Unary::Sext16,
            Scalar::Int(IntType { bits: 32, signed: true }) => Unary::Sext32,
            _ if ty.bytes() == 8 => return word,
            _ => return self.binary(Binary::And, word, Operand::Word((1 << (8 * ty.bytes())) - 1)),
        };
        self.value(Op::Unary(by_sign), &[word], Scalar::WORD)
    }

    /// A comparison of words, as a word.
    pub fn compare(&mut self, relation: Relation, a: Operand, b: Operand) -> Operand {
        self.value(Op::Compare(relation), &[a, b], Scalar::WORD)
    }

    /// Reads a piece of what lies at `pointer` as a word, touching no other byte. Above the typed
    /// level only, where narrow integers are words.
    pub fn load_piece(&mut self, pointer: Operand, piece: Piece) -> Operand {
        let mut word = None;
        for (at, ty) in accesses(piece) {
            let part =
                self.value(Op::Load { ty, offset: (piece.offset + at) as i32 }, &[pointer], Scalar::WORD);
            word = Some(match word {
                None => part,
                Some(low) => {
                    let high = self.binary(Binary::Shl, part, Operand::Word(u64::from(at) * 8));
                    self.binary(Binary::Or, low, high)
                }
            });
        }
        word.unwrap_or(Operand::Word(0))
    }

    /// The inverse of [`load_piece`](Self::load_piece).
    pub fn store_piece(&mut self, pointer: Operand, piece: Piece, word: Operand) {
        for (at, ty) in accesses(piece) {
            let part =
                if at == 0 { word } else { self.binary(Binary::Shr, word, Operand::Word(u64::from(at) * 8)) };
            self.effect(Op::Store { ty, offset: (piece.offset + at) as i32 }, &[pointer, part]);
        }
    }

    /// Ends the current block.
    pub fn end(&mut self, end: Terminator) {
        let block = &mut self.function.blocks[self.block];
        block.end = end;
        block.site = self.site;
    }

    pub fn jump(&mut self, to: BlockId, args: &[Operand]) {
        self.end(Terminator::Jump(Edge { to, args: args.into() }));
    }

    pub fn branch(&mut self, condition: Condition, then: impl Into<Edge>, otherwise: impl Into<Edge>) {
        self.end(Terminator::Branch(condition, [then.into(), otherwise.into()]));
    }
}

/// The machine accesses that cover a piece, with their offsets in it. An odd size takes two that
/// may overlap.
pub fn accesses(piece: Piece) -> impl Iterator<Item = (u32, Scalar)> {
    let access = |at: u32, size: u32| {
        (at, Scalar::Int(IntType { bits: size as u16 * 8, signed: piece.signed && size < 8 }))
    };
    let first = piece.size.checked_ilog2().map_or(0, |log| 1 << log);
    let second = (piece.size - first).next_power_of_two();
    let head = (first > 0).then(|| access(0, first));
    head.into_iter().chain((piece.size > first).then(|| access(piece.size - second, second)))
}
