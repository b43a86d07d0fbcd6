//! The two things that IREE means by an `scf.forall` and MLIR does not.

use mliri_ir::{Attr, Op};
use mliri_kit::parallel::Workers;

/// Who runs the iterations of the loop.
pub(super) fn workers(forall: Op<'_>) -> Workers {
    const TO_WORKGROUPS: [&str; 2] = [
        "iree_codegen.workgroup_mapping",
        "iree_linalg_ext.split_reduction_mapping",
    ];
    let mapping = forall.attr("mapping").and_then(Attr::as_array);
    let mut mapping = mapping.into_iter().flatten().filter_map(Attr::as_dialect);
    if mapping.any(|item| TO_WORKGROUPS.contains(&&*item.name)) {
        Workers::Workgroups
    } else {
        Workers::Threads
    }
}

/// Whether the op is or holds a `map_store`. IREE tiles that by letting each iteration store into
/// the shared tensor and insert all of it again, which means to write what it has changed.
pub(super) fn scatters_in_place(op: Op<'_>) -> bool {
    let blocks = op.regions().flat_map(|region| region.blocks());
    op.name() == "iree_linalg_ext.map_store"
        || blocks.flat_map(|block| block.ops()).any(scatters_in_place)
}
