//! Products whose factors may be taken in any order and grouping: the counterpart of
//! [`FreeSum`](super::FreeSum).

use super::encoding::Value;
use super::{Format, Rounding, perturb};
use crate::{Env, Number};

/// What is known of a free product from its factors so far.
#[derive(Clone)]
pub struct FreeProduct {
    format: Format,
    total: Value,
    /// The magnitude of the product of the factors above 1, which no partial product exceeds.
    greatest: Value,
    /// That of the factors between 0 and 1, below which no partial product lies but zero.
    least: Value,
    /// The product of the odd parts of the significands, which shows whether any order rounds.
    odd_part: u128,
    has_zero: bool,
    has_infinity: bool,
    has_nan: bool,
    /// The result, once a factor is poison or undef.
    indeterminate: Option<Number>,
}

/// Rounds to the widest format, so that exponents stay bounded however many factors there are.
fn times(product: Value, factor: Value, rounding: Rounding) -> Value {
    Format::F128.round(product.mul(factor), rounding)
}

impl FreeProduct {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            total: Value::ONE,
            greatest: Value::ONE,
            least: Value::ONE,
            odd_part: 1,
            has_zero: false,
            has_infinity: false,
            has_nan: false,
            indeterminate: None,
        }
    }

    pub fn multiply(&mut self, factor: &Number) {
        let Some(value) = self.format.read(factor) else {
            let earlier = self.indeterminate.as_ref().unwrap_or(factor);
            let result = Number::indeterminate(self.format.width(), &[earlier, factor]);
            self.indeterminate = Some(result);
            return;
        };
        self.total = times(self.total, value, Rounding::TowardZero);
        match value {
            Value::Nan(_) => self.has_nan = true,
            Value::Infinite { .. } => self.has_infinity = true,
            _ if value.is_zero() => self.has_zero = true,
            Value::Finite(finite) => {
                let odd_part = finite.significand >> finite.significand.trailing_zeros();
                self.odd_part = self.odd_part.saturating_mul(odd_part);
                if value.abs().is_less(Value::ONE) {
                    self.least = times(self.least, value.abs(), Rounding::Downward);
                } else {
                    self.greatest = times(self.greatest, value.abs(), Rounding::Upward);
                }
            }
        }
    }

    /// The result in a perturbed run.
    pub fn perturbed(&self, env: &mut Env) -> Number {
        if let Some(result) = &self.indeterminate {
            return result.clone();
        }
        let outcomes = self.outcomes();
        let outcome = outcomes[env.chooser.take_turns(outcomes.len())];
        let is_exact = self.odd_part >> self.format.precision() == 0;
        let value = match outcome {
            Some(value) if !is_exact => Some(perturb::moved(self.format, value, &[value], env)),
            other => other,
        };
        let width = self.format.width();
        match value.and_then(|value| self.format.encode(value, Rounding::NearestEven)) {
            Some(bits) => Number::from_u128(width, bits),
            None => Number::undef(width),
        }
    }

    /// What some order may give. `None` stands for the results of an order that passes through a
    /// subnormal number, and so keeps hardly any precision.
    fn outcomes(&self) -> Vec<Option<Value>> {
        if self.has_nan || self.has_zero && self.has_infinity {
            return vec![Some(Value::NAN)];
        }
        let format = self.format;
        // Rounding may carry a partial product a little past its exact bound.
        let overflows = format.greatest_value().is_less(self.greatest.scaled(1));
        let underflows = self
            .least
            .is_less(Value::power_of_two(format.min_exponent()));
        let may_be_infinite = overflows || self.has_infinity;
        let may_be_zero = underflows || self.has_zero;
        let is_ordinary = !self.has_zero && !self.has_infinity;
        let negative = self.total.is_negative();
        let candidates = [
            (is_ordinary, Some(self.total)),
            (
                may_be_infinite && !self.has_zero,
                Some(Value::Infinite { negative }),
            ),
            (
                may_be_zero && !self.has_infinity,
                Some(Value::ZERO.with_sign(negative)),
            ),
            (may_be_infinite && may_be_zero, Some(Value::NAN)),
            (is_ordinary && underflows, None),
        ];
        candidates
            .into_iter()
            .filter_map(|(is_reachable, outcome)| is_reachable.then_some(outcome))
            .collect()
    }
}
