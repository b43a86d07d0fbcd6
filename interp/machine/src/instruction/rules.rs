//! The common operations on numbers as types, so that the one rule of `semantics` compiles to a few
//! host instructions.

use mliri_semantics::Signedness;
use mliri_semantics::float::{self, FastMath, Format, Rounding};
use mliri_semantics::int::{self, BinaryOp as Int, Cast, Flags};

use super::Primitive;

/// An operation that is known at compile time, but for its parameters.
pub trait Rule {
    /// As [`Primitive::evaluate`].
    fn apply(a: u64, b: u64, parameters: [u32; 2]) -> Option<u64>;
}

/// Code that is compiled once for each rule.
pub trait Compiled {
    fn of<R: Rule>() -> Self;
}

/// The code for the rule whose body is given.
macro_rules! with_rule {
    (|$a:pat_param, $b:pat_param, $parameters:pat_param| $body:expr) => {{
        struct Own;
        impl Rule for Own {
            #[inline(always)]
            fn apply($a: u64, $b: u64, $parameters: [u32; 2]) -> Option<u64> {
                $body
            }
        }
        Compiled::of::<Own>()
    }};
}

/// Returns the code of the first row that is the integer operation.
macro_rules! integer_rows {
    ($operation:expr; $($op:ident $widths:tt $flags:tt),*) => {
        $(integer_rows!(@widths $operation, $op, $widths, $flags);)*
    };
    (@widths $operation:expr, $op:ident, [$($width:literal)*], $flags:tt) => {
        $(integer_rows!(@flags $operation, $op, $width, $flags);)*
    };
    (@flags $operation:expr, $op:ident, $width:literal, [$($flags:ident)*]) => {
        $(if let Primitive::Int { op: Int::$op, width: $width, flags: $flags } = $operation {
            return Some(with_rule!(|a, b, _| int::binary_word(Int::$op, $width, $flags, a, b)));
        })*
    };
}

macro_rules! float_rows {
    ($operation:expr; $($op:ident $format:ident),*) => {
        $(if let Primitive::Float { op: float::BinaryOp::$op, format: Format::$format, flags: FastMath::NONE } = $operation {
            return Some(with_rule!(|a, b, _| float::binary_word(float::BinaryOp::$op, Format::$format, a, b)));
        })*
    };
}

const PLAIN: Flags = Flags::NONE;
const NSW: Flags = Flags::NSW;
const NUW: Flags = Flags::NUW;
const BOTH: Flags = NSW.union(NUW);
const EXACT: Flags = Flags::EXACT;
const DISJOINT: Flags = Flags::DISJOINT;

/// A bitwise operation is the same at every width.
fn widened(operation: Primitive) -> Primitive {
    match operation {
        Primitive::Int {
            op: op @ (Int::And | Int::Or | Int::Xor),
            flags,
            ..
        } => Primitive::Int {
            op,
            width: 64,
            flags,
        },
        // The two differ only where both decline.
        Primitive::Int {
            op: Int::SRemWrap,
            width,
            flags,
        } => Primitive::Int {
            op: Int::SRem,
            width,
            flags,
        },
        other => other,
    }
}

/// For the common operations on two scalars. They have no parameters.
pub fn scalar<C: Compiled>(operation: Primitive) -> Option<C> {
    let operation = widened(operation);
    integer_rows!(operation;
        Add [32 64] [PLAIN NSW NUW BOTH], Sub [32 64] [PLAIN NSW NUW BOTH], Mul [32 64] [PLAIN NSW NUW BOTH],
        Shl [32 64] [PLAIN NSW NUW BOTH], LShr [32 64] [PLAIN EXACT], AShr [32 64] [PLAIN EXACT],
        UDiv [32 64] [PLAIN], SDiv [32 64] [PLAIN], URem [32 64] [PLAIN], SRem [32 64] [PLAIN],
        SMin [32 64] [PLAIN], SMax [32 64] [PLAIN], UMin [32 64] [PLAIN], UMax [32 64] [PLAIN],
        Add [8 16] [PLAIN], Sub [8 16] [PLAIN], LShr [8 16] [PLAIN], UMax [8 16] [PLAIN], UMin [8 16] [PLAIN],
        And [64] [PLAIN], Or [64] [PLAIN DISJOINT], Xor [64] [PLAIN]
    );
    float_rows!(operation; Add F32, Sub F32, Mul F32, Div F32, Add F64, Sub F64, Mul F64, Div F64);
    float_rows!(operation; MaxNum F32, MinNum F32, Maximum F32, Minimum F32, MaxNumEitherZero F32, MinNumEitherZero F32);
    float_comparison(operation)
}

fn float_comparison<C: Compiled>(operation: Primitive) -> Option<C> {
    macro_rules! rows {
        ($($predicate:ident)*) => {
            $(rows!(@row $predicate F32); rows!(@row $predicate F64);)*
        };
        (@row $predicate:ident $format:ident) => {
            if let Primitive::FloatCompare { predicate: float::Predicate::$predicate, format: Format::$format, flags: FastMath::NONE } = operation {
                return Some(with_rule!(|a, b, _| float::compare_word(float::Predicate::$predicate, Format::$format, a, b).map(u64::from)));
            }
        };
    }
    rows!(Oeq Ogt Oge Olt Ole One Ord Uno Ueq Ugt Uge Ult Ule Une);
    None
}

/// For those of [`scalar`] that often come just before a branch.
pub fn step<C: Compiled>(operation: Primitive) -> Option<C> {
    integer_rows!(widened(operation); Add [32 64] [PLAIN NSW NUW BOTH], And [64] [PLAIN]);
    None
}

/// For the fewer that are common on vectors.
pub fn vector<C: Compiled>(operation: Primitive) -> Option<C> {
    let operation = widened(operation);
    integer_rows!(operation;
        Add [32] [PLAIN NSW], Sub [32] [PLAIN], Shl [32] [PLAIN], LShr [32] [PLAIN],
        Mul [32] [PLAIN NSW], And [64] [PLAIN], Or [64] [PLAIN], Xor [64] [PLAIN]
    );
    float_rows!(operation; Add F32, Sub F32, Mul F32, Add F64, Sub F64, Mul F64);
    None
}

/// For an integer operation with no flags, and its width, which is the first parameter.
pub(crate) fn at_any_width<C: Compiled>(operation: Primitive) -> Option<(C, u32)> {
    macro_rules! rows {
        ($($op:ident)*; $($predicate:ident)*) => {
            match operation {
                $(Primitive::Int { op: Int::$op, width, flags: PLAIN } => {
                    Some((with_rule!(|a, b, [width, _]| int::binary_word(Int::$op, width % 128, PLAIN, a, b)), width))
                })*
                $(Primitive::IntCompare { predicate: int::Predicate::$predicate, width } => {
                    let run = with_rule!(|a, b, [width, _]| Some(int::compare_word(int::Predicate::$predicate, width, a, b).into()));
                    Some((run, width))
                })*
                _ => None,
            }
        };
    }
    rows!(Add Sub Mul Shl LShr AShr And Or Xor SMin SMax UMin UMax; Eq Ne Slt Sgt Ult Ugt)
}

/// For an operation of one operand, and its parameters.
pub fn unary<C: Compiled>(operation: Primitive) -> Option<(C, [u32; 2])> {
    macro_rules! cast {
        ($cast:ident, $flags:expr) => {
            with_rule!(|a, _, [from, to]| int::cast_word(
                Cast::$cast,
                from % 128,
                to % 128,
                $flags,
                a
            ))
        };
        ($cast:ident, $flags:expr, $from:expr, $to:expr) => {
            with_rule!(|a, _, _| int::cast_word(Cast::$cast, $from, $to, $flags, a))
        };
    }
    let Primitive::IntCast {
        cast,
        from,
        to,
        flags,
    } = operation
    else {
        return of_floats(operation).map(|code| (code, [0; 2]));
    };
    let code = match (cast, flags, from, to) {
        (Cast::ZExt, PLAIN, ..) => cast!(ZExt, PLAIN, 64, 64),
        (Cast::ZExt, Flags::NNEG, 32, _) => cast!(ZExt, Flags::NNEG, 32, 64),
        (Cast::ZExt, Flags::NNEG, ..) => cast!(ZExt, Flags::NNEG),
        (Cast::SExt, _, 32, 64) => cast!(SExt, PLAIN, 32, 64),
        (Cast::SExt, ..) => cast!(SExt, PLAIN),
        (Cast::Trunc, PLAIN, _, 32) => cast!(Trunc, PLAIN, 64, 32),
        (Cast::Trunc, PLAIN, _, 8) => cast!(Trunc, PLAIN, 64, 8),
        (Cast::Trunc, PLAIN, ..) => cast!(Trunc, PLAIN),
        (Cast::Trunc, NSW, ..) => cast!(Trunc, NSW),
        (Cast::Trunc, NUW, ..) => cast!(Trunc, NUW),
        (Cast::Trunc, BOTH, ..) => cast!(Trunc, BOTH),
        _ => return None,
    };
    Some((code, [from, to]))
}

/// For an operation of one operand that takes or gives an `f32` or `f64`.
fn of_floats<C: Compiled>(operation: Primitive) -> Option<C> {
    use Format::{F32, F64};
    use Signedness::{Signed, Unsigned};
    macro_rules! rows {
        ($(Primitive::$variant:ident $fields:tt),* $(,)?) => {
            $(if let Primitive::$variant $fields = operation {
                return Some(with_rule!(|a, _, _| Primitive::$variant $fields.evaluate([a; 3], None)));
            })*
        };
    }
    macro_rules! in_formats {
        ($($format:ident)*) => {$(
            rows!(
                Primitive::FromInt { format: $format, signedness: Signed, width: 32, flags: PLAIN },
                Primitive::FromInt { format: $format, signedness: Signed, width: 64, flags: PLAIN },
                Primitive::FromInt { format: $format, signedness: Unsigned, width: 32, flags: PLAIN },
                Primitive::FromInt { format: $format, signedness: Unsigned, width: 32, flags: Flags::NNEG },
                Primitive::ToInt { format: $format, signedness: Signed, width: 32 },
                Primitive::ToInt { format: $format, signedness: Unsigned, width: 32 },
                Primitive::FloatUnary { op: float::UnaryOp::Neg, format: $format, flags: FastMath::NONE },
                Primitive::FloatUnary { op: float::UnaryOp::Abs, format: $format, flags: FastMath::NONE },
                Primitive::FloatUnary { op: float::UnaryOp::Sqrt, format: $format, flags: FastMath::NONE },
            );
        )*};
    }
    in_formats!(F32 F64);
    rows!(
        Primitive::Convert {
            from: F32,
            to: F64,
            flags: FastMath::NONE,
            rounding: Rounding::NearestEven
        },
        Primitive::Convert {
            from: F64,
            to: F32,
            flags: FastMath::NONE,
            rounding: Rounding::NearestEven
        }
    );
    None
}
