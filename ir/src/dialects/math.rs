//! The `math` dialect.

use super::arith;
use super::checks::one_shape;
use crate::syntax::{Dialect, Row, row};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "math",
    rows: &[ROWS],
    words: arith::WORDS,
};

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("math.absf math.acos math.acosh math.asin math.asinh math.atan math.atanh math.cbrt math.ceil math.cos math.cosh
         math.erf math.erfc math.exp math.exp2 math.expm1 math.floor math.log math.log10 math.log1p math.log2 math.round
         math.roundeven math.rsqrt math.sin math.sinh math.sqrt math.tan math.tanh math.trunc",
        "(operand: floats) {..fast} -> (result = operand)",
        "%operand @fastmath : !result"),
    row("math.atan2 math.copysign math.powf",
        "(lhs: floats, rhs = lhs) {..fast} -> (result = lhs)",
        "%lhs , %rhs @fastmath : !result"),
    row("math.fma", "(a: floats, b = a, c = a) {roundingmode?: rounding, ..fast} -> (result = a)",
        "%a , %b , %c (? #roundingmode )? @fastmath : !result"),
    row("math.clampf",
        "(value: floats, min = value, max = value) {..fast} -> (result = value)",
        "%value to [ %min , %max ] @fastmath : !result"),
    row("math.fpowi", "(lhs: floats, rhs: ints) {..fast} -> (result = lhs)", "%lhs , %rhs @fastmath : !lhs , !rhs")
        .verify(&[one_shape]),
    row("math.sincos", "(operand: floats) {..fast} -> (sin = operand, cos = operand)", "%operand @fastmath : !operand"),
    row("math.isfinite math.isinf math.isnan math.isnormal",
        "(operand: floats) {..fast} -> (result = bool(operand))",
        "%operand @fastmath : !operand"),
    row("math.absi math.ctlz math.cttz math.ctpop", "(operand: ints) -> (result = operand)", "%operand @attrs : !result"),
    row("math.ipowi", "(lhs: ints, rhs = lhs) -> (result = lhs)", "%lhs , %rhs @attrs : !result"),
];
