//! A run that is paused between two ops.

use std::sync::Arc;

use mliri::{Canceller, Value};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::{Call, Outcome};
use crate::interruptible::interruptible;
use crate::module::Loaded;
use crate::values::to_object;

type Borrowing<'m> = mliri::Execution<'m>;

self_cell::self_cell! {
    /// An execution together with the module that it borrows.
    struct Paused {
        owner: Arc<Loaded>,
        #[not_covariant]
        dependent: Borrowing,
    }
}

#[pyclass(module = "mliri._native")]
pub struct Execution {
    paused: Paused,
    canceller: Canceller,
}

#[pymethods]
impl Execution {
    #[new]
    fn new(py: Python<'_>, call: &Call) -> PyResult<Self> {
        let loaded = &call.loaded;

        let canceller = Canceller::new();
        let paused = Paused::try_new(Arc::clone(loaded), |loaded| {
            call.of(&loaded.module, &canceller).start()
        });
        let paused = paused.map_err(|error| loaded.exception(py, &error))?;
        Ok(Self { paused, canceller })
    }

    /// Gives the fields of an `Event`, or `None` once the program has ended.
    fn step<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        self.paused.with_dependent_mut(|loaded, execution| {
            let failed = |error| loaded.exception(py, &error);
            let stepped = interruptible(py, &self.canceller, || execution.step())?;
            let Some(event) = stepped.map_err(failed)? else {
                return Ok(None);
            };
            let fields = PyDict::new(py);
            fields.set_item("op", event.op().name())?;
            fields.set_item("line", event.op().line())?;
            fields.set_item("step", event.step())?;
            fields.set_item("thread", event.thread())?;
            fields.set_item("block", event.block())?;
            fields.set_item("operands", named(py, event.operands().map_err(failed)?)?)?;
            fields.set_item("results", named(py, event.results().map_err(failed)?)?)?;
            Ok(Some(fields))
        })
    }

    /// The name and the line of the next op, and then of the call under way in each caller.
    fn call_stack(&self) -> Vec<(String, u32)> {
        self.paused.with_dependent(|_, execution| {
            let ops = execution.call_stack().into_iter();
            ops.map(|op| (op.name().to_owned(), op.line())).collect()
        })
    }

    fn value(&mut self, py: Python<'_>, name: &str) -> PyResult<Py<PyAny>> {
        self.paused.with_dependent_mut(|loaded, execution| {
            let value = execution.value(name);
            to_object(py, &value.map_err(|error| loaded.exception(py, &error))?)
        })
    }

    fn finish(&self, py: Python<'_>) -> PyResult<Outcome> {
        self.paused.with_dependent(|loaded, execution| {
            let rest = execution.clone();
            let outcome = interruptible(py, &self.canceller, || rest.finish())?;
            let outcome = outcome.map_err(|error| loaded.exception(py, &error))?;
            Ok(Outcome::new(outcome, loaded))
        })
    }
}

fn named<'m>(py: Python<'_>, values: Vec<(&'m str, Value)>) -> PyResult<Vec<(&'m str, Py<PyAny>)>> {
    let pairs = values.iter();
    pairs
        .map(|(name, value)| Ok((*name, to_object(py, value)?)))
        .collect()
}
