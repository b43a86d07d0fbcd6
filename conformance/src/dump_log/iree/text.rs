//! Finding ops in a dump by their indentation. The dump cannot be parsed for that, since most of it
//! may be in the dialects of the host.

use std::ops::Range;

/// An op of a dump, with its regions.
pub(super) struct Printed<'a> {
    lines: &'a [&'a str],
    /// Its lines among those.
    pub range: Range<usize>,
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

impl<'a> Printed<'a> {
    /// The op that starts on this line.
    pub fn at(lines: &'a [&'a str], start: usize) -> Self {
        let depth = indentation(lines[start]);
        let closes = |line: &&str| indentation(line) == depth && line[depth..].starts_with('}');
        let mut end = start;
        // A line such as `} count() {` closes one region and opens another.
        while lines[end].trim_end().ends_with('{') {
            let Some(distance) = lines[end + 1..].iter().position(closes) else {
                break;
            };
            end += 1 + distance;
        }
        Self {
            lines,
            range: start..end + 1,
        }
    }

    /// Each op whose first line starts with one of these words.
    pub fn all(lines: &'a [&'a str], words: &'a [&str]) -> impl Iterator<Item = Self> {
        let has_word = |line: &str| words.iter().any(|word| line.trim_start().starts_with(word));
        let starts = (0..lines.len()).filter(move |&start| has_word(lines[start]));
        starts.map(|start| Self::at(lines, start))
    }

    pub fn first_line(&self) -> &'a str {
        self.lines[self.range.start].trim()
    }

    /// The first symbol on its first line.
    pub fn symbol(&self) -> Option<&'a str> {
        let (_, rest) = self.first_line().split_once(" @")?;
        match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => rest.split(['(', ' ']).next(),
        }
    }

    /// The op whose region holds it.
    pub fn parent(&self) -> Option<Self> {
        let depth = indentation(self.lines[self.range.start]);
        let is_outer = |line: &&str| indentation(line) < depth && !line.trim().is_empty();
        let start = self.lines[..self.range.start].iter().rposition(is_outer)?;
        Some(Self::at(self.lines, start))
    }

    /// The ops directly in its one region, which has one block.
    pub fn children(&self) -> impl Iterator<Item = Self> + use<'a> {
        let lines = self.lines;
        let last = self.range.end - 1;
        let child_at = move |start: usize| (start < last).then(|| Self::at(lines, start));
        std::iter::successors(child_at(self.range.start + 1), move |child| {
            child_at(child.range.end)
        })
    }

    /// Its text, with this indentation in place of its own.
    pub fn text(&self, indent: &str) -> String {
        let depth = indentation(self.lines[self.range.start]);
        let moved = |line: &&str| format!("{indent}{}\n", &line[depth.min(indentation(line))..]);
        self.lines[self.range.clone()].iter().map(moved).collect()
    }
}

/// The definitions of aliases with which a dump starts, and the op after them.
pub(super) fn split_aliases(text: &str) -> (&str, &str) {
    let aliases = text
        .split_inclusive('\n')
        .take_while(|line| line.starts_with(['#', '!']));
    text.split_at(aliases.map(str::len).sum())
}

/// Whether the text has a function that the runtime calls for each workgroup.
pub(super) fn is_kernel(text: &str) -> bool {
    text.contains("hal.interface.binding.subspan")
        || text.contains("iree_hal_executable_dispatch_state")
}
