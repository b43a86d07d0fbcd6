//! Device memory, as the host sees it.

use mliri_kit::memref::buffers::{copy, deallocate};
use mliri_kit::memref::view::{View, allocate};
use mliri_kit::shape::{dynamic_sizes, index_operands, shape_of};
use mliri_machine::memory::Kind;
use mliri_machine::registry::Ops;
use mliri_machine::value::Tensor;

use super::{DEVICE_ALIGNMENT, finish};
use crate::operands::only;

pub(super) fn register(ops: &mut Ops) {
    ops.add("gpu.wait", |cx| finish(cx, []));
    ops.add("gpu.alloc", |cx| {
        let op = cx.op();
        let ty = cx.result_type(0);
        let sizes = dynamic_sizes(cx, ty, op.declared_group(1))?;
        let symbols = index_operands(cx, op.declared_group(2), "a symbol")?;
        let view = allocate(cx, ty, &sizes, &symbols, Kind::Heap, Some(DEVICE_ALIGNMENT))?;
        finish(cx, [view.into()])
    });
    ops.add("gpu.dealloc", |cx| {
        deallocate(cx, cx.operand(only(cx, 1))?.memref()?)?;
        finish(cx, [])
    });
    ops.add("gpu.memcpy", |cx| {
        copy(
            cx,
            &View::of_operand(cx, only(cx, 2))?,
            &View::of_operand(cx, only(cx, 1))?,
        )?;
        finish(cx, [])
    });
    ops.add("gpu.memset", |cx| {
        let target = View::of_operand(cx, only(cx, 1))?;
        target.write(
            cx,
            &Tensor::splat(&shape_of(target.sizes())?, cx.operand(only(cx, 2))?),
        )?;
        finish(cx, [])
    });
    for name in [
        "gpu.host_register",
        "gpu.host_unregister",
        "gpu.set_default_device",
    ] {
        ops.add(name, |cx| {
            cx.operand(0)?
                .require_defined("the operand")
                .and_then(|()| finish(cx, []))
        });
    }
}
