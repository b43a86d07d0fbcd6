//! The memref or tensor that a vector is read from or written to.

use std::ops::Range;

use mliri_ir::Attr;
use mliri_kit::memref::view::View;
use mliri_kit::shape::{Indices, check_bounds, row_major_strides, sizes_of, strided_position};
use mliri_kit::slice::{Placement, copy_box};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

enum Storage {
    Memory(View),
    Tensor {
        value: Value,
        sizes: Indices,
        strides: Indices,
    },
}

pub(super) struct Base(Storage);

/// Elements that follow one another along a dimension of the base, and the adjacent lanes that they
/// are.
pub(super) struct Strip<'a> {
    pub start: &'a [i64],
    /// `None` for one element.
    pub axis: Option<usize>,
    pub lanes: Range<usize>,
}

impl Strip<'_> {
    pub fn indices_at(&self, step: usize) -> Indices {
        let mut indices = Indices::from(self.start);
        if let Some(axis) = self.axis {
            indices[axis] = indices[axis].saturating_add(step as i64);
        }
        indices
    }

    /// Where its elements lie in a tensor with these strides, then where its lanes lie, and how
    /// many they are.
    fn placements(&self, strides: &[i64]) -> (Placement, Placement, [i64; 1]) {
        let step = self.axis.map_or(1, |axis| strides[axis]);
        (
            Placement {
                offset: strided_position(0, self.start, strides),
                strides: smallvec![step],
            },
            Placement {
                offset: self.lanes.start as i64,
                strides: smallvec![1],
            },
            [self.lanes.len() as i64],
        )
    }

    /// The width of the elements, if they are numbers whose bytes follow one another.
    fn dense_width(&self, view: &View) -> Option<u32> {
        let is_adjacent = view.is_strided()
            && self
                .axis
                .is_none_or(|axis| view.memref().strides[axis] == 1);
        let is_whole = |&width: &u32| {
            matches!(width, 8 | 16 | 32 | 64) && view.element_size() * 8 == width.into()
        };
        view.element()
            .bit_width()
            .filter(is_whole)
            .filter(|_| is_adjacent)
    }
}

impl Base {
    /// A tensor is moved out of the frame if this is its last use.
    pub fn of_operand(cx: &mut OpContext<'_>, index: usize) -> Result<Self> {
        let value = cx.take(index)?;
        let Value::Tensor(tensor) = &value else {
            return Ok(Self(Storage::Memory(View::new(
                &value,
                cx.operand_type(index),
                cx.layout(),
            )?)));
        };
        let sizes = sizes_of(tensor.shape());
        Ok(Self(Storage::Tensor {
            strides: row_major_strides(&sizes),
            sizes,
            value,
        }))
    }

    pub fn sizes(&self) -> &[i64] {
        match &self.0 {
            Storage::Memory(view) => view.sizes(),
            Storage::Tensor { sizes, .. } => sizes,
        }
    }

    /// Undefined behaviour unless each element is within every dimension.
    pub fn check_bounds(&self, run: &Strip<'_>) -> Result<()> {
        check_bounds(run.start, self.sizes().iter().copied())?;
        check_bounds(
            &run.indices_at(run.lanes.len() - 1),
            self.sizes().iter().copied(),
        )
    }

    /// The element at these indices, where the last one carries into those before it as in
    /// row-major order.
    pub fn carried(&self, indices: &[i64]) -> Option<Indices> {
        let mut indices = Indices::from(indices);
        let mut carry = 0i64;
        for (index, &size) in indices.iter_mut().zip(self.sizes()).rev() {
            let sum = index.checked_add(carry)?;
            carry = sum.checked_div_euclid(size)?;
            *index = sum.checked_rem_euclid(size)?;
        }
        (carry == 0).then_some(indices)
    }

    /// Whether a run that leaves its row goes on through the next ones, with no gaps, and ends
    /// within the memref.
    pub fn continues_in_next_rows(&self, run: &Strip<'_>) -> bool {
        let Storage::Memory(view) = &self.0 else {
            return false;
        };
        let fixed = view.first_contiguous_axis();
        let stays = |indices: &[i64]| {
            self.carried(indices)
                .is_some_and(|carried| carried[..fixed] == indices[..fixed])
        };
        stays(run.start) && stays(&run.indices_at(run.lanes.len() - 1))
    }

    /// Undefined behaviour if the op has an `alignment` that this element lacks.
    pub fn check_alignment(&self, cx: &OpContext<'_>, indices: &[i64]) -> Result<()> {
        let (Storage::Memory(view), Some(align)) =
            (&self.0, cx.op().attr("alignment").and_then(Attr::as_u64))
        else {
            return Ok(());
        };
        let address = view.address_unchecked(indices)?.address();
        if address.is_multiple_of(align) {
            return Ok(());
        }
        Err(Stop::ub(
            Ub::Misaligned,
            format!("the address {address:#x} does not have the promised alignment {align}"),
        ))
    }

    /// A run of a tensor must be in bounds. One of a memref need only be in its allocation.
    pub fn read(&self, cx: &mut OpContext<'_>, run: &Strip<'_>, vector: &mut Tensor) -> Result<()> {
        let view = match &self.0 {
            Storage::Memory(view) => view,
            Storage::Tensor { value, strides, .. } => {
                let (elements, lanes, len) = run.placements(strides);
                return copy_box(vector, &lanes, value.tensor()?, &elements, &len);
            }
        };
        if let Some(width) = run.dense_width(view) {
            return cx.memory.load_lanes(
                view.address_unchecked(run.start)?,
                width,
                vector,
                run.lanes.clone(),
            );
        }
        run.lanes.clone().enumerate().try_for_each(|(step, lane)| {
            vector.set(
                lane,
                view.load_at(cx, view.address_unchecked(&run.indices_at(step))?, None)?,
            )
        })
    }

    pub fn write(
        &mut self,
        cx: &mut OpContext<'_>,
        run: &Strip<'_>,
        vector: &Tensor,
    ) -> Result<()> {
        let view = match &mut self.0 {
            Storage::Memory(view) => view,
            Storage::Tensor { value, strides, .. } => {
                let (elements, lanes, len) = run.placements(strides);
                return copy_box(value.tensor_mut()?, &elements, vector, &lanes, &len);
            }
        };
        if let Some(width) = run.dense_width(view) {
            return cx.memory.store_lanes(
                view.address_unchecked(run.start)?,
                width,
                vector,
                run.lanes.clone(),
            );
        }
        run.lanes.clone().enumerate().try_for_each(|(step, lane)| {
            view.store_at(
                cx,
                view.address_unchecked(&run.indices_at(step))?,
                &vector.get(lane),
                None,
            )
        })
    }

    /// The results of an op that has written to it.
    pub fn written(self) -> Step {
        match self.0 {
            Storage::Memory(_) => Flow::done(),
            Storage::Tensor { value, .. } => Flow::result(value),
        }
    }
}
