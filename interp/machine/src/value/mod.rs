//! Values as ops see them. A frame keeps the small ones in slots instead: see `code::Form`.

mod addresses;
mod constant;
mod lanes;
mod pointer;
mod survey;
mod tensor;

use std::any::Any;
use std::sync::Arc;

use mliri_semantics::complex::Complex;
use mliri_semantics::{Number, Poison};
use smallvec::SmallVec;

pub use crate::stop::NO_OP;
use crate::stop::{Result, Stop};
pub use addresses::Addresses;
pub use constant::{Fill, static_shape};
pub use lanes::{Lane, with_lane_type};
pub use pointer::{AllocationId, Pointer, Tag, provenance};
pub use survey::Survey;
pub use tensor::{Shape, Tensor, lane_count};

pub type Values = SmallVec<[Value; 2]>;

/// A view of an allocation. The offset and the strides count elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemRef {
    /// What `dealloc` frees.
    pub allocated: Pointer,
    /// Where offset 0 is. A poison or undef memref has such a pointer here.
    pub base: Pointer,
    pub offset: i64,
    pub sizes: SmallVec<[i64; 4]>,
    pub strides: SmallVec<[i64; 4]>,
}

/// What a number or pointer is if it is not defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indeterminate {
    /// Some of its bits are undef.
    Undef,
    Poison(Poison),
}

impl Indeterminate {
    fn of(poison: Option<Poison>) -> Self {
        poison.map_or(Self::Undef, Self::Poison)
    }

    pub fn poison(self) -> Option<Poison> {
        match self {
            Self::Undef => None,
            Self::Poison(poison) => Some(poison),
        }
    }
}

/// A value that only its own dialect looks into, such as a token. Equal only to its copies.
#[derive(Clone, Debug)]
pub struct Opaque(Arc<dyn Any + Send + Sync>);

impl PartialEq for Opaque {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Opaque {}

/// Cheap to clone. `==` is identity of representation: poison equals only poison of the same
/// origin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// An integer, an index, or the bits of a float.
    Number(Number),
    /// Also a value of function type.
    Pointer(Pointer),
    /// A struct, a tuple, or the two parts of a complex number.
    Fields(Arc<Vec<Value>>),
    /// A vector, a tensor, or an `!llvm.array` (of rank 1, whatever its elements are).
    Tensor(Arc<Tensor>),
    /// Ranked or not.
    MemRef(Arc<MemRef>),
    Opaque(Opaque),
}

#[cold]
fn ill_typed(expected: &str) -> Stop {
    Stop::invalid(format!(
        "expected {expected} here, but the value has another type"
    ))
}

impl Value {
    pub fn int(width: u32, value: i64) -> Self {
        Self::Number(Number::from_i64(width, value))
    }

    pub fn index(value: i64) -> Self {
        Self::int(64, value)
    }

    pub fn bool(value: bool) -> Self {
        Self::Number(Number::from_bool(value))
    }

    pub fn from_fields(fields: Vec<Value>) -> Self {
        Self::Fields(Arc::new(fields))
    }

    pub fn from_opaque(payload: impl Any + Send + Sync) -> Self {
        Self::Opaque(Opaque(Arc::new(payload)))
    }

    pub fn number(&self) -> Result<&Number> {
        if let Self::Number(number) = self {
            Ok(number)
        } else {
            Err(ill_typed("a number"))
        }
    }

    pub fn pointer(&self) -> Result<Pointer> {
        if let Self::Pointer(pointer) = self {
            Ok(*pointer)
        } else {
            Err(ill_typed("a pointer"))
        }
    }

    pub fn fields(&self) -> Result<&[Value]> {
        if let Self::Fields(fields) = self {
            Ok(fields)
        } else {
            Err(ill_typed("a struct or complex number"))
        }
    }

    /// Copies the fields first if another value shares them.
    pub fn fields_mut(&mut self) -> Result<&mut [Value]> {
        if let Self::Fields(fields) = self {
            Ok(&mut Arc::make_mut(fields)[..])
        } else {
            Err(ill_typed("a struct"))
        }
    }

    pub fn tensor(&self) -> Result<&Tensor> {
        if let Self::Tensor(tensor) = self {
            Ok(tensor)
        } else {
            Err(ill_typed("a vector, tensor or array"))
        }
    }

    /// Copies the lanes first if another value shares them; `OpContext::consume` avoids that at a last
    /// use.
    pub fn tensor_mut(&mut self) -> Result<&mut Tensor> {
        if let Self::Tensor(tensor) = self {
            Ok(Arc::make_mut(tensor))
        } else {
            Err(ill_typed("a vector or tensor"))
        }
    }

    pub fn memref(&self) -> Result<&MemRef> {
        if let Self::MemRef(memref) = self {
            Ok(memref)
        } else {
            Err(ill_typed("a memref"))
        }
    }

    pub fn opaque<T: Any>(&self) -> Result<&T> {
        let payload = self.as_opaque();
        payload.ok_or_else(|| ill_typed("a token or handle of another kind"))
    }

    pub fn as_opaque<T: Any>(&self) -> Option<&T> {
        match self {
            Self::Opaque(opaque) => opaque.0.downcast_ref(),
            _ => None,
        }
    }

    /// Undefined behaviour that calls this value `what`, if any part of it is poison or undef.
    pub fn require_defined(&self, what: &str) -> Result<()> {
        match self.first_indeterminate() {
            None => Ok(()),
            Some(part) => Err(Stop::not_defined(what, part.poison())),
        }
    }

    pub fn is_defined(&self) -> bool {
        self.first_indeterminate().is_none()
    }

    /// What the first part that is not defined holds.
    pub fn first_indeterminate(&self) -> Option<Indeterminate> {
        let of_pointer = |pointer: Pointer| {
            (!pointer.is_defined()).then(|| Indeterminate::of(pointer.as_poison()))
        };
        match self {
            Self::Number(number) => {
                (!number.is_defined()).then(|| Indeterminate::of(number.as_poison()))
            }
            Self::Pointer(pointer) => of_pointer(*pointer),
            Self::MemRef(memref) => of_pointer(memref.base),
            Self::Fields(fields) => fields.iter().find_map(Self::first_indeterminate),
            Self::Tensor(tensor) if tensor.is_packed() => None,
            Self::Tensor(tensor) => match tensor.as_splat() {
                Some(lane) => lane.first_indeterminate(),
                None => tensor.iter().find_map(|lane| lane.first_indeterminate()),
            },
            Self::Opaque(_) => None,
        }
    }

    /// Whether any part has undef bits, or has poison of this origin.
    pub fn contains(&self, wanted: Indeterminate) -> bool {
        match self {
            Self::Fields(fields) => fields.iter().any(|field| field.contains(wanted)),
            Self::Tensor(tensor) if !tensor.is_packed() && tensor.as_splat().is_none() => {
                tensor.iter().any(|lane| lane.contains(wanted))
            }
            _ => self.first_indeterminate() == Some(wanted),
        }
    }

    /// Visits each allocation that some part of it points to.
    pub(crate) fn for_each_allocation(&self, visit: &mut impl FnMut(AllocationId)) {
        match self {
            Self::Pointer(pointer) => pointer.allocation().into_iter().for_each(visit),
            Self::MemRef(memref) => memref.base.allocation().into_iter().for_each(visit),
            Self::Fields(fields) => fields
                .iter()
                .for_each(|field| field.for_each_allocation(visit)),
            Self::Tensor(tensor) => tensor.for_each_part(|part| part.for_each_allocation(visit)),
            Self::Number(_) | Self::Opaque(_) => {}
        }
    }

    /// Roughly the bytes that it keeps alive.
    pub fn weight(&self) -> u64 {
        match self {
            Self::Tensor(tensor) => tensor.size_in_bytes() as u64,
            _ => size_of::<Self>() as u64,
        }
    }

    /// A condition that must be well defined.
    pub fn to_bool(&self, what: &str) -> Result<bool> {
        Ok(self.to_u64(what)? != 0)
    }

    /// An unsigned integer that must be well defined. One that needs more than 64 bits saturates.
    pub fn to_u64(&self, what: &str) -> Result<u64> {
        self.require_defined(what)?;
        Ok(self.number()?.to_u64().unwrap_or(u64::MAX))
    }

    /// A signed integer that must be well defined. One that needs more than 64 bits saturates.
    pub fn to_i64(&self, what: &str) -> Result<i64> {
        self.require_defined(what)?;
        let number = self.number()?;
        let is_negative = || number.extract(number.width() - 1, 1).to_bool() == Some(true);
        Ok(number
            .to_i64()
            .unwrap_or_else(|| if is_negative() { i64::MIN } else { i64::MAX }))
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Self::Number(number)
    }
}

impl From<Pointer> for Value {
    fn from(pointer: Pointer) -> Self {
        Self::Pointer(pointer)
    }
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(Arc::new(tensor))
    }
}

impl From<MemRef> for Value {
    fn from(memref: MemRef) -> Self {
        Self::MemRef(Arc::new(memref))
    }
}

impl From<Complex> for Value {
    fn from(Complex { re, im }: Complex) -> Self {
        Self::from_fields(vec![re.into(), im.into()])
    }
}

impl Value {
    pub fn complex(&self) -> Result<Complex> {
        let [re, im] = self.fields()? else {
            return Err(Stop::invalid("expected a complex number here"));
        };
        Ok(Complex {
            re: re.number()?.clone(),
            im: im.number()?.clone(),
        })
    }
}
