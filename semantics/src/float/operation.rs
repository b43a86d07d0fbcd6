//! What all floating-point operations share: poison, undef, fast-math flags, rounding and the
//! choice of a NaN.

use smallvec::SmallVec;

use super::encoding::{Nan, Value};
use super::{FastMath, Format, Mode, Rounding, perturb};
use crate::{Cause, Choice, Env, Number};

/// How far a result may lie from the value that was computed for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Accuracy {
    /// It is that value, correctly rounded.
    Exact,
    /// A library function: either neighbour of the value will do.
    Library,
    /// It may be off by a unit in the last place even if the value is representable.
    Loose,
}

/// One operation, from operands of one format to a result of another.
#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub from: Format,
    pub to: Format,
    pub mode: Mode,
    pub accuracy: Accuracy,
}

impl Format {
    /// The value of `number`, if it is defined.
    #[inline]
    pub(super) fn read(self, number: &Number) -> Option<Value> {
        number.to_u128().map(|bits| self.decode(bits))
    }

    /// The number of this format that `value` rounds to.
    pub(super) fn round(self, value: Value, rounding: Rounding) -> Value {
        self.encode(value, rounding)
            .map_or(Value::NAN, |bits| self.decode(bits))
    }
}

impl FastMath {
    /// The promise that `value` breaks, as an operand or as a result.
    #[inline]
    pub(super) fn broken_by(self, value: Value) -> Option<Cause> {
        match value {
            Value::Nan(_) if self.contains(Self::NNAN) => Some(Cause::Nnan),
            Value::Infinite { .. } if self.contains(Self::NINF) => Some(Cause::Ninf),
            _ => None,
        }
    }
}

/// Whether `nnan`, `ninf` and `nsz` leave this value alone. If they so leave the operands and the
/// result of a `*_word` function, that result holds under them.
#[inline(always)]
pub fn fastmath_ignores_word(format: Format, fastmath: FastMath, a: u64) -> bool {
    let is_ordinary = |a: f64| a.is_finite() && (a != 0.0 || !fastmath.contains(FastMath::NSZ));
    !fastmath.intersects(FastMath::NNAN | FastMath::NINF | FastMath::NSZ)
        || super::to_f64_word(format, a).is_some_and(is_ordinary)
}

/// Applies `nnan`, `ninf` and `nsz` to a value that is only passed on, as by `select`, a block
/// argument or a call.
pub fn apply_fastmath(format: Format, fastmath: FastMath, a: &Number, env: &mut Env) -> Number {
    let Some(value) = format.read(a) else {
        return a.clone();
    };
    if let Some(cause) = fastmath.broken_by(value) {
        return Number::poison(format.width(), env.poison(cause));
    }
    if value.is_zero() && fastmath.contains(FastMath::NSZ) {
        let opposite = Number::from_u128(format.width(), format.pack(!value.is_negative(), 0));
        if opposite != *a && env.chooser.leaves_unknown(Choice::ZeroSign) {
            return Number::from_masked(format.width(), 0u8.into(), format.sign_bit().into());
        }
        return env.chooser.either(Choice::ZeroSign, a.clone(), opposite);
    }
    a.clone()
}

/// The values of the operands, or else the result, of `width` bits, that their poison or undef
/// forces.
pub(super) fn read_operands<const N: usize>(
    format: Format,
    fastmath: FastMath,
    operands: [&Number; N],
    width: u32,
    env: &Env,
) -> Result<[Value; N], Number> {
    let values = operands.map(|operand| format.read(operand));
    let poison = operands
        .iter()
        .find_map(|operand| operand.as_poison())
        .or_else(|| {
            let cause = values
                .iter()
                .find_map(|&value| fastmath.broken_by(value?))?;
            Some(env.poison(cause))
        });
    match poison {
        Some(poison) => Err(Number::poison(width, poison)),
        None if values.iter().any(Option::is_none) => Err(Number::undef(width)),
        None => Ok(values.map(|value| value.unwrap_or(Value::NAN))),
    }
}

impl Operation {
    pub fn new(format: Format, mode: impl Into<Mode>) -> Self {
        Self {
            from: format,
            to: format,
            mode: mode.into(),
            accuracy: Accuracy::Exact,
        }
    }

    /// The operation as a function that `afn` may replace by a less accurate one.
    pub fn function(self, accuracy: Accuracy) -> Self {
        let accuracy = if self.mode.fastmath.contains(FastMath::AFN) {
            Accuracy::Loose
        } else {
            accuracy
        };
        Self { accuracy, ..self }
    }

    /// The result of a `*_word` function, where the mode lets it stand.
    #[inline]
    pub fn quick<const N: usize>(
        self,
        operands: [&Number; N],
        word: impl FnOnce([u64; N]) -> Option<u64>,
    ) -> Option<Number> {
        if self.mode.rounding != Rounding::NearestEven || self.accuracy == Accuracy::Loose {
            return None;
        }
        let plain = |format, bits: &u64| fastmath_ignores_word(format, self.mode.fastmath, *bits);
        let mut words = [0; N];
        for (word, operand) in words.iter_mut().zip(operands) {
            *word = operand
                .defined_word()
                .filter(|bits| plain(self.from, bits))?;
        }
        word(words)
            .filter(|bits| plain(self.to, bits))
            .map(|bits| Number::from_u64(self.to.width(), bits))
    }

    /// Applies `rule`, which gives the unrounded result. Which NaN it gives does not matter. If it
    /// gives `None`, nothing is known of the result.
    pub fn run<const N: usize, R: Into<Option<Value>>>(
        self,
        operands: [&Number; N],
        env: &mut Env,
        rule: impl Fn([Value; N]) -> R,
    ) -> Number {
        let values = match read_operands(
            self.from,
            self.mode.fastmath,
            operands,
            self.to.width(),
            env,
        ) {
            Ok(values) => values,
            Err(result) => return result,
        };
        let Some(mut result) = rule(values).into() else {
            return Number::undef(self.to.width());
        };
        // An operand that may be read another way is a choice only if the result shows it.
        for (index, value) in values.into_iter().enumerate() {
            let (kind, reading) = match value {
                Value::Nan(nan) if nan.is_signaling() && !self.mode.constrained => {
                    (Choice::SignalingNan, Value::Nan(nan.quieted()))
                }
                _ if value.is_zero() && self.mode.fastmath.contains(FastMath::NSZ) => {
                    (Choice::ZeroSign, value.negated())
                }
                _ => continue,
            };
            let mut reread = values;
            reread[index] = reading;
            if let Some(other) = rule(reread).into()
                && !(other.equals(result) || other.is_nan() && result.is_nan())
                && env.chooser.choose(kind, 2) == 1
            {
                result = other;
            }
        }
        if self.accuracy != Accuracy::Exact && env.chooser.perturbs() {
            result = perturb::function(self, values, result, env, |values| rule(values).into());
        }
        self.finish(result, &values, env)
    }

    /// Rounds `result`, and applies the flags to it. A NaN may take its payload from one of the
    /// `operands`.
    pub fn finish(self, result: Value, operands: &[Value], env: &mut Env) -> Number {
        let width = self.to.width();
        let fastmath = self.mode.fastmath;
        let bits = match result {
            Value::Nan(_) if fastmath.contains(FastMath::NNAN) => {
                return Number::poison(width, env.poison(Cause::Nnan));
            }
            Value::Nan(_) => self.choose_nan(operands, env),
            Value::Finite(_) if self.accuracy != Accuracy::Exact && !result.is_zero() => {
                self.approximate(result, env)
            }
            _ => self.to.encode(result, self.mode.rounding),
        };
        match bits {
            Some(bits) => apply_fastmath(self.to, fastmath, &Number::from_u128(width, bits), env),
            None => Number::poison(width, env.poison(Cause::NoNanInFormat)),
        }
    }

    /// LangRef, "Behavior of Floating-Point NaN values". The plain choice is the first NaN operand,
    /// quieted, or else the positive preferred NaN.
    fn choose_nan(self, operands: &[Value], env: &mut Env) -> Option<u128> {
        let given = operands.iter().filter_map(|value| match value {
            Value::Nan(nan) => Some(*nan),
            _ => None,
        });
        let unchanged = given.clone().filter(|_| !self.mode.constrained);
        let allowed = given
            .map(Nan::quieted)
            .chain([Nan::PREFERRED])
            .chain(unchanged);
        let mut encodings = SmallVec::<[u128; 8]>::new();
        for nan in allowed.map(Value::Nan) {
            for signed in [nan, nan.negated()] {
                let bits = self.to.encode(signed, self.mode.rounding)?;
                if !encodings.contains(&bits) {
                    encodings.push(bits);
                }
            }
        }
        let choice = env
            .chooser
            .choose(Choice::NanPayload, encodings.len() as u64);
        Some(encodings[choice as usize])
    }

    /// Rounds a finite `result` other than zero, or moves it to a neighbour. It is a choice even
    /// where the chooser does not move it, since another library may.
    fn approximate(self, result: Value, env: &mut Env) -> Option<u128> {
        let format = self.to;
        let plain = format.encode(result, self.mode.rounding);
        let choice = env.chooser.choose(Choice::Approximation, 3);
        let finite = match result {
            Value::Finite(finite) if choice != 0 => finite,
            _ => return plain,
        };
        let away_from_zero = if finite.negative {
            Rounding::Downward
        } else {
            Rounding::Upward
        };
        let inner = format.ordinal(finite, Rounding::TowardZero);
        let outer = format.ordinal(finite, away_from_zero);
        // An `f64` is computed in `f64`, where only a short significand shows that it is exact.
        let has_long_significand = finite
            .lowest_bit()
            .is_some_and(|low| finite.magnitude() - low > 32);
        let looks_rounded = format == Format::F64 && has_long_significand;
        let may_leave_representable = self.accuracy == Accuracy::Loose || looks_rounded;
        let step = u128::from(inner == outer && may_leave_representable);
        let ordinal = if choice == 1 {
            inner.saturating_sub(step)
        } else {
            outer + step
        };
        if ordinal > format.greatest() || inner > format.greatest() {
            return plain;
        }
        Some(format.pack(finite.negative, ordinal))
    }
}
