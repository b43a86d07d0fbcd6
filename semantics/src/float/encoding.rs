//! From bits to values and back: the one decoder and the one rounding function of every format.

use super::format::Specials;
use super::{Format, Rounding};

/// The number `±significand * 2^exponent`.
///
/// Where a result is not exact, the significand has at least two bits more than the format that it
/// will be rounded to, and its lowest bit is set. Such a number, "rounded to odd", rounds as the
/// exact one does in every mode.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Finite {
    pub negative: bool,
    pub significand: u128,
    pub exponent: i32,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Nan {
    pub negative: bool,
    /// The fraction, shifted so that the quiet bit is bit 127.
    pub fraction: u128,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Value {
    Finite(Finite),
    Infinite { negative: bool },
    Nan(Nan),
}

impl Finite {
    /// The least `e` with `|self| < 2^e`, for a number other than zero.
    #[inline]
    pub fn magnitude(self) -> i32 {
        self.exponent + (128 - self.significand.leading_zeros()) as i32
    }

    /// `|self| / 2^exponent`, rounded to an integer, which must fit.
    #[inline]
    pub fn in_units_of(self, exponent: i32, rounding: Rounding) -> u128 {
        if self.significand == 0 {
            return 0;
        }
        if self.exponent >= exponent {
            return self.significand << (self.exponent - exponent);
        }
        let dropped = exponent.abs_diff(self.exponent);
        let halves = self.significand.checked_shr(dropped - 1).unwrap_or(0);
        let kept = halves >> 1;
        let half = halves & 1 == 1;
        let below_half = self.significand.trailing_zeros() < dropped - 1;
        let away = match rounding {
            Rounding::NearestEven => half && (below_half || kept & 1 == 1),
            Rounding::NearestAway => half,
            Rounding::TowardZero => false,
            Rounding::Upward => !self.negative && (half || below_half),
            Rounding::Downward => self.negative && (half || below_half),
        };
        kept + u128::from(away)
    }
}

impl Nan {
    pub const QUIET: u128 = 1 << 127;
    pub const PREFERRED: Self = Self {
        negative: false,
        fraction: Self::QUIET,
    };

    pub fn is_signaling(self) -> bool {
        self.fraction & Self::QUIET == 0
    }

    pub fn quieted(self) -> Self {
        Self {
            fraction: self.fraction | Self::QUIET,
            ..self
        }
    }
}

impl Value {
    pub const NAN: Self = Self::Nan(Nan::PREFERRED);

    pub fn is_negative(self) -> bool {
        let (Self::Finite(Finite { negative, .. })
        | Self::Infinite { negative }
        | Self::Nan(Nan { negative, .. })) = self;
        negative
    }

    pub fn with_sign(self, negative: bool) -> Self {
        match self {
            Self::Finite(finite) => Self::Finite(Finite { negative, ..finite }),
            Self::Infinite { .. } => Self::Infinite { negative },
            Self::Nan(nan) => Self::Nan(Nan { negative, ..nan }),
        }
    }

    pub fn negated(self) -> Self {
        self.with_sign(!self.is_negative())
    }

    pub fn is_zero(self) -> bool {
        matches!(self, Self::Finite(Finite { significand: 0, .. }))
    }

    pub fn is_infinite(self) -> bool {
        matches!(self, Self::Infinite { .. })
    }

    pub fn is_nan(self) -> bool {
        matches!(self, Self::Nan(_))
    }

    pub fn is_signaling(self) -> bool {
        matches!(self, Self::Nan(nan) if nan.is_signaling())
    }
}

/// An ordinal is the exponent field followed by the fraction: it counts a format's magnitudes in
/// order.
impl Format {
    #[inline]
    fn fraction_mask(self) -> u128 {
        (1 << self.layout().fraction_bits) - 1
    }

    /// The ordinal of the greatest finite number.
    #[inline]
    pub(super) fn greatest(self) -> u128 {
        let layout = self.layout();
        let all_ones = (1 << (layout.exponent_bits + layout.fraction_bits)) - 1;
        match layout.specials {
            Specials::Ieee => all_ones - (1 << layout.fraction_bits),
            Specials::NanIsAllOnes => all_ones - 1,
            Specials::NanIsNegativeZero | Specials::None => all_ones,
        }
    }

    /// The greatest finite number.
    pub(super) fn greatest_value(self) -> Value {
        self.decode(self.pack(false, self.greatest()))
    }

    #[inline]
    pub(super) fn pack(self, negative: bool, ordinal: u128) -> u128 {
        let has_sign =
            negative && (ordinal != 0 || self.layout().specials != Specials::NanIsNegativeZero);
        let sign = if has_sign { self.sign_bit() } else { 0 };
        if self == Self::F80 {
            // x87 stores the leading bit of the significand.
            let field = ordinal >> 63;
            sign | field << 64 | u128::from(field != 0) << 63 | ordinal & self.fraction_mask()
        } else {
            sign | ordinal
        }
    }

    #[inline]
    pub(super) fn decode(self, bits: u128) -> Value {
        let layout = self.layout();
        let negative = bits & self.sign_bit() != 0;
        let fraction = bits & self.fraction_mask();
        let stored_bits = layout.fraction_bits + u32::from(self == Self::F80);
        let field = (bits & !self.sign_bit()) >> stored_bits;
        let is_normal = field != 0 || self.is_scale();
        let leading = if self == Self::F80 {
            bits >> 63 & 1 == 1
        } else {
            is_normal
        };
        let is_special = (field << layout.fraction_bits | fraction) > self.greatest();
        match layout.specials {
            // x87 takes unnormals, pseudo-infinities and pseudo-NaNs as invalid operands.
            _ if is_normal && !leading => Value::Nan(Nan {
                negative,
                fraction: 1 << (128 - layout.fraction_bits),
            }),
            Specials::Ieee if is_special && fraction == 0 => Value::Infinite { negative },
            Specials::Ieee if is_special => Value::Nan(Nan {
                negative,
                fraction: fraction << (128 - layout.fraction_bits),
            }),
            Specials::NanIsAllOnes if is_special => Value::NAN.with_sign(negative),
            Specials::NanIsNegativeZero if bits == self.sign_bit() => Value::NAN,
            _ => {
                let exponent = if is_normal {
                    field as i32 - layout.bias
                } else {
                    self.min_exponent()
                };
                Value::Finite(Finite {
                    negative,
                    significand: u128::from(leading) << layout.fraction_bits | fraction,
                    exponent: exponent - layout.fraction_bits as i32,
                })
            }
        }
    }

    /// The ordinal that `value` rounds to if exponents have no upper limit, or at least one past
    /// the greatest.
    #[inline]
    pub(super) fn ordinal(self, value: Finite, rounding: Rounding) -> u128 {
        if value.significand == 0 {
            return 0;
        }
        let layout = self.layout();
        let exponent = (value.magnitude() - 1).max(self.min_exponent());
        let binade = exponent.abs_diff(self.min_exponent());
        if binade >> layout.exponent_bits != 0 {
            return self.greatest() + 1;
        }
        // The leading one, and a carry out of the significand, add to the exponent field.
        let significand = value.in_units_of(exponent - layout.fraction_bits as i32, rounding);
        ((u128::from(binade) << layout.fraction_bits) + significand)
            .saturating_sub(self.is_scale().into())
    }

    /// Rounds `value` to the format. It is `None` for a NaN in a format without one.
    #[inline]
    pub(super) fn encode(self, value: Value, rounding: Rounding) -> Option<u128> {
        let layout = self.layout();
        let negative = value.is_negative();
        let ordinal = match value {
            Value::Finite(finite) => {
                let stays_finite = match rounding {
                    Rounding::NearestEven | Rounding::NearestAway => false,
                    Rounding::TowardZero => true,
                    Rounding::Upward => negative,
                    Rounding::Downward => !negative,
                };
                self.ordinal(finite, rounding)
                    .min(self.greatest() + u128::from(!stays_finite))
            }
            Value::Nan(_) if layout.specials == Specials::None => return None,
            Value::Nan(nan) if layout.specials == Specials::Ieee => {
                // A signaling NaN that loses its whole payload would read as an infinity.
                let top = |nan: Nan| nan.fraction >> (128 - layout.fraction_bits);
                self.greatest()
                    + 1
                    + if top(nan) == 0 {
                        top(nan.quieted())
                    } else {
                        top(nan)
                    }
            }
            Value::Infinite { .. } | Value::Nan(_) => self.greatest() + 1,
        };
        Some(match layout.specials {
            Specials::NanIsNegativeZero if ordinal > self.greatest() => self.sign_bit(),
            Specials::None => self.pack(negative, ordinal.min(self.greatest())),
            _ => self.pack(negative, ordinal),
        })
    }
}
