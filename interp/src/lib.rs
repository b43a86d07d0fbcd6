//! The machine of mliri together with its dialects and its runtime library.
//!
//! **This crate is unstable**: any release may change it. Use the crate `mliri`.
//!
//! A [`Program`] is a loaded module, and a [`Machine`] is one run of it:
//!
//! ```
//! use mliri_interp::{BuiltIn, Ending, Machine, Options, Program, Target, Value};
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

mod built_in;
mod dialects;
pub mod invocation;
mod memrefs;
mod timeline;

pub use built_in::BuiltIn;
pub use dialects::support;
pub use memrefs::MemRefs;
pub use mliri_dialects_gpu::encode_tensor_map;
pub use mliri_dialects_gpu::runtime::mosaic::{buffers as mosaic_buffers, start as start_mosaic};
pub use mliri_dialects_llvm::Environment;
pub use mliri_kit::flags::fastmath;
pub use mliri_kit::memref::layout::{Strides, lay_out};
pub use mliri_machine::extensions::{Extensions, Foreign, Meaning, OpMeaning};
pub use mliri_machine::memory::{Access, Action, Extent, Kind, Memory, Request};
pub use mliri_machine::program::{Program, Signature, Target, Tier, has_body};
pub use mliri_machine::registry::Support;
pub use mliri_machine::stop::{
    AccessFault, Disposal, Divergence, Fault, InvalidFree, Note, Reason, Result, Stop, ThreadName,
    Ub, Violation, Waiters,
};
pub use mliri_machine::threads::{
    Activity, Launch, SubgroupSize, ThreadId, ThreadPlace, ThreadState,
};
pub use mliri_machine::value::{
    AllocationId, Fill, Indeterminate, MemRef, NO_OP, Pointer, Shape, Tensor, Value, lane_count,
    static_shape,
};
pub use mliri_machine::{
    Activation, Assignment, Binding, Call, Ending, Event, Flow, Machine, OpContext, Options,
    Output, Register, Step,
};
pub use timeline::{
    Arrival, Effect, Explanation, Goal, History, Landmark, LaneValue, Link, Part, Runs, Subject,
    Timeline, Use, WarpQuery, WarpStep, has_element_body, values_in_scope,
};
