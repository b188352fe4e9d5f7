//! Random well-typed programs. Each computes on its transaction, mixes every value that it ends with
//! into one number, and tells some bits of that by its exit code.

mod entry;
mod expressions;
mod integers;
mod sequences;
mod shrink;
mod statements;
mod transaction;
mod trial;
mod types;

use fastrand::Rng;

use self::shrink::shrink;
pub use self::trial::trial;
use self::types::{Definition, Ty};

/// Small programs find most faults for their time, and large ones the rest.
const SIZES: [u32; 16] = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 4];

/// Generic helpers that pass views around.
const HELPERS: [&str; 5] = [
    "fn either<T>(first: bool, a: &[T], b: &[T]) -> &[T] { if first { a } else { b } }",
    "fn longer<T>(a: &[T], n: u64) -> Option<&[T]> { let (_, rest) = a.split_first()?; rest.get(..n).filter(|it| !it.is_empty()) }",
    "fn pointed<T>(a: &[T], n: u64) -> Option<&T> { if n < a.len() { Some(&a[n]) } else { None } }",
    "fn take<T>(reader: &mut Reader<T>, n: u64) -> &[T] { let (head, rest) = reader.rest.split_at(n.min(reader.rest.len())); reader.rest = rest; head }",
    "fn chosen<T>(first: bool, a: T, b: T) -> T { if first { a } else { b } }",
];

/// A `bold` program has constants, which may fail to compute, and may break the rules of borrowing. The
/// compiler may refuse it for either.
pub fn program(seed: u64, bold: bool) -> String {
    let mut rng = Rng::with_seed(seed);
    let (is_reckless, size) = (rng.u8(..8) == 0 && bold, SIZES[rng.usize(..SIZES.len())]);
    let mut generator = Generator { rng, is_reckless, size, ..Generator::default() };
    generator.line("view struct Reader<T> { rest: &[T] }");
    for helper in HELPERS {
        let attribute = generator.inlining();
        generator.line(format!("{attribute}{helper}"));
    }
    for _ in 0..generator.rng.u32(1..=size.max(1)) {
        generator.define_type();
    }
    for _ in 0..generator.rng.u32(0..=size) {
        generator.function(9);
    }
    let constant = (bold && generator.one_in(4)).then(|| generator.function(0));
    generator.sees_transaction = true;
    for _ in 0..generator.rng.u32(0..=size.div_ceil(2).max(1)) {
        generator.function(9);
    }
    generator.entry(constant);
    generator.text
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Value,
    Mutable,
    Shared,
    Exclusive,
    /// For an array type: a slice of its elements, at least one long.
    Slice,
    MutableSlice,
}

#[derive(Clone)]
struct Variable {
    name: String,
    ty: Ty,
    mode: Mode,
    /// How many borrows forbid a write, and how many forbid any use.
    shared: u32,
    exclusive: u32,
}

#[derive(Clone)]
struct Function {
    name: String,
    parameters: Vec<(Ty, Mode)>,
    result: Ty,
}

#[derive(Default)]
struct Generator {
    rng: Rng,
    /// Whether it writes to what is borrowed.
    is_reckless: bool,
    size: u32,
    sees_transaction: bool,
    definitions: Vec<Definition>,
    functions: Vec<Function>,
    variables: Vec<Variable>,
    /// What the current function returns.
    result: Option<Ty>,
    loops: u32,
    names: u32,
    /// Keeps the running time of nested calls in check.
    calls_left: u32,
    text: String,
}

impl Generator {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text.push_str(line.as_ref());
        self.text.push('\n');
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(0..odds) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn name(&mut self, prefix: char) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn declare(&mut self, name: &str, ty: &Ty, mode: Mode) {
        self.variables.push(Variable { name: name.into(), ty: ty.clone(), mode, shared: 0, exclusive: 0 });
    }

    fn inlining(&mut self) -> &'static str {
        self.pick(&["#[inline(never)] ", "#[inline(never)] ", "#[inline(always)] ", "", ""])
    }

    /// It takes `seed`, and fewer than `most` other parameters.
    fn function(&mut self, most: usize) -> Function {
        self.variables.clear();
        self.calls_left = 4;
        let mut parameters = vec![];
        let mut written = vec!["seed: u64".to_string()];
        self.declare("seed", &Ty::U64, Mode::Value);
        let most = if self.one_in(5) { most } else { most / 2 };
        for _ in 0..self.rng.usize(0..most.max(1)) {
            let (name, ty) = (self.name('p'), self.any_type(2));
            let mode =
                match self.pick(&[Mode::Value, Mode::Value, Mode::Mutable, Mode::Shared, Mode::Exclusive]) {
                    Mode::Shared if matches!(ty, Ty::Array(..)) && self.rng.bool() => Mode::Slice,
                    Mode::Exclusive if matches!(ty, Ty::Array(..)) && self.rng.bool() => Mode::MutableSlice,
                    mode => mode,
                };
            written.push(match (mode, &ty) {
                (Mode::Slice, Ty::Array(element, _)) => format!("{name}: &[{element}]"),
                (Mode::MutableSlice, Ty::Array(element, _)) => format!("{name}: &mut [{element}]"),
                (Mode::Mutable, _) => format!("mut {name}: {ty}"),
                (Mode::Shared, _) => format!("{name}: &{ty}"),
                (Mode::Exclusive, _) => format!("{name}: &mut {ty}"),
                _ => format!("{name}: {ty}"),
            });
            self.declare(&name, &ty, mode);
            parameters.push((ty, mode));
        }
        let (name, result) = (self.name('f'), self.any_type(2));
        let attribute = self.inlining();
        self.line(format!("{attribute}fn {name}({}) -> {result} {{", written.join(", ")));
        self.result = Some(result.clone());
        self.statements(2 + self.size, 2);
        let tail = self.expression(&result, 3);
        self.line(format!("return {tail};\n}}"));
        let function = Function { name, parameters, result };
        self.functions.push(function.clone());
        function
    }
}
