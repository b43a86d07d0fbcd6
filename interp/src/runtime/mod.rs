//! The external functions that programs call, run inside the interpreter. None reaches the host's files, network or
//! processes.

use crate::machine::Ending;
use crate::registry::Library;

pub(crate) fn register(library: &mut Library) {
    library.add_family("llvm.", crate::dialects::llvm::intrinsics::call_declared);
    library.add("exit", |m, arguments| {
        let status = arguments.first().map_or(Ok(0), |status| status.to_i64("the exit status"))?;
        m.finish(Ending::Exited(status as i32))
    });
}
