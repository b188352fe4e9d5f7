//! The rules for `exec`, `spawn` and `wait`, which take addresses from memory.
//!
//! The objects that hold those addresses serve nothing else, so what is written in them is what these
//! rules have let in. A *table* holds the addresses of texts that a zero byte ends. A *block* holds the
//! four words that `spawn` takes, stored just before it.

use foldhash::HashMap;

use super::access::Span;
use super::pointers::{Pointer, Region, Root};
use super::proving::Gap;
use super::walk::Walk;
use crate::contract::ir::{Body, Operand, Operation, Pure, Statement};
use crate::contract::linear::Linear;
use crate::finding::{Checked, Rule};
use crate::word::{Binary, Width};

pub const EXEC: u64 = 2043;
pub const SPAWN: u64 = 2601;
pub const WAIT: u64 = 2602;

#[derive(Default)]
pub struct Launches {
    /// For each object that holds addresses, whether it is a table.
    holders: HashMap<usize, bool>,
    /// By line: the number of arguments, their table, and for `spawn` its id's address and its pipes.
    words: HashMap<usize, Vec<Operand>>,
}

impl Launches {
    pub fn of(body: &Body) -> Self {
        let mut all = Self::default();
        for block in &body.blocks {
            for (position, Statement { operation, operands, line, .. }) in block.statements.iter().enumerate()
            {
                let words = match operation {
                    Operation::Syscall(syscall) if syscall.number == EXEC => Some(operands[4..].to_vec()),
                    Operation::Syscall(syscall) if syscall.number == SPAWN => {
                        all.block(operands[4], &block.statements[..position])
                    }
                    _ => None,
                };
                if let Some(&[_, Operand::Object { object, offset: 0 }, ..]) = words.as_deref() {
                    all.holders.insert(object, true);
                    all.words.extend(words.map(|words| (*line, words)));
                }
            }
        }
        all
    }

    fn block(&mut self, block: Operand, before: &[Statement]) -> Option<Vec<Operand>> {
        let Operand::Object { object, offset: 0 } = block else { return None };
        self.holders.entry(object).or_insert(false);
        let word = |(store, at): (&Statement, u64)| {
            let is_word = matches!(store.operation, Operation::Store { width: Width::Double, offset: 0 });
            (is_word && store.operands[0] == Operand::Object { object, offset: at })
                .then(|| store.operands[1])
        };
        before.last_chunk::<4>()?.iter().zip([0, 8, 16, 24]).map(word).collect()
    }

    pub fn hold_addresses(&self, pointer: &Pointer) -> bool {
        let holds =
            |region: &Region| matches!(region, Region::Object(object) if self.holders.contains_key(object));
        !self.holders.is_empty() && pointer.regions.iter().any(holds)
    }
}

impl Walk<'_, '_, '_> {
    /// A store to an object that holds addresses.
    pub fn store_address(&mut self, span: &Span, operands: &[Operand]) -> Checked<()> {
        let (Root::Region(Region::Object(object)), Some(8)) =
            (span.pointer.root, span.run.end.above(&span.run.start))
        else {
            return Rule::Pointer.refuse("this is no word of one object that holds addresses");
        };
        if self.launches.holders[&object] {
            if !self.is_entry(span, operands[0]) {
                Rule::SyscallBuffer.breach("this address is not a table's own plus a value shifted by 3")?;
            }
            let first = self.span(operands[1], 0, &Linear::number(1));
            if !self.is_text(&first)? {
                let last = self.last_byte.as_ref().map_or(&first, |(last, _)| last).run.clone();
                let message = "the last byte loaded is not shown to be a zero that ends this text";
                self.miss(Rule::SyscallBuffer.broken(message), || Gap::Overlap([first.run, last]))?;
            }
        }
        self.fill(span, span.run.end.clone(), Rule::Bounds)
    }

    fn is_entry(&self, span: &Span, address: Operand) -> bool {
        let Some((Pure::Offset, &[Operand::Object { offset: 0, .. }, by])) = self.facts.definition(address)
        else {
            return false;
        };
        span.run.start == self.facts.congruent(address)
            && matches!(
                self.facts.definition(by),
                Some((Pure::Binary(Binary::Shl), [_, Operand::Integer(3)]))
            )
    }

    /// Whether `first` lies in a parameter that cannot change, at or before a byte that is 0.
    fn is_text(&mut self, first: &Span) -> Checked<bool> {
        let lent = &self.subject.function.signature.lent;
        let (Root::Region(Region::Parameter(loan)), Some((last, byte))) =
            (first.pointer.root, self.last_byte.clone())
        else {
            return Ok(false);
        };
        Ok(!lent[loan].is_writable()
            && last.pointer.root == first.pointer.root
            && self.facts.is_in_scope(&byte)
            && self.is_shown(&byte.times(-1))
            && self.is_shown(&(&last.run.start - &first.run.start))
            && self.is_covered(first.pointer.root, &first.run)?)
    }

    pub fn launch(&mut self, statement: &Statement, number: u64) -> Checked<()> {
        let operands = &statement.operands;
        if number == WAIT {
            self.integers(&operands[..1])?;
            return self.overwrite(operands[1], 1);
        }
        let Some(words) = self.launches.words.get(&statement.line) else {
            return Rule::SyscallBuffer
                .refuse("the arguments are not in a table, or in a block that was just filled");
        };
        self.integers(operands[..4].iter().chain(&words[..1]))?;
        let table = self.span(words[1], 0, &self.facts.word(words[0]).unwrap_or_default().times(8));
        if !self.is_covered(table.pointer.root, &table.run)? {
            self.fall_short(
                Rule::SyscallBuffer.broken("not every argument is shown to be listed"),
                &table,
                true,
            )?;
        }
        match words[2..] {
            [] => Ok(()),
            [id, Operand::Integer(0)] => self.overwrite(id, 8),
            _ => Rule::SyscallBuffer.breach("the checker does not follow pipes"),
        }
    }

    /// The VM writes these bytes only if all goes well, so they must have been written before.
    fn overwrite(&mut self, address: Operand, bytes: u64) -> Checked<()> {
        let span = self.span(address, 0, &Linear::number(bytes));
        self.state.length = None;
        self.require_writable(&span.pointer)?;
        self.read(&span, Rule::SyscallBuffer)
    }
}
