//! Runs the IR of a contract file that has passed, as `docs/contract-file.md` defines it. It shares nothing
//! with the checker.
//!
//! Each object has bytes of its own, and each pointer knows its object. So it sees any access that is out
//! of bounds, unwritten, read-only or dead, and objects that spoil each other show as a different exit.

use std::ops::Range;

use cellc_ir::tx::{Item, Transaction};
use cellc_ir::{Binary, Relation, Unary};
use cellc_runner::{Fault, Group};
use serde_json::Value;

const STACK_TOP: u64 = 0x3f_fff0;
const UNWRITTEN: u16 = 0x100;

#[derive(Debug, PartialEq, Eq)]
pub enum Ending {
    Exit(i8),
    /// A syscall's arguments stop the VM.
    VmError,
    Misuse(&'static str),
    /// It has run out of steps, or made a syscall that is not a load.
    Undecided,
}

impl Ending {
    pub fn is(&self, by_vm: &Result<i8, Fault>) -> bool {
        match by_vm {
            Ok(code) => *self == Self::Exit(*code),
            Err(fault) => *self == Self::VmError && matches!(fault, Fault::Vm(_)),
        }
    }
}

#[derive(Clone, Copy)]
enum Operand {
    Value(usize, u64),
    Number(u64),
    Object(usize, u64),
    /// The arena is the first, and the constants follow.
    Static(usize, u64),
}

#[derive(Clone, Copy)]
enum Operation {
    Binary(Binary),
    Unary(Unary),
    Compare(Relation),
    Offset,
    AddCarry,
    SubBorrow,
    MulWide,
    Load {
        bytes: usize,
        signed: bool,
    },
    Store {
        bytes: usize,
    },
    Call(usize),
    Syscall,
    Check(Relation),
    Jump,
    Branch(Relation),
    Return,
    Exit,
    Unreachable,
    /// A block's heading, whose results are its parameters.
    Block(usize),
    Unknown,
}

struct Line {
    operation: Operation,
    results: Vec<usize>,
    operands: Vec<Operand>,
    /// The line of each target, and its arguments.
    edges: Vec<(usize, Vec<Operand>)>,
}

struct Function {
    /// The offset and the width of each.
    objects: Vec<(i64, usize)>,
    lines: Vec<Line>,
    values: usize,
}

pub struct Program {
    arena: (u64, usize),
    constants: Vec<(u64, Vec<u8>)>,
    functions: Vec<Function>,
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn width(ty: &str, types: &Value) -> usize {
    let record =
        |holder: &Value| list(&holder["fields"]).map(|field| width(text(&field["type"]), types)).sum();
    match (ty, &types[ty]) {
        ("" | "!", _) => 0,
        ("bool", _) => 1,
        (_, definition) if definition["kind"] == "struct" => record(definition),
        (_, Value::Object(definition)) => 4 + list(&definition["variants"]).map(record).max().unwrap_or(0),
        _ if ty.starts_with('[') => {
            let (element, length) = ty[1..ty.len() - 1].rsplit_once("; ").unwrap();
            width(element, types) * length.parse::<usize>().unwrap()
        }
        _ if ty.starts_with('(') => {
            let mut depth = 0;
            let parts = ty[1..ty.len() - 1].split(|c| {
                depth += i32::from("([<".contains(c)) - i32::from(")]>".contains(c));
                c == ',' && depth == 0
            });
            parts.map(|part| width(part.trim(), types)).sum()
        }
        _ => ty[1..].parse::<usize>().unwrap() / 8,
    }
}

fn number(text: &str) -> u64 {
    let digits = text.trim_start_matches(['+', '-']);
    let magnitude =
        digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
    if text.starts_with('-') { magnitude.unwrap().wrapping_neg() } else { magnitude.unwrap() }
}

fn operand(word: &str) -> Operand {
    if !word.starts_with(char::is_alphabetic) {
        return Operand::Number(number(word));
    }
    let (name, offset) = word.find(['+', '-']).map_or((word, 0), |at| (&word[..at], number(&word[at..])));
    match name.split_at(1) {
        ("v", position) => Operand::Value(number(position) as usize, offset),
        ("s", position) => Operand::Object(number(position) as usize, offset),
        ("c", position) => Operand::Static(1 + number(position) as usize, offset),
        _ => Operand::Static(0, offset),
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', ',', '(', ')', ':']).filter(|word| !word.is_empty() && *word != "else")
}

fn operation<'t>(words: &mut impl Iterator<Item = &'t str>) -> Operation {
    let name = words.next().unwrap();
    let bytes = || name.trim_matches(char::is_alphabetic).parse::<usize>().unwrap() / 8;
    match name {
        "offset" => Operation::Offset,
        "add_carry" => Operation::AddCarry,
        "sub_borrow" => Operation::SubBorrow,
        "mul_wide" => Operation::MulWide,
        "call" => Operation::Call(number(&words.next().unwrap()[1..]) as usize),
        "syscall" => Operation::Syscall,
        "check" => Operation::Check(words.next().unwrap().parse().unwrap()),
        "jump" => Operation::Jump,
        "branch" => Operation::Branch(words.next().unwrap().parse().unwrap()),
        "return" => Operation::Return,
        "exit" => Operation::Exit,
        "unreachable" => Operation::Unreachable,
        _ if name.starts_with("load") => Operation::Load { bytes: bytes(), signed: name.ends_with('s') },
        _ if name.starts_with("store") => Operation::Store { bytes: bytes() },
        _ if name.starts_with('b')
            && let Ok(block) = name[1..].parse() =>
        {
            Operation::Block(block)
        }
        _ => (name.parse().map(Operation::Binary))
            .or_else(|_| name.parse().map(Operation::Unary))
            .or_else(|_| name.parse().map(Operation::Compare))
            .unwrap_or(Operation::Unknown),
    }
}

/// Its edges still name their targets by number.
fn line(text: &str) -> Line {
    let (results, rest) = text.split_once('=').unwrap_or((if text.ends_with(':') { text } else { "" }, text));
    let results = words(results).filter_map(|word| word.strip_prefix('v')?.parse().ok()).collect();
    let mut words = words(rest);
    let mut line = Line { operation: operation(&mut words), results, operands: vec![], edges: vec![] };
    for word in words.filter(|_| !matches!(line.operation, Operation::Block(_) | Operation::Unknown)) {
        match (word.strip_prefix('b'), line.edges.last_mut()) {
            (Some(block), _) => line.edges.push((number(block) as usize, vec![])),
            (None, Some((_, arguments))) => arguments.push(operand(word)),
            (None, None) => line.operands.push(operand(word)),
        }
    }
    line
}

impl Function {
    fn read(function: &Value, types: &Value) -> Self {
        let is_proof =
            |line: &str| ["holds", "written", "sum"].iter().any(|word| line.trim().starts_with(word));
        let mut lines: Vec<_> =
            list(&function["body"]).map(text).filter(|text| !is_proof(text)).map(line).collect();
        let heading = |(at, line): (usize, &Line)| match line.operation {
            Operation::Block(block) => Some((block, at)),
            _ => None,
        };
        let headings: std::collections::HashMap<_, _> =
            lines.iter().enumerate().filter_map(heading).collect();
        lines.iter_mut().flat_map(|line| &mut line.edges).for_each(|(target, _)| *target = headings[target]);
        let object =
            |object: &Value| (object["offset"].as_i64().unwrap(), width(text(&object["type"]), types));
        let values = lines.iter().flat_map(|line| &line.results).max().map_or(0, |last| last + 1);
        Self { objects: list(&function["objects"]).map(object).collect(), lines, values }
    }
}

impl Program {
    pub fn read(contract: &Value) -> Self {
        let address = |holder: &Value| holder["address"].as_u64().unwrap_or(0);
        let constant = |constant| {
            (address(constant), hex::decode(text(&constant["bytes"]).trim_start_matches("0x")).unwrap())
        };
        Self {
            arena: (address(&contract["arena"]), contract["arena"]["bytes"].as_u64().unwrap_or(0) as usize),
            constants: list(&contract["constants"]).map(constant).collect(),
            functions: list(&contract["functions"])
                .map(|it| Function::read(it, &contract["types"]))
                .collect(),
        }
    }

    /// Also gives the number of lines that ran.
    pub fn run(&self, group: &Group, most_steps: u64) -> (Ending, u64) {
        let mut run = Run { program: self, group, regions: vec![], made: 0, steps: 0, most_steps };
        run.add(self.arena.0, vec![0; self.arena.1], true);
        for (address, bytes) in &self.constants {
            run.add(*address, bytes.iter().copied().map(u16::from).collect(), false);
        }
        let ending = run.call(self.functions.len() - 1, &[], STACK_TOP).err();
        (ending.unwrap_or(Ending::Misuse("returns from the entry")), run.steps)
    }
}

#[derive(Clone, Copy, Default)]
struct Word {
    bits: u64,
    /// For a pointer, the position and the serial number of its region.
    region: Option<(u32, u32)>,
}

fn integer(bits: impl Into<u64>) -> Word {
    Word { bits: bits.into(), region: None }
}

struct Region {
    serial: u32,
    start: u64,
    /// Each is a byte, or [`UNWRITTEN`].
    bytes: Vec<u16>,
    is_writable: bool,
}

struct Run<'a> {
    program: &'a Program,
    group: &'a Group,
    /// The statics, then the objects of each running function.
    regions: Vec<Region>,
    made: u32,
    steps: u64,
    most_steps: u64,
}

impl Run<'_> {
    fn add(&mut self, start: u64, bytes: Vec<u16>, is_writable: bool) {
        self.made += 1;
        self.regions.push(Region { serial: self.made, start, bytes, is_writable });
    }

    fn call(&mut self, function: usize, arguments: &[Word], sp: u64) -> Result<Vec<Word>, Ending> {
        let (Function { objects, lines, values }, first) =
            (&self.program.functions[function], self.regions.len());
        for &(offset, width) in objects {
            self.add(sp.wrapping_add_signed(offset), vec![UNWRITTEN; width], true);
        }
        let below = sp.wrapping_add_signed(objects.iter().map(|object| object.0).min().unwrap_or(0));
        let (mut values, mut words, mut at) = (vec![Word::default(); *values], arguments.to_vec(), 0);
        loop {
            let Line { operation, results, operands, edges } = &lines[at];
            (at, self.steps) = (at + 1, self.steps + 1);
            let read = |operand: &Operand| self.word(*operand, &values, first);
            if !matches!(operation, Operation::Block(_)) {
                words.clear();
                words.extend(operands.iter().map(read));
            }
            let [a, b, c] = [0, 1, 2].map(|position| words.get(position).map_or(0, |word| word.bits));
            let edge = match *operation {
                _ if self.steps > self.most_steps => return Err(Ending::Undecided),
                Operation::Jump => &edges[0],
                Operation::Branch(relation) => &edges[usize::from(!relation.holds(a, b))],
                Operation::Return => {
                    self.regions.truncate(first);
                    return Ok(words);
                }
                operation => {
                    self.perform(operation, [a, b, c], &mut words, below)?;
                    results.iter().zip(&words).for_each(|(&result, &word)| values[result] = word);
                    continue;
                }
            };
            words.clear();
            words.extend(edge.1.iter().map(read));
            at = edge.0;
        }
    }

    /// Replaces the operands in `words` with the results.
    fn perform(
        &mut self,
        operation: Operation,
        [a, b, c]: [u64; 3],
        words: &mut Vec<Word>,
        sp: u64,
    ) -> Result<(), Ending> {
        match operation {
            Operation::Binary(op) => words[0] = integer(op.apply(a, b)),
            Operation::Unary(op) => words[0] = integer(op.apply(a)),
            Operation::Compare(relation) => words[0] = integer(relation.holds(a, b)),
            Operation::Offset => words[0].bits = a.wrapping_add(b),
            Operation::AddCarry => {
                let partial = a.wrapping_add(b);
                let sum = partial.wrapping_add(c);
                (words[0], words[1]) = (integer(sum), integer(partial < a || sum < partial));
            }
            Operation::SubBorrow => {
                let partial = a.wrapping_sub(b);
                (words[0], words[1]) = (integer(partial.wrapping_sub(c)), integer(a < b || partial < c));
            }
            Operation::MulWide => {
                (words[0], words[1]) = (integer(a.wrapping_mul(b)), integer(Binary::Mulhu.apply(a, b)))
            }
            Operation::Load { bytes, signed } => {
                let (bits, spare) = (self.load(words[0], bytes)?, 64 - 8 * bytes);
                words[0] = integer(if signed { ((bits << spare) as i64 >> spare) as u64 } else { bits });
            }
            Operation::Store { bytes } => self.store(words[0], &b.to_le_bytes()[..bytes])?,
            Operation::Call(callee) => *words = self.call(callee, words, sp)?,
            Operation::Syscall => words[0] = integer(self.syscall(a, &words[1..])?),
            Operation::Check(relation) if !relation.holds(a, b) => return Err(Ending::Exit(c as i8)),
            Operation::Exit => return Err(Ending::Exit(a as i8)),
            Operation::Unreachable => return Err(Ending::Misuse("reaches `unreachable`")),
            Operation::Unknown => return Err(Ending::Undecided),
            Operation::Check(_)
            | Operation::Block(_)
            | Operation::Jump
            | Operation::Branch(_)
            | Operation::Return => {}
        }
        Ok(())
    }

    fn word(&self, operand: Operand, values: &[Word], first_object: usize) -> Word {
        let (position, offset) = match operand {
            Operand::Number(bits) => return integer(bits),
            Operand::Value(value, offset) => {
                return Word { bits: values[value].bits.wrapping_add(offset), ..values[value] };
            }
            Operand::Object(object, offset) => (first_object + object, offset),
            Operand::Static(position, offset) => (position, offset),
        };
        let Region { serial, start, .. } = self.regions[position];
        Word { bits: start.wrapping_add(offset), region: Some((position as u32, serial)) }
    }

    fn reach(&mut self, pointer: Word, length: usize) -> Result<(&mut Region, Range<usize>), Ending> {
        let (position, serial) = pointer.region.ok_or(Ending::Misuse("uses an integer as a pointer"))?;
        let region = self.regions.get_mut(position as usize).filter(|region| region.serial == serial);
        let region = region.ok_or(Ending::Misuse("uses a frame that has ended"))?;
        let start = pointer.bits.wrapping_sub(region.start) as usize;
        let end = start.checked_add(length).filter(|&end| end <= region.bytes.len());
        Ok((region, start..end.ok_or(Ending::Misuse("goes out of bounds"))?))
    }

    fn load(&mut self, pointer: Word, length: usize) -> Result<u64, Ending> {
        let (region, bytes) = self.reach(pointer, length)?;
        region.bytes[bytes].iter().try_rfold(0, |bits, &byte| match byte {
            UNWRITTEN => Err(Ending::Misuse("reads a byte that it never wrote")),
            _ => Ok(bits << 8 | u64::from(byte)),
        })
    }

    fn store(&mut self, pointer: Word, new: &[u8]) -> Result<(), Ending> {
        let (region, bytes) = self.reach(pointer, new.len())?;
        region.bytes[bytes].iter_mut().zip(new).for_each(|(byte, &new)| *byte = new.into());
        if region.is_writable { Ok(()) } else { Err(Ending::Misuse("writes a constant")) }
    }

    fn syscall(&mut self, number: u64, words: &[Word]) -> Result<u64, Ending> {
        let [offset, index, source, field] = [2, 3, 4, 5].map(|at| words.get(at).map_or(0, |word| word.bits));
        let item = Item::from_syscall(number, field).ok_or(Ending::Undecided)?;
        if item.is_indexed() && !(1..=4).contains(&(source << 8 >> 8)) {
            return Err(Ending::VmError);
        }
        let bytes = match self.group.load(item, index, source) {
            Ok(bytes) => bytes,
            Err(absent) => return Ok(absent as u64),
        };
        let (rest, capacity) = (bytes.get(offset as usize..).unwrap_or(&[]), self.load(words[1], 8)?);
        self.store(words[1], &(rest.len() as u64).to_le_bytes())?;
        if let copied @ [_, ..] = &rest[..rest.len().min(capacity as usize)] {
            self.store(words[0], copied)?;
        }
        Ok(0)
    }
}
