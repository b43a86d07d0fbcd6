//! The dialects of IREE, as far as they say what a program or one of its dispatches computes.
//!
//! A `!hal.buffer_view` is held as the tensor in it. A `!iree_tensor_ext.dispatch.tensor` is held
//! as a memref, since a dispatch writes to it.

mod abi;
mod buffers;
mod dispatch;
mod kernel;
mod linalg_ext;
mod map_store;
mod tensors;
mod util;

use mliri_ir::{Op, Type};
use mliri_machine::program::Signature;
use mliri_machine::registry::Ops;

pub fn register(ops: &mut Ops) {
    buffers::register(ops);
    dispatch::register(ops);
    kernel::register(ops);
    linalg_ext::register(ops);
    map_store::register(ops);
    tensors::register(ops);
    util::register(ops);
}

/// The signature of a `util.func` as its caller sees it. Where it takes or gives a buffer view,
/// that is the tensor which it imports or exports.
pub fn signature(function: Op<'_>) -> Option<Signature> {
    let body = (function.name() == "util.func").then(|| function.region(0))?;
    let mut signature = Signature::of(function)?;
    let ops = || body.blocks().flat_map(|block| block.ops());
    for (ty, parameter) in signature
        .parameters
        .iter_mut()
        .zip(body.entry()?.arguments())
    {
        let imports = |op: &Op<'_>| op.name() == "hal.tensor.import" && op.operand(0) == parameter;
        reveal(ty, ops().find(imports).map(|import| import.result(0).ty()));
    }
    let returned = ops().find(|op| op.name() == "util.return");
    for (ty, result) in signature
        .results
        .iter_mut()
        .zip(returned.iter().flat_map(|op| op.operands()))
    {
        let export = result
            .defining_op()
            .filter(|op| op.name() == "hal.tensor.export");
        reveal(ty, export.map(|export| export.operand(0).ty()));
    }
    Some(signature)
}

fn reveal(ty: &mut Type, tensor: Option<&Type>) {
    if let Some(tensor) = tensor.filter(|_| ty.is_dialect("hal.buffer_view")) {
        *ty = tensor.clone();
    }
}
