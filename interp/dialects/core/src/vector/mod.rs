//! The vector dialect. `docs/dialects.md` lists what it does where the op documentation is silent.

mod base;
mod combining;
mod decode;
mod lanes;
mod masks;
mod memory;
mod print;
mod products;
mod rearrange;
mod reductions;
mod terms;
mod transfer;
mod window;

use mliri_ir::Attr;
use mliri_kit::bitcast::define_bitcast;
use mliri_kit::float::define_fma;
use mliri_kit::shape::Indices;
use mliri_machine::OpContext;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Shape, static_shape};

pub fn register(ops: &mut Ops) {
    define_bitcast(ops, "vector.bitcast");
    define_fma(ops, "vector.fma");
    lanes::register(ops);
    masks::register(ops);
    memory::register(ops);
    print::register(ops);
    products::register(ops);
    rearrange::register(ops);
    reductions::register(ops);
    transfer::register(ops);
    decode::register(ops);
    ops.keep_no_operands_except(&[]);
}

/// The extents of the first result, with vscale applied.
fn result_shape(cx: &OpContext<'_>) -> Result<Shape> {
    let shape = static_shape(cx.result_type(0), cx.layout()).unwrap_or_default();
    match shape.iter().try_fold(1i64, |count, &extent| {
        count.checked_mul(extent.try_into().ok()?)
    }) {
        Some(_) => Ok(shape),
        None => Err(Stop::limit(format!(
            "{} has more than 2^63 elements",
            cx.result_type(0)
        ))),
    }
}

/// An attribute that is an array of integers, dense or not.
fn integers(cx: &OpContext<'_>, name: &str) -> Result<Indices> {
    let attr = cx.attr(name)?;
    Ok(match attr.as_dense_array() {
        Some(values) => values.into(),
        None => attr
            .as_array()
            .unwrap_or_default()
            .iter()
            .filter_map(Attr::as_i64)
            .collect(),
    })
}

fn integer(cx: &OpContext<'_>, name: &str) -> Result<i64> {
    Ok(cx.attr(name)?.as_i64().unwrap_or(0))
}
