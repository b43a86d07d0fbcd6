//! Functions, calls and returns.

use mliri_ir::Op;

use crate::dialects::common::control;
use crate::machine::{Machine, Step};
use crate::memory::{Kind, Request};
use crate::registry::Ops;
use crate::stop::{Result, Stop};
use crate::value::Values;

pub(super) fn register(ops: &mut Ops) {
    ops.inert("llvm.func").symbol(|_, _| Request::new(Kind::Code, 0, 16));
    ops.add("llvm.call", call);
    control::define_return(ops, "llvm.return");
}

/// The function that an `llvm.call` or `llvm.invoke` reaches, and its arguments.
fn callee_and_arguments<'p>(m: &mut Machine<'p>) -> Result<(Op<'p>, Values)> {
    let (op, mut operands) = (m.op(), m.op().operand_group(0));
    let callee = match op.has_attr("callee") {
        true => op.resolve_attr("callee").ok_or_else(|| Stop::invalid("the callee is not defined"))?,
        false => m.function_at(m.operand(operands.next().unwrap_or(0))?.pointer()?)?,
    };
    Ok((callee, m.take_range(operands)?))
}

fn call(m: &mut Machine<'_>) -> Step {
    let (callee, arguments) = callee_and_arguments(m)?;
    m.call(callee, arguments)
}
