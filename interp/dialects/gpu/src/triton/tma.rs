//! Tensor maps that a kernel makes, and the copies of the TMA unit.

use mliri_kit::shape::index_operands;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};

use super::atomics::{descriptor_reduction, reduce_into};
use super::count;
use super::descriptors::{Block, MappedTensor};
use super::local::Buffer;
use super::pointers::size_of_element;
use crate::hardware::copies::{self, Delivery};
use crate::hardware::groups::{self, Queue};
use crate::hardware::reduction::Rule;
use crate::hardware::tensor_map::{Dimension, Element, Swizzle, TensorMap};
use crate::operands::{is_enabled, pointer};

pub(super) fn register(ops: &mut Ops) {
    ops.define("ttng.tensormap_create", CreateMap::prepare, CreateMap::run)
        .partial("interleaved layouts, and element strides");
    ops.inert("ttng.tensormap_fenceproxy_acquire");
    ops.define_on(
        "ttng.reinterpret_tensor_descriptor",
        ["raw"],
        |[raw], cx| Flow::result(Value::from_opaque(MappedTensor(pointer(cx, raw)?))),
    );
    ops.define(
        "ttng.async_tma_copy_global_to_local",
        Load::prepare,
        Load::run,
    );
    ops.define(
        "ttng.async_tma_copy_local_to_global",
        |op| Store::prepare(op, None),
        Store::run,
    );
    ops.define(
        "ttng.async_tma_reduce",
        |op| Store::prepare(op, Some(descriptor_reduction(op)?)),
        Store::run,
    );
    ops.define(
        "ttng.async_tma_store_wait",
        |op| Ok((count(op, "pendings"), op.has_attr("read_only"))),
        |&(pending, is_for_reads), cx| {
            if is_for_reads {
                groups::wait_for_reads(cx, Queue::Bulk, pending);
            } else {
                groups::wait(cx, Queue::Bulk, pending);
            }
            Flow::done()
        },
    );
}

/// Writes a tensor map to memory. The lists run innermost first, and the strides count bytes. The
/// map keeps only the size of an element, since a copy takes the type from its descriptor.
struct CreateMap {
    target: Operand,
    base: Operand,
    box_extents: Operands,
    sizes: Operands,
    strides: Operands,
    element_steps: Operands,
    element: Element,
    is_interleaved: bool,
    fills_with_nan: bool,
}

impl CreateMap {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let base = op.named("address")?;
        let element_size = op.type_of(base).pointee().map_or(1, size_of_element);
        let Some(element) = Element::of(8 * element_size as u32, None) else {
            return Err(Stop::unsupported("a tensor map of this type"));
        };
        Ok(Self {
            target: op.named("desc")?,
            base,
            box_extents: op.variadic("box_dim")?,
            sizes: op.variadic("global_dim")?,
            strides: op.variadic("global_stride")?,
            element_steps: op.variadic("element_stride")?,
            element,
            is_interleaved: count(op, "interleave_layout") != 0,
            fills_with_nan: count(op, "fill_mode") != 0,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let list =
            |operands: Operands| index_operands(cx, operands, "a dimension of the tensor map");
        let box_extents = list(self.box_extents)?;
        let sizes = list(self.sizes)?;
        let mut strides = list(self.strides)?;
        if self.is_interleaved || list(self.element_steps)?.iter().any(|&step| step != 1) {
            return Err(Stop::unsupported(
                "a tensor map that is interleaved, or skips elements",
            ));
        }
        // The innermost dimension has no stride.
        strides.insert(0, 0);
        let dimensions: Vec<_> = (sizes.into_iter().zip(strides).zip(box_extents))
            .map(|((size, byte_stride), box_extent)| Dimension {
                size,
                byte_stride,
                box_extent,
            })
            .collect();
        let base = pointer(cx, self.base)?;
        let mut map = TensorMap::new(base, self.element, &dimensions, Swizzle::None)?;
        map.fills_with_nan = self.fills_with_nan;
        map.write(cx, pointer(cx, self.target)?)?;
        Flow::done()
    }
}

/// Copies a block to a shared buffer, and completes its bytes on an mbarrier.
struct Load {
    block: Block,
    barrier: Operand,
    buffer: Operand,
    predicate: Option<Operand>,
}

impl Load {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            block: Block::prepare(op, "coord")?,
            barrier: op.named("barrier")?,
            buffer: op.named("dst")?,
            predicate: op.optional("pred")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if !is_enabled(cx, self.predicate)? {
            return Flow::done();
        }
        let barrier = Buffer::operand(cx, self.barrier)?;
        let buffer = Buffer::operand(cx, self.buffer)?;
        let (window, places) = self.block.locate(cx)?;
        let delivery = Delivery {
            target: buffer.start,
            barrier: barrier.start,
            multicast: None,
        };
        delivery.complete(cx, buffer.size(), |cx, _| {
            let values = window.load(cx, &places, self.block.ty())?;
            buffer.store(cx, &values)
        })?;
        Flow::done()
    }
}

/// Copies or reduces a shared buffer to a block, as one committed bulk group.
struct Store {
    block: Block,
    buffer: Operand,
    reduction: Option<Rule>,
}

impl Store {
    fn prepare(op: OpView<'_>, reduction: Option<Rule>) -> Result<Self> {
        Ok(Self {
            block: Block::prepare(op, "coord")?,
            buffer: op.named("src")?,
            reduction,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let buffer = Buffer::operand(cx, self.buffer)?;
        let (_, places) = self.block.locate(cx)?;
        let write = |cx: &mut OpContext<'_>, values: Tensor| match self.reduction {
            Some(rule) => reduce_into(cx, rule, &places, &values),
            None => places.store(cx, &values),
        };
        copies::store(cx, |cx| buffer.load(cx), write)?;
        groups::commit(cx, Queue::Bulk);
        Flow::done()
    }
}
