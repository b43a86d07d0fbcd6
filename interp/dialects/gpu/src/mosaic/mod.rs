//! JAX's `mosaic_gpu` dialect, after layout inference. `docs/mosaic.md` gives the model.
//!
//! Every thread runs every op and holds each vector whole, but an op of this dialect acts once for
//! its warpgroup. A memref keeps its logical strides; the op that accesses it says how it is tiled
//! and swizzled.

mod arithmetic;
mod barriers;
mod blackwell;
pub(crate) mod casts;
mod companions;
mod copies;
mod layout;
mod products;
mod reference;
mod scopes;
mod slices;
mod tensor_memory;
mod transfers;
mod vectors;
mod warpgroup;
mod window;

use mliri_ir::Attr;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Shape, static_shape};

use crate::hardware::WARP_SIZE;

pub fn register(ops: &mut Ops) {
    arithmetic::register(ops);
    barriers::register(ops);
    blackwell::register(ops);
    companions::register(ops);
    copies::register(ops);
    products::register(ops);
    scopes::register(ops);
    slices::register(ops);
    tensor_memory::register(ops);
    transfers::register(ops);
    vectors::register(ops);
    warpgroup::register(ops);
    ops.require_subgroup_size("", WARP_SIZE);
}

fn result_shape(op: OpView<'_>) -> Result<Shape> {
    Ok(static_shape(op.result_type()?, op.layout()).unwrap_or_default())
}

/// The parameters of the attribute `#mosaic_gpu.{mnemonic}<…>`, if it is that.
fn parameters<'a>(attr: &'a Attr, mnemonic: &str) -> Option<Vec<&'a Attr>> {
    let item = attr
        .as_dialect()
        .filter(|item| item.name.strip_prefix("mosaic_gpu.") == Some(mnemonic))?;
    Some(
        item.parameters
            .iter()
            .map(|parameter| &parameter.value)
            .collect(),
    )
}

fn integers(list: &Attr) -> Option<Vec<i64>> {
    list.as_array()?.iter().map(Attr::as_i64).collect()
}
