//! An operation on defined numbers that fit slots, as a value: one for every lane of a vector or
//! tensor.

use mliri_semantics::float::{self, FastMath, Format};
use mliri_semantics::int::{self, Flags};
use mliri_semantics::{Chooser, Signedness};

use super::{Instruction, Pair, Slot, Test, WIDE};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Int {
        op: int::BinaryOp,
        width: u8,
        flags: Flags,
    },
    IntUnary {
        op: int::UnaryOp,
        width: u8,
    },
    IntCompare {
        predicate: int::Predicate,
        width: u8,
    },
    /// Whether the operation overflows.
    Overflows {
        op: int::OverflowOp,
        width: u8,
    },
    /// Its wrapped result.
    Wrapped {
        op: int::OverflowOp,
        width: u8,
    },
    IntCast {
        cast: int::Cast,
        from: u8,
        to: u8,
        flags: Flags,
    },
    FunnelShift {
        direction: int::Direction,
        width: u8,
    },
    Float {
        op: float::BinaryOp,
        format: Format,
        flags: FastMath,
    },
    FloatUnary {
        op: float::UnaryOp,
        format: Format,
        flags: FastMath,
    },
    FloatCompare {
        predicate: float::Predicate,
        format: Format,
        flags: FastMath,
    },
    Fma {
        format: Format,
        flags: FastMath,
    },
    /// Fused or not; the plain choice is not.
    MultiplyAdd {
        format: Format,
        flags: FastMath,
    },
    Convert {
        from: Format,
        to: Format,
    },
    FromInt {
        format: Format,
        signedness: Signedness,
        width: u8,
        flags: Flags,
    },
    ToInt {
        format: Format,
        signedness: Signedness,
        width: u8,
    },
}

/// The flags under which a result may be another than IEEE's, whatever the operands are.
const LOOSE: FastMath = FastMath::ARCP
    .union(FastMath::CONTRACT)
    .union(FastMath::AFN)
    .union(FastMath::REASSOC);

/// Evaluates `$body` with `$name` bound to the operation, which is a constant there if it is a
/// common one, so that a loop in the body is compiled for it.
macro_rules! specialise {
    ($operation:expr, $name:ident => $body:expr) => {
        specialise!(@each $operation, $name, $body, [Add F32, Mul F32], [Add])
    };
    (@each $operation:expr, $name:ident, $body:expr, [$($op:ident $format:ident),*], [$($int:ident),*]) => {{
        use mliri_semantics::{float, int};
        use $crate::instruction::Operation;
        match $operation {
            $(Operation::Float { op: float::BinaryOp::$op, format: float::Format::$format, flags } if flags.is_empty() => {
                let $name = Operation::Float {
                    op: float::BinaryOp::$op,
                    format: float::Format::$format,
                    flags: float::FastMath::NONE,
                };
                $body
            })*
            $(Operation::Int { op: int::BinaryOp::$int, width: 32, flags } => {
                let $name = Operation::Int { op: int::BinaryOp::$int, width: 32, flags };
                $body
            })*
            $name => $body,
        }
    }};
}
pub(crate) use specialise;

impl Operation {
    /// `None` where the general function must decide. `plain` is the chooser if the run takes the
    /// plain side of every choice and nobody counts them. Operands that the operation does not take
    /// repeat the first.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn evaluate(self, [a, b, c]: [u64; 3], plain: Option<&mut Chooser>) -> Option<u64> {
        let is_plain = plain.is_some();
        let under = |format, flags: FastMath, result: Option<u64>| {
            let is_ignored = |word| float::fastmath_ignores_word(format, flags, word);
            let holds = |result| {
                (is_plain || flags.intersection(LOOSE).is_empty())
                    && [a, b, c, result].into_iter().all(is_ignored)
            };
            result.filter(|&result| flags.is_empty() || holds(result))
        };
        match self {
            Self::Int { op, width, flags } => int::binary_word(op, width.into(), flags, a, b),
            Self::IntUnary { op, width } => int::unary_word(op, width.into(), a),
            Self::IntCompare { predicate, width } => {
                Some(int::compare_word(predicate, width.into(), a, b).into())
            }
            Self::Overflows { op, width } => {
                Some(int::with_overflow_word(op, width.into(), a, b).1.into())
            }
            Self::Wrapped { op, width } => Some(int::with_overflow_word(op, width.into(), a, b).0),
            Self::IntCast {
                cast,
                from,
                to,
                flags,
            } => int::cast_word(cast, from.into(), to.into(), flags, a),
            Self::FunnelShift { direction, width } => {
                Some(int::funnel_shift_word(direction, width.into(), a, b, c))
            }
            Self::Float { op, format, flags } => {
                under(format, flags, float::binary_word(op, format, a, b))
            }
            Self::FloatUnary { op, format, flags } => under(
                format,
                flags,
                float::unary_word(op, format, a)
                    .or_else(|| float::approximate_word(op, format, a, plain?)),
            ),
            Self::FloatCompare {
                predicate,
                format,
                flags,
            } => under(format, flags, Some(a))
                .and(float::compare_word(predicate, format, a, b))
                .map(u64::from),
            Self::Fma { format, flags } => under(format, flags, float::fma_word(format, a, b, c)),
            Self::MultiplyAdd { format, flags } => {
                let product = under(
                    format,
                    flags,
                    float::binary_word(float::BinaryOp::Mul, format, a, b),
                )?;
                under(
                    format,
                    flags,
                    float::binary_word(float::BinaryOp::Add, format, product, c),
                )
                .filter(|_| is_plain)
            }
            Self::Convert { from, to } => float::convert_word(from, to, a),
            Self::FromInt {
                format,
                signedness,
                width,
                flags,
            } => {
                let checked =
                    int::cast_word(int::Cast::ZExt, width.into(), width.into(), flags, a)?;
                float::from_int_word(format, signedness, width.into(), checked)
            }
            Self::ToInt {
                format,
                signedness,
                width,
            } => float::to_int_word(format, signedness, width.into(), a),
        }
    }

    /// Whether the operands are [`Form::Wide`](super::Form::Wide), and whether the result is.
    #[inline(always)]
    pub fn wide_sides(self) -> (bool, bool) {
        let is_wide = |width: u8| u32::from(width) == WIDE;
        match self {
            Self::Int { width, .. } => (is_wide(width), is_wide(width)),
            Self::IntCompare { width, .. } => (is_wide(width), false),
            Self::IntCast { from, to, .. } => (is_wide(from), is_wide(to)),
            _ => (false, false),
        }
    }

    /// As [`Self::evaluate`], for an operation that has a wide side.
    #[inline]
    pub fn evaluate_wide(self, [a, b]: [u128; 2]) -> Option<u128> {
        match self {
            Self::Int { op, flags, .. } => int::binary_u128(op, WIDE, flags, a, b),
            Self::IntCompare { predicate, .. } => {
                Some(int::compare_u128(predicate, WIDE, a, b).into())
            }
            Self::IntCast {
                cast,
                from,
                to,
                flags,
            } => int::cast_u128(cast, from.into(), to.into(), flags, a),
            _ => None,
        }
    }

    pub(crate) fn instruction(
        self,
        to: Slot,
        operands @ [a, b, _]: [Slot; 3],
        lanes: u8,
        is_whole_op: bool,
    ) -> Instruction {
        match self {
            Self::IntCompare { predicate, width } if lanes == 1 => {
                comparison(to, predicate, Pair { a, b, width }, false)
            }
            operation => Instruction::Compute {
                to,
                operands,
                operation,
                lanes,
                is_whole_op,
            },
        }
    }
}

/// A signed comparison of pointers declines: their provenance reads as undef bits.
pub fn comparison(
    to: Slot,
    predicate: int::Predicate,
    pair: Pair,
    of_pointers: bool,
) -> Instruction {
    use int::Predicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
    let test = match predicate {
        Eq | Ne if of_pointers => Test::SameAddress,
        Eq | Ne => Test::Equal,
        Slt | Sle | Sgt | Sge => Test::Less,
        Ult | Ule | Ugt | Uge if of_pointers => Test::LowerAddress,
        Ult | Ule | Ugt | Uge => Test::Below,
    };
    let swapped = matches!(predicate, Sgt | Sle | Ugt | Ule);
    let pair = if swapped {
        Pair {
            a: pair.b,
            b: pair.a,
            ..pair
        }
    } else {
        pair
    };
    Instruction::Compare {
        to,
        test,
        pair,
        negated: matches!(predicate, Ne | Sle | Sge | Ule | Uge),
    }
}
