//! The names of the integer operations.

use std::fmt;

use crate::{Poison, Signedness};

/// An operation on two integers of one width, which gives that width.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
    SMin,
    SMax,
    UMin,
    UMax,
    SAddSat,
    UAddSat,
    SSubSat,
    USubSat,
    SShlSat,
    UShlSat,
    CeilDivS,
    CeilDivU,
    FloorDivS,
    /// The high half of the signed double-width product.
    MulHighS,
    /// The high half of the unsigned double-width product.
    MulHighU,
    /// `SRem`, but the least integer modulo -1 is 0: `arith.remsi` and `index.rems` name no
    /// overflow.
    SRemWrap,
    /// The low half of the carry-less product.
    ClMul,
    /// `math.ipowi`: the signed power, wrapping. A negative exponent gives `1 / a^-b`, rounded
    /// toward zero.
    Pow,
}

/// An operation on one integer, which gives the same width.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum UnaryOp {
    Abs,
    /// `Abs` under `is_int_min_poison`.
    AbsMinPoison,
    Ctlz,
    /// `Ctlz` under `is_zero_poison`.
    CtlzZeroPoison,
    Cttz,
    /// `Cttz` under `is_zero_poison`.
    CttzZeroPoison,
    Ctpop,
    /// The width is a multiple of 8.
    BSwap,
    BitReverse,
}

/// An operation that also tells whether it overflowed.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum OverflowOp {
    SAdd,
    UAdd,
    SSub,
    USub,
    SMul,
    UMul,
}

impl OverflowOp {
    /// The wrapping operation, and the sense in which it may overflow.
    #[inline(always)]
    pub const fn parts(self) -> (BinaryOp, Signedness) {
        match self {
            Self::SAdd => (BinaryOp::Add, Signedness::Signed),
            Self::UAdd => (BinaryOp::Add, Signedness::Unsigned),
            Self::SSub => (BinaryOp::Sub, Signedness::Signed),
            Self::USub => (BinaryOp::Sub, Signedness::Unsigned),
            Self::SMul => (BinaryOp::Mul, Signedness::Signed),
            Self::UMul => (BinaryOp::Mul, Signedness::Unsigned),
        }
    }
}

/// A fixed-point operation. Those that do not saturate are undefined on overflow.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum FixedPointOp {
    Mul,
    MulSat,
    Div,
    DivSat,
}

bitflags::bitflags! {
    /// Promises whose breach makes the result poison. An operation ignores those that do not apply
    /// to it.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Default, Debug)]
    pub struct Flags: u8 {
        const NSW = 1 << 0;
        const NUW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
    }
}

impl Flags {
    pub const NONE: Self = Self::empty();
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Predicate {
    Eq,
    Ne,
    Slt,
    Sle,
    Sgt,
    Sge,
    Ult,
    Ule,
    Ugt,
    Uge,
}

impl Predicate {
    /// The predicate that gives the same answer with the operands exchanged.
    pub const fn swapped(self) -> Self {
        match self {
            Self::Eq | Self::Ne => self,
            Self::Slt => Self::Sgt,
            Self::Sle => Self::Sge,
            Self::Sgt => Self::Slt,
            Self::Sge => Self::Sle,
            Self::Ult => Self::Ugt,
            Self::Ule => Self::Uge,
            Self::Ugt => Self::Ult,
            Self::Uge => Self::Ule,
        }
    }

    /// The predicate that gives the opposite answer.
    pub const fn negated(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Slt => Self::Sge,
            Self::Sle => Self::Sgt,
            Self::Sgt => Self::Sle,
            Self::Sge => Self::Slt,
            Self::Ult => Self::Uge,
            Self::Ule => Self::Ugt,
            Self::Ugt => Self::Ule,
            Self::Uge => Self::Ult,
        }
    }
}

/// A change of width. An extension to a narrower type truncates, as `index_cast` needs.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Cast {
    Trunc,
    ZExt,
    SExt,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Direction {
    Left,
    Right,
}

/// Immediate undefined behaviour of an integer operation.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum Undefined {
    DivisionByZero,
    /// The least integer divided by -1, or undef operands that may be those.
    DivisionOverflow,
    PoisonDivisor(Poison),
    /// A divisor whose undef bits let it be 0.
    UndefDivisor,
    /// Poison divided by -1: it may stand for the least integer.
    PoisonDividend(Poison),
    /// A fixed-point result that does not fit its type.
    FixedPointOverflow,
}

impl Undefined {
    /// The poison operand that is to blame, if one is.
    pub fn poison(self) -> Option<Poison> {
        match self {
            Self::PoisonDivisor(poison) | Self::PoisonDividend(poison) => Some(poison),
            _ => None,
        }
    }
}

impl fmt::Display for Undefined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DivisionByZero => "division by zero",
            Self::DivisionOverflow => {
                "signed division overflows: the least integer is divided by -1"
            }
            Self::PoisonDivisor(_) => "division by poison",
            Self::UndefDivisor => "division by an undef value that may be zero",
            Self::PoisonDividend(_) => "signed division of poison by -1 may overflow",
            Self::FixedPointOverflow => "the fixed-point result does not fit its type",
        })
    }
}

impl std::error::Error for Undefined {}
