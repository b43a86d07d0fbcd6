use mliri_interp::{Reason, Ub};

use super::{breaks, check, program};
use crate::support::{assert_breaks_rule, assert_stops};

const MATRIX: &str = "[[1, 2, 3], [4, 5, 6]] : 2x3xi32";
const IMAGE: &str = "[[[[1], [2]], [[3], [5]]]] : 1x2x2x1xi8";
const ZERO: &str = "0 : 1xi8";

#[test]
fn moving() {
    check(
        "transpose $ perms([1, 0])",
        &[MATRIX],
        "[[1, 4], [2, 5], [3, 6]] : 3x2xi32",
    );
    check(
        "reverse $ axis(0)",
        &[MATRIX],
        "[[4, 5, 6], [1, 2, 3]] : 2x3xi32",
    );
    check(
        "reshape $",
        &[MATRIX, "[3, -1] : shape<2>"],
        "[[1, 2], [3, 4], [5, 6]] : 3x2xi32",
    );
    check(
        "slice $",
        &[MATRIX, "[1, 1] : shape<2>", "[1, -1] : shape<2>"],
        "[[5, 6]] : 1x2xi32",
    );
    check(
        "tile $",
        &["[[1, 2]] : 1x2xi8", "2 : shape<2>"],
        "[[1, 2, 1, 2], [1, 2, 1, 2]] : 2x4xi8",
    );
    check(
        "pad $",
        &["[1] : 1xi8", "[2, 1] : shape<2>", "9 : 1xi8"],
        "[9, 9, 1, 9] : 4xi8",
    );
    check(
        "concat $ axis(1)",
        &["[[0], [7]] : 2x1xi32", MATRIX],
        "[[0, 1, 2, 3], [7, 4, 5, 6]] : 2x4xi32",
    );
}

#[test]
fn shapes_that_do_not_agree_make_the_graph_illegal() {
    let corner = "[1, 1] : shape<2>";
    breaks(
        "slice $",
        &[MATRIX, corner, "[1, 3] : shape<2>"],
        "?x?xi32",
        "leave dimension 1",
    );
    breaks(
        "reshape $",
        &[MATRIX, corner],
        "?x?xi32",
        "6 elements do not make",
    );
    breaks(
        "transpose $ perms([1, 1])",
        &[MATRIX],
        "?x?xi32",
        "no permutation",
    );
    breaks("reverse $ axis(2)", &[MATRIX], "?x?xi32", "no axis 2");
    breaks(
        "identity $",
        &[MATRIX],
        "3x?xi32",
        "is not a tensor<3x?xi32>",
    );
}

#[test]
fn indices_name_rows_and_a_scatter_names_each_once() {
    let rows = "[[[1, 2], [3, 4]]] : 1x2x2xi8";
    check(
        "gather $",
        &[rows, "[[1]] : 1x1xi32"],
        "[[[3, 4]]] : 1x1x2xi8",
    );
    let outside = program("gather $", &[rows, "[[2]] : 1x1xi32"], "1x1x2xi8");
    assert_stops(&outside, Reason::Undefined(Ub::OutOfBounds));
    check(
        "scatter $",
        &["0 : 1x2x2xi8", "[[1, 0]] : 1x2xi32", rows],
        "[[[3, 4], [1, 2]]] : 1x2x2xi8",
    );
    breaks(
        "scatter $",
        &[rows, "[[1, 1]] : 1x2xi32", rows],
        "1x2x2xi8",
        "written twice",
    );
}

#[test]
fn reductions() {
    check("reduce_sum $ axis(1)", &[MATRIX], "[[6], [15]] : 2x1xi32");
    check("reduce_min $ axis(0)", &[MATRIX], "[[1, 2, 3]] : 1x3xi32");
    check(
        "reduce_max $ axis(0)",
        &["0xFF800000 : 2xf32"],
        "0xFF800000 : 1xf32",
    );
    check(
        "reduce_any $ axis(0)",
        &["[false, true] : 2xi1"],
        "true : 1xi1",
    );
    let floats = "[1.0, 0x7FC00000, 4.0, 4.0] : 4xf32";
    check("argmax $ axis(0)", &[floats], "1 : i32");
    check("argmax $ axis(0) nan_mode<IGNORE>", &[floats], "2 : i32");
}

#[test]
fn every_partial_sum_must_fit() {
    check(
        "reduce_sum $ axis(0)",
        &["[2147483647, -1, 1] : 3xi32"],
        "2147483647 : 1xi32",
    );
    breaks(
        "reduce_sum $ axis(0)",
        &["[2147483647, 1, -1] : 3xi32"],
        "1xi32",
        "each partial sum",
    );
}

#[test]
fn products_subtract_zero_points_and_pad_with_them() {
    let operands = [
        "[[[3, 4]]] : 1x1x2xi8",
        "[[[5], [7]]] : 1x2x1xi8",
        "1 : 1xi8",
        "2 : 1xi8",
    ];
    check("matmul $", &operands, "21 : 1x1x1xi32");
    let op = "conv2d $ pad([0, 0, 1, 0]) stride([1, 1]) dilation([1, 1]) acc_type(i32)";
    let operands = [IMAGE, IMAGE, "100 : 1xi32", "1 : 1xi8", ZERO];
    check(op, &operands, "[[[[110], [128]]]] : 1x1x2x1xi32");
}

#[test]
fn depthwise_and_transposed_convolutions() {
    let op = "depthwise_conv2d $ pad([0, 0, 0, 0]) stride([1, 1]) dilation([1, 1]) acc_type(i32)";
    let weight = "[[[[1, 2], [3, 4]]]] : 1x1x2x2xi8";
    let operands = [
        "[[[[1, 10]]]] : 1x1x1x2xi8",
        weight,
        "0 : 1xi32",
        ZERO,
        ZERO,
    ];
    check(op, &operands, "[[[[1, 2, 30, 40]]]] : 1x1x1x4xi32");
    let op = "transpose_conv2d $ out_pad([0, 0, 0, -1]) stride([1, 2]) acc_type(i32)";
    let row = "[[[[1], [2], [3]]]] : 1x1x3x1xi8";
    let operands = ["[[[[1], [10]]]] : 1x1x2x1xi8", row, "0 : 1xi32", ZERO, ZERO];
    check(op, &operands, "[[[[1], [2], [13], [20]]]] : 1x1x4x1xi32");
}

#[test]
fn padding_does_not_count_in_a_pool() {
    let window = "kernel([2, 2]) stride([1, 1]) pad([0, 0, 1, 0])";
    let average = format!("avg_pool2d $ {window} acc_type(i32)");
    check(
        &average,
        &[IMAGE, ZERO, "1 : 1xi8"],
        "[[[[3], [4]]]] : 1x1x2x1xi8",
    );
    let negative = "-3.0 : 1x2x2x1xf32";
    check(
        &format!("max_pool2d $ {window}"),
        &[negative],
        "-3.0 : 1x1x2x1xf32",
    );
}

#[test]
fn stride_must_divide_a_dynamic_side() {
    let image = "1.0 : 1x5x5x1xf32";
    let zero = "0.0 : 1xf32";
    let window = "stride([2, 2]) pad([0, 0, 0, 0])";
    let pool = format!("max_pool2d $ kernel([2, 2]) {window}");
    let conv = format!("conv2d $ {window} dilation([1, 1]) acc_type(f32)");
    let ops: [(&str, &[&str]); 3] = [
        (&pool, &[image]),
        (&conv, &[image, "0.25 : 1x2x2x1xf32", zero, zero, zero]),
        (
            "resize $ mode<BILINEAR>",
            &[
                image,
                "[1, 3, 1, 3] : shape<4>",
                "0 : shape<2>",
                "0 : shape<2>",
            ],
        ),
    ];
    for (op, operands) in ops {
        check(op, operands, "1.0 : 1x2x2x1xf32");
        let cast = "%image = tensor.cast %0 : tensor<1x5x5x1xf32> to tensor<1x?x5x1xf32>\n%r =";
        let dynamic = program(op, operands, "1x2x2x1xf32")
            .replace(" %0", " %image")
            .replace("(tensor<1x5", "(tensor<1x?")
            .replace("%r =", cast);
        assert_breaks_rule(&dynamic, "does not divide the distance");
    }
}

#[test]
fn resizing() {
    let row = "[[[[0], [10]]]] : 1x1x2x1xi8";
    let operands = [
        row,
        "[1, 1, 2, 1] : shape<4>",
        "0 : shape<2>",
        "0 : shape<2>",
    ];
    check(
        "resize $ mode<BILINEAR>",
        &operands,
        "[[[[0], [10], [20]]]] : 1x1x3x1xi32",
    );
    check(
        "resize $ mode<NEAREST_NEIGHBOR>",
        &operands,
        "[[[[0], [10], [10]]]] : 1x1x3x1xi8",
    );
}
