//! The builtin dialect.

use mliri_kit::conversion::{add_fast_paths, unrealized_conversion_cast};
use mliri_machine::registry::Ops;

use crate::narrow_index;

pub fn register(ops: &mut Ops) {
    ops.inert("builtin.module");
    let cast = ops.add(
        "builtin.unrealized_conversion_cast",
        unrealized_conversion_cast,
    );
    add_fast_paths(cast);
    narrow_index::refuse_memrefs_of_indices(cast);
}
