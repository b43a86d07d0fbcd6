//! The freedom to regroup and fuse, at the ends of a format too, and faults that it must not hide.

use mliri_conformance::{Comparison, Settings, Verdict, refines};
use mliri_interp::{BuiltIn, Program, Target};

const FORMATS: [&str; 4] = ["f16", "bf16", "f32", "f64"];

/// A function of `%a` and `%b`, with four lanes each, and `%c`. `T` stands for the float type.
fn function(format: &str, body: &str) -> String {
    let text = format!(
        "func.func @f(%a: vector<4xT>, %b: vector<4xT>, %c: T) -> T {{ {body} \n return %r : T }}"
    );
    text.replace('T', format)
}

/// A `linalg.generic` that reduces `%x` and `%y` into `%sum` with `body`, which gives `%next`.
fn reduction(body: &str) -> String {
    format!(
        "%zero = arith.constant 0 : index
        %empty = tensor.empty() : tensor<4xT>
        %ta = vector.transfer_write %a, %empty[%zero] : vector<4xT>, tensor<4xT>
        %tb = vector.transfer_write %b, %empty[%zero] : vector<4xT>, tensor<4xT>
        %tc = tensor.from_elements %c : tensor<T>
        %tr = linalg.generic {{iterator_types = [\"reduction\"], indexing_maps = [
            affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> ()>]}}
            ins(%ta, %tb : tensor<4xT>, tensor<4xT>) outs(%tc : tensor<T>) {{
        ^bb0(%x: T, %y: T, %sum: T):
            {body}
            linalg.yield %next : T
        }} -> tensor<T>
        %r = tensor.extract %tr[] : tensor<T>"
    )
}

const MULTIPLY_ADD: &str = "%p = arith.mulf %x, %y : T \n %next = arith.addf %sum, %p : T";
const CONTRACTION: &str = r#"%r = vector.contract {iterator_types = ["reduction"], indexing_maps = [
    affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> ()>]}
    %a, %b, %c : vector<4xT>, vector<4xT> into T"#;

/// Takes the lanes as `%a0` to `%b3`, and goes on with `body`.
fn by_lanes(body: &str) -> String {
    let lanes = (0..4).map(|lane| {
        format!(
            "%a{lane} = vector.extract %a[{lane}] : T from vector<4xT>
            %b{lane} = vector.extract %b[{lane}] : T from vector<4xT>\n"
        )
    });
    lanes.collect::<String>() + body
}

const FUSED_IN_PAIRS: &str = "%0 = math.fma %a2, %b2, %c : T
    %1 = math.fma %a0, %b0, %0 : T
    %2 = arith.mulf %a3, %b3 : T
    %3 = math.fma %a1, %b1, %2 : T
    %r = arith.addf %1, %3 : T";

fn compare(before: &str, after: &str) -> Comparison {
    let load = |text: &str| {
        Program::new(mliri_ir::parse(text.to_owned()).unwrap(), Target::default()).unwrap()
    };
    let settings = Settings::default().with_inputs(600);
    refines(&load(before), &load(after), &settings).unwrap()
}

#[track_caller]
fn assert_refines(before: &str, after: &str) -> Comparison {
    let comparison = compare(before, after);
    assert!(
        matches!(comparison.verdict, Verdict::Refines),
        "{before}\n{comparison:#?}"
    );
    comparison
}

#[track_caller]
fn assert_mismatch(before: &str, after: &str) {
    let comparison = compare(before, after);
    assert!(
        matches!(comparison.verdict, Verdict::Mismatch(_)),
        "{before}\n{comparison:#?}"
    );
}

#[test]
fn every_input_of_a_regrouped_and_fused_sum_is_judged_to_refine() {
    for format in FORMATS {
        let after = function(format, &by_lanes(FUSED_IN_PAIRS));
        for before in [&reduction(MULTIPLY_ADD), CONTRACTION] {
            let comparison = assert_refines(&function(format, before), &after);
            assert_eq!(comparison.tally.inconclusive, 0, "{format}: {before}");
        }
    }
}

#[test]
fn a_wrong_term_is_found_even_in_the_coarsest_format() {
    let wrong = by_lanes(&FUSED_IN_PAIRS.replace("%a3, %b3", "%a3, %b2"));
    for format in FORMATS {
        for before in [&reduction(MULTIPLY_ADD), CONTRACTION] {
            assert_mismatch(&function(format, before), &function(format, &wrong));
        }
    }
}

#[test]
fn a_small_error_is_found_where_no_order_rounds() {
    let nudged = FUSED_IN_PAIRS.replace("%r =", "%4 =")
        + "\n %one = arith.constant 1.00001 : T \n %r = arith.mulf %4, %one : T";
    let before = function("f32", &reduction(MULTIPLY_ADD));
    assert_mismatch(&before, &function("f32", &by_lanes(&nudged)));
}

#[test]
fn a_regrouped_product_may_overflow_and_underflow() {
    let in_pairs = "%0 = arith.mulf %a0, %a2 : T \n %1 = arith.mulf %a1, %a3 : T
        %2 = arith.mulf %0, %1 : T \n %r = arith.mulf %2, %c : T";
    for format in FORMATS {
        let before = function(format, &reduction("%next = arith.mulf %x, %sum : T"));
        assert_refines(&before, &function(format, &by_lanes(in_pairs)));
        let wrong = in_pairs.replace("%a3 :", "%a2 :");
        assert_mismatch(&before, &function(format, &by_lanes(&wrong)));
    }
}

#[test]
fn a_body_with_control_flow_may_be_regrouped_too() {
    let body = "%p = scf.execute_region -> T {
        %q = arith.mulf %x, %y : T \n scf.yield %q : T }
        %next = arith.addf %p, %sum : T";
    let before = function("f32", &reduction(body));
    assert_refines(&before, &function("f32", &by_lanes(FUSED_IN_PAIRS)));
}

#[test]
fn a_power_may_keep_more_range_than_its_type_has() {
    let power = |exponent: i32, body: &str| {
        format!(
            "func.func @f(%x: f16) -> f16 {{ %n = arith.constant {exponent} : i32
            {body} \n return %r : f16 }}"
        )
    };
    let plain = power(-2, "%r = math.fpowi %x, %n : f16, i32");
    let widened = "%w = arith.extf %x : f16 to f32 \n %p = math.fpowi %w, %n : f32, i32
        %r = arith.truncf %p : f32 to f16";
    assert_eq!(
        assert_refines(&plain, &power(-2, widened))
            .tally
            .inconclusive,
        0
    );
    assert_mismatch(&plain, &power(-3, widened));
}

#[test]
fn shapes_that_disagree_are_undefined_in_any_order_of_the_operands() {
    let sum = |inputs: &str| {
        format!(
            "func.func @f(%a: tensor<?xi8>, %b: tensor<?xi8>, %c: tensor<?xi8>) -> tensor<?xi8> {{
            %r = linalg.add ins({inputs} : tensor<?xi8>, tensor<?xi8>) outs(%c : tensor<?xi8>)
                -> tensor<?xi8>
            return %r : tensor<?xi8> }}"
        )
    };
    assert_refines(&sum("%a, %b"), &sum("%b, %a"));
}
