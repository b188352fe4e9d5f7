//! The types of random programs.

use std::fmt;

use super::Generator;

#[derive(Clone, PartialEq)]
pub enum Ty {
    Bool,
    /// The width, and whether it is signed.
    Int(u32, bool),
    Hash,
    Array(Box<Ty>, usize),
    Vec(Box<Ty>),
    Tuple(Vec<Ty>),
    Option(Box<Ty>),
    Struct(usize),
    Enum(usize),
}

pub enum Definition {
    /// With one field, it is a nominal type around that.
    Struct(Vec<Ty>),
    Enum(Vec<Vec<Ty>>),
}

impl Ty {
    pub const U64: Self = Self::Int(64, false);
    pub const BYTE: Self = Self::Int(8, false);

    pub fn bytes(length: usize) -> Self {
        Self::Array(Box::new(Self::BYTE), length)
    }

    pub fn element(&self) -> Option<&Self> {
        if let Self::Array(element, _) | Self::Vec(element) = self { Some(element) } else { None }
    }
}

pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// A variant's name, with its fields if it has any.
pub fn applied<T: ToString>(variant: &str, fields: &[T]) -> String {
    if fields.is_empty() {
        variant.into()
    } else {
        format!("{variant}({})", list(fields.iter().map(T::to_string)))
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => write!(f, "bool"),
            Self::Int(bits, signed) => write!(f, "{}{bits}", if *signed { 'i' } else { 'u' }),
            Self::Hash => write!(f, "Hash"),
            Self::Array(element, length) => write!(f, "[{element}; {length}]"),
            Self::Vec(element) => write!(f, "Vec<{element}>"),
            Self::Tuple(fields) => write!(f, "({})", list(fields)),
            Self::Option(inner) => write!(f, "Option<{inner}>"),
            Self::Struct(index) | Self::Enum(index) => write!(f, "T{index}"),
        }
    }
}

impl Generator {
    pub(super) fn int_type(&mut self) -> Ty {
        let bits = self.pick(&[8, 16, 32, 64, 64, 64, 128, 128]);
        if self.one_in(30) { Ty::Int(256, false) } else { Ty::Int(bits, self.one_in(4)) }
    }

    pub(super) fn holds_vector(&self, ty: &Ty) -> bool {
        let variants = self.variants(ty).into_iter().flat_map(|(_, fields)| fields);
        let mut parts =
            variants.chain(self.fields(ty).into_iter().map(|(_, ty)| ty)).chain(ty.element().cloned());
        matches!(ty, Ty::Vec(_)) || parts.any(|part| self.holds_vector(&part))
    }

    pub(super) fn any_type(&mut self, depth: u32) -> Ty {
        match self.rng.u32(0..if depth == 0 { 6 } else { 19 }) {
            0 => Ty::Bool,
            1..6 => self.int_type(),
            6 => Ty::Hash,
            7 => Ty::bytes(self.pick(&[1, 3, 7, 8, 9, 20, 65, 200])),
            8 | 9 => Ty::Array(Box::new(self.any_type(depth - 1)), self.rng.usize(1..6)),
            10 => Ty::Tuple((0..self.rng.usize(2..4)).map(|_| self.any_type(depth - 1)).collect()),
            11 => Ty::Option(Box::new(self.any_type(depth - 1))),
            // Values meet more often when types repeat.
            12..14 if !self.variables.is_empty() => {
                self.variables[self.rng.usize(..self.variables.len())].ty.clone()
            }
            17 | 18 => {
                let element = Some(self.any_type(depth - 1)).filter(|ty| !self.holds_vector(ty));
                Ty::Vec(Box::new(element.unwrap_or(Ty::BYTE)))
            }
            _ if self.definitions.is_empty() => Ty::U64,
            _ => {
                let index = self.rng.usize(..self.definitions.len());
                if let Definition::Struct(_) = self.definitions[index] {
                    Ty::Struct(index)
                } else {
                    Ty::Enum(index)
                }
            }
        }
    }

    pub(super) fn define_type(&mut self) {
        let name = Ty::Struct(self.definitions.len());
        let types = |this: &mut Self, most| {
            (0..this.rng.usize(0..most)).map(|_| this.any_type(1)).collect::<Vec<_>>()
        };
        let definition = if self.one_in(3) {
            let variants: Vec<_> = (0..self.rng.usize(2..5)).map(|_| types(self, 3)).collect();
            let written =
                variants.iter().enumerate().map(|(index, fields)| applied(&format!("V{index}"), fields));
            self.line(format!("enum {name} {{ {} }}", list(written)));
            Definition::Enum(variants)
        } else {
            let fields = if self.one_in(3) { vec![self.any_type(1)] } else { types(self, 5) };
            let written = fields.iter().enumerate().map(|(index, ty)| format!("m{index}: {ty}"));
            self.line(match &fields[..] {
                [only] => format!("struct {name}({only});"),
                _ => format!("struct {name} {{ {} }}", list(written)),
            });
            Definition::Struct(fields)
        };
        self.definitions.push(definition);
    }

    pub(super) fn fields(&self, ty: &Ty) -> Vec<(String, Ty)> {
        let (prefix, types) = match ty {
            Ty::Tuple(types) => ("", types),
            &Ty::Struct(index) if let Definition::Struct(types) = &self.definitions[index] => {
                (if types.len() == 1 { "" } else { "m" }, types)
            }
            _ => return vec![],
        };
        types.iter().enumerate().map(|(index, ty)| (format!("{prefix}{index}"), ty.clone())).collect()
    }

    pub(super) fn variants(&self, ty: &Ty) -> Vec<(String, Vec<Ty>)> {
        match ty {
            Ty::Option(inner) => vec![("Some".into(), vec![(**inner).clone()]), ("None".into(), vec![])],
            &Ty::Enum(index) if let Definition::Enum(variants) = &self.definitions[index] => variants
                .iter()
                .enumerate()
                .map(|(at, fields)| (format!("{ty}::V{at}"), fields.clone()))
                .collect(),
            _ => vec![],
        }
    }

    /// A pattern for the variant, and the new names that it binds.
    pub(super) fn pattern(&mut self, variant: &str, fields: &[Ty]) -> (String, Vec<String>) {
        let names: Vec<_> = fields.iter().map(|_| self.name('b')).collect();
        (applied(variant, &names), names)
    }
}
