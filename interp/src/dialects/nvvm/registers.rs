//! Special registers.

use crate::concurrency::Coordinate;
use crate::dialects::common::grid::define_coordinate;
use crate::registry::Ops;

const ALONG_AN_AXIS: [(&str, Coordinate); 8] = [
    ("tid", Coordinate::Thread),
    ("ntid", Coordinate::BlockSize),
    ("ctaid", Coordinate::Block),
    ("nctaid", Coordinate::GridSize),
    ("clusterid", Coordinate::Cluster),
    ("nclusterid", Coordinate::ClusterCount),
    ("cluster.ctaid", Coordinate::BlockInCluster),
    ("cluster.nctaid", Coordinate::ClusterSize),
];

const LINEAR: [(&str, Coordinate); 5] = [
    ("laneid", Coordinate::Lane),
    ("warpid", Coordinate::Warp),
    ("warpsize", Coordinate::WarpSize),
    ("cluster.ctarank", Coordinate::Rank),
    ("cluster.nctarank", Coordinate::RankCount),
];

pub(super) fn register(ops: &mut Ops) {
    for (name, coordinate) in ALONG_AN_AXIS {
        for (axis, letter) in "xyz".chars().enumerate() {
            define_coordinate(ops, &format!("nvvm.read.ptx.sreg.{name}.{letter}"), coordinate, move |_| Some(axis));
        }
    }
    for (name, coordinate) in LINEAR {
        define_coordinate(ops, &format!("nvvm.read.ptx.sreg.{name}"), coordinate, |_| Some(0));
    }
}
