//! Source files, and positions in them.

/// A range of bytes. All the files of a program share one space of offsets, which starts at 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}
