//! Running a function on one input.

mod calling;
mod known_runs;
mod numbers;
mod observation;
mod reader;
mod reading;
pub(super) mod threads;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use mliri_interp::invocation::{Launcher, PlacedBuffer, Transcript, supervise};
use mliri_interp::{Ending, Machine, Options, Pointer, Program, Result, Stop, Tier};
use mliri_ir::{Attr, Op};
use mliri_semantics::{Choice, Chooser};

use self::known_runs::FunctionRuns;
pub(crate) use self::known_runs::KnownRuns;
pub(crate) use self::observation::{End, FREED, Observation, Part, Parts, Place, Root};
pub(crate) use self::reader::{Following, Objects, Reader};
use super::convention::{Convention, Passing};
use super::events::Log;
use super::input::{Input, Passed};
use super::interface::Interface;
use super::{Settings, signature_of};

/// A generated size can ask for any amount of memory, on every core at once.
const GENERATED_MEMORY: u64 = 1 << 28;

/// Triton's lowering gives a kernel two more pointers, to scratch memory. They may be null if the
/// module says that it needs none.
fn unused_scratch_pointers(kernel: Op<'_>) -> usize {
    let sizes = [
        "ttg.global_scratch_memory_size",
        "ttg.profile_scratch_memory_size",
    ];
    let size = |name| kernel.parent()?.attr(name).and_then(Attr::as_u64);
    match sizes.map(size) {
        [Some(0), Some(0) | None] if kernel.has_attr("nvvm.kernel") => sizes.len(),
        _ => 0,
    }
}

/// A function that is ready to be called through an interface.
pub(crate) struct Subject<'p> {
    pub program: &'p Program,
    pub function: Op<'p>,
    pub interface: &'p Interface<'p>,
    pub convention: Convention,
    /// By global of the interface.
    pub globals: Vec<PlacedBuffer>,
    /// The given arguments for the parameters that the interface lacks, and their buffers.
    extras: Input,
    launcher: Launcher,
    /// Whether an argument that is a value is passed as it is, and no other is needed.
    takes_plain_values: bool,
    /// Under how many seeds threads are run.
    pub schedules: u64,
    /// The kinds of choice in which it may be freer than the program before.
    pub gained_choices: Vec<Choice>,
    /// Those of the plain run.
    pub options: Options,
    /// Those of its stage, if it is one of a pipeline.
    pub known_runs: Option<Arc<FunctionRuns>>,
    is_on_numbers: OnceLock<bool>,
    stepping: OnceLock<Option<Program>>,
}

impl<'p> Subject<'p> {
    pub fn new(
        program: &'p Program,
        function: Op<'p>,
        interface: &'p Interface<'p>,
        settings: &Settings,
    ) -> Result<Self> {
        let used = interface.parameters.len();
        let spare = settings
            .given
            .as_ref()
            .map_or(unused_scratch_pointers(function), |given| {
                given.count() - used
            });
        let mut signature = signature_of(function)?;
        let launcher = match interface.launch {
            _ if interface.is_c_main => Launcher::Main(vec![b"program".into()]),
            _ if settings.is_mosaic => Launcher::Mosaic,
            Some(launch) => Launcher::Kernel(launch),
            None => Launcher::Call,
        };
        if settings.is_mosaic {
            signature.parameters = launcher.parameters(function, used)?;
        }
        let convention = Convention::new(interface, &signature, spare)?;

        let mut extras = Input::default();
        if let (Some(given), Some(shared)) = (&settings.given, &interface.given)
            && !convention.extras.is_empty()
        {
            let declared = interface.parameters.iter().map(|parameter| &parameter.ty);
            let types: Vec<_> = declared.chain(&convention.extras).cloned().collect();
            extras = given.input(function, &types, program)?;
            extras.arguments.drain(..used);
            extras.buffers.drain(..shared.buffers.len());
        } else {
            let null = Passed::Value(Pointer::NULL.into());
            extras.arguments.resize(convention.extras.len(), null);
        }
        let takes_plain_values = !interface.is_c_main
            && convention.extras.is_empty()
            && convention
                .passings()
                .all(|it| matches!(it, Passing::Unchanged));

        let mut options = settings.options;
        options.seed = 0;
        options.counts_choices = false;
        if interface.given.is_none() && used > 0 {
            options.max_memory = options.max_memory.min(GENERATED_MEMORY);
        }
        Ok(Self {
            program,
            function,
            interface,
            convention,
            globals: Vec::new(),
            extras,
            launcher,
            takes_plain_values,
            schedules: settings.schedules,
            gained_choices: Vec::new(),
            options,
            known_runs: None,
            is_on_numbers: OnceLock::new(),
            stepping: OnceLock::new(),
        })
    }

    /// `memories` has this program's memory for each global of the interface.
    pub fn with_globals(self, memories: Vec<PlacedBuffer>) -> Self {
        Self {
            globals: memories,
            ..self
        }
    }

    /// The program on the tier where each op is a step, and runs its general function.
    pub fn stepping(&self) -> Option<&Program> {
        let load = || self.program.on_tier(Tier::Stepping).ok();
        self.stepping.get_or_init(load).as_ref()
    }

    /// Whether it is launched, although it has results.
    fn returns_for_each_thread(&self) -> bool {
        matches!(self.launcher, Launcher::Kernel(_))
            && self.program.extensions.thread_results.is_some()
    }

    /// Runs a machine that has not run yet, for at most about `steps`.
    pub fn observe(&self, machine: &mut Machine<'_>, input: &Input, steps: u64) -> Observation {
        let mut observation = Observation::new(End::Returned);
        let mut transcript = Transcript {
            step_budget: Some(steps),
            ..Transcript::default()
        };
        let mut run = || {
            // A fault in making the call is ours, not the program's.
            let as_ours = |stop: Stop| Stop::unsupported(stop.message());
            let input = input.laid_out().map_err(as_ours)?;
            let buffers = self.start_laid_out(machine, &input).map_err(as_ours)?;
            match supervise(machine, &mut transcript)? {
                Ending::Returned(mut values) => {
                    if self.returns_for_each_thread() {
                        values = threads::take_results(machine, self.returned_count())?;
                    }
                    let memory = [&buffers[..], &self.globals];
                    observation.parts =
                        machine.inspect(|it| self.parts(it, &input, &values, memory))?;
                    Ok(End::Returned)
                }
                Ending::Exited(status) => Ok(End::Exited(status & 0xFF)),
                _ => Err(Stop::unsupported("this way of ending")),
            }
        };
        observation.end = run().unwrap_or_else(End::Stopped);
        if self.interface.surroundings.is_some() {
            let mut log: Log = std::mem::take(machine.state());
            log.close();
            observation.events = log.events;
            observation.parts.extend(log.parts);
            observation.parts.sort_by_key(|part| part.place);
        }
        observation.steps = machine.steps();
        observation.warnings = transcript.output.warnings;
        observation.output = transcript.output.stdout;
        if !observation.output.is_empty() && is_triton_kernel(self.function) {
            observation.output = distinct_lines(&observation.output);
        }
        observation
    }
}

/// Each line once, in sorted order.
fn distinct_lines(output: &[u8]) -> Vec<u8> {
    let lines: BTreeSet<_> = output.split_inclusive(|&byte| byte == b'\n').collect();
    lines.into_iter().flatten().copied().collect()
}

/// Makes many runs of one subject cheaply.
pub(crate) struct Runner<'p> {
    pub subject: &'p Subject<'p>,
    fresh: Machine<'p>,
    machine: Machine<'p>,
    /// Whether the machine can make another [call on numbers](Self::call_on_numbers) as it is.
    is_reusable: bool,
}

impl<'p> Runner<'p> {
    pub fn new(subject: &'p Subject<'p>) -> Self {
        let fresh = Machine::new(subject.program, subject.options);
        Self {
            subject,
            machine: fresh.clone(),
            fresh,
            is_reusable: true,
        }
    }

    /// Gives the choices too. Of those that the plain run takes without asking, it knows nothing.
    pub fn observe(&mut self, input: &Input, steps: u64) -> (Observation, Chooser) {
        let subject = self.subject;
        let mut run = || {
            self.is_reusable = false;
            self.machine.reset_to(&self.fresh);
            let observation = subject.observe(&mut self.machine, input, steps);
            (observation, self.machine.chooser().clone())
        };
        match &subject.known_runs {
            Some(known) if input.is_early => known.get_or_run(subject, input, steps, run),
            _ => run(),
        }
    }

    /// A run under other options, after an allocation of `padding` bytes. Gives the choices too.
    pub fn observe_with(
        &mut self,
        options: Options,
        padding: u64,
        input: &Input,
        steps: u64,
    ) -> (Observation, Chooser) {
        self.is_reusable = false;
        self.machine
            .reset_to(&Machine::new(self.subject.program, options));
        let observation = match (padding > 0).then(|| self.machine.zeroed_buffer(padding)) {
            Some(Err(stop)) => Observation::new(End::Stopped(stop)),
            _ => self.subject.observe(&mut self.machine, input, steps),
        };
        (observation, self.machine.chooser().clone())
    }
}

/// Its output is a set of lines: once it is lowered, each thread that holds a copy of a lane prints
/// it.
fn is_triton_kernel(function: mliri_ir::Op<'_>) -> bool {
    function.name() == "tt.func"
        || function
            .parent()
            .is_some_and(|module| module.has_attr("ttg.num-warps"))
}
