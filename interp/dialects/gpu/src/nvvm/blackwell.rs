//! `nvvm.tcgen05.*` and `nvvm.clusterlaunchcontrol.*`.

use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};

use crate::attributes::{case, flag, keyword, require_default};
use crate::hardware::groups::Queue;
use crate::hardware::launch_control;
use crate::hardware::matrix::unpack;
use crate::hardware::spaces::clear_shared;
use crate::hardware::tcgen05::mma::{ColumnMask, Kind, Left, Mma, Scales};
use crate::hardware::tcgen05::registers::{self, Shape, Transfer};
use crate::hardware::tcgen05::{self, Blocks, copy, fences, memory};
use crate::operands::{
    give_entries, give_integer, multicast_mask, number, optional_unsigned, pointer, unsigned,
};

const COLUMNS: &str = "the number of columns";

pub(super) fn register(ops: &mut Ops) {
    ops.define_on("nvvm.tcgen05.alloc", ["address", "columns"], allocate);
    ops.define_on("nvvm.tcgen05.dealloc", ["address", "columns"], deallocate);
    ops.add("nvvm.tcgen05.relinquish_alloc_permit", relinquish);
    ops.define("nvvm.tcgen05.fence", prepare_fence, |fence, cx| {
        fence(cx)?;
        Flow::done()
    });
    ops.define("nvvm.tcgen05.wait", awaited_queue, |&queue, cx| {
        wait(cx, queue)
    });
    ops.define(
        "nvvm.tcgen05.commit",
        |op| Ok((op.named("address")?, op.optional("mask")?)),
        |&(barrier, mask), cx| commit(cx, barrier, mask),
    );
    ops.define("nvvm.tcgen05.ld", Registers::prepare_load, |plan, cx| {
        registers::load(cx, plan.transfer(cx)?, give_entries)
    });
    ops.define(
        "nvvm.tcgen05.st",
        Registers::prepare_store,
        |(plan, value), cx| {
            registers::store(cx, plan.transfer(cx)?, unpack(&[cx.read(*value)?], 32)?)
        },
    );
    ops.define(
        "nvvm.tcgen05.cp",
        CopyFromShared::prepare,
        CopyFromShared::run,
    )
    .partial("the shape 4x256b, and decompression");
    ops.define("nvvm.tcgen05.mma", Multiply::prepare, Multiply::run)
        .partial("scaled sums, and shifts");
    ops.define("nvvm.tcgen05.mma.sp", Multiply::prepare, Multiply::run)
        .partial("scaled sums, shifts, tf32, and fewer than 128 rows in a block");
    for variant in ["block_scale", "sp.block_scale", "ws", "ws.sp"] {
        let name = format!("nvvm.tcgen05.mma.{variant}");
        ops.define(&name, Multiply::prepare, Multiply::run);
    }
    ops.define_on("nvvm.st.bulk", ["address", "size"], |[start, size], cx| {
        let size = unsigned(cx, size, "the size")?;
        clear_shared(cx, pointer(cx, start)?, size)?;
        Flow::done()
    });
    ops.define(
        "nvvm.tcgen05.mma_smem_desc",
        |op| op.all_operands().first(),
        pack_descriptor,
    );
    register_launch_control(ops);
}

fn register_launch_control(ops: &mut Ops) {
    ops.define(
        "nvvm.clusterlaunchcontrol.try.cancel",
        |op| {
            Ok((
                op.all_named(["response", "barrier"])?,
                flag(op, "multicast"),
            ))
        },
        |&(operands, is_for_all), cx| try_cancel(cx, operands, is_for_all),
    );
    ops.define(
        "nvvm.clusterlaunchcontrol.query.cancel",
        |op| {
            let axis = ["_x", "_y", "_z"]
                .iter()
                .position(|end| keyword(op, "query_type").ends_with(end));
            Ok((op.named("response")?, axis))
        },
        |&(response, axis), cx| {
            let response = number(cx, response)?;
            Flow::result(match axis {
                Some(axis) => launch_control::first_block(&response, axis as u32),
                None => launch_control::is_cancelled(&response),
            })
        },
    );
}

pub(super) fn allocate([target, columns]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let target = pointer(cx, target)?;
    let columns = unsigned(cx, columns, COLUMNS)?;
    memory::by_warp(cx, move |cx| memory::allocate(cx, target, columns))
}

pub(super) fn deallocate([first, columns]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let first = address(cx, first)?;
    let columns = unsigned(cx, columns, COLUMNS)?;
    memory::by_warp(cx, move |cx| memory::deallocate(cx, first, columns))
}

pub(super) fn relinquish(cx: &mut OpContext<'_>) -> Step {
    memory::relinquish(cx)?;
    Flow::done()
}

pub(super) fn wait(cx: &mut OpContext<'_>, queue: Queue) -> Step {
    registers::wait(cx, queue);
    Flow::done()
}

pub(super) fn commit(cx: &mut OpContext<'_>, barrier: Operand, mask: Option<Operand>) -> Step {
    tcgen05::commit(cx, pointer(cx, barrier)?, multicast_mask(cx, mask)?)?;
    Flow::done()
}

pub(super) fn try_cancel(
    cx: &mut OpContext<'_>,
    [response, barrier]: [Operand; 2],
    is_for_all: bool,
) -> Step {
    let response = pointer(cx, response)?;
    launch_control::try_cancel(cx, response, pointer(cx, barrier)?, is_for_all)?;
    Flow::done()
}

type Fence = fn(&mut OpContext<'_>) -> Result<()>;

fn prepare_fence(op: OpView<'_>) -> Result<Fence> {
    case(op, "kind", |kind| match kind {
        "before" => Some(fences::before_synchronising as Fence),
        "after" => Some(fences::after_synchronising),
        _ => None,
    })
}

/// A pointer into tensor memory, as the number that it is.
fn address(cx: &OpContext<'_>, operand: Operand) -> Result<u64> {
    Ok(pointer(cx, operand)?
        .defined("the address in tensor memory")?
        .address())
}

fn awaited_queue(op: OpView<'_>) -> Result<Queue> {
    case(op, "kind", |kind| match kind {
        "load" => Some(Queue::TensorLoad),
        "store" => Some(Queue::TensorStore),
        _ => None,
    })
}

/// The fields are the start, the two strides, the base offset, and the two modes.
fn pack_descriptor(fields: &[Operand; 6], cx: &mut OpContext<'_>) -> Step {
    const FIXED_BITS: u64 = 1 << 46;
    const PLACES: [(u32, u32); 6] = [(0, 14), (16, 14), (32, 14), (49, 3), (52, 1), (61, 3)];
    let mut bits = FIXED_BITS;
    for (&field, (first, width)) in fields.iter().zip(PLACES) {
        bits |= (unsigned(cx, field, "a field of the descriptor")? & ((1 << width) - 1)) << first;
    }
    give_integer(cx, bits)
}

/// `tcgen05.ld` or `tcgen05.st`.
struct Registers {
    address: Operand,
    half_offset: Option<Operand>,
    /// The transfer, but for what the operands say.
    transfer: Transfer,
}

impl Registers {
    fn new(op: OpView<'_>, ty: &mliri_ir::Type, packing: &str) -> Result<Self> {
        let registers = ty
            .static_shape()
            .unwrap_or_default()
            .into_iter()
            .product::<u64>();
        Ok(Self {
            address: op.named("address")?,
            half_offset: op.optional("offset")?,
            transfer: Transfer {
                shape: case(op, "shape", |name| {
                    Shape::from_name(name.strip_prefix("shape_")?)
                })?,
                address: 0,
                half_offset: 0,
                is_packed: flag(op, packing),
                registers: registers as usize,
            },
        })
    }

    fn prepare_load(op: OpView<'_>) -> Result<Self> {
        Self::new(op, op.result_type()?, "pack")
    }

    fn prepare_store(op: OpView<'_>) -> Result<(Self, Operand)> {
        let value = op.named("value")?;
        Ok((Self::new(op, op.type_of(value), "unpack")?, value))
    }

    fn transfer(&self, cx: &OpContext<'_>) -> Result<Transfer> {
        Ok(Transfer {
            address: address(cx, self.address)?,
            half_offset: optional_unsigned(cx, self.half_offset, "the offset")?.unwrap_or(0),
            ..self.transfer
        })
    }
}

struct CopyFromShared {
    target: Operand,
    source: Operand,
    blocks: Blocks,
    shape: copy::Shape,
}

impl CopyFromShared {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        require_default(op, "srcFormat")?;
        let multicast = keyword(op, "multicast").replace("x2_", "x2::");
        let shape = |name: &str| copy::Shape::from_names(name.strip_prefix("shape_")?, &multicast);
        Ok(Self {
            target: op.named("address")?,
            source: op.named("descriptor")?,
            blocks: Blocks::paired_if(keyword(op, "group") == "cta_2"),
            shape: case(op, "shape", shape)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let target = address(cx, self.target)?;
        let source = unsigned(cx, self.source, "the descriptor")?;
        copy::copy(cx, self.blocks, self.shape, target, source)?;
        Flow::done()
    }
}

/// `tcgen05.mma` and its variants.
struct Multiply {
    /// D, A, B, the instruction descriptor, and whether to accumulate.
    operands: [Operand; 5],
    metadata: Option<Operand>,
    /// With how many entries share a scale.
    scales: Option<([Operand; 2], usize)>,
    disabled_lanes: Option<Operand>,
    is_weight_stationary: bool,
    column_mask: Option<Operand>,
    blocks: Blocks,
    kind: Kind,
}

impl Multiply {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        // Each variant's row has only some of the operands.
        let optional = |name| op.optional(name).unwrap_or_default();
        if flag(op, "aShift") || optional("scale").is_some() {
            return Err(Stop::unsupported(
                "a tcgen05.mma that shifts A, or scales its sums",
            ));
        }
        let has_short_blocks = keyword(op, "blockScale") == "block16";
        let block = if has_short_blocks { 16 } else { 32 };
        let scales = optional("scales_of_a").zip(optional("scales_of_b"));
        Ok(Self {
            operands: op.all_named(["d", "a", "b", "instruction", "adds"])?,
            metadata: optional("metadata"),
            scales: scales.map(|(of_a, of_b)| ([of_a, of_b], block)),
            disabled_lanes: optional("mask"),
            is_weight_stationary: op.name().contains(".ws"),
            column_mask: optional("columns"),
            blocks: Blocks::paired_if(keyword(op, "ctaGroup") == "cta_2"),
            kind: case(op, "kind", Kind::from_name)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let [d, a, b, instruction, accumulates] = self.operands;
        let a = if cx.type_of(a).is_address() {
            Left::TensorMemory(address(cx, a)?)
        } else {
            Left::Shared(unsigned(cx, a, "the descriptor of A")?)
        };
        let scales = match self.scales {
            Some(([of_a, of_b], block)) => Some(Scales {
                addresses: [address(cx, of_a)?, address(cx, of_b)?],
                block,
            }),
            None => None,
        };
        let mut disabled_lanes = Vec::new();
        if let Some(mask) = self.disabled_lanes {
            for word in unpack(&[cx.read(mask)?], 32)? {
                disabled_lanes.push(Value::from(word).to_u64("the mask of lanes")?);
            }
        }
        let metadata = self.metadata.map(|metadata| address(cx, metadata));
        let column_mask = optional_unsigned(cx, self.column_mask, "the mask of columns")?;
        let column_mask = ColumnMask(column_mask.unwrap_or(0));
        let mma = Mma {
            blocks: self.blocks,
            kind: self.kind,
            d: address(cx, d)?,
            a,
            b: unsigned(cx, b, "the descriptor of B")?,
            instruction: unsigned(cx, instruction, "the instruction descriptor")?,
            accumulates: unsigned(cx, accumulates, "whether to add")? != 0,
            scales,
            metadata: metadata.transpose()?,
            column_mask: self.is_weight_stationary.then_some(column_mask),
            disabled_lanes,
        };
        mma.issue(cx)?;
        Flow::done()
    }
}
