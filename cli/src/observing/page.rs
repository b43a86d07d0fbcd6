//! `--html`: one file that holds a report, the runs that it is about, and the script that shows
//! them.

use std::path::Path;

use mliri_conformance::{Mismatch, Settings};
use mliri_interp::{History, Machine, Program};
use serde_json::{Value as Json, json};

use super::{Observer, Profile, recording};
use crate::files::{self, Input};
use crate::report::{Conclusion, Report};
use crate::run_flags::RunFlags;

/// A side of a mismatch may never end, so a run that only a page wants is followed this far.
const FOLLOWED_STEPS: u64 = 20_000_000;
/// The fields of a report that the page shows.
const SHOWN_FIELDS: [&str; 6] = ["outcome", "kind", "message", "file", "line", "notes"];

/// Collects nothing unless a page was asked for.
pub(crate) struct Page {
    is_wanted: bool,
    sides: Vec<Json>,
}

impl Page {
    /// Runs a command, and then writes its page to `path`, however it ended.
    pub(crate) fn around(
        path: Option<&Path>,
        command: impl FnOnce(&mut Self) -> Conclusion,
    ) -> Conclusion {
        let mut page = Self {
            is_wanted: path.is_some(),
            sides: Vec::new(),
        };
        let (Ok(report) | Err(report)) = command(&mut page);
        let Some(path) = path else { return Ok(report) };
        let written = files::write(path, page.html(&report).as_bytes());
        Ok(report.after_writing(written))
    }

    pub(crate) fn wanted() -> Self {
        Self {
            is_wanted: true,
            sides: Vec::new(),
        }
    }

    pub(crate) fn html(&self, report: &Report) -> String {
        let fields: Json = SHOWN_FIELDS
            .into_iter()
            .filter_map(|key| Some((key, report.field(key)?.clone())))
            .collect();
        let data = json!({ "report": fields, "sides": self.sides }).to_string();
        format!(
            include_str!("page.html"),
            style = include_str!("page.css"),
            // Inside a script element only `<` can end the text, and in JSON it stands only within
            // strings.
            data = data.replace('<', "\\u003c"),
            script = include_str!("page.js")
        )
    }

    /// A program with no run to show.
    pub(crate) fn add_source(&mut self, input: &Input) {
        if self.is_wanted {
            self.sides.push(recording::without_run(input));
        }
    }

    /// A run that has got as far as `machine`.
    pub(crate) fn add_run<'p>(
        &mut self,
        input: &Input,
        observer: &mut Observer<'p>,
        machine: &Machine<'p>,
    ) {
        if let Some(history) = &mut observer.history {
            self.sides.push(recording::record(
                &input.name,
                history,
                machine,
                &observer.profile,
            ));
        }
    }

    /// Runs a machine that has been started on the stepping tier, and adds its run.
    pub(crate) fn follow(&mut self, input: &Input, machine: &mut Machine<'_>) {
        let mut observer = Observer {
            profile: Profile::new(machine.program()),
            trace: None,
            history: Some(History::new(machine)),
        };
        // Only a trace can make an advance fail.
        while !machine.is_over()
            && machine.steps() < FOLLOWED_STEPS
            && observer.advance(machine).is_ok()
        {
            machine.take_output();
        }
        self.add_run(input, &mut observer, machine);
    }

    /// Runs each side on the arguments of the mismatch, which were made for `origin`.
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
        let origins: Vec<_> = [origin, sides[0]]
            .into_iter()
            .filter_map(|input| flags.load(input).ok())
            .collect();
        for side in sides {
            let depth = side.module.depth().max(origin.module.depth());
            let program = flags.load_for_stepping(side).ok();
            mliri_ir::with_stack_for(depth, || {
                let start = |program| start_side(program, mismatch, &origins, flags, settings);
                match program.as_ref().and_then(start) {
                    Some(mut machine) => self.follow(side, &mut machine),
                    None => self.add_source(side),
                }
            });
        }
    }
}

/// Starts one side of a mismatch, called as the first of `origins` that suits it declares.
fn start_side<'p>(
    program: &'p Program,
    mismatch: &Mismatch,
    origins: &[Program],
    flags: &RunFlags,
    settings: &Settings,
) -> Option<Machine<'p>> {
    let mut options = flags.options();
    // The seed of a comparison chooses its inputs, and not how they run.
    options.seed = 0;
    origins.iter().find_map(|origin| {
        let mut machine = Machine::new(program, options);
        mismatch.start(&mut machine, origin, settings).ok()?;
        Some(machine)
    })
}
