//! Matching one function's IR, line by line, with what its code does.

use std::fmt::Display;

use super::frame::{Frame, Owner};
use super::run::{Event, Path, Runner};
use super::values::Values;
use crate::contract::abi::Place;
use crate::contract::ir::{Block, Edge, End, Join, Location, Operand, Operation, Statement};
use crate::contract::types::Word;
use crate::contract::{Contract, Function};
use crate::finding::{Checked, Rule};
use crate::instruction::extend;
use crate::machine::{Machine, STATE_COST, State, Summary, Target};
use crate::register::Register;
use crate::sweep::Sweep;
use crate::syscall::{self, Syscall};
use crate::term::{Atom, Term, Terms};
use crate::word::{Binary, Extension, Relation, Width};

pub fn function(
    machine: &mut Machine,
    contract: &Contract,
    function: &Function,
    has_caller: bool,
) -> Checked<Vec<u64>> {
    machine.terms = Terms::new();
    let mut summary = Summary::new(function.address);
    if has_caller {
        summary.caller_bytes = function.signature.stack_bytes();
    }
    let blocks = function.body.blocks.len();
    let mut ranks = vec![0; blocks];
    for (rank, &block) in function.body.order.iter().enumerate() {
        ranks[block] = rank as u64;
    }
    let mut walk = Walk {
        contract,
        function,
        runner: Runner { machine, frame: Frame::new(function, contract), summary },
        values: Values::new(contract, function),
        joins: vec![None; blocks],
        idle_edges: vec![None; blocks],
        ranks,
        changed: Sweep::default(),
        pending: Vec::new(),
        addresses: vec![function.address; function.body.lines.len()],
    };
    walk.all(has_caller)?;

    let Runner { machine, summary, .. } = walk.runner;
    if let Some(object) = walk.values.lowest_object
        && function.objects[object].start.unsigned_abs() > summary.frame
    {
        Rule::Object
            .breach(format!("`s{object}` lies below the frame, which has {} bytes", summary.frame))?;
    }
    machine.finish(summary).map(|_| walk.addresses)
}

struct Walk<'c, 'm, 'a> {
    contract: &'c Contract,
    function: &'c Function,
    runner: Runner<'m, 'a>,
    values: Values<'c>,
    /// What holds at each join that has been reached.
    joins: Vec<Option<Box<Path>>>,
    /// For each join, the join that it reaches without running an instruction. These form no cycle.
    idle_edges: Vec<Option<usize>>,
    /// Each block's position in reverse postorder.
    ranks: Vec<u64>,
    changed: Sweep,
    /// Blocks with one edge, to walk before the next join.
    pending: Vec<(usize, Path)>,
    addresses: Vec<u64>,
}

/// Whether a path goes on after a line.
#[derive(PartialEq, Eq)]
enum Flow {
    Continues,
    Stops,
}

impl Walk<'_, '_, '_> {
    fn all(&mut self, has_caller: bool) -> Checked<()> {
        let body = &self.function.body;
        self.enter(has_caller)
            .map_err(|finding| finding.at(self.function.address).on_line(&body.lines[0]))?;
        loop {
            while let Some((block, path)) = self.pending.pop() {
                self.block(&body.blocks[block], path)?;
            }
            let Some(rank) = self.changed.take() else { return Ok(()) };
            let block = body.order[rank as usize];
            self.pending.extend(self.joins[block].as_deref().map(|path| (block, path.clone())));
        }
    }

    fn enter(&mut self, has_caller: bool) -> Checked<()> {
        let (address, first) = (self.function.address, &self.function.body.blocks[0]);
        let mut state = self.runner.machine.start(has_caller)?;
        let mut arguments = Vec::new();
        for (position, &parameter) in first.parameters.iter().enumerate() {
            // A word in a register keeps its name, so that leaving it there is no clobber.
            let word = match Place::of_word(position) {
                Place::Register(register) => state.get(register),
                Place::Stack(offset) => {
                    let word = self.runner.machine.terms.atom(Atom::Argument(position));
                    self.put(&mut state, Location::Frame(offset), word)?;
                    word
                }
            };
            self.values.set(parameter, word);
            arguments.push(word);
        }
        let mut path = Path {
            state,
            pc: Target::Address(address),
            last: address,
            idle_since: None,
            objects_written: false,
        };
        self.transfer(&mut path, 0, &arguments).map_err(|finding| finding.at(path.last))
    }

    fn block(&mut self, block: &Block, mut path: Path) -> Checked<()> {
        let lines = &self.function.body.lines;
        for statement in &block.statements {
            let flow = self.statement(statement, &mut path);
            self.addresses[statement.line] = path.last;
            if flow.map_err(|finding| finding.at(path.last).on_line(&lines[statement.line]))? == Flow::Stops {
                return Ok(());
            }
        }
        let ended = self.end(&block.end, &mut path);
        self.addresses[block.end_line] = path.last;
        ended.map_err(|finding| finding.at(path.last).on_line(&lines[block.end_line]))
    }

    fn statement(&mut self, statement: &Statement, path: &mut Path) -> Checked<Flow> {
        let Statement { operation, operands, results, .. } = statement;
        let machine = &mut *self.runner.machine;
        machine.budget.spend(1 + operands.len() + results.len())?;
        machine.terms.within_limit()?;
        match *operation {
            Operation::Pure(pure) => self.values.compute(&mut machine.terms, pure, operands, results),
            // Safety shows that no access leaves its object, and so that this line never runs.
            Operation::Load { width, offset, .. } | Operation::Store { width, offset }
                if self.misses_objects(operands[0], offset, width) =>
            {
                return Ok(Flow::Stops);
            }
            Operation::Load { width, extension, offset } => {
                self.load(path, statement, width, extension, offset)?
            }
            Operation::Store { width, offset } => self.store(path, operands, width, offset)?,
            Operation::Syscall(syscall) => self.syscall(path, statement, syscall)?,
            Operation::Call(callee) => return self.call(path, statement, callee),
            Operation::Check { relation, code } => {
                let [holds, fails] = self.fork(path, relation, operands)?;
                if let Some(mut fails) = fails {
                    self.exit(&mut fails, code).map_err(|finding| finding.at(fails.last))?;
                }
                let Some(holds) = holds else { return Ok(Flow::Stops) };
                *path = holds;
            }
        }
        Ok(Flow::Continues)
    }

    fn end(&mut self, end: &End, path: &mut Path) -> Checked<()> {
        self.runner.machine.budget.spend(1 + end.operands().count())?;
        match end {
            End::Jump(edge) => self.edge(path, edge),
            End::Branch { relation, operands, edges } => {
                for (side, edge) in self.fork(path, *relation, operands)?.into_iter().zip(edges) {
                    if let Some(mut side) = side {
                        self.edge(&mut side, edge).map_err(|finding| finding.at(side.last))?;
                    }
                }
                Ok(())
            }
            End::Return(words) => self.leave(path, words),
            End::Exit(code) => self.exit(path, *code),
            End::Unreachable => {
                Rule::Call.refuse("the IR says that the call before this never returns, but it can")
            }
        }
    }

    fn load(
        &mut self,
        path: &mut Path,
        statement: &Statement,
        width: Width,
        extension: Extension,
        offset: u64,
    ) -> Checked<()> {
        let result = statement.results[0];
        let wanted = self.address(statement.operands[0], offset);
        // The code needs no load for what cannot change, and makes none that the machine reports.
        let bits = match self.runner.machine.read_only(wanted, width) {
            Some(bits) => bits,
            None => {
                let event = self.runner.run(path, None, Rule::MemoryAccess)?;
                let Event::Load { address, width: found, extension, to } = event else {
                    return event.unexpected(Rule::MemoryAccess, "loads");
                };
                self.same_access((address, found), (wanted, width))?;
                let Runner { machine, summary, .. } = &mut self.runner;
                let bits = self.values.fresh(&mut machine.terms, result);
                let loaded = extend(&mut machine.terms, width, extension, bits);
                machine.write(&mut path.state, to, loaded, summary)?;
                bits
            }
        };
        self.values.set(result, extend(&mut self.runner.machine.terms, width, extension, bits));
        Ok(())
    }

    fn store(&mut self, path: &mut Path, operands: &[Operand], width: Width, offset: u64) -> Checked<()> {
        let event = self.runner.run(path, None, Rule::MemoryAccess)?;
        let Event::Store { address, width: found, value } = event else {
            return event.unexpected(Rule::MemoryAccess, "stores");
        };
        let wanted = self.address(operands[0], offset);
        self.same_access((address, found), (wanted, width))?;
        self.note_writes(path, &operands[..1]);
        let [found, wanted] = [value, self.term(operands[1])]
            .map(|word| self.runner.machine.terms.zero_extend(width.bits(), word));
        self.same(Rule::MemoryAccess, "the stored value", found, wanted)
    }

    fn syscall(&mut self, path: &mut Path, statement: &Statement, wanted: &Syscall) -> Checked<()> {
        self.ecall(path, wanted.number, Rule::Syscall)?;
        self.same_words(Rule::Syscall, &path.state, &statement.operands)?;
        self.note_writes(path, &statement.operands);
        let result = self.values.fresh(&mut self.runner.machine.terms, statement.results[0]);
        path.state.set(Register::A0, result);
        Ok(())
    }

    fn exit(&mut self, path: &mut Path, code: i8) -> Checked<()> {
        self.ecall(path, syscall::EXIT, Rule::Exit)?;
        let machine = &self.runner.machine;
        let found = match machine.exit_code(&path.state) {
            Some(found) if found == code => return Ok(()),
            Some(found) => found.to_string(),
            None => machine.terms.show(path.state.get(Register::A0)),
        };
        Rule::Exit.breach(format!("the code exits with {found} where the IR exits with {code}"))
    }

    fn ecall(&mut self, path: &mut Path, number: u64, rule: Rule) -> Checked<()> {
        let event = self.runner.run(path, None, rule)?;
        let Event::Ecall = event else {
            return event.unexpected(rule, if number == syscall::EXIT { "exits" } else { "makes a syscall" });
        };
        let found = self.runner.machine.syscall(&path.state)?.number;
        if found != number {
            rule.breach(format!("the code makes syscall {found} where the IR makes {number}"))?;
        }
        Ok(())
    }

    /// A call is any arrival at the callee's first instruction, and goes on wherever `ra` then points.
    /// So a tail call needs no rule of its own.
    fn call(&mut self, path: &mut Path, statement: &Statement, position: usize) -> Checked<Flow> {
        let callee = &self.contract.functions[position];
        let event = self.runner.run(path, Some(callee.address), Rule::Call)?;
        let Event::Arrived = event else {
            return event.unexpected(Rule::Call, &format!("calls `{}`", callee.name));
        };
        self.same_words(Rule::Call, &path.state, &statement.operands)?;
        let (sp, ra) = (self.runner.machine.sp(&path.state)?, path.state.get(Register::RA));
        let callee_top = sp.saturating_add_unsigned(callee.signature.stack_bytes());
        if callee_top > self.runner.summary.caller_bytes as i64 {
            Rule::StackAccess.breach("the callee's words on the stack reach into the caller's frame")?;
        }

        let Runner { machine, summary, frame } = &mut self.runner;
        let returns = machine.call(&mut path.state, position, summary)?;
        if returns {
            (path.pc, path.idle_since) = (machine.target(ra)?, None);
        }
        // The callee may overwrite everything below its top. Before the frame is made, or after it
        // is given up, that includes objects, which must then be of no more use.
        let mut words = statement.operands.iter().zip(&callee.signature.arguments);
        let lends = words.any(|(&operand, &word)| word == Word::Pointer && frame.may_point_inside(operand));
        let keeps = returns && path.pc != Target::Caller && path.objects_written;
        if frame.has_object_below(callee_top) && (lends || keeps) {
            Rule::Object.breach("at this call an object that is in use lies where the callee may write")?;
        }
        if !returns {
            return Ok(Flow::Stops);
        }
        path.objects_written |= lends;
        for (position, &result) in statement.results.iter().enumerate() {
            let word = self.values.fresh(&mut self.runner.machine.terms, result);
            self.put(&mut path.state, location(Place::of_word(position), sp), word)?;
        }
        Ok(Flow::Continues)
    }

    fn leave(&mut self, path: &mut Path, words: &[Operand]) -> Checked<()> {
        let event = self.runner.run(path, None, Rule::Return)?;
        let Event::Returned = event else { return event.unexpected(Rule::Return, "returns") };
        self.runner.machine.leave(&path.state, &mut self.runner.summary)?;
        self.same_words(Rule::Return, &path.state, words)
    }

    /// The paths on which the relation holds and on which it does not. A constant one has only one.
    fn fork(
        &mut self,
        path: &mut Path,
        relation: Relation,
        operands: &[Operand],
    ) -> Checked<[Option<Path>; 2]> {
        let (a, b) = (self.term(operands[0]), self.term(operands[1]));
        let wanted = self.runner.machine.terms.compare(relation, a, b);
        match self.runner.machine.terms.as_constant(wanted) {
            Some(0) => return Ok([None, Some(path.clone())]),
            Some(_) => return Ok([Some(path.clone()), None]),
            None => {}
        }
        let event = self.runner.run(path, None, Rule::Branch)?;
        let Event::Branch { condition, target } = event else {
            return event.unexpected(Rule::Branch, "branches");
        };
        let taken = Path { pc: Target::Address(target), ..path.clone() };
        if condition == self.runner.machine.terms.negate(wanted) {
            return Ok([Some(path.clone()), Some(taken)]);
        }
        self.same(Rule::Branch, "the condition", condition, wanted)?;
        Ok([Some(taken), Some(path.clone())])
    }

    fn edge(&mut self, path: &mut Path, edge: &Edge) -> Checked<()> {
        let arguments: Vec<_> = edge.arguments.iter().map(|&argument| self.term(argument)).collect();
        self.transfer(path, edge.target, &arguments)
    }

    fn transfer(&mut self, path: &mut Path, target: usize, arguments: &[Term]) -> Checked<()> {
        let block = &self.function.body.blocks[target];
        let budget = self.runner.machine.budget;
        let Some(join) = &block.join else {
            budget.spend(STATE_COST)?;
            self.pending.push((target, path.clone()));
            return Ok(());
        };
        self.arrive(path, target, join)?;
        for ((&place, &argument), parameter) in join.locations.iter().zip(arguments).zip(&block.parameters) {
            let what = format_args!("`v{}`", self.function.body.numbers[parameter.0]);
            self.same(Rule::Join, what, read(&path.state, place), argument)?;
        }
        for (&place, &parameter) in join.locations.iter().zip(&block.parameters) {
            let atom = self.values.fresh(&mut self.runner.machine.terms, parameter);
            self.put(&mut path.state, place, atom)?;
        }
        let changed = match &mut self.joins[target] {
            Some(known) => {
                let newly_written = path.objects_written && !known.objects_written;
                known.objects_written |= newly_written;
                known.state.meet(&path.state, budget)? || newly_written
            }
            unvisited => {
                budget.spend(STATE_COST)?;
                *unvisited =
                    Some(Box::new(Path { last: join.address, idle_since: Some(target), ..path.clone() }));
                true
            }
        };
        if changed {
            self.changed.add(self.ranks[target]);
        }
        Ok(())
    }

    fn arrive(&mut self, path: &mut Path, target: usize, join: &Join) -> Checked<()> {
        let mut event = None;
        if let Some(start) = path.idle_since.filter(|_| path.pc == Target::Address(join.address)) {
            // If the IR could go round a loop while the code stood still, any code would match it.
            if self.idles_to(target, start)? {
                event = self.runner.step(path)?;
            } else {
                self.idle_edges[start] = Some(target);
            }
        }
        let event = match event {
            Some(event) => event,
            None => self.runner.run(path, Some(join.address), Rule::Join)?,
        };
        match event {
            Event::Arrived => Ok(()),
            _ => event.unexpected(Rule::Join, &format!("goes to the block at {:#x}", join.address)),
        }
    }

    fn idles_to(&self, from: usize, goal: usize) -> Checked<bool> {
        for join in std::iter::successors(Some(from), |&join| self.idle_edges[join]) {
            self.runner.machine.budget.spend(1)?;
            if join == goal {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether an access is to the frame, and not all to its objects.
    fn misses_objects(&mut self, base: Operand, offset: u64, width: Width) -> bool {
        let address = self.address(base, offset);
        self.runner.machine.terms.as_frame_offset(address).is_some_and(|start| {
            !matches!(
                self.runner.frame.owner(start..start.saturating_add(width.bytes().into())),
                Owner::Objects
            )
        })
    }

    fn note_writes(&self, path: &mut Path, pointers: &[Operand]) {
        path.objects_written |= pointers.iter().any(|&pointer| self.runner.frame.may_point_inside(pointer));
    }

    fn term(&mut self, operand: Operand) -> Term {
        self.values.get(&mut self.runner.machine.terms, operand)
    }

    fn address(&mut self, base: Operand, offset: u64) -> Term {
        let base = self.term(base);
        self.runner.machine.terms.binary_with(Binary::Add, base, offset)
    }

    fn put(&self, state: &mut State, location: Location, word: Term) -> Checked<()> {
        match location {
            Location::Register(register) => state.set(register, word),
            Location::Frame(offset) => match self.runner.frame.owner(offset..offset.saturating_add(8)) {
                Owner::Code => state.stack.store(offset, Width::Double, word, self.runner.machine.budget)?,
                // The IR's stores do not change the state, so it must hold nothing that they can reach.
                Owner::Objects | Owner::Both => {}
            },
        }
        Ok(())
    }

    /// Requires each of `words` in its place under the calling convention.
    fn same_words(&mut self, rule: Rule, state: &State, words: &[Operand]) -> Checked<()> {
        for (position, &word) in words.iter().enumerate() {
            let place = Place::of_word(position);
            let sp = if let Place::Stack(_) = place { self.runner.machine.sp(state)? } else { 0 };
            let wanted = self.term(word);
            self.same(rule, format_args!("the word in {place}"), read(state, location(place, sp)), wanted)?;
        }
        Ok(())
    }

    fn same_access(&self, found: (Term, Width), wanted: (Term, Width)) -> Checked<()> {
        if found.1 != wanted.1 {
            let (found, wanted) = (found.1.bytes(), wanted.1.bytes());
            Rule::MemoryAccess
                .breach(format!("the access has {found} bytes in the code, but {wanted} in the IR"))?;
        }
        self.same(Rule::MemoryAccess, "the address", found.0, wanted.0)
    }

    fn same(&self, rule: Rule, what: impl Display, found: Term, wanted: Term) -> Checked<()> {
        if found == wanted && found != Term::UNKNOWN {
            return Ok(());
        }
        let [found, wanted] = [found, wanted].map(|term| self.runner.machine.terms.show(term));
        rule.breach(format!("{what} is {found} in the code, but {wanted} in the IR"))
    }
}

fn location(place: Place, sp: i64) -> Location {
    match place {
        Place::Register(register) => Location::Register(register),
        Place::Stack(offset) => Location::Frame(sp + offset),
    }
}

fn read(state: &State, location: Location) -> Term {
    match location {
        Location::Register(register) => state.get(register),
        Location::Frame(offset) => state.stack.word(offset),
    }
}
