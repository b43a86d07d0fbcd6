//! Whether a log is that of a whole and successful compilation.

use super::Link;
use super::dumps::Dump;

/// What LLVM, the C library and shells print when a process dies.
const CRASH_MARKS: [&str; 9] = [
    "PLEASE submit a bug report",
    "Please report issues to",
    "Stack dump",
    "LLVM ERROR:",
    "UNREACHABLE executed",
    "Assertion `",
    "Assertion failed",
    "Segmentation fault",
    "Aborted",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BreakdownKind {
    /// The log starts inside a dump.
    CutAtStart,
    /// The log ends inside a dump.
    CutAtEnd,
    /// A header says that its pass failed.
    Failed,
    /// The compiler died while the pass ran.
    Crashed,
    /// A pass began, and the log does not show its end.
    Unfinished,
    /// An error or a crash follows the last dump, and may be the compiler's.
    Suspicious,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Breakdown {
    pub kind: BreakdownKind,
    /// The pass that was running, or whose dump is cut.
    pub pass: Option<String>,
    /// The line of the log that tells of an error or a crash.
    pub evidence: Option<String>,
}

impl Breakdown {
    pub(super) fn new(
        kind: BreakdownKind,
        dump: Option<&Dump<'_>>,
        evidence: Option<&str>,
    ) -> Self {
        Self {
            kind,
            pass: dump.map(|dump| dump.header.pass.to_owned()),
            evidence: evidence.map(|line| format!("{:.300}", line.trim())),
        }
    }

    /// Of the pass whose header says `Failed`. Its diagnostics come in the text `before` that.
    pub(super) fn of_failure(dump: &Dump<'_>, before: &str) -> Self {
        Self::new(BreakdownKind::Failed, Some(dump), first_error(before))
    }

    /// Of a log whose last dump is `last`. `running` is the pass that has a dump before and ought
    /// to have one after.
    pub(super) fn at_end(last: &Dump<'_>, running: Option<&Dump<'_>>) -> Option<Self> {
        let crash =
            crash_line(last.aftermath).or(crash_line(last.text).filter(|_| !last.is_complete));
        let begun = running.or(last.is_before().then_some(last));
        // A stack dump repeats the command line, which tells the compiler from a later tool.
        let is_compilers_crash = running.is_some() || last.aftermath.contains("-print-ir-");
        let final_line = last.aftermath.rsplit('\n').next().unwrap_or_default();
        let has_half_header = final_line.starts_with("// -");
        let error = first_error(last.aftermath).filter(|_| last.is_before());
        let (kind, dump, evidence) = match crash {
            Some(_) if begun.is_some() && is_compilers_crash => {
                (BreakdownKind::Crashed, begun, crash)
            }
            _ if !last.is_complete => (BreakdownKind::CutAtEnd, Some(last), crash),
            _ if has_half_header => (BreakdownKind::CutAtEnd, None, None),
            _ if running.is_some() => (BreakdownKind::Unfinished, running, error),
            _ => (BreakdownKind::Suspicious, begun, Some(crash.or(error)?)),
        };
        Some(Self::new(kind, dump, evidence))
    }
}

/// The breakdown of a compilation that another one follows in the log.
pub(super) fn of_earlier_compilation(dumps: &[Dump<'_>], links: &[Link]) -> Option<Breakdown> {
    let mut followed = dumps.iter().zip(links.iter().skip(1));
    followed.find_map(|(dump, &next)| {
        let is_last = next != Link::Continues || crash_line(dump.aftermath).is_some();
        is_last.then(|| Breakdown::at_end(dump, None))?
    })
}

/// Whether the text before the first header holds the end of an op whose start is missing.
pub(super) fn starts_inside_dump(preamble: &str) -> bool {
    let mut outermost = preamble
        .lines()
        .filter(|line| !line.starts_with([' ', '\t', '^']));
    let first = outermost.find(|line| line.starts_with('}') || line.trim_end().ends_with('{'));
    first.is_some_and(|line| line.starts_with('}'))
}

pub(super) fn crash_line(text: &str) -> Option<&str> {
    text.lines()
        .find(|line| CRASH_MARKS.iter().any(|mark| line.contains(mark)))
}

/// The first error that is not FileCheck's or lit's, which come after the compiler has ended well.
fn first_error(text: &str) -> Option<&str> {
    let is_of_test = |line: &str| line.contains("CHECK") || line.contains("command failed");
    text.lines()
        .find(|line| line.contains("error: ") && !is_of_test(line))
}
