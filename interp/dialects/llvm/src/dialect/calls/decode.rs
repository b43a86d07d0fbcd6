//! Calls, returns and indirect branches on the block tier.

use mliri_ir::{DataLayout, Op, Type, Value};
use mliri_machine::code::{Callable, Decoder};
use mliri_machine::instruction::{Callee, Expectation, Form, Slot};
use mliri_machine::program::Program;
use mliri_machine::registry::Ops;

use super::contract::{convention, is_noreturn};
use super::function::{Function, copy_of};
use super::indirect::Targets;
use super::promises::{ValuePromises, check_call_result, site_needs_general_call};
use super::signature::{argument_range, parameter_types};

pub(super) fn register(ops: &mut Ops) {
    ops.def("llvm.func").callable(callable);
    ops.def("llvm.call").decode(call);
    ops.def("llvm.invoke")
        .decode(|d, op| call(d, op).and_then(|()| d.branch_to(op, 0)));
    ops.def("llvm.return").decode(|d, op| {
        let function = op
            .parent()
            .filter(|&function| function.name() == "llvm.func" && !is_noreturn(function))?;
        for result in op.operands() {
            checks(d, result, &ValuePromises::of_result(function))?
                .for_each(|(slot, expectation)| d.expect(slot, expectation));
        }
        d.ret(op)
    });
    ops.def("llvm.intr.assume").decode(|d, op| {
        let condition = d
            .slot(op.operand(0))
            .filter(|_| op.operand_ids().len() == 1)?;
        d.expect(
            condition,
            Expectation {
                low: 1,
                span: 0,
                ..Expectation::NUMBER
            },
        );
        Some(())
    });
    ops.def("llvm.indirectbr").decode(|d, op| {
        let address = d.slot(op.operand(0))?;
        let labels = d.successor_labels(op)?;
        let targets = Targets::of(op, d.program)
            .ok()?
            .0
            .into_iter()
            .map(|(at, successor)| (at, labels[successor]));
        d.switch(
            address,
            Expectation::POINTER.undef_mask,
            targets.collect(),
            None,
        );
        Some(())
    });
}

/// For each slot of a value, a test under which it keeps the promises. Empty if there are none.
fn expectations(
    promises: &ValuePromises,
    ty: &Type,
    layout: &DataLayout,
) -> Option<Vec<Expectation>> {
    if *promises == ValuePromises::default() {
        return Some(Vec::new());
    }
    let (low, end) = match &promises.range {
        Some((low, end)) => (low.to_u64()?, end.to_u64().filter(|_| low != end)?),
        None => (
            u64::from(promises.nonnull || promises.dereferenceable > 0),
            0,
        ),
    };
    let with_promises = |defined| Expectation {
        low,
        span: end.wrapping_sub(low).wrapping_sub(1),
        misaligned: promises.align.saturating_sub(1),
        dereferenceable: promises
            .dereferenceable
            .max(promises.dereferenceable_or_null),
        ..defined
    };
    let is_of_each_slot = |form: &Form| {
        promises.nofpclass.is_none() && (*form != Form::Wide || promises.range.is_none())
    };
    let defined = Form::of(ty, layout)
        .filter(is_of_each_slot)?
        .expectations()?;
    Some(defined.into_iter().map(with_promises).collect())
}

fn checks<'p>(
    d: &mut Decoder<'p>,
    value: Value<'p>,
    promises: &ValuePromises,
) -> Option<impl Iterator<Item = (Slot, Expectation)> + use<>> {
    Some(
        d.slots(value)?
            .zip(expectations(promises, value.ty(), d.program.layout())?),
    )
}

fn callable(op: Op<'_>, program: &Program) -> Option<Callable> {
    let function = Function::of(op, program)
        .ok()
        .filter(|function| function.is_plain())?;
    let layout = program.layout();
    let promised = |index, ty: &Type| {
        expectations(&ValuePromises::of_parameter(op, index, layout), ty, layout)
    };
    let mut first = 0;
    let mut copies = Vec::new();
    for (ty, parameter) in parameter_types(op)
        .into_iter()
        .zip(&function.contract.parameters)
    {
        if let Some(byval) = &parameter.byval {
            let (size, request) = copy_of(byval, layout).ok()?;
            copies.push((first.try_into().ok()?, size, request));
        }
        first += Form::of(ty, layout)?.slots();
    }
    Some(Callable {
        is_doubtful: function.is_doubtful(),
        copies,
        ..Callable::new(op, convention(op), program, promised)?
    })
}

/// A promise that the callee makes too is checked there.
fn call<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let function = op.resolve_attr("callee");
    let layout = d.program.layout();
    let callee = match op.has_attr("callee") {
        true => d.callee(function?)?,
        false => Callee::Pointer(d.slot(op.operands().next()?)?),
    };
    if site_needs_general_call(op, function) {
        return None;
    }
    for (index, operand) in argument_range(op).enumerate() {
        let promises = ValuePromises::of_parameter(op, index, layout);
        if function
            .is_none_or(|function| ValuePromises::of_parameter(function, index, layout) != promises)
        {
            checks(d, op.operand(operand), &promises)?
                .for_each(|(slot, expectation)| d.expect(slot, expectation));
        }
    }
    d.call(op, callee, convention(op), argument_range(op))?;
    let promises = ValuePromises::of_result(op);
    for result in op
        .results()
        .filter(|_| function.is_none_or(|function| ValuePromises::of_result(function) != promises))
    {
        checks(d, result, &promises)?
            .for_each(|(slot, expectation)| d.expect_or(slot, expectation, check_call_result));
    }
    Some(())
}
