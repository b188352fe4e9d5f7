//! From the lines of a function's body to its IR.

use foldhash::HashMap;

use super::ir::{Block, Body, Edge, End, Join, Location, Operand, Operation, Pure, Statement, Value};
use super::proof::{Point, Proofs, Step};
use crate::budget::Budget;
use crate::finding::{Checked, Rule};
use crate::register::Register;
use crate::syscall;
use crate::word::{Extension, Relation, Width};

/// The steps that keeping a line costs, and each operand on it.
const LINE_COST: usize = 12;
const OPERAND_COST: usize = 3;

/// How many of each thing the body may name.
#[derive(Clone, Copy)]
pub struct Scope {
    pub objects: usize,
    pub constants: usize,
    pub callees: usize,
}

/// Leaves [`Body::order`] and [`Body::dominators`] empty.
pub fn body(lines: Vec<String>, scope: Scope, budget: &Budget) -> Checked<Body> {
    budget.spend(LINE_COST * lines.len())?;
    let mut parser = Parser {
        scope,
        budget,
        rest: "",
        labels: labels(&lines)?,
        values: HashMap::default(),
        numbers: Vec::new(),
        proofs: Proofs::default(),
        waiting: Vec::new(),
    };
    let mut blocks = Vec::new();
    let mut open = None;
    for (position, line) in lines.iter().enumerate() {
        parser.rest = line;
        blocks
            .extend(parser.line(position, blocks.len(), &mut open).map_err(|finding| finding.on_line(line))?);
    }
    if open.is_some() || blocks.is_empty() {
        return Rule::Format.refuse("the body does not end with the end of a block");
    }
    let Parser { values, numbers, proofs, .. } = parser;
    Ok(Body { lines, numbers, values, blocks, proofs, order: Vec::new(), dominators: Vec::new() })
}

fn is_header(line: &str) -> bool {
    line.ends_with(':')
}

/// The position of each block by its number, so that an edge can lead forward.
fn labels(lines: &[String]) -> Checked<HashMap<u32, usize>> {
    let mut labels = HashMap::default();
    for (position, line) in lines.iter().filter(|line| is_header(line)).enumerate() {
        let Some(label) = numbered(split_word(line).0, 'b') else {
            return Err(Rule::Format.broken("expected a block, such as `b1`").on_line(line));
        };
        if labels.insert(label, position).is_some() {
            return Err(Rule::Ssa.broken(format!("`b{label}` is defined twice")).on_line(line));
        }
    }
    Ok(labels)
}

fn split_word(text: &str) -> (&str, &str) {
    let text = text.trim_ascii_start();
    text.split_at(
        text.bytes().position(|byte| !byte.is_ascii_alphanumeric() && byte != b'_').unwrap_or(text.len()),
    )
}

pub(super) fn numbered(word: &str, prefix: char) -> Option<u32> {
    word.strip_prefix(prefix)?.parse().ok()
}

fn width(bits: &str) -> Option<Width> {
    match bits {
        "8" => Some(Width::Byte),
        "16" => Some(Width::Half),
        "32" => Some(Width::Word),
        "64" => Some(Width::Double),
        _ => None,
    }
}

fn load(name: &str) -> Option<(Width, Extension)> {
    let bits = name.strip_prefix("load")?;
    match bits.strip_suffix('s') {
        Some(bits) => Some((width(bits).filter(|&width| width != Width::Double)?, Extension::Sign)),
        None => Some((width(bits)?, Extension::Zeros)),
    }
}

/// An operation, with the number of its operands and of its results.
fn pure(name: &str) -> Option<(Pure, usize, usize)> {
    match name {
        "offset" => Some((Pure::Offset, 2, 1)),
        "add_carry" => Some((Pure::AddCarry, 3, 2)),
        "sub_borrow" => Some((Pure::SubBorrow, 3, 2)),
        "mul_wide" => Some((Pure::MulWide, 2, 2)),
        _ => (name.parse().map(|op| (Pure::Binary(op), 2, 1)))
            .or_else(|_| name.parse().map(|op| (Pure::Unary(op), 1, 1)))
            .or_else(|_| name.parse().map(|relation| (Pure::Compare(relation), 2, 1)))
            .ok(),
    }
}

pub(super) struct Parser<'a> {
    scope: Scope,
    pub budget: &'a Budget,
    /// What is left of the current line.
    pub rest: &'a str,
    labels: HashMap<u32, usize>,
    values: HashMap<u32, Value>,
    numbers: Vec<u32>,
    proofs: Proofs,
    /// Steps for the next line of the IR proper, with their edges.
    waiting: Vec<(Option<usize>, Step)>,
}

impl<'a> Parser<'a> {
    /// Adds a line to the open block, and gives the block if that ends it.
    fn line(&mut self, line: usize, position: usize, open: &mut Option<Block>) -> Checked<Option<Block>> {
        let mut finished = None;
        match (open.take(), is_header(self.rest)) {
            (None, true) => *open = Some(self.header(line)?),
            (None, false) => return Rule::Format.refuse("this line is in no block"),
            (Some(_), true) => return Rule::Format.refuse("the block before this one has no end"),
            (Some(block), false) if self.proof(position, &block)? => *open = Some(block),
            (Some(mut block), false) => {
                let results = self.results()?;
                let name = self.word();
                for (edge, step) in self.waiting.drain(..) {
                    if edge.is_some() && name != "branch" {
                        return Rule::Format.refuse("only a branch has steps for its edges");
                    }
                    self.proofs.steps.entry(Point { line, edge }).or_default().push(step);
                }
                if results.is_empty()
                    && let Some(end) = self.end(name)?
                {
                    finished = Some(Block { end, end_line: line, ..block });
                } else {
                    block.statements.push(self.statement(line, name, results)?);
                    *open = Some(block);
                }
            }
        }
        if self.rest.is_empty() { Ok(finished) } else { self.expected("the end of the line") }
    }

    /// Reads the line if it is part of a proof, and says whether it is.
    fn proof(&mut self, position: usize, block: &Block) -> Checked<bool> {
        let (word @ ("holds" | "written" | "sum"), rest) = split_word(self.rest) else { return Ok(false) };
        self.rest = rest;
        if word == "sum" {
            let step = self.step()?;
            self.waiting.push(step);
        } else if block.statements.is_empty() {
            let claim = if word == "holds" { self.holds() } else { self.written() }?;
            self.proofs.claims.entry(position).or_default().push(claim);
        } else {
            return Rule::Format.refuse("a claim must come at the start of its block");
        }
        Ok(true)
    }

    fn header(&mut self, line: usize) -> Checked<Block> {
        let number = self.token("a block, such as `b1`", |word| numbered(word, 'b'))?;
        let mut locations = Vec::new();
        let parameters = self.arguments(|parser| {
            let value = parser.value()?;
            if parser.eat('@') {
                locations.push(parser.location()?);
            }
            Ok(value)
        })?;
        let address = if self.eat('@') { Some(self.integer()?) } else { None };
        if locations.len() != address.map_or(0, |_| parameters.len()) {
            return Rule::Format
                .refuse("a block gives its address and every parameter's location, or neither");
        }
        self.require(':')?;
        let join = address.map(|address| Join { address, locations });
        Ok(Block {
            number,
            line,
            parameters,
            join,
            statements: Vec::new(),
            end: End::Unreachable,
            end_line: line,
        })
    }

    fn location(&mut self) -> Checked<Location> {
        if self.eat('[') {
            let offset = self.integer()? as i64;
            self.require(']')?;
            return Ok(Location::Frame(offset));
        }
        self.token("a register that can hold a value", |word| {
            Register::writable()
                .find(|&register| register.name() == word && register != Register::SP)
                .map(Location::Register)
        })
    }

    fn results(&mut self) -> Checked<Vec<Value>> {
        if !self.rest.contains('=') {
            return Ok(Vec::new());
        }
        let results = self.list(Self::value)?;
        self.require('=')?;
        Ok(results)
    }

    fn statement(&mut self, line: usize, name: &str, results: Vec<Value>) -> Checked<Statement> {
        let (operation, operands, gives) = if let Some((width, extension)) = load(name) {
            let (base, offset) = self.address()?;
            (Operation::Load { width, extension, offset }, vec![base], 1)
        } else if let Some(width) = name.strip_prefix("store").and_then(width) {
            let (base, offset) = self.address()?;
            self.require(',')?;
            (Operation::Store { width, offset }, vec![base, self.operand()?], 0)
        } else if name == "call" {
            let callee = self.token("a function, such as `f0`", |word| numbered(word, 'f'))? as usize;
            if callee >= self.scope.callees {
                return Rule::CallCycle
                    .refuse("a function may call only those before it in the contract file");
            }
            (Operation::Call(callee), self.arguments(Self::operand)?, results.len())
        } else if name == "syscall" {
            let (operation, operands) = self.syscall()?;
            (operation, operands, 1)
        } else if name == "check" {
            let (relation, operands) = self.condition()?;
            self.token("`else`", |word| (word == "else").then_some(()))?;
            (Operation::Check { relation, code: self.exit_code()? }, operands.to_vec(), 0)
        } else if let Some((pure, takes, gives)) = pure(name) {
            let operands = self.list(Self::operand)?;
            if operands.len() != takes {
                return Rule::Format
                    .refuse(format!("`{name}` takes {takes} operands, not {}", operands.len()));
            }
            (Operation::Pure(pure), operands, gives)
        } else {
            return Rule::Format.refuse(format!("`{name}` is not an operation"));
        };
        if results.len() != gives {
            return Rule::Format.refuse(format!("`{name}` gives {gives} results, not {}", results.len()));
        }
        Ok(Statement { line, operation, operands, results })
    }

    fn syscall(&mut self) -> Checked<(Operation, Vec<Operand>)> {
        let number = self.integer()?;
        let Some(syscall) = syscall::allowed(number).filter(|_| number != syscall::EXIT) else {
            return Rule::Syscall.refuse(format!("syscall {number} is not allowed here"));
        };
        // The VM reads a register whether or not the line mentions it.
        let operands = self.arguments(Self::operand)?;
        if operands.len() != syscall.arguments {
            return Rule::Syscall.refuse(format!(
                "`{}` takes {} arguments, not {}",
                syscall.name,
                syscall.arguments,
                operands.len()
            ));
        }
        Ok((Operation::Syscall(syscall), operands))
    }

    fn end(&mut self, name: &str) -> Checked<Option<End>> {
        Ok(Some(match name {
            "jump" => End::Jump(self.edge()?),
            "branch" => {
                let (relation, operands) = self.condition()?;
                self.require(',')?;
                let first = self.edge()?;
                self.require(',')?;
                End::Branch { relation, operands, edges: [first, self.edge()?] }
            }
            "return" if self.rest.is_empty() => End::Return(Vec::new()),
            "return" => End::Return(self.list(Self::operand)?),
            "exit" => End::Exit(self.exit_code()?),
            "unreachable" => End::Unreachable,
            _ => return Ok(None),
        }))
    }

    fn edge(&mut self) -> Checked<Edge> {
        let label = self.token("a block, such as `b1`", |word| numbered(word, 'b'))?;
        let Some(&target) = self.labels.get(&label) else {
            return Rule::Ssa.refuse(format!("`b{label}` is not defined"));
        };
        Ok(Edge { target, arguments: self.arguments(Self::operand)? })
    }

    fn condition(&mut self) -> Checked<(Relation, [Operand; 2])> {
        let relation = self.token("a relation", |word| word.parse().ok())?;
        let first = self.operand()?;
        self.require(',')?;
        Ok((relation, [first, self.operand()?]))
    }

    /// The VM cuts a code to a byte, so one that it would change is refused.
    fn exit_code(&mut self) -> Checked<i8> {
        self.token("an exit code from 0 to 127", |word| word.parse().ok())
    }

    fn address(&mut self) -> Checked<(Operand, u64)> {
        let base = self.operand()?;
        Ok((base, if matches!(base, Operand::Value(_)) { self.offset()? } else { 0 }))
    }

    fn operand(&mut self) -> Checked<Operand> {
        match self.rest.trim_ascii_start().as_bytes().first() {
            Some(b'v') => self.value().map(Operand::Value),
            Some(b's') => {
                let object = self.position('s', self.scope.objects, "one of the function's objects")?;
                Ok(Operand::Object { object, offset: self.offset()? })
            }
            Some(b'c') => {
                let constant = self.position('c', self.scope.constants, "one of the file's constants")?;
                Ok(Operand::Constant { constant, offset: self.offset()? })
            }
            Some(b'a') => {
                self.token("an operand", |word| (word == "arena").then_some(()))?;
                Ok(Operand::Arena { offset: self.offset()? })
            }
            _ => self.integer().map(Operand::Integer),
        }
    }

    fn position(&mut self, prefix: char, count: usize, what: &str) -> Checked<usize> {
        self.token(what, |word| Some(numbered(word, prefix)? as usize).filter(|&position| position < count))
    }

    fn offset(&mut self) -> Checked<u64> {
        match self.rest.as_bytes().first() {
            Some(b'-') => self.integer(),
            Some(b'+') => self.require('+').and_then(|()| self.magnitude()),
            _ => Ok(0),
        }
    }

    fn integer(&mut self) -> Checked<u64> {
        if !self.eat('-') {
            return self.magnitude();
        }
        let negative = 0i64.checked_sub_unsigned(self.magnitude()?);
        negative
            .map(|value| value as u64)
            .ok_or_else(|| Rule::Format.broken("a number does not fit in 64 bits"))
    }

    fn magnitude(&mut self) -> Checked<u64> {
        self.token("a number of up to 64 bits", |word| match word.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => word.parse().ok(),
        })
    }

    fn value(&mut self) -> Checked<Value> {
        let number = self.token("a value, such as `v1`", |word| numbered(word, 'v'))?;
        Ok(*self.values.entry(number).or_insert_with(|| {
            self.numbers.push(number);
            Value(self.numbers.len() - 1)
        }))
    }

    /// A list in parentheses, which may be left out when it is empty.
    fn arguments<T>(&mut self, item: impl FnMut(&mut Self) -> Checked<T>) -> Checked<Vec<T>> {
        if !self.eat('(') || self.eat(')') {
            return Ok(Vec::new());
        }
        let items = self.list(item)?;
        self.require(')')?;
        Ok(items)
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Checked<T>) -> Checked<Vec<T>> {
        let mut items = Vec::with_capacity(2);
        while items.is_empty() || self.eat(',') {
            self.budget.spend(OPERAND_COST)?;
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn token<T>(&mut self, what: &str, read: impl FnOnce(&str) -> Option<T>) -> Checked<T> {
        let (word, after) = split_word(self.rest);
        let Some(token) = read(word) else { return self.expected(what) };
        self.rest = after;
        Ok(token)
    }

    pub fn word(&mut self) -> &'a str {
        let word;
        (word, self.rest) = split_word(self.rest);
        word
    }

    pub fn eat(&mut self, mark: char) -> bool {
        self.rest.trim_ascii_start().strip_prefix(mark).map(|after| self.rest = after).is_some()
    }

    pub fn require(&mut self, mark: char) -> Checked<()> {
        if self.eat(mark) { Ok(()) } else { self.expected(&format!("`{mark}`")) }
    }

    fn expected<T>(&self, what: &str) -> Checked<T> {
        match self.rest.trim_ascii_start() {
            "" => Rule::Format.refuse(format!("expected {what}, found nothing")),
            rest => Rule::Format.refuse(format!("expected {what}, found `{rest}`")),
        }
    }
}
