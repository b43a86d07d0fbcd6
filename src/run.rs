//! A machine that is under way, and reading its outcome.

use mliri_interp::invocation::undefined_stores::Source;
use mliri_interp::invocation::{
    BufferId, Invocation, MaskedArray, PlacedBuffer, Supervisor, Transcript, supervise,
};
use mliri_interp::{self as interp, Ending, Machine, Options, Program, Stop};
use mliri_ir::Type;

use crate::array::Array;
use crate::buffer::Buffer;
use crate::canceller::Canceller;
use crate::conversion;
use crate::error::Error;
use crate::module::Module;
use crate::outcome::Outcome;
use crate::value::Value;

/// A call whose arguments fit, and how its caller wants to read what it leaves.
#[derive(Clone)]
pub(crate) struct Plan {
    pub invocation: Invocation,
    /// By argument, its buffer if it has one.
    pub buffers: Vec<Option<(BufferId, Form)>>,
    /// The buffers that arguments may share.
    pub shared: Vec<(Buffer, BufferId)>,
    pub checks_stores: bool,
    pub result_types: Vec<Type>,
    pub packs_results: bool,
    /// Keeps the flag that the machine polls from going to another canceller.
    pub _canceller: Option<Canceller>,
}

/// The kind of [`Value`] as which a buffer was given, and is read back.
#[derive(Clone, Copy)]
pub(crate) enum Form {
    Tensor,
    Bytes,
    Array,
}

impl Form {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Bytes(_) => Self::Bytes,
            Value::Array(_) => Self::Array,
            _ => Self::Tensor,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Run<'m> {
    pub module: &'m Module,
    pub machine: Machine<'m>,
    plan: Plan,
    placed: Vec<PlacedBuffer>,
    transcript: Transcript,
}

impl<'m> Run<'m> {
    pub fn start(
        module: &'m Module,
        program: &'m Program,
        options: Options,
        plan: Plan,
    ) -> Result<Self, Stop> {
        let mut machine = Machine::new(program, options);
        let placed = plan.invocation.start(&mut machine)?;
        Ok(Self {
            module,
            machine,
            plan,
            placed,
            transcript: Transcript::default(),
        })
    }

    /// Keeps what the machine has printed in steps that were taken one by one.
    pub fn collect_output(&mut self) -> Result<(), Stop> {
        self.transcript.receive(self.machine.take_output())
    }

    pub fn finish(mut self) -> Result<Outcome, Error> {
        self.run_and_read().map_err(|stop| {
            let error = self.module.error(stop);
            error.after_printing(self.transcript.output.stdout)
        })
    }

    fn run_and_read(&mut self) -> Result<Outcome, Stop> {
        let Self {
            module,
            machine,
            plan,
            placed,
            transcript,
        } = self;
        let (returned, exit_status) = match supervise(machine, transcript)? {
            Ending::Returned(values) => (values, None),
            Ending::Exited(status) => (Vec::new(), Some(status)),
            _ => return Err(Stop::unsupported("this way of ending")),
        };
        let steps = machine.steps();
        let results = machine.inspect(|machine| plan.read_results(&returned, machine))?;
        let buffers = machine.inspect(|machine| plan.read_buffers(placed, machine))?;

        let contents = plan.read_shared(placed, machine)?;

        if plan.checks_stores
            && let Some(store) = plan.invocation.find_undefined_store(machine, placed)?
        {
            if store.source == Source::Computed || machine.options().strict {
                return Err(store.report);
            }
            transcript.output.warnings.push(store.report);
        }
        let output = std::mem::take(&mut transcript.output);
        let warnings = output
            .warnings
            .into_iter()
            .map(|warning| module.error(warning));
        Ok(Outcome {
            results,
            buffers,
            contents,
            exit_status,
            stdout: output.stdout,
            stderr: output.stderr,
            warnings: warnings.collect(),
            steps,
        })
    }
}

impl Plan {
    fn read_results(
        &self,
        returned: &[interp::Value],
        machine: &mut Machine<'_>,
    ) -> Result<Vec<Value>, Stop> {
        let read = |(value, ty): (_, &Type)| {
            if self.packs_results && ty.element().is_some() {
                return Ok(Array::of_run(MaskedArray::of_value(value, ty, machine)?).into());
            }
            conversion::read(value, ty, machine)
        };
        returned.iter().zip(&self.result_types).map(read).collect()
    }

    fn read_shared(
        &self,
        placed: &[PlacedBuffer],
        machine: &mut Machine<'_>,
    ) -> Result<Vec<(Buffer, Array)>, Stop> {
        let read = |(buffer, id): &(Buffer, BufferId)| {
            let bytes = self
                .invocation
                .buffer(*id)
                .read_back(&placed[id.index()], machine)?;
            Ok((buffer.clone(), Array::of_run(bytes)))
        };
        self.shared.iter().map(read).collect()
    }

    fn read_buffers(
        &self,
        placed: &[PlacedBuffer],
        machine: &mut Machine<'_>,
    ) -> Result<Vec<Option<Value>>, Stop> {
        let mut read = |(id, form): (BufferId, Form)| {
            let placed = &placed[id.index()];
            if let Form::Tensor = form {
                return conversion::read(&placed.memref, &placed.ty, machine);
            }
            let masked = self.invocation.buffer(id).read_back(placed, machine)?;
            match form {
                Form::Array => Ok(Array::of_run(masked).into()),
                _ if masked.mask.is_empty() => Ok(Value::Bytes(masked.array.data)),
                _ => {
                    let byte = Type::integer(8);
                    let bytes = placed.elements(machine)?;
                    let bytes = bytes.iter().map(|lane| conversion::outward(&lane, &byte));
                    bytes.collect::<Result<Vec<_>, _>>().map(Value::from)
                }
            }
        };
        self.buffers
            .iter()
            .map(|buffer| buffer.map(&mut read).transpose())
            .collect()
    }
}
