use mliri_interp::Ub;

use crate::support::{assert_returns, assert_twins};

fn main_of(result: &str, body: &str) -> String {
    format!(
        "func.func @main() -> {result} {{
          %a = arith.constant dense<[3, 1, 4, 2]> : tensor<4xi32>
          %zeros = arith.constant dense<0> : tensor<4xi32>
          {body}
          return %r : {result}
        }}"
    )
}

/// A region that applies an op to its two arguments.
fn region(op: &str, result: &str) -> String {
    format!(
        "{{ ^bb0(%x: i32, %y: i32):
          %z = {op} %x, %y : i32
          iree_linalg_ext.yield %z : {result}
        }}"
    )
}

#[test]
fn a_sort_takes_its_inputs_or_else_works_in_place() {
    let less = region("arith.cmpi slt,", "i1");
    for operands in [
        "ins(%a : tensor<4xi32>) outs(%zeros : tensor<4xi32>)",
        "outs(%a : tensor<4xi32>)",
    ] {
        let sort =
            format!("%r = iree_linalg_ext.sort dimension(0) {operands} {less} -> tensor<4xi32>");
        assert_returns(&main_of("tensor<4xi32>", &sort), "[1, 2, 3, 4]");
    }
    let in_memory = format!(
        "%m = memref.alloca() : memref<4xi32>
         bufferization.materialize_in_destination %a in writable %m
           : (tensor<4xi32>, memref<4xi32>) -> ()
         iree_linalg_ext.sort dimension(0) outs(%m : memref<4xi32>) {less}
         %last = arith.constant 3 : index
         %r = memref.load %m[%last] : memref<4xi32>"
    );
    assert_returns(&main_of("i32", &in_memory), "4");
}

#[test]
fn a_scatter_gives_its_region_the_update_first_and_stays_in_bounds() {
    let scatter = format!(
        "%at = arith.constant dense<[[0], [$], [0], [1]]> : tensor<4x1xi32>
         %r = iree_linalg_ext.scatter dimension_map = [0] unique_indices(false) // here
           ins(%a, %at : tensor<4xi32>, tensor<4x1xi32>) outs(%zeros : tensor<4xi32>) {}
           -> tensor<4xi32>",
        region("arith.subi", "i32")
    );
    let text = main_of("tensor<4xi32>", &scatter);
    assert_twins(&text, ("4", Ub::OutOfBounds), ("3", "[1, 2, 0, 1]"));
}

#[test]
fn a_gather_skips_what_is_masked() {
    let gather = "%mask = arith.constant dense<[true, true, $, true]> : tensor<4xi1>
        %r = iree_linalg_ext.gather dimension_map = [0] // here
          ins(%a, %a, %mask : tensor<4xi32>, tensor<4xi32>, tensor<4xi1>)
          outs(%zeros : tensor<4xi32>) -> tensor<4xi32>";
    let text = main_of("tensor<4xi32>", gather);
    assert_twins(&text, ("true", Ub::OutOfBounds), ("false", "[2, 1, 0, 4]"));
}

#[test]
fn an_exclusive_scan_starts_from_its_accumulator() {
    for (is_inclusive, sums) in [(true, "[3, 4, 8, 10]"), (false, "[10, 13, 14, 18]")] {
        let scan = format!(
            "%ten = arith.constant dense<10> : tensor<i32>
             %r, %total = iree_linalg_ext.scan dimension(0) inclusive({is_inclusive})
               ins(%a : tensor<4xi32>) outs(%zeros, %ten : tensor<4xi32>, tensor<i32>) {}
               -> tensor<4xi32>, tensor<i32>",
            region("arith.addi", "i32")
        );
        assert_returns(&main_of("tensor<4xi32>", &scan), sums);
    }
}
