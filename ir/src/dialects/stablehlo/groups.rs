//! The ids by which collectives and transfers name their processes.

use super::Checked;
use super::attributes::{integers_of, matrix};
use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::uniqued::{Attr, AttrKind};

/// A mesh with more devices than this is refused.
const MAX_DEVICES: i64 = 1 << 16;

/// The op's `channel_id`, which is 0 if it has no channel.
pub fn channel(op: Op<'_>) -> i64 {
    let handle = op
        .attr("channel_handle")
        .and_then(|channel| channel.get("handle"));
    handle.and_then(Attr::as_i64).unwrap_or(0)
}

/// What does not depend on the size of the grid.
pub(super) fn verify(op: Op<'_>) -> Verdict {
    ensure!(
        channel(op) > 0 || !op.has_attr("use_global_device_ids"),
        "needs a positive channel for 'use_global_device_ids'"
    );
    replica_groups(op)?;
    source_target_pairs(op).map(drop)
}

/// The lists of ids in an op's `replica_groups`. With no lists, all ids are one group. It is `None`
/// for axes of a mesh that cannot be found or read.
pub fn replica_groups(op: Op<'_>) -> Checked<Option<Vec<Vec<i64>>>> {
    if let Some(axes) = op.attr("replica_groups")
        && axes.as_dialect().is_some()
    {
        return Ok(along_mesh_axes(op, axes));
    }
    let mut groups = matrix(op, "replica_groups")?;
    // A short group is filled up with -1.
    for group in &mut groups {
        group.retain(|&id| id != -1);
    }
    distinct_ids(groups.concat())?;
    Ok(Some(groups))
}

/// The id of each source, with that of its target.
pub fn source_target_pairs(op: Op<'_>) -> Checked<Vec<[i64; 2]>> {
    let rows = matrix(op, "source_target_pairs")?.into_iter();
    let pairs: Result<Vec<[i64; 2]>, _> = rows.map(Vec::try_into).collect();
    let pairs = pairs.map_err(|_| "needs two columns in 'source_target_pairs'")?;
    for end in 0..2 {
        distinct_ids(pairs.iter().map(|pair| pair[end]).collect())?;
    }
    Ok(pairs)
}

fn distinct_ids(mut ids: Vec<i64>) -> Verdict {
    ids.sort_unstable();
    ensure!(
        ids.first().is_none_or(|&id| id >= 0),
        "cannot have a negative id"
    );
    match ids.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(format!("has the id {} twice", pair[0])),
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
        Some(AttrKind::Dense(dense)) => integers_of(dense).filter(|ids| ids.len() as i64 == count),
        Some(_) => None,
    }
}
