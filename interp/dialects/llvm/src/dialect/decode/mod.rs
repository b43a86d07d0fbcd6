//! The block tier's instructions for LLVM ops. Whatever is unusual is left to the op's general
//! function.

mod memory;
mod values;

use mliri_machine::registry::Ops;

pub(super) fn register(ops: &mut Ops) {
    memory::register(ops);
    values::register(ops);
}
