//! The controls of a run, which its owner has and its ops do not.

use std::ops::{Deref, DerefMut};

use mliri_ir::Op;

use super::agenda::Task;
use super::{Ending, OpContext, Options, Output};
use crate::engine::program::Program;
use crate::geometry::Launch;
use crate::meter;
use crate::stop::Result;
use crate::value::Value;

/// A run that can be cancelled pauses after this many steps.
const STEPS_BETWEEN_POLLS: u64 = 1 << 24;

/// One run of a program. It is a plain value, so it can be cloned at any op.
///
/// While it is paused, its owner may do what an op could, such as reading memory.
#[derive(Clone)]
pub struct Machine<'p>(pub(crate) OpContext<'p>);

impl<'p> Deref for Machine<'p> {
    type Target = OpContext<'p>;

    fn deref(&self) -> &OpContext<'p> {
        &self.0
    }
}

impl DerefMut for Machine<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<'p> Machine<'p> {
    pub fn new(program: &'p Program, options: Options) -> Self {
        Self(OpContext::new(program, options))
    }

    /// Becomes a copy of `source`, but keeps its own large buffer of slots, which makes many short
    /// runs cheap.
    pub fn reset_to(&mut self, source: &Self) {
        let mut thread = std::mem::replace(self, source.clone()).0.thread;
        thread.clone_from(&source.thread);
        self.thread = thread;
    }

    /// Sets the entry point. Running a machine that has none sets up the globals and runs the
    /// constructors, and gives an empty `Returned`; it can be started after that, or after an entry
    /// point has returned.
    pub fn start(&mut self, function: Op<'p>, arguments: Vec<Value>) {
        self.agenda.entry = Some(Task {
            function: function.id(),
            arguments: arguments.into(),
        });
        self.agenda
            .ending
            .take_if(|ending| matches!(ending, Ending::Returned(_)));
        self.agenda.launch = None;
        self.halted = false;
    }

    /// As [`Self::start`], for a kernel: each thread of the grid calls it.
    pub fn start_kernel(&mut self, function: Op<'p>, arguments: Vec<Value>, launch: Launch) {
        self.start(function, arguments);
        let shape = self.program.def(function).and_then(|def| def.shapes_launch);
        self.agenda.launch = Some(shape.map_or(launch, |shape| shape(function, launch)));
    }

    /// Runs for about `budget` more steps: to the end of a block on the block tier. `None` is a
    /// pause, which also comes when much output waits. After a stop, the machine stays as it was at
    /// the op that stopped it.
    pub fn run(&mut self, budget: u64) -> Result<Option<Ending>> {
        mliri_ir::with_stack_for(self.program.module().depth(), || {
            self.run_on_this_stack(budget)
        })
    }

    pub fn run_on_this_stack(&mut self, budget: u64) -> Result<Option<Ending>> {
        if let Some(stop) = &self.stop {
            return Err(stop.clone());
        }
        let budget = match self.options.cancel {
            Some(_) => budget.min(STEPS_BETWEEN_POLLS),
            None => budget,
        };
        self.pause_at = self
            .steps
            .saturating_add(budget)
            .min(self.options.max_steps.saturating_add(1));
        let outcome = self.metered(|cx| {
            meter::check().inspect_err(|_| cx.attend())?;
            cx.share_time()?;
            cx.settle_cpu(cx.halted)
        });
        if let Err(stop) = outcome {
            let stop = self.locate(stop);
            return Err(self.stop.insert(stop).clone());
        }
        self.outcome()
    }

    /// Runs to the end, and keeps all output.
    pub fn run_to_end(&mut self) -> Result<Ending> {
        loop {
            if let Some(ending) = self.run(u64::MAX)? {
                return Ok(ending);
            }
        }
    }

    pub fn take_output(&mut self) -> Output {
        let context = &mut self.0;
        context
            .output
            .warnings
            .append(&mut context.memory.checks.races.warnings);
        std::mem::take(&mut context.output)
    }
}
