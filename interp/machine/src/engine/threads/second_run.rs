//! Running a kernel or a program again, to settle what the race detector could only suspect: that a
//! load which a later store has raced with is used, or that it has forgotten one side of a race.

use std::sync::Arc;

use crate::checks::races::RaceDetector;
use crate::checks::races::unused_loads::Suspects;
use crate::engine::lockstep::has_only_barriers;
use crate::engine::machine::{Ending, Flow, Machine, OpContext, Step};
use crate::stop::{Result, Stop};

/// Copying this many bytes of memory costs about as much as a step.
const BYTES_PER_STEP: u64 = 8;

/// Where second runs start.
#[derive(Clone, Default)]
pub(super) struct Checkpoints<'p> {
    /// The machine as the running kernel, or an earlier one, was about to start.
    kernel: Option<Arc<OpContext<'p>>>,
    /// The machine just after the first thread of the CPU was spawned.
    cpu: Option<Arc<OpContext<'p>>>,
    /// The run is to pause after the running op, so that `cpu` can be taken.
    is_cpu_due: bool,
    /// Present once it has been worked out.
    has_loads_that_may_go_unused: Option<bool>,
    /// A second run starts no other.
    is_second_run: bool,
    /// It halts when this many kernels have ended.
    last_kernel: Option<u64>,
}

impl<'p> OpContext<'p> {
    /// A copy of the machine, which holds no checkpoint.
    fn checkpoint(&mut self) -> Arc<Self> {
        let for_copy = Checkpoints {
            is_second_run: true,
            ..Checkpoints::default()
        };
        let own = std::mem::replace(&mut self.threads.checkpoints, for_copy);
        let copy = Arc::new(self.clone());
        self.threads.checkpoints = own;
        copy
    }

    fn has_loads_that_may_go_unused(&mut self) -> bool {
        let program = self.program();
        let search = || {
            program.module().ops().any(|op| {
                let rule = program.def(op).and_then(|def| def.may_be_hoisted);
                rule.is_some_and(|holds| holds(op))
            })
        };
        let known = &mut self.threads.checkpoints.has_loads_that_may_go_unused;
        *known.get_or_insert_with(search)
    }

    /// Whether anything but the barriers of their blocks may order the threads of the kernel.
    fn kernel_may_synchronise(&self) -> bool {
        let program = self.program();
        let kernel = self.threads.kernel_call().map(|call| call.function);
        let symbol = kernel.and_then(|it| program.symbol_index(program.module().op(it)).ok());
        !symbol.is_some_and(|symbol| has_only_barriers(program.code(symbol)))
    }

    /// To be called when a launch has only to switch to the kernel's first thread. An older
    /// checkpoint is kept while running from there is cheaper than making a new one.
    pub(super) fn take_kernel_checkpoint(&mut self) {
        let is_due = match &self.threads.checkpoints {
            checkpoints if checkpoints.is_second_run => false,
            Checkpoints {
                kernel: Some(old), ..
            } => self.steps() - old.steps() > self.memory.used() / BYTES_PER_STEP,
            _ => self.has_loads_that_may_go_unused() || self.kernel_may_synchronise(),
        };
        if is_due {
            self.threads.checkpoints.kernel = None;
            self.threads.checkpoints.kernel = Some(self.checkpoint());
        }
    }

    /// To be called when a kernel has ended. Reports a race that a second run finds.
    pub(super) fn settle_kernel(&mut self) -> Step {
        if self.threads.checkpoints.last_kernel == Some(self.threads.kernels) {
            return Ok(Flow::Halt);
        }
        if self.threads.checkpoints.is_second_run {
            return Flow::done();
        }
        let races = &mut self.memory.checks.races;
        let mut suspects = std::mem::take(&mut races.suspects.of_kernel);
        let doubted = std::mem::take(&mut races.forgetting.doubted);
        if !doubted.is_empty() {
            let second = self.run_kernel_again(|races| races.forgetting.exact = doubted)?;
            suspects.extend(second);
        }
        if !suspects.is_empty() {
            self.run_kernel_again(|races| races.suspects.foreseen = suspects)?;
        }
        Flow::done()
    }

    /// `prepare` tells the race detector what to look for in the kernel that has just ended. Gives
    /// the suspects that it finds there.
    fn run_kernel_again(&self, prepare: impl FnOnce(&mut RaceDetector)) -> Result<Suspects> {
        let Some(start) = &self.threads.checkpoints.kernel else {
            return Ok(Suspects::new());
        };
        let kernels = self.threads.kernels;
        let mut second = Machine(OpContext::clone(start));
        second.follow(Flow::Switch)?;
        // The threads of an earlier kernel may have had the same numbers.
        while second.threads.kernels + 1 < kernels && second.run(1)?.is_none() {
            second.take_output();
        }
        let races = &mut second.memory.checks.races;
        races.suspects.of_kernel.clear();
        prepare(races);
        second.threads.checkpoints.last_kernel = Some(kernels);
        second.run_in_silence()?;
        Ok(std::mem::take(
            &mut second.memory.checks.races.suspects.of_kernel,
        ))
    }

    /// To be called when a thread of the CPU is spawned.
    pub(super) fn ask_for_cpu_checkpoint(&mut self) {
        let checkpoints = &self.threads.checkpoints;
        let is_lacking = checkpoints.cpu.is_none() && !checkpoints.is_second_run;
        if is_lacking && self.has_loads_that_may_go_unused() {
            self.threads.checkpoints.is_cpu_due = true;
            self.pause_after_op();
        }
    }

    /// To be called whenever the run pauses or ends. At the end it reports the race of a load on
    /// the CPU whose value is used.
    #[inline]
    pub(crate) fn settle_cpu(&mut self, has_ended: bool) -> Result<()> {
        if std::mem::take(&mut self.threads.checkpoints.is_cpu_due) {
            self.threads.checkpoints.cpu = Some(self.checkpoint());
        }
        match self.threads.checkpoints.cpu.take_if(|_| has_ended) {
            Some(start) => self.run_program_again(start),
            None => Ok(()),
        }
    }

    /// The second run has the schedule of the first, since a load costs one step on any path.
    #[cold]
    fn run_program_again(&mut self, start: Arc<Self>) -> Result<()> {
        let suspects = std::mem::take(&mut self.memory.checks.races.suspects.of_cpu);
        if suspects.is_empty() {
            return Ok(());
        }
        let mut second = Machine(Arc::unwrap_or_clone(start));
        second.memory.checks.races.suspects.foreseen = suspects;
        let Ending::Returned(results) = second.run_in_silence()? else {
            return Ok(());
        };
        let races = &second.memory.checks.races;
        let poisons = results.iter().map(|it| it.number().ok()?.as_poison());
        let mut uses = poisons.map(|poison| Stop::not_defined("the result", poison));
        uses.find_map(|stop| races.race_behind(&stop))
            .map_or(Ok(()), Err)
    }
}

impl Machine<'_> {
    /// The first run has printed everything already.
    fn run_in_silence(&mut self) -> Result<Ending> {
        loop {
            if let Some(ending) = self.run(u64::MAX)? {
                return Ok(ending);
            }
            self.take_output();
        }
    }
}
