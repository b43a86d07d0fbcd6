//! Which dimensions the products of tensors pair, keep and sum.

use super::Checked;
use super::attributes::{axes, parameter_list, with_parameters};
use super::shapes::{Extents, agree};
use crate::module::Op;
use crate::schema::ensure;
use crate::uniqued::{Attr, Dim};

const DOT_KEYS: [&str; 4] = [
    "lhs_batching_dimensions",
    "rhs_batching_dimensions",
    "lhs_contracting_dimensions",
    "rhs_contracting_dimensions",
];

/// The loops of a product, each with the dimension that it follows in the left and in the right
/// operand. It follows at least one.
#[derive(Clone, Debug, Default)]
pub struct Contraction {
    /// One for each dimension of the result.
    pub kept: Vec<[Option<usize>; 2]>,
    pub summed: Vec<[Option<usize>; 2]>,
}

fn ranks(op: Op<'_>) -> [usize; 2] {
    let rank = |operand: usize| op.operands().nth(operand)?.ty().ranked_shape();
    [0, 1].map(|operand| rank(operand).map_or(0, <[_]>::len))
}

impl Contraction {
    /// Of a `dot_general`, a `dot`, an `einsum` or a `unary_einsum`, which has no right operand.
    pub fn read(op: Op<'_>) -> Checked<Self> {
        match op.name() {
            "stablehlo.dot_general" => {
                let numbers = with_parameters(op, "dot_dimension_numbers", &DOT_KEYS)?;
                Self::of_numbers(numbers, ranks(op))
            }
            "stablehlo.dot" => {
                let [lhs, rhs] = ranks(op);
                ensure!(
                    (1..=2).contains(&lhs) && (1..=2).contains(&rhs),
                    "needs vectors or matrices"
                );
                Ok(Self::pairing([vec![lhs - 1], vec![0]], 0, [lhs, rhs]))
            }
            _ => {
                let config = op.attr("einsum_config").and_then(Attr::as_str);
                Self::of_einsum(config.unwrap_or_default(), ranks(op))
            }
        }
    }

    fn of_numbers(numbers: &Attr, ranks: [usize; 2]) -> Checked<Self> {
        let lists = DOT_KEYS.map(|key| parameter_list(numbers, key));
        let [lhs_batching, rhs_batching, lhs_contracting, rhs_contracting] = lists;
        let batching = [lhs_batching?, rhs_batching?];
        let contracting = [lhs_contracting?, rhs_contracting?];
        ensure!(
            batching[0].len() == batching[1].len() && contracting[0].len() == contracting[1].len(),
            "needs as many batching and contracting dimensions on the left as on the right"
        );
        let [lhs, rhs] = [0, 1].map(|side| {
            let paired = [&batching[side][..], &contracting[side][..]].concat();
            axes("its dimension numbers", &paired, ranks[side])
        });
        Ok(Self::pairing([lhs?, rhs?], batching[0].len(), ranks))
    }

    /// The first `batches` of the paired dimensions are kept and the others summed. The result then
    /// has the unpaired ones of the left operand, and those of the right.
    fn pairing([lhs, rhs]: [Vec<usize>; 2], batches: usize, ranks: [usize; 2]) -> Self {
        let pairs = lhs.iter().zip(&rhs);
        let mut kept: Vec<_> = pairs.map(|(&lhs, &rhs)| [Some(lhs), Some(rhs)]).collect();
        let summed = kept.split_off(batches);
        let rows = (0..ranks[0]).filter(|axis| !lhs.contains(axis));
        kept.extend(rows.map(|axis| [Some(axis), None]));
        let columns = (0..ranks[1]).filter(|axis| !rhs.contains(axis));
        kept.extend(columns.map(|axis| [None, Some(axis)]));
        Self { kept, summed }
    }

    /// `ab,bc->ac`, in which no letter comes twice for one tensor.
    fn of_einsum(config: &str, ranks: [usize; 2]) -> Checked<Self> {
        let config: String = config.split_whitespace().collect();
        let (inputs, output) = config.split_once("->").unwrap_or((&config, "?"));
        let (lhs, rhs) = inputs.split_once(',').unwrap_or((inputs, ""));
        let is_plain = |letters: &str| {
            let is_first_use = |(place, letter)| letters.find(letter) == Some(place);
            letters.chars().all(|letter| letter.is_ascii_alphabetic())
                && letters.char_indices().all(is_first_use)
        };
        ensure!(
            [lhs, rhs, output].into_iter().all(is_plain)
                && [lhs.len(), rhs.len()] == ranks
                && output.chars().all(|letter| inputs.contains(letter)),
            "needs one letter for each dimension of its operands and result, not \"{config}\""
        );
        let follows = |letter: char| [lhs.find(letter), rhs.find(letter)];
        let only_right = rhs.chars().filter(|&letter| !lhs.contains(letter));
        let letters = lhs.chars().chain(only_right);
        let summed = letters.filter(|&letter| !output.contains(letter));
        Ok(Self {
            kept: output.chars().map(follows).collect(),
            summed: summed.map(follows).collect(),
        })
    }

    pub(super) fn result_shape(&self, lhs: &[Dim], rhs: &[Dim]) -> Checked<Extents> {
        let extent = |&[left, right]: &[Option<usize>; 2]| {
            let left = left.and_then(|axis| lhs[axis]);
            agree("paired dimensions", left, right.and_then(|axis| rhs[axis]))
        };
        for summed in &self.summed {
            extent(summed)?;
        }
        self.kept.iter().map(extent).collect()
    }
}

/// A `chlo.ragged_dot`: one dimension of the left operand is split in groups of given sizes.
#[derive(Clone, Debug)]
pub struct Ragged {
    /// The product for one group, without the right operand's dimension of groups.
    pub contraction: Contraction,
    /// The dimension of the left operand that is split.
    pub axis: usize,
    pub role: RaggedRole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RaggedRole {
    /// Each group of rows meets its own slice across this dimension of the right operand.
    Rows { group_axis: usize },
    /// Each group of terms has a sum of its own, along a new first dimension of the result.
    Terms,
    /// The groups make no difference.
    Batch,
}

impl Ragged {
    pub fn read(op: Op<'_>) -> Checked<Self> {
        let ragged_keys = ["lhs_ragged_dimensions", "rhs_group_dimensions"];
        let keys = [&DOT_KEYS[..], &ragged_keys].concat();
        let numbers = with_parameters(op, "ragged_dot_dimension_numbers", &keys)?;
        let ranks = ranks(op);
        let mut contraction = Contraction::of_numbers(numbers, ranks)?;
        let [ragged, groups] = [0, 1].map(|side| {
            let key = ragged_keys[side];
            axes(key, &parameter_list(numbers, key)?, ranks[side])
        });
        let [axis] = ragged?[..] else {
            return Err("needs one ragged dimension".into());
        };
        let is_row = contraction.kept.contains(&[Some(axis), None]);
        let is_term = |&[lhs, _]: &[Option<usize>; 2]| lhs == Some(axis);
        let role = match groups?[..] {
            [group_axis] if is_row && contraction.kept.contains(&[None, Some(group_axis)]) => {
                let follows_groups = [None, Some(group_axis)];
                contraction.kept.retain(|&kept| kept != follows_groups);
                RaggedRole::Rows { group_axis }
            }
            [] if contraction.summed.iter().any(is_term) => RaggedRole::Terms,
            [] if !is_row => RaggedRole::Batch,
            _ => return Err("needs one group dimension just if its rows are ragged".into()),
        };
        Ok(Self {
            contraction,
            axis,
            role,
        })
    }

    pub(super) fn result_shape(&self, lhs: &[Dim], rhs: &[Dim], sizes: &[Dim]) -> Checked<Extents> {
        let &groups = sizes.last().ok_or("needs a list of group sizes")?;
        let mut result = self.contraction.result_shape(lhs, rhs)?;
        match self.role {
            RaggedRole::Rows { group_axis } => drop(agree("groups", groups, rhs[group_axis])?),
            RaggedRole::Terms => result.insert(0, groups),
            RaggedRole::Batch => {}
        }
        Ok(result)
    }
}
