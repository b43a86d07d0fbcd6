//! The machine, the dialects and the runtime library of mliri.
//!
//! **This crate is unstable**: any release may change it. Use the crate `mliri`.
//!
//! A [`Program`] is a loaded module, and a [`Machine`] is one run of it:
//!
//! ```
//! use mliri_interp::{Ending, Machine, Options, Program, Target, Value};
//!
//! let text = "llvm.func @twice(%x: i32) -> i32 {
//!   %y = llvm.add %x, %x : i32
//!   llvm.return %y : i32
//! }";
//! let program = Program::new(mliri_ir::parse(text.to_owned())?, Target::default())?;
//! let mut machine = Machine::new(&program, Options::default());
//! machine.start(program.entry(None)?, vec![Value::int(32, 21)]);
//! assert_eq!(machine.run_to_end()?, Ending::Returned(vec![Value::int(32, 42)]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod block_tier;
mod code;
mod concurrency;
mod dialects;
mod extensions;
mod hardware;
mod host;
pub mod invocation;
mod lockstep;
mod machine;
mod memory;
mod meter;
mod program;
mod ptx;
mod registry;
mod runtime;
mod stop;
mod timeline;
mod value;

pub use concurrency::{Activity, Launch, ThreadId, ThreadPlace, ThreadState};
pub use extensions::{Extensions, Meaning};
pub use hardware::tensor_map::encode_tensor_map;
pub use machine::{
    Activation, Assignment, Binding, Call, Ending, Event, Machine, Options, Output, Register,
};
pub use memory::{Access, Action, Extent, Kind, Memory};
pub use program::{Program, Signature, Target, Tier};
pub use registry::{Support, support};
pub use stop::{Note, Reason, Result, Stop, Ub};
pub use timeline::{
    Arrival, Effect, Explanation, Goal, History, Link, Subject, Timeline, values_in_scope,
};
pub use value::{AllocationId, Fill, MemRef, NO_OP, Pointer, Shape, Tensor, Value, static_shape};
