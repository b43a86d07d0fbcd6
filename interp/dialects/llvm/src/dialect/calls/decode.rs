//! Calls, returns and indirect branches on the block tier.

use mliri_ir::{DataLayout, Op, Type, Value};
use mliri_machine::code::{Callable, Decoder};
use mliri_machine::instruction::{Callee, Expectation, Form, Slot};
use mliri_machine::plan::OpView;
use mliri_machine::program::{Program, has_body};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, Result, decline_unless, require};
use mliri_machine::value::Values;
use mliri_machine::{Flow, OpContext, Step};

use super::abi::Abi;
use super::contract::Contract;
use super::function::{Function, Return};
use super::indirect::IndirectBranch;
use super::prototype::{Prototype, convention};
use super::site::{CallSite, Target};
use super::values::{Range, ValuePromises};
use super::varargs;
use crate::dialect::intrinsics::decode_named;

pub(super) fn register(ops: &mut Ops) {
    ops.def("llvm.func").callable(callable);
    ops.def("llvm.call").decode(call);
    ops.def("llvm.invoke").decode(|decoder, op| {
        call(decoder, op)?;
        decoder.branch_to(op, 0)
    });
    ops.def("llvm.return").decode(ret);
    ops.def("llvm.indirectbr").decode(indirect_branch);
}

/// For each slot of a value, a test under which it keeps the promises. Empty if there are none, and
/// `None` if no such test can be made.
fn expectations(
    promises: &ValuePromises,
    ty: &Type,
    layout: &DataLayout,
) -> Option<Vec<Expectation>> {
    if promises.is_empty() {
        return Some(Vec::new());
    }
    let form = Form::of(ty, layout)?;
    let spans_slots = form == Form::Wide && promises.range.is_some();
    if spans_slots
        || promises.nofpclass.is_some()
        || promises.writable
        || !promises.ranges.is_empty()
    {
        return None;
    }
    // The bits lie from `low` up to `end`, which wraps. So 0 for the end admits all above `low`.
    let (low, end) = match &promises.range {
        Some(Range { start, end }) if start == end => return None,
        Some(Range { start, end }) => (start.to_u64()?, end.to_u64()?),
        None if promises.nonnull || promises.dereferenceable > 0 => (1, 0),
        None => (0, 0),
    };
    let dereferenceable = promises
        .dereferenceable
        .max(promises.dereferenceable_or_null);
    let with_promises = |is_defined| Expectation {
        low,
        span: end.wrapping_sub(low).wrapping_sub(1),
        misaligned: promises
            .align
            .or(promises.pointee_align)
            .map_or(0, |align| align - 1),
        dereferenceable,
        ..is_defined
    };
    Some(
        form.expectations()?
            .into_iter()
            .map(with_promises)
            .collect(),
    )
}

/// As [`expectations`], with the slot that each tests.
pub(crate) fn checks<'p>(
    decoder: &mut Decoder<'p>,
    value: Value<'p>,
    promises: &ValuePromises,
) -> Attempt<impl Iterator<Item = (Slot, Expectation)> + use<>> {
    let slots = decoder.slots(value)?;
    Ok(slots.zip(expectations(promises, value.ty(), decoder.program.layout()).ok_or(Declined)?))
}

fn callable(op: Op<'_>, program: &Program) -> Option<Callable> {
    let function = Function::of(op, program).ok()?;
    let convention = qualified_convention(op, &function.abi, function.prototype.is_variadic);
    callable_as(op, function, &convention, program)
}

pub(super) fn callable_as(
    op: Op<'_>,
    function: &Function,
    convention: &str,
    program: &Program,
) -> Option<Callable> {
    if !function.is_plain() {
        return None;
    }
    let layout = program.layout();
    let mut copies = Vec::new();
    let mut first_slot = 0;
    let types = function.prototype.parameters.iter();
    for (ty, parameter) in types.zip(&function.contract.parameters) {
        if let Some(byval) = &parameter.byval {
            require(!function.prototype.is_variadic)?;
            let (size, request) = byval.copy(layout).ok()?;
            copies.push((first_slot.try_into().ok()?, size, request));
        }
        first_slot += Form::of(ty, layout)?.slots();
    }
    let promised = |index: usize, ty: &Type| match function.parameter_promises.get(index) {
        Some(promises) => expectations(promises, ty, layout),
        None => Some(Vec::new()),
    };
    Some(Callable {
        copies,
        ..Callable::new(op, convention, program, promised)?
    })
}

/// Declines a call that adds more than [`ValuePromises`] to what its callee declares. A promise
/// that the callee makes too is checked there.
fn call<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let program = decoder.program;
    let view = OpView::new(op, program);
    let site = CallSite::prepare(view)?;
    let function = match site.target {
        Target::Symbol(_) => return Err(Declined),
        Target::Matching(function) => Some(program.module().op(function)),
        Target::Pointer(_) => None,
    };
    let declared = function.map(|it| Function::of(it, program)).transpose()?;
    let adds_contract = declared.is_none() && site.contract.exceeds(&Contract::default());
    let adds_promises = adds_contract || site.callees.is_some();
    let needs_watchers = site.tail.is_doubtful || site.claims.is_some();
    if adds_promises || needs_watchers || site.tail.is_mandatory || !site.flags.is_empty() {
        return Err(Declined);
    }
    let callee = match (function, site.target) {
        (Some(function), _) if !has_body(function) => {
            return call_library(decoder, op, &site, function);
        }
        // The instruction checks that the function has the call's types, convention and ABI.
        (_, Target::Pointer(pointer)) => Callee::Pointer(decoder.slot(view.value_of(pointer))?),
        (function, _) => decoder.callee(function.ok_or(Declined)?)?,
    };
    let fixed = declared.map_or(site.arguments.len(), |it| it.prototype.parameters.len());
    let arguments = site.arguments.iter().zip(&site.argument_promises);
    for (index, (argument, promises)) in arguments.enumerate() {
        let of_callee = declared.and_then(|function| function.parameter_promises.get(index));
        if of_callee != Some(promises) {
            expect_promises(decoder, view.value_of(argument), promises)?;
        }
    }
    let area = match declared {
        Some(function) if function.prototype.is_variadic => {
            Some(varargs::area_of(decoder, view, &site, fixed)?)
        }
        _ => None,
    };
    let abi = declared.map_or(&site.abi, |function| &function.abi);
    let convention = qualified_convention(op, abi, area.is_some());
    let (fixed_arguments, _) = site.arguments.split_at(fixed);
    decoder.call(op, callee, &convention, fixed_arguments.positions(), area)?;
    if declared.map(|function| &function.result_promises) != Some(&site.result_promises) {
        expect_result(decoder, op, &site.result_promises)?;
    }
    Ok(())
}

/// Tells a variadic function from one that has only its fixed parameters.
fn qualified_convention(op: Op<'_>, abi: &Abi, is_variadic: bool) -> String {
    let suffix = if is_variadic { " ..." } else { "" };
    format!("{}{suffix}", abi.qualify(convention(op)))
}

/// A call of an intrinsic, or of a function of the runtime library that has a plain case.
fn call_library<'p>(
    decoder: &mut Decoder<'p>,
    op: Op<'p>,
    site: &CallSite,
    function: Op<'p>,
) -> Attempt {
    let program = decoder.program;
    let view = OpView::new(op, program);
    let name = function.symbol_name().ok_or(Declined)?;
    let declared = Function::of(function, program)?;
    let is_supplied = program.extensions.functions.contains_key(name);
    decline_unless(declared.is_plain() && !is_supplied && op.name() == "llvm.call")?;
    for all_promises in [&site.argument_promises, &declared.parameter_promises] {
        for (argument, promises) in site.arguments.iter().zip(all_promises) {
            expect_promises(decoder, view.value_of(argument), promises)?;
        }
    }
    if name.starts_with("llvm.") {
        // Only what computes on numbers is sure to have no attribute that its instructions miss.
        let is_on_numbers = op.operands().all(|it| it.ty().lane().bit_width().is_some());
        decline_unless(is_on_numbers)?;
        decode_named(decoder, op, name)?;
    } else {
        let plain_case_of = program.registry().library().plain_cases.ok_or(Declined)?;
        let case = plain_case_of(name).ok_or(Declined)?;
        let Prototype {
            parameters, result, ..
        } = &site.prototype;
        decline_unless(*parameters == case.parameters && *result == case.result)?;
        decoder.call_quickly(op, site.arguments.positions(), case.run)?;
    }
    expect_result(decoder, op, &declared.result_promises)?;
    expect_result(decoder, op, &site.result_promises)
}

fn expect_promises<'p>(
    decoder: &mut Decoder<'p>,
    value: Value<'p>,
    promises: &ValuePromises,
) -> Attempt {
    for (slot, expectation) in checks(decoder, value, promises)? {
        decoder.expect(slot, expectation);
    }
    Ok(())
}

fn expect_result<'p>(decoder: &mut Decoder<'p>, op: Op<'p>, promises: &ValuePromises) -> Attempt {
    if let Some(result) = op.results().next() {
        for (slot, expectation) in checks(decoder, result, promises)? {
            decoder.expect_or(slot, expectation, check_result_in_frame);
        }
    }
    Ok(())
}

/// Applies the promises of the running call, and of a declared callee, to the result that is already
/// in its frame.
fn check_result_in_frame(cx: &mut OpContext<'_>) -> Step {
    let site = cx.prepared(CallSite::prepare)?;
    let results = cx.op().results().map(|result| cx.value(result));
    let mut results: Values = results.collect::<Result<_>>()?;
    if let Target::Matching(callee) = site.target
        && let callee = cx.program().module().op(callee)
        && !has_body(callee)
    {
        Function::of(callee, cx.program())?.check_results(cx, &mut results)?;
    }
    Ok(Flow::Next(site.check_results(cx, results)?))
}

fn ret<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let plan = Return::prepare(OpView::new(op, decoder.program))?;
    if plan.is_forbidden || op.parent().ok_or(Declined)?.name() != "llvm.func" {
        return Err(Declined);
    }
    for result in op.operands() {
        expect_promises(decoder, result, &plan.promises)?;
    }
    decoder.ret(op)
}

/// An `indirectbr` is a switch on the address, with no default.
fn indirect_branch<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let view = OpView::new(op, decoder.program);
    let plan = IndirectBranch::prepare(view)?;
    let address = decoder.slot(view.value_of(plan.address))?;
    let labels = decoder.successor_labels(op)?;
    let cases = plan.successors.into_iter();
    let cases = cases.map(|(target, successor)| (target, labels[successor]));
    decoder.switch(
        address,
        Expectation::POINTER.undef_mask,
        cases.collect(),
        None,
    );
    Ok(())
}
