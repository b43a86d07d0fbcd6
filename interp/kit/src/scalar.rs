//! Scalar ops: those whose result is one [`Operation`] of their operands, lane by lane.

use mliri_machine::instruction::{ColumnLoop, Operation};
use mliri_machine::plan::OpView;
use mliri_machine::registry::{OpDef, Ops};
use mliri_machine::stop::{Result, require};
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext, Step, meter};
use mliri_semantics::Chooser;

use crate::lanewise::{self, lane_width};
use crate::packed::Packed;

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
    narrow_loop: Option<ColumnLoop<u32>>,
}

impl Scalar {
    pub fn new(op: OpView<'_>, operation: impl Into<Operation>) -> Result<Self> {
        Ok(Self::with_width(operation, lane_width(op.result_type()?)?))
    }

    /// For an operation that is one step of an op, and whose result has this width.
    pub fn with_width(operation: impl Into<Operation>, result_width: u32) -> Self {
        let operation = operation.into();
        let narrow = operation
            .as_primitive()
            .filter(|primitive| primitive.widths() == Some((32, 32)));
        Self {
            operation,
            result_width,
            narrow_loop: narrow.and_then(ColumnLoop::of),
        }
    }

    pub fn operation(&self) -> &Operation {
        &self.operation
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
        Flow::result(self.apply(cx, operands.each_ref())?)
    }

    /// The operation of each lane of these values, which need not be the running op's operands.
    #[inline]
    pub fn apply<const N: usize>(
        &self,
        cx: &mut OpContext<'_>,
        operands: [&Value; N],
    ) -> Result<Value> {
        if let Some(result) = self.shortcut(cx, &operands) {
            return Ok(result.into());
        }
        lanewise::map_numbers(operands, |lanes| self.operation.apply(&lanes, &mut cx.env))
    }

    /// The result for tensors of defined numbers, where no lane needs the general rule.
    #[inline]
    fn shortcut(&self, cx: &mut OpContext<'_>, operands: &[&Value]) -> Option<Tensor> {
        require(matches!(operands[0], Value::Tensor(_)) && meter::allows_shortcuts())?;
        plain_case(cx, &self.operation, |plain| match &self.narrow_loop {
            Some(narrow_loop) => {
                Packed::with(operands, |packed| packed.map_narrow(narrow_loop, plain))
            }
            None => map_packed(&self.operation, operands, self.result_width, plain),
        })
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
    mut plain: Option<&mut Chooser>,
) -> Option<Tensor> {
    Packed::with(operands, |packed| {
        packed.map_columns(result_width, &mut |columns, results| {
            operation.evaluate_columns(columns, results, plain.as_deref_mut())
        })
    })
}
