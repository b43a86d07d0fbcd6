//! Inputs on which a `linalg` op says nothing, although the machine runs it.
//!
//! Overlapping buffers may make its iterations depend on each other, and it fixes no order for
//! them. And the shapes of its operands must agree even if it has no iterations.

use std::collections::BTreeMap;

use mliri_interp::{Machine, MemRef, Stop, Ub, Value};
use mliri_ir::Op;

use super::execution::Subject;
use super::input::{Input, Quirk};
use super::symbols::descendants;

const MAX_STEPS: u64 = 1 << 18;

fn is_structured(op: Op<'_>) -> bool {
    op.name().starts_with("linalg.") && op.operands().len() > 1
}

/// Whether each iteration uses the same element of every operand.
fn is_elementwise(op: Op<'_>) -> bool {
    let maps = op.attr("indexing_maps").and_then(|maps| maps.as_array());
    let is_identity = |map: &mliri_ir::Attr| map.as_affine_map().is_some_and(|it| it.is_identity());
    match maps {
        Some(maps) => maps.iter().all(is_identity),
        None => matches!(
            op.name(),
            "linalg.map" | "linalg.copy" | "linalg.add" | "linalg.mul"
        ),
    }
}

fn has_dependence(op: Op<'_>, operands: &[Value]) -> bool {
    let memrefs: Vec<&MemRef> = operands.iter().filter_map(|it| it.memref().ok()).collect();
    let outputs = op.operands_named("outputs").map_or(1, |range| range.len());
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
    let maps = op.attr("indexing_maps").and_then(|maps| maps.as_array());
    let mut lengths = BTreeMap::new();
    let mut indexed = operands.iter().zip(maps.unwrap_or_default());
    indexed.any(|(operand, map)| {
        let indices = map
            .as_affine_map()
            .into_iter()
            .flat_map(|map| map.results.iter());
        let loops = indices.zip(extents(operand));
        let mut loops = loops.filter_map(|(index, extent)| Some((index.as_dim()?, extent)));
        loops.any(|(axis, extent)| *lengths.entry(axis).or_insert(extent) != extent)
    })
}

fn extents(operand: &Value) -> Vec<i64> {
    match (operand.memref(), operand.tensor()) {
        (Ok(memref), _) => memref.sizes.to_vec(),
        (_, Ok(tensor)) => tensor.shape().iter().map(|&it| it as i64).collect(),
        _ => Vec::new(),
    }
}

/// Gives the reason why the input says nothing, if it does not. It errs toward giving one.
pub(super) fn find(before: &Subject<'_>, input: &Input) -> Option<Stop> {
    let mut quirks = input.quirks.iter();
    let overlaps = quirks.any(|it| matches!(it, Quirk::Overlap { .. }));
    let has_empty = input.values().any(|it| extents(it).contains(&0));
    let mut ops = before.program.functions().flat_map(descendants);
    let first = (overlaps || has_empty).then(|| ops.find(|&op| is_structured(op)))??;
    let dependence = |op: Op<'_>| {
        let message = format!("the iterations of `{}` depend on each other", op.name());
        Stop::ub(Ub::Overlap, message).at(op.id())
    };
    let program = before.stepping()?;
    let mut machine = Machine::new(program, before.options);
    before.start(&mut machine, input).ok()?;
    machine.settle();
    while let Some(call) = machine.current_call().filter(|_| !machine.is_over()) {
        let op = program.module().op(call.op);
        if machine.steps() > MAX_STEPS {
            return overlaps.then(|| dependence(first));
        }
        if is_structured(op) {
            let ids = op.operand_ids().iter();
            let operands: Vec<_> = ids.filter_map(|&id| machine.value_in(call, id)).collect();
            if overlaps && has_dependence(op, &operands) {
                return Some(dependence(op));
            }
            if operands.len() == op.operands().len() && has_disagreeing_shapes(op, &operands) {
                let message = format!("the shapes of the operands of `{}` disagree", op.name());
                return Some(Stop::ub(Ub::Precondition, message).at(op.id()));
            }
        }
        machine.step();
        machine.take_output();
    }
    None
}
