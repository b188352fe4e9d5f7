//! Random well-typed programs. Each is a lock that computes on its args, mixes every value that it
//! ends with into one number, and tells some bits of that by its exit code.

mod expressions;
mod shrink;
mod statements;
mod trial;
mod types;

use fastrand::Rng;

use self::shrink::shrink;
pub use self::trial::trial;
use self::types::{Definition, Ty};

/// The size of every program's args.
const ARGS_BYTES: usize = 64;

/// How many exit codes the mixed number is told by.
const OUTCOMES: u64 = 23;

pub fn program(seed: u64) -> String {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        definitions: vec![],
        functions: vec![],
        variables: vec![],
        result: None,
        loops: 0,
        names: 0,
        calls_left: 0,
        text: String::new(),
    };
    for _ in 0..generator.rng.usize(1..5) {
        generator.define_type();
    }
    for _ in 0..generator.rng.usize(1..7) {
        generator.function();
    }
    generator.entry();
    generator.text
}

/// Args with many bytes at the edges, so that wide values meet their carries.
fn args(seed: u64) -> Vec<u8> {
    let mut rng = Rng::with_seed(seed);
    let edge = *rng.choice(&[0, 0xff]).unwrap_or(&0);
    let share = rng.u8(0..4);
    (0..ARGS_BYTES).map(|_| if rng.u8(0..4) < share { edge } else { rng.u8(..) }).collect()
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

struct Generator {
    rng: Rng,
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

    fn function(&mut self) {
        self.variables.clear();
        self.calls_left = 4;
        let mut parameters = vec![];
        let mut written = vec!["seed: u64".to_string()];
        self.declare("seed", &Ty::U64, Mode::Value);
        let most = if self.one_in(5) { 9 } else { 4 };
        for _ in 0..self.rng.usize(0..most) {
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
        let attribute = self.pick(&["#[inline(never)] ", "#[inline(never)] ", "#[inline(always)] ", "", ""]);
        self.line(format!("{attribute}fn {name}({}) -> {result} {{", written.join(", ")));
        self.result = Some(result.clone());
        self.statements(6, 2);
        let tail = self.expression(&result, 3);
        self.line(format!("return {tail};\n}}"));
        self.functions.push(Function { name, parameters, result });
    }

    fn entry(&mut self) {
        self.variables.clear();
        (self.result, self.calls_left) = (None, 12);
        self.line("lock random(args seed: u64, args wide: u128, args bytes: [u8; 8], args hash: Hash) {");
        self.declare("seed", &Ty::U64, Mode::Value);
        self.declare("wide", &Ty::Int(128, false), Mode::Value);
        self.declare("bytes", &Ty::bytes(8), Mode::Value);
        self.declare("hash", &Ty::Hash, Mode::Value);
        self.statements(14, 3);
        for function in self.functions.clone() {
            if let Some(call) = self.call(&function, 2) {
                let name = self.name('v');
                self.line(format!("let {name} = {call};"));
                self.declare(&name, &function.result, Mode::Value);
            }
        }
        self.line("let mut mixed: u64 = 0;");
        for variable in
            self.variables.clone().iter().filter(|v| matches!(v.mode, Mode::Value | Mode::Mutable))
        {
            self.mix(&variable.name, &variable.ty);
        }
        let tests: String = (1..OUTCOMES).map(|k| format!(" require mixed != {k}, \"{k}\";")).collect();
        self.line(format!("mixed %= {OUTCOMES};{tests}\n}}"));
    }

    fn mix(&mut self, place: &str, ty: &Ty) {
        let mut word =
            |word: String| self.line(format!("mixed = (mixed ^ {word}).wrapping_mul(31).rotate_left(7);"));
        match ty {
            Ty::Bool => word(format!("{place} as u64")),
            Ty::Int(128, _) => word(format!("({place} ^ ({place} >> 64)).truncate::<u64>()")),
            Ty::Int(bits, _) => word(format!("{place}.truncate::<u{bits}>() as u64")),
            Ty::Hash => self.mix(&format!("{place}.0"), &Ty::bytes(32)),
            Ty::Array(element, _) => {
                let name = self.name('e');
                self.line(format!("for {name} in {place} {{"));
                self.mix(&name, element);
                self.line("}");
            }
            Ty::Tuple(_) | Ty::Struct(_) => {
                self.fields(ty).iter().for_each(|(field, ty)| self.mix(&format!("{place}.{field}"), ty));
            }
            Ty::Option(_) | Ty::Enum(_) => {
                for (variant, fields) in self.variants(ty) {
                    let (pattern, names) = self.pattern(&variant, &fields);
                    self.line(format!("if let {pattern} = {place} {{"));
                    self.line(format!("mixed = mixed.wrapping_add({});", self.names));
                    names.iter().zip(&fields).for_each(|(name, ty)| self.mix(name, ty));
                    self.line("}");
                }
            }
        }
    }
}
