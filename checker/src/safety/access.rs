//! The rules for reading and writing a range of bytes.

use super::LAST_END;
use super::memory::Run;
use super::pointers::{Pointer, Region, Root};
use super::proving::{Gap, Shortfall};
use super::walk::Walk;
use crate::contract::ir::{Operand, Pure};
use crate::contract::linear::{Atom, Linear};
use crate::contract::types::LoanKind;
use crate::finding::{Checked, Rule};
use crate::word::Width;

/// Bytes, and the pointer through which they are reached.
#[derive(Clone)]
pub struct Span {
    pub pointer: Pointer,
    pub run: Run,
}

impl Walk<'_, '_, '_> {
    /// `bytes` bytes from `offset` past an operand.
    pub fn span(&self, operand: Operand, offset: u64, bytes: &Linear) -> Span {
        // A pointer before its region may have wrapped, so an access that steps back in goes by its base.
        if let Some((Pure::Offset, &[base, Operand::Integer(back)])) = self.facts.definition(operand)
            && (back as i64) < 0
            && (offset as i64) > 0
        {
            return self.span_from(base, offset.wrapping_add(back), bytes);
        }
        self.span_from(operand, offset, bytes)
    }

    fn span_from(&self, operand: Operand, offset: u64, bytes: &Linear) -> Span {
        let pointer = self.subject.pointers.target(operand);
        let root = match pointer.root {
            Root::Merged(value) => Some(self.subject.atom(value)),
            Root::Region(region) => self.start(region),
        };
        let from_root = root.zip(pointer.offset).map(|(root, offset)| Linear::from(root).plus(offset));
        let start = from_root.unwrap_or_else(|| self.facts.congruent(operand)).plus(offset as i64);
        Span { pointer, run: Run { end: &start + bytes, start } }
    }

    /// What a load or a store reaches.
    pub fn accessed(&self, address: Operand, offset: u64, width: Width) -> Checked<Span> {
        // Where a reference is absent, a dead line may still go through it.
        if !self.subject.pointers.is_pointer(address)
            && !self.facts.has(&Linear::number(-1))
            && self.assistant.is_none()
        {
            Rule::Pointer.breach("an integer is used as a pointer")?;
        }
        Ok(self.span(address, offset, &Linear::number(width.bytes())))
    }

    fn start(&self, region: Region) -> Option<Atom> {
        let function = self.subject.function;
        match region {
            Region::Object(object) => Some(Atom::Object(object as u32)),
            Region::Constant(constant) => Some(Atom::Constant(constant as u32)),
            Region::Arena => Some(Atom::Arena),
            Region::Parameter(loan) => Some(
                self.subject.atom(function.body.blocks[0].parameters[function.signature.lent[loan].word]),
            ),
            Region::Nowhere => None,
        }
    }

    /// All the bytes of a region.
    pub fn extent(&self, region: Region) -> Option<Run> {
        let (function, start) = (self.subject.function, Linear::from(self.start(region)?));
        let end = match region {
            Region::Object(object) => {
                start.plus(function.objects[object].end.abs_diff(function.objects[object].start))
            }
            Region::Constant(constant) => {
                start.plus(self.subject.contract.constants[constant].bytes.len() as u64)
            }
            Region::Arena => start.plus(self.subject.contract.arena.end - self.subject.contract.arena.start),
            Region::Parameter(loan) => {
                let word = |position: usize| Operand::Value(function.body.blocks[0].parameters[position]);
                &start + &self.bytes(&function.signature.lent[loan], word)?
            }
            Region::Nowhere => return None,
        };
        Some(Run { start, end })
    }

    /// The region of a root, if nothing is written there at first.
    fn blank_region(&self, root: Root) -> Option<Region> {
        let Root::Region(region) = root else { return None };
        let is_blank = match region {
            Region::Object(_) => true,
            Region::Parameter(loan) => {
                self.subject.function.signature.lent[loan].kind == LoanKind::Destination
            }
            Region::Constant(_) | Region::Arena | Region::Nowhere => false,
        };
        is_blank.then_some(region)
    }

    fn runs(&self, root: Root) -> Vec<Run> {
        let mut runs = self.layout.runs(&self.state.memory, root).to_vec();
        if let (Root::Region(region), None) = (root, self.blank_region(root)) {
            runs.extend(self.extent(region));
        }
        runs
    }

    /// Whether a chain of the root's runs, each shown to start no later than the last one ends, holds `run`.
    /// If so, `run` ends by [`LAST_END`].
    pub fn is_covered(&mut self, root: Root, run: &Run) -> Checked<bool> {
        let mut unused = self.runs(root);
        self.subject.budget.spend(1 + unused.len())?;
        if unused.iter().any(|known| known.contains(run)) || self.facts.has(&Linear::number(-1)) {
            return Ok(true);
        }
        if run.start.is_at_least(&run.end) && self.is_shown(&run.end.times(-1).plus(LAST_END)) {
            return Ok(true);
        }
        let mut reached = vec![run.start.clone()];
        while let Some(at) = reached.pop() {
            for position in (0..unused.len()).rev() {
                self.subject.budget.spend(4)?;
                if self.is_shown(&(&at - &unused[position].start)) {
                    let end = unused.remove(position).end;
                    if self.is_shown(&(&end - &run.end)) {
                        return Ok(true);
                    }
                    reached.push(end);
                }
            }
        }
        Ok(false)
    }

    fn is_inside(&mut self, root: Root, run: &Run) -> bool {
        self.blank_region(root).and_then(|region| self.extent(region)).is_some_and(|extent| {
            extent.contains(run)
                || self.is_shown(&(&run.start - &extent.start)) && self.is_shown(&(&extent.end - &run.end))
        })
    }

    /// `rule` is the one that is broken if the bytes lie outside their region.
    pub fn read(&mut self, span: &Span, rule: Rule) -> Checked<()> {
        let Span { pointer, run } = span;
        self.require_plain(pointer)?;
        if self.is_covered(pointer.root, run)? {
            return Ok(());
        }
        if !self.is_inside(pointer.root, run) {
            return self.outside(span, rule);
        }
        let what = format!("the bytes from `{}` to `{}`", run.start, run.end);
        let finding = match self.layout.usurper(&self.state.memory, pointer.root) {
            Some(other) => Rule::SharedStorage
                .broken(format!("{what} are read after {} has taken their storage", self.name(other))),
            None => Rule::Unwritten.broken(format!("{what} are read, and are not shown to be written")),
        };
        self.fall_short(finding, span, true)
    }

    /// Of the span, which must fit its region, the bytes up to `written` are sure to be written.
    pub fn write(&mut self, span: &Span, written: Linear, rule: Rule) -> Checked<()> {
        self.require_plain(&span.pointer)?;
        self.fill(span, written, rule)
    }

    fn require_plain(&self, pointer: &Pointer) -> Checked<()> {
        self.subject.budget.spend(pointer.regions.len() - 1)?;
        if self.launches.hold_addresses(pointer) {
            return Rule::Pointer
                .breach("an object that holds addresses for the VM is used for something else");
        }
        Ok(())
    }

    pub fn fill(&mut self, span: &Span, written: Linear, rule: Rule) -> Checked<()> {
        let Span { pointer, run } = span;
        self.require_writable(pointer)?;
        self.state.length = None;
        if !self.is_inside(pointer.root, run) {
            if self.is_covered(pointer.root, run)? {
                return Ok(());
            }
            self.outside(span, rule)?;
        }
        let extent = self.blank_region(pointer.root).and_then(|region| self.extent(region));
        let known = self.layout.runs(&self.state.memory, pointer.root);
        self.subject.budget.spend(known.len())?;
        if run.start == run.end || extent.is_none_or(|extent| known.iter().any(|it| it.contains(&extent))) {
            return Ok(());
        }
        let written = Run { start: run.start.clone(), end: written };
        self.layout.add(&mut self.state.memory, pointer, written, self.subject.budget)
    }

    pub fn require_writable(&self, pointer: &Pointer) -> Checked<()> {
        self.subject.budget.spend(pointer.regions.len())?;
        for &region in pointer.regions.iter() {
            let rule = match region {
                Region::Object(_) | Region::Arena | Region::Nowhere => continue,
                Region::Constant(_) => Rule::ReadOnly,
                Region::Parameter(loan) => match self.subject.function.signature.lent[loan].kind {
                    LoanKind::Mutable | LoanKind::Destination => continue,
                    LoanKind::Shared => Rule::ReadOnly,
                    LoanKind::Value | LoanKind::ValueWithLength => Rule::ParameterBorrowing,
                },
            };
            return rule.breach(format!(
                "{} may be written, but is only for reading",
                self.name(Root::Region(region))
            ));
        }
        Ok(())
    }

    fn outside(&mut self, span: &Span, rule: Rule) -> Checked<()> {
        let (Run { start, end }, name) = (&span.run, self.name(span.pointer.root));
        let message = format!("the bytes from `{start}` to `{end}` are not shown to lie in {name}");
        self.fall_short(rule.broken(message), span, false)
    }

    pub fn fall_short(&mut self, finding: crate::Finding, span: &Span, is_inside: bool) -> Checked<()> {
        let Span { pointer, run } = span;
        let blank = pointer.regions.iter().filter_map(|&region| self.blank_region(Root::Region(region)));
        let blank = blank.filter_map(|region| self.start(region)).collect();
        let (merged, limits) = match pointer.root {
            Root::Region(region) => (None, self.extent(region)),
            Root::Merged(value) => {
                (Some(self.subject.atom(value)), self.returned.get(&pointer.root).map(|(run, _)| run.clone()))
            }
        };
        self.miss(finding, || Gap::Bytes(Shortfall { run: run.clone(), is_inside, merged, limits, blank }))
    }

    pub fn name(&self, root: Root) -> String {
        match root {
            Root::Merged(value) => format!("what `{}` points at", self.subject.atom(value)),
            Root::Region(region) => match (region, self.start(region)) {
                (Region::Parameter(_), Some(start)) => format!("the parameter `{start}`"),
                (_, Some(start)) => format!("`{start}`"),
                (_, None) => "any region".to_owned(),
            },
        }
    }
}
