//! What the `trace` hooks of these dialects share: boxes of elements in tensors and memrefs.

use mliri_ir::{Type, TypeKind};
use mliri_kit::memref::layout::irregular_map;
use mliri_kit::memref::view::element_size;
use mliri_kit::mixed_list::{Entry, MixedList};
use mliri_kit::shape::{Indices, advance, row_major_strides, sizes_of, strided_position};
use mliri_kit::slice_lists::SliceLists;
use mliri_machine::instruction::memref_slot;
use mliri_machine::lanes::{MAX_TILE, Scalar, Tile, Traced, TracedValues, Tracer};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::stop::{Attempt, Declined, decline_unless};
use smallvec::smallvec;

/// The results of an op that has none.
pub(crate) fn no_results() -> Attempt<TracedValues> {
    Ok(TracedValues::new())
}

/// How many elements a box has. It declines if there are none, or too many for a tile.
pub(crate) fn tile_len(sizes: &[i64]) -> Attempt<usize> {
    let multiply = |len: usize, &size: &i64| len.checked_mul(size.try_into().ok()?);
    let len = sizes.iter().try_fold(1, multiply);
    len.filter(|len| (1..=MAX_TILE).contains(len))
        .ok_or(Declined)
}

/// The indices of each element of a box that is no larger than a tile, in row-major order.
pub(crate) fn points(sizes: &[i64]) -> Attempt<impl Iterator<Item = Indices> + use<>> {
    tile_len(sizes)?;
    let sizes = Indices::from(sizes);
    let first: Indices = smallvec![0; sizes.len()];
    Ok(std::iter::successors(Some(first), move |point| {
        let mut next = point.clone();
        advance(&mut next, &sizes).then_some(next)
    }))
}

/// The lanes that these steps reach from the lane `first`, one step for each dimension of `shape`.
pub(crate) fn gather(source: &Tile, first: i64, strides: &[i64], shape: &[usize]) -> Attempt<Tile> {
    let lane = |point: Indices| {
        let position = strided_position(first, &point, strides);
        source.lanes.get(position as usize).copied().ok_or(Declined)
    };
    let lanes = points(&sizes_of(shape))?.map(lane);
    Ok(Tile::new(shape, lanes.collect::<Attempt<Vec<_>>>()?))
}

pub(crate) fn list(
    t: &mut Tracer<'_, '_>,
    op: OpView<'_>,
    list: &MixedList,
) -> Attempt<Vec<Scalar>> {
    let scalar = |entry: &Entry| match *entry {
        Entry::Static(value) => Ok(Scalar::index(value)),
        Entry::Dynamic(operand) => t.value(op.value_of(operand).id())?.scalar(),
    };
    list.entries().iter().map(scalar).collect()
}

pub(crate) fn fixed_each(t: &mut Tracer<'_, '_>, indices: &[Scalar]) -> Attempt<Indices> {
    indices.iter().map(|&index| t.fixed(index)).collect()
}

/// Elements that lie evenly along some dimensions of a tensor or memref.
pub(crate) struct Block {
    /// The indices of the first.
    pub start: Vec<Scalar>,
    pub lines: Vec<Line>,
}

/// A dimension of a [`Block`].
#[derive(Clone, Copy)]
pub(crate) struct Line {
    /// The dimension of the tensor or memref along which it goes.
    pub axis: usize,
    pub len: i64,
    pub step: i64,
}

impl Block {
    /// The slice of `op`, which is the op that is being traced or lies in its region.
    pub fn of_slice(t: &mut Tracer<'_, '_>, op: OpView<'_>, slice: &SliceLists) -> Attempt<Self> {
        let sizes = list(t, op, &slice.sizes)?;
        let steps = list(t, op, &slice.strides)?;
        decline_unless(sizes.len() == steps.len())?;
        let mut lines = Vec::new();
        for (axis, (size, step)) in sizes.into_iter().zip(steps).enumerate() {
            lines.push(Line {
                axis,
                len: t.fixed(size)?,
                step: step.literal()?,
            });
        }
        let start = list(t, op, &slice.offsets)?;
        decline_unless(start.len() == lines.len())?;
        Ok(Self { start, lines })
    }

    pub fn sizes(&self) -> Indices {
        self.lines.iter().map(|line| line.len).collect()
    }

    /// The nest declines unless the block has elements, and all lie within these sizes.
    pub fn require_within(&self, t: &mut Tracer<'_, '_>, sizes: &[i64]) -> Attempt {
        decline_unless(self.start.len() == sizes.len())?;
        let mut reaches: Indices = smallvec![0; sizes.len()];
        for line in &self.lines {
            decline_unless(line.len > 0)?;
            reaches[line.axis] = line.step.checked_mul(line.len - 1).ok_or(Declined)?;
        }
        for ((&start, &size), reach) in self.start.iter().zip(sizes).zip(reaches) {
            let least = reach.min(0).checked_neg().ok_or(Declined)?;
            t.require_within(start, least..=size - 1 - reach.max(0))?;
        }
        Ok(())
    }
}

/// The slots of a memref with a strided layout.
pub(crate) struct Descriptor {
    pub slots: Tile,
    pub sizes: Indices,
    pub strides: Indices,
}

impl Descriptor {
    pub fn of_operand(t: &mut Tracer<'_, '_>, operand: Operand) -> Attempt<Self> {
        let ty = t.op().type_of(operand);
        let rank = ty.ranked_shape().ok_or(Declined)?.len();
        decline_unless(irregular_map(ty)?.is_none())?;
        let slots = t.tile(operand)?;
        t.require_pointer(slots.lanes[memref_slot::BASE])?;
        let (sizes, strides) = slots.lanes[memref_slot::SIZES..].split_at(rank);
        Ok(Self {
            sizes: fixed_each(t, sizes)?,
            strides: fixed_each(t, strides)?,
            slots,
        })
    }
}

/// A tensor or a memref.
pub(crate) enum Elements {
    Tensor {
        value: Traced,
        sizes: Indices,
    },
    /// `size` is that of an element, in bytes.
    Memory {
        descriptor: Descriptor,
        size: u8,
    },
}

fn size_in_memory(memref: &Type, op: OpView<'_>) -> Attempt<u8> {
    let width = memref.element().and_then(Type::bit_width).ok_or(Declined)?;
    let size = element_size(memref, op.layout())?;
    decline_unless(matches!(width, 8 | 16 | 32 | 64) && 8 * size == u64::from(width))?;
    Ok(size as u8)
}

impl Elements {
    pub fn of_operand(t: &mut Tracer<'_, '_>, operand: Operand) -> Attempt<Self> {
        let ty = t.op().type_of(operand);
        if let TypeKind::MemRef { .. } = ty.kind() {
            return Ok(Self::Memory {
                size: size_in_memory(ty, t.op())?,
                descriptor: Descriptor::of_operand(t, operand)?,
            });
        }
        let element = ty.element().unwrap_or(ty);
        decline_unless(element.bit_width().is_some_and(|width| width <= 64))?;
        let value = t.read(operand)?;
        Self::of_tensor(t, value)
    }

    pub fn of_tensor(t: &Tracer<'_, '_>, value: Traced) -> Attempt<Self> {
        let shape = t.shape_of(&value);
        // A splat may be too large for its positions to be counted.
        let multiply = |len: u32, &extent: &usize| len.checked_mul(extent.try_into().ok()?);
        shape.iter().try_fold(1, multiply).ok_or(Declined)?;
        Ok(Self::Tensor {
            value,
            sizes: sizes_of(&shape),
        })
    }

    pub fn sizes(&self) -> &[i64] {
        match self {
            Self::Tensor { sizes, .. } => sizes,
            Self::Memory { descriptor, .. } => &descriptor.sizes,
        }
    }

    /// The position or address of each element of a block, in row-major order. The nest declines
    /// unless all are in bounds.
    pub fn locate(&self, t: &mut Tracer<'_, '_>, block: &Block) -> Attempt<Vec<Scalar>> {
        block.require_within(t, self.sizes())?;
        let (first, unit, strides) = match self {
            Self::Tensor { sizes, .. } => {
                let strides = row_major_strides(sizes);
                let mut first = Scalar::index(0);
                for (&index, &stride) in block.start.iter().zip(&strides) {
                    first = t.add_multiple(first, stride, index)?;
                }
                (first, 1, strides)
            }
            Self::Memory { descriptor, size } => {
                let size = i64::from(*size);
                let first = t.element(&descriptor.slots.lanes, &block.start, size, 1)?;
                (first, size, descriptor.strides.clone())
            }
        };
        let step = |line: &Line| line.step.wrapping_mul(strides[line.axis]);
        let steps: Indices = block.lines.iter().map(step).collect();
        let locate = |point: Indices| match strided_position(0, &point, &steps) {
            0 => Ok(first),
            distance => t.add_multiple(first, unit, Scalar::index(distance)),
        };
        points(&block.sizes())?.map(locate).collect()
    }

    /// As [`Self::locate`], for one element.
    pub fn locate_one(&self, t: &mut Tracer<'_, '_>, indices: Vec<Scalar>) -> Attempt<Scalar> {
        let block = Block {
            start: indices,
            lines: Vec::new(),
        };
        Ok(self.locate(t, &block)?[0])
    }

    pub fn load(&self, t: &mut Tracer<'_, '_>, location: Scalar) -> Attempt<Scalar> {
        match self {
            Self::Tensor { value, .. } => t.lane(value, location),
            Self::Memory { size, .. } => t.load(location, *size),
        }
    }

    /// The elements of a block, in row-major order.
    pub fn load_block(&self, t: &mut Tracer<'_, '_>, block: &Block) -> Attempt<Vec<Scalar>> {
        let locations = self.locate(t, block)?;
        locations
            .into_iter()
            .map(|location| self.load(t, location))
            .collect()
    }

    /// Stores each scalar at its location. Gives the new tensor, or nothing for a memref.
    pub fn store(
        &self,
        t: &mut Tracer<'_, '_>,
        elements: impl IntoIterator<Item = (Scalar, Scalar)>,
    ) -> Attempt<TracedValues> {
        match self {
            Self::Tensor { value, .. } => Traced::result(t.with_lanes(value, elements)?),
            Self::Memory { size, .. } => {
                for (address, element) in elements {
                    t.store(address, *size, element)?;
                }
                no_results()
            }
        }
    }

    /// As [`Self::store`], for a block whose sizes are the tile's, but for any of 1.
    pub fn store_block(
        &self,
        t: &mut Tracer<'_, '_>,
        block: &Block,
        tile: &Tile,
    ) -> Attempt<TracedValues> {
        let sizes = block.sizes();
        let is_long = |size: &i64| *size != 1;
        let of_tile = sizes_of(&tile.shape).into_iter().filter(is_long);
        decline_unless(sizes.iter().copied().filter(is_long).eq(of_tile))?;
        // With equal ranks, the dimensions of size 1 must be the same ones too.
        let mut unmatched = sizes.iter();
        let is_matched = |&extent: &usize| unmatched.any(|&size| size == extent as i64);
        decline_unless(tile.shape.iter().all(is_matched))?;
        let locations = self.locate(t, block)?;
        self.store(t, locations.into_iter().zip(tile.lanes.iter().copied()))
    }
}
