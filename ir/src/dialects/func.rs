//! The `func` dialect.

use super::checks::{self, region_takes, same_types, types_of};
use crate::builder::Draft;
use crate::module::Op;
use crate::schema::Verdict;
use crate::syntax::{Dialect, Parsed, Parser, Row, Word, row};
use crate::uniqued::{Type, TypeKind};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "func",
    rows: &[ROWS],
    words: &[Word::Hook("callee_type", callee_type)],
};

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("func.func",
        "{sym_name: name, function_type: type<function>, sym_visibility?: string, no_inline: unit, ..call_attributes}
         &body isolated",
        "@visibility #sym_name @function @attributes @body").verify(&[function]),
    row("func.return", "(values*) terminator in(func.func)", "@attrs @typed(values)").verify(&[returns]),
    row("func.call",
        "(arguments*) {callee: symbol, no_inline: unit, ..call_attributes} -> (outputs*)",
        "#callee ( %arguments ) @attrs : @signature").verify(&[|op| call(op, type_of(referent(op, "callee", "func.func")?), 0)]),
    row("func.call_indirect",
        "(callee: function, arguments*) {..call_attributes} -> (outputs*)",
        "%callee ( %arguments ) @attrs : !callee @callee_type").verify(&[|op| call(op, Some(op.operand(0).ty()), 1)]),
    row("func.constant", "{value: symbol} -> (result: function)", "@attrs #value : !result").verify(&[constant]),
];

/// Reads nothing: the callee's type gives those of the arguments and results.
fn callee_type(_: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let ty = op.group("callee").types[0].clone();
    let [inputs, results] = parts(Some(&ty));
    op.group("arguments")
        .types
        .extend(inputs.into_iter().cloned());
    op.group("outputs")
        .types
        .extend(results.into_iter().cloned());
    Ok(())
}

pub(super) fn type_of(function: Op<'_>) -> Option<&Type> {
    function.attr("function_type")?.as_type()
}

/// The inputs and the results.
pub(super) fn parts(function: Option<&Type>) -> [Vec<&Type>; 2] {
    match function.map(Type::kind) {
        Some(TypeKind::Function { inputs, results }) => {
            [inputs, results].map(|types| types.iter().collect())
        }
        _ => Default::default(),
    }
}

/// The op called `kind` that defines the symbol in an attribute.
pub(super) fn referent<'m>(op: Op<'m>, attribute: &str, kind: &str) -> Result<Op<'m>, String> {
    checks::referent(op, op.attr(attribute), &[kind])
}

pub(super) fn function(op: Op<'_>) -> Verdict {
    region_takes(op.region(0), &parts(type_of(op))[0])
}

pub(super) fn returns(op: Op<'_>) -> Verdict {
    same_types(
        "what it returns",
        &types_of(op.operands()),
        &parts(op.parent().and_then(type_of))[1],
    )
}

pub(super) fn call(op: Op<'_>, callee: Option<&Type>, first_argument: usize) -> Verdict {
    let [inputs, results] = parts(callee);
    same_types(
        "its arguments",
        &types_of(op.operands().skip(first_argument)),
        &inputs,
    )?;
    same_types("its results", &types_of(op.results()), &results)
}

fn constant(op: Op<'_>) -> Verdict {
    same_types(
        "its result",
        &types_of(op.results()),
        type_of(referent(op, "value", "func.func")?).as_slice(),
    )
}
