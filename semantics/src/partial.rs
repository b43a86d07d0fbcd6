//! Integers of which some bits are undef: the set of all their fillings.
//!
//! Every rule here errs one way: it may call a bit undef that all fillings agree on, never the
//! reverse.

use dashu_int::ops::BitTest;
use dashu_int::{IBig, Sign, UBig};

use crate::bits::{Signedness, low_word, ones, signed, wrap};
use crate::number::Number;

#[derive(Clone)]
pub(crate) struct Partial {
    pub width: u32,
    /// The bits that are certainly 1.
    pub bits: UBig,
    pub undef: UBig,
}

/// The integers from `low` to `high`, both included.
#[derive(Clone)]
pub(crate) struct Range {
    pub low: IBig,
    pub high: IBig,
}

impl Range {
    /// All that a type holds.
    pub fn of_type(width: u32, signedness: Signedness) -> Self {
        Partial::unknown(width).range(signedness)
    }

    /// The image of two ranges under a function that is monotonic in each argument.
    pub fn combine(&self, other: &Self, f: impl Fn(&IBig, &IBig) -> IBig) -> Self {
        let first = f(&self.low, &other.low);
        let mut range = Self {
            low: first.clone(),
            high: first,
        };
        if self.low != self.high || other.low != other.high {
            for corner in [
                f(&self.low, &other.high),
                f(&self.high, &other.low),
                f(&self.high, &other.high),
            ] {
                range = Self {
                    low: range.low.min(corner.clone()),
                    high: range.high.max(corner),
                };
            }
        }
        range
    }

    pub fn map(self, f: impl Fn(IBig) -> IBig) -> Self {
        Self {
            low: f(self.low),
            high: f(self.high),
        }
    }

    pub fn is_within(&self, other: &Self) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    pub fn is_outside(&self, other: &Self) -> bool {
        self.high < other.low || other.high < self.low
    }

    pub fn clamped_to(self, other: &Self) -> Self {
        self.map(|value| value.clamp(other.low.clone(), other.high.clone()))
    }

    pub fn has_zero(&self) -> bool {
        self.low <= IBig::ZERO && IBig::ZERO <= self.high
    }
}

impl From<Partial> for Number {
    fn from(partial: Partial) -> Self {
        Self::from_masked(partial.width, partial.bits, partial.undef)
    }
}

impl Partial {
    /// Cuts both masks to `width`.
    pub fn new(width: u32, bits: UBig, undef: UBig) -> Self {
        let all = ones(width);
        let undef = undef & &all;
        Self {
            width,
            bits: bits & (all ^ &undef),
            undef,
        }
    }

    /// Poison reads as wholly undef.
    pub fn of(number: &Number) -> Self {
        let (bits, undef) = number.to_masked();
        Self {
            width: number.width(),
            bits,
            undef,
        }
    }

    pub fn known(width: u32, bits: impl Into<UBig>) -> Self {
        Self::new(width, bits.into(), UBig::ZERO)
    }

    pub fn unknown(width: u32) -> Self {
        Self {
            width,
            bits: UBig::ZERO,
            undef: ones(width),
        }
    }

    /// Keeps the leading bits that the whole range shares.
    pub fn covering(width: u32, range: &Range) -> Self {
        let differing = &range.low ^ &range.high;
        if differing < IBig::ZERO {
            return Self::unknown(width);
        }
        let unknown_bits = differing.bit_len().min(width as usize);
        Self::new(width, wrap(width, &range.low), UBig::ones(unknown_bits))
    }

    pub fn is_defined(&self) -> bool {
        self.undef.is_zero()
    }

    /// The bits that may be 1.
    pub fn possible(&self) -> UBig {
        &self.bits | &self.undef
    }

    pub fn may_be(&self, value: &UBig) -> bool {
        (value | &self.undef) == self.possible()
    }

    pub fn sign_bit(&self) -> UBig {
        (UBig::ONE << self.width as usize) >> 1
    }

    /// `None` if the sign bit is undef. Zero is positive.
    pub fn sign(&self) -> Option<Sign> {
        let Some(top) = (self.width as usize).checked_sub(1) else {
            return Some(Sign::Positive);
        };
        match (self.undef.bit(top), self.bits.bit(top)) {
            (true, _) => None,
            (false, true) => Some(Sign::Negative),
            (false, false) => Some(Sign::Positive),
        }
    }

    pub fn is_certainly_negative(&self) -> bool {
        self.sign() == Some(Sign::Negative)
    }

    /// Its least and greatest fillings.
    pub fn range(&self, signedness: Signedness) -> Range {
        match signedness {
            Signedness::Unsigned => Range {
                low: self.bits.clone().into(),
                high: self.possible().into(),
            },
            Signedness::Signed => {
                let free_sign = &self.undef & self.sign_bit();
                let read = |bits: UBig| signed(self.width, bits ^ &free_sign);
                Range {
                    low: read(self.bits.clone()),
                    high: read(self.possible()),
                }
            }
        }
    }

    /// Either of the two.
    pub fn merge(&self, other: &Self) -> Self {
        Self::new(
            self.width,
            self.bits.clone(),
            &self.undef | &other.undef | (&self.bits ^ &other.bits),
        )
    }

    /// Moves the bits as `f` does, which must treat each bit alike whatever its value.
    pub fn rearrange(&self, width: u32, f: impl Fn(&UBig) -> UBig) -> Self {
        Self::new(width, f(&self.bits), f(&self.undef))
    }

    pub fn and(&self, other: &Self) -> Self {
        let bits = &self.bits & &other.bits;
        Self {
            width: self.width,
            undef: (self.possible() & other.possible()) ^ &bits,
            bits,
        }
    }

    pub fn or(&self, other: &Self) -> Self {
        let bits = &self.bits | &other.bits;
        Self {
            width: self.width,
            undef: (self.possible() | other.possible()) ^ &bits,
            bits,
        }
    }

    pub fn xor(&self, other: &Self) -> Self {
        Self::new(
            self.width,
            &self.bits ^ &other.bits,
            &self.undef | &other.undef,
        )
    }

    /// A carry is undef exactly where the least and the greatest sum differ in it.
    pub fn add(&self, other: &Self) -> Self {
        let least = &self.bits + &other.bits;
        let greatest = self.possible() + other.possible();
        let undef = (&least ^ greatest) | &self.undef | &other.undef;
        Self::new(self.width, least, undef)
    }

    /// `a - b` is `!(!a + b)`.
    pub fn sub(&self, other: &Self) -> Self {
        let all = Self::known(self.width, ones(self.width));
        self.xor(&all).add(other).xor(&all)
    }

    /// The product of the certain bits, plus the uncertain part of each row of the long
    /// multiplication.
    pub fn mul(&self, other: &Self) -> Self {
        let certain = Self::known(self.width, &self.bits * &other.bits);
        if self.is_defined() && other.is_defined() {
            return certain;
        }
        let uncertain = |row: Self| Self {
            bits: UBig::ZERO,
            ..row
        };
        self.rows(other)
            .map(uncertain)
            .fold(certain, |sum, row| sum.add(&row))
    }

    pub fn carryless_mul(&self, other: &Self) -> Self {
        self.rows(other)
            .fold(Self::known(self.width, 0u8), |sum, row| sum.xor(&row))
    }

    /// `self` times each bit of `other` that may be 1.
    fn rows<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Self> + 'a {
        let possible = other.possible();
        (0..possible.bit_len())
            .filter(move |&bit| possible.bit(bit))
            .map(|bit| {
                let row = self.rearrange(self.width, |bits| bits << bit);
                if other.undef.bit(bit) {
                    row.merge(&Self::known(self.width, 0u8))
                } else {
                    row
                }
            })
    }

    /// The minimum in the order of `x ^ flip`, unsigned. The right `flip` makes it signed, or a
    /// maximum.
    pub fn least(&self, other: &Self, flip: UBig) -> Self {
        let flip = Self::known(self.width, flip);
        let a = self.xor(&flip);
        let b = other.xor(&flip);
        // The fillings of `x` that some filling of `y` does not undercut.
        let winning = |x: &Self, y: &Self| {
            let limit = y.possible();
            (x.bits <= limit).then(|| Self {
                undef: &x.undef & UBig::ones((limit - &x.bits).bit_len()),
                ..x.clone()
            })
        };
        let least = match (winning(&a, &b), winning(&b, &a)) {
            (Some(a), Some(b)) => a.merge(&b),
            (a_wins, b_wins) => a_wins.or(b_wins).unwrap_or(a),
        };
        least.xor(&flip)
    }

    /// Any of `f(amount)`, for each filling `amount` of `self` that is below `limit`. It is `None`
    /// if none is.
    pub fn any_amount(&self, limit: u32, mut f: impl FnMut(usize) -> Self) -> Option<Self> {
        let least = u32::try_from(&self.bits).ok()?;
        let end = if self.is_defined() {
            least.saturating_add(1).min(limit)
        } else {
            limit
        };
        let free = low_word(&self.undef) as u32;
        (least..end)
            .filter(|amount| amount & !free == least)
            .map(|amount| f(amount as usize))
            .reduce(|a, b| a.merge(&b))
    }
}
