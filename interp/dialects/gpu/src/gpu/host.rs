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
    ops.add("gpu.wait", |m| finish(m, []));
    ops.add("gpu.alloc", |m| {
        let op = m.op();
        let ty = m.result_type(0);
        let sizes = dynamic_sizes(m, ty, op.declared_group(1))?;
        let symbols = index_operands(m, op.declared_group(2), "a symbol")?;
        let view = allocate(m, ty, &sizes, &symbols, Kind::Heap, Some(DEVICE_ALIGNMENT))?;
        finish(m, [view.into()])
    });
    ops.add("gpu.dealloc", |m| {
        deallocate(m, m.operand(only(m, 1))?.memref()?)?;
        finish(m, [])
    });
    ops.add("gpu.memcpy", |m| {
        copy(
            m,
            &View::of_operand(m, only(m, 2))?,
            &View::of_operand(m, only(m, 1))?,
        )?;
        finish(m, [])
    });
    ops.add("gpu.memset", |m| {
        let target = View::of_operand(m, only(m, 1))?;
        target.write(
            m,
            &Tensor::splat(&shape_of(target.sizes())?, m.operand(only(m, 2))?),
        )?;
        finish(m, [])
    });
    for name in [
        "gpu.host_register",
        "gpu.host_unregister",
        "gpu.set_default_device",
    ] {
        ops.add(name, |m| {
            m.operand(0)?
                .require_defined("the operand")
                .and_then(|()| finish(m, []))
        });
    }
}
