//! The binary ops of `arith`, which other dialects recognise in their regions.

use mliri_semantics::float::BinaryOp as Float;
use mliri_semantics::int::BinaryOp as Int;

pub const INTEGER_OPS: [(&str, Int); 20] = [
    ("arith.addi", Int::Add),
    ("arith.subi", Int::Sub),
    ("arith.muli", Int::Mul),
    ("arith.divsi", Int::SDiv),
    ("arith.divui", Int::UDiv),
    ("arith.ceildivsi", Int::CeilDivS),
    ("arith.ceildivui", Int::CeilDivU),
    ("arith.floordivsi", Int::FloorDivS),
    ("arith.remsi", Int::SRemWrap),
    ("arith.remui", Int::URem),
    ("arith.andi", Int::And),
    ("arith.ori", Int::Or),
    ("arith.xori", Int::Xor),
    ("arith.shli", Int::Shl),
    ("arith.shrsi", Int::AShr),
    ("arith.shrui", Int::LShr),
    ("arith.maxsi", Int::SMax),
    ("arith.maxui", Int::UMax),
    ("arith.minsi", Int::SMin),
    ("arith.minui", Int::UMin),
];

pub const FLOAT_OPS: [(&str, Float); 9] = [
    ("arith.addf", Float::Add),
    ("arith.subf", Float::Sub),
    ("arith.mulf", Float::Mul),
    ("arith.divf", Float::Div),
    ("arith.remf", Float::Rem),
    ("arith.maximumf", Float::Maximum),
    ("arith.minimumf", Float::Minimum),
    ("arith.maxnumf", Float::MaxNumEitherZero),
    ("arith.minnumf", Float::MinNumEitherZero),
];
