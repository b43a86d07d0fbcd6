//! The memref dialect.

mod access;
mod allocation;
pub(crate) mod decode;
mod distinct;
pub(crate) mod dma;
mod globals;
mod metadata;
mod overlap;
mod reshaping;
pub(crate) mod trace;
mod views;

use mliri_ir::{Attr, Op};
use mliri_kit::memref::layout::{conform, require_strided};
use mliri_machine::plan::Operand;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::MemRef;
use mliri_machine::{Flow, OpContext, Step};

pub(crate) use self::globals::constant_buffer;
pub(crate) use distinct::address_ranges;

pub fn register(ops: &mut Ops) {
    access::register(ops);
    allocation::register(ops);
    distinct::register(ops);
    dma::register(ops);
    globals::register(ops);
    metadata::register(ops);
    reshaping::register(ops);
    views::register(ops);
    decode::register(ops);
    trace::register(ops);
    for name in ["memref.view", "memref.extract_aligned_pointer_as_index"] {
        crate::narrow_index::refuse_memrefs_of_indices(ops.def(name));
    }
    ops.keep_no_operands_except(&["memref.extract_aligned_pointer_as_index"]);
}

fn alignment(op: Op<'_>) -> Option<u64> {
    op.attr("alignment")
        .and_then(Attr::as_u64)
        .filter(|&align| align > 0)
}

/// Undefined behaviour if the memref is poison or undef.
fn read_memref(cx: &OpContext<'_>, operand: Operand) -> Result<MemRef> {
    let value = cx.read(operand)?;
    value.require_defined("the memref")?;
    value.memref().cloned()
}

/// As [`read_memref`], for an op that computes with the strides.
fn read_strided(cx: &OpContext<'_>, operand: Operand) -> Result<MemRef> {
    require_strided(cx.type_of(operand))?;
    read_memref(cx, operand)
}

/// Gives the memref as the op's result. Undefined behaviour unless it has the sizes, offset and
/// strides that the result type declares.
fn strided_result(cx: &OpContext<'_>, memref: MemRef) -> Step {
    let ty = cx.result_type(0);
    require_strided(ty)?;
    Flow::result(conform(memref, ty)?)
}
