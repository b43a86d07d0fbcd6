//! `--explore`: the search for a seed under which a program goes wrong.

use mliri_interp::{Machine, Options, Program};

use crate::report::Report;

pub(crate) struct Search {
    /// The first seed under which the run is not `ok`.
    pub failing: Option<u64>,
    pub runs: u64,
}

/// Runs the program silently under up to `limit` seeds, from the one in `options` on. `start` sets a machine up.
pub(crate) fn search<'p>(
    program: &'p Program,
    mut options: Options,
    limit: u64,
    start: impl Fn(&mut Machine<'p>) -> Result<(), Report>,
) -> Result<Search, Report> {
    options.counts_choices = true;
    for runs in 1..=limit {
        let mut machine = Machine::new(program, options);
        start(&mut machine)?;
        let fails = loop {
            match machine.run(u64::MAX) {
                Ok(None) => drop(machine.take_output()),
                ending => break ending.is_err(),
            }
        };
        // A run that made no choice is the only one.
        if fails || machine.chooser().total() == 0 {
            return Ok(Search { failing: fails.then_some(options.seed), runs });
        }
        options.seed = options.seed.wrapping_add(1);
    }
    Ok(Search { failing: None, runs: limit })
}

impl Search {
    pub(crate) fn summary(&self) -> String {
        match (self.failing, self.runs) {
            (Some(seed), runs) => format!("found in run {runs}; `--seed {seed}` replays it"),
            (None, 1) => "explored 1 run, and it is ok".into(),
            (None, runs) => format!("explored {runs} runs, and all are ok"),
        }
    }
}
