//! Ops that make a memref in shared memory, and touch no memory.

use mliri_ir::{Attr, Type};
use mliri_kit::memref::layout::{conform, lay_out};
use mliri_kit::shape::dynamic_sizes;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{MemRef, Pointer};
use mliri_machine::{Flow, OpContext, Step};

use super::reference::{Reference, Transforms, element_width};
use crate::hardware::broken;
use crate::operands::setting;

pub(super) fn register(ops: &mut Ops) {
    ops.add("mosaic_gpu.slice_smem", slice);
    ops.add("mosaic_gpu.with_transforms", |cx| {
        // Until then the ops that access the memref do not say how it is laid out.
        if !cx.op().has_attr("out_transforms")
            && cx
                .attr("transforms")?
                .as_array()
                .is_some_and(|list| !list.is_empty())
        {
            return Err(Stop::unsupported(
                "transforms in a Mosaic module before layout inference",
            ));
        }
        Flow::result(cx.take(0)?)
    });
    ops.add("mosaic_gpu.reinterpret_cast", |cx| {
        let source = Reference::of_operand(cx, 0, &cx.operand(0)?)?;
        let lists = cx
            .op()
            .attr("out_transforms")
            .and_then(Attr::as_array)
            .unwrap_or_default();
        let transforms = lists
            .first()
            .map_or(Ok(Transforms::NONE), Transforms::read)?;
        Flow::result(starting_at(
            cx,
            source.byte_at(source.place(source.memref.offset)),
            cx.result_type(0),
            transforms,
        )?)
    });
    ops.add("mosaic_gpu.get_cluster_ref", cluster_reference);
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
        ..lay_out(ty, &dynamic_sizes(cx, ty, 0..0)?, &[])?
    };
    let reference = Reference::new(memref.clone(), ty, transforms)?;
    Ok(MemRef {
        base: reference.byte_at(reference.place(memref.offset).wrapping_neg()),
        ..memref
    })
}

fn slice(cx: &mut OpContext<'_>) -> Step {
    let ty = cx.result_type(0);
    let offset = setting(cx.op(), "offset").unwrap_or(0);
    let memref = lay_out(ty, &dynamic_sizes(cx, ty, 0..0)?, &[])?;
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

fn cluster_reference(cx: &mut OpContext<'_>) -> Step {
    let mut coordinates = [None; 3];
    for (axis, coordinate) in coordinates.iter_mut().enumerate() {
        let operand = cx.op().operand_group(1 + axis).next();
        *coordinate = operand
            .map(|index| cx.operand(index)?.to_i64("the block"))
            .transpose()?;
    }
    let source = cx.operand(0)?.memref()?.clone();
    let rank = peer(cx, coordinates)?;
    let base = cx.map_shared(source.base, rank)?;
    Flow::result(conform(
        MemRef {
            allocated: base,
            base,
            ..source
        },
        cx.result_type(0),
    )?)
}
