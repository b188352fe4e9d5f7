//! What the library's intrinsics mean.

use cellc_ir::tx::{self, Absent, Item, Launch};
use cellc_ir::{Arith, Failure, TypeId};

use super::expr::{boolean, word};
use super::machine::{Eval, Machine, Unwind};
use super::memory::{Bytes, Pointer, Slice, chunk};
use super::{Fault, Reason, operators};
use crate::tree::{Expr, Intrinsic};

impl<'a> Machine<'a> {
    pub fn intrinsic(&mut self, intrinsic: Intrinsic, args: &'a [Expr], ty: TypeId) -> Eval {
        match (intrinsic, args) {
            (Intrinsic::Overflowing(op), [left, right]) => self.overflowing(op, left, right),
            (Intrinsic::Wrap, [operand]) => self.wrap(operand, ty),
            (Intrinsic::Transmute, [operand]) => self.transmute(operand, ty),
            (Intrinsic::FromBytes, [bytes]) => self.first_bytes(bytes, ty),
            (Intrinsic::FirstElements, [slice]) => self.first_elements(slice, ty),
            (Intrinsic::Copy, [to, from]) => self.copy_elements(to, from),
            (Intrinsic::Launch(kind), [index, text]) => self.launch(kind, index, text),
            (Intrinsic::AsElements, [bytes, count]) => {
                let start = self.slice(bytes)?.start;
                Ok(Slice { start, length: self.words(std::slice::from_ref(count))?[0] }.encode())
            }
            _ => {
                let words = self.words(args)?;
                self.on_words(intrinsic, words)
            }
        }
    }

    fn overflowing(&mut self, op: Arith, left: &'a Expr, right: &'a Expr) -> Eval {
        let (left, ty) = self.number(left)?;
        let (right, _) = self.number(right)?;
        let (result, overflowed) =
            operators::overflowing(op, ty, &left, &right).or(Err(Fault::BadOperand))?;
        Ok(pair(result.to_bytes(ty), boolean(overflowed)))
    }

    fn wrap(&mut self, operand: &'a Expr, to: TypeId) -> Eval {
        let (operand, _) = self.number(operand)?;
        Ok(operand.to_bytes(self.int_type(to)?))
    }

    fn transmute(&mut self, operand: &'a Expr, to: TypeId) -> Eval {
        let bytes = self.value(operand)?;
        self.taken_as(bytes, to)
    }

    fn first_bytes(&mut self, slice: &'a Expr, ty: TypeId) -> Eval {
        let slice = self.slice(slice)?;
        let size = self.layout.size(ty);
        if slice.length < size as u64 {
            return Err(Failure::OutOfRange.into());
        }
        let bytes = self.copy(slice.start, size)?;
        self.taken_as(bytes, ty)
    }

    fn first_elements(&mut self, slice: &'a Expr, array: TypeId) -> Eval {
        let slice = self.slice(slice)?;
        if slice.length < self.elements_at(slice.start, array)?.length {
            return Err(Failure::OutOfRange.into());
        }
        self.value_at(slice.start, array)
    }

    fn copy_elements(&mut self, to: &'a Expr, from: &'a Expr) -> Eval {
        let (size, to, from) = (self.element_size(to.ty)?, self.slice(to)?, self.slice(from)?);
        if to.length < from.length {
            return Err(Failure::OutOfRange.into());
        }
        let bytes = self.copy(from.start, size * from.length as usize)?;
        self.memory.write(to.start, &bytes)?;
        Ok(Bytes::new())
    }

    fn launch(&mut self, kind: Launch, index: &'a Expr, text: &'a Expr) -> Eval {
        let (index, text) = (self.words(std::slice::from_ref(index))?[0], self.slice(text)?);
        let text = self.copy(text.start, text.length as usize)?;
        let transaction = self.transaction.ok_or(Reason::NoTransaction)?;
        let code = tx::arguments(&text).and_then(|arguments| transaction.run_dep(index, &arguments));
        match (kind, code.ok_or(Failure::Launch)?) {
            (Launch::Spawn, code) => Ok(word(code.into())),
            (Launch::Exec, 0) => Err(Unwind::Accept),
            (Launch::Exec, code) => Err(Reason::Rejected(code).into()),
        }
    }

    fn taken_as(&mut self, bytes: Bytes, ty: TypeId) -> Eval {
        let is_value = bytes.len() == self.layout.size(ty) && self.layout.is_value(ty, &bytes);
        if is_value { Ok(bytes) } else { Err(Fault::InvalidValue.into()) }
    }

    /// Up to three operands, each extended to a word by zeros.
    fn words(&mut self, args: &'a [Expr]) -> Eval<[u64; 3]> {
        let mut words = [0; 3];
        for (word, arg) in words.iter_mut().zip(args) {
            let mut bytes = self.value(arg)?;
            bytes.resize(8, 0);
            *word = u64::from_le_bytes(chunk(&bytes, 0)?);
        }
        Ok(words)
    }

    fn on_words(&mut self, intrinsic: Intrinsic, [a, b, c]: [u64; 3]) -> Eval {
        let with_carry = |exact: i128| pair(word(exact as u64), boolean(exact >> 64 != 0));
        Ok(match intrinsic {
            Intrinsic::CarryingAdd => with_carry(i128::from(a) + i128::from(b) + i128::from(c)),
            Intrinsic::BorrowingSub => with_carry(i128::from(a) - i128::from(b) - i128::from(c)),
            Intrinsic::WideningMul => Bytes::from_slice(&(u128::from(a) * u128::from(b)).to_le_bytes()),
            Intrinsic::RotateRight => word(a.rotate_right((b % 64) as u32)),
            Intrinsic::RotateRight32 => {
                Bytes::from_slice(&(a as u32).rotate_right((b % 32) as u32).to_le_bytes())
            }
            Intrinsic::LeadingZeros => word(a.leading_zeros().into()),
            Intrinsic::TrailingZeros => word(a.trailing_zeros().into()),
            Intrinsic::CountOnes => word(a.count_ones().into()),
            Intrinsic::SwapBytes => word(a.swap_bytes()),
            Intrinsic::Ask(question) => {
                self.transaction.map(|_| word(question.interpreted())).ok_or(Reason::NoTransaction)?
            }
            Intrinsic::CellExists => boolean(self.load(Item::Capacity, a, b)?.is_ok()),
            Intrinsic::Read { item, capacity } => read(self.load(item, a, b)?, c, capacity.into()),
            Intrinsic::Overflowing(_)
            | Intrinsic::Wrap
            | Intrinsic::Transmute
            | Intrinsic::FromBytes
            | Intrinsic::AsElements
            | Intrinsic::Launch(_)
            | Intrinsic::FirstElements
            | Intrinsic::Copy
            | Intrinsic::Arena => {
                return Err(Fault::IllTyped.into());
            }
        })
    }

    fn load(&mut self, item: Item, index: u64, source: u64) -> Result<Result<Slice, Absent>, Reason> {
        Ok(self.memory.load(self.transaction.ok_or(Reason::NoTransaction)?, item, index, source))
    }
}

/// The slice is `capacity` long unless that asks for the whole item, and reading past the item's end is a fault.
fn read(item: Result<Slice, Absent>, offset: u64, capacity: u64) -> Bytes {
    let (status, size, start) = match item {
        Ok(whole) => (0, whole.length.saturating_sub(offset), whole.start.advanced(offset)),
        // The size that a caller who forgot the status is most likely to accept.
        Err(absent) => (absent as u64, capacity, Pointer::NOWHERE),
    };
    let length = if capacity == cellc_ir::tx::WHOLE.into() { size } else { capacity };
    pair(pair(word(status), word(size)), Slice { start, length }.encode())
}

fn pair(mut first: Bytes, second: Bytes) -> Bytes {
    first.extend_from_slice(&second);
    first
}
