//! Memory that the caller of an entry point owns: what it holds at first, and afterwards.

use std::sync::Arc;

use mliri_ir::{Attr, AttrKind, DataLayout, Type, TypeKind};

use super::elements::MaskedArray;
use super::npy::{Array, Dtype, Kind};
use super::storage::{self, Storage};
use super::types::{memref_at, memref_type};
use crate::{Fill, Machine, MemRef, MemRefs, Pointer, Program, Result, Stop, Tensor, Value};

/// One buffer of an [`Invocation`](super::Invocation).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferId(pub(super) usize);

impl BufferId {
    /// The buffer that is added after `index` others.
    pub fn at(index: usize) -> Self {
        Self(index)
    }

    /// Buffers are numbered from 0, in the order in which they were added.
    pub fn index(self) -> usize {
        self.0
    }
}

/// What a buffer holds when a run starts, and how that is laid out. It is cheap to clone.
#[derive(Clone)]
pub enum Buffer {
    /// The bytes of an array, whatever the program takes them for.
    Bytes(Arc<Array>),
    /// The elements of an array, laid out as this memref type says. [`Buffer::of_array`] checks
    /// that the two agree.
    Array(Arc<Array>, Type),
    /// A tensor of any elements, poison and undef too, laid out as this memref type says.
    Elements(Value, Type),
    /// Bytes of no type, of which some may be uninitialised or out of the program's reach.
    Storage(Arc<Storage>),
}

/// A buffer in the memory of one machine, or a global. Bytes are a memref of `i8`.
#[derive(Clone)]
pub struct PlacedBuffer {
    pub memref: Value,
    pub ty: Type,
}

impl PlacedBuffer {
    /// The start of its allocation.
    pub fn start(&self) -> Result<Pointer> {
        Ok(self.memref.memref()?.allocated)
    }

    /// What it holds now.
    pub fn elements(&self, machine: &mut Machine<'_>) -> Result<Tensor> {
        machine.memref_elements(&self.memref, &self.ty)
    }
}

impl Buffer {
    pub fn of_bytes(data: Vec<u8>) -> Self {
        let dtype = Dtype::new(Kind::Unsigned, 1);
        let shape = vec![data.len() as u64];
        Self::Bytes(Arc::new(Array { dtype, shape, data }))
    }

    /// For a parameter of the type `ty`: a memref, whose shape and elements the array must have, or
    /// else a pointer.
    pub fn of_array(array: Arc<Array>, ty: &Type, layout: &DataLayout) -> Result<Self> {
        if !matches!(ty.kind(), TypeKind::MemRef { .. }) {
            return Ok(Self::Bytes(array));
        }
        array.check_suits(ty, layout)?;
        Ok(Self::Array(array, ty.clone()))
    }

    /// Undef throughout. The memref type `ty` admits the shape.
    pub fn uninitialised(shape: &[usize], ty: &Type, layout: &DataLayout) -> Result<Self> {
        let element = Value::filled(ty.element().unwrap_or(ty), Fill::Undef, layout)?;
        Ok(Self::Elements(
            Tensor::splat(shape, element).into(),
            ty.clone(),
        ))
    }

    pub(super) fn place(&self, machine: &mut Machine<'_>) -> Result<PlacedBuffer> {
        let program = machine.program();
        let (memref, ty) = match self {
            Self::Bytes(array) => bytes_at(machine.buffer(&array.data)?, array.data.len()),
            Self::Storage(storage) => bytes_at(storage.place(machine)?, storage.bytes.len()),
            Self::Array(array, ty) if is_laid_out_as_array(ty, program) => {
                let memref = machine.zeroed_memref(&array.extents(), ty)?;
                machine
                    .memory()
                    .write_bytes(memref.memref()?.base, &array.data)?;
                (memref, ty.clone())
            }
            Self::Array(array, ty) => {
                let elements = array.to_value(ty, program)?;
                (machine.memref_argument(elements.tensor()?, ty)?, ty.clone())
            }
            Self::Elements(elements, ty) => {
                (machine.memref_argument(elements.tensor()?, ty)?, ty.clone())
            }
        };
        Ok(PlacedBuffer { memref, ty })
    }

    /// What the buffer holds now, where it is `placed`, with the dtype and shape that it came with.
    pub fn read_back(
        &self,
        placed: &PlacedBuffer,
        machine: &mut Machine<'_>,
    ) -> Result<MaskedArray> {
        let original = match self {
            Self::Bytes(array) => array,
            Self::Array(array, ty) if is_laid_out_as_array(ty, machine.program()) => array,
            Self::Array(array, _) => {
                let elements = placed.elements(machine)?;
                return MaskedArray::of_tensor(&elements, &self.element_type(), array.dtype);
            }
            Self::Elements(_, ty) => return MaskedArray::of_value(&placed.memref, ty, machine),
            Self::Storage(_) => return Ok(storage::read_back(placed.start()?, machine)),
        };
        MaskedArray::of_memory(machine, placed.memref.memref()?.base, original)
    }

    /// `None` for plain bytes.
    pub(super) fn memref_type(&self) -> Option<&Type> {
        match self {
            Self::Bytes(_) | Self::Storage(_) => None,
            Self::Array(_, ty) | Self::Elements(_, ty) => Some(ty),
        }
    }

    pub(super) fn element_type(&self) -> Type {
        match self {
            Self::Bytes(array) => array.dtype.element_type(),
            Self::Storage(_) => Type::integer(8),
            Self::Array(_, ty) | Self::Elements(_, ty) => ty.element().unwrap_or(ty).clone(),
        }
    }

    /// The bytes from one element to the next.
    pub(super) fn element_size(&self, layout: &DataLayout) -> Result<u64> {
        match self {
            Self::Bytes(array) => Ok(array.dtype.size as u64),
            _ => stride_of(&self.element_type(), layout),
        }
    }

    /// The whole buffer, in units of its own elements.
    pub(super) fn as_strided(&self, placed: &PlacedBuffer) -> Result<MemRef> {
        let whole = placed.memref.memref()?;
        if let Self::Bytes(array) = self {
            return memref_at(whole.base, &array.extents()).memref().cloned();
        }
        if let TypeKind::MemRef { layout, .. } = placed.ty.kind()
            && let Some(AttrKind::AffineMap(_)) = layout.as_ref().map(Attr::kind)
        {
            let ty = &placed.ty;
            return Err(Stop::unsupported(format!(
                "a view of {ty}, whose layout is a map"
            )));
        }
        Ok(whole.clone())
    }

    /// Refuses to see the elements as another type, which is a mistake more often than not.
    pub(super) fn check_holds(&self, element: &Type, layout: &DataLayout) -> Result<()> {
        let held = self.element_type();
        match self {
            Self::Bytes(array) => array.check_holds(element)?,
            _ if held == *element => {}
            _ => {
                return Err(Stop::invalid(format!(
                    "its buffer holds {held}, not {element}"
                )));
            }
        }
        check_element_size(self.element_size(layout)?, element, layout)
    }
}

pub(super) fn check_element_size(size: u64, element: &Type, layout: &DataLayout) -> Result<()> {
    if stride_of(element, layout)? != size {
        let message = format!("an element of its buffer has {size} bytes, unlike {element}");
        return Err(Stop::invalid(message));
    }
    Ok(())
}

/// A memref of `i8`, and its type.
fn bytes_at(start: Pointer, size: usize) -> (Value, Type) {
    let ty = memref_type(Some(vec![None]), Type::integer(8));
    (memref_at(start, &[size]), ty)
}

fn stride_of(element: &Type, layout: &DataLayout) -> Result<u64> {
    let unsized_element = || Stop::unsupported(format!("a view of elements of type {element}"));
    Ok(layout.layout(element).ok_or_else(unsized_element)?.stride)
}

/// Whether a memref of this type has the same bytes as its array: row-major, with no padding.
fn is_laid_out_as_array(ty: &Type, program: &Program) -> bool {
    let TypeKind::MemRef {
        element,
        layout: None,
        ..
    } = ty.kind()
    else {
        return false;
    };
    let stride = stride_of(element, program.layout()).ok();
    element
        .bit_width()
        .is_some_and(|width| stride.map(|bytes| 8 * bytes) == Some(width.into()))
}
