//! Numbers that are packed as NumPy packs them.

use std::fmt;
use std::sync::Arc;

use mliri_interp::Stop;
use mliri_interp::invocation::MaskedArray;
use mliri_interp::invocation::npy::{self, Dtype, Kind};

use crate::error::Error;

/// Numbers of one type in row-major order, which take no more memory than in the program. It has
/// no limit on its size, and is cheap to clone.
///
/// It can be given for a tensor, a vector or a memref whose elements have its type, or for a
/// pointer. bf16 and 8-bit floats travel as `u16` and `u8` bits.
///
/// ```
/// use mliri::{Array, Module};
///
/// let module = Module::parse(
///     "func.func @fill(%x: f32, %out: memref<?x2xf32>) {
///        linalg.fill ins(%x : f32) outs(%out : memref<?x2xf32>)
///        return
///      }",
/// )?;
/// let outcome = module.call("fill").arg(1.5).arg(Array::new([3, 2], &[0f32; 6])?).run()?;
/// let filled = outcome.buffer(1).and_then(|buffer| buffer.as_array()).unwrap();
/// assert_eq!(filled.to_vec::<f32>()?, [1.5; 6]);
/// # Ok::<(), mliri::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Array {
    packed: Arc<npy::Array>,
    shape: Vec<usize>,
    /// Empty if every element is defined.
    mask: Arc<[bool]>,
}

impl Array {
    /// Takes the elements in row-major order.
    ///
    /// # Errors
    /// If the shape has another number of elements.
    pub fn new<T: Element>(shape: impl Into<Vec<usize>>, elements: &[T]) -> Result<Self, Error> {
        let shape = shape.into();
        check_fills(&shape, elements.len())?;
        let mut data = Vec::with_capacity(size_of_val(elements));
        for element in elements {
            element.append_to(&mut data);
        }
        let shape = shape.into_iter().map(|extent| extent as u64).collect();
        let dtype = T::dtype();
        Ok(Self::with_mask(
            npy::Array { dtype, shape, data },
            Vec::new(),
        ))
    }

    /// Takes little-endian elements in row-major order. `dtype` is NumPy's code, such as `f2`.
    ///
    /// # Errors
    /// If the dtype is no type of numbers, or the bytes do not fill the shape.
    pub fn from_bytes(
        dtype: &str,
        shape: impl Into<Vec<usize>>,
        data: Vec<u8>,
    ) -> Result<Self, Error> {
        let dtype = parse_dtype(dtype)?;
        let shape = shape.into();
        if !data.len().is_multiple_of(dtype.size) {
            return Err(Error::invalid(format!(
                "{} bytes are no whole number of {dtype}",
                data.len()
            )));
        }
        check_fills(&shape, data.len() / dtype.size)?;
        let shape = shape.into_iter().map(|extent| extent as u64).collect();
        Ok(Self::with_mask(
            npy::Array { dtype, shape, data },
            Vec::new(),
        ))
    }

    /// NumPy's code for the elements of [`Self::as_bytes`].
    pub fn dtype(&self) -> String {
        let Dtype { kind, size, .. } = self.packed.dtype;
        Dtype::new(kind, size).descr()
    }

    /// The elements, little-endian and in row-major order. Those under [`Self::mask`] mean nothing.
    pub fn as_bytes(&self) -> &[u8] {
        &self.packed.data
    }

    /// Reads the contents of a `.npy` file.
    ///
    /// # Errors
    /// If they are no array of numbers.
    pub fn from_npy(file: impl Into<Vec<u8>>) -> Result<Self, Error> {
        let packed = npy::Array::decode(file.into())
            .map_err(|error| Error::invalid(format!("cannot read the array: {error}")))?;
        Ok(Self::with_mask(packed, Vec::new()))
    }

    /// The contents of a `.npy` file. An undefined element has every bit set but the sign, which
    /// is a NaN.
    pub fn to_npy(&self) -> Vec<u8> {
        self.packed.encode()
    }

    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// True for each element that a run has left poison or undef, if there is any.
    pub fn mask(&self) -> Option<&[bool]> {
        Some(&*self.mask).filter(|mask| !mask.is_empty())
    }

    /// The elements, in row-major order.
    ///
    /// # Errors
    /// If they have another type, or one is not defined. [`Self::to_options`] allows that.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>, Error> {
        self.defined().map_err(Error::unplaced)?;
        Ok(self.elements()?.collect())
    }

    /// The elements, with `None` for each that is poison or undef.
    ///
    /// # Errors
    /// If they have another type.
    pub fn to_options<T: Element>(&self) -> Result<Vec<Option<T>>, Error> {
        let elements = self.elements()?.enumerate();
        Ok(elements
            .map(|(index, element)| self.is_defined(index).then_some(element))
            .collect())
    }

    fn elements<T: Element>(&self) -> Result<impl Iterator<Item = T>, Error> {
        let held = self.packed.dtype;
        let wanted = T::dtype();
        if Dtype::new(held.kind, held.size) != wanted {
            return Err(Error::invalid(format!(
                "the array holds {held}, not {wanted}"
            )));
        }
        Ok(self.packed.data.chunks_exact(held.size).map(T::read))
    }

    fn is_defined(&self, index: usize) -> bool {
        self.mask.get(index) != Some(&true)
    }

    /// Whether it has the bits of each element that is defined in `original`.
    pub(crate) fn refines(&self, original: &Self) -> bool {
        let size = self.packed.dtype.size;
        let pairs = self
            .packed
            .data
            .chunks(size)
            .zip(original.packed.data.chunks(size));
        self.shape == original.shape
            && self.packed.dtype == original.packed.dtype
            && pairs.enumerate().all(|(index, (new, old))| {
                !original.is_defined(index) || self.is_defined(index) && new == old
            })
    }

    /// Refuses an array whose stand-ins for undefined elements would pass for numbers.
    pub(crate) fn defined(&self) -> Result<&Arc<npy::Array>, Stop> {
        match self.mask.iter().position(|&is_undefined| is_undefined) {
            Some(index) => Err(Stop::invalid(format!(
                "element {index} of the array is poison or undef"
            ))),
            None => Ok(&self.packed),
        }
    }

    pub(crate) fn of_run(masked: MaskedArray) -> Self {
        Self::with_mask(masked.array, masked.mask)
    }

    fn with_mask(packed: npy::Array, mask: Vec<bool>) -> Self {
        Self {
            shape: packed.extents(),
            packed: Arc::new(packed),
            mask: mask.into(),
        }
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of shape {:?}", self.packed.dtype, self.shape)
    }
}

pub(crate) fn parse_dtype(code: &str) -> Result<Dtype, Error> {
    let dtype = Dtype::parse(code).filter(|dtype| !dtype.big_endian);
    dtype.ok_or_else(|| Error::invalid(format!("`{code}` is no little-endian dtype of numbers")))
}

/// Checks that a shape has `count` elements.
pub(crate) fn check_fills(shape: &[usize], count: usize) -> Result<(), Error> {
    if shape.iter().copied().fold(1, usize::saturating_mul) != count {
        return Err(Error::invalid(format!(
            "{count} elements do not fill the shape {shape:?}"
        )));
    }
    Ok(())
}

/// A type that an [`Array`] can hold: `bool`, an integer of up to 64 bits, `f32` or `f64`.
pub trait Element: sealed::Packed {}

mod sealed {
    #[expect(unnameable_types, reason = "only this crate implements `Element`")]
    pub trait Packed: Copy {
        fn dtype() -> super::Dtype;
        fn append_to(self, bytes: &mut Vec<u8>);
        /// `bytes` are those of one element.
        fn read(bytes: &[u8]) -> Self;
    }
}

impl Element for bool {}

impl sealed::Packed for bool {
    fn dtype() -> Dtype {
        Dtype::new(Kind::Bool, 1)
    }

    fn append_to(self, bytes: &mut Vec<u8>) {
        bytes.push(self.into());
    }

    fn read(bytes: &[u8]) -> Self {
        bytes != [0]
    }
}

macro_rules! numbers {
    ($($kind:ident: $($number:ty),*;)*) => {$($(
        impl Element for $number {}

        impl sealed::Packed for $number {
            fn dtype() -> Dtype {
                Dtype::new(Kind::$kind, size_of::<Self>())
            }

            fn append_to(self, bytes: &mut Vec<u8>) {
                bytes.extend_from_slice(&self.to_le_bytes());
            }

            fn read(bytes: &[u8]) -> Self {
                Self::from_le_bytes(bytes.try_into().unwrap_or_default())
            }
        }
    )*)*};
}

numbers! {
    Signed: i8, i16, i32, i64;
    Unsigned: u8, u16, u32, u64;
    Float: f32, f64;
}
