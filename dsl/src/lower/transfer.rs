//! Reading, writing and copying places.

use cellc_ir::{Binary, Class, IntType, Op, Operand, Piece, Scalar, TypeId, accesses};
use ethnum::U256;

use super::aliasing::Owner;
use super::function::Lowering;
use super::place::{At, Place, Scalars};

impl Lowering<'_> {
    pub fn read(&mut self, place: &Place) -> Scalars {
        let parts = match (&place.at, self.class(place.ty)) {
            (At::Values { parts, .. }, _) => parts.clone(),
            (At::Lent(view), _) => return self.read(view),
            (At::Variables(variables), _) => {
                variables.iter().map(|&x| self.builder.value(Op::Get(x), &[], self.variables[x])).collect()
            }
            (At::Fields(_), Class::Memory) => {
                let stored = self.copy_aside(place, Owner::Fixed);
                return self.read(&stored);
            }
            (At::Fields(fields), _) => {
                let mut whole = Scalars::default();
                for field in fields.iter() {
                    let Scalars { parts, reach } = self.read(field);
                    whole.parts.extend(parts);
                    whole.reach = whole.reach.or(reach);
                }
                return whole;
            }
            (&At::Memory { base, offset }, class) => {
                self.accesses.read(place.owner);
                if let Class::Scalar(ty) = class {
                    return self.load(ty, base, offset).into();
                }
                let pieces = self.types().pieces(place.ty).into_iter();
                let parts = pieces.map(|piece| self.load_piece(base, offset, piece)).collect();
                return Scalars { parts, reach: Owner::Fixed };
            }
        };
        Scalars { parts, reach: place.owner }
    }

    pub fn write(&mut self, place: &Place, parts: &[Operand]) {
        match (&place.at, self.class(place.ty)) {
            // A view in a temporary, which nothing can read again.
            (At::Values { .. } | At::Lent(_), _) => {}
            (At::Variables(variables), _) => {
                variables.iter().zip(parts).for_each(|(&x, &part)| self.builder.effect(Op::Set(x), &[part]));
            }
            (At::Fields(fields), _) => {
                let mut rest = parts;
                for field in fields.iter() {
                    let own;
                    (own, rest) = rest.split_at(self.types().scalars(field.ty).len());
                    self.write(field, own);
                }
            }
            (&At::Memory { base, offset }, class) => {
                self.accesses.write(place.owner);
                if let Class::Scalar(ty) = class {
                    return self.builder.effect(Op::Store { ty, offset }, &[base, parts[0]]);
                }
                for (piece, &word) in self.types().pieces(place.ty).into_iter().zip(parts) {
                    self.store_piece(base, offset, piece, word);
                }
            }
        }
    }

    pub fn copy(&mut self, to: &Place, from: &Place) {
        match (self.class(from.ty), &from.at) {
            (Class::Memory, At::Fields(fields)) => {
                for (index, field) in fields.iter().enumerate() {
                    let target = self.field(to, 0, index);
                    self.copy(&target, field);
                }
            }
            (Class::Memory, At::Memory { .. }) => self.copy_bytes(to, from),
            _ => {
                let value = self.read(from);
                self.write(to, &value.parts);
            }
        }
    }

    fn copy_bytes(&mut self, to: &Place, from: &Place) {
        let size = self.size(to.ty);
        if size == Operand::Word(0) {
            return;
        }
        self.accesses.read(from.owner);
        self.accesses.write(to.owner);
        let (destination, source) = (self.address(to), self.address(from));
        match from.converts_from.unwrap_or(from.ty) {
            ty if ty == to.ty => self.builder.effect(Op::Copy { ty }, &[destination, source, size]),
            from => self.builder.effect(Op::Convert { from, to: to.ty }, &[destination, source]),
        }
    }

    /// Clears a place in memory, from `start` bytes into it.
    pub fn zero(&mut self, place: &Place, start: u32) {
        let size = self.types().size(place.ty) - start;
        if size > 0 {
            self.accesses.write(place.owner);
            let rest = self.part(place, start, cellc_ir::Types::U8);
            let address = self.address(&rest);
            self.builder.effect(Op::Zero, &[address, Operand::Word(size.into())]);
        }
    }

    pub fn size(&self, ty: TypeId) -> Operand {
        Operand::Word(self.types().size(ty).into())
    }

    fn load(&mut self, ty: Scalar, base: Operand, offset: i32) -> Operand {
        match (self.constant_at(ty, base, offset), ty) {
            (Some(number), Scalar::Int(int)) => self.constant(number, int),
            (Some(number), _) => Operand::Word(number.as_u64()),
            (None, _) => self.builder.value(Op::Load { ty, offset }, &[base], ty),
        }
    }

    fn constant_at(&self, ty: Scalar, base: Operand, offset: i32) -> Option<U256> {
        let Operand::Data(id, start) = base.plus(offset.into())? else { return None };
        let int = if let Scalar::Int(int) = ty { int } else { IntType::U8 };
        let from_start = self.output.program.data[id].bytes.get(usize::try_from(start).ok()?..)?;
        let bytes = from_start.get(..int.bytes() as usize)?;
        let negative = int.signed && bytes.last().is_some_and(|&top| top >= 0x80);
        let extension = if negative { U256::MAX } else { U256::ZERO };
        Some(bytes.iter().rev().fold(extension, |number, &byte| number << 8 | U256::from(byte)))
    }

    fn load_piece(&mut self, base: Operand, offset: i32, piece: Piece) -> Operand {
        let mut word = Operand::Word(0);
        for (at, ty) in accesses(piece) {
            let part = self.load(ty, base, offset.wrapping_add_unsigned(piece.offset + at));
            let part = self.wrap(part, IntType::U64);
            word = if at == 0 {
                part
            } else {
                let high = self.builder.binary(Binary::Shl, part, Operand::Word(u64::from(at) * 8));
                self.builder.binary(Binary::Or, word, high)
            };
        }
        word
    }

    fn store_piece(&mut self, base: Operand, offset: i32, piece: Piece, word: Operand) {
        for (at, ty) in accesses(piece) {
            let amount = Operand::Word(u64::from(at) * 8);
            let mut part = if at == 0 { word } else { self.builder.binary(Binary::Shr, word, amount) };
            if let Scalar::Int(int) = ty {
                part = self.wrap(part, int);
            }
            let offset = offset.wrapping_add_unsigned(piece.offset + at);
            self.builder.effect(Op::Store { ty, offset }, &[base, part]);
        }
    }
}
