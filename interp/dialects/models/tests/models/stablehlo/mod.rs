use crate::support::assert_returns;

#[test]
fn a_constant_has_its_elements() {
    let program = "func.func @main() -> tensor<2xi32> {
        %r = stablehlo.constant dense<[1, -2]> : tensor<2xi32>
        return %r : tensor<2xi32>
    }";
    assert_returns(program, "[1, -2]");
}
