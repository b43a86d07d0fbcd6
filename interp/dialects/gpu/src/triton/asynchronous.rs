//! Asynchronous copies and products, and the waits for them. Each moves its data at once, but races
//! with whatever touches that data before the wait: see [`crate::hardware`].

use mliri_kit::lanewise::lane_width;
use mliri_kit::shape::index_operands;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use super::access::Places;
use super::atomics::reduce_into;
use super::dot::multiply;
use super::local::Buffer;
use super::pointers::size_of_element;
use super::windows::{MappedTensor, block_of, descriptor_places};
use super::{grouped_operand, lanes_of, optional_operand, result_shape};
use crate::hardware::copies::{self, Delivery};
use crate::hardware::groups::{self, Accesses, Queue};
use crate::hardware::mbarrier::{self, Arrival, Phase};
use crate::hardware::proxy;
use crate::hardware::tensor_map::{Element, Swizzle, TensorMap};
use crate::operands::{flag, setting};

pub(super) fn register(ops: &mut Ops) {
    ops.add("ttg.async_copy_global_to_local", copy);
    ops.add("ttg.async_commit_group", |cx| {
        groups::commit(cx, Queue::Copy);
        token()
    });
    ops.add("ttg.async_wait", |cx| {
        groups::wait(cx, Queue::Copy, count(cx, "num"));
        token()
    });
    ops.add("ttng.warp_group_dot", warp_group_dot);
    ops.add("ttng.warp_group_dot_wait", |cx| {
        groups::wait(cx, Queue::Wgmma, count(cx, "pendings"));
        cx.take_all().map(Flow::Next)
    });
    ops.add("ttng.tensormap_create", create_map)
        .partial("interleaved layouts, and element strides");
    ops.inert("ttng.tensormap_fenceproxy_acquire");
    ops.add("ttng.reinterpret_tensor_descriptor", |cx| {
        Flow::result(Value::from_opaque(MappedTensor(cx.operand(0)?.pointer()?)))
    });
    ops.add("ttng.async_tma_copy_global_to_local", load_by_tma);
    ops.add("ttng.async_tma_copy_local_to_global", store_by_tma);
    ops.add("ttng.async_tma_reduce", store_by_tma);
    ops.add("ttng.async_tma_store_wait", |cx| {
        groups::wait_for_reads(cx, Queue::Bulk, count(cx, "pendings"));
        Flow::done()
    });
    define_on_barrier(ops, "ttng.init_barrier", |cx, at| {
        mbarrier::init(cx, at, count(cx, "count"))
    });
    define_on_barrier(ops, "ttng.inval_barrier", mbarrier::invalidate);
    define_on_barrier(ops, "ttng.barrier_expect", |cx, at| {
        mbarrier::arrive(
            cx,
            at,
            Arrival {
                bytes: count(cx, "size"),
                ..Arrival::ONE
            },
        )
        .map(drop)
    });
    define_on_barrier(ops, "ttng.arrive_barrier", |cx, at| {
        mbarrier::arrive(
            cx,
            at,
            Arrival {
                count: count(cx, "count"),
                ..Arrival::ONE
            },
        )
        .map(drop)
    });
    ops.add("ttng.wait_barrier", |cx| {
        if !holds(grouped_operand(cx, 2)?)? {
            return Flow::done();
        }
        let at = Buffer::operand(cx, 0)?.start;
        let parity = cx.operand(1)?.to_u64("the phase")?;
        mbarrier::wait(cx, at, Phase::Parity(parity % 2 == 1))
    });
    ops.add("ttng.async_copy_mbarrier_arrive", arrive_after_copies)
        .partial("`noIncrement`");
}

fn token() -> Step {
    Flow::result(Value::from_opaque(()))
}

fn count(cx: &OpContext<'_>, name: &str) -> u64 {
    setting(cx.op(), name).unwrap_or(0).max(0) as u64
}

/// An op with no predicate always runs.
fn holds(predicate: Option<Value>) -> Result<bool> {
    predicate.map_or(Ok(true), |predicate| predicate.to_bool("the predicate"))
}

/// Its operands are the mbarrier, and perhaps a predicate.
fn define_on_barrier(
    ops: &mut Ops,
    name: &str,
    rule: fn(&mut OpContext<'_>, Pointer) -> Result<()>,
) {
    ops.add(name, move |cx| {
        if holds(optional_operand(cx, 1)?)? {
            Buffer::operand(cx, 0).and_then(|barrier| rule(cx, barrier.start))?;
        }
        Flow::done()
    });
}

fn arrive_after_copies(cx: &mut OpContext<'_>) -> Step {
    if cx.op().has_attr("noIncrement") {
        return Err(Stop::unsupported("an arrival by each thread of a program"));
    }
    let at = Buffer::operand(cx, 0)?.start;
    mbarrier::arrive_after_copies(cx, at, false).and_then(|()| Flow::done())
}

fn copy(cx: &mut OpContext<'_>) -> Step {
    let buffer = Buffer::operand(cx, 1)?;
    let other = grouped_operand(cx, 3)?;
    let places = Places::masked(&cx.operand(0)?, grouped_operand(cx, 2)?, buffer.tile.lane())?;
    let ((), writes) = cx.asynchronously(|cx| {
        let values = places.load(cx, other.as_ref().map(lanes_of).as_deref())?;
        buffer.store(cx, &values)
    })?;
    groups::add(
        cx,
        Queue::Copy,
        &Accesses {
            writes,
            ..Accesses::default()
        },
    );
    token()
}

fn warp_group_dot(cx: &mut OpContext<'_>) -> Step {
    let left = cx
        .operand_type(0)
        .element()
        .is_none()
        .then(|| Buffer::operand(cx, 0))
        .transpose()?;
    let right = Buffer::operand(cx, 1)?;
    let ((a, b), reads) = proxy::read(cx, |cx| {
        let a = match &left {
            Some(buffer) => buffer.load(cx)?.into(),
            None => cx.operand(0)?,
        };
        Ok((a, right.load(cx)?.into()))
    })?;
    groups::add(
        cx,
        Queue::Wgmma,
        &Accesses {
            reads,
            ..Accesses::default()
        },
    );
    groups::commit(cx, Queue::Wgmma);
    if !flag(cx.op(), "isAsync") {
        groups::wait(cx, Queue::Wgmma, 0);
    }
    let c = match holds(optional_operand(cx, 3)?)? {
        true => cx.operand(2)?,
        false => Tensor::splat(
            result_shape(cx)?,
            Number::zero(lane_width(cx.result_type(0))?).into(),
        )
        .into(),
    };
    let types = [
        left.as_ref()
            .map_or(cx.operand_type(0), |buffer| &buffer.tile)
            .lane(),
        right.tile.lane(),
    ];
    Flow::result(multiply(cx, [a, b, c], types)?)
}

/// The lists run innermost first, and the strides count bytes. A copy takes its element type from
/// its descriptor.
fn create_map(cx: &mut OpContext<'_>) -> Step {
    let list = |group| {
        index_operands(
            cx,
            cx.op().operand_group(group),
            "a dimension of the tensor map",
        )
    };
    let window = list(2)?;
    let sizes = list(3)?;
    let strides = list(4)?;
    if count(cx, "interleave_layout") != 0 || list(5)?.iter().any(|&step| step != 1) {
        return Err(Stop::unsupported(
            "a tensor map that is interleaved, or skips elements",
        ));
    }
    let size = cx.operand_type(1).pointee().map_or(1, size_of_element);
    let element = Element::of(8 * size as u32, None)
        .ok_or_else(|| Stop::unsupported("a tensor map of this type"))?;
    let strides = std::iter::once(&0).chain(&strides);
    let dimensions = sizes
        .iter()
        .zip(strides)
        .zip(&window)
        .map(|((&size, &stride), &extent)| [size, stride, extent]);
    let dimensions: Vec<_> = dimensions
        .map(|dimension| dimension.map(|field| field as u64))
        .collect();
    let map = TensorMap::new(
        cx.operand(1)?.pointer()?,
        element,
        &dimensions,
        Swizzle::None,
    )?;
    TensorMap {
        fills_with_nan: count(cx, "fill_mode") != 0,
        ..map
    }
    .write(cx, cx.operand(0)?.pointer()?)?;
    Flow::done()
}

fn load_by_tma(cx: &mut OpContext<'_>) -> Step {
    let last = cx.op().operand_ids().len() - 1;
    if !holds(Some(cx.operand(last)?))? {
        return Flow::done();
    }
    let barrier = Buffer::operand(cx, last - 2)?;
    let buffer = Buffer::operand(cx, last - 1)?;
    let (window, places) = descriptor_places(cx, 1)?;
    Delivery {
        target: buffer.start,
        barrier: barrier.start,
        multicast: None,
    }
    .complete(cx, buffer.size(), |cx, _| {
        let values = window.load(cx, &places, block_of(cx.operand_type(0))?)?;
        buffer.store(cx, &values)
    })?;
    Flow::done()
}

/// With a `kind`, it is a reduction.
fn store_by_tma(cx: &mut OpContext<'_>) -> Step {
    let buffer = Buffer::operand(cx, cx.op().operand_ids().len() - 1)?;
    let (_, places) = descriptor_places(cx, 1)?;
    let write = |cx: &mut OpContext<'_>, values: Tensor| match cx.op().has_attr("kind") {
        true => reduce_into(cx, &places, &values, block_of(cx.operand_type(0))?.lane()),
        false => places.store(cx, &values),
    };
    copies::store(cx, |cx| buffer.load(cx), write)?;
    groups::commit(cx, Queue::Bulk);
    Flow::done()
}
