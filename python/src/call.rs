//! A call whose arguments are ready, and what comes of it.

use std::sync::Arc;

use mliri::{Canceller, Value};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::interruptible::interruptible;
use crate::memory::{Array, Buffer};
use crate::module::{Loaded, Module};
use crate::values::{to_object, to_objects, to_values};

/// The fields of `Settings` in `_settings.py`.
#[derive(FromPyObject)]
struct Settings {
    grid: Option<[u32; 3]>,
    block: [u32; 3],
    cluster: Option<[u32; 3]>,
    shared_bytes: Option<u64>,
    mosaic: bool,
    seed: u64,
    strict: bool,
    check_stores: bool,
    max_steps: Option<u64>,
    max_memory: Option<u64>,
}

/// It holds copies of its arguments, so each of its runs starts from the same ones.
#[pyclass(frozen, module = "mliri._native")]
pub struct Call {
    pub loaded: Arc<Loaded>,
    function: String,
    arguments: Vec<Value>,
    buffers: Vec<mliri::Buffer>,
    settings: Settings,
}

impl Call {
    /// `module` is this call's own, for as long as the caller can borrow it.
    pub fn of<'m>(&self, module: &'m mliri::Module, canceller: &Canceller) -> mliri::Call<'m> {
        let settings = &self.settings;
        let mut call = module
            .call(&self.function)
            .args(self.arguments.iter().cloned())
            .seed(settings.seed)
            .packed_results()
            .cancel_with(canceller);
        call = self.buffers.iter().fold(call, mliri::Call::buffer);
        if let Some(grid) = settings.grid {
            call = call.launch(grid, settings.block);
        }
        if let Some(blocks) = settings.cluster {
            call = call.cluster(blocks);
        }
        if let Some(bytes) = settings.shared_bytes {
            call = call.shared_bytes(bytes);
        }
        if let Some(steps) = settings.max_steps {
            call = call.max_steps(steps);
        }
        if let Some(bytes) = settings.max_memory {
            call = call.max_memory(bytes);
        }
        if settings.mosaic {
            call = call.mosaic();
        }
        if settings.strict {
            call = call.strict();
        }
        if settings.check_stores {
            call = call.check_stores();
        }
        call
    }

    fn perform<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(mliri::Call<'_>) -> Result<T, mliri::Error> + Send,
    ) -> PyResult<T> {
        let canceller = Canceller::new();
        let call = self.of(&self.loaded.module, &canceller);
        interruptible(py, &canceller, || work(call))?
            .map_err(|error| self.loaded.exception(py, &error))
    }
}

#[pymethods]
impl Call {
    #[new]
    fn new(
        module: &Module,
        function: String,
        arguments: &Bound<'_, PyList>,
        buffers: Vec<PyRef<'_, Buffer>>,
        settings: Settings,
    ) -> PyResult<Self> {
        Ok(Self {
            loaded: Arc::clone(&module.0),
            function,
            arguments: to_values(arguments)?,
            buffers: buffers.iter().map(|buffer| buffer.0.clone()).collect(),
            settings,
        })
    }

    fn run(&self, py: Python<'_>) -> PyResult<Outcome> {
        let outcome = self.perform(py, |call| call.run())?;
        Ok(Outcome::new(outcome, &self.loaded))
    }

    fn page(&self, py: Python<'_>) -> PyResult<String> {
        self.perform(py, |call| call.page(&self.loaded.file))
    }
}

#[pyclass(frozen, module = "mliri._native")]
pub struct Outcome {
    outcome: mliri::Outcome,
    /// Each is a whole report.
    #[pyo3(get)]
    warnings: Vec<String>,
}

impl Outcome {
    pub fn new(outcome: mliri::Outcome, loaded: &Loaded) -> Self {
        let warnings = outcome.warnings().iter();
        let warnings = warnings.map(|warning| warning.render_as_warning(&loaded.file));
        Self {
            warnings: warnings.collect(),
            outcome,
        }
    }
}

#[pymethods]
impl Outcome {
    fn results(&self, py: Python<'_>) -> PyResult<Vec<Py<PyAny>>> {
        to_objects(py, self.outcome.results())
    }

    fn buffer(&self, py: Python<'_>, argument: usize) -> PyResult<Option<Py<PyAny>>> {
        let buffer = self.outcome.buffer(argument);
        buffer.map(|value| to_object(py, value)).transpose()
    }

    fn contents(&self, buffer: &Buffer) -> Option<Array> {
        self.outcome.contents(&buffer.0).cloned().map(Array)
    }

    /// Whether the run has left the buffer as it was given.
    fn has_kept(&self, buffer: &Buffer) -> bool {
        let contents = self.outcome.contents(&buffer.0);
        contents.is_some_and(|now| now.mask().is_none() && now.as_bytes() == buffer.0.as_bytes())
    }

    #[getter]
    fn stdout(&self) -> &[u8] {
        self.outcome.stdout()
    }

    #[getter]
    fn stderr(&self) -> &[u8] {
        self.outcome.stderr()
    }

    #[getter]
    fn exit_status(&self) -> Option<i32> {
        self.outcome.exit_status()
    }

    #[getter]
    fn steps(&self) -> u64 {
        self.outcome.steps()
    }
}
