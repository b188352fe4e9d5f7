//! The types of a contract file, and their sizes.
//!
//! Each type is stored once, so equal types have equal [`Type`]s, and a named type equals no other.
//! Types may nest to any depth, so nothing here recurses.

use std::collections::BTreeMap;
use std::ops::Deref;

use foldhash::{HashMap, HashSet};

use super::json::{Definition, Field};
use crate::budget::Budget;
use crate::finding::{Checked, Rule};

pub const ENUM_NUMBER_BYTES: u64 = 4;
/// The steps that keeping a type costs.
const TYPE_COST: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type(pub usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Never,
    Bool,
    Integer { bytes: u64, signed: bool },
    Array { element: Type, length: u64 },
    Tuple(Vec<Type>),
    Reference { target: Type, mutable: bool },
    Slice { element: Type, mutable: bool },
    Struct { word: bool, positional: bool, fields: Vec<Type> },
    Enum { variants: Vec<Vec<Type>>, numbers: Vec<u32> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    Data,
    Pointer,
}

/// The bytes that a pointer among a signature's words stands for.
#[derive(Clone, Copy)]
pub struct Loan {
    /// The pointer's position among the words.
    pub word: usize,
    pub kind: LoanKind,
    /// The width of one element.
    pub width: u64,
    pub count: Count,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoanKind {
    Shared,
    Mutable,
    /// A parameter that is passed by `pointer`.
    Value,
    /// A parameter that is passed by `pointer-length`.
    ValueWithLength,
    Destination,
}

#[derive(Clone, Copy)]
pub enum Count {
    One,
    /// As many as the next word says.
    Length,
    /// One if the word at this position is the variant's number, and else none.
    InVariant {
        word: usize,
        number: u32,
    },
}

impl Loan {
    pub fn is_writable(&self) -> bool {
        matches!(self.kind, LoanKind::Mutable | LoanKind::Destination)
    }
}

#[derive(Clone, Copy)]
struct Size {
    /// `None` for a view.
    width: Option<u64>,
    words: u64,
}

/// The types that have been read.
pub struct Table {
    shapes: Vec<Shape>,
    /// Filled for every type, except while the definitions are being read.
    sizes: Vec<Option<Size>>,
    /// Of the structs and enums, which are the first types.
    pub names: Vec<String>,
    pub innermost_first: Vec<Type>,
}

impl Table {
    pub fn shape(&self, ty: Type) -> &Shape {
        &self.shapes[ty.0]
    }

    /// Its bytes in memory. `None` for a view.
    pub fn width(&self, ty: Type) -> Option<u64> {
        self.sizes[ty.0]?.width
    }

    pub fn word_count(&self, ty: Type) -> u64 {
        self.sizes[ty.0].map_or(0, |size| size.words)
    }

    pub fn nominal_names(&self) -> Vec<String> {
        let named = self.names.iter().enumerate();
        named.filter(|&(position, _)| self.is_nominal(Type(position))).map(|(_, name)| name.clone()).collect()
    }

    /// Whether it is a struct that only gives a name of its own to the bytes of its first field.
    pub fn is_nominal(&self, ty: Type) -> bool {
        let Shape::Struct { word, positional, fields } = self.shape(ty) else { return false };
        *word || *positional && self.width(ty) > Some(0) && self.width(ty) == self.width(fields[0])
    }
}

impl Deref for Types<'_> {
    type Target = Table;

    fn deref(&self) -> &Table {
        &self.table
    }
}

pub struct Types<'a> {
    budget: &'a Budget,
    pub table: Table,
    unnamed: HashMap<Shape, Type>,
    named: HashMap<&'a str, Type>,
}

/// A type whose text has begun, and that waits for the type inside it.
enum Open {
    Reference {
        mutable: bool,
    },
    /// An array, or after a reference perhaps a slice.
    Bracket,
    Tuple(Vec<Type>),
}

impl<'a> Types<'a> {
    pub fn new(definitions: &'a BTreeMap<String, Definition>, budget: &'a Budget) -> Checked<Self> {
        budget.spend(TYPE_COST * definitions.len())?;
        let mut types = Self {
            budget,
            table: Table {
                shapes: vec![Shape::Never; definitions.len()],
                sizes: vec![None; definitions.len()],
                names: definitions.keys().cloned().collect(),
                innermost_first: Vec::new(),
            },
            unnamed: HashMap::default(),
            named: definitions
                .keys()
                .enumerate()
                .map(|(position, name)| (name.as_str(), Type(position)))
                .collect(),
        };
        for (position, (name, definition)) in definitions.iter().enumerate() {
            if name_length(name) != name.len() || name.is_empty() || primitive(name).is_some() {
                return Rule::Type.refuse(format!("`{name}` cannot name a type"));
            }
            types.table.shapes[position] = types.define(name, definition)?;
        }
        for (position, name) in definitions.keys().enumerate() {
            types.measure(Type(position), name)?;
        }
        Ok(types)
    }

    pub fn parse(&mut self, text: &str) -> Checked<Type> {
        let ty = self.read(text)?;
        self.measure(ty, text)?;
        Ok(ty)
    }

    /// Appends the words in which a value of `ty` travels, and a loan for each pointer among them.
    pub fn push_words(&self, ty: Type, words: &mut Vec<Word>, loans: &mut Vec<Loan>) -> Checked<()> {
        let mut pending = vec![(ty, Count::One)];
        while let Some((ty, count)) = pending.pop() {
            self.budget.spend(1)?;
            let word = words.len();
            let mut lend = |target, mutable, count| {
                let kind = if mutable { LoanKind::Mutable } else { LoanKind::Shared };
                loans.extend(self.width(target).map(|width| Loan { word, kind, width, count }));
            };
            match self.shape(ty) {
                _ if self.width(ty).is_some() => {
                    let count = usize::try_from(self.word_count(ty)).unwrap_or(usize::MAX);
                    self.budget.spend(count.saturating_mul(TYPE_COST))?;
                    words.resize(words.len() + count, Word::Data);
                }
                &Shape::Reference { target, mutable } if self.width(target).is_some() => {
                    lend(target, mutable, count);
                    words.push(Word::Pointer);
                }
                &Shape::Slice { element, mutable } => {
                    lend(element, mutable, Count::Length);
                    words.extend([Word::Pointer, Word::Data]);
                }
                Shape::Enum { variants, numbers } => {
                    words.push(Word::Data);
                    for (fields, &number) in variants.iter().zip(numbers).rev() {
                        self.budget.spend(1 + fields.len())?;
                        pending
                            .extend(fields.iter().rev().map(|&ty| (ty, Count::InVariant { word, number })));
                    }
                }
                shape => {
                    let parts = parts(shape);
                    self.budget.spend(parts.len())?;
                    pending.extend(parts.into_iter().rev().map(|part| (part, count)));
                }
            }
        }
        Ok(())
    }

    fn define(&mut self, name: &str, definition: &Definition) -> Checked<Shape> {
        let Definition { kind, word, fields, variants } = definition;
        Ok(match (kind.as_str(), word, fields, variants) {
            ("struct", Some(word), Some(fields), None) => {
                let positional = fields.first().is_some_and(|first| first.name == "0");
                Shape::Struct { word: *word, positional, fields: self.fields(name, fields)? }
            }
            ("enum", None, None, Some(variants)) => {
                let mut numbers = HashSet::default();
                if let Some(second) = variants.iter().find(|variant| !numbers.insert(variant.number)) {
                    Rule::Type.breach(format!("`{name}::{}` has another variant's number", second.name))?;
                }
                let numbers = variants.iter().map(|variant| variant.number).collect();
                let variants = variants.iter().map(|variant| self.fields(name, &variant.fields));
                Shape::Enum { variants: variants.collect::<Checked<_>>()?, numbers }
            }
            _ => {
                return Rule::Format.refuse(format!("`{name}` has the keys of neither a struct nor an enum"));
            }
        })
    }

    fn fields(&mut self, name: &str, fields: &[Field]) -> Checked<Vec<Type>> {
        let mut names = HashSet::default();
        if let Some(second) = fields.iter().find(|field| !names.insert(&field.name)) {
            Rule::Type.breach(format!("`{name}` has two fields named `{}`", second.name))?;
        }
        fields.iter().map(|field| self.read(&field.ty)).collect()
    }

    fn intern(&mut self, shape: Shape) -> Checked<Type> {
        if let Some(&ty) = self.unnamed.get(&shape) {
            return Ok(ty);
        }
        self.budget.spend(TYPE_COST)?;
        let ty = Type(self.shapes.len());
        self.table.shapes.push(shape.clone());
        self.table.sizes.push(None);
        self.unnamed.insert(shape, ty);
        Ok(ty)
    }

    fn read(&mut self, text: &str) -> Checked<Type> {
        let malformed = || Rule::Type.broken(format!("`{text}` is not a type"));
        let (mut rest, mut open) = (text, Vec::new());
        loop {
            let mut ty = self.read_innermost(&mut rest, &mut open)?.ok_or_else(malformed)?;
            loop {
                let shape = match open.pop() {
                    None if rest.is_empty() => return Ok(ty),
                    None => return Err(malformed()),
                    Some(Open::Reference { mutable }) => Shape::Reference { target: ty, mutable },
                    Some(Open::Bracket) if eat(&mut rest, "]") => match open.pop() {
                        Some(Open::Reference { mutable }) => Shape::Slice { element: ty, mutable },
                        _ => return Err(malformed()),
                    },
                    Some(Open::Bracket) => {
                        Shape::Array { element: ty, length: array_length(&mut rest).ok_or_else(malformed)? }
                    }
                    Some(Open::Tuple(mut fields)) => {
                        fields.push(ty);
                        if eat(&mut rest, ", ") {
                            open.push(Open::Tuple(fields));
                            break;
                        }
                        if !eat(&mut rest, if fields.len() == 1 { ",)" } else { ")" }) {
                            return Err(malformed());
                        }
                        Shape::Tuple(fields)
                    }
                };
                ty = self.intern(shape)?;
            }
        }
    }

    /// Reads openings up to a type that has none inside it.
    fn read_innermost(&mut self, rest: &mut &str, open: &mut Vec<Open>) -> Checked<Option<Type>> {
        loop {
            self.budget.spend(4)?;
            if eat(rest, "()") {
                return self.intern(Shape::Tuple(Vec::new())).map(Some);
            } else if eat(rest, "!") {
                return self.intern(Shape::Never).map(Some);
            } else if eat(rest, "&") {
                open.push(Open::Reference { mutable: eat(rest, "mut ") });
            } else if eat(rest, "[") {
                open.push(Open::Bracket);
            } else if eat(rest, "(") {
                open.push(Open::Tuple(Vec::new()));
            } else {
                break;
            }
        }
        let name;
        (name, *rest) = rest.split_at(name_length(rest));
        match (primitive(name), self.named.get(name)) {
            (Some(shape), _) => self.intern(shape).map(Some),
            (None, Some(&ty)) => Ok(Some(ty)),
            (None, None) if name.is_empty() => Ok(None),
            (None, None) => Rule::Type.refuse(format!("the type `{name}` is not defined")),
        }
    }

    /// Sizes `root` and the types inside it, innermost first.
    fn measure(&mut self, root: Type, name: &str) -> Checked<()> {
        let mut begun = HashSet::default();
        let mut pending = vec![(root, false)];
        while let Some((ty, parts_done)) = pending.pop() {
            if parts_done {
                let size = self.size_of(self.shape(ty));
                self.table.innermost_first.push(ty);
                self.table.sizes[ty.0] =
                    Some(size.map_err(|fault| Rule::Type.broken(format!("`{name}` {fault}")))?);
            } else if self.sizes[ty.0].is_none() {
                if !begun.insert(ty) {
                    return Rule::Type.refuse(format!("`{name}` holds a type that holds itself"));
                }
                pending.push((ty, true));
                pending.extend(parts(self.shape(ty)).into_iter().map(|part| (part, false)));
            }
        }
        Ok(())
    }

    fn size_of(&self, shape: &Shape) -> Result<Size, &'static str> {
        const TOO_LARGE: &str = "is too large";
        let runs = |width: u64| Size { width: Some(width), words: width.div_ceil(8) };
        let stored = |element| self.width(element).ok_or("keeps a view in memory");
        let record = |fields: &[Type]| {
            fields.iter().try_fold(runs(0), |size, &field| {
                let width = match (size.width, self.width(field)) {
                    (Some(before), Some(width)) => Some(before.checked_add(width).ok_or(TOO_LARGE)?),
                    _ => None,
                };
                Ok(Size { width, words: size.words.saturating_add(self.word_count(field)) })
            })
        };
        match shape {
            Shape::Never => Ok(runs(0)),
            Shape::Bool => Ok(runs(1)),
            Shape::Integer { bytes, .. } => Ok(runs(*bytes)),
            Shape::Array { element, length } => {
                stored(*element)?.checked_mul(*length).map(runs).ok_or(TOO_LARGE)
            }
            Shape::Reference { target, .. } => {
                Ok(Size { width: None, words: self.width(*target).map_or(self.word_count(*target), |_| 1) })
            }
            Shape::Slice { element, .. } => stored(*element).map(|_| Size { width: None, words: 2 }),
            Shape::Tuple(fields) | Shape::Struct { word: false, fields, .. } => record(fields),
            Shape::Struct { word: true, fields, .. } => match record(fields)? {
                size @ Size { width: Some(_), words: 1 } => Ok(size),
                _ => Err("has a struct that claims to be one word and is not"),
            },
            Shape::Enum { variants, .. } => {
                let sizes = variants.iter().map(|fields| record(fields)).collect::<Result<Vec<_>, _>>()?;
                match sizes.iter().try_fold(0, |room, size| Some(size.width?.max(room))) {
                    Some(room) => Ok(Size {
                        width: Some(room.checked_add(ENUM_NUMBER_BYTES).ok_or(TOO_LARGE)?),
                        words: 1 + runs(room).words,
                    }),
                    None => Ok(Size {
                        width: None,
                        words: sizes.iter().fold(1, |sum, size| sum.saturating_add(size.words)),
                    }),
                }
            }
        }
    }
}

pub fn parts(shape: &Shape) -> Vec<Type> {
    match shape {
        Shape::Never | Shape::Bool | Shape::Integer { .. } => Vec::new(),
        Shape::Array { element: part, .. }
        | Shape::Slice { element: part, .. }
        | Shape::Reference { target: part, .. } => vec![*part],
        Shape::Tuple(fields) | Shape::Struct { fields, .. } => fields.clone(),
        Shape::Enum { variants, .. } => variants.concat(),
    }
}

fn primitive(name: &str) -> Option<Shape> {
    let bytes = match name {
        "bool" => return Some(Shape::Bool),
        "u8" | "i8" => 1,
        "u16" | "i16" => 2,
        "u32" | "i32" => 4,
        "u64" | "i64" => 8,
        "u128" | "i128" => 16,
        "u256" => 32,
        _ => return None,
    };
    Some(Shape::Integer { bytes, signed: name.starts_with('i') })
}

fn eat(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

fn array_length(rest: &mut &str) -> Option<u64> {
    let (digits, after) = rest.strip_prefix("; ")?.split_once(']')?;
    *rest = after;
    digits.parse().ok()
}

/// The length of the name, with its arguments, that `text` starts with.
fn name_length(text: &str) -> usize {
    let (mut depth, mut length) = (0usize, 0);
    for (position, character) in text.char_indices() {
        match character {
            'a'..='z' | 'A'..='Z' | '_' => {}
            _ if position == 0 => break,
            '0'..='9' | ':' => {}
            '<' => depth += 1,
            _ if depth == 0 => break,
            '>' => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            length = position + character.len_utf8();
        }
    }
    length
}
