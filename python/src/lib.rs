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
mod types;
mod values;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use mliri::Canceller;
use pyo3::prelude::*;

use crate::interruptible::interruptible;

/// As in the command. It serves only the Rust code.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs a command line of `mliri`, and gives its exit status.
#[pyfunction]
fn main(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| mliri_cli::main(words.into_iter()))
}

/// Runs `diff` or `bisect` on files that are held in memory. Gives the report's JSON and its text.
#[pyfunction]
fn compare(
    py: Python<'_>,
    words: Vec<OsString>,
    files: HashMap<PathBuf, Vec<u8>>,
) -> PyResult<(String, String)> {
    let canceller = Canceller::new();
    let work = || mliri_cli::compare(&words, files, canceller.flag());
    let verdict = interruptible(py, &canceller, work)?;
    Ok((verdict.json, verdict.text))
}

#[pymodule]
fn _native(native: &Bound<'_, PyModule>) -> PyResult<()> {
    native.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    native.add_function(wrap_pyfunction!(main, native)?)?;
    native.add_function(wrap_pyfunction!(compare, native)?)?;
    native.add_class::<call::Call>()?;
    native.add_class::<call::Outcome>()?;
    native.add_class::<execution::Execution>()?;
    native.add_class::<memory::Array>()?;
    native.add_class::<memory::Buffer>()?;
    native.add_class::<memory::View>()?;
    native.add_class::<module::Module>()?;
    native.add_class::<types::Type>()?;
    native.add_class::<values::Elements>()?;
    native.add_class::<values::Pointer>()?;
    native.add_class::<values::Undefined>()
}
