//! Between Python's objects and the library's values.

use mliri::Value;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyList, PyTuple};

use crate::errors::unplaced;
use crate::memory::{Array, View};

/// Python's lists can contain themselves, and the library takes no deeper value.
const MAX_NESTING: u32 = 64;

/// A scalar that has no value.
#[pyclass(frozen, eq, hash, from_py_object, module = "mliri")]
#[pyo3(rename_all = "UPPERCASE")]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Undefined {
    Poison,
    Undef,
}

/// An address with its provenance. It means something only within the run that it came from.
#[pyclass(frozen, module = "mliri")]
pub struct Pointer(mliri::Pointer);

#[pymethods]
impl Pointer {
    #[getter]
    fn address(&self) -> u64 {
        self.0.address()
    }

    fn __repr__(&self) -> String {
        format!("Pointer({:?})", self.0)
    }
}

/// Values of any kind in row-major order, with their shape.
#[pyclass(frozen, get_all, module = "mliri._native")]
pub struct Elements {
    shape: Vec<usize>,
    values: Vec<Py<PyAny>>,
}

#[pymethods]
impl Elements {
    #[new]
    fn new(shape: Vec<usize>, values: Vec<Py<PyAny>>) -> Self {
        Self { shape, values }
    }
}

pub fn to_value(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    to_value_within(object, MAX_NESTING)
}

fn to_value_within(object: &Bound<'_, PyAny>, levels: u32) -> PyResult<Value> {
    let Some(levels) = levels.checked_sub(1) else {
        let message = format!("a value nests more than {MAX_NESTING} deep");
        return Err(PyTypeError::new_err(message));
    };
    let value = if let Ok(view) = object.cast::<View>() {
        view.get().0.clone().into()
    } else if let Ok(array) = object.cast::<Array>() {
        array.get().0.clone().into()
    } else if object.is_instance_of::<PyBool>() {
        Value::Bool(object.extract()?)
    } else if object.is_instance_of::<PyInt>() {
        Value::Int(object.extract()?)
    } else if object.is_instance_of::<PyFloat>() {
        Value::Float(object.extract()?)
    } else if object.is_none() {
        mliri::Pointer::NULL.into()
    } else if let Ok(pointer) = object.cast::<Pointer>() {
        pointer.get().0.into()
    } else if let Ok(undefined) = object.extract() {
        match undefined {
            Undefined::Poison => Value::Poison,
            Undefined::Undef => Value::Undef,
        }
    } else if let Ok(fields) = object.cast::<PyTuple>() {
        let fields = fields.iter().map(|field| to_value_within(&field, levels));
        Value::Fields(fields.collect::<PyResult<_>>()?)
    } else if let Ok(elements) = object.cast::<Elements>() {
        let Elements { shape, values } = elements.get();
        let values = values.iter();
        let values = values.map(|value| to_value_within(value.bind(object.py()), levels));
        let tensor = mliri::Tensor::new(shape.clone(), values.collect::<PyResult<Vec<_>>>()?);
        tensor.map_err(unplaced)?.into()
    } else {
        let kind = object.get_type().name()?;
        let message = format!("an object of type {kind} is no value of MLIR");
        return Err(PyTypeError::new_err(message));
    };
    Ok(value)
}

pub fn to_object(py: Python<'_>, value: &Value) -> PyResult<Py<PyAny>> {
    match value {
        Value::Bool(truth) => truth.into_py_any(py),
        Value::Int(integer) => integer.into_py_any(py),
        Value::Float(real) => real.into_py_any(py),
        Value::Poison => Undefined::Poison.into_py_any(py),
        Value::Undef => Undefined::Undef.into_py_any(py),
        Value::Pointer(pointer) => Pointer(*pointer).into_py_any(py),
        Value::Bytes(bytes) => PyBytes::new(py, bytes).into_py_any(py),
        Value::Array(array) => Array(array.clone()).into_py_any(py),
        Value::Fields(fields) => PyTuple::new(py, to_objects(py, fields)?)?.into_py_any(py),
        Value::Tensor(tensor) => {
            let values = to_objects(py, tensor.elements())?;
            Elements::new(tensor.shape().into(), values).into_py_any(py)
        }
        _ => Err(PyTypeError::new_err(format!(
            "{value:?} has no Python form"
        ))),
    }
}

pub fn to_objects(py: Python<'_>, values: &[Value]) -> PyResult<Vec<Py<PyAny>>> {
    values.iter().map(|value| to_object(py, value)).collect()
}

pub fn to_values(objects: &Bound<'_, PyList>) -> PyResult<Vec<Value>> {
    objects.iter().map(|object| to_value(&object)).collect()
}
