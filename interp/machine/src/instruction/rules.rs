//! The common primitives as types, so that the one rule of `semantics` compiles to a few host
//! instructions.
//!
//! The functions here are tables. Each has a row for every primitive that is worth code of its own,
//! and gives that code in whatever form the caller asks for: a handler, or a loop over columns. A
//! primitive that has no row runs all the same, through [`Primitive::evaluate`].

use mliri_semantics::Signedness::{Signed, Unsigned};
use mliri_semantics::float::Format::{F32, F64};
use mliri_semantics::float::{self, BinaryOp as Float, FastMath, Rounding};
use mliri_semantics::int::{self, BinaryOp as Int, Cast, Flags};

use super::Primitive;

/// An operation that is known at compile time, but for its parameters.
pub trait Rule {
    /// As [`Primitive::evaluate`]. The table that gave the rule says what the parameters are.
    fn apply(a: u64, b: u64, parameters: [u32; 2]) -> Option<u64>;
}

/// Code that is compiled once for each rule.
pub trait Compiled {
    fn of<R: Rule>() -> Self;
}

/// The code for a rule that is written as a closure.
macro_rules! with_rule {
    (|$a:pat_param, $b:pat_param, $parameters:pat_param| $body:expr) => {{
        struct Row;
        impl Rule for Row {
            #[inline(always)]
            fn apply($a: u64, $b: u64, $parameters: [u32; 2]) -> Option<u64> {
                $body
            }
        }
        Compiled::of::<Row>()
    }};
}

/// Returns the code for `$rule` if `$operation` is this primitive. The rule is by default
/// `Primitive::evaluate`. Rows with many handlers name the function that it calls, which takes the
/// host's compiler far less time to inline.
macro_rules! row {
    ($operation:expr, $variant:ident $fields:tt) => {
        row!($operation, $variant $fields => |a, b| {
            let primitive = Primitive::$variant $fields;
            primitive.evaluate([a, b, a], None)
        })
    };
    ($operation:expr, $variant:ident $fields:tt => |$a:ident, $b:ident| $rule:expr) => {
        if let Primitive::$variant $fields = $operation {
            return Some(with_rule!(|$a, $b, _| $rule));
        }
    };
}

/// A [`row`] for each integer operation at each of its widths, with each of its flags.
macro_rules! integer_rows {
    ($operation:expr; $($op:ident $widths:tt $flags:tt),*) => {
        $(integer_rows!(@widths $operation, $op, $widths, $flags);)*
    };
    (@widths $operation:expr, $op:ident, [$($width:literal)*], $flags:tt) => {
        $(integer_rows!(@flags $operation, $op, $width, $flags);)*
    };
    (@flags $operation:expr, $op:ident, $width:literal, [$($flags:ident)*]) => {
        $(row!($operation, Int { op: Int::$op, width: $width, flags: $flags } => |a, b| {
            int::binary_word(Int::$op, $width, $flags, a, b)
        });)*
    };
}

/// A [`row`] for each float operation in one format, with no flags.
macro_rules! float_rows {
    ($operation:expr, $format:ident; $($op:ident)*) => {
        $(row!($operation, Float { op: Float::$op, format: $format, flags: STRICT } => |a, b| {
            float::binary_word(Float::$op, $format, a, b)
        });)*
    };
}

const STRICT: FastMath = FastMath::NONE;
const PLAIN: Flags = Flags::NONE;
const NSW: Flags = Flags::NSW;
const NUW: Flags = Flags::NUW;
const BOTH: Flags = NSW.union(NUW);
const EXACT: Flags = Flags::EXACT;
const NNEG: Flags = Flags::NNEG;
const DISJOINT: Flags = Flags::DISJOINT;

/// A primitive that has the same plain case, so that both can share one row.
fn canonical(operation: Primitive) -> Primitive {
    match operation {
        // A bitwise operation is the same at every width.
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
    let operation = canonical(operation);
    integer_rows!(operation;
        Add [32 64] [PLAIN NSW NUW BOTH], Sub [32 64] [PLAIN NSW NUW BOTH],
        Mul [32 64] [PLAIN NSW NUW BOTH], Shl [32 64] [PLAIN NSW NUW BOTH],
        LShr [32 64] [PLAIN EXACT], AShr [32 64] [PLAIN EXACT],
        UDiv [32 64] [PLAIN], SDiv [32 64] [PLAIN], URem [32 64] [PLAIN], SRem [32 64] [PLAIN],
        SMin [32 64] [PLAIN], SMax [32 64] [PLAIN], UMin [32 64] [PLAIN], UMax [32 64] [PLAIN],
        Add [8 16] [PLAIN], Sub [8 16] [PLAIN], LShr [8 16] [PLAIN],
        UMax [8 16] [PLAIN], UMin [8 16] [PLAIN],
        And [64] [PLAIN], Or [64] [PLAIN DISJOINT], Xor [64] [PLAIN]
    );
    float_rows!(operation, F32; Add Sub Mul Div);
    float_rows!(operation, F32; MaxNum MinNum Maximum Minimum MaxNumEitherZero MinNumEitherZero);
    float_rows!(operation, F64; Add Sub Mul Div);
    float_comparison(operation)
}

fn float_comparison<C: Compiled>(operation: Primitive) -> Option<C> {
    use float::Predicate::*;
    macro_rules! rows {
        ($($predicate:ident)*) => {
            $(rows!(@row $predicate F32); rows!(@row $predicate F64);)*
        };
        (@row $predicate:ident $format:ident) => {
            row!(
                operation,
                FloatCompare { predicate: $predicate, format: $format, flags: STRICT } => |a, b| {
                    float::compare_word($predicate, $format, a, b).map(u64::from)
                }
            )
        };
    }
    rows!(Oeq Ogt Oge Olt Ole One Ord Uno Ueq Ugt Uge Ult Ule Une);
    None
}

/// For those of [`scalar`] that often come just before a branch.
pub fn step<C: Compiled>(operation: Primitive) -> Option<C> {
    integer_rows!(canonical(operation); Add [32 64] [PLAIN NSW NUW BOTH], And [64] [PLAIN]);
    None
}

/// For those of [`scalar`] that are common on vectors and tensors.
pub fn vector<C: Compiled>(operation: Primitive) -> Option<C> {
    let operation = canonical(operation);
    integer_rows!(operation;
        Add [32] [PLAIN NSW], Sub [32] [PLAIN], Shl [32] [PLAIN], LShr [32] [PLAIN],
        Mul [32] [PLAIN NSW], And [64] [PLAIN], Or [64] [PLAIN], Xor [64] [PLAIN]
    );
    float_rows!(operation, F32; Add Sub Mul);
    float_rows!(operation, F64; Add Sub Mul);
    None
}

/// For an integer operation with no flags, and its width, which is the first parameter.
pub(crate) fn at_any_width<C: Compiled>(operation: Primitive) -> Option<(C, u32)> {
    macro_rules! rows {
        ($($op:ident)*; $($predicate:ident)*) => {
            match operation {
                $(Primitive::Int { op: Int::$op, width, flags: PLAIN } => {
                    let code = with_rule!(|a, b, [width, _]| {
                        int::binary_word(Int::$op, width % 128, PLAIN, a, b)
                    });
                    Some((code, width))
                })*
                $(Primitive::IntCompare { predicate: int::Predicate::$predicate, width } => {
                    let code = with_rule!(|a, b, [width, _]| {
                        Some(int::compare_word(int::Predicate::$predicate, width, a, b).into())
                    });
                    Some((code, width))
                })*
                _ => None,
            }
        };
    }
    rows!(Add Sub Mul Shl LShr AShr And Or Xor SMin SMax UMin UMax; Eq Ne Slt Sgt Ult Ugt)
}

/// For an operation of one operand, and its parameters, which for an integer cast are its two
/// widths.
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
        (Cast::ZExt, NNEG, 32, _) => cast!(ZExt, NNEG, 32, 64),
        (Cast::ZExt, NNEG, ..) => cast!(ZExt, NNEG),
        (Cast::SExt, _, 32, 64) => cast!(SExt, PLAIN, 32, 64),
        (Cast::SExt, _, 8, 32) => cast!(SExt, PLAIN, 8, 32),
        (Cast::SExt, _, 16, 32) => cast!(SExt, PLAIN, 16, 32),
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
    use float::UnaryOp::{Abs, Neg, Sqrt};
    const NEAREST: Rounding = Rounding::NearestEven;
    macro_rules! rows {
        ($($format:ident)*) => {$(
            rows!(@from_int $format, Signed 32 PLAIN, Signed 64 PLAIN);
            rows!(@from_int $format, Unsigned 32 PLAIN, Unsigned 32 NNEG);
            row!(operation, ToInt { format: $format, signedness: Signed, width: 32 });
            row!(operation, ToInt { format: $format, signedness: Unsigned, width: 32 });
            row!(operation, FloatUnary { op: Neg, format: $format, flags: STRICT });
            row!(operation, FloatUnary { op: Abs, format: $format, flags: STRICT });
            row!(operation, FloatUnary { op: Sqrt, format: $format, flags: STRICT });
        )*};
        (@from_int $format:ident, $($signedness:ident $width:literal $flags:ident),*) => {$(
            row!(operation, FromInt {
                format: $format, signedness: $signedness, width: $width, flags: $flags
            });
        )*};
    }
    rows!(F32 F64);
    row!(
        operation,
        Convert {
            from: F32,
            to: F64,
            flags: STRICT,
            rounding: NEAREST
        }
    );
    row!(
        operation,
        Convert {
            from: F64,
            to: F32,
            flags: STRICT,
            rounding: NEAREST
        }
    );
    None
}
