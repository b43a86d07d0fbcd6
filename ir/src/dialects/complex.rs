//! The `complex` dialect.

use super::arith;
use super::checks::items;
use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::syntax::{Dialect, Row, row};
use crate::uniqued::{Type, TypeKind};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "complex",
    rows: &[ROWS],
    words: arith::WORDS,
};

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("complex.constant", "{value: [any]} -> (result: complex)", "#value @attrs : !result").verify(&[constant]),
    row("complex.create",
        "(real = part(result), imaginary = part(result)) -> (result: complex<float>)",
        "%real , %imaginary @attrs : !result"),
    row("complex.abs complex.angle complex.re complex.im",
        "(operand: complex<float>) {..fast} -> (result = part(operand))",
        "%operand @fastmath : !operand"),
    row("complex.conj complex.cos complex.exp complex.expm1 complex.log complex.log1p complex.neg complex.rsqrt
         complex.sign complex.sin complex.sqrt complex.tan complex.tanh",
        "(operand: complex<float>) {..fast} -> (result = operand)",
        "%operand @fastmath : !operand"),
    row("complex.add complex.sub complex.mul complex.div complex.pow complex.atan2",
        "(lhs: complex<float>, rhs = lhs) {..fast} -> (result = lhs)",
        "%lhs , %rhs @fastmath : !result"),
    row("complex.powi",
        "(lhs: complex<float>, rhs: int) {..fast} -> (result = lhs)",
        "%lhs , %rhs @fastmath : !result , !rhs"),
    row("complex.eq complex.neq", "(lhs: complex<float>, rhs = lhs) -> (result: i1)", "%lhs , %rhs @attrs : !lhs"),
    row("complex.bitcast",
        "(operand: complex | any_int | float) -> (result: complex | any_int | float)",
        "%operand @attrs : !operand to !result").verify(&[bitcast]),
];

fn part(ty: &Type) -> Option<&Type> {
    if let TypeKind::Complex(part) = ty.kind() {
        Some(part)
    } else {
        None
    }
}

fn constant(op: Op<'_>) -> Verdict {
    let ty = op.result(0).ty();
    let parts = items(op, "value");
    ensure!(
        parts.len() == 2 && parts.iter().all(|value| value.ty() == part(ty)),
        "needs the two parts of a {ty}"
    );
    Ok(())
}

fn bitcast(op: Op<'_>) -> Verdict {
    let from = op.operand(0).ty();
    let to = op.result(0).ty();
    let width = |ty: &Type| part(ty).map_or(ty.bit_width(), |part| Some(2 * part.bit_width()?));
    let fits =
        from == to || (part(from).is_some() != part(to).is_some() && width(from) == width(to));
    ensure!(
        fits,
        "casts between a complex number and a number of its width, not from {from} to {to}"
    );
    Ok(())
}
