//! The memref or tensor that a vector is read from or written to.

use std::ops::Range;

use mliri_kit::memref::view::View;
use mliri_kit::shape::{Indices, check_bounds, row_major_strides, sizes_of, strided_position};
use mliri_kit::slice::{Placement, copy_box};
use mliri_machine::plan::Operand;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

pub(super) enum Base {
    Memory(View),
    Tensor {
        value: Value,
        sizes: Indices,
        strides: Indices,
    },
}

/// Elements that follow one another along a dimension of the base, and the adjacent lanes that they
/// are.
pub(super) struct Strip<'a> {
    /// The indices of its first element.
    pub start: &'a [i64],
    /// The dimension of the base along which it goes, or `None` for one element.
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

    fn last_indices(&self) -> Indices {
        self.indices_at(self.lanes.len() - 1)
    }

    /// The strip as a box of one dimension.
    fn sizes(&self) -> [i64; 1] {
        [self.lanes.len() as i64]
    }

    /// Where its elements lie in a tensor with these strides.
    fn in_base(&self, strides: &[i64]) -> Placement {
        let step = self.axis.map_or(1, |axis| strides[axis]);
        Placement {
            offset: strided_position(0, self.start, strides),
            strides: smallvec![step],
        }
    }

    fn in_vector(&self) -> Placement {
        Placement {
            offset: self.lanes.start as i64,
            strides: smallvec![1],
        }
    }

    /// The width of the elements, if they are numbers whose bytes follow one another.
    fn dense_width(&self, view: &View) -> Option<u32> {
        let is_adjacent = view.is_strided()
            && self
                .axis
                .is_none_or(|axis| view.memref().strides[axis] == 1);
        let width = view.element().bit_width()?;
        let has_no_padding =
            matches!(width, 8 | 16 | 32 | 64) && view.element_size() * 8 == width.into();
        (is_adjacent && has_no_padding).then_some(width)
    }
}

impl Base {
    /// A tensor is moved out of the frame if this is its last use.
    pub fn of_operand(cx: &mut OpContext<'_>, operand: Operand) -> Result<Self> {
        let value = cx.consume(operand)?;
        let Value::Tensor(tensor) = &value else {
            let view = View::new(&value, cx.type_of(operand), cx.layout())?;
            return Ok(Self::Memory(view));
        };
        let sizes = sizes_of(tensor.shape());
        Ok(Self::Tensor {
            strides: row_major_strides(&sizes),
            sizes,
            value,
        })
    }

    pub fn sizes(&self) -> &[i64] {
        match self {
            Self::Memory(view) => view.sizes(),
            Self::Tensor { sizes, .. } => sizes,
        }
    }

    /// Undefined behaviour unless each element is within every dimension.
    pub fn check_bounds(&self, strip: &Strip<'_>) -> Result<()> {
        check_bounds(strip.start, self.sizes().iter().copied())?;
        check_bounds(&strip.last_indices(), self.sizes().iter().copied())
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

    /// Whether a strip that leaves its row goes on through the next ones, with no gaps, and ends
    /// within the memref.
    pub fn continues_in_next_rows(&self, strip: &Strip<'_>) -> bool {
        let Self::Memory(view) = self else {
            return false;
        };
        let fixed = view.first_contiguous_axis();
        let stays = |indices: &[i64]| {
            self.carried(indices)
                .is_some_and(|carried| carried[..fixed] == indices[..fixed])
        };
        stays(strip.start) && stays(&strip.last_indices())
    }

    /// Undefined behaviour if the op promises an alignment that this element lacks.
    pub fn check_alignment(&self, indices: &[i64], align: Option<u64>) -> Result<()> {
        let (Self::Memory(view), Some(align)) = (self, align) else {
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

    /// A strip of a tensor must be in bounds. One of a memref need only be in its allocation.
    pub fn read(
        &self,
        cx: &mut OpContext<'_>,
        strip: &Strip<'_>,
        vector: &mut Tensor,
    ) -> Result<()> {
        let view = match self {
            Self::Memory(view) => view,
            Self::Tensor { value, strides, .. } => {
                let from = strip.in_base(strides);
                let to = strip.in_vector();
                return copy_box(vector, &to, value.tensor()?, &from, &strip.sizes());
            }
        };
        let lanes = strip.lanes.clone();
        if let Some(width) = strip.dense_width(view) {
            let address = view.address_unchecked(strip.start)?;
            return cx.memory.load_lanes(address, width, vector, lanes);
        }
        for (step, lane) in lanes.enumerate() {
            let address = view.address_unchecked(&strip.indices_at(step))?;
            vector.set(lane, view.load_at(cx, address, None)?)?;
        }
        Ok(())
    }

    pub fn write(
        &mut self,
        cx: &mut OpContext<'_>,
        strip: &Strip<'_>,
        vector: &Tensor,
    ) -> Result<()> {
        let view = match self {
            Self::Memory(view) => view,
            Self::Tensor { value, strides, .. } => {
                let from = strip.in_vector();
                let to = strip.in_base(strides);
                return copy_box(value.tensor_mut()?, &to, vector, &from, &strip.sizes());
            }
        };
        let lanes = strip.lanes.clone();
        if let Some(width) = strip.dense_width(view) {
            let address = view.address_unchecked(strip.start)?;
            return cx.memory.store_lanes(address, width, vector, lanes);
        }
        for (step, lane) in lanes.enumerate() {
            let address = view.address_unchecked(&strip.indices_at(step))?;
            view.store_at(cx, address, &vector.get(lane), None)?;
        }
        Ok(())
    }

    /// The results of an op that has written to it.
    pub fn written(self) -> Step {
        match self {
            Self::Memory(_) => Flow::done(),
            Self::Tensor { value, .. } => Flow::result(value),
        }
    }
}
