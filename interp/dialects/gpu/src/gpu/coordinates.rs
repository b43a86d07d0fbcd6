//! Where a thread is, and the sizes of its launch.

use mliri_ir::{Attr, Op};
use mliri_kit::grid::define_coordinate;
use mliri_machine::registry::Ops;
use mliri_machine::threads::Coordinate;

const ALONG_AN_AXIS: [(&str, Coordinate); 9] = [
    ("gpu.thread_id", Coordinate::Thread),
    ("gpu.block_dim", Coordinate::BlockSize),
    ("gpu.block_id", Coordinate::Block),
    ("gpu.grid_dim", Coordinate::GridSize),
    ("gpu.global_id", Coordinate::ThreadInGrid),
    ("gpu.cluster_id", Coordinate::Cluster),
    ("gpu.cluster_dim", Coordinate::ClusterCount),
    ("gpu.cluster_block_id", Coordinate::BlockInCluster),
    ("gpu.cluster_dim_blocks", Coordinate::ClusterSize),
];

const LINEAR: [(&str, Coordinate); 4] = [
    ("gpu.lane_id", Coordinate::Lane),
    ("gpu.subgroup_id", Coordinate::Warp),
    ("gpu.subgroup_size", Coordinate::WarpSize),
    ("gpu.num_subgroups", Coordinate::WarpCount),
];

pub(super) fn register(ops: &mut Ops) {
    for (name, coordinate) in ALONG_AN_AXIS {
        define_coordinate(ops, name, coordinate, dimension);
    }
    for (name, coordinate) in LINEAR {
        define_coordinate(ops, name, coordinate, |_| Some(0));
    }
}

fn dimension(op: Op<'_>) -> Option<usize> {
    let keyword = op
        .attr("dimension")
        .into_iter()
        .flat_map(Attr::keywords)
        .last()?;
    ["x", "y", "z"].iter().position(|&axis| axis == keyword)
}
