//! What the ops that use a tensor or memref parameter say of its dynamic extents.

use mliri_ir::{Attr, Dim, Op, Value};

use super::plan::ValuePlan;
use crate::refinement::symbols::descendants;

/// Adds the hints for the parameter at `position`. An unranked one gets the rank of its first cast.
pub(super) fn add(plan: &mut ValuePlan, function: Option<Op<'_>>, position: usize) {
    let entry = function.and_then(|function| function.regions().next()?.entry());
    let parameter = entry.and_then(|entry| entry.arguments().nth(position));
    let Some((function, parameter)) = function.zip(parameter) else {
        return;
    };
    if plan.dynamic_rank() == 0 || *parameter.ty() != plan.ty {
        return;
    }
    let users = descendants(function).filter(|op| op.operands().any(|value| value == parameter));
    for user in users {
        let Some(hints) = from_cast(user).or_else(|| from_indexing_maps(user, parameter)) else {
            continue;
        };
        if plan.ty.ranked_shape().is_none() && plan.hints.is_empty() {
            plan.extents = Some(vec![None; hints.len()]);
        }
        plan.hints.resize(plan.hints.len().max(hints.len()), None);
        for (known, hint) in plan.hints.iter_mut().zip(hints) {
            *known = known.or(hint);
        }
    }
}

fn from_cast(op: Op<'_>) -> Option<Vec<Dim>> {
    let result = op
        .results()
        .next()
        .filter(|_| op.name().ends_with(".cast"))?;
    Some(result.ty().ranked_shape()?.to_vec())
}

/// A loop of a structured op has one length, so an operand that knows it tells the others.
fn from_indexing_maps(op: Op<'_>, parameter: Value<'_>) -> Option<Vec<Dim>> {
    let maps = op.attr("indexing_maps")?.as_array()?;
    let indexed = || {
        op.operands()
            .zip(maps.iter().filter_map(Attr::as_affine_map))
    };
    let length_of = |dimension: usize| {
        indexed().find_map(|(operand, map)| {
            let mut axes = map.results.iter().zip(operand.ty().ranked_shape()?);
            axes.find_map(|(index, extent)| extent.filter(|_| index.as_dim() == Some(dimension)))
        })
    };
    let (_, map) = indexed().find(|&(operand, _)| operand == parameter)?;
    Some(
        map.results
            .iter()
            .map(|index| length_of(index.as_dim()?))
            .collect(),
    )
}
