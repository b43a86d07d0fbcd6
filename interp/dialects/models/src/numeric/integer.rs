//! Integer types, whose values are computed with more range than any of them has.

use std::fmt;

use mliri_semantics::int::mask;

/// It has 1 to 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Integer {
    pub width: u32,
    pub is_signed: bool,
}

impl Integer {
    pub const BOOL: Self = Self {
        width: 1,
        is_signed: false,
    };

    pub const fn signed(width: u32) -> Self {
        Self {
            width,
            is_signed: true,
        }
    }

    #[inline]
    pub fn min(self) -> i128 {
        if self.is_signed {
            -(1 << (self.width - 1))
        } else {
            0
        }
    }

    #[inline]
    pub fn max(self) -> i128 {
        self.min() + i128::from(mask(self.width))
    }

    #[inline]
    pub fn holds(self, value: i128) -> bool {
        (self.min()..=self.max()).contains(&value)
    }

    /// The value of an element.
    #[inline]
    pub fn read(self, bits: u64) -> i128 {
        let unused = 64 - self.width;
        if self.is_signed {
            ((bits << unused) as i64 >> unused).into()
        } else {
            (bits << unused >> unused).into()
        }
    }

    /// The element that has the low bits of `value`.
    #[inline]
    pub fn wrap(self, value: i128) -> u64 {
        value as u64 & mask(self.width)
    }

    /// The element that is nearest to `value`.
    #[inline]
    pub fn saturate(self, value: i128) -> u64 {
        self.wrap(value.clamp(self.min(), self.max()))
    }
}

impl fmt::Display for Integer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_signless = self.is_signed || *self == Self::BOOL;
        let prefix = if is_signless { "i" } else { "ui" };
        write!(f, "{prefix}{}", self.width)
    }
}
