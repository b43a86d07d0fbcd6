//! An op's flags, as the LLVM dialect and the dialects above it spell them.

use mliri_ir::{Attr, Op};
use mliri_semantics::float::{FastMath, Rounding};
use mliri_semantics::int;

pub fn integer_flags(op: Op<'_>) -> int::Flags {
    let mut flags = int::Flags::NONE;
    for (name, value) in op.attributes() {
        flags |= match &**name {
            "overflowFlags" => overflow_flags(value),
            "isExact" => int::Flags::EXACT,
            "isDisjoint" => int::Flags::DISJOINT,
            "nonNeg" => int::Flags::NNEG,
            _ => int::Flags::NONE,
        };
    }
    flags
}

/// The attribute is a list of keywords, or a number with a bit for each.
fn overflow_flags(attribute: &Attr) -> int::Flags {
    let is_set = |keyword, bit| match attribute.as_u64() {
        Some(bits) => bits & bit != 0,
        None => attribute.keywords().any(|word| word == keyword),
    };
    let mut flags = int::Flags::NONE;
    flags.set(int::Flags::NSW, is_set("nsw", 1));
    flags.set(int::Flags::NUW, is_set("nuw", 2));
    flags
}

pub fn fastmath(op: Op<'_>) -> FastMath {
    let attribute = op.attr("fastmathFlags").or_else(|| op.attr("fastmath"));
    let keywords = attribute.into_iter().flat_map(Attr::keywords);
    keywords
        .filter_map(FastMath::from_keyword)
        .fold(FastMath::NONE, FastMath::union)
}

/// `arith`'s `roundingmode`.
pub fn rounding(op: Op<'_>) -> Rounding {
    match op.attr("roundingmode").and_then(Attr::as_u64) {
        Some(1) => Rounding::Downward,
        Some(2) => Rounding::Upward,
        Some(3) => Rounding::TowardZero,
        Some(4) => Rounding::NearestAway,
        _ => Rounding::NearestEven,
    }
}
