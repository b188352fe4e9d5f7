//! Which nominal type each byte and each word of a type belongs to.

use std::ops::Range;

use foldhash::HashMap;

use crate::budget::Budget;
use crate::contract::types::{ENUM_NUMBER_BYTES, Shape, Table, Type, parts};
use crate::finding::Checked;

/// A type with more runs of differently labelled bytes is taken as one run.
const MOST_SPANS: usize = 32;

/// A nominal type, or `None` for bytes that belong to none.
type Label = Option<Type>;

/// A set of labels, of which one applies. It is stored once, so equal sets are equal numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Labels(usize);

impl Labels {
    /// Of bytes in the arena or outside an object, which are not this rule's concern. It fits everything.
    pub const FREE: Self = Self(0);
    pub const PLAIN: Self = Self(1);
}

pub type Span = (Range<u64>, Labels);

/// What one word of a signature carries.
#[derive(Clone, Copy)]
pub enum Carried {
    Data(Labels),
    Pointer { target: Type, is_slice: bool, reads: bool, writes: bool },
}

pub struct Labelling<'a> {
    pub types: &'a Table,
    pub budget: &'a Budget,
    /// Each is sorted.
    sets: Vec<Vec<Label>>,
    numbers: HashMap<Vec<Label>, Labels>,
    /// For each type, the labels of all its bytes, and then of each run of them.
    layouts: Vec<(Labels, Vec<Span>)>,
}

impl<'a> Labelling<'a> {
    pub fn new(types: &'a Table, budget: &'a Budget) -> Checked<Self> {
        let layouts = vec![(Labels::FREE, Vec::new()); types.innermost_first.len()];
        let mut this = Self { types, budget, sets: Vec::new(), numbers: HashMap::default(), layouts };
        this.intern(vec![])?;
        this.intern(vec![None])?;
        for &ty in &types.innermost_first {
            let Some(width @ 1..) = types.width(ty) else { continue };
            let parts = parts(types.shape(ty));
            let whole = match parts[..] {
                _ if types.is_nominal(ty) => this.intern(vec![Some(ty)])?,
                [] => Labels::PLAIN,
                _ => this.union(parts.iter().map(|&part| this.whole(part)).collect())?,
            };
            let spans = this.lay_out(ty, width, whole)?;
            let whole = this.union(spans.iter().map(|&(_, labels)| labels).collect())?;
            this.layouts[ty.0] =
                (whole, if spans.len() > MOST_SPANS { vec![(0..width, whole)] } else { spans });
        }
        Ok(this)
    }

    /// An array is one run, and so is the room of an enum with several variants that have fields.
    fn lay_out(&self, ty: Type, width: u64, whole: Labels) -> Checked<Vec<Span>> {
        let (start, fields) = match self.types.shape(ty) {
            Shape::Tuple(fields) | Shape::Struct { fields, .. } if !self.types.is_nominal(ty) => (0, fields),
            Shape::Enum { variants, .. } => {
                let mut filled = variants.iter().filter(|fields| !fields.is_empty());
                match (filled.next(), filled.next()) {
                    (Some(fields), None) => (ENUM_NUMBER_BYTES, fields),
                    _ => {
                        return Ok(vec![
                            (0..ENUM_NUMBER_BYTES, Labels::PLAIN),
                            (ENUM_NUMBER_BYTES..width, whole),
                        ]);
                    }
                }
            }
            _ => return Ok(vec![(0..width, whole)]),
        };
        let mut spans = Vec::from_iter((start > 0).then_some((0..start, Labels::PLAIN)));
        let mut offset = start;
        for &field in fields {
            self.budget.spend(2 * self.spans(field).len())?;
            for (bytes, labels) in self.spans(field) {
                match spans.last_mut() {
                    Some((last, same)) if same == labels => last.end = offset + bytes.end,
                    _ => spans.push((offset + bytes.start..offset + bytes.end, *labels)),
                }
            }
            offset += self.types.width(field).unwrap_or(0);
        }
        Ok(spans)
    }

    pub fn whole(&self, ty: Type) -> Labels {
        self.layouts[ty.0].0
    }

    pub fn spans(&self, ty: Type) -> &[Span] {
        &self.layouts[ty.0].1
    }

    /// The labels of some of a type's bytes.
    pub fn within(&mut self, ty: Type, bytes: Range<u64>) -> Checked<Labels> {
        let touched =
            self.spans(ty).iter().filter(|(span, _)| span.start < bytes.end && bytes.start < span.end);
        self.union(touched.map(|&(_, labels)| labels).collect())
    }

    /// The library's type of this name. A program's own type may have the name too, in another module.
    pub fn named(&mut self, name: &str) -> Checked<Labels> {
        let is_it = |&ty: &Type| {
            self.types.is_nominal(ty) && self.types.names[ty.0].rsplit("::").next() == Some(name)
        };
        let labels: Vec<_> = (0..self.types.names.len()).map(Type).filter(is_it).map(Some).collect();
        if labels.is_empty() { Ok(Labels::PLAIN) } else { self.intern(labels) }
    }

    /// Appends what each word carries when a value of `ty` is passed as words.
    pub fn push_words(&mut self, ty: Type, words: &mut Vec<Carried>) -> Checked<()> {
        let (types, mut pending) = (self.types, vec![ty]);
        while let Some(ty) = pending.pop() {
            self.budget.spend(1)?;
            let pointer =
                |target, is_slice, writes| Carried::Pointer { target, is_slice, reads: true, writes };
            match (types.shape(ty), types.width(ty)) {
                (&Shape::Reference { target, mutable }, _) if types.width(target).is_some() => {
                    words.push(pointer(target, false, mutable));
                }
                (&Shape::Slice { element, mutable }, _) => {
                    words.extend([pointer(element, true, mutable), Carried::Data(Labels::PLAIN)]);
                }
                (Shape::Enum { .. }, Some(width)) => {
                    words.push(Carried::Data(Labels::PLAIN));
                    for start in (ENUM_NUMBER_BYTES..width).step_by(8) {
                        words.push(Carried::Data(self.within(ty, start..start + 8)?));
                    }
                }
                (shape @ (Shape::Tuple(_) | Shape::Struct { .. }), _) | (shape, None)
                    if !types.is_nominal(ty) =>
                {
                    words.extend(matches!(shape, Shape::Enum { .. }).then_some(Carried::Data(Labels::PLAIN)));
                    pending.extend(parts(shape).into_iter().rev());
                }
                _ => words.extend((0..types.word_count(ty)).map(|_| Carried::Data(self.whole(ty)))),
            }
        }
        Ok(())
    }

    pub fn union(&mut self, mut sets: Vec<Labels>) -> Checked<Labels> {
        sets.sort_unstable();
        sets.dedup();
        if let [only] = sets[..] {
            return Ok(only);
        }
        self.budget.spend(sets.iter().map(|set| self.sets[set.0].len()).sum())?;
        self.intern(sets.iter().flat_map(|set| &self.sets[set.0]).copied().collect())
    }

    fn intern(&mut self, mut labels: Vec<Label>) -> Checked<Labels> {
        self.budget.spend(8 + 2 * labels.len())?;
        labels.sort_unstable();
        labels.dedup();
        Ok(*self.numbers.entry(labels).or_insert_with_key(|labels| {
            self.sets.push(labels.clone());
            Labels(self.sets.len() - 1)
        }))
    }

    pub fn overlap(&self, a: Labels, b: Labels) -> Checked<bool> {
        self.budget.spend(1 + self.sets[a.0].len())?;
        Ok(self.sets[a.0].iter().any(|label| self.sets[b.0].binary_search(label).is_ok()))
    }

    pub fn show(&self, labels: Labels) -> String {
        let name = |label: &Label| {
            label.map_or("a plain value".into(), |ty| format!("`{}`", self.types.names[ty.0]))
        };
        self.sets[labels.0].iter().take(4).map(name).collect::<Vec<_>>().join(" or ")
    }
}
