//! Running a machine in the user's sight: its output, a progress line and Ctrl-C.

use mliri_interp::invocation::Supervisor;
use mliri_interp::{Ending, Machine, Output, Reason, Stop};

use crate::files::{self, Input};
use crate::interrupt::{self, WindUp};
use crate::observing::Observer;
use crate::progress::ProgressLine;
use crate::report::Report;

/// Steps between looks at the clock and at Ctrl-C: a few milliseconds of scalar code.
const SLICE: u64 = 1 << 18;

/// Supervises a run for the user who waits for it.
pub(crate) struct Console<'a, 'p> {
    input: &'a Input,
    observer: Option<&'a mut Observer<'p>>,
    /// Warnings are printed as they come, and added here.
    warnings: &'a mut Vec<Stop>,
    line: ProgressLine,
    wind_up: WindUp,
}

impl<'a, 'p> Console<'a, 'p> {
    pub(crate) fn new(
        input: &'a Input,
        observer: Option<&'a mut Observer<'p>>,
        warnings: &'a mut Vec<Stop>,
    ) -> Self {
        Self {
            input,
            observer,
            warnings,
            line: ProgressLine::new(),
            wind_up: WindUp::promise(),
        }
    }
}

impl<'p> Supervisor<'p> for Console<'_, 'p> {
    type Error = Report;

    fn advance(&mut self, machine: &mut Machine<'p>) -> Result<Option<Ending>, Report> {
        let state = match &mut self.observer {
            Some(observer) => {
                observer.advance(machine)?;
                machine.outcome()
            }
            None => machine.run(SLICE),
        };
        state.map_err(|stop| match stop.reason() {
            Reason::Cancelled => interruption(machine, self.input),
            _ => self.input.report(&stop),
        })
    }

    fn receive(&mut self, output: Output) -> Result<(), Report> {
        if let Some(observer) = &mut self.observer {
            observer.note_output(&output);
        }
        self.line.make_way(&output.stdout);
        let printed = files::print(&output.stdout);
        self.line.make_way(&output.stderr);
        let printed = printed.and(files::print_news(&output.stderr));
        for warning in output.warnings {
            self.line.erase();
            self.input.diagnostic(&warning).print_warning();
            self.warnings.push(warning);
        }
        printed
    }

    fn pause(&mut self, machine: &mut Machine<'p>) -> Result<(), Report> {
        if self.wind_up.is_due() {
            return Err(interruption(machine, self.input));
        }
        // A trace shows the progress itself.
        if self
            .observer
            .as_ref()
            .is_some_and(|observer| observer.is_tracing())
        {
            return Ok(());
        }
        self.line.update(|| {
            let op = machine.backtrace().next();
            let place = op
                .map(|op| self.input.source_file().whereabouts(op))
                .unwrap_or_default();
            format!("{:.1}M steps, in {place}", machine.steps() as f64 / 1e6)
        });
        Ok(())
    }
}

fn interruption(machine: &Machine<'_>, input: &Input) -> Report {
    let frames: Vec<_> = machine.backtrace().collect();
    let place = input.remark(
        &format!("interrupted after {} steps", machine.steps()),
        frames.first().copied(),
    );
    interrupt::report(place.notes(input.source_file().call_stack(&frames)))
}
