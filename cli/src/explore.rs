//! `--explore`: the search for a seed under which a program goes wrong.

use mliri_interp::invocation::{Invocation, Supervisor, supervise};
use mliri_interp::{Ending, Machine, Options, Output, Program, Stop};

use crate::run_flags::RunFlags;

/// Drops what the program prints.
struct Silence;

impl<'p> Supervisor<'p> for Silence {
    type Error = Stop;

    fn advance(&mut self, machine: &mut Machine<'p>) -> Result<Option<Ending>, Stop> {
        machine.run(u64::MAX)
    }

    fn receive(&mut self, _: Output) -> Result<(), Stop> {
        Ok(())
    }
}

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
        invocation: &Invocation,
    ) -> Result<Option<Self>, Stop> {
        let Some(max_runs) = flags.explore else {
            return Ok(None);
        };
        let search = || Self::try_seeds(max_runs, flags.options(), program, invocation);
        mliri_ir::with_stack_for(program.module().depth(), search).map(Some)
    }

    fn try_seeds(
        max_runs: u64,
        mut options: Options,
        program: &Program,
        invocation: &Invocation,
    ) -> Result<Self, Stop> {
        options.counts_choices = true;
        for runs in 1..=max_runs {
            let mut machine = Machine::new(program, options);
            invocation.start(&mut machine)?;
            let fails = supervise(&mut machine, &mut Silence).is_err();
            // A run that made no choice is the only one.
            if fails || machine.chooser().total() == 0 {
                let failing = fails.then_some(options.seed);
                return Ok(Self { failing, runs });
            }
            options.seed = options.seed.wrapping_add(1);
        }
        Ok(Self {
            failing: None,
            runs: max_runs,
        })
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
