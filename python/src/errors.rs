//! From the library's errors to Python's exceptions.

use mliri::{Error, ErrorKind};
use pyo3::prelude::*;

/// The exception of `mliri.errors` for this error. Its report calls the module's text `file`.
pub fn exception(py: Python<'_>, error: &Error, file: &str) -> PyErr {
    let outcome = match error.kind() {
        ErrorKind::Undefined => "ub",
        ErrorKind::Trap => "trap",
        ErrorKind::Limit => "limit",
        ErrorKind::Invalid => "invalid",
        ErrorKind::Cancelled => "interrupted",
        _ => "unsupported",
    };
    let make = || {
        let parts = (
            outcome,
            error.rule(),
            error.render(file),
            error.to_json(file),
            error.stdout(),
        );
        py.import("mliri.errors")?.call_method1("_of_run", parts)
    };
    make().map_or_else(|failure| failure, PyErr::from_value)
}

/// For an error that is about a value, and not about the text of a module.
pub fn unplaced(error: Error) -> PyErr {
    Python::attach(|py| exception(py, &error, ""))
}
