//! The `nvvm` dialect, by the PTX ISA.

mod barriers;
mod registers;

use crate::registry::Ops;

pub(super) fn register(ops: &mut Ops) {
    barriers::register(ops);
    registers::register(ops);
}
