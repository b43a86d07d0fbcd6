//! `llvm.inline_asm` in a kernel, where it is PTX.

use mliri_dialects_llvm::dialect::inline_asm::{has_no_effect, output_types};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};

use crate::hardware::WARP_SIZE;
use crate::ptx::{self, Assembly};

/// Runs the op, if it is PTX.
pub(crate) fn claim(cx: &mut OpContext<'_>) -> Option<Step> {
    let is_nvidia = cx.is_on_grid() && cx.program().subgroup_size().lanes() == WARP_SIZE;
    let is_ptx = is_nvidia && *cx.cached(|op| Ok(!has_no_effect(op))).ok()?;
    is_ptx.then(|| run_ptx(cx))
}

fn run_ptx(cx: &mut OpContext<'_>) -> Step {
    let assembly = cx.cached(|op| {
        let text = |name| {
            op.attr(name)
                .and_then(|attr| attr.as_str())
                .unwrap_or_default()
        };
        Assembly::new(text("asm_string"), text("constraints"))
    })?;
    let inputs = cx.take_all()?;
    assembly.run(cx, &inputs, |cx, registers| {
        let op = cx.op();
        let is_struct = op.results().any(|result| result.ty().fields().is_some());
        let mut values = ptx::as_types(cx, &registers, output_types(op, 0).iter())?;
        let result = if is_struct {
            Value::from_fields(values)
        } else {
            values.pop().unwrap_or(Value::from_opaque(()))
        };
        Flow::results(op.results().map(|_| result.clone()))
    })
}
