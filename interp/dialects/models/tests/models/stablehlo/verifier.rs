//! An op that breaks a constraint of the specification is refused before anything runs.

use super::{combine, main};

/// With `good` for the `$` the op is read, and with `bad` it is refused in these words.
#[track_caller]
fn assert_refuses(op: &str, [bad, good]: [&str; 2], words: &str) {
    let text = main(
        "T<i8>",
        &format!("%m = 1 : T<2x3xi8>\n%floats = 1.0 : T<2x2xf32>\n%r = 1 : T<i8>\n%it = {op}"),
    );
    let error = mliri_ir::parse(text.replace('$', bad)).err().unwrap();
    assert!(error.message.contains(words), "{}", error.message);
    let module = mliri_ir::parse(text.replace('$', good)).unwrap();
    let printed = mliri_ir::parse(mliri_ir::print(&module)).unwrap();
    assert_eq!(mliri_ir::first_difference(&printed, &module), None);
}

#[test]
fn shapes_must_follow_from_the_operands() {
    assert_refuses(
        "stablehlo.add %m, %m : (T<2x3xi8>, T<2x3xi8>) -> T<$xi8>",
        ["3x2", "?x3"],
        "gives the shape [2x3]",
    );
    assert_refuses(
        "stablehlo.reshape %m : (T<2x3xi8>) -> T<$xi8>",
        ["5", "6"],
        "has 6 and 5",
    );
    assert_refuses(
        "stablehlo.slice %m [0:2, $] : (T<2x3xi8>) -> T<2x2xi8>",
        ["2:4", "1:3"],
        "the range 2:4",
    );
    assert_refuses(
        "stablehlo.transpose %m, dims = [$, 0] : (T<2x3xi8>) -> T<3x2xi8>",
        ["0", "1"],
        "0 twice",
    );
    let dot = "stablehlo.dot_general %m, %m, contracting_dims = [1] x [$] : (T<2x3xi8>, T<2x3xi8>) -> T<2x2xi8>";
    assert_refuses(dot, ["0", "1"], "has 3 and 2");
    let convolution = "stablehlo.convolution(%m, %m) dim_numbers = [b, f]x[$]->[b, f], window = {}
        {batch_group_count = 1, feature_group_count = 1} : (T<2x3xi8>, T<2x3xi8>) -> T<2x2xi8>";
    assert_refuses(convolution, ["i, o", "o, i"], "input features");
}

#[test]
fn elements_and_regions_must_have_their_types() {
    assert_refuses(
        "stablehlo.negate %r : (T<i8>) -> T<$>",
        ["ui8", "i8"],
        "one element type",
    );
    let reduce = format!(
        "\"stablehlo.reduce\"(%m, %r) {} {{dimensions = array<i64: 0>}} : (T<2x3xi8>, T<i8>) -> T<3x$>",
        combine("add", "$")
    );
    assert_refuses(&reduce, ["i4", "i16"], "cannot promote");
}

#[test]
fn a_misspelt_dimension_number_is_not_taken_for_none() {
    let dot = "\"stablehlo.dot_general\"(%r, %r) {dot_dimension_numbers = #stablehlo.dot<$ = []>} : (T<i8>, T<i8>) -> T<i8>";
    assert_refuses(
        dot,
        ["lhs_batch", "lhs_batching_dimensions"],
        "cannot have 'lhs_batch'",
    );
}

#[test]
fn a_scale_stays_with_its_slice() {
    let transposed = "stablehlo.uniform_quantize %floats : (T<2x2xf32>) -> T<2x2x!quant.uniform<i8:f32:0, {0.5, 2.0}>>
        %moved = stablehlo.transpose %it, dims = [1, 0]
            : (T<2x2x!quant.uniform<i8:f32:0, {0.5, 2.0}>>) -> T<2x2x!quant.uniform<i8:f32:$, {0.5, 2.0}>>";
    assert_refuses(transposed, ["0", "1"], "stay with its slice");
}

#[test]
fn a_process_is_in_one_group_only() {
    let gather = "\"stablehlo.all_gather\"(%m) {all_gather_dim = 0, replica_groups = dense<[[0, $]]> : T<1x2xi64>}
        : (T<2x3xi8>) -> T<4x3xi8>";
    assert_refuses(gather, ["0", "1"], "the id 0 twice");
}
