//! Device memory, as the host sees it.

use mliri_kit::memref::allocation::allocate;
use mliri_kit::memref::buffers::{copy, deallocate};
use mliri_kit::memref::view::View;
use mliri_kit::shape::{dynamic_sizes, index_operands, shape_of};
use mliri_machine::memory::Kind;
use mliri_machine::plan::{Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{OpContext, Step};

use super::{DEVICE_ALIGNMENT, device, finish};
use crate::attributes::flag;

pub(super) fn register(ops: &mut Ops) {
    ops.add("gpu.wait", |cx| finish(cx, []));
    ops.define(
        "gpu.alloc",
        |op| {
            Ok((
                [op.variadic("sizes")?, op.variadic("symbols")?],
                flag(op, "hostShared"),
            ))
        },
        alloc,
    );
    ops.define_on("gpu.dealloc", ["memref"], |[memref], cx| {
        let memref = cx.read(memref)?;
        device::forget(cx, memref.memref()?.allocated);
        deallocate(cx, memref.memref()?)?;
        finish(cx, [])
    });
    ops.define_on(
        "gpu.memcpy",
        ["target", "source"],
        |[target, source], cx| {
            let source = View::of_operand(cx, source)?;
            let target = View::of_operand(cx, target)?;
            device::work(cx, |cx| copy(cx, &source, &target))?;
            finish(cx, [])
        },
    );
    ops.define_on("gpu.memset", ["target", "value"], |[target, value], cx| {
        let target = View::of_operand(cx, target)?;
        let elements = Tensor::splat(&shape_of(target.sizes())?, cx.read(value)?);
        device::work(cx, |cx| target.write(cx, &elements))?;
        finish(cx, [])
    });
    ops.define_on("gpu.host_register", ["value"], only_use);
    ops.define_on("gpu.host_unregister", ["value"], only_use);
    ops.define_on("gpu.set_default_device", ["device"], only_use);
}

/// As `memref.alloc`, with the alignment of device memory.
fn alloc(
    &([sizes, symbols], is_host_shared): &([Operands; 2], bool),
    cx: &mut OpContext<'_>,
) -> Step {
    let ty = cx.result_type(0);
    let sizes = dynamic_sizes(cx, ty, sizes)?;
    let symbols = index_operands(cx, symbols, "a symbol")?;
    let view = allocate(cx, ty, &sizes, &symbols, Kind::Heap, Some(DEVICE_ALIGNMENT))?;
    let memref = Value::from(view);
    if !is_host_shared {
        device::keep_from_host(cx, memref.memref()?.allocated);
    }
    finish(cx, [memref])
}

/// With one device and one memory the op changes nothing, but its operand must be defined.
fn only_use([operand]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    cx.read(operand)?.require_defined("the operand")?;
    finish(cx, [])
}
