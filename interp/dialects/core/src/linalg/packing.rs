//! `linalg.pack` and `linalg.unpack`.

use std::borrow::Cow;
use std::ops::Range;

use mliri_ir::Attr;
use mliri_kit::shape::{
    DYNAMIC, Indices, declared_shape, mixed_list, shape_of, show_shape, sizes_of,
};
use mliri_kit::slice::{Placement, copy_box, gather_box};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Tensor;
use mliri_machine::{Flow, OpContext, Step};

/// How the packed tensor lies over the plain one.
struct Tiling {
    plain: Indices,
    packed: Indices,
    /// The plain sizes that whole tiles would fill.
    padded: Indices,
    /// Where the elements of the packed tensor lie in a tensor of the padded sizes.
    place: Placement,
    /// Whether some dimension has more tiles than it needs, and only the sizes at run time show it.
    has_spare_tiles: bool,
}

impl Tiling {
    /// `plain_operand` is 0 or 1, and the other of the two is packed.
    fn of(cx: &OpContext<'_>, plain_operand: usize, tile_operands: Range<usize>) -> Result<Self> {
        let list = |name| {
            cx.op()
                .attr(name)
                .and_then(Attr::as_dense_array)
                .unwrap_or_default()
        };
        let sizes = |operand| Ok::<_, Stop>(sizes_of(cx.operand(operand)?.tensor()?.shape()));
        let is_static = |operand, axis: usize| {
            declared_shape(cx.operand_type(operand)).is_some_and(|sizes| sizes[axis].is_some())
        };
        let plain = sizes(plain_operand)?;
        let packed = sizes(1 - plain_operand)?;
        let tiled = list("inner_dims_pos");
        let tiles = mixed_list(cx, "static_inner_tiles", tile_operands, "a tile size")?;
        let misfit = || {
            let [plain, packed, tiles] = [&plain, &packed, &tiles].map(|sizes| show_shape(sizes));
            Stop::ub(
                Ub::Precondition,
                format!("the shape {packed} is not the shape {plain} in tiles {tiles}"),
            )
        };
        if tiles.iter().any(|&tile| tile <= 0) || packed[plain.len()..] != tiles[..] {
            return Err(misfit());
        }
        let plain_axis = |outer: usize| {
            list("outer_dims_perm")
                .get(outer)
                .map_or(outer, |&axis| axis as usize)
        };
        let tile_of = |axis: usize| {
            tiled
                .iter()
                .position(|&tiled_axis| tiled_axis == axis as i64)
        };
        let mut padded = plain.clone();
        let mut has_spare_tiles = false;
        for outer in 0..plain.len() {
            let axis = plain_axis(outer);
            let tile = tile_of(axis).map_or(1, |tile| tiles[tile]);
            padded[axis] = packed[outer].saturating_mul(tile);
            if padded[axis] < plain[axis] || (padded[axis] > plain[axis] && tile_of(axis).is_none())
            {
                return Err(misfit());
            }
            let is_known = is_static(plain_operand, axis)
                && is_static(1 - plain_operand, outer)
                && tile_of(axis).is_none_or(|tile| list("static_inner_tiles")[tile] != DYNAMIC);
            has_spare_tiles |= padded[axis] - plain[axis] >= tile && !is_known;
        }
        shape_of(&padded)?;
        let strides = Placement::row_major(&padded).strides;
        let outer = (0..plain.len())
            .map(plain_axis)
            .map(|axis| strides[axis].wrapping_mul(tile_of(axis).map_or(1, |tile| tiles[tile])));
        let strides = outer
            .chain(tiled.iter().map(|&axis| strides[axis as usize]))
            .collect();
        Ok(Self {
            place: Placement { offset: 0, strides },
            plain,
            packed,
            padded,
            has_spare_tiles,
        })
    }
}

/// "It is UB if the tile does not perfectly divide the dimension", and "if extra padding is
/// requested". MLIR 22 refuses extra padding that the types show, so there it is an older MLIR's,
/// which allowed it.
pub(super) fn pack(cx: &mut OpContext<'_>) -> Step {
    let tiling = Tiling::of(cx, 0, cx.op().operand_group(3))?;
    let source = cx.operand(0)?;
    let mut source = Cow::Borrowed(source.tensor()?);
    if tiling.padded != tiling.plain {
        let Some(padding) = cx
            .op()
            .operand_group(2)
            .next()
            .filter(|_| !tiling.has_spare_tiles)
        else {
            let plain = show_shape(&tiling.plain);
            let padded = show_shape(&tiling.padded);
            let fault = if tiling.has_spare_tiles {
                "a tile that is all padding"
            } else {
                "no padding value"
            };
            return Err(Stop::ub(
                Ub::Precondition,
                format!("the shape {plain} is padded to {padded}, with {fault}"),
            ));
        };
        let mut padded = Tensor::splat(&shape_of(&tiling.padded)?, cx.operand(padding)?);
        let to = Placement::row_major(&tiling.padded);
        let from = Placement::row_major(&tiling.plain);
        copy_box(&mut padded, &to, &source, &from, &tiling.plain)?;
        source = Cow::Owned(padded);
    }
    Flow::result(gather_box(&source, &tiling.place, &tiling.packed)?)
}

pub(super) fn unpack(cx: &mut OpContext<'_>) -> Step {
    let tiling = Tiling::of(cx, 1, 2..cx.op().operand_ids().len())?;
    let source = cx.operand(0)?;
    let source = source.tensor()?;
    if source.is_empty() {
        return Flow::result(cx.operand(1)?);
    }
    let mut padded = Tensor::splat(&shape_of(&tiling.padded)?, source.get(0));
    copy_box(
        &mut padded,
        &tiling.place,
        source,
        &Placement::row_major(&tiling.packed),
        &tiling.packed,
    )?;
    if tiling.padded == tiling.plain {
        return Flow::result(padded);
    }
    Flow::result(gather_box(
        &padded,
        &Placement::row_major(&tiling.padded),
        &tiling.plain,
    )?)
}
