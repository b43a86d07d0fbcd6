//! The `func` dialect. The verifier has matched each direct call with its callee's type.

use mliri_kit::control::{self, call, referenced};
use mliri_kit::conversion::cross_conventions;
use mliri_machine::code::Callable;
use mliri_machine::memory::{Kind, Request};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Stop, Ub};
use mliri_machine::{OpContext, Step};

const CONVENTION: &str = "func";

pub fn register(ops: &mut Ops) {
    ops.inert("func.func")
        .symbol(|_, _| Request::new(Kind::Code, 0, 16))
        .callable(|op, program| Callable::new(op, CONVENTION, program, |_, _| Some(Vec::new())));
    ops.add("func.call", call).decode(|d, op| {
        d.call(
            op,
            d.callee(op.resolve_attr("callee")?)?,
            CONVENTION,
            0..op.operand_ids().len(),
        )
    });
    ops.add("func.call_indirect", call_indirect);
    ops.constant("func.constant", |op, program| {
        Ok(program.address_of(referenced(op, "value")?)?.into())
    });
    control::define_return(ops, "func.return");
    ops.keep_no_operands_except(&[]);
}

fn call_indirect(cx: &mut OpContext<'_>) -> Step {
    let callee = cx.function_at(cx.operand(0)?.pointer()?)?;
    let declared = callee.attr("function_type").and_then(|ty| ty.as_type());
    let expected = cx.operand_type(0);
    if let Some(declared) =
        declared.filter(|&declared| callee.name() == "func.func" && declared != expected)
    {
        let stop = Stop::ub(
            Ub::CallMismatch,
            format!("a function of type {declared} is called as {expected}"),
        );
        return Err(stop.with_note(callee.id(), "the function is defined here"));
    }
    let mut arguments = cx.take_range(1..cx.op().operand_ids().len())?;
    if callee.name() == "llvm.func" {
        cx.let_escape(&arguments);
        let given: Vec<_> = cx
            .op()
            .operands()
            .skip(1)
            .map(|argument| argument.ty())
            .collect();
        cross_conventions(cx, callee, &given, &mut arguments)?;
    }
    cx.call(callee, arguments)
}
