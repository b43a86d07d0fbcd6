//! The indexing maps of the structured ops, however each op states them.

use super::named::Named;
use crate::dialects::checks::{integers, items};
use crate::dialects::shaped::rank;
use crate::module::Op;
use crate::schema::ensure;
use crate::uniqued::{AffineExpr, AffineMap, AffineOperator, Attr, Type};

impl Op<'_> {
    /// For a structured op of the `linalg` dialect, the map from its loops to the indices of each
    /// operand.
    pub fn indexing_maps(self) -> Option<Vec<AffineMap>> {
        of_op(self).ok()
    }
}

/// The type in which a body sees an operand. Anything but a tensor or memref counts as a scalar, a
/// vector too.
pub(super) fn element(ty: &Type) -> &Type {
    ty.ranked_shape().and(ty.element()).unwrap_or(ty)
}

fn of_loops(loops: usize, kept: impl IntoIterator<Item = usize>) -> AffineMap {
    let results = kept
        .into_iter()
        .map(|position| AffineExpr::Dim(position as u32))
        .collect();
    AffineMap {
        dims: loops as u32,
        symbols: 0,
        results,
    }
}

/// Whether the positions are distinct, and each is below `rank`.
pub(super) fn are_dimensions(positions: &[i64], rank: usize) -> bool {
    let mut is_seen = vec![false; rank];
    for &position in positions {
        match is_seen.get_mut(position as usize) {
            Some(is_seen @ false) => *is_seen = true,
            _ => return false,
        }
    }
    true
}

/// The map of each operand, or what is wrong with the attributes that give them.
pub(super) fn of_op(op: Op<'_>) -> Result<Vec<AffineMap>, String> {
    let ranks: Vec<_> = op.operands().map(|operand| rank(operand.ty())).collect();
    let (Some(&input_rank), Some(&output_rank)) = (ranks.first(), ranks.last()) else {
        return Err("needs an operand".into());
    };
    Ok(match op.name() {
        "linalg.generic" => stated(op),
        "linalg.map" => vec![identity(output_rank); ranks.len()],
        "linalg.broadcast" => vec![without_dimensions(op, output_rank)?, identity(output_rank)],
        "linalg.reduce" => {
            let pairs = ranks.len() / 2;
            let inputs = vec![identity(input_rank); pairs];
            let outputs = vec![without_dimensions(op, input_rank)?; pairs];
            [inputs, outputs].concat()
        }
        "linalg.transpose" => {
            let permutation = integers(op, "permutation");
            let fits = permutation.len() == output_rank && are_dimensions(permutation, output_rank);
            ensure!(fits, "needs a permutation of its {output_rank} dimensions");
            let mut inverse: Vec<_> = (0..output_rank).collect();
            inverse.sort_by_key(|&position| permutation[position]);
            vec![of_loops(output_rank, inverse), identity(output_rank)]
        }
        name => match Named::find(name).ok_or("is not a structured op")? {
            named if named.has_own_maps() => stated(op),
            named => of_nest(named.nest, &ranks, &windows(op, named)?),
        },
    })
}

fn identity(loops: usize) -> AffineMap {
    of_loops(loops, 0..loops)
}

fn stated(op: Op<'_>) -> Vec<AffineMap> {
    let maps = items(op, "indexing_maps").iter();
    maps.filter_map(Attr::as_affine_map).cloned().collect()
}

/// The map that drops the loops which the attribute `dimensions` lists.
fn without_dimensions(op: Op<'_>, loops: usize) -> Result<AffineMap, String> {
    let dropped = integers(op, "dimensions");
    ensure!(
        are_dimensions(dropped, loops),
        "needs distinct 'dimensions' below {loops}"
    );
    let kept = (0..loops).filter(|&position| !dropped.contains(&(position as i64)));
    Ok(of_loops(loops, kept))
}

/// One spatial dimension of a convolution or a pooling.
pub(super) struct Window {
    stride: i64,
    dilation: i64,
}

fn windows(op: Op<'_>, named: &Named) -> Result<Vec<Window>, String> {
    let (loops, _) = named.nest.split_once(':').unwrap_or_default();
    let count = loops.matches(char::is_uppercase).count();
    let steps = |name| match op.attr(name) {
        Some(attr) if named.has_window_steps() => attr
            .as_integer_list(64, count)
            .ok_or_else(|| format!("needs '{name}' to be {count} numbers of type i64")),
        _ => Ok(vec![1; count]),
    };
    let pairs = steps("strides")?.into_iter().zip(steps("dilations")?);
    Ok(pairs
        .map(|(stride, dilation)| Window { stride, dilation })
        .collect())
}

/// The maps that a [nest](super::named) spells, for operands of these ranks.
pub(super) fn of_nest(nest: &str, ranks: &[usize], windows: &[Window]) -> Vec<AffineMap> {
    let Some((loops, operands)) = nest.split_once(':') else {
        let loops = ranks.last().copied().unwrap_or(0);
        let elementwise = |&rank: &usize| match rank {
            0 => of_loops(loops, []),
            _ => identity(loops),
        };
        return ranks.iter().map(elementwise).collect();
    };
    let variable = |letter: char| Some(AffineExpr::Dim(loops.find(letter)? as u32));
    let mut windows = windows.iter();
    let mut maps = Vec::new();
    for (operand, letters) in operands.split(',').enumerate() {
        let mut results = Vec::new();
        for letter in letters.chars() {
            let Some(position) = variable(letter) else {
                continue;
            };
            // Only the first operand slides under the windows.
            let offset = variable(letter.to_ascii_uppercase()).filter(|_| operand == 0);
            match offset {
                Some(offset) => {
                    results.extend(windows.next().map(|window| window.index(position, offset)))
                }
                None => results.push(position),
            }
        }
        maps.push(AffineMap {
            dims: loops.len() as u32,
            symbols: 0,
            results,
        });
    }
    maps
}

impl Window {
    /// `position * stride + offset * dilation`.
    fn index(&self, position: AffineExpr, offset: AffineExpr) -> AffineExpr {
        let scaled = |variable: AffineExpr, factor| {
            let factor = AffineExpr::Constant(factor);
            Box::new(AffineExpr::Binary(
                AffineOperator::Mul,
                variable.into(),
                factor.into(),
            ))
        };
        AffineExpr::Binary(
            AffineOperator::Add,
            scaled(position, self.stride),
            scaled(offset, self.dilation),
        )
    }
}
