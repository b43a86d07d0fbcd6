//! The `stablehlo` dialect.

use mliri_machine::registry::Ops;

use crate::tensors;

pub fn register(ops: &mut Ops) {
    ops.constant("stablehlo.constant", |op, program| {
        tensors::constant(op, "value", program)
    });
}
