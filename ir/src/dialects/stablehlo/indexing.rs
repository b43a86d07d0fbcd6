//! What the dimension numbers of `gather` and `scatter` say.
//!
//! Both relate three tensors: an *operand*, *indices* that give the start of some windows in it,
//! and the *windows* side by side. Those are the result of a gather and the updates of a scatter.

use super::Checked;
use super::attributes::{axes, parameter_list, with_parameters};
use super::shapes::{Extents, agree};
use crate::dialects::checks::integer;
use crate::module::Op;
use crate::schema::ensure;
use crate::uniqued::{Attr, Dim};

const GATHER_KEYS: [&str; 6] = [
    "offset_dims",
    "collapsed_slice_dims",
    "operand_batching_dims",
    "start_indices_batching_dims",
    "start_index_map",
    "index_vector_dim",
];
const SCATTER_KEYS: [&str; 6] = [
    "update_window_dims",
    "inserted_window_dims",
    "input_batching_dims",
    "scatter_indices_batching_dims",
    "scatter_dims_to_operand_dims",
    "index_vector_dim",
];

#[derive(Clone, Debug)]
pub struct Indexing {
    /// Each dimension of the windows that runs within a window, with the operand's that it follows.
    pub within: Vec<(usize, usize)>,
    /// Each other dimension of the windows, with the dimension of the indices that it follows.
    pub across: Vec<(usize, usize)>,
    /// Each dimension of the operand that follows one of the indices, with that one.
    pub batching: Vec<(usize, usize)>,
    /// For each component of an index, the dimension of the operand in which it gives the start.
    pub index_map: Vec<usize>,
    /// The dimension of the indices along which the components lie. With none, there is just one.
    pub index_vector: Option<usize>,
}

fn rank_of(op: Op<'_>, operand: usize) -> usize {
    let shape = op.operand(operand).ty().ranked_shape();
    shape.map_or(0, <[_]>::len)
}

impl Indexing {
    pub fn of_gather(op: Op<'_>) -> Checked<Self> {
        let numbers = with_parameters(op, "dimension_numbers", &GATHER_KEYS)?;
        Self::read(numbers, GATHER_KEYS, rank_of(op, 0), rank_of(op, 1))
    }

    /// The op must have its inputs, its indices and its updates.
    pub fn of_scatter(op: Op<'_>) -> Checked<Self> {
        let numbers = with_parameters(op, "scatter_dimension_numbers", &SCATTER_KEYS)?;
        let indices = op.operands().len() / 2;
        Self::read(numbers, SCATTER_KEYS, rank_of(op, 0), rank_of(op, indices))
    }

    /// `torch_index_select` gathers whole slices across `dim`, and its indices take the place of
    /// that dimension.
    pub fn of_index_select(op: Op<'_>) -> Checked<Self> {
        let [rank, index_rank] = [0, 1].map(|operand| rank_of(op, operand));
        let from_either_end = |name, rank: usize| match integer(op, name) {
            value @ ..0 => usize::try_from(value + rank as i64).ok(),
            value => Some(value as usize),
        };
        let selected = from_either_end("dim", rank).filter(|&axis| axis < rank);
        let batches = from_either_end("batch_dims", index_rank);
        let (Some(selected), Some(batches)) = (selected, batches) else {
            return Err(format!(
                "needs 'dim' and 'batch_dims' within the rank {rank}"
            ));
        };
        ensure!(
            batches <= selected.min(index_rank),
            "needs its batch dimensions before 'dim', and in both operands"
        );
        let inserted = index_rank - batches;
        let before = (batches..selected).map(|axis| (axis, axis));
        let after = (selected + 1..rank).map(|axis| (axis + inserted - 1, axis));
        let batching: Vec<_> = (0..batches).map(|axis| (axis, axis)).collect();
        let in_place_of_dim = (selected..).zip(batches..index_rank);
        Ok(Self {
            within: before.chain(after).collect(),
            across: batching.iter().copied().chain(in_place_of_dim).collect(),
            batching,
            index_map: vec![selected],
            index_vector: None,
        })
    }

    fn read(numbers: &Attr, keys: [&str; 6], rank: usize, index_rank: usize) -> Checked<Self> {
        let [
            within,
            collapsed,
            batching,
            index_batching,
            index_map,
            vector,
        ] = keys;
        let list = |key| parameter_list(numbers, key);
        // Two lists of the operand's dimensions that must have none in common.
        let joined = |first, second| {
            let what = format!("'{first}' and '{second}'");
            axes(&what, &[list(first)?, list(second)?].concat(), rank)
        };
        let vector = numbers.get(vector).and_then(Attr::as_i64).unwrap_or(0);
        ensure!(
            (0..=index_rank as i64).contains(&vector),
            "needs an 'index_vector_dim' from 0 to {index_rank}"
        );
        let index_vector = Some(vector as usize).filter(|&axis| axis < index_rank);
        let index_axes = (0..index_rank).filter(|&axis| Some(axis) != index_vector);

        for key in [collapsed, batching] {
            ensure!(
                list(key)?.is_sorted(),
                "needs ascending dimensions as '{key}'"
            );
        }
        let absent = joined(collapsed, batching)?;
        let present = (0..rank).filter(|axis| !absent.contains(axis));
        let windows_rank = rank - absent.len() + index_axes.clone().count();
        let within_axes = axes(&format!("'{within}'"), &list(within)?, windows_rank)?;
        ensure!(
            within_axes.is_sorted() && within_axes.len() + absent.len() == rank,
            "needs {} ascending dimensions as '{within}'",
            rank - absent.len()
        );
        let across_axes = (0..windows_rank).filter(|axis| !within_axes.contains(axis));

        let mut index_map = joined(index_map, batching)?;
        let batching = index_map.split_off(index_map.len() - list(batching)?.len());
        let what = format!("'{index_batching}'");
        let index_batching = axes(&what, &list(index_batching)?, index_rank)?;
        ensure!(
            index_batching.len() == batching.len()
                && index_vector.is_none_or(|axis| !index_batching.contains(&axis)),
            "needs {} dimensions other than 'index_vector_dim' as {what}",
            batching.len()
        );
        Ok(Self {
            across: across_axes.zip(index_axes).collect(),
            within: within_axes.iter().copied().zip(present).collect(),
            batching: batching.into_iter().zip(index_batching).collect(),
            index_map,
            index_vector,
        })
    }

    /// The shape of the windows side by side, where each has these sizes in the operand.
    pub fn windows_shape(
        &self,
        operand: &[Dim],
        indices: &[Dim],
        sizes: &[Dim],
    ) -> Checked<Extents> {
        let rank = operand.len();
        ensure!(sizes.len() == rank, "needs {rank} slice sizes");
        let components = self.index_vector.map_or(Some(1), |axis| indices[axis]);
        let mapped = Some(self.index_map.len() as i64);
        agree("components of an index", components, mapped)?;
        for &(in_operand, in_indices) in &self.batching {
            agree("batches", operand[in_operand], indices[in_indices])?;
        }
        for (axis, (&size, &extent)) in sizes.iter().zip(operand).enumerate() {
            let is_kept = self.within.iter().any(|&(_, kept)| kept == axis);
            let greatest = extent.unwrap_or(i64::MAX);
            let greatest = if is_kept { greatest } else { greatest.min(1) };
            ensure!(
                size.is_none_or(|size| (0..=greatest).contains(&size)),
                "needs a window of size 0 to {greatest} in dimension {axis}"
            );
        }
        let mut windows = vec![None; self.within.len() + self.across.len()];
        for &(axis, in_operand) in &self.within {
            windows[axis] = sizes[in_operand];
        }
        for &(axis, in_indices) in &self.across {
            windows[axis] = indices[in_indices];
        }
        Ok(windows)
    }
}
