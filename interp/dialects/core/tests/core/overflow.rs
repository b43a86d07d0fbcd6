//! Verdicts that must not depend on wrapping, on the order of operands or on the tier.

use mliri_interp::{Reason, Ub};

use crate::support::{assert_breaks_rule, assert_returns, assert_stops, assert_twins};

/// The rows of `%far` lie `$` elements apart in a buffer of 20 sevens.
fn with_rows(access: &str) -> String {
    format!(
        "!far = memref<5x4xi32, strided<[?, 1]>>
        func.func @main() -> i32 {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c4 = arith.constant 4 : index
          %apart = arith.constant $ : index
          %seven = arith.constant 7 : i32
          %buffer = memref.alloca() : memref<5x4xi32>
          linalg.fill ins(%seven : i32) outs(%buffer : memref<5x4xi32>)
          %far = memref.reinterpret_cast %buffer to offset: [0], sizes: [5, 4], strides: [%apart, 1]
            : memref<5x4xi32> to !far
          {access}
          return %seven : i32
        }}"
    )
}

#[test]
fn an_offset_that_wraps_is_out_of_bounds() {
    let accesses = [
        "%e = memref.load %far[%c1, %c0] : !far // here",
        "%e = memref.load %far[%c4, %c0] : !far // here",
        "memref.store %seven, %far[%c1, %c0] : !far // here",
        "%e = affine.load %far[1, 0] : !far // here",
        "%e = vector.load %far[%c1, %c0] : !far, vector<4xi32> // here",
        "%e = vector.load %buffer[%apart, %c0] : memref<5x4xi32>, vector<4xi32> // here",
        "%e = vector.transfer_read %far[%c1, %c0], %seven : !far, vector<4xi32> // here",
        "%copy = memref.alloca() : memref<5x4xi32>
         memref.copy %far, %copy : !far to memref<5x4xi32> // here",
        "%row = memref.subview %far[4, 0] [1, 4] [1, 1] // here
           : !far to memref<4xi32, strided<[1], offset: ?>>",
        "%rows = memref.subview %far[0, 0] [2, 4] [4, 1] // here
           : !far to memref<2x4xi32, strided<[?, 1]>>",
        "gpu.launch blocks(%x, %y, %z) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %u, %v) in (%bx = %c4, %by = %c4, %bz = %c4) {
           gpu.barrier
           %e = memref.load %far[%t, %c0] : !far // here
           gpu.terminator
         }",
    ];
    for access in accesses {
        let far = ("4611686018427387904", Ub::OutOfBounds);
        assert_twins(&with_rows(access), far, ("4", "7"));
    }
}

#[test]
fn an_empty_operand_disagrees_with_a_full_one_in_either_order() {
    let sum = |first: usize, second: usize, out: usize| {
        format!(
            "func.func @main() {{
              %n0 = arith.constant {first} : index
              %n1 = arith.constant {second} : index
              %n2 = arith.constant {out} : index
              %a = tensor.empty(%n0) : tensor<?xi32>
              %b = tensor.empty(%n1) : tensor<?xi32>
              %c = tensor.empty(%n2) : tensor<?xi32>
              %r = linalg.add ins(%a, %b : tensor<?xi32>, tensor<?xi32>) // here
                outs(%c : tensor<?xi32>) -> tensor<?xi32>
              return
            }}"
        )
    };
    for text in [sum(0, 4, 4), sum(4, 0, 4), sum(4, 4, 0)] {
        assert_breaks_rule(&text, "the operands' shapes disagree");
    }
    assert_returns(&sum(0, 0, 0), "");
}

#[test]
fn an_unknown_terminator_may_produce_its_successors_arguments() {
    for (function, end) in [("func.func", "return"), ("llvm.func", "llvm.return")] {
        let text = format!(
            r#"{function} @main() -> i64 {{
              "acme.produce"()[^next, ^next] : () -> () // here
            ^next(%made: i64):
              {end} %made : i64
            }}"#
        );
        assert_stops(&text, Reason::Unsupported);
    }
}

#[test]
fn the_device_clock_is_the_same_on_both_tiers() {
    let text = "func.func @main() -> i64 {
      %c1 = arith.constant 1 : index
      %out = memref.alloc() : memref<i64>
      gpu.launch blocks(%x, %y, %z) in (%gx = %c1, %gy = %c1, %gz = %c1)
          threads(%t, %u, %v) in (%bx = %c1, %by = %c1, %bz = %c1) {
        %start = nvvm.read.ptx.sreg.clock64 : i64
        %twice = arith.addi %start, %start : i64
        %end = nvvm.read.ptx.sreg.globaltimer : i64
        memref.store %end, %out[] : memref<i64>
        gpu.terminator
      }
      %end = memref.load %out[] : memref<i64>
      return %end : i64
    }";
    assert_returns(text, "2000");
}
