//! An op's flags, as the LLVM dialect and the dialects above it spell them.

use mliri_ir::{Attr, Op};
use mliri_semantics::float::{FastMath, Rounding};
use mliri_semantics::int;

pub fn integer_flags(op: Op<'_>) -> int::Flags {
    let mut flags = int::Flags::NONE;
    for (name, value) in op.attributes() {
        let has = |keyword, bit| {
            value.as_u64().map_or_else(
                || value.keywords().any(|word| word == keyword),
                |bits| bits & bit != 0,
            )
        };
        let when = |holds, flag| if holds { flag } else { int::Flags::NONE };
        flags |= match &**name {
            "overflowFlags" => {
                when(has("nsw", 1), int::Flags::NSW) | when(has("nuw", 2), int::Flags::NUW)
            }
            "isExact" => int::Flags::EXACT,
            "isDisjoint" => int::Flags::DISJOINT,
            "nonNeg" => int::Flags::NNEG,
            _ => int::Flags::NONE,
        };
    }
    flags
}

pub fn fastmath(op: Op<'_>) -> FastMath {
    let words = op
        .attr("fastmathFlags")
        .or_else(|| op.attr("fastmath"))
        .into_iter()
        .flat_map(Attr::keywords);
    words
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
