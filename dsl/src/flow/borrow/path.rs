//! The way from an owner to a part of it.

use smallvec::SmallVec;

/// The elements from `start` up to `end`, or some that lie among them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Bounds {
    pub start: u32,
    pub end: u32,
}

impl Bounds {
    pub const ANY: Self = Self { start: 0, end: u32::MAX };

    fn meets(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    fn covers(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Step {
    Field(usize),
    Payload {
        variant: usize,
        field: usize,
    },
    /// The block that holds a vector's elements.
    Block,
    Element(Bounds),
    /// A slice, which is always the last step. If `exact`, it begins at the start of its bounds.
    Range {
        bounds: Bounds,
        exact: bool,
    },
    /// Whichever part a closure picks. Nothing follows it.
    Unknown,
}

impl Step {
    fn bounds(self) -> Option<Bounds> {
        match self {
            Self::Element(bounds) | Self::Range { bounds, .. } => Some(bounds),
            _ => None,
        }
    }
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Path(SmallVec<[Step; 2]>);

impl Path {
    pub fn of(step: Step) -> Self {
        Self::default().then(step)
    }

    pub fn is_whole(&self) -> bool {
        self.0.is_empty()
    }

    pub fn enters_vector(&self) -> bool {
        self.0.contains(&Step::Block)
    }

    pub fn is_unknown(&self) -> bool {
        self.0.last() == Some(&Step::Unknown)
    }

    pub fn then(mut self, mut step: Step) -> Self {
        match (self.0.last(), &mut step) {
            (Some(Step::Unknown), _) => return self,
            (Some(&Step::Range { bounds: outer, exact }), inner) => {
                self.0.pop();
                if let Step::Element(bounds) | Step::Range { bounds, .. } = inner {
                    let start = outer.start.saturating_add(bounds.start);
                    let end = outer.start.saturating_add(bounds.end).min(outer.end);
                    *bounds = if exact { Bounds { start, end } } else { outer };
                }
                if let Step::Range { exact: inner, .. } = inner {
                    *inner &= exact;
                }
            }
            _ => {}
        }
        self.0.push(step);
        self
    }

    pub fn join(self, rest: &Self) -> Self {
        rest.0.iter().copied().fold(self, Self::then)
    }

    /// Forgets where a slice begins, so that a loop that shortens one gives no new paths.
    pub fn blurred(mut self) -> Self {
        if let Some(Step::Range { exact, .. }) = self.0.last_mut() {
            *exact = false;
        }
        self
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(&a, &b)| match (a, b) {
            (Step::Field(a), Step::Field(b)) => a == b,
            (Step::Payload { variant, field }, Step::Payload { variant: other, field: its }) => {
                variant != other || field == its
            }
            _ => a.bounds().zip(b.bounds()).is_none_or(|(a, b)| a.meets(b)),
        })
    }

    /// Whether `inner` could have been reached by way of this path.
    pub fn leads_to(&self, inner: &Self) -> bool {
        self.0.len() <= inner.0.len()
            && self.0.iter().zip(&inner.0).all(|(&a, &b)| match (a, b) {
                (Step::Range { .. }, Step::Unknown) => true,
                (Step::Range { bounds, .. }, _) | (Step::Element(bounds), Step::Element(_)) => {
                    b.bounds().is_some_and(|inner| bounds.covers(inner))
                }
                _ => a == b,
            })
    }

    /// Whether the part may cease to exist when what lies at the overlapping path `outer` is replaced.
    pub fn is_fragile_below(&self, outer: &Self) -> bool {
        let above = outer.0.len() - usize::from(outer.is_unknown());
        self.is_unknown()
            || self.0.iter().skip(above).any(|step| matches!(step, Step::Payload { .. } | Step::Block))
    }
}
