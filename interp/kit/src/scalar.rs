//! Scalar ops: those whose result is one [`Operation`] of their operands, lane by lane.

use mliri_machine::instruction::Operation;
use mliri_machine::plan::OpView;
use mliri_machine::registry::{OpDef, Ops};
use mliri_machine::stop::{Result, require};
use mliri_machine::value::{Lane, Tensor, Value, with_lane_type};
use mliri_machine::{Flow, OpContext, Step, meter};
use mliri_semantics::Chooser;
use smallvec::SmallVec;

use crate::lanewise::{self, lane_width};

/// How many lanes of a tensor are computed at a time.
const COLUMN: usize = 128;

/// Defines an op by the operation that `declare` gives: a `Primitive` or a `Custom`. The op then
/// runs on any type, and is fast in loops, in kernels, on tensors and in the bodies of `linalg`.
pub fn define<'o, O: Into<Operation>>(
    ops: &'o mut Ops,
    name: &str,
    declare: impl Fn(OpView<'_>) -> Result<O> + Copy + Send + Sync + 'static,
) -> &'o mut OpDef {
    ops.define(name, move |op| Scalar::new(op, declare(op)?), Scalar::run)
        .computes(move |op| declare(op).map(O::into))
}

/// The plan of a scalar op.
pub struct Scalar {
    operation: Operation,
    result_width: u32,
}

impl Scalar {
    pub fn new(op: OpView<'_>, operation: impl Into<Operation>) -> Result<Self> {
        Ok(Self {
            operation: operation.into(),
            result_width: lane_width(op.result_type()?)?,
        })
    }

    /// The op's general function.
    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        match self.operation.arity() {
            1 => self.run_on::<1>(cx),
            2 => self.run_on::<2>(cx),
            _ => self.run_on::<3>(cx),
        }
    }

    fn run_on<const N: usize>(&self, cx: &mut OpContext<'_>) -> Step {
        let operands = lanewise::operands::<N>(cx)?;
        let operands = operands.each_ref();
        if matches!(operands[0], Value::Tensor(_))
            && let Some(result) = plain_case(cx, &self.operation, |plain| {
                map_packed(&self.operation, &operands, self.result_width, plain)
            })
        {
            return Flow::result(result);
        }
        Flow::result(lanewise::map_numbers(operands, |lanes| {
            self.operation.apply(&lanes, &mut cx.env)
        })?)
    }
}

/// Tries `shortcut`, with the chooser that [`Operation::evaluate`] may have in this run. If it
/// declines, the choices that it made are forgotten, because the general rule will make them again.
pub fn plain_case<T>(
    cx: &mut OpContext<'_>,
    operation: &Operation,
    shortcut: impl FnOnce(Option<&mut Chooser>) -> Option<T>,
) -> Option<T> {
    if !operation.records_its_choices() {
        return shortcut(cx.takes_plain_choices().then_some(&mut cx.env.chooser));
    }
    let mut chooser = cx.env.chooser.clone();
    let result = shortcut(Some(&mut chooser))?;
    cx.env.chooser = chooser;
    Some(result)
}

/// The operation of each lane of tensors that have one shape and hold defined numbers of at most
/// 64 bits. It declines any other operands, and if the operation declines any lane.
pub fn map_packed(
    operation: &Operation,
    operands: &[&Value],
    result_width: u32,
    plain: Option<&mut Chooser>,
) -> Option<Tensor> {
    require((1..=64).contains(&result_width))?;
    let shape = operands[0].tensor().ok()?.shape();
    let mut spread = SmallVec::<[_; 3]>::new();
    for operand in operands {
        let Value::Tensor(tensor) = operand else {
            return None;
        };
        require(tensor.shape() == shape)?;
        let tensor = tensor.spread_out().ok()?;
        require(tensor.packed_width()? > 0)?;
        spread.push(tensor);
    }
    let inputs: SmallVec<[&Tensor; 3]> = spread.iter().map(AsRef::as_ref).collect();
    let mut result = Tensor::zeros(shape, result_width).ok()?;

    if let Some(run) = operation
        .as_primitive()
        .and_then(|primitive| primitive.narrow_loop())
        && let [lhs, rhs] = inputs[..]
        && let (Some(lhs), Some(rhs)) = (lhs.packed(), rhs.packed())
    {
        run([lhs, rhs], result.packed_mut()?)?;
    } else {
        map_by_columns(operation, &inputs, &mut result, plain)?;
    }
    Some(result)
}

/// Widens a few lanes at a time to 64 bits, so that one loop serves lanes of every width.
fn map_by_columns(
    operation: &Operation,
    inputs: &[&Tensor],
    result: &mut Tensor,
    mut plain: Option<&mut Chooser>,
) -> Option<()> {
    let result_width = result.packed_width()?;
    let mut operands = [[0; COLUMN]; 3];
    let mut results = [0; COLUMN];
    for first in (0..result.len()).step_by(COLUMN) {
        let count = COLUMN.min(result.len() - first);
        for (column, input) in operands.iter_mut().zip(inputs) {
            with_lane_type!(input.packed_width()?, L => {
                copy_lanes(&input.packed::<L>()?[first..], &mut column[..count]);
            });
        }
        let columns = operands.each_ref().map(|column| &column[..]);
        let results = &mut results[..count];
        operation.evaluate_columns(columns, results, plain.as_deref_mut())?;
        with_lane_type!(result_width, L => {
            copy_lanes(results, &mut result.packed_mut::<L>()?[first..]);
        });
        meter::check().ok()?;
    }
    Some(())
}

/// Copies as many lanes as the shorter side has.
fn copy_lanes<From: Lane, To: Lane>(source: &[From], target: &mut [To]) {
    for (target, &source) in target.iter_mut().zip(source) {
        *target = To::truncate(source.into());
    }
}
