//! Structured ops as lanes. Such an op is a nest of loops. But if it lies in a loop and works on
//! tensors, those are tiles, and its points are traced one by one.

use mliri_ir::TypeKind;
use mliri_kit::lanewise::lane_width;
use mliri_kit::maps;
use mliri_kit::shape::{Indices, position_in, shape_of};
use mliri_machine::lanes::{Scalar, Tile, Traced, TracedValues, Tracer};
use mliri_machine::stop::{Attempt, Declined, decline_unless};
use mliri_machine::value::{Tensor, Value};

use super::nest::Nest;
use super::plan::{Access, Plan};
use crate::affine::trace::apply;
use crate::memref::trace::loops_over;
use crate::traced::{Elements, points, tile_len};

pub(super) fn structured(plan: &Plan, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    if !plan.rounding_loops.is_empty() {
        t.require_plain_choices()?;
    }
    let op = t.op();
    let is_vector = |operand| matches!(op.type_of(operand).kind(), TypeKind::Vector { .. });
    decline_unless(!plan.operands.iter().any(is_vector))?;
    let operands = plan
        .operands
        .iter()
        .map(|operand| Elements::of_operand(t, operand));
    let operands = operands.collect::<Attempt<Vec<_>>>()?;
    let shapes: Vec<Indices> = operands
        .iter()
        .map(|operand| operand.sizes().into())
        .collect();
    let nest = Nest::of_shapes(plan, &shapes)?.ok_or(Declined)?;
    t.note_time(TIME_TO_START);
    if t.is_in_loop() && !op.result_ids().is_empty() {
        on_tiles(plan, t, &nest, &operands)
    } else {
        as_loops(plan, t, &nest, &operands)
    }
}

/// About how many nanoseconds the general function takes before its first point.
const TIME_TO_START: u64 = 1000;

/// Traces the body at one point, and gives what it yields.
fn body(
    plan: &Plan,
    t: &mut Tracer<'_, '_>,
    point: &[Scalar],
    arguments: &[Traced],
) -> Attempt<TracedValues> {
    for &(result, axis) in &plan.indices {
        t.assign(result, point[axis].into())?;
    }
    t.region(t.op().region(0), arguments)
}

/// The loops carry the outputs that are tensors.
fn as_loops(
    plan: &Plan,
    t: &mut Tracer<'_, '_>,
    nest: &Nest,
    operands: &[Elements],
) -> Attempt<TracedValues> {
    let (inputs, outputs) = operands.split_at(plan.inputs);
    let mut inits = TracedValues::new();
    for ((output, access), result) in outputs.iter().zip(plan.outputs()).zip(t.op().results()) {
        let Elements::Tensor { value, sizes } = output else {
            return Err(Declined);
        };
        // Zeros are quicker to overwrite than undef is.
        inits.push(match is_overwritten(access) {
            true => {
                let zero = Value::int(lane_width(result.ty())?, 0);
                Traced::Given(Tensor::splat(&shape_of(sizes)?, zero).into())
            }
            false => value.clone(),
        });
    }
    t.repeat_nest(
        &loops_over(&nest.extents),
        inits,
        &mut |t, point, carried| {
            let tensors = carried
                .into_iter()
                .map(|tensor| Elements::of_tensor(t, tensor));
            let tensors = tensors.collect::<Attempt<Vec<_>>>()?;
            let outputs = if tensors.is_empty() {
                outputs
            } else {
                &tensors
            };
            let mut locations = Vec::new();
            let mut arguments = TracedValues::new();
            for (operand, access) in inputs.iter().chain(outputs).zip(&plan.accesses) {
                let indices = apply(t, &access.map, point)?;
                let location = operand.locate_one(t, indices)?;
                locations.push(location);
                arguments.push(match access.is_read {
                    true => operand.load(t, location)?.into(),
                    false => Scalar::known(0).into(),
                });
            }
            t.note_time(locations.len() as u64);
            let yielded = body(plan, t, point, &arguments)?;
            let mut updated = TracedValues::new();
            for ((output, &location), value) in
                outputs.iter().zip(&locations[plan.inputs..]).zip(yielded)
            {
                updated.extend(output.store(t, [(location, value.scalar()?)])?);
            }
            Ok(updated)
        },
    )
}

/// Whether nothing is left of what an output held before.
fn is_overwritten(access: &Access) -> bool {
    !access.is_read && access.is_projection()
}

fn on_tiles(
    plan: &Plan,
    t: &mut Tracer<'_, '_>,
    nest: &Nest,
    operands: &[Elements],
) -> Attempt<TracedValues> {
    let points = points(&nest.extents)?;
    let mut tiles = Vec::new();
    for (operand, access) in operands.iter().zip(&plan.accesses) {
        let Elements::Tensor { value, sizes } = operand else {
            return Err(Declined);
        };
        let lanes = match is_overwritten(access) {
            true => vec![Scalar::known(0); tile_len(sizes)?],
            false => t.tile_of(value)?.lanes.to_vec(),
        };
        tiles.push((shape_of(sizes)?, lanes));
    }
    let mut positions = Vec::new();
    let mut arguments = Vec::new();
    for point in points {
        positions.clear();
        arguments.clear();
        for ((shape, lanes), access) in tiles.iter().zip(&plan.accesses) {
            let indices = maps::apply(&access.map, &point).map_err(|_| Declined)?;
            let position = position_in(shape, &indices)?;
            positions.push(position);
            arguments.push(lanes[position].into());
        }
        let point: Vec<_> = point.into_iter().map(Scalar::index).collect();
        let yielded = body(plan, t, &point, &arguments)?;
        let outputs = tiles.iter_mut().zip(&positions).skip(plan.inputs);
        for (((_, lanes), &position), value) in outputs.zip(yielded) {
            lanes[position] = value.scalar()?;
        }
    }
    let outputs = tiles.into_iter().skip(plan.inputs);
    Ok(outputs
        .map(|(shape, lanes)| Tile::new(&shape, lanes).into())
        .collect())
}
