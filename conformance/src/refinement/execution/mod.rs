//! Running a function on one input.

mod observation;
mod reading;

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use mliri_interp::invocation::{Invocation, Launcher, PlacedBuffer, Transcript, supervise};
use mliri_interp::{Ending, Machine, Options, Program, Result, Stop, Value};
use mliri_ir::{Op, Type, TypeKind};
use mliri_semantics::Chooser;

pub(crate) use self::observation::{End, Observation};
use super::convention::{Convention, Handle, Passing};
use super::interface::Interface;
use super::{Argument, Settings, leaves, signature_of};

/// A generated size can ask for any amount of memory, on every core at once.
const GENERATED_MEMORY: u64 = 1 << 28;

/// A function that is ready to be called through an interface.
pub(crate) struct Subject<'p> {
    pub program: &'p Program,
    pub function: Op<'p>,
    pub interface: &'p Interface<'p>,
    pub convention: Convention,
    /// By global of the interface.
    pub globals: Vec<PlacedBuffer>,
    /// The given arguments for the parameters that the interface lacks.
    extras: Vec<(Passing, Argument)>,
    /// For each buffer of a call, the position of its argument. They are in order.
    buffer_arguments: Vec<usize>,
    launcher: Launcher,
    /// Under how many seeds threads are run.
    pub schedules: u64,
    /// Those of the plain run.
    pub options: Options,
    /// The plain run on the given input, which is handed on from one comparison of a pipeline to
    /// the next.
    known_run: Mutex<Option<Observation>>,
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
            .map_or(0, |given| given.count() - used);
        let mut signature = signature_of(function)?;
        let launcher = match settings.launch {
            _ if interface.is_c_main => Launcher::Main(vec![b"program".into()]),
            _ if settings.is_mosaic => Launcher::Mosaic,
            Some(launch) => Launcher::Kernel(launch),
            None => Launcher::Call,
        };
        if settings.is_mosaic {
            signature.parameters = launcher.parameters(function, used)?;
        }
        let convention = Convention::new(interface, &signature, spare)?;

        let mut extras = Vec::new();
        if let Some(given) = &settings.given {
            for (declared, position) in convention.extras.iter().zip(used..) {
                let argument = given.argument(position, declared, program)?;
                extras.push((passing_of_extra(&argument, declared), argument));
            }
        }
        let passings = convention
            .passings()
            .chain(extras.iter().map(|(passing, _)| passing));
        let buffer_arguments = passings
            .enumerate()
            .filter(|(_, passing)| matches!(passing, Passing::Buffer(..)))
            .map(|(position, _)| position)
            .collect();

        let mut options = settings.options;
        options.seed = 0;
        options.counts_choices = false;
        if interface.given.is_none() {
            options.max_memory = options.max_memory.min(GENERATED_MEMORY);
        }
        Ok(Self {
            program,
            function,
            interface,
            convention,
            globals: Vec::new(),
            extras,
            buffer_arguments,
            launcher,
            schedules: settings.schedules,
            options,
            known_run: Mutex::default(),
        })
    }

    /// `memories` has this program's memory for each global of the interface.
    pub fn with_globals(self, memories: Vec<PlacedBuffer>) -> Self {
        Self {
            globals: memories,
            ..self
        }
    }

    pub fn swap_known_run(&self, run: Option<Observation>) -> Option<Observation> {
        std::mem::replace(
            &mut self
                .known_run
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
            run,
        )
    }

    /// The call of the function on one input of the interface.
    pub fn invocation(&self, input: &[Value]) -> Result<Invocation> {
        let layout = self.program.layout();
        let mut invocation = Invocation::new(self.function, self.launcher.clone());
        self.convention
            .add_arguments(&mut invocation, self.interface, input, layout)?;
        for (passing, Argument { value, ty }) in &self.extras {
            passing.add_argument(&mut invocation, value, ty.element(), layout)?;
        }
        Ok(invocation)
    }

    /// Makes the call, on a machine of this subject's module. Gives its buffers.
    pub fn start(&self, machine: &mut Machine<'_>, input: &[Value]) -> Result<Vec<PlacedBuffer>> {
        self.invocation(input)?.start(machine)
    }

    /// Runs a machine that has not run yet, for at most about `steps`.
    fn observe(&self, machine: &mut Machine<'_>, input: &[Value], steps: u64) -> Observation {
        let mut observation = Observation::new(End::Returned);
        let mut transcript = Transcript {
            step_budget: Some(steps),
            ..Transcript::default()
        };
        let mut run = || {
            // A fault in making the call is ours, not the program's.
            let buffers = self
                .start(machine, input)
                .map_err(|stop| Stop::unsupported(stop.message()))?;
            match supervise(machine, &mut transcript)? {
                Ending::Returned(values) => {
                    observation.parts = self.parts(machine, &values, &buffers, &self.globals)?;
                    Ok(End::Returned)
                }
                Ending::Exited(status) => Ok(End::Exited(status & 0xFF)),
                _ => Err(Stop::unsupported("this way of ending")),
            }
        };
        observation.end = run().unwrap_or_else(End::Stopped);
        observation.steps = machine.steps();
        observation.warnings = transcript.output.warnings;
        observation.output = transcript.output.stdout;
        if !observation.output.is_empty() && is_triton_kernel(self.function) {
            observation.output = distinct_lines(&observation.output);
        }
        observation
    }
}

/// How an argument that the interface lacks is passed for a parameter of the type `declared`.
fn passing_of_extra(argument: &Argument, declared: &Type) -> Passing {
    let handle = if leaves::is_pointer(declared) {
        Handle::Bare
    } else {
        Handle::MemRef
    };
    match argument.ty.kind() {
        TypeKind::MemRef { .. } => Passing::Buffer(argument.ty.clone(), handle),
        _ => Passing::Unchanged,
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
}

impl<'p> Runner<'p> {
    pub fn new(subject: &'p Subject<'p>) -> Self {
        let fresh = Machine::new(subject.program, subject.options);
        Self {
            subject,
            machine: fresh.clone(),
            fresh,
        }
    }

    /// Gives the choices too. Of those that the plain run takes without asking, it knows nothing.
    pub fn observe(&mut self, input: &[Value], steps: u64) -> (Observation, &Chooser) {
        self.machine.reset_to(&self.fresh);
        (
            self.subject.observe(&mut self.machine, input, steps),
            self.machine.chooser(),
        )
    }

    /// A run under other options, after an allocation of `padding` bytes. Gives the choices too.
    pub fn observe_with(
        &mut self,
        options: Options,
        padding: u64,
        input: &[Value],
        steps: u64,
    ) -> (Observation, Chooser) {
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
