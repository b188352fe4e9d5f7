//! Random statements, one to a line. Every loop ends.

use super::types::Ty;
use super::{Generator, Mode};

impl Generator {
    pub(super) fn statements(&mut self, most: u32, depth: u32) {
        for _ in 0..self.rng.u32(1..=most) {
            self.statement(depth);
        }
    }

    fn block(&mut self, opening: String, declared: &[(String, Ty)], depth: u32) {
        let outer = self.variables.clone();
        self.line(format!("{opening} {{"));
        declared.iter().for_each(|(name, ty)| self.declare(name, ty, Mode::Value));
        self.statements(4, depth - 1);
        self.line("}");
        self.variables = outer;
    }

    fn repeat(&mut self, opening: String, declared: &[(String, Ty)], depth: u32) {
        self.loops += 1;
        self.block(opening, declared, depth);
        self.loops -= 1;
    }

    pub(super) fn assignment(&mut self, depth: u32) -> String {
        let Some(place) = self.place(true, depth, |_| true) else { return String::new() };
        let is_compound = matches!(place.ty, Ty::Int(..)) && self.one_in(3);
        let operator = if is_compound { self.pick(&["^=", "|=", "&="]) } else { "=" };
        format!("{} {operator} {};", place.text, self.expression(&place.ty, depth))
    }

    fn statement(&mut self, depth: u32) {
        let name = self.name('v');
        match self.rng.u32(0..if depth == 0 { 13 } else { 21 }) {
            0 if depth > 2 && self.one_in(6) => self.crowd(),
            0..4 => self.binding(&name),
            4 | 5 => self.change(),
            6..10 => match self.assignment(3) {
                nothing if nothing.is_empty() => self.binding(&name),
                assignment => self.line(assignment),
            },
            10 => self.borrow(&name),
            11 | 12 => {
                let leave = match self.result.clone() {
                    _ if self.loops > 0 && !self.one_in(4) => self.pick(&["break", "continue"]).to_string(),
                    Some(result) => format!("return {}", self.expression(&result, 2)),
                    None => return,
                };
                let condition = self.expression(&Ty::Bool, 2);
                self.line(format!("if {condition} {{ {leave}; }}"));
            }
            13..16 => {
                let condition = self.expression(&Ty::Bool, 3);
                self.block(format!("if {condition}"), &[], depth);
                if self.rng.bool() {
                    self.block("else".into(), &[], depth);
                }
            }
            16 | 17 => {
                let end = if self.rng.bool() {
                    self.rng.u32(0..6).to_string()
                } else {
                    format!("{} % 5", self.expression(&Ty::U64, 1))
                };
                let unroll = if self.one_in(5) && self.loops == 0 { "#[unroll] " } else { "" };
                let range = self.pick(&["(0..#)", "(1..=#)", "(0..#).rev()"]).replace('#', &end);
                self.repeat(format!("{unroll}for {name} in {range}"), &[(name, Ty::U64)], depth);
            }
            18 => {
                let condition = self.expression(&Ty::Bool, 2);
                self.line(format!("let mut {name}: u64 = 0;"));
                self.repeat(
                    format!("while ({{ {name} += 1; {name} < 4 }}) && {condition}"),
                    &[(name, Ty::U64)],
                    depth,
                );
            }
            19 => {
                if let Some(array) = self.place(false, 1, |ty| matches!(ty, Ty::Array(_, ..10) | Ty::Vec(_)))
                    && let Ty::Array(element, _) | Ty::Vec(element) = array.ty
                {
                    let part = self.pick(&["", ".slice(0, 5)", ".slice(-4, 99).rev()"]);
                    self.variables[array.root].shared += 1;
                    self.repeat(format!("for {name} in {}{part}", array.text), &[(name, *element)], depth);
                    self.variables[array.root].shared -= 1;
                }
            }
            _ => {
                let ty = Ty::Option(Box::new(self.any_type(1)));
                let subject = self.place(false, 1, |ty| matches!(ty, Ty::Option(_) | Ty::Enum(_)));
                let (text, ty) =
                    subject.map_or_else(|| (self.expression(&ty, 2), ty), |place| (place.text, place.ty));
                let (variant, fields) = self.pick(&self.variants(&ty));
                let (pattern, names) = self.pattern(&variant, &fields);
                self.block(
                    format!("if let {pattern} = {text}"),
                    &names.into_iter().zip(fields).collect::<Vec<_>>(),
                    depth,
                );
            }
        }
    }

    fn binding(&mut self, name: &str) {
        // A function is called only where there is something to pass it.
        let wanted: Vec<_> =
            self.functions.iter().flat_map(|f| f.parameters.iter().map(|(ty, _)| ty.clone())).collect();
        let ty = if !wanted.is_empty() && self.rng.bool() { self.pick(&wanted) } else { self.any_type(2) };
        let value = self.expression(&ty, 3);
        let (keyword, mode) = if self.one_in(4) { ("let", Mode::Value) } else { ("let mut", Mode::Mutable) };
        self.line(format!("{keyword} {name}: {ty} = {value};"));
        self.declare(name, &ty, mode);
    }

    /// More live words than there are registers.
    fn crowd(&mut self) {
        for _ in 0..self.rng.u8(12..36) {
            let (name, value) = (self.name('v'), self.expression(&Ty::U64, 1));
            self.line(format!("let mut {name}: u64 = {value};"));
            self.declare(&name, &Ty::U64, Mode::Mutable);
        }
    }
}
