//! The dialects in which StableHLO's own tests state what they expect and start their processes.

use super::{WORDS, regions};
use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::syntax::{Dialect, GENERIC, Row, row};
use crate::uniqued::Attr;

pub(in crate::dialects) const CHECK: Dialect<'_> = Dialect {
    name: "check",
    rows: &[CHECK_ROWS],
    words: WORDS,
};

pub(in crate::dialects) const INTERPRETER: Dialect<'_> = Dialect {
    name: "interpreter",
    rows: &[INTERPRETER_ROWS],
    words: WORDS,
};

#[rustfmt::skip]
const CHECK_ROWS: &[Row] = &[
    row("check.expect_eq", "(lhs: values, rhs = lhs)", "%lhs , %rhs @attrs : !lhs"),
    row("check.expect_eq_const", "(lhs: values) {value: elements}", "%lhs , #value @attrs @typed_value(lhs)")
        .verify(&[value_has_operand_type]),
    row("check.expect_almost_eq",
        "(lhs: inexact, rhs = lhs) {tolerance: f64 := 1.0e-4}",
        "%lhs , %rhs (? , tolerance = @tolerance )? @attrs : !lhs"),
    row("check.expect_almost_eq_const",
        "(lhs: inexact) {value: elements, tolerance: f64 := 1.0e-4}",
        "%lhs , #value (? , tolerance = @tolerance )? @attrs @typed_value(lhs)").verify(&[value_has_operand_type]),
    row("check.expect_close",
        "(actual: inexact, expected = actual) {max_ulp_difference: ui64 := 1, min_ulp_difference: ui64 := 0}",
        "%actual , %expected , max_ulp_difference = #max_ulp_difference (? , min_ulp_difference = #min_ulp_difference )?
         : @attrs !actual , !expected"),
    row("check.expect_serialized_eq",
        "(expected: values) {probe_id: string, iteration: ui32 := 0}",
        "%expected , probe_id = #probe_id (? , iter = #iteration )? @attrs : !expected"),
];

#[rustfmt::skip]
const INTERPRETER_ROWS: &[Row] = &[
    row("interpreter.run_parallel", "(inputs*) {programs: [[symbol]], infeed?: [symbol]} -> (outputs*)", GENERIC)
        .verify(&[regions::run_parallel]),
    row("interpreter.print", "(operand: values)", "%operand @attrs : !operand"),
    row("interpreter.probe",
        "(operand: values) {probe_id: string} -> (result = operand)",
        "%operand , probe_id = #probe_id @attrs : !result"),
];

fn value_has_operand_type(op: Op<'_>) -> Verdict {
    let ty = op.operand(0).ty();
    ensure!(
        op.attr("value").and_then(Attr::ty) == Some(ty),
        "needs a value of its operand's type, {ty}"
    );
    Ok(())
}
