//! Setting up a call of a function.

use std::fmt;

use mliri_interp::invocation::{
    Argument, Assigned, Invocation, LaunchRequest, Launcher, assign_bindings, default_of,
};
use mliri_interp::{BuiltIn, Options, Program, Stop};
use mliri_ir::Op;

use crate::arguments::Binder;
use crate::buffer::Buffer;
use crate::canceller::Canceller;
use crate::error::Error;
use crate::module::Module;
use crate::outcome::Outcome;
use crate::run::{Form, Plan, Run};
use crate::value::Value;

impl Module {
    /// Prepares a call of the function with this name, in any nested module. A shader is `main`.
    pub fn call(&self, function: &str) -> Call<'_> {
        Call {
            module: self,
            function: function.into(),
            arguments: Vec::new(),
            names: Vec::new(),
            buffers: Vec::new(),
            checks_stores: false,
            options: Options::default(),
            kernel: LaunchRequest::default(),
            is_mosaic: false,
            packs_results: false,
            canceller: None,
        }
    }
}

/// A call that is being set up. Each run starts with fresh globals and memory.
#[derive(Clone)]
#[must_use]
pub struct Call<'m> {
    pub(crate) module: &'m Module,
    function: String,
    arguments: Vec<Value>,
    /// By argument, the name of the shader's binding that it is for.
    names: Vec<Option<String>>,
    /// Those that no argument needs to see.
    buffers: Vec<Buffer>,
    checks_stores: bool,
    options: Options,
    kernel: LaunchRequest,
    is_mosaic: bool,
    packs_results: bool,
    canceller: Option<Canceller>,
}

impl<'m> Call<'m> {
    /// Adds the next argument. A memref takes a [`Value::Tensor`], a pointer [`Value::Bytes`], and
    /// either a [`Value::Array`].
    pub fn arg(self, value: impl Into<Value>) -> Self {
        self.args([value])
    }

    /// Adds several arguments.
    pub fn args(mut self, values: impl IntoIterator<Item: Into<Value>>) -> Self {
        self.arguments.extend(values.into_iter().map(Into::into));
        self.names.resize(self.arguments.len(), None);
        self
    }

    /// Adds the argument for a shader's binding, such as `u0` or `u0.counter`. Bindings come in any
    /// order, and may be left out. [`Outcome::buffer`] counts them in the order in which they came.
    pub fn binding(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.arguments.push(value.into());
        self.names.push(Some(name.into()));
        self
    }

    /// Adds a buffer that the program reaches only by [its address](Buffer::at).
    pub fn buffer(mut self, buffer: &Buffer) -> Self {
        self.buffers.push(buffer.clone());
        self
    }

    /// Looks into any poison or undef that the run stores in a [`Buffer`]. It is an error if that
    /// was computed from the buffers' uninitialised bytes, and otherwise a warning. To find out, a
    /// run that leaves undefined bytes is repeated.
    pub fn check_stores(mut self) -> Self {
        self.checks_stores = true;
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

    /// The same for the depth of calls. The default is 1,000,000.
    pub fn max_depth(mut self, calls: usize) -> Self {
        self.options.max_depth = calls;
        self
    }

    /// Makes each of [`Outcome::warnings`] undefined behaviour, such as printing poison.
    pub fn strict(mut self) -> Self {
        self.options.strict = true;
        self
    }

    /// Lets `canceller` end the run.
    pub fn cancel_with(mut self, canceller: &Canceller) -> Self {
        self.options.cancel = Some(canceller.flag());
        self.canceller = Some(canceller.clone());
        self
    }

    /// Gives each result that has elements as a [`Value::Array`], which has no limit on its size.
    pub fn packed_results(mut self) -> Self {
        self.packs_results = true;
        self
    }

    /// Launches the function as a kernel, on `grid` blocks of `block` threads. A shader takes
    /// `grid` groups, and has its own number of threads.
    pub fn launch(mut self, grid: [u32; 3], block: [u32; 3]) -> Self {
        self.kernel.grid = Some(grid);
        self.kernel.block = Some(block);
        self
    }

    /// The blocks in a cluster of the launch.
    pub fn cluster(mut self, blocks: [u32; 3]) -> Self {
        self.kernel.cluster = Some(blocks);
        self
    }

    /// The dynamic shared memory of each block of the launch.
    pub fn shared_bytes(mut self, bytes: u64) -> Self {
        self.kernel.shared_bytes = Some(bytes);
        self
    }

    /// Calls the function as JAX calls a Mosaic GPU module, which makes its own launch. Each
    /// argument is a buffer, inputs first.
    pub fn mosaic(mut self) -> Self {
        self.is_mosaic = true;
        self
    }

    /// Runs to the end, at full speed.
    ///
    /// # Errors
    /// If the arguments do not fit, or the run ends other than by returning or by `exit`.
    pub fn run(&self) -> Result<Outcome, Error> {
        self.begin(&self.module.program)?.finish()
    }

    /// Runs op by op, and gives the page that `mliri run --html` writes, however the run ends. The
    /// page calls the module's text `file`.
    ///
    /// # Errors
    /// If the arguments do not fit.
    #[cfg(feature = "cli")]
    pub fn page(&self, file: &str) -> Result<String, Error> {
        let program = self.module.stepped()?;
        let source = &self.module.source;
        self.with_plan(program, |plan| {
            Ok(mliri_cli::page_of_run(
                file,
                source,
                program,
                &plan.invocation,
                self.options,
            ))
        })
    }

    /// `program` is the module on either tier.
    pub(crate) fn begin(&self, program: &'m Program) -> Result<Run<'m>, Error> {
        self.with_plan(program, |plan| {
            Run::start(self.module, program, self.options, plan)
        })
    }

    /// A stop that names no op is blamed on the function.
    fn with_plan<T>(
        &self,
        program: &Program,
        start: impl FnOnce(Plan) -> Result<T, Stop>,
    ) -> Result<T, Error> {
        let module = self.module;
        let function = program
            .entry(Some(&self.function))
            .map_err(|stop| module.error(stop))?;
        self.plan(program, function)
            .and_then(start)
            .map_err(|stop| module.error(stop.at(function.id())))
    }

    fn launcher(&self) -> Result<Launcher, Stop> {
        match (self.is_mosaic, self.kernel.launch()) {
            (true, Some(_)) => Err(Stop::invalid("a Mosaic GPU module makes its own launch")),
            (true, None) => Ok(Launcher::Mosaic),
            (false, Some(launch)) => Ok(Launcher::Kernel(launch)),
            (false, None) => Ok(Launcher::Call),
        }
    }

    /// What each parameter gets, in order.
    fn assign(&self, function: Op<'_>) -> Result<Vec<Assigned>, Stop> {
        let names: Vec<_> = self.names.iter().map(Option::as_deref).collect();
        match assign_bindings(function, &names)? {
            Some(assigned) => Ok(assigned),
            None if names.iter().any(Option::is_some) => {
                Err(Stop::invalid("only a shader has bindings"))
            }
            None => Ok((0..names.len()).map(Assigned::Given).collect()),
        }
    }

    fn plan(&self, program: &Program, function: Op<'_>) -> Result<Plan, Stop> {
        let assigned = self.assign(function)?;
        let launcher = self.launcher()?;
        let types = launcher.parameters(function, assigned.len())?;
        let mut binder = Binder::new(program, Invocation::new(function, launcher));
        let mut buffers = vec![None; self.arguments.len()];
        for (assigned, ty) in assigned.into_iter().zip(&types) {
            match assigned {
                Assigned::Given(position) => {
                    let value = &self.arguments[position];
                    let buffer = binder.pass(value, ty)?;
                    buffers[position] = buffer.map(|buffer| (buffer, Form::of(value)));
                }
                Assigned::Default(binding) => {
                    let default = Argument::Value(default_of(&binding));
                    binder.invocation.add_argument(default);
                }
            }
        }
        for buffer in &self.buffers {
            binder.share(buffer);
        }
        Ok(Plan {
            invocation: binder.invocation,
            shared: binder.shared,
            checks_stores: self.checks_stores,
            buffers,
            result_types: Program::signature(function)
                .map(|signature| signature.results)
                .unwrap_or_default(),
            packs_results: self.packs_results,
            _canceller: self.canceller.clone(),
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
