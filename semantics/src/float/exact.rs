//! The basic operations of IEEE 754 on values of no particular format: exact, or else rounded to
//! odd.

use std::cmp::Ordering;

use dashu_int::ops::{BitTest, DivRem, SquareRoot};
use dashu_int::{IBig, Sign, UBig};

use super::Rounding;
use super::encoding::{Finite, Value};

/// The bits that an inexact result keeps: well over the 113 of the widest format.
const KEPT: usize = 126;

/// `±significand * 2^exponent`, rounded to odd.
pub(super) fn to_odd(negative: bool, significand: &UBig, exponent: i32) -> Value {
    let dropped = significand.bit_len().saturating_sub(KEPT);
    let is_inexact = significand
        .trailing_zeros()
        .is_some_and(|zeros| zeros < dropped);
    let kept = u128::try_from(significand >> dropped).expect("126 bits fit");
    Value::Finite(Finite {
        negative,
        significand: kept | u128::from(is_inexact),
        exponent: exponent + dropped as i32,
    })
}

/// As [`to_odd`], for a `truncated` result of more than [`KEPT`] bits that has left a `remainder`.
fn to_odd_with(negative: bool, truncated: UBig, remainder: &UBig, exponent: i32) -> Value {
    // The lowest bit is among those that are dropped, and so only marks the result as inexact.
    let marked = truncated | UBig::from(!remainder.is_zero());
    to_odd(negative, &marked, exponent)
}

/// `±numerator / denominator * 2^exponent`, for a denominator other than zero.
pub(super) fn ratio(negative: bool, numerator: &UBig, denominator: &UBig, exponent: i32) -> Value {
    let scale = (KEPT + 2 + denominator.bit_len()).saturating_sub(numerator.bit_len());
    let (quotient, remainder) = (numerator << scale).div_rem(denominator);
    to_odd_with(negative, quotient, &remainder, exponent - scale as i32)
}

pub(super) fn integer(value: &IBig) -> Value {
    let (sign, magnitude) = value.clone().into_parts();
    to_odd(sign == Sign::Negative, &magnitude, 0)
}

fn with_sign(negative: bool, magnitude: UBig) -> IBig {
    let sign = if negative {
        Sign::Negative
    } else {
        Sign::Positive
    };
    IBig::from_parts(sign, magnitude)
}

impl Finite {
    /// `|self| / 2^exponent`, for an exponent that is not above its own.
    fn scaled_to(self, exponent: i32) -> UBig {
        UBig::from(self.significand) << self.exponent.abs_diff(exponent) as usize
    }

    /// The exact product, if it needs no big integer.
    fn short_product(self, other: Self) -> Option<Self> {
        let significand = self.significand.checked_mul(other.significand)?;
        (significand >> KEPT == 0).then_some(Self {
            negative: self.negative != other.negative,
            significand,
            exponent: self.exponent + other.exponent,
        })
    }

    /// The exact sum, if it needs no big integer and is not a zero, whose sign has its own rules.
    fn short_sum(self, other: Self) -> Option<Self> {
        if self.significand == 0 || other.significand == 0 {
            let sum = if self.significand == 0 { other } else { self };
            return (sum.significand != 0).then_some(sum);
        }
        let exponent = self.exponent.min(other.exponent);
        let aligned = |term: Self| {
            let fits = term.magnitude() - exponent < KEPT as i32;
            let magnitude = fits.then(|| term.significand << (term.exponent - exponent))? as i128;
            Some(if term.negative { -magnitude } else { magnitude })
        };
        let sum = aligned(self)? + aligned(other)?;
        (sum != 0).then_some(Self {
            negative: sum < 0,
            significand: sum.unsigned_abs(),
            exponent,
        })
    }

    /// The number, rounded to an integer.
    pub fn to_integer(self, rounding: Rounding) -> IBig {
        let magnitude = if self.exponent >= 0 {
            self.scaled_to(0)
        } else {
            self.in_units_of(0, rounding).into()
        };
        with_sign(self.negative, magnitude)
    }

    /// The exponent of its lowest set bit, unless it is zero.
    pub fn lowest_bit(self) -> Option<i32> {
        (self.significand != 0).then(|| self.exponent + self.significand.trailing_zeros() as i32)
    }
}

impl Value {
    pub const ZERO: Self = Self::Finite(Finite {
        negative: false,
        significand: 0,
        exponent: 0,
    });
    pub const ONE: Self = Self::power_of_two(0);

    pub const fn power_of_two(exponent: i32) -> Self {
        Self::Finite(Finite {
            negative: false,
            significand: 1,
            exponent,
        })
    }

    pub fn abs(self) -> Self {
        self.with_sign(false)
    }

    /// `self * 2^exponent`.
    pub fn scaled(self, exponent: i32) -> Self {
        match self {
            Self::Finite(x) if x.significand != 0 => Self::Finite(Finite {
                exponent: x.exponent + exponent,
                ..x
            }),
            _ => self,
        }
    }

    /// The order of two numbers. It is `None` if either is a NaN.
    pub fn order(self, other: Self) -> Option<Ordering> {
        let size = |value| match value {
            Self::Nan(_) => None,
            Self::Infinite { .. } => Some((i32::MAX, 0)),
            Self::Finite(x) if x.significand == 0 => Some((i32::MIN, 0)),
            Self::Finite(x) => Some((
                x.magnitude(),
                x.significand << x.significand.leading_zeros(),
            )),
        };
        let by_size = size(self)?.cmp(&size(other)?);
        let is_below_zero = |value: Self| value.is_negative() && !value.is_zero();
        Some(match (is_below_zero(self), is_below_zero(other)) {
            (false, false) => by_size,
            (true, true) => by_size.reverse(),
            (a, b) => b.cmp(&a),
        })
    }

    pub fn is_less(self, other: Self) -> bool {
        self.order(other) == Some(Ordering::Less)
    }

    pub fn equals(self, other: Self) -> bool {
        self.order(other) == Some(Ordering::Equal)
    }

    /// `self * factor + addend`. The rounding mode gives an exact zero its sign.
    pub fn mul_add(self, factor: Self, addend: Self, rounding: Rounding) -> Self {
        let negative = self.is_negative() != factor.is_negative();
        match (self, factor, addend) {
            (Self::Finite(a), Self::Finite(b), Self::Finite(c)) => {
                if let Some(sum) = a.short_product(b).and_then(|product| product.short_sum(c)) {
                    return Self::Finite(sum);
                }
                let product_exponent = a.exponent + b.exponent;
                let exponent = product_exponent.min(c.exponent);
                let shift = product_exponent.abs_diff(exponent) as usize;
                let product = (UBig::from(a.significand) * b.significand) << shift;
                let sum =
                    with_sign(negative, product) + with_sign(c.negative, c.scaled_to(exponent));
                if !sum.is_zero() {
                    integer(&sum).scaled(exponent)
                } else if negative == c.negative {
                    Self::ZERO.with_sign(negative)
                } else {
                    Self::ZERO.with_sign(rounding == Rounding::Downward)
                }
            }
            _ if self.is_nan() || factor.is_nan() || addend.is_nan() => Self::NAN,
            (Self::Finite(_), Self::Finite(_), _) => addend,
            _ if self.is_zero() || factor.is_zero() => Self::NAN,
            _ if addend.is_infinite() && addend.is_negative() != negative => Self::NAN,
            _ => Self::Infinite { negative },
        }
    }

    pub fn add(self, other: Self, rounding: Rounding) -> Self {
        self.mul_add(Self::ONE, other, rounding)
    }

    pub fn mul(self, other: Self) -> Self {
        let negative = self.is_negative() != other.is_negative();
        match (self, other) {
            (Self::Finite(a), Self::Finite(b)) if let Some(product) = a.short_product(b) => {
                Self::Finite(product)
            }
            (Self::Finite(a), Self::Finite(b)) => {
                let product = UBig::from(a.significand) * b.significand;
                to_odd(negative, &product, a.exponent + b.exponent)
            }
            _ => self.mul_add(other, Self::ZERO, Rounding::NearestEven),
        }
    }

    pub fn div(self, other: Self) -> Self {
        let negative = self.is_negative() != other.is_negative();
        match (self, other) {
            (Self::Nan(_), _)
            | (_, Self::Nan(_))
            | (Self::Infinite { .. }, Self::Infinite { .. }) => Self::NAN,
            _ if self.is_zero() && other.is_zero() => Self::NAN,
            (Self::Finite(a), Self::Finite(b)) if b.significand != 0 => ratio(
                negative,
                &a.significand.into(),
                &b.significand.into(),
                a.exponent - b.exponent,
            ),
            (_, Self::Infinite { .. }) => Self::ZERO.with_sign(negative),
            _ => Self::Infinite { negative },
        }
    }

    /// `self - n * other`, where `n` is the quotient rounded to an integer: `TowardZero` for C's
    /// `fmod`, and `NearestEven` for its `remainder`.
    pub fn remainder(self, other: Self, rounding: Rounding) -> Self {
        match (self, other) {
            (Self::Finite(a), Self::Finite(b)) if b.significand != 0 => {
                let exponent = a.exponent.min(b.exponent);
                let divisor = b.scaled_to(exponent);
                let (quotient, rest) = a.scaled_to(exponent).div_rem(&divisor);
                let is_past_half = match (&rest << 1).cmp(&divisor) {
                    Ordering::Equal => quotient.bit(0),
                    order => order.is_gt(),
                };
                if rounding == Rounding::NearestEven && is_past_half {
                    to_odd(!a.negative, &(divisor - rest), exponent)
                } else {
                    to_odd(a.negative, &rest, exponent)
                }
            }
            (Self::Finite(_), Self::Infinite { .. }) => self,
            _ => Self::NAN,
        }
    }

    pub fn sqrt(self) -> Self {
        match self {
            _ if self.is_zero() => self,
            _ if self.is_negative() => Self::NAN,
            Self::Finite(x) => {
                // An even exponent, low enough for the root to have more bits than are kept.
                let exponent = (x.exponent - 2 * KEPT as i32 - 2) & !1;
                let square = x.scaled_to(exponent);
                let root = square.sqrt();
                let remainder = square - root.sqr();
                to_odd_with(false, root, &remainder, exponent / 2)
            }
            _ => self,
        }
    }

    pub fn to_integral(self, rounding: Rounding) -> Self {
        match self {
            Self::Finite(x) if x.exponent < 0 => Self::Finite(Finite {
                significand: x.in_units_of(0, rounding),
                exponent: 0,
                ..x
            }),
            _ => self,
        }
    }
}
