//! From a rule for one element to the plan of an op whose operands are broadcast to one shape.

use mliri_kit::shape::{show_shape, sizes_of};
use mliri_machine::OpContext;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_semantics::Chooser;

use super::operands::{common_numeric, result_numeric};
use super::plan::{Plan, illegal, require};
use crate::numeric::{Float, Integer, Numeric, map_bits};
use crate::tensors::moving::{broadcast_sizes, broadcast_trailing};

/// The operands, with each dimension of size 1 repeated to match the others.
///
/// TOSA 1.0 wants equal ranks. Before it MLIR took a lower rank to lack the first dimensions.
pub(super) fn read_broadcast<const N: usize>(
    cx: &OpContext<'_>,
    operands: [Operand; N],
) -> Result<[Value; N]> {
    let mut values = operands.map(|_| Value::bool(false));
    let mut sizes = sizes_of(&[]);
    for (value, operand) in values.iter_mut().zip(operands) {
        *value = cx.read(operand)?;
        let own = sizes_of(value.tensor()?.shape());
        sizes = broadcast_sizes(&sizes, &own).ok_or_else(|| {
            let [sizes, own] = [&sizes, &own].map(|sizes| show_shape(sizes));
            illegal(format_args!(
                "the shapes {sizes} and {own} do not broadcast"
            ))
        })?;
    }
    for value in &mut values {
        *value = broadcast_trailing(value, &sizes)?;
    }
    Ok(values)
}

/// An op whose first `N` operands have one element type.
#[derive(Clone, Copy)]
pub(super) struct Elementwise<const N: usize> {
    operands: [Operand; N],
    pub input: Numeric,
    pub output: Numeric,
}

impl<const N: usize> Elementwise<N> {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let operands = op.all_operands().first()?;
        Ok(Self {
            operands,
            input: common_numeric(op, &operands)?,
            output: result_numeric(op)?,
        })
    }

    /// For an op whose result has the elements of its operands.
    pub fn prepare_uniform(op: OpView<'_>) -> Result<Self> {
        let elementwise = Self::prepare(op)?;
        if elementwise.input != elementwise.output {
            let message = "the op needs one element type for its operands and its result";
            return Err(Stop::invalid(message));
        }
        Ok(elementwise)
    }

    pub fn map(
        self,
        cx: &mut OpContext<'_>,
        rule: impl Fn([u64; N], &mut Chooser) -> Result<u64>,
    ) -> Result<Value> {
        let operands = read_broadcast(cx, self.operands)?;
        map_bits(cx, operands.each_ref(), self.output.width(), rule)
    }

    /// `rule` gives the bits of a result from those of the operands.
    pub fn of_bits(
        self,
        rule: impl Fn([u64; N], &mut Chooser) -> Result<u64> + Send + Sync + 'static,
    ) -> Result<Plan> {
        Plan::new(move |cx| self.map(cx, &rule))
    }

    /// `rule` gives a number, whose low bits are the result.
    pub fn of_integers(
        self,
        rule: impl Fn([i128; N], Integer) -> Result<i128> + Send + Sync + 'static,
    ) -> Result<Plan> {
        let input = self.input.integer()?;
        let output = self.output.integer()?;
        self.of_bits(move |bits, _| {
            let values = bits.map(|bits| input.read(bits));
            Ok(output.wrap(rule(values, input)?))
        })
    }

    /// `rule` gives the bits of a result from the values of the operands.
    pub fn of_floats(
        self,
        rule: impl Fn([f64; N], Float, &mut Chooser) -> Result<u64> + Send + Sync + 'static,
    ) -> Result<Plan> {
        let input = self.input.float()?;
        self.of_bits(move |bits, chooser| {
            let values = bits.map(|bits| input.read(bits, chooser));
            rule(values, input, chooser)
        })
    }

    /// `rule` gives a number, which is rounded to the nearest.
    pub fn of_reals(self, rule: impl Fn([f64; N]) -> f64 + Send + Sync + 'static) -> Result<Plan> {
        self.of_floats(move |values, float, chooser| Ok(float.write(rule(values), chooser)))
    }
}

/// The result of a checked operation, which the report calls `what`.
#[inline]
pub(super) fn fitting(value: i128, integer: Integer, what: &str) -> Result<i128> {
    require!(
        integer.holds(value),
        "{what} must fit in {integer}, and is {value}"
    );
    Ok(value)
}
