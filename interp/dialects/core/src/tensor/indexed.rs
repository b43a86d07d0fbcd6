//! `tensor.gather` and `tensor.scatter`: whole slices, at coordinates that a tensor lists.

use mliri_kit::shape::{Indices, check_bounds, check_same_shape, sizes_of, strided_position};
use mliri_kit::slice::{Placement, copy_box};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use rustc_hash::FxHashSet;
use smallvec::smallvec;

use super::{blank_result, tensor_sizes};

pub(super) fn register(ops: &mut Ops) {
    ops.define("tensor.gather", Gather::prepare, Gather::run);
    ops.define("tensor.scatter", Scatter::prepare, Scatter::run);
}

/// The result lists the slices of the source that the coordinates pick.
struct Gather {
    source: Operand,
    coordinates: Coordinates,
}

impl Gather {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("source")?,
            coordinates: Coordinates::prepare(op, "gather_dims")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let picks = self.coordinates.read(cx, self.source)?;
        let source = cx.read(self.source)?;
        let rank = cx.result_type(0).ranked_shape().unwrap_or_default().len();
        let mut result = blank_result(cx, &picks.listed_sizes(rank)?)?;
        picks.for_each(|picked, listed| {
            copy_box(
                &mut result,
                listed,
                source.tensor()?,
                picked,
                &picks.slice_sizes,
            )
        })?;
        Flow::result(result)
    }
}

/// The destination, with the slices that the source lists where the coordinates put them.
struct Scatter {
    source: Operand,
    dest: Operand,
    coordinates: Coordinates,
}

impl Scatter {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("source")?,
            dest: op.named("dest")?,
            coordinates: Coordinates::prepare(op, "scatter_dims")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let picks = self.coordinates.read(cx, self.dest)?;
        let source = cx.read(self.source)?;
        let sizes = tensor_sizes(cx, self.source)?;
        check_same_shape(&sizes, &picks.listed_sizes(sizes.len())?)?;
        let mut result = cx.consume(self.dest)?;
        let target = result.tensor_mut()?;
        picks.for_each(|picked, listed| {
            copy_box(target, picked, source.tensor()?, listed, &picks.slice_sizes)
        })?;
        Flow::result(result)
    }
}

/// A tensor whose last dimension has a coordinate for each of the axes.
struct Coordinates {
    tensor: Operand,
    axes: Vec<usize>,
    /// The op promises that no slice is picked twice.
    is_unique: bool,
}

impl Coordinates {
    fn prepare(op: OpView<'_>, axes_attribute: &str) -> Result<Self> {
        let axes = op
            .required(axes_attribute)?
            .as_dense_array()
            .unwrap_or_default();
        Ok(Self {
            tensor: op.named("indices")?,
            axes: axes.iter().map(|&axis| axis as usize).collect(),
            is_unique: op.has_attr("unique"),
        })
    }

    fn read(&self, cx: &OpContext<'_>, whole: Operand) -> Result<Picks<'_>> {
        let whole_sizes = tensor_sizes(cx, whole)?;
        let mut slice_sizes = whole_sizes.clone();
        for &axis in &self.axes {
            slice_sizes[axis] = 1;
        }
        Ok(Picks {
            axes: &self.axes,
            is_unique: self.is_unique,
            whole_sizes,
            slice_sizes,
            coordinates: cx.read(self.tensor)?,
        })
    }
}

/// The slices of a whole that coordinates pick. Another tensor lists them one after another.
struct Picks<'a> {
    axes: &'a [usize],
    is_unique: bool,
    whole_sizes: Indices,
    /// The sizes of the whole, with 1 at each of the axes.
    slice_sizes: Indices,
    coordinates: Value,
}

impl Picks<'_> {
    /// The sizes of the list, which by its rank keeps or drops the axes.
    fn listed_sizes(&self, rank: usize) -> Result<Indices> {
        let mut sizes = sizes_of(self.coordinates.tensor()?.shape());
        sizes.pop();
        let keeps_axes = rank == sizes.len() + self.slice_sizes.len();
        for (axis, &size) in self.slice_sizes.iter().enumerate() {
            if keeps_axes || !self.axes.contains(&axis) {
                sizes.push(size);
            }
        }
        Ok(sizes)
    }

    /// Visits where each slice lies in the whole and in the list. Undefined behaviour if one is out
    /// of bounds, or breaks the promise of `unique`.
    fn for_each(&self, mut visit: impl FnMut(&Placement, &Placement) -> Result<()>) -> Result<()> {
        let coordinates = self.coordinates.tensor()?.spread_out()?;
        let rank = self.whole_sizes.len();
        let mut bounds: Indices = smallvec![1; rank];
        for &axis in self.axes {
            bounds[axis] = self.whole_sizes[axis];
        }
        let mut picked = Placement::row_major(&self.whole_sizes);
        let mut listed = Placement::row_major(&self.slice_sizes);
        let mut start: Indices = smallvec![0; rank];
        let mut seen = FxHashSet::default();
        for first in (0..coordinates.len()).step_by(self.axes.len()) {
            for (&axis, position) in self.axes.iter().zip(first..) {
                start[axis] = coordinates.get(position).to_i64("the coordinate")?;
            }
            check_bounds(&start, bounds.iter().copied())?;
            if self.is_unique && !seen.insert(start.clone()) {
                let message = format!("under `unique`, the slice at {start:?} comes twice");
                return Err(Stop::ub(Ub::Precondition, message));
            }
            picked.offset = strided_position(0, &start, &picked.strides);
            visit(&picked, &listed)?;
            listed.offset += self.slice_sizes.iter().product::<i64>();
        }
        Ok(())
    }
}
