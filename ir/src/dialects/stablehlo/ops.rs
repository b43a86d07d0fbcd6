//! The rows of the `stablehlo` dialect.
//!
//! An op that takes several lists of one length, as `reduce` does, has them in one group, since its
//! generic form has no `operandSegmentSizes`.

use super::elements::{
    self, computes, gives_real_part, moves_all, moves_first, moves_first_two, moves_with_scales,
    operands_agree,
};
use super::groups::verify as groups;
use super::regions;
use super::shapes::verify as shapes;
use crate::syntax::{GENERIC, Row, row};

#[rustfmt::skip]
pub(super) const ELEMENTWISE: &[Row] = &[
    row("stablehlo.add", "(lhs: any_values, rhs: any_values) -> (result: any_values)", "%lhs , %rhs @alike")
        .verify(&[shapes, computes]),
    row("stablehlo.divide stablehlo.maximum stablehlo.minimum stablehlo.multiply stablehlo.power
         stablehlo.remainder stablehlo.subtract",
        "(lhs: values, rhs: values) -> (result: values)",
        "%lhs , %rhs @alike").verify(&[shapes, computes]),
    row("stablehlo.and stablehlo.or stablehlo.xor stablehlo.shift_left stablehlo.shift_right_arithmetic
         stablehlo.shift_right_logical",
        "(lhs: ints, rhs: ints) -> (result: ints)",
        "%lhs , %rhs @alike").verify(&[shapes, computes]),
    row("stablehlo.atan2", "(lhs: inexact, rhs: inexact) -> (result: inexact)", "%lhs , %rhs @alike")
        .verify(&[shapes, computes]),
    row("stablehlo.fma", "(a: floats, b: floats, c: floats) -> (result: floats)", "%operands @alike")
        .verify(&[shapes, computes]),
    row("stablehlo.negate stablehlo.sign", "(operand: values) -> (result: values)", "%operand @alike")
        .verify(&[shapes, computes]),
    row("stablehlo.count_leading_zeros stablehlo.not stablehlo.popcnt",
        "(operand: ints) -> (result: ints)",
        "%operand @alike").verify(&[shapes, computes]),
    row("stablehlo.ceil stablehlo.floor stablehlo.round_nearest_afz stablehlo.round_nearest_even",
        "(operand: floats) -> (result: floats)",
        "%operand @alike").verify(&[shapes, computes]),
    row("stablehlo.cbrt stablehlo.cosine stablehlo.exp2 stablehlo.exponential stablehlo.exponential_minus_one
         stablehlo.log stablehlo.log2 stablehlo.log_plus_one stablehlo.logistic stablehlo.rsqrt stablehlo.sine
         stablehlo.sqrt stablehlo.tan stablehlo.tanh",
        "(operand: inexact) {result_accuracy?: #stablehlo.result_accuracy} -> (result: inexact)",
        "%operand @alike").verify(&[shapes, computes]),
    row("stablehlo.abs", "(operand: values) -> (result: values)", "%operand @alike")
        .verify(&[shapes, gives_real_part]),
    row("stablehlo.imag stablehlo.real", "(operand: inexact) -> (result: floats)", "%operand @alike")
        .verify(&[shapes, gives_real_part]),
    row("stablehlo.complex",
        "(lhs: floats, rhs: floats) -> (result: ranked_tensor<complex>)",
        "%lhs , %rhs @attrs : @complex_type").verify(&[shapes, elements::complex]),
    row("stablehlo.is_finite", "(x: floats) -> (y: bools)", "%x @functional").verify(&[shapes]),
    row("stablehlo.compare",
        "(lhs: values, rhs: values) {comparison_direction: direction, compare_type?: comparison} -> (result: bools)",
        "#comparison_direction , %lhs , %rhs (? , #compare_type )? @functional").verify(&[shapes, operands_agree]),
    row("stablehlo.select",
        "(pred: bools, on_true: values, on_false: values) -> (result: values)",
        "%operands @attrs : @select_types").verify(&[shapes, elements::select]),
    row("stablehlo.clamp", "(min: values, operand: values, max: values) -> (result: values)", "%operands @alike")
        .verify(&[shapes, computes]),
    row("stablehlo.reduce_precision",
        "(operand: floats) {exponent_bits: i32, mantissa_bits: i32} -> (output: floats)",
        "%operand , format = @exponent_mantissa @alike").verify(&[shapes, computes, elements::reduce_precision]),
    row("stablehlo.convert", "(operand: values) -> (result: values)", "%operand @alike").verify(&[shapes]),
    row("stablehlo.bitcast_convert", "(operand: any_values) -> (result: any_values)", "%operand @functional")
        .verify(&[shapes]),
    row("stablehlo.uniform_quantize",
        "(operand: ranked_tensor<float | any_quantized>) -> (result: ranked_tensor<any_quantized>)",
        "%operand @alike").verify(&[shapes, elements::keeps_expressed_type]),
    row("stablehlo.uniform_dequantize",
        "(operand: ranked_tensor<any_quantized>) -> (result: ranked_tensor<float>)",
        "%operand @alike").verify(&[shapes, elements::keeps_expressed_type]),
];

#[rustfmt::skip]
pub(super) const MOVING: &[Row] = &[
    row("stablehlo.constant",
        "{value: elements} -> (output: any_values)",
        "(? ( ) @properties @functional | @attrs #value @typed_value )!").verify(&[elements::constant]),
    row("stablehlo.iota", "{iota_dimension: i64} -> (output: values)", "dim = #iota_dimension @attrs : !output")
        .verify(&[shapes]),
    row("stablehlo.dynamic_iota",
        "(output_shape: indices) {iota_dimension: i64} -> (result: values)",
        "%output_shape , dim = #iota_dimension @functional").verify(&[shapes]),
    row("stablehlo.reshape", "(operand: any_values) -> (result: any_values)", "%operand @functional")
        .verify(&[shapes, moves_with_scales]),
    row("stablehlo.dynamic_reshape",
        "(operand: any_values, output_shape: indices) -> (result: any_values)",
        "%operands @functional").verify(&[shapes, moves_with_scales]),
    row("stablehlo.broadcast",
        "(operand: values) {broadcast_sizes: list} -> (result: values)",
        "%operand , sizes = #broadcast_sizes @functional").verify(&[shapes, moves_first]),
    row("stablehlo.broadcast_in_dim",
        "(operand: any_values) {broadcast_dimensions: list} -> (result: any_values)",
        "%operand , dims = #broadcast_dimensions @functional").verify(&[shapes, moves_with_scales]),
    row("stablehlo.dynamic_broadcast_in_dim",
        "(operand: any_values, output_dimensions: indices)
         {broadcast_dimensions: list, known_expanding_dimensions?: list, known_nonexpanding_dimensions?: list}
         -> (result: any_values)",
        "%operands , dims = #broadcast_dimensions @functional").verify(&[shapes, moves_with_scales]),
    row("stablehlo.transpose",
        "(operand: any_values) {permutation: list} -> (result: any_values)",
        "%operand , dims = #permutation @functional").verify(&[shapes, moves_with_scales]),
    row("stablehlo.reverse",
        "(operand: values) {dimensions: list} -> (result: values)",
        "%operand , dims = #dimensions @alike").verify(&[shapes, moves_first]),
    row("stablehlo.concatenate",
        "(inputs*: values) {dimension: i64} -> (result: values)",
        "%inputs , dim = #dimension @functional").verify(&[shapes, moves_all]),
    row("stablehlo.slice",
        "(operand: values) {start_indices: list, limit_indices: list, strides: list} -> (result: values)",
        "%operand @ranges @functional").verify(&[shapes, moves_first]),
    row("stablehlo.real_dynamic_slice",
        "(operand: values, start_indices: indices, limit_indices: indices, strides: indices) -> (result: values)",
        "%operands @functional").verify(&[shapes, moves_first]),
    row("stablehlo.dynamic_slice",
        "(operand: values, start_indices*: ints) {slice_sizes: list} -> (result: values)",
        "%operands , sizes = #slice_sizes @functional").verify(&[shapes, moves_first]),
    row("stablehlo.dynamic_update_slice",
        "(operand: values, update: values, start_indices*: ints) -> (result: values)",
        "%operands @functional").verify(&[shapes, moves_first_two]),
    row("stablehlo.pad",
        "(operand: values, padding_value: values)
         {edge_padding_low: list, edge_padding_high: list, interior_padding: list} -> (result: values)",
        "%operands , low = #edge_padding_low , high = #edge_padding_high , interior = #interior_padding @functional")
        .verify(&[shapes, moves_first_two]),
    row("stablehlo.dynamic_pad",
        "(operand: values, padding_value: values, edge_padding_low: indices, edge_padding_high: indices,
          interior_padding: indices) -> (result: values)",
        "%operands @functional").verify(&[shapes, moves_first_two]),
    row("stablehlo.gather",
        "(operand: values, start_indices: ints)
         {dimension_numbers: #stablehlo.gather, slice_sizes: list, indices_are_sorted: i1 = false} -> (result: values)",
        GENERIC).verify(&[shapes, moves_first]),
    row("stablehlo.dynamic_gather",
        "(operand: values, start_indices: ints, slice_sizes: indices)
         {dimension_numbers: #stablehlo.gather, indices_are_sorted: i1 = false} -> (result: values)",
        GENERIC).verify(&[shapes, moves_first]),
    row("stablehlo.torch_index_select",
        "(operand: values, positions: ints) {dim: i64, batch_dims: i64} -> (result: values)",
        GENERIC).verify(&[shapes, moves_first]),
    row("stablehlo.get_dimension_size",
        "(operand: any_values) {dimension: i64} -> (result: 'tensor<i32>)",
        "%operand , dim = #dimension @functional").verify(&[shapes]),
    row("stablehlo.set_dimension_size",
        "(operand: values, size: 'tensor<i32>) {dimension: i64} -> (result: values)",
        "%operands , dim = #dimension @functional").verify(&[shapes, moves_first]),
    row("stablehlo.tuple", "(val*) -> (result)", "%val @attrs : @tuple_type").verify(&[elements::tuple]),
    row("stablehlo.get_tuple_element", "(operand) {index: i32} -> (result)", "%operand [ #index ] @functional")
        .verify(&[elements::get_tuple_element]),
    row("stablehlo.optimization_barrier",
        "(operand*) -> (result* = operand)",
        "@attrs (? ( ) | @typed(operand) )!"),
];

#[rustfmt::skip]
pub(super) const NUMERICAL: &[Row] = &[
    row("stablehlo.dot_general",
        "(lhs: values, rhs: any_values)
         {dot_dimension_numbers: #stablehlo.dot, precision_config?: [precision], algorithm?: #stablehlo.dot_algorithm}
         -> (result: any_values)",
        "%lhs , %rhs , @dot_dimensions
         (? , (? precision = #precision_config (? , algorithm = #algorithm )? | algorithm = #algorithm )! )? @functional")
        .verify(&[shapes, elements::product]),
    row("stablehlo.dot",
        "(lhs: values, rhs: any_values) {precision_config?: [precision]} -> (result: any_values)",
        "%lhs , %rhs (? , precision = #precision_config )? @functional").verify(&[shapes, elements::product]),
    row("stablehlo.einsum",
        "(lhs: values, rhs: values) {einsum_config: string} -> (result: values)",
        "%lhs , %rhs , config = #einsum_config @functional").verify(&[shapes]),
    row("stablehlo.unary_einsum",
        "(operand: values) {einsum_config: string} -> (result: values)",
        "%operand , config = #einsum_config @functional").verify(&[shapes]),
    row("stablehlo.convolution",
        "(lhs: values, rhs: any_values) {..convolving, padding?: elements} -> (result: any_values)",
        "( %operands ) dim_numbers = @convolution_dimensions , window = @window @functional").verify(&[shapes, elements::product]),
    row("stablehlo.dynamic_conv",
        "(lhs: values, rhs: any_values, padding: indices) {..convolving} -> (result: any_values)",
        GENERIC).verify(&[shapes, elements::product]),
    row("stablehlo.batch_norm_inference",
        "(operand: floats, scale: floats, offset: floats, mean: floats, variance: floats)
         {epsilon: f32, feature_index: i64} -> (result: floats)",
        GENERIC).verify(&[shapes, computes]),
    row("stablehlo.batch_norm_training",
        "(operand: floats, scale: floats, offset: floats) {epsilon: f32, feature_index: i64}
         -> (output: floats, batch_mean: floats, batch_var: floats)",
        GENERIC).verify(&[shapes, computes]),
    row("stablehlo.batch_norm_grad",
        "(operand: floats, scale: floats, mean: floats, variance: floats, grad_output: floats)
         {epsilon: f32, feature_index: i64} -> (grad_operand: floats, grad_scale: floats, grad_offset: floats)",
        GENERIC).verify(&[shapes, computes]),
    row("stablehlo.cholesky",
        "(a: inexact) {lower: i1 = false} -> (result: inexact)",
        "%a (? , lower = #lower )? @alike").verify(&[shapes, computes]),
    row("stablehlo.triangular_solve",
        "(a: inexact, b: inexact) {left_side: i1, lower: i1, unit_diagonal: i1, transpose_a: transposition}
         -> (result: inexact)",
        GENERIC).verify(&[shapes, computes]),
    row("stablehlo.fft",
        "(operand: inexact) {fft_type: fft, fft_length: list} -> (result: inexact)",
        "%operand , type = #fft_type , length = #fft_length @functional").verify(&[shapes, elements::fft]),
    row("stablehlo.rng",
        "(a: values, b: values, shape: indices) {rng_distribution: distribution} -> (result: values)",
        "%operands , distribution = #rng_distribution @functional").verify(&[shapes, moves_first_two]),
    row("stablehlo.rng_bit_generator",
        "(initial_state: ints) {rng_algorithm: generator}
         -> (output_state = initial_state, output: ranked_tensor<any_int | float>)",
        "%initial_state , algorithm = #rng_algorithm @functional"),
];

#[rustfmt::skip]
pub(super) const WITH_REGIONS: &[Row] = &[
    row("stablehlo.return", "(values*) terminator", "%values @attrs (? : !values )?"),
    row("stablehlo.if", "(pred: 'tensor<i1>) -> (outputs*) &true_branch:1 &false_branch:1", GENERIC)
        .verify(&[regions::branches]),
    row("stablehlo.case", "(selector: 'tensor<i32>) -> (outputs*) &branches*:1", GENERIC)
        .verify(&[regions::branches]),
    row("stablehlo.while", "(inits*) -> (outputs*) &cond:1 &body:1", "@while").verify(&[regions::while_loop]),
    row("stablehlo.map", "(inputs*: values) {dimensions: list} -> (result: values) &computation:1", GENERIC)
        .verify(&[shapes, regions::map]),
    row("stablehlo.reduce", "(arguments*: values) {dimensions: list} -> (outputs*: values) &body:1", "@reduce")
        .verify(&[shapes, regions::reduce]),
    row("stablehlo.reduce_window",
        "(arguments*: values)
         {window_dimensions: list, window_strides?: list, base_dilations?: list, window_dilations?: list,
          padding?: elements} -> (outputs*: values) &body:1",
        GENERIC).verify(&[shapes, regions::reduce]),
    row("stablehlo.select_and_scatter",
        "(operand: values, source: values, init_value: values)
         {window_dimensions?: list, window_strides?: list, padding?: elements} -> (result: values) &select:1 &scatter:1",
        GENERIC).verify(&[shapes, operands_agree, regions::select_and_scatter]),
    row("stablehlo.scatter",
        "(arguments*: values)
         {scatter_dimension_numbers: #stablehlo.scatter, indices_are_sorted: i1 = false, unique_indices: i1 = false}
         -> (outputs*: values) &update_computation:1",
        GENERIC).verify(&[shapes, regions::scatter]),
    row("stablehlo.sort",
        "(inputs*: values) {dimension: i64 := -1, is_stable: i1 = false} -> (outputs*: values) &comparator:1",
        GENERIC).verify(&[shapes, regions::sort]),
    row("stablehlo.async_start", "(inputs*: values) -> (result: future) &body:1", GENERIC)
        .verify(&[regions::async_start]),
    row("stablehlo.async_done", "(operand: future) -> (result: values)", GENERIC).verify(&[regions::async_done]),
    row("stablehlo.composite",
        "(inputs*) {name: string, composite_attributes?: dictionary, decomposition: symbol, version: i32 = 0}
         -> (outputs*) &composite_regions*",
        "#name %inputs @regions @functional").verify(&[regions::composite]),
    row("stablehlo.custom_call",
        "(inputs*)
         {call_target_name: name, has_side_effect: i1 = false, backend_config?: any, api_version?: any,
          called_computations?: [symbol], operand_layouts?: any, result_layouts?: any, output_operand_aliases?: any,
          result_tilings?: any} -> (outputs*)",
        "#call_target_name ( %inputs ) @functional"),
];

#[rustfmt::skip]
pub(super) const COMMUNICATING: &[Row] = &[
    row("stablehlo.create_token", "-> (output: token)", "@attrs : !output"),
    row("stablehlo.after_all", "(inputs*: token) -> (result: token)", "%inputs @alike"),
    row("stablehlo.partition_id stablehlo.replica_id", "-> (result: 'tensor<ui32>)", "@attrs : !result"),
    row("stablehlo.infeed", "(after: token) {infeed_config?: string, layout?: any} -> (outputs*: any_values, done: token)", GENERIC),
    row("stablehlo.outfeed", "(inputs*: any_values, after: token) {outfeed_config?: string} -> (done: token)", GENERIC),
    row("stablehlo.send", "(inputs*: any_values, after: token) {..transfer} -> (done: token)", GENERIC).verify(&[groups]),
    row("stablehlo.recv", "(after: token) {..transfer} -> (outputs*: any_values, done: token)", GENERIC).verify(&[groups]),
    row("stablehlo.all_gather",
        "(inputs*: values) {all_gather_dim: i64, ..groups, use_global_device_ids: unit} -> (outputs*: values)",
        GENERIC).verify(&[shapes, groups, elements::moves_each]),
    row("stablehlo.all_to_all",
        "(inputs*: values) {split_dimension: i64, concat_dimension: i64, split_count: i64, ..groups}
         -> (outputs*: values)",
        GENERIC).verify(&[shapes, groups, elements::moves_each]),
    row("stablehlo.collective_broadcast",
        "(inputs*: values) {..groups, has_dynamic_root: unit} -> (outputs*: values)",
        GENERIC).verify(&[shapes, groups, elements::moves_each]),
    row("stablehlo.collective_permute",
        "(operand: values) {source_target_pairs: elements, channel_handle?: #stablehlo.channel_handle}
         -> (result: values)",
        GENERIC).verify(&[shapes, groups, moves_first]),
    row("stablehlo.all_reduce",
        "(inputs*: values) {..groups, use_global_device_ids: unit} -> (outputs*: values) &computation:1",
        GENERIC).verify(&[shapes, groups, regions::collective]),
    row("stablehlo.collective_reduce",
        "(inputs*: values) {..groups, use_global_device_ids: unit, has_dynamic_root: unit} -> (outputs*: values)
         &computation:1",
        GENERIC).verify(&[shapes, groups, regions::collective]),
    row("stablehlo.reduce_scatter",
        "(operand: values) {scatter_dimension: i64, ..groups, use_global_device_ids: unit} -> (result: values)
         &computation:1",
        GENERIC).verify(&[shapes, groups, regions::collective]),
    row("stablehlo.cross-replica-sum", "(operand: values) {replica_groups: elements} -> (result: values)", GENERIC)
        .verify(&[shapes, groups, moves_first]),
];
