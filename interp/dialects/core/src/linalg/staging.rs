//! Reading the operands of a structured op into tensors, so that it can run at one go.

use std::ops::RangeInclusive;

use mliri_kit::memref::view::View;
use mliri_kit::shape::shape_of;
use mliri_kit::slice::Placement;
use mliri_machine::OpContext;
use mliri_machine::stop::{Result, require};
use mliri_machine::value::{Tensor, Value};
use smallvec::SmallVec;

use super::dataflow::word_width;
use super::nest::{Nest, Shaped};
use super::plan::{Access, Plan};

const MAX_STAGED_ELEMENTS: u64 = 1 << 28;
/// Reading a memref whole does not pay if it has more than this many elements for each point.
const MAX_ELEMENTS_PER_POINT: u64 = 16;

/// An operand as a tensor, and where the iterations fall in it.
pub(super) struct Staged {
    pub lanes: Value,
    pub place: Placement,
}

/// `None` if some operand is better, or only safely, accessed point by point.
pub(super) fn stage(
    cx: &mut OpContext<'_>,
    plan: &Plan,
    nest: &Nest,
    operands: &[Shaped],
) -> Result<Option<Vec<Staged>>> {
    if !buffers_are_apart(plan, operands) {
        return Ok(None);
    }
    let mut staged = Vec::with_capacity(operands.len());
    for (operand, access) in operands.iter().zip(&plan.accesses) {
        let lanes = match operand {
            Shaped::Scalar(value) => Tensor::splat(&[], value.clone()).into(),
            Shaped::Tensor(value) => value.clone(),
            Shaped::Buffer(view) => match read_buffer(cx, view, access, nest)? {
                Some(tensor) => tensor.into(),
                None => return Ok(None),
            },
        };
        let Some(place) = nest.place(access, Value::tensor(&lanes)?.shape()) else {
            return Ok(None);
        };
        staged.push(Staged { lanes, place });
    }
    Ok(Some(staged))
}

/// Gives each output what was computed in its tensor.
pub(super) fn write_back(
    cx: &mut OpContext<'_>,
    plan: &Plan,
    staged: Vec<Staged>,
    operands: &mut [Shaped],
) -> Result<()> {
    for (output, Staged { lanes, .. }) in operands.iter_mut().zip(staged).skip(plan.inputs) {
        match output {
            Shaped::Buffer(view) => view.write(cx, lanes.tensor()?)?,
            Shaped::Scalar(tensor) | Shaped::Tensor(tensor) => *tensor = lanes,
        }
    }
    Ok(())
}

fn read_buffer(
    cx: &mut OpContext<'_>,
    view: &View,
    access: &Access,
    nest: &Nest,
) -> Result<Option<Tensor>> {
    if is_dangling(cx, view) {
        // The fault belongs to the first point that meets it, with the size of one element.
        return Ok(None);
    }
    let sizes = view.sizes().iter();
    let elements = sizes.fold(1, |count: u64, &size| count.saturating_mul(size as u64));
    let limit = MAX_STAGED_ELEMENTS.min(nest.count().saturating_mul(MAX_ELEMENTS_PER_POINT));
    let Some(width) = word_width(view.element()).filter(|_| elements <= limit) else {
        return Ok(None);
    };
    Ok(if !access.is_read {
        Some(Tensor::splat(
            &shape_of(view.sizes())?,
            Value::int(width, 0),
        ))
    } else if access.is_projection() {
        Some(view.read(cx)?)
    } else if cx.memory.has_watchers() {
        // A watcher must not see a read of an element that no point reads.
        None
    } else {
        // The fault may lie in an element that no point reads.
        view.read(cx).ok()
    })
}

/// Whether a memref has outlived its allocation, or is known to reach outside it.
fn is_dangling(cx: &OpContext<'_>, view: &View) -> bool {
    let Some(extent) = cx.memory.extent(view.memref().base) else {
        return true;
    };
    let allocated = extent.base..extent.base + extent.size;
    addresses(view).is_some_and(|touched| {
        !allocated.contains(touched.start()) || !allocated.contains(touched.end())
    })
}

/// An operand that is a memref.
#[derive(Clone, Copy)]
struct Buffer<'a> {
    position: usize,
    view: &'a View,
    access: &'a Access,
}

impl Buffer<'_> {
    /// Whether each point reads through `other` just the element that it writes through this.
    fn is_updated_in_place_from(self, other: Self) -> bool {
        other.view.memref() == self.view.memref()
            && other.view.element() == self.view.element()
            && other.view.is_strided()
            && other.access.map == self.access.map
            && self.access.is_permutation()
    }
}

/// Whether every output memref is written whole, and no point can see what another wrote through a
/// different name.
fn buffers_are_apart(plan: &Plan, operands: &[Shaped]) -> bool {
    let mut buffers = SmallVec::<[Buffer<'_>; 4]>::new();
    for (position, (operand, access)) in operands.iter().zip(&plan.accesses).enumerate() {
        if let Shaped::Buffer(view) = operand {
            buffers.push(Buffer {
                position,
                view,
                access,
            });
        }
    }
    let is_apart = |output: &Buffer<'_>| {
        let Some(written) = addresses(output.view) else {
            return false;
        };
        let is_disjoint = |touched: RangeInclusive<u64>| {
            touched.end() < written.start() || written.end() < touched.start()
        };
        let is_harmless = |other: &Buffer<'_>| {
            other.position == output.position
                || output.is_updated_in_place_from(*other)
                || addresses(other.view).is_some_and(is_disjoint)
        };
        output.access.is_projection()
            && has_distinct_elements(output.view)
            && buffers.iter().all(is_harmless)
    };
    let mut outputs = buffers
        .iter()
        .filter(|buffer| buffer.position >= plan.inputs);
    outputs.all(is_apart)
}

/// The addresses from the first byte to the last of a strided memref.
fn addresses(view: &View) -> Option<RangeInclusive<u64>> {
    require(view.is_strided())?;
    let mut lowest = view.memref().offset;
    let mut highest = lowest;
    for (&size, &stride) in view.sizes().iter().zip(&view.memref().strides) {
        let end = if stride > 0 {
            &mut highest
        } else {
            &mut lowest
        };
        *end = end.checked_add(stride.checked_mul(size - 1)?)?;
    }
    let first = view.at_position(lowest).address();
    let last_element = view.at_position(highest).address();
    require(first <= last_element)?;
    let last = last_element.checked_add(view.element_size().checked_sub(1)?)?;
    Some(first..=last)
}

/// Whether each stride passes all that the shorter ones reach.
fn has_distinct_elements(view: &View) -> bool {
    let dimensions = view.memref().strides.iter().zip(view.sizes());
    let mut dimensions: SmallVec<[(u64, u64); 4]> = dimensions
        .filter(|&(_, &size)| size > 1)
        .map(|(stride, &size)| (stride.unsigned_abs(), size as u64))
        .collect();
    dimensions.sort_unstable();
    let extend = |reach: u64, &(stride, size): &(u64, u64)| {
        require(stride > reach)?;
        reach.checked_add(stride.checked_mul(size - 1)?)
    };
    dimensions.iter().try_fold(0, extend).is_some()
}
