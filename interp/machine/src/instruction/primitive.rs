//! The operations on numbers that the machine knows by name, so that it can compile handlers and
//! loops for them. Their meanings are those of `semantics`.

use mliri_semantics::float::{self, FastMath, Format, Mode, Rounding};
use mliri_semantics::int::{self, Flags};
use mliri_semantics::{Chooser, Env, Number, Signedness};

use super::WIDE;
use crate::stop::Result;

/// An operation on one lane, with its types and flags. A `width` or `format` is that of the
/// operands, unless the variant says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    Int {
        op: int::BinaryOp,
        width: u32,
        flags: Flags,
    },
    IntUnary {
        op: int::UnaryOp,
        width: u32,
    },
    IntCompare {
        predicate: int::Predicate,
        width: u32,
    },
    /// Whether `op` overflows.
    Overflows {
        op: int::OverflowOp,
        width: u32,
    },
    /// The result of `op`, which wraps if it overflows.
    Wrapped {
        op: int::OverflowOp,
        width: u32,
    },
    IntCast {
        cast: int::Cast,
        from: u32,
        to: u32,
        flags: Flags,
    },
    FunnelShift {
        direction: int::Direction,
        width: u32,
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
    /// `a * b + c`, rounded once.
    Fma {
        format: Format,
        flags: FastMath,
    },
    /// `a * b + c`, rounded once or twice. The plain choice is twice.
    MultiplyAdd {
        format: Format,
        flags: FastMath,
    },
    Convert {
        from: Format,
        to: Format,
        flags: FastMath,
        rounding: Rounding,
    },
    /// From an integer of `width` bits to a float of `format`.
    FromInt {
        format: Format,
        signedness: Signedness,
        width: u32,
        flags: Flags,
    },
    /// From a float of `format` to an integer of `width` bits.
    ToInt {
        format: Format,
        signedness: Signedness,
        width: u32,
    },
    /// The second operand if the first is true, and otherwise the third.
    Select,
    /// The bits of the operand, as in a bitcast.
    Identity,
}

/// Which sides of a primitive are [`Form::Wide`](super::Form::Wide).
#[derive(Clone, Copy, Debug)]
pub(crate) struct WideSides {
    pub operands: bool,
    pub result: bool,
}

/// Three operands, of which those that an operation does not take repeat the first.
#[inline(always)]
pub fn padded<T: Copy>(operands: &[T]) -> [T; 3] {
    std::array::from_fn(|position| *operands.get(position).unwrap_or(&operands[0]))
}

impl Primitive {
    /// How many operands it takes.
    #[inline]
    pub fn arity(self) -> usize {
        match self {
            Self::IntUnary { .. }
            | Self::IntCast { .. }
            | Self::FloatUnary { .. }
            | Self::Convert { .. }
            | Self::FromInt { .. }
            | Self::ToInt { .. }
            | Self::Identity => 1,
            Self::Int { .. }
            | Self::IntCompare { .. }
            | Self::Overflows { .. }
            | Self::Wrapped { .. }
            | Self::Float { .. }
            | Self::FloatCompare { .. } => 2,
            Self::FunnelShift { .. }
            | Self::Fma { .. }
            | Self::MultiplyAdd { .. }
            | Self::Select => 3,
        }
    }

    /// The widths of its operands and of its result. It is `None` for one that takes any.
    pub fn widths(self) -> Option<(u32, u32)> {
        Some(match self {
            Self::Int { width, .. }
            | Self::IntUnary { width, .. }
            | Self::Wrapped { width, .. }
            | Self::FunnelShift { width, .. } => (width, width),
            Self::IntCompare { width, .. } | Self::Overflows { width, .. } => (width, 1),
            Self::IntCast { from, to, .. } => (from, to),
            Self::Float { format, .. }
            | Self::FloatUnary { format, .. }
            | Self::Fma { format, .. }
            | Self::MultiplyAdd { format, .. } => (format.width(), format.width()),
            Self::FloatCompare { format, .. } => (format.width(), 1),
            Self::Convert { from, to, .. } => (from.width(), to.width()),
            Self::FromInt { format, width, .. } => (width, format.width()),
            Self::ToInt { format, width, .. } => (format.width(), width),
            Self::Select | Self::Identity => return None,
        })
    }

    /// The meaning, for numbers of any width and for poison and undef.
    pub fn apply(self, operands: &[&Number], env: &mut Env) -> Result<Number> {
        let [a, b, c] = padded(operands);
        Ok(match self {
            Self::Int { op, flags, .. } => int::binary(op, flags, a, b, env)?,
            Self::IntUnary { op, .. } => int::unary(op, a, env),
            Self::IntCompare { predicate, .. } => int::compare(predicate, a, b, env),
            Self::Overflows { op, .. } => int::with_overflow(op, a, b, env).1,
            Self::Wrapped { op, .. } => int::with_overflow(op, a, b, env).0,
            Self::IntCast {
                cast, to, flags, ..
            } => int::cast(cast, to, flags, a, env),
            Self::FunnelShift { direction, .. } => int::funnel_shift(direction, a, b, c, env),
            Self::Float { op, format, flags } => float::binary(op, format, flags, a, b, env),
            Self::FloatUnary { op, format, flags } => float::unary(op, format, flags, a, env),
            Self::FloatCompare {
                predicate,
                format,
                flags,
            } => float::compare(predicate, format, flags, a, b, env),
            Self::Fma { format, flags } => float::fma(format, flags, a, b, c, env),
            Self::MultiplyAdd { format, flags } => float::fmuladd(format, flags, a, b, c, env),
            Self::Convert {
                from,
                to,
                flags,
                rounding,
            } => float::convert(from, to, Mode::new(flags, rounding), a, env),
            Self::FromInt {
                format,
                signedness,
                width,
                flags,
            } => {
                // A cast to the same width does nothing but check `nneg`.
                let checked = int::cast(int::Cast::ZExt, width, flags, a, env);
                float::from_int(format, signedness, FastMath::NONE, &checked, env)
            }
            Self::ToInt {
                format,
                signedness,
                width,
            } => float::to_int(format, signedness, width, a, env),
            Self::Select => mliri_semantics::select(a, b, c),
            Self::Identity => a.clone(),
        })
    }

    /// The plain case of [`Self::apply`]: the operands, which are [`padded`], and the result are
    /// defined and have at most 64 bits. It declines any other.
    ///
    /// `plain` is the chooser if the run takes the plain side of every choice and nobody counts
    /// them.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn evaluate(self, operands: [u64; 3], plain: Option<&mut Chooser>) -> Option<u64> {
        use float::BinaryOp::{Add, Mul};
        let [a, b, c] = operands;
        let is_plain = plain.is_some();
        let evaluation = Evaluation { operands, is_plain };
        match self {
            Self::Int { op, width, flags } => int::binary_word(op, width, flags, a, b),
            Self::IntUnary { op, width } => int::unary_word(op, width, a),
            Self::IntCompare { predicate, width } => {
                Some(int::compare_word(predicate, width, a, b).into())
            }
            Self::Overflows { op, width } => {
                Some(int::with_overflow_word(op, width, a, b).1.into())
            }
            Self::Wrapped { op, width } => Some(int::with_overflow_word(op, width, a, b).0),
            Self::IntCast {
                cast,
                from,
                to,
                flags,
            } => int::cast_word(cast, from, to, flags, a),
            Self::FunnelShift { direction, width } => {
                Some(int::funnel_shift_word(direction, width, a, b, c))
            }
            Self::Float { op, format, flags } => {
                evaluation.under_flags(format, flags, float::binary_word(op, format, a, b)?)
            }
            Self::FloatUnary { op, format, flags } => {
                let result = match float::unary_word(op, format, a) {
                    Some(exact) => exact,
                    None => float::approximate_word(op, format, a, plain?)?,
                };
                evaluation.under_flags(format, flags, result)
            }
            Self::FloatCompare {
                predicate,
                format,
                flags,
            } => {
                // The result is no float, so only the operands are tested.
                evaluation.under_flags(format, flags, a)?;
                float::compare_word(predicate, format, a, b).map(u64::from)
            }
            Self::Fma { format, flags } => {
                evaluation.under_flags(format, flags, float::fma_word(format, a, b, c)?)
            }
            Self::MultiplyAdd { .. } if !is_plain => None,
            Self::MultiplyAdd { format, flags } => {
                let product = evaluation.under_flags(
                    format,
                    flags,
                    float::binary_word(Mul, format, a, b)?,
                )?;
                evaluation.under_flags(format, flags, float::binary_word(Add, format, product, c)?)
            }
            Self::Convert {
                from,
                to,
                flags,
                rounding,
            } => {
                let is_default = flags.is_empty() && rounding == Rounding::NearestEven;
                is_default.then(|| float::convert_word(from, to, a))?
            }
            Self::FromInt {
                format,
                signedness,
                width,
                flags,
            } => {
                let checked = int::cast_word(int::Cast::ZExt, width, width, flags, a)?;
                float::from_int_word(format, signedness, width, checked)
            }
            Self::ToInt {
                format,
                signedness,
                width,
            } => float::to_int_word(format, signedness, width, a),
            Self::Select => Some(if a != 0 { b } else { c }),
            Self::Identity => Some(a),
        }
    }

    /// `None` unless [`Self::evaluate_wide`] is the function for this primitive.
    #[inline(always)]
    pub(crate) fn wide_sides(self) -> Option<WideSides> {
        let (operand_width, result_width) = match self {
            Self::Int { width, .. } => (width, width),
            Self::IntCompare { width, .. } => (width, 1),
            Self::IntCast { from, to, .. } => (from, to),
            _ => return None,
        };
        let sides = WideSides {
            operands: operand_width == WIDE,
            result: result_width == WIDE,
        };
        (sides.operands || sides.result).then_some(sides)
    }

    /// As [`Self::evaluate`], for a primitive that has a wide side.
    #[inline]
    pub(crate) fn evaluate_wide(self, [a, b]: [u128; 2]) -> Option<u128> {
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
            } => int::cast_u128(cast, from, to, flags, a),
            _ => None,
        }
    }
}

/// What the fast-math flags of a primitive are tested against.
#[derive(Clone, Copy)]
struct Evaluation {
    operands: [u64; 3],
    /// Whether the run takes the plain side of every choice, and nobody counts them.
    is_plain: bool,
}

impl Evaluation {
    /// Declines where the flags would make the result poison, or leave a choice.
    #[inline(always)]
    fn under_flags(self, format: Format, flags: FastMath, result: u64) -> Option<u64> {
        (flags.is_empty() || self.is_unaffected(format, flags, result)).then_some(result)
    }

    fn is_unaffected(self, format: Format, flags: FastMath, result: u64) -> bool {
        let [a, b, c] = self.operands;
        let is_ignored = |word| float::fastmath_ignores_word(format, flags, word);
        (self.is_plain || !flags.intersects(LOOSE)) && [a, b, c, result].into_iter().all(is_ignored)
    }
}

/// The flags under which a result may differ from IEEE's, whatever the operands are.
pub(super) const LOOSE: FastMath = FastMath::ARCP
    .union(FastMath::CONTRACT)
    .union(FastMath::AFN)
    .union(FastMath::REASSOC);
