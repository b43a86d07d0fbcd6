//! Ops and external functions whose meaning the embedding program supplies.

use std::sync::{Arc, OnceLock};

use mliri_ir::Op;
use rustc_hash::FxHashMap;

use crate::engine::machine::{OpContext, Step};
use crate::engine::registry::{OpDef, Ops};
use crate::stop::Result;
use crate::value::{Pointer, Value};

/// The general function of a supplied op, like that of an op that is built in.
pub type OpMeaning = Arc<dyn Fn(&mut OpContext<'_>) -> Step + Send + Sync>;

/// Gets the declaration of a function and its arguments. It must give results of the declared
/// types.
pub type Meaning =
    Arc<dyn for<'p> Fn(&mut OpContext<'p>, Op<'p>, &[Value]) -> Result<Vec<Value>> + Send + Sync>;

/// Is told of a volatile load or store, with its address and its value, once it has been made.
pub type VolatileObserver = fn(&mut OpContext<'_>, Pointer, &Value) -> Result<()>;

#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Extensions {
    /// For ops that have no meaning built in.
    pub ops: FxHashMap<String, OpMeaning>,
    /// For functions without a body. They come before the runtime library.
    pub functions: FxHashMap<String, Meaning>,
    pub volatile: Option<VolatileObserver>,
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

fn run_supplied_op(cx: &mut OpContext<'_>) -> Step {
    let meaning = &cx.program().extensions.ops[cx.op().name()];
    meaning(cx)
}
