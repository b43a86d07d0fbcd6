//! Calls, returns and indirect branches on the block tier.

use mliri_ir::{DataLayout, Op, Type, Value};
use mliri_machine::code::{Callable, Decoder};
use mliri_machine::instruction::{Callee, Expectation, Form, Slot};
use mliri_machine::plan::OpView;
use mliri_machine::program::Program;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, Result};
use mliri_machine::{Flow, OpContext, Step};

use super::contract::Contract;
use super::function::{Function, Return};
use super::indirect::IndirectBranch;
use super::prototype::convention;
use super::site::{CallSite, Target};
use super::values::{Range, ValuePromises};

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
    callable_as(op, function, &function.abi.qualify(convention(op)), program)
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
    let (callee, declared) = match site.target {
        Target::Symbol(_) => return Err(Declined),
        Target::Matching(function) => {
            let function = program.module().op(function);
            let callee = decoder.callee(function)?;
            (callee, Some(Function::of(function, program)?))
        }
        // The instruction checks that the function has the call's types, convention and ABI.
        Target::Pointer(pointer) => (Callee::Pointer(decoder.slot(view.value_of(pointer))?), None),
    };
    let adds_contract = declared.is_none() && site.contract.exceeds(&Contract::default());
    let adds_promises = adds_contract || site.callees.is_some();
    let needs_watchers = site.tail.is_doubtful || site.claims.is_some();
    if adds_promises || needs_watchers || site.tail.is_mandatory || !site.flags.is_empty() {
        return Err(Declined);
    }
    let arguments = site.arguments.iter().zip(&site.argument_promises);
    for (index, (argument, promises)) in arguments.enumerate() {
        let of_callee = declared.and_then(|function| function.parameter_promises.get(index));
        if of_callee != Some(promises) {
            for (slot, expectation) in checks(decoder, view.value_of(argument), promises)? {
                decoder.expect(slot, expectation);
            }
        }
    }
    let abi = declared.map_or(&site.abi, |function| &function.abi);
    decoder.call(
        op,
        callee,
        &abi.qualify(convention(op)),
        site.arguments.positions(),
    )?;
    let of_callee = declared.map(|function| &function.result_promises);
    if let Some(result) = op.results().next()
        && of_callee != Some(&site.result_promises)
    {
        for (slot, expectation) in checks(decoder, result, &site.result_promises)? {
            decoder.expect_or(slot, expectation, check_result_in_frame);
        }
    }
    Ok(())
}

/// Applies the running call's promises to the result that is already in its frame.
fn check_result_in_frame(cx: &mut OpContext<'_>) -> Step {
    let site = cx.prepared(CallSite::prepare)?;
    let results = cx.op().results().map(|result| cx.value(result));
    let results = results.collect::<Result<_>>()?;
    Ok(Flow::Next(site.check_results(cx, results)?))
}

fn ret<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let plan = Return::prepare(OpView::new(op, decoder.program))?;
    if plan.is_forbidden || op.parent().ok_or(Declined)?.name() != "llvm.func" {
        return Err(Declined);
    }
    for result in op.operands() {
        for (slot, expectation) in checks(decoder, result, &plan.promises)? {
            decoder.expect(slot, expectation);
        }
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
