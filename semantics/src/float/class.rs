//! The classes of floats, as `llvm.is.fpclass` and `nofpclass` number them.

use super::Format;
use super::encoding::Value;
use crate::Number;

bitflags::bitflags! {
    /// A set of classes. The bits are those of `llvm.is.fpclass`.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    pub struct Classes: u32 {
        const SIGNALING_NAN = 1 << 0;
        const QUIET_NAN = 1 << 1;
        const NEGATIVE_INFINITE = 1 << 2;
        const NEGATIVE_NORMAL = 1 << 3;
        const NEGATIVE_SUBNORMAL = 1 << 4;
        const NEGATIVE_ZERO = 1 << 5;
        const POSITIVE_ZERO = 1 << 6;
        const POSITIVE_SUBNORMAL = 1 << 7;
        const POSITIVE_NORMAL = 1 << 8;
        const POSITIVE_INFINITE = 1 << 9;
    }
}

impl Classes {
    pub const NAN: Self = Self::SIGNALING_NAN.union(Self::QUIET_NAN);
    pub const INFINITE: Self = Self::NEGATIVE_INFINITE.union(Self::POSITIVE_INFINITE);
    pub const NORMAL: Self = Self::NEGATIVE_NORMAL.union(Self::POSITIVE_NORMAL);
    pub const SUBNORMAL: Self = Self::NEGATIVE_SUBNORMAL.union(Self::POSITIVE_SUBNORMAL);
    pub const ZERO: Self = Self::NEGATIVE_ZERO.union(Self::POSITIVE_ZERO);
    pub const FINITE: Self = Self::NORMAL.union(Self::SUBNORMAL).union(Self::ZERO);
    const NEGATIVE: Self = Self::NEGATIVE_INFINITE
        .union(Self::NEGATIVE_NORMAL)
        .union(Self::NEGATIVE_SUBNORMAL)
        .union(Self::NEGATIVE_ZERO);
}

/// The one class of `a`, if it is defined.
pub fn classify(format: Format, a: &Number) -> Option<Classes> {
    let value = format.read(a)?;
    let of_either_sign = match value {
        Value::Nan(nan) if nan.is_signaling() => return Some(Classes::SIGNALING_NAN),
        Value::Nan(_) => return Some(Classes::QUIET_NAN),
        Value::Infinite { .. } => Classes::INFINITE,
        Value::Finite(_) if value.is_zero() => Classes::ZERO,
        Value::Finite(finite) if finite.magnitude() <= format.min_exponent() => Classes::SUBNORMAL,
        Value::Finite(_) => Classes::NORMAL,
    };
    Some(if value.is_negative() {
        of_either_sign & Classes::NEGATIVE
    } else {
        of_either_sign - Classes::NEGATIVE
    })
}

/// `llvm.is.fpclass`, `math.isnan` and their kin, as an `i1`.
pub fn is_class(format: Format, classes: Classes, a: &Number) -> Number {
    match classify(format, a) {
        Some(class) => Number::from_bool(classes.intersects(class)),
        // Undef bits do not matter to a test that every float passes, or that none does.
        None if a.as_poison().is_none() && (classes.is_all() || classes.is_empty()) => {
            Number::from_bool(classes.is_all())
        }
        None => Number::indeterminate(1, &[a]),
    }
}

impl Format {
    /// A subnormal number becomes the zero of its sign, and any other stays as it is.
    pub fn flush(self, a: &Number) -> Number {
        match classify(self, a) {
            Some(Classes::NEGATIVE_SUBNORMAL) => super::from_f64(self, -0.0),
            Some(Classes::POSITIVE_SUBNORMAL) => super::from_f64(self, 0.0),
            _ => a.clone(),
        }
    }
}
