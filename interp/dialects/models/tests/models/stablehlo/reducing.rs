use super::{assert_gives, combine, main, outcomes, with_symbols};
use crate::support::assert_returns;

#[test]
fn a_reduction_keeps_the_other_dimensions() {
    let body = "%m = [[1, 2, 3], [4, 5, 6]] : T<2x3xi8>\n%zero = 0 : T<i8>
        %r = stablehlo.reduce(%m init: %zero) applies stablehlo.add across dimensions = [0]
            : (T<2x3xi8>, T<i8>) -> T<3xi8>";
    assert_gives("T<3xi8>", body, "[5, 7, 9]");
}

#[test]
fn terms_are_promoted_to_the_type_of_the_body() {
    let body = format!(
        "%a = [100, 100] : T<2xi8>\n%zero = 0 : T<i8>
         %r = \"stablehlo.reduce\"(%a, %zero) {} {{dimensions = array<i64: 0>}} : (T<2xi8>, T<i8>) -> T<i32>",
        combine("add", "i32")
    );
    assert_gives("T<i32>", &body, "200");
}

#[test]
fn several_inputs_are_reduced_together() {
    let body = "%a = [3, 9, 9, 1] : T<4xi8>\n%i = stablehlo.iota dim = 0 : T<4xi32>
        %least = -128 : T<i8>\n%zero = 0 : T<i32>
        %greatest, %r = stablehlo.reduce(%a init: %least), (%i init: %zero) across dimensions = [0]
            : (T<4xi8>, T<4xi32>, T<i8>, T<i32>) -> (T<i8>, T<i32>)
        reducer(%x: T<i8>, %y: T<i8>) (%j: T<i32>, %k: T<i32>) {
            %keeps = stablehlo.compare GE, %x, %y : (T<i8>, T<i8>) -> T<i1>
            %value = stablehlo.select %keeps, %x, %y : T<i1>, T<i8>
            %index = stablehlo.select %keeps, %j, %k : T<i1>, T<i32>
            stablehlo.return %value, %index : T<i8>, T<i32>
        }";
    assert_eq!(outcomes(&main("T<i32>", body)), ["[1]"]);
}

#[test]
fn a_body_may_call_and_use_outer_values() {
    let double = "func.func @double(%x: T<i8>) -> T<i8> {
        %y = stablehlo.add %x, %x : T<i8>
        return %y : T<i8> }";
    let map = |step| {
        let body = format!(
            "%a = [1, 2] : T<2xi8>\n%five = 5 : T<i8>\n%outer = stablehlo.negate %five : T<i8>
             %r = \"stablehlo.map\"(%a) ({{ ^bb0(%x: T<i8>):
                 %y = {step}
                 %z = stablehlo.add %y, %outer : T<i8>
                 stablehlo.return %z : T<i8>
             }}) {{dimensions = array<i64: 0>}} : (T<2xi8>) -> T<2xi8>"
        );
        with_symbols(double, "T<2xi8>", &body)
    };
    assert_returns(&map("func.call @double(%x) : (T<i8>) -> T<i8>"), "[-3, -1]");
    assert_returns(&map("stablehlo.add %x, %x : T<i8>"), "[-3, -1]");
}

#[test]
fn the_order_of_a_float_sum_and_the_uses_of_its_start_are_free() {
    let sum = |terms: &str, init: &str| {
        let body = format!(
            "%a = {terms} : T<3xf32>\n%init = {init} : T<f32>
             %s = stablehlo.reduce(%a init: %init) applies stablehlo.add across dimensions = [0]
                 : (T<3xf32>, T<f32>) -> T<f32>
             %r = stablehlo.convert %s : (T<f32>) -> T<i8>"
        );
        outcomes(&main("T<i8>", &body))
    };
    assert_eq!(sum("[1.0, 2.0, 3.0]", "0.0"), ["[6]"]);
    assert_eq!(sum("[1.0, 1.0e9, -1.0e9]", "0.0"), ["[0]", "[1]"]);
    assert_eq!(sum("[1.0, 2.0, 3.0]", "1.0"), ["[7]", "[8]"]);
}

#[test]
fn windows_slide_over_the_dilated_and_padded_input() {
    let body = format!(
        "%a = [1, 2, 4] : T<3xi8>\n%zero = 0 : T<i8>
         %r = \"stablehlo.reduce_window\"(%a, %zero) {} {{window_dimensions = array<i64: 2>,
             window_strides = array<i64: 2>, base_dilations = array<i64: 2>, window_dilations = array<i64: 2>,
             padding = dense<[[2, 0]]> : T<1x2xi64>}} : (T<3xi8>, T<i8>) -> T<3xi8>",
        combine("add", "i8")
    );
    assert_gives("T<3xi8>", &body, "[1, 3, 6]");
}

#[test]
fn padding_is_never_selected() {
    let body = "%a = [-5, -1, -7] : T<3xi8>\n%s = [1, 2, 4, 8] : T<4xi8>\n%zero = 0 : T<i8>
        %r = \"stablehlo.select_and_scatter\"(%a, %s, %zero) ({ ^bb0(%x: T<i8>, %y: T<i8>):
            %z = stablehlo.compare GE, %x, %y : (T<i8>, T<i8>) -> T<i1>
            stablehlo.return %z : T<i1>
        }, { ^bb0(%x: T<i8>, %y: T<i8>):
            %z = stablehlo.add %x, %y : T<i8>
            stablehlo.return %z : T<i8>
        }) {window_dimensions = array<i64: 2>, padding = dense<1> : T<1x2xi64>} : (T<3xi8>, T<4xi8>, T<i8>) -> T<3xi8>";
    assert_gives("T<3xi8>", body, "[1, 6, 8]");
}

/// The indices of the keys, sorted along the first dimension.
fn argsort(keys: &str, is_stable: bool) -> String {
    let body = format!(
        "%k = {keys} : T<3x2xi8>\n%i = stablehlo.iota dim = 0 : T<3x2xi8>
         %sorted, %r = \"stablehlo.sort\"(%k, %i) ({{ ^bb0(%a: T<i8>, %b: T<i8>, %c: T<i8>, %d: T<i8>):
             %less = stablehlo.compare LT, %a, %b : (T<i8>, T<i8>) -> T<i1>
             stablehlo.return %less : T<i1>
         }}) {{dimension = -2, is_stable = {is_stable}}} : (T<3x2xi8>, T<3x2xi8>) -> (T<3x2xi8>, T<3x2xi8>)"
    );
    main("T<3x2xi8>", &body)
}

#[test]
fn only_a_sort_that_is_not_stable_may_swap_equal_keys() {
    let keys = "[[5, 7], [5, 6], [1, 5]]";
    assert_eq!(outcomes(&argsort(keys, true)), ["[2, 2, 0, 1, 1, 0]"]);
    assert_eq!(
        outcomes(&argsort(keys, false)),
        ["[2, 2, 0, 1, 1, 0]", "[2, 2, 1, 1, 0, 0]"]
    );
}

#[test]
fn top_k_takes_the_first_of_equal_elements() {
    let body = "%a = [2.0, 7.0, -1.0, 7.0] : T<4xf32>
        %values, %r = chlo.top_k(%a, k = 3) : T<4xf32> -> (T<3xf32>, T<3xi32>)";
    assert_gives("T<3xi32>", body, "[1, 3, 0]");
}

#[test]
fn a_scan_carries_values_from_slice_to_slice() {
    let body = "%a = [1, 2, 4] : T<3xi8>\n%zero = 0 : T<i8>
        %r, %total = chlo.scan(%a) inits(%zero) dimension = 0 attributes {is_reverse = true} {
        ^bb0(%x: T<i8>, %sum: T<i8>):
            %next = stablehlo.add %x, %sum : T<i8>
            stablehlo.return %next, %next : T<i8>, T<i8>
        } : (T<3xi8>, T<i8>) -> (T<3xi8>, T<i8>)";
    assert_gives("T<3xi8>", body, "[7, 6, 4]");
}

#[test]
fn a_reduction_of_no_dimension_may_leave_out_its_initial_value() {
    let body = "%a = -0.0 : T<1xf32>\n%zero = 0.0 : T<f32>
        %r = stablehlo.reduce(%a init: %zero) applies stablehlo.add across dimensions = []
            : (T<1xf32>, T<f32>) -> T<1xf32>";
    assert_gives("T<1xf32>", body, "[0.0]");
    assert_eq!(outcomes(&main("T<1xf32>", body)).len(), 2);
}
