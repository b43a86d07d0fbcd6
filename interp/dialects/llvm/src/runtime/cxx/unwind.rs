//! Exceptions, after LangRef's "Exception Handling in LLVM" and the two phases of the Itanium ABI:
//! nothing is unwound unless some frame catches.

use mliri_ir::{Op, TypeKind};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, ResumePoint};
use smallvec::smallvec;

use crate::dialect::calls::passes_through;
use crate::dialect::intrinsics;
use crate::runtime::cxx::exceptions;

/// Those that read clauses as C++ does. C and Rust use only a part of that.
const PERSONALITIES: [&str; 3] = [
    "__gxx_personality_v0",
    "__gcc_personality_v0",
    "rust_eh_personality",
];
const CLEANUP: i64 = 0;
const FILTER: i64 = -1;

/// What the next `landingpad` gives: the exception and the selector.
#[derive(Clone, Copy, Default)]
struct Landing(Pointer, i64);

/// The addresses of the type infos that have a selector, which counts from 1.
#[derive(Clone, Default)]
struct Selectors(Vec<u64>);

pub fn register(ops: &mut Ops) {
    ops.add("llvm.landingpad", |cx| {
        let Landing(exception, selector) = *cx.thread_state();
        let ty = cx.result_type(0);
        match ty.fields() {
            Some([first, second])
                if first.is_pointer()
                    && let Some(width) = second.bit_width() =>
            {
                Flow::result(Value::from_fields(vec![
                    exception.into(),
                    Value::int(width, selector),
                ]))
            }
            _ => Err(Stop::unsupported(format!("a landing pad of the type {ty}"))),
        }
    })
    .partial("personalities other than those of C, C++ and Rust on Linux");
    ops.add("llvm.resume", |cx| {
        let Some(Value::Pointer(exception)) =
            cx.operand(0)?.fields().unwrap_or_default().first().cloned()
        else {
            return Err(Stop::unsupported(format!(
                "an exception of the type {}",
                cx.operand_type(0)
            )));
        };
        exceptions::require_in_flight(cx, exception.defined("the exception")?)?;
        unwind(cx, exception)?.map_or_else(|| exceptions::terminate_with(cx, exception), Ok)
    });
    ops.add("llvm.intr.eh.typeid.for", |cx| {
        let type_info = cx.operand(0)?.pointer()?.defined("the type info")?;
        Flow::result(Value::int(
            cx.result_type(0).bit_width().unwrap_or(32),
            selector(cx, type_info),
        ))
    });
    intrinsics::alias(
        ops,
        "llvm.eh.typeid.for",
        "p -> i",
        "llvm.intr.eh.typeid.for",
    );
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
    let require_may_unwind =
        |op: Op<'_>, noun| match op.has_attr("no_unwind") || passes_through(op, "nounwind") {
            true => Err(Stop::ub(
                Ub::Attribute,
                format!("an exception leaves a `nounwind` {noun}"),
            )
            .with_note(op.id(), "it is `nounwind` here")),
            false => Ok(()),
        };
    find_in_frames(cx, |cx, op, point| {
        require_may_unwind(op, "call")?;
        let Some(selector) = select(cx, op, point, exception)? else {
            return require_may_unwind(op.module().op(point.function()), "function").map(|()| None);
        };
        *cx.thread_state() = Landing(exception, selector);
        Ok(cx.unwind_to(point).then_some(Flow::Branch {
            successor: 1,
            results: smallvec![],
        }))
    })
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
    let Some(pad) = (op.name() == "llvm.invoke")
        .then(|| op.successor(1).ops().next())
        .flatten()
    else {
        return Ok(None);
    };
    let personality = op
        .module()
        .op(point.function())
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
        match (clause.ty().is_pointer(), catcher) {
            (true, Some(type_info)) => return Ok(Some(selector(cx, type_info))),
            (false, None) => return Ok(Some(FILTER)),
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
