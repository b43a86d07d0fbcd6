//! Asynchronous copies, tensor maps and mbarriers.

use mliri_ir::{Attr, Type};
use mliri_kit::memref::view::View;
use mliri_kit::shape::{check_bounds, index_operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};

use super::{element, parameter, start_of};
use crate::hardware::copies::{self, Delivery};
use crate::hardware::groups::{self, Queue};
use crate::hardware::mbarrier::{self, Arrival, Phase};
use crate::hardware::tensor_map::{Element, Swizzle, TensorMap};
use crate::hardware::tma;
use crate::operands::{amount, give_integer, only, optional, predicated, unsigned};

/// A group of mbarriers.
struct Barriers {
    start: Pointer,
    count: i64,
}

pub(super) fn register(ops: &mut Ops) {
    ops.add("nvgpu.device_async_copy", copy);
    ops.add("nvgpu.device_async_create_group", |cx| {
        groups::commit(cx, Queue::Copy);
        Flow::result(Value::from_opaque(()))
    });
    ops.add("nvgpu.device_async_wait", |cx| {
        groups::wait(cx, Queue::Copy, amount(cx.op(), "numGroups"));
        Flow::done()
    });
    register_barriers(ops);
    ops.add("nvgpu.tma.create.descriptor", create_map)
        .partial("interleaved layouts");
    ops.inert("nvgpu.tma.fence.descriptor");
    ops.inert("nvgpu.tma.prefetch.descriptor");
    ops.add("nvgpu.tma.async.load", |cx| {
        predicated(cx, 6, |cx| {
            let multicast = optional(cx, 5, "the multicast mask")?.map(|mask| mask as u32);
            let delivery = Delivery {
                target: start_of(&View::of_operand(cx, 0)?),
                barrier: barrier(cx, 1, only(cx, 4))?,
                multicast,
            };
            tma::load(
                cx,
                delivery,
                cx.operand(2)?.opaque()?,
                &index_operands(cx, cx.op().declared_group(3), "a coordinate")?,
            )
        })
    });
    ops.add("nvgpu.tma.async.store", |cx| {
        predicated(cx, 3, |cx| {
            let source = View::of_operand(cx, 0)?;
            let corner = index_operands(cx, cx.op().declared_group(2), "a coordinate")?;
            tma::store(
                cx,
                start_of(&source),
                cx.operand(1)?.opaque()?,
                &corner,
                None,
            )
        })
    });
}

fn copy(cx: &mut OpContext<'_>) -> Step {
    let source = View::of_operand(cx, only(cx, 2))?;
    let count = amount(cx.op(), "dstElements");
    let read = optional(cx, 4, "the number of elements")?.unwrap_or(count);
    let [size, read] = [count, read].map(|count| count.saturating_mul(source.element_size()));
    // The source of a copy that reads nothing may be out of bounds.
    let source = if read > 0 {
        element(cx, 2)?
    } else {
        Pointer::NULL
    };
    copies::copy(cx, element(cx, 0)?, source, size, read)?;
    Flow::result(Value::from_opaque(()))
}

/// From the operands that are a group and an index.
fn barrier(cx: &OpContext<'_>, group: usize, index: usize) -> Result<Pointer> {
    let group = cx.operand(group)?;
    let index = cx.operand(index)?.to_i64("the index of the mbarrier")?;
    let &Barriers { start, count } = group.opaque()?;
    check_bounds(&[index], [count].into_iter())?;
    Ok(start.offset(index * mbarrier::SIZE as i64))
}

fn register_barriers(ops: &mut Ops) {
    let arrive = |cx: &mut OpContext<'_>, arrival| {
        Flow::result(Value::from_opaque(mbarrier::arrive(
            cx,
            barrier(cx, 0, 1)?,
            arrival,
        )?))
    };
    ops.add("nvgpu.mbarrier.create", |cx| {
        let count = parameter(cx.result_type(0), "num_barriers")
            .and_then(Attr::as_u64)
            .unwrap_or(1);
        let start = cx.shared_memory(
            (cx.op().id(), 0),
            count.saturating_mul(mbarrier::SIZE),
            mbarrier::SIZE,
        )?;
        Flow::result(Value::from_opaque(Barriers {
            start,
            count: count as i64,
        }))
    });
    ops.add("nvgpu.mbarrier.get", |cx| {
        give_integer(cx, barrier(cx, 0, 1)?.address())
    });
    ops.add("nvgpu.mbarrier.init", |cx| {
        predicated(cx, 3, |cx| {
            mbarrier::init(cx, barrier(cx, 0, 2)?, unsigned(cx, 1, "the count")?)
        })
    });
    ops.add("nvgpu.mbarrier.arrive", move |cx| arrive(cx, Arrival::ONE));
    ops.add("nvgpu.mbarrier.arrive.nocomplete", move |cx| {
        arrive(
            cx,
            Arrival {
                count: unsigned(cx, 2, "the count")?,
                may_complete: false,
                ..Arrival::ONE
            },
        )
    });
    ops.add("nvgpu.mbarrier.arrive.expect_tx", |cx| {
        predicated(cx, 3, |cx| {
            let arrival = Arrival {
                bytes: unsigned(cx, 1, "the count of bytes")?,
                ..Arrival::ONE
            };
            mbarrier::arrive(cx, barrier(cx, 0, 2)?, arrival).map(drop)
        })
    });
    ops.add("nvgpu.mbarrier.test.wait", |cx| {
        let at = barrier(cx, 0, 2)?;
        let phase = Phase::State(*cx.operand(1)?.opaque()?);
        mbarrier::test(cx, at, phase, false, |_: &mut OpContext<'_>, has_ended| {
            Flow::result(Value::bool(has_ended))
        })
    });
    ops.add("nvgpu.mbarrier.try_wait.parity", |cx| {
        mbarrier::wait(
            cx,
            barrier(cx, 0, 3)?,
            Phase::Parity(unsigned(cx, 1, "the parity")? == 1),
        )
    });
}

fn setting<'t>(map: &'t Type, key: &str) -> &'t str {
    parameter(map, key)
        .and_then(Attr::keyword)
        .unwrap_or("none")
}

/// That of a `!nvgpu.tensormap.descriptor`.
pub(super) fn swizzle(map: &Type) -> Result<Swizzle> {
    let position = ["none", "swizzle_32b", "swizzle_64b", "swizzle_128b"]
        .iter()
        .position(|&name| name == setting(map, "swizzle"));
    position
        .map(|position| Swizzle::ALL[position])
        .ok_or_else(|| Stop::invalid(format!("{map} has no known swizzle")))
}

fn create_map(cx: &mut OpContext<'_>) -> Step {
    let tensor = View::of_operand(cx, 0)?;
    let ty = cx.result_type(0);
    let element = tensor
        .element()
        .bit_width()
        .and_then(|width| Element::of(width, tensor.element().float_format()));
    let element = element
        .filter(|_| setting(ty, "interleave") == "none")
        .ok_or_else(|| Stop::unsupported(format!("the tensor map {ty}")))?;
    let window = index_operands(cx, cx.op().declared_group(1), "an extent of the box")?;
    let map = TensorMap::of_memref(tensor.memref(), element, &window, swizzle(ty)?)?;
    Flow::result(Value::from_opaque(
        map.with_fill(setting(ty, "oob") == "nan")?,
    ))
}
