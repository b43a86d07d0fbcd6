//! The rows of `ttng` and `nvg` that need Blackwell, and their syntax.

use crate::builder::Draft;
use crate::syntax::{Parsed, Parser, Row, row};

#[rustfmt::skip]
pub(super) const TTNG: &[Row] = &[
    row("ttng.tmem_alloc", "(src?: tile) -> (result: memdesc, token?: token)", "(? %src )? @attrs : @signature"),
    row("ttng.tmem_load",
        "(src: memdesc, after?: token) {redOp?: any, abs?: i1, NaN?: i1, resultSegmentSizes?: array<i32>} -> (results*)",
        "%src @ordered(results) @attrs : !src -> @loaded"),
    row("ttng.tmem_store", "(dst: memdesc, after?: token, src: tile, pred: i1) -> (token?: token)",
        "%src , %dst @ordered(token) , %pred @attrs : !src -> !dst"),
    row("ttng.tmem_subslice", "(src: memdesc) {N?: i32, offset?: i32, dim?: i32} -> (result: memdesc)", "@cast"),
    row("ttng.tmem_copy", "(src: memdesc, dst: memdesc, barrier?: memdesc)",
        "%src , %dst (? , %barrier )? @attrs : !operands"),
    row("ttng.tmem_wait", "{kind: tensor_wait}", "#kind @attrs"),
    row("ttng.tc_gen5_mma",
        "(a: memdesc, b: memdesc, d: memdesc, after?: token, useD: i1, pred: i1, barriers*: memdesc, barrier_preds*: i1)
         {is_async: unit, two_ctas: unit, multicast: unit, is_unsigned: unit} -> (token?: token)",
        "%a , %b , %d @ordered(token) , %useD , %pred @commits @attrs : !a , !b , !d (? , !barriers )?"),
    row("ttng.tc_gen5_mma_scaled",
        "(a: memdesc, b: memdesc, d: memdesc, after?: token, a_scale: memdesc, b_scale: memdesc, useD: i1, pred: i1,
          barriers*: memdesc, barrier_preds*: i1)
         {a_type: scaled_type, b_type: scaled_type, is_async: unit, two_ctas: unit, multicast: unit} -> (token?: token)",
        "%a , %b , %d @ordered(token) , %a_scale , %b_scale , %useD , %pred lhs = #a_type rhs = #b_type @commits @attrs
         : !a , !b , !d , !a_scale , !b_scale (? , !barriers )?"),
    row("ttng.tc_gen5_commit", "(barrier: memdesc, pred?: i1, descs*: memdesc) {two_ctas: unit}",
        "%barrier (? , %pred )? (? descs %descs )? @attrs : !barrier (? , !descs )?"),
    row("ttng.async_tma_gather",
        "(desc: descriptor, x_offsets: tile<int>, y_offset: i32, barrier: memdesc, dst: memdesc, pred: i1)
         {multicast: unit, cachePolicy?: any}",
        "%desc [ %x_offsets , %y_offset ] %dst , %barrier , %pred @attrs : !operands"),
    row("ttng.async_tma_scatter", "(desc: descriptor, x_offsets: tile<int>, y_offset: i32, src: memdesc) {cachePolicy?: any}",
        "%desc [ %x_offsets , %y_offset ] %src @attrs : !operands"),
    row("ttng.clc_try_cancel", "(response: memdesc, barrier: memdesc)", "%response , %barrier @attrs : !response , !barrier"),
    row("ttng.clc_load_result", "(src: memdesc) -> (result: i128)", "@cast"),
    row("ttng.clc_is_canceled", "(src: i128) -> (result: i1)", "@cast"),
    row("ttng.clc_get_program_id", "(src: i128) {dim: program_axis} -> (result: i32)", "%src , #dim @attrs : !src -> !result"),
];

pub(super) const NVG: &[Row] = &[row(
    "nvg.tensor_memory_base",
    "-> (result: '!llvm.ptr<6>)",
    "@attrs",
)];

/// `[%token]` or `[]`, if there. The op then has a token as a result, in the group that is named.
pub(super) fn ordered(parser: &mut Parser<'_>, op: &mut Draft, results: &[&str]) -> Parsed<()> {
    if !parser.sees("[") {
        return Ok(());
    }
    let token = parser.reading("!ttg.async.token", Parser::ty)?;
    parser.delimited_operands("[", "]", &mut op.group("after").uses)?;
    op.group(results[0]).types.push(token);
    Ok(())
}

/// The type of the loaded tensor, which comes before a token, and that of a reduction after it.
pub(super) fn loaded(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let types = &mut op.group("results").types;
    types.insert(0, parser.ty()?);
    if parser.eat(",") {
        types.push(parser.ty()?);
    }
    Ok(())
}

/// `, %barrier[%predicate]`, any number of times.
pub(super) fn commits(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    while parser.eat(",") {
        op.group("barriers").uses.push(parser.operand()?);
        parser.delimited_operands("[", "]", &mut op.group("barrier_preds").uses)?;
    }
    Ok(())
}
