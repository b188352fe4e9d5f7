//! Random expressions. Most cannot reject, so that a run gets far.

use super::types::{Ty, applied, list};
use super::{Function, Generator, Mode};

/// A variable or a part of one. `#` in the text stands for an index still to be chosen.
#[derive(Clone)]
pub struct Place {
    pub text: String,
    pub ty: Ty,
    pub root: usize,
}

impl Generator {
    pub(super) fn places(&self, writable: bool) -> Vec<Place> {
        let mut places = vec![];
        for (root, variable) in self.variables.iter().enumerate() {
            let is_mutable = matches!(variable.mode, Mode::Mutable | Mode::Exclusive | Mode::MutableSlice);
            if variable.exclusive > 0 || writable && (!is_mutable || variable.shared > 0 && !self.is_reckless)
            {
                continue;
            }
            let name = &variable.name;
            let (text, ty) = match (variable.mode, &variable.ty) {
                (Mode::Slice | Mode::MutableSlice, Ty::Array(element, _)) => {
                    (format!("{name}[# % {name}.len()]"), (**element).clone())
                }
                (Mode::Shared | Mode::Exclusive, ty) => (format!("(*{name})"), ty.clone()),
                (_, ty) => (name.clone(), ty.clone()),
            };
            self.add_parts(Place { text, ty, root }, &mut places);
        }
        places
    }

    fn add_parts(&self, place: Place, places: &mut Vec<Place>) {
        let parts = match &place.ty {
            Ty::Hash => vec![(".0".to_string(), Ty::bytes(32))],
            Ty::Array(element, length) => vec![(format!("[# % {length}]"), (**element).clone())],
            ty => self.fields(ty).into_iter().map(|(name, ty)| (format!(".{name}"), ty)).collect(),
        };
        for (suffix, ty) in parts {
            self.add_parts(Place { text: format!("{}{suffix}", place.text), ty, root: place.root }, places);
        }
        places.push(place);
    }

    pub(super) fn place(&mut self, writable: bool, depth: u32, fits: impl Fn(&Ty) -> bool) -> Option<Place> {
        let fitting: Vec<_> = self.places(writable).into_iter().filter(|place| fits(&place.ty)).collect();
        let mut place = self.rng.choice(fitting)?;
        self.variables[place.root].shared += 1;
        while place.text.contains('#') {
            let index = match depth {
                _ if self.rng.bool() => self.rng.u32(0..40).to_string(),
                0 => "seed".into(),
                _ => self.expression(&Ty::U64, depth - 1),
            };
            place.text = place.text.replacen('#', &index, 1);
        }
        self.variables[place.root].shared -= 1;
        Some(place)
    }

    pub(super) fn expression(&mut self, ty: &Ty, depth: u32) -> String {
        let depth = depth.min(2 + self.size);
        let inner = depth.saturating_sub(1);
        let found = match self.rng.u32(0..13) {
            _ if depth == 0 => self.place(false, 0, |other| other == ty).map(|place| place.text),
            0..4 => self.place(false, inner, |other| other == ty).map(|place| place.text),
            4 | 5 if self.calls_left > 0 && self.loops < 2 => {
                let fitting: Vec<_> = self.functions.iter().filter(|f| f.result == *ty).cloned().collect();
                self.rng.choice(fitting).and_then(|function| self.call(&function, inner))
            }
            6 => {
                let [condition, a, b] = [&Ty::Bool, ty, ty].map(|ty| self.expression(ty, inner));
                Some(format!("(if {condition} {{ {a} }} else {{ {b} }})"))
            }
            // A write in the middle of an expression shows the order of evaluation.
            7 if self.one_in(3) => {
                let assignment = self.assignment(inner);
                Some(format!("({{ {assignment} {} }})", self.expression(ty, inner)))
            }
            7 => self.place(false, inner, |ty| matches!(ty, Ty::Option(_) | Ty::Enum(_))).map(|subject| {
                let arms = self.variants(&subject.ty).into_iter().map(|(variant, fields)| {
                    let (pattern, names) = self.pattern(&variant, &fields);
                    let outer = self.variables.len();
                    names.iter().zip(&fields).for_each(|(name, ty)| self.declare(name, ty, Mode::Value));
                    let value = self.expression(ty, inner);
                    self.variables.truncate(outer);
                    format!("{pattern} => {value}")
                });
                format!("(match {} {{ {} }})", subject.text, list(arms))
            }),
            8 if self.loops < 2 && !self.holds_vector(ty) && self.rng.bool() => Some(self.scan(ty, inner)),
            9 if *ty == Ty::U64 && self.sees_transaction && self.loops < 2 => Some(self.reading(inner)),
            9 if self.one_in(4) => {
                Some(format!("chosen({})", list([&Ty::Bool, ty, ty].map(|ty| self.expression(ty, inner)))))
            }
            _ => None,
        };
        found.unwrap_or_else(|| self.build(ty, depth))
    }

    fn build(&mut self, ty: &Ty, depth: u32) -> String {
        let inner = depth.saturating_sub(1);
        match ty {
            Ty::Bool => self.condition(depth),
            &Ty::Int(bits, signed) => self.integer(bits, signed, depth),
            Ty::Hash => format!("Hash::from_bytes({})", self.expression(&Ty::bytes(32), inner)),
            Ty::Array(element, length) if *length > 5 || self.one_in(4) => {
                format!("[{}; {length}]", self.expression(element, inner))
            }
            Ty::Array(element, length) => {
                format!("[{}]", list((0..*length).map(|_| self.expression(element, inner))))
            }
            Ty::Vec(element) => self.vector(element, inner),
            Ty::Tuple(fields) => {
                format!("({})", list(fields.iter().map(|field| self.expression(field, inner))))
            }
            Ty::Struct(_) if let [(_, only)] = &self.fields(ty)[..] => {
                format!("{ty}({})", self.expression(only, inner))
            }
            Ty::Struct(_) => {
                let mut fields = self.fields(ty);
                self.rng.shuffle(&mut fields);
                let has_rest = depth > 0 && fields.len() > 1 && self.one_in(4);
                let given = fields.iter().skip(has_rest.into());
                let given =
                    list(given.map(|(name, field)| format!("{name}: {}", self.expression(field, inner))));
                let rest =
                    if has_rest { format!(", ..{}", self.expression(ty, inner)) } else { String::new() };
                format!("({ty} {{ {given}{rest} }})")
            }
            Ty::Option(int) if matches!(**int, Ty::Int(..)) && self.rng.bool() => {
                let method = self.pick(&["add", "sub", "mul", "div"]);
                format!("{}.checked_{method}({})", self.expression(int, inner), self.expression(int, inner))
            }
            Ty::Option(_) | Ty::Enum(_) => match self.pick(&self.variants(ty)) {
                (variant, _) if variant == "None" => format!("({{ let none: {ty} = None; none }})"),
                (variant, fields) => applied(
                    &variant,
                    &fields.iter().map(|field| self.expression(field, inner)).collect::<Vec<_>>(),
                ),
            },
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        let inner = depth.saturating_sub(1);
        let (ty, operators): (_, &[&str]) = match self.rng.u32(0..7) {
            _ if depth == 0 => return format!("((seed >> {}) & 1 == 1)", self.rng.u32(0..64)),
            0 => return format!("(!{})", self.expression(&Ty::Bool, inner)),
            1 => (Ty::Bool, &["&&", "||", "&", "|", "^"]),
            2 => (self.any_type(2), &["==", "!="]),
            _ => (self.int_type(), &["<", "<=", ">", ">=", "==", "!="]),
        };
        let (a, b) = (self.expression(&ty, inner), self.expression(&ty, inner));
        let same = self.name('s');
        // Comparing an expression with itself is an error.
        let b = if a == b { format!("({{ let {same} = {b}; {same} }})") } else { b };
        format!("({a} {} {b})", self.pick(operators))
    }

    /// `None` if there is nothing to lend for one of the references.
    pub(super) fn call(&mut self, function: &Function, depth: u32) -> Option<String> {
        self.calls_left = self.calls_left.saturating_sub(1);
        let before = self.variables.clone();
        let mut args = vec![Some(self.expression(&Ty::U64, depth))];
        for (ty, mode) in &function.parameters {
            let is_exclusive = matches!(mode, Mode::Exclusive | Mode::MutableSlice);
            args.push(match mode {
                Mode::Value | Mode::Mutable => Some(self.expression(ty, depth)),
                _ => self.place(is_exclusive, depth, |other| other == ty).map(|place| {
                    let root = &mut self.variables[place.root];
                    *if is_exclusive { &mut root.exclusive } else { &mut root.shared } += 1;
                    let part = match ty {
                        Ty::Array(_, length) if matches!(mode, Mode::Slice | Mode::MutableSlice) => {
                            format!("[{} % {length}..]", self.pick(&["seed", "0", "2"]))
                        }
                        _ => String::new(),
                    };
                    format!("&{}{}{part}", if is_exclusive { "mut " } else { "" }, place.text)
                }),
            });
        }
        self.variables = before;
        Some(format!("{}({})", function.name, list(args.into_iter().collect::<Option<Vec<_>>>()?)))
    }
}
