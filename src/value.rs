//! Values on the Rust side. They carry no type: each takes that of the parameter or result that it
//! is given for.

use std::fmt;

use crate::array::{Array, check_fills};
use crate::buffer::View;
use crate::error::Error;

/// An argument, an operand or a result.
///
/// `==` compares floats by their bits, except that any two NaNs are equal.
///
/// ```
/// use mliri::{Module, Value};
///
/// let module = Module::parse(
///     "func.func @double(%x: vector<2xi8>) -> vector<2xi8> {
///        %y = arith.addi %x, %x overflow<nsw> : vector<2xi8>
///        return %y : vector<2xi8>
///      }",
/// )?;
/// let outcome = module.call("double").arg([3, 100]).run()?;
/// assert_eq!(outcome.results(), [Value::from([Value::Int(6), Value::Poison])]);
/// # Ok::<(), mliri::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// An `i1`.
    Bool(bool),
    /// An integer or an `index`. It is read as signed, unless its type is `ui…`; it may be given
    /// either way.
    Int(i128),
    /// A float of a type that `f64` can hold. It is rounded to its type when it is given.
    Float(f64),
    /// A scalar that is poison. Given for a type with parts, all of them are.
    Poison,
    /// A scalar with at least one undef bit. Given, all of its bits are.
    Undef,
    /// A vector, a tensor, an array, or the elements of a memref.
    Tensor(Tensor),
    /// A struct, a tuple or a complex number.
    Fields(Vec<Value>),
    /// A pointer, which means something only within the run that it came from.
    Pointer(Pointer),
    /// Given for a pointer: a new buffer with these bytes.
    Bytes(Vec<u8>),
    /// Packed numbers, for a type with elements or for a pointer.
    Array(Array),
    /// Given for a pointer or a memref: a part of a buffer that other arguments may share.
    View(Box<View>),
}

/// An address with its provenance.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pointer(pub(crate) mliri_interp::Pointer);

impl Pointer {
    /// The null pointer.
    pub const NULL: Self = Self(mliri_interp::Pointer::NULL);

    /// The same in every run of a module with the same arguments.
    pub fn address(self) -> u64 {
        self.0.address()
    }

    /// The pointer so many bytes further.
    #[must_use]
    pub fn offset(self, bytes: i64) -> Self {
        Self(self.0.offset(bytes))
    }
}

impl fmt::Debug for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#X}", self.address())
    }
}

/// Elements in row-major order, and their shape.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    pub(crate) shape: Vec<usize>,
    pub(crate) elements: Vec<Value>,
}

impl Tensor {
    /// Takes the elements in row-major order.
    ///
    /// # Errors
    /// If the shape has another number of elements.
    ///
    /// ```
    /// let matrix = mliri::Tensor::new([2, 3], [1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(matrix.elements()[3], 4.into());
    /// assert!(mliri::Tensor::new([2, 3], [1, 2]).is_err());
    /// # Ok::<(), mliri::Error>(())
    /// ```
    pub fn new(
        shape: impl Into<Vec<usize>>,
        elements: impl IntoIterator<Item: Into<Value>>,
    ) -> Result<Self, Error> {
        let shape = shape.into();
        let elements: Vec<Value> = elements.into_iter().map(Into::into).collect();
        check_fills(&shape, elements.len())?;
        Ok(Self { shape, elements })
    }

    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// In row-major order.
    pub fn elements(&self) -> &[Value] {
        &self.elements
    }
}

impl Value {
    /// The number, if this is an integer. `true` is 1.
    pub fn as_int(&self) -> Option<i128> {
        match *self {
            Self::Int(value) => Some(value),
            Self::Bool(value) => Some(value.into()),
            _ => None,
        }
    }

    /// The number, if this is a float.
    pub fn as_float(&self) -> Option<f64> {
        if let Self::Float(value) = *self {
            Some(value)
        } else {
            None
        }
    }

    /// The elements, if this has a shape.
    pub fn as_tensor(&self) -> Option<&Tensor> {
        if let Self::Tensor(tensor) = self {
            Some(tensor)
        } else {
            None
        }
    }

    /// The packed numbers, if this is an [`Array`].
    pub fn as_array(&self) -> Option<&Array> {
        if let Self::Array(array) = self {
            Some(array)
        } else {
            None
        }
    }

    /// Whether this may stand where `original` stood: poison admits anything, and undef anything
    /// but poison.
    ///
    /// ```
    /// use mliri::Value;
    ///
    /// assert!(Value::Int(7).refines(&Value::Poison));
    /// assert!(!Value::Poison.refines(&Value::Int(7)));
    /// ```
    pub fn refines(&self, original: &Self) -> bool {
        let all_refine = |new: &[Self], old: &[Self]| {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| new.refines(old))
        };
        match (self, original) {
            (_, Self::Poison) => true,
            (new, Self::Undef) => !matches!(new, Self::Poison),
            (Self::Tensor(new), Self::Tensor(old)) => {
                new.shape == old.shape && all_refine(&new.elements, &old.elements)
            }
            (Self::Fields(new), Self::Fields(old)) => all_refine(new, old),
            (Self::Array(new), Self::Array(old)) => new.refines(old),
            _ => self == original,
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => {
                a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
            }
            (Self::Poison, Self::Poison) | (Self::Undef, Self::Undef) => true,
            (Self::Tensor(a), Self::Tensor(b)) => a == b,
            (Self::Fields(a), Self::Fields(b)) => a == b,
            (Self::Pointer(a), Self::Pointer(b)) => a == b,
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::Array(a), Self::Array(b)) => a == b,
            (Self::View(a), Self::View(b)) => a == b,
            _ => false,
        }
    }
}

macro_rules! conversions {
    ($($variant:ident: $($source:ty),*;)*) => {$($(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*)*};
}

conversions! {
    Bool: bool;
    Int: i8, i16, i32, i64, i128, u8, u16, u32, u64;
    Float: f32, f64;
    Tensor: Tensor;
    Array: Array;
    View: View;
    Pointer: Pointer;
}

impl From<usize> for Value {
    fn from(value: usize) -> Self {
        Self::Int(value as i128)
    }
}

/// Of rank 1.
impl<T: Into<Self>> From<Vec<T>> for Value {
    fn from(elements: Vec<T>) -> Self {
        Self::Tensor(Tensor {
            shape: vec![elements.len()],
            elements: elements.into_iter().map(Into::into).collect(),
        })
    }
}

/// Of rank 1.
impl<T: Into<Self>, const N: usize> From<[T; N]> for Value {
    fn from(elements: [T; N]) -> Self {
        Vec::from(elements).into()
    }
}
