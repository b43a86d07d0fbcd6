//! The external functions that programs call, run inside the interpreter. None reaches the host's
//! files, network, processes or clock.

mod c;
pub mod cxx;
pub mod native;
pub mod runner;
mod threads;

use mliri_machine::registry::Library;

pub use c::{printf, varargs};

pub fn register(library: &mut Library) {
    library.add_family("llvm.", crate::dialect::intrinsics::call_declared);
    c::register(library);
    cxx::register(library);
    runner::register(library);
    threads::register(library);
}
