//! MLIR 19 to 21, where much was an attribute that is now an operand.

use super::check;

const ROW: &str = "[[1, 2, 3]] : 1x3xi8";

#[test]
fn shapes_are_attributes_or_tensors() {
    check(
        "reshape $ {new_shape = array<i64: 3>}",
        &[ROW],
        "[1, 2, 3] : 3xi8",
    );
    check(
        "slice $ {start = array<i64: 0, 1>, size = array<i64: 1, 1>}",
        &[ROW],
        "2 : 1x1xi8",
    );
    check(
        "transpose $",
        &[ROW, "[1, 0] : 2xi32"],
        "[[1], [2], [3]] : 3x1xi8",
    );
    let pad = "pad $ {quantization_info = #tosa.pad_quant<input_zp = 7>}";
    check(
        pad,
        &[ROW, "[[0, 0], [1, 0]] : 2x2xi32"],
        "[[7, 1, 2, 3]] : 1x4xi8",
    );
}

#[test]
fn scales_and_zero_points_are_attributes() {
    check(
        "mul $ {shift = 1 : i8}",
        &["7 : 1xi32", "3 : 1xi32"],
        "11 : 1xi32",
    );
    let connected =
        "fully_connected $ {quantization_info = #tosa.conv_quant<input_zp = 1, weight_zp = 0>}";
    check(connected, &[ROW, ROW, "10 : 1xi32"], "18 : 1x1xi32");
    let rescale = "rescale $ {input_zp = 128 : i32, output_zp = 0 : i32, multiplier = array<i32: 1073741824>, \
                   shift = array<i8: 31>, scale32 = true, double_round = false, per_channel = false}";
    check(rescale, &["[0, 255] : 2xui8"], "[-64, 64] : 2xi8");
}

#[test]
fn a_clamp_has_two_pairs_of_bounds() {
    let clamp =
        "clamp $ {min_int = 2 : i64, max_int = 999 : i64, min_fp = 0.0 : f32, max_fp = 1.0 : f32}";
    check(clamp, &[ROW], "[[2, 2, 3]] : 1x3xi8");
    check(clamp, &["5.0 : 1xf16"], "1.0 : 1xf16");
}

#[test]
fn names_and_cases_are_spelled_otherwise() {
    check("int_div $", &["7 : 1xi32", "2 : 1xi32"], "3 : 1xi32");
    check(
        "maximum $ {nan_mode = \"IGNORE\"}",
        &["0x7FC00000 : 1xf32", "2.0 : 1xf32"],
        "2.0 : 1xf32",
    );
}
