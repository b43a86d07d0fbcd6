//! Reading and writing one element.

use mliri_ir::{DataLayout, Type};
use mliri_kit::atomic::Update;
use mliri_kit::combining::Combiner;
use mliri_kit::control::define_yield;
use mliri_kit::memref::view::View;
use mliri_kit::shape::trailing_indices;
use mliri_machine::memory::layout_of;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::threads::{Atomic, Ordering, Scope};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

use super::alignment;

pub(super) fn register(ops: &mut Ops) {
    ops.add("memref.load", |cx| {
        let (view, address) = element(cx, 0)?;
        Flow::result(view.load_at(cx, address, alignment(cx.op()))?)
    });
    ops.add("memref.store", |cx| {
        let (view, address) = element(cx, 1)?;
        let value = cx.operand(0)?;
        view.store_at(cx, address, &value, alignment(cx.op()))?;
        Flow::done()
    })
    .stores_first_operand();
    ops.add("memref.atomic_rmw", atomic_rmw);
    ops.add("memref.generic_atomic_rmw", generic_atomic_rmw);
    define_yield(ops, "memref.atomic_yield");
    ops.inert("memref.prefetch");
}

/// The memref that is this operand, and the address of the element that the operands after it
/// index.
#[inline]
fn element(cx: &OpContext<'_>, memref: usize) -> Result<(View, Pointer)> {
    let view = View::of_operand(cx, memref)?;
    let address = view.address(&trailing_indices(cx, memref + 1)?)?;
    Ok((view, address))
}

/// The result, "the latest value that was stored", is the one before the update.
fn atomic_rmw(cx: &mut OpContext<'_>) -> Step {
    let (view, address) = element(cx, 1)?;
    let operand = cx.operand(0)?;
    let update = Update::Combine(Combiner::of_atomic_kind(cx.attr("kind")?)?);
    Flow::result(update.perform(
        cx,
        address,
        &operand,
        view.element(),
        atomic(view.element(), cx.layout())?,
    )?)
}

/// The dialect names no ordering. This is the one that its lowering to LLVM uses.
pub(super) fn atomic(element: &Type, layout: &DataLayout) -> Result<Atomic> {
    Ok(Atomic {
        align: Some(layout_of(element, layout)?.align),
        ..Atomic::new(Ordering::AcqRel, Scope::System)
    })
}

fn generic_atomic_rmw(cx: &mut OpContext<'_>) -> Step {
    let (view, address) = element(cx, 0)?;
    let old = cx.atomically(Scope::System, |cx| view.load_at(cx, address, None))?;
    update_from(cx, view, address, old)
}

/// Another thread may write the element while the body runs. The body has no effects, so it then
/// runs again.
fn update_from(cx: &mut OpContext<'_>, view: View, address: Pointer, old: Value) -> Step {
    let arguments = smallvec![old.clone()];
    cx.then(move |cx, yielded| {
        let current = cx.atomically(Scope::System, |cx| view.load_at(cx, address, None))?;
        if current != old {
            return update_from(cx, view, address, current);
        }
        Flow::result(cx.atomic_update(
            address,
            view.element(),
            atomic(view.element(), cx.layout())?,
            |_, _| Ok(yielded[0].clone()),
        )?)
    });
    Flow::enter(cx.op().region(0), arguments)
}
