//! The part of a buffer that an argument sees.

use mliri_ir::{Attr, AttrKind, Dim, Type, TypeKind};
use mliri_kit::shape::row_major_strides;

use super::buffer::{Buffer, BufferId, PlacedBuffer, check_element_size};
use super::npy::Dtype;
use super::types::admits_shape;
use crate::{Machine, MemRef, Pointer, Result, Stop, Value};

#[derive(Clone, Debug)]
pub struct Region {
    pub buffer: BufferId,
    /// With none, the region is the whole buffer in its own shape.
    pub view: Option<Box<View>>,
}

/// What `memref.reinterpret_cast` takes. Every number counts elements of the buffer.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// With one, the other fields count its elements, from where it starts.
    pub cast: Option<Cast>,
    pub offset: i64,
    /// The default is the parameter's static shape, and else all that follows the offset.
    pub sizes: Option<Vec<i64>>,
    /// The default is what the parameter's type says, and else row-major.
    pub strides: Option<Vec<i64>>,
}

/// What `memref.view` does to a buffer of bytes.
#[derive(Clone, Copy, Debug)]
pub struct Cast {
    pub byte_offset: i64,
    pub dtype: Dtype,
}

/// The buffers of an invocation, by [`BufferId::index`], on one machine.
#[derive(Clone, Copy)]
pub(super) struct Buffers<'a> {
    pub described: &'a [Buffer],
    pub placed: &'a [PlacedBuffer],
}

impl Region {
    pub fn whole(buffer: BufferId) -> Self {
        Self { buffer, view: None }
    }

    /// The address of the first element, or of offset 0 for a whole buffer.
    pub(super) fn pointer(
        &self,
        buffers: Buffers<'_>,
        machine: &mut Machine<'_>,
    ) -> Result<Pointer> {
        let placed = buffers.placed[self.buffer.index()].memref.memref()?;
        if self.view.is_none() {
            return Ok(placed.base);
        }
        let view = self.strided(None, buffers, machine)?;
        Ok(view
            .base
            .offset(view.offset * self.element_size(buffers, machine)?))
    }

    /// The region as a value of the memref type `ty`.
    pub(super) fn memref(
        &self,
        ty: &Type,
        buffers: Buffers<'_>,
        machine: &mut Machine<'_>,
    ) -> Result<Value> {
        let buffer = &buffers.described[self.buffer.index()];
        if self.view.is_none() && buffer.memref_type() == Some(ty) {
            return Ok(buffers.placed[self.buffer.index()].memref.clone());
        }
        let layout = machine.program().layout();
        let element = ty.element().unwrap_or(ty);
        match self.cast() {
            Some(Cast { dtype, .. }) => {
                dtype.check_holds(element)?;
                check_element_size(dtype.size as u64, element, layout)?;
            }
            None => buffer.check_holds(element, layout)?,
        }
        let mut view = self.strided(Some(ty), buffers, machine)?;
        let shape: Vec<usize> = view.sizes.iter().map(|&size| size as usize).collect();
        if !admits_shape(ty, &shape, layout) {
            return Err(Stop::invalid(format!(
                "the shape {shape:?} is not that of {ty}"
            )));
        }
        let demanded = DemandedLayout::of(ty, &view.sizes)?;
        for (axis, demanded_stride) in demanded.strides.iter().enumerate() {
            let Some(stride) = *demanded_stride else {
                continue;
            };
            // No address depends on the stride of a dimension that has one index.
            if view.strides[axis] != stride && view.sizes[axis] > 1 {
                let strides = &view.strides;
                return Err(Stop::invalid(format!(
                    "the strides {strides:?} are not those of {ty}"
                )));
            }
            view.strides[axis] = stride;
        }
        // A type that fixes the offset gets it by a shift of the base, as `memref.view` does.
        if let Some(offset) = demanded.offset {
            let shift = view.offset.wrapping_sub(offset);
            let element_size = self.element_size(buffers, machine)?;
            view.base = view.base.offset(shift.wrapping_mul(element_size));
            view.offset = offset;
        }
        Ok(view.into())
    }

    /// The offset, sizes and strides of the region, which is checked to lie within its buffer.
    /// `ty` is the memref type that gives the defaults.
    pub(super) fn strided(
        &self,
        ty: Option<&Type>,
        buffers: Buffers<'_>,
        machine: &mut Machine<'_>,
    ) -> Result<MemRef> {
        let mut whole = buffers.described[self.buffer.index()]
            .as_strided(&buffers.placed[self.buffer.index()])?;
        let Some(view) = &self.view else {
            return Ok(whole);
        };
        if let Some(cast) = view.cast {
            whole.base = whole.base.offset(cast.byte_offset);
        }
        // Negative strides put some of a buffer before its base.
        let element_size = self.element_size(buffers, machine)?.max(1);
        let extent = machine.memory().extent(whole.allocated);
        let bytes_before = whole.base.address().wrapping_sub(whole.allocated.address()) as i64;
        let first = bytes_before.saturating_neg() / element_size;
        let size = extent.map_or(0, |extent| extent.size as i64);
        let end = size.saturating_sub(bytes_before) / element_size;

        let static_sizes = ty.and_then(Type::static_shape);
        let sizes = match (&view.sizes, static_sizes) {
            (Some(sizes), _) => sizes.clone(),
            (None, Some(sizes)) => sizes.into_iter().map(|size| size as i64).collect(),
            (None, None) => vec![end.saturating_sub(view.offset).max(0)],
        };
        let strides = match &view.strides {
            Some(strides) => strides.clone(),
            None => default_strides(ty, &sizes)?,
        };
        if sizes.len() != strides.len() || sizes.iter().any(|&size| size < 0) {
            return Err(Stop::invalid(
                "a view needs a stride for each size, and no size below 0",
            ));
        }
        let (lowest, past_highest) = reach(view.offset, &sizes, &strides);
        if lowest < first.into() || past_highest > end.into() {
            return Err(Stop::invalid(format!(
                "the view spans the elements {lowest}..{past_highest}, but the buffer has \
                 {first}..{end}"
            )));
        }
        Ok(MemRef {
            offset: view.offset,
            sizes: sizes.into(),
            strides: strides.into(),
            ..whole
        })
    }

    fn cast(&self) -> Option<Cast> {
        self.view.as_ref()?.cast
    }

    pub(super) fn element_size(&self, buffers: Buffers<'_>, machine: &Machine<'_>) -> Result<i64> {
        if let Some(cast) = self.cast() {
            return Ok(cast.dtype.size as i64);
        }
        let buffer = &buffers.described[self.buffer.index()];
        Ok(buffer.element_size(machine.program().layout())? as i64)
    }
}

/// The position of the lowest element of a view, and one past that of the highest.
fn reach(offset: i64, sizes: &[i64], strides: &[i64]) -> (i128, i128) {
    let mut lowest = i128::from(offset);
    if sizes.contains(&0) {
        return (lowest, lowest);
    }
    let mut past_highest = lowest + 1;
    for (&size, &stride) in sizes.iter().zip(strides) {
        let distance = i128::from(size - 1) * i128::from(stride);
        lowest = lowest.saturating_add(distance.min(0));
        past_highest = past_highest.saturating_add(distance.max(0));
    }
    (lowest, past_highest)
}

fn default_strides(ty: Option<&Type>, sizes: &[i64]) -> Result<Vec<i64>> {
    let mut strides = row_major_strides(sizes);
    if let Some(ty) = ty {
        for (stride, demanded) in strides
            .iter_mut()
            .zip(DemandedLayout::of(ty, sizes)?.strides)
        {
            *stride = demanded.unwrap_or(*stride);
        }
    }
    Ok(strides.into_vec())
}

/// The offset and the strides that a memref type fixes.
struct DemandedLayout {
    offset: Dim,
    strides: Vec<Dim>,
}

impl DemandedLayout {
    fn of(ty: &Type, sizes: &[i64]) -> Result<Self> {
        let TypeKind::MemRef {
            shape: Some(_),
            layout,
            ..
        } = ty.kind()
        else {
            return Ok(Self {
                offset: None,
                strides: Vec::new(),
            });
        };
        match layout.as_ref().map(Attr::kind) {
            None => Ok(Self {
                offset: Some(0),
                strides: row_major_strides(sizes).into_iter().map(Some).collect(),
            }),
            Some(AttrKind::Strided { strides, offset }) => Ok(Self {
                offset: *offset,
                strides: strides.to_vec(),
            }),
            Some(_) => Err(Stop::unsupported(format!(
                "a view as {ty}, whose layout is a map"
            ))),
        }
    }
}
