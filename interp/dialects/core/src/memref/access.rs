//! Reading and writing the elements of memrefs.

use mliri_ir::{Attr, DataLayout, Type};
use mliri_kit::atomic::Update;
use mliri_kit::combining::Combiner;
use mliri_kit::control::define_yield;
use mliri_kit::memref::buffers;
use mliri_kit::memref::view::View;
use mliri_kit::shape::index_operands;
use mliri_machine::memory::layout_of;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::threads::{Atomic, Ordering, Scope};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

use super::alignment;

pub(super) fn register(ops: &mut Ops) {
    ops.define("memref.load", Load::prepare, Load::run);
    ops.define("memref.store", Store::prepare, Store::run)
        .stores_first_operand();
    ops.define("memref.atomic_rmw", AtomicRmw::prepare, AtomicRmw::run);
    ops.define(
        "memref.generic_atomic_rmw",
        Element::prepare,
        generic_atomic_rmw,
    );
    define_yield(ops, "memref.atomic_yield");
    ops.define_on("memref.copy", ["source", "target"], copy);
    ops.inert("memref.prefetch");
}

/// The operands that name one element of a memref.
pub(super) struct Element {
    pub memref: Operand,
    pub indices: Operands,
}

impl Element {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            memref: op.named("memref")?,
            indices: op.variadic("indices")?,
        })
    }

    /// The memref and the element's address. Undefined behaviour unless the indices are in bounds.
    #[inline]
    fn locate(&self, cx: &OpContext<'_>) -> Result<(View, Pointer)> {
        let view = View::of_operand(cx, self.memref)?;
        let indices = index_operands(cx, self.indices, "the index")?;
        let address = view.address(&indices)?;
        Ok((view, address))
    }
}

/// Reads an element, whose address must have the op's `alignment`.
pub(super) struct Load {
    pub element: Element,
    pub align: Option<u64>,
    pub is_invariant: bool,
}

impl Load {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            element: Element::prepare(op)?,
            align: alignment(*op),
            is_invariant: op.attr("invariant").and_then(Attr::as_bool) == Some(true),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let (view, address) = self.element.locate(cx)?;
        if self.is_invariant {
            cx.note_invariant_load(address, view.element_size());
        }
        Flow::result(view.load_at(cx, address, self.align)?)
    }
}

/// Writes an element, whose address must have the op's `alignment`.
pub(super) struct Store {
    pub value: Operand,
    pub element: Element,
    pub align: Option<u64>,
}

impl Store {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            value: op.named("value")?,
            element: Element::prepare(op)?,
            align: alignment(*op),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let (view, address) = self.element.locate(cx)?;
        let value = cx.read(self.value)?;
        view.store_at(cx, address, &value, self.align)?;
        Flow::done()
    }
}

/// Combines an element with the value. The result, "the latest value that was stored", is the one
/// before the update.
pub(super) struct AtomicRmw {
    pub value: Operand,
    pub element: Element,
    pub update: Update,
    pub atomic: Atomic,
}

impl AtomicRmw {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            value: op.named("value")?,
            element: Element::prepare(op)?,
            update: Update::Combine(Combiner::of_atomic_kind(op.required("kind")?)?),
            atomic: atomic_on(op.result_type()?, op.layout())?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let (view, address) = self.element.locate(cx)?;
        let value = cx.read(self.value)?;
        let old = self
            .update
            .perform(cx, address, &value, view.element(), self.atomic)?;
        Flow::result(old)
    }
}

/// The dialect names no ordering. This is the one that its lowering to LLVM uses.
fn atomic_on(element: &Type, layout: &DataLayout) -> Result<Atomic> {
    Ok(Atomic {
        align: Some(layout_of(element, layout)?.align),
        ..Atomic::new(Ordering::AcqRel, Scope::System)
    })
}

/// Replaces an element with what the body makes of it, and gives the old one.
fn generic_atomic_rmw(element: &Element, cx: &mut OpContext<'_>) -> Step {
    let (view, address) = element.locate(cx)?;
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
        let atomic = atomic_on(view.element(), cx.layout())?;
        let new = &yielded[0];
        Flow::result(cx.atomic_update(address, view.element(), atomic, |_, _| Ok(new.clone()))?)
    });
    Flow::enter(cx.op().region(0), arguments)
}

/// Copies each element. The two shapes must agree.
fn copy([source, target]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let source = View::of_operand(cx, source)?;
    let target = View::of_operand(cx, target)?;
    buffers::copy(cx, &source, &target)?;
    Flow::done()
}
