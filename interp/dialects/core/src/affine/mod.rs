//! The `affine` dialect.

mod control;
mod decode;
mod indices;
mod memory;
mod parallel;
pub(crate) mod trace;

use mliri_ir::AffineMap;
use mliri_kit::maps;
use mliri_kit::shape::Indices;
use mliri_machine::OpContext;
use mliri_machine::plan::{OpView, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};

use crate::narrow_index;

/// The ops that compute indices, or evaluate a map or a set.
const COMPUTING: [&str; 11] = [
    "affine.apply",
    "affine.min",
    "affine.max",
    "affine.for",
    "affine.if",
    "affine.parallel",
    "affine.load",
    "affine.store",
    "affine.vector_load",
    "affine.vector_store",
    "affine.linearize_index",
];

pub fn register(ops: &mut Ops) {
    control::register(ops);
    indices::register(ops);
    memory::register(ops);
    parallel::register(ops);
    decode::register(ops);
    trace::register(ops);
    narrow_index::leave_to_general_functions(ops, &COMPUTING);
    ops.keep_no_operands_except(&[]);
}

/// An affine map, and the operands that are its dimensions and then its symbols.
struct AppliedMap {
    map: AffineMap,
    inputs: Operands,
    /// The bits of `index`, beyond which an expression overflows.
    width: u32,
}

impl AppliedMap {
    /// The map in this attribute, on the operands that the row names `inputs`.
    fn prepare(op: OpView<'_>, attribute: &str, inputs: &str) -> Result<Self> {
        Self::take(op, attribute, &mut op.variadic(inputs)?)
    }

    /// For an op that lists the inputs of several maps in a row. This takes as many as the map
    /// needs from the front of `operands`.
    fn take(op: OpView<'_>, attribute: &str, operands: &mut Operands) -> Result<Self> {
        let Some(map) = op.required(attribute)?.as_affine_map() else {
            return Err(Stop::invalid(format!(
                "`{attribute}` must be an affine map"
            )));
        };
        let (inputs, rest) = operands.split_at(map.dims as usize + map.symbols as usize);
        *operands = rest;
        Ok(Self {
            map: map.clone(),
            inputs,
            width: narrow_index::width_at(op),
        })
    }

    /// Undefined behaviour if a result has no value.
    fn results(&self, cx: &OpContext<'_>) -> Result<Indices> {
        let inputs = maps::inputs(cx, self.inputs)?;
        Ok(maps::apply_at_width(&self.map, &inputs, self.width)?)
    }
}

/// The range of a loop: from the greatest of its lower bounds to the least of its upper ones.
fn tightest(lower: &[i64], upper: &[i64]) -> Result<std::ops::Range<i64>> {
    match (lower.iter().max(), upper.iter().min()) {
        (Some(&lower), Some(&upper)) => Ok(lower..upper),
        _ => Err(Stop::invalid("the loop lacks a bound")),
    }
}
