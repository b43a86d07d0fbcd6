//! Ops that make a memref in shared memory, and touch no memory.

use mliri_ir::{Attr, Type};
use mliri_kit::memref::layout::{conform, lay_out};
use mliri_kit::shape::dynamic_sizes;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{MemRef, Pointer};
use mliri_machine::{Flow, OpContext, Step};

use super::reference::{MemRefOperand, Reference, Transforms, element_width};
use crate::attributes::setting;
use crate::hardware::broken;

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "mosaic_gpu.slice_smem",
        |op| Ok(setting(op, "offset").unwrap_or(0)),
        slice,
    );
    ops.define(
        "mosaic_gpu.with_transforms",
        annotated_memref,
        |&source, cx| Flow::result(cx.consume(source)?),
    );
    ops.define(
        "mosaic_gpu.reinterpret_cast",
        |op| {
            Ok((
                MemRefOperand::prepare(op, "source")?,
                result_transforms(op)?,
            ))
        },
        |(source, transforms), cx| {
            let start = source.read(cx)?.start();
            Flow::result(starting_at(
                cx,
                start,
                cx.result_type(0),
                transforms.clone(),
            )?)
        },
    );
    ops.define(
        "mosaic_gpu.get_cluster_ref",
        |op| {
            let [x, y, z] = ["x", "y", "z"].map(|axis| op.optional(axis));
            Ok((op.named("source")?, [x?, y?, z?]))
        },
        cluster_reference,
    );
}

/// Until layout inference has run, the ops that access the memref do not say how it is laid out.
fn annotated_memref(op: OpView<'_>) -> Result<Operand> {
    let transforms = op.required("transforms")?.as_array().unwrap_or_default();
    if !transforms.is_empty() && !op.has_attr("out_transforms") {
        return Err(Stop::unsupported(
            "transforms in a Mosaic module before layout inference",
        ));
    }
    op.named("source")
}

pub(super) fn result_transforms(op: OpView<'_>) -> Result<Transforms> {
    let lists = op.attr("out_transforms").and_then(Attr::as_array);
    lists
        .and_then(<[_]>::first)
        .map_or(Ok(Transforms::NONE), Transforms::read)
}

/// The memref of a static type whose first element is at `start`.
pub(super) fn starting_at(
    cx: &OpContext<'_>,
    start: Pointer,
    ty: &Type,
    transforms: Transforms,
) -> Result<MemRef> {
    let memref = MemRef {
        allocated: start,
        base: start,
        ..lay_out(ty, &dynamic_sizes(cx, ty, Operands::default())?, &[])?
    };
    let reference = Reference::new(memref.clone(), ty, transforms)?;
    Ok(MemRef {
        base: reference.byte_at(reference.place(memref.offset).wrapping_neg()),
        ..memref
    })
}

/// Gives the part of the dynamic shared memory that starts at `offset`.
fn slice(&offset: &i64, cx: &mut OpContext<'_>) -> Step {
    let ty = cx.result_type(0);

    let memref = lay_out(ty, &dynamic_sizes(cx, ty, Operands::default())?, &[])?;
    let size = (memref.sizes.iter().product::<i64>() as u64)
        .saturating_mul(element_width(ty)?.into())
        .div_ceil(8);
    let available = cx.position()?.launch.shared_bytes;
    if size.saturating_add(offset as u64) > available {
        let message = format!(
            "a slice of {size} bytes at offset {offset} of {available} bytes of shared memory"
        );
        return Err(Stop::ub(Ub::OutOfBounds, message));
    }
    let base = cx.dynamic_shared_memory()?.offset(offset);
    Flow::result(MemRef {
        allocated: base,
        base,
        ..memref
    })
}

/// The rank of the block that has these coordinates in the cluster and, where none is given, the
/// running block's.
pub(super) fn peer(cx: &OpContext<'_>, coordinates: [Option<i64>; 3]) -> Result<u32> {
    let position = cx.position()?;
    (0..3).rev().try_fold(0, |rank, axis| {
        let size = position.launch.cluster[axis];
        let this_block = position.block_in_cluster()[axis];
        match coordinates[axis].unwrap_or(this_block.into()) {
            index if (0..size.into()).contains(&index) => Ok(rank * size + index as u32),
            index => Err(broken(format!(
                "the cluster has no block {index} along {}, but {size}",
                &"xyz"[axis..=axis]
            ))),
        }
    })
}

/// Gives the same memref in the shared memory of another block of the cluster.
fn cluster_reference(
    &(source, block): &(Operand, [Option<Operand>; 3]),
    cx: &mut OpContext<'_>,
) -> Step {
    let mut coordinates = [None; 3];
    for (coordinate, operand) in coordinates.iter_mut().zip(block) {
        if let Some(operand) = operand {
            *coordinate = Some(cx.read(operand)?.to_i64("the block")?);
        }
    }
    let mut memref = cx.read(source)?.memref()?.clone();
    let rank = peer(cx, coordinates)?;
    memref.base = cx.map_shared(memref.base, rank)?;
    memref.allocated = memref.base;
    Flow::result(conform(memref, cx.result_type(0))?)
}
