use super::{assert_gives, main, outcomes};
use crate::support::{assert_returns, assert_rule_twins};

#[test]
fn products_are_summed_in_the_type_of_the_result() {
    let body = "%a = [[100, 100], [1, -1]] : T<2x2xi8>\n%b = [[2, 5], [3, 7]] : T<2x2xi8>
        %r = stablehlo.dot_general %a, %b, batching_dims = [0] x [1], contracting_dims = [1] x [0]
            : (T<2x2xi8>, T<2x2xi8>) -> T<2xi32>";
    assert_gives("T<2xi32>", body, "[500, -2]");
}

#[test]
fn an_algorithm_rounds_the_operands() {
    let body = "%a = [257.0] : T<1xf32>
        %r = stablehlo.dot_general %a, %a, contracting_dims = [0] x [0], algorithm = <lhs_precision_type = bf16,
            rhs_precision_type = f32, accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 1,
            num_primitive_operations = 1, allow_imprecise_accumulation = false> : (T<1xf32>, T<1xf32>) -> T<f32>";
    assert_gives("T<f32>", body, "65792.0");
}

#[test]
fn a_nan_stays_in_its_own_sums() {
    let body = "%a = [[0x7FC00000, 1.0], [2.0, 3.0]] : T<2x2xf32>\n%b = 1.0 : T<2xf32>
        %r = stablehlo.dot %a, %b : (T<2x2xf32>, T<2xf32>) -> T<2xf32>";
    assert_gives("T<2xf32>", body, "[0x7FC00000, 5.0]");
}

#[test]
fn an_einsum_sums_the_letters_that_its_result_lacks() {
    let matrix = "%a = [[1, 2], [3, 4]] : T<2x2xi8>";
    let body = format!(
        "{matrix}\n%r = stablehlo.einsum %a, %a, config = \"ab,cb->ca\" : (T<2x2xi8>, T<2x2xi8>) -> T<2x2xi8>"
    );
    assert_gives("T<2x2xi8>", &body, "[[5, 11], [11, 25]]");
    let body = format!(
        "{matrix}\n%r = stablehlo.unary_einsum %a, config = \"ab->b\" : (T<2x2xi8>) -> T<2xi8>"
    );
    assert_gives("T<2xi8>", &body, "[4, 6]");
}

#[test]
fn each_group_of_rows_has_its_own_matrix() {
    let body = "%a = [[1], [2], [3], [4]] : T<4x1xi8>\n%b = [[[10]], [[-1]]] : T<2x1x1xi8>\n%g = [1, 2] : T<2xi32>
        %r = \"chlo.ragged_dot\"(%a, %b, %g) {ragged_dot_dimension_numbers = #chlo.ragged_dot<
            lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], lhs_ragged_dimensions = [0],
            rhs_group_dimensions = [0]>} : (T<4x1xi8>, T<2x1x1xi8>, T<2xi32>) -> T<4x1xi8>";
    assert_gives("T<4x1xi8>", body, "[[10], [-2], [-3], [0]]");
}

#[test]
fn a_convolution_follows_its_window() {
    let convolve = |window: &str, length: u32| {
        format!(
            "%a = [[[1, 2, 3]]] : T<1x1x3xi32>\n%k = [[[10, 1]]] : T<1x1x2xi32>
             %r = stablehlo.convolution(%a, %k) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {{{window}}}
                 {{batch_group_count = 1 : i64, feature_group_count = 1 : i64}}
                 : (T<1x1x3xi32>, T<1x1x2xi32>) -> T<1x1x{length}xi32>"
        )
    };
    for (window, length, expected) in [
        ("", 2, "[[[12, 23]]]"),
        ("reverse = [true]", 2, "[[[21, 32]]]"),
        ("stride = [2], pad = [[1, 0]]", 2, "[[[1, 23]]]"),
        ("rhs_dilate = [2]", 1, "[[[13]]]"),
        ("lhs_dilate = [2], pad = [[0, -1]]", 3, "[[[10, 2, 20]]]"),
    ] {
        assert_gives(
            &format!("T<1x1x{length}xi32>"),
            &convolve(window, length),
            expected,
        );
    }
}

#[test]
fn each_group_sees_its_own_features_or_its_own_batch() {
    let convolve = |input: &str, ty: &str, batches: u32, features: u32| {
        format!(
            "%a = {input} : {ty}\n%k = [[10, 100]] : T<1x2xi32>
             %r = \"stablehlo.convolution\"(%a, %k) {{dimension_numbers = #stablehlo.conv<[b, f]x[i, o]->[b, f]>,
                 batch_group_count = {batches}, feature_group_count = {features}}} : ({ty}, T<1x2xi32>) -> T<1x2xi32>"
        )
    };
    assert_gives(
        "T<1x2xi32>",
        &convolve("[[1, 2]]", "T<1x2xi32>", 1, 2),
        "[[10, 200]]",
    );
    assert_gives(
        "T<1x2xi32>",
        &convolve("[[3], [4]]", "T<2x1xi32>", 2, 1),
        "[[30, 400]]",
    );
}

#[test]
fn a_batch_is_normalized_feature_by_feature() {
    let operands = "%a = [[1.0, 10.0], [3.0, 30.0]] : T<2x2xf32>\n%scale = [1.0, 2.0] : T<2xf32>\n%offset = 5.0 : T<2xf32>";
    let training = "\"stablehlo.batch_norm_training\"(%a, %scale, %offset) {epsilon = 0.0 : f32, feature_index = 1}
        : (T<2x2xf32>, T<2xf32>, T<2xf32>) -> (T<2x2xf32>, T<2xf32>, T<2xf32>)";
    assert_gives(
        "T<2x2xf32>",
        &format!("{operands}\n%r, %m, %v = {training}"),
        "[[4.0, 3.0], [6.0, 7.0]]",
    );
    assert_gives(
        "T<2xf32>",
        &format!("{operands}\n%o, %m, %r = {training}"),
        "[1.0, 100.0]",
    );
    let gradient = "%a = [[0.0], [0.0], [3.0]] : T<3x1xf32>\n%one = 1.0 : T<1xf32>\n%variance = 2.0 : T<1xf32>
        %g = [[1.0], [0.0], [0.0]] : T<3x1xf32>
        %r, %s, %o = \"stablehlo.batch_norm_grad\"(%a, %one, %one, %variance, %g) {epsilon = 0.0 : f32, feature_index = 1}
            : (T<3x1xf32>, T<1xf32>, T<1xf32>, T<1xf32>, T<3x1xf32>) -> (T<3x1xf32>, T<1xf32>, T<1xf32>)";
    assert_gives("T<3x1xf32>", gradient, "[[0.353553], [-0.353553], [0.0]]");
}

#[test]
fn a_cholesky_factor_needs_a_positive_definite_matrix() {
    let factor = |matrix, is_lower| {
        format!(
            "%a = {matrix} : T<2x2xf32>\n%r = stablehlo.cholesky %a, lower = {is_lower} : T<2x2xf32> // here"
        )
    };
    assert_gives(
        "T<2x2xf32>",
        &factor("[[4.0, 2.0], [2.0, 10.0]]", true),
        "[[2.0, 0.0], [1.0, 3.0]]",
    );
    assert_gives(
        "T<2x2xf32>",
        &factor("[[4.0, 2.0], [2.0, 10.0]]", false),
        "[[2.0, 1.0], [0.0, 3.0]]",
    );
    let identity = "[1065353216, 0, 0, 1065353216]";
    let text = main("T<2x2xf32>", &factor("$", true));
    assert_rule_twins(
        &text,
        ("[[1.0, 2.0], [2.0, 1.0]]", "positive-definite"),
        ("[[1.0, 0.0], [0.0, 1.0]]", identity),
    );
}

#[test]
fn a_triangular_system_is_solved_on_either_side() {
    for (is_left, transposition, ty, right_side, expected) in [
        (
            true,
            "NO_TRANSPOSE",
            "T<2x1xf32>",
            "[[2.0], [11.0]]",
            "[[1.0], [2.0]]",
        ),
        (
            true,
            "TRANSPOSE",
            "T<2x1xf32>",
            "[[8.0], [8.0]]",
            "[[1.0], [2.0]]",
        ),
        (
            false,
            "NO_TRANSPOSE",
            "T<1x2xf32>",
            "[[8.0, 8.0]]",
            "[[1.0, 2.0]]",
        ),
        (
            false,
            "ADJOINT",
            "T<1x2xf32>",
            "[[2.0, 11.0]]",
            "[[1.0, 2.0]]",
        ),
    ] {
        let body = format!(
            "%a = [[2.0, 99.0], [3.0, 4.0]] : T<2x2xf32>\n%b = {right_side} : {ty}
             %r = \"stablehlo.triangular_solve\"(%a, %b) {{left_side = {is_left}, lower = true, unit_diagonal = false,
                 transpose_a = #stablehlo<transpose {transposition}>}} : (T<2x2xf32>, {ty}) -> {ty}"
        );
        assert_gives(ty, &body, expected);
    }
}

#[test]
fn a_real_transform_keeps_half_and_is_undone() {
    let forward = "%a = [[1.0, 2.0, 3.0], [0.0, 0.0, 0.0]] : T<2x3xf32>
        %r = stablehlo.fft %a, type = RFFT, length = [2, 3] : (T<2x3xf32>) -> T<2x2xcomplex<f32>>";
    let row = "[(6.0, 0.0), (-1.5, 0.866025)]";
    assert_gives("T<2x2xcomplex<f32>>", forward, &format!("[{row}, {row}]"));
    let back = format!(
        "{}\n%r = stablehlo.fft %f, type = IRFFT, length = [2, 3] : (T<2x2xcomplex<f32>>) -> T<2x3xf32>",
        forward.replace("%r", "%f")
    );
    assert_gives("T<2x3xf32>", &back, "[[1.0, 2.0, 3.0], [0.0, 0.0, 0.0]]");
}

#[test]
fn random_bits_are_those_of_threefry() {
    let body = "%state = 0 : T<2xui64>
        %next, %r = stablehlo.rng_bit_generator %state, algorithm = THREE_FRY : (T<2xui64>) -> (T<2xui64>, T<ui64>)";
    // The answer of Random123 for a key and a counter of zero.
    assert_gives("T<ui64>", body, "0x99BA4EFE6B200159");
    assert_returns(
        &main("T<2xui64>", &body.replace("%next, %r", "%r, %bits")),
        "[0, 1]",
    );
}

#[test]
fn a_uniform_number_lies_in_an_interval_that_is_not_empty() {
    let body = "%a = 3 : T<i8>\n%b = $ : T<i8>\n%shape = [1] : T<1xi64>
        %r = stablehlo.rng %a, %b, %shape, distribution = UNIFORM : (T<i8>, T<i8>, T<1xi64>) -> T<1xi8> // here";
    let text = main("T<1xi8>", body);
    assert_rule_twins(&text, ("3", "empty"), ("4", "[3]"));
    assert_eq!(outcomes(&text.replace('$', "6")), ["[3]", "[4]", "[5]"]);
}
