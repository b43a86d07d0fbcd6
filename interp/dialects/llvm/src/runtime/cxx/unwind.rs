//! Exceptions, after LangRef's "Exception Handling in LLVM" and the two phases of the Itanium ABI:
//! nothing is unwound unless some frame catches.

use mliri_ir::{Op, TypeKind};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, ResumePoint, Step};
use smallvec::smallvec;

use crate::dialect::calls::is_nounwind;
use crate::dialect::intrinsics::with_op;
use crate::runtime::cxx::exceptions;

/// These personalities read clauses as C++ does. C and Rust use only a part of that.
const PERSONALITIES: [&str; 3] = [
    "__gxx_personality_v0",
    "__gcc_personality_v0",
    "rust_eh_personality",
];
/// The selectors of a landing pad that only cleans up, and of a `filter` that is violated.
const CLEANUP: i64 = 0;
const FILTER: i64 = -1;
/// The successor of an `llvm.invoke` that starts with its landing pad.
const UNWIND_SUCCESSOR: usize = 1;

/// What the next `landingpad` gives.
#[derive(Clone, Copy, Default)]
struct Landing {
    exception: Pointer,
    selector: i64,
}

/// The addresses of the type infos that have a selector, which counts from 1.
#[derive(Clone, Default)]
struct Selectors(Vec<u64>);

pub fn register(ops: &mut Ops) {
    ops.define("llvm.landingpad", selector_width, landing_pad)
        .partial("personalities other than those of C, C++ and Rust on Linux");
    ops.define_on("llvm.resume", ["value"], resume);
    with_op("llvm.eh.typeid.for", "p -> i").define_on(ops, type_id);
}

/// A landing pad must give a pointer and an integer, as the personalities that we know do.
fn selector_width(pad: OpView<'_>) -> Result<u32> {
    let ty = pad.result_type()?;
    let width = match ty.fields() {
        Some([exception, selector]) if exception.is_pointer() => selector.bit_width(),
        _ => None,
    };
    width.ok_or_else(|| Stop::unsupported(format!("a landing pad of the type {ty}")))
}

/// LangRef, `landingpad`: the exception, and the selector of the clause that it matched.
fn landing_pad(&selector_width: &u32, cx: &mut OpContext<'_>) -> Step {
    let landing: Landing = *cx.thread_state();
    let selector = Value::int(selector_width, landing.selector);
    Flow::result(Value::from_fields(vec![landing.exception.into(), selector]))
}

/// LangRef, `resume`: goes on unwinding with the exception that a landing pad interrupted.
fn resume([landed]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let Ok(&[Value::Pointer(exception), ..]) = cx.read(landed)?.fields() else {
        let ty = cx.type_of(landed);
        return Err(Stop::unsupported(format!("an exception of the type {ty}")));
    };
    exceptions::require_in_flight(cx, exception.defined("the exception")?)?;
    match unwind(cx, exception)? {
        Some(to_landing_pad) => Ok(to_landing_pad),
        None => exceptions::terminate_with(cx, exception),
    }
}

/// `llvm.eh.typeid.for`: the selector that a landing pad gives for a clause with this type info.
fn type_id([type_info]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let type_info = cx.read(type_info)?.pointer()?.defined("the type info")?;
    let width = cx.result_type(0).bit_width().unwrap_or(32);
    Flow::result(Value::int(width, selector(cx, type_info)))
}

fn selector(cx: &mut OpContext<'_>, type_info: Pointer) -> i64 {
    let Selectors(known) = cx.state();
    let position = known
        .iter()
        .position(|&known| known == type_info.address())
        .unwrap_or_else(|| {
            known.push(type_info.address());
            known.len() - 1
        });
    position as i64 + 1
}

/// Throws from the running op. `None` if nothing would catch the exception.
pub fn raise(cx: &mut OpContext<'_>, exception: Pointer) -> Result<Option<Flow>> {
    let is_caught = |cx: &mut OpContext<'_>, op: Op<'_>, point| {
        Ok(select(cx, op, point, exception)?.filter(|&selector| selector != CLEANUP))
    };
    if find_in_frames(cx, is_caught)?.is_some() {
        unwind(cx, exception)
    } else {
        Ok(None)
    }
}

/// Goes to the nearest landing pad that has something to do.
fn unwind(cx: &mut OpContext<'_>, exception: Pointer) -> Result<Option<Flow>> {
    find_in_frames(cx, |cx, op, point| {
        require_may_unwind(op, "call")?;
        let Some(selector) = select(cx, op, point, exception)? else {
            require_may_unwind(op.module().op(point.function()), "function")?;
            return Ok(None);
        };
        *cx.thread_state() = Landing {
            exception,
            selector,
        };
        let to_landing_pad = Flow::Branch {
            successor: UNWIND_SUCCESSOR,
            results: smallvec![],
        };
        Ok(cx.unwind_to(point).then_some(to_landing_pad))
    })
}

/// LangRef, `nounwind`: it is undefined for an exception to leave such a call or function.
fn require_may_unwind(op: Op<'_>, noun: &str) -> Result<()> {
    if is_nounwind(op) {
        let stop = Stop::ub(
            Ub::Attribute,
            format!("an exception leaves a `nounwind` {noun}"),
        );
        return Err(stop.with_note(op.id(), "it is `nounwind` here"));
    }
    Ok(())
}

/// Visits the op that is under way in each frame, innermost first, at a cost in proportion to how
/// far it gets.
fn find_in_frames<'p, T>(
    cx: &mut OpContext<'p>,
    mut visit: impl FnMut(&mut OpContext<'p>, Op<'p>, ResumePoint) -> Result<Option<T>>,
) -> Result<Option<T>> {
    let mut visited = 0;
    loop {
        let batch: Vec<_> = cx
            .resume_points()
            .skip(visited)
            .take(visited.max(4))
            .collect();
        if batch.is_empty() {
            return Ok(None);
        }
        visited += batch.len();
        for (op, point) in batch {
            if let Some(found) = visit(cx, op, point)? {
                return Ok(Some(found));
            }
        }
    }
}

/// The selector with which the exception lands at `op`, if it does.
fn select(
    cx: &mut OpContext<'_>,
    op: Op<'_>,
    point: ResumePoint,
    exception: Pointer,
) -> Result<Option<i64>> {
    if op.name() != "llvm.invoke" {
        return Ok(None);
    }
    let Some(pad) = op.successor(UNWIND_SUCCESSOR).ops().next() else {
        return Ok(None);
    };
    let function = op.module().op(point.function());
    let personality = function
        .resolve_attr("personality")
        .and_then(Op::symbol_name);
    if let Some(name) = personality.filter(|name| !PERSONALITIES.contains(name)) {
        return Err(Stop::unsupported(format!("the personality `{name}`")).at(pad.id()));
    }
    for clause in pad.operands() {
        let unreadable =
            || Stop::unsupported("a clause that is not a list of symbols").at(pad.id());
        let type_infos = type_infos(cx, clause).ok_or_else(unreadable)?;
        let mut catcher = None;
        for type_info in type_infos {
            if catcher.is_none() && exceptions::catches(cx, type_info, exception)? {
                catcher = Some(type_info);
            }
        }
        // A `catch` takes what matches it, and a `filter` what matches nothing in it.
        let is_catch = clause.ty().is_pointer();
        match catcher {
            Some(type_info) if is_catch => return Ok(Some(selector(cx, type_info))),
            None if !is_catch => return Ok(Some(FILTER)),
            _ => {}
        }
    }
    Ok(pad.has_attr("cleanup").then_some(CLEANUP))
}

/// The one pointer of a `catch`, or those of a `filter`. They are constants, and are needed before
/// their frame runs.
fn type_infos(cx: &OpContext<'_>, clause: mliri_ir::Value<'_>) -> Option<Vec<Pointer>> {
    let mut found = Vec::new();
    let mut pending = vec![clause];
    while let Some(value) = pending.pop() {
        let op = value.defining_op()?;
        let is_empty = matches!(value.ty().kind(), TypeKind::Array { len: 0, .. });
        match op.name() {
            _ if is_empty => {}
            "llvm.mlir.undef" | "llvm.mlir.poison" => {}
            "llvm.mlir.zero" => found.push(Pointer::NULL),
            "llvm.mlir.addressof" => found.push(
                cx.program()
                    .address_of(op.resolve_attr("global_name")?)
                    .ok()?,
            ),
            "llvm.bitcast" | "llvm.addrspacecast" | "llvm.insertvalue" => {
                pending.extend(op.operands())
            }
            _ => return None,
        }
    }
    Some(found)
}
