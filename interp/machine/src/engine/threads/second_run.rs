//! Running a kernel again, to learn whether it uses the loads that a later store has raced with.

use std::sync::Arc;

use crate::engine::machine::{Flow, Machine, OpContext};
use crate::stop::Result;

/// Copying this many bytes of memory costs about as much as a step.
const BYTES_PER_STEP: u64 = 8;
/// A second run may go this far past the end of its kernel.
const STEPS_AT_A_TIME: u64 = 1 << 16;

/// Where a second run starts.
#[derive(Clone)]
pub(super) enum Checkpoint<'p> {
    /// No kernel has started yet.
    Undecided,
    /// The program has no load whose value may go unused, or this is a second run.
    Needless,
    /// The machine as the running kernel, or an earlier one, was about to start.
    At(Arc<OpContext<'p>>),
}

impl OpContext<'_> {
    /// To be called when a launch has only to switch to the kernel's first thread. An older
    /// checkpoint is kept while running from there is cheaper than making a new one.
    pub(super) fn take_checkpoint(&mut self) {
        let is_due = match &self.threads.checkpoint {
            Checkpoint::Undecided => self.has_loads_that_may_go_unused(),
            Checkpoint::Needless => false,
            Checkpoint::At(old) => self.steps() - old.steps() > self.memory.used() / BYTES_PER_STEP,
        };
        if is_due {
            self.threads.checkpoint = Checkpoint::Needless;
            self.threads.checkpoint = Checkpoint::At(Arc::new(self.clone()));
        } else if let Checkpoint::Undecided = self.threads.checkpoint {
            self.threads.checkpoint = Checkpoint::Needless;
        }
    }

    fn has_loads_that_may_go_unused(&self) -> bool {
        let program = self.program();
        program.module().ops().any(|op| {
            let rule = program.def(op).and_then(|def| def.may_be_hoisted);
            rule.is_some_and(|holds| holds(op))
        })
    }

    /// To be called when a kernel has ended. Reports the race of a suspect whose value is used.
    pub(super) fn try_suspects(&mut self) -> Result<()> {
        let suspects = std::mem::take(&mut self.memory.checks.races.suspects);
        let Checkpoint::At(start) = &self.threads.checkpoint else {
            return Ok(());
        };
        if suspects.is_empty() {
            return Ok(());
        }
        let kernels = self.threads.kernels;
        let mut second = Machine(OpContext::clone(start));
        let mut suspects = Some(suspects);
        second.follow(Flow::Switch)?;
        while second.threads.kernels < kernels {
            // The threads of an earlier kernel may have had the same numbers.
            let is_in_last_kernel = second.threads.kernels + 1 == kernels;
            if let Some(suspects) = suspects.take_if(|_| is_in_last_kernel) {
                second.memory.checks.races.foreseen = suspects;
            }
            let budget = if is_in_last_kernel {
                STEPS_AT_A_TIME
            } else {
                1
            };
            match second.run(budget) {
                Ok(None) => drop(second.take_output()),
                Err(stop) if second.threads.kernels < kernels => return Err(stop),
                _ => break,
            }
        }
        Ok(())
    }
}
