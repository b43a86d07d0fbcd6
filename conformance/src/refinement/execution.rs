//! One run of a function, and all that its caller can observe of it.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use mliri_interp::{
    Ending, Kind, Launch, Machine, MemRefs, Options, Pointer, Program, Reason, Result, Shape, Stop,
    Value,
};
use mliri_ir::Op;
use mliri_semantics::{Chooser, Number};
use smallvec::SmallVec;

use super::convention::{Buffer, Call, Convention, Handle, Passing, returned_memref};

use super::interface::{Interface, Place};
use super::leaves::{self, Leaf};
use super::{Argument, Settings, signature_of};
use mliri_interp::invocation::c_main;

pub(crate) const MAX_OUTPUT: usize = 1 << 28;
/// A generated size can ask for any amount of memory, on every core at once.
const GENERATED_MEMORY: u64 = 1 << 28;

#[derive(Clone, Debug)]
pub(crate) enum End {
    Returned,
    Exited(i32),
    Stopped(Stop),
}

enum Scalars {
    Few(SmallVec<[Number; 1]>),
    /// A tensor of numbers.
    Lanes(Value),
}

/// What one of [`Interface::observed`] holds.
pub(crate) struct Part {
    /// Empty unless it is a tensor or a buffer.
    pub shape: Shape,
    scalars: Scalars,
}

impl Part {
    pub fn has_shape_of(&self, other: &Self) -> bool {
        self.shape == other.shape && self.len() == other.len()
    }

    pub fn len(&self) -> usize {
        match &self.scalars {
            Scalars::Few(numbers) => numbers.len(),
            Scalars::Lanes(_) => leaves::count(&self.shape),
        }
    }

    pub fn get(&self, index: usize) -> Number {
        match &self.scalars {
            Scalars::Few(numbers) => numbers[index].clone(),
            Scalars::Lanes(lanes) => match lanes.tensor().map(|lanes| lanes.get(index)) {
                Ok(Value::Number(number)) => number,
                _ => Number::undef(1),
            },
        }
    }
}

pub(crate) struct Observation {
    pub end: End,
    /// Empty unless the function returned.
    pub parts: SmallVec<[Part; 1]>,
    pub output: Vec<u8>,
    /// Of printing poison or undef, among others.
    pub warnings: Vec<Stop>,
    pub steps: u64,
}

impl Observation {
    pub fn new(end: End) -> Self {
        Self {
            end,
            parts: SmallVec::new(),
            output: Vec::new(),
            warnings: Vec::new(),
            steps: 0,
        }
    }

    pub fn stop(&self) -> Option<&Stop> {
        if let End::Stopped(stop) = &self.end {
            Some(stop)
        } else {
            None
        }
    }

    pub fn is_undefined(&self) -> bool {
        self.stop()
            .is_some_and(|stop| matches!(stop.reason(), Reason::Undefined(_)))
    }

    /// The stop, if it says nothing about the program's meaning.
    pub fn obstacle(&self) -> Option<&Stop> {
        self.stop()
            .filter(|stop| !matches!(stop.reason(), Reason::Undefined(_) | Reason::Trap))
    }
}

/// A function that is ready to be called through an interface.
pub(crate) struct Subject<'p> {
    pub program: &'p Program,
    pub function: Op<'p>,
    pub interface: &'p Interface<'p>,
    pub convention: Convention,
    /// By global of the interface.
    pub globals: Vec<Buffer>,
    extras: Vec<Argument>,
    launch: Option<Launch>,
    is_mosaic: bool,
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
        let is_mosaic = settings.is_mosaic;
        if is_mosaic {
            signature.parameters =
                vec![mliri_ir::Type::new(mliri_ir::TypeKind::Pointer { space: 0 }); used];
        }
        let convention = Convention::new(interface, &signature, spare)?;
        let extras = settings.given.iter().flat_map(|given| {
            convention
                .extras
                .iter()
                .enumerate()
                .map(|(index, ty)| given.argument(used + index, ty, program))
        });
        let extras = extras.collect::<Result<_>>()?;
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
            launch: settings.launch,
            is_mosaic,
            schedules: settings.schedules,
            options,
            known_run: Mutex::default(),
        })
    }

    /// `memories` has this program's memory for each global of the interface.
    pub fn with_globals(self, memories: Vec<Buffer>) -> Self {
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

    pub fn bind(&self, machine: &mut Machine<'_>, input: &[Value]) -> Result<Call> {
        if self.interface.is_c_main {
            return Ok(Call {
                values: c_main::arguments(machine, self.function, &[b"program".into()])?,
                ..Call::default()
            });
        }
        let mut call = self.convention.bind(machine, self.interface, input)?;
        for (Argument { value, ty }, declared) in self.extras.iter().zip(&self.convention.extras) {
            let handle = if leaves::is_pointer(declared) {
                Handle::Bare
            } else {
                Handle::MemRef
            };
            let is_buffer = matches!(ty.kind(), mliri_ir::TypeKind::MemRef { .. });
            let passing = if is_buffer {
                Passing::Buffer(ty.clone(), handle)
            } else {
                Passing::Unchanged
            };
            call.pass(machine, &passing, value, ty.element())?;
        }
        Ok(call)
    }

    /// Makes the call, on a machine of this subject's module. Gives its buffers.
    pub fn start<'m>(
        &self,
        machine: &mut Machine<'m>,
        input: &[Value],
    ) -> Result<Vec<Option<Buffer>>> {
        let Call { values, buffers } = self.bind(machine, input)?;
        let function = machine.program().module().op(self.function.id());
        match self.launch {
            _ if self.is_mosaic => mliri_interp::start_mosaic(machine, function, &values)?,
            Some(launch) => machine.start_kernel(function, values, launch),
            None => machine.start(function, values),
        }
        Ok(buffers)
    }

    /// Runs for at most about `steps`.
    pub fn observe(&self, machine: &mut Machine<'_>, input: &[Value], steps: u64) -> Observation {
        let mut observation = Observation::new(End::Returned);
        let first = machine.steps();
        let mut run = || {
            // A fault in making the call is ours, not the program's.
            let buffers = self
                .start(machine, input)
                .map_err(|stop| Stop::unsupported(stop.message()))?;
            loop {
                let state = machine.run(steps.saturating_sub(machine.steps() - first).max(1));
                let mut output = machine.take_output();
                observation.output.append(&mut output.stdout);
                observation.warnings.append(&mut output.warnings);
                match state? {
                    Some(Ending::Returned(values)) => {
                        observation.parts =
                            self.parts(machine, &values, &buffers, &self.globals)?;
                        return Ok(End::Returned);
                    }
                    Some(Ending::Exited(status)) => return Ok(End::Exited(status & 0xFF)),
                    Some(_) => return Err(Stop::unsupported("this way of ending")),
                    None if observation.output.len() > MAX_OUTPUT => {
                        return Err(Stop::limit(format!(
                            "the run printed more than {MAX_OUTPUT} bytes"
                        )));
                    }
                    None if machine.steps() - first >= steps => {
                        let stop = Stop::limit(format!("the run did not end within {steps} steps"));
                        return Err(machine.backtrace().next().into_iter().fold(stop, Stop::at));
                    }
                    None => {}
                }
            }
        };
        observation.end = run().unwrap_or_else(End::Stopped);
        observation.steps = machine.steps() - first;
        if is_triton_kernel(self.function) {
            let lines: BTreeSet<_> = observation
                .output
                .split_inclusive(|&byte| byte == b'\n')
                .collect();
            observation.output = lines.into_iter().flatten().copied().collect();
        }
        observation
    }

    /// The memory of a global, or the buffer that the caller made for a place, if it made one.
    pub fn buffer_at<'b>(
        &'b self,
        place: Place,
        buffers: &'b [Option<Buffer>],
    ) -> Option<&'b Buffer> {
        let passed_in = |count| {
            self.convention.results[..count]
                .iter()
                .filter(|(_, is_in)| *is_in)
                .count()
        };
        let position = match place {
            Place::Argument(position) => position,
            Place::Result(position) if self.convention.results[position].1 => {
                self.interface.parameters.len() + passed_in(position)
            }
            Place::Result(_) => return None,
            Place::Global(index) => return self.globals.get(index),
        };
        buffers.get(position)?.as_ref()
    }

    /// Reads the results, the buffers and the globals after a return.
    pub fn parts(
        &self,
        machine: &mut Machine<'_>,
        values: &[Value],
        buffers: &[Option<Buffer>],
        globals: &[Buffer],
    ) -> Result<SmallVec<[Part; 1]>> {
        let missing = || Stop::unsupported("a return of too few values");
        let mut returned = match values.first().filter(|_| self.convention.is_packed) {
            Some(packed) => packed.fields()?.iter(),
            None => values.iter(),
        };
        let mut parts = SmallVec::new();
        for &(place, _) in &self.interface.observed {
            let (value, is_shaped) = match (self.buffer_at(place, buffers), place) {
                (_, Place::Global(index)) => {
                    let Buffer { memref, ty } = &globals[index];
                    let elements = machine.memref_elements(memref, ty).map_err(|stop| {
                        let name = self.interface.globals[index].name;
                        Stop::unsupported(format!("reading the public global @{name}: {stop}"))
                    })?;
                    (elements.into(), true)
                }
                (Some(Buffer { memref, ty }), _) => {
                    (machine.memref_elements(memref, ty)?.into(), true)
                }
                (None, Place::Argument(_)) => return Err(missing()),
                (None, Place::Result(position)) => {
                    let value = returned.next().ok_or_else(missing)?;
                    match &self.convention.results[position].0 {
                        Passing::Buffer(ty, handle) => {
                            let memref =
                                returned_memref(value, ty, *handle, self.program.layout())?;
                            (machine.memref_elements(&memref, ty)?.into(), true)
                        }
                        _ => (
                            value.clone(),
                            leaves::is_shaped(&self.interface.results[position]),
                        ),
                    }
                }
            };
            parts.push(part(
                machine,
                value,
                is_shaped,
                buffers,
                &self.interface.symbols,
            )?);
        }
        Ok(parts)
    }
}

fn part(
    machine: &mut Machine<'_>,
    value: Value,
    is_shaped: bool,
    buffers: &[Option<Buffer>],
    symbols: &[&str],
) -> Result<Part> {
    let shape: Shape = if is_shaped {
        value.tensor()?.shape().into()
    } else {
        Shape::new()
    };
    if leaves::count(&shape) > MAX_OUTPUT {
        return Err(Stop::limit(format!(
            "a result has more than {MAX_OUTPUT} elements to compare"
        )));
    }
    if is_shaped
        && value
            .tensor()?
            .iter()
            .next()
            .is_some_and(|lane| lane.number().is_ok())
    {
        return Ok(Part {
            shape,
            scalars: Scalars::Lanes(value),
        });
    }
    let mut numbers = SmallVec::new();
    leaves::flatten(&value, &mut |leaf| match leaf {
        Value::Number(number) => numbers.push(number.clone()),
        Value::Pointer(pointer) => numbers.push(locate(machine, *pointer, buffers, symbols)),
        _ => numbers.push(Number::undef(Leaf::Pointer.width())),
    });
    Ok(Part {
        shape,
        scalars: Scalars::Few(numbers),
    })
}

/// A pointer as an object and an offset, which do not depend on where the objects lie.
fn locate(
    machine: &mut Machine<'_>,
    pointer: Pointer,
    buffers: &[Option<Buffer>],
    symbols: &[&str],
) -> Number {
    let width = Leaf::Pointer.width();
    if !pointer.is_defined() {
        return pointer
            .as_poison()
            .map_or(Number::undef(width), |poison| Number::poison(width, poison));
    }
    let pointer = machine.memory().resolve(pointer);
    let is_its = |buffer: &Option<Buffer>| {
        buffer
            .as_ref()
            .and_then(|buffer| buffer.start().ok()?.allocation())
            == pointer.allocation()
    };
    let (object, base) = match machine.memory().extent(pointer) {
        Some(extent) if extent.kind == Kind::External => {
            let position = buffers.iter().position(is_its);
            (
                position.map_or(Leaf::OWN_OBJECT, |position| {
                    Leaf::FIRST_ARGUMENT + position as u64
                }),
                extent.base,
            )
        }
        Some(extent) if matches!(extent.kind, Kind::Global | Kind::Code) => {
            let symbol = extent.origin.map(|op| machine.program().module().op(op));
            let position = symbol
                .and_then(Op::symbol_name)
                .and_then(|name| symbols.binary_search(&name).ok());
            let object = position.map_or(Leaf::OWN_OBJECT, |position| {
                Leaf::FIRST_SYMBOL + position as u64
            });
            (object, extent.base)
        }
        Some(extent) => (Leaf::OWN_OBJECT, extent.base),
        None if pointer.allocation().is_some() => return Number::undef(width),
        None => (Leaf::NO_OBJECT, 0),
    };
    Number::from_u128(
        width,
        u128::from(object) << 64 | u128::from(pointer.address().wrapping_sub(base)),
    )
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
