//! Asynchronous copies, tensor maps and mbarriers.

use mliri_ir::{Attr, Type};
use mliri_kit::memref::view::View;
use mliri_kit::shape::{check_bounds, index_operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, Machine, Step};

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
    ops.add("nvgpu.device_async_create_group", |m| {
        groups::commit(m, Queue::Copy);
        Flow::result(Value::from_opaque(()))
    });
    ops.add("nvgpu.device_async_wait", |m| {
        groups::wait(m, Queue::Copy, amount(m.op(), "numGroups"));
        Flow::done()
    });
    register_barriers(ops);
    ops.add("nvgpu.tma.create.descriptor", create_map)
        .partial("interleaved layouts");
    ops.inert("nvgpu.tma.fence.descriptor");
    ops.inert("nvgpu.tma.prefetch.descriptor");
    ops.add("nvgpu.tma.async.load", |m| {
        predicated(m, 6, |m| {
            let multicast = optional(m, 5, "the multicast mask")?.map(|mask| mask as u32);
            let delivery = Delivery {
                target: start_of(&View::of_operand(m, 0)?),
                barrier: barrier(m, 1, only(m, 4))?,
                multicast,
            };
            tma::load(
                m,
                delivery,
                m.operand(2)?.opaque()?,
                &index_operands(m, m.op().declared_group(3), "a coordinate")?,
            )
        })
    });
    ops.add("nvgpu.tma.async.store", |m| {
        predicated(m, 3, |m| {
            let source = View::of_operand(m, 0)?;
            let corner = index_operands(m, m.op().declared_group(2), "a coordinate")?;
            tma::store(m, start_of(&source), m.operand(1)?.opaque()?, &corner, None)
        })
    });
}

fn copy(m: &mut Machine<'_>) -> Step {
    let source = View::of_operand(m, only(m, 2))?;
    let count = amount(m.op(), "dstElements");
    let read = optional(m, 4, "the number of elements")?.unwrap_or(count);
    let [size, read] = [count, read].map(|count| count.saturating_mul(source.element_size()));
    // The source of a copy that reads nothing may be out of bounds.
    let source = if read > 0 {
        element(m, 2)?
    } else {
        Pointer::NULL
    };
    copies::copy(m, element(m, 0)?, source, size, read)?;
    Flow::result(Value::from_opaque(()))
}

/// From the operands that are a group and an index.
fn barrier(m: &Machine<'_>, group: usize, index: usize) -> Result<Pointer> {
    let group = m.operand(group)?;
    let index = m.operand(index)?.to_i64("the index of the mbarrier")?;
    let &Barriers { start, count } = group.opaque()?;
    check_bounds(&[index], [count].into_iter())?;
    Ok(start.offset(index * mbarrier::SIZE as i64))
}

fn register_barriers(ops: &mut Ops) {
    let arrive = |m: &mut Machine<'_>, arrival| {
        Flow::result(Value::from_opaque(mbarrier::arrive(
            m,
            barrier(m, 0, 1)?,
            arrival,
        )?))
    };
    ops.add("nvgpu.mbarrier.create", |m| {
        let count = parameter(m.result_type(0), "num_barriers")
            .and_then(Attr::as_u64)
            .unwrap_or(1);
        let start = m.shared_memory(
            (m.op().id(), 0),
            count.saturating_mul(mbarrier::SIZE),
            mbarrier::SIZE,
        )?;
        Flow::result(Value::from_opaque(Barriers {
            start,
            count: count as i64,
        }))
    });
    ops.add("nvgpu.mbarrier.get", |m| {
        give_integer(m, barrier(m, 0, 1)?.address())
    });
    ops.add("nvgpu.mbarrier.init", |m| {
        predicated(m, 3, |m| {
            mbarrier::init(m, barrier(m, 0, 2)?, unsigned(m, 1, "the count")?)
        })
    });
    ops.add("nvgpu.mbarrier.arrive", move |m| arrive(m, Arrival::ONE));
    ops.add("nvgpu.mbarrier.arrive.nocomplete", move |m| {
        arrive(
            m,
            Arrival {
                count: unsigned(m, 2, "the count")?,
                may_complete: false,
                ..Arrival::ONE
            },
        )
    });
    ops.add("nvgpu.mbarrier.arrive.expect_tx", |m| {
        predicated(m, 3, |m| {
            let arrival = Arrival {
                bytes: unsigned(m, 1, "the count of bytes")?,
                ..Arrival::ONE
            };
            mbarrier::arrive(m, barrier(m, 0, 2)?, arrival).map(drop)
        })
    });
    ops.add("nvgpu.mbarrier.test.wait", |m| {
        let at = barrier(m, 0, 2)?;
        let phase = Phase::State(*m.operand(1)?.opaque()?);
        mbarrier::test(m, at, phase, false, |_: &mut Machine<'_>, has_ended| {
            Flow::result(Value::bool(has_ended))
        })
    });
    ops.add("nvgpu.mbarrier.try_wait.parity", |m| {
        mbarrier::wait(
            m,
            barrier(m, 0, 3)?,
            Phase::Parity(unsigned(m, 1, "the parity")? == 1),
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

fn create_map(m: &mut Machine<'_>) -> Step {
    let tensor = View::of_operand(m, 0)?;
    let ty = m.result_type(0);
    let element = tensor
        .element()
        .bit_width()
        .and_then(|width| Element::of(width, tensor.element().float_format()));
    let element = element
        .filter(|_| setting(ty, "interleave") == "none")
        .ok_or_else(|| Stop::unsupported(format!("the tensor map {ty}")))?;
    let window = index_operands(m, m.op().declared_group(1), "an extent of the box")?;
    let map = TensorMap::of_memref(tensor.memref(), element, &window, swizzle(ty)?)?;
    Flow::result(Value::from_opaque(
        map.with_fill(setting(ty, "oob") == "nan")?,
    ))
}
