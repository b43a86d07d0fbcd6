//! The libraries that device code calls: NVIDIA's libdevice, and AMD's OCML.

use mliri_ir::{Attr, Op};
use mliri_machine::registry::Library;
use mliri_machine::stop::Stop;
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};

use crate::hardware::functions;
use crate::nvvm::call_function;

pub(super) fn register(library: &mut Library) {
    library.add_family("__nv_", call_by_name);
    library.add_family("__ocml_", call_by_name);
    library.add_declared("__nvvm_reflect", reflect);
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

/// libdevice asks the compiler for its settings. LLVM's backend takes two of them from flags of the
/// module, and gives 0 for any that is not set.
fn reflect(cx: &mut OpContext<'_>, declaration: Op<'_>, arguments: &[Value]) -> Step {
    let [question] = arguments else {
        return Err(Stop::invalid("`__nvvm_reflect` takes one string"));
    };
    let flag = match cx.memory.read_c_string(question.pointer()?)? {
        b"__CUDA_FTZ" => "nvvm-reflect-ftz",
        b"__CUDA_PREC_SQRT" => "nvvm-reflect-prec-sqrt",
        b"__CUDA_ARCH" => return Err(Stop::unsupported("`__nvvm_reflect` of the architecture")),
        _ => return Flow::result(Value::int(32, 0)),
    };
    let answer = module_flag(declaration, flag).and_then(Attr::as_i64);
    Flow::result(Value::int(32, answer.unwrap_or(0)))
}

/// The reader of LLVM IR puts these flags on the declaration, and the `llvm` dialect has an op.
fn module_flag<'m>(declaration: Op<'m>, name: &str) -> Option<&'m Attr> {
    let in_op = || {
        let mut symbols = declaration.block()?.ops();
        let list = symbols.find(|op| op.name() == "llvm.module_flags")?;
        let mut flags = list.attr("flags")?.as_array()?.iter();
        flags.find_map(|flag| match &flag.as_dialect()?.parameters[..] {
            [_, key, value] if key.value.as_str() == Some(name) => Some(&value.value),
            _ => None,
        })
    };
    declaration.attr(name).or_else(in_op)
}

fn unknown(name: &str) -> Stop {
    Stop::unsupported(format!("a call of the external function `{name}`"))
}

fn call_by_name(cx: &mut OpContext<'_>, name: &str, arguments: &[Value]) -> Step {
    let find = || functions::find(name).ok_or_else(|| unknown(name));
    // An indirect call may reach another function each time, so it keeps none.
    let direct_callee = cx.prepared(|op| op.has_attr("callee").then(find).transpose())?;
    match direct_callee {
        Some(function) => call_function(cx, function, arguments),
        None => call_function(cx, &find()?, arguments),
    }
}
