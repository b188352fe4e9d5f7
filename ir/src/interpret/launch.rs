//! Starting another script, as one operation and as syscalls.

use super::machine::{Machine, Stop};
use super::memory::Datum;
use super::{FaultKind, arithmetic};
use crate::Failure;
use crate::tx::{self, DEP, EXEC, Launch, SPAWN};

/// The status of a syscall that could not start its script.
const NOT_STARTED: u64 = 1;

/// A result, or else the end of the run.
pub type Launched = Result<u64, Stop>;

impl Machine<'_> {
    pub fn launch(&mut self, kind: Launch, args: &[Datum]) -> Result<Launched, FaultKind> {
        let (index, text) = (args[0].word()?, self.memory.read(args[1], args[2].word()?)?);
        Ok(
            match (
                tx::arguments(text).and_then(|arguments| self.transaction.run_dep(index, &arguments)),
                kind,
            ) {
                (None, _) => Err(Stop::Exited(Failure::Launch.code())),
                (Some(code), Launch::Exec) => Err(Stop::Exited(code)),
                (Some(code), Launch::Spawn) => Ok(code.into()),
            },
        )
    }

    /// The child runs at once, and its exit code serves as its process id.
    pub fn launch_syscall(&mut self, number: u16, args: &[Datum]) -> Result<Launched, FaultKind> {
        let arg = |position: usize| args.get(position).copied().ok_or(FaultKind::Syscall);
        let (count, table) = match number {
            EXEC => (arg(4)?.word()?, arg(5)?),
            SPAWN => (self.word_at(arg(4)?)?, self.pointer_at(arg(4)?.plus(8))?),
            _ => {
                self.memory.write(arg(1)?, 1)?[0] = arg(0)?.word()? as u8;
                return Ok(Ok(0));
            }
        };
        if [arg(1)?.word()?, arg(2)?.word()?, arg(3)?.word()?] != [DEP, 0, 0] {
            return Err(FaultKind::Syscall);
        }
        let argument = |position| self.text_at(self.pointer_at(table.plus(8 * position as i64))?);
        let arguments: Vec<_> = (0..count).map(argument).collect::<Result<_, _>>()?;
        let Some(code) = self.transaction.run_dep(arg(0)?.word()?, &arguments) else {
            return Ok(Ok(NOT_STARTED));
        };
        if number == EXEC {
            return Ok(Err(Stop::Exited(code)));
        }
        let child = self.pointer_at(arg(4)?.plus(16))?;
        self.memory.write(child, 8)?.copy_from_slice(&u64::from(code).to_le_bytes());
        Ok(Ok(0))
    }

    fn word_at(&self, address: Datum) -> Result<u64, FaultKind> {
        Ok(arithmetic::from_bytes(self.memory.read(address, 8)?).as_u64())
    }

    fn pointer_at(&self, address: Datum) -> Result<Datum, FaultKind> {
        self.memory.stored_pointer(self.word_at(address)?)
    }

    fn text_at(&self, start: Datum) -> Result<&[u8], FaultKind> {
        let mut length = 0;
        while self.memory.read(start.plus(length), 1)? != [0] {
            length += 1;
        }
        self.memory.read(start, length as u64)
    }
}
