//! The entry of a random program, which ends by telling what it has computed.

use super::types::Ty;
use super::{Function, Generator, Mode};

/// How many exit codes the mixed number is told by.
const OUTCOMES: u64 = 13;

/// The message of a rejection that no run may end in.
pub const WRONG_CONSTANT: &str = "a constant differs from the same call at run time";

const ARGS: &str = "args seed: u64, args wide: u128, args bytes: [u8; 8], args hash: Hash";
pub const ARGS_BYTES: usize = 64;

impl Generator {
    /// `constant` is a function that takes only a seed, and does not see the transaction.
    pub(super) fn entry(&mut self, constant: Option<Function>) {
        self.variables.clear();
        (self.result, self.calls_left) = (None, 12);
        let seed = self.rng.u64(..);
        if let Some(Function { name, result, .. }) = &constant {
            self.line(format!("const KNOWN: {result} = {name}({seed});"));
        }
        self.line("resource Note { amount: u64, mark: [u8; 3], .. }");
        let is_action = self.one_in(5);
        let field = self.pick(&["", "", "", ", witness field: &[u8]", ", witness field: [u8; 9]"]);
        match is_action {
            true => self.line(format!(
                "action random({ARGS}{field}, input first: Note, input more: [Note], output made: [Note]) {{"
            )),
            false => self.line(format!("#[allow(shared_outputs)] lock random({ARGS}{field}) {{")),
        }
        self.declare("seed", &Ty::U64, Mode::Value);
        self.declare("wide", &Ty::Int(128, false), Mode::Value);
        self.declare("bytes", &Ty::bytes(8), Mode::Value);
        self.declare("hash", &Ty::Hash, Mode::Value);
        let given = self.variables.len();
        if !field.is_empty() {
            self.line("let mut said = field.to_vec();");
            self.declare("said", &Ty::Vec(Box::new(Ty::BYTE)), Mode::Mutable);
        }
        if is_action {
            self.describe_outputs();
        }
        if let Some(Function { name, result, .. }) = &constant {
            let unknown = format!("chosen(tx.inputs().is_empty(), 0, {seed})");
            self.line(format!(
                "require {name}({unknown}) == KNOWN, \"{WRONG_CONSTANT}\"; let known = KNOWN;"
            ));
            self.declare("known", result, Mode::Value);
        }
        self.statements(3 + 2 * self.size, 2 + self.size.min(1));
        for function in self.functions.clone() {
            if let Some(call) = self.call(&function, 2) {
                let name = self.name('v');
                self.line(format!("let {name} = {call};"));
                self.declare(&name, &function.result, Mode::Value);
            }
        }
        self.line("let mut mixed = seed ^ wide.truncate::<u64>() ^ (bytes[7] ^ hash.0[31]) as u64;");
        for variable in self.variables.split_off(given) {
            match (variable.mode, variable.ty) {
                (Mode::Slice, Ty::Array(element, _)) => self.mix(&variable.name, &Ty::Vec(element)),
                (Mode::Value | Mode::Mutable, ty) => self.mix(&variable.name, &ty),
                _ => {}
            }
        }
        let tests: String = (1..OUTCOMES).map(|k| format!(" require mixed != {k}, \"{k}\";")).collect();
        self.line(format!("mixed %= {OUTCOMES};{tests}\n}}"));
    }

    fn describe_outputs(&mut self) {
        let description = self.pick(&[
            "create made = any;",
            "for out in made { create out = Note { amount: any, ..first } with { ..first }; }",
            "for out in made { create out = Note { amount: any, mark: first.mark, ..any } with { lock: first.lock_hash(), capacity: any }; }",
        ]);
        self.line(description);
        self.line("let notes = (first.amount, first.mark, more.checked_sum(|it| it.amount), made.count(|it| it.amount > seed));");
        self.declare(
            "notes",
            &Ty::Tuple(vec![Ty::U64, Ty::bytes(3), Ty::Option(Box::new(Ty::U64)), Ty::U64]),
            Mode::Value,
        );
    }

    fn mix(&mut self, place: &str, ty: &Ty) {
        let mut word =
            |word: String| self.line(format!("mixed = (mixed ^ {word}).wrapping_mul(31).rotate_left(7);"));
        match ty {
            Ty::Bool => word(format!("{place} as u64")),
            &Ty::Int(bits @ 128.., _) => {
                (0..bits).step_by(64).for_each(|low| word(format!("({place} >> {low}).truncate::<u64>()")))
            }
            Ty::Int(bits, _) => word(format!("{place}.truncate::<u{bits}>() as u64")),
            Ty::Hash => self.mix(&format!("{place}.0"), &Ty::bytes(32)),
            Ty::Array(element, _) | Ty::Vec(element) => {
                let name = self.name('e');
                self.line(format!("for {name} in {place} {{"));
                self.line("mixed = mixed.wrapping_add(1);");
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
