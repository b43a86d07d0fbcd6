//! `nvvm.inline_ptx`. Its registers are numbered from its results, through its inputs, to its
//! predicate.

use std::sync::Arc;

use mliri_ir::Op;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::{Flow, OpContext, Step};

use crate::ptx::{self, Assembly};

pub(super) fn register(ops: &mut Ops) {
    ops.add("nvvm.inline_ptx", run).partial("`rw` operands");
}

fn assemble(op: Op<'_>) -> Result<Arc<Assembly>> {
    if !op.operand_group(1).is_empty() {
        return Err(Stop::unsupported(
            "inline PTX that changes an operand in place",
        ));
    }
    let outputs = op.results().len();
    let inputs = op.operands().len();
    let mut code = op
        .attr("ptxCode")
        .and_then(|code| code.as_str())
        .unwrap_or_default()
        .to_owned();
    for register in 0..outputs + inputs {
        let name = register
            .checked_sub(outputs)
            .map_or(format!("{{$w{register}}}"), |input| {
                format!("{{$r{input}}}")
            });
        code = code.replace(&name, &format!("${register}"));
    }
    if !op.operand_group(2).is_empty() {
        code = format!("@${} {code}", outputs + inputs - 1);
    }
    Assembly::new(&code, &("=r,".repeat(outputs) + &"r,".repeat(inputs)))
}

fn run(cx: &mut OpContext<'_>) -> Step {
    let assembly = cx.cached(assemble)?;
    let inputs = cx.take_all()?;
    assembly.run(cx, &inputs, |cx, registers| {
        let types = cx.op().results().map(|result| result.ty());
        Flow::results(ptx::as_types(cx, &registers, types)?)
    })
}
