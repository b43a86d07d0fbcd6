//! The `quant` dialect: casts to and from its types.

use super::checks::{one_shape, source_and_result};
use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::syntax::{Dialect, Row, Word, row};
use crate::uniqued::Type;

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "quant",
    rows: &[ROWS],
    words: &[
        Word::Class("quantized", "!quant.uniform", |ty| {
            ty.as_quantized().is_some()
        }),
        Word::Text("cast", "%input @attrs : !input to !result"),
    ],
};

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("quant.qcast", "(input: like<float>) -> (result: like<quantized>)", "@cast")
        .verify(&[one_shape, |op| expresses(op.result(0).ty(), op.operand(0).ty())]),
    row("quant.dcast", "(input: like<quantized>) -> (result: like<float>)", "@cast")
        .verify(&[one_shape, |op| expresses(op.operand(0).ty(), op.result(0).ty())]),
    row("quant.scast", "(input: like<int | quantized>) -> (result: like<int | quantized>)", "@cast")
        .verify(&[one_shape, keeps_width]),
];

fn expresses(quantized: &Type, float: &Type) -> Verdict {
    let expressed = quantized.lane().as_quantized().map(|ty| ty.expressed);
    ensure!(
        expressed == float.lane().float_format(),
        "needs {} to express {}",
        quantized.lane(),
        float.lane()
    );
    Ok(())
}

fn keeps_width(op: Op<'_>) -> Verdict {
    let (source, result) = source_and_result(op);
    ensure!(
        source.lane().bit_width() == result.lane().bit_width(),
        "needs its integer type to be as wide as the storage type"
    );
    Ok(())
}
