//! Which elements of its operands an op used for a part of its result.
//!
//! An elementwise op, a structured op and a contraction say so in the IR. Any other op is *probed*:
//! it runs again with poison for one operand, of another origin in each element, and the poison in
//! the result names the elements that reached it. So no dialect has to describe its ops twice.
//!
//! The answer is a box, so it errs towards too many elements.

use mliri_ir::stablehlo::Contraction;
use mliri_ir::{AffineExpr, Op, ValueId};
use mliri_machine::value::{Indeterminate, Pointer, Tensor, Value, lane_count};
use mliri_machine::{Event, Machine};
use mliri_semantics::{Cause, Number, Poison};

use crate::timeline::History;
use crate::timeline::part::{Part, element_of, shape_of};

/// An op with a larger operand is not probed.
const MAX_PROBED_LANES: usize = 1 << 22;
/// The same for these ops, whose work grows much faster than their operands.
const PRODUCTS: [&str; 5] = ["convolution", "conv2d", "conv3d", "matmul", "dot"];
const MAX_PROBED_FACTOR_LANES: usize = 1 << 15;
const MAX_PROBE_STEPS: u64 = 1 << 21;
/// A box that still grows after so many probes gets the whole of each dimension in which it does.
const EXACT_PROBES: usize = 3;

/// What an operand gave to a part of a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Use {
    /// All of it, as far as is known.
    Whole,
    Part(Part),
    /// It only said where the data lies, as an index does.
    Address,
    Nothing,
}

/// One for each operand of the op that began in `event`, about `part` of its result `result`.
pub(super) fn uses_of<'p>(
    history: &mut History<'p>,
    event: &Event,
    result: ValueId,
    part: &Part,
) -> Vec<Use> {
    let program = history.program();
    let op = program.module().op(event.op);
    let operands = &event.operands;
    if program.operation(op).is_some() && operands.iter().all(|it| !matches!(it, Value::Fields(_)))
    {
        return operands.iter().map(|it| lanewise(it, part)).collect();
    }
    structured(op, operands, result, part)
        .or_else(|| contracted(op, operands, part))
        .or_else(|| probed(history, event, result, part))
        .unwrap_or_else(|| vec![Use::Whole; operands.len()])
}

fn lanewise(operand: &Value, part: &Part) -> Use {
    let holds_part = |shape: &[usize]| {
        let mut axes = part.0.iter().zip(shape);
        shape.len() == part.0.len() && axes.all(|(range, &size)| range.end <= size)
    };
    match shape_of(operand) {
        Some(shape) if holds_part(&shape) => Use::Part(part.clone()),
        _ => Use::Whole,
    }
}

/// By the indexing maps of a `linalg` op on tensors.
fn structured(op: Op<'_>, operands: &[Value], result: ValueId, part: &Part) -> Option<Vec<Use>> {
    let maps = op.indexing_maps()?;
    let body = op.regions().next()?.entry()?;
    let number = op.result_ids().iter().position(|&id| id == result)?;
    let output = maps.get(maps.len().checked_sub(op.results().len())? + number)?;
    // A loop that is no index of the result runs through all its values for each element.
    let range_of = |index: &AffineExpr| {
        let axis = output.results.iter().position(|other| other == index)?;
        index.as_dim().and(part.0.get(axis).cloned())
    };
    let inner = op.descendants();
    let is_read = |argument| inner.iter().any(|op| op.operand_ids().contains(argument));
    let mut uses = Vec::new();
    for ((operand, map), argument) in operands.iter().zip(&maps).zip(body.argument_ids()) {
        uses.push(match operand {
            _ if !is_read(argument) => Use::Nothing,
            Value::Tensor(tensor) => {
                let axes = map.results.iter().zip(tensor.shape());
                let ranges = axes.map(|(index, &size)| range_of(index).unwrap_or(0..size));
                Use::Part(Part(ranges.collect()))
            }
            _ => Use::Whole,
        });
    }
    (uses.len() == operands.len()).then_some(uses)
}

/// By the dimensions that a product of StableHLO keeps.
fn contracted(op: Op<'_>, operands: &[Value], part: &Part) -> Option<Vec<Use>> {
    if !matches!(op.name(), "stablehlo.dot_general" | "stablehlo.dot") {
        return None;
    }
    let kept = Contraction::read(op).ok()?.kept;
    let use_of = |(side, operand): (usize, &Value)| {
        let mut used = Part::whole(&shape_of(operand)?);
        for (axes, range) in kept.iter().zip(&part.0) {
            if let Some(axis) = *axes.get(side)? {
                used.0[axis] = range.clone();
            }
        }
        Some(Use::Part(used))
    };
    operands.iter().enumerate().map(use_of).collect()
}

/// `None` if the op is too large.
fn probed(
    history: &mut History<'_>,
    event: &Event,
    result: ValueId,
    part: &Part,
) -> Option<Vec<Use>> {
    let op = history.program().module().op(event.op);
    let is_product = PRODUCTS.iter().any(|stem| op.name().contains(stem));
    let most_lanes = if is_product {
        MAX_PROBED_FACTOR_LANES
    } else {
        MAX_PROBED_LANES
    };
    let mut shapes = event.operands.iter().filter_map(shape_of);
    if shapes.any(|shape| lane_count(&shape) > most_lanes) || part.count() > most_lanes {
        return None;
    }
    let probe = Probe {
        start: history.machine_at(event.time),
        event,
        result,
        part,
        first_origin: op.module().op_count() as u32,
    };
    let operands = op.operand_ids().iter().zip(&event.operands);
    let uses = operands.map(|(&id, content)| probe.use_of(id, content));
    Some(uses.map(|found| found.unwrap_or(Use::Whole)).collect())
}

struct Probe<'a, 'p> {
    /// It is about to run the op.
    start: Machine<'p>,
    event: &'a Event,
    result: ValueId,
    part: &'a Part,
    /// The origin of the poison in an operand's first element. It is that of no op.
    first_origin: u32,
}

/// How a probe ended.
enum Ending {
    Gave(Value),
    /// The poison made the op undefined.
    Stopped,
}

impl Probe<'_, '_> {
    /// An element of the result names only one of the elements that reached it. So those that are
    /// known get their values back, until no poison comes through. `None` if a probe failed.
    fn use_of(&self, operand: ValueId, content: &Value) -> Option<Use> {
        let shape = shape_of(content);
        let mut known: Option<Part> = None;
        for round in 1.. {
            let marked = self.marked(content, known.as_ref())?;
            let Ending::Gave(result) = self.run(operand, marked)? else {
                return Some(Use::Address);
            };
            let positions = self.origins_in(&result);
            if positions.is_empty() {
                break;
            }
            let Some(shape) = &shape else {
                return Some(Use::Whole);
            };
            let reached = positions.iter().map(|&position| Part::at(shape, position));
            let mut grown = reached
                .chain(known.clone())
                .reduce(|all, next| all.joined_with(&next))?;
            if let Some(known) = known.filter(|_| round > EXACT_PROBES) {
                for ((range, old), &size) in grown.0.iter_mut().zip(&known.0).zip(shape) {
                    if range != old {
                        *range = 0..size;
                    }
                }
            }
            known = Some(grown);
        }
        Some(known.map_or(Use::Nothing, Use::Part))
    }

    /// `content` with poison in every element outside `spared`.
    fn marked(&self, content: &Value, spared: Option<&Part>) -> Option<Value> {
        let mark = |position: usize| {
            let poison = Poison {
                cause: Cause::Argument,
                op: self.first_origin + position as u32,
            };
            poisoned(&element_of(content, position), poison)
        };
        let Some(shape) = shape_of(content) else {
            return mark(0);
        };
        let mut elements: Vec<_> = (0..lane_count(&shape)).map(mark).collect::<Option<_>>()?;
        for position in spared.into_iter().flat_map(|part| part.positions(&shape)) {
            elements[position] = element_of(content, position);
        }
        like(content, elements)
    }

    fn run(&self, operand: ValueId, content: Value) -> Option<Ending> {
        let mut machine = self.start.clone();
        machine.set_value_in_frame(operand, content).ok()?;
        while machine.steps() < self.event.time + MAX_PROBE_STEPS {
            let Some(step) = machine.step_observed() else {
                return Some(Ending::Stopped);
            };
            let mut defined = step.defined.into_iter();
            let activation = self.event.activation;
            if let Some(result) =
                defined.find(|it| it.value == self.result && it.activation == activation)
            {
                return Some(Ending::Gave(result.content));
            }
        }
        None
    }

    /// The positions in the operand that the poison in the part of the result names.
    fn origins_in(&self, result: &Value) -> Vec<usize> {
        let shape = shape_of(result).unwrap_or_default();
        let origin = |position| match element_of(result, position).first_indeterminate()? {
            Indeterminate::Poison(poison) => poison.op.checked_sub(self.first_origin),
            Indeterminate::Undef => None,
        };
        let origins = self.part.positions(&shape).filter_map(origin);
        // The poison of an argument has the greatest origin of all.
        let positions = origins.map(|origin| origin as usize);
        positions.filter(|&it| it < MAX_PROBED_LANES).collect()
    }
}

/// A value of the same type that is poison throughout. `None` if the type has no poison.
fn poisoned(value: &Value, poison: Poison) -> Option<Value> {
    match value {
        Value::Number(number) => Some(Number::poison(number.width(), poison).into()),
        Value::Pointer(_) => Some(Pointer::poison(poison).into()),
        _ => {
            let positions = 0..lane_count(&shape_of(value)?);
            let elements = positions.map(|it| poisoned(&element_of(value, it), poison));
            like(value, elements.collect::<Option<_>>()?)
        }
    }
}

/// A value of the same kind and shape as `model`, with other elements.
fn like(model: &Value, elements: Vec<Value>) -> Option<Value> {
    let Value::Tensor(model) = model else {
        return Some(Value::from_fields(elements));
    };
    let tensor = Tensor::from_fn(model.shape(), |position| Ok(elements[position].clone()));
    Some(tensor.ok()?.into())
}
