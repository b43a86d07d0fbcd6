//! Calling a function, and what comes of it.

use std::fmt;

use mliri_interp::{self as interp, BuiltIn, Ending, Launch, Machine, Options, Program, Stop};
use mliri_ir::Type;

use crate::conversion::{self, Maker, is_memref};
use crate::{Error, Execution, Module, Value};

/// The output of a run is kept in memory, up to this many bytes.
const MAX_OUTPUT: usize = 1 << 28;

/// A call that is being set up. Each run starts with fresh globals and memory.
#[derive(Clone)]
#[must_use]
pub struct Call<'m> {
    module: &'m Module,
    function: String,
    arguments: Vec<Value>,
    options: Options,
    launch: Option<Launch>,
}

impl<'m> Call<'m> {
    pub(crate) fn new(module: &'m Module, function: &str) -> Self {
        Self {
            module,
            function: function.into(),
            arguments: Vec::new(),
            options: Options::default(),
            launch: None,
        }
    }

    /// Adds the next argument. A memref takes a [`Value::Tensor`], and a pointer [`Value::Bytes`].
    pub fn arg(self, value: impl Into<Value>) -> Self {
        self.args([value])
    }

    /// Adds several arguments.
    pub fn args(mut self, values: impl IntoIterator<Item: Into<Value>>) -> Self {
        self.arguments.extend(values.into_iter().map(Into::into));
        self
    }

    /// The seed of every nondeterministic choice. The default, 0, takes the plainest.
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    /// Ends the run with [`ErrorKind::Limit`](crate::ErrorKind::Limit) after this many ops. The
    /// default is no limit.
    pub fn max_steps(mut self, steps: u64) -> Self {
        self.options.max_steps = steps;
        self
    }

    /// The same for the program's memory, in bytes. The default is 4 GiB.
    pub fn max_memory(mut self, bytes: u64) -> Self {
        self.options.max_memory = bytes;
        self
    }

    /// Launches the function as a kernel, on `grid` blocks of `block` threads.
    pub fn launch(mut self, grid: [u32; 3], block: [u32; 3]) -> Self {
        self.launch = Some(Launch::new(grid, block));
        self
    }

    /// Runs to the end, at full speed.
    ///
    /// # Errors
    /// If the arguments do not fit, or the run ends other than by returning or by `exit`.
    pub fn run(&self) -> Result<Outcome, Error> {
        self.begin(&self.module.program)?.finish()
    }

    /// Stops before the first op, to be stepped through.
    ///
    /// # Errors
    /// If the arguments do not fit.
    pub fn start(&self) -> Result<Execution<'m>, Error> {
        self.begin(self.module.stepped()?).map(Execution::new)
    }

    fn begin(&self, program: &'m Program) -> Result<Run<'m>, Error> {
        let module = self.module;
        let mut machine = Machine::new(program, self.options);
        let function = program
            .entry(Some(&self.function))
            .map_err(|stop| module.error(stop))?;
        let (parameters, results) = Program::signature(function)
            .map(|own| (own.parameters, own.results))
            .unwrap_or_default();
        let refuse = |stop: Stop| module.error(stop.at(function.id()));
        if parameters.len() != self.arguments.len() {
            let name = &self.function;
            let needed = parameters.len();
            let given = self.arguments.len();
            return Err(refuse(Stop::invalid(format!(
                "@{name} has {needed} parameter(s), but got {given} argument(s)"
            ))));
        }
        let maker = Maker::of_arguments(program.layout());
        let mut values = Vec::new();
        let mut buffers = Vec::new();
        for (argument, ty) in self.arguments.iter().zip(parameters) {
            let value = maker.make(argument, &ty, &mut machine).map_err(refuse)?;
            buffers.push(match argument {
                Value::Bytes(bytes) => Some(Buffer::Bytes(
                    value.pointer().map_err(refuse)?,
                    bytes.len() as i64,
                )),
                _ => is_memref(&ty).then(|| Buffer::MemRef(value.clone(), ty)),
            });
            values.push(value);
        }
        match self.launch {
            Some(launch) => machine.start_kernel(function, values, launch),
            None => machine.start(function, values),
        }
        Ok(Run {
            module,
            machine,
            results,
            buffers,
            outcome: Outcome::empty(),
        })
    }
}

impl fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("function", &self.function)
            .field("arguments", &self.arguments)
            .finish_non_exhaustive()
    }
}

#[derive(Clone)]
enum Buffer {
    MemRef(interp::Value, Type),
    Bytes(interp::Pointer, i64),
}

impl Buffer {
    fn contents(&self, machine: &mut Machine<'_>) -> interp::Result<Value> {
        match self {
            Self::MemRef(memref, ty) => conversion::read(memref, ty, machine),
            Self::Bytes(start, size) => {
                match machine.memory().read_bytes(*start, *size as u64, "a byte") {
                    Ok(bytes) => Ok(Value::Bytes(bytes.into())),
                    Err(_) => {
                        let byte = Type::integer(8);
                        let layout = machine.program().layout();
                        let load = |offset| {
                            conversion::outward(
                                &machine
                                    .memory()
                                    .load(start.offset(offset), &byte, 1, layout)?,
                                &byte,
                            )
                        };
                        (0..*size)
                            .map(load)
                            .collect::<interp::Result<Vec<_>>>()
                            .map(Value::from)
                    }
                }
            }
        }
    }
}

/// A machine that is under way, and what is needed to read its outcome.
#[derive(Clone)]
pub(crate) struct Run<'m> {
    pub module: &'m Module,
    pub machine: Machine<'m>,
    results: Vec<Type>,
    buffers: Vec<Option<Buffer>>,
    outcome: Outcome,
}

impl Run<'_> {
    pub fn collect_output(&mut self) -> Result<(), Error> {
        let mut output = self.machine.take_output();
        let own = &mut self.outcome;
        own.stdout.append(&mut output.stdout);
        own.stderr.append(&mut output.stderr);
        own.warnings.extend(
            output
                .warnings
                .into_iter()
                .map(|warning| self.module.error(warning)),
        );
        if own.stdout.len() + own.stderr.len() > MAX_OUTPUT {
            return Err(self.module.error(Stop::limit(format!(
                "the run printed more than {MAX_OUTPUT} bytes"
            ))));
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Outcome, Error> {
        let ending = loop {
            let state = self.machine.run(u64::MAX);
            self.collect_output()?;
            if let Some(ending) = state.map_err(|stop| self.module.error(stop))? {
                break ending;
            }
        };
        let Self {
            module,
            mut machine,
            results,
            buffers,
            mut outcome,
        } = self;
        outcome.steps = machine.steps();
        let read = machine.inspect(|machine| {
            match ending {
                Ending::Returned(values) => {
                    let values = values
                        .iter()
                        .zip(&results)
                        .map(|(value, ty)| conversion::read(value, ty, machine));
                    outcome.results = values.collect::<interp::Result<_>>()?;
                }
                Ending::Exited(status) => outcome.exit_status = Some(status),
                _ => return Err(Stop::unsupported("this way of ending")),
            }
            buffers
                .iter()
                .map(|buffer| buffer.as_ref().map(|own| own.contents(machine)).transpose())
                .collect()
        });
        outcome.buffers = read.map_err(|stop| module.error(stop))?;
        Ok(outcome)
    }
}

/// What a run that ended well has left.
///
/// ```
/// use mliri::{Module, Value};
///
/// let module = Module::parse(
///     "func.func @fill(%x: i32, %out: memref<?xi32>) {
///        linalg.fill ins(%x : i32) outs(%out : memref<?xi32>)
///        vector.print %x : i32
///        return
///      }",
/// )?;
/// let outcome = module.call("fill").arg(7).arg([0, 0, 0]).run()?;
/// assert_eq!(outcome.buffer(1), Some(&Value::from([7, 7, 7])));
/// assert_eq!(outcome.stdout(), b"7\n");
/// # Ok::<(), mliri::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Outcome {
    results: Vec<Value>,
    buffers: Vec<Option<Value>>,
    exit_status: Option<i32>,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    warnings: Vec<Error>,
    steps: u64,
}

impl Outcome {
    fn empty() -> Self {
        let results = Vec::new();
        let buffers = Vec::new();
        let warnings = Vec::new();
        Self {
            results,
            buffers,
            exit_status: None,
            stdout: Vec::new(),
            stderr: Vec::new(),
            warnings,
            steps: 0,
        }
    }

    /// What the function returned. A memref gives its elements.
    pub fn results(&self) -> &[Value] {
        &self.results
    }

    /// What the memref or the [`Value::Bytes`] that was this argument holds now. Bytes of which
    /// some are poison or undef come as a tensor of `i8`.
    pub fn buffer(&self, argument: usize) -> Option<&Value> {
        self.buffers.get(argument)?.as_ref()
    }

    /// Present if the program called `exit`, and then there are no results.
    pub fn exit_status(&self) -> Option<i32> {
        self.exit_status
    }

    /// What the program printed on standard output.
    pub fn stdout(&self) -> &[u8] {
        &self.stdout
    }

    /// What the program printed on standard error.
    pub fn stderr(&self) -> &[u8] {
        &self.stderr
    }

    /// What was suspect without being undefined, such as printing poison.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// How many ops ran.
    pub fn steps(&self) -> u64 {
        self.steps
    }
}
