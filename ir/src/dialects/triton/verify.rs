//! The rules of Triton's ops that running them relies on. Layouts are not checked.

use crate::dialects::checks::{
    group, integer, integers, region_takes, region_yields, regions_give_results, types_of,
};
use crate::dialects::func;
use crate::module::{Op, Value};
use crate::schema::{Verdict, ensure};
use crate::uniqued::{Attr, Type};

/// The type of a value, or the tensor that a memory descriptor holds.
fn tile(value: Value<'_>) -> Type {
    value
        .ty()
        .memdesc_tile()
        .unwrap_or_else(|| value.ty().clone())
}

fn shape(value: Value<'_>) -> Vec<u64> {
    tile(value).static_shape().unwrap_or_default()
}

fn count(value: Value<'_>) -> u64 {
    shape(value).iter().product()
}

fn has_shape(value: Value<'_>, wanted: &[u64]) -> Verdict {
    ensure!(
        shape(value) == wanted,
        "needs the shape {wanted:?} where it has {}",
        value.ty()
    );
    Ok(())
}

fn axis(op: Op<'_>) -> Result<usize, String> {
    let axis = integer(op, "axis");
    let rank = op.operands().next().map_or(0, |first| shape(first).len());
    usize::try_from(axis)
        .ok()
        .filter(|&axis| axis < rank)
        .ok_or_else(|| format!("has no axis {axis}"))
}

pub(super) fn call(op: Op<'_>) -> Verdict {
    match op.resolve_attr("callee") {
        Some(callee) if callee.name() == "tt.func" => func::call(op, func::type_of(callee), 0),
        _ => Err("refers to no 'tt.func'".into()),
    }
}

/// The first operand and the first result have one element type.
pub(super) fn same_lanes(op: Op<'_>) -> Verdict {
    let [from, to] = [op.operand(0), op.result(0)].map(tile);
    ensure!(
        from.lane() == to.lane(),
        "cannot change the element type from {} to {}",
        from.lane(),
        to.lane()
    );
    Ok(())
}

/// All operands and results that have elements have one shape and one element type.
pub(super) fn same_tile(op: Op<'_>) -> Verdict {
    let types = op.operands().chain(op.results()).map(tile);
    let mut tiles = types.filter(|ty| ty.element().is_some());
    let Some(first) = tiles.next() else {
        return Ok(());
    };
    for other in tiles {
        ensure!(
            other.lane() == first.lane() && other.static_shape() == first.static_shape(),
            "cannot turn {first} into {other}"
        );
    }
    Ok(())
}

pub(super) fn bitcast(op: Op<'_>) -> Verdict {
    let [from, to] = [op.operand(0), op.result(0)].map(|value| value.ty().lane());
    ensure!(
        from.bit_width() == to.bit_width(),
        "cannot read {from} as {to}"
    );
    Ok(())
}

pub(super) fn elementwise(op: Op<'_>) -> Verdict {
    let first = op.results().next().ok_or("needs a result")?;
    let pack = op
        .attr("pack")
        .or(op.attr("packed_element"))
        .and_then(Attr::as_i64)
        .unwrap_or(1);
    ensure!(
        (1..=1024).contains(&pack),
        "cannot take {pack} elements at a time"
    );
    op.operands()
        .chain(op.results())
        .try_for_each(|value| has_shape(value, &shape(first)))
}

pub(super) fn map(op: Op<'_>) -> Verdict {
    let pack = integer(op, "pack") as usize;
    let packed = |types: Vec<_>| {
        types
            .into_iter()
            .flat_map(|ty| vec![Type::lane(ty); pack])
            .collect::<Vec<_>>()
    };
    ensure!(op.region(0).entry().is_some(), "needs a body");
    region_takes(op.region(0), &packed(types_of(op.operands())))?;
    region_yields(
        op.region(0),
        "tt.map_elementwise.return",
        &packed(types_of(op.results())),
    )
}

/// The tensor that the op's block pointer or descriptor stands for.
fn block(op: Op<'_>) -> Result<&Type, String> {
    let of = |ty| {
        Type::descriptor_block(ty)
            .or(Type::pointee(ty))
            .filter(|block| block.element().is_some())
    };
    op.operands()
        .chain(op.results())
        .find_map(|value| of(value.ty()))
        .ok_or_else(|| "has no block".into())
}

/// Besides `others`, the op has `lists` operands for each dimension of its block.
pub(super) fn indexes(op: Op<'_>, lists: usize, others: usize) -> Verdict {
    let rank = block(op)?.static_shape().unwrap_or_default().len();
    ensure!(rank > 0, "needs a block with a dimension");
    ensure!(
        op.operands().len() == others + lists * rank,
        "needs {rank} entries in each of its lists"
    );
    Ok(())
}

/// A load in im2col mode has a coordinate for each dimension of its tensor, which its type does not
/// give, and an offset for each but the first and the last.
pub(super) fn indexes_load(op: Op<'_>) -> Verdict {
    let offsets = group(op, "offsets").len();
    if offsets == 0 {
        return indexes(op, 1, 4);
    }
    ensure!(
        group(op, "coord").len() == offsets + 2,
        "needs two coordinates more than it has offsets"
    );
    Ok(())
}

/// The last tensor or memory descriptor of the op, if its elements are as wide as the block's.
fn moved(op: Op<'_>) -> Result<Value<'_>, String> {
    let moved = op
        .operands()
        .chain(op.results())
        .rfind(|&value| tile(value).element().is_some());
    let width = block(op)?.lane().bit_width();
    let fits = |&moved: &Value<'_>| width.is_some() && tile(moved).lane().bit_width() == width;
    moved
        .filter(fits)
        .ok_or_else(|| "needs the element type of its descriptor".into())
}

pub(super) fn moves_block(op: Op<'_>) -> Verdict {
    let wanted: u64 = block(op)?
        .static_shape()
        .unwrap_or_default()
        .iter()
        .product();
    ensure!(
        count(moved(op)?) == wanted,
        "needs to move the {wanted} elements of its descriptor's block"
    );
    Ok(())
}

pub(super) fn moves_rows(op: Op<'_>) -> Verdict {
    match block(op)?.static_shape().unwrap_or_default()[..] {
        [1, columns] => has_shape(moved(op)?, &[count(op.operand(1)), columns]),
        _ => Err("needs a descriptor whose block is one row".into()),
    }
}

pub(super) fn tensor_map(op: Op<'_>) -> Verdict {
    let len = |name| group(op, name).len();
    let rank = len("box_dim");
    ensure!((1..=5).contains(&rank), "needs a rank from 1 to 5");
    // The innermost dimension has no stride.
    ensure!(
        len("global_dim") == rank
            && len("global_stride") == rank - 1
            && len("element_stride") == rank,
        "needs lists that suit the rank {rank}"
    );
    Ok(())
}

pub(super) fn range(op: Op<'_>) -> Verdict {
    let len = integer(op, "end") - integer(op, "start");
    has_shape(op.result(0), &[len.max(0) as u64])
}

pub(super) fn reshape(op: Op<'_>) -> Verdict {
    ensure!(
        count(op.operand(0)) == count(op.result(0)),
        "cannot change the number of elements"
    );
    Ok(())
}

pub(super) fn broadcast(op: Op<'_>) -> Verdict {
    let [from, to] = [op.operand(0), op.result(0)].map(shape);
    let fits = from.len() == to.len()
        && from
            .iter()
            .zip(&to)
            .all(|(from, to)| from == to || *from == 1);
    ensure!(fits, "cannot broadcast {from:?} to {to:?}");
    Ok(())
}

pub(super) fn transpose(op: Op<'_>) -> Verdict {
    let from = shape(op.operand(0));
    let order = integers(op, "order");
    let is_permutation =
        order.len() == from.len() && (0..from.len() as i64).all(|axis| order.contains(&axis));
    ensure!(is_permutation, "needs a permutation as its order");
    has_shape(
        op.result(0),
        &order
            .iter()
            .map(|&axis| from[axis as usize])
            .collect::<Vec<_>>(),
    )
}

pub(super) fn cat(op: Op<'_>) -> Verdict {
    ensure!(
        2 * count(op.operand(0)) == count(op.result(0)),
        "needs a result that holds both operands"
    );
    Ok(())
}

pub(super) fn pairs(half: Value<'_>, whole: Value<'_>) -> Verdict {
    has_shape(whole, &[shape(half), vec![2]].concat())
}

pub(super) fn gather(op: Op<'_>) -> Verdict {
    selects_along_axis(op, op.operand(1), op.result(0))
}

/// The operands are a buffer, values, indices and perhaps a mask or a token.
pub(super) fn scatter(op: Op<'_>) -> Verdict {
    let [buffer, values, indices] = [0, 1, 2].map(|index| op.operand(index));
    ensure!(
        tile(buffer).lane() == values.ty().lane(),
        "needs values of its buffer's element type"
    );
    let masks = op.operands().skip(3);
    let mut masks = masks.filter(|mask| mask.ty().element().is_some());
    masks.try_for_each(|mask| has_shape(mask, &shape(indices)))?;
    selects_along_axis(op, indices, values)
}

/// Each of `indices` selects the place in the first operand for one lane of `values`.
fn selects_along_axis(op: Op<'_>, indices: Value<'_>, values: Value<'_>) -> Verdict {
    let axis = axis(op)?;
    let source = shape(op.operand(0));
    let indices = shape(indices);
    let fits = source.len() == indices.len()
        && (0..source.len()).all(|other| other == axis || indices[other] <= source[other]);
    ensure!(
        fits,
        "needs indices that fit its source in every other dimension"
    );
    has_shape(values, &indices)
}

pub(super) fn unpacks(op: Op<'_>) -> Verdict {
    let mut wanted = shape(op.operand(0));
    wanted[axis(op)?] *= 2;
    has_shape(op.result(0), &wanted)
}

/// For `tt.reduce` and `tt.scan`.
pub(super) fn combines(op: Op<'_>) -> Verdict {
    let axis = axis(op)?;
    let mut wanted = shape(op.operand(0));
    op.operands()
        .try_for_each(|operand| has_shape(operand, &wanted))?;
    if op.name() == "tt.reduce" {
        wanted.remove(axis);
    }
    op.results()
        .try_for_each(|result| has_shape(result, &wanted))?;
    let lanes: Vec<_> = op.operands().map(|operand| operand.ty().lane()).collect();
    ensure!(
        op.results()
            .map(|result| result.ty().lane())
            .eq(lanes.clone()),
        "needs a result for each operand"
    );
    region_takes(op.region(0), &lanes.repeat(2))?;
    region_yields(op.region(0), &format!("{}.return", op.name()), &lanes)
}

pub(super) fn dot(op: Op<'_>) -> Verdict {
    let [a, b, c] = [0, 1, 2].map(|index| shape(op.operand(index)));
    let fits = match (&a[..], &b[..], &c[..]) {
        ([first @ .., m, k], [second @ .., depth, n], [batch @ .., rows, columns]) => {
            batch.len() <= 1 && [first, second] == [batch; 2] && (m, n, k) == (rows, columns, depth)
        }
        _ => false,
    };
    ensure!(fits, "cannot multiply {a:?} by {b:?} into {c:?}");
    let lanes = [0, 1, 2].map(|index| tile(op.operand(index)).lane().clone());
    let kinds = lanes.map(|lane| lane.bit_width().map(|_| lane.float_format().is_some()));
    ensure!(kinds == [kinds[2]; 3], "needs only integers or only floats");
    Ok(())
}

pub(super) fn slab(op: Op<'_>) -> Verdict {
    match &shape(op.operand(0))[..] {
        [] => Err("needs a source with a dimension".into()),
        [_] => has_shape(op.result(0), &[1]),
        [_, rest @ ..] => has_shape(op.result(0), rest),
    }
}

pub(super) fn subslice(op: Op<'_>) -> Verdict {
    let from = shape(op.operand(0));
    let to = shape(op.result(0));
    let offsets = integers(op, "offsets");
    let is_inside =
        |axis: usize| offsets[axis] >= 0 && offsets[axis] as u64 + to[axis] <= from[axis];
    ensure!(
        [to.len(), offsets.len()] == [from.len(); 2] && (0..from.len()).all(is_inside),
        "leaves its source"
    );
    Ok(())
}

pub(super) fn copies_in(op: Op<'_>) -> Verdict {
    let is_same = op.operand(0).ty().lane().pointee() == Some(tile(op.operand(1)).lane());
    ensure!(is_same, "needs pointers to the elements of its buffer");
    has_shape(op.operand(1), &shape(op.operand(0)))
}

pub(super) fn mask(op: Op<'_>) -> Verdict {
    regions_give_results(op, "ttg.mask.return")
}

pub(super) fn specializes(op: Op<'_>) -> Verdict {
    ensure!(op.region(0).entry().is_some(), "needs a default region");
    region_takes(op.region(0), &[])?;
    region_yields(op.region(0), "ttg.warp_yield", &types_of(op.results()))?;
    op.warp_partitions().into_iter().try_for_each(|partition| {
        ensure!(
            partition.entry().is_some(),
            "needs a body in each partition"
        );
        region_takes(partition, &types_of(op.operands()))
    })
}

impl<'m> Op<'m> {
    /// The regions of a `ttg.warp_specialize` that run beside its first. The generic form has them
    /// in a nested op.
    pub fn warp_partitions(self) -> Vec<crate::Region<'m>> {
        let holder = self
            .regions()
            .nth(1)
            .and_then(|region| region.entry()?.terminator());
        match holder.filter(|holder| holder.name() == "ttg.warp_specialize.partitions") {
            Some(holder) => holder.regions().collect(),
            None => self.regions().skip(1).collect(),
        }
    }
}
