//! The 128 bytes that describe a tensor to the TMA unit. They are opaque to programs, so the
//! encoding is our own.

use std::array::from_fn;

use mliri_ir::{IntegerSign, Type, TypeKind};
use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{MemRef, Pointer};
use mliri_semantics::float::Format;

use super::{broken, require_aligned};

pub(crate) const SIZE: u64 = 128;
pub(crate) const ALIGNMENT: u64 = 64;
pub(crate) const MAX_RANK: usize = 5;
const MAX_WINDOW: u64 = 256;
const MAX_STEP: u64 = 8;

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
    let map = TensorMap::of_memref(tensor, element, window, swizzle)?.with_fill(fills_with_nan)?;
    let buffer = cx.zeroed_buffer(SIZE)?;
    map.write(cx, buffer)?;
    Ok(buffer)
}

/// After the base come four small fields, then four arrays: their offsets, and the bytes of each
/// item.
const FIELDS: usize = 8;
const ARRAYS: [(usize, usize); 4] = [(16, 8), (56, 8), (96, 4), (116, 2)];

impl TensorMap {
    /// The dimensions run innermost first.
    pub fn new(
        base: Pointer,
        element: Element,
        dimensions: &[Dimension],
        swizzle: Swizzle,
    ) -> Result<Self> {
        let along_each = |field: fn(&Dimension) -> i64| {
            from_fn(|axis| dimensions.get(axis).map_or(1, field) as u64)
        };
        let map = Self {
            base,
            element,
            rank: dimensions.len(),
            sizes: along_each(|dimension| dimension.size),
            strides: along_each(|dimension| dimension.byte_stride),
            window: along_each(|dimension| dimension.box_extent),
            steps: [1; MAX_RANK],
            swizzle,
            fills_with_nan: false,
        };
        map.check()?;
        Ok(map)
    }

    /// The map of a strided memref. Like its sizes, the extents of the window run outermost first.
    pub fn of_memref(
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
        Self::new(
            memref.base.offset(bytes(memref.offset)),
            element,
            &dimensions,
            swizzle,
        )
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
        rule(
            within(&self.window, MAX_WINDOW),
            "a window of 1 to 256 elements each way",
        )?;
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

    /// The bytes along the innermost dimension of the window.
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
        let [element, last_axis, swizzle, fill] =
            from_fn(|index| usize::from(bytes[FIELDS + index]));
        let element = Element::ALL.get(element).copied();
        let swizzle = Swizzle::ALL.get(swizzle).copied();
        let (element, swizzle) = element
            .zip(swizzle)
            .ok_or_else(|| broken("these bytes are not a tensor map"))?;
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
        })
    }

    pub fn write(&self, cx: &mut OpContext<'_>, at: Pointer) -> Result<()> {
        let mut bytes = [0; SIZE as usize];
        let fields = [
            self.element as u8,
            self.rank.saturating_sub(1).min(u8::MAX.into()) as u8,
            self.swizzle as u8,
            self.fills_with_nan.into(),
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
