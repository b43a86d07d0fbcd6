//! The external functions that programs call, run inside the interpreter. None reaches the host's
//! files, network, processes or clock.

mod c;
pub(crate) mod cxx;
mod device;
pub(crate) mod float_text;
mod gpu_host;
mod mosaic;
pub(crate) mod native;
pub(crate) mod runner;
mod threads;

pub(crate) use c::{printf, varargs};

use crate::registry::Library;

pub(crate) fn register(library: &mut Library) {
    library.add_family("llvm.", crate::dialects::llvm::intrinsics::call_declared);
    c::register(library);
    cxx::register(library);
    device::register(library);
    gpu_host::register(library);
    mosaic::register(library);
    runner::register(library);
    threads::register(library);
}
