//! The `async` dialect. Its tasks, its `runtime` ops and the functions of MLIR's async runtime work
//! on the same objects, so a module may mix all three.

mod bodies;
pub(crate) mod objects;
pub(crate) mod pool;
mod primitives;

use mliri_ir::Type;
use mliri_machine::OpContext;
use mliri_machine::plan::Operand;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;

use objects::{Handle, Sort};

pub fn register(ops: &mut Ops) {
    bodies::register(ops);
    primitives::register(ops);
    ops.keep_no_operands_except(&[]);
}

fn sort_of(ty: &Type) -> Sort {
    match ty.async_payload() {
        Some(_) => Sort::Value,
        None if ty.is_dialect("async.group") => Sort::Group,
        None => Sort::Token,
    }
}

/// The token, value or group that an operand refers to.
fn read_object(cx: &mut OpContext<'_>, operand: Operand) -> Result<Handle> {
    let pointer = cx.read(operand)?.pointer()?;
    Handle::at(cx, pointer, sort_of(cx.type_of(operand)))
}

/// A token or value of this type that is not ready.
fn create(cx: &mut OpContext<'_>, ty: &Type) -> Result<Handle> {
    let handle = match ty.async_payload() {
        Some(payload) => Handle::typed_value(cx, payload)?,
        None => Handle::token(cx)?,
    };
    Ok(handle.collectable(cx))
}
