//! What IREE means by an `scf.forall` and MLIR does not.

use mliri_ir::{Attr, Op};
use mliri_kit::parallel::Workers;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::stop::require;
use mliri_machine::{Flow, OpContext, Step};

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

/// The source and the target of a `linalg.generic` that only copies a buffer, in a loop over
/// workgroups.
struct CopyByWorkgroup([Operand; 2]);

impl CopyByWorkgroup {
    fn of(op: OpView<'_>) -> Option<Self> {
        require(op.operands().len() == 2 && op.results().len() == 0)?;
        let mut around = std::iter::successors(op.parent(), |outer| outer.parent());
        require(around.any(|outer| matches!(workers(outer), Workers::Workgroups)))?;
        let body = op.regions().next()?.entry()?;
        let yielded = body.ops().next().filter(|op| op.name() == "linalg.yield")?;
        require(yielded.operand_ids() == body.argument_ids().get(..1)?)?;
        let maps = op.indexing_maps()?;
        require(maps.first() == maps.last())?;
        op.all_operands().first().ok().map(Self)
    }
}

/// Bufferization turns the insertion of [`scatters_in_place`] into a copy of the whole buffer onto
/// itself, which IREE's next pass erases. It stands for no access.
pub(crate) fn skip_copy_in_place(cx: &mut OpContext<'_>) -> Option<Step> {
    let copy = cx.prepared(|op| Ok(CopyByWorkgroup::of(op))).ok()?;
    let CopyByWorkgroup([source, target]) = copy.as_ref()?;
    (cx.read(*source).ok()? == cx.read(*target).ok()?).then(Flow::done)
}
