//! The ops of `chlo` that are not plainly elementwise.

use mliri_ir::stablehlo::shapes;
use mliri_kit::select::select;
use mliri_kit::shape::{check_same_shape, sizes_of};
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};

use super::boundary::{
    all_known, axis, define, define_arithmetic, element, flag, result_sizes, scalar,
};
use super::{conversion, elementwise};
use crate::tensors::{Element, Rule, moving};

/// Each `chlo.broadcast_…` is the op of this name, once its operands have one shape.
const BROADCASTING: &str = "add and atan2 compare complex divide maximum minimum multiply next_after \
    or polygamma power remainder shift_left shift_right_arithmetic shift_right_logical subtract xor \
    zeta";

pub(super) fn register(ops: &mut Ops) {
    for mnemonic in BROADCASTING.split(' ') {
        let prepare =
            move |op: OpView<'_>| Ok((Broadcast::prepare(op)?, elementwise::rule(*op, mnemonic)?));
        let run = |(broadcast, rule): &(Broadcast, Rule), cx: &mut OpContext<'_>, operands| {
            let operands = broadcast.apply(cx, operands)?;
            elementwise::apply(rule, cx, operands)
        };
        define_arithmetic(ops, &format!("chlo.broadcast_{mnemonic}"), prepare, run);
    }
    define_arithmetic(
        ops,
        "chlo.broadcast_select",
        Broadcast::prepare,
        |broadcast, cx, operands| {
            let operands = broadcast.apply(cx, operands)?;
            Flow::result(select(&operands[0], &operands[1], &operands[2])?)
        },
    );
    define_arithmetic(
        ops,
        "chlo.constant_like",
        constant_of,
        |(value, from), cx, operands| {
            let value = conversion::convert(
                cx,
                &scalar(value.clone()),
                *from,
                element(cx.result_type(0))?,
            )?;
            Flow::result(moving::broadcast_trailing(
                &value,
                &sizes_of(operands[0].tensor()?.shape()),
            )?)
        },
    );
    define(ops, "chlo.scan", Scan::prepare, Scan::run);
}

/// For each operand, the dimensions of the result that its own become.
struct Broadcast(Vec<Vec<usize>>);

impl Broadcast {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        shapes::implicit_axes(*op).map(Self).map_err(Stop::invalid)
    }

    fn apply(&self, cx: &OpContext<'_>, operands: Values) -> Result<Values> {
        let sizes = result_sizes(cx, &operands)?;
        let pairs = operands.iter().zip(&self.0);
        pairs
            .map(|(operand, axes)| Ok(moving::broadcast(operand.tensor()?, axes, &sizes)?.into()))
            .collect()
    }
}

fn constant_of(op: OpView<'_>) -> Result<(Value, Element)> {
    let value = op.required("value")?;
    let unknown = || Stop::unsupported(format!("the constant {value}"));
    let (number, ty) = value.as_number().zip(value.ty()).ok_or_else(unknown)?;
    Ok((number.clone().into(), element(ty)?))
}

/// Runs the body on each slice across one dimension in turn, with values carried between the runs.
struct Scan {
    axis: usize,
    is_reverse: bool,
    input_count: usize,
}

/// A scan that is under way.
#[derive(Clone)]
struct Scanning {
    inputs: Values,
    length: i64,
    done: i64,
    /// For each output, its slices so far.
    outputs: Vec<Vec<Value>>,
}

impl Scan {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            axis: axis(op, "dimension"),
            is_reverse: flag(op, "is_reverse"),
            input_count: op.variadic("inputs")?.len(),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>, mut inputs: Values) -> Step {
        let carried: Values = inputs.drain(self.input_count..).collect();
        let length = match (inputs.first(), cx.op().attr("scan_dim_size")) {
            (Some(input), _) => input.tensor()?.shape()[self.axis] as i64,
            (None, Some(size)) => size.as_i64().unwrap_or(0),
            (None, None) => return Err(Stop::unsupported("a scan with no input and no length")),
        };
        let outputs = vec![Vec::new(); cx.op().results().len() - carried.len()];
        self.step(
            cx,
            Scanning {
                inputs,
                length,
                done: 0,
                outputs,
            },
            carried,
        )
    }

    fn step(&self, cx: &mut OpContext<'_>, mut scanning: Scanning, carried: Values) -> Step {
        if scanning.done >= scanning.length {
            return self.finish(cx, scanning.outputs, carried);
        }
        let index = if self.is_reverse {
            scanning.length - 1 - scanning.done
        } else {
            scanning.done
        };
        let mut arguments = Values::new();
        for input in &scanning.inputs {
            let slice = moving::slice_along(input.tensor()?, self.axis, index, 1)?;
            let mut sizes = sizes_of(slice.shape());
            sizes.remove(self.axis);
            arguments.push(moving::reshape(slice.into(), &sizes)?);
        }
        arguments.extend(carried);
        cx.then(move |cx, mut returned| {
            let plan = cx.plan::<Self>()?;
            let count = scanning.outputs.len();
            for (slices, slice) in scanning.outputs.iter_mut().zip(returned.drain(..count)) {
                if let Some(first) = slices.first() {
                    let mut shape = first.tensor()?.shape().to_vec();
                    shape.remove(plan.axis);
                    check_same_shape(slice.tensor()?.shape(), &shape)?;
                }
                let mut sizes = sizes_of(slice.tensor()?.shape());
                sizes.insert(plan.axis, 1);
                slices.push(moving::reshape(slice, &sizes)?);
            }
            scanning.done += 1;
            plan.step(cx, scanning, returned)
        });
        Flow::enter(cx.op().region(0), arguments)
    }

    fn finish(&self, cx: &OpContext<'_>, outputs: Vec<Vec<Value>>, carried: Values) -> Step {
        let mut results = Values::new();
        for (mut slices, result) in outputs.into_iter().zip(cx.op().results()) {
            if self.is_reverse {
                slices.reverse();
            }
            let joined = if slices.is_empty() {
                let mut extents = result.ty().ranked_shape().unwrap_or_default().to_vec();
                extents[self.axis] = Some(0);
                moving::empty(&all_known(&extents)?)?
            } else {
                moving::concatenate(&slices, self.axis)?
            };
            results.push(joined.into());
        }
        results.extend(carried);
        Ok(Flow::Next(results))
    }
}
