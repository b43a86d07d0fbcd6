use mliri_interp::Ub;

use super::{assert_gives, main, outcomes};
use crate::support::{assert_returns, assert_twins};

#[track_caller]
fn unary(op: &str, ty: &str, operand: &str, expected: &str) {
    let syntax = if op.starts_with("chlo") {
        format!("{ty} -> {ty}")
    } else {
        ty.into()
    };
    assert_gives(
        ty,
        &format!("%a = {operand} : {ty}\n%r = {op} %a : {syntax}"),
        expected,
    );
}

#[track_caller]
fn binary(op: &str, ty: &str, [lhs, rhs]: [&str; 2], expected: &str) {
    let body = format!(
        "%a = {lhs} : {ty}\n%b = {rhs} : {ty}\n%r = \"{op}\"(%a, %b) : ({ty}, {ty}) -> {ty}"
    );
    assert_gives(ty, &body, expected);
}

#[test]
fn the_type_says_whether_an_integer_is_signed() {
    binary(
        "stablehlo.divide",
        "T<2xi8>",
        ["[-7, 7]", "[2, -2]"],
        "[-3, -3]",
    );
    binary(
        "stablehlo.divide",
        "T<2xui8>",
        ["[249, 7]", "[2, 254]"],
        "[124, 0]",
    );
    binary(
        "stablehlo.remainder",
        "T<2xi8>",
        ["[-7, 7]", "[2, -2]"],
        "[-1, 1]",
    );
    binary(
        "stablehlo.maximum",
        "T<2xui4>",
        ["[15, 1]", "[2, 9]"],
        "[15, 9]",
    );
    binary(
        "chlo.mulhi",
        "T<2xi8>",
        ["[-128, 100]", "[4, 100]"],
        "[-2, 39]",
    );
}

#[test]
fn booleans_add_by_or_and_multiply_by_and() {
    binary(
        "stablehlo.add",
        "T<3xi1>",
        ["[0, 1, 1]", "[0, 0, 1]"],
        "[0, 1, 1]",
    );
    binary(
        "stablehlo.multiply",
        "T<3xi1>",
        ["[0, 1, 1]", "[0, 0, 1]"],
        "[0, 0, 1]",
    );
    unary("stablehlo.not", "T<2xi1>", "[0, 1]", "[1, 0]");
}

#[test]
fn a_long_shift_takes_every_bit_out() {
    let operands = ["[-96, -96, -96]", "[1, 8, -1]"];
    binary("stablehlo.shift_left", "T<3xi8>", operands, "[64, 0, 0]");
    binary(
        "stablehlo.shift_right_logical",
        "T<3xi8>",
        operands,
        "[80, 0, 0]",
    );
    binary(
        "stablehlo.shift_right_arithmetic",
        "T<3xi8>",
        operands,
        "[-48, -1, -1]",
    );
}

#[test]
fn a_negative_power_of_an_integer_is_truncated() {
    binary(
        "stablehlo.power",
        "T<5xi8>",
        ["[3, -1, -1, 2, 0]", "[5, -3, -2, -1, 0]"],
        "[-13, -1, 1, 0, 1]",
    );
}

#[test]
fn a_division_by_zero_has_any_result() {
    let divide = |divisor| {
        let body =
            format!("%a = 5 : T<i8>\n%b = {divisor} : T<i8>\n%r = stablehlo.divide %a, %b : T<i8>");
        main("T<i8>", &body)
    };
    assert_returns(&divide(0), "[-1]");
    assert!(outcomes(&divide(0)).len() > 10);
    assert_eq!(outcomes(&divide(2)), ["[2]"]);
}

#[test]
fn a_float_that_does_not_fit_saturates_or_is_poison() {
    let convert = |value| {
        let body =
            format!("%a = {value} : T<1xf32>\n%r = stablehlo.convert %a : (T<1xf32>) -> T<1xi8>");
        main("T<1xi8>", &body)
    };
    assert_returns(&convert("300.0"), "[127]");
    assert_eq!(outcomes(&convert("300.0")), ["[127]", "[poison]"]);
    assert_eq!(outcomes(&convert("-3.9")), ["[-3]"]);
}

#[test]
fn conversions_go_by_value() {
    for (from, operand, to, expected) in [
        ("i1", "[1, 0]", "i8", "[1, 0]"),
        ("ui8", "[200, 1]", "i32", "[200, 1]"),
        ("i8", "[-56, 2]", "f16", "[-56.0, 2.0]"),
        ("i8", "[2, 0]", "i1", "[1, 0]"),
        ("f32", "[-0.0, 0.5]", "i1", "[0, 1]"),
        (
            "complex<f32>",
            "[(1.5, 2.0), (0.0, 1.0)]",
            "f64",
            "[1.5, 0.0]",
        ),
        ("i8", "[3, 0]", "complex<f32>", "[(3.0, 0.0), (0.0, 0.0)]"),
    ] {
        let body = format!(
            "%a = {operand} : T<2x{from}>\n%r = stablehlo.convert %a : (T<2x{from}>) -> T<2x{to}>"
        );
        assert_gives(&format!("T<2x{to}>"), &body, expected);
    }
}

#[test]
fn a_bitcast_is_little_endian() {
    let body = "%a = [258] : T<1xi16>\n%r = stablehlo.bitcast_convert %a : (T<1xi16>) -> T<1x2xi8>";
    assert_gives("T<1x2xi8>", body, "[[2, 1]]");
    let body =
        "%a = [0, 16256] : T<2xi16>\n%r = stablehlo.bitcast_convert %a : (T<2xi16>) -> T<f32>";
    assert_gives("T<f32>", body, "1.0");
}

#[test]
fn the_total_order_tells_zeros_and_nans_apart() {
    let compare = |kind| {
        format!(
            "%a = [-0.0, 1.0, 0xFFC00000] : T<3xf32>\n%b = [0.0, 0x7FC00000, -1.0] : T<3xf32>
             %r = stablehlo.compare LT, %a, %b, {kind} : (T<3xf32>, T<3xf32>) -> T<3xi1>"
        )
    };
    assert_gives("T<3xi1>", &compare("TOTALORDER"), "[1, 1, 1]");
    assert_gives("T<3xi1>", &compare("FLOAT"), "[0, 0, 0]");
}

#[test]
fn complex_numbers_are_ordered_by_their_real_parts_first() {
    let operands = ["[(1.0, 9.0), (1.0, 2.0)]", "[(2.0, 0.0), (1.0, 1.0)]"];
    binary(
        "stablehlo.maximum",
        "T<2xcomplex<f32>>",
        operands,
        "[(2.0, 0.0), (1.0, 2.0)]",
    );
}

#[test]
fn clamp_and_select_take_scalars() {
    let body =
        "%low = 0 : T<i8>\n%a = [-5, 3, 9] : T<3xi8>\n%high = [1, 2, 10] : T<3xi8>\n%no = 0 : T<i1>
        %c = stablehlo.clamp %low, %a, %high : (T<i8>, T<3xi8>, T<3xi8>) -> T<3xi8>
        %r = stablehlo.select %no, %a, %c : T<i1>, T<3xi8>";
    assert_gives("T<3xi8>", body, "[0, 2, 9]");
}

#[test]
fn reduced_precision_rounds_to_even_and_has_no_subnormals() {
    let body = "%a = [1.25, 1.75, 16.0, 0.125] : T<4xf32>
        %r = stablehlo.reduce_precision %a, format = e3m1 : T<4xf32>";
    assert_gives("T<4xf32>", body, "[1.0, 2.0, 0x7F800000, 0.0]");
}

#[test]
fn a_fused_product_is_not_rounded() {
    let body =
        "%a = 4097.0 : T<f32>\n%c = -16785408.0 : T<f32>\n%r = stablehlo.fma %a, %a, %c : T<f32>";
    assert_gives("T<f32>", body, "1.0");
}

#[test]
fn powers_and_logarithms_of_two_are_complex_too() {
    unary("stablehlo.exp2", "T<f32>", "3.0", "8.0");
    unary(
        "stablehlo.exp2",
        "T<complex<f32>>",
        "(1.0, 1.0)",
        "(1.538478, 1.277923)",
    );
    unary(
        "stablehlo.log2",
        "T<complex<f32>>",
        "(-8.0, 0.0)",
        "(3.0, 4.532360)",
    );
}

#[test]
fn special_functions_have_their_known_values() {
    let ty = "T<2xf64>";
    unary("stablehlo.logistic", ty, "[0.0, 2.0]", "[0.5, 0.880797]");
    unary("stablehlo.sign", ty, "[-3.0, 0.0]", "[-1.0, 0.0]");
    unary("chlo.erf_inv", ty, "[0.5, -0.999]", "[0.476936, -2.326754]");
    unary("chlo.digamma", ty, "[1.0, -0.5]", "[-0.577216, 0.036490]");
    unary(
        "chlo.bessel_i1e",
        ty,
        "[1.0, -100.0]",
        "[0.207910, -0.039744]",
    );
    binary(
        "chlo.zeta",
        ty,
        ["2.0", "[1.0, -0.5]"],
        "[1.644934, 8.934802]",
    );
    binary(
        "chlo.polygamma",
        ty,
        ["[1.0, 2.0]", "1.0"],
        "[1.644934, -2.404114]",
    );
}

#[test]
fn the_sign_of_zero_chooses_the_side_of_a_cut() {
    let ty = "T<2xcomplex<f64>>";
    let sides = "[(2.0, 0.0), (2.0, -0.0)]";
    unary(
        "chlo.asin",
        ty,
        sides,
        "[(1.570796, 1.316958), (1.570796, -1.316958)]",
    );
    unary(
        "chlo.acos",
        ty,
        sides,
        "[(0.0, -1.316958), (0.0, 1.316958)]",
    );
    unary(
        "chlo.atanh",
        ty,
        sides,
        "[(0.549306, 1.570796), (0.549306, -1.570796)]",
    );
}

#[test]
fn chlo_broadcasts_its_operands() {
    let body = "%a = [[1], [2]] : T<2x1xi8>\n%b = [10, 20, 30] : T<3xi8>
        %r = chlo.broadcast_add %a, %b : (T<2x1xi8>, T<3xi8>) -> T<2x3xi8>";
    assert_gives("T<2x3xi8>", body, "[[11, 21, 31], [12, 22, 32]]");
}

#[test]
fn a_quantized_op_computes_with_what_its_integers_stand_for() {
    let body = "%a = [1.0, -3.0, 100.0] : T<3xf32>
        %q = stablehlo.uniform_quantize %a : (T<3xf32>) -> T<3x!quant.uniform<i8:f32, 0.5:10>>
        %s = stablehlo.add %q, %q : (T<3x!quant.uniform<i8:f32, 0.5:10>>, T<3x!quant.uniform<i8:f32, 0.5:10>>)
            -> T<3x!quant.uniform<i8:f32, 2.0:-1>>
        %r = stablehlo.bitcast_convert %s : (T<3x!quant.uniform<i8:f32, 2.0:-1>>) -> T<3xi8>";
    // 100 is clamped to 58.5, and half of twice that is a tie once the zero point is added.
    assert_gives("T<3xi8>", body, "[0, -4, 58]");
}

#[test]
fn each_slice_has_its_own_scale() {
    let body = "%q = stablehlo.constant() <{value = dense<[[1, 1], [3, 3]]> : T<2x2xi8>}> : ()
            -> T<2x2x!quant.uniform<i8:f32:1, {0.5, 2.0:1}>>
        %r = stablehlo.uniform_dequantize %q : (T<2x2x!quant.uniform<i8:f32:1, {0.5, 2.0:1}>>) -> T<2x2xf32>";
    assert_gives("T<2x2xf32>", body, "[[0.5, 0.0], [1.5, 4.0]]");
}

#[test]
fn dynamic_shapes_must_agree() {
    let body = "%n = $ : T<1xi32>\n%b = 1 : T<2xi8>
        %a = stablehlo.dynamic_iota %n, dim = 0 : (T<1xi32>) -> T<?xi8>
        %r = stablehlo.add %a, %b : (T<?xi8>, T<2xi8>) -> T<?xi8> // here";
    assert_twins(
        &main("T<?xi8>", body),
        ("3", Ub::Precondition),
        ("2", "[1, 2]"),
    );
}
