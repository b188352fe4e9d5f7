//! The rules for calls, returns and syscalls.

use super::LAST_END;
use super::access::Span;
use super::facts::Source;
use super::launch::{EXEC, SPAWN, WAIT};
use super::loads::{Load, is_load};
use super::memory::Run;
use super::pointers::{Region, Root};
use super::proving::Gap;
use super::walk::Walk;
use crate::contract::ir::{Operand, Statement};
use crate::contract::linear::{Atom, Linear};
use crate::contract::types::{Count, Loan, LoanKind, Word};
use crate::finding::{Checked, Rule};
use crate::syscall::Syscall;

/// `vm_version`, `current_cycles`, `process_id` and `close`.
const WITHOUT_MEMORY: [u64; 4] = [2041, 2042, 2603, 2608];

impl Walk<'_, '_, '_> {
    /// How many bytes a loan is for, given the words that it is among.
    pub fn bytes(&self, loan: &Loan, word: impl Fn(usize) -> Operand) -> Option<Linear> {
        let count = match loan.count {
            Count::One => Linear::number(1),
            Count::Length => self.facts.word(word(loan.word + 1))?,
            Count::InVariant { word: tag, number } => self.facts.is_variant(word(tag), number)?,
        };
        // Anything wider than this fits nowhere, and that is all that matters of it.
        Some(count.times(i128::from(loan.width).min(2 * LAST_END)))
    }

    /// The span of each loan. All other words must be integers.
    fn spans(&self, words: &[Operand], kinds: &[Word], loans: &[Loan]) -> Checked<Vec<Span>> {
        self.subject.budget.spend(words.len() + 8 * loans.len())?;
        self.integers(
            words.iter().zip(kinds).filter(|(_, kind)| **kind != Word::Pointer).map(|(word, _)| word),
        )?;
        let span = |loan: &Loan| {
            Some(self.span(words[loan.word], 0, &self.bytes(loan, |position| words[position])?))
        };
        loans
            .iter()
            .map(span)
            .collect::<Option<_>>()
            .ok_or_else(|| Rule::Pointer.broken("a length is a pointer"))
    }

    /// Assumes what every caller has shown.
    pub fn receive(&mut self) {
        for position in 0..self.subject.function.signature.lent.len() {
            if let Some(extent) = self.extent(Region::Parameter(position)) {
                self.accept(&extent);
            }
        }
    }

    fn accept(&mut self, extent: &Run) {
        self.facts.assume(extent.end.times(-1).plus(LAST_END));
        self.assistant.iter_mut().for_each(|assistant| assistant.attempt.extents.push(extent.clone()));
    }

    /// Shows that a span is what its loan says, for another function to rely on.
    fn lend(&mut self, span: &Span, loan: &Loan) -> Checked<()> {
        let rule = match (loan.kind, loan.count) {
            (LoanKind::Destination, _) => Rule::Destination,
            (LoanKind::Value, _) => Rule::LengthElision,
            (LoanKind::ValueWithLength, _) | (_, Count::Length) => Rule::LengthWord,
            _ => Rule::Bounds,
        };
        // An empty span lies anywhere, but its address must not have wrapped.
        if !self.is_shown(&span.run.start) {
            return self.fall_short(rule.broken("a pointer lies before its region"), span, false);
        }
        match loan.kind {
            LoanKind::Destination => self.write(span, span.run.end.clone(), rule),
            LoanKind::Mutable => self.require_writable(&span.pointer).and_then(|()| self.read(span, rule)),
            _ => self.read(span, rule),
        }
    }

    pub fn call(&mut self, statement: &Statement, callee: usize) -> Checked<()> {
        let Statement { operands, results, .. } = statement;
        let signature = &self.subject.contract.functions[callee].signature;
        let spans = self.spans(operands, &signature.arguments, &signature.lent)?;
        // The destination comes last, so no argument counts as written because of it.
        for (position, (span, loan)) in spans.iter().zip(&signature.lent).enumerate() {
            if loan.kind == LoanKind::ValueWithLength
                && !matches!(operands[loan.word + 1], Operand::Integer(length) if length == loan.width)
            {
                Rule::LengthWord.breach(format!("a length word is not its type's width, {}", loan.width))?;
            }
            self.subject.budget.spend(position)?;
            for earlier in spans.iter().zip(&signature.lent).take(position) {
                self.keep_apart([earlier, (span, loan)])?;
            }
            self.lend(span, loan)?;
        }
        self.state.length = None;

        for &result in results {
            self.facts.define(self.subject.atom(result), u64::MAX, Source::Unknown);
        }
        let results: Vec<_> = results.iter().copied().map(Operand::Value).collect();
        let returned = self.spans(&results, &signature.results, &signature.returned)?;
        let origins = &self.subject.all_pointers[callee].returned;
        for (Span { pointer, run }, regions) in returned.into_iter().zip(origins) {
            let mut sources = Vec::new();
            for &region in regions {
                let Region::Parameter(lent) = region else { continue };
                sources.extend_from_slice(self.sources_of(&spans[lent]));
                self.subject.budget.spend(8 * sources.len())?;
            }
            self.returned.insert(pointer.root, (run.clone(), sources));
            self.accept(&run);
            self.layout.add(&mut self.state.memory, &pointer, run, self.subject.budget)?;
        }
        Ok(())
    }

    /// Spans that hold all the bytes of this one that can be written.
    fn sources_of<'s>(&'s self, span: &'s Span) -> &'s [Span] {
        self.returned.get(&span.pointer.root).map_or(std::slice::from_ref(span), |(_, sources)| sources)
    }

    fn keep_apart(&mut self, [(a, first), (b, second)]: [(&Span, &Loan); 2]) -> Checked<()> {
        if !(first.is_writable() || second.is_writable()) || first.width == 0 || second.width == 0 {
            return Ok(());
        }
        let is_value = |loan: &Loan| matches!(loan.kind, LoanKind::Value | LoanKind::ValueWithLength);
        let (rule, what) = match second.kind {
            LoanKind::Destination => (Rule::ResultForwarding, "the destination"),
            _ if is_value(first) || is_value(second) => (Rule::ParameterBorrowing, "a writable argument"),
            _ => (Rule::Overlap, "a writable argument"),
        };
        if self.are_apart(a, b)? {
            return Ok(());
        }
        let (these, those) = (self.sources_of(a).to_vec(), self.sources_of(b).to_vec());
        for (this, that) in these.iter().flat_map(|this| those.iter().map(move |that| (this, that))) {
            if !self.are_apart(this, that)? {
                let message =
                    format!("{what} may overlap another argument in {}", self.name(this.pointer.root));
                return self.miss(rule.broken(message), || Gap::Overlap([a.run.clone(), b.run.clone()]));
            }
        }
        Ok(())
    }

    fn are_apart(&mut self, a: &Span, b: &Span) -> Checked<bool> {
        let mut may_meet = false;
        for &own in a.pointer.regions.iter() {
            self.subject.budget.spend(4 + b.pointer.regions.len())?;
            for &other in b.pointer.regions.iter() {
                may_meet |= own == other && !matches!(own, Region::Arena | Region::Nowhere);
                if let (Region::Object(own), Region::Object(other)) = (own, other)
                    && self.layout.share_storage(own, other)
                {
                    Rule::SharedStorage
                        .breach(format!("`s{own}` and `s{other}` share storage, and are in use at once"))?;
                }
            }
        }
        Ok(!may_meet
            || [(a, b), (b, a), (a, a), (b, b)]
                .iter()
                .any(|(x, y)| self.is_shown(&(&y.run.start - &x.run.end))))
    }

    pub fn leave(&mut self, words: &[Operand]) -> Checked<()> {
        let signature = &self.subject.function.signature;
        for (span, loan) in
            self.spans(words, &signature.results, &signature.returned)?.iter().zip(&signature.returned)
        {
            if let Some(&region @ Region::Object(_)) = span.pointer.regions.first() {
                let name = self.name(Root::Region(region));
                Rule::DeadFrame
                    .breach(format!("the result may point into {name}, which ends with the call"))?;
            }
            self.lend(span, loan)?;
        }
        let Some(loan) =
            signature.lent.last().filter(|loan| loan.kind == LoanKind::Destination && loan.width > 0)
        else {
            return Ok(());
        };
        let destination = Operand::Value(self.subject.function.body.blocks[0].parameters[loan.word]);
        let span = self.span(destination, 0, &Linear::number(loan.width));
        if self.is_covered(span.pointer.root, &span.run)? {
            return Ok(());
        }
        let message = format!("not all {} bytes of the result are shown to be written", loan.width);
        self.fall_short(Rule::Destination.broken(message), &span, true)
    }

    pub fn syscall(&mut self, statement: &Statement, syscall: &Syscall) -> Checked<()> {
        let (operands, result) = (&statement.operands, statement.results[0]);
        let status = self.subject.function.body.numbers[result.0];
        let is_launch = [EXEC, SPAWN, WAIT].contains(&syscall.number);
        if is_launch || WITHOUT_MEMORY.contains(&syscall.number) {
            self.facts.define(Atom::Value(status), u64::MAX, Source::Unknown);
            return if is_launch { self.launch(statement, syscall.number) } else { self.integers(operands) };
        }
        let unknown = || {
            Rule::SyscallBuffer
                .broken(format!("the checker does not know what `{}` does to memory", syscall.name))
        };
        if !is_load(syscall.number) {
            return Err(unknown());
        }
        self.subject.budget.spend(32)?;
        self.integers(&operands[2..])?;
        let word = self.span(operands[1], 0, &Linear::number(8));
        let Some((_, capacity)) = self.state.length.take().filter(|(at, _)| *at == word.run.start) else {
            return Rule::SyscallBuffer
                .refuse("the length word is not in an object, or not the last thing written");
        };
        let capacity = self.facts.settled(capacity);
        // That store has shown that the word may be read and written.
        let buffer = self.span(operands[0], 0, &capacity);
        if capacity != Linear::default() {
            if !self.are_apart(&buffer, &word)? {
                Rule::SyscallBuffer.breach("the buffer may overlap the length word")?;
            }
            self.write(&buffer, &buffer.run.start + &Atom::Filled(status).into(), Rule::SyscallBuffer)?;
        }
        let words = operands[2..].iter().filter_map(|&operand| self.facts.word(operand)).collect();
        let load = Load::new(syscall.number, status, capacity, words).ok_or_else(unknown)?;
        self.facts.define(Atom::Value(status), load.most_status(), Source::Load(self.facts.loads.len()));
        self.facts.loads.push(load);
        self.state.length = Some((word.run.start, Atom::Size(status).into()));
        Ok(())
    }
}
