//! Calls of functions that the program does not have.

use std::hash::BuildHasher;

use mliri_interp::{
    Action, BuiltIn, Fill, Kind, OpContext, Pointer, Program, Result, Signature, Stop, Ub, Value,
};
use mliri_ir::{Op, Type};
use rustc_hash::FxBuildHasher;

use super::answers::BUFFER_BYTES;
use super::callee::{Callee, Rights};
use super::log::{Event, Familiarity, Log};
use super::occurrence::{ANSWERED_POISON, Occurrence, Operand, with_log};
use super::signature_of_op;
use crate::refinement::convention::{Convention, Passing, Received};
use crate::refinement::input::Quirk;
use crate::refinement::leaves;
use crate::words::counted;

/// A call of a declared function, whose declaration in the running stage is `declaration`.
pub(super) fn of_declared<'p>(
    cx: &mut OpContext<'p>,
    callee: &Callee,
    declaration: Op<'p>,
    arguments: &[Value],
) -> Result<Vec<Value>> {
    let untyped = || Stop::unsupported(format!("a call of {}", callee.noun()));
    let actual = Program::signature(declaration).ok_or_else(untyped)?;
    call(cx, callee, &actual, arguments)
}

/// Whether the pointer is one to a buffer of the caller's, or one that an event has returned.
pub(super) fn is_foreign(cx: &OpContext<'_>, pointer: Pointer) -> bool {
    let known = cx.known_state::<Log>().zip(pointer.allocation());
    known.is_some_and(|(log, allocation)| log.objects.buffers.contains(&allocation))
}

/// A call through a foreign pointer, which is the first of the `operands`.
pub(super) fn through_pointer(cx: &mut OpContext<'_>, operands: &[Value]) -> Result<Vec<Value>> {
    if cx.op().has_attr("llvm.callees") {
        let message = "a pointer from outside, in a call that lists its `!callees`";
        return Err(Stop::unsupported(message));
    }
    let actual = signature_of_op(cx.op());
    let layout = cx.layout();
    let callees = &cx.state::<Log>().pointer_callees;
    let same = callees.iter().find(|callee| callee.signature == actual);
    let lowered = callees.iter().find(|callee| {
        Convention::of_callee(&callee.noun(), &callee.signature, &actual, layout).is_ok()
    });
    let unknown = || Stop::unsupported("a call through a pointer that no earlier stage has");
    let callee = same.or(lowered).ok_or_else(unknown)?.clone();
    call(cx, &callee, &actual, operands)
}

/// `actual` is the callee's signature in the running stage.
fn call(
    cx: &mut OpContext<'_>,
    callee: &Callee,
    actual: &Signature,
    arguments: &[Value],
) -> Result<Vec<Value>> {
    let convention = Convention::of_callee(&callee.noun(), &callee.signature, actual, cx.layout())?;
    let operands = operands_of_call(cx, callee, &convention, arguments)?;
    for operand in &operands {
        if let (Some(size), Received::Value(source)) = (operand.usage.copied, &operand.received) {
            cx.memory()
                .probe(source.pointer()?, size, 1, Action::Read)?;
        }
    }
    let returned = match &actual.results[..] {
        [packed] if convention.is_packed => packed.fields().unwrap_or_default(),
        all => all,
    };
    let passings = convention.results.iter().map(|result| &result.passing);
    let results: Vec<_> = (callee.signature.results.iter().zip(passings).zip(returned))
        .map(|((declared, passing), actual)| (declared, passing, actual))
        .collect();
    let mut values = with_log(cx, |cx, log| {
        let mut occurrence = Occurrence {
            cx,
            log,
            operands,
            elsewhere: callee.rights_elsewhere(),
        };
        match callee.effects.writes() || callee.never_returns {
            true => answer_call(&mut occurrence, callee, &results),
            false => answer_query(&mut occurrence, callee, &results),
        }
    })?;
    if let (Some(position), [result]) = (callee.returned, &mut values[..]) {
        *result = arguments.get(position).unwrap_or(result).clone();
    }
    Ok(match convention.is_packed {
        true => vec![Value::from_fields(values)],
        false => values,
    })
}

fn operands_of_call(
    cx: &OpContext<'_>,
    callee: &Callee,
    convention: &Convention,
    arguments: &[Value],
) -> Result<Vec<Operand>> {
    let mut rest = arguments;
    let mut received = convention.receive(&mut rest, cx.layout())?;
    let mut types = callee.signature.parameters.clone();
    // The arguments of a variadic function have their types from the call.
    let operands: Vec<_> = cx.op().operands().collect();
    let variadic = &operands[operands.len().saturating_sub(rest.len())..];
    types.extend(variadic.iter().map(|operand| operand.ty().clone()));
    received.extend(rest.iter().cloned().map(Received::Value));
    let operand = |(position, (received, declared))| Operand {
        received,
        declared,
        usage: callee.usage(position, cx.program()),
    };
    Ok(received
        .into_iter()
        .zip(types)
        .enumerate()
        .map(operand)
        .collect())
}

fn answer_call(
    occurrence: &mut Occurrence<'_, '_>,
    callee: &Callee,
    results: &[(&Type, &Passing, &Type)],
) -> Result<Vec<Value>> {
    let name = callee.noun();
    // The threads of a kernel make their calls in no fixed order.
    let least_familiarity = match occurrence.cx.is_on_grid() {
        true => Familiarity::Unordered,
        false => Familiarity::Opaque,
    };
    let title = match occurrence.operands.len() - callee.signature.parameters.len() {
        0 => format!("a call of {name}"),
        more => format!(
            "a call of {name} with {}",
            counted(more, "variadic argument")
        ),
    };
    let number = occurrence.record(Event {
        title: title.into(),
        familiarity: callee.familiarity.max(least_familiarity),
        has_answered: !results.is_empty() || occurrence.pointers().next().is_some(),
        op: occurrence.cx.op().id(),
    })?;
    let quirks = &occurrence.log.quirks;
    if callee.never_returns && occurrence.log.must_return {
        let message = format!("a `willreturn` function calls {name}, which does not return");
        return Err(Stop::ub(Ub::Attribute, message));
    }
    let may_be_endless = !callee.will_return && !occurrence.log.must_return;
    let is_endless = quirks.contains(&Quirk::EndlessCall(number)) && may_be_endless;
    if callee.never_returns || is_endless {
        return Err(Stop::trap(format!("{name} does not return")));
    }
    let mut pointer = None;
    if quirks.contains(&Quirk::FarReachingCallees) {
        let kept = occurrence
            .pointers()
            .filter(|(_, usage)| !usage.is_borrowed && usage.rights == Rights::ALL);
        let kept: Vec<_> = kept.map(|(pointer, _)| pointer).collect();
        let reachable = &mut occurrence.log.reachable;
        reachable.extend(
            kept.into_iter()
                .take(8usize.saturating_sub(reachable.len())),
        );
        if !callee.result.is_new_memory && callee.effects.other.reads {
            pointer = Some(reachable.last().copied().unwrap_or(Pointer::NULL));
        }
    }
    let question = FxBuildHasher.hash_one((&callee.name, number));
    let values = occurrence.answer(question, results, pointer, callee.result)?;
    free_doomed(occurrence);
    Ok(values)
}

fn free_doomed(occurrence: &mut Occurrence<'_, '_>) {
    let doomed = &occurrence.log.doomed;
    let is_doomed = |pointer: &Pointer| pointer.allocation().is_some_and(|id| doomed.contains(&id));
    let freeable = occurrence.pointers().filter(|(_, usage)| usage.may_free);
    let pointers: Vec<_> = freeable.map(|(it, _)| it).filter(is_doomed).collect();
    for pointer in pointers {
        // Where the memory refuses, no callee could have freed it either.
        _ = occurrence.cx.memory().free(pointer, Kind::Heap);
    }
}

/// A function that writes nothing is no event, since its calls may be merged, moved and dropped.
/// It answers alike whenever it sees the same.
fn answer_query(
    occurrence: &mut Occurrence<'_, '_>,
    callee: &Callee,
    results: &[(&Type, &Passing, &Type)],
) -> Result<Vec<Value>> {
    if callee.familiarity == Familiarity::Known {
        let name = callee.noun();
        return Err(Stop::unsupported(format!(
            "a call of {name}, of which the compiler may know more"
        )));
    }
    let Some(question) = occurrence.question(callee)? else {
        // The program after may ask with any value in place of the undefined one.
        let layout = occurrence.cx.layout();
        let poison = |&(.., actual): &(_, _, &Type)| {
            Value::filled(actual, Fill::Poison(ANSWERED_POISON), layout)
        };
        return results.iter().map(poison).collect();
    };
    let returns_pointer = results.iter().any(|(ty, ..)| leaves::is_pointer(ty));
    let memory = returns_pointer
        .then(|| memory_for(occurrence, question, callee.result.room))
        .transpose()?;
    occurrence.answer(question, results, memory, callee.result)
}

/// The memory that a function which writes nothing returns for a question. New memory for each
/// call would tell two calls apart.
fn memory_for(occurrence: &mut Occurrence<'_, '_>, question: u64, room: u64) -> Result<Pointer> {
    if let Some(&known) = occurrence.log.query_memory.get(&question) {
        return Ok(known);
    }
    let pointer = occurrence.cx.zeroed_buffer(room.max(BUFFER_BYTES))?;
    if let Some(allocation) = pointer.allocation() {
        occurrence.cx.memory().hand_over(allocation);
    }
    occurrence.log.query_memory.insert(question, pointer);
    Ok(pointer)
}
