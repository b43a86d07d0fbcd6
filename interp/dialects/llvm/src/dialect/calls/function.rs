//! The callee's side of a call: entering an `llvm.func`, and returning from it.

use mliri_ir::{DataLayout, Op, Type};
use mliri_machine::memory::{Kind, Request, layout_of};
use mliri_machine::program::{Program, has_body};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Owned, Step};

use super::contract::{Contract, described_parameters, is_noreturn};
use super::footprint::Footprint;
use super::promises::ValuePromises;
use super::watchers::Doubts;
use super::{signature, varargs};

/// What a function's attributes ask of each call, read once.
pub(super) struct Function {
    promises: Vec<ValuePromises>,
    pub contract: Contract,
    doubts: Doubts,
    /// The parameter that is `returned`, unless the body shows that it is.
    returned: Option<usize>,
    /// How many parameters come before the variadic ones.
    fixed: Option<usize>,
}

pub(super) fn parameter_promises(op: Op<'_>, layout: &DataLayout) -> Vec<ValuePromises> {
    (0..described_parameters(op))
        .map(|index| ValuePromises::of_parameter(op, index, layout))
        .collect()
}

pub(super) fn footprint(function: Op<'_>, program: &Program) -> Footprint {
    program
        .cached(function, || Footprint::of(function))
        .map_or_else(|_| Footprint::of(function), |known| *known)
}

fn always_returns(function: Op<'_>, index: usize) -> bool {
    let Some(entry) = function.regions().next().and_then(|body| body.entry()) else {
        return true;
    };
    let parameter = entry.argument_ids().get(index);
    let mut exits = entry
        .region()
        .blocks()
        .filter_map(|block| block.terminator());
    exits.all(|exit| exit.name() != "llvm.return" || exit.operand_ids().first() == parameter)
}

impl Function {
    pub fn of<'p>(op: Op<'_>, program: &'p Program) -> Result<&'p Self> {
        program.cached(op, || {
            let contract = Contract::of(op);
            let returned = contract
                .parameters
                .iter()
                .position(|parameter| parameter.returned);
            Self {
                promises: parameter_promises(op, program.layout()),
                doubts: Doubts::of(&contract, op, || footprint(op, program)),
                returned: returned.filter(|&index| !always_returns(op, index)),
                fixed: signature::is_variadic(op).then(|| signature::parameter_types(op).len()),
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
        self.returned.is_none() && self.fixed.is_none() && !self.contract.noreturn
    }
}

pub(super) fn apply_promises(
    cx: &mut OpContext<'_>,
    promises: &[ValuePromises],
    arguments: &mut [Value],
) -> Result<()> {
    for (index, (promises, argument)) in promises.iter().zip(arguments).enumerate() {
        promises.apply(cx, argument, || format!("argument {}", index + 1))?;
    }
    Ok(())
}

/// How many bytes of a `byval` argument are copied, and where to.
pub(super) fn copy_of(
    (ty, align): &(Type, Option<u64>),
    layout: &DataLayout,
) -> Result<(u64, Request)> {
    let layout = layout_of(ty, layout)?;
    Ok((
        layout.size,
        Request::new(
            Kind::Stack,
            layout.stride,
            align.unwrap_or(layout.align.max(8)),
        ),
    ))
}

/// Replaces a `byval` argument by a pointer to a copy that lasts as long as the call.
pub(super) fn pass_by_value(
    cx: &mut OpContext<'_>,
    argument: &mut Value,
    byval: &(Type, Option<u64>),
    owned: &mut Vec<Owned>,
) -> Result<()> {
    let source = argument.pointer()?;
    let (size, request) = copy_of(byval, cx.layout())?;
    let copy = cx.memory.allocate(request)?;
    owned.extend(copy.allocation().map(Owned::Allocation));
    cx.memory.copy(copy, source, size)?;
    *argument = copy.into();
    Ok(())
}

/// Checks that the call's result is this argument.
pub(super) fn expect_returned(cx: &mut OpContext<'_>, argument: Option<&Value>) {
    let Some(argument) = argument.filter(|argument| argument.is_defined()).cloned() else {
        return;
    };
    cx.then(move |_, results| {
        let differs = |result: &Value| match (result, &argument) {
            (Value::Pointer(actual), Value::Pointer(given)) => actual.address() != given.address(),
            (Value::Number(actual), Value::Number(given)) => actual != given,
            _ => false,
        };
        if results
            .iter()
            .any(|result| result.is_defined() && differs(result))
        {
            return Err(Stop::ub(
                Ub::Attribute,
                "the result of the call is not its `returned` argument",
            ));
        }
        Ok(Flow::Next(results))
    });
}

/// `call` is the op that passes the arguments, unless the runtime library does. The new frame takes
/// over `owned`.
pub(super) fn enter<'p>(
    cx: &mut OpContext<'p>,
    op: Op<'p>,
    mut arguments: Values,
    call: Option<Op<'p>>,
    mut owned: Vec<Owned>,
) -> Step {
    let function = Function::of(op, cx.program())?;
    let declared = |stop: Stop| stop.with_note(op.id(), "the function is declared here");
    apply_promises(cx, &function.promises, &mut arguments).map_err(declared)?;
    if !has_body(op) {
        return cx.call_plainly(op, arguments, owned);
    }
    expect_returned(cx, function.returned.and_then(|index| arguments.get(index)));
    // The copies are made before the callee's promises begin to hold, and still count as its own
    // memory.
    let start = cx.memory.now();
    for (parameter, argument) in function.contract.parameters.iter().zip(&mut arguments) {
        if let Some(byval) = &parameter.byval {
            pass_by_value(cx, argument, byval, &mut owned)?;
        }
    }
    if let Some(fixed) = function.fixed {
        owned.push(Owned::Varargs(varargs::lay_out(
            cx, &arguments, fixed, call,
        )?));
    }
    function
        .doubts
        .watch(cx, op.id(), start, &mut arguments, &mut owned);
    if call.is_none() || function.fixed.is_some() {
        // Constructors and `main` may leave out parameters that they have no use for.
        arguments.truncate(
            op.region(0)
                .entry()
                .map_or(0, |entry| entry.argument_ids().len()),
        );
    }
    cx.call_plainly(op, arguments, owned)
}

struct Exit {
    promises: ValuePromises,
    noreturn: bool,
}

pub(super) fn leave(cx: &mut OpContext<'_>) -> Step {
    let function = cx.function();
    let exit = cx.cached(|_| {
        Ok(Exit {
            promises: ValuePromises::of_result(function),
            noreturn: is_noreturn(function),
        })
    })?;
    if exit.noreturn {
        return Err(Stop::ub(Ub::Attribute, "a `noreturn` function returns"));
    }
    let mut results = cx.take_all()?;
    if let Some(result) = results.first_mut() {
        exit.promises
            .apply(cx, result, || "the function's result".into())?;
    }
    Ok(Flow::Return(results))
}
