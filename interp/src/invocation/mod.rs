//! Starting a program, running it to its end and reading back what it left.
//!
//! The command line, the library and refinement all do that through an [`Invocation`]. Its
//! *buffers* are apart from its *arguments*: a [`Buffer`] is memory that the caller owns, and an
//! [`Argument`] may refer to one. So two arguments can share a buffer, or see parts of it.
//!
//! ```
//! use mliri_interp::invocation::{Argument, Buffer, Invocation, Launcher, Region};
//! use mliri_interp::invocation::{Transcript, supervise};
//! use mliri_interp::{BuiltIn, Ending, Machine, Options, Program, Target, Value};
//!
//! let text = "llvm.func @same(%a: !llvm.ptr, %b: !llvm.ptr) -> i1 {
//!   %same = llvm.icmp \"eq\" %a, %b : !llvm.ptr
//!   llvm.return %same : i1
//! }";
//! let program = Program::new(mliri_ir::parse(text.to_owned())?, Target::default())?;
//! let mut call = Invocation::new(program.entry(None)?, Launcher::Call);
//! let buffer = call.add_buffer(Buffer::of_bytes(vec![0; 16]));
//! call.add_argument(Argument::Pointer(Region::whole(buffer)));
//! call.add_argument(Argument::Pointer(Region::whole(buffer)));
//!
//! let mut machine = Machine::new(&program, Options::default());
//! call.start(&mut machine)?;
//! let ending = supervise(&mut machine, &mut Transcript::default())?;
//! assert_eq!(ending, Ending::Returned(vec![Value::bool(true)]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod argument;
mod bindings;
mod buffer;
mod c_main;
mod elements;
mod launcher;
pub mod npy;
mod region;
mod storage;
mod supervision;
pub mod types;
pub mod undefined_stores;

use mliri_dialects_gpu::triton::descriptor_of_tensor_map;
use mliri_ir::{Op, OpId};
use smallvec::SmallVec;

pub use self::argument::{Argument, TensorMap, narrow_index};
pub use self::bindings::{Assigned, assign_bindings, default_of};
pub use self::buffer::{Buffer, BufferId, PlacedBuffer};
pub use self::c_main::is_c_main;
pub use self::elements::MaskedArray;
pub use self::launcher::{LaunchRequest, Launcher};
pub use self::region::{Cast, Region, View};
pub use self::storage::Storage;
pub use self::supervision::{MAX_OUTPUT, Supervisor, Transcript, supervise};
use crate::{BuiltIn, Machine, Program, Result, Stop, Value};

/// Room for the values of most calls, of which each descriptor has five or more.
const USUAL_PARAMETERS: usize = 16;

/// A call of an entry point. It belongs to no machine, so it can start any number of runs of its
/// module, on either tier.
#[derive(Clone)]
pub struct Invocation {
    function: OpId,
    launcher: Launcher,
    /// A comparison makes an invocation for each input, so short lists stay off the heap.
    buffers: SmallVec<[Buffer; 2]>,
    arguments: SmallVec<[Argument; 4]>,
}

impl Invocation {
    /// With no buffer and no argument yet.
    #[inline]
    pub fn new(function: Op<'_>, launcher: Launcher) -> Self {
        Self {
            function: function.id(),
            launcher,
            buffers: SmallVec::new(),
            arguments: SmallVec::new(),
        }
    }

    #[inline]
    pub fn add_buffer(&mut self, buffer: Buffer) -> BufferId {
        self.buffers.push(buffer);
        BufferId(self.buffers.len() - 1)
    }

    #[inline]
    pub fn add_argument(&mut self, argument: Argument) {
        self.arguments.push(argument);
    }

    pub fn function(&self) -> OpId {
        self.function
    }

    pub fn buffer(&self, id: BufferId) -> &Buffer {
        &self.buffers[id.0]
    }

    /// The buffers, by [`BufferId::index`], and the arguments.
    pub fn into_parts(self) -> (Vec<Buffer>, Vec<Argument>) {
        (self.buffers.into_vec(), self.arguments.into_vec())
    }

    /// Puts the buffers into the machine's memory, and works out the value of each parameter.
    pub fn bind(&self, machine: &mut Machine<'_>) -> Result<Bound> {
        let mut buffers = Vec::new();
        for buffer in &self.buffers {
            buffers.push(buffer.place(machine)?);
        }
        let mut values = Vec::with_capacity(self.arguments.len().max(USUAL_PARAMETERS));
        if let Launcher::Main(words) = &self.launcher {
            let function = machine.program().module().op(self.function);
            values = c_main::arguments(machine, function, words)?;
        }
        let memory = region::Buffers {
            described: &self.buffers,
            placed: &buffers,
        };
        for (position, argument) in self.arguments.iter().enumerate() {
            argument
                .pass(memory, machine, &mut values)
                .map_err(|stop| Stop::new(stop.reason(), format!("argument {position}: {stop}")))?;
            if let Argument::TensorMap(_) = argument {
                self.adapt_tensor_map(machine, &mut values)?;
            }
        }
        Ok(Bound { values, buffers })
    }

    /// Before lowering, a Triton kernel takes a descriptor where it later takes a pointer to a
    /// tensor map. That pointer is the last of `values`.
    fn adapt_tensor_map(&self, machine: &Machine<'_>, values: &mut [Value]) -> Result<()> {
        let function = machine.program().module().op(self.function);
        let parameters = Program::signature(function).map(|signature| signature.parameters);
        let parameter = parameters
            .as_ref()
            .and_then(|types| types.get(values.len() - 1));
        if let Some((ty, value)) = parameter.zip(values.last_mut())
            && ty.descriptor_block().is_some()
        {
            *value = descriptor_of_tensor_map(value.pointer()?);
        }
        Ok(())
    }

    /// Binds the arguments and makes the function the machine's entry point. Gives where each
    /// buffer lies, by [`BufferId::index`].
    pub fn start(&self, machine: &mut Machine<'_>) -> Result<Vec<PlacedBuffer>> {
        let Bound { values, buffers } = self.bind(machine)?;
        let function = machine.program().module().op(self.function);
        match self.launcher {
            Launcher::Call | Launcher::Main(_) => machine.start(function, values),
            Launcher::Kernel(launch) => machine.start_kernel(function, values, launch),
            Launcher::Mosaic => crate::start_mosaic(machine, function, &values)?,
        }
        Ok(buffers)
    }
}

/// What an [`Invocation`] has become on one machine.
pub struct Bound {
    /// One for each parameter.
    pub values: Vec<Value>,
    /// By [`BufferId::index`].
    pub buffers: Vec<PlacedBuffer>,
}
