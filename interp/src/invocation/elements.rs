//! Between the elements of an array and the machine's values. Nothing is converted to another type:
//! an array of the wrong dtype is a mistake more often than not.

use mliri_ir::{Attr, AttrKind, DataLayout, Dense, IntegerSign, Type, TypeKind};
use mliri_semantics::float::Format;
use mliri_semantics::{Number, Poison};

use super::npy::{Array, Dtype, Kind};
use super::types::admits_shape;
use crate::{Machine, MemRefs, OpContext, Pointer, Program, Result, Stop, Tensor, Value};

/// The float formats that NumPy has. Any other travels as its bits.
const NUMPY_FLOATS: [Format; 3] = [Format::F16, Format::F32, Format::F64];

impl Dtype {
    /// The dtype that holds elements of this type best, if any does.
    pub fn of(element: &Type) -> Option<Self> {
        if let TypeKind::Complex(part) = element.kind() {
            let part = Self::of(part).filter(|part| part.kind == Kind::Float && part.size >= 4)?;
            return Some(Self::new(Kind::Complex, 2 * part.size));
        }
        if let Some(quantized) = element.as_quantized() {
            return Self::of(&quantized.storage_type());
        }
        let width = element.bit_width()?;
        let size = (width.div_ceil(8) as usize).next_power_of_two();
        let kind = match element.kind() {
            _ if size > 16 => return None,
            _ if size > 8 => Kind::Bits,
            TypeKind::Float(format) if NUMPY_FLOATS.contains(format) => Kind::Float,
            TypeKind::Float(_)
            | TypeKind::Integer {
                sign: IntegerSign::Unsigned,
                ..
            } => Kind::Unsigned,
            _ if width == 1 => Kind::Bool,
            _ => Kind::Signed,
        };
        Some(Self::new(kind, size))
    }

    /// What its elements are taken for when no parameter says: a float, or else an integer.
    pub fn element_type(self) -> Type {
        let width = 8 * self.size as u32;
        let format = NUMPY_FLOATS
            .into_iter()
            .find(|format| format.width() == width);
        match (self.kind, format) {
            (Kind::Float, Some(format)) => Type::new(TypeKind::Float(format)),
            (Kind::Unsigned, _) => Type::new(TypeKind::Integer {
                width,
                sign: IntegerSign::Unsigned,
            }),
            _ => Type::integer(width),
        }
    }

    pub(super) fn check_holds(self, element: &Type) -> Result<()> {
        if !self.holds(element) {
            let message = format!("its dtype {self} does not hold elements of type {element}");
            return Err(Stop::invalid(message));
        }
        Ok(())
    }

    fn holds(self, element: &Type) -> bool {
        let kinds: &[Kind] = match element.kind() {
            TypeKind::Complex(part) => {
                return self.kind == Kind::Complex
                    && Self::new(Kind::Float, self.size / 2).holds(part);
            }
            TypeKind::Integer { width: 65.., .. } => &[Kind::Bits],
            TypeKind::Integer { .. } | TypeKind::Index | TypeKind::Quantized(_) => {
                &[Kind::Signed, Kind::Unsigned, Kind::Bool]
            }
            TypeKind::Float(format) if NUMPY_FLOATS.contains(format) => &[Kind::Float],
            TypeKind::Float(_) => &[Kind::Unsigned, Kind::Bits],
            _ => &[],
        };
        let size = element.bit_width().map(|width| width.div_ceil(8) as usize);
        kinds.contains(&self.kind) && size == Some(self.size)
    }
}

impl Array {
    /// The shape, as the machine counts.
    pub fn extents(&self) -> Vec<usize> {
        self.shape.iter().map(|&extent| extent as usize).collect()
    }

    /// The array as a value of the type `ty`; for a memref, as a tensor of its elements.
    pub fn to_value(&self, ty: &Type, program: &Program) -> Result<Value> {
        self.check_suits(ty, program.layout())?;
        let tensor_type = Type::new(TypeKind::Tensor {
            shape: Some(
                self.shape
                    .iter()
                    .map(|&extent| Some(extent as i64))
                    .collect(),
            ),
            element: ty.element().unwrap_or(ty).clone(),
            encoding: None,
        });
        let constant = Attr::new(AttrKind::Dense(Dense {
            ty: tensor_type.clone(),
            bytes: self.data[..].into(),
            splat: false,
        }));
        let value_type = if ty.element().is_some() {
            &tensor_type
        } else {
            ty
        };
        Value::from_attr(&constant, value_type, program.module(), program.layout())
    }

    /// Checks that the shape and the elements are those of `ty`.
    pub(super) fn check_suits(&self, ty: &Type, layout: &DataLayout) -> Result<()> {
        if !admits_shape(ty, &self.extents(), layout) {
            return Err(Stop::invalid(format!("its shape is {:?}", self.shape)));
        }
        self.check_holds(ty.element().unwrap_or(ty))
    }

    /// Checks that the elements are of this type.
    pub fn check_holds(&self, element: &Type) -> Result<()> {
        self.dtype.check_holds(element)?;
        let Some(width) = element.bit_width().filter(|width| (1..8).contains(width)) else {
            return Ok(());
        };
        // An element that is narrower than a byte may be zero-extended or sign-extended.
        let fits = |&byte: &u8| byte >> width == 0 || byte as i8 >> (width - 1) == -1;
        match self.data.iter().position(|byte| !fits(byte)) {
            Some(index) => Err(Stop::invalid(format!(
                "its element {index} does not fit in {element}"
            ))),
            None => Ok(()),
        }
    }
}

/// An array that a run has left, whose elements need not all be defined.
///
/// An element that has a poison or undef bit is stored with all bits set but the sign. That is a
/// NaN in `f16`, `bf16`, `f32` and `f64`, also where one travels as an integer, and the greatest
/// value of a signed integer, so it is not mistaken for a result.
#[derive(Clone, Debug)]
pub struct MaskedArray {
    pub array: Array,
    /// True for each element that is not defined. It is empty if all are.
    pub mask: Vec<bool>,
    /// Where the first poison came from, if there is any.
    pub poison: Option<Poison>,
}

impl MaskedArray {
    /// A tensor, a vector or an array of the type `ty`, or what a memref of that type holds now.
    pub fn of_value(value: &Value, ty: &Type, machine: &mut OpContext<'_>) -> Result<Self> {
        let element = ty.element().unwrap_or(ty);
        let dtype = Dtype::of(element).ok_or_else(|| {
            Stop::unsupported(format!("no dtype holds elements of type {element}"))
        })?;
        match value {
            Value::MemRef(_) => {
                Self::of_tensor(&machine.memref_elements(value, ty)?, element, dtype)
            }
            _ => Self::of_tensor(value.tensor()?, element, dtype),
        }
    }

    /// `dtype` is large enough for the type `element`.
    pub fn of_tensor(tensor: &Tensor, element: &Type, dtype: Dtype) -> Result<Self> {
        let shape = tensor.shape().iter().map(|&extent| extent as u64).collect();
        let mut masked = Self::zeroed(dtype, shape, tensor.len())?;
        let is_signed = dtype.kind == Kind::Signed && element.bit_width() != Some(1);
        for (index, lane) in tensor.iter().enumerate() {
            if let Some(poison) = lane.first_indeterminate().map(crate::Indeterminate::poison) {
                masked.mark_undefined(index, poison);
                continue;
            }
            // A complex number has two parts, and any other element is one.
            let parts = match &lane {
                Value::Fields(parts) => &parts[..],
                _ => std::slice::from_ref(&lane),
            };
            let places = masked
                .element_mut(index)
                .chunks_mut(dtype.size / parts.len());
            for (place, part) in places.zip(parts) {
                encode(part.number()?, is_signed, place);
            }
        }
        Ok(masked)
    }

    /// The memory at `start`, as an array with the dtype and the shape of `model`.
    pub(super) fn of_memory(
        machine: &mut Machine<'_>,
        start: Pointer,
        model: &Array,
    ) -> Result<Self> {
        let size = model.dtype.size;
        let count = model.data.len() / size;
        let mut masked = Self::zeroed(model.dtype, model.shape.clone(), count)?;
        let memory = machine.memory();
        if let Ok(bytes) = memory.read_bytes(start, model.data.len() as u64, "a byte") {
            masked.array.data.copy_from_slice(bytes);
            return Ok(masked);
        }
        let word_size = size.min(8);
        for index in 0..count {
            for offset in (0..size).step_by(word_size) {
                let address = start.offset((index * size + offset) as i64);
                let word = memory.load_word(address, 8 * word_size as u32, 1)?;
                if !word.is_defined() {
                    masked.mark_undefined(index, word.as_poison());
                    break;
                }
                let place = &mut masked.element_mut(index)[offset..][..word_size];
                place.copy_from_slice(&word.bits.to_le_bytes()[..word_size]);
            }
        }
        Ok(masked)
    }

    /// The mask as an array of `bool`, if any element is undefined.
    pub fn mask_array(&self) -> Option<Array> {
        (!self.mask.is_empty()).then(|| Array {
            dtype: Dtype::new(Kind::Bool, 1),
            shape: self.array.shape.clone(),
            data: self
                .mask
                .iter()
                .map(|&is_undefined| is_undefined.into())
                .collect(),
        })
    }

    fn zeroed(dtype: Dtype, shape: Vec<u64>, count: usize) -> Result<Self> {
        // A splat can have more elements than the host has bytes.
        let size = count.saturating_mul(dtype.size);
        let mut data = Vec::new();
        data.try_reserve_exact(size).map_err(|_| {
            Stop::limit(format!(
                "the host has no memory for an array of {size} bytes"
            ))
        })?;
        data.resize(size, 0);
        Ok(Self {
            array: Array { dtype, shape, data },
            mask: Vec::new(),
            poison: None,
        })
    }

    fn element_mut(&mut self, index: usize) -> &mut [u8] {
        let size = self.array.dtype.size;
        &mut self.array.data[index * size..][..size]
    }

    fn mark_undefined(&mut self, index: usize, poison: Option<Poison>) {
        let Dtype { kind, size, .. } = self.array.dtype;
        self.mask.resize(self.array.data.len() / size, false);
        self.mask[index] = true;
        self.poison = self.poison.or(poison);
        let part_size = if kind == Kind::Complex {
            size / 2
        } else {
            size
        };
        for part in self.element_mut(index).chunks_mut(part_size) {
            part.fill(0xFF);
            part[part_size - 1] = 0x7F;
        }
    }
}

/// Writes a defined number in little-endian order, extended to fill `place`, which is zeroed.
fn encode(number: &Number, is_signed: bool, place: &mut [u8]) {
    match number.to_i64().filter(|_| is_signed) {
        Some(integer) => place.copy_from_slice(&integer.to_le_bytes()[..place.len()]),
        None => {
            let (bytes, _undef) = number.to_le_bytes();
            place[..bytes.len()].copy_from_slice(&bytes);
        }
    }
}
