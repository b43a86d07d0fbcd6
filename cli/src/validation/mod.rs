//! Putting the verdicts of `validate` into words, and into its report.

mod known;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use mliri_conformance::{FailureKind, Finding, FunctionVerdict, TestReport};
use serde_json::{Value as Json, json};

pub(crate) use self::known::Known;
use crate::comparing::inline_argument;
use crate::comparing::verdicts::only_when;
use crate::diagnostic::{Diagnostic, printable};
use crate::files;
use crate::report::{Outcome, Report};
use crate::words::{clipped, counted, shell_line};

/// The table has this many rows of causes for each kind of verdict.
const SHOWN_CAUSES: usize = 12;
const CAUSE_CHARACTERS: usize = 80;

/// The sections of the table, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Unchanged,
    Ok,
    Mismatch,
    Unusual,
    Known,
    Undefined,
    Inconclusive,
    Refused,
    Skipped,
}

impl Section {
    fn title(self) -> &'static str {
        match self {
            Self::Unchanged => "unchanged",
            Self::Ok => "ok",
            Self::Mismatch => "mismatch",
            Self::Unusual => "mismatch that needs an unusual caller",
            Self::Known => "known mismatch",
            Self::Undefined => "undefined before the passes",
            Self::Inconclusive => "inconclusive",
            Self::Refused => "refused by the compiler",
            Self::Skipped => "parts and RUN lines that were skipped",
        }
    }

    fn outcome(self) -> &'static str {
        match self {
            Self::Unchanged => "unchanged",
            Self::Ok => "ok",
            Self::Mismatch | Self::Unusual | Self::Known => "mismatch",
            Self::Undefined => "ub",
            Self::Inconclusive => "inconclusive",
            Self::Refused | Self::Skipped => "invalid",
        }
    }

    fn is_new_mismatch(self) -> bool {
        matches!(self, Self::Mismatch | Self::Unusual)
    }
}

/// One verdict, as it is reported.
struct Row<'a> {
    test: &'a Path,
    verdict: &'a FunctionVerdict,
    section: Section,
    /// The `kind` of a mismatch.
    kind: Option<&'static str>,
    message: String,
}

impl<'a> Row<'a> {
    fn new(test: &'a Path, verdict: &'a FunctionVerdict, known: &Known) -> Self {
        let (mut section, kind, message) = match &verdict.finding {
            Finding::Unchanged => (Section::Unchanged, None, String::new()),
            Finding::Refines => (Section::Ok, None, String::new()),
            Finding::Mismatch(mismatch, _) => {
                let needs = &mismatch.needs;
                let section = if needs.is_empty() {
                    Section::Mismatch
                } else {
                    Section::Unusual
                };
                let message = format!("{}{}", mismatch.rung.describe(), only_when(needs));
                (section, Some(mismatch.rung.name()), message)
            }
            Finding::Failed(failure) => {
                let said = failure.diagnostics.lines().next().unwrap_or_default();
                let said = said.split_once("error: ").map_or(said, |(_, error)| error);
                match failure.kind {
                    FailureKind::Crash => (
                        Section::Mismatch,
                        Some("crash"),
                        "crashes the compiler".into(),
                    ),
                    FailureKind::Hang => (Section::Inconclusive, None, failure.to_string()),
                    _ => (Section::Refused, None, said.to_owned()),
                }
            }
            Finding::Undefined(stop) => (Section::Undefined, None, stop.to_string()),
            Finding::Inconclusive(stop) => (Section::Inconclusive, None, stop.to_string()),
            _ => (Section::Inconclusive, None, String::new()),
        };
        if section.is_new_mismatch() && known.accepts(test, &verdict.function) {
            section = Section::Known;
        }
        Self {
            test,
            verdict,
            section,
            kind,
            message,
        }
    }

    fn to_json(&self) -> Json {
        let mut object = json!({
            "file": self.test.display().to_string(),
            "function": self.verdict.function,
            "outcome": self.section.outcome(),
            "line": self.verdict.line,
            "run_line": self.verdict.run_line,
        });
        if !self.message.is_empty() {
            object["message"] = self.message.as_str().into();
        }
        if let Some(kind) = self.kind {
            object["kind"] = kind.into();
            object["known"] = (self.section == Section::Known).into();
        }
        if let Finding::Mismatch(mismatch, _) = &self.verdict.finding {
            object["needs"] = mismatch.needs.clone().into();
        }
        object
    }

    /// The lines that tell of a new mismatch. Its sides are saved in `folder`, if there is one.
    fn describe(&self, folder: Option<&Path>) -> Result<String, Report> {
        let FunctionVerdict {
            function,
            line,
            run_line,
            finding,
            ..
        } = self.verdict;
        let test = self.test.display();
        let message = &self.message;
        let mut text = format!("{test}:{line}: @{function} {message} (RUN line {run_line})\n");
        let Finding::Mismatch(mismatch, sides) = finding else {
            return Ok(text);
        };
        let arguments: Vec<_> = mismatch.arguments.iter().map(inline_argument).collect();
        let arguments = clipped(&arguments.join(", "));
        _ = writeln!(
            text,
            "  @{function}({arguments}) differs in {}",
            mismatch.place
        );
        _ = writeln!(
            text,
            "  before: {}\n  after:  {}",
            mismatch.before, mismatch.after
        );
        let Some(folder) = folder else {
            return Ok(text);
        };
        let extension = self.test.extension().unwrap_or("mlir".as_ref());
        let mut command = vec!["mliri".to_owned(), "diff".to_owned()];
        for (name, side) in ["before", "after"].into_iter().zip(sides) {
            let path = folder.join(name).with_extension(extension);
            files::check_is_free("--out-dir", &path)?;
            files::write(&path, side.as_bytes())?;
            command.push(path.display().to_string());
        }
        command.extend(["-e".to_owned(), function.clone()]);
        _ = writeln!(text, "  to see it again: {}", shell_line(command));
        Ok(text)
    }
}

/// A message without what is particular to one function, so that like causes are counted together.
fn cause_in(message: &str) -> String {
    let general = |word| {
        let word: &str = word;
        match word.chars().next() {
            Some('@') => "@…",
            Some('%') => "%…",
            Some('0'..='9' | '-' | '[') => "N",
            _ => word,
        }
    };
    let words: Vec<_> = message.split(' ').map(general).collect();
    words.join(" ").chars().take(CAUSE_CHARACTERS).collect()
}

pub(crate) struct Summary<'a> {
    reports: &'a [TestReport],
    rows: Vec<Row<'a>>,
}

impl<'a> Summary<'a> {
    pub(crate) fn new(reports: &'a [TestReport], known: &Known) -> Self {
        let rows = reports.iter().flat_map(|report| {
            let verdicts = report.verdicts.iter();
            verdicts.map(|verdict| Row::new(&report.path, verdict, known))
        });
        Self {
            reports,
            rows: rows.collect(),
        }
    }

    fn count(&self, is_counted: impl Fn(Section) -> bool) -> usize {
        self.rows
            .iter()
            .filter(|row| is_counted(row.section))
            .count()
    }

    fn table(&self) -> String {
        let mut sections: BTreeMap<Section, BTreeMap<String, usize>> = BTreeMap::new();
        let skipped = self.reports.iter().flat_map(|report| &report.skipped);
        let skipped = skipped.map(|it| (Section::Skipped, &it.reason));
        for (section, message) in self
            .rows
            .iter()
            .map(|it| (it.section, &it.message))
            .chain(skipped)
        {
            *sections
                .entry(section)
                .or_default()
                .entry(cause_in(message))
                .or_default() += 1;
        }
        let mut table = String::new();
        for (section, causes) in sections {
            _ = writeln!(
                table,
                "{:>7}  {}",
                causes.values().sum::<usize>(),
                section.title()
            );
            let mut causes = Vec::from_iter(causes.into_iter().filter(|(it, _)| !it.is_empty()));
            causes.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
            for (cause, count) in causes.iter().take(SHOWN_CAUSES) {
                _ = writeln!(table, "{count:>14}  {cause}");
            }
            let others: usize = causes
                .iter()
                .skip(SHOWN_CAUSES)
                .map(|(_, count)| count)
                .sum();
            if others > 0 {
                _ = writeln!(table, "{others:>14}  other causes, which --report lists");
            }
        }
        table
    }

    /// Prints the new mismatches and the table.
    pub(crate) fn report(&self, out_dir: Option<&Path>) -> Report {
        let mut mismatches: Vec<_> = self
            .rows
            .iter()
            .filter(|it| it.section.is_new_mismatch())
            .collect();
        mismatches.sort_by_key(|row| row.section);
        let mut written = Ok(());
        let mut text = String::new();
        for (row, number) in mismatches.iter().zip(1..) {
            let folder = out_dir.map(|folder| folder.join(format!("{number}")));
            text += &row.describe(folder.as_deref()).unwrap_or_else(|failure| {
                written = Err(failure);
                row.describe(None).unwrap_or_default()
            });
        }
        files::print_aside(printable(&(text + &self.table())));

        let skipped = self.reports.iter().flat_map(|report| {
            let file = report.path.display().to_string();
            let skipped = report.skipped.iter();
            skipped.map(move |it| json!({ "file": file, "line": it.line, "message": it.reason }))
        });
        self.conclusion(mismatches.len())
            .with(
                "verdicts",
                self.rows.iter().map(Row::to_json).collect::<Json>(),
            )
            .with("skipped", skipped.collect::<Json>())
            .after_writing(written)
    }

    fn conclusion(&self, new_mismatches: usize) -> Report {
        let refused = self.count(|section| section == Section::Refused);
        let changed = self.count(|section| section != Section::Unchanged) - refused;
        let judged =
            self.count(|section| section != Section::Unchanged && section <= Section::Known);
        let scope = format!(
            "{judged} of {} judged",
            counted(changed, "changed function")
        );
        let has_skipped = self.reports.iter().any(|report| !report.skipped.is_empty());
        let failure = |outcome, message| Report::failure(outcome, Diagnostic::new(message));
        if new_mismatches > 0 {
            failure(
                Outcome::Mismatch,
                format!("{new_mismatches} new, with {scope}"),
            )
        } else if self.rows.is_empty() && !has_skipped {
            Report::invalid("no test has a function and a RUN line that compiles it")
        } else if judged == 0 && (changed + refused > 0 || self.rows.is_empty()) {
            failure(
                Outcome::Inconclusive,
                "no changed function could be judged".to_owned(),
            )
        } else {
            Report::new(Outcome::Ok).with_note(format!("ok: no new mismatch, with {scope}"))
        }
    }
}
