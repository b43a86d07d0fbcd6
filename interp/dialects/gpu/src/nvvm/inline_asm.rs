//! `llvm.inline_asm` in a kernel, where it is PTX.

use mliri_dialects_llvm::dialect::inline_asm::{has_no_effect, output_types};
use mliri_machine::value::Value;
use mliri_machine::{Flow, Machine, Step};

use crate::hardware::WARP_SIZE;
use crate::ptx::{self, Assembly};

/// Runs the op, if it is PTX.
pub(crate) fn claim(m: &mut Machine<'_>) -> Option<Step> {
    let is_nvidia = m.is_on_grid() && m.program().subgroup_size().lanes() == WARP_SIZE;
    let is_ptx = is_nvidia && *m.cached(|op| Ok(!has_no_effect(op))).ok()?;
    is_ptx.then(|| run_ptx(m))
}

fn run_ptx(m: &mut Machine<'_>) -> Step {
    let assembly = m.cached(|op| {
        let text = |name| {
            op.attr(name)
                .and_then(|attr| attr.as_str())
                .unwrap_or_default()
        };
        Assembly::new(text("asm_string"), text("constraints"))
    })?;
    let inputs = m.take_all()?;
    assembly.run(m, &inputs, |m, registers| {
        let op = m.op();
        let is_struct = op.results().any(|result| result.ty().fields().is_some());
        let mut values = ptx::as_types(m, &registers, output_types(op, 0).iter())?;
        let result = if is_struct {
            Value::from_fields(values)
        } else {
            values.pop().unwrap_or(Value::from_opaque(()))
        };
        Flow::results(op.results().map(|_| result.clone()))
    })
}
