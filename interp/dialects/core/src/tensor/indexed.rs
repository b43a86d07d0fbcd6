//! `tensor.gather` and `tensor.scatter`: whole slices, at coordinates that a tensor lists.

use mliri_kit::shape::{
    Indices, check_bounds, check_same_shape, declared_shape, row_major_strides, sizes_of,
    strided_position,
};
use mliri_kit::slice::{Placement, copy_box};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use rustc_hash::FxHashSet;
use smallvec::smallvec;

use super::{blank_result, operand_sizes};

pub(super) fn register(ops: &mut Ops) {
    ops.add("tensor.gather", gather);
    ops.add("tensor.scatter", scatter);
}

fn gather(cx: &mut OpContext<'_>) -> Step {
    let picks = Picks::of(cx, "gather_dims", 0)?;
    let source = cx.operand(0)?;
    let rank = declared_shape(cx.result_type(0)).unwrap_or_default().len();
    let mut result = blank_result(cx, &picks.listed_sizes(rank)?)?;
    picks.for_each(cx, |picked, listed| {
        copy_box(&mut result, listed, source.tensor()?, picked, &picks.slice)
    })?;
    Flow::result(result)
}

fn scatter(cx: &mut OpContext<'_>) -> Step {
    let picks = Picks::of(cx, "scatter_dims", 1)?;
    let source = cx.operand(0)?;
    let sizes = operand_sizes(cx, 0)?;
    check_same_shape(&sizes, &picks.listed_sizes(sizes.len())?)?;
    let mut result = cx.take(1)?;
    let target = result.tensor_mut()?;
    picks.for_each(cx, |picked, listed| {
        copy_box(target, picked, source.tensor()?, listed, &picks.slice)
    })?;
    Flow::result(result)
}

/// The slices of a whole that coordinates pick. Another tensor lists them one after another.
struct Picks<'p> {
    axes: &'p [i64],
    whole: Indices,
    /// The sizes of the whole, with 1 at each of the axes.
    slice: Indices,
    coordinates: Value,
}

impl<'p> Picks<'p> {
    /// The coordinates are the operand after the whole.
    fn of(cx: &OpContext<'p>, attribute: &str, operand: usize) -> Result<Self> {
        let axes = cx.attr(attribute)?.as_dense_array().unwrap_or_default();
        let whole = operand_sizes(cx, operand)?;
        let mut slice = whole.clone();
        axes.iter().for_each(|&axis| slice[axis as usize] = 1);
        Ok(Self {
            axes,
            whole,
            slice,
            coordinates: cx.operand(operand + 1)?,
        })
    }

    /// The sizes of the list, which by its rank keeps or drops the axes.
    fn listed_sizes(&self, rank: usize) -> Result<Indices> {
        let mut sizes = sizes_of(self.coordinates.tensor()?.shape());
        sizes.pop();
        let keeps_axes = rank == sizes.len() + self.slice.len();
        let kept = self
            .slice
            .iter()
            .zip(0..)
            .filter(|(_, axis)| keeps_axes || !self.axes.contains(axis));
        sizes.extend(kept.map(|(&size, _)| size));
        Ok(sizes)
    }

    /// Visits where each slice lies in the whole and in the list.
    fn for_each(
        &self,
        cx: &OpContext<'_>,
        mut visit: impl FnMut(&Placement, &Placement) -> Result<()>,
    ) -> Result<()> {
        let coordinates = self.coordinates.tensor()?.spread_out()?;
        let mut seen = FxHashSet::default();
        let is_unique = cx.op().has_attr("unique");
        let mut picked = Placement {
            offset: 0,
            strides: row_major_strides(&self.whole),
        };
        let (mut listed, mut start): (_, Indices) = (
            Placement::row_major(&self.slice),
            smallvec![0; self.whole.len()],
        );
        let bounds = self
            .whole
            .iter()
            .zip(0..)
            .map(|(&size, axis)| if self.axes.contains(&axis) { size } else { 1 });
        let bounds: Indices = bounds.collect();
        for first in (0..coordinates.len()).step_by(self.axes.len()) {
            for (&axis, position) in self.axes.iter().zip(first..) {
                start[axis as usize] = coordinates.get(position).to_i64("the coordinate")?;
            }
            check_bounds(&start, bounds.iter().copied())?;
            if is_unique && !seen.insert(start.clone()) {
                return Err(Stop::ub(
                    Ub::Precondition,
                    format!("under `unique`, the slice at {start:?} comes twice"),
                ));
            }
            picked.offset = strided_position(0, &start, &picked.strides);
            visit(&picked, &listed)?;
            listed.offset += self.slice.iter().product::<i64>();
        }
        Ok(())
    }
}
