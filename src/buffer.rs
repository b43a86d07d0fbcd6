//! Memory that the caller owns, and the arguments that point into it.

use std::fmt;
use std::sync::Arc;

use mliri_interp::invocation::types::TensorMapKind;
use mliri_interp::invocation::{self, Cast, Storage};

use crate::array::parse_dtype;
use crate::error::Error;
use crate::module::Type;

/// Bytes that several arguments can share, each through a [`View`]. A clone is the same buffer.
///
/// A run works on a copy, which [`Outcome::contents`](crate::Outcome::contents) gives.
///
/// ```
/// use mliri::{Buffer, Module};
///
/// let module = Module::parse(
///     "llvm.func @copy(%from: !llvm.ptr, %to: !llvm.ptr) {
///        %byte = llvm.load %from : !llvm.ptr -> i8
///        llvm.store %byte, %to : i8, !llvm.ptr
///        llvm.return
///      }",
/// )?;
/// let both = Buffer::new("both", [7, 0, 0]).with_undefined([false, true, true])?;
/// let outcome = module.call("copy").args([both.view(0), both.view(2)]).run()?;
/// let bytes = outcome.contents(&both).unwrap().to_options::<u8>()?;
/// assert_eq!(bytes, [Some(7), None, Some(7)]);
/// # Ok::<(), mliri::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Buffer(pub(crate) Arc<Storage>);

impl Buffer {
    /// Reports call it `name`. It is aligned to 256 bytes.
    pub fn new(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self(Arc::new(Storage {
            name: name.into(),
            bytes: bytes.into(),
            ..Storage::default()
        }))
    }

    /// Another buffer, in which the bytes for which `mask` is true are uninitialised.
    ///
    /// # Errors
    /// Unless the mask has an entry for each byte.
    pub fn with_undefined(mut self, mask: impl Into<Vec<bool>>) -> Result<Self, Error> {
        Arc::make_mut(&mut self.0).undefined = self.checked(mask.into())?;
        Ok(self)
    }

    /// Another buffer, in which any access to a byte for which `mask` is true is out of bounds.
    /// Those are the bytes between the elements of a strided tensor.
    ///
    /// # Errors
    /// Unless the mask has an entry for each byte.
    pub fn with_gaps(mut self, mask: impl Into<Vec<bool>>) -> Result<Self, Error> {
        Arc::make_mut(&mut self.0).gaps = self.checked(mask.into())?;
        Ok(self)
    }

    /// Another buffer, which lies at this address. An integer that holds the address then leads to
    /// it. The buffers of a call must not overlap.
    pub fn at(mut self, address: u64) -> Self {
        Arc::make_mut(&mut self.0).address = Some(address);
        self
    }

    /// What it holds when a run starts.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    /// An argument that starts `offset` bytes into the buffer.
    pub fn view(&self, offset: i64) -> View {
        View {
            buffer: self.clone(),
            offset,
            elements: None,
            tensor_map: None,
        }
    }

    fn checked(&self, mask: Vec<bool>) -> Result<Vec<bool>, Error> {
        let size = self.0.bytes.len();
        if mask.len() != size {
            let count = mask.len();
            return Err(Error::invalid(format!(
                "a mask of {count} entries does not fit a buffer of {size} bytes"
            )));
        }
        Ok(mask)
    }
}

/// A buffer equals its clones, and no other.
impl PartialEq for Buffer {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` of {} bytes", self.0.name, self.0.bytes.len())
    }
}

/// A part of a [`Buffer`], given for a pointer or a memref, also inside a struct. A pointer may
/// reach all of the buffer but its gaps.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct View {
    pub(crate) buffer: Buffer,
    offset: i64,
    elements: Option<Elements>,
    pub(crate) tensor_map: Option<TensorMap>,
}

#[derive(Clone, Debug, PartialEq)]
struct Elements {
    dtype: invocation::npy::Dtype,
    sizes: Vec<i64>,
    strides: Vec<i64>,
}

impl View {
    /// Says where the elements lie, which a memref and a tensor map need. `dtype` is NumPy's code,
    /// such as `f4` or `u2`, and the strides count elements.
    ///
    /// # Errors
    /// If the dtype is no type of numbers.
    pub fn strided(
        self,
        dtype: &str,
        sizes: impl Into<Vec<i64>>,
        strides: impl Into<Vec<i64>>,
    ) -> Result<Self, Error> {
        let elements = Some(Elements {
            dtype: parse_dtype(dtype)?,
            sizes: sizes.into(),
            strides: strides.into(),
        });
        Ok(Self { elements, ..self })
    }

    /// Passes a pointer to a tensor map of these elements, in place of a pointer to them.
    pub fn through(self, tensor_map: TensorMap) -> Self {
        let tensor_map = Some(tensor_map);
        Self { tensor_map, ..self }
    }

    pub(crate) fn of_invocation(&self) -> invocation::View {
        let Some(elements) = self.elements.clone() else {
            return invocation::View {
                offset: self.offset,
                ..invocation::View::default()
            };
        };
        invocation::View {
            cast: Some(Cast {
                byte_offset: self.offset,
                dtype: elements.dtype,
            }),
            offset: 0,
            sizes: Some(elements.sizes),
            strides: Some(elements.strides),
        }
    }
}

/// The settings of CUDA's `cuTensorMapEncodeTiled`, for [`View::through`].
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct TensorMap {
    pub(crate) element: Type,
    pub(crate) window: Vec<i64>,
    pub(crate) swizzle: Option<u64>,
    pub(crate) fills_with_nan: bool,
    pub(crate) kind: TensorMapKind,
}

impl TensorMap {
    /// `window` has the extents of the box that a copy moves, outermost first.
    pub fn new(element: Type, window: impl Into<Vec<i64>>) -> Self {
        Self {
            element,
            window: window.into(),
            swizzle: None,
            fills_with_nan: false,
            kind: TensorMapKind::Tiled,
        }
    }

    /// A swizzle of 32, 64 or 128 bytes. By default there is none.
    pub fn swizzle(self, bytes: u64) -> Self {
        let swizzle = Some(bytes);
        Self { swizzle, ..self }
    }

    /// A load gives NaNs outside the tensor, in place of zeros.
    pub fn fill_with_nan(self) -> Self {
        Self {
            fills_with_nan: true,
            ..self
        }
    }

    /// For bytes that each hold two floats of 4 bits: a load leaves a gap of 8 bytes after each 8.
    pub fn pad_nibbles(self) -> Self {
        let kind = TensorMapKind::PaddedNibbles;
        Self { kind, ..self }
    }

    /// Makes it a map of `cuTensorMapEncodeIm2col`, whose window is so many pixels by so many
    /// channels. Each list has an entry for each spatial dimension, outermost first.
    pub fn im2col(self, lower_corner: &[i64], upper_corner: &[i64], steps: &[i64]) -> Self {
        let kind = TensorMapKind::Im2col {
            lower_corner: lower_corner.into(),
            upper_corner: upper_corner.into(),
            steps: steps.into(),
        };
        Self { kind, ..self }
    }
}
