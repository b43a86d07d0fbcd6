//! The indexing maps of the structured ops, however each op states them.

use super::named::Named;
use crate::dialects::checks::integers;
use crate::dialects::shaped::{dims, rank};
use crate::module::Op;
use crate::schema::ensure;
use crate::uniqued::{AffineExpr, AffineMap, AffineOperator, Attr, AttrKind, Type};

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
    dims(ty).and(ty.element()).unwrap_or(ty)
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
    let mut seen = vec![false; rank];
    positions.iter().all(|&position| {
        seen.get_mut(position as usize)
            .is_some_and(|seen| !std::mem::replace(seen, true))
    })
}

pub(super) fn of_op(op: Op<'_>) -> Result<Vec<AffineMap>, String> {
    let ranks: Vec<_> = op.operands().map(|operand| rank(operand.ty())).collect();
    let (first, last) = ranks.first().zip(ranks.last()).ok_or("needs an operand")?;
    let all = |loops| of_loops(loops, 0..loops);
    let all_but_dimensions = |loops| {
        let dimensions = integers(op, "dimensions");
        ensure!(
            are_dimensions(dimensions, loops),
            "needs distinct 'dimensions' below {loops}"
        );
        Ok(of_loops(
            loops,
            (0..loops).filter(|&position| !dimensions.contains(&(position as i64))),
        ))
    };
    let stated = || {
        let maps = op
            .attr("indexing_maps")
            .and_then(Attr::as_array)
            .unwrap_or_default();
        maps.iter()
            .filter_map(Attr::as_affine_map)
            .cloned()
            .collect()
    };
    Ok(match op.name() {
        "linalg.generic" => stated(),
        "linalg.map" => vec![all(*last); ranks.len()],
        "linalg.broadcast" => vec![all_but_dimensions(*last)?, all(*last)],
        "linalg.reduce" => [all(*first), all_but_dimensions(*first)?]
            .map(|map| vec![map; ranks.len() / 2])
            .concat(),
        "linalg.transpose" => {
            let permutation = integers(op, "permutation");
            let fits = permutation.len() == *last && are_dimensions(permutation, *last);
            ensure!(fits, "needs a permutation of its {last} dimensions");
            let mut inverse: Vec<_> = (0..*last).collect();
            inverse.sort_by_key(|&position| permutation[position]);
            vec![of_loops(*last, inverse), all(*last)]
        }
        name => match Named::find(name).ok_or("is not a structured op")? {
            named if named.has_own_maps() => stated(),
            named => {
                let windows = named
                    .nest
                    .split(':')
                    .next()
                    .unwrap_or_default()
                    .matches(char::is_uppercase)
                    .count();
                let steps = |name| {
                    window_steps(
                        op.attr(name).filter(|_| named.has_window_steps()),
                        name,
                        windows,
                    )
                };
                of_nest(
                    named.nest,
                    &ranks,
                    steps("strides")?.into_iter().zip(steps("dilations")?),
                )
            }
        },
    })
}

fn window_steps(attr: Option<&Attr>, name: &str, windows: usize) -> Result<Vec<i64>, String> {
    match attr.map(Attr::kind) {
        None => Ok(vec![1; windows]),
        Some(AttrKind::Dense(dense))
            if *dense.ty.lane() == Type::integer(64)
                && dense.ty.static_shape() == Some(vec![windows as u64]) =>
        {
            Ok(dense
                .bytes
                .as_chunks()
                .0
                .iter()
                .cycle()
                .take(windows)
                .map(|&step| i64::from_le_bytes(step))
                .collect())
        }
        Some(_) => Err(format!(
            "needs '{name}' to be {windows} numbers of type i64"
        )),
    }
}

/// `ranks` are those of the operands, and `windows` the stride and dilation of each window.
pub(super) fn of_nest(
    nest: &str,
    ranks: &[usize],
    mut windows: impl Iterator<Item = (i64, i64)>,
) -> Vec<AffineMap> {
    let Some((loops, operands)) = nest.split_once(':') else {
        let loops = ranks.last().copied().unwrap_or(0);
        return ranks
            .iter()
            .map(|&rank| of_loops(loops, 0..if rank == 0 { 0 } else { loops }))
            .collect();
    };
    let binary = |operator, left: AffineExpr, right: AffineExpr| {
        AffineExpr::Binary(operator, left.into(), right.into())
    };
    let scaled =
        |variable, factor| binary(AffineOperator::Mul, variable, AffineExpr::Constant(factor));
    let variable = |letter: char| {
        loops
            .find(letter)
            .map(|position| AffineExpr::Dim(position as u32))
    };
    let mut index = |operand: usize, letter: char| {
        let own = variable(letter)?;
        let Some(window) = variable(letter.to_ascii_uppercase()).filter(|_| operand == 0) else {
            return Some(own);
        };
        let (stride, dilation) = windows.next()?;
        Some(binary(
            AffineOperator::Add,
            scaled(own, stride),
            scaled(window, dilation),
        ))
    };
    let map = |(operand, letters): (usize, &str)| {
        let results = letters
            .chars()
            .filter_map(|letter| index(operand, letter))
            .collect();
        AffineMap {
            dims: loops.len() as u32,
            symbols: 0,
            results,
        }
    };
    operands.split(',').enumerate().map(map).collect()
}
