//! Loads and stores of values, laid out as LLVM does.

use std::ops::Range;

use mliri_ir::{DataLayout, Layout, Type, TypeKind};
use mliri_semantics::{Number, Word};
use smallvec::{SmallVec, smallvec};

use super::scalars::bytes_of;
use super::{Allocation, Memory};
use crate::allocation::Action;
use crate::stop::{Result, Stop};
use crate::value::{Fill, Pointer, Tensor, Value, static_shape, with_lane_type};

pub fn layout_of(ty: &Type, layout: &DataLayout) -> Result<Layout> {
    layout
        .layout(ty)
        .ok_or_else(|| Stop::unsupported(format!("a value of type {ty} in memory")))
}

/// The bits of a pointer in memory.
fn stored_width(space: u32, layout: &DataLayout) -> Result<u32> {
    match layout.pointer_width(space) {
        width @ ..=64 => Ok(width),
        width => Err(Stop::unsupported(format!(
            "a pointer of {width} bits in memory"
        ))),
    }
}

/// Where the lanes of a vector or array lie. A vector of rank 2 or more is an array of its rows.
struct Rows {
    len: usize,
    stride: usize,
    lane_bits: usize,
}

impl Rows {
    fn of(ty: &Type, shape: &[usize], layout: &DataLayout) -> Result<Self> {
        let element = ty.element().unwrap_or(ty);
        let whole = layout_of(ty, layout)?;
        let lane_layout = layout_of(element, layout)?;
        let (&len, outer) = shape.split_last().unwrap_or((&1, &[]));
        let lane_bits = match ty.kind() {
            TypeKind::Vector { .. } => element.bit_width().map_or(lane_layout.size * 8, u64::from),
            _ => lane_layout.stride.saturating_mul(8),
        };
        if layout.is_big_endian() && !lane_bits.is_multiple_of(8) {
            let message = format!("a value of type {ty} in the memory of a big-endian target");
            return Err(Stop::unsupported(message));
        }
        let stride = whole.stride as usize / outer.iter().product::<usize>().max(1);
        Ok(Self {
            len,
            stride,
            lane_bits: lane_bits as usize,
        })
    }

    /// The offset of a lane's row, and its first bit in that row.
    fn position(&self, lane: usize) -> (usize, usize) {
        (
            lane / self.len * self.stride,
            lane % self.len * self.lane_bits,
        )
    }

    /// Whether the lanes lie as a packed tensor holds them.
    fn is_dense(&self, width: u32, lanes: usize) -> bool {
        let rows_touch = lanes == self.len || self.stride * 8 == self.len * self.lane_bits;
        matches!(width, 8 | 16 | 32 | 64) && self.lane_bits == width as usize && rows_touch
    }
}

/// The fields of a struct or complex number, with their offsets.
fn fields_of<'t>(ty: &'t Type, layout: &DataLayout) -> Result<SmallVec<[(&'t Type, usize); 8]>> {
    if let TypeKind::Complex(part) = ty.kind() {
        return Ok(smallvec![
            (part, 0),
            (part, layout_of(part, layout)?.stride as usize)
        ]);
    }
    match (ty.fields(), layout.field_offsets(ty)) {
        (Some(fields), Some(offsets)) => Ok(fields
            .iter()
            .zip(offsets.iter().map(|&at| at as usize))
            .collect()),
        _ => Err(Stop::unsupported(format!("a value of type {ty} in memory"))),
    }
}

/// The lanes of a tensor that is packed at this width.
fn packed_bytes(tensor: &Tensor, width: u32) -> &[u8] {
    with_lane_type!(width, L => bytemuck::cast_slice(tensor.packed::<L>().unwrap_or_default()))
}

/// Whether the value is zero bytes throughout, where that is quick to see.
fn is_zero(value: &Value, budget: &mut u32) -> bool {
    let Some(rest) = budget.checked_sub(1) else {
        return false;
    };
    *budget = rest;
    match value {
        Value::Number(number) => number.to_u64() == Some(0),
        Value::Pointer(pointer) => pointer.is_null(),
        Value::Fields(fields) => fields.iter().all(|field| is_zero(field, budget)),
        Value::Tensor(tensor) => {
            tensor.is_empty() || tensor.as_splat().is_some_and(|lane| is_zero(lane, budget))
        }
        Value::MemRef(_) | Value::Opaque(_) => false,
    }
}

/// What a store does to the bytes between fields and lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Padding {
    /// As LangRef says of `store`.
    Undef,
    /// The memory is zeroed, and an initialiser leaves it so.
    Zeroed,
}

impl Memory {
    /// A number of at most 64 bits.
    #[inline]
    pub fn load_word(&mut self, pointer: Pointer, width: u32, align: u64) -> Result<Word> {
        let place = self.locate(pointer, width.div_ceil(8).into(), align, Action::Read)?;
        Ok(place.dead.map_or_else(
            || self.table[place.index].read_word(place.range.start, width),
            Word::poison,
        ))
    }

    #[inline]
    pub fn store_word(
        &mut self,
        pointer: Pointer,
        width: u32,
        align: u64,
        word: Word,
    ) -> Result<()> {
        self.modify(
            pointer,
            (width.div_ceil(8).into(), align),
            |entry, range| entry.write_word(range.start, width, word),
        )
    }

    /// A pointer of the default address space. It needs no more alignment than its size.
    pub fn load_pointer(&mut self, pointer: Pointer, align: u64) -> Result<Pointer> {
        let align = align.min(self.pointer_size());
        let place = self.locate(pointer, self.pointer_size(), align, Action::Read)?;
        Ok(place.dead.map_or_else(
            || self.read_pointer(place.index, place.range.start, self.pointer_width),
            Pointer::poison,
        ))
    }

    pub fn store_pointer(&mut self, pointer: Pointer, align: u64, stored: Pointer) -> Result<()> {
        let width = self.pointer_width;
        let align = align.min(self.pointer_size());
        self.modify(pointer, (self.pointer_size(), align), |entry, range| {
            entry.write_pointer(range.start, width, stored)
        })
    }

    /// Reads adjacent numbers of 8, 16, 32 or 64 bits into some lanes of a tensor.
    pub fn load_lanes(
        &mut self,
        pointer: Pointer,
        width: u32,
        tensor: &mut Tensor,
        lanes: Range<usize>,
    ) -> Result<()> {
        let size = width as usize / 8;
        let place = self.locate(
            pointer,
            (lanes.len() as u64).saturating_mul(size as u64),
            1,
            Action::Read,
        )?;
        let entry = &self.table[place.index];
        tensor.spread()?;
        if place.dead.is_none()
            && tensor.packed_width() == Some(width)
            && entry.holds_packed(width)
            && entry.is_defined(&place.range)
        {
            with_lane_type!(width, L => {
                let target = &mut tensor.packed_mut::<L>().unwrap_or_default()[lanes];
                bytemuck::cast_slice_mut(target).copy_from_slice(&entry.bytes[place.range]);
            });
            return Ok(());
        }
        lanes
            .zip(place.range.step_by(size))
            .try_for_each(|(lane, start)| {
                let word = place
                    .dead
                    .map_or_else(|| entry.read_word(start, width), Word::poison);
                tensor.set(lane, Number::from_word(width, word).into())
            })
    }

    /// The inverse of [`Self::load_lanes`].
    pub fn store_lanes(
        &mut self,
        pointer: Pointer,
        width: u32,
        tensor: &Tensor,
        lanes: Range<usize>,
    ) -> Result<()> {
        let size = width as usize / 8;
        let total_size = (lanes.len() as u64).saturating_mul(size as u64);
        self.modify(pointer, (total_size, 1), |entry, range| {
            if tensor.packed_width() == Some(width) && entry.holds_packed(width) {
                let bytes = packed_bytes(tensor, width);
                let bytes = &bytes[lanes.start * size..lanes.end * size];
                entry.overwrite(range).copy_from_slice(bytes);
                return Ok(());
            }
            for (lane, start) in lanes.zip(range.step_by(size)) {
                entry.write_number(start, tensor.get(lane).number()?)?;
            }
            Ok(())
        })
    }

    /// `align` is a power of two.
    pub fn load(
        &mut self,
        pointer: Pointer,
        ty: &Type,
        align: u64,
        layout: &DataLayout,
    ) -> Result<Value> {
        let size = layout_of(ty, layout)?.size;
        if size == 0 {
            return Value::filled(ty, Fill::Zero, layout);
        }
        let place = self.locate(pointer, size, align, Action::Read)?;
        match place.dead {
            Some(poison) => Value::filled(ty, Fill::Poison(poison), layout),
            None => self.read(place.index, place.range.start, ty, layout),
        }
    }

    pub fn store(
        &mut self,
        pointer: Pointer,
        value: &Value,
        ty: &Type,
        align: u64,
        layout: &DataLayout,
    ) -> Result<()> {
        let size = layout_of(ty, layout)?.size;
        if size == 0 {
            return Ok(());
        }
        self.modify(pointer, (size, align), |entry, range| {
            entry.write(range.start, value, ty, layout, Padding::Undef)
        })
    }

    /// Stores into zeroed memory and leaves padding zero, as in an object file. Zeros touch no
    /// page.
    pub fn initialise(
        &mut self,
        pointer: Pointer,
        value: &Value,
        ty: &Type,
        layout: &DataLayout,
    ) -> Result<()> {
        self.modify(pointer, (layout_of(ty, layout)?.size, 1), |entry, range| {
            entry.write(range.start, value, ty, layout, Padding::Zeroed)
        })
    }

    fn read_pointer(&mut self, index: usize, start: usize, width: u32) -> Pointer {
        let word = self.table[index].read_word(start, width);
        let size = bytes_of(start, width).len();
        if let Some(meta) = self.table[index].pointer_at(start, size) {
            return Pointer(Word { meta, ..word });
        }
        // The guess is kept if that costs nothing, so that the next load is quick.
        let pointer = self.pointer_from_bits(word);
        let is_regular = size == 8 && start.is_multiple_of(8);
        if let Some(meta) = self.table[index].provenance.get_mut(start / 8)
            && is_regular
            && pointer.allocation().is_some()
        {
            *meta = pointer.0.meta;
        }
        pointer
    }

    fn read(
        &mut self,
        index: usize,
        start: usize,
        ty: &Type,
        layout: &DataLayout,
    ) -> Result<Value> {
        if let Some(width) = ty.bit_width() {
            return Ok(self.table[index].read_number(start, width).into());
        }
        if let TypeKind::Pointer { space } = ty.kind() {
            return Ok(self
                .read_pointer(index, start, stored_width(*space, layout)?)
                .into());
        }
        if layout_of(ty, layout)?.size == 0 {
            return Value::filled(ty, Fill::Zero, layout);
        }
        let (Some(shape), Some(element)) = (static_shape(ty, layout), ty.element()) else {
            let fields = fields_of(ty, layout)?.into_iter();
            let fields =
                fields.map(|(field, offset)| self.read(index, start + offset, field, layout));
            return Ok(Value::from_fields(fields.collect::<Result<_>>()?));
        };
        let rows = Rows::of(ty, &shape, layout)?;
        let len = shape.iter().product();
        let entry = &self.table[index];
        if let Some(width) = element
            .bit_width()
            .filter(|&width| rows.is_dense(width, len) && entry.holds_packed(width))
            && let range = (start..start + len * rows.lane_bits / 8)
            && entry.is_defined(&range)
        {
            let mut tensor = Tensor::zeros(&shape, width)?;
            with_lane_type!(width, L => {
                let lanes = tensor.packed_mut::<L>().unwrap_or_default();
                bytemuck::cast_slice_mut(lanes).copy_from_slice(&entry.bytes[range]);
            });
            return Ok(tensor.into());
        }
        let lane = |lane| match rows.position(lane) {
            (row, bit) if rows.lane_bits.is_multiple_of(8) => {
                self.read(index, start + row + bit / 8, element, layout)
            }
            (row, bit) => Ok(self.table[index]
                .read_bit_field(start + row, bit, rows.lane_bits as u32)
                .into()),
        };
        Ok(Tensor::from_fn(&shape, lane)?.into())
    }
}

impl Allocation {
    fn write(
        &mut self,
        start: usize,
        value: &Value,
        ty: &Type,
        layout: &DataLayout,
        padding: Padding,
    ) -> Result<()> {
        let ill_typed = || Stop::invalid(format!("the value to store does not have the type {ty}"));
        match (value, ty.kind()) {
            (Value::Number(number), _) if ty.bit_width() == Some(number.width()) => {
                return self.write_number(start, number);
            }
            (Value::Pointer(pointer), TypeKind::Pointer { space }) => {
                return self.write_pointer(start, stored_width(*space, layout)?, *pointer);
            }
            _ => {}
        }
        let size = layout_of(ty, layout)?.size as usize;
        if size == 0 || (padding == Padding::Zeroed && is_zero(value, &mut 4096)) {
            return Ok(());
        }
        match (value, ty.element()) {
            (Value::Fields(values), None) => {
                let mut written = start;
                for (value, (field, offset)) in values.iter().zip(fields_of(ty, layout)?) {
                    self.pad(written..start + offset, padding)?;
                    self.write(start + offset, value, field, layout, padding)?;
                    written = start + offset + layout_of(field, layout)?.size as usize;
                }
                self.pad(written..start + size, padding)
            }
            (Value::Tensor(tensor), Some(element))
                if static_shape(ty, layout).as_deref() == Some(tensor.shape()) =>
            {
                let rows = Rows::of(ty, tensor.shape(), layout)?;
                self.write_lanes(start..start + size, tensor, &rows, element, layout, padding)
            }
            _ => Err(ill_typed()),
        }
    }

    fn write_lanes(
        &mut self,
        range: Range<usize>,
        tensor: &Tensor,
        rows: &Rows,
        element: &Type,
        layout: &DataLayout,
        padding: Padding,
    ) -> Result<()> {
        let start = range.start;
        if let Some(width) = tensor
            .packed_width()
            .filter(|&width| rows.is_dense(width, tensor.len()) && self.holds_packed(width))
        {
            let bytes = packed_bytes(tensor, width);
            self.overwrite(start..start + bytes.len())
                .copy_from_slice(bytes);
            return Ok(());
        }
        let is_bit_packed = !rows.lane_bits.is_multiple_of(8);
        let lane_size = layout_of(element, layout)?.size as usize;
        if is_bit_packed {
            self.overwrite(range).fill(0);
        } else if lane_size * tensor.len() < range.len() {
            self.pad(range, padding)?;
        }
        tensor
            .iter()
            .enumerate()
            .try_for_each(|(index, lane)| match rows.position(index) {
                (row, bit) if is_bit_packed => {
                    self.write_bit_field(start + row, bit, lane.number()?)
                }
                (row, bit) => self.write(start + row + bit / 8, &lane, element, layout, padding),
            })
    }

    fn pad(&mut self, range: Range<usize>, padding: Padding) -> Result<()> {
        if padding == Padding::Undef {
            self.spoil(range, None)
        } else {
            Ok(())
        }
    }
}
