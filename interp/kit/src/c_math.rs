//! The functions of C's `math.h` that are one operation, by name. libdevice names them alike.

use mliri_semantics::float::{BinaryOp, UnaryOp};

#[rustfmt::skip]
pub const UNARY: &[(&str, UnaryOp)] = {
    use UnaryOp::*;
    &[
        ("fabs", Abs), ("sqrt", Sqrt), ("ceil", Ceil), ("floor", Floor), ("trunc", Trunc),
        ("round", Round), ("roundeven", RoundEven), ("rint", Rint), ("nearbyint", Rint),
        ("logb", Logb), ("rsqrt", Rsqrt), ("cbrt", Cbrt), ("exp", Exp), ("exp2", Exp2),
        ("exp10", Exp10), ("expm1", Expm1), ("log", Log), ("log2", Log2), ("log10", Log10),
        ("log1p", Log1p), ("sin", Sin), ("cos", Cos), ("tan", Tan), ("sinpi", SinPi),
        ("cospi", CosPi), ("asin", Asin), ("acos", Acos), ("atan", Atan), ("sinh", Sinh),
        ("cosh", Cosh), ("tanh", Tanh), ("asinh", Asinh), ("acosh", Acosh), ("atanh", Atanh),
        ("erf", Erf), ("erfc", Erfc), ("tgamma", Gamma), ("lgamma", LogGamma),
    ]
};

#[rustfmt::skip]
pub const BINARY: &[(&str, BinaryOp)] = {
    use BinaryOp::*;
    &[
        ("fmod", Rem), ("remainder", Remainder), ("fmin", MinNumEitherZero),
        ("fmax", MaxNumEitherZero), ("fminimum", Minimum), ("fmaximum", Maximum),
        ("fminimum_num", MinimumNum), ("fmaximum_num", MaximumNum), ("copysign", CopySign),
        ("fdim", PositiveDifference), ("nextafter", NextAfter), ("pow", Pow), ("atan2", Atan2),
        ("hypot", Hypot),
    ]
};
