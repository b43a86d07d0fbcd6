//! `mov`, `cvt` and `cvta`.

use mliri_semantics::float::{self, Format, Rounding, UnaryOp};
use mliri_semantics::{Env, Number, Signedness};
use smallvec::smallvec;

use super::instruction::{Action, Scalar, computing, giving, on_numbers};
use crate::hardware::convert::{Conversion, flushed, rounding, slot_width};
use crate::hardware::functions::{saturated, to_integer};
use crate::hardware::modifiers::Modifiers;

pub(super) fn action(name: &str, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let to = modifiers.scalar()?;
    if name == "cvt" {
        let from = modifiers.scalar()?;
        return convert(from, to, modifiers);
    }
    // Every state space lies in the generic one at the same addresses.
    if name == "cvta" {
        modifiers.ignore(&["to"]);
        modifiers.ignore_spaces();
    }
    copy(to.width() * modifiers.vector() as u32)
}

/// `mov d, a`. If `d` is a vector, its parts share out the bits.
fn copy(width: u32) -> Option<Action> {
    giving(move |cx, operands| {
        let part_count = operands.get(0)?.parts().len() as u32;
        if part_count == 1 {
            return Ok(smallvec![operands.value(cx, 1, width)?]);
        }
        let whole = operands.number(cx, 1, width)?;
        let part_width = width / part_count;
        let parts = (0..part_count).map(|part| whole.extract(part * part_width, part_width).into());
        Ok(parts.collect())
    })
}

fn signedness(ty: Scalar) -> Signedness {
    if ty.is_signed() {
        Signedness::Signed
    } else {
        Signedness::Unsigned
    }
}

/// The modifiers that every `cvt` may have.
#[derive(Clone, Copy)]
struct Treatment {
    /// `.rn` and its kin, to a float.
    rounding: Rounding,
    /// `.rni` and its kin, to a whole number.
    to_whole: Option<Rounding>,
    /// `.ftz`: a subnormal `f32` counts as zero, going in and coming out.
    flushes: bool,
    /// `.sat`: an integer is clamped to its type, and a float to `[0, 1]`.
    saturates: bool,
}

impl Treatment {
    fn flush(self, format: Format, value: Number) -> Number {
        if self.flushes && format == Format::F32 {
            flushed(format, value)
        } else {
            value
        }
    }

    fn finish(self, format: Format, result: Number) -> Number {
        let result = self.flush(format, result);
        if self.saturates {
            saturated(format, result)
        } else {
            result
        }
    }
}

fn convert(from: Scalar, to: Scalar, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    if to.width().max(from.width()) > 64 || matches!(from, Scalar::Float(Format::TF32, _)) {
        return None;
    }
    let treatment = Treatment {
        rounding: modifiers.take(rounding).unwrap_or_default(),
        to_whole: modifiers.take(|part| rounding(part.strip_suffix('i')?)),
        flushes: modifiers.has("ftz"),
        saturates: modifiers.has("sat"),
    };
    match (from, to) {
        (Scalar::Float(source, given), Scalar::Float(target, count)) if given <= count => {
            let between = BetweenFloats {
                source,
                target,
                treatment,
                conversion: Conversion {
                    rounding: treatment.rounding,
                    is_finite: modifiers.has("satfinite"),
                    is_rectified: modifiers.has("relu"),
                },
            };
            between.action(given, count)
        }
        (Scalar::Float(source, 1), Scalar::Signed(width) | Scalar::Unsigned(width)) => {
            let rounding = treatment.to_whole?;
            on_numbers([from.width()], move |[value], _| {
                let value = treatment.flush(source, value);
                to.extended(to_integer(source, signedness(to), width, rounding, &value))
            })
        }
        (Scalar::Float(..), _) => None,
        (_, Scalar::Float(target, 1)) => on_numbers([from.width()], move |[value], env| {
            let result = float::from_int(target, signedness(from), treatment.rounding, &value, env);
            treatment.finish(target, result)
        }),
        (_, Scalar::Float(..)) => None,
        _ => on_numbers([from.width()], move |[value], _| {
            to.extended(between_integers(from, to, treatment.saturates, &value))
        }),
    }
}

fn between_integers(from: Scalar, to: Scalar, saturates: bool, number: &Number) -> Number {
    let Some(value) = from.value(number) else {
        // Undefined bits keep their places, unless the result depends on the value.
        let extends_sign = from.is_signed() && to.width() > from.width();
        if saturates || extends_sign {
            return Number::indeterminate(to.width(), &[number]);
        }
        return number.extract(0, to.width());
    };
    let value = if saturates { to.clamp(value) } else { value };
    Number::from_i64(to.width(), value as i64)
}

#[derive(Clone, Copy)]
struct BetweenFloats {
    source: Format,
    target: Format,
    treatment: Treatment,
    conversion: Conversion,
}

impl BetweenFloats {
    fn apply(self, value: Number, env: &mut Env) -> Number {
        let mut value = self.treatment.flush(self.source, value);
        if let Some(rounding) = self.treatment.to_whole {
            value = float::unary(UnaryOp::Rint, self.source, rounding, &value, env);
        }
        let result = self.conversion.apply(self.source, self.target, &value, env);
        self.treatment.finish(self.target, result)
    }

    /// Each source has `given` floats, and the result has `count`. Of two sources, the first goes
    /// in the high half.
    fn action(self, given: u32, count: u32) -> Option<Action> {
        let slot = slot_width(self.source);
        computing(move |cx, operands| {
            let mut packed = Number::zero(0);
            for index in 0..count {
                let value = if given == count {
                    let source = operands.number(cx, 1, given * slot)?;
                    source.extract(index * slot, slot)
                } else {
                    operands.number(cx, (count - index) as usize, slot)?
                };
                packed = packed.concat(&self.apply(value, &mut cx.env));
            }
            Ok(packed)
        })
    }
}
