//! The builtin dialect.

use mliri_kit::conversion::unrealized_conversion_cast;
use mliri_machine::registry::Ops;

pub fn register(ops: &mut Ops) {
    ops.inert("builtin.module");
    ops.add(
        "builtin.unrealized_conversion_cast",
        unrealized_conversion_cast,
    );
}
