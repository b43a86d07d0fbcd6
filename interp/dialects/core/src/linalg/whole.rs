//! Running a structured op at one go, where that gives what running it point by point would.
//! Memrefs are read into tensors first, and written back afterwards.

use std::ops::RangeInclusive;

use mliri_kit::dot::Dot;
use mliri_kit::lanewise::map_words;
use mliri_kit::memref::view::View;
use mliri_kit::shape::{Indices, shape_of, sizes_of};
use mliri_kit::slice::{Placement, gather_box};
use mliri_machine::OpContext;
use mliri_machine::program::Tier;
use mliri_machine::stop::Result;
use mliri_machine::value::{Tensor, Value};
use mliri_semantics::Choice;

use super::dataflow::{Dataflow, Products, Source, word_width};
use super::nest::{Nest, Operand};
use super::plan::{Access, Plan};
use super::{columns, regrouping};

/// A run cannot pause inside an op that runs at one go, so a longer one runs point by point.
const MAX_STEPS: u64 = 1 << 35;
const MAX_STAGED_ELEMENTS: u64 = 1 << 28;
/// Reading a memref whole does not pay if it has more than this many elements for each point.
const MAX_ELEMENTS_PER_POINT: u64 = 16;

/// An operand as a tensor, and where the iterations fall in it.
pub(super) struct Staged {
    pub lanes: Value,
    pub place: Placement,
}

/// False, with nothing changed, if the op has to run point by point.
pub(super) fn run(
    cx: &mut OpContext<'_>,
    plan: &Plan,
    nest: &Nest,
    operands: &mut [Operand],
) -> Result<bool> {
    let Some(flow) = &plan.dataflow else {
        return Ok(false);
    };
    let is_indexed = |source: &&Source| matches!(source, Source::Index(_));
    let moved = flow
        .moved()
        .filter(|source| !is_indexed(source) && plan.outputs()[0].is_permutation());
    let is_reduced = |output: &Access| output.is_projection() && !output.is_permutation();
    let products = flow
        .products(plan.inputs)
        .filter(|_| is_reduced(&plan.outputs()[0]));
    let is_reduced_alike = |output: &Access| {
        let is_kept = |axis| output.has_plain_loop(axis) || plan.rounding_loops.contains(&axis);
        is_reduced(output) && (0..plan.loops).all(is_kept)
    };
    let accumulators = (cx.env.chooser.perturbs() && plan.outputs().iter().all(is_reduced_alike))
        .then(|| regrouping::accumulators(plan, flow))
        .flatten();
    // Columns make their choices in another order, which only seed 0 does not show.
    let has_columns = cx.program().tier == Tier::Block
        && cx.options().seed == 0
        && flow.nodes.iter().all(|node| node.width.is_some());
    let steps = nest.count().saturating_mul(plan.cost);
    let is_short = steps <= MAX_STEPS && steps <= cx.options().max_steps.saturating_sub(cx.steps());
    if !(is_short
        && (moved.is_some() || products.is_some() || accumulators.is_some() || has_columns)
        && buffers_are_apart(plan, operands))
    {
        return Ok(false);
    }
    let mut staged = Vec::with_capacity(operands.len());
    for (operand, access) in operands.iter().zip(&plan.accesses) {
        let Some(lanes) = stage(cx, operand, access, nest)? else {
            return Ok(false);
        };
        let Some(place) = nest.place(access, lanes.tensor()?.shape()) else {
            return Ok(false);
        };
        staged.push(Staged { lanes, place });
    }
    if let Some(source) = moved {
        staged[plan.inputs].lanes = move_elements(cx, source, &plan.outputs()[0], &staged)?.into();
    } else if let Some(accumulators) = accumulators {
        regrouping::run(cx, plan, flow, &accumulators, nest, &mut staged)?;
    } else if let Some(sums) =
        products.and_then(|products| sum_products(cx, &products, nest, &staged))
    {
        staged[plan.inputs].lanes = sums.into();
    } else if has_columns {
        forget_overwritten(plan, flow, &mut staged)?;
        columns::run(cx, plan, flow, nest, &mut staged)?;
    } else {
        return Ok(false);
    }
    cx.count_steps(steps);
    for (output, Staged { lanes, .. }) in operands.iter_mut().zip(staged).skip(plan.inputs) {
        match output {
            Operand::Buffer(view) => view.write(cx, lanes.tensor()?)?,
            Operand::Scalar(tensor) | Operand::Tensor(tensor) => *tensor = lanes,
        }
    }
    Ok(true)
}

/// `None` for a memref that is better, or only safely, read point by point.
fn stage(
    cx: &mut OpContext<'_>,
    operand: &Operand,
    access: &Access,
    nest: &Nest,
) -> Result<Option<Value>> {
    let view = match operand {
        Operand::Scalar(value) => return Ok(Some(Tensor::splat(&[], value.clone()).into())),
        Operand::Tensor(value) => return Ok(Some(value.clone())),
        Operand::Buffer(view) => view,
    };
    let elements = view
        .sizes()
        .iter()
        .fold(1, |count: u64, &size| count.saturating_mul(size as u64));
    let limit = MAX_STAGED_ELEMENTS.min(nest.count().saturating_mul(MAX_ELEMENTS_PER_POINT));
    let Some(width) = word_width(view.element()).filter(|_| elements <= limit) else {
        return Ok(None);
    };
    Ok(if !access.is_read {
        Some(Tensor::splat(&shape_of(view.sizes())?, Value::int(width, 0)).into())
    } else if access.is_projection() {
        Some(view.read(cx)?.into())
    } else if cx.memory.has_watchers() {
        None
    } else {
        // The fault may lie in an element that no point reads.
        view.read(cx).ok().map(Value::from)
    })
}

/// Whether every output memref is written whole, and no point can see what another wrote through a
/// different name.
fn buffers_are_apart(plan: &Plan, operands: &[Operand]) -> bool {
    let buffers = operands.iter().zip(&plan.accesses).enumerate().filter_map(
        |(position, (operand, access))| {
            if let Operand::Buffer(view) = operand {
                Some((position, view, access))
            } else {
                None
            }
        },
    );
    buffers
        .clone()
        .filter(|&(position, ..)| position >= plan.inputs)
        .all(|(position, output, access)| {
            let Some(written) =
                bytes(output).filter(|_| access.is_projection() && has_distinct_elements(output))
            else {
                return false;
            };
            buffers
                .clone()
                .filter(|&(other, ..)| other != position)
                .all(|(_, view, other)| {
                    let is_in_place = view.memref() == output.memref()
                        && view.element() == output.element()
                        && view.is_strided()
                        && other.map == access.map
                        && access.is_permutation();
                    is_in_place
                        || bytes(view).is_some_and(|touched| {
                            touched.end() < written.start() || written.end() < touched.start()
                        })
                })
        })
}

/// The addresses from the first to the last of a strided memref.
fn bytes(view: &View) -> Option<RangeInclusive<u64>> {
    let mut ends = [view.memref().offset; 2];
    for (&size, &stride) in view.sizes().iter().zip(&view.memref().strides) {
        let end = &mut ends[usize::from(stride > 0)];
        *end = end.checked_add(stride.checked_mul(size - 1)?)?;
    }
    let [first, last] = ends.map(|end| view.at_position(end).address());
    (view.is_strided() && first <= last)
        .then_some(first..=last.checked_add(view.element_size().checked_sub(1)?)?)
}

/// Whether each stride passes all that the shorter ones reach.
fn has_distinct_elements(view: &View) -> bool {
    let strides = &view.memref().strides;
    let mut axes: Indices = (0..)
        .zip(view.sizes())
        .filter(|&(_, &size)| size > 1)
        .map(|(axis, _)| axis)
        .collect();
    axes.sort_unstable_by_key(|&axis| strides[axis as usize].unsigned_abs());
    let reach = |reach: u64, &axis: &i64| {
        let stride = strides[axis as usize].unsigned_abs();
        let size = view.sizes()[axis as usize] as u64;
        reach
            .checked_add(stride.checked_mul(size - 1)?)
            .filter(|_| stride > reach)
    };
    axes.iter().try_fold(0, reach).is_some()
}

/// The last operand, with each element from `source`.
fn move_elements(
    cx: &OpContext<'_>,
    source: &Source,
    output: &Access,
    operands: &[Staged],
) -> Result<Tensor> {
    let last = &operands[operands.len() - 1];
    let shape = last.lanes.tensor()?.shape();
    let Staged { lanes, place } = match source {
        Source::Constant(value) => return Ok(Tensor::splat(shape, value.clone())),
        Source::Captured(value) => {
            return Ok(Tensor::splat(
                shape,
                cx.value(cx.op().module().value(*value))?,
            ));
        }
        Source::Operand(operand) => &operands[*operand],
        Source::Index(_) | Source::Computed(..) => last,
    };
    let strides = output
        .plain_loops()
        .flatten()
        .map(|axis| place.strides[axis])
        .collect();
    gather_box(
        lanes.tensor()?,
        &Placement {
            offset: place.offset,
            strides,
        },
        &sizes_of(shape),
    )
}

/// Vectorizing a contraction fuses its products into the sums, so other seeds may.
fn sum_products(
    cx: &mut OpContext<'_>,
    products: &Products,
    nest: &Nest,
    operands: &[Staged],
) -> Option<Tensor> {
    let [left, right] = products.factors.map(|(operand, conversion)| {
        let Staged { lanes, place } = &operands[operand];
        let converted =
            conversion.map(|cast| map_words([lanes], cast.to, |[a]| cast.quick([a; 3])));
        Some((converted.unwrap_or_else(|| Some(lanes.clone()))?, place))
    });
    let left = left?;
    let right = right?;
    let sums = operands.last()?;
    let operands = [
        (left.0.tensor().ok()?, left.1),
        (right.0.tensor().ok()?, right.1),
        (sums.lanes.tensor().ok()?, &sums.place),
    ];
    let is_fused = products.format.is_some() && cx.env.chooser.choose(Choice::Fusion, 2) == 1;
    Dot {
        extents: &nest.extents,
        operands,
    }
    .sums(products.width, products.format, is_fused)
}

/// An output that is written whole and never read starts as defined zeros, which are the quickest
/// to replace.
fn forget_overwritten(plan: &Plan, flow: &Dataflow, operands: &mut [Staged]) -> Result<()> {
    for ((output, access), &node) in operands[plan.inputs..]
        .iter_mut()
        .zip(plan.outputs())
        .zip(&flow.yielded)
    {
        match flow.nodes[node]
            .width
            .filter(|_| !access.is_read && access.is_projection())
        {
            Some(width) => {
                output.lanes = Tensor::zeros(output.lanes.tensor()?.shape(), width)?.into()
            }
            None => output.lanes.tensor_mut()?.spread()?,
        }
    }
    Ok(())
}
