//! libdevice, which device code calls.

use mliri_machine::registry::Library;
use mliri_machine::stop::Stop;
use mliri_machine::value::Value;
use mliri_machine::{OpContext, Step};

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
        library.add_declared(
            &format!("__nv_{name}"),
            move |cx, declaration, arguments| {
                let in_c = cx
                    .program()
                    .registry()
                    .library()
                    .find(name.trim_start_matches("fast_"))
                    .ok_or_else(|| unknown(name))?;
                in_c(cx, declaration, arguments)
            },
        );
    }
}

fn unknown(name: &str) -> Stop {
    Stop::unsupported(format!("a call of the external function `{name}`"))
}

fn libdevice(cx: &mut OpContext<'_>, name: &str, arguments: &[Value]) -> Step {
    let find = || functions::find(name).ok_or_else(|| unknown(name));
    // An indirect call may reach another function each time, so it keeps none.
    let direct_callee = cx.prepared(|op| op.has_attr("callee").then(find).transpose())?;
    match direct_callee {
        Some(function) => call_function(cx, function, arguments),
        None => call_function(cx, &find()?, arguments),
    }
}
