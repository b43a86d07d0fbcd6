//! Quick ways to the bits that [`approximate_word`](super::approximate_word) gives for an `f32`.
//!
//! Each computes in `f64` with no branch, so that a loop over a column can be vectorised, and is
//! less precise than `libm`. Where the error could change the rounding to `f32`, it gives nothing.

use std::f64::consts::{LN_2, LOG2_E};

use crate::float::UnaryOp;

/// A bound on the relative errors of an estimate and of `libm` together. The first term that
/// [`split_exp`] leaves out makes up less than a third of it.
const TOLERANCE: f64 = 1.0 / (1_u64 << 33) as f64;

/// Gives `scale` and `rest`, where `exp(x) = scale * (1 + rest)`, for `x` between -700 and 700.
#[inline(always)]
fn split_exp(x: f64) -> (f64, f64) {
    // Adding this rounds to an integer, which then lies in the lowest bits of the sum.
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    let shifted = x * LOG2_E + ROUNDER;
    let scale = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    let r = x - (shifted - ROUNDER) * LN_2;
    let square = r * r;
    let pair = |even: f64, odd: f64| 1.0 / even + r * (1.0 / odd);
    let low = pair(2.0, 6.0) + square * pair(24.0, 120.0);
    let high = pair(720.0, 5040.0) + square * pair(40_320.0, 362_880.0);
    (scale, r + square * (low + square * square * high))
}

/// The bits of the nearest `f32`, or 0 if the true value might round to another.
#[inline(always)]
fn round_if_sure(estimate: f64) -> u32 {
    let low = (estimate * (1.0 - TOLERANCE)) as f32;
    let high = (estimate * (1.0 + TOLERANCE)) as f32;
    if low == high { low.to_bits() } else { 0 }
}

impl UnaryOp {
    /// The bits of this function of an `f32`, if it is `Exp`, `Tanh` or `Rsqrt`, and the result is
    /// plainly finite and not zero. Otherwise it gives 0.
    #[inline(always)]
    pub fn estimate_f32(self, bits: u32) -> u32 {
        let x = f32::from_bits(bits);
        let (result, is_in_range) = match self {
            Self::Exp => {
                let (scale, rest) = split_exp(x.into());
                (round_if_sure(scale + scale * rest), x.abs() < 87.0)
            }
            Self::Tanh => {
                // From there on, the result is 1.
                let magnitude = if x.abs() > 20.0 { 20.0 } else { x.abs() };
                let (scale, rest) = split_exp(2.0 * f64::from(magnitude));
                let growth = (scale - 1.0) + scale * rest;
                let rounded = round_if_sure(growth / (growth + 2.0));
                (rounded | bits & 1 << 31, rounded != 0)
            }
            Self::Rsqrt => {
                let result = (1.0 / f64::from(x).sqrt()) as f32;
                (result.to_bits(), x > 0.0)
            }
            _ => (0, false),
        };
        if is_in_range { result } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use crate::Chooser;
    use crate::float::{Format, UnaryOp, approximate_word};

    /// `MLIRI_STRIDE=1` tries every `f32`.
    #[test]
    fn an_estimate_has_the_bits_of_the_rule() {
        let stride = std::env::var("MLIRI_STRIDE").map_or(40_009, |stride| stride.parse().unwrap());
        for op in [UnaryOp::Exp, UnaryOp::Tanh, UnaryOp::Rsqrt] {
            let mut chooser = Chooser::new(0);
            let mut estimated = 0;
            for bits in (0..=u32::MAX).step_by(stride) {
                let estimate = op.estimate_f32(bits);
                if estimate != 0 {
                    let rule = approximate_word(op, Format::F32, bits.into(), &mut chooser);
                    assert_eq!(Some(estimate.into()), rule, "{op:?} of {bits:#x}");
                    estimated += 1;
                }
            }
            assert_eq!(chooser.total(), estimated, "each result is approximate");
            assert!(estimated > u64::from(u32::MAX) / stride as u64 / 3);
        }
    }
}
