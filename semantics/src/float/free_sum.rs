//! Sums whose terms may be taken in any order and grouping, and whose products may be fused.
//!
//! There are too many ways to sample, and the few that overflow or cancel differ the most. So a
//! [perturbed](crate::Strategy::Perturbed) run does not follow any one way. It gives the exact sum,
//! moved as far as one rounding of the largest partial sum can move it, or else an infinity or NaN
//! that some way reaches. A sum that no way has to round does not move.

use super::encoding::Value;
use super::{Format, Rounding, perturb};
use crate::{Env, Number};

/// What is known of a free sum from its terms so far.
#[derive(Clone)]
pub struct FreeSum {
    format: Format,
    /// The sum of the finite terms, with more range and precision than any format.
    total: Value,
    positive: Terms,
    negative: Terms,
    /// The exponent of the lowest set bit of any term.
    lowest_bit: Option<i32>,
    /// The additions and multiplications that the sum takes, plus one.
    operands: u64,
    has_nan: bool,
    /// The result, once a term is poison or undef.
    indeterminate: Option<Number>,
}

/// The terms of one sign.
#[derive(Clone, Copy)]
struct Terms {
    /// The magnitude of the sum of the finite ones, which bounds every partial sum.
    bound: Value,
    has_infinity: bool,
}

impl Terms {
    const NONE: Self = Self {
        bound: Value::ZERO,
        has_infinity: false,
    };

    fn may_reach_infinity(self, format: Format) -> bool {
        // Rounding may carry a partial sum a few units past the exact bound.
        let margin = self.bound.scaled(3 - format.precision() as i32);
        let rounded_bound = self.bound.add(margin, Rounding::Upward);
        self.has_infinity || format.greatest_value().is_less(rounded_bound)
    }
}

impl FreeSum {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            total: Value::ZERO.negated(),
            positive: Terms::NONE,
            negative: Terms::NONE,
            lowest_bit: None,
            operands: 0,
            has_nan: false,
            indeterminate: None,
        }
    }

    pub fn add(&mut self, term: &Number) {
        self.operands += 1;
        let term = self.read(term);
        self.add_value(term);
    }

    pub fn add_product(&mut self, lhs: &Number, rhs: &Number) {
        self.operands += 2;
        let product = self.read(lhs).mul(self.read(rhs));
        self.add_value(product);
    }

    /// Adds many products of two `f32`s each, which an `f64` holds exactly. Their sum in an `f64`
    /// errs far less than any in an `f32`, and not at all where one of those could be exact.
    ///
    /// Gives false, and adds none, unless all are finite.
    pub fn try_add_products(&mut self, products: &[f64]) -> bool {
        const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
        /// The exponent of the last fraction bit is the biased exponent, less this.
        const UNIT_BIAS: i32 = f64::MAX_EXP - 1 + FRACTION_BITS as i32;
        let mut total = -0.0;
        let mut magnitude = 0.0_f64;
        let mut lowest_bit = i32::MAX;
        for &product in products {
            total += product;
            magnitude += product.abs();
            // No such product is subnormal.
            let bits = product.abs().to_bits();
            let zeros = (bits | 1 << FRACTION_BITS).trailing_zeros() as i32;
            if bits != 0 {
                lowest_bit = lowest_bit.min((bits >> FRACTION_BITS) as i32 - UNIT_BIAS + zeros);
            }
        }
        if !magnitude.is_finite() {
            return false;
        }
        let value = |float: f64| Format::F64.decode(float.to_bits().into());
        for (terms, sum) in [(&mut self.positive, total), (&mut self.negative, -total)] {
            terms.bound = terms
                .bound
                .add(value((magnitude + sum) / 2.0), Rounding::Upward);
        }
        self.total = self.total.add(value(total), Rounding::NearestEven);
        let lowest_bit = (magnitude > 0.0).then_some(lowest_bit);
        self.lowest_bit = self.lowest_bit.into_iter().chain(lowest_bit).min();
        self.operands += 2 * products.len() as u64;
        true
    }

    fn read(&mut self, number: &Number) -> Value {
        self.format.read(number).unwrap_or_else(|| {
            let earlier = self.indeterminate.as_ref().unwrap_or(number);
            let result = Number::indeterminate(self.format.width(), &[earlier, number]);
            self.indeterminate = Some(result);
            Value::NAN
        })
    }

    fn add_value(&mut self, term: Value) {
        let of_its_sign = if term.is_negative() {
            &mut self.negative
        } else {
            &mut self.positive
        };
        match term {
            Value::Nan(_) => self.has_nan = true,
            Value::Infinite { .. } => of_its_sign.has_infinity = true,
            Value::Finite(finite) => {
                of_its_sign.bound = of_its_sign.bound.add(term.abs(), Rounding::Upward);
                self.total = self.total.add(term, Rounding::NearestEven);
                self.lowest_bit = self.lowest_bit.into_iter().chain(finite.lowest_bit()).min();
            }
        }
    }

    /// The magnitude that no finite partial sum exceeds.
    fn bound(&self) -> Value {
        if self.positive.bound.is_less(self.negative.bound) {
            self.negative.bound
        } else {
            self.positive.bound
        }
    }

    fn is_finite(&self) -> bool {
        !(self.has_nan || self.positive.has_infinity || self.negative.has_infinity)
    }

    /// Whether every product and every partial sum, in any order, is a number of the format.
    pub(super) fn is_exact(&self) -> bool {
        let precision = self.format.precision() as i32;
        let fits = |lowest_bit: i32| {
            lowest_bit > self.format.min_exponent() - precision
                && self
                    .bound()
                    .is_less(Value::power_of_two(lowest_bit + precision))
                && !self.format.greatest_value().is_less(self.bound())
        };
        self.is_finite() && self.lowest_bit.is_none_or(fits)
    }

    /// The result in a perturbed run.
    pub fn perturbed(&self, env: &mut Env) -> Number {
        if let Some(result) = &self.indeterminate {
            return result.clone();
        }
        let outcomes = self.outcomes();
        let value = match outcomes[env.chooser.take_turns(outcomes.len())] {
            Value::Finite(_) => self.finite_result(env),
            special => special,
        };
        let width = self.format.width();
        match self.format.encode(value, Rounding::NearestEven) {
            Some(bits) => Number::from_u128(width, bits),
            None => Number::undef(width),
        }
    }

    /// The exact total if the sum can stay finite, and each infinity and NaN that it can reach.
    fn outcomes(&self) -> Vec<Value> {
        if self.has_nan {
            return vec![Value::NAN];
        }
        let may_rise = self.positive.may_reach_infinity(self.format) && !self.is_exact();
        let may_fall = self.negative.may_reach_infinity(self.format) && !self.is_exact();
        let infinity = Value::Infinite { negative: false };
        let candidates = [
            (self.is_finite(), self.total),
            (may_rise && !self.negative.has_infinity, infinity),
            (may_fall && !self.positive.has_infinity, infinity.negated()),
            (may_rise && may_fall, Value::NAN),
        ];
        candidates
            .into_iter()
            .filter_map(|(is_reachable, outcome)| is_reachable.then_some(outcome))
            .collect()
    }

    fn finite_result(&self, env: &mut Env) -> Value {
        if self.total.is_zero() && self.total.is_negative() {
            // A sum that is split in parts starts each from +0.
            return [self.total, Value::ZERO][env.chooser.take_turns(2)];
        }
        if self.is_exact() || self.operands <= 2 {
            return self.total;
        }
        let greatest = self.format.greatest_value();
        let scale = if greatest.is_less(self.bound()) {
            greatest
        } else {
            self.bound()
        };
        perturb::moved(self.format, self.total, &[scale], env)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::float::from_f64;

    #[test]
    fn products_in_bulk_are_exact_where_they_are_one_by_one() {
        let small = [(3.0, 5.0), (-0.5, 8.0), (0.0, 7.0)];
        let rounding = [(4096.0, 4096.0), (1.0, 1.0), (-3.0, 1.0)];
        for (pairs, is_exact) in [(small, true), (rounding, false)] {
            let mut singly = FreeSum::new(Format::F32);
            for (lhs, rhs) in pairs {
                singly.add_product(&from_f64(Format::F32, lhs), &from_f64(Format::F32, rhs));
            }
            let mut bulk = FreeSum::new(Format::F32);
            assert!(bulk.try_add_products(&pairs.map(|(lhs, rhs)| lhs * rhs)));
            assert_eq!(bulk.lowest_bit, singly.lowest_bit);
            assert_eq!([bulk.is_exact(), singly.is_exact()], [is_exact; 2]);
        }
        assert!(!FreeSum::new(Format::F32).try_add_products(&[1.0, f64::INFINITY]));
    }
}
