//! `linalg.pack` and `linalg.unpack`, which go between a *plain* tensor and a *packed* one. The
//! packed one has an outer dimension for each plain dimension, and then those of one tile. Either
//! may be a memref instead.

use std::borrow::Cow;

use mliri_ir::Attr;
use mliri_kit::memref::view::{View, is_memref};
use mliri_kit::mixed_list::MixedList;
use mliri_kit::shape::{Indices, shape_of, show_shape, sizes_of};
use mliri_kit::slice::{Placement, copy_box, gather_box};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};

/// An outer dimension of the packed tensor.
struct OuterDimension {
    /// The dimension of the plain tensor that it runs along.
    plain_axis: usize,
    /// The position of its tile among the tile sizes, if it has one.
    tile: Option<usize>,
    /// Whether the IR shows its size, the plain size and the size of the tile.
    is_static: bool,
}

/// What the IR says about the tiles.
struct TilingPlan {
    plain: Operand,
    packed: Operand,
    outer_dimensions: Vec<OuterDimension>,
    /// For each tile size, the plain dimension that it cuts.
    tiled_axes: Vec<usize>,
    tile_sizes: MixedList,
}

/// How the packed tensor lies over the plain one, in one execution.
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

impl TilingPlan {
    fn prepare(op: OpView<'_>, plain: Operand, packed: Operand) -> Result<Self> {
        let axes = |name| -> Vec<usize> {
            let list = op.attr(name).and_then(Attr::as_dense_array);
            list.unwrap_or_default()
                .iter()
                .map(|&axis| axis as usize)
                .collect()
        };
        let tiled_axes = axes("inner_dims_pos");
        let permutation = axes("outer_dims_perm");
        let tile_sizes = MixedList::prepare(
            op,
            "static_inner_tiles",
            op.variadic("tiles")?,
            "a tile size",
        )?;
        let shape = |operand| {
            op.type_of(operand)
                .ranked_shape()
                .ok_or_else(|| Stop::invalid("the tensor has no rank"))
        };
        let plain_shape = shape(plain)?;
        let packed_shape = shape(packed)?;
        let outer_dimension = |outer: usize| {
            let plain_axis = permutation.get(outer).copied().unwrap_or(outer);
            let tile = tiled_axes.iter().position(|&axis| axis == plain_axis);
            let is_static = plain_shape[plain_axis].is_some()
                && packed_shape[outer].is_some()
                && tile.is_none_or(|tile| tile_sizes.static_entry(tile).is_some());
            OuterDimension {
                plain_axis,
                tile,
                is_static,
            }
        };
        Ok(Self {
            plain,
            packed,
            outer_dimensions: (0..plain_shape.len()).map(outer_dimension).collect(),
            tiled_axes,
            tile_sizes,
        })
    }

    /// Undefined behaviour unless the packed shape is the plain one in these tiles.
    fn read(&self, cx: &OpContext<'_>) -> Result<Tiling> {
        let plain = sizes_of_operand(cx, self.plain)?;
        let packed = sizes_of_operand(cx, self.packed)?;
        let tiles = self.tile_sizes.read(cx)?;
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
        let tile_size = |outer: &OuterDimension| outer.tile.map_or(1, |tile| tiles[tile]);

        let mut padded = plain.clone();
        let mut has_spare_tiles = false;
        for (outer, &tile_count) in self.outer_dimensions.iter().zip(&packed) {
            let axis = outer.plain_axis;
            padded[axis] = tile_count.saturating_mul(tile_size(outer));
            let padding = padded[axis] - plain[axis];
            if padding < 0 || (padding > 0 && outer.tile.is_none()) {
                return Err(misfit());
            }
            has_spare_tiles |= padding >= tile_size(outer) && !outer.is_static;
        }
        // The padded tensor must not be too large to exist.
        shape_of(&padded)?;

        let strides = Placement::row_major(&padded).strides;
        let outer_stride =
            |outer: &OuterDimension| strides[outer.plain_axis].wrapping_mul(tile_size(outer));
        let outer_strides = self.outer_dimensions.iter().map(outer_stride);
        let inner_strides = self.tiled_axes.iter().map(|&axis| strides[axis]);
        let place = Placement {
            offset: 0,
            strides: outer_strides.chain(inner_strides).collect(),
        };
        Ok(Tiling {
            plain,
            packed,
            padded,
            place,
            has_spare_tiles,
        })
    }
}

fn sizes_of_operand(cx: &OpContext<'_>, operand: Operand) -> Result<Indices> {
    if is_memref(cx.type_of(operand)) {
        return Ok(View::of_operand(cx, operand)?.sizes().into());
    }
    Ok(sizes_of(cx.read(operand)?.tensor()?.shape()))
}

/// The elements of a tensor or a memref.
fn contents(cx: &mut OpContext<'_>, operand: Operand) -> Result<Value> {
    if is_memref(cx.type_of(operand)) {
        return Ok(View::of_operand(cx, operand)?.read(cx)?.into());
    }
    cx.read(operand)
}

/// Writes `elements` to a destination that is a memref, and otherwise gives them as the result.
fn deliver(cx: &mut OpContext<'_>, destination: Operand, elements: Tensor) -> Step {
    if !is_memref(cx.type_of(destination)) {
        return Flow::result(elements);
    }
    View::of_operand(cx, destination)?.write(cx, &elements)?;
    Flow::done()
}

pub(super) struct Pack {
    tiling: TilingPlan,
    padding: Option<Operand>,
}

impl Pack {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let [plain, packed] = op.all_named(["source", "dest"])?;
        Ok(Self {
            tiling: TilingPlan::prepare(op, plain, packed)?,
            padding: op.optional("padding")?,
        })
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let tiling = self.tiling.read(cx)?;
        let source = contents(cx, self.tiling.plain)?;
        let padded = self.pad(cx, &tiling, source.tensor()?)?;
        let packed = gather_box(&padded, &tiling.place, &tiling.packed)?;
        deliver(cx, self.tiling.packed, packed)
    }

    /// "It is UB if the tile does not perfectly divide the dimension", and "if extra padding is
    /// requested". MLIR 22 refuses extra padding that the types show, so there it is an older
    /// MLIR's, which allowed it.
    fn pad<'t>(
        &self,
        cx: &OpContext<'_>,
        tiling: &Tiling,
        source: &'t Tensor,
    ) -> Result<Cow<'t, Tensor>> {
        if tiling.padded == tiling.plain {
            return Ok(Cow::Borrowed(source));
        }
        let undefined = |fault: &str| {
            let plain = show_shape(&tiling.plain);
            let padded = show_shape(&tiling.padded);
            let message = format!("the shape {plain} is padded to {padded}, with {fault}");
            Stop::ub(Ub::Precondition, message)
        };
        if tiling.has_spare_tiles {
            return Err(undefined("a tile that is all padding"));
        }
        let padding = self.padding.ok_or_else(|| undefined("no padding value"))?;
        let mut padded = Tensor::splat(&shape_of(&tiling.padded)?, cx.read(padding)?);
        let to = Placement::row_major(&tiling.padded);
        let from = Placement::row_major(&tiling.plain);
        copy_box(&mut padded, &to, source, &from, &tiling.plain)?;
        Ok(Cow::Owned(padded))
    }
}

pub(super) struct Unpack(TilingPlan);

impl Unpack {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let [packed, plain] = op.all_named(["source", "dest"])?;
        TilingPlan::prepare(op, plain, packed).map(Self)
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let Self(plan) = self;
        let tiling = plan.read(cx)?;
        let source = contents(cx, plan.packed)?;
        let source = source.tensor()?;
        if source.is_empty() {
            let unchanged = contents(cx, plan.plain)?;
            return deliver(cx, plan.plain, unchanged.tensor()?.clone());
        }
        let mut padded = Tensor::splat(&shape_of(&tiling.padded)?, source.get(0));
        let from = Placement::row_major(&tiling.packed);
        copy_box(&mut padded, &tiling.place, source, &from, &tiling.packed)?;
        if tiling.padded == tiling.plain {
            return deliver(cx, plan.plain, padded);
        }
        let within_padded = Placement::row_major(&tiling.padded);
        deliver(
            cx,
            plan.plain,
            gather_box(&padded, &within_padded, &tiling.plain)?,
        )
    }
}
