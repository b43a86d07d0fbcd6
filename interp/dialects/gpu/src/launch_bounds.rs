//! What a kernel's attributes demand of its launch.

use mliri_ir::{Attr, Op};
use mliri_kit::grid::KnownSizes;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::Launch;

/// The sizes along x, y and z that an attribute states. Those that it leaves out are 1.
pub(crate) fn stated_sizes(kernel: Op<'_>, name: &str) -> Option<[u32; 3]> {
    let stated = kernel.attr(name)?.as_dense_array()?;
    Some([0, 1, 2].map(|axis| stated.get(axis).map_or(1, |&size| size as u32)))
}

/// The compiler folds a thread's coordinates by these attributes, and CUDA refuses a launch that
/// breaks them.
pub(crate) fn check(kernel: Op<'_>, launch: &Launch) -> Result<()> {
    KnownSizes::of(kernel).check(launch)?;
    let broken = |message: String| Err(Stop::ub(Ub::Attribute, message));
    for (name, sizes) in [
        ("nvvm.reqntid", launch.block),
        ("rocdl.reqd_work_group_size", launch.block),
        ("nvvm.cluster_dim", launch.cluster),
    ] {
        // A launch that names no cluster gets the kernel's.
        let is_implied = name == "nvvm.cluster_dim" && sizes == [1; 3];
        if let Some(stated) = stated_sizes(kernel, name)
            && stated != sizes
            && !is_implied
        {
            return broken(format!(
                "`{name}` is {stated:?}, but the launch has {sizes:?}"
            ));
        }
    }
    let threads = launch.block_threads();
    if let Some(sizes) = stated_sizes(kernel, "nvvm.maxntid")
        && let most = sizes.into_iter().fold(1, u32::saturating_mul)
        && threads > most
    {
        return broken(format!(
            "`nvvm.maxntid` allows {most} threads in a block, but the launch has {threads}"
        ));
    }
    let blocks = launch.cluster_blocks();
    if let Some(most) = kernel
        .attr("nvvm.cluster_max_blocks")
        .and_then(Attr::as_u64)
        && u64::from(blocks) > most
    {
        return broken(format!(
            "`nvvm.cluster_max_blocks` is {most}, but a cluster of the launch has {blocks} blocks"
        ));
    }
    Ok(())
}

/// A launch that names no cluster gets the one that its kernel states.
pub(crate) fn with_stated_cluster(kernel: Op<'_>, launch: Launch) -> Launch {
    match stated_sizes(kernel, "nvvm.cluster_dim") {
        Some(cluster) if launch.cluster == [1; 3] => launch.with_cluster(cluster),
        _ => launch,
    }
}
