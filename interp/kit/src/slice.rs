//! Strided boxes within a tensor or memref, and copies between those of tensors.

use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Lane, Tensor, with_lane_type};
use smallvec::smallvec;

use crate::shape::{
    Indices, check_same_shape, for_each_index, row_major_strides, shape_of, sizes_of,
    strided_position,
};

/// In each dimension, `size` elements that lie `stride` apart from `offset` on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slice {
    pub offsets: Indices,
    pub sizes: Indices,
    pub strides: Indices,
}

/// Where the elements of a box lie among the lanes of a tensor, or the elements of a buffer.
#[derive(Clone, Debug)]
pub struct Placement {
    pub offset: i64,
    pub strides: Indices,
}

impl Placement {
    pub fn row_major(sizes: &[i64]) -> Self {
        Self {
            offset: 0,
            strides: row_major_strides(sizes),
        }
    }

    /// The innermost dimension, at these indices of the others.
    fn row(&self, outer: &[i64]) -> Row {
        Row {
            first: strided_position(self.offset, outer, &self.strides),
            step: self.strides.last().copied().unwrap_or(1),
        }
    }
}

/// The positions of the elements along the innermost dimension of a box.
#[derive(Clone, Copy)]
struct Row {
    first: i64,
    step: i64,
}

impl Row {
    #[inline]
    fn at(self, index: i64) -> usize {
        (self.first + index * self.step) as usize
    }
}

impl Slice {
    /// With strides of 1.
    pub fn dense(offsets: Indices, sizes: Indices) -> Self {
        Self {
            strides: smallvec![1; sizes.len()],
            offsets,
            sizes,
        }
    }

    /// Undefined behaviour unless the slice lies within these sizes. A dimension of size 0 lies
    /// within any.
    pub fn check(&self, whole: &[i64]) -> Result<()> {
        let rank = whole.len();
        if [self.offsets.len(), self.sizes.len(), self.strides.len()] != [rank; 3] {
            return Err(Stop::invalid(format!(
                "a slice needs {rank} offsets, sizes and strides"
            )));
        }
        shape_of(&self.sizes)?;
        for (axis, &extent) in whole.iter().enumerate() {
            if self.sizes[axis] == 0 {
                continue;
            }
            let first = i128::from(self.offsets[axis]);
            let last = first + i128::from(self.sizes[axis] - 1) * i128::from(self.strides[axis]);
            if first.min(last) < 0 || first.max(last) >= extent.into() {
                let message = format!(
                    "the slice runs from {first} to {last} in dimension {axis}, of size {extent}"
                );
                return Err(Stop::ub(Ub::OutOfBounds, message));
            }
        }
        Ok(())
    }

    /// Where the slice lies, in a whole that lies at `offset` with `strides`.
    pub fn place(&self, offset: i64, strides: &[i64]) -> Placement {
        Placement {
            offset: strided_position(offset, &self.offsets, strides),
            strides: self
                .strides
                .iter()
                .zip(strides)
                .map(|(&step, &outer)| step.wrapping_mul(outer))
                .collect(),
        }
    }

    /// Checks the slice, and says where it lies among the lanes of a tensor of this shape.
    pub fn place_in(&self, shape: &[usize]) -> Result<Placement> {
        let whole = sizes_of(shape);
        self.check(&whole)?;
        Ok(self.place(0, &row_major_strides(&whole)))
    }

    /// The row-major position of each element of the slice, in a tensor of this shape.
    pub fn for_each_position(
        &self,
        shape: &[usize],
        mut visit: impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        let place = self.place_in(shape)?;
        for_each_index(&self.sizes, |indices| {
            visit(strided_position(place.offset, indices, &place.strides) as usize)
        })
    }

    /// The elements of the slice, in a tensor with the rank of the source.
    pub fn extract(&self, source: &Tensor) -> Result<Tensor> {
        gather_box(source, &self.place_in(source.shape())?, &self.sizes)
    }

    /// Sets the elements of the slice. The source must have the slice's sizes, less any of 1.
    pub fn insert(&self, source: &Tensor, target: &mut Tensor) -> Result<()> {
        let place = self.place_in(target.shape())?;
        let source_sizes = sizes_of(source.shape());
        let mut unmatched = source_sizes.iter().peekable();
        let fits = self
            .sizes
            .iter()
            .all(|size| unmatched.next_if_eq(&size).is_some() || *size == 1);
        if !fits || unmatched.next().is_some() {
            check_same_shape(&source_sizes, &self.sizes)?;
        }
        if source.len() == target.len() && self.strides.iter().all(|&stride| stride == 1) {
            let mut whole = source.clone();
            whole.reshape(target.shape())?;
            *target = whole;
            return Ok(());
        }
        let from = Placement::row_major(&self.sizes);
        copy_box(target, &place, source, &from, &self.sizes)
    }
}

/// A new tensor of these sizes, from a box that lies within the source.
pub fn gather_box(source: &Tensor, from: &Placement, sizes: &[i64]) -> Result<Tensor> {
    let shape = shape_of(sizes)?;
    if shape.contains(&0) {
        return Tensor::from_fn(&shape, |index| Ok(source.get(index)));
    }
    let mut result = match source.packed_width() {
        Some(width) => Tensor::zeros(&shape, width)?,
        None => Tensor::splat(&shape, source.get(from.offset as usize)),
    };
    if source.as_splat().is_none() {
        let to = Placement::row_major(sizes);
        copy_box(&mut result, &to, source, from, sizes)?;
    }
    Ok(result)
}

/// Copies a box that lies within both tensors.
pub fn copy_box(
    target: &mut Tensor,
    to: &Placement,
    source: &Tensor,
    from: &Placement,
    sizes: &[i64],
) -> Result<()> {
    let is_same_splat = source.as_splat().is_some() && source.as_splat() == target.as_splat();
    if sizes.contains(&0) || is_same_splat {
        return Ok(());
    }
    target.spread()?;
    let (&len, outer) = sizes.split_last().unwrap_or((&1, &[]));
    if let Some(width) = target.packed_width() {
        let is_done =
            with_lane_type!(width, L => copy_packed::<L>(target, to, source, from, outer, len)?);
        if is_done {
            return Ok(());
        }
    }
    for_each_index(outer, |row| {
        let to = to.row(row);
        let from = from.row(row);
        (0..len).try_for_each(|index| target.set(to.at(index), source.get(from.at(index))))
    })
}

/// Copies rows of `len` lanes and gives true, if all lanes are defined numbers of the type `L`.
/// Otherwise it does nothing.
fn copy_packed<L: Lane>(
    target: &mut Tensor,
    to: &Placement,
    source: &Tensor,
    from: &Placement,
    outer: &[i64],
    len: i64,
) -> Result<bool> {
    let splat = source
        .as_splat()
        .and_then(|lane| lane.number().ok()?.to_u64())
        .map(L::truncate);
    let Some(target) = target.packed_mut::<L>() else {
        return Ok(false);
    };
    match (source.packed::<L>(), splat) {
        (Some(source), _) => for_each_index(outer, |row| {
            let to = to.row(row);
            let from = from.row(row);
            if to.step == 1 && from.step == 1 {
                target[to.at(0)..][..len as usize]
                    .copy_from_slice(&source[from.at(0)..][..len as usize]);
            } else {
                (0..len).for_each(|index| target[to.at(index)] = source[from.at(index)]);
            }
            Ok(())
        })?,
        (None, Some(lane)) => for_each_index(outer, |row| {
            let to = to.row(row);
            (0..len).for_each(|index| target[to.at(index)] = lane);
            Ok(())
        })?,
        (None, None) => return Ok(false),
    }
    Ok(true)
}
