// RUN: mlir-opt %s --arith-int-range-narrowing=int-bitwidths-supported=8
func.func @high_bits(%x: i4) -> i32 {
  %wide = arith.extui %x : i4 to i32
  %amount = arith.constant 16 : i32
  %r = arith.shrui %wide, %amount : i32
  return %r : i32
}
