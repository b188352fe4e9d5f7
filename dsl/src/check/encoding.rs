//! Which types have an encoding, and what sizes it can have.

use std::ops::RangeInclusive;

use cellc_ir::TAG_BYTES;

use super::Checker;
use super::error::{Checked, Problem, Reported};
use super::items::Lang;
use super::ty::{Kind, Ty};
use crate::source::Span;
use crate::syntax::ast::Flavour;

/// The library's types that may come from a transaction, and are taken whole.
const DATA: [Lang; 5] = [Lang::Hash, Lang::Address, Lang::ScriptHash, Lang::Epoch, Lang::Since];

/// The size of a count, a total or an offset.
pub const NUMBER_BYTES: u64 = 4;

pub type Sizes = RangeInclusive<u64>;

#[derive(Clone)]
pub enum Encoding {
    /// The value as it lies in memory.
    Fixed(u64),
    /// Any of these sizes.
    Varying(Vec<Sizes>),
}

impl Encoding {
    pub fn fixed(&self) -> Option<u64> {
        if let Self::Fixed(size) = *self { Some(size) } else { None }
    }

    pub fn sizes(&self) -> Vec<Sizes> {
        match self {
            Self::Fixed(size) => vec![*size..=*size],
            Self::Varying(sizes) => sizes.clone(),
        }
    }

    pub fn least(&self) -> u64 {
        self.sizes().iter().map(|sizes| *sizes.start()).min().unwrap_or(0)
    }

    pub fn most(&self) -> u64 {
        self.sizes().iter().map(|sizes| *sizes.end()).max().unwrap_or(0)
    }

    fn at_least(size: u64) -> Self {
        Self::Varying(vec![size..=u64::MAX])
    }
}

/// What a slice is, where it stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slices {
    /// In a table: a count, then the elements.
    Counted,
    /// All the bytes that the values around it leave.
    Rest,
}

/// Values that lie end to end. The size of at most one varies, so the others can be found from the
/// two ends.
#[derive(Default)]
pub struct Row {
    /// The bytes of fixed size before the one that varies, and after it.
    pub before: u64,
    pub after: u64,
    pub varying: Option<(Encoding, Span)>,
}

#[derive(Clone, Copy)]
pub enum Position {
    /// So many bytes from the start.
    Front(u64),
    Middle,
    /// So many bytes after the one that varies.
    Back(u64),
}

impl Row {
    pub fn after(before: u64) -> Self {
        Self { before, ..Self::default() }
    }

    pub fn fixed_bytes(&self) -> u64 {
        self.before + self.after
    }

    fn encoding(&self) -> Encoding {
        let fixed = self.fixed_bytes();
        let grown = |sizes: Sizes| sizes.start() + fixed..=sizes.end().saturating_add(fixed);
        match &self.varying {
            Some((middle, _)) => Encoding::Varying(middle.sizes().into_iter().map(grown).collect()),
            None => Encoding::Fixed(fixed),
        }
    }
}

impl Checker<'_> {
    pub fn is_table(&self, ty: Ty) -> bool {
        matches!(self.table.kind(ty), Kind::Adt(id) if self.items.adts[id].flavour == Flavour::Table)
    }

    /// Whether a cell of the running script may hold it.
    pub fn is_resource(&self, ty: Ty) -> bool {
        let Kind::Adt(id) = self.table.kind(ty) else { return false };
        matches!(self.items.adts[id].flavour, Flavour::Resource | Flavour::Table)
    }

    /// Whether it is a resource that admits trailing data, in any variant.
    pub fn is_open(&self, ty: Ty) -> bool {
        (0..self.variant_count(ty)).any(|variant| self.trailing_mark(ty, variant).is_some())
    }

    pub fn trailing_mark(&self, ty: Ty, variant: usize) -> Option<Span> {
        let Kind::Adt(id) = self.table.kind(ty) else { return None };
        self.items.adts[id].variants[variant].fields.open
    }

    /// Whether it is one of the library's types that have no parts to decode.
    pub fn is_atom(&self, ty: Ty) -> bool {
        DATA.iter().any(|&lang| self.is(ty, lang))
    }

    /// The element type of a `&[T]`.
    pub fn slice_element(&self, ty: Ty) -> Option<Ty> {
        let target = (self.table.kind(ty) == Kind::Ref { mutable: false }).then(|| self.table.inner(ty))?;
        (self.table.kind(target) == Kind::Slice).then(|| self.table.inner(target))
    }

    /// What a table's field of this declared type is: its vectors are borrowed from the encoding.
    pub fn in_place(&mut self, ty: Ty, span: Span) -> Checked<Ty> {
        if !self.is(ty, Lang::Option) && !self.is(ty, Lang::Vec) {
            return Ok(ty);
        }
        let inner = self.in_place(self.table.inner(ty), span)?;
        Ok(match () {
            _ if self.is(ty, Lang::Option) => self.lang(Lang::Option, &[inner]),
            _ if self.encoding(inner, Slices::Counted, span)?.fixed().is_some() => {
                self.table.slice_ref(inner, false)
            }
            _ => self.lang(Lang::Vector, &[inner]),
        })
    }

    /// Refuses a type that has none.
    pub fn encoding(&mut self, ty: Ty, slices: Slices, span: Span) -> Checked<Encoding> {
        let size = self.size(ty, span)?.into();
        if let Some(element) = self.slice_element(ty) {
            if self.element_size(element, span)? == 0 {
                return Err(self.not_data(
                    ty,
                    span,
                    "its elements have no bytes",
                    "decode their number instead",
                ));
            }
            return Ok(Encoding::at_least(if slices == Slices::Counted { NUMBER_BYTES } else { 0 }));
        }
        match self.table.kind(ty) {
            Kind::Int(_) | Kind::Bool => Ok(Encoding::Fixed(size)),
            Kind::Array => self.element_size(self.table.inner(ty), span).map(|_| Encoding::Fixed(size)),
            _ if self.is_atom(ty) => Ok(Encoding::Fixed(size)),
            _ if self.is(ty, Lang::SighashAllDigest) => {
                let error = Problem::Digest.at(span, "a `SighashAllDigest` cannot be decoded");
                let error = error.label("it would come from the transaction");
                self.fail(error.hint("`tx.sighash_all()` is its only source"))
            }
            _ if self.is(ty, Lang::Option) => {
                let value = self.encoding(self.table.inner(ty), slices, span)?;
                Ok(Encoding::Varying([vec![0..=0], value.sizes()].concat()))
            }
            _ if self.is(ty, Lang::Vector) => {
                self.encoding(self.table.inner(ty), Slices::Counted, span)?;
                Ok(Encoding::at_least(NUMBER_BYTES))
            }
            _ if self.is(ty, Lang::Vec) => {
                let borrowed = self.table.slice_ref(self.table.inner(ty), false);
                self.encoding(borrowed, Slices::Counted, span)
            }
            _ if self.is_table(ty) => {
                let (mut least, mut most) = (NUMBER_BYTES, NUMBER_BYTES);
                for field in self.fields(ty, 0) {
                    let field = self.encoding(field, Slices::Counted, span)?;
                    least += NUMBER_BYTES + field.least();
                    most = most.saturating_add(NUMBER_BYTES).saturating_add(field.most());
                }
                Ok(Encoding::Varying(vec![least..=most]))
            }
            Kind::Adt(_) if self.is_enum(ty) => self.union(ty, size, span),
            Kind::Adt(id) if self.items.is_library(id) && !self.has_public_fields(ty) => {
                Err(self.no_encoding(ty, span))
            }
            Kind::Tuple | Kind::Adt(_) => Ok(self.row(ty, 0, span)?.0.encoding()),
            _ => Err(self.no_encoding(ty, span)),
        }
    }

    /// Whether the encoding, but for trailing data, is never longer than the value is in memory.
    pub fn is_bounded(&mut self, ty: Ty, span: Span) -> Checked<bool> {
        let mut is_bounded = !self.is_table(ty);
        for variant in 0..self.variant_count(ty) {
            let (row, _) = if is_bounded { self.row(ty, variant, span)? } else { break };
            is_bounded = row.encoding().most() <= self.size(ty, span)?.into();
        }
        let id = self.concrete(ty, span)?;
        Ok(is_bounded && !self.is_view(id))
    }

    fn has_public_fields(&self, ty: Ty) -> bool {
        let Kind::Adt(id) = self.table.kind(ty) else { return true };
        let fields = &self.items.adts[id].variants[0].fields.list;
        !fields.is_empty() && fields.iter().all(|field| field.public)
    }

    fn union(&mut self, ty: Ty, size: u64, span: Span) -> Checked<Encoding> {
        let (mut sizes, mut is_fixed) = (vec![], !self.is_open(ty));
        for variant in 0..self.variant_count(ty) {
            let own = self.row(ty, variant, span)?.0.encoding();
            is_fixed &= own.fixed() == Some(size);
            let is_open = self.trailing_mark(ty, variant).is_some();
            sizes.extend(if is_open { vec![own.least()..=u64::MAX] } else { own.sizes() });
        }
        Ok(if is_fixed { Encoding::Fixed(size) } else { Encoding::Varying(sizes) })
    }

    /// The fields of a tuple, a struct or an enum's variant.
    pub fn row(&mut self, ty: Ty, variant: usize, span: Span) -> Checked<(Row, Vec<(Ty, Position)>)> {
        let mut row = Row::after(if self.is_enum(ty) { TAG_BYTES.into() } else { 0 });
        let mut fields = vec![];
        for (index, field) in self.fields(ty, variant).into_iter().enumerate() {
            let declared = match self.table.kind(ty) {
                Kind::Adt(id) if !self.items.is_library(id) => {
                    self.items.adts[id].variants[variant].fields.list[index].ty.span
                }
                _ => span,
            };
            fields.push((field, self.add_to_row(&mut row, field, span, declared)?));
        }
        match (self.trailing_mark(ty, variant), &row.varying) {
            (Some(mark), &Some((_, first))) => Err(self.second_varying(mark, first)),
            _ => Ok((row, fields)),
        }
    }

    /// `span` is where the row is decoded.
    pub fn add_to_row(&mut self, row: &mut Row, ty: Ty, span: Span, declared: Span) -> Checked<Position> {
        let grow = |total: &mut u64, size| std::mem::replace(total, *total + size);
        match (self.encoding(ty, Slices::Rest, span)?, &row.varying) {
            (Encoding::Fixed(size), None) => Ok(Position::Front(grow(&mut row.before, size))),
            (Encoding::Fixed(size), Some(_)) => Ok(Position::Back(grow(&mut row.after, size))),
            (varying, None) => {
                row.varying = Some((varying, declared));
                Ok(Position::Middle)
            }
            (_, &Some((_, first))) => Err(self.second_varying(declared, first)),
        }
    }

    fn second_varying(&mut self, span: Span, first: Span) -> Reported {
        let error = Problem::NotData.at(span, "nothing tells where one of these ends and the next starts");
        let error = error.label("its size varies").also(first, "and so does this one's");
        self.report(error.hint("make them fields of a `table`, which has their offsets"))
    }

    fn element_size(&mut self, element: Ty, span: Span) -> Checked<u64> {
        self.encoding(element, Slices::Rest, span)?.fixed().ok_or_else(|| {
            let error = Problem::NotData.at(span, format!("the size of a `{}` varies", self.show(element)));
            let error = error.label("so elements cannot lie end to end");
            self.report(error.hint("a `Vec` in a `table` can hold tables, enums, options and vectors"))
        })
    }

    fn no_encoding(&mut self, ty: Ty, span: Span) -> Reported {
        let hint = "use integers, `bool`s, hashes, and arrays, records and tables of them";
        self.not_data(ty, span, "it has no encoding", hint)
    }

    fn not_data(&mut self, ty: Ty, span: Span, label: &str, hint: &str) -> Reported {
        let error = Problem::NotData.at(span, format!("`{}` cannot be decoded", self.show(ty)));
        self.report(error.label(label).hint(hint))
    }
}
