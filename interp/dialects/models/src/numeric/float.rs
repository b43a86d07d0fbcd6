//! Float types, whose values are computed in `f64` and then rounded, and the freedom that an
//! implementation has in doing so.
//!
//! For the sum, difference, product or quotient of narrower floats, rounding twice gives what
//! rounding once would.

use mliri_semantics::float::{self, Format, Rounding, from_f64_word, to_f64_word};
use mliri_semantics::{Choice, Chooser, Env, Number};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Float {
    pub format: Format,
    pub least_normal: f64,
    /// A number below this magnitude may be flushed to zero.
    flush_limit: f64,
}

impl Float {
    /// The format has at most 64 bits.
    pub fn new(format: Format) -> Self {
        let least_normal = to_f64_word(format, 1 << (format.precision() - 1)).unwrap_or_default();
        let may_flush = matches!(format, Format::F16 | Format::BF16 | Format::F32);
        Self {
            format,
            least_normal,
            flush_limit: if may_flush { least_normal } else { 0.0 },
        }
    }

    /// The distance from 1 to the next number.
    pub fn epsilon(self) -> f64 {
        libm::scalbn(1.0, 1 - self.format.precision() as i32)
    }

    /// Infinity, or the greatest number of a format that has none.
    pub fn greatest(self) -> f64 {
        match self.value(self.nearest(f64::INFINITY)) {
            f64::INFINITY => f64::INFINITY,
            _ => self.value(self.rounded(f64::MAX, Rounding::TowardZero)),
        }
    }

    /// The distance between the numbers around `value`.
    pub fn ulp(self, value: f64) -> f64 {
        let exponent = libm::ilogb(value.abs().max(self.least_normal));
        libm::scalbn(self.epsilon(), exponent)
    }

    /// The value of an element.
    #[inline]
    pub fn value(self, bits: u64) -> f64 {
        to_f64_word(self.format, bits).unwrap_or_else(|| {
            let number = Number::from_u64(self.format.width(), bits);
            float::to_f64(self.format, &number).unwrap_or(f64::NAN)
        })
    }

    /// The element that is nearest to `value`. A format that has no NaN gives zero for one.
    #[inline]
    pub fn nearest(self, value: f64) -> u64 {
        from_f64_word(self.format, value).unwrap_or_else(|| {
            let number = float::from_f64(self.format, value);
            number.to_u64().unwrap_or_default()
        })
    }

    /// The element that `value` is rounded to in this direction.
    pub fn rounded(self, value: f64, rounding: Rounding) -> u64 {
        let value = Number::from_f64(value);
        let number = float::convert(Format::F64, self.format, rounding, &value, &mut Env::new(0));
        number.to_u64().unwrap_or_default()
    }

    /// The value of an operand. One that is subnormal may be taken for zero.
    #[inline]
    pub fn read(self, bits: u64, chooser: &mut Chooser) -> f64 {
        self.flush(self.value(bits), chooser)
    }

    /// A result, rounded to the nearest element. One that is subnormal may become zero, and a NaN
    /// may have either sign.
    #[inline]
    pub fn write(self, value: f64, chooser: &mut Chooser) -> u64 {
        if value.is_nan() {
            let [positive, negative] = [f64::NAN, -f64::NAN].map(|nan| self.nearest(nan));
            return chooser.either(Choice::NanPayload, positive, negative);
        }
        self.nearest(self.flush(value, chooser))
    }

    #[inline]
    fn flush(self, value: f64, chooser: &mut Chooser) -> f64 {
        if value.abs() < self.flush_limit && value != 0.0 {
            chooser.either(Choice::Approximation, value, 0f64.copysign(value))
        } else {
            value
        }
    }

    /// A result that may be off by as much as `error` says. The plain choice is the nearest
    /// element, and the others are the least and the greatest that the error reaches.
    #[inline]
    pub fn write_within(
        self,
        value: f64,
        error: impl FnOnce() -> f64,
        chooser: &mut Chooser,
    ) -> u64 {
        if !value.is_finite() {
            return self.write(value, chooser);
        }
        let inward = |end, rounding| self.value(self.rounded(end, rounding));
        let nearest = self.value(self.nearest(value));
        let chosen = match chooser.choose(Choice::Approximation, 3) {
            0 => nearest,
            1 => inward(value - error(), Rounding::Upward).min(nearest),
            _ => inward(value + error(), Rounding::Downward).max(nearest),
        };
        self.write(chosen, chooser)
    }
}
