//! The classes of floats, as `llvm.is.fpclass` and `nofpclass` number them.

use super::Format;
use super::encoding::Value;
use crate::Number;

/// A set of classes. The bits are those of `llvm.is.fpclass`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Classes(pub u32);

impl Classes {
    pub const NAN: Self = Self(0x003);
    pub const INFINITE: Self = Self(0x204);
    pub const NORMAL: Self = Self(0x108);
    pub const SUBNORMAL: Self = Self(0x090);
    pub const ZERO: Self = Self(0x060);
    pub const FINITE: Self = Self(0x1f8);
    pub const ALL: Self = Self(0x3ff);

    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// The one class of `a`, if it is defined.
pub fn classify(format: Format, a: &Number) -> Option<Classes> {
    let value = format.read(a)?;
    let distance_from_zero = match value {
        Value::Nan(nan) => return Some(Classes(if nan.is_signaling() { 1 } else { 2 })),
        Value::Infinite { .. } => 3,
        Value::Finite(_) if value.is_zero() => 0,
        Value::Finite(finite) if finite.magnitude() <= format.min_exponent() => 1,
        Value::Finite(_) => 2,
    };
    Some(Classes(if value.is_negative() {
        0x20 >> distance_from_zero
    } else {
        0x40 << distance_from_zero
    }))
}

/// `llvm.is.fpclass`, `math.isnan` and their kin, as an `i1`.
pub fn is_class(format: Format, classes: Classes, a: &Number) -> Number {
    match (classify(format, a), Classes(classes.0 & Classes::ALL.0)) {
        (Some(class), _) => Number::from_bool(classes.intersects(class)),
        (None, Classes(0) | Classes::ALL) if a.as_poison().is_none() => {
            Number::from_bool(classes.intersects(Classes::ALL))
        }
        (None, _) => Number::indeterminate(1, &[a]),
    }
}
