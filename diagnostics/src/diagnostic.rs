//! A message with its place and its notes, as text and as JSON.

use std::io::Write;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer};
use serde_json::{Map, Value as Json};

use crate::excerpt::{CONTEXT_AFTER, CONTEXT_BEFORE, Excerpt};
use crate::printable::printable;

/// A headline, the place that it is about, and notes.
pub struct Diagnostic {
    message: String,
    place: Option<Excerpt>,
    notes: Vec<Diagnostic>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            place: None,
            notes: Vec::new(),
        }
    }

    /// Why the file `name` could not be read as MLIR.
    pub fn of_parser(name: &str, error: &mliri_ir::Error) -> Self {
        let excerpt = match (&error.source_text, &error.span, error.position) {
            (Some(source), Some(span), _) => Excerpt::new(name, source, span.clone()),
            (_, _, Some(position)) => Excerpt::without_text(name, position),
            _ => return Self::new(format!("{name}: {}", error.message)),
        };
        Self::new(&error.message).at(excerpt)
    }

    pub fn at(self, place: impl Into<Option<Excerpt>>) -> Self {
        Self {
            place: place.into(),
            ..self
        }
    }

    pub fn notes(mut self, notes: impl IntoIterator<Item = Diagnostic>) -> Self {
        self.notes.extend(notes);
        self
    }

    pub fn to_json(&self) -> Map<String, Json> {
        let mut json = Map::from_iter([("message".into(), self.message.as_str().into())]);
        json.extend(self.place.iter().flat_map(Excerpt::to_json));
        if !self.notes.is_empty() {
            json.insert(
                "notes".into(),
                self.notes.iter().map(Self::to_json).collect(),
            );
        }
        json
    }

    /// On standard error, with `opening` before the message.
    pub fn print_error(&self, opening: &str) {
        self.print(Level::ERROR, opening);
    }

    pub fn print_warning(&self) {
        self.print(Level::WARNING, "");
    }

    /// Without colours.
    pub fn plain_error(&self, opening: &str) -> String {
        self.render(Renderer::plain(), Level::ERROR, opening)
    }

    pub fn plain_warning(&self) -> String {
        self.render(Renderer::plain(), Level::WARNING, "")
    }

    fn print(&self, level: Level<'_>, opening: &str) {
        // `anstream` drops the colours unless this is a terminal that wants them. A failure has
        // nowhere to be told.
        _ = writeln!(
            anstream::stderr(),
            "{}",
            self.render(Renderer::styled(), level, opening)
        );
    }

    fn render(&self, renderer: Renderer, level: Level<'_>, opening: &str) -> String {
        let headline = Group::with_title(level.primary_title(format!("{opening}{}", self.message)));
        let mut groups = vec![self.add_place(headline, AnnotationKind::Primary)];
        groups.extend(self.notes.iter().map(|note| {
            let title = Level::NOTE.secondary_title(printable(&note.message));
            note.add_place(Group::with_title(title), AnnotationKind::Context)
        }));
        // Excerpts are trimmed already.
        renderer
            .term_width(4 * (CONTEXT_BEFORE + CONTEXT_AFTER))
            .render(&groups)
    }

    fn add_place<'a>(&'a self, group: Group<'a>, kind: AnnotationKind) -> Group<'a> {
        group.elements(self.place.iter().flat_map(|place| place.elements(kind)))
    }
}
