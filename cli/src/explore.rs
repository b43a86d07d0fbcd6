//! `--explore`: the search for a seed under which a program goes wrong.

use std::ffi::OsString;

use mliri_interp::{Machine, Options, Program};

use crate::files::Input;
use crate::report::Report;
use crate::run_flags::RunFlags;

pub(crate) struct Search {
    /// The first seed under which the run is not `ok`.
    failing: Option<u64>,
    pub runs: u64,
}

impl Search {
    /// Runs the program silently under as many seeds as the flags ask for, if they ask for any.
    pub(crate) fn run(
        flags: &RunFlags,
        program: &Program,
        input: &Input,
        words: &[OsString],
    ) -> Result<Option<Self>, Report> {
        let search = |limit| {
            let mut options = flags.options();
            options.counts_choices = true;
            for runs in 1..=limit {
                let mut machine = Machine::new(program, options);
                flags.start(&mut machine, input, words)?;
                let fails = loop {
                    match machine.run(u64::MAX) {
                        Ok(None) => drop(machine.take_output()),
                        ending => break ending.is_err(),
                    }
                };
                // A run that made no choice is the only one.
                if fails || machine.chooser().total() == 0 {
                    return Ok(Self {
                        failing: fails.then_some(options.seed),
                        runs,
                    });
                }
                options.seed = options.seed.wrapping_add(1);
            }
            Ok(Self {
                failing: None,
                runs: limit,
            })
        };
        flags
            .explore
            .map(|limit| mliri_ir::with_stack_for(input.module.depth(), || search(limit)))
            .transpose()
    }

    /// Those of the run to show: the one that went wrong, or else the first.
    pub(crate) fn options(search: Option<&Self>, flags: &RunFlags) -> Options {
        let mut options = flags.options();
        options.seed = search
            .and_then(|search| search.failing)
            .unwrap_or(options.seed);
        options
    }

    pub(crate) fn summary(&self) -> String {
        match (self.failing, self.runs) {
            (Some(seed), runs) => format!("found in run {runs}; `--seed {seed}` replays it"),
            (None, 1) => "explored 1 run, and it is ok".into(),
            (None, runs) => format!("explored {runs} runs, and all are ok"),
        }
    }
}
