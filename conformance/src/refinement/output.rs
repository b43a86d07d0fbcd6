//! Printed text as numbers among other text, so that the rules for values apply to it too.

use std::borrow::Cow;
use std::ops::Range;

use super::execution::Observation;

const UNDEFINED_WORDS: [&str; 2] = ["poison", "undef"];
/// How much of a line a report shows on each side of a difference.
const CONTEXT: usize = 60;

pub(crate) struct Printed<'a> {
    text: Cow<'a, str>,
    numbers: Vec<Range<usize>>,
    /// Otherwise `poison` and `undef` are words like any other.
    has_undefined: bool,
}

/// The length of the number that starts the text.
fn number_length(text: &[u8], has_undefined: bool) -> Option<usize> {
    let digits = |from: usize| {
        text.iter()
            .skip(from)
            .take_while(|byte| byte.is_ascii_digit())
            .count()
    };
    let sign = usize::from(text.starts_with(b"-"));
    let words = ["nan", "inf", "NAN", "INF"]
        .iter()
        .chain(UNDEFINED_WORDS.iter().filter(|_| has_undefined));
    if let Some(word) = words
        .into_iter()
        .find(|word| text[sign..].starts_with(word.as_bytes()))
    {
        return Some(sign + word.len());
    }
    let mut end = sign + Some(digits(sign)).filter(|&count| count > 0)?;
    if text.get(end) == Some(&b'.') && digits(end + 1) > 0 {
        end += 1 + digits(end + 1);
    }
    if matches!(text.get(end..end + 2), Some([b'e' | b'E', b'+' | b'-'])) && digits(end + 2) > 0 {
        end += 2 + digits(end + 2);
    }
    Some(end)
}

/// Blanks out what the header of a printed memref says of where it lies, which is the compiler's to
/// choose. The text keeps its length.
fn blank_placement(text: &mut Cow<'_, str>) {
    let mut from = 0;
    while let Some(header) = text[from..].find("base@ = ").map(|at| from + at) {
        from = text[header..]
            .find('\n')
            .map_or(text.len(), |at| header + at);
        for (opening, closing) in [("base@ = ", " "), ("offset = ", " "), ("strides = [", "]")] {
            let Some(start) = text[header..from]
                .find(opening)
                .map(|at| header + at + opening.len())
            else {
                continue;
            };
            let end = text[start..from]
                .find(closing)
                .map_or(from, |at| start + at);
            text.to_mut()
                .replace_range(start..end, &" ".repeat(end - start));
        }
    }
}

impl<'a> Printed<'a> {
    pub fn new(observation: &'a Observation) -> Self {
        let output = &observation.output;
        let as_latin_1 = |_| Cow::Owned(output.iter().copied().map(char::from).collect());
        let mut text = str::from_utf8(output).map_or_else(as_latin_1, Cow::Borrowed);
        blank_placement(&mut text);
        let has_undefined = observation
            .warnings
            .iter()
            .any(|warning| warning.reason() != mliri_interp::Reason::Limit);
        let mut numbers = Vec::new();
        let mut at = 0;
        while at < text.len() {
            let length = number_length(&text.as_bytes()[at..], has_undefined);
            numbers.extend(length.map(|length| at..at + length));
            at += length.unwrap_or(1);
        }
        Self {
            text,
            numbers,
            has_undefined,
        }
    }

    pub fn count(&self) -> usize {
        self.numbers.len()
    }

    pub fn number(&self, index: usize) -> &str {
        &self.text[self.numbers[index].clone()]
    }

    pub fn start_of(&self, index: usize) -> usize {
        self.numbers[index].start
    }

    /// The bytes outside the numbers with their positions, and `None` for each number. Spaces are
    /// left out, since they pad numbers to a width.
    fn frame(&self) -> impl Iterator<Item = (usize, Option<u8>)> {
        let mut numbers = self.numbers.iter().peekable();
        self.text.bytes().enumerate().filter_map(move |(at, byte)| {
            numbers.next_if(|number| number.end == at);
            match numbers.peek().filter(|number| number.contains(&at)) {
                Some(number) => (number.start == at).then_some((at, None)),
                None => (byte != b' ').then_some((at, Some(byte))),
            }
        })
    }

    /// Where in each the texts first differ in more than their numbers.
    pub fn first_other_text(&self, other: &Self) -> Option<[usize; 2]> {
        let mut ours = self.frame();
        let mut theirs = other.frame();
        loop {
            match (ours.next(), theirs.next()) {
                (None, None) => return None,
                (Some((_, ours)), Some((_, other))) if ours == other => {}
                (ours, theirs) => {
                    return Some([
                        ours.map_or(self.text.len(), |ours| ours.0),
                        theirs.map_or(other.text.len(), |ours| ours.0),
                    ]);
                }
            }
        }
    }

    /// Whether `other` has the same text, with anything in place of each undefined value.
    /// Characters and hexadecimal digits are not numbers here, so this is all that can be said of
    /// them.
    pub fn admits_loosely(&self, other: &Self) -> bool {
        let squeeze = |text: &str| text.replace(' ', "").replace("-nan", "nan");
        let pattern = squeeze(&self.text).replace("poison", "undef");
        let text = squeeze(&other.text);
        let mut pieces = pattern.split("undef").collect::<Vec<_>>().into_iter();
        let first = pieces.next().unwrap_or_default();
        let last = pieces.next_back();
        let middle = last.and_then(|last| text.strip_prefix(first)?.strip_suffix(last));
        self.has_undefined
            && middle.is_some_and(|rest| {
                pieces
                    .try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1))
                    .is_some()
            })
    }

    /// The number of the line at a position, and the part of it that is near.
    pub fn excerpt(&self, position: usize) -> (usize, String) {
        let (before, after) = self.text.split_at(self.text.floor_char_boundary(position));
        let line = before.matches('\n').count() + 1;
        let start = before.rsplit('\n').next().unwrap_or_default();
        let end = after.split('\n').next().unwrap_or_default();
        if start.is_empty() && after.is_empty() {
            return (line, "(the end of the output)".into());
        }
        let cut_start = start.ceil_char_boundary(start.len().saturating_sub(CONTEXT));
        let cut_end = end.floor_char_boundary(CONTEXT);
        let dots = |is_cut: bool| if is_cut { "..." } else { "" };
        (
            line,
            format!(
                "{}{}{}{}",
                dots(cut_start > 0),
                &start[cut_start..],
                &end[..cut_end],
                dots(cut_end < end.len())
            ),
        )
    }
}
