//! Packed arrays, and buffers with their views.

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::errors::unplaced;

type Bytes = PyBuffer<u8>;

#[pyclass(frozen, module = "mliri._native")]
pub struct Array(pub mliri::Array);

#[pymethods]
impl Array {
    #[new]
    fn new(py: Python<'_>, dtype: &str, shape: Vec<usize>, data: Bytes) -> PyResult<Self> {
        let array = mliri::Array::from_bytes(dtype, shape, data.to_vec(py)?);
        array.map(Self).map_err(unplaced)
    }

    #[getter]
    fn dtype(&self) -> String {
        self.0.dtype()
    }

    #[getter]
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn data<'py>(&self, py: Python<'py>) -> Bound<'py, PyByteArray> {
        PyByteArray::new(py, self.0.as_bytes())
    }

    /// Writes the bytes into `target`, which is as long.
    fn copy_to(&self, py: Python<'_>, target: Bytes) -> PyResult<()> {
        target.copy_from_slice(py, self.0.as_bytes())
    }

    /// A byte for each element, which is 1 if that is poison or undef.
    fn mask<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyByteArray>> {
        let mask = self.0.mask()?;
        Some(PyByteArray::new(py, bytemuck::cast_slice(mask)))
    }
}

#[pyclass(frozen, module = "mliri._native")]
pub struct Buffer(pub mliri::Buffer);

#[pymethods]
impl Buffer {
    #[new]
    #[pyo3(signature = (name, data, undefined = None, gaps = None, address = None))]
    fn new(
        py: Python<'_>,
        name: &str,
        data: Bytes,
        undefined: Option<Bytes>,
        gaps: Option<Bytes>,
        address: Option<u64>,
    ) -> PyResult<Self> {
        let flags = |mask: Bytes| -> PyResult<Vec<bool>> {
            Ok(mask.to_vec(py)?.into_iter().map(|byte| byte != 0).collect())
        };
        let mut buffer = mliri::Buffer::new(name, data.to_vec(py)?);
        if let Some(mask) = undefined {
            buffer = buffer.with_undefined(flags(mask)?).map_err(unplaced)?;
        }
        if let Some(mask) = gaps {
            buffer = buffer.with_gaps(flags(mask)?).map_err(unplaced)?;
        }
        if let Some(address) = address {
            buffer = buffer.at(address);
        }
        Ok(Self(buffer))
    }

    fn view(&self, offset: i64) -> View {
        View(self.0.view(offset))
    }
}

#[pyclass(frozen, module = "mliri._native")]
pub struct View(pub mliri::View);

#[pymethods]
impl View {
    fn strided(&self, dtype: &str, sizes: Vec<i64>, strides: Vec<i64>) -> PyResult<Self> {
        let view = self.0.clone().strided(dtype, sizes, strides);
        view.map(Self).map_err(unplaced)
    }

    fn through_tensor_map(
        &self,
        element: &str,
        window: Vec<i64>,
        swizzle: Option<u64>,
        fills_with_nan: bool,
        pads_nibbles: bool,
        im2col: Option<(Vec<i64>, Vec<i64>, Vec<i64>)>,
    ) -> PyResult<Self> {
        let element = mliri::Type::parse(element).map_err(unplaced)?;
        let mut map = mliri::TensorMap::new(element, window);
        if let Some(bytes) = swizzle {
            map = map.swizzle(bytes);
        }
        if fills_with_nan {
            map = map.fill_with_nan();
        }
        if pads_nibbles {
            map = map.pad_nibbles();
        }
        if let Some((lower_corner, upper_corner, steps)) = im2col {
            map = map.im2col(&lower_corner, &upper_corner, &steps);
        }
        Ok(Self(self.0.clone().through(map)))
    }
}
