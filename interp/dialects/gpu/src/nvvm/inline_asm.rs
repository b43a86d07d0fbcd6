//! `llvm.inline_asm` in a kernel, where it is PTX.

use std::sync::Arc;

use mliri_dialects_llvm::dialect::inline_asm::{has_no_effect, output_types};
use mliri_ir::{Attr, Op, Type};
use mliri_machine::plan::OpView;
use mliri_machine::stop::Result;
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};

use crate::attributes::text;
use crate::hardware::WARP_SIZE;
use crate::ptx::{self, Assembly};

/// Runs the op, if it is PTX.
pub(crate) fn claim(cx: &mut OpContext<'_>) -> Option<Step> {
    if !cx.is_on_grid() || cx.program().subgroup_size().lanes() != WARP_SIZE {
        return None;
    }
    match cx.prepared(InlinePtx::prepare) {
        Ok(plan) => Some(plan.as_ref()?.run(cx)),
        Err(stop) => Some(Err(stop)),
    }
}

/// Whether the op has an `ld`, whose value may go unused as that of an `llvm.load` may.
pub(crate) fn is_load(op: Op<'_>) -> bool {
    let code = op.attr("asm_string").and_then(Attr::as_str);
    let mut words = code.unwrap_or_default().split([' ', '\t', '\n', ';', '{']);
    words.any(|word| word.starts_with("ld."))
}

struct InlinePtx {
    assembly: Arc<Assembly>,
    output_types: Vec<Type>,
}

impl InlinePtx {
    /// Code that has no effect on any target is left to the `llvm` dialect.
    fn prepare(op: OpView<'_>) -> Result<Option<Self>> {
        if has_no_effect(*op) {
            return Ok(None);
        }
        Ok(Some(Self {
            assembly: Assembly::new(text(op, "asm_string"), text(op, "constraints"))?,
            output_types: output_types(*op, 0).to_vec(),
        }))
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let inputs = cx.consume_all()?;
        self.assembly.run(cx, &inputs, |cx, registers| {
            let Some(plan) = cx.plan::<Option<Self>>()? else {
                return Flow::done();
            };
            let mut outputs = ptx::as_types(cx, &registers, plan.output_types.iter())?;
            // Several outputs are the fields of one result.
            match cx.op().results().next() {
                Some(result) if result.ty().fields().is_some() => {
                    Flow::result(Value::from_fields(outputs))
                }
                Some(_) => Flow::result(outputs.pop().unwrap_or(Value::from_opaque(()))),
                None => Flow::done(),
            }
        })
    }
}
