//! Asynchronous copies, plain and through tensor maps.

use mliri_ir::{Attr, Type};
use mliri_kit::memref::view::View;
use mliri_kit::shape::{element_type, index_operands};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};

use super::barriers::Barrier;
use super::{Subscript, parameter, start_of};
use crate::attributes::amount;
use crate::hardware::copies::{self, Delivery};
use crate::hardware::groups::{self, Queue};
use crate::hardware::tensor_map::{Element, Swizzle, TensorMap};
use crate::hardware::tma;
use crate::operands::{is_enabled, multicast_mask, optional_unsigned, token};

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "nvgpu.device_async_copy",
        AsyncCopy::prepare,
        AsyncCopy::run,
    );
    ops.add("nvgpu.device_async_create_group", |cx| {
        groups::commit(cx, Queue::Copy);
        Flow::result(token())
    });
    ops.define(
        "nvgpu.device_async_wait",
        |op| Ok(amount(op, "numGroups")),
        |&pending, cx| {
            groups::wait(cx, Queue::Copy, pending);
            Flow::done()
        },
    );
    ops.define(
        "nvgpu.tma.create.descriptor",
        CreateMap::prepare,
        CreateMap::run,
    )
    .partial("interleaved layouts");
    ops.inert("nvgpu.tma.fence.descriptor");
    ops.inert("nvgpu.tma.prefetch.descriptor");
    ops.define("nvgpu.tma.async.load", TensorLoad::prepare, TensorLoad::run);
    ops.define(
        "nvgpu.tma.async.store",
        TensorStore::prepare,
        TensorStore::run,
    );
}

/// `cp.async`: it writes `dstElements` elements, of which those that it does not read are zeros.
struct AsyncCopy {
    target: Subscript,
    source: Subscript,
    written_count: u64,
    read_count: Option<Operand>,
}

impl AsyncCopy {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            target: Subscript::prepare(op, "target", "to")?,
            source: Subscript::prepare(op, "source", "from")?,
            written_count: amount(op, "dstElements"),
            read_count: op.optional("read")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let element_size = View::of_operand(cx, self.source.memref)?.element_size();
        let read_count = optional_unsigned(cx, self.read_count, "the number of elements")?;
        let read_bytes = read_count
            .unwrap_or(self.written_count)
            .saturating_mul(element_size);
        let written_bytes = self.written_count.saturating_mul(element_size);
        // The source of a copy that reads nothing may be out of bounds.
        let source = match read_bytes {
            0 => Pointer::NULL,
            _ => self.source.address(cx)?,
        };
        let target = self.target.address(cx)?;
        copies::copy(cx, target, source, written_bytes, read_bytes)?;
        Flow::result(token())
    }
}

/// Copies the box at the coordinates to shared memory, and completes its bytes on the barrier.
struct TensorLoad {
    target: Operand,
    barrier: Barrier,
    map: Operand,
    coordinates: Operands,
    multicast: Option<Operand>,
    predicate: Option<Operand>,
}

impl TensorLoad {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            target: op.named("target")?,
            barrier: Barrier::prepare(op)?,
            map: op.named("map")?,
            coordinates: op.variadic("coordinates")?,
            multicast: op.optional("mask")?,
            predicate: op.optional("predicate")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if is_enabled(cx, self.predicate)? {
            let delivery = Delivery {
                multicast: multicast_mask(cx, self.multicast)?,
                is_paired: false,
                target: start_of(cx, self.target)?,
                barrier: self.barrier.address(cx)?,
            };
            let map = cx.read(self.map)?;
            let corner = index_operands(cx, self.coordinates, "a coordinate")?;
            tma::load(cx, delivery, map.opaque()?, tma::Mode::Tile, &corner)?;
        }
        Flow::done()
    }
}

/// Copies from shared memory to the box at the coordinates.
struct TensorStore {
    source: Operand,
    map: Operand,
    coordinates: Operands,
    predicate: Option<Operand>,
}

impl TensorStore {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("source")?,
            map: op.named("map")?,
            coordinates: op.variadic("coordinates")?,
            predicate: op.optional("predicate")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if is_enabled(cx, self.predicate)? {
            let source = start_of(cx, self.source)?;
            let corner = index_operands(cx, self.coordinates, "a coordinate")?;
            let map = cx.read(self.map)?;
            tma::store(cx, source, map.opaque()?, tma::Mode::Tile, &corner, None)?;
        }
        Flow::done()
    }
}

/// A parameter of an `!nvgpu.tensormap.descriptor` that is an enum.
fn map_setting<'t>(map: &'t Type, key: &str) -> &'t str {
    parameter(map, key)
        .and_then(Attr::keyword)
        .unwrap_or("none")
}

/// The swizzle of an `!nvgpu.tensormap.descriptor`.
pub(super) fn swizzle(map: &Type) -> Result<Swizzle> {
    const NAMES: [&str; 4] = ["none", "swizzle_32b", "swizzle_64b", "swizzle_128b"];
    let given = map_setting(map, "swizzle");
    match NAMES.iter().position(|&name| name == given) {
        Some(position) => Ok(Swizzle::ALL[position]),
        None => Err(Stop::invalid(format!("{map} has no known swizzle"))),
    }
}

/// `cuTensorMapEncodeTiled`, with the settings that the type of the result gives.
struct CreateMap {
    tensor: Operand,
    box_extents: Operands,
    element: Element,
    swizzle: Swizzle,
    fills_with_nan: bool,
}

impl CreateMap {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let tensor = op.named("tensor")?;
        let ty = op.result_type()?;
        let scalar = element_type(op.type_of(tensor))?;
        let element = scalar
            .bit_width()
            .and_then(|width| Element::of(width, scalar.float_format()))
            .filter(|_| map_setting(ty, "interleave") == "none")
            .ok_or_else(|| Stop::unsupported(format!("the tensor map {ty}")))?;
        Ok(Self {
            tensor,
            box_extents: op.variadic("box")?,
            element,
            swizzle: swizzle(ty)?,
            fills_with_nan: map_setting(ty, "oob") == "nan",
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let tensor = View::of_operand(cx, self.tensor)?;
        let extents = index_operands(cx, self.box_extents, "an extent of the box")?;
        let map = TensorMap::of_memref(tensor.memref(), self.element, &extents, self.swizzle)?;
        Flow::result(Value::from_opaque(map.with_fill(self.fills_with_nan)?))
    }
}
