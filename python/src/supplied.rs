//! Functions and ops whose meaning is a Python callable.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use mliri::{Context, Error, Value};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::types::wrap;
use crate::values::{to_object, to_objects, to_value, to_values};

const RAISED: &str = "the Python callable raised an exception";

/// The last exception of a module's callables, on its way past the run that it ends.
#[derive(Clone, Default)]
pub struct Raised(Arc<Mutex<Option<PyErr>>>);

impl Raised {
    fn keep(&self, exception: PyErr) -> Error {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(exception);
        Error::trap(RAISED)
    }

    pub fn take_cause_of(&self, error: &Error) -> Option<PyErr> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.take_if(|_| error.message() == RAISED)
    }
}

/// What a callable has answered.
struct Answer {
    results: Vec<Value>,
    /// The memref operands that it has changed, by position.
    stores: Vec<(usize, Value)>,
}

/// `body` is a `Supplied` of `_native.pyi`.
pub fn closure(
    body: Py<PyAny>,
    raised: &Raised,
) -> impl Fn(&mut Context<'_, '_>) -> Result<Vec<Value>, Error> + Send + Sync + use<> {
    let raised = raised.clone();
    move |context| {
        let operands = operands(context)?;
        let answer = Python::attach(|py| ask(body.bind(py), &operands, context));
        let Answer { results, stores } = answer.map_err(|exception| raised.keep(exception))?;
        for (position, elements) in stores {
            context.store(position, elements)?;
        }
        Ok(results)
    }
}

fn operands(context: &mut Context<'_, '_>) -> Result<Vec<Value>, Error> {
    let types = context.operand_types().into_iter().enumerate();
    types
        .map(|(position, ty)| match ty.element() {
            Some(_) => context.array(position).map(Value::from),
            None => context.operand(position),
        })
        .collect()
}

fn ask(
    body: &Bound<'_, PyAny>,
    operands: &[Value],
    context: &mut Context<'_, '_>,
) -> PyResult<Answer> {
    let py = body.py();
    let question = (
        to_objects(py, operands)?,
        wrap(context.operand_types()),
        wrap(context.op().result_types()),
        attributes(py, context)?,
    );
    let (results, stores): (Bound<'_, PyList>, Vec<(usize, Bound<'_, PyAny>)>) =
        body.call1(question)?.extract()?;
    let stores = stores
        .iter()
        .map(|(position, elements)| Ok((*position, to_value(elements)?)));
    Ok(Answer {
        results: to_values(&results)?,
        stores: stores.collect::<PyResult<_>>()?,
    })
}

/// A number or a tensor is given as one, and any other attribute in MLIR's syntax.
fn attributes<'m>(
    py: Python<'_>,
    context: &mut Context<'_, 'm>,
) -> PyResult<BTreeMap<&'m str, Py<PyAny>>> {
    let op = context.op();
    let convert = |name| {
        let object = match context.attribute(name) {
            Ok(value) => to_object(py, &value)?,
            Err(_) => op.attribute(name).into_py_any(py)?,
        };
        Ok((name, object))
    };
    op.attribute_names().map(convert).collect()
}
