//! The `affine` dialect.

mod control;
mod decode;
mod indices;
mod memory;

use std::ops::Range;

use mliri_ir::AffineMap;
use mliri_kit::maps;
use mliri_kit::shape::Indices;
use mliri_machine::OpContext;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};

pub fn register(ops: &mut Ops) {
    control::register(ops);
    indices::register(ops);
    memory::register(ops);
    decode::register(ops);
    ops.keep_no_operands_except(&[]);
}

fn map_attr<'p>(cx: &OpContext<'p>, name: &str) -> Result<&'p AffineMap> {
    cx.attr(name)?
        .as_affine_map()
        .ok_or_else(|| Stop::invalid(format!("`{name}` must be an affine map")))
}

/// The results of the map `name` on the operands from `first` on, and the positions of those
/// operands.
fn apply_to_operands(
    cx: &OpContext<'_>,
    name: &str,
    first: usize,
) -> Result<(Indices, Range<usize>)> {
    let map = map_attr(cx, name)?;
    let operands = first..first + map.dims as usize + map.symbols as usize;
    Ok((
        maps::apply(map, &maps::inputs(cx, operands.clone())?)?,
        operands,
    ))
}
