//! Floats as `printf` writes them: exact in every format, and rounded to nearest with ties to even.

use dashu_int::UBig;
use mliri_semantics::Number;
use mliri_semantics::float::{self, Decomposed, Format, Magnitude};

const DEFAULT_PRECISION: usize = 6;

/// `%f`, `%e`, `%g` and `%a`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    Fixed,
    Scientific,
    General,
    Hexadecimal,
}

#[derive(Clone, Copy)]
pub struct Style {
    pub notation: Notation,
    pub precision: Option<usize>,
    /// The `#` flag: the point and trailing zeros stay.
    pub alternate: bool,
}

impl Style {
    /// `%g`, which is also what a C++ stream writes.
    pub const GENERAL: Self = Self {
        notation: Notation::General,
        precision: None,
        alternate: false,
    };

    /// The number with its sign, if it is defined.
    pub fn signed(self, format: Format, number: &Number) -> Option<String> {
        let Decomposed {
            negative,
            magnitude,
        } = float::decompose(format, number)?;
        let text = self.unsigned(format, &magnitude);
        Some(if negative { format!("-{text}") } else { text })
    }

    /// The magnitude, in lower case and with no `0x`.
    pub fn unsigned(self, format: Format, magnitude: &Magnitude) -> String {
        let (significand, exponent) = match magnitude {
            Magnitude::Finite {
                significand,
                exponent,
            } => (significand, i64::from(*exponent)),
            Magnitude::Infinite => return "inf".into(),
            Magnitude::Nan => return "nan".into(),
        };
        let precision = self.precision.unwrap_or(DEFAULT_PRECISION) as i64;
        let decimal = || Decimal::new(significand, exponent);
        match self.notation {
            Notation::Fixed => self.fixed(decimal(), precision),
            Notation::Scientific => self.scientific(decimal(), precision),
            Notation::General => self.general(decimal(), precision.max(1)),
            Notation::Hexadecimal => self.hexadecimal(format, significand, exponent),
        }
    }

    fn join(self, mut whole: String, fraction: &str) -> String {
        if self.alternate || !fraction.is_empty() {
            whole.push('.');
        }
        whole + fraction
    }

    fn fixed(self, mut decimal: Decimal, precision: i64) -> String {
        decimal.round(decimal.point + precision);
        let point = decimal.point;
        let whole = decimal.text(point.min(1) - 1..point);
        self.join(whole, &decimal.text(point..point + precision))
    }

    fn scientific(self, mut decimal: Decimal, precision: i64) -> String {
        decimal.round(1 + precision);
        let significand = self.join(decimal.text(0..1), &decimal.text(1..1 + precision));
        let exponent = decimal.point - 1;
        format!("{significand}e{exponent:+03}")
    }

    /// C's rule for `%g`: fixed notation if the exponent is at least -4 and below the precision.
    fn general(self, mut decimal: Decimal, precision: i64) -> String {
        decimal.round(precision);
        let shown = if self.alternate {
            precision
        } else {
            decimal.digits.len().max(1) as i64
        };
        let point = decimal.point;
        if (-4..precision).contains(&(point - 1)) {
            self.fixed(decimal, (shown - point).max(0))
        } else {
            self.scientific(decimal, shown - 1)
        }
    }

    /// As glibc does, the first digit takes the bits that fill no digit of the fraction: one, or
    /// four of an `f80`.
    fn hexadecimal(self, format: Format, significand: &UBig, exponent: i64) -> String {
        let stored = (format.precision() as usize - 1) / 4;
        let mut bits = u128::try_from(significand).unwrap_or_default();
        let mut exponent = if bits == 0 {
            0
        } else {
            exponent + 4 * stored as i64
        };
        let needed = stored.saturating_sub(bits.trailing_zeros() as usize / 4);
        let precision = self.precision.unwrap_or(needed);
        let kept = precision.min(stored);
        let unit = 1u128 << (4 * (stored - kept));
        let quotient = bits / unit;
        let twice_the_rest = 2 * (bits % unit);
        let is_tie = twice_the_rest == unit;
        let rounds_up = twice_the_rest > unit || (is_tie && quotient % 2 == 1);
        bits = quotient + u128::from(rounds_up);
        if bits >> (4 * kept) > 0xF {
            bits >>= 4;
            exponent += 4;
        }
        let digits = format!("{bits:0width$x}", width = kept + 1) + &"0".repeat(precision - kept);
        let significand = self.join(digits[..1].into(), &digits[1..]);
        format!("{significand}p{exponent:+}")
    }
}

/// `0.digits * 10^point`, with no zero at either end of the digits. Zero has no digits, and the
/// point 1.
struct Decimal {
    digits: Vec<u8>,
    point: i64,
}

impl Decimal {
    fn new(significand: &UBig, exponent: i64) -> Self {
        let Some(zeros) = significand.trailing_zeros() else {
            return Self {
                digits: Vec::new(),
                point: 1,
            };
        };
        let odd = significand >> zeros;
        let exponent = exponent + zeros as i64;
        // 2^-n is 5^n / 10^n.
        let scaled = if exponent >= 0 {
            odd << exponent as usize
        } else {
            odd * UBig::from(5u8).pow(-exponent as usize)
        };
        let digits: Vec<u8> = scaled
            .to_string()
            .bytes()
            .map(|digit| digit - b'0')
            .collect();
        let mut decimal = Self {
            point: digits.len() as i64 + exponent.min(0),
            digits,
        };
        decimal.drop_trailing(0);
        decimal
    }

    fn drop_trailing(&mut self, digit: u8) {
        while self.digits.pop_if(|last| *last == digit).is_some() {}
    }

    fn digit(&self, position: i64) -> u8 {
        usize::try_from(position)
            .ok()
            .and_then(|position| self.digits.get(position))
            .copied()
            .unwrap_or(0)
    }

    fn text(&self, positions: std::ops::Range<i64>) -> String {
        positions
            .map(|position| char::from(b'0' + self.digit(position)))
            .collect()
    }

    /// Rounds to `count` digits, to nearest with ties to even.
    fn round(&mut self, count: i64) {
        let is_above_half_or_odd =
            self.digits.len() as i64 > count + 1 || self.digit(count - 1) % 2 == 1;
        let rounds_up = self.digit(count) > 5 || self.digit(count) == 5 && is_above_half_or_odd;
        self.digits.truncate(count.max(0) as usize);
        if !rounds_up {
            return self.drop_trailing(0);
        }
        self.drop_trailing(9);
        match self.digits.last_mut() {
            Some(last) => *last += 1,
            None => {
                self.digits.push(1);
                self.point += 1;
            }
        }
    }
}
