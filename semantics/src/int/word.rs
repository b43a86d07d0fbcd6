//! Integer operations on defined operands that fit a machine word.
//!
//! Operands and results are zero-extended. `None` means "ask the general function".

use super::{BinaryOp, Cast, Direction, Flags, OverflowOp, Predicate, UnaryOp};
use crate::Signedness;
use crate::bits::{mask, sign_extend};

/// Defines the binary operations for widths up to that of one machine type.
///
/// An operand shifted to the top of the machine type overflows it exactly when it overflows its own
/// width.
macro_rules! binary_in {
    ($name:ident, $unsigned:ty, $signed:ty) => {
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $name(
            op: BinaryOp,
            width: u32,
            flags: Flags,
            a: $unsigned,
            b: $unsigned,
        ) -> Option<$unsigned> {
            use BinaryOp::*;
            if width == 0 {
                return None;
            }
            let spare = <$unsigned>::BITS - width;
            let all_ones = <$unsigned>::MAX >> spare;
            let sign_bit = all_ones ^ (all_ones >> 1);
            let top = |x: $unsigned| x << spare;
            let signed_top = |x: $unsigned| top(x) as $signed;
            let signed = |x: $unsigned| signed_top(x) >> spare;
            let nsw = flags.contains(Flags::NSW);
            let nuw = flags.contains(Flags::NUW);
            let exact = flags.contains(Flags::EXACT);
            let amount = || (b < width as $unsigned).then_some(b as u32);
            let signed_division = || {
                let defined = b != 0 && (a != sign_bit || b != all_ones);
                defined.then(|| {
                    (
                        signed(a).wrapping_div(signed(b)),
                        signed(a).wrapping_rem(signed(b)),
                    )
                })
            };
            let (result, is_poison) = match op {
                Add => {
                    let (sum, overflow) = signed_top(a).overflowing_add(signed_top(b));
                    let is_poison = (nsw & overflow) | (nuw & top(a).overflowing_add(top(b)).1);
                    (sum as $unsigned >> spare, is_poison)
                }
                Sub => {
                    let (difference, overflow) = signed_top(a).overflowing_sub(signed_top(b));
                    let is_poison = (nsw & overflow) | (nuw & (a < b));
                    (difference as $unsigned >> spare, is_poison)
                }
                Mul => {
                    let (product, overflow) = signed_top(a).overflowing_mul(signed(b));
                    let is_poison = (nsw & overflow) || (nuw && top(a).overflowing_mul(b).1);
                    (product as $unsigned >> spare, is_poison)
                }
                UDiv => (a.checked_div(b)?, exact && a % b != 0),
                URem => (a.checked_rem(b)?, false),
                CeilDivU => (a.checked_div(b)? + <$unsigned>::from(a % b != 0), false),
                SDiv => signed_division().map(|(quotient, remainder)| {
                    (quotient as $unsigned & all_ones, exact && remainder != 0)
                })?,
                SRem | SRemWrap => (signed_division()?.1 as $unsigned & all_ones, false),
                CeilDivS | FloorDivS => {
                    let (quotient, remainder) = signed_division()?;
                    let step = match (op, (a ^ b) & sign_bit != 0) {
                        (CeilDivS, false) if remainder != 0 => 1,
                        (FloorDivS, true) if remainder != 0 => -1,
                        _ => 0,
                    };
                    ((quotient + step) as $unsigned & all_ones, false)
                }
                Shl => {
                    let by = amount()?;
                    let shifted = (a << by) & all_ones;
                    let is_poison =
                        (nsw && signed(shifted) >> by != signed(a)) || (nuw && shifted >> by != a);
                    (shifted, is_poison)
                }
                LShr => (a >> amount()?, exact && a >> b << b != a),
                AShr => (
                    (signed(a) >> amount()?) as $unsigned & all_ones,
                    exact && a >> b << b != a,
                ),
                And => (a & b, false),
                Or => (a | b, flags.contains(Flags::DISJOINT) & (a & b != 0)),
                Xor => (a ^ b, false),
                SMin => (if signed_top(a) < signed_top(b) { a } else { b }, false),
                SMax => (if signed_top(a) > signed_top(b) { a } else { b }, false),
                UMin => (a.min(b), false),
                UMax => (a.max(b), false),
                SAddSat => (
                    signed_top(a).saturating_add(signed_top(b)) as $unsigned >> spare,
                    false,
                ),
                UAddSat => (top(a).saturating_add(top(b)) >> spare, false),
                SSubSat => (
                    signed_top(a).saturating_sub(signed_top(b)) as $unsigned >> spare,
                    false,
                ),
                USubSat => (a.saturating_sub(b), false),
                MulHighU => (a.checked_mul(b)?.checked_shr(width)?, false),
                MulHighS => (
                    signed(a).checked_mul(signed(b))?.checked_shr(width)? as $unsigned & all_ones,
                    false,
                ),
                SShlSat | UShlSat | ClMul | Pow => return None,
            };
            if is_poison { None } else { Some(result) }
        }
    };
}

binary_in!(binary_u32, u32, i32);
binary_in!(binary_u64, u64, i64);
binary_in!(binary_u128, u128, i128);

/// [`binary`](super::binary) on words. It may also decline the rare `SShlSat`, `UShlSat`, `ClMul`
/// and `Pow`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn binary_word(op: BinaryOp, width: u32, flags: Flags, a: u64, b: u64) -> Option<u64> {
    use BinaryOp::*;
    match op {
        Add | Sub | Mul | UDiv | SDiv | URem | SRem if width == 32 => {
            binary_u32(op, 32, flags, a as u32, b as u32).map(u64::from)
        }
        MulHighS | MulHighU => {
            binary_u128(op, width, flags, a.into(), b.into()).map(|high| high as u64)
        }
        _ => binary_u64(op, width, flags, a, b),
    }
}

/// The wrapped result, and whether it overflowed.
#[inline(always)]
pub fn with_overflow_word(op: OverflowOp, width: u32, a: u64, b: u64) -> (u64, bool) {
    let (op, signedness) = op.parts();
    let promise = if signedness == Signedness::Signed {
        Flags::NSW
    } else {
        Flags::NUW
    };
    let wrapped = binary_word(op, width, Flags::NONE, a, b).unwrap_or(0);
    let overflowed = width > 0 && binary_word(op, width, promise, a, b).is_none();
    (wrapped, overflowed)
}

#[inline(always)]
pub fn unary_word(op: UnaryOp, width: u32, a: u64) -> Option<u64> {
    use UnaryOp::*;
    if width == 0 {
        return None;
    }
    let spare = 64 - width;
    Some(match op {
        AbsMinPoison if a == 1 << (width - 1) => return None,
        CtlzZeroPoison | CttzZeroPoison if a == 0 => return None,
        Abs | AbsMinPoison => sign_extend(width, a).unsigned_abs(),
        Ctlz | CtlzZeroPoison => (a.leading_zeros() - spare).into(),
        Cttz | CttzZeroPoison => a.trailing_zeros().min(width).into(),
        Ctpop => a.count_ones().into(),
        BSwap => a.swap_bytes() >> spare,
        BitReverse => a.reverse_bits() >> spare,
    })
}

/// Defines the comparisons and the casts for widths up to that of one machine type.
macro_rules! compare_and_cast_in {
    ($compare:ident, $cast:ident, $unsigned:ty, $signed:ty) => {
        #[inline(always)]
        pub fn $compare(predicate: Predicate, width: u32, a: $unsigned, b: $unsigned) -> bool {
            let signed = |x: $unsigned| x.wrapping_shl(width.wrapping_neg()) as $signed;
            match predicate {
                Predicate::Eq => a == b,
                Predicate::Ne => a != b,
                Predicate::Slt => signed(a) < signed(b),
                Predicate::Sle => signed(a) <= signed(b),
                Predicate::Sgt => signed(a) > signed(b),
                Predicate::Sge => signed(a) >= signed(b),
                Predicate::Ult => a < b,
                Predicate::Ule => a <= b,
                Predicate::Ugt => a > b,
                Predicate::Uge => a >= b,
            }
        }

        #[inline(always)]
        pub fn $cast(
            cast: Cast,
            from: u32,
            to: u32,
            flags: Flags,
            a: $unsigned,
        ) -> Option<$unsigned> {
            let signed = |width: u32, x: $unsigned| {
                (x as $signed)
                    .wrapping_shl(width.wrapping_neg())
                    .wrapping_shr(width.wrapping_neg())
            };
            let all_ones = if to >= <$unsigned>::BITS {
                !0
            } else {
                (1 << to) - 1
            };
            let (result, is_poison) = match cast {
                Cast::Trunc => {
                    let changes_signed =
                        flags.contains(Flags::NSW) && signed(to, a & all_ones) != signed(from, a);
                    let changes_unsigned = flags.contains(Flags::NUW) && a & all_ones != a;
                    (a & all_ones, changes_signed || changes_unsigned)
                }
                Cast::ZExt => (
                    a & all_ones,
                    flags.contains(Flags::NNEG) && signed(from, a) < 0,
                ),
                Cast::SExt => (signed(from, a) as $unsigned & all_ones, false),
            };
            if is_poison { None } else { Some(result) }
        }
    };
}

compare_and_cast_in!(compare_word, cast_word, u64, i64);
compare_and_cast_in!(compare_u128, cast_u128, u128, i128);

/// Shifts `a:b` by `amount` modulo the width, and keeps the high half (left) or the low half
/// (right).
#[inline(always)]
pub fn funnel_shift_word(direction: Direction, width: u32, a: u64, b: u64, amount: u64) -> u64 {
    let by = amount.checked_rem(width.into()).unwrap_or(0) as u32;
    match direction {
        Direction::Left if by == 0 => a,
        Direction::Right if by == 0 => b,
        Direction::Left => (a << by | b >> (width - by)) & mask(width),
        Direction::Right => (a << (width - by) | b >> by) & mask(width),
    }
}
