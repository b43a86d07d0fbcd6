use crate::support::{assert_returns, assert_rule_twins};

#[test]
fn a_loop_runs_while_its_condition_holds() {
    let text = "func.func @main() -> tensor<i32> {
      %one = tosa.const values(dense<1> : tensor<i32>) : () -> tensor<i32>
      %limit = tosa.const values(dense<20> : tensor<i32>) : () -> tensor<i32>
      %r = tosa.while_loop (%x = %one) : (tensor<i32>) -> tensor<i32> {
        %c = tosa.greater %limit, %x : (tensor<i32>, tensor<i32>) -> tensor<i1>
        tosa.yield %c : tensor<i1>
      } do {
      ^bb0(%x: tensor<i32>):
        %y = tosa.add %x, %x : (tensor<i32>, tensor<i32>) -> tensor<i32>
        tosa.yield %y : tensor<i32>
      }
      return %r : tensor<i32>
    }";
    assert_returns(text, "[32]");
}

#[test]
fn a_branch_takes_its_inputs_or_the_values_around_it() {
    let text = "func.func @main() -> tensor<i32> {
      %c = tosa.const values(dense<$> : tensor<i1>) : () -> tensor<i1>
      %a = tosa.const values(dense<5> : tensor<i32>) : () -> tensor<i32>
      %r = tosa.cond_if %c (%x = %a) : tensor<i1> (tensor<i32>) -> tensor<i32> {
      ^bb0(%x: tensor<i32>):
        tosa.yield %x : tensor<i32>
      } else {
      ^bb0(%x: tensor<i32>):
        %y = tosa.bitwise_not %a : (tensor<i32>) -> tensor<i32>
        tosa.yield %y : tensor<i32>
      }
      return %r : tensor<i32>
    }";
    assert_returns(&text.replace('$', "true"), "[5]");
    assert_returns(&text.replace('$', "false"), "[-6]");
}

#[test]
fn a_variable_is_written_before_it_is_read() {
    let text = "tosa.variable @v : tensor<i32>
    func.func @main() -> tensor<i32> {
      %a = tosa.const values(dense<5> : tensor<i32>) : () -> tensor<i32>
      $
      %r = tosa.variable_read @v : tensor<i32> // here
      return %r : tensor<i32>
    }";
    let write = "tosa.variable_write @v, %a : tensor<i32>";
    assert_rule_twins(text, ("", "written before it is read"), (write, "[5]"));
}

#[test]
fn shapes_are_computed() {
    let text = "func.func @main() -> !tosa.shape<1> {
      %t = tensor.empty() : tensor<7xf32>
      %n = tosa.dim %t axis(0) : (tensor<7xf32>) -> !tosa.shape<1>
      %d = tosa.const_shape values(dense<$> : tensor<1xindex>) : () -> !tosa.shape<1>
      %r = tosa.div_ceil_shape %n, %d : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<1> // here
      return %r : !tosa.shape<1>
    }";
    assert_rule_twins(text, ("0", "must be positive"), ("2", "[4]"));
}

#[test]
fn a_real_transform_keeps_half_of_the_frequencies() {
    let text = "func.func @main() -> (tensor<1x1x3xi8>, tensor<1x1x3xi8>) {
      %x = tosa.const values(dense<[[[1.0, 2.0, 3.0, 5.0]]]> : tensor<1x1x4xf32>) : () -> tensor<1x1x4xf32>
      %re, %im = tosa.rfft2d %x : (tensor<1x1x4xf32>) -> (tensor<1x1x3xf32>, tensor<1x1x3xf32>)
      %a = tosa.cast %re : (tensor<1x1x3xf32>) -> tensor<1x1x3xi8>
      %b = tosa.cast %im : (tensor<1x1x3xf32>) -> tensor<1x1x3xi8>
      return %a, %b : tensor<1x1x3xi8>, tensor<1x1x3xi8>
    }";
    assert_returns(text, "[11, -2, -3], [0, 3, 0]");
}
