//! The line of a file that a message is about.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Element, Level, Origin, Snippet};
use mliri_ir::{Op, Position};
use serde_json::{Map, Value as Json};

use crate::origin::SourcePlace;
use crate::printable::printable;

/// How many bytes of a long line are shown before the underlined part, and from its start on.
pub(crate) const CONTEXT_BEFORE: usize = 80;
pub(crate) const CONTEXT_AFTER: usize = 200;

/// A place in an input file, with the text of its line.
pub struct Excerpt {
    file: String,
    position: Position,
    /// The part of the line that is shown, and the bytes of it that are underlined.
    line: Option<(String, Range<usize>)>,
    /// Where the op's `loc(…)` says that it came from, and then the calls that led there.
    origins: Vec<SourcePlace>,
    /// The line of the first of those, if its file is at hand.
    quotation: Option<Box<Excerpt>>,
}

impl Excerpt {
    /// Underlines the first line of `span`.
    pub fn new(file: &str, source: &str, span: Range<usize>) -> Self {
        let position = Position::of(source, source.floor_char_boundary(span.start));
        Self::at_position(file, source, span, position)
    }

    /// `position` is where `span` starts, which takes long to find from the text alone.
    fn at_position(file: &str, source: &str, span: Range<usize>, position: Position) -> Self {
        let start = source.floor_char_boundary(span.start);
        let near_start = source.ceil_char_boundary(start.saturating_sub(CONTEXT_BEFORE));
        let near_end = source.floor_char_boundary(start + CONTEXT_AFTER);
        let before = source[near_start..start]
            .rsplit('\n')
            .next()
            .unwrap_or_default();
        let after = source[start..near_end].lines().next().unwrap_or_default();
        let ellipsis = |is_cut: bool| if is_cut { "..." } else { "" };
        let opening = ellipsis(before.len() + 1 < position.column as usize);
        let closing = ellipsis(
            source[start + after.len()..].starts_with(|next| next != '\n' && next != '\r'),
        );
        let underline_start = opening.len() + before.len();
        let underline = underline_start..underline_start + after.floor_char_boundary(span.len());
        Self {
            line: Some((format!("{opening}{before}{after}{closing}"), underline)),
            ..Self::without_text(file, position)
        }
    }

    pub fn without_text(file: &str, position: Position) -> Self {
        Self {
            file: printable(file),
            position,
            line: None,
            origins: Vec::new(),
            quotation: None,
        }
    }

    pub fn of_op(file: &str, op: Op<'_>) -> Self {
        let origins = SourcePlace::chain_of(op);
        Self {
            quotation: origins.first().and_then(Self::of_source).map(Box::new),
            origins,
            ..Self::at_position(file, op.module().source(), op.span(), op.position())
        }
    }

    /// Underlines the whole line, since compilers do not agree on what a column is.
    fn of_source(place: &SourcePlace) -> Option<Self> {
        let line = place.line()?;
        let indentation = line.len() - line.trim_start().len();
        let position = Position {
            line: place.position.line,
            column: indentation as u32 + 1,
        };
        Some(Self::at_position(
            &place.file,
            &line,
            indentation..line.len(),
            position,
        ))
    }

    /// The author's own line comes first, where it can be quoted.
    pub(crate) fn elements(&self, kind: AnnotationKind) -> Vec<Element<'_>> {
        let note = |text: String| Element::from(Level::NOTE.message(text));
        let callers = self.origins.iter().skip(1);
        let callers = callers.map(|caller| note(format!("called from {caller}")));
        let mut elements = Vec::new();
        if let Some(quotation) = &self.quotation {
            elements.extend(quotation.snippet(kind));
            elements.extend(self.snippet(AnnotationKind::Context));
        } else {
            elements.extend(self.snippet(kind));
            elements.extend(
                self.origins
                    .first()
                    .map(|place| note(format!("from {place}"))),
            );
        }
        elements.extend(callers);
        elements
    }

    fn snippet(&self, kind: AnnotationKind) -> impl Iterator<Item = Element<'_>> {
        let Position { line, column } = self.position;
        let snippet = self.line.as_ref().map(|(text, underline)| {
            Snippet::source(text)
                .line_start(line as usize)
                .annotation(kind.span(underline.clone()))
        });
        // A snippet works out the column for its header, which it cannot once its line is cut.
        let is_whole = self
            .line
            .as_ref()
            .is_some_and(|(_, underline)| underline.start + 1 == column as usize);
        let header = (!is_whole).then(|| {
            Origin::path(&self.file)
                .line(line as usize)
                .char_column(column as usize)
        });
        let snippet = snippet.map(|snippet| snippet.path(is_whole.then_some(&self.file)));
        [header.map(Element::from), snippet.map(Element::from)]
            .into_iter()
            .flatten()
    }

    pub(crate) fn to_json(&self) -> Map<String, Json> {
        let mut json = Map::new();
        json.insert("file".into(), self.file.as_str().into());
        json.insert("line".into(), self.position.line.into());
        json.insert("column".into(), self.position.column.into());
        let mut origins = self.origins.iter().map(SourcePlace::to_string);
        if let Some(origin) = origins.next() {
            json.insert("source".into(), origin.into());
        }
        if origins.len() > 0 {
            json.insert("called_from".into(), origins.collect());
        }
        json
    }
}
