//! The `tosa` dialect, as MLIR 19 to 24 spell it.
//!
//! TOSA 1.0 turned many attributes into operands: zero points, shapes, shifts. An upgrade would
//! have to add constant ops, and the compiler that printed the file could then no longer read it.
//! So a row admits both spellings, and an op is held as it was written. `former` marks what only
//! MLIR 19 and 20 have.

mod syntax;

use crate::module::Op;
use crate::schema::{Enum, Verdict, ensure};
use crate::syntax::Word::{self, Hook, Text};
use crate::syntax::{Dialect, Row, row};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "tosa",
    rows: &[ELEMENTWISE, TENSOR_OPS, DATA, SHAPES, CONTROL],
    words: &[
        Text("op", "%operands @settings : @signature"),
        Text("nan_mode", "nan_mode: nan_modes = PROPAGATE"),
        Text("accumulation", "acc_type?: type, local_bound?: i1"),
        Text("former_zero_points", "quantization_info?: any"),
        Word::Enum("nan_modes", &NAN_MODES),
        Word::Enum("rounding_modes", &ROUNDING_MODES),
        Word::Enum("resize_modes", &RESIZE_MODES),
        Word::Enum("block_sizes", &BLOCK_SIZES),
        Hook("settings", |parser, op, _| parser.named_attributes(op)),
        Hook("condition", syntax::condition),
        Hook("while", super::scf::while_header),
        Hook("variable", syntax::variable),
    ],
};

const NAN_MODES: Enum = Enum::attribute("tosa.nan_mode", "PROPAGATE IGNORE");
const ROUNDING_MODES: Enum = Enum::attribute(
    "tosa.rounding_mode",
    "SINGLE_ROUND INEXACT_ROUND DOUBLE_ROUND",
);
const RESIZE_MODES: Enum = Enum::attribute("tosa.resize_mode", "NEAREST_NEIGHBOR BILINEAR");
const BLOCK_SIZES: Enum = Enum::attribute("tosa.block_size", "BLOCK_SIZE_1=1 BLOCK_SIZE_32=32");

#[rustfmt::skip]
const ELEMENTWISE: &[Row] = &[
    row("tosa.abs tosa.bitwise_not tosa.ceil tosa.clz tosa.cos tosa.erf tosa.exp tosa.floor tosa.identity tosa.log
         tosa.logical_not tosa.reciprocal tosa.rsqrt tosa.sigmoid tosa.sin tosa.tanh",
        "(input: tensor) -> (output: tensor)", "@op"),
    row("tosa.add tosa.sub tosa.intdiv tosa.int_div tosa.pow tosa.bitwise_and tosa.bitwise_or tosa.bitwise_xor
         tosa.logical_and tosa.logical_or tosa.logical_xor tosa.logical_left_shift tosa.logical_right_shift
         tosa.equal tosa.greater tosa.greater_equal",
        "(input1: tensor, input2: tensor) -> (output: tensor)", "@op"),
    row("tosa.maximum tosa.minimum", "(input1: tensor, input2: tensor) {..nan_mode} -> (output: tensor)", "@op"),
    row("tosa.arithmetic_right_shift", "(input1: tensor, input2: tensor) {round: i1} -> (output: tensor)", "@op"),
    row("tosa.mul", "(input1: tensor, input2: tensor, shift?: tensor) {shift?: integer} -> (output: tensor)", "@op"),
    row("tosa.negate", "(input: tensor, zero_points*: tensor) {..former_zero_points} -> (output: tensor)", "@op"),
    row("tosa.clamp",
        "(input: tensor)
         {min_val?: any, max_val?: any, ..nan_mode, min_int?: i64, max_int?: i64, min_fp?: float, max_fp?: float}
         -> (output: tensor)",
        "@op"),
    row("tosa.select", "(input1: tensor<i1>, input2: tensor, input3: tensor) -> (output: tensor)", "@op"),
    row("tosa.table", "(input: tensor, table: tensor) -> (output: tensor)", "@op"),
    row("tosa.cast", "(input: tensor) {input_unsigned: i1 = false} -> (output: tensor)", "@op"),
    row("tosa.rescale",
        "(input: tensor, parameters*: tensor)
         {scale32: i1, rounding_mode?: rounding_modes, per_channel: i1, input_unsigned?: i1, output_unsigned?: i1,
          multiplier?: array<i32>, shift?: array<i8>, input_zp?: integer, output_zp?: integer, double_round?: i1}
         -> (output: tensor)",
        "@op"),
    row("tosa.apply_scale",
        "(value: like<int>, multiplier: like<int>, shift: like<int>)
         {rounding_mode?: rounding_modes, double_round?: i1} -> (output: like<int>)",
        "@op"),
    row("tosa.cast_from_block_scaled",
        "(input: tensor, scale: tensor) {block_size: block_sizes} -> (output: tensor)", "@op"),
    row("tosa.cast_to_block_scaled",
        "(input: tensor) {block_size: block_sizes} -> (output: tensor, scale: tensor)", "@op"),
];

#[rustfmt::skip]
const TENSOR_OPS: &[Row] = &[
    row("tosa.argmax tosa.argmin tosa.reduce_max tosa.reduce_min",
        "(input: tensor) {axis: i32, ..nan_mode} -> (output: tensor)", "@op"),
    row("tosa.reduce_all tosa.reduce_any tosa.reduce_product tosa.reduce_prod tosa.reduce_sum",
        "(input: tensor) {axis: i32} -> (output: tensor)", "@op"),
    row("tosa.avg_pool2d",
        "(input: tensor, zero_points*: tensor)
         {kernel: array<i64>, stride: array<i64>, pad: array<i64>, acc_type: type, ..former_zero_points}
         -> (output: tensor)",
        "@op"),
    row("tosa.avg_pool2d_adaptive",
        "(input: tensor, zero_points*: tensor, kernel, stride, pad) {acc_type: type} -> (output: tensor)", "@op"),
    row("tosa.max_pool2d",
        "(input: tensor) {kernel: array<i64>, stride: array<i64>, pad: array<i64>, ..nan_mode} -> (output: tensor)",
        "@op"),
    row("tosa.max_pool2d_adaptive", "(input: tensor, kernel, stride, pad) {..nan_mode} -> (output: tensor)", "@op"),
    row("tosa.conv2d tosa.conv3d tosa.depthwise_conv2d",
        "(input: tensor, weight: tensor, bias: tensor, zero_points*: tensor)
         {pad: array<i64>, stride: array<i64>, dilation: array<i64>, ..accumulation, ..former_zero_points}
         -> (output: tensor)",
        "@op"),
    row("tosa.transpose_conv2d",
        "(input: tensor, weight: tensor, bias: tensor, zero_points*: tensor)
         {out_pad: array<i64>, stride: array<i64>, out_shape?: array<i64>, ..accumulation, ..former_zero_points}
         -> (output: tensor)",
        "@op"),
    row("tosa.fully_connected",
        "(input: tensor, weight: tensor, bias: tensor, zero_points*: tensor) {..former_zero_points}
         -> (output: tensor)",
        "@op"),
    row("tosa.matmul tosa.matmul_t",
        "(a: tensor, b: tensor, zero_points*: tensor) {..former_zero_points} -> (output: tensor)", "@op"),
    row("tosa.matmul_t_block_scaled",
        "(a: tensor, a_scale: tensor, b: tensor, b_scale: tensor) {block_size: block_sizes} -> (output: tensor)",
        "@op"),
    row("tosa.conv2d_block_scaled",
        "(input: tensor, input_scale: tensor, weight: tensor, weight_scale: tensor, bias: tensor, pad, stride, dilation)
         {block_size: block_sizes} -> (output: tensor)",
        "@op"),
    row("tosa.fft2d",
        "(real: tensor, imaginary: tensor) {inverse: i1, local_bound?: i1}
         -> (output_real: tensor, output_imaginary: tensor)",
        "@op"),
    row("tosa.rfft2d", "(real: tensor) {local_bound?: i1} -> (output_real: tensor, output_imaginary: tensor)", "@op"),
    row("tosa.resize",
        "(input: tensor, parameters*)
         {mode: resize_modes, scale?: array<i64>, offset?: array<i64>, border?: array<i64>} -> (output: tensor)",
        "@op"),
];

#[rustfmt::skip]
const DATA: &[Row] = &[
    row("tosa.const", "{values?: elements, value?: elements} -> (output: tensor)", "@op").verify(&[has_values]),
    row("tosa.concat", "(inputs*: tensor) {axis: i32} -> (output: tensor)", "@op"),
    row("tosa.pad", "(input: tensor, padding, pad_const?: tensor) {..former_zero_points} -> (output: tensor)", "@op"),
    row("tosa.reshape", "(input: tensor, parameters*) {new_shape?: array<i64>} -> (output: tensor)", "@op"),
    row("tosa.reverse", "(input: tensor) {axis: i32} -> (output: tensor)", "@op"),
    row("tosa.slice",
        "(input: tensor, parameters*) {start?: array<i64>, size?: array<i64>} -> (output: tensor)", "@op"),
    row("tosa.tile", "(input: tensor, parameters*) {multiples?: array<i64>} -> (output: tensor)", "@op"),
    row("tosa.transpose", "(input: tensor, parameters*) {perms?: array<i32>} -> (output: tensor)", "@op"),
    row("tosa.gather", "(values: tensor, indices: tensor) -> (output: tensor)", "@op"),
    row("tosa.row_gather", "(values: tensor, indices: tensor, row_count: tensor) -> (output: tensor)", "@op"),
    row("tosa.scatter", "(values: tensor, indices: tensor, input: tensor) -> (output: tensor)", "@op"),
    row("tosa.reshape_block_scaled", "(inputs*: tensor, shape) {block_size: block_sizes} -> (outputs*: tensor)", "@op"),
    row("tosa.row_gather_block_scaled",
        "(values*: tensor, indices: tensor, row_count: tensor) {block_size: block_sizes} -> (outputs*: tensor)", "@op"),
];

#[rustfmt::skip]
const SHAPES: &[Row] = &[
    row("tosa.const_shape", "{values?: elements, value?: elements} -> (output)", "@op").verify(&[has_values]),
    row("tosa.add_shape tosa.sub_shape tosa.mul_shape tosa.div_ceil_shape tosa.div_floor_shape tosa.mod_shape
         tosa.max_shape tosa.min_shape",
        "(input1, input2) -> (output)", "@op"),
    row("tosa.exp2_shape tosa.log2_ceil_shape tosa.log2_floor_shape", "(input) -> (output)", "@op"),
    row("tosa.concat_shape", "(inputs*) -> (output)", "@op"),
    row("tosa.slice_shape", "(input, start: tensor, size: tensor) -> (output)", "@op"),
    row("tosa.dim", "(input: tensor) {axis: i32} -> (output)", "@op"),
    row("tosa.assert_equal_shape", "(input1, input2) {allow_broadcast: i1}", "@op"),
];

#[rustfmt::skip]
const CONTROL: &[Row] = &[
    row("tosa.cond_if",
        "(condition: tensor<i1>, inits*) -> (outputs*) &then:1 &else:? ends(tosa.yield)",
        "%condition @condition &then (? else &else )? @attrs").verify(&[branches]),
    row("tosa.while_loop",
        "(inits*) -> (outputs*) &condition:1 &body:1 ends(tosa.yield)",
        "@while &condition do &body @attributes").verify(&[while_loop]),
    row("tosa.yield", "(values*) terminator", "(? %values @attrs : !values | @attrs (? : )? )!"),
    row("tosa.custom",
        "(inputs*) {operator_name: string, domain_name: string, implementation_attrs: string} -> (outputs*)", "@op"),
    row("tosa.variable",
        "{sym_name?: name, name?: name, var_shape?: elements, type: type, initial_value?: any}", "@variable"),
    row("tosa.variable_read tosa.variable.read", "{name: name} -> (output: tensor)", "#name @attrs : !output"),
    row("tosa.variable_write tosa.variable.write", "(input: tensor) {name: name}", "#name @attrs , %input : !input"),
];

fn has_values(op: Op<'_>) -> Verdict {
    ensure!(
        op.has_attr("values") || op.has_attr("value"),
        "needs the attribute 'values'"
    );
    Ok(())
}

/// The types of shapes may differ between the op and its regions, since shape inference refines
/// one before the other. So only the numbers of values are compared.
fn branches(op: Op<'_>) -> Verdict {
    for region in op.regions() {
        let block = region.entry();
        let arguments = block.map_or(0, |block| block.arguments().len());
        ensure!(
            arguments == 0 || arguments == op.operands().len() - 1,
            "needs its regions to take its inputs"
        );
        let last = block.and_then(|block| block.terminator());
        ensure!(
            last.map_or(0, |last| last.operands().len()) == op.results().len(),
            "needs its regions to yield a value for each result"
        );
    }
    Ok(())
}

fn while_loop(op: Op<'_>) -> Verdict {
    let carried = op.operands().len();
    ensure!(
        op.results().len() == carried,
        "needs a result for each operand"
    );
    for (region, yielded) in op.regions().zip([1, carried]) {
        let block = region.entry().ok_or("needs a block in each region")?;
        ensure!(
            block.arguments().len() == carried,
            "needs its regions to take its operands"
        );
        ensure!(
            block.terminator().map(|last| last.operands().len()) == Some(yielded),
            "needs its regions to yield a condition, and a value for each operand"
        );
    }
    Ok(())
}
