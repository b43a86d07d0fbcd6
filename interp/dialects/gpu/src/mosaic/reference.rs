//! Where the elements of a memref lie, under the transforms that layout inference has given it.
//!
//! Tiling comes first: tiles in row-major order, and each of them row-major, where the order of the
//! dimensions is that of their strides. The swizzle then acts on the address. Elements narrower
//! than a byte are packed.

use std::cmp::Reverse;

use mliri_ir::{Attr, Type, TypeKind};
use mliri_kit::memref::layout::require_strided;
use mliri_kit::memref::on_grid::is_shared;
use mliri_kit::shape::{
    Indices, element_type, exact_position, for_each_index, row_major_strides, shape_of,
};
use mliri_kit::slice::{Placement, gather_box};
use mliri_machine::OpContext;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{MemRef, Pointer, Tensor, Value};
use mliri_semantics::Number;
use smallvec::{SmallVec, smallvec};

use super::warpgroup::Uniform;
use super::{integers, parameters};
use crate::hardware::copies::PIECE;
use crate::hardware::tensor_map::Swizzle;

pub(super) const PIECE_BITS: i64 = 8 * PIECE as i64;
/// Far more than a block's registers or shared memory hold.
pub(super) const MAX_ELEMENTS: i64 = 1 << 24;

#[derive(Clone, Debug)]
pub(super) struct Transforms {
    /// The extents of a tile, in the last dimensions.
    pub tile: Vec<i64>,
    pub swizzle: Swizzle,
}

impl Transforms {
    pub const NONE: Self = Self {
        tile: Vec::new(),
        swizzle: Swizzle::None,
    };

    pub fn read(list: &Attr) -> Result<Self> {
        let add = |transforms: Self, attr: &Attr| match (
            parameters(attr, "tile").as_deref(),
            parameters(attr, "swizzle").as_deref(),
        ) {
            (Some([tile]), _) if transforms.tile.is_empty() => Some(Self {
                tile: integers(tile)?,
                ..transforms
            }),
            (_, Some([span])) if transforms.swizzle == Swizzle::None => Some(Self {
                swizzle: Swizzle::of_span(span.as_u64()?)?,
                ..transforms
            }),
            _ => None,
        };
        let transforms = list
            .as_array()
            .and_then(|list| list.iter().try_fold(Self::NONE, add));
        transforms.ok_or_else(|| Stop::unsupported(format!("the transforms {list}")))
    }

    /// `in_transforms` has an entry for each operand in shared memory, except barriers, which come
    /// last.
    fn of_operand(op: OpView<'_>, operand: Operand) -> Result<Self> {
        let is_shared = |operand: Operand| is_in_cluster(op.type_of(operand));
        let Some(lists) = op.attr("in_transforms").filter(|_| is_shared(operand)) else {
            return Ok(Self::NONE);
        };
        let index = operand.position();
        let (earlier, _) = op.all_operands().split_at(index);
        let entry = earlier.iter().filter(|&earlier| is_shared(earlier)).count();
        match lists.as_array().and_then(|lists| lists.get(entry)) {
            Some(list) => Self::read(list),
            None => Err(Stop::invalid(format!(
                "`in_transforms` has no entry for operand {index}"
            ))),
        }
    }
}

/// An operand that is a memref, with the transforms that its op gives it.
pub(super) struct MemRefOperand {
    pub operand: Operand,
    /// Transforms that are not understood stop only an op that comes to use the memref.
    transforms: Result<Transforms>,
}

impl MemRefOperand {
    pub fn prepare(op: OpView<'_>, name: &str) -> Result<Self> {
        let operand = op.named(name)?;
        Ok(Self {
            operand,
            transforms: Transforms::of_operand(op, operand),
        })
    }

    /// The memref as the running thread has it.
    pub fn read(&self, cx: &OpContext<'_>) -> Result<Reference> {
        self.with_value(cx, &cx.read(self.operand)?)
    }

    /// The memref on which the warpgroup agrees.
    pub fn among(&self, cx: &OpContext<'_>, operands: Uniform<'_>) -> Result<Reference> {
        self.with_value(cx, &operands[self.operand])
    }

    fn with_value(&self, cx: &OpContext<'_>, value: &Value) -> Result<Reference> {
        let memref = value.memref()?.clone();
        Reference::new(memref, cx.type_of(self.operand), self.transforms.clone()?)
    }
}

/// Whether a memref is in the shared memory of this block or another.
pub(super) fn is_in_cluster(ty: &Type) -> bool {
    match ty.kind() {
        TypeKind::MemRef {
            space: Some(space), ..
        } if parameters(space, "smem_cluster").is_some() => true,
        _ => is_shared(ty),
    }
}

/// The bits from one element of a memref to the next.
pub(super) fn element_width(ty: &Type) -> Result<u32> {
    match element_type(ty)? {
        element if element.is_dialect("mosaic_gpu.barrier") => Some(64),
        element => element
            .bit_width()
            .filter(|&width| width.is_power_of_two() && width <= 64),
    }
    .ok_or_else(|| Stop::unsupported(format!("the elements of {ty} in a Mosaic op")))
}

/// One tiled dimension of the buffer that a memref is a part of.
#[derive(Clone, Copy)]
struct Tiled {
    stride: i64,
    /// The outermost has no end: the dimensions that are not tiled continue it.
    extent: i64,
    tile: i64,
    /// The strides in memory, within a tile and from one to the next.
    within: i64,
    between: i64,
}

/// Innermost first. A view keeps the strides of its buffer, which give that buffer's extents.
fn tiled_dimensions(memref: &MemRef, tile: &[i64]) -> Option<SmallVec<[Tiled; 2]>> {
    let first = memref.sizes.len().checked_sub(tile.len())?;
    let is_small = |&count: &i64| (1..=MAX_ELEMENTS).contains(&count);
    let fits = |(&size, tile): (&i64, &i64)| is_small(tile) && size % tile == 0;
    if !(memref.sizes[first..].iter().zip(tile).all(fits) && memref.strides.iter().all(is_small)) {
        return None;
    }
    let mut order: SmallVec<[_; 2]> = memref.strides[first..]
        .iter()
        .copied()
        .zip(tile.iter().copied())
        .collect();
    order.sort_unstable_by_key(|&(stride, tile)| (stride, tile > 1));
    let mut tiled = SmallVec::new();
    let mut next_stride = 1;
    let mut within = 1;
    let mut between = tile.iter().product::<i64>();
    for (place, &(stride, tile)) in order.iter().enumerate() {
        let extent = order.get(place + 1).map(|&(next, _)| next / stride);
        if stride != next_stride || extent.is_some_and(|extent| extent % tile != 0) {
            return None;
        }
        tiled.push(Tiled {
            stride,
            extent: extent.unwrap_or(i64::MAX),
            tile,
            within,
            between,
        });
        let extent = extent.unwrap_or(tile);
        next_stride = stride * extent;
        within *= tile;
        between *= extent / tile;
    }
    let is_whole = |(&size, &stride): (&i64, &i64)| size == 1 || stride % next_stride == 0;
    let is_inside = (0..MAX_ELEMENTS).contains(&memref.offset);
    (is_inside
        && memref
            .sizes
            .iter()
            .zip(&memref.strides)
            .take(first)
            .all(is_whole))
    .then_some(tiled)
}

pub(super) struct Reference {
    pub memref: MemRef,
    /// The bits in one element.
    pub width: u32,
    pub transforms: Transforms,
    /// The dimensions by falling stride.
    pub order: SmallVec<[usize; 4]>,
    tiled: SmallVec<[Tiled; 2]>,
}

/// Elements that are adjacent in the memref and in memory, within 16 aligned bytes.
pub(super) struct Piece<'a> {
    /// The indices of its first element.
    pub indices: &'a [i64],
    /// Its positions, when the dimensions run in [`Reference::order`].
    pub lanes: std::ops::Range<usize>,
    pub at: Pointer,
    /// Where it starts in its first byte.
    pub bit: u32,
}

impl Reference {
    pub fn new(mut memref: MemRef, ty: &Type, transforms: Transforms) -> Result<Self> {
        require_strided(ty)?;
        memref.base.defined("the memref")?;
        if memref.sizes.is_empty() {
            memref.sizes = smallvec![1];
            memref.strides = smallvec![1];
        }
        let element_count = memref.sizes.iter().copied().fold(1, i64::saturating_mul);
        if !(1..=MAX_ELEMENTS).contains(&element_count) {
            return Err(Stop::limit(format!(
                "a Mosaic op takes from 1 to {MAX_ELEMENTS} elements, and not a {ty}"
            )));
        }
        let tiled = match &transforms.tile[..] {
            [] => SmallVec::new(),
            tile => tiled_dimensions(&memref, tile)
                .ok_or_else(|| Stop::unsupported(format!("tiles of {tile:?} in {ty}")))?,
        };
        let mut order: SmallVec<[usize; 4]> = (0..memref.sizes.len()).collect();
        order.sort_by_key(|&axis| (memref.sizes[axis] > 1, Reverse(memref.strides[axis])));
        Ok(Self {
            memref,
            width: element_width(ty)?,
            transforms,
            order,
            tiled,
        })
    }

    /// The byte that holds the first element, before the swizzle.
    pub fn start(&self) -> Pointer {
        self.byte_at(self.place(self.memref.offset))
    }

    pub fn len(&self) -> usize {
        self.memref.sizes.iter().product::<i64>() as usize
    }

    /// How many elements after the base lies the one that the memref's strides put at `position`,
    /// before the swizzle.
    pub fn place(&self, position: i64) -> i64 {
        let part = |tiled: &Tiled| {
            let index = position / tiled.stride % tiled.extent;
            index / tiled.tile * tiled.between + index % tiled.tile * tiled.within
        };
        if self.tiled.is_empty() {
            position
        } else {
            self.tiled.iter().map(part).sum()
        }
    }

    /// The byte that holds the element at a place, before the swizzle.
    pub fn byte_at(&self, place: i64) -> Pointer {
        self.memref
            .base
            .offset(place.saturating_mul(self.width.into()) >> 3)
    }

    /// Visits the elements in the order of [`Self::order`], as few pieces as can be.
    pub fn for_each_piece(&self, mut visit: impl FnMut(Piece<'_>) -> Result<()>) -> Result<()> {
        let sizes = &self.memref.sizes;
        let outer = &self.order[..self.order.len() - 1];
        let minor = self.order[self.order.len() - 1];
        let outer_sizes: Indices = outer.iter().map(|&axis| sizes[axis]).collect();
        let mut indices: Indices = smallvec![0; sizes.len()];
        let mut lane = 0;
        for_each_index(&outer_sizes, |row| {
            for (&axis, &index) in outer.iter().zip(row) {
                indices[axis] = index;
            }
            indices[minor] = 0;
            while indices[minor] < sizes[minor] {
                let piece = self.piece_at(&indices, minor, lane)?;
                let count = piece.lanes.len();
                visit(piece)?;
                lane += count;
                indices[minor] += count as i64;
            }
            Ok(())
        })
    }

    /// The longest piece along the axis `minor` that starts at these indices, as lane `first_lane`.
    #[inline]
    fn piece_at<'a>(
        &self,
        indices: &'a [i64],
        minor: usize,
        first_lane: usize,
    ) -> Result<Piece<'a>> {
        let MemRef {
            offset,
            sizes,
            strides,
            ..
        } = &self.memref;
        let width = i64::from(self.width);
        let position = exact_position(*offset, indices, strides)?;
        let place = self.place(position);
        let byte = self.byte_at(place);
        let bit = place.wrapping_mul(width) & 7;
        let in_piece = (PIECE_BITS - 8 * (byte.address() % PIECE) as i64 - bit) / width;
        let in_tile = self
            .tiled
            .first()
            .map_or(in_piece, |tiled| tiled.tile - position % tiled.tile);
        let in_row = if strides[minor] == 1 {
            sizes[minor] - indices[minor]
        } else {
            1
        };
        let count = in_row.min(in_piece).min(in_tile).max(1);
        Ok(Piece {
            indices,
            lanes: first_lane..first_lane + count as usize,
            at: self.transforms.swizzle.apply(byte),
            bit: bit as u32,
        })
    }

    fn ordered(&self, list: &[i64]) -> Indices {
        self.order.iter().map(|&axis| list[axis]).collect()
    }

    pub fn read(&self, cx: &mut OpContext<'_>) -> Result<Tensor> {
        let sizes = self.ordered(&self.memref.sizes);
        let width = self.width;
        let mut elements = Tensor::zeros(&shape_of(&sizes)?, width)?;
        self.for_each_piece(|Piece { lanes, at, bit, .. }| {
            if width >= 8 {
                return cx.memory.load_lanes(at, width, &mut elements, lanes);
            }
            for (lane, bit) in lanes.zip((bit..).step_by(width as usize)) {
                let byte = cx.memory.load_word(at.offset((bit / 8).into()), 8, 1)?;
                let element = Number::from_word(8, byte).extract(bit % 8, width);
                elements.set(lane, element.into())?;
            }
            Ok(())
        })?;
        let mut strides: Indices = smallvec![0; sizes.len()];
        for (&axis, stride) in self.order.iter().zip(row_major_strides(&sizes)) {
            strides[axis] = stride;
        }
        gather_box(
            &elements,
            &Placement { offset: 0, strides },
            &self.memref.sizes,
        )
    }

    /// The elements at these row-major positions.
    pub fn read_at(
        &self,
        cx: &mut OpContext<'_>,
        mut positions: impl ExactSizeIterator<Item = usize>,
    ) -> Result<Tensor> {
        let sizes = &self.memref.sizes;
        let unit = self.width.max(8);
        let mut indices = sizes.clone();
        Tensor::from_fn(&[positions.len()], |lane| {
            let mut rest = positions.next().unwrap_or(0) as i64;
            for (index, size) in indices.iter_mut().zip(sizes).rev() {
                *index = rest % size;
                rest /= size;
            }
            let Piece { at, bit, .. } = self.piece_at(&indices, 0, lane)?;
            let word = cx.memory.load_word(at, unit, (unit / 8).into())?;
            Ok(Number::from_word(unit, word)
                .extract(bit, self.width)
                .into())
        })
    }

    /// `put` stores each piece, given the elements in [`Self::order`].
    pub fn scatter(
        &self,
        value: &Tensor,
        mut put: impl FnMut(&Tensor, Piece<'_>) -> Result<()>,
    ) -> Result<()> {
        let strides = self.ordered(&row_major_strides(&self.memref.sizes));
        let elements = gather_box(
            value,
            &Placement { offset: 0, strides },
            &self.ordered(&self.memref.sizes),
        )?;
        self.for_each_piece(|piece| put(&elements, piece))
    }

    pub fn write(&self, cx: &mut OpContext<'_>, value: &Tensor) -> Result<()> {
        let width = self.width;
        self.scatter(value, |elements, Piece { lanes, at, bit, .. }| {
            if width >= 8 {
                return cx.memory.store_lanes(at, width, elements, lanes);
            }
            let per_byte = (8 / width) as usize;
            if bit != 0 || !lanes.len().is_multiple_of(per_byte) {
                return Err(Stop::unsupported("a store to a part of a byte"));
            }
            for (first, offset) in lanes.step_by(per_byte).zip(0..) {
                let mut byte = Number::zero(0);
                for lane in first..first + per_byte {
                    byte = byte.concat(elements.get(lane).number()?);
                }
                let byte = byte.word().unwrap_or_default();
                cx.memory.store_word(at.offset(offset), 8, 1, byte)?;
            }
            Ok(())
        })
    }
}
