//! The external functions that programs call, run inside the interpreter. None reaches the host's files, network,
//! processes or clock.

mod c;
pub(crate) mod cxx;
pub(crate) mod float_text;
pub(crate) mod native;
pub(crate) mod runner;
mod threads;

pub(crate) use c::printf;

use crate::registry::Library;

pub(crate) fn register(library: &mut Library) {
    library.add_family("llvm.", crate::dialects::llvm::intrinsics::call_declared);
    c::register(library);
    cxx::register(library);
    runner::register(library);
    threads::register(library);
}
