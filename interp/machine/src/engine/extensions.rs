//! Ops and external functions whose meaning the embedding program supplies.

use std::sync::{Arc, OnceLock};

use mliri_ir::Op;
use rustc_hash::FxHashMap;

use crate::engine::machine::{OpContext, Step};
use crate::engine::registry::{OpDef, Ops};
use crate::stop::{Fault, Result};
use crate::value::{Pointer, Value, Values};

/// The general function of a supplied op, like that of an op that is built in.
pub type OpMeaning = Arc<dyn Fn(&mut OpContext<'_>) -> Step + Send + Sync>;

/// Gets the declaration of a function and its arguments. It must give results of the declared
/// types.
pub type Meaning =
    Arc<dyn for<'p> Fn(&mut OpContext<'p>, Op<'p>, &[Value]) -> Result<Vec<Value>> + Send + Sync>;

/// Is told of a volatile load or store, with its address and its value, once it has been made.
pub type VolatileObserver = fn(&mut OpContext<'_>, Pointer, &Value) -> Result<()>;

/// Is given the results of a thread of a kernel, as it ends. Threads that end in lockstep are not
/// seen, so this is for the tiers that have none.
pub type ThreadObserver = fn(&mut OpContext<'_>, &[Value]);

/// Changes the arguments of one thread of a kernel that is the entry point.
pub type ThreadArguments = fn(&mut OpContext<'_>, &mut [Value]);

/// The objects that code outside the program has made. The program may take a pointer to one for a
/// function, or for a stream.
#[derive(Clone, Copy)]
pub struct Foreign {
    pub contains: fn(&OpContext<'_>, Pointer) -> bool,
    /// Stands in for the callee of the running op. The first value is the pointer to it, and the
    /// others are its arguments.
    pub call: fn(&mut OpContext<'_>, &[Value]) -> Result<Vec<Value>>,
}

#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Extensions {
    /// For ops that have no meaning built in.
    pub ops: FxHashMap<String, OpMeaning>,
    /// For functions without a body. They come before the runtime library.
    pub functions: FxHashMap<String, Meaning>,
    pub volatile: Option<VolatileObserver>,
    pub thread_arguments: Option<ThreadArguments>,
    pub thread_results: Option<ThreadObserver>,
    pub foreign: Option<Foreign>,
}

impl Extensions {
    pub fn def(&self, name: &str) -> Option<&'static OpDef> {
        static SUPPLIED: OnceLock<Ops> = OnceLock::new();
        self.ops.get(name)?;
        let ops = SUPPLIED.get_or_init(|| {
            let mut ops = Ops::default();
            ops.add("", run_supplied_op);
            ops
        });
        ops.find("")
    }
}

impl OpContext<'_> {
    /// Whether the pointer leads to one of the [`Foreign`] objects.
    pub fn is_foreign(&mut self, pointer: Pointer) -> bool {
        self.program().extensions.foreign.is_some_and(|foreign| {
            let pointer = self.memory.resolve(pointer);
            (foreign.contains)(self, pointer)
        })
    }

    /// Calls through a pointer that [is foreign](Self::is_foreign).
    pub fn call_foreign(&mut self, callee: Pointer, mut arguments: Values) -> Result<Values> {
        let Some(foreign) = self.program().extensions.foreign else {
            let address = callee.address();
            return Err(Fault::NoFunction { address }.into());
        };
        self.let_escape(&arguments);
        arguments.insert(0, callee.into());
        Ok((foreign.call)(self, &arguments)?.into())
    }
}

fn run_supplied_op(cx: &mut OpContext<'_>) -> Step {
    let meaning = &cx.program().extensions.ops[cx.op().name()];
    meaning(cx)
}
