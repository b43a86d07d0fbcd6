//! The `func` dialect. The verifier has matched each direct call with its callee's type.

use mliri_ir::{Attr, Op, Type};
use mliri_kit::control::{self, call, referenced};
use mliri_kit::conversion::cross_conventions;
use mliri_machine::code::{Callable, Decoder};
use mliri_machine::memory::{Kind, Request};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, Result, Stop, Ub};
use mliri_machine::{Flow, OpContext, Step};

const CONVENTION: &str = "func";

pub fn register(ops: &mut Ops) {
    ops.inert("func.func")
        .symbol(|_, _| Request::new(Kind::Code, 0, 16))
        .callable(|op, program| Callable::new(op, CONVENTION, program, |_, _| Some(Vec::new())));
    ops.add("func.call", call).decode(decode_call);
    ops.define(
        "func.call_indirect",
        IndirectCall::prepare,
        IndirectCall::run,
    );
    ops.constant("func.constant", |op, program| {
        Ok(program.address_of(referenced(op, "value")?)?.into())
    });
    control::define_return(ops, "func.return");
    ops.keep_no_operands_except(&[]);
}

fn decode_call<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let callee = decoder.callee(op.resolve_attr("callee").ok_or(Declined)?)?;
    let arguments = OpView::new(op, decoder.program).all_operands();
    decoder.call(op, callee, CONVENTION, arguments.positions(), None)
}

/// The type of a `func.func`. Functions of other dialects have none.
struct DeclaredType(Option<Type>);

impl DeclaredType {
    fn of(function: Op<'_>) -> Self {
        let ty = function.attr("function_type").and_then(Attr::as_type);
        Self(ty.filter(|_| function.name() == "func.func").cloned())
    }
}

/// Calls the function at an address. A `func.func` must have the type that the call gives it.
struct IndirectCall {
    callee: Operand,
    arguments: Operands,
}

impl IndirectCall {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            callee: op.named("callee")?,
            arguments: op.variadic("arguments")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let pointer = cx.read(self.callee)?.pointer()?;
        if cx.is_foreign(pointer) {
            let arguments = cx.consume_each(self.arguments)?;
            return cx.call_foreign(pointer, arguments).map(Flow::Next);
        }
        let callee = cx.function_at(pointer)?;
        let expected = cx.type_of(self.callee);
        let DeclaredType(declared) = cx.program().cached(callee, || DeclaredType::of(callee))?;
        if let Some(declared) = declared
            && declared != expected
        {
            let message = format!("a function of type {declared} is called as {expected}");
            let stop = Stop::ub(Ub::CallMismatch, message);
            return Err(stop.with_note(callee.id(), "the function is defined here"));
        }
        let mut arguments = cx.consume_each(self.arguments)?;
        if callee.name() == "llvm.func" {
            cx.let_escape(&arguments);
            let given: Vec<_> = self
                .arguments
                .iter()
                .map(|argument| cx.type_of(argument))
                .collect();
            cross_conventions(cx, callee, &given, &mut arguments)?;
        }
        cx.call(callee, arguments)
    }
}
