//! A parsed module.

use std::collections::BTreeMap;
use std::sync::Arc;

use mliri::{Error, Loader};
use pyo3::prelude::*;

use crate::errors::exception;
use crate::supplied::{self, Raised};
use crate::types::{Type, wrap};

/// A module, with all that the report of one of its runs needs.
pub struct Loaded {
    pub module: mliri::Module,
    /// What reports call its text.
    pub file: String,
    raised: Raised,
}

impl Loaded {
    /// If a supplied function has ended the run, this is its own exception, with the report as a
    /// note.
    pub fn exception(&self, py: Python<'_>, error: &Error) -> PyErr {
        match self.raised.take_cause_of(error) {
            Some(cause) => {
                let noted = cause.add_note(py, error.render(&self.file));
                noted.err().unwrap_or(cause)
            }
            None => exception(py, error, &self.file),
        }
    }
}

#[pyclass(frozen, module = "mliri._native")]
pub struct Module(pub Arc<Loaded>);

#[pymethods]
impl Module {
    #[new]
    fn new(
        py: Python<'_>,
        text: String,
        file: String,
        vscale: u32,
        mlir_version: Option<u32>,
        functions: BTreeMap<String, Py<PyAny>>,
        ops: BTreeMap<String, Py<PyAny>>,
    ) -> PyResult<Self> {
        let raised = Raised::default();
        let mut loader = Loader::new().vscale(vscale);
        if let Some(version) = mlir_version {
            loader = loader.mlir_version(version);
        }
        for (name, body) in functions {
            loader = loader.function(&name, supplied::closure(body, &raised));
        }
        for (name, body) in ops {
            loader = loader.op(&name, supplied::closure(body, &raised));
        }
        let module = py.detach(|| loader.parse(text));
        let module = module.map_err(|error| exception(py, &error, &file))?;
        Ok(Self(Arc::new(Loaded {
            module,
            file,
            raised,
        })))
    }

    fn functions(&self) -> Vec<&str> {
        self.0.module.functions().collect()
    }

    fn default_function(&self, py: Python<'_>) -> PyResult<&str> {
        let name = self.0.module.default_function();
        name.map_err(|error| self.0.exception(py, &error))
    }

    fn parameters(&self, py: Python<'_>, function: &str) -> PyResult<Vec<Type>> {
        let types = self.0.module.parameters(function);
        types
            .map(wrap)
            .map_err(|error| self.0.exception(py, &error))
    }

    fn results(&self, py: Python<'_>, function: &str) -> PyResult<Vec<Type>> {
        let types = self.0.module.results(function);
        types
            .map(wrap)
            .map_err(|error| self.0.exception(py, &error))
    }
}
