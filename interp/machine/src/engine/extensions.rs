//! Ops and external functions whose meaning the embedding program supplies.

use std::sync::{Arc, OnceLock};

use mliri_ir::Op;
use rustc_hash::FxHashMap;

use crate::engine::machine::{Flow, OpContext, Step};
use crate::engine::registry::{OpDef, Ops};
use crate::stop::{Result, Stop};
use crate::value::Value;

/// Gets the op and its operands, or the declaration and its arguments. It must give results of the
/// declared types.
pub type Meaning =
    Arc<dyn for<'p> Fn(&mut OpContext<'p>, Op<'p>, &[Value]) -> Result<Vec<Value>> + Send + Sync>;

#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Extensions {
    /// For ops that have no meaning built in.
    pub ops: FxHashMap<String, Meaning>,
    /// For functions without a body. They come before the runtime library.
    pub functions: FxHashMap<String, Meaning>,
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
    let op = cx.op();
    let is_plain = op.regions().len() + op.successors().len() == 0;
    let Some(meaning) = cx
        .program()
        .extensions
        .ops
        .get(op.name())
        .filter(|_| is_plain)
    else {
        return Err(Stop::unsupported(format!(
            "regions or successors of the supplied op `{}`",
            op.name()
        )));
    };
    let operands = cx.take_all()?;
    Flow::results(meaning(cx, op, &operands)?)
}
