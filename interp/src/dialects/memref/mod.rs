//! The memref dialect.

mod access;
mod allocation;
mod boundary;
pub(crate) mod copy;
pub(crate) mod decode;
pub(crate) mod descriptor;
mod distinct;
pub(crate) mod layout;
pub(crate) mod metadata;
pub(crate) mod on_grid;
pub(crate) mod view;

use mliri_ir::{Attr, Op};

pub(crate) use self::allocation::{constant_buffer, deallocate};
use crate::registry::Ops;

pub(super) fn register(ops: &mut Ops) {
    access::register(ops);
    allocation::register(ops);
    copy::register(ops);
    distinct::register(ops);
    metadata::register(ops);
    decode::register(ops);
    ops.keep_no_operands_except(&["memref.extract_aligned_pointer_as_index"]);
}

fn alignment(op: Op<'_>) -> Option<u64> {
    op.attr("alignment")
        .and_then(Attr::as_u64)
        .filter(|&align| align > 0)
}
