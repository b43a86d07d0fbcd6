//! Calls whose types differ from the callee's. LangRef makes a significant mismatch undefined and
//! leaves the rest to the target, so what x86-64 passes in the same register is accepted, with a
//! warning.

use std::ops::Range;

use mliri_ir::{Op, Type, TypeKind};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Fill, Value, Values};
use mliri_machine::{Flow, OpContext};
use mliri_semantics::Number;

use super::contract::convention;

/// The operands of a call that are arguments.
pub(super) fn argument_range(call: Op<'_>) -> Range<usize> {
    let operands = call.operand_group(0);
    (operands.start + usize::from(!call.has_attr("callee"))).min(operands.end)..operands.end
}

/// The parameters and the result of a function, and whether it is variadic.
fn declared(function: Op<'_>) -> Option<(&[Type], Option<&Type>, bool)> {
    match function.attr("function_type")?.as_type()?.kind() {
        TypeKind::LlvmFunction {
            parameters,
            result,
            variadic,
        } => Some((parameters, result.as_ref(), *variadic)),
        TypeKind::Function { inputs, results } => Some((inputs, results.first(), false)),
        _ => None,
    }
}

/// Of a function or a call.
pub(super) fn parameter_types(op: Op<'_>) -> Vec<&Type> {
    match declared(op) {
        Some((parameters, ..)) => parameters.iter().collect(),
        None => argument_range(op)
            .map(|index| op.operand(index).ty())
            .collect(),
    }
}

/// Of a function or a call.
pub(super) fn result_type(op: Op<'_>) -> Option<&Type> {
    declared(op).map_or_else(
        || op.results().next().map(|result| result.ty()),
        |(_, result, _)| result,
    )
}

pub(super) fn is_variadic(function: Op<'_>) -> bool {
    declared(function).is_some_and(|(.., variadic)| variadic)
}

/// Whether the call passes what the function takes, and expects what it returns.
pub(super) fn is_same(call: Op<'_>, function: Op<'_>) -> bool {
    let Some((parameters, result, variadic)) = declared(function) else {
        return false;
    };
    let arguments = argument_range(call);
    (arguments.len() == parameters.len() || (variadic && arguments.len() > parameters.len()))
        && arguments
            .zip(parameters)
            .all(|(index, parameter)| call.operand(index).ty() == parameter)
        && call.results().next().map(|value| value.ty()) == result
        && convention(call) == convention(function)
}

fn is_register(ty: &Type) -> bool {
    ty.is_pointer() || matches!(ty.kind(), TypeKind::Integer { width: ..=64, .. })
}

/// Whether two types differ at most in the names of structs.
fn is_alike(a: &Type, b: &Type) -> bool {
    match (a.kind(), b.kind()) {
        _ if a == b => true,
        (TypeKind::Struct(_), TypeKind::Struct(_)) => a.fields() == b.fields(),
        _ => false,
    }
}

fn is_convertible(from: &Type, to: &Type) -> bool {
    is_alike(from, to) || (is_register(from) && is_register(to))
}

/// What a register that holds the value reads as at another type. Bits that were not written are
/// undef.
fn convert(cx: &mut OpContext<'_>, value: Value, to: &Type) -> Value {
    let width = to.bit_width().unwrap_or(64);
    let number = match value {
        Value::Pointer(pointer) if !to.is_pointer() => Number::from_word(64, pointer.to_bits()),
        Value::Number(number) if to.is_pointer() || number.width() != width => number,
        same => return same,
    };
    let number = match width.checked_sub(number.width()) {
        Some(missing @ 1..) => number.concat(&Number::undef(missing)),
        _ => number.extract(0, width),
    };
    match number.word().filter(|_| to.is_pointer()) {
        Some(word) => cx.memory.pointer_from_bits(word).into(),
        None => number.into(),
    }
}

struct ResultIsUsed(bool);

fn result_is_used(call: Op<'_>) -> bool {
    let blocks = call
        .block()
        .into_iter()
        .flat_map(|block| block.region().blocks());
    blocks.flat_map(|block| block.ops()).any(|op| {
        op.operand_ids()
            .iter()
            .any(|id| call.result_ids().contains(id))
    })
}

/// libstdc++ fills the frame of `std::noop_coroutine()` with an empty `void ()` of the C
/// convention, and LLVM calls what a frame holds as a `fastcc void (ptr)`. The program has no part
/// in that.
fn is_noop_coroutine(function: Op<'_>) -> bool {
    let name = function.symbol_name().unwrap_or_default();
    name.starts_with("_ZNSt") && name.ends_with("7__frame22__dummy_resume_destroyEv")
}

/// Makes the running call fit a function for which [`is_same`] does not hold, or reports that it
/// cannot.
pub(super) fn reconcile(
    cx: &mut OpContext<'_>,
    function: Op<'_>,
    arguments: &mut Values,
) -> Result<()> {
    let call = cx.op();
    let name = function.symbol_name().unwrap_or_default();
    if function.name() == "func.func" {
        return mliri_kit::conversion::cross_conventions(
            cx,
            function,
            &parameter_types(call),
            arguments,
        );
    }
    if is_noop_coroutine(function) && result_type(call).is_none() {
        arguments.clear();
        return Ok(());
    }
    let Some((parameters, returned, variadic)) = declared(function) else {
        return Ok(());
    };
    let mismatch = |text: String| {
        Stop::ub(Ub::CallMismatch, text)
            .with_note(function.id(), format!("`{name}` is declared here"))
    };
    let used = convention(call);
    let declared = convention(function);
    if used != declared {
        return Err(mismatch(format!(
            "the call uses the convention `{used}`, but `{name}` has `{declared}`"
        )));
    }
    let count = |given| {
        mismatch(format!(
            "the call passes {given} arguments, but `{name}` takes {}",
            parameters.len()
        ))
    };
    if arguments.len() < parameters.len() {
        return Err(count(arguments.len()));
    }
    if arguments.len() > parameters.len() && !variadic {
        cx.warn(count(arguments.len()))?;
        arguments.truncate(parameters.len());
    }
    for (index, (given, taken)) in parameter_types(call)
        .into_iter()
        .zip(parameters)
        .enumerate()
    {
        if !is_alike(given, taken) {
            let stop = mismatch(format!(
                "argument {} has the type {given}, but `{name}` takes {taken}",
                index + 1
            ));
            if is_convertible(given, taken) {
                cx.warn(stop)
            } else {
                Err(stop)
            }?;
            arguments[index] = convert(cx, arguments[index].clone(), taken);
        }
    }
    match (result_type(call), returned) {
        (Some(expected), Some(returned)) if is_alike(expected, returned) => {}
        (Some(expected), Some(returned)) => {
            let stop = mismatch(format!(
                "the call expects {expected}, but `{name}` returns {returned}"
            ));
            if is_convertible(returned, expected) {
                cx.warn(stop)
            } else {
                Err(stop)
            }?;
            cx.then(|cx, results| {
                Flow::results(
                    results
                        .into_iter()
                        .map(|value| convert(cx, value, cx.result_type(0))),
                )
            });
        }
        // C calls a function that has no prototype as if it returned `int`.
        (Some(expected), None) => {
            if cx.cached(|call| Ok(ResultIsUsed(result_is_used(call))))?.0 {
                return Err(mismatch(format!(
                    "the call expects {expected}, but `{name}` returns nothing"
                )));
            }
            cx.then(|cx, _| {
                Flow::result(Value::filled(cx.result_type(0), Fill::Undef, cx.layout())?)
            });
        }
        (None, _) => cx.then(|_, _| Flow::done()),
    }
    Ok(())
}
