//! The memref dialect.

mod access;
mod allocation;
pub(crate) mod copy;
pub(crate) mod decode;
mod distinct;
pub(crate) mod metadata;

use mliri_ir::{Attr, Op};
use mliri_machine::registry::Ops;

pub(crate) use self::allocation::constant_buffer;

pub fn register(ops: &mut Ops) {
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
