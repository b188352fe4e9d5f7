//! The operations that only the standard library names.

use cellc_ir::Operand::Word;
use cellc_ir::{
    Binary, Class, Condition, Failure, IntType, Op, Operand, Relation, Scalar, TypeId, Types, Unary,
};
use smallvec::smallvec;

use super::Flow;
use super::aliasing::Owner;
use super::function::Lowering;
use super::place::{Place, Scalars};
use crate::tree::{Expr, Intrinsic};

const WORD: Scalar = Scalar::WORD;

impl<'a> Lowering<'a> {
    /// Where the result lies. A tuple is left in its parts, and bytes that take a new type stay
    /// where they are, to be copied at once.
    pub fn intrinsic(&mut self, intrinsic: Intrinsic, args: &'a [Expr], ty: TypeId) -> Flow<Place> {
        match intrinsic {
            Intrinsic::Transmute => {
                let source = self.place(&args[0])?;
                if let (Class::Scalar(_), Class::Scalar(Scalar::Int(to))) =
                    (self.class(source.ty), self.class(ty))
                {
                    let value = self.read(&source).parts[0];
                    return Ok(Place::of(ty, self.wrap(value, to)));
                }
                Ok(self.reinterpret(&source, source.ty, ty))
            }
            Intrinsic::FromBytes => {
                let bytes = self.place(&args[0])?;
                let (first, length) = self.elements(&bytes);
                self.check(Condition::new(Relation::Geu, length, self.size(ty)), Failure::OutOfRange)?;
                let array = self.byte_array(ty);
                Ok(self.reinterpret(&first, array, ty))
            }
            Intrinsic::FirstElements => {
                let slice = self.place(&args[0])?;
                let (first, length) = self.elements(&slice);
                let array = self.part(&first, 0, ty);
                let (_, needed) = self.elements(&array);
                self.check(Condition::new(Relation::Geu, length, needed), Failure::OutOfRange).map(|()| array)
            }
            Intrinsic::Copy => {
                let (to, from) = (self.operand(&args[0])?, self.place(&args[1])?);
                let ((to, room), (from, count)) = (self.elements(&to), self.elements(&from));
                self.check(Condition::new(Relation::Geu, room, count), Failure::OutOfRange)?;
                self.accesses.read(from.owner);
                self.accesses.write(to.owner);
                let args = [self.address(&to), self.address(&from), self.bytes_of(to.ty, count)];
                self.builder.effect(Op::Copy { ty: to.ty }, &args);
                Ok(Place::of(ty, Scalars::default()))
            }
            Intrinsic::Arena => {
                let (offset, count) = (self.scalar(&args[0])?, self.scalar(&args[1])?);
                let (first, count) =
                    self.in_arena(self.types()[ty].children()[0], offset, count, Owner::Unknown);
                Ok(self.slice_of(ty, &first, count))
            }
            Intrinsic::Launch(kind) => {
                let (index, text) = (self.scalar(&args[0])?, self.place(&args[1])?);
                let (first, length) = self.elements(&text);
                self.accesses.read(first.owner);
                let args = [index, self.address(&first), length];
                Ok(Place::of(ty, self.builder.value(Op::Launch(kind), &args, WORD)))
            }
            Intrinsic::Ask(question) => {
                Ok(Place::of(ty, self.builder.value(Op::Syscall(question as u16), &[], WORD)))
            }
            Intrinsic::AsElements => {
                let bytes = self.place(&args[0])?;
                let Scalars { parts, reach } = self.read(&bytes);
                let element = self.types()[ty].children()[0];
                let array = self.byte_array(element);
                self.converts(array, element);
                Ok(Place::of(ty, Scalars { parts: smallvec![parts[0], self.scalar(&args[1])?], reach }))
            }
            _ => {
                let operands = args.iter().map(|arg| self.scalar(arg)).collect::<Flow<Vec<_>>>()?;
                Ok(self.on_scalars(intrinsic, &operands, args[0].ty, ty))
            }
        }
    }

    fn reinterpret(&mut self, start: &Place, from: TypeId, to: TypeId) -> Place {
        self.converts(from, to);
        let place = self.part(start, 0, to);
        match self.class(to) {
            Class::Memory => Place { converts_from: Some(from), ..place },
            _ => Place::of(to, self.read(&place)),
        }
    }

    /// `first` is the type of the first argument.
    fn on_scalars(&mut self, intrinsic: Intrinsic, args: &[Operand], first: TypeId, ty: TypeId) -> Place {
        let pair = |[a, b]: [Operand; 2], types: [TypeId; 2]| {
            Place::tuple(ty, [Place::of(types[0], a), Place::of(types[1], b)])
        };
        let value = match intrinsic {
            Intrinsic::Overflowing(op) => {
                return pair(self.overflowing(op, self.int(first), args[0], args[1]), [first, Types::BOOL]);
            }
            Intrinsic::CarryingAdd | Intrinsic::BorrowingSub => {
                let op = if intrinsic == Intrinsic::CarryingAdd { Op::AddCarry } else { Op::SubBorrow };
                let carry = self.wrap(args[2], IntType::U64);
                let [value, carry] = self.builder.emit(op, &[args[0], args[1], carry], [WORD; 2]);
                return pair([value, self.flag(Condition::is_true(carry))], [Types::U64, Types::BOOL]);
            }
            Intrinsic::WideningMul => {
                return pair(self.builder.emit(Op::MulWide, args, [WORD; 2]), [Types::U64; 2]);
            }
            Intrinsic::Read { item, capacity } => {
                let op = Op::Read { item, capacity };
                let [status, size, pointer] = self.builder.emit(op, args, [WORD, WORD, Scalar::Pointer]);
                let length = if capacity == cellc_ir::tx::WHOLE { size } else { Word(capacity.into()) };
                let parts = smallvec![status, size, pointer, length];
                return Place::of(ty, Scalars { parts, reach: Owner::Fixed });
            }
            Intrinsic::Wrap => self.wrap(args[0], self.int(ty)),
            Intrinsic::RotateRight => self.builder.binary(Binary::Rotr, args[0], args[1]),
            Intrinsic::RotateRight32 => {
                let word = self.wrap(args[0], IntType::U64);
                let rotated = self.builder.binary(Binary::Rotr32, word, args[1]);
                self.wrap(rotated, IntType::U32)
            }
            Intrinsic::LeadingZeros => self.builder.value(Op::Unary(Unary::Clz), args, WORD),
            Intrinsic::TrailingZeros => self.builder.value(Op::Unary(Unary::Ctz), args, WORD),
            Intrinsic::CountOnes => self.builder.value(Op::Unary(Unary::Popcount), args, WORD),
            Intrinsic::SwapBytes => self.builder.value(Op::Unary(Unary::Bswap), args, WORD),
            Intrinsic::CellExists => self.builder.value(Op::CellExists, args, Scalar::Bool),
            Intrinsic::Transmute
            | Intrinsic::FromBytes
            | Intrinsic::AsElements
            | Intrinsic::Launch(_)
            | Intrinsic::Ask(_)
            | Intrinsic::FirstElements
            | Intrinsic::Copy
            | Intrinsic::Arena => unreachable!("these take places"),
        };
        Place::of(ty, value)
    }
}
