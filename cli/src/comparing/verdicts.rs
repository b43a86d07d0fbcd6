//! Verdicts as reports.

use std::collections::HashSet;

use mliri_conformance::{Comparison, Doubt, Mismatch, Omission, Reach, Side, Tally};
use mliri_interp::{Reason, Stop};
use serde_json::{Value as Json, json};

use crate::diagnostic::Diagnostic;
use crate::files::Input;
use crate::report::{Outcome, Report};
use crate::words::{clipped, counted};

/// A headline names this many functions of each kind, and an inconclusive verdict this many doubts.
const SHOWN_FUNCTIONS: usize = 8;

/// A mismatch with all that its report needs.
pub(crate) struct Finding<'a> {
    pub mismatch: &'a Mismatch,
    /// The program after, unless that is native code.
    pub after: Option<&'a Input>,
    pub arguments: Vec<String>,
    pub replay: String,
}

impl Finding<'_> {
    /// `headline` goes before the words of the rung, and `more` before the command that replays it.
    pub(crate) fn report(self, headline: &str, more: Vec<Diagnostic>) -> Report {
        let Mismatch {
            function,
            rung,
            place,
            before,
            after,
            op,
            stop,
            needs,
            last_op,
            ..
        } = self.mismatch;
        let headline = format!(
            "{headline}@{function} {}{}",
            rung.describe(),
            only_when(needs)
        );
        let last = self.after.zip(*last_op).map(|(input, op)| {
            input.remark(
                "that is the first value to diverge; the result is made here",
                Some(op),
            )
        });
        let call = format!(
            "@{function}({})",
            self.arguments
                .iter()
                .map(|text| clipped(text))
                .collect::<Vec<_>>()
                .join(", ")
        );
        let labels = if self.after.is_some() {
            ["before:", "after: "]
        } else {
            ["interpreted:", "native:     "]
        };
        let values = Diagnostic::new(format!(
            "{call} differs in {place}\n{} {before}\n{} {after}",
            labels[0], labels[1]
        ));
        let history = self
            .after
            .zip(stop.as_ref())
            .into_iter()
            .flat_map(|(input, stop)| {
                stop.notes()
                    .iter()
                    .map(|note| input.remark(&note.text, note.op))
            });
        let diagnostic = self.after.map_or_else(
            || Diagnostic::new(&headline),
            |input| input.remark(&headline, *op),
        );
        let replay = Diagnostic::new(format!("to see it again: {}", self.replay));
        Report::failure(
            Outcome::Mismatch,
            diagnostic
                .notes([values])
                .notes(history)
                .notes(last)
                .notes(more)
                .notes([replay]),
        )
        .with("kind", rung.name())
        .with("function", function.as_str())
        .with("arguments", self.arguments)
        .with("needs", needs.clone())
        .with("place", place.as_str())
        .with("before", before.as_str())
        .with("after", after.as_str())
        .with("replay", self.replay)
    }
}

/// What a mismatch needs of its caller, as the end of a sentence.
pub(crate) fn only_when(needs: &[String]) -> String {
    match needs {
        [] => String::new(),
        _ => format!(", only when {}", needs.join(" and ")),
    }
}

/// The cause of a stop, in the words that `run` opens it with.
pub(crate) fn cause(stop: &Stop) -> String {
    match stop.reason() {
        Reason::Undefined(_) => format!("undefined behaviour: {stop}"),
        Reason::Unsupported if stop.op().is_some() => format!("unsupported: {stop}"),
        _ => stop.to_string(),
    }
}

/// `inputs` are the programs before and after.
pub(crate) fn doubt(headline: &str, doubt: &Doubt, inputs: [&Input; 2]) -> Diagnostic {
    let Doubt {
        function,
        side,
        stop,
        ..
    } = doubt;
    let input = side.map(|side| inputs[usize::from(side == Side::After)]);
    let message = format!("{headline} @{function}: {}", cause(stop));
    let remark = |text: &str, op| {
        input.map_or_else(|| Diagnostic::new(text), |input| input.remark(text, op))
    };
    remark(&message, stop.op()).notes(stop.notes().iter().map(|note| remark(&note.text, note.op)))
}

pub(crate) fn tally(tally: Tally) -> Json {
    json!({
        "refined": tally.refined,
        "approximate": tally.approximate,
        "undefined": tally.undefined,
        "inconclusive": tally.inconclusive,
    })
}

/// The end of a headline, which names these passes and functions as lying outside the question.
pub(crate) fn left_out(passes: impl IntoIterator<Item = String>, omissions: &[Omission]) -> String {
    let mut omissions: Vec<_> = omissions.iter().collect();
    omissions.sort_by_key(|omission| omission.reason);
    let functions = omissions
        .chunk_by(|a, b| a.reason == b.reason)
        .map(|group| {
            let shown = group.iter().take(SHOWN_FUNCTIONS);
            let mut names = shown
                .map(|omission| format!("@{}", omission.symbol))
                .collect::<Vec<_>>()
                .join(", ");
            if group.len() > SHOWN_FUNCTIONS {
                names += &format!(" and {} more", group.len() - SHOWN_FUNCTIONS);
            }
            format!("{names} ({})", group[0].reason.describe())
        });
    let items: Vec<_> = passes.into_iter().chain(functions).collect();
    match items.is_empty() {
        true => String::new(),
        false => format!("; left out: {}", items.join(", ")),
    }
}

pub(crate) fn omissions_json(omissions: &[Omission]) -> impl Iterator<Item = Json> {
    omissions
        .iter()
        .map(|omission| json!({ "symbol": omission.symbol, "reason": omission.reason.name() }))
}

/// Says which functions were not judged, and why. `inputs` are the programs before and after.
pub(crate) fn inconclusive(comparison: &Comparison, inputs: [&Input; 2]) -> Report {
    let describe = |one| doubt("cannot judge", one, inputs);
    let mut shown = comparison.doubts.iter().take(SHOWN_FUNCTIONS).map(describe);
    let first = shown
        .next()
        .unwrap_or_else(|| Diagnostic::new("no function could be judged"));
    let mut report = Report::failure(Outcome::Inconclusive, first.notes(shown));
    if let more @ 1.. = comparison.doubts.len().saturating_sub(SHOWN_FUNCTIONS) {
        report = report.with_note(format!("cannot judge {more} more, which --report lists"));
    }
    if comparison.tally.refined > 0 {
        let judged = counted(comparison.tally.refined, "input");
        let left_out = left_out([], &comparison.omissions);
        report = report.with_note(format!(
            "no mismatch was found on the {judged} judged{left_out}"
        ));
    }
    let as_json =
        |doubt: &Doubt| json!({ "function": doubt.function, "message": cause(&doubt.stop) });
    report.with(
        "unjudged",
        comparison.doubts.iter().map(as_json).collect::<Json>(),
    )
}

/// Prints what an `ok` rests on. `inputs` are the programs before and after.
pub(crate) fn success(claim: &str, comparison: &Comparison, inputs: [&Input; 2]) -> Report {
    let Tally {
        refined,
        approximate,
        undefined,
        inconclusive,
        ..
    } = comparison.tally;
    let warning = comparison.excused.as_ref().map(|first| {
        let count = counted(inconclusive, "input");
        let headline = format!(
            "{count} could not be judged, but reached only code that judged inputs reach; first of"
        );
        doubt(&headline, first, inputs)
    });
    warning.iter().for_each(Diagnostic::print_warning);

    let omitted: HashSet<_> = comparison
        .omissions
        .iter()
        .map(|omission| &omission.symbol)
        .collect();
    let judged: Vec<_> = comparison
        .functions
        .iter()
        .filter(|name| !omitted.contains(name))
        .collect();
    let scope = match judged[..] {
        [only] => format!("@{only}"),
        _ => counted(judged.len(), "function"),
    };
    let mut line = format!("ok: {claim} on {} of {scope}", counted(refined, "input"));
    if comparison.unchanged > 0 {
        line += &format!(" ({} unchanged)", comparison.unchanged);
    }
    if approximate > 0 {
        line += &format!(", {approximate} of them within the rounding that is free");
    }
    if undefined > 0 {
        line += &format!("; {undefined} more had undefined behaviour to begin with");
    }
    if comparison.is_exhaustive {
        line += ", and there are no others";
    }
    if let Some(Reach { reached, ops, .. }) = comparison.reach.filter(|it| it.reached < it.ops) {
        line += &format!("; they are known to reach {reached} of {ops} ops");
    }
    line += &left_out([], &comparison.omissions);
    let report = Report::new(Outcome::Ok)
        .with_note(line)
        .with_warnings(warning);
    match comparison.reach {
        Some(reach) => report.with(
            "reach",
            json!({ "reached": reach.reached, "ops": reach.ops }),
        ),
        None => report,
    }
}
