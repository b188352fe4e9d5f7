//! The walk over one function's blocks, with the facts and the memory at each line.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::LAST_END;
use super::access::Span;
use super::facts::{Facts, Mark, Source};
use super::launch::Launches;
use super::memory::{Layout, Memory, Run};
use super::pointers::{Pointer, Pointers, Region, Root};
use super::proving::{Assistant, Gap};
use crate::budget::Budget;
use crate::contract::ir::{Edge, End, Operand, Operation, Pure, Statement, Value};
use crate::contract::linear::{Atom, Linear};
use crate::contract::proof::{Claim, Point, Proofs};
use crate::contract::{Contract, Function};
use crate::finding::{Checked, Finding, Rule};
use crate::word::{Relation, Width};

/// The steps that a line costs, apart from its operands and results.
const LINE_COST: usize = 4;

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub contract: &'a Contract,
    pub function: &'a Function,
    pub pointers: &'a Pointers,
    pub all_pointers: &'a [Pointers],
    pub budget: &'a Budget,
}

/// A test, and how it came out.
type Test<'a> = (Relation, &'a [Operand], bool);

/// What the forward edges into a block have in common.
struct Arrival<'a> {
    state: State,
    test: Option<Test<'a>>,
    /// The most that each parameter can be.
    most: Vec<u64>,
}

#[derive(Clone, Default)]
pub struct State {
    pub memory: Memory,
    /// The address of the length word that was last set, and what it holds.
    pub length: Option<(Linear, Linear)>,
}

pub struct Walk<'a, 'w, 'p> {
    pub subject: Subject<'a>,
    proofs: &'a Proofs,
    pub assistant: Option<&'w mut Assistant<'p>>,
    pub facts: Facts<'a>,
    pub layout: &'w mut Layout,
    pub state: State,
    pub point: Point,
    /// The objects that loads from the transaction take their capacity from.
    length_words: &'w HashSet<Root>,
    pub launches: &'w Launches,
    /// The latest load of one byte, and its result.
    pub last_byte: Option<(Span, Linear)>,
    /// For a pointer that a call has returned: its bytes, and the arguments that hold them unless a constant does.
    pub returned: HashMap<Root, (Run, Vec<Span>)>,
    arrivals: Vec<Option<Arrival<'a>>>,
    /// The memory at the start of each block that dominates the current one.
    open: Vec<Option<Memory>>,
    entered: Vec<bool>,
    /// For each loop head, the places that a pass may take from their owner.
    losses: &'w mut HashMap<usize, BTreeSet<usize>>,
    has_new_losses: bool,
}

impl<'a> Subject<'a> {
    pub fn atom(&self, value: Value) -> Atom {
        Atom::Value(self.function.body.numbers[value.0])
    }

    /// A loop is first taken to keep all that was written before it. If it does not, the walk is repeated.
    /// `addresses` has the address of each line, as far as a refusal is to name it.
    pub fn walk(
        self,
        proofs: &'a Proofs,
        addresses: &[u64],
        mut assistant: Option<&mut Assistant>,
    ) -> Checked<()> {
        let body = &self.function.body;
        let mut layout = Layout::new(&self.function.objects);
        let (mut losses, mut length_words) = (HashMap::default(), HashSet::default());
        let mut children = vec![Vec::new(); body.blocks.len()];
        let mut is_ranked = vec![false; body.blocks.len()];
        for &position in &body.order {
            let block = &body.blocks[position];
            is_ranked[position] = true;
            children[body.dominators[position]].extend((position > 0).then_some(position));
            let heads = block.end.edges().iter().filter(|edge| is_ranked[edge.target]);
            losses.extend(heads.map(|edge| (edge.target, BTreeSet::new())));
            let syscalls = block.statements.iter().filter(|it| matches!(it.operation, Operation::Syscall(_)));
            let words = syscalls.filter_map(|it| Some(self.pointers.get(*it.operands.get(1)?)?.root));
            length_words.extend(words.filter(|root| matches!(root, Root::Region(Region::Object(_)))));
        }
        let launches = &Launches::of(body);
        loop {
            if let Some(assistant) = &mut assistant {
                assistant.restart();
            }
            let mut walk = Walk {
                subject: self,
                proofs,
                assistant: assistant.as_deref_mut(),
                facts: Facts::new(self),
                layout: &mut layout,
                state: State::default(),
                point: Point { line: 0, edge: None },
                length_words: &length_words,
                launches,
                last_byte: None,
                returned: HashMap::default(),
                arrivals: body.blocks.iter().map(|_| None).collect(),
                open: vec![None; body.blocks.len()],
                entered: vec![false; body.blocks.len()],
                losses: &mut losses,
                has_new_losses: false,
            };
            if let Err(finding) = walk.all(&children) {
                // Without a budget nothing is known, so any other complaint would mislead.
                let finding = self.budget.spend(1).err().unwrap_or(finding);
                let line = walk.point.line;
                let finding = finding.on_line(&body.lines[line]).in_function(&self.function.name);
                return Err(Finding { address: addresses.get(line).copied(), ..finding });
            }
            if !walk.has_new_losses {
                return Ok(());
            }
        }
    }
}

impl<'a> Walk<'a, '_, '_> {
    /// Children come in reverse postorder, so a block follows all that lead forward to it.
    fn all(&mut self, children: &[Vec<usize>]) -> Checked<()> {
        self.arrivals[0] = Some(Arrival { state: State::default(), test: None, most: Vec::new() });
        let mut pending: Vec<(usize, Option<Mark>)> = vec![(0, None)];
        while let Some((position, mark)) = pending.pop() {
            if let Some(mark) = mark {
                self.facts.forget_since(mark);
                self.open[position] = None;
                continue;
            }
            pending.push((position, Some(self.facts.mark())));
            pending.extend(children[position].iter().rev().map(|&child| (child, None)));
            self.enter(position)?;
            let block = &self.subject.function.body.blocks[position];
            for statement in &block.statements {
                self.reach(Point { line: statement.line, edge: None })?;
                self.statement(statement)?;
            }
            self.reach(Point { line: block.end_line, edge: None })?;
            self.end(&block.end)?;
        }
        Ok(())
    }

    fn enter(&mut self, position: usize) -> Checked<()> {
        let Subject { function, budget, .. } = self.subject;
        let block = &function.body.blocks[position];
        self.point = Point { line: block.line, edge: None };
        let Some(Arrival { state, test, mut most }) = self.arrivals[position].take() else {
            return Rule::Ssa.refuse("a loop has more than one entry");
        };
        self.state = state;
        if let Some(losses) = self.losses.get(&position) {
            budget.spend(losses.len())?;
            losses.iter().for_each(|&place| self.state.memory.forget(place));
            self.state.length = None;
            most.clear();
            self.facts.define(Atom::Passes(block.number), u64::MAX, Source::Unknown);
        }
        budget.spend(self.state.memory.cost() + LINE_COST * block.parameters.len())?;
        (self.entered[position], self.open[position]) = (true, Some(self.state.memory.clone()));
        for (index, &parameter) in block.parameters.iter().enumerate() {
            let most = most.get(index).copied().unwrap_or(u64::MAX);
            self.facts.define(self.subject.atom(parameter), most, Source::Unknown);
        }
        if let Some((relation, operands, holds)) = test {
            self.facts.assume_test(relation, operands, holds);
        }
        if position == 0 {
            self.receive();
        }
        for (index, claim) in self.claims(position) {
            let is_in_scope = match claim {
                Claim::Holds(sum) => self.facts.is_in_scope(sum),
                Claim::Written { pointer, start, end } => {
                    [&(*pointer).into(), start, end].into_iter().all(|sum| self.facts.is_in_scope(sum))
                }
            };
            match claim {
                _ if position == 0 || !is_in_scope => {
                    let message =
                        format!("`{claim}` speaks of what is not defined on the edges to this block");
                    self.miss(Rule::Invariant.broken(message), || Gap::Claim { block: position, index })?
                }
                Claim::Holds(sum) => self.facts.assume(sum.clone()),
                Claim::Written { pointer, start, end } => {
                    let (pointer, run) =
                        (self.named_pointer(*pointer), Run { start: start.clone(), end: end.clone() });
                    self.facts.assume(end.times(-1).plus(LAST_END));
                    self.layout.add(&mut self.state.memory, &pointer, run, budget)?;
                }
            }
        }
        Ok(())
    }

    /// With their positions. Those that a prover has tried in vain are left out.
    fn claims(&self, block: usize) -> Vec<(usize, &'a Claim)> {
        let all = self.proofs.claims.get(&block).into_iter().flatten().enumerate();
        all.filter(|&(index, _)| self.assistant.as_ref().is_none_or(|it| !it.has_failed(block, index)))
            .collect()
    }

    fn named_operand(&self, atom: Atom) -> Option<Operand> {
        match atom {
            Atom::Object(object) if self.facts.is_in_scope(&atom.into()) => {
                Some(Operand::Object { object: object as usize, offset: 0 })
            }
            Atom::Value(number) => {
                self.subject.function.body.values.get(&number).copied().map(Operand::Value)
            }
            _ => None,
        }
    }

    fn named_pointer(&self, atom: Atom) -> Pointer {
        self.subject.pointers.target(self.named_operand(atom).unwrap_or(Operand::Integer(0)))
    }

    /// Moves to a point, and takes the steps that the contract file gives there.
    fn reach(&mut self, point: Point) -> Checked<()> {
        self.point = point;
        self.subject.budget.spend(LINE_COST)?;
        for step in self.proofs.steps.get(&point).into_iter().flatten() {
            let message = |fact| format!("the proof takes `{fact} >= 0` as a fact, but it is not known here");
            if let Err(fact) = self.facts.apply(step) {
                Rule::Proof.breach(message(fact))?;
            }
        }
        Ok(())
    }

    pub fn is_shown(&mut self, goal: &Linear) -> bool {
        self.facts.knows(goal)
            || self.assistant.as_mut().is_some_and(|it| it.prove(&mut self.facts, goal, self.point))
    }

    /// A refusal, unless a prover is at work and wants to hear of it.
    pub fn miss(&mut self, finding: Finding, gap: impl FnOnce() -> Gap) -> Checked<()> {
        let Some(assistant) = &mut self.assistant else { return finding.raise() };
        assistant.note(gap(), self.point);
        Ok(())
    }

    fn statement(&mut self, statement: &'a Statement) -> Checked<()> {
        let Statement { operation, operands, results, .. } = statement;
        self.subject.budget.spend(operands.len() + LINE_COST * results.len())?;
        let mut source = Source::Unknown;
        let mut loaded = None;
        match *operation {
            Operation::Pure(pure) => {
                match pure {
                    Pure::Compare(_) => self.comparable(operands)?,
                    _ => self.integers(&operands[usize::from(matches!(pure, Pure::Offset))..])?,
                }
                source = Source::Pure(statement);
            }
            Operation::Check { relation, .. } => {
                self.comparable(operands)?;
                self.facts.assume_test(relation, operands, true);
            }
            Operation::Load { width, offset, .. } => {
                let span = self.accessed(operands[0], offset, width)?;
                self.read(&span, Rule::Bounds)?;
                loaded = self
                    .state
                    .length
                    .clone()
                    .filter(|(at, _)| width == Width::Double && *at == span.run.start);
                if width == Width::Byte {
                    self.last_byte = Some((span, self.subject.atom(results[0]).into()));
                }
            }
            Operation::Store { width, offset } => {
                let span = self.accessed(operands[0], offset, width)?;
                if self.launches.hold_addresses(&span.pointer) {
                    return self.store_address(&span, operands);
                }
                self.integers(&operands[1..])?;
                self.write(&span, span.run.end.clone(), Rule::Bounds)?;
                if width == Width::Double && self.length_words.contains(&span.pointer.root) {
                    self.state.length = self.facts.word(operands[1]).map(|word| (span.run.start, word));
                }
            }
            Operation::Call(callee) => return self.call(statement, callee),
            Operation::Syscall(syscall) => return self.syscall(statement, syscall),
        }
        for (position, &result) in results.iter().enumerate() {
            let (atom, most) = (self.subject.atom(result), self.facts.most_of_result(statement, position));
            self.facts.define(atom, most, std::mem::replace(&mut source, Source::Unknown));
            if let Some((_, word)) = &loaded {
                let excess = &Linear::from(atom) - word;
                [excess.times(-1), excess].into_iter().for_each(|side| self.facts.assume(side));
            }
        }
        Ok(())
    }

    pub fn integers<'o>(&self, operands: impl IntoIterator<Item = &'o Operand>) -> Checked<()> {
        if operands.into_iter().any(|&operand| self.subject.pointers.is_pointer(operand)) {
            return Rule::Pointer.breach("a pointer is used as an integer");
        }
        Ok(())
    }

    fn comparable(&self, operands: &[Operand]) -> Checked<()> {
        if operands.iter().all(|&operand| self.subject.pointers.is_pointer(operand)) {
            return Ok(());
        }
        self.integers(operands)
    }

    fn end(&mut self, end: &'a End) -> Checked<()> {
        match end {
            End::Jump(edge) => self.edge(edge, None),
            End::Branch { relation, operands, edges } => {
                self.comparable(operands)?;
                for (side, edge) in edges.iter().enumerate() {
                    let mark = self.facts.mark();
                    self.facts.assume_test(*relation, operands, side == 0);
                    self.reach(Point { edge: Some(side), ..self.point })?;
                    self.edge(edge, Some((*relation, operands, side == 0)))?;
                    self.facts.forget_since(mark);
                }
                Ok(())
            }
            End::Return(words) => self.leave(words),
            End::Exit(_) | End::Unreachable => Ok(()),
        }
    }

    fn edge(&mut self, edge: &Edge, test: Option<Test<'a>>) -> Checked<()> {
        let (budget, target) = (self.subject.budget, edge.target);
        budget.spend(self.state.memory.cost() + edge.arguments.len())?;
        self.establish_claims(edge)?;
        if self.entered[target] {
            let (Some(before), Some(losses)) = (&self.open[target], self.losses.get_mut(&target)) else {
                return Rule::Ssa.refuse("a loop has more than one entry");
            };
            let has_pointers =
                || edge.arguments.iter().any(|&argument| self.subject.pointers.is_pointer(argument));
            if target == 0 && (!self.subject.function.signature.lent.is_empty() || has_pointers()) {
                return Rule::Pointer.refuse("an edge leads back to a first block that takes pointers");
            }
            for place in before.lost_in(&self.state.memory, budget)? {
                self.has_new_losses |= losses.insert(place);
            }
            return Ok(());
        }
        let most = edge.arguments.iter().map(|&argument| self.facts.most_of(argument));
        self.arrivals[target] = Some(match self.arrivals[target].take() {
            None => Arrival { state: self.state.clone(), test, most: most.collect() },
            Some(earlier) => Arrival {
                state: State { memory: earlier.state.memory.meet(&self.state.memory, budget)?, length: None },
                test: None,
                most: most.zip(earlier.most).map(|(own, other)| own.max(other)).collect(),
            },
        });
        Ok(())
    }

    fn establish_claims(&mut self, edge: &Edge) -> Checked<()> {
        let claims = self.claims(edge.target);
        if claims.is_empty() {
            return Ok(());
        }
        let block = &self.subject.function.body.blocks[edge.target];
        let parameters = block.parameters.iter().map(|&parameter| self.subject.atom(parameter));
        let arguments: HashMap<_, _> = parameters.zip(edge.arguments.iter().copied()).collect();
        for (index, claim) in claims {
            self.subject.budget.spend(LINE_COST * LINE_COST)?;
            let before = |sum| self.before_edge(sum, edge, &arguments);
            let holds = match claim {
                Claim::Holds(sum) => before(sum).is_some_and(|goal| self.is_shown(&goal)),
                Claim::Written { pointer, start, end } => {
                    let operand = arguments.get(pointer).copied().or_else(|| self.named_operand(*pointer));
                    let pointer = operand.map(|operand| self.subject.pointers.target(operand));
                    match (pointer, before(start), before(end)) {
                        (Some(pointer), Some(start), Some(end)) => {
                            self.is_covered(pointer.root, &Run { start, end })?
                        }
                        _ => false,
                    }
                }
            };
            if !holds {
                let message = format!("`{claim}` is not shown on the edge to `b{}`", block.number);
                self.miss(Rule::Invariant.broken(message), || Gap::Claim { block: edge.target, index })?;
            }
        }
        Ok(())
    }

    /// What a sum at the start of an edge's target is in terms of the atoms here.
    fn before_edge(&self, sum: &Linear, edge: &Edge, arguments: &HashMap<Atom, Operand>) -> Option<Linear> {
        let passes = Atom::Passes(self.subject.function.body.blocks[edge.target].number);
        let mut is_exact = true;
        let sum = sum.substitute(|atom| {
            let word = match atom {
                _ if atom == passes && self.entered[edge.target] => Some(Linear::from(passes).plus(1)),
                _ if atom == passes => Some(Linear::default()),
                Atom::Is(value, number) => {
                    self.facts.is_variant(*arguments.get(&Atom::Value(value))?, number)
                }
                Atom::Lack(a, b, _) if [a, b].iter().any(|&it| arguments.contains_key(&Atom::Value(it))) => {
                    None
                }
                _ => self.facts.word(*arguments.get(&atom)?),
            };
            is_exact &= word.is_some();
            word
        });
        is_exact.then_some(sum)
    }
}
