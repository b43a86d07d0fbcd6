//! Multiplying by a fixed-point number, `multiplier / 2^shift`.

use mliri_kit::scalar;
use mliri_kit::shape::sizes_of;
use mliri_machine::OpContext;
use mliri_machine::instruction::Custom;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Tensor, Value};
use mliri_semantics::{Cause, Choice, Chooser, Number};

use super::elementwise::fitting;
use super::operands::{Parameter, flag, is_case, result_numeric};
use super::plan::{Plan, define, error_if, require};
use crate::numeric::{Integer, Numeric, map_bits};
use crate::tensors::moving::broadcast_trailing;

const I32: Integer = Integer::signed(32);

pub(super) fn register(ops: &mut Ops) {
    define(ops, "rescale", |op| {
        let rescale = Rescale::prepare(op)?;
        Plan::new(move |cx| rescale.run(cx))
    });
    scalar::define(ops, "tosa.apply_scale", apply_scale);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rounding {
    /// To the nearest integer, with ties upward.
    Single,
    /// As if rounded once after a shift by 31, and again after the rest.
    Double,
    /// Anything that a product of `f32` could give.
    Inexact,
}

impl Rounding {
    fn of(op: OpView<'_>) -> Self {
        if is_case(op, "rounding_mode", "DOUBLE_ROUND") || flag(op, "double_round") {
            Self::Double
        } else if is_case(op, "rounding_mode", "INEXACT_ROUND") {
            Self::Inexact
        } else {
            Self::Single
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Scale {
    pub multiplier: i128,
    pub shift: i128,
}

impl Scale {
    /// The specification's `reciprocal_scale`, for a positive count.
    pub fn reciprocal(count: i64) -> Self {
        let bits = (count as u64).next_power_of_two().ilog2();
        Self {
            multiplier: (((1 << 30) + 1) << bits) / i128::from(count),
            shift: (30 + bits).into(),
        }
    }

    fn check(self) -> Result<Self> {
        let Self { multiplier, shift } = self;
        require!(
            multiplier >= 0,
            "the multiplier must not be negative, and is {multiplier}"
        );
        require!(
            (2..=62).contains(&shift),
            "the shift of a scale must be from 2 to 62, and is {shift}"
        );
        Ok(self)
    }

    /// The shift is from 0 to 63.
    fn times(self, value: i128, rounding: Rounding) -> i128 {
        let mut half = 1 << self.shift >> 1;
        if rounding == Rounding::Double && self.shift > 31 {
            half += if value >= 0 { 1 << 30 } else { -(1 << 30) };
        }
        value.wrapping_mul(self.multiplier).wrapping_add(half) >> self.shift
    }

    /// The specification's `apply_scale_32`.
    pub fn apply_32(self, value: i128, rounding: Rounding) -> Result<i128> {
        let shift = self.check()?.shift;
        require!(
            Integer::signed(shift as u32).holds(value),
            "a value that is scaled with a shift of {shift} must fit in {shift} bits, and is {value}"
        );
        Ok(self.times(value, rounding))
    }

    /// The specification's `apply_scale_16`.
    fn apply_16(self, value: i128) -> Result<i128> {
        let scaled = self.check()?.times(value, Rounding::Single);
        fitting(scaled, I32, "the scaled value")
    }
}

struct Rescale {
    input: Operand,
    from: Integer,
    to: Integer,
    multiplier: Parameter,
    shift: Parameter,
    input_zero: Parameter,
    output_zero: Parameter,
    has_wide_multiplier: bool,
    is_per_channel: bool,
    rounding: Rounding,
}

impl Rescale {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let input = op.named("input")?;
        // Before there were these attributes, the types said which integers are unsigned.
        let signed_as = |integer: Integer, attribute| match op.attr(attribute) {
            Some(_) => Integer {
                is_signed: !flag(op, attribute),
                ..integer
            },
            None => integer,
        };
        let [multiplier, shift, input_zero, output_zero] =
            Parameter::group(op, ["multiplier", "shift", "input_zp", "output_zp"])?;
        Ok(Self {
            input,
            from: signed_as(Numeric::of(op.type_of(input))?.integer()?, "input_unsigned"),
            to: signed_as(result_numeric(op)?.integer()?, "output_unsigned"),
            multiplier,
            shift,
            input_zero,
            output_zero,
            has_wide_multiplier: flag(op, "scale32"),
            is_per_channel: flag(op, "per_channel"),
            rounding: Rounding::of(op),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Result<Value> {
        error_if!(
            self.has_wide_multiplier && self.from.width > 32,
            "{} cannot be scaled by a 32-bit multiplier",
            self.from
        );
        error_if!(
            !self.has_wide_multiplier && self.rounding == Rounding::Double,
            "a 16-bit multiplier cannot round twice"
        );
        let input = cx.read(self.input)?;
        let input_zero = zero_point(cx, &self.input_zero, self.from)?;
        let output_zero = zero_point(cx, &self.output_zero, self.to)?;
        let multipliers = self.of_each_element(cx, &self.multiplier, &input)?;
        let shifts = self.of_each_element(cx, &self.shift, &input)?;
        let operands = [&input, &multipliers, &shifts];
        map_bits(cx, operands, self.to.width, |bits, chooser| {
            let [value, multiplier, shift] = bits;
            let value = self.from.read(value) - input_zero;
            let scale = Scale {
                multiplier: I32.read(multiplier),
                shift: I32.read(shift),
            };
            let scaled = if self.has_wide_multiplier {
                scale.apply_32(value, self.rounding)?
            } else {
                scale.apply_16(value)?
            };
            let mut result = fitting(scaled + output_zero, I32, "the sum with the zero point")?;
            if self.rounding == Rounding::Inexact {
                result = self.inexact(value, scale, output_zero, result, chooser);
            }
            Ok(self.to.saturate(result))
        })
    }

    /// A tensor of `i32` in the shape of the input, from one number or from one for each channel.
    fn of_each_element(
        &self,
        cx: &OpContext<'_>,
        parameter: &Parameter,
        input: &Value,
    ) -> Result<Value> {
        let sizes = sizes_of(input.tensor()?.shape());
        let shape = match sizes.last() {
            Some(&channels) if self.is_per_channel => vec![channels as usize],
            _ => Vec::new(),
        };
        error_if!(
            self.is_per_channel && shape.is_empty(),
            "a tensor of rank 0 has no channels"
        );
        let values = parameter.counted(cx, shape.iter().product())?;
        let channels = Tensor::from_fn(&shape, |channel| Ok(Value::int(32, values[channel])))?;
        broadcast_trailing(&channels.into(), &sizes)
    }

    /// Any integer that the bound of `INEXACT_ROUND` admits. The plain choice is `nearest`.
    fn inexact(
        &self,
        value: i128,
        scale: Scale,
        zero_point: i128,
        nearest: i128,
        chooser: &mut Chooser,
    ) -> i128 {
        let scaled = libm::scalbn((value * scale.multiplier) as f64, -scale.shift as i32);
        let exact = scaled + zero_point as f64;
        let error = 0.5 + (3.0 * scaled.abs() + exact.abs()) * f64::from(f32::EPSILON / 2.0);
        let clip = |value: i128| value.clamp(self.to.min(), self.to.max());
        let least = clip((exact - error).ceil() as i128);
        let count = (clip((exact + error).floor() as i128) - least + 1).max(1);
        let step = chooser.choose(Choice::FixedPointRounding, count as u64);
        least + (clip(nearest) - least + i128::from(step)) % count
    }
}

/// TOSA 1.0 allows any zero point for 8 bits, and the middle of the range for unsigned 16 bits.
fn zero_point(cx: &OpContext<'_>, parameter: &Parameter, integer: Integer) -> Result<i128> {
    let value = parameter.element_of(cx, integer)?;
    let is_middle = integer.width == 16 && !integer.is_signed && value == 1 << 15;
    error_if!(
        parameter.is_operand() && !(value == 0 || integer.width == 8 || is_middle),
        "{integer} cannot have the zero point {value}"
    );
    Ok(value)
}

/// MLIR's own op for the arithmetic of a scale. It also stands for the shift of `tosa.mul`, which
/// takes any multiplier, so it has none of the rules of `apply_scale_32`.
fn apply_scale(op: OpView<'_>) -> Result<Custom> {
    let rounding = Rounding::of(op);
    let output = result_numeric(op)?.integer()?;
    for operand in op.operands() {
        Numeric::of(operand.ty())?;
    }
    Custom::new(*op, move |operands: [&Number; 3], env| {
        let [Some(value), Some(multiplier), Some(shift)] = operands.map(Number::to_i64) else {
            return Ok(Number::indeterminate(output.width, &operands));
        };
        if !(0..=63).contains(&shift) {
            return Ok(Number::poison(output.width, env.poison(Cause::ShiftTooFar)));
        }
        let scale = Scale {
            multiplier: multiplier.into(),
            shift: shift.into(),
        };
        let scaled = scale.times(value.into(), rounding);
        Ok(Number::from_u64(output.width, output.wrap(scaled)))
    })
}
