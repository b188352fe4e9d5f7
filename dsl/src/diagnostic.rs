//! Errors in a program, as plain data, and their form on a terminal.

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::source::{FileId, Sources, Span};

/// No more than these are looked for, or shown.
pub const MAX_ERRORS: usize = 100;

/// The number of a kind of error, which never changes. Each stage has an enum that converts into it:
/// E00xx is syntax and limits, E01xx to E03xx names and types, E04xx outputs and locks, E05xx borrows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Code(pub u16);

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "E{:04}", self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub code: Code,
    pub message: String,
    pub primary: Label,
    pub secondary: Vec<Label>,
    /// What to do about it.
    pub hint: Option<String>,
}

/// A label whose span lies in no file is not drawn.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub span: Span,
    /// May be empty.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Coloured,
}

impl Diagnostic {
    pub fn new(code: impl Into<Code>, message: impl Into<String>, span: Span) -> Self {
        let primary = Label { span, text: String::new() };
        Self { code: code.into(), message: message.into(), primary, secondary: vec![], hint: None }
    }

    /// Sets the text under the primary span.
    #[must_use]
    pub fn label(mut self, text: impl Into<String>) -> Self {
        self.primary.text = text.into();
        self
    }

    /// Points at one more place.
    #[must_use]
    pub fn also(mut self, span: Span, text: impl Into<String>) -> Self {
        self.secondary.push(Label { span, text: text.into() });
        self
    }

    #[must_use]
    pub fn hint(mut self, text: impl Into<String>) -> Self {
        self.hint = Some(text.into());
        self
    }

    /// The message with its source lines, without a final newline.
    pub fn render(&self, sources: &Sources, style: Style) -> String {
        let labels = std::iter::once((AnnotationKind::Primary, &self.primary))
            .chain(self.secondary.iter().map(|label| (AnnotationKind::Context, label)));
        let mut by_file: Vec<(FileId, Vec<_>)> = vec![];
        for (kind, label) in labels {
            let Some(id) = sources.file_of(label.span) else { continue };
            let text = Some(label.text.as_str()).filter(|text| !text.is_empty());
            let annotation = kind.span(sources.file(id).range(label.span)).label(text);
            match by_file.iter_mut().find(|(file, _)| *file == id) {
                Some((_, annotations)) => annotations.push(annotation),
                None => by_file.push((id, vec![annotation])),
            }
        }
        let snippets = by_file.into_iter().map(|(id, annotations)| {
            let file = sources.file(id);
            Snippet::source(file.text()).path(file.name()).annotations(annotations)
        });
        let report = Level::ERROR
            .primary_title(&self.message)
            .id(self.code.to_string())
            .elements(snippets)
            .elements(self.hint.iter().map(|hint| Level::HELP.message(hint)));
        let renderer = match style {
            Style::Plain => Renderer::plain(),
            Style::Coloured => Renderer::styled(),
        };
        renderer.render(&[report])
    }
}

/// Each diagnostic, with an empty line between them and a newline after the last.
pub fn render_all(diagnostics: &[Diagnostic], sources: &Sources, style: Style) -> String {
    let rendered: Vec<_> = diagnostics.iter().map(|each| each.render(sources, style) + "\n").collect();
    rendered.join("\n")
}
