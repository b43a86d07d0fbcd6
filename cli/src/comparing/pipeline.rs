//! A bisection as a report.

use std::sync::Arc;

use mliri_conformance::{
    Author, Bisection, Breakdown, BreakdownKind, Culprit, Failure, FailureKind, Gap, InputFault,
    Settings, Stage,
};
use mliri_interp::{BuiltIn, Program};
use mliri_ir::Module;
use serde_json::{Value as Json, json};

use super::verdicts::{self, Finding};
use super::{CompareFlags, Replay, tool_report};
use crate::diagnostic::Diagnostic;
use crate::excerpt_of_change::excerpt_of_change;
use crate::files::Input;
use crate::observing::Page;
use crate::report::{Outcome, Report};
use crate::words::counted;

/// How many stages that cannot be judged are told of one by one.
const SHOWN_GAPS: usize = 5;
const HOST_STAGES: &str =
    "the `stream`, `hal` and `vm` stages of the host, which schedule the dispatches";
const DISPATCH_INPUTS: &str =
    "the values that the model gives its dispatches, which ran on generated inputs";

/// What is known of a pipeline once it has been bisected.
pub(crate) struct Pipeline<'a> {
    pub bisection: &'a Bisection,
    pub flags: &'a CompareFlags,
    pub settings: &'a Settings,
    /// The name of the file that went into the first pass.
    pub input_name: Option<String>,
    /// The name of the log, unless mliri ran the compiler.
    pub log_name: Option<String>,
    /// Whether the log has stages of IREE's host, which are not judged.
    pub has_host_stages: bool,
    /// How many dumps show that their pass changed nothing.
    pub idle_dumps: usize,
    /// The passes whose output the log lacks.
    pub last_passes: &'a [String],
    pub breakdown: Option<&'a Breakdown>,
    /// How the compiler failed, if mliri ran it.
    pub failure: Option<&'a Failure>,
}

impl Pipeline<'_> {
    pub(crate) fn report(&self, mut replay: Replay<'_>, page: &mut Page) -> Report {
        let Bisection {
            gaps,
            tally,
            cleared,
            omissions,
            ..
        } = self.bisection;
        let mut warnings: Vec<_> = self
            .bisection
            .tainted
            .iter()
            .map(|fault| self.taint(fault))
            .collect();
        let verdict = self.verdict(&mut replay, page);
        let is_told = |gap: &&Gap| {
            gap.is_bridged
                || verdict
                    .as_ref()
                    .is_some_and(|report| report.outcome() != Outcome::Inconclusive)
        };
        warnings.extend(self.gap_notes(gaps.iter().filter(is_told)));
        if verdict.is_none() && tally.inconclusive > 0 && gaps.is_empty() {
            let count = counted(tally.inconclusive, "input");
            warnings.push(Diagnostic::new(format!(
                "{count} could not be judged, but reached only code that judged inputs reach"
            )));
        }
        warnings.iter().for_each(Diagnostic::print_warning);
        let report = verdict.unwrap_or_else(|| Report::new(Outcome::Ok).with_note(self.success()));
        let passes = self
            .unseen_passes()
            .into_iter()
            .map(|(pass, lack)| json!({ "pass": pass, "reason": format!("no-{lack}") }));
        let host = json!({ "stages": ["stream", "hal", "vm"], "reason": "host" });
        let dispatches = json!({ "reason": "dispatch-inputs" });
        let passes = passes
            .chain(self.has_host_stages.then_some(host))
            .chain(self.has_dispatches().then_some(dispatches));

        let left_out: Json = passes.chain(verdicts::omissions_json(omissions)).collect();
        let gaps: Json = gaps.iter().map(|gap| self.gap_json(gap)).collect();
        report
            .with_warnings(warnings)
            .with("inputs", verdicts::tally(*tally))
            .with("cleared", *cleared)
            .with("gaps", gaps)
            .with("left_out", left_out)
            .after_writing(replay.finish())
    }

    /// `None` is `ok`.
    fn verdict(&self, replay: &mut Replay<'_>, page: &mut Page) -> Option<Report> {
        if let Some(culprit) = &self.bisection.culprit {
            return Some(self.accuse(culprit, replay, page));
        }
        if let Some(InputFault {
            stage,
            module,
            stop,
            ..
        }) = &self.bisection.undefined
        {
            let note = format!(
                "{} is undefined on all that was tried, so no later pass is at fault",
                self.name(*stage)
            );
            let input = self.as_file(*stage, module, "before", replay);
            return Some(input.report(stop).with_note(note));
        }
        if let Some(failure) = self.failure {
            let (outcome, kind) = match failure.kind {
                FailureKind::Crash => (Outcome::Mismatch, "crash"),
                FailureKind::Hang => (Outcome::Mismatch, "hang"),
                _ => (Outcome::Invalid, "refusal"),
            };
            let report = tool_report(outcome, failure);
            return Some(self.of_failed_pass(report, kind, failure.pass.as_deref(), replay));
        }
        if let Some(breakdown) = self.breakdown {
            return Some(self.of_breakdown(breakdown, replay));
        }
        let mut open_gaps = self.gap_notes(self.bisection.open_gaps()).into_iter();
        if let Some(first) = open_gaps.next() {
            let cleared = counted(self.bisection.cleared, "stage");
            let report = Report::failure(Outcome::Inconclusive, first.notes(open_gaps));
            return Some(report.with_note(format!(
                "no fault was found in the {cleared} judged{}",
                self.left_out()
            )));
        }
        let is_nothing_judged = self.bisection.cleared + self.idle_dumps == 0;
        (is_nothing_judged && !self.unseen_passes().is_empty()).then(|| {
            let message = format!(
                "the log shows no pass with both its input and its output{}",
                self.left_out()
            );
            Report::failure(Outcome::Inconclusive, Diagnostic::new(message))
        })
    }

    fn success(&self) -> String {
        let claim = match (self.bisection.cleared, self.bisection.gaps.len()) {
            (0, 0) if self.unseen_passes().is_empty() => "no pass changed the program".into(),
            (0, 0) => "no pass that was judged changed the program".into(),
            (cleared, 0) => format!(
                "{} checked, and each refines the one before",
                counted(cleared, "stage")
            ),
            (cleared, gaps) => format!(
                "no fault in the {} checked, nor across the {} between them",
                counted(cleared, "stage"),
                counted(gaps, "gap")
            ),
        };
        let compilations = match self.bisection.starts.len() {
            ..=1 => String::new(),
            count => format!(", in {count} compilations"),
        };
        let taint = match self.bisection.tainted.is_empty() {
            true => "",
            false => "; but the input gives poison or undef, which a pass may turn into any value",
        };
        format!("ok: {claim}{compilations}{taint}{}", self.left_out())
    }

    /// The passes that lie outside the question, each with what the log lacks of it.
    fn unseen_passes(&self) -> Vec<(&str, &'static str)> {
        let starts = self
            .bisection
            .starts
            .iter()
            .map(|&start| &self.bisection.stages[start]);
        let first = starts.flat_map(|stage| {
            let lack = if stage.is_dump_before {
                "output"
            } else {
                "input"
            };
            stage.passes().map(move |pass| (pass, lack))
        });
        let last = self
            .last_passes
            .iter()
            .map(|pass| (pass.as_str(), "output"));
        let mut passes: Vec<_> = first.chain(last).collect();
        passes.sort_unstable();
        passes.dedup();
        passes
    }

    /// The end of a headline, which names what lay outside the question.
    fn left_out(&self) -> String {
        let passes = self.unseen_passes().into_iter().map(|(pass, lack)| {
            let is_first = self.bisection.stages[0].passes().any(|first| first == pass);
            let advice = if lack == "input" && is_first {
                "; name it with --input"
            } else {
                ""
            };
            format!("`{pass}` (the log lacks its {lack}{advice})")
        });
        let host = self.has_host_stages.then(|| HOST_STAGES.to_owned());
        let dispatches = self.has_dispatches().then(|| DISPATCH_INPUTS.to_owned());
        let parts = passes.chain(host).chain(dispatches);
        verdicts::left_out(parts, &self.bisection.omissions)
    }

    fn has_dispatches(&self) -> bool {
        let stages = &self.bisection.stages;
        stages.iter().any(|stage| stage.dispatch.is_some())
    }

    fn name(&self, index: usize) -> String {
        let stage = &self.bisection.stages[index];
        let target = stage.target.as_ref().map(|target| format!(" on @{target}"));
        let dump = self
            .dump_number(stage)
            .map(|dump| format!(" (dump {dump})"));
        let place = target.unwrap_or_default() + &dump.unwrap_or_default();
        match stage.author {
            Author::Input => format!("the input{place}"),
            Author::Compiler if index == 1 => "the whole pipeline".into(),
            Author::Compiler => "what ran after the last dump".into(),
            Author::Pass(_) => {
                let passes: Vec<_> = stage.passes().map(|pass| format!("`{pass}`")).collect();
                passes.join(" or ") + &place
            }
        }
    }

    /// Only a log that the user has can be searched for a dump.
    fn dump_number(&self, stage: &Stage) -> Option<usize> {
        stage.dump.filter(|_| self.log_name.is_some())
    }

    fn gap_message(&self, gap: &Gap) -> String {
        let function = gap.function.as_ref().map(|name| format!("@{name} in "));
        let function = function.unwrap_or_default();
        let is_input = self.bisection.stages[gap.stage].author == Author::Input;
        let after = if is_input { "" } else { "the IR after " };
        let line = gap
            .line
            .map(|line| format!(", at its line {line}"))
            .unwrap_or_default();
        let cause = verdicts::cause(&gap.stop);
        format!(
            "cannot judge {function}{after}{}{line}: {cause}",
            self.name(gap.stage)
        )
    }

    fn gap_notes<'g>(&self, mut gaps: impl Iterator<Item = &'g Gap>) -> Vec<Diagnostic> {
        let shown = gaps.by_ref().take(SHOWN_GAPS);
        let mut notes: Vec<_> = shown
            .map(|gap| Diagnostic::new(self.gap_message(gap)))
            .collect();
        if let more @ 1.. = gaps.count() {
            notes.push(Diagnostic::new(format!(
                "cannot judge {more} more, which --report lists"
            )));
        }
        notes
    }

    fn gap_json(&self, gap: &Gap) -> Json {
        let stage = &self.bisection.stages[gap.stage];
        json!({
            "pass": stage.pass(),
            "dump": stage.dump,
            "function": gap.function,
            "bridged": gap.is_bridged,
            "message": self.gap_message(gap),
        })
    }

    /// The name of the user's own file, if that is what the stage shows.
    fn own_file(&self, index: usize) -> Option<String> {
        let is_input = self.bisection.stages[index].dump.is_none() && index == 0;
        self.input_name.clone().filter(|_| is_input)
    }

    /// A stage as a file, which is saved unless it is the user's own.
    fn as_file(
        &self,
        index: usize,
        module: &Arc<Module>,
        name: &str,
        replay: &mut Replay<'_>,
    ) -> Input {
        let saved = || replay.save_program(name, module.source());
        Input {
            name: self.own_file(index).unwrap_or_else(saved),
            module: Arc::clone(module),
        }
    }

    fn taint(&self, fault: &InputFault) -> Diagnostic {
        let InputFault {
            stage,
            module,
            function,
            stop,
            ..
        } = fault;
        let dump = self.bisection.stages[*stage].dump.unwrap_or_default();
        let name = self
            .own_file(*stage)
            .unwrap_or_else(|| format!("<dump {dump}>"));
        let input = Input {
            name,
            module: Arc::clone(module),
        };
        let headline = format!("what @{function} gives is not defined in the input: {stop}");
        let history = stop
            .notes()
            .iter()
            .map(|note| input.remark(&note.text, note.op));
        input.remark(&headline, stop.op()).notes(history)
    }

    fn of_failed_pass(
        &self,
        report: Report,
        kind: &str,
        pass: Option<&str>,
        replay: &mut Replay<'_>,
    ) -> Report {
        let report = report.with("kind", kind).with("pass", pass);
        let Some(last) = self.bisection.stages.last() else {
            return report;
        };
        let saved = replay.save_program("before", &last.text);
        report
            .with_note(format!("what went into that pass is saved as {saved}"))
            .with("before_file", saved)
    }

    fn of_breakdown(&self, breakdown: &Breakdown, replay: &mut Replay<'_>) -> Report {
        let Breakdown {
            kind,
            pass,
            evidence,
            ..
        } = breakdown;
        let log = self.log_name.as_deref().unwrap_or("the compiler's log");
        let named = pass
            .as_ref()
            .map_or("a pass".into(), |pass| format!("the pass `{pass}`"));
        let message = match kind {
            BreakdownKind::CutAtStart => {
                format!("{log} starts inside a dump, so its first passes are missing")
            }
            BreakdownKind::CutAtEnd => format!("{log} ends inside the dump of {named}"),
            BreakdownKind::Failed => format!("{named} failed"),
            BreakdownKind::Crashed => format!("the compiler crashed in {named}"),
            BreakdownKind::Unfinished => format!("{log} does not show the end of {named}"),
            BreakdownKind::Suspicious => {
                format!("{log} ends in an error, so {named} may have failed or crashed")
            }
        };
        let evidence = evidence
            .iter()
            .map(|line| Diagnostic::new(format!("the log says: {line}")));
        let diagnostic = Diagnostic::new(message).notes(evidence);
        let (outcome, kind) = match kind {
            BreakdownKind::Failed => (Outcome::Invalid, "refusal"),
            BreakdownKind::Crashed => (Outcome::Mismatch, "crash"),
            _ => {
                let diagnostic = diagnostic.notes(self.gap_notes(self.bisection.open_gaps()));
                return Report::failure(Outcome::Inconclusive, diagnostic)
                    .with("pass", pass.clone());
            }
        };
        self.of_failed_pass(
            Report::failure(outcome, diagnostic),
            kind,
            pass.as_deref(),
            replay,
        )
    }

    fn accuse(&self, culprit: &Culprit, replay: &mut Replay<'_>, page: &mut Page) -> Report {
        let Culprit {
            after,
            mismatch,
            modules,
            ..
        } = culprit;
        let stages = &self.bisection.stages;
        let old = Input {
            name: replay.save_program("before", modules.before.source()),
            module: Arc::clone(&modules.before),
        };
        let new = self.as_file(*after, &modules.after, "after", replay);
        let origin = Input {
            name: old.name.clone(),
            module: Arc::clone(&modules.origin),
        };
        page.add_mismatch(
            mismatch,
            &origin,
            &[&old, &new],
            &self.flags.run,
            self.settings,
        );

        // The arguments fit a lowered function only through the stage that they were made for.
        let current = parameters(&modules.before, &mismatch.function);
        let (start, declared) = match parameters(&modules.origin, &mismatch.function) {
            Some(declared) if current.as_ref() != Some(&declared) => (
                replay.save_program("input", modules.origin.source()),
                declared,
            ),
            _ => (old.name.clone(), current.unwrap_or_default()),
        };
        let arguments = match stages[*after].dispatch {
            Some(_) => replay.generated_arguments(mismatch, &declared),
            None => replay.arguments(mismatch, &declared),
        };
        let command = replay.command(&[&start, &new.name], &mismatch.function, &arguments);

        let headline = match culprit.suspect_stages(stages)[..] {
            [first, .., last] => format!(
                "after one of the passes from {} to {}, ",
                self.name(first),
                self.name(last)
            ),
            _ => format!("after {}, ", self.name(*after)),
        };
        let finding = Finding {
            mismatch,
            after: Some(&new),
            arguments,
            replay: command,
        };
        finding
            .report(&headline, self.notes_on_change(culprit))
            .with("pass", stages[*after].pass())
            .with("suspects", culprit.suspects(stages))
            .with("dump", self.dump_number(&stages[*after]))
            .with("before_file", old.name.as_str())
            .with("after_file", new.name.as_str())
    }

    fn notes_on_change(&self, culprit: &Culprit) -> Vec<Diagnostic> {
        let Culprit {
            after,
            mismatch,
            modules,
            ..
        } = culprit;
        let stage = &self.bisection.stages[*after];
        let line = mismatch
            .op
            .map(|op| modules.after.op(op).position().line as usize);
        let mut notes = vec![excerpt_of_change(
            modules.before.source(),
            modules.after.source(),
            line,
        )];
        if let Some(outer) = &stage.within {
            notes.push(format!(
                "it ran inside `{outer}`, whose own changes this dump includes; dumps before each \
                 pass would tell them apart"
            ));
        }
        if stage.author == Author::Compiler {
            notes.push(
                "no dump of the guilty pass reached mliri; the compiler must take \
                 --mlir-print-ir-after-all or -print-changed, and leave what that prints on its standard error"
                    .into(),
            );
        }
        notes.into_iter().map(Diagnostic::new).collect()
    }
}

fn parameters(module: &Module, function: &str) -> Option<Vec<mliri_ir::Type>> {
    let function = module.ops().find(|op| op.symbol_name() == Some(function))?;
    Some(Program::signature(function)?.parameters)
}
