//! Running a machine in the user's sight: its output, a progress line and Ctrl-C.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use mliri_interp::invocation::Supervisor;
use mliri_interp::{Ending, Machine, Output, Reason, Stop};

use crate::diagnostic::printable;
use crate::files::{self, Input};
use crate::interrupt::{self, WindUp};
use crate::observing::Observer;
use crate::report::Report;

/// Steps between looks at the clock and at Ctrl-C: a few milliseconds of scalar code.
const SLICE: u64 = 1 << 18;
const QUIET_START: Duration = Duration::from_secs(1);
pub(crate) const REDRAW_INTERVAL: Duration = Duration::from_millis(200);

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
            let place = op.map(|op| self.input.whereabouts(op)).unwrap_or_default();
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
    interrupt::report(place.notes(input.call_stack(&frames)))
}

pub(crate) struct ProgressLine {
    started: Instant,
    next_draw: Duration,
    is_shown: bool,
    /// The program has left the cursor inside a line, which drawing would overwrite.
    is_blocked: bool,
}

impl ProgressLine {
    pub(crate) fn new() -> Self {
        Self {
            started: Instant::now(),
            next_draw: QUIET_START,
            is_shown: false,
            is_blocked: false,
        }
    }

    pub(crate) fn update(&mut self, status: impl FnOnce() -> String) {
        let elapsed = self.started.elapsed();
        if elapsed < self.next_draw || self.is_blocked {
            return;
        }
        self.next_draw = elapsed + REDRAW_INTERVAL;
        if std::io::stderr().is_terminal()
            && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
        {
            let text = printable(&format!(
                "running for {} s, {}",
                elapsed.as_secs(),
                status()
            ));
            // Wrapping is off meanwhile, so that the text stays on the one line that `erase`
            // clears.
            files::print_aside(format!(
                "\r\x1b[K\x1b[?7l{}\x1b[?7h",
                text.replace('\n', " ")
            ));
            self.is_shown = true;
        }
    }

    fn make_way(&mut self, output: &[u8]) {
        if let Some(&last) = output.last() {
            self.erase();
            self.is_blocked = last != b'\n';
        }
    }

    fn erase(&mut self) {
        if std::mem::take(&mut self.is_shown) {
            files::print_aside("\r\x1b[K");
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.erase();
    }
}
