//! Loop nests that walk over several tensors at once.

use mliri_kit::shape::{Indices, row_major_strides, sizes_of};
use mliri_kit::slice::Placement;
use mliri_semantics::{Choice, Chooser};
use smallvec::smallvec;

/// Loops, outermost first, and where their points fall among the lanes of `N` tensors.
///
/// The last tensor holds the results. A loop that stays on one of its elements is a *reduction*.
#[derive(Clone, Debug)]
pub struct Nest<const N: usize> {
    pub extents: Indices,
    pub places: [Placement; N],
}

impl<const N: usize> Default for Nest<N> {
    /// No loops, and so one point.
    fn default() -> Self {
        Self {
            extents: Indices::new(),
            places: std::array::from_fn(|_| Placement::row_major(&[])),
        }
    }
}

impl<const N: usize> Nest<N> {
    /// Adds an innermost loop, with its stride in each tensor.
    pub fn push(&mut self, extent: i64, strides: [i64; N]) {
        // The strides of a loop that never advances may be of any size, and would mislead.
        if extent == 1 {
            return;
        }
        self.extents.push(extent);
        for (place, stride) in self.places.iter_mut().zip(strides) {
            place.strides.push(stride);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.extents.contains(&0)
    }

    /// How many points it has. It saturates.
    pub fn count(&self) -> usize {
        let extents = self.extents.iter();
        extents.fold(1, |count, &extent| count.saturating_mul(extent as usize))
    }

    fn strides(&self, axis: usize) -> [i64; N] {
        self.places.each_ref().map(|place| place.strides[axis])
    }

    fn is_reduction(&self, axis: usize) -> bool {
        self.places[N - 1].strides[axis] == 0
    }

    /// The loops over the results, and the reductions. A position is the sum of one from each.
    pub fn split(&self) -> (Self, Self) {
        let mut outer = Self::default();
        let mut reductions = Self::default();
        for (place, whole) in outer.places.iter_mut().zip(&self.places) {
            place.offset = whole.offset;
        }
        for (axis, &extent) in self.extents.iter().enumerate() {
            let part = if self.is_reduction(axis) {
                &mut reductions
            } else {
                &mut outer
            };
            part.push(extent, self.strides(axis));
        }
        (outer, reductions)
    }

    /// For reductions whose order is free and may show: lets the chooser run them backward.
    /// Returns whether it did.
    pub fn choose_direction(&mut self, chooser: &mut Chooser) -> bool {
        let axes = 0..self.extents.len();
        let reductions: Vec<_> = axes.filter(|&axis| self.is_reduction(axis)).collect();
        if reductions.is_empty() || chooser.choose(Choice::Reassociation, 2) == 0 {
            return false;
        }
        for axis in reductions {
            for place in &mut self.places {
                place.offset += (self.extents[axis] - 1) * place.strides[axis];
                place.strides[axis] = -place.strides[axis];
            }
        }
        true
    }

    pub fn points(&self) -> Points<N> {
        Points {
            indices: smallvec![0; self.extents.len()],
            next: (!self.is_empty()).then(|| self.places.each_ref().map(|place| place.offset)),
            nest: self.clone(),
        }
    }
}

impl Nest<2> {
    /// Reduces these dimensions of a tensor. Also gives the sizes of the result, which lacks them.
    pub fn reducing(shape: &[usize], axes: &[usize]) -> (Self, Indices) {
        let sizes = sizes_of(shape);
        let kept = (0..sizes.len()).filter(|axis| !axes.contains(axis));
        let result_sizes: Indices = kept.clone().map(|axis| sizes[axis]).collect();
        let mut result_strides: Indices = smallvec![0; sizes.len()];
        for (axis, stride) in kept.zip(row_major_strides(&result_sizes)) {
            result_strides[axis] = stride;
        }
        let mut nest = Self::default();
        for (axis, stride) in row_major_strides(&sizes).into_iter().enumerate() {
            nest.push(sizes[axis], [stride, result_strides[axis]]);
        }
        (nest, result_sizes)
    }
}

/// The position of each point of a [`Nest`] in each of its tensors, in the order of the loops.
#[derive(Clone)]
pub struct Points<const N: usize> {
    nest: Nest<N>,
    indices: Indices,
    next: Option<[i64; N]>,
}

impl<const N: usize> Iterator for Points<N> {
    type Item = [i64; N];

    #[inline]
    fn next(&mut self) -> Option<[i64; N]> {
        let current = self.next.take()?;
        let mut positions = current;
        for (axis, index) in self.indices.iter_mut().enumerate().rev() {
            let wraps = *index + 1 == self.nest.extents[axis];
            let steps = if wraps { -*index } else { 1 };
            *index += steps;
            for (position, stride) in positions.iter_mut().zip(self.nest.strides(axis)) {
                *position += steps * stride;
            }
            if !wraps {
                self.next = Some(positions);
                break;
            }
        }
        Some(current)
    }
}
