//! `llvm.addrspacecast` in a kernel. From the generic space it is PTX's `cvta.to`, whose result is
//! undefined for an address that lies in another space.

use mliri_ir::{Op, TypeKind};
use mliri_machine::stop::Result;
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Cause;

use crate::hardware::WARP_SIZE;
use crate::hardware::spaces::Space;

/// The space that the op casts a generic pointer to, if it is one that is told from the others.
fn target_space(op: Op<'_>) -> Option<Space> {
    match (op.operand(0).ty().kind(), op.result(0).ty().kind()) {
        (TypeKind::Pointer { space: 0 }, TypeKind::Pointer { space: 1 }) => Some(Space::Global),
        (TypeKind::Pointer { space: 0 }, TypeKind::Pointer { space: 3 }) => Some(Space::Cluster),
        _ => None,
    }
}

/// Gives poison for a cast to the wrong space, and leaves any other to the `llvm` dialect.
pub(crate) fn claim_cast(cx: &mut OpContext<'_>) -> Option<Step> {
    if !cx.is_on_grid() || cx.program().subgroup_size().lanes() != WARP_SIZE {
        return None;
    }
    let space = target_space(cx.op())?;
    let pointer = source(cx).ok()?;
    if space.require(cx, pointer).is_ok() {
        return None;
    }
    let poison = cx.env.poison(Cause::WrongAddressSpace);
    Some(Flow::result(Value::from(Pointer::poison(poison))))
}

fn source(cx: &OpContext<'_>) -> Result<Pointer> {
    let [source] = cx.view().all_operands().first()?;
    cx.read(source)?.pointer()
}
