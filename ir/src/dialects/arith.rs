//! The `arith` dialect, and the words that `math` and `complex` share with it.

use std::cmp::Ordering;

use super::checks::{one_shape, shapes_agree};
use crate::builder::Draft;
use crate::module::Op;
use crate::schema::{Enum, Verdict, ensure};
use crate::syntax::vocabulary::is_signless;
use crate::syntax::{Dialect, Parsed, Parser, Row, Word, row};
use crate::uniqued::{Attr, Type, TypeKind};

pub(super) const FASTMATH: Enum = Enum::attribute(
    "arith.fastmath",
    "none reassoc nnan ninf=4 nsz=8 arcp=16 contract=32 afn=64 fast=127",
)
.flags();

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "arith",
    rows: &[ROWS],
    words: WORDS,
};

#[rustfmt::skip]
pub(super) const WORDS: &[Word] = &[
    Word::Enum("fastmath_flags", &FASTMATH),
    Word::Enum("overflow_flags", &Enum::attribute("arith.overflow", "none nsw nuw").flags()),
    Word::Enum("rounding", &Enum::integer(32, "to_nearest_even downward upward toward_zero to_nearest_away")),
    Word::Enum("icmp", &Enum::integer(64, "eq ne slt sle sgt sge ult ule ugt uge")),
    Word::Enum("fcmp", &Enum::integer(64, "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true")),
    Word::Text("ints", "like<int | index>"),
    Word::Text("floats", "like<float>"),
    Word::Text("fast", "fastmath: fastmath_flags = none"),
    Word::Text("fastmath", "(? fastmath #fastmath )? @attrs"),
    Word::Text("overflow", "(? overflow #overflowFlags )? @attrs"),
    Word::Derived("part", |_, ty, _| Ok(if let TypeKind::Complex(part) = ty.kind() { part } else { ty }.clone())),
    Word::Hook("typed_value", typed_value),
    Word::Hook("select_types", select_types),
];

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("arith.constant", "{value: any} -> (result)", "@attrs #value @typed_value").verify(&[constant]),
    row("arith.addi arith.subi arith.muli arith.shli",
        "(lhs: ints, rhs = lhs) {overflowFlags: overflow_flags = none} -> (result = lhs)",
        "%lhs , %rhs @overflow : !result"),
    row("arith.divsi arith.divui arith.shrsi arith.shrui",
        "(lhs: ints, rhs = lhs) {isExact: unit} -> (result = lhs)",
        "%lhs , %rhs exact=isExact @attrs : !result"),
    row("arith.andi arith.ori arith.xori arith.ceildivsi arith.ceildivui arith.floordivsi arith.remsi arith.remui
         arith.maxsi arith.maxui arith.minsi arith.minui",
        "(lhs: ints, rhs = lhs) -> (result = lhs)",
        "%lhs , %rhs @attrs : !result"),
    row("arith.addui_extended arith.subui_extended",
        "(lhs: ints, rhs = lhs) -> (sum = lhs, overflow = bool(lhs))",
        "%lhs , %rhs @attrs : !sum , !overflow"),
    row("arith.mulsi_extended arith.mului_extended",
        "(lhs: ints, rhs = lhs) -> (low = lhs, high = lhs)",
        "%lhs , %rhs @attrs : !lhs"),
    row("arith.cmpi",
        "(lhs: ints, rhs = lhs) {predicate: icmp} -> (result = bool(lhs))",
        "#predicate , %lhs , %rhs @attrs : !lhs"),
    row("arith.select",
        "(condition: like<i1>, true_value, false_value = true_value) -> (result = true_value)",
        "%condition , %true_value , %false_value @attrs : @select_types").verify(&[select]),

    row("arith.addf arith.subf arith.mulf arith.divf",
        "(lhs: floats, rhs = lhs) {roundingmode?: rounding, ..fast} -> (result = lhs)",
        "%lhs , %rhs (? #roundingmode )? @fastmath : !result"),
    row("arith.remf arith.maximumf arith.minimumf arith.maxnumf arith.minnumf arith.maximumnumf arith.minimumnumf",
        "(lhs: floats, rhs = lhs) {..fast} -> (result = lhs)",
        "%lhs , %rhs @fastmath : !result"),
    row("arith.negf arith.flush_denormals", "(operand: floats) {..fast} -> (result = operand)", "%operand @fastmath : !result"),
    row("arith.cmpf",
        "(lhs: floats, rhs = lhs) {predicate: fcmp, ..fast} -> (result = bool(lhs))",
        "#predicate , %lhs , %rhs @fastmath : !lhs"),

    row("arith.extsi", "(in: like<int>) -> (out: like<int>)", "%in @attrs : !in to !out").verify(&[one_shape, widens]),
    row("arith.extui", "(in: like<int>) {nonNeg/nneg: unit} -> (out: like<int>)", "%in @attrs : !in to !out")
        .verify(&[one_shape, widens]),
    row("arith.trunci",
        "(in: like<int>) {overflowFlags: overflow_flags = none} -> (out: like<int>)",
        "%in @overflow : !in to !out").verify(&[one_shape, narrows]),
    row("arith.extf", "(in: floats) {..fast} -> (out: floats)", "%in @fastmath : !in to !out")
        .verify(&[one_shape, widens]),
    row("arith.truncf",
        "(in: floats) {roundingmode?: rounding, ..fast} -> (out: floats)",
        "%in (? #roundingmode )? @fastmath : !in to !out").verify(&[one_shape, narrows]),
    row("arith.convertf",
        "(in: floats) {roundingmode?: rounding, ..fast} -> (out: floats)",
        "%in (? #roundingmode )? @fastmath : !in to !out").verify(&[one_shape]),
    row("arith.scaling_extf",
        "(in: floats, scale: floats) {..fast} -> (out: floats)",
        "%in , %scale @fastmath : !in , !scale to !out").verify(&[one_shape, widens]),
    row("arith.scaling_truncf",
        "(in: floats, scale: floats) {roundingmode?: rounding, ..fast} -> (out: floats)",
        "%in , %scale (? #roundingmode )? @fastmath : !in , !scale to !out").verify(&[one_shape, narrows]),
    row("arith.sitofp", "(in: like<int>) -> (out: floats)", "%in @attrs : !in to !out").verify(&[one_shape]),
    row("arith.uitofp", "(in: like<int>) {nonNeg/nneg: unit} -> (out: floats)", "%in @attrs : !in to !out")
        .verify(&[one_shape]),
    row("arith.fptosi arith.fptoui", "(in: floats) -> (out: like<int>)", "%in @attrs : !in to !out")
        .verify(&[one_shape]),
    row("arith.index_castui",
        "(in: ints | memref<int | index>) {nonNeg/nneg: unit} -> (out: ints | memref<int | index>)",
        "%in @attrs : !in to !out").verify(&[one_shape, casts_an_index]),
    row("arith.index_cast",
        "(in: ints | memref<int | index>) -> (out: ints | memref<int | index>)",
        "%in @attrs : !in to !out").verify(&[one_shape, casts_an_index]),
    row("arith.bitcast",
        "(in: like<int | float> | memref<int | float>) -> (out: like<int | float> | memref<int | float>)",
        "%in @attrs : !in to !out").verify(&[one_shape, |op| changes_width(op, Ordering::Equal, "as wide as")]),
];

/// Reads nothing: the result has the type of the attribute `value`.
fn typed_value(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let ty = op.attr("value").and_then(Attr::ty).cloned();
    let ty = ty.ok_or_else(|| parser.op_error(op, "needs a number or elements as its value"))?;
    op.group("result").types.push(ty);
    Ok(())
}

/// `type`, or `condition type, type`.
fn select_types(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let first = parser.ty()?;
    let (condition, result) = if parser.eat(",") {
        (first, parser.ty()?)
    } else {
        (parser.make().integer_type(1), first)
    };
    op.group("condition").types.push(condition);
    op.group("result").types.push(result);
    Ok(())
}

fn constant(op: Op<'_>) -> Verdict {
    let ty = op.result(0).ty();
    ensure!(
        op.attr("value").and_then(Attr::ty) == Some(ty),
        "needs a value of its result's type, {ty}"
    );
    ensure!(
        !matches!(ty.kind(), TypeKind::Integer { .. }) || is_signless(ty),
        "needs a signless integer, not {ty}"
    );
    Ok(())
}

fn select(op: Op<'_>) -> Verdict {
    let condition = op.operand(0).ty();
    let result = op.result(0).ty();
    let fits = condition.element().is_none() || shapes_agree(condition, result);
    ensure!(
        fits,
        "needs its condition to be i1 or to have the shape of {result}, but its type is {condition}"
    );
    Ok(())
}

fn lanes(op: Op<'_>) -> [&Type; 2] {
    [op.operand(0).ty().lane(), op.result(0).ty().lane()]
}

fn changes_width(op: Op<'_>, wanted: Ordering, words: &str) -> Verdict {
    let [from, to] = lanes(op);
    ensure!(
        to.bit_width().cmp(&from.bit_width()) == wanted,
        "needs a result {words} {from}, not {to}"
    );
    Ok(())
}

fn widens(op: Op<'_>) -> Verdict {
    changes_width(op, Ordering::Greater, "wider than")
}

fn narrows(op: Op<'_>) -> Verdict {
    changes_width(op, Ordering::Less, "narrower than")
}

pub(super) fn casts_an_index(op: Op<'_>) -> Verdict {
    let [from, to] = lanes(op);
    let is_index = |ty: &Type| *ty.kind() == TypeKind::Index;
    ensure!(
        is_index(from) != is_index(to),
        "casts between index and an integer, not from {from} to {to}"
    );
    Ok(())
}
