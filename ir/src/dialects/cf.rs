//! The `cf` dialect.

use super::llvm;
use crate::syntax::{Dialect, Row, Word, row};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "cf",
    rows: &[ROWS],
    words: &[Word::Hook("cases", |parser, op, _| {
        llvm::syntax::cases_after_default(parser, op)
    })],
};

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("cf.assert", "(condition: i1) {msg: string}", "%condition , #msg @attrs"),
    row("cf.br", "(arguments*) ^dest terminator", "@edge(arguments) @attrs"),
    row("cf.cond_br",
        "(condition: i1, if_true*, if_false*) {branch_weights?: array<i32>} ^true_dest ^false_dest terminator",
        "%condition (? weights ( #branch_weights ) )? , @edge(if_true) , @edge(if_false) @attrs"),
    row("cf.switch",
        "(value: any_int, default_operands*, case_operands*)
         {case_values?: elements, case_operand_segments: array<i32>} ^default ^cases* terminator",
        "%value : !value , [ default : @edge(default_operands) @cases ] @attrs").verify(&[llvm::verify::calls::switch]),
];
