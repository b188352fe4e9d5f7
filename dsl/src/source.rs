//! Source files, and positions in them.

use std::ops::Range;

/// The most text that the files of one program may hold together.
pub const MAX_SOURCE_BYTES: usize = 16 << 20;

/// A range of bytes. All the files of a program share one space of offsets, which starts at 1, so
/// the default span lies in no file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }

    /// The last byte, such as a block's closing brace.
    pub fn last_byte(self) -> Span {
        Span { start: self.end.saturating_sub(1).max(self.start), end: self.end }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(usize);

/// The files of a program.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<SourceFile>,
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    name: String,
    text: String,
    start: u32,
    line_starts: Vec<u32>,
}

/// A position as a person reads it. Lines and columns count from 1, columns in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location<'a> {
    pub file: &'a str,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{file}` takes the program past the limit of {} MiB of source text", MAX_SOURCE_BYTES >> 20)]
pub struct TooLarge {
    pub file: String,
}

impl Sources {
    /// Drops a byte-order mark and turns CRLF into LF, so that how a file was saved changes nothing.
    pub fn add(&mut self, name: impl Into<String>, text: &str) -> Result<FileId, TooLarge> {
        // The gap gives the end of each file an offset of its own.
        let start = self.files.last().map_or(0, |file| file.span().end) + 1;
        // Editors end a line at a lone CR too, so a comment must not run on past one.
        let text = text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n").replace('\r', "\n");
        if start as usize + text.len() > MAX_SOURCE_BYTES {
            return Err(TooLarge { file: name.into() });
        }
        let breaks = text.match_indices('\n').map(|(at, _)| at as u32 + 1);
        let line_starts = std::iter::once(0).chain(breaks).collect();
        self.files.push(SourceFile { name: name.into(), text, start, line_starts });
        Ok(FileId(self.files.len() - 1))
    }

    pub fn file(&self, id: FileId) -> &SourceFile {
        &self.files[id.0]
    }

    /// In the order in which they were added.
    pub fn files(&self) -> &[SourceFile] {
        &self.files
    }

    /// The file in which a span starts.
    pub fn file_of(&self, span: Span) -> Option<FileId> {
        let index = self.files.partition_point(|file| file.start <= span.start).checked_sub(1)?;
        (span.start <= self.files[index].span().end).then_some(FileId(index))
    }

    /// Empty for a span that lies in no file.
    pub fn text(&self, span: Span) -> &str {
        self.file_of(span).map(|id| self.file(id)).map_or("", |file| &file.text[file.range(span)])
    }

    /// Where a span starts.
    pub fn locate(&self, span: Span) -> Option<Location<'_>> {
        let file = self.file(self.file_of(span)?);
        let offset = file.range(span).start;
        let line = file.line_starts.partition_point(|&start| start as usize <= offset);
        let column = file.text[file.line_starts[line - 1] as usize..offset].chars().count() + 1;
        Some(Location { file: &file.name, line: line as u32, column: column as u32 })
    }
}

impl SourceFile {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn span(&self) -> Span {
        Span { start: self.start, end: self.start + self.text.len() as u32 }
    }

    /// The whole characters of this file's text that a span touches.
    pub fn range(&self, span: Span) -> Range<usize> {
        let within = |offset: u32| offset.saturating_sub(self.start) as usize;
        let start = self.text.floor_char_boundary(within(span.start));
        start..self.text.ceil_char_boundary(within(span.end)).max(start)
    }
}
