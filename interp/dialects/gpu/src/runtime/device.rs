//! libdevice, which device code calls.

use mliri_machine::registry::Library;
use mliri_machine::stop::Stop;
use mliri_machine::value::Value;
use mliri_machine::{Machine, Step};

use crate::hardware::functions;
use crate::nvvm::call_function;

pub(super) fn register(library: &mut Library) {
    library.add_family("__nv_", libdevice);
    // These take pointers, and mean what they do in C.
    for name in [
        "sincos",
        "sincosf",
        "fast_sincosf",
        "frexp",
        "frexpf",
        "modf",
        "modff",
        "remquo",
        "remquof",
        "nan",
        "nanf",
    ] {
        library.add_declared(&format!("__nv_{name}"), move |m, declaration, arguments| {
            let in_c = m
                .program()
                .registry()
                .library()
                .find(name.trim_start_matches("fast_"))
                .ok_or_else(|| unknown(name))?;
            in_c(m, declaration, arguments)
        });
    }
}

fn unknown(name: &str) -> Stop {
    Stop::unsupported(format!("a call of the external function `{name}`"))
}

fn libdevice(m: &mut Machine<'_>, name: &str, arguments: &[Value]) -> Step {
    let find = || functions::find(name).ok_or_else(|| unknown(name));
    if m.op().has_attr("callee") {
        let function = m.cached(|_| find())?;
        call_function(m, function, arguments)
    } else {
        call_function(m, &find()?, arguments)
    }
}
