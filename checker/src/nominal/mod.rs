//! Nominal types: equal width is not equal type.
//!
//! Types stand on signatures, objects, constants and the hashes that syscalls load. The IR's words
//! have none, so each is traced to where it came from: through block parameters, and for a pointer
//! through `offset`. A word that is computed has the type of any one of its operands, so that adding
//! 0 changes nothing; a comparison's result and a number have no origin. Wherever a word is stored,
//! passed or returned, each of its origins must have the type of that place, or become it by the
//! conversions that the function lists. Two words that are compared must become one type.
//!
//! Memory needs no tracing, as every store is held to the type that every load then assumes.

mod labels;

use foldhash::HashMap;
use labels::{Carried, Labelling, Labels};

use crate::budget::Budget;
use crate::contract::abi::Signature;
use crate::contract::ir::{End, Operand, Operation, Pure, Statement};
use crate::contract::types::Type;
use crate::contract::{Contract, Function};
use crate::finding::{Checked, Rule};
use crate::report::Passing;
use crate::word::{Binary, Relation};

pub fn check(contract: &Contract, budget: &Budget) -> Checked<()> {
    let mut labelling = Labelling::new(&contract.types, budget)?;
    let [hash, script_hash, since] = ["Hash", "ScriptHash", "Since"].map(|name| labelling.named(name));
    let library = Library { hash: hash?, script_hash: script_hash?, since: since? };
    let mut signatures = Vec::new();
    for function in &contract.functions {
        signatures.push(Words::of(&function.signature, &mut labelling)?);
        let mut flow = Flow {
            contract,
            function,
            signatures: &signatures,
            labelling: &mut labelling,
            library,
            buffers: HashMap::default(),
            origins: vec![Vec::new(); function.body.numbers.len()],
            converted: HashMap::default(),
        };
        flow.trace().and_then(|()| flow.check()).map_err(|finding| finding.in_function(&function.name))?;
    }
    Ok(())
}

/// The types of what syscalls load.
#[derive(Clone, Copy)]
struct Library {
    hash: Labels,
    script_hash: Labels,
    since: Labels,
}

#[derive(Default)]
struct Words {
    arguments: Vec<Carried>,
    results: Vec<Carried>,
}

impl Words {
    fn of(signature: &Signature, labelling: &mut Labelling) -> Checked<Self> {
        let mut words = Self::default();
        let parameters = signature.parameters.iter().map(|parameter| (parameter, false));
        for (passed, is_result) in parameters.chain([(&signature.result, true)]) {
            let pointer =
                Carried::Pointer { target: passed.ty, is_slice: false, reads: !is_result, writes: is_result };
            match passed.passing {
                Passing::Words if is_result => labelling.push_words(passed.ty, &mut words.results)?,
                Passing::Words => labelling.push_words(passed.ty, &mut words.arguments)?,
                Passing::Pointer => words.arguments.push(pointer),
                Passing::PointerLength => words.arguments.extend([pointer, Carried::Data(Labels::PLAIN)]),
            }
        }
        Ok(words)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Word(Labels),
    /// A pointer to somewhere among bytes that have these labels.
    Among(Labels),
    /// A pointer so many bytes into a value of the type.
    Inside(Type, u64),
}

struct Flow<'f, 'a> {
    contract: &'f Contract,
    function: &'f Function,
    /// Of the functions so far, this one last.
    signatures: &'f [Words],
    labelling: &'f mut Labelling<'a>,
    library: Library,
    /// The objects of plain bytes that syscalls load into, which take the type of what is loaded.
    buffers: HashMap<usize, Labels>,
    origins: Vec<Vec<Origin>>,
    /// All that the function's conversions can make of some labels.
    converted: HashMap<Labels, Labels>,
}

impl Flow<'_, '_> {
    /// Fills in `buffers` and `origins`.
    fn trace(&mut self) -> Checked<()> {
        let (function, signatures) = (self.function, self.signatures);
        let body = &function.body;
        for statement in body.blocks.iter().flat_map(|block| &block.statements) {
            if let Some((Operand::Object { object, .. }, loaded)) = self.loaded(statement)
                && self.labelling.whole(function.object_types[object]) == Labels::PLAIN
            {
                let earlier = self.buffers.get(&object).copied().unwrap_or(loaded);
                self.buffers.insert(object, self.labelling.union(vec![earlier, loaded])?);
            }
        }
        for (parameter, &word) in
            body.blocks[0].parameters.iter().zip(&signatures[signatures.len() - 1].arguments)
        {
            self.origins[parameter.0] = vec![self.origin_of(word)];
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            let mut seen = vec![false; body.blocks.len()];
            for &position in &body.order {
                let block = &body.blocks[position];
                seen[position] = true;
                self.labelling.budget.spend(1 + block.statements.len())?;
                block.statements.iter().try_for_each(|statement| self.define(statement))?;
                for edge in block.end.edges() {
                    for (&argument, parameter) in
                        edge.arguments.iter().zip(&body.blocks[edge.target].parameters)
                    {
                        for origin in self.origins(argument)? {
                            // A loop could move a pointer to endlessly many offsets.
                            let origin = self.adrift(origin);
                            let known = &mut self.origins[parameter.0];
                            self.labelling.budget.spend(known.len())?;
                            if !known.contains(&origin) {
                                known.push(origin);
                                changed |= seen[edge.target];
                            }
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn define(&mut self, Statement { operation, operands, results, .. }: &Statement) -> Checked<()> {
        match *operation {
            Operation::Pure(Pure::Compare(_)) => {}
            Operation::Pure(Pure::Offset) if !self.places(operands[0])?.is_empty() => {
                let moved = |origin| match (origin, operands[1]) {
                    (Origin::Inside(ty, at), Operand::Integer(by)) => Origin::Inside(ty, at.wrapping_add(by)),
                    _ => self.adrift(origin),
                };
                self.origins[results[0].0] = self.origins(operands[0])?.into_iter().map(moved).collect();
            }
            Operation::Pure(_) => {
                let mut labels = Vec::new();
                for &operand in operands {
                    labels.extend(self.origins(operand)?.into_iter().map(|origin| self.anywhere(origin)));
                }
                if !labels.is_empty() {
                    let is_free = labels.contains(&Labels::FREE);
                    let labels = if is_free { Labels::FREE } else { self.labelling.union(labels)? };
                    results.iter().for_each(|result| self.origins[result.0] = vec![Origin::Word(labels)]);
                }
            }
            Operation::Load { width, offset, .. } => {
                let places = self.places(operands[0])?.into_iter();
                let loaded =
                    places.map(|place| self.at(place, offset, width.bytes().into()).map(Origin::Word));
                self.origins[results[0].0] = loaded.collect::<Checked<_>>()?;
            }
            Operation::Call(callee) => {
                self.labelling.budget.spend(2 * results.len())?;
                for (result, &word) in results.iter().zip(&self.signatures[callee].results) {
                    self.origins[result.0] = vec![self.origin_of(word)];
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn check(&mut self) -> Checked<()> {
        let (body, signatures) = (&self.function.body, self.signatures);
        for block in &body.blocks {
            for statement in &block.statements {
                self.statement(statement).map_err(|finding| finding.on_line(&body.lines[statement.line]))?;
            }
            let end = match &block.end {
                End::Return(words) => self.pass(words, &signatures[signatures.len() - 1].results),
                End::Branch { relation: Relation::Eq | Relation::Ne, operands, .. } => self.compare(operands),
                _ => Ok(()),
            };
            end.map_err(|finding| finding.on_line(&body.lines[block.end_line]))?;
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Checked<()> {
        let operands = &statement.operands;
        if let Some((buffer, loaded)) = self.loaded(statement) {
            return self
                .places(buffer)?
                .into_iter()
                .try_for_each(|place| self.require(loaded, self.anywhere(place)));
        }
        match statement.operation {
            Operation::Store { width, offset } => {
                self.places(operands[0])?.into_iter().try_for_each(|place| {
                    let wanted = self.at(place, offset, width.bytes().into())?;
                    self.pass(&operands[1..], &[Carried::Data(wanted)])
                })
            }
            Operation::Call(callee) => self.pass(operands, &self.signatures[callee].arguments),
            Operation::Check { relation: Relation::Eq | Relation::Ne, .. }
            | Operation::Pure(Pure::Compare(Relation::Eq | Relation::Ne) | Pure::Binary(Binary::Xor)) => {
                self.compare(operands)
            }
            _ => Ok(()),
        }
    }

    fn pass(&mut self, words: &[Operand], wanted: &[Carried]) -> Checked<()> {
        for (position, (&word, &wanted)) in words.iter().zip(wanted).enumerate() {
            for mut origin in self.origins(word)? {
                let (target, reads, writes) = match wanted {
                    Carried::Data(wanted) => {
                        self.require(self.anywhere(origin), wanted)?;
                        continue;
                    }
                    Carried::Pointer { .. } if matches!(origin, Origin::Word(_)) => continue,
                    Carried::Pointer { target, is_slice, reads, writes } => {
                        // An empty slice may point past its array, at a value of another type.
                        if is_slice && !matches!(words[position + 1], Operand::Integer(1..)) {
                            origin = self.adrift(origin);
                        }
                        (target, reads, writes)
                    }
                };
                for (bytes, wanted) in self.labelling.spans(target).to_vec() {
                    let found = self.at(origin, bytes.start, bytes.end - bytes.start)?;
                    let ways = [reads.then_some((found, wanted)), writes.then_some((wanted, found))];
                    ways.into_iter().flatten().try_for_each(|(from, to)| self.require(from, to))?;
                }
            }
        }
        Ok(())
    }

    fn require(&mut self, from: Labels, to: Labels) -> Checked<()> {
        if from == to || [from, to].contains(&Labels::FREE) {
            return Ok(());
        }
        let reached = self.convert(from)?;
        if self.labelling.overlap(to, reached)? {
            return Ok(());
        }
        let [from, to] = [from, to].map(|labels| self.labelling.show(labels));
        Rule::Nominal
            .breach(format!("{from} passes unchanged as {to}, and the function lists no such conversion"))
    }

    fn compare(&mut self, operands: &[Operand]) -> Checked<()> {
        for a in self.origins(operands[0])? {
            for b in self.origins(operands[1])? {
                let (Origin::Word(a), Origin::Word(b)) = (a, b) else { continue };
                if a == b || [a, b].contains(&Labels::FREE) {
                    continue;
                }
                let reached = (self.convert(a)?, self.convert(b)?);
                if !self.labelling.overlap(reached.0, reached.1)? {
                    let [a, b] = [a, b].map(|labels| self.labelling.show(labels));
                    Rule::Nominal.breach(format!(
                        "{a} is compared with {b}, and the function lists no conversion to one type"
                    ))?;
                }
            }
        }
        Ok(())
    }

    /// Conversions chain, since a copy that lay between two of them may have been removed.
    fn convert(&mut self, from: Labels) -> Checked<Labels> {
        if let Some(&known) = self.converted.get(&from) {
            return Ok(known);
        }
        let (mut reached, mut before) = (from, None);
        while before.replace(reached) != Some(reached) {
            for &(_, [from, to]) in &self.function.conversions {
                if self.labelling.overlap(self.labelling.whole(from), reached)? {
                    reached = self.labelling.union(vec![reached, self.labelling.whole(to)])?;
                }
            }
        }
        self.converted.insert(from, reached);
        Ok(reached)
    }

    /// For a syscall that loads bytes, its buffer and their type.
    fn loaded(&self, Statement { operation, operands, .. }: &Statement) -> Option<(Operand, Labels)> {
        let Operation::Syscall(syscall) = operation else { return None };
        let field = if let Some(&Operand::Integer(field)) = operands.get(5) { Some(field) } else { None };
        let labels = match (syscall.number, field) {
            (2061, _) | (2081, Some(1)) => self.library.hash,
            (2062, _) | (2081, Some(3 | 5)) => self.library.script_hash,
            (2083, Some(1)) => self.library.since,
            (2051..=2104, _) => Labels::PLAIN,
            _ => return None,
        };
        // A probe for the length loads nothing, and names its length word as the buffer.
        (operands[0] != operands[1]).then_some((operands[0], labels))
    }

    fn origins(&self, operand: Operand) -> Checked<Vec<Origin>> {
        let origins = match operand {
            Operand::Value(value) => self.origins[value.0].clone(),
            Operand::Integer(_) => Vec::new(),
            Operand::Arena { .. } => vec![Origin::Among(Labels::FREE)],
            Operand::Object { object, offset } => vec![match self.buffers.get(&object) {
                Some(&loaded) => Origin::Among(loaded),
                None => Origin::Inside(self.function.object_types[object], offset),
            }],
            Operand::Constant { constant, offset } => {
                vec![Origin::Inside(self.contract.constants[constant].ty, offset)]
            }
        };
        self.labelling.budget.spend(1 + origins.len())?;
        Ok(origins)
    }

    /// Where an operand may point. An integer points at no bytes.
    fn places(&self, operand: Operand) -> Checked<Vec<Origin>> {
        Ok(self.origins(operand)?.into_iter().filter(|origin| !matches!(origin, Origin::Word(_))).collect())
    }

    fn origin_of(&self, word: Carried) -> Origin {
        match word {
            Carried::Data(labels) => Origin::Word(labels),
            Carried::Pointer { target, is_slice: true, .. } => Origin::Among(self.labelling.whole(target)),
            Carried::Pointer { target, .. } => Origin::Inside(target, 0),
        }
    }

    /// The labels of `length` bytes that lie `offset` past a pointer.
    fn at(&mut self, pointer: Origin, offset: u64, length: u64) -> Checked<Labels> {
        self.labelling.budget.spend(1)?;
        let Origin::Inside(ty, at) = pointer else { return Ok(self.anywhere(pointer)) };
        let start = at.wrapping_add(offset);
        self.labelling.within(ty, start..start.saturating_add(length))
    }

    /// The origin without its offset.
    fn adrift(&self, origin: Origin) -> Origin {
        if let Origin::Inside(..) = origin { Origin::Among(self.anywhere(origin)) } else { origin }
    }

    fn anywhere(&self, origin: Origin) -> Labels {
        match origin {
            Origin::Word(labels) | Origin::Among(labels) => labels,
            Origin::Inside(ty, _) => self.labelling.whole(ty),
        }
    }
}
