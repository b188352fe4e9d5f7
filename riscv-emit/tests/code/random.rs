//! Random programs give the same result on the VM as in the IR's interpreter, and pass the checker.

use std::fmt::Write;

use cellc_ir::interpret::{self, Outcome};
use cellc_ir::{Binary, OptLevel, Relation, Unary};
use strum::IntoEnumIterator;

use crate::{generate, level, parse};

/// What a run of programs has much of.
#[derive(Clone, Copy)]
struct Shape {
    functions: usize,
    statements: usize,
    /// How many of the latest values an operand is drawn from, which all stay live.
    window: usize,
    /// The most words that an edge or a call carries.
    words: usize,
}

#[test]
fn small_programs() {
    agree(0..400, Shape { functions: 2, statements: 12, window: 5, words: 4 });
}

#[test]
fn many_calls() {
    agree(1000..1100, Shape { functions: 5, statements: 25, window: 14, words: 13 });
}

#[test]
fn more_values_than_registers() {
    agree(2000..2050, Shape { functions: 2, statements: 90, window: 45, words: 36 });
}

#[test]
fn long_functions() {
    agree(3000..3008, Shape { functions: 1, statements: 900, window: 300, words: 8 });
}

fn agree(seeds: std::ops::Range<u64>, shape: Shape) {
    let mut accepted = 0;
    for seed in seeds.clone() {
        let (text, sum) = Generator::new(seed, shape).program();
        let reference = parse(&format!("{}  return {sum}\n}}", text.replace("main() -> !", "main() -> u64")));
        let (expected, code) = match interpret::call(&reference, reference.entry(), &[], 1 << 24).unwrap() {
            Outcome::Returned(words) => (words[0], 0),
            Outcome::Exited(code) => (0, code),
        };
        accepted += u64::from(code == 0);
        let text = format!("{text}  check eq {sum}, {expected:#x} else 1\n  exit 0\n}}");
        let options =
            level([OptLevel::Default, OptLevel::Default, OptLevel::Os, OptLevel::O0][seed as usize % 4]);
        let built = generate(&text, &options).unwrap();
        let (ran, findings) = (built.run().map(|(code, _)| code), built.findings());
        let bodies =
            || built.output.contract.functions.iter().map(|f| f.body.join("\n") + "\n\n").collect::<String>();
        assert!(
            ran == Ok(code) && findings.is_empty(),
            "seed {seed}: {ran:?}, not {code}; {findings}\n{}\n{}",
            bodies(),
            built.output.assembly()
        );
    }
    assert!(accepted > (seeds.end - seeds.start) / 3, "too many programs stop early to test much");
}

/// The words that a function takes and gives, after the pointer that it takes and gives back.
struct Callee {
    arguments: usize,
    results: usize,
}

/// What dominates the place at hand.
#[derive(Clone, Default)]
struct Scope {
    words: Vec<String>,
    flags: Vec<String>,
    /// Each to at least 16 written bytes.
    pointers: Vec<String>,
}

struct Generator {
    state: u64,
    shape: Shape,
    callees: Vec<Callee>,
    slots: String,
    body: String,
    scope: Scope,
    names: usize,
    /// The statements that the function has left.
    budget: usize,
    depth: usize,
}

impl Generator {
    fn new(seed: u64, shape: Shape) -> Self {
        let (slots, body, scope) = Default::default();
        Self { state: seed, shape, callees: vec![], slots, body, scope, names: 0, budget: 0, depth: 0 }
    }

    fn word(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        (mixed ^ mixed >> 29).wrapping_mul(0x94d0_49bb_1331_11eb).rotate_left(32)
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.word() % bound as u64) as usize
    }

    fn pick<T>(&mut self, options: impl IntoIterator<Item = T>) -> T {
        let mut options: Vec<_> = options.into_iter().collect();
        options.swap_remove(self.below(options.len()))
    }

    fn name(&mut self, prefix: char) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn values(&mut self, count: usize) -> Vec<String> {
        (0..count).map(|_| self.name('v')).collect()
    }

    fn line(&mut self, line: impl std::fmt::Display) {
        writeln!(self.body, "  {line}").unwrap();
    }

    fn define(&mut self, operation: String) -> String {
        let value = self.name('v');
        self.line(format!("{value} = {operation}"));
        value
    }

    fn keep(&mut self, operation: String) {
        let value = self.define(operation);
        self.scope.words.push(value);
    }

    fn constant(&mut self) -> String {
        let (word, bit) = (self.word(), self.below(64));
        let edges =
            [0, 0, 1, 1, 2, 3, 8, 0xffff, 0xffff_ffff, 0x7fff_ffff, u64::MAX, 2047, 2048, 1 << 56 | 1];
        let shapes =
            [word, word >> bit, word << bit, word % 64, word % 5000, !(word % 3000), 1 << bit, !(1 << bit)];
        format!("{:#x}", self.pick(edges.into_iter().chain(shapes)))
    }

    fn value(&mut self) -> String {
        let back = self.below(self.shape.window.min(self.scope.words.len()));
        self.scope.words[self.scope.words.len() - 1 - back].clone()
    }

    fn operand(&mut self) -> String {
        if self.below(4) == 0 { self.constant() } else { self.value() }
    }

    fn operands(&mut self, count: usize) -> Vec<String> {
        (0..count).map(|_| self.operand()).collect()
    }

    fn pointer(&mut self) -> String {
        self.pick(self.scope.pointers.clone())
    }

    fn condition(&mut self) -> String {
        match self.scope.flags.last().cloned() {
            Some(flag) if self.below(3) == 0 => format!("{} {flag}, 0", self.pick(["eq", "ne"])),
            _ => format!("{} {}, {}", self.pick(Relation::iter()), self.value(), self.operand()),
        }
    }

    /// The text up to the entry's end, and the value that sums up all that it has computed.
    fn program(&mut self) -> (String, String) {
        let mut text =
            format!("c0: [u8; 24] = 0x{:016x}{:016x}{:016x}\n", self.word(), self.word(), self.word());
        for index in 0..self.below(self.shape.functions + 1) {
            let callee = Callee {
                arguments: 1 + self.below(self.shape.words),
                results: 1 + self.below(self.shape.words),
            };
            let (pointer, arguments) = (self.name('v'), self.values(callee.arguments));
            let parameters: String = arguments.iter().map(|name| format!(", {name}: u64")).collect();
            let head = format!("b0({pointer}: ptr, {}):", arguments.join(", "));
            self.scope = Scope { words: arguments, flags: vec![], pointers: vec![pointer.clone()] };
            self.budget = self.below(self.shape.statements);
            self.statements(usize::MAX);
            let results = match self.callees.iter().position(|other| other.results == callee.results) {
                Some(other) => self.call(other),
                None => [vec![pointer, self.sum()], self.operands(callee.results - 1)].concat(),
            };
            // Nothing may point into a frame that is gone.
            let pointer = if self.slots.is_empty() { &results[0] } else { &self.scope.pointers[0] };
            self.line(format!("return {pointer}, {}", results[1..].join(", ")));
            let result = format!("(&mut [u8; 16]{})", ", u64".repeat(callee.results));
            text += &self.function(format!("f{index}(p: &mut [u8; 16]{parameters}) -> {result}"), &head);
            text += "}\n";
            self.callees.push(callee);
        }
        self.scope = Scope { words: vec![format!("{:#x}", self.word())], ..Scope::default() };
        self.new_slot();
        for offset in [0, 8] {
            self.keep(format!("load64 {}", at(&self.scope.pointers[0], offset)));
        }
        self.budget = self.shape.statements;
        self.statements(usize::MAX);
        let sum = self.sum();
        (text + &self.function("main() -> !".into(), "b0:"), sum)
    }

    fn function(&mut self, signature: String, head: &str) -> String {
        format!(
            "fn {signature} {{\n{}{head}\n{}",
            std::mem::take(&mut self.slots),
            std::mem::take(&mut self.body)
        )
    }

    fn sum(&mut self) -> String {
        let pointer = self.pointer();
        let mut sum = self.define(format!("load64 {}", at(&pointer, 8)));
        for value in self.scope.words.clone().iter().rev().take(self.shape.window) {
            let turned = self.define(format!("rotl {sum}, 5"));
            sum = self.define(format!("add {turned}, {value}"));
        }
        sum
    }

    fn statements(&mut self, most: usize) {
        for _ in 0..most {
            let Some(left) = self.budget.checked_sub(1) else { return };
            self.budget = left;
            match self.below(24) {
                0..=7 => self.arithmetic(),
                8..=10 => self.wide_arithmetic(),
                11..=13 => self.access(),
                14 => self.new_slot(),
                15 => self.syscall(),
                16 => self.rejection(),
                17 | 18 if !self.callees.is_empty() && self.depth < 2 => {
                    let callee = self.below(self.callees.len());
                    let results = self.call(callee);
                    self.scope.pointers.push(results[0].clone());
                    self.scope.words.extend_from_slice(&results[1..]);
                }
                19..=21 if self.depth < 3 => self.choice(),
                22 | 23 if self.depth < 3 => self.repetition(),
                _ => self.arithmetic(),
            }
        }
    }

    fn arithmetic(&mut self) {
        let (a, b, constant) = (self.operand(), self.operand(), self.constant());
        let common = self.pick(["add", "sub", "xor", "and", "or", "shl", "shr", "mul"]);
        let operation = match self.below(8) {
            0 | 1 => format!("{} {a}, {b}", self.pick(Binary::iter())),
            2 => format!("{common} {a}, {b}"),
            3 => format!("{} {a}", self.pick(Unary::iter())),
            4 => format!("{} {a}, {b}", self.pick(Relation::iter())),
            // Pairs that may be one instruction.
            5 => format!("sext32 {}", self.define(format!("{common} {a}, {b}"))),
            _ => {
                let inner = self.pick([
                    "shl {}, 1",
                    "shl {}, 2",
                    "shl {}, 3",
                    "and {}, 0xffffffff",
                    "xor {}, -1",
                    "shr {}, 9",
                ]);
                let inner = self.define(inner.replace("{}", &a));
                format!("{common} {inner}, {}", self.pick([b.clone(), b, constant, "1".into()]))
            }
        };
        self.keep(operation);
    }

    fn wide_arithmetic(&mut self) {
        let (a, b) = (self.operand(), self.operand());
        let (first, second) = (self.name('v'), self.name('v'));
        match self.below(6) {
            0 => self.line(format!("{first}, {second} = mul_wide {a}, {b}")),
            1 => {
                let ops = self.pick([["divu", "remu"], ["rem", "div"], ["mul", "mulh"], ["mulhu", "mul"]]);
                self.line(format!("{first} = {} {a}, {b}\n  {second} = {} {a}, {b}", ops[0], ops[1]));
            }
            _ => {
                let carry = self.pick(self.scope.flags.last().cloned().into_iter().chain(["0".into()]));
                let op = self.pick(["add_carry", "add_carry", "sub_borrow"]);
                self.line(format!("{first}, {second} = {op} {a}, {b}, {carry}"));
                self.scope.words.push(first);
                if self.below(3) > 0 {
                    return self.scope.flags.push(second);
                }
                let other = self.operand();
                return self.keep(format!("add {other}, {second}"));
            }
        }
        self.scope.words.extend([first, second]);
    }

    fn new_slot(&mut self) {
        let slot = format!("s{}", self.slots.lines().count());
        let size = self.pick([16, 16, 16, 17, 24, 24, 32, 32, 40, 100, 300, 300, 1500, 3000, 70_000]);
        writeln!(self.slots, "  {slot}: [u8; {size}] for buffer").unwrap();
        let pointer = at(&slot, self.pick([0, size - 16]));
        for offset in [0, 8] {
            let value = self.operand();
            self.line(format!("store64 {}, {value}", at(&pointer, offset)));
        }
        if self.scope.pointers.len() > 2 {
            self.scope.pointers.remove(1);
        }
        self.scope.pointers.push(pointer);
    }

    fn access(&mut self) {
        let stores = self.below(2) == 0;
        let mut pointer = if !stores && self.below(4) == 0 { "c0+8".into() } else { self.pointer() };
        let mut offset = self.pick([0, 0, 4, 8, 3]);
        if self.below(3) == 0 {
            let (value, shift) = (self.value(), self.below(4));
            let bit = self.define(format!("and {value}, 1"));
            let (index, far) = (self.define(format!("shl {bit}, {shift}")), self.pick([0, 0, 5, 5000]));
            let moved = self.name('v');
            let step = if far == 0 { index } else { (-far).to_string() };
            self.line(format!("{moved}: ptr = offset {pointer}, {step}"));
            (pointer, offset) = (moved, far);
        }
        let (address, bits) = (at(&pointer, offset), self.pick([8, 16, 32, 64, 64]));
        if stores {
            let value = self.operand();
            self.line(format!("store{bits} {address}, {value}"));
        } else {
            let sign = if bits < 64 { self.pick(["", "s"]) } else { "" };
            self.keep(format!("load{bits}{sign} {address}"));
        }
    }

    fn syscall(&mut self) {
        let (buffer, length) = (self.pointer(), format!("s{}", self.slots.lines().count()));
        writeln!(self.slots, "  {length}: u64 for length").unwrap();
        self.line(format!("store64 {length}, 16"));
        let index = if self.below(2) == 0 { self.value() } else { self.below(2).to_string() };
        let source = self.pick(["1", "2", "0x100000000000001", "0x100000000000002"]);
        let (number, field) = self.pick([(2092, ""), (2074, ""), (2081, ", 3")]);
        self.keep(format!("syscall {number}({buffer}, {length}, 0, {index}, {source}{field})"));
    }

    /// Seldom taken.
    fn rejection(&mut self) {
        let (value, code) = (self.value(), self.pick([2, 31, 32, 90, 108, 109, 112, 114, 127]));
        let unlikely =
            if self.below(40) == 0 { self.operand() } else { (0x5000 + self.below(2)).to_string() };
        match self.below(3) {
            0 => self.line(format!("check ne {value}, {unlikely} else {code}")),
            1 => {
                let odd = self.define(format!("xor {value}, {unlikely}"));
                self.line(format!("check ne {odd}, 0 else {code}"));
            }
            _ => {
                let (stop, go, code) = (self.name('b'), self.name('b'), self.pick([0, code]));
                self.line(format!(
                    "branch eq {value}, {unlikely}, {stop}, {go}\n{stop}:\n  exit {code}\n{go}:"
                ));
            }
        }
    }

    fn call(&mut self, callee: usize) -> Vec<String> {
        let (pointer, arguments) = (self.pointer(), self.operands(self.callees[callee].arguments));
        let results = self.values(1 + self.callees[callee].results);
        self.line(format!("{} = call f{callee}({pointer}, {})", typed(&results), arguments.join(", ")));
        results
    }

    /// A pointer and some words.
    fn edge(&mut self, to: &str, words: usize) -> String {
        format!("{to}({})", [vec![self.pointer()], self.operands(words)].concat().join(", "))
    }

    fn start_block(&mut self, block: &str, words: usize) -> Vec<String> {
        let params = self.values(1 + words);
        writeln!(self.body, "{block}({}):", typed(&params)).unwrap();
        self.scope.pointers.push(params[0].clone());
        self.scope.words.extend_from_slice(&params[1..]);
        params
    }

    fn nested(&mut self) {
        self.depth += 1;
        let count = self.below(2 + self.shape.statements / 6);
        self.statements(count);
        self.depth -= 1;
    }

    fn choice(&mut self) {
        let (join, words) = (self.name('b'), self.below(self.shape.words));
        let arms = [(); 2].map(|()| (self.below(3) > 0).then(|| self.name('b')));
        let edges = arms.clone().map(|arm| arm.unwrap_or_else(|| self.edge(&join, words)));
        let condition = self.condition();
        self.line(format!("branch {condition}, {}", edges.join(", ")));
        for arm in arms.into_iter().flatten() {
            let outside = self.scope.clone();
            writeln!(self.body, "{arm}:").unwrap();
            self.nested();
            let edge = self.edge(&join, words);
            self.line(format!("jump {edge}"));
            self.scope = outside;
        }
        self.start_block(&join, words);
    }

    /// A counted loop, with its test at the top or at the bottom, and perhaps a second way round.
    fn repetition(&mut self) {
        let (head, done, words) = (self.name('b'), self.name('b'), self.below(self.shape.words));
        let counted = |edge: String, counter: &str| edge.replace(')', &format!(", {counter})"));
        let edge = self.edge(&head, words);
        self.line(format!("jump {}", counted(edge, "0")));
        let counter = self.start_block(&head, words + 1).pop().unwrap();
        let next = self.define(format!("add {counter}, 1"));
        let (at_head, turns) = (self.scope.clone(), 1 + self.below(3));
        if self.below(2) == 0 {
            self.nested();
            let edge = counted(self.edge(&head, words), &next);
            return self.line(format!("branch ltu {next}, {turns}, {edge}, {done}\n{done}:"));
        }
        let body = self.name('b');
        self.line(format!("branch ltu {counter}, {turns}, {body}, {done}\n{body}:"));
        self.nested();
        if self.below(3) == 0 {
            let (condition, edge, rest) =
                (self.condition(), counted(self.edge(&head, words), &next), self.name('b'));
            self.line(format!("branch {condition}, {edge}, {rest}\n{rest}:"));
            self.nested();
        }
        let edge = counted(self.edge(&head, words), &next);
        self.line(format!("jump {edge}\n{done}:"));
        self.scope = at_head;
    }
}

/// Definitions of a pointer and then words.
fn typed(values: &[String]) -> String {
    [&[format!("{}: ptr", values[0])], &values[1..]].concat().join(", ")
}

fn at(pointer: &str, offset: i64) -> String {
    let (base, start) =
        pointer.split_once('+').map_or((pointer, 0), |(base, start)| (base, start.parse().unwrap()));
    if start + offset == 0 { base.into() } else { format!("{base}+{}", start + offset) }
}
