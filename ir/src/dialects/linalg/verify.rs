//! What `linalg` ops need beyond their signatures. Extents that are known only at run time are
//! checked then.

use super::maps::{self, are_dimensions, element};
use super::named::Named;
use crate::dialects::checks::{
    group, integer, integers, region_takes, region_yields, same_types, shapes_agree, type_in_group,
    types_of,
};
use crate::dialects::shaped::{dynamic_count, rank, ranked, same_element};
use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::uniqued::{AffineMap, Attr, Dim, Type, TypeKind};

pub(super) fn structured(op: Op<'_>) -> Verdict {
    let operands = types_of(op.operands());
    let maps = maps::of_op(op)?;
    ensure!(
        maps.len() == operands.len(),
        "has {} operands, but {} indexing maps",
        operands.len(),
        maps.len()
    );
    let iterators = op.attr("iterator_types").and_then(Attr::as_array);
    let loops = iterators.map_or(maps[0].dims as usize, <[_]>::len);
    for (position, (map, ty)) in maps.iter().zip(&operands).enumerate() {
        let is_shaped = matches!(ty.kind(), TypeKind::Tensor { .. } | TypeKind::MemRef { .. });
        let is_unranked = is_shaped && ty.ranked_shape().is_none();
        let wanted = map.results.len();
        ensure!(
            !is_unranked && rank(ty) == wanted,
            "needs operand {position} to have rank {wanted}, but its type is {ty}"
        );
        ensure!(
            map.dims as usize == loops && map.symbols == 0,
            "needs map {position} to take its {loops} loops and no symbol"
        );
    }
    static_extents(&maps, &operands, loops)?;
    let output_count = match op.operands_named("inits") {
        Some(inits) => inits.len(),
        None if op.name() == "linalg.reduce" => operands.len() / 2,
        None => 1,
    };
    ensure!(
        output_count == 1 || Named::find(op.name()).is_none(),
        "needs one output"
    );
    let first_output = operands.len() - output_count;
    results_follow(op, &operands[first_output..])?;
    let elements: Vec<_> = operands.iter().copied().map(element).collect();
    region_takes(op.region(0), &elements)?;
    region_yields(op.region(0), "linalg.yield", &elements[first_output..])
}

/// There is a result for each output that is a tensor.
fn results_follow(op: Op<'_>, outputs: &[&Type]) -> Verdict {
    let is_tensor = |ty: &&Type| matches!(ty.kind(), TypeKind::Tensor { .. });
    let tensors: Vec<_> = outputs.iter().copied().filter(is_tensor).collect();
    same_types("its results", &types_of(op.results()), &tensors)
}

/// Each loop takes its extent from the first dimension that it indexes alone. If all extents are
/// static, the other such dimensions must agree.
fn static_extents(maps: &[AffineMap], operands: &[&Type], loops: usize) -> Verdict {
    let sizes_by_loop = maps
        .iter()
        .zip(operands)
        .flat_map(|(map, ty)| map.results.iter().zip(ranked(ty)))
        .filter_map(|(index, &size)| Some((index.as_dim()?, size)));
    let mut first_sizes: Vec<Option<Dim>> = vec![None; loops];
    for (position, size) in sizes_by_loop.clone() {
        first_sizes[position].get_or_insert(size);
    }
    if let Some(position) = first_sizes.iter().position(Option::is_none) {
        return Err(format!(
            "has no operand that gives the extent of loop {position}"
        ));
    }
    let extents: Option<Vec<i64>> = first_sizes.into_iter().flatten().collect();
    let Some(extents) = extents else {
        return Ok(());
    };
    for (position, size) in sizes_by_loop {
        let extent = extents[position];
        // As in MLIR, a dynamic size and a size of 0 agree with any.
        let size = size.unwrap_or(0);
        ensure!(
            extent == size || extent == 0 || size == 0,
            "gives loop {position} both the extents {extent} and {size}"
        );
    }
    Ok(())
}

pub(super) fn index(op: Op<'_>) -> Verdict {
    let maps = op
        .parent()
        .and_then(Op::indexing_maps)
        .ok_or("must be directly inside a structured op")?;
    let dim = integer(op, "dim");
    let loops = maps.first().map_or(0, |map| map.dims);
    ensure!(
        (0..loops.into()).contains(&dim),
        "names loop {dim}, but there are {loops}"
    );
    Ok(())
}

pub(super) fn one_element_type(op: Op<'_>) -> Verdict {
    same_element(op.operand(0).ty(), op.operand(1).ty())
}

pub(super) fn softmax(op: Op<'_>) -> Verdict {
    let input = op.operand(0).ty();
    let output = op.operand(1).ty();
    let dimension = integer(op, "dimension");
    ensure!(
        (0..rank(input) as i64).contains(&dimension),
        "names dimension {dimension}, which {input} does not have"
    );
    ensure!(
        shapes_agree(input, output),
        "needs {input} and {output} to have one shape"
    );
    results_follow(op, &[output])
}

/// For `linalg.pack` and `linalg.unpack`. The arguments name the groups of the two tensors.
pub(super) fn tiling(op: Op<'_>, unpacked: &str, packed: &str) -> Verdict {
    let [unpacked_rank, packed_rank] =
        [unpacked, packed].map(|name| type_in_group(op, name).map_or(0, rank));
    results_follow(op, &[op.operand(1).ty()])?;
    let tiled = integers(op, "inner_dims_pos");
    let tiles = integers(op, "static_inner_tiles");
    let order = integers(op, "outer_dims_perm");
    ensure!(
        are_dimensions(tiled, unpacked_rank),
        "needs distinct 'inner_dims_pos' below {unpacked_rank}"
    );
    ensure!(
        tiles.len() == tiled.len(),
        "needs a tile size for each of 'inner_dims_pos'"
    );
    ensure!(
        dynamic_count(tiles) == group(op, "tiles").len(),
        "needs an operand for each dynamic tile size"
    );
    let wanted = unpacked_rank + tiles.len();
    ensure!(
        packed_rank == wanted,
        "needs its packed operand to have rank {wanted}"
    );
    let permutes = order.len() == unpacked_rank && are_dimensions(order, unpacked_rank);
    ensure!(
        order.is_empty() || permutes,
        "needs 'outer_dims_perm' to be a permutation of {unpacked_rank} dimensions"
    );
    Ok(())
}

pub(super) fn ranks(op: Op<'_>, wanted: [usize; 2]) -> Verdict {
    let fits = op.operands().map(|operand| rank(operand.ty())).eq(wanted);
    ensure!(
        fits,
        "needs operands of the ranks {} and {}",
        wanted[0],
        wanted[1]
    );
    Ok(())
}
