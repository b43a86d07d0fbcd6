//! `vector.type_cast`.

use mliri_kit::memref::layout::{Strides, lay_out};
use mliri_kit::memref::view::{View, element_size};
use mliri_kit::shape::sizes_of;
use mliri_machine::plan::Operand;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Stop, Ub};
use mliri_machine::value::static_shape;
use mliri_machine::{Flow, OpContext, Step};

pub(super) fn register(ops: &mut Ops) {
    ops.define_on("vector.type_cast", ["source"], type_cast);
}

/// The same bytes, as elements of another type. A vector pads its rows and packs narrow lanes where
/// a memref does not, and a cast between such types gets a warning.
fn type_cast([source]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let from = cx.type_of(source);
    let to = cx.result_type(0);
    let source = View::of_operand(cx, source)?;
    if source.first_contiguous_axis() > 0 || Strides::of(to).is_none() {
        return Err(Stop::unsupported(
            "a type cast of a memref whose elements are not contiguous",
        ));
    }
    let sizes = sizes_of(&static_shape(to, cx.layout()).unwrap_or_default());
    let source_bytes = byte_count(source.sizes(), source.element_size());
    if source_bytes != byte_count(&sizes, element_size(to, cx.layout())?) {
        let message = format!("{from} and {to} lie differently in memory");
        cx.warn(Stop::ub(Ub::Precondition, message))?;
    }
    let mut result = lay_out(to, &sizes, &[])?;
    result.allocated = source.memref().allocated;
    result.base = source.at_position(source.memref().offset);
    Flow::result(result)
}

fn byte_count(sizes: &[i64], element_size: u64) -> u64 {
    let sizes = sizes.iter().map(|&size| size as u64);
    sizes.fold(element_size, u64::wrapping_mul)
}
