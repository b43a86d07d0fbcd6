use mliri_interp::{Reason, Ub};

use super::{breaks, check, program};
use crate::support::assert_stops;

#[test]
fn operands_of_size_one_are_broadcast() {
    let column = "[[10], [20]] : 2x1xi32";
    check(
        "add $",
        &[column, "[[1, 2]] : 1x2xi32"],
        "[[11, 12], [21, 22]] : 2x2xi32",
    );
    breaks(
        "add $",
        &[column, "1 : 3x1xi32"],
        "?x?xi32",
        "do not broadcast",
    );
}

#[test]
fn sums_must_fit_but_products_wrap() {
    let most = "2147483647 : 1xi32";
    let least = "-2147483648 : 1xi32";
    check("add $", &[most, "0 : 1xi32"], most);
    breaks(
        "add $",
        &[most, "1 : 1xi32"],
        "1xi32",
        "the sum must fit in i32",
    );
    breaks(
        "sub $",
        &[least, "1 : 1xi32"],
        "1xi32",
        "the difference must fit",
    );
    breaks("abs $", &[least], "1xi32", "the absolute value must fit");
    check("mul $", &[most, "2 : 1xi32", "0 : 1xi8"], "-2 : 1xi32");
    check(
        "mul $",
        &["-128 : 1xi8", "-128 : 1xi8", "0 : 1xi8"],
        "16384 : 1xi32",
    );
}

#[test]
fn a_shifted_product_is_rounded_and_must_fit() {
    check(
        "mul $",
        &["[7, -7] : 2xi32", "1 : 1xi32", "1 : 1xi8"],
        "[4, -3] : 2xi32",
    );
    let big = "65536 : 1xi32";
    check("mul $", &[big, big, "2 : 1xi8"], "1073741824 : 1xi32");
    breaks(
        "mul $",
        &[big, big, "1 : 1xi8"],
        "1xi32",
        "the shifted product must fit",
    );
    breaks(
        "mul $",
        &["1.0 : 1xf32", "1.0 : 1xf32", "1 : 1xi8"],
        "1xf32",
        "only a product of i32",
    );
}

#[test]
fn division_rounds_toward_zero() {
    check(
        "intdiv $",
        &["[-7, 7] : 2xi32", "2 : 1xi32"],
        "[-3, 3] : 2xi32",
    );
    for operands in [
        ["1 : 1xi32", "0 : 1xi32"],
        ["-2147483648 : 1xi32", "-1 : 1xi32"],
    ] {
        assert_stops(
            &program("intdiv $", &operands, "1xi32"),
            Reason::Undefined(Ub::Division),
        );
    }
}

#[test]
fn shifts_stay_within_the_width() {
    let values = "[-128, 7] : 2xi8";
    check(
        "logical_right_shift $",
        &[values, "7 : 1xi8"],
        "[1, 0] : 2xi8",
    );
    check(
        "logical_left_shift $",
        &[values, "5 : 1xi8"],
        "[0, -32] : 2xi8",
    );
    check(
        "arithmetic_right_shift $ round(false)",
        &[values, "1 : 1xi8"],
        "[-64, 3] : 2xi8",
    );
    check(
        "arithmetic_right_shift $ round(true)",
        &[values, "[0, 1] : 2xi8"],
        "[-128, 4] : 2xi8",
    );
    for amount in ["8 : 1xi8", "-1 : 1xi8"] {
        breaks(
            "logical_left_shift $",
            &[values, amount],
            "2xi8",
            "from 0 to 7",
        );
    }
}

#[test]
fn negation_saturates_about_its_zero_points() {
    check(
        "negate $",
        &["[-128, 5] : 2xi8", "1 : 1xi8", "2 : 1xi8"],
        "[127, -2] : 2xi8",
    );
    breaks(
        "negate $",
        &["5 : 1xi16", "1 : 1xi16", "0 : 1xi16"],
        "1xi16",
        "`input_zp` must be 0",
    );
}

#[test]
fn a_nan_is_propagated_or_ignored() {
    let input = "[0x7FC00000, 9.0] : 2xf32";
    let clamp = "clamp $ min_val(-1.0 : f32) max_val(2.0 : f32)";
    check(clamp, &[input], "[0x7FC00000, 2.0] : 2xf32");
    check(
        &format!("{clamp} nan_mode<IGNORE>"),
        &[input],
        "[-1.0, 2.0] : 2xf32",
    );
    check(
        "minimum $ {nan_mode = IGNORE}",
        &[input, "3.0 : 1xf32"],
        "3.0 : 2xf32",
    );
    check("greater_equal $", &[input, input], "[false, true] : 2xi1");
}

#[test]
fn a_power_has_the_domain_of_a_logarithm() {
    check(
        "pow $",
        &["[2.0, 0.0] : 2xf32", "3.0 : 1xf32"],
        "[8.0, 0.0] : 2xf32",
    );
    breaks(
        "pow $",
        &["-2.0 : 1xf32", "2.0 : 1xf32"],
        "1xf32",
        "must not be negative",
    );
    breaks(
        "pow $",
        &["0.0 : 1xf32", "0.0 : 1xf32"],
        "1xf32",
        "a positive exponent",
    );
}

#[test]
fn casts() {
    check("cast $", &["true : 1xi1"], "1 : 1xi32");
    check("cast $", &["[2, 0] : 2xi32"], "[true, false] : 2xi1");
    check("cast $", &["384 : 1xi32"], "-128 : 1xi8");
    check(
        "cast $ input_unsigned(true)",
        &["-1 : 1xi8"],
        "255.0 : 1xf32",
    );
    check(
        "cast $",
        &["[2.5, 3.5, -1.0e9] : 3xf32"],
        "[2, 4, -128] : 3xi8",
    );
    breaks(
        "cast $",
        &["0x7FC00000 : 1xf32"],
        "1xi8",
        "a NaN must not be cast",
    );
}

#[test]
fn a_table_of_i16_interpolates() {
    let table = |step: i32| {
        let entries: Vec<_> = (0..513).map(|index| (index % 2 * 2 - 1) * step).collect();
        format!("{entries:?} : 513xi16")
    };
    check(
        "table $",
        &["[-32768, 32] : 2xi16", &table(10)],
        "[-1280, -640] : 2xi32",
    );
    breaks(
        "table $",
        &["0 : 1xi16", &table(20000)],
        "1xi32",
        "the step between two entries",
    );
    breaks(
        "table $",
        &["0 : 1xi8", "0 : 255xi8"],
        "1xi8",
        "must have 256 entries",
    );
}

#[test]
fn rescaling() {
    let op = |mode: &str, is_per_channel: bool| {
        format!(
            "rescale $ scale32(true) rounding_mode<{mode}_ROUND> per_channel({is_per_channel}) \
             input_unsigned(false) output_unsigned(false)"
        )
    };
    let half = "1073741824 : 1xi32";
    let quarter = [
        "[1, 5, 999] : 3xi32",
        half,
        "32 : 1xi8",
        "0 : 1xi32",
        "3 : 1xi8",
    ];
    check(&op("SINGLE", false), &quarter, "[3, 4, 127] : 3xi8");
    check(&op("DOUBLE", false), &quarter, "[4, 5, 127] : 3xi8");
    let channels = [
        "8 : 2xi32",
        "[1, 3] : 2xi32",
        "[5, 5] : 2xi8",
        "0 : 1xi32",
        "0 : 1xi8",
    ];
    check(&op("SINGLE", true), &channels, "[0, 1] : 2xi8");
    for (multiplier, shift, words) in [
        ("-1 : 1xi32", "9 : 1xi8", "must not be negative"),
        (half, "1 : 1xi8", "from 2 to 62"),
        (half, "4 : 1xi8", "must fit in 4 bits"),
    ] {
        let operands = ["8 : 1xi32", multiplier, shift, "0 : 1xi32", "0 : 1xi8"];
        breaks(&op("SINGLE", false), &operands, "1xi8", words);
    }
}

#[test]
fn a_block_shares_its_scale() {
    let operands = ["1.5 : 32xf4E2M1FN", "4.0 : 1xf8E8M0FNU"];
    check(
        "cast_from_block_scaled $ block_size<BLOCK_SIZE_32>",
        &operands,
        "6.0 : 32xf32",
    );
    let operands = ["1.5 : 1x1x32xf4E2M1FN", "4.0 : 1x1x1xf8E8M0FNU"];
    let op = "matmul_t_block_scaled $ block_size<BLOCK_SIZE_32>";
    check(op, &[operands, operands].concat(), "1152.0 : 1x1x1xf32");
}
