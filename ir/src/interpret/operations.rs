//! What the instructions that do not change control flow compute.

use ethnum::U256;

use super::machine::{Frame, Machine};
use super::memory::Datum;
use super::{FaultKind, arithmetic};
use crate::tx::{Absent, Item, Question};
use crate::{Inst, IntType, Op, Operand, Relation, Scalar};

/// The size of an item that is absent. It means nothing, so it is one that gets noticed.
const NO_SIZE: u64 = 0xbad_0000_0bad;

/// A `bool` lies in memory as a byte does.
fn stored(ty: Scalar) -> IntType {
    if let Scalar::Int(int) = ty { int } else { IntType::U8 }
}

impl Frame<'_> {
    pub fn holds(&self, relation: Relation, operands: &[Operand], args: &[Datum]) -> Result<bool, FaultKind> {
        match (args[0], args[1]) {
            (Datum::Number(a), Datum::Number(b)) => {
                let ty = operands.iter().find_map(|&operand| self.function.type_of(operand));
                Ok(arithmetic::holds(relation, a, b, 64 * ty.map_or(1, Scalar::limbs) as u16))
            }
            // A pointer may stand a little before its buffer.
            (Datum::Pointer(a), Datum::Pointer(b)) if a.region == b.region => Ok(relation
                .holds((a.offset as u64).wrapping_add(1 << 32), (b.offset as u64).wrapping_add(1 << 32))),
            // Buffers never overlap, so any fixed order of them will do.
            (Datum::Pointer(a), Datum::Pointer(b)) => {
                Ok(relation.holds((a.region > b.region).into(), (a.region < b.region).into()))
            }
            _ if matches!(relation, Relation::Eq | Relation::Ne) => Ok(relation == Relation::Ne),
            _ => Err(FaultKind::NotNumber),
        }
    }
}

impl Machine<'_> {
    pub fn operate(
        &mut self,
        frame: &mut Frame,
        inst: &Inst,
        args: &[Datum],
    ) -> Result<Vec<Datum>, FaultKind> {
        let word = |position: usize| args[position].word();
        let flagged = |(number, flag): (U256, bool)| vec![Datum::Number(number), Datum::from_word(flag)];
        Ok(match inst.op {
            Op::Binary(op) => vec![Datum::from_word(op.apply(word(0)?, word(1)?))],
            Op::Unary(op) => vec![Datum::from_word(op.apply(word(0)?))],
            Op::Compare(relation) => vec![Datum::from_word(frame.holds(relation, &inst.args, args)?)],
            Op::AddCarry | Op::SubBorrow => {
                let step = if inst.op == Op::AddCarry { u64::carrying_add } else { u64::borrowing_sub };
                let carry = bool::try_from(word(2)?).map_err(|_| FaultKind::Operand)?;
                let (result, carry) = step(word(0)?, word(1)?, carry);
                flagged((result.into(), carry))
            }
            Op::MulWide => {
                let (low, high) = word(0)?.carrying_mul(word(1)?, 0);
                vec![Datum::from_word(low), Datum::from_word(high)]
            }
            Op::Offset => vec![args[0].plus(word(1)? as i64)],
            Op::Load { ty, offset } => {
                let bytes = self.memory.read(args[0].plus(offset.into()), stored(ty).bytes().into())?;
                vec![Datum::Number(arithmetic::wrap(arithmetic::from_bytes(bytes), stored(ty)))]
            }
            Op::Store { ty, offset } => {
                let number = args[1].number().unwrap_or_else(|_| self.memory.store_pointer(args[1]).into());
                let bytes = self.memory.write(args[0].plus(offset.into()), stored(ty).bytes().into())?;
                bytes.copy_from_slice(&number.to_le_bytes()[..bytes.len()]);
                vec![]
            }
            Op::Arith(op, int) => flagged(arithmetic::apply(op, int, args[0].number()?, args[1].number()?)?),
            Op::Cast(to) => {
                let from = frame.function.type_of(inst.args[0]).map_or(IntType::U64, stored);
                flagged(arithmetic::cast(args[0].number()?, from, to))
            }
            Op::Join(int) => {
                let join = |high: U256, limb: &Datum| Ok(high << 64 | limb.number()?);
                vec![Datum::Number(arithmetic::wrap(args.iter().rev().try_fold(U256::ZERO, join)?, int))]
            }
            Op::Convert { to, .. } => {
                self.memory.copy(args[0], args[1], self.program.types.size(to).into())?;
                vec![]
            }
            Op::Copy { .. } => {
                self.memory.copy(args[0], args[1], word(2)?)?;
                vec![]
            }
            Op::Zero => {
                self.memory.write(args[0], word(1)?)?.fill(0);
                vec![]
            }
            Op::Equal { .. } => {
                vec![Datum::from_word(
                    self.memory.read(args[0], word(2)?)? == self.memory.read(args[1], word(2)?)?,
                )]
            }
            Op::CellExists => {
                vec![Datum::from_word(self.load(Item::Capacity, word(0)?, word(1)?, 0)?.is_ok())]
            }
            Op::Read { item, capacity } => {
                let (status, size, mut bytes) = match self.load(item, word(0)?, word(1)?, word(2)?)? {
                    Ok(bytes) => (0, bytes.len() as u64, bytes),
                    Err(absent) => (absent as u64, NO_SIZE, vec![]),
                };
                bytes.truncate(capacity as usize);
                let region = self.read_buffer(frame);
                let room = if capacity == crate::tx::WHOLE { bytes.len() } else { capacity as usize };
                let pointer = self.memory.renew(region, room, &bytes, false);
                vec![Datum::from_word(status), Datum::from_word(size), pointer]
            }
            Op::Syscall(number) => vec![Datum::from_word(self.syscall(number, args)?)],
            Op::Call(_) | Op::Check { .. } | Op::Launch(_) | Op::Get(_) | Op::Set(_) => {
                return Err(FaultKind::Unreachable);
            }
        })
    }

    /// An item's bytes from `offset` on.
    fn load(
        &self,
        item: Item,
        index: u64,
        source: u64,
        offset: u64,
    ) -> Result<Result<Vec<u8>, Absent>, FaultKind> {
        if item.is_indexed() && !(1..=4).contains(&(source << 8 >> 8)) {
            return Err(FaultKind::Syscall);
        }
        let rest = |mut bytes: Vec<u8>| bytes.split_off(offset.min(bytes.len() as u64) as usize);
        Ok(self.transaction.load(item, index, source).map(rest))
    }

    fn syscall(&mut self, number: u16, args: &[Datum]) -> Result<u64, FaultKind> {
        if let Some(question) = Question::from_repr(number) {
            return Ok(question.interpreted());
        }
        let word = |position: usize| args.get(position).ok_or(FaultKind::Syscall)?.word();
        let item =
            Item::from_syscall(number.into(), word(5).unwrap_or(u64::MAX)).ok_or(FaultKind::Syscall)?;
        let (index, source) = if item.is_indexed() { (word(3)?, word(4)?) } else { (0, 0) };
        let bytes = match self.load(item, index, source, word(2)?)? {
            Ok(bytes) => bytes,
            Err(absent) => return Ok(absent as u64),
        };
        let (room, size) =
            (arithmetic::from_bytes(self.memory.read(args[1], 8)?).as_u64(), bytes.len() as u64);
        self.memory.write(args[1], 8)?.copy_from_slice(&size.to_le_bytes());
        let buffer = self.memory.write(args[0], room.min(size))?;
        buffer.copy_from_slice(&bytes[..buffer.len()]);
        Ok(0)
    }
}
