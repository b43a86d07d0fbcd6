//! The operands of a running structured op, and the loops that their shapes give.

use mliri_ir::TypeKind;
use mliri_kit::memref::view::View;
use mliri_kit::shape::{Indices, row_major_strides, sizes_of};
use mliri_kit::slice::Placement;
use mliri_machine::OpContext;
use mliri_machine::plan::Operand;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Value;
use mliri_semantics::Choice;
use smallvec::{SmallVec, smallvec};

use super::plan::{Access, Linear, Plan};

/// An operand of a structured op, which has an element for each point.
#[derive(Clone)]
pub(super) enum Shaped {
    /// The same at every point. It may be a vector.
    Scalar(Value),
    Tensor(Value),
    Buffer(View),
}

impl Shaped {
    pub fn consume(cx: &mut OpContext<'_>, operand: Operand) -> Result<Self> {
        Ok(match cx.type_of(operand).kind() {
            TypeKind::Tensor { .. } => Self::Tensor(cx.consume(operand)?),
            TypeKind::MemRef { .. } => Self::Buffer(View::of_operand(cx, operand)?),
            _ => Self::Scalar(cx.read(operand)?),
        })
    }

    pub fn sizes(&self) -> Result<Indices> {
        Ok(match self {
            Self::Scalar(_) => Indices::new(),
            Self::Tensor(value) => sizes_of(value.tensor()?.shape()),
            Self::Buffer(view) => view.sizes().into(),
        })
    }
}

/// The loops of one execution of a structured op.
#[derive(Clone)]
pub(super) struct Nest {
    /// How many iterations each loop has, outermost first. None is zero.
    pub extents: Indices,
    /// For each loop, whether it counts down.
    pub is_backward: SmallVec<[bool; 8]>,
}

impl Nest {
    /// Undefined behaviour unless the shapes agree with each other. `None` if the nest has no
    /// points.
    pub fn new(cx: &mut OpContext<'_>, plan: &Plan, operands: &[Shaped]) -> Result<Option<Self>> {
        let shapes = operands
            .iter()
            .map(Shaped::sizes)
            .collect::<Result<SmallVec<[_; 4]>>>()?;
        let Some(mut nest) = Self::of_shapes(plan, &shapes)? else {
            return Ok(None);
        };
        for &axis in &plan.rounding_loops {
            if nest.extents[axis] > 1 {
                nest.is_backward[axis] = cx.env.chooser.choose(Choice::Reassociation, 2) == 1;
            }
        }
        Ok(Some(nest))
    }

    /// As [`Self::new`], with every loop counting up.
    pub fn of_shapes(plan: &Plan, shapes: &[Indices]) -> Result<Option<Self>> {
        // The greatest size counts, so that the order of the operands does not decide whether a
        // loop is empty.
        let mut extents: Indices = smallvec![0; plan.loops];
        for (access, sizes) in plan.accesses.iter().zip(shapes) {
            for (axis, &size) in access.plain_loops().zip(sizes) {
                if let Some(axis) = axis {
                    extents[axis] = extents[axis].max(size);
                }
            }
        }
        if extents.contains(&0) {
            return Ok(None);
        }
        let nest = Self {
            extents,
            is_backward: smallvec![false; plan.loops],
        };
        for (operand, (access, sizes)) in plan.accesses.iter().zip(shapes).enumerate() {
            nest.check(operand, access, sizes)?;
        }
        Ok(Some(nest))
    }

    /// An index that is not linear is checked at each point instead.
    fn check(&self, operand: usize, access: &Access, sizes: &[i64]) -> Result<()> {
        let indices = access.plain_loops().zip(&access.linear);
        for (dimension, ((plain, index), &size)) in indices.zip(sizes).enumerate() {
            let place = || format!("dimension {dimension} of operand {operand}");
            if let Some(axis) = plain.filter(|&axis| self.extents[axis] != size) {
                let message = format!(
                    "loop {axis} has {} iterations, but {} has the size {size}",
                    self.extents[axis],
                    place()
                );
                return Err(Stop::ub(
                    Ub::Precondition,
                    format!("the operands' shapes disagree: {message}"),
                ));
            }
            let mut ends = index.iter().flat_map(|index| self.extremes(index));
            if let Some(end) = ends.find(|end| !(0..size.into()).contains(end)) {
                return Err(Stop::ub(
                    Ub::OutOfBounds,
                    format!("the index {end} is outside {}, of size {size}", place()),
                ));
            }
        }
        Ok(())
    }

    /// The least and the greatest value of an index.
    fn extremes(&self, index: &Linear) -> [i128; 2] {
        let mut least = i128::from(index.constant);
        let mut greatest = least;
        for (&factor, &extent) in index.factors.iter().zip(&self.extents) {
            let end = if factor > 0 {
                &mut greatest
            } else {
                &mut least
            };
            *end = end.saturating_add(i128::from(factor) * i128::from(extent - 1));
        }
        [least, greatest]
    }

    /// How many points it has.
    pub fn count(&self) -> u64 {
        self.extents
            .iter()
            .fold(1, |count, &extent| count.saturating_mul(extent as u64))
    }

    /// The index of a loop after so many of its iterations.
    pub fn index(&self, axis: usize, passed: i64) -> i64 {
        if self.is_backward[axis] {
            self.extents[axis] - 1 - passed
        } else {
            passed
        }
    }

    /// Where the iterations fall among the lanes of a tensor of this shape, if every index is
    /// linear.
    pub fn place(&self, access: &Access, shape: &[usize]) -> Option<Placement> {
        // A splat may be too large for its positions to be counted.
        shape.iter().try_fold(1_i64, |count, &extent| {
            count.checked_mul(i64::try_from(extent).ok()?)
        })?;
        let mut place = Placement {
            offset: 0,
            strides: smallvec![0; self.extents.len()],
        };
        let strides = row_major_strides(&sizes_of(shape));
        for (index, stride) in access.linear.iter().zip(strides) {
            let index = index.as_ref()?;
            place.offset += index.constant * stride;
            for (axis, &factor) in index.factors.iter().enumerate() {
                // The factor of a loop that never advances may be of any size.
                if self.extents[axis] == 1 {
                    continue;
                }
                let step = factor * stride;
                place.offset += step * self.index(axis, 0);
                place.strides[axis] += if self.is_backward[axis] { -step } else { step };
            }
        }
        Some(place)
    }
}
