//! The callee's side of a call: entering an `llvm.func`, and returning from it.

use mliri_ir::Op;
use mliri_machine::plan::OpView;
use mliri_machine::program::{Program, has_body};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Owned, Step};

use super::contract::{Contract, is_noreturn};
use super::doubts::Doubts;
use super::footprint::Footprint;
use super::promises::{ValuePromises, apply_to_arguments};
use super::prototype::Prototype;
use super::site::CallSite;
use super::varargs;
use crate::dialect::operands::enclosing_function;

/// What a function's attributes ask of each call, read once.
pub(super) struct Function {
    pub prototype: Prototype,
    pub parameter_promises: Vec<ValuePromises>,
    pub result_promises: ValuePromises,
    pub contract: Contract,
    doubts: Doubts,
    /// The parameter that is `returned`, unless the body shows that it is.
    unproved_returned: Option<usize>,
}

/// Whether each `llvm.return` of the function has the parameter at `index` for its operand.
fn always_returns(function: Op<'_>, index: usize) -> bool {
    let Some(entry) = function.regions().next().and_then(|body| body.entry()) else {
        return true;
    };
    let parameter = entry.argument_ids().get(index);
    let terminators = entry
        .region()
        .blocks()
        .filter_map(|block| block.terminator());
    terminators
        .filter(|terminator| terminator.name() == "llvm.return")
        .all(|exit| exit.operand_ids().first() == parameter)
}

impl Function {
    pub fn of<'p>(op: Op<'_>, program: &'p Program) -> Result<&'p Self> {
        program.cached(op, || {
            let prototype = Prototype::of_function(op).unwrap_or_default();
            let contract = Contract::of(op);
            Self {
                parameter_promises: ValuePromises::of_parameters(op, &prototype, program.layout()),
                result_promises: ValuePromises::of_result(op, &prototype),
                doubts: Doubts::of(&contract, op, || Footprint::of(op, program)),
                unproved_returned: contract.returned().filter(|&it| !always_returns(op, it)),
                prototype,
                contract,
            }
        })
    }

    /// Whether the promises that span a call need a watcher.
    pub fn is_doubtful(&self) -> bool {
        !self.doubts.is_empty()
    }

    /// Whether a call takes no more than passing or copying the arguments and checking promises.
    pub fn is_plain(&self) -> bool {
        self.unproved_returned.is_none() && !self.prototype.is_variadic && !self.contract.noreturn
    }
}

/// Checks, once the running call returns, that its result is this argument.
pub(super) fn expect_returned(cx: &mut OpContext<'_>, argument: &Value) {
    if !argument.is_defined() {
        return;
    }
    let argument = argument.clone();
    cx.then(move |_, results| {
        let differs = |result: &Value| match (result, &argument) {
            _ if !result.is_defined() => false,
            (Value::Pointer(actual), Value::Pointer(given)) => actual.address() != given.address(),
            (Value::Number(actual), Value::Number(given)) => actual != given,
            _ => false,
        };
        if results.iter().any(differs) {
            let message = "the result of the call is not its `returned` argument";
            return Err(Stop::ub(Ub::Attribute, message));
        }
        Ok(Flow::Next(results))
    });
}

/// Enters an `llvm.func`. There is no `site` if another dialect or the runtime library calls it.
/// The new frame takes over `owned`.
pub(super) fn enter<'p>(
    cx: &mut OpContext<'p>,
    op: Op<'p>,
    mut arguments: Values,
    site: Option<&CallSite>,
    mut owned: Vec<Owned>,
) -> Step {
    let function = Function::of(op, cx.program())?;
    apply_to_arguments(cx, &function.parameter_promises, &mut arguments)
        .map_err(|stop| stop.with_note(op.id(), "the function is declared here"))?;
    if !has_body(op) {
        return cx.call_plainly(op, arguments, owned);
    }
    if let Some(returned) = function.unproved_returned.and_then(|it| arguments.get(it)) {
        expect_returned(cx, returned);
    }
    // The copies are made before the callee's promises begin to hold, and still count as its own
    // memory.
    let start = cx.memory.now();
    for (parameter, argument) in function.contract.parameters.iter().zip(&mut arguments) {
        if let Some(byval) = &parameter.byval {
            byval.pass(cx, argument, &mut owned)?;
        }
    }
    let fixed = function.prototype.parameters.len();
    if function.prototype.is_variadic {
        let area = varargs::lay_out(cx, &arguments, fixed, site)?;
        owned.push(Owned::Varargs(area));
    }
    let doubts = &function.doubts;
    doubts.watch(cx, op.id(), start, &mut arguments, &mut owned);
    // Besides the variadic arguments, this drops those that `main` or a constructor has no use for.
    arguments.truncate(fixed);
    cx.call_plainly(op, arguments, owned)
}

/// LangRef, `ret`: returns to the caller. The value must keep the function's return attributes.
pub(super) struct Return {
    pub promises: ValuePromises,
    pub is_forbidden: bool,
}

impl Return {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let function = enclosing_function(*op)?;
        let prototype = Prototype::of_function(function).unwrap_or_default();
        Ok(Self {
            promises: ValuePromises::of_result(function, &prototype),
            is_forbidden: is_noreturn(function),
        })
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if self.is_forbidden {
            return Err(Stop::ub(Ub::Attribute, "a `noreturn` function returns"));
        }
        let mut results = cx.consume_all()?;
        if let Some(result) = results.first_mut() {
            let what = || "the function's result".into();
            self.promises.apply(cx, result, what)?;
        }
        Ok(Flow::Return(results))
    }
}
