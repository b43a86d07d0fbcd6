//! `--html`: one file that holds a report, the runs that it is about, and the script that shows
//! them. `assets/data.js` describes the data.

mod grids;
mod listing;
mod recording;
mod side;
mod table;
mod values;
mod witness;

use std::path::Path;

use mliri_conformance::{Mismatch, Settings, Side};
use mliri_interp::{BuiltIn, Machine, Program, Stop};
use mliri_ir::{Op, OpId, Type};
use serde_json::{Value as Json, json};

use self::side::Interests;
pub(super) use self::witness::Witness;
use super::Observer;
use crate::files::{self, Input};
use crate::pairing::{self, Pairing};
use crate::report::{Conclusion, Report};
use crate::run_flags::RunFlags;

/// A side of a mismatch may never end, so a run that only a page wants is followed this far.
const FOLLOWED_STEPS: u64 = 20_000_000;
/// The fields of a report that the page shows.
const SHOWN_FIELDS: [&str; 8] = [
    "outcome", "kind", "message", "file", "line", "column", "notes", "warnings",
];
/// Each comes after those that it imports.
const SCRIPTS: [&str; 6] = [
    include_str!("assets/dom.js"),
    include_str!("assets/grid.js"),
    include_str!("assets/source.js"),
    include_str!("assets/side.js"),
    include_str!("assets/report.js"),
    include_str!("assets/main.js"),
];

/// Collects nothing unless a page was asked for.
#[derive(Default)]
pub(crate) struct Page {
    is_wanted: bool,
    sides: Vec<Json>,
    /// The warnings that the report lacks.
    leaks: Vec<Json>,
    /// Where the two sides of a mismatch part.
    parting: Json,
}

/// What a run was told of after its last step.
#[derive(Default)]
pub(crate) struct Aftermath<'a> {
    /// The types of the entry point's results.
    pub results: &'a [Type],
    /// All of the run's, in order.
    pub warnings: &'a [Stop],
    /// The words about each op that has leaked memory.
    pub leaks: &'a [(String, Option<OpId>)],
}

impl Page {
    /// Runs a command, and then writes its page to `path`, however it ended.
    pub(crate) fn around(
        path: Option<&Path>,
        command: impl FnOnce(&mut Self) -> Conclusion,
    ) -> Conclusion {
        let mut page = Self {
            is_wanted: path.is_some(),
            ..Self::default()
        };
        let (Ok(report) | Err(report)) = command(&mut page);
        let Some(path) = path else { return Ok(report) };
        let written = files::write(path, page.html(&report).as_bytes());
        Ok(report.after_writing(written))
    }

    pub(crate) fn wanted() -> Self {
        Self {
            is_wanted: true,
            ..Self::default()
        }
    }

    pub(crate) fn html(mut self, report: &Report) -> String {
        let fields: Json = SHOWN_FIELDS
            .into_iter()
            .filter_map(|key| Some((key, report.field(key)?.clone())))
            .collect();
        if let Some(text) = report.unread_text().filter(|_| self.sides.is_empty()) {
            self.sides.push(listing::of_unread(text));
        }
        let data = json!({
            "report": fields,
            "leaks": self.leaks,
            "parting": self.parting,
            "sides": self.sides,
        });
        // The files become one module, in which they need not import each other.
        let lines = SCRIPTS
            .iter()
            .flat_map(|script| script.split_inclusive('\n'));
        let script: String = lines.filter(|line| !line.starts_with("import ")).collect();
        format!(
            include_str!("assets/page.html"),
            style = include_str!("assets/page.css"),
            // Inside a script element only `<` can end the text, and in JSON it stands only within
            // strings.
            data = data.to_string().replace('<', "\\u003c"),
            script = script
        )
    }

    /// A program with no run to show.
    pub(crate) fn add_source(&mut self, input: &Input) {
        if self.is_wanted {
            self.sides.push(listing::without_run(input));
        }
    }

    /// A run that has got as far as `machine`.
    pub(crate) fn add_run<'p>(
        &mut self,
        input: &Input,
        observer: Observer<'p>,
        machine: &Machine<'p>,
        aftermath: Aftermath<'_>,
    ) {
        let Some(witness) = observer.witness else {
            return;
        };
        let leaks = aftermath.leaks.iter();
        self.leaks
            .extend(leaks.map(|(text, op)| Json::from(input.remark(text, *op).to_json())));
        let interests = Interests {
            results: aftermath.results,
            warnings: aftermath.warnings,
            ops: aftermath.leaks.iter().filter_map(|(_, op)| *op).collect(),
            ..Interests::default()
        };
        let side = side::record(&input.name, witness, &observer.profile, machine, &interests);
        self.sides.push(side);
    }

    /// Runs a machine that has been started on the stepping tier, adds its run, and gives its
    /// warnings.
    pub(crate) fn follow(
        &mut self,
        input: &Input,
        machine: &mut Machine<'_>,
        entry: Op<'_>,
    ) -> Vec<Stop> {
        let (observer, warnings) = watch(machine);
        let aftermath = Aftermath {
            results: &result_types(entry),
            warnings: &warnings,
            ..Aftermath::default()
        };
        self.add_run(input, observer, machine, aftermath);
        warnings
    }

    /// Runs each side on the arguments of the mismatch, which were made for `origin`. Native code
    /// has no side.
    pub(crate) fn add_mismatch(
        &mut self,
        mismatch: &Mismatch,
        origin: &Input,
        sides: &[&Input],
        flags: &RunFlags,
        settings: &Settings,
    ) {
        if !self.is_wanted {
            return;
        }
        let origins = [origin, sides[0]].map(|input| flags.load(input).ok());
        let origins: Vec<_> = origins.into_iter().flatten().collect();
        let programs = sides.iter().map(|side| flags.load_for_stepping(side).ok());
        let programs: Vec<Option<Program>> = programs.collect();
        let depths = sides.iter().chain([&origin]).map(|it| it.module.depth());
        mliri_ir::with_stack_for(depths.max().unwrap_or_default(), || {
            let start = |program| pairing::start(program, mismatch, &origins, flags, settings).ok();
            let machines = programs
                .iter()
                .map(|program| program.as_ref().and_then(start));
            let mut machines: Vec<_> = machines.collect();
            if let ([before, after], [Some(old), Some(new)]) = (sides, &mut machines[..]) {
                return self.add_pair(mismatch, [before, after], [old, new]);
            }
            for (side, machine) in sides.iter().zip(machines) {
                match machine {
                    Some(mut machine) => {
                        let entry = pairing::function_of(machine.program(), mismatch);
                        self.follow(side, &mut machine, entry);
                    }
                    None => self.add_source(side),
                }
            }
        });
    }

    fn add_pair<'p>(
        &mut self,
        mismatch: &Mismatch,
        inputs: [&Input; 2],
        machines: [&mut Machine<'p>; 2],
    ) {
        let pairing = Pairing::new(machines.each_ref().map(|it| Machine::clone(it)), mismatch);
        let parting = pairing.parting(mismatch);
        let before = parting.as_ref().and_then(|it| it.before.as_ref());
        let times = [before, parting.as_ref().map(|it| &it.after)].map(|it| Some(it?.time));
        if let Some(parting) = &parting {
            self.parting = json!({ "times": times, "isDivergence": parting.is_divergence });
        }
        let halves = [Side::Before, Side::After].into_iter().zip(times);
        for (((half, time), input), machine) in halves.zip(inputs).zip(machines) {
            let (observer, warnings) = watch(machine);
            let results = result_types(pairing::function_of(machine.program(), mismatch));
            let mut interests = Interests {
                results: &results,
                warnings: &warnings,
                times: Vec::from_iter(time),
                pairing: Some((&pairing, half)),
                ..Interests::default()
            };
            if half == Side::After {
                interests.blamed = parting.as_ref().and_then(|it| it.blamed.clone());
                interests
                    .ops
                    .extend(mismatch.op.into_iter().chain(mismatch.last_op));
            }
            if let Some(witness) = observer.witness {
                let profile = &observer.profile;
                self.sides.push(side::record(
                    &input.name,
                    witness,
                    profile,
                    machine,
                    &interests,
                ));
            }
        }
    }
}

fn result_types(function: Op<'_>) -> Vec<Type> {
    let signature = Program::signature(function);
    signature.map(|it| it.results).unwrap_or_default()
}

/// Runs a machine for the sake of a page alone. Gives its warnings too.
fn watch<'p>(machine: &mut Machine<'p>) -> (Observer<'p>, Vec<Stop>) {
    let mut observer = Observer::for_page(machine);
    let mut warnings = Vec::new();
    // Only a trace can make an advance fail.
    while observer.advance(machine).is_ok() {
        let output = machine.take_output();
        observer.note_output(&output);
        warnings.extend(output.warnings);
        let step_count = observer.witness.as_ref().map_or(0, |it| it.step_count);
        if machine.is_over() || step_count >= FOLLOWED_STEPS {
            break;
        }
    }
    (observer, warnings)
}
