//! Verdicts as reports.

use mliri_conformance::{Comparison, Doubt, Mismatch, Side, Tally};
use mliri_interp::{Reason, Stop};
use serde_json::{Value as Json, json};

use crate::diagnostic::Diagnostic;
use crate::files::{self, Input};
use crate::report::{Outcome, Report};
use crate::words::{clipped, counted};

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
            ..
        } = self.mismatch;
        let headline = format!("{headline}@{function} {}", rung.describe());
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
                .notes(more)
                .notes([replay]),
        )
        .with("kind", rung.name())
        .with("function", function.as_str())
        .with("arguments", self.arguments)
        .with("place", place.as_str())
        .with("before", before.as_str())
        .with("after", after.as_str())
        .with("replay", self.replay)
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

pub(crate) fn tally(
    Tally {
        refined,
        approximate,
        undefined,
        inconclusive,
        ..
    }: Tally,
) -> Json {
    json!({ "refined": refined, "approximate": approximate, "undefined": undefined, "inconclusive": inconclusive })
}

/// Prints what an `ok` rests on.
pub(crate) fn print_success(claim: &str, comparison: &Comparison, inputs: [&Input; 2]) {
    let Tally {
        refined,
        approximate,
        undefined,
        inconclusive,
        ..
    } = comparison.tally;
    if let Some(first) = &comparison.doubt {
        doubt(
            &format!(
                "{} could not be judged, first of",
                counted(inconclusive, "input")
            ),
            first,
            inputs,
        )
        .print_warning();
    }
    let scope = match &comparison.functions[..] {
        [only] => format!("@{only}"),
        all => counted(all.len(), "function"),
    };
    let mut line = format!("ok: {claim} on {} of {scope}", counted(refined, "input"));
    if approximate > 0 {
        line += &format!(", {approximate} of them within the rounding that is free");
    }
    line += &format!("; {undefined} more had undefined behaviour to begin with");
    files::print_aside(
        line + if comparison.is_exhaustive {
            ", and there are no others\n"
        } else {
            "\n"
        },
    );
}
