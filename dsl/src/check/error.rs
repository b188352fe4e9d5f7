//! The errors of names and types, and how they are reported.

use strum::EnumIter;

use super::Checker;
use crate::diagnostic::{Code, Diagnostic, Label};
use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter)]
pub enum Problem {
    UnknownName = 101,
    DuplicateName = 102,
    Private = 103,
    MissingModule = 104,
    WrongKind = 105,
    UnknownField = 106,
    UnknownMethod = 107,
    ForeignImpl = 108,
    Generics = 109,
    OutsideLoop = 110,
    NotBuilt = 111,

    Mismatch = 201,
    NominalMix = 202,
    CannotInfer = 203,
    ArgumentCount = 204,
    Fields = 205,
    Operand = 206,
    Cast = 207,
    LiteralRange = 208,
    Immutable = 209,
    DroppedResult = 210,
    SelfComparison = 211,
    Recursion = 212,
    RecursiveType = 213,
    StoredView = 214,
    Unsized = 215,
    Closure = 216,
    NotExhaustive = 217,
    Pattern = 218,
    ConstantFails = 219,
    ConstantCycle = 220,
    Digest = 221,
    VariantNumber = 222,
    Limit = 223,
    StoredVector = 224,

    Entries = 301,
    EntryParameter = 302,
    UnusedParameter = 303,
    OverlappingActions = 304,
    AmbiguousResources = 305,
    NotData = 306,
    Undescribed = 307,
    CreateTarget = 308,
    OutsideEntry = 309,
    Reason = 310,
    ExitCode = 311,
}

impl From<Problem> for Code {
    fn from(problem: Problem) -> Self {
        Self(problem as u16)
    }
}

impl Problem {
    pub fn at(self, span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(self, message, span)
    }
}

/// The failure has a diagnostic already, so whatever follows from it stays silent.
#[derive(Clone, Copy, Debug)]
pub struct Reported;

pub type Checked<T> = Result<T, Reported>;

impl Checker<'_> {
    /// An error inside the library is shown at the user's call, and one inside a generic function
    /// with the call that instantiated it. Each place gets one error of a kind.
    pub fn report(&mut self, mut diagnostic: Diagnostic) -> Reported {
        self.body.failed = true;
        let mut requests = self.requests().into_iter();
        if self.in_library(diagnostic.primary.span) {
            if let Some((span, _)) = requests.find(|&(span, _)| !self.in_library(span)) {
                let inner = std::mem::replace(&mut diagnostic.primary.span, span);
                diagnostic.secondary.push(Label { span: inner, text: "in the library, here".into() });
            }
        } else if let Some((span, name)) = requests.next() {
            diagnostic.secondary.push(Label { span, text: format!("in `{name:.80}`, as used here") });
        }
        // A program that is past a limit is past it in many places.
        let is_limit = diagnostic.code == Problem::Limit.into();
        let place = if is_limit { Span::default() } else { diagnostic.primary.span };
        if self.reported.insert((diagnostic.code, place)) {
            self.diagnostics.push(diagnostic);
        }
        Reported
    }

    pub fn fail<T>(&mut self, diagnostic: Diagnostic) -> Checked<T> {
        Err(self.report(diagnostic))
    }

    pub fn in_library(&self, span: Span) -> bool {
        (self.library.start..=self.library.end).contains(&span.start)
    }
}

/// A hint that names the closest of the `candidates`, or else the `fallback`.
pub fn suggest<'n>(name: &str, candidates: impl IntoIterator<Item = &'n str>, fallback: &str) -> String {
    let distance = |other: &str| strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase());
    let near = candidates.into_iter().filter(|&other| other != name).map(|other| (distance(other), other));
    match near.filter(|&(distance, _)| distance <= (name.len() + 1) / 3).min() {
        Some((_, other)) => format!("did you mean `{other}`?"),
        None => fallback.into(),
    }
}

/// "`a`, `b` and `c`", cut short if there are many.
pub fn list<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 8;
    let mut names: Vec<_> = names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect();
    if names.len() > SHOWN + 1 {
        let more = names.split_off(SHOWN).len();
        names.push(format!("{more} more"));
    }
    match names.pop() {
        Some(last) if !names.is_empty() => format!("{} and {last}", names.join(", ")),
        last => last.unwrap_or_else(|| "none".into()),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
