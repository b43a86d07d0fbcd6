//! Inputs on which a `linalg` op says nothing, although the machine runs it.
//!
//! Overlapping buffers may make its iterations depend on each other, and it fixes no order for
//! them. And the shapes of its operands must agree even if it has no iterations.

use std::collections::BTreeMap;

use mliri_interp::{MemRef, Reason, Stop, Ub, Value};
use mliri_ir::{AffineMap, Op};

use super::execution::{Observation, Subject};
use super::input::{Input, Quirk};
use super::symbols::descendants;
use super::watching::{Execution, Watched, extents, watch};

fn is_structured(op: Op<'_>) -> bool {
    op.name().starts_with("linalg.") && op.operands().len() > 1
}

/// Whether each iteration uses the same element of every operand.
fn is_elementwise(op: Op<'_>) -> bool {
    op.indexing_maps()
        .is_some_and(|maps| maps.iter().all(AffineMap::is_identity))
}

fn has_dependence(op: Op<'_>, operands: &[Value]) -> bool {
    let memrefs: Vec<&MemRef> = operands.iter().filter_map(|it| it.memref().ok()).collect();
    let outputs = op.operands_named("inits").map_or(1, |range| range.len());
    let first_output = memrefs.len().saturating_sub(outputs);
    (first_output..memrefs.len()).any(|output| {
        let written = memrefs[output];
        memrefs[..output].iter().any(|&other| {
            let is_shared = other.base.allocation() == written.base.allocation();
            is_shared && !(other == written && is_elementwise(op))
        })
    })
}

/// Whether two operands give one loop different lengths.
fn has_disagreeing_shapes(op: Op<'_>, operands: &[Value]) -> bool {
    let mut lengths = BTreeMap::new();
    let mut indexed = operands.iter().zip(op.indexing_maps().unwrap_or_default());
    indexed.any(|(operand, map)| {
        let loops = map.results.iter().zip(extents(operand));
        let mut loops = loops.filter_map(|(index, extent)| Some((index.as_dim()?, extent)));
        loops.any(|(axis, extent)| *lengths.entry(axis).or_insert(extent) != extent)
    })
}

/// Gives the reason why the input says nothing, if it does not. It errs toward giving one.
pub(super) fn find(before: &Subject<'_>, input: &Input, after: &Observation) -> Option<Stop> {
    let mut quirks = input.quirks.iter();
    // The function may itself make views that overlap, which parallel loops then show as a race.
    let has_race = after.stop().map(Stop::reason) == Some(Reason::Undefined(Ub::DataRace));
    let has_shared_buffer = quirks.any(|it| matches!(it, Quirk::Overlap { .. }));
    let overlaps = has_shared_buffer || has_race;
    let has_empty = input.values().any(|it| extents(it).contains(&0));
    if !overlaps && !has_empty {
        return None;
    }
    let dependence = |op: Op<'_>| {
        let message = format!("the iterations of `{}` depend on each other", op.name());
        Stop::ub(Ub::Overlap, message).at(op.id())
    };
    let look = |&Execution {
                    op, ref operands, ..
                }: &Execution<'_>| {
        if overlaps && has_dependence(op, operands) {
            return Some(dependence(op));
        }
        has_disagreeing_shapes(op, operands).then(|| {
            let message = format!("the shapes of the operands of `{}` disagree", op.name());
            Stop::ub(Ub::Precondition, message).at(op.id())
        })
    };
    match watch(before, input, is_structured, look) {
        Watched::Found(stop) => Some(stop),
        Watched::TooLong if has_shared_buffer => {
            let mut ops = before.program.functions().flat_map(descendants);
            ops.find(|&op| is_structured(op)).map(dependence)
        }
        Watched::TooLong | Watched::Nothing => None,
    }
}
