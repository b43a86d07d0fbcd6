//! The functions of MLIR's `libmlir_runner_utils` and `libmlir_c_runner_utils`.

mod apfloat;
mod memrefs;
mod ordering;
pub mod view;

use mliri_kit::float_text::{Notation, Style};
use mliri_kit::printing::{Scalar, undefined_text};
use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::Result;
use mliri_semantics::Number;
use mliri_semantics::float::{self, Format};

use super::c;
use super::native::{Arguments, Return};
use crate::runtime::native::Define;

/// Defines `name` and `_mlir_ciface_name`.
pub fn define<R: Return>(
    library: &mut Library,
    name: &str,
    run: impl Fn(&mut OpContext<'_>, &mut Arguments<'_>) -> Result<R> + Clone + Send + Sync + 'static,
) {
    library.define_with(&format!("_mlir_ciface_{name}"), run.clone());
    library.define_with(name, run);
}

pub(super) fn register(library: &mut Library) {
    register_printing(library);
    apfloat::register(library);
    memrefs::register(library);
    library.add_guarded(super::require_lp64, ordering::register);
    define(library, "rtclock", |cx, _| {
        Ok(c::clock::now(cx) as f64 / 1e9)
    });
    define(library, "nanoTime", |cx, _| Ok(c::clock::now(cx)));
    for name in ["mlirAlloc", "_mlir_memref_to_llvm_alloc"] {
        define(library, name, |cx, arguments| {
            arguments.take(cx).and_then(|size| c::allocate(cx, size))
        });
    }
    for name in ["mlirAlignedAlloc", "_mlir_memref_to_llvm_aligned_alloc"] {
        define(library, name, |cx, arguments| {
            arguments
                .take(cx)
                .and_then(|request| c::allocate_aligned(cx, request))
        });
    }
    for name in ["mlirFree", "mlirAlignedFree", "_mlir_memref_to_llvm_free"] {
        define(library, name, |cx, arguments| {
            arguments.take(cx).and_then(|pointer| c::free(cx, pointer))
        });
    }
}

fn register_printing(library: &mut Library) {
    for (name, scalar) in [("printI64", Scalar::Signed), ("printU64", Scalar::Unsigned)] {
        define(library, name, move |cx, arguments| {
            scalar.print(cx, &arguments.integer(64)?)
        });
    }
    for (name, format) in [("printF32", Format::F32), ("printF64", Format::F64)] {
        define(library, name, move |cx, arguments| {
            Scalar::Float(format).print(cx, arguments.float(format)?)
        });
    }
    // These take the bits, as an `i16`.
    for (name, format) in [("printF16", Format::F16), ("printBF16", Format::BF16)] {
        define(library, name, move |cx, arguments| {
            Scalar::Float(format).print(cx, &arguments.integer(16)?)
        });
    }
    for (name, text) in [
        ("printOpen", "( "),
        ("printClose", " )"),
        ("printComma", ", "),
        ("printNewline", "\n"),
    ] {
        define(library, name, move |cx, _| {
            cx.print(text.as_bytes());
            Ok(())
        });
    }
    define(library, "printString", |cx, arguments| {
        let text = arguments.take(cx)?;
        let text = cx.memory.read_c_string(text)?.to_vec();
        cx.print(&text);
        Ok(())
    });
    define(library, "printFlops", |cx, arguments| {
        let flops = arguments.float(Format::F64)?;
        let billions = float::to_f64(Format::F64, flops).map(|flops| Number::from_f64(flops / 1e9));
        let style = Style {
            notation: Notation::Fixed,
            ..Style::GENERAL
        };
        let text = match billions.and_then(|billions| style.signed(Format::F64, &billions)) {
            Some(text) => text,
            None => undefined_text(cx, &flops.clone().into())?.into(),
        };
        cx.print_error(format!("{text} GFLOPS\n").as_bytes());
        Ok(())
    });
}
