//! The 128 bytes that describe a tensor to the TMA unit. They are opaque to programs, so the
//! encoding is our own.

use std::array::from_fn;

use mliri_ir::{IntegerSign, Type, TypeKind};
use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{MemRef, Pointer};
use mliri_semantics::float::Format;

use super::im2col::{self, BoundingBox};
use super::{broken, require_aligned};

pub(crate) const SIZE: u64 = 128;
pub(crate) const ALIGNMENT: u64 = 64;
pub(crate) const MAX_RANK: usize = 5;
pub(super) const MAX_WINDOW: u64 = 256;
const MAX_STEP: u64 = 8;
/// The number of the element type `.b4x16_p64` in `tensormap.replace`.
pub(crate) const PADDED_NIBBLES: u64 = 14;

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Element {
    U8,
    U16,
    U32,
    S32,
    U64,
    S64,
    F16,
    F32,
    F64,
    BF16,
}

impl Element {
    /// As CUDA numbers them.
    pub const ALL: [Self; 10] = [
        Self::U8,
        Self::U16,
        Self::U32,
        Self::S32,
        Self::U64,
        Self::S64,
        Self::F16,
        Self::F32,
        Self::F64,
        Self::BF16,
    ];

    /// The type that holds a float of this format or, with none, a signed integer of this width.
    pub fn of(width: u32, format: Option<Format>) -> Option<Self> {
        let has = |format, element: &Self| {
            element.format() == format && element.size() * 8 == u64::from(width)
        };
        let find = |format| Self::ALL.into_iter().rfind(|element| has(format, element));
        find(format).or_else(|| find(None))
    }

    /// In bytes.
    pub fn size(self) -> u64 {
        match self {
            Self::U8 => 1,
            Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::U32 | Self::S32 | Self::F32 => 4,
            Self::U64 | Self::S64 | Self::F64 => 8,
        }
    }

    pub fn format(self) -> Option<Format> {
        match self {
            Self::F16 => Some(Format::F16),
            Self::BF16 => Some(Format::BF16),
            Self::F32 => Some(Format::F32),
            Self::F64 => Some(Format::F64),
            _ => None,
        }
    }
}

/// How pieces of 16 bytes are shuffled in shared memory, named by the bytes within which they move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Swizzle {
    None,
    Bytes32,
    Bytes64,
    Bytes128,
}

impl Swizzle {
    /// As CUDA and `tensormap.replace` number them.
    pub const ALL: [Self; 4] = [Self::None, Self::Bytes32, Self::Bytes64, Self::Bytes128];

    pub fn of_span(span: u64) -> Option<Self> {
        Self::ALL.into_iter().find(|swizzle| swizzle.span() == span)
    }

    /// 16, 32, 64 or 128.
    pub fn span(self) -> u64 {
        16 << self as u32
    }

    /// Where the byte lies that belongs at this shared address. It is its own inverse.
    pub fn apply(self, at: Pointer) -> Pointer {
        at.with_address(at.address() ^ ((at.address() >> 7) & (self.span() / 16 - 1)) << 4)
    }
}

/// Dimensions run innermost first, as the coordinates of a copy do. Those past `rank` are ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TensorMap {
    pub base: Pointer,
    pub element: Element,
    pub rank: usize,
    /// The extents of the tensor, in elements.
    pub sizes: [u64; MAX_RANK],
    /// These count bytes. The first is ignored: the innermost elements are adjacent.
    pub strides: [u64; MAX_RANK],
    /// The extents of the box that a copy moves, in elements.
    pub window: [u64; MAX_RANK],
    /// A copy takes every so many elements of the window. The first is ignored.
    pub steps: [u64; MAX_RANK],
    pub swizzle: Swizzle,
    /// What a load gives outside the tensor, in place of zeros.
    pub fills_with_nan: bool,
    pub layout: Layout,
}

/// How a copy lays the tensor's elements out in shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    Tiled,
    /// `.b4x16_p64`: as tiled, but each 8 bytes are followed by a gap of 8. Along the innermost
    /// dimension the size, the window and the coordinates count nibbles.
    PaddedNibbles,
    /// The window has two extents: the channels of each pixel, and the pixels.
    Im2col(BoundingBox),
}

/// The kinds of tensor map that the host can make.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum TensorMapKind {
    #[default]
    Tiled,
    /// A tensor of bytes that each hold two floats of 4 bits, of which a load pads each 8 bytes to
    /// 16.
    PaddedNibbles,
    /// That of `cuTensorMapEncodeIm2col`, whose box is so many pixels by so many channels. The
    /// lists have an entry for each spatial dimension, outermost first.
    Im2col {
        lower_corner: Vec<i64>,
        upper_corner: Vec<i64>,
        steps: Vec<i64>,
    },
}

/// One dimension of a new [`TensorMap`].
pub(crate) struct Dimension {
    pub size: i64,
    pub byte_stride: i64,
    pub box_extent: i64,
}

/// What `cuTensorMapEncodeTiled` does on the host. Gives a new buffer that holds the map of
/// `tensor`. `swizzle_bytes` is 16 for no swizzle.
pub fn encode_tensor_map(
    cx: &mut OpContext<'_>,
    tensor: &MemRef,
    element: &Type,
    window: &[i64],
    swizzle_bytes: u64,
    fills_with_nan: bool,
    kind: &TensorMapKind,
) -> Result<Pointer> {
    let is_unsigned = matches!(
        element.kind(),
        TypeKind::Integer {
            sign: IntegerSign::Unsigned,
            ..
        }
    );
    let element = match element.bit_width() {
        Some(32) if is_unsigned => Element::U32,
        Some(64) if is_unsigned => Element::U64,
        width => width
            .and_then(|width| Element::of(width, element.float_format()))
            .ok_or_else(|| broken(format!("a tensor map has no element type {element}")))?,
    };
    let swizzle = Swizzle::of_span(swizzle_bytes).ok_or_else(|| {
        broken(format!(
            "a tensor map has no swizzle of {swizzle_bytes} bytes"
        ))
    })?;
    let map = match kind {
        TensorMapKind::Tiled => TensorMap::of_memref(tensor, element, window, swizzle)?,
        TensorMapKind::PaddedNibbles => {
            TensorMap::unchecked(tensor, element, window, swizzle)?.padding_nibbles()
        }
        TensorMapKind::Im2col {
            lower_corner,
            upper_corner,
            steps,
        } => {
            let one_element = vec![1; tensor.sizes.len()];
            let tiled = TensorMap::unchecked(tensor, element, &one_element, swizzle)?;
            im2col::map(tiled, window, [lower_corner, upper_corner], steps)?
        }
    };
    map.check()?;
    let map = map.with_fill(fills_with_nan)?;
    let buffer = cx.zeroed_buffer(SIZE)?;
    map.write(cx, buffer)?;
    Ok(buffer)
}

/// After the base come five small fields, then four arrays: their offsets, and the bytes of each
/// item. Last are the corners of a bounding box.
const FIELDS: usize = 8;
const ARRAYS: [(usize, usize); 4] = [(16, 8), (56, 8), (96, 2), (106, 2)];
const CORNERS: usize = 116;

impl TensorMap {
    /// The dimensions run innermost first.
    pub fn new(
        base: Pointer,
        element: Element,
        dimensions: &[Dimension],
        swizzle: Swizzle,
    ) -> Result<Self> {
        let map = Self::tiled(base, element, dimensions, swizzle);
        map.check()?;
        Ok(map)
    }

    fn tiled(base: Pointer, element: Element, dimensions: &[Dimension], swizzle: Swizzle) -> Self {
        let along_each = |field: fn(&Dimension) -> i64| {
            from_fn(|axis| dimensions.get(axis).map_or(1, field) as u64)
        };
        Self {
            base,
            element,
            rank: dimensions.len(),
            sizes: along_each(|dimension| dimension.size),
            strides: along_each(|dimension| dimension.byte_stride),
            window: along_each(|dimension| dimension.box_extent),
            steps: [1; MAX_RANK],
            swizzle,
            fills_with_nan: false,
            layout: Layout::Tiled,
        }
    }

    /// The map of a strided memref. Like its sizes, the extents of the window run outermost first.
    pub fn of_memref(
        memref: &MemRef,
        element: Element,
        window: &[i64],
        swizzle: Swizzle,
    ) -> Result<Self> {
        let map = Self::unchecked(memref, element, window, swizzle)?;
        map.check()?;
        Ok(map)
    }

    fn unchecked(
        memref: &MemRef,
        element: Element,
        window: &[i64],
        swizzle: Swizzle,
    ) -> Result<Self> {
        if window.len() != memref.sizes.len() || memref.strides.last() != Some(&1) {
            return Err(broken(
                "a tensor map needs a box of its tensor's rank, and a last stride of 1",
            ));
        }
        let bytes = |count: i64| count.saturating_mul(element.size() as i64);
        let dimension = |axis: usize| Dimension {
            size: memref.sizes[axis],
            byte_stride: bytes(memref.strides[axis]),
            box_extent: window[axis],
        };
        let dimensions: Vec<_> = (0..window.len()).rev().map(dimension).collect();
        let base = memref.base.offset(bytes(memref.offset));
        Ok(Self::tiled(base, element, &dimensions, swizzle))
    }

    /// From a map of bytes to that of their nibbles.
    fn padding_nibbles(mut self) -> Self {
        self.sizes[0] = self.sizes[0].saturating_mul(2);
        self.window[0] = self.window[0].saturating_mul(2);
        self.layout = Layout::PaddedNibbles;
        self
    }

    /// Sets the fill as the host does, where CUDA refuses NaN in a tensor of integers.
    pub fn with_fill(self, fills_with_nan: bool) -> Result<Self> {
        if fills_with_nan && self.element.format().is_none() {
            return Err(broken(
                "a tensor map needs elements that are floats to fill with NaN",
            ));
        }
        Ok(Self {
            fills_with_nan,
            ..self
        })
    }

    /// The rules of `cuTensorMapEncodeTiled`.
    pub(super) fn check(&self) -> Result<()> {
        let rule = |holds: bool, rule: &str| {
            if holds {
                Ok(())
            } else {
                Err(broken(format!("a tensor map needs {rule}")))
            }
        };
        rule((1..=MAX_RANK).contains(&self.rank), "a rank from 1 to 5")?;
        require_aligned(self.base, 16, "the base of a tensor map")?;
        let within = |items: &[u64], most| {
            items[..self.rank]
                .iter()
                .all(|item| (1..=most).contains(item))
        };
        rule(within(&self.sizes, 1 << 32), "sizes from 1 to 2^32")?;
        match self.layout {
            Layout::Im2col(bounding_box) => bounding_box.check(self)?,
            _ => rule(
                within(&self.window, MAX_WINDOW),
                "a window of 1 to 256 elements each way",
            )?,
        }
        if self.layout == Layout::PaddedNibbles {
            let has_whole_rows = self.window[0] == 128 && self.sizes[0].is_multiple_of(128);
            rule(
                self.element == Element::U8 && has_whole_rows,
                "bytes, in rows that are a multiple of 64 and a window of 64, to pad their nibbles",
            )?;
        }
        rule(within(&self.steps, MAX_STEP), "element strides from 1 to 8")?;
        let is_stride = |&stride: &u64| stride.is_multiple_of(16) && stride < 1 << 40;
        rule(
            self.strides[1..self.rank].iter().all(is_stride),
            "strides that are multiples of 16 bytes below 2^40",
        )?;
        let row = self.row_size();
        let span = self.swizzle.span();
        rule(
            row.is_multiple_of(16),
            "rows of its window that are a multiple of 16 bytes",
        )?;
        rule(
            self.swizzle == Swizzle::None || row <= span,
            "rows of its window that are no longer than its swizzle",
        )?;
        if row < span {
            return Err(Stop::unsupported(format!(
                "a tensor map with rows of {row} bytes under a swizzle of {span}"
            )));
        }
        Ok(())
    }

    /// The bytes that the innermost dimension of the window takes in shared memory.
    pub fn row_size(&self) -> u64 {
        self.window[0].saturating_mul(self.element.size())
    }

    /// Any defined bytes give some map, so that one can be built field by field from zeros. As in
    /// `tensormap.replace`, the field of the rank holds one less than the rank.
    pub fn read(cx: &mut OpContext<'_>, at: Pointer) -> Result<Self> {
        require_aligned(at, ALIGNMENT, "the address of a tensor map")?;
        let bytes = cx.memory.read_bytes(at, SIZE, "the tensor map")?;
        let number = |bytes: &[u8]| {
            bytes
                .iter()
                .rev()
                .fold(0, |number, &byte| number << 8 | u64::from(byte))
        };
        let [sizes, strides, window, steps] = ARRAYS
            .map(|(start, size)| from_fn(|axis| number(&bytes[start + axis * size..][..size])));
        let [element, last_axis, swizzle, fill, layout] =
            from_fn(|index| usize::from(bytes[FIELDS + index]));
        let element = Element::ALL.get(element).copied();
        let swizzle = Swizzle::ALL.get(swizzle).copied();
        let (element, swizzle) = element
            .zip(swizzle)
            .ok_or_else(|| broken("these bytes are not a tensor map"))?;
        let layout = match layout {
            0 => Layout::Tiled,
            1 => Layout::PaddedNibbles,
            _ => Layout::Im2col(BoundingBox::from_bytes(&bytes[CORNERS..])),
        };
        let base = cx.memory.load_pointer(at, 8)?;
        Ok(Self {
            base,
            element,
            rank: last_axis + 1,
            sizes,
            strides,
            window,
            steps,
            swizzle,
            fills_with_nan: fill != 0,
            layout,
        })
    }

    pub fn write(&self, cx: &mut OpContext<'_>, at: Pointer) -> Result<()> {
        let mut bytes = [0; SIZE as usize];
        let layout = match self.layout {
            Layout::Tiled => 0,
            Layout::PaddedNibbles => 1,
            Layout::Im2col(bounding_box) => {
                bounding_box.write_to(&mut bytes[CORNERS..]);
                2
            }
        };
        let fields = [
            self.element as u8,
            self.rank.saturating_sub(1).min(u8::MAX.into()) as u8,
            self.swizzle as u8,
            self.fills_with_nan.into(),
            layout,
        ];
        bytes[FIELDS..][..fields.len()].copy_from_slice(&fields);
        for ((start, size), items) in
            ARRAYS
                .into_iter()
                .zip([self.sizes, self.strides, self.window, self.steps])
        {
            for (place, item) in bytes[start..].chunks_mut(size).zip(items) {
                place.copy_from_slice(&item.min(u64::MAX >> (64 - 8 * size)).to_le_bytes()[..size]);
            }
        }
        cx.memory.write_bytes(at, &bytes)?;
        cx.memory.store_pointer(at, 8, self.base)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_swizzle_moves_pieces_within_their_span_and_undoes_itself() {
        for swizzle in Swizzle::ALL {
            for address in 0..4096 {
                let at = Pointer::NULL.offset(address);
                let moved = swizzle.apply(Pointer::NULL.offset(address));
                assert_eq!(swizzle.apply(moved), at);
                assert_eq!(
                    (moved.address() / swizzle.span(), moved.address() % 16),
                    (at.address() / swizzle.span(), at.address() % 16)
                );
            }
        }
        assert_eq!(
            Swizzle::Bytes128
                .apply(Pointer::NULL.offset(5 * 128 + 3 * 16))
                .address(),
            5 * 128 + 6 * 16
        );
    }
}
