//! The loop that runs a started machine to its end, with a hook for whoever watches it.

use crate::{Ending, Machine, Output, Result, Stop};

/// How many bytes a [`Transcript`] keeps.
pub const MAX_OUTPUT: usize = 1 << 28;

/// Whoever watches a run. An error from any of its methods ends the run.
pub trait Supervisor<'p> {
    type Error;

    /// Runs the machine for a while, as [`Machine::run`] does.
    fn advance(&mut self, machine: &mut Machine<'p>) -> Result<Option<Ending>, Self::Error>;

    /// Takes what the program printed meanwhile, if anything, also if it then stopped.
    fn receive(&mut self, output: Output) -> Result<(), Self::Error>;

    /// Is called between two advances, and may cancel the run.
    fn pause(&mut self, _machine: &mut Machine<'p>) -> Result<(), Self::Error> {
        Ok(())
    }
}

/// Runs a machine that an [`Invocation`](super::Invocation) has started.
#[inline]
pub fn supervise<'p, S: Supervisor<'p>>(
    machine: &mut Machine<'p>,
    supervisor: &mut S,
) -> Result<Ending, S::Error> {
    loop {
        let state = supervisor.advance(machine);
        let received = if machine.has_output() {
            supervisor.receive(machine.take_output())
        } else {
            Ok(())
        };
        // A fault of the program matters more than output that could not be taken.
        let ending = state?;
        received?;
        match ending {
            Some(ending) => return Ok(ending),
            None => supervisor.pause(machine)?,
        }
    }
}

/// A supervisor that keeps all output in memory.
#[derive(Clone, Debug, Default)]
pub struct Transcript {
    pub output: Output,
    /// The run ends with a limit at its first pause past this many steps. That is cheaper than
    /// `Options::max_steps`, which needs a machine of its own.
    pub step_budget: Option<u64>,
}

impl<'p> Supervisor<'p> for Transcript {
    type Error = Stop;

    #[inline]
    fn advance(&mut self, machine: &mut Machine<'p>) -> Result<Option<Ending>> {
        let budget = self.step_budget.unwrap_or(u64::MAX);
        machine.run(budget.saturating_sub(machine.steps()).max(1))
    }

    #[inline]
    fn receive(&mut self, mut output: Output) -> Result<()> {
        let kept = &mut self.output;
        kept.stdout.append(&mut output.stdout);
        kept.stderr.append(&mut output.stderr);
        kept.warnings.append(&mut output.warnings);
        if kept.stdout.len() + kept.stderr.len() > MAX_OUTPUT {
            let message = format!("the run printed more than {MAX_OUTPUT} bytes");
            return Err(Stop::limit(message));
        }
        Ok(())
    }

    fn pause(&mut self, machine: &mut Machine<'p>) -> Result<()> {
        let Some(budget) = self.step_budget.filter(|&budget| machine.steps() >= budget) else {
            return Ok(());
        };
        let stop = Stop::limit(format!("the run did not end within {budget} steps"));
        Err(match machine.backtrace().next() {
            Some(op) => stop.at(op),
            None => stop,
        })
    }
}
