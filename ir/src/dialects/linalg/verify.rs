//! What `linalg` ops need beyond their signatures. Extents that are known only at run time are
//! checked then.

use super::maps::{self, are_dimensions, element};
use super::named::Named;
use crate::dialects::checks::{
    integer, integers, region_takes, region_yields, same_types, shapes_agree, types_of,
};
use crate::dialects::shaped::{dims, rank, ranked, same_element};
use crate::module::Op;
use crate::schema::{SEGMENTS, Verdict, ensure};
use crate::syntax::pieces::DYNAMIC;
use crate::uniqued::{AffineExpr, AffineMap, Attr, Type, TypeKind};

pub(super) fn structured(op: Op<'_>) -> Verdict {
    let operands = types_of(op.operands());
    let maps = maps::of_op(op)?;
    ensure!(
        maps.len() == operands.len(),
        "has {} operands, but {} indexing maps",
        operands.len(),
        maps.len()
    );
    let loops = op
        .attr("iterator_types")
        .and_then(Attr::as_array)
        .map_or(maps[0].dims as usize, <[_]>::len);
    for (position, (map, ty)) in maps.iter().zip(&operands).enumerate() {
        let is_ranked = dims(ty).is_some()
            || !matches!(ty.kind(), TypeKind::Tensor { .. } | TypeKind::MemRef { .. });
        let fits = is_ranked && map.results.len() == rank(ty);
        ensure!(
            fits,
            "needs operand {position} to have rank {}, but its type is {ty}",
            map.results.len()
        );
        ensure!(
            map.dims as usize == loops && map.symbols == 0,
            "needs map {position} to take its {loops} loops and no symbol"
        );
    }
    static_extents(&maps, &operands, loops)?;
    let outputs = match op.name() {
        "linalg.reduce" => operands.len() / 2,
        _ if op.has_attr(SEGMENTS) && op.schema().declares(SEGMENTS) => op.operand_group(1).len(),
        _ => 1,
    };
    ensure!(
        outputs == 1 || Named::find(op.name()).is_none(),
        "needs one output"
    );
    let outputs = &operands[operands.len() - outputs..];
    results_follow(op, outputs)?;
    region_takes(
        op.region(0),
        &operands.iter().copied().map(element).collect::<Vec<_>>(),
    )?;
    region_yields(
        op.region(0),
        "linalg.yield",
        &outputs.iter().copied().map(element).collect::<Vec<_>>(),
    )
}

fn results_follow(op: Op<'_>, outputs: &[&Type]) -> Verdict {
    let tensors: Vec<_> = outputs
        .iter()
        .copied()
        .filter(|ty| matches!(ty.kind(), TypeKind::Tensor { .. }))
        .collect();
    same_types("its results", &types_of(op.results()), &tensors)
}

/// Each loop takes its extent from a dimension that it indexes alone. If all are known, those must
/// agree.
fn static_extents(maps: &[AffineMap], operands: &[&Type], loops: usize) -> Verdict {
    let dimensions = maps
        .iter()
        .zip(operands)
        .flat_map(|(map, ty)| map.results.iter().zip(ranked(ty)));
    let plain = dimensions.filter_map(|(index, &size)| {
        if let AffineExpr::Dim(own) = index {
            Some((*own as usize, size))
        } else {
            None
        }
    });
    let mut extents = vec![None; loops];
    for (position, size) in plain.clone() {
        extents[position].get_or_insert(size);
    }
    if let Some(position) = extents.iter().position(Option::is_none) {
        return Err(format!(
            "has no operand that gives the extent of loop {position}"
        ));
    }
    let Some(extents) = extents
        .into_iter()
        .map(Option::flatten)
        .collect::<Option<Vec<_>>>()
    else {
        return Ok(());
    };
    for (position, size) in plain {
        let extent = extents[position];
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

/// `plain` is the position of the operand that is not packed, and `dynamic` the number of tile
/// operands.
pub(super) fn tiling(op: Op<'_>, plain: usize, dynamic: usize) -> Verdict {
    let (plain, packed) = (
        rank(op.operand(plain).ty()),
        rank(op.operand(1 - plain).ty()),
    );
    let [tiled, tiles, order] =
        ["inner_dims_pos", "static_inner_tiles", "outer_dims_perm"].map(|name| integers(op, name));
    ensure!(
        are_dimensions(tiled, plain),
        "needs distinct 'inner_dims_pos' below {plain}"
    );
    ensure!(
        tiles.len() == tiled.len(),
        "needs a tile size for each of 'inner_dims_pos'"
    );
    ensure!(
        tiles.iter().filter(|&&size| size == DYNAMIC).count() == dynamic,
        "needs an operand for each dynamic tile size"
    );
    ensure!(
        packed == plain + tiles.len(),
        "needs its packed operand to have rank {}",
        plain + tiles.len()
    );
    let permutes = order.is_empty() || (order.len() == plain && are_dimensions(order, plain));
    ensure!(
        permutes,
        "needs 'outer_dims_perm' to be a permutation of {plain} dimensions"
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
