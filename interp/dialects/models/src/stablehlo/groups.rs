//! How a collective op splits the grid into groups of processes.

use mliri_ir::{Attr, AttrKind, Op, stablehlo};
use mliri_machine::stop::{Result, Stop, Ub};

/// A mesh with more devices than this is refused.
const MAX_DEVICES: i64 = 1 << 16;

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

pub(super) fn channel(op: Op<'_>) -> i64 {
    let handle = op
        .attr("channel_handle")
        .and_then(|channel| channel.get("handle"));
    handle.and_then(Attr::as_i64).unwrap_or(0)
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

/// The lists of ids in an op's `replica_groups`. With none, all ids are one group.
pub(super) fn replica_groups(op: Op<'_>) -> Result<Vec<Vec<i64>>> {
    let mut groups = match op.attr("replica_groups") {
        Some(axes) if axes.as_dialect().is_some() => along_mesh_axes(op, axes)
            .ok_or_else(|| Stop::unsupported(format!("the replica groups {axes}")))?,
        _ => stablehlo::matrix(op, "replica_groups").map_err(Stop::invalid)?,
    };
    // A short group is filled up with -1.
    groups
        .iter_mut()
        .for_each(|group| group.retain(|&id| id != -1));
    require_unique(groups.concat())?;
    Ok(groups)
}

/// Each row has the id of a source and that of its target.
pub(super) fn source_target_pairs(op: Op<'_>) -> Result<Vec<Vec<i64>>> {
    let pairs = stablehlo::matrix(op, "source_target_pairs").map_err(Stop::invalid)?;
    if pairs.iter().any(|pair| pair.len() != 2) {
        return Err(Stop::invalid("`source_target_pairs` needs two columns"));
    }
    for end in 0..2 {
        require_unique(pairs.iter().map(|pair| pair[end]).collect())?;
    }
    Ok(pairs)
}

fn require_unique(mut ids: Vec<i64>) -> Result<()> {
    ids.sort_unstable();
    match ids.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(Stop::invalid(format!(
            "the op names the id {} twice",
            pair[0]
        ))),
        None => Ok(()),
    }
}

/// The devices of a group differ only along the given axes of a mesh, or parts of those axes.
fn along_mesh_axes(op: Op<'_>, groups: &Attr) -> Option<Vec<Vec<i64>>> {
    let mut mesh = groups.get("mesh")?;
    if let Some(path) = mesh.as_symbol() {
        mesh = op.resolve(path)?.attr("stablehlo.mesh")?;
    }
    // For each axis by name: its size, and how far apart its neighbours are among the devices.
    let mut axes = Vec::new();
    let mut device_count: i64 = 1;
    for axis in mesh.get("axes")?.as_array()?.iter().rev() {
        let size = axis.get("size")?.as_i64().filter(|&size| size > 0)?;
        axes.push((axis.get("name")?, size, device_count));
        device_count = device_count
            .checked_mul(size)
            .filter(|&count| count <= MAX_DEVICES)?;
    }
    let mut offsets = vec![0];
    for reference in groups.get("axes")?.as_array()? {
        let name = reference.get("name").unwrap_or(reference);
        let &(_, whole, stride) = axes.iter().find(|(known, ..)| *known == name)?;
        let [before, size] = reference
            .get("sub_axis_info")
            .map_or(Some([1, whole]), sub_axis)?;
        let stride = stride * whole.checked_div(before.checked_mul(size)?)?;
        let along = |offset: i64| (0..size).map(move |index| offset + index * stride);
        (stride > 0 && offsets.len() as i64 * size <= device_count).then_some(())?;
        offsets = offsets.into_iter().flat_map(along).collect();
    }
    let mut devices: Vec<_> = device_ids(mesh, device_count)?
        .into_iter()
        .map(Some)
        .collect();
    let mut found = Vec::new();
    for first in 0..devices.len() {
        if devices[first].is_some() {
            let take = |&offset: &i64| devices.get_mut(first + offset as usize)?.take();
            found.push(offsets.iter().map(take).collect::<Option<_>>()?);
        }
    }
    Some(found)
}

/// `(2)4`: a part of size 4, after parts whose sizes multiply to 2.
fn sub_axis(info: &Attr) -> Option<[i64; 2]> {
    let AttrKind::Raw(text) = info.kind() else {
        return None;
    };
    let (before, size) = text.strip_prefix('(')?.split_once(')')?;
    let [before, size] = [before, size].map(|number| number.trim().parse().ok().filter(|&n| n > 0));
    Some([before?, size?])
}

fn device_ids(mesh: &Attr, count: i64) -> Option<Vec<i64>> {
    match mesh.get("device_ids").map(Attr::kind) {
        None => Some((0..count).collect()),
        Some(AttrKind::Dense(dense)) => {
            stablehlo::integers_of(dense).filter(|ids| ids.len() as i64 == count)
        }
        Some(_) => None,
    }
}
