//! How a collective op splits the grid into groups of processes.

use mliri_ir::Op;
use mliri_ir::stablehlo::channel;
use mliri_machine::stop::{Result, Stop, Ub};

/// One place in a grid.
#[derive(Clone, Copy)]
pub(super) struct Process {
    /// Its flattened id, which counts the partitions of each replica in turn.
    pub id: i64,
    pub replicas: i64,
    pub partitions: i64,
}

impl Process {
    pub fn replica(self) -> i64 {
        self.id / self.partitions
    }

    pub fn partition(self) -> i64 {
        self.id % self.partitions
    }

    pub fn id_at(self, replica: i64, partition: i64) -> i64 {
        replica * self.partitions + partition
    }
}

/// What the ids in an op's groups stand for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strategy {
    /// Replicas, within each partition.
    CrossReplica,
    /// Partitions, within each replica.
    CrossPartition,
    /// Replicas, each with all its partitions.
    CrossReplicaAndPartition,
    FlattenedIds,
}

impl Strategy {
    pub fn of(op: Op<'_>) -> Self {
        let spans_partitions = ["all_gather", "all_reduce", "reduce_scatter"]
            .iter()
            .any(|name| op.name().ends_with(name));
        match channel(op) {
            _ if op.has_attr("use_global_device_ids") => Self::FlattenedIds,
            1.. if spans_partitions => Self::CrossReplicaAndPartition,
            channel => Self::of_channel(channel),
        }
    }

    pub fn of_channel(channel: i64) -> Self {
        if channel > 0 {
            Self::CrossPartition
        } else {
            Self::CrossReplica
        }
    }

    pub fn id_of(self, process: Process) -> i64 {
        match self {
            Self::CrossReplica | Self::CrossReplicaAndPartition => process.replica(),
            Self::CrossPartition => process.partition(),
            Self::FlattenedIds => process.id,
        }
    }

    /// How many ids there are in the grid of `process`.
    pub fn id_count(self, process: Process) -> i64 {
        match self {
            Self::CrossReplica | Self::CrossReplicaAndPartition => process.replicas,
            Self::CrossPartition => process.partitions,
            Self::FlattenedIds => process.replicas * process.partitions,
        }
    }

    /// The flattened ids of the processes that a group stands for, as `process` sees it.
    pub fn processes(self, process: Process, group: &[i64]) -> Result<Vec<i64>> {
        let count = self.id_count(process);
        if let Some(id) = group.iter().find(|id| !(0..count).contains(id)) {
            let message = format!("a group has the id {id}, but the grid has only {count}");
            return Err(Stop::ub(Ub::Precondition, message));
        }
        let in_partition = |partition| {
            group
                .iter()
                .map(move |&replica| process.id_at(replica, partition))
        };
        Ok(match self {
            Self::CrossReplica => in_partition(process.partition()).collect(),
            Self::CrossPartition => group
                .iter()
                .map(|&id| process.id_at(process.replica(), id))
                .collect(),
            Self::CrossReplicaAndPartition => {
                (0..process.partitions).flat_map(in_partition).collect()
            }
            Self::FlattenedIds => group.to_vec(),
        })
    }
}
