//! Tensor maps that a kernel makes, and the copies of the TMA unit.

use mliri_ir::{Attr, Type};
use mliri_kit::shape::index_operands;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};

use super::access::Places;
use super::atomics::{descriptor_reduction, reduce_into};
use super::count;
use super::descriptors::{Block, ColumnUnit, MappedTensor, Pixels, Rows};
use super::local::{Buffer, pads_nibbles, sharing_blocks};
use super::pipeline::is_in_partition;
use super::pointers::size_of_element;
use super::windows::Window;
use crate::hardware::copies::{self, Delivery};
use crate::hardware::groups::{self, Queue};
use crate::hardware::proxy;
use crate::hardware::reduction::Rule;
use crate::hardware::spaces::Space;
use crate::hardware::tensor_map::{Dimension, Element, Layout, PADDED_NIBBLES, Swizzle, TensorMap};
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
    ops.define("ttng.async_tma_gather", Load::prepare, Load::run);
    ops.define(
        "ttng.async_tma_scatter",
        |op| Store::prepare(op, None),
        Store::run,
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
    pads_nibbles: bool,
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
            pads_nibbles: count(op, "elem_type") == PADDED_NIBBLES,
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
        if self.pads_nibbles {
            map.layout = Layout::PaddedNibbles;
        }
        map.write(cx, pointer(cx, self.target)?)?;
        Flow::done()
    }
}

/// The part of a descriptor's tensor that a copy moves.
enum Selection {
    Block(Block),
    /// With the type that the rows have together.
    Rows(Rows, Type),
    Pixels(Pixels),
}

/// The releases that differ in what a copy by TMA means.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Release {
    V3_6,
    V3_7,
    /// Nothing in their text tells these two apart, unless the module names one.
    V3_6Or3_7,
    Later,
}

impl Release {
    fn of(copy: OpView<'_>) -> Self {
        if !copy.has_attr("predates_3_8") {
            return Self::Later;
        }
        let mut ancestors = std::iter::successors(copy.parent(), |op| op.parent());
        let named = ancestors.find_map(|op| op.attr("mliri.triton"));
        match named.and_then(Attr::as_str) {
            Some("3.6") => Self::V3_6,
            Some("3.7") => Self::V3_7,
            _ => Self::V3_6Or3_7,
        }
    }
}

/// For a buffer of padded fp4, Triton 3.6 counts columns in nibbles and later releases in bytes.
fn column_unit(op: OpView<'_>, buffer: Operand) -> Result<ColumnUnit> {
    if !pads_nibbles(op.type_of(buffer)) {
        return Ok(ColumnUnit::Element);
    }
    match Release::of(op) {
        Release::V3_6 => Ok(ColumnUnit::Nibble),
        Release::V3_7 | Release::Later => Ok(ColumnUnit::Element),
        Release::V3_6Or3_7 => {
            let message = "a copy of padded fp4 whose column counts nibbles in Triton 3.6 and bytes \
                           in 3.7";
            let advice =
                "add `mliri.triton = \"3.6\"` or `\"3.7\"` to the attributes of the module";
            Err(Stop::unsupported(message).with_note(None, advice))
        }
    }
}

impl Selection {
    /// `buffer` is the name of the operand in shared memory.
    fn prepare(op: OpView<'_>, buffer: &str) -> Result<Self> {
        if op
            .variadic("offsets")
            .is_ok_and(|offsets| !offsets.is_empty())
        {
            return Pixels::prepare(op).map(Self::Pixels);
        }
        let unit = column_unit(op, op.named(buffer)?)?;
        if op.operands_named("x_offsets").is_none() {
            return Ok(Self::Block(Block::prepare(op, "coord")?.counting(unit)));
        }
        let tile = op.type_of(op.named(buffer)?).memdesc_tile();
        let tile = tile.ok_or_else(|| Stop::invalid("the buffer is no memory descriptor"))?;
        Ok(Self::Rows(Rows::prepare(op)?.counting(unit), tile))
    }

    fn ty(&self) -> &Type {
        match self {
            Self::Block(block) => block.ty(),
            Self::Rows(_, tile) => tile,
            Self::Pixels(pixels) => pixels.ty(),
        }
    }

    fn locate(&self, cx: &mut OpContext<'_>) -> Result<(Window, Places<'_>)> {
        match self {
            Self::Block(block) => block.locate(cx),
            Self::Rows(rows, tile) => rows.locate(cx, tile),
            Self::Pixels(pixels) => pixels.locate(cx),
        }
    }
}

/// Copies a block to a shared buffer, and completes its bytes on an mbarrier.
struct Load {
    selection: Selection,
    /// The barrier counts the bytes of one of so many blocks.
    blocks: u64,
    barrier: Operand,
    buffer: Operand,
    predicate: Option<Operand>,
}

impl Load {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            selection: Selection::prepare(op, "dst")?,
            blocks: sharing_blocks(op.type_of(op.named("dst")?)),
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
        let (window, places) = self.selection.locate(cx)?;
        let delivery = Delivery::new(buffer.start, barrier.start);
        let copy = |cx: &mut OpContext<'_>| {
            let values = window.load(cx, &places, self.selection.ty())?;
            buffer.store(cx, &values)
        };
        delivery.complete(cx, buffer.size() / self.blocks, |cx, _| {
            proxy::through(cx, copy)
        })?;
        Flow::done()
    }
}

/// Copies or reduces a shared buffer to a block, as one committed bulk group.
struct Store {
    selection: Selection,
    buffer: Operand,
    reduction: Option<Rule>,
    /// Whether the lowering adds a proxy fence. It sees no store of another partition.
    gets_fence: bool,
}

impl Store {
    fn prepare(op: OpView<'_>, reduction: Option<Rule>) -> Result<Self> {
        let adds_fences = matches!(Release::of(op), Release::V3_7 | Release::Later);
        Ok(Self {
            gets_fence: adds_fences && !is_in_partition(*op),
            selection: Selection::prepare(op, "src")?,
            buffer: op.named("src")?,
            reduction,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let buffer = Buffer::operand(cx, self.buffer)?;
        let (_, places) = self.selection.locate(cx)?;
        let write = |cx: &mut OpContext<'_>, values: Tensor| match self.reduction {
            Some(rule) => reduce_into(cx, rule, &places, &values),
            None => places.store(cx, &values),
        };
        if self.gets_fence {
            proxy::fence(cx, Space::Cluster)?;
        }
        copies::store(cx, |cx| buffer.load(cx), write)?;
        groups::commit(cx, Queue::Bulk);
        Flow::done()
    }
}
