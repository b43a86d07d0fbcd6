//! The external functions that programs call, run inside the interpreter. None reaches the host's
//! files, network, processes or clock.

mod c;
pub mod cxx;
pub mod native;
pub mod runner;
mod threads;

use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::Result;

use crate::platform::Platform;

pub use c::{printf, varargs};

pub fn register(library: &mut Library) {
    library.add_family("llvm.", crate::dialect::intrinsics::call_declared);
    c::register(library);
    library.add_guarded(require_lp64, cxx::register);
    runner::register(library);
    library.add_guarded(require_lp64, threads::register);
}

/// The guard of the functions that lay out structs as 64-bit little-endian Linux does.
fn require_lp64(cx: &OpContext<'_>, name: &str) -> Result<()> {
    const PORTABLE: [&str; 3] = ["__cxa_atexit", "_Zdl", "_Zda"];
    let platform = Platform::of(cx.layout());
    if platform.is_lp64() || PORTABLE.iter().any(|start| name.starts_with(start)) {
        return Ok(());
    }
    platform.require_lp64(&format!("a call of `{name}`"))
}
