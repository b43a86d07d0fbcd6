//! The native part of the Python package: a thin layer over the crate `mliri`.
//!
//! What is particular to Python, such as NumPy's arrays and the classes of exceptions, is written
//! in Python, in `python/mliri`. `_native.pyi` there has the types of this module.

mod call;
mod errors;
mod execution;
mod interruptible;
mod memory;
mod module;
mod supplied;
mod values;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs a command line of `mliri`, and gives its exit status.
#[pyfunction]
fn main(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| mliri_cli::main(words.into_iter()))
}

#[pymodule]
fn _native(native: &Bound<'_, PyModule>) -> PyResult<()> {
    native.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    native.add_function(wrap_pyfunction!(main, native)?)?;
    native.add_class::<call::Call>()?;
    native.add_class::<call::Outcome>()?;
    native.add_class::<execution::Execution>()?;
    native.add_class::<memory::Array>()?;
    native.add_class::<memory::Buffer>()?;
    native.add_class::<memory::View>()?;
    native.add_class::<module::Module>()?;
    native.add_class::<module::Type>()?;
    native.add_class::<values::Elements>()?;
    native.add_class::<values::Pointer>()?;
    native.add_class::<values::Undefined>()
}
