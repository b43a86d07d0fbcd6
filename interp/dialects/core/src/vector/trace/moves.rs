//! Ops that make vectors and masks, and move lanes about.

use mliri_kit::mixed_list::Entry;
use mliri_kit::shape::{Indices, shape_of, sizes_of};
use mliri_kit::slice::Slice;
use mliri_machine::lanes::{Scalar, Tile, Traced, TracedValues, Tracer};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, decline_unless};
use mliri_machine::value::Shape;
use mliri_semantics::int::Predicate;

use crate::tensor::elements::FromElements;
use crate::tensor::trace::{from_elements, reshape};
use crate::traced::{Block, Elements, Line, gather, tile_len};
use crate::vector::lanes::{Extract, ExtractStrided, Insert, InsertStrided, Position};
use crate::vector::masking::Mask;
use crate::vector::masks::{ConstantMask, CreateMask, mask_below};
use crate::vector::rearrange::{Transpose, broadcast_strides, strides_of};
use crate::vector::{SourceAndShape, result_shape};

pub(super) fn register(ops: &mut Ops) {
    for name in ["vector.broadcast", "vector.splat"] {
        ops.def(name).traces(SourceAndShape::prepare, broadcast);
    }
    ops.def("vector.shape_cast")
        .traces(|op| op.all_named(["source"]), reshape);
    ops.def("vector.transpose")
        .traces(Transpose::prepare, transpose);
    ops.def("vector.extract")
        .traces(|op| Extract::prepare(op, Position::of_lists), extract);
    ops.def("vector.insert")
        .traces(|op| Insert::prepare(op, Position::of_lists), insert);
    ops.def("vector.extract_strided_slice")
        .traces(ExtractStrided::prepare, extract_strided);
    ops.def("vector.insert_strided_slice")
        .traces(InsertStrided::prepare, insert_strided);
    ops.def("vector.from_elements")
        .traces(FromElements::prepare, from_elements);
    ops.def("vector.to_elements").traces(
        |op| op.named("source"),
        |&source, t| {
            Ok(t.tile(source)?
                .lanes
                .iter()
                .map(|&lane| lane.into())
                .collect())
        },
    );
    ops.def("vector.step").traces(result_shape, step);
    ops.def("vector.create_mask")
        .traces(CreateMask::prepare, create_mask);
    ops.def("vector.constant_mask")
        .traces(ConstantMask::prepare, |plan, _| {
            mask(&plan.shape, &plan.bounds)
        });
    ops.def("vector.mask").traces(Mask::prepare, |plan, t| {
        decline_unless(plan.passthru.is_none())?;
        t.region(t.op().region(0), &[])
    });
}

fn broadcast(plan: &SourceAndShape, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let source = t.tile(plan.source)?;
    let strides = broadcast_strides(&source.shape, &plan.shape);
    Traced::result(gather(&source, 0, &strides, &plan.shape)?)
}

fn transpose(plan: &Transpose, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let source = t.tile(plan.source)?;
    Traced::result(gather(
        &source,
        0,
        &plan.strides(&source.shape),
        &plan.shape,
    )?)
}

/// The lanes of the part at a position in the leading dimensions, and the shape of that part.
fn part(
    t: &mut Tracer<'_, '_>,
    position: &Position,
    vector: &Tile,
) -> Attempt<(std::ops::Range<usize>, Shape)> {
    let Position::Indices(entries) = position else {
        return Err(Declined);
    };
    let mut first = 0;
    for ((entry, &extent), stride) in entries
        .iter()
        .zip(&vector.shape)
        .zip(strides_of(&vector.shape))
    {
        let index = match *entry {
            Entry::Static(index) => index,
            Entry::Dynamic(operand) => {
                let index = t.scalar(operand)?;
                t.fixed(index)?
            }
        };
        decline_unless((0..extent as i64).contains(&index))?;
        first += (index * stride) as usize;
    }
    let shape = Shape::from(vector.shape.get(entries.len()..).ok_or(Declined)?);
    Ok((first..first + shape.iter().product::<usize>(), shape))
}

fn extract(plan: &Extract, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let source = t.tile(plan.source)?;
    let (lanes, shape) = part(t, &plan.position, &source)?;
    match t.op().result_type()?.element() {
        Some(_) => Traced::result(Tile::new(&shape, &source.lanes[lanes])),
        None => Traced::result(source.lanes[lanes.start]),
    }
}

fn insert(plan: &Insert, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let value = t.tile(plan.value)?;
    let dest = t.tile(plan.dest)?;
    let (replaced, _) = part(t, &plan.position, &dest)?;
    decline_unless(replaced.len() == value.lanes.len())?;
    let mut lanes = dest.lanes.to_vec();
    lanes[replaced].copy_from_slice(&value.lanes);
    Traced::result(Tile::new(&dest.shape, lanes))
}

fn block_of(slice: &Slice) -> Block {
    let line = |(axis, &len): (usize, &i64)| Line { axis, len, step: 1 };
    Block {
        start: slice.offsets.iter().copied().map(Scalar::index).collect(),
        lines: slice.sizes.iter().enumerate().map(line).collect(),
    }
}

fn extract_strided(plan: &ExtractStrided, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let lanes = Elements::of_operand(t, plan.source)?.load_block(t, &block_of(&plan.slice))?;
    Traced::result(Tile::new(&shape_of(&plan.slice.sizes)?, lanes))
}

fn insert_strided(plan: &InsertStrided, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let value = t.tile(plan.value)?;
    Elements::of_operand(t, plan.dest)?.store_block(t, &block_of(&plan.slice), &value)
}

fn step(shape: &Shape, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    decline_unless(t.op().result_type()?.lane().bit_width() == Some(64))?;
    let lanes = (0..tile_len(&sizes_of(shape))? as i64).map(Scalar::index);
    Traced::result(Tile::new(shape, Vec::from_iter(lanes)))
}

fn create_mask(plan: &CreateMask, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let mut bounds = Indices::new();
    for (axis, bound) in t.scalars(plan.bounds)?.into_iter().enumerate() {
        let extent = plan.shape.get(axis).map_or(1, |&extent| extent as i64);
        let is_partial = t.holds(Predicate::Slt, bound, Scalar::index(extent))?;
        bounds.push(if is_partial { t.fixed(bound)? } else { extent });
    }
    mask(&plan.shape, &bounds)
}

fn mask(shape: &[usize], bounds: &[i64]) -> Attempt<TracedValues> {
    tile_len(&sizes_of(shape))?;
    Traced::result(Traced::Given(mask_below(shape, bounds)?.into()))
}
