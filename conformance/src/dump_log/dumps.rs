//! A log as a list of dumps, each with what its header says.

use super::extent::{self, Extent};

/// What a header starts with, in MLIR and in LLVM's older style.
const OPENINGS: [&str; 2] = ["// -----//", "// ***"];
const MARK: &str = " IR Dump ";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Moment {
    Before,
    After,
}

#[derive(Clone)]
pub(super) struct Header<'a> {
    pub moment: Moment,
    pub has_failed: bool,
    /// The flag name of the pass, or else its class name.
    pub pass: &'a str,
    /// The symbol that the pass runs on. A header names it only when the whole module is printed.
    pub target: Option<&'a str>,
    /// Whether the header names an op, as it does under `--mlir-print-ir-module-scope`.
    pub has_scope: bool,
}

impl<'a> Header<'a> {
    /// Reads `// -----// IR Dump After CSE (cse) ('func.func' operation: @f) //----- //`, or
    /// `… After CSEPass: cse{…} …`.
    fn parse(line: &'a str) -> Option<Self> {
        let (_, rest) = line[start_of_header(line)?..].split_once(MARK)?;
        let (moment, rest) = rest.split_once(' ')?;
        let moment = match moment {
            "Before" => Moment::Before,
            "After" => Moment::After,
            _ => return None,
        };
        let rest = rest.split(" //-----").next()?.split(" ***").next()?;
        let rest = rest.trim_start_matches("(anonymous namespace)::");
        let (names, scope) = match rest.split_once(" ('") {
            Some((names, scope)) => (names, Some(scope)),
            None => (rest, None),
        };
        let bracketed = names
            .trim_end()
            .strip_suffix(')')
            .and_then(|names| names.rsplit_once(" ("));
        let flag = bracketed
            .or_else(|| names.split_once(": "))
            .map(|(_, flag)| flag);
        let flag = flag.filter(|flag| !flag.is_empty());
        let target = scope.and_then(|scope| scope.split_once("operation: @"));
        Some(Self {
            moment,
            has_failed: names.contains(" Failed"),
            pass: flag.unwrap_or(names).split(['{', ' ', '\r', '\n']).next()?,
            target: target.map(|(_, target)| target.trim_end().trim_end_matches(')')),
            has_scope: scope.is_some(),
        })
    }
}

/// Where in the line the header of a dump starts, if it has one.
pub(super) fn start_of_header(line: &str) -> Option<usize> {
    let before_mark = &line[..line.find(MARK)?];
    OPENINGS
        .iter()
        .find_map(|opening| Some(before_mark.strip_suffix(opening)?.len()))
}

#[derive(Clone)]
pub(super) struct Dump<'a> {
    /// Its position in the log, from 1.
    pub number: usize,
    pub header: Header<'a>,
    pub text: &'a str,
    /// The text from its op on.
    op: &'a str,
    pub is_complete: bool,
    /// What else was printed before the next dump.
    pub aftermath: &'a str,
}

impl<'a> Dump<'a> {
    fn new(number: usize, header: Header<'a>, rest: &'a str) -> Self {
        let Extent {
            op_start,
            end,
            is_complete,
        } = Extent::of(rest);
        Self {
            number,
            header,
            text: rest[..end].trim(),
            op: &rest[op_start..end],
            is_complete,
            aftermath: &rest[end..],
        }
    }

    pub fn is_before(&self) -> bool {
        self.header.moment == Moment::Before
    }

    pub fn is_module(&self) -> bool {
        extent::is_module(self.op)
    }

    pub fn op_name(&self) -> &'a str {
        op_name(self.op)
    }

    /// The symbol that it shows, unless it is sure to show the whole module.
    pub fn symbol(&self) -> Option<&'a str> {
        let first_line = self.op.lines().next().filter(|_| !self.header.has_scope)?;
        if first_line.starts_with('"') {
            return first_line.split_once("sym_name = \"")?.1.split('"').next();
        }
        let (_, name) = first_line
            .split_once(" @")
            .filter(|(words, _)| !words.contains('{'))?;
        match name.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => name
                .split(|next: char| !next.is_alphanumeric() && !"_$.-".contains(next))
                .next(),
        }
    }

    /// The function or nested module that its pass ran on.
    pub fn target(&self) -> Option<&'a str> {
        self.header
            .target
            .or(self.symbol().filter(|_| !self.is_module()))
    }
}

/// The name of the op that starts the text, as it is spelled there.
pub(super) fn op_name(text: &str) -> &str {
    text.trim_start_matches('"')
        .split([' ', '"'])
        .next()
        .unwrap_or_default()
}

/// Gives the text before the first dump, and the dumps.
pub(super) fn split(log: &str) -> (&str, Vec<Dump<'_>>) {
    let mut headers = Vec::new();
    let mut offset = 0;
    for line in log.split_inclusive('\n') {
        let line_range = offset..offset + line.len();
        offset = line_range.end;
        headers.extend(Header::parse(line).map(|header| (line_range, header)));
    }
    let mut starts: Vec<_> = headers.iter().map(|(line, _)| line.start).collect();
    starts.push(log.len());
    let dumps = headers
        .into_iter()
        .zip(1..)
        .map(|((line, header), number)| Dump::new(number, header, &log[line.end..starts[number]]));
    (&log[..starts[0]], dumps.collect())
}

pub(crate) fn has_dumps(log: &str) -> bool {
    log.lines().any(|line| start_of_header(line).is_some())
}

/// What follows the last dump.
pub(crate) fn after_dumps(log: &str) -> &str {
    let (preamble, dumps) = split(log);
    dumps.last().map_or(preamble, |last| last.aftermath)
}

/// The lines that belong to no dump, and are not empty.
pub(crate) fn other_lines(log: &str) -> impl Iterator<Item = &str> {
    let (preamble, dumps) = split(log);
    let texts = std::iter::once(preamble).chain(dumps.into_iter().map(|dump| dump.aftermath));
    texts
        .flat_map(str::lines)
        .map(str::trim_end)
        .filter(|line| !line.is_empty())
}
