//! Asynchronous copies and products, and the waits for them. Each moves its data at once, but races
//! with whatever touches that data before the wait: see [`crate::hardware`].

use mliri_kit::lanewise::lane_width;
use mliri_kit::shape::index_operands;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Tensor, Value};
use mliri_machine::{Flow, Machine, Step};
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
    ops.add("ttg.async_commit_group", |m| {
        groups::commit(m, Queue::Copy);
        token()
    });
    ops.add("ttg.async_wait", |m| {
        groups::wait(m, Queue::Copy, count(m, "num"));
        token()
    });
    ops.add("ttng.warp_group_dot", warp_group_dot);
    ops.add("ttng.warp_group_dot_wait", |m| {
        groups::wait(m, Queue::Wgmma, count(m, "pendings"));
        m.take_all().map(Flow::Next)
    });
    ops.add("ttng.tensormap_create", create_map)
        .partial("interleaved layouts, and element strides");
    ops.inert("ttng.tensormap_fenceproxy_acquire");
    ops.add("ttng.reinterpret_tensor_descriptor", |m| {
        Flow::result(Value::from_opaque(MappedTensor(m.operand(0)?.pointer()?)))
    });
    ops.add("ttng.async_tma_copy_global_to_local", load_by_tma);
    ops.add("ttng.async_tma_copy_local_to_global", store_by_tma);
    ops.add("ttng.async_tma_reduce", store_by_tma);
    ops.add("ttng.async_tma_store_wait", |m| {
        groups::wait_for_reads(m, Queue::Bulk, count(m, "pendings"));
        Flow::done()
    });
    define_on_barrier(ops, "ttng.init_barrier", |m, at| {
        mbarrier::init(m, at, count(m, "count"))
    });
    define_on_barrier(ops, "ttng.inval_barrier", mbarrier::invalidate);
    define_on_barrier(ops, "ttng.barrier_expect", |m, at| {
        mbarrier::arrive(
            m,
            at,
            Arrival {
                bytes: count(m, "size"),
                ..Arrival::ONE
            },
        )
        .map(drop)
    });
    define_on_barrier(ops, "ttng.arrive_barrier", |m, at| {
        mbarrier::arrive(
            m,
            at,
            Arrival {
                count: count(m, "count"),
                ..Arrival::ONE
            },
        )
        .map(drop)
    });
    ops.add("ttng.wait_barrier", |m| {
        if !holds(grouped_operand(m, 2)?)? {
            return Flow::done();
        }
        let at = Buffer::operand(m, 0)?.start;
        let parity = m.operand(1)?.to_u64("the phase")?;
        mbarrier::wait(m, at, Phase::Parity(parity % 2 == 1))
    });
    ops.add("ttng.async_copy_mbarrier_arrive", arrive_after_copies)
        .partial("`noIncrement`");
}

fn token() -> Step {
    Flow::result(Value::from_opaque(()))
}

fn count(m: &Machine<'_>, name: &str) -> u64 {
    setting(m.op(), name).unwrap_or(0).max(0) as u64
}

/// An op with no predicate always runs.
fn holds(predicate: Option<Value>) -> Result<bool> {
    predicate.map_or(Ok(true), |predicate| predicate.to_bool("the predicate"))
}

/// Its operands are the mbarrier, and perhaps a predicate.
fn define_on_barrier(ops: &mut Ops, name: &str, rule: fn(&mut Machine<'_>, Pointer) -> Result<()>) {
    ops.add(name, move |m| {
        if holds(optional_operand(m, 1)?)? {
            Buffer::operand(m, 0).and_then(|barrier| rule(m, barrier.start))?;
        }
        Flow::done()
    });
}

fn arrive_after_copies(m: &mut Machine<'_>) -> Step {
    if m.op().has_attr("noIncrement") {
        return Err(Stop::unsupported("an arrival by each thread of a program"));
    }
    let at = Buffer::operand(m, 0)?.start;
    mbarrier::arrive_after_copies(m, at, false).and_then(|()| Flow::done())
}

fn copy(m: &mut Machine<'_>) -> Step {
    let buffer = Buffer::operand(m, 1)?;
    let other = grouped_operand(m, 3)?;
    let places = Places::masked(&m.operand(0)?, grouped_operand(m, 2)?, buffer.tile.lane())?;
    let ((), writes) = m.asynchronously(|m| {
        let values = places.load(m, other.as_ref().map(lanes_of).as_deref())?;
        buffer.store(m, &values)
    })?;
    groups::add(
        m,
        Queue::Copy,
        &Accesses {
            writes,
            ..Accesses::default()
        },
    );
    token()
}

fn warp_group_dot(m: &mut Machine<'_>) -> Step {
    let left = m
        .operand_type(0)
        .element()
        .is_none()
        .then(|| Buffer::operand(m, 0))
        .transpose()?;
    let right = Buffer::operand(m, 1)?;
    let ((a, b), reads) = proxy::read(m, |m| {
        let a = match &left {
            Some(buffer) => buffer.load(m)?.into(),
            None => m.operand(0)?,
        };
        Ok((a, right.load(m)?.into()))
    })?;
    groups::add(
        m,
        Queue::Wgmma,
        &Accesses {
            reads,
            ..Accesses::default()
        },
    );
    groups::commit(m, Queue::Wgmma);
    if !flag(m.op(), "isAsync") {
        groups::wait(m, Queue::Wgmma, 0);
    }
    let c = match holds(optional_operand(m, 3)?)? {
        true => m.operand(2)?,
        false => Tensor::splat(
            result_shape(m)?,
            Number::zero(lane_width(m.result_type(0))?).into(),
        )
        .into(),
    };
    let types = [
        left.as_ref()
            .map_or(m.operand_type(0), |buffer| &buffer.tile)
            .lane(),
        right.tile.lane(),
    ];
    Flow::result(multiply(m, [a, b, c], types)?)
}

/// The lists run innermost first, and the strides count bytes. A copy takes its element type from
/// its descriptor.
fn create_map(m: &mut Machine<'_>) -> Step {
    let list = |group| {
        index_operands(
            m,
            m.op().operand_group(group),
            "a dimension of the tensor map",
        )
    };
    let window = list(2)?;
    let sizes = list(3)?;
    let strides = list(4)?;
    if count(m, "interleave_layout") != 0 || list(5)?.iter().any(|&step| step != 1) {
        return Err(Stop::unsupported(
            "a tensor map that is interleaved, or skips elements",
        ));
    }
    let size = m.operand_type(1).pointee().map_or(1, size_of_element);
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
        m.operand(1)?.pointer()?,
        element,
        &dimensions,
        Swizzle::None,
    )?;
    TensorMap {
        fills_with_nan: count(m, "fill_mode") != 0,
        ..map
    }
    .write(m, m.operand(0)?.pointer()?)?;
    Flow::done()
}

fn load_by_tma(m: &mut Machine<'_>) -> Step {
    let last = m.op().operand_ids().len() - 1;
    if !holds(Some(m.operand(last)?))? {
        return Flow::done();
    }
    let barrier = Buffer::operand(m, last - 2)?;
    let buffer = Buffer::operand(m, last - 1)?;
    let (window, places) = descriptor_places(m, 1)?;
    Delivery {
        target: buffer.start,
        barrier: barrier.start,
        multicast: None,
    }
    .complete(m, buffer.size(), |m, _| {
        let values = window.load(m, &places, block_of(m.operand_type(0))?)?;
        buffer.store(m, &values)
    })?;
    Flow::done()
}

/// With a `kind`, it is a reduction.
fn store_by_tma(m: &mut Machine<'_>) -> Step {
    let buffer = Buffer::operand(m, m.op().operand_ids().len() - 1)?;
    let (_, places) = descriptor_places(m, 1)?;
    let write = |m: &mut Machine<'_>, values: Tensor| match m.op().has_attr("kind") {
        true => reduce_into(m, &places, &values, block_of(m.operand_type(0))?.lane()),
        false => places.store(m, &values),
    };
    copies::store(m, |m| buffer.load(m), write)?;
    groups::commit(m, Queue::Bulk);
    Flow::done()
}
