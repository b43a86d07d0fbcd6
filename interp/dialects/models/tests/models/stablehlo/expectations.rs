use mliri_interp::Reason;

use super::main;
use crate::support::{assert_returns, assert_stops, run};

/// The check fails where `%b` is `far`, and passes where it is `near`.
#[track_caller]
fn assert_tells(check: &str, actual: &str, [far, near]: [&str; 2]) {
    let body = format!("%a = {actual} : T<f32>\n%b = $ : T<f32>\n{check} // here\n%r = 1 : T<i8>");
    let text = main("T<i8>", &body);
    assert_stops(&text.replace('$', far), Reason::Trap);
    assert_returns(&text.replace('$', near), "[1]");
}

fn call(target: &str) -> String {
    format!("stablehlo.custom_call @check.{target}(%a, %b) : (T<f32>, T<f32>) -> ()")
}

#[test]
fn equal_floats_may_be_two_zeros_or_two_nans() {
    assert_tells(
        "check.expect_eq %a, %b : T<f32>",
        "0.0",
        ["0x00000001", "-0.0"],
    );
    assert_tells(&call("expect_eq"), "0x7FC00000", ["1.0", "0xFFC00001"]);
    assert_tells(
        "check.expect_eq_const %a, dense<$> : T<f32>",
        "1.0",
        ["0x3F800001", "1.0"],
    );
}

#[test]
fn a_tolerance_is_absolute() {
    assert_tells(
        "check.expect_almost_eq %a, %b : T<f32>",
        "1.0",
        ["1.0002", "1.00005"],
    );
    assert_tells(
        "check.expect_almost_eq %a, %b, tolerance = 0.5 : f64 : T<f32>",
        "1.0",
        ["1.6", "1.5"],
    );
    assert_tells(
        &call("expect_almost_eq"),
        "0x7F800000",
        ["0xFF800000", "0x7F800000"],
    );
}

#[test]
fn units_in_the_last_place_are_counted_across_zero() {
    assert_tells(
        &call("expect_close"),
        "0x00000001",
        ["0x80000003", "0x80000002"],
    );
    let check = "check.expect_close %a, %b, max_ulp_difference = 2, min_ulp_difference = 1 : T<f32>, T<f32>";
    assert_tells(check, "1.0", ["1.0", "0x3F800002"]);
}

#[test]
fn a_probe_remembers_its_value() {
    let check = "%p = interpreter.probe %a, probe_id = \"p\" : T<f32>
        check.expect_serialized_eq %b, probe_id = \"p\" : T<f32>";
    assert_tells(check, "1.0", ["2.0", "1.0"]);
}

#[test]
fn a_failure_names_the_element() {
    let body = "%r = [[1, 2], [-3, 4]] : T<2x2xi8>\ncheck.expect_eq_const %r, dense<[[1, 2], [3, 4]]> : T<2x2xi8>";
    let (_, _, message) = run(&main("T<2x2xi8>", body)).ending.unwrap_err();
    assert_eq!(
        message,
        "a check failed: the element [1, 0] is -3, and should be 3"
    );
}

#[test]
fn a_printed_tensor_takes_one_line() {
    let body = "%r = [1.5, -2.0] : T<2xf16>\ninterpreter.print %r : T<2xf16>";
    assert_eq!(
        run(&main("T<2xf16>", body)).stdout,
        "tensor<2xf16> [1.5, -2.0]\n"
    );
}
