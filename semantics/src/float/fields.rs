//! Operations that are defined on the sign, exponent and fraction fields of a float of at most 64
//! bits.

use super::format::Specials;
use super::{Format, from_f64, to_f64_word};

/// A number that compares as IEEE 754's `totalOrder` does. Neighbouring floats differ by 1 in it,
/// and so do the two zeros.
pub fn total_order_word(format: Format, a: u64) -> i64 {
    let sign = format.sign_bit() as u64;
    let magnitude = (a & !sign) as i64;
    if a & sign == 0 { magnitude } else { !magnitude }
}

/// StableHLO's `reduce_precision`: rounds the fraction to `fraction_bits`, ties to even. If the
/// format has more than `exponent_bits`, which is positive, a result outside their normal range is
/// then an infinity or a zero.
pub fn reduce_precision_word(
    format: Format,
    exponent_bits: u32,
    fraction_bits: u32,
    a: u64,
) -> u64 {
    let layout = format.layout();
    if to_f64_word(format, a).is_none_or(f64::is_nan) {
        // A NaN that keeps no bit of its fraction is an infinity.
        let loses_fraction = fraction_bits == 0 && layout.specials == Specials::Ieee;
        let dropped = if loses_fraction {
            layout.fraction_bits
        } else {
            0
        };
        return a >> dropped << dropped;
    }
    let sign = a & format.sign_bit() as u64;
    let mut magnitude = a ^ sign;
    if fraction_bits < layout.fraction_bits {
        let unit = 1 << (layout.fraction_bits - fraction_bits);
        let is_odd = magnitude & unit != 0;
        magnitude = (magnitude + unit / 2 - u64::from(!is_odd)) & !(unit - 1);
    }
    let mut overflows = magnitude >> layout.fraction_bits >> layout.exponent_bits != 0;
    if exponent_bits < layout.exponent_bits {
        let exponent = (magnitude >> layout.fraction_bits) as i32 - layout.bias;
        let greatest = (1 << (exponent_bits - 1)) - 1;
        overflows |= exponent > greatest;
        if exponent <= -greatest {
            magnitude = 0;
        }
    }
    if overflows {
        magnitude = from_f64(format, f64::INFINITY).to_u64().unwrap_or(a);
    }
    sign | magnitude
}
