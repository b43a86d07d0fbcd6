//! The block tier's instructions for LLVM ops. Each function here may decline with `None`, which
//! leaves the op to its general function.

mod bytes;
mod gep;
mod memory;
mod values;

use mliri_machine::registry::Ops;

pub(super) fn register(ops: &mut Ops) {
    bytes::register(ops);
    gep::register(ops);
    memory::register(ops);
    values::register(ops);
}
