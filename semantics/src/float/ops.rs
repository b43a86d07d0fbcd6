//! The names of the floating-point operations, and their modes.

use std::cmp::Ordering;

/// An operation on two floats of one format, which gives that format.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    /// C's `fmod`.
    Rem,
    /// `llvm.minnum`: it skips a quiet NaN, and -0 is less than +0.
    MinNum,
    MaxNum,
    /// `llvm.minimum`: any NaN gives NaN, and -0 is less than +0.
    Minimum,
    Maximum,
    /// `llvm.minimumnum`: it skips any NaN, and -0 is less than +0.
    MinimumNum,
    MaximumNum,
    /// `arith.minnumf` and C's `fmin`: it skips any NaN, and of two zeros it gives either.
    MinNumEitherZero,
    MaxNumEitherZero,
    CopySign,
    /// C's `remainder`.
    Remainder,
    /// C's `fdim`.
    PositiveDifference,
    NextAfter,
    Pow,
    Atan2,
    Hypot,
}

/// An operation on one float, which gives the same format. Those from `Rsqrt` on are approximate.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum UnaryOp {
    Neg,
    Abs,
    Sqrt,
    Ceil,
    Floor,
    Trunc,
    /// To the nearest integer, ties away from zero.
    Round,
    RoundEven,
    /// `rint` and `nearbyint`: to an integer, in the rounding mode.
    Rint,
    Canonicalize,
    /// C's `logb`.
    Logb,
    Rsqrt,
    Cbrt,
    Exp,
    Exp2,
    Exp10,
    Expm1,
    Log,
    Log2,
    Log10,
    Log1p,
    Sin,
    Cos,
    Tan,
    SinPi,
    CosPi,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Erf,
    Erfc,
    /// C's `tgamma`.
    Gamma,
    /// C's `lgamma`.
    LogGamma,
}

/// A comparison. The discriminant has one bit for each outcome that satisfies it: equal, greater,
/// less, unordered.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Predicate {
    False = 0b0000,
    Oeq = 0b0001,
    Ogt = 0b0010,
    Oge = 0b0011,
    Olt = 0b0100,
    Ole = 0b0101,
    One = 0b0110,
    Ord = 0b0111,
    Uno = 0b1000,
    Ueq = 0b1001,
    Ugt = 0b1010,
    Uge = 0b1011,
    Ult = 0b1100,
    Ule = 0b1101,
    Une = 0b1110,
    True = 0b1111,
}

impl Predicate {
    /// Whether operands in this order satisfy the predicate. `None` is unordered.
    #[inline(always)]
    pub(super) fn holds(self, order: Option<Ordering>) -> bool {
        let is = |ordering| order == Some(ordering);
        self.accepts(
            is(Ordering::Equal),
            is(Ordering::Greater),
            is(Ordering::Less),
            order.is_none(),
        )
    }

    #[inline(always)]
    pub(super) fn accepts(self, equal: bool, greater: bool, less: bool, unordered: bool) -> bool {
        // With `&` and `|`, a comparison of lanes compiles to no branch.
        let includes = |outcome: Self| self as u8 & outcome as u8 != 0;
        (includes(Self::Oeq) & equal)
            | (includes(Self::Ogt) & greater)
            | (includes(Self::Olt) & less)
            | (includes(Self::Uno) & unordered)
    }
}

bitflags::bitflags! {
    /// The fast-math flags.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Default, Debug)]
    pub struct FastMath: u8 {
        const NNAN = 1 << 0;
        const NINF = 1 << 1;
        const NSZ = 1 << 2;
        const ARCP = 1 << 3;
        const CONTRACT = 1 << 4;
        const AFN = 1 << 5;
        const REASSOC = 1 << 6;
    }
}

impl FastMath {
    pub const NONE: Self = Self::empty();
    pub const FAST: Self = Self::all();

    /// The flags that one keyword of `#llvm.fastmath` or `#arith.fastmath` names.
    pub fn from_keyword(name: &str) -> Option<Self> {
        Some(match name {
            "none" => Self::NONE,
            "nnan" => Self::NNAN,
            "ninf" => Self::NINF,
            "nsz" => Self::NSZ,
            "arcp" => Self::ARCP,
            "contract" => Self::CONTRACT,
            "afn" => Self::AFN,
            "reassoc" => Self::REASSOC,
            "fast" => Self::FAST,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Default, Debug)]
pub enum Rounding {
    #[default]
    NearestEven,
    NearestAway,
    TowardZero,
    Upward,
    Downward,
}

impl Rounding {
    pub const ALL: &[Rounding] = &[
        Self::NearestEven,
        Self::NearestAway,
        Self::TowardZero,
        Self::Upward,
        Self::Downward,
    ];

    /// The mode that a keyword of the LLVM or the arith dialect names. `dynamic` is not one.
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "tonearest" | "to_nearest_even" => Self::NearestEven,
            "tonearestaway" | "to_nearest_away" => Self::NearestAway,
            "towardzero" | "toward_zero" => Self::TowardZero,
            "upward" => Self::Upward,
            "downward" => Self::Downward,
            _ => return None,
        })
    }
}

/// How an operation is carried out. Wherever one is wanted, a [`FastMath`] or a [`Rounding`] alone
/// will do.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default, Debug)]
pub struct Mode {
    pub(super) fastmath: FastMath,
    pub(super) rounding: Rounding,
    /// Signaling NaNs are honoured, as IEEE 754 says.
    pub(super) constrained: bool,
}

impl Mode {
    pub const fn new(fastmath: FastMath, rounding: Rounding) -> Self {
        Self {
            fastmath,
            rounding,
            constrained: false,
        }
    }

    /// The mode of a constrained intrinsic, which always quiets a signaling NaN.
    pub const fn constrained(rounding: Rounding) -> Self {
        Self {
            fastmath: FastMath::NONE,
            rounding,
            constrained: true,
        }
    }
}

impl From<FastMath> for Mode {
    #[inline]
    fn from(fastmath: FastMath) -> Self {
        Self::new(fastmath, Rounding::NearestEven)
    }
}

impl From<Rounding> for Mode {
    #[inline]
    fn from(rounding: Rounding) -> Self {
        Self::new(FastMath::NONE, rounding)
    }
}
