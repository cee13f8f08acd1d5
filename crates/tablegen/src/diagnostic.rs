//! Errors, warnings and notes that point into source files.

use std::fmt;
use std::sync::Arc;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};

use crate::location::{Lines, Location, SourceFile};

/// How serious a [`Diagnostic`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The input is refused.
    Error,
    /// The input is accepted, but is probably not what its author meant.
    Warning,
    /// Information, such as the output of a `dump` statement.
    Note,
}

/// A place that a [`Diagnostic`] points to, and the words shown under it.
#[derive(Clone, Debug)]
pub struct Label {
    /// The place.
    pub location: Location,
    /// The words, which may be empty.
    pub text: String,
}

/// A message with any number of labelled places and notes. It displays as `render(false)`.
///
/// ```
/// use exegete_tablegen::{Diagnostic, Location, SourceFile};
///
/// let file = SourceFile::new("toy.td", "def ADD;\n");
/// let error = Diagnostic::error("`ADD` has no encoding")
///     .label(Location::new(file, 4..7), "defined here")
///     .help("give it an `Inst` field");
/// assert!(error.to_string().contains("toy.td:1:5"));
/// ```
#[derive(Clone, Debug)]
pub struct Diagnostic {
    severity: Severity,
    message: String,
    labels: Vec<Label>,
    footers: Vec<(Level<'static>, String)>,
    /// The messages before it and after it.
    others: Box<[Vec<Diagnostic>; 2]>,
}

impl Diagnostic {
    /// A diagnostic with no place yet.
    pub fn new(severity: Severity, message: impl Into<String>) -> Self {
        Self {
            severity,
            message: message.into(),
            labels: Vec::new(),
            footers: Vec::new(),
            others: Box::default(),
        }
    }

    /// An error with no place yet.
    pub fn error(message: impl Into<String>) -> Self {
        Self::new(Severity::Error, message)
    }

    /// A warning with no place yet.
    pub fn warning(message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, message)
    }

    /// Points to a place. The first is the primary one.
    #[must_use]
    pub fn label(mut self, location: Location, text: impl Into<String>) -> Self {
        self.labels.push(Label {
            location,
            text: text.into(),
        });
        self
    }

    /// Adds a `note:` line.
    #[must_use]
    pub fn note(mut self, text: impl Into<String>) -> Self {
        self.footers.push((Level::NOTE, text.into()));
        self
    }

    /// Adds a `help:` line.
    #[must_use]
    pub fn help(mut self, text: impl Into<String>) -> Self {
        self.footers.push((Level::HELP, text.into()));
        self
    }

    /// Makes it carry the messages that came before it and after it.
    #[must_use]
    pub fn among(mut self, earlier: Vec<Diagnostic>, later: Vec<Diagnostic>) -> Self {
        *self.others = [earlier, later];
        self
    }

    /// For the error of a load: the warnings and `dump` output that came before it.
    pub fn earlier(&self) -> &[Diagnostic] {
        &self.others[0]
    }

    /// For the error of a load: the errors, warnings and `dump` output that came after it.
    pub fn later(&self) -> &[Diagnostic] {
        &self.others[1]
    }

    /// It, and the messages before and after it, in order.
    pub fn all(&self) -> impl Iterator<Item = &Diagnostic> {
        self.earlier().iter().chain([self]).chain(self.later())
    }

    /// How serious it is.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// The headline.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The places, the primary one first.
    pub fn labels(&self) -> &[Label] {
        &self.labels
    }

    /// The primary place.
    pub fn location(&self) -> Option<&Location> {
        self.labels.first().map(|label| &label.location)
    }

    /// The message with its source lines, starting with `error:`, `warning:` or `note:`.
    pub fn render(&self, color: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let mut group = Group::with_title(level.primary_title(&self.message));
        let mut shown = Vec::new();
        for file in self.labels.iter().map(|label| label.location.file()) {
            if shown.iter().any(|other| Arc::ptr_eq(other, file)) {
                continue;
            }
            shown.push(file.clone());
            group = group.element(self.snippet(file));
        }
        group = group.elements(
            self.footers
                .iter()
                .map(|(level, text)| level.clone().message(text)),
        );
        let renderer = if color {
            Renderer::styled()
        } else {
            Renderer::plain()
        };
        renderer.render(&[group])
    }

    /// The labels that are in `file`, on their lines alone: the renderer reads all that it is given.
    fn snippet(&self, file: &Arc<SourceFile>) -> Snippet<'_, Annotation<'_>> {
        let labels = self.labels.iter().enumerate();
        let labels = labels.filter(|(_, label)| Arc::ptr_eq(label.location.file(), file));
        let ranges = labels.clone().map(|(_, label)| label.location.range());
        let all = ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        let Lines { first, start, text } = file.lines(all.unwrap_or_default());
        let annotations = labels.map(|(index, label)| {
            let kind = if index == 0 {
                AnnotationKind::Primary
            } else {
                AnnotationKind::Context
            };
            let range = label.location.range();
            kind.span(range.start - start..range.end - start)
                .label(Some(&label.text).filter(|text| !text.is_empty()))
        });
        Snippet::source(text)
            .line_start(first)
            .path(file.path().display().to_string())
            .annotations(annotations)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl std::error::Error for Diagnostic {}
