//! The accuracy that a StableHLO program gives up is freedom, and no more than that is.

use mliri_conformance::{Settings, Verdict, refines};
use mliri_interp::{BuiltIn, Program, Target};

fn verdict(before: &str, after: &str) -> Verdict {
    let load = |body: &str| {
        let text = format!(
            "func.func @f(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) -> tensor<4x4xf32> {{
              {body}
              return %r : tensor<4x4xf32>
            }}"
        );
        Program::new(mliri_ir::parse(text).unwrap(), Target::default()).unwrap()
    };
    let settings = Settings::default().with_inputs(20);
    refines(&load(before), &load(after), &settings)
        .unwrap()
        .verdict
}

fn product(precision: &str) -> String {
    format!(
        "%r = stablehlo.dot %a, %b, precision = [{precision}, {precision}]
           : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>"
    )
}

const PRODUCT_IN_BF16: &str = "
    %x = stablehlo.convert %a : (tensor<4x4xf32>) -> tensor<4x4xbf16>
    %y = stablehlo.convert %b : (tensor<4x4xf32>) -> tensor<4x4xbf16>
    %r = stablehlo.dot %x, %y : (tensor<4x4xbf16>, tensor<4x4xbf16>) -> tensor<4x4xf32>";

#[test]
fn only_a_product_of_default_precision_may_round_its_operands_to_bf16() {
    let of_default = verdict(&product("DEFAULT"), PRODUCT_IN_BF16);
    assert!(matches!(of_default, Verdict::Refines), "{of_default:?}");
    for precision in ["HIGH", "HIGHEST"] {
        let found = verdict(&product(precision), PRODUCT_IN_BF16);
        assert!(
            matches!(found, Verdict::Mismatch(_)),
            "{precision}: {found:?}"
        );
    }
}

#[test]
fn a_wrong_operand_is_found_in_a_product_of_lower_precision() {
    let wrong = PRODUCT_IN_BF16.replace("%x, %y", "%y, %x");
    assert!(matches!(
        verdict(&product("DEFAULT"), &wrong),
        Verdict::Mismatch(_)
    ));
}

#[test]
fn a_function_may_be_as_far_off_as_its_result_accuracy_says() {
    let sine = |tolerance: &str| {
        format!(
            "%r = stablehlo.sine %a {{result_accuracy = #stablehlo.result_accuracy<
               atol = {tolerance}, mode = #stablehlo.result_accuracy_mode<TOLERANCE>>}} : tensor<4x4xf32>"
        )
    };
    let rough = "%s = stablehlo.sine %a : tensor<4x4xf32>
        %error = stablehlo.constant dense<0.009> : tensor<4x4xf32>
        %r = stablehlo.add %s, %error : tensor<4x4xf32>";
    let allowed = verdict(&sine("1.0e-2"), rough);
    assert!(matches!(allowed, Verdict::Refines), "{allowed:?}");
    assert!(matches!(
        verdict(&sine("1.0e-6"), rough),
        Verdict::Mismatch(_)
    ));
}
