//! Runs a [verified](crate::verify()) program at any level, so that a test can tell which pass changed
//! its meaning.
//!
//! A pointer is a region and an offset, never a number. So what the VM would let pass in silence is a
//! [`Fault`] here: an access outside its buffer or after the buffer's end of life, a read of a byte
//! that nothing wrote, and a write to what is only lent for reading.

mod arithmetic;
mod launch;
mod machine;
mod memory;
mod operations;
#[cfg(test)]
mod tests;

use ethnum::U256;

use self::machine::{Machine, Stop};
use self::memory::Datum;
use crate::tx::{Absent, Item, Transaction};
use crate::{Access, FuncId, Input, Program};

/// Something that no correct program does, and where it happened.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {kind}")]
pub struct Fault {
    pub kind: FaultKind,
    /// The function, block and line.
    pub place: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FaultKind {
    #[error("{bytes} bytes at offset {offset} lie outside a buffer of {size}")]
    OutOfBounds { offset: i64, bytes: u64, size: usize },
    #[error("byte {0} of the buffer was never written or loaded")]
    Unwritten(usize),
    #[error("the memory is read-only")]
    ReadOnly,
    #[error("the buffer's life has ended")]
    Dangling,
    #[error("a number is used as a pointer")]
    NotPointer,
    #[error("a pointer is used as a number")]
    NotNumber,
    #[error("the two ranges of a copy overlap")]
    Overlap,
    #[error("an operand is outside the range that the operation takes")]
    Operand,
    #[error("CKB-VM has no such syscall, field or source")]
    Syscall,
    #[error("this was said to be unreachable")]
    Unreachable,
    #[error("the arguments do not match the function's inputs")]
    Arguments,
    #[error("the limit on steps was reached")]
    StepLimit,
}

/// How a call ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Returned(Vec<u64>),
    Exited(u8),
}

/// Runs the entry for at most `steps` instructions, and gives the exit code.
pub fn run(program: &Program, transaction: &dyn Transaction, steps: u64) -> Result<u8, Fault> {
    let mut machine = Machine::new(program, transaction);
    match machine.run(program.entry(), vec![], steps)? {
        Stop::Exited(code) => Ok(code),
        Stop::Returned(_) => Err(Fault { kind: FaultKind::Unreachable, place: "the entry's return".into() }),
    }
}

/// Calls one function, in a transaction that has nothing.
///
/// A wide integer is given and returned as its limbs, lowest first. A pointer of known size is given as
/// the words that it points at, and a destination as nothing. What the function may have written
/// through its pointers follows its outputs.
pub fn call(program: &Program, id: FuncId, words: &[u64], steps: u64) -> Result<Outcome, Fault> {
    let function = &program.functions[id];
    let fault = |kind| Fault { kind, place: format!("the call of `{}`", function.name) };
    let mut machine = Machine::new(program, &Nothing);
    let mut rest = words;
    let mut take = |count| {
        let taken = rest.split_off(..count).ok_or_else(|| fault(FaultKind::Arguments))?;
        Ok(taken.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>())
    };
    let (mut args, mut written) = (vec![], vec![]);
    for &input in &function.inputs {
        args.push(match input {
            Input::Value(ty) => Datum::Number(arithmetic::from_bytes(&take(ty.limbs())?)),
            Input::Pointer { size: None, .. } => return Err(fault(FaultKind::Arguments)),
            Input::Pointer { access, size: Some(size) } => {
                let mut bytes =
                    if access == Access::Fill { vec![] } else { take(size.div_ceil(8) as usize)? };
                bytes.truncate(size as usize);
                let region = machine.memory.new_region();
                let pointer = machine.memory.renew(region, size as usize, &bytes, true);
                written.extend((access != Access::Read).then_some((pointer, size)));
                pointer
            }
        });
    }
    if !rest.is_empty() {
        return Err(fault(FaultKind::Arguments));
    }
    let outputs = match machine.run(id, args, steps)? {
        Stop::Exited(code) => return Ok(Outcome::Exited(code)),
        Stop::Returned(outputs) => outputs,
    };
    let mut words = vec![];
    for (output, ty) in outputs.into_iter().zip(&function.outputs) {
        let number: U256 = output.number().map_err(fault)?;
        words.extend((0..ty.limbs() as u32).map(|limb| (number >> (64 * limb)).as_u64()));
    }
    for (pointer, size) in written {
        let bytes = machine.memory.read(pointer, size.into()).map_err(fault)?;
        words.extend(bytes.chunks(8).map(|word| arithmetic::from_bytes(word).as_u64()));
    }
    Ok(Outcome::Returned(words))
}

struct Nothing;

impl Transaction for Nothing {
    fn load(&self, _: Item, _: u64, _: u64) -> Result<Vec<u8>, Absent> {
        Err(Absent::OutOfBound)
    }
}
