//! The `chlo` dialect: what frameworks emit that StableHLO leaves to a decomposition.

use super::elements::{self, computes, operands_agree};
use super::shapes::verify as shapes;
use super::{WORDS, regions};
use crate::syntax::{Dialect, GENERIC, Row, row};

pub(in crate::dialects) const CHLO: Dialect<'_> = Dialect {
    name: "chlo",
    rows: &[ROWS],
    words: WORDS,
};

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("chlo.acos chlo.acosh chlo.asin chlo.asinh chlo.atan chlo.atanh chlo.conj chlo.cosh chlo.sinh chlo.square
         chlo.tan",
        "(operand: inexact) -> (result: inexact)",
        "%operand @attrs : !operand -> !result").verify(&[shapes, computes]),
    row("chlo.bessel_i1e chlo.digamma chlo.erf chlo.erf_inv chlo.erfc chlo.lgamma",
        "(operand: floats) -> (result: floats)",
        "%operand @attrs : !operand -> !result").verify(&[shapes, computes]),
    row("chlo.is_inf chlo.is_neg_inf chlo.is_pos_inf",
        "(operand: floats) -> (result: bools)",
        "%operand @attrs : !operand -> !result").verify(&[shapes]),
    row("chlo.next_after chlo.polygamma chlo.zeta",
        "(lhs: floats, rhs: floats) -> (result: floats)",
        "%lhs , %rhs @attrs : !lhs , !rhs -> !result").verify(&[shapes, computes]),
    row("chlo.mulhi", "(lhs: ints, rhs: ints) -> (result: ints)", "%lhs , %rhs @attrs : !lhs , !rhs -> !result")
        .verify(&[shapes, computes]),
    row("chlo.broadcast_add chlo.broadcast_and chlo.broadcast_atan2 chlo.broadcast_divide chlo.broadcast_maximum
         chlo.broadcast_minimum chlo.broadcast_multiply chlo.broadcast_next_after chlo.broadcast_or
         chlo.broadcast_polygamma chlo.broadcast_power chlo.broadcast_remainder chlo.broadcast_shift_left
         chlo.broadcast_shift_right_arithmetic chlo.broadcast_shift_right_logical chlo.broadcast_subtract
         chlo.broadcast_xor chlo.broadcast_zeta",
        "(lhs: values, rhs: values) {broadcast_dimensions?: list} -> (result: values)",
        "%lhs , %rhs @functional").verify(&[shapes, computes]),
    row("chlo.broadcast_complex",
        "(lhs: floats, rhs: floats) {broadcast_dimensions?: list} -> (result: ranked_tensor<complex>)",
        "%lhs , %rhs @functional").verify(&[shapes, elements::complex]),
    row("chlo.broadcast_compare",
        "(lhs: values, rhs: values)
         {broadcast_dimensions?: list, comparison_direction: chlo_direction, compare_type?: chlo_comparison}
         -> (result: bools)",
        "%lhs , %rhs @functional").verify(&[shapes, operands_agree]),
    row("chlo.broadcast_select",
        "(pred: bools, on_true: values, on_false: values) -> (result: values)",
        "%operands @functional").verify(&[shapes, elements::select]),
    row("chlo.constant", "{value: elements} -> (output: values)", "@attrs #value @typed_value")
        .verify(&[elements::constant]),
    row("chlo.constant_like", "(operand: values) {value: any} -> (result: values)", GENERIC).verify(&[shapes]),
    row("chlo.top_k",
        "(operand: values) {k: i64, is_stable: i1 = true} -> (largest: values, positions: ints)",
        "( %operand , k = #k (? , is_stable = #is_stable )? ) @attrs : !operand -> ( !results )")
        .verify(&[shapes, elements::moves_first]),
    row("chlo.ragged_dot",
        "(lhs: values, rhs: values, group_sizes: ints)
         {ragged_dot_dimension_numbers: #chlo.ragged_dot, precision_config?: [chlo_precision]} -> (result: values)",
        GENERIC).verify(&[shapes]),
    row("chlo.scan",
        "(inputs*: values, inits*: values)
         {dimension: i64, scan_dim_size?: i64, is_reverse: i1 = false, is_associative?: i1, resultSegmentSizes?: any}
         -> (outputs*: values) &body:1",
        "( %inputs ) inits ( %inits ) dimension = #dimension @attributes &body : @signature")
        .verify(&[shapes, regions::scan]),
];
