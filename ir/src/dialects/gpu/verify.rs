//! The rules of the `gpu` dialect that signatures cannot say.

use crate::dialects::checks::{group, region_takes, same_types, shapes_agree, types_of};
use crate::dialects::{func, shaped};
use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::uniqued::{Attr, Type, TypeKind};

/// The inputs and the results of a `gpu.func`.
fn signature(function: Op<'_>) -> [Vec<&Type>; 2] {
    func::parts(func::type_of(function))
}

/// The body takes `leading`, and then its workgroup and private memory.
fn body_takes(op: Op<'_>, leading: &[&Type]) -> Verdict {
    let arguments = types_of(op.region(0).entry().ok_or("needs a body")?.arguments());
    let (given, attributions) = arguments.split_at(leading.len().min(arguments.len()));
    same_types("the arguments of its body", given, leading)?;
    let shared = op
        .attr("workgroup_attributions")
        .and_then(Attr::as_u64)
        .unwrap_or(0);
    ensure!(
        shared <= attributions.len() as u64,
        "has fewer arguments than its {shared} workgroup attributions"
    );
    let is_buffer =
        |ty: &&Type| matches!(ty.kind(), TypeKind::MemRef { .. }) && ty.static_shape().is_some();
    ensure!(
        attributions.iter().all(is_buffer),
        "needs each attribution to be a memref of static shape"
    );
    Ok(())
}

pub(super) fn function(op: Op<'_>) -> Verdict {
    let [inputs, results] = signature(op);
    ensure!(
        results.is_empty() || !op.has_attr("gpu.kernel"),
        "is a kernel, which cannot return a value"
    );
    body_takes(op, &inputs)
}

/// How many of the three sizes of a cluster a launch gives.
fn cluster_sizes(op: Op<'_>) -> Result<usize, String> {
    let count = ["cx", "cy", "cz"]
        .map(|name| group(op, name).len())
        .iter()
        .sum();
    ensure!(
        count % 3 == 0,
        "needs all three sizes of a cluster, or none"
    );
    Ok(count)
}

pub(super) fn launch(op: Op<'_>) -> Verdict {
    /// Blocks and threads each have three ids and three sizes.
    const IDS_AND_SIZES: usize = 12;
    let index = Type::new(TypeKind::Index);
    body_takes(op, &vec![&index; IDS_AND_SIZES + 2 * cluster_sizes(op)?])
}

pub(super) fn launch_function(op: Op<'_>) -> Verdict {
    cluster_sizes(op)?;
    let path = op
        .attr("kernel")
        .and_then(Attr::as_symbol)
        .unwrap_or_default();
    let container = path.get(..1).and_then(|first| op.resolve(first));
    if container.is_some_and(|container| container.name() == "gpu.binary") {
        return Ok(());
    }
    let Some(kernel) = op.resolve(path) else {
        return Err(format!(
            "refers to the undefined kernel @{}",
            path.join("::@")
        ));
    };
    // A kernel that is already lowered takes the pieces of each memref.
    if kernel.name() != "gpu.func" {
        return Ok(());
    }
    ensure!(
        kernel.has_attr("gpu.kernel"),
        "launches a function that is not a kernel"
    );
    let arguments = group(op, "arguments").map(|position| op.operand(position));
    let [parameters, _] = signature(kernel);
    same_types("its arguments", &types_of(arguments), &parameters)
}

pub(super) fn reduction(op: Op<'_>) -> Verdict {
    let ty = op.operand(0).ty();
    let body = op.regions().next().filter(|body| body.entry().is_some());
    let Some(kind) = op.attr("op").and_then(Attr::keyword) else {
        let body = body.ok_or("needs either an operation or a body")?;
        let mut yields = body
            .blocks()
            .filter_map(|block| block.terminator())
            .filter(|last| last.name() == "gpu.yield");
        yields.try_for_each(|last| {
            same_types("what its body yields", &types_of(last.operands()), &[ty])
        })?;
        return region_takes(body, &[ty, ty]);
    };
    ensure!(body.is_none(), "cannot have both an operation and a body");
    let fits =
        matches!(kind, "add" | "mul") || kind.ends_with('f') == ty.lane().float_format().is_some();
    ensure!(fits, "cannot reduce {ty} with '{kind}'");
    Ok(())
}

pub(super) fn clusters(op: Op<'_>) -> Verdict {
    for name in ["cluster_size", "cluster_stride"] {
        ensure!(
            op.attr(name)
                .and_then(Attr::as_u64)
                .is_none_or(u64::is_power_of_two),
            "needs a power of two as '{name}'"
        );
    }
    ensure!(
        op.has_attr("cluster_size") || !op.has_attr("cluster_stride"),
        "has a cluster stride but no size"
    );
    Ok(())
}

pub(super) fn rotate(op: Op<'_>) -> Verdict {
    let attributes = ["offset", "width"]
        .into_iter()
        .filter(|name| op.has_attr(name))
        .count();
    ensure!(
        matches!((op.operands().len(), attributes), (1, 2) | (3, 0)),
        "needs an offset and a width"
    );
    Ok(())
}

pub(super) fn broadcast(op: Op<'_>) -> Verdict {
    let is_specific = op.attr("broadcast_type").and_then(Attr::keyword) == Some("specific_lane");
    ensure!(
        is_specific == (op.operands().len() == 2),
        "takes a lane with 'specific_lane', and only then"
    );
    Ok(())
}

pub(super) fn warp_region(op: Op<'_>) -> Verdict {
    let body = op.region(0).entry().ok_or("needs a body")?;
    let last = body.terminator().ok_or("needs a terminator")?;
    ensure!(
        body.arguments().len() + 1 == op.operands().len(),
        "needs one argument of its body for each of 'args'"
    );
    ensure!(
        last.operands().len() == op.results().len(),
        "needs its body to yield one value for each result"
    );
    let lanes = op.attr("warp_size").and_then(Attr::as_u64).unwrap_or(0);
    let entering = body.arguments().zip(op.operands().skip(1));
    let leaving = last.operands().zip(op.results());
    for (whole, part) in entering.chain(leaving) {
        let whole = whole.ty();
        let part = part.ty();
        let is_spread = piece_count(whole, part) == Some(lanes) && whole.lane() == part.lane();
        ensure!(
            whole == part || is_spread,
            "cannot spread {whole} over {lanes} lanes as {part}"
        );
    }
    Ok(())
}

/// How many pieces in the shape of `part` tile the vector `whole`, if any number does.
fn piece_count(whole: &Type, part: &Type) -> Option<u64> {
    let TypeKind::Vector { shape, .. } = whole.kind() else {
        return None;
    };
    let part_shape = part
        .static_shape()
        .filter(|part| part.len() == shape.len())?;
    let mut count = 1_u64;
    for (&extent, part_extent) in shape.iter().zip(part_shape) {
        if extent.checked_rem(part_extent) != Some(0) {
            return None;
        }
        count = count.checked_mul(extent / part_extent)?;
    }
    Some(count)
}

pub(super) fn allocation(op: Op<'_>) -> Verdict {
    shaped::size_count(op.result(0).ty(), group(op, "sizes").len())
}

pub(super) fn copy(op: Op<'_>) -> Verdict {
    let [target, source] = ["target", "source"].map(|name| op.operand(group(op, name).start).ty());
    ensure!(
        target.element() == source.element() && shapes_agree(target, source),
        "cannot copy {source} to {target}"
    );
    Ok(())
}
