//! `nvvm.inline_ptx`. Its registers are numbered from its results, through its inputs, to its
//! predicate.

use std::sync::Arc;

use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::{Flow, OpContext, Step};

use crate::accumulators;
use crate::attributes::text;
use crate::ptx::{self, Assembly};

pub(super) fn register(ops: &mut Ops) {
    ops.define("nvvm.inline_ptx", assemble, run)
        .monitored_by(&accumulators::MONITOR)
        .partial("`rw` operands");
}

/// Rewrites the op's code as that of an `llvm.inline_asm`, whose registers are all `$N`.
fn assemble(op: OpView<'_>) -> Result<Arc<Assembly>> {
    if !op.variadic("updated")?.is_empty() {
        return Err(Stop::unsupported(
            "inline PTX that changes an operand in place",
        ));
    }
    let output_count = op.results().len();
    let input_count = op.operands().len();
    let outputs = (0..output_count).map(|output| format!("{{$w{output}}}"));
    let inputs = (0..input_count).map(|input| format!("{{$r{input}}}"));
    let mut code = text(op, "ptxCode").to_owned();
    for (register, name) in outputs.chain(inputs).enumerate() {
        code = code.replace(&name, &format!("${register}"));
    }
    if let Some(predicate) = op.optional("predicate")? {
        code = format!("@${} {code}", output_count + predicate.position());
    }
    let constraints = "=r,".repeat(output_count) + &"r,".repeat(input_count);
    Assembly::new(&code, &constraints)
}

fn run(assembly: &Arc<Assembly>, cx: &mut OpContext<'_>) -> Step {
    let inputs = cx.consume_all()?;
    assembly.run(cx, &inputs, |cx, registers| {
        let types = cx.op().results().map(|result| result.ty());
        Flow::results(ptx::as_types(cx, &registers, types)?)
    })
}
