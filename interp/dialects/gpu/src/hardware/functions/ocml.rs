//! The functions that MLIR and Triton call for AMD's GPUs. Each is one of libdevice under another
//! name, or in another format.

use mliri_semantics::float::Format;

use super::{Function, libdevice};

/// By the name after `__ocml_`, such as `tanh_f32`.
pub(super) fn find(name: &str) -> Option<Function> {
    let (stem, format) = name.rsplit_once('_')?;
    let (single, double) = match stem {
        "i0" | "i1" => (format!("cyl_bessel_{stem}f"), format!("cyl_bessel_{stem}")),
        "pown" => ("powif".into(), "powi".into()),
        "isfinite" => ("finitef".into(), "isfinited".into()),
        "isinf" | "isnan" | "signbit" => (format!("{stem}f"), format!("{stem}d")),
        _ => (format!("{stem}f"), stem.into()),
    };
    match format {
        "f16" => libdevice::real(&double, Format::F16),
        "f32" => libdevice::find(&single),
        "f64" => libdevice::find(&double),
        _ => None,
    }
}

/// By the name after `__triton_hip_`. One name serves all types, so `width` is the first operand's.
pub(super) fn find_built_in(name: &str, width: u32) -> Option<Function> {
    match (name, width) {
        ("iabs", 32) => libdevice::find("abs"),
        ("iabs", 64) => libdevice::find("llabs"),
        ("fabs" | "rint" | "llrint", 32) => libdevice::find(&format!("{name}f")),
        _ => libdevice::find(name),
    }
}
