//! Memrefs in the shared memory of a block, and in the private memory of a thread.

use mliri_ir::{Attr, OpId, Type, TypeKind};
use mliri_machine::memory::Kind;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{MemRef, static_shape};
use mliri_machine::{OpContext, Owned};

use super::allocation::AllocationPlan;
use crate::shape::sizes_of;

/// `#gpu.address_space<workgroup>`, or its number in NVVM and ROCDL.
pub fn is_shared(ty: &Type) -> bool {
    let TypeKind::MemRef {
        space: Some(space), ..
    } = ty.kind()
    else {
        return false;
    };
    Attr::as_u64(space) == Some(3) || space.keywords().any(|keyword| keyword == "workgroup")
}

fn plan(cx: &OpContext<'_>, ty: &Type, kind: Kind, align: Option<u64>) -> Result<AllocationPlan> {
    let shape = static_shape(ty, cx.layout())
        .ok_or_else(|| Stop::invalid(format!("{ty} must have a static shape")))?;
    AllocationPlan::new(ty, &sizes_of(&shape), &[], kind, align, cx.layout())
}

/// The running block's instance of the memref that `key` names.
pub fn shared(
    cx: &mut OpContext<'_>,
    key: (OpId, u32),
    ty: &Type,
    align: Option<u64>,
) -> Result<MemRef> {
    let plan = plan(cx, ty, Kind::Global, align)?;
    let (size, align) = plan.request.size_and_alignment();
    Ok(plan.at(cx.shared_memory(key, size, align)?))
}

/// A memref of the running thread alone. It lasts as long as the frame that takes over `owned`.
pub fn private(
    cx: &mut OpContext<'_>,
    ty: &Type,
    align: Option<u64>,
    owned: &mut Vec<Owned>,
) -> Result<MemRef> {
    let plan = plan(cx, ty, Kind::Stack, align)?;
    let pointer = cx.memory.allocate(plan.request)?;
    owned.extend(pointer.allocation().map(Owned::Allocation));
    Ok(plan.at(pointer))
}
