//! The types of a module.

use pyo3::prelude::*;

pub fn wrap(types: Vec<mliri::Type>) -> Vec<Type> {
    types.into_iter().map(Type).collect()
}

/// An MLIR type. `str` gives its syntax.
#[pyclass(frozen, module = "mliri")]
pub struct Type(mliri::Type);

#[pymethods]
impl Type {
    #[getter]
    fn width(&self) -> Option<u32> {
        self.0.width()
    }

    #[getter]
    fn element(&self) -> Option<Self> {
        self.0.element().map(Self)
    }

    #[getter]
    fn is_pointer(&self) -> bool {
        self.0.is_pointer()
    }

    #[getter]
    fn is_memref(&self) -> bool {
        self.0.is_memref()
    }

    #[getter]
    fn is_float(&self) -> bool {
        self.0.is_float()
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}
