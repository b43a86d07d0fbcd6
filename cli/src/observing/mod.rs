//! Watching a run op by op: `--trace`, `--profile` and `--html`.

mod page;
mod profile;
mod trace;
mod trace_line;

use std::path::PathBuf;

use clap::Args;
use mliri_interp::{Machine, Output};

use self::page::Witness;
pub(crate) use self::page::{Aftermath, Page};
use self::profile::Profile;
use self::trace::{Trace, TraceFlags};
use crate::files::Input;
use crate::report::Report;

/// Steps between looks at the clock and at Ctrl-C.
const SLICE: usize = 1 << 12;

#[derive(Args)]
#[command(next_help_heading = "Watching the run")]
pub(crate) struct ObserveFlags {
    #[command(flatten)]
    trace: TraceFlags,

    /// Count the ops that run, by name and by line, and list those never reached
    #[arg(long)]
    profile: bool,

    /// Write one page that steps through the run, whatever its outcome
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

impl ObserveFlags {
    pub(crate) fn is_any_set(&self) -> bool {
        self.trace.is_on() || self.profile || self.html.is_some()
    }

    /// `machine` is on the stepping tier, has its entry point and has not run.
    pub(crate) fn observer<'p>(
        &self,
        machine: &Machine<'p>,
    ) -> Result<Option<Observer<'p>>, Report> {
        if !self.is_any_set() {
            return Ok(None);
        }
        Ok(Some(Observer {
            profile: Profile::new(machine.program()),
            trace: self.trace.open(machine.program())?,
            witness: self.html.is_some().then(|| Witness::new(machine)),
        }))
    }

    pub(crate) fn add_profile(
        &self,
        observer: &Observer<'_>,
        input: &Input,
        report: Report,
    ) -> Report {
        if !self.profile {
            return report;
        }
        crate::files::print_aside(crate::diagnostic::printable(&observer.profile.text(input)));
        report.with("profile", observer.profile.to_json())
    }
}

/// Runs a machine op by op, and keeps what the flags ask for.
pub(crate) struct Observer<'p> {
    profile: Profile<'p>,
    trace: Option<Trace<'p>>,
    witness: Option<Witness<'p>>,
}

impl<'p> Observer<'p> {
    fn for_page(machine: &Machine<'p>) -> Self {
        Self {
            profile: Profile::new(machine.program()),
            trace: None,
            witness: Some(Witness::new(machine)),
        }
    }

    /// Runs for a while. A trace and a page pause at output, so that they know its step.
    pub(crate) fn advance(&mut self, machine: &mut Machine<'p>) -> Result<(), Report> {
        machine.settle();
        for _ in 0..SLICE {
            let Some(call) = machine.current_call().filter(|_| !machine.is_over()) else {
                break;
            };
            let before = machine.steps();
            if let Some(witness) = &mut self.witness {
                witness.note_step(machine);
            }
            match &mut self.trace {
                Some(trace) => trace.step(machine)?,
                None => machine.step(),
            }
            self.profile
                .count(call.op, before, machine.steps() - before);
            if (self.trace.is_some() || self.witness.is_some()) && machine.has_output() {
                break;
            }
        }
        self.trace.as_mut().map_or(Ok(()), Trace::flush)
    }

    /// To be called with the output of each advance.
    pub(crate) fn note_output(&mut self, output: &Output) {
        if let Some(witness) = &mut self.witness {
            witness.note_output(output);
        }
    }

    /// Fails if some of the trace could not be written.
    pub(crate) fn finish_trace(&mut self) -> Result<(), Report> {
        let failure = self.trace.as_mut().and_then(|trace| trace.failure.take());
        failure.map_or(Ok(()), Err)
    }

    pub(crate) fn is_tracing(&self) -> bool {
        self.trace.is_some()
    }
}
