// The average of two numbers, whose sum was promised not to overflow.
func.func @average(%a: i32, %b: i32) -> i32 {
  %two = arith.constant 2 : i32
  %sum = arith.addi %a, %b overflow<nsw> : i32
  %half = arith.divsi %sum, %two : i32
  return %half : i32
}

func.func @main() {
  %big = arith.constant 2000000000 : i32
  %zero = arith.constant 0 : i32
  %average = call @average(%big, %big) : (i32, i32) -> i32
  %is_positive = arith.cmpi sgt, %average, %zero : i32
  scf.if %is_positive {
    vector.print %average : i32
  }
  return
}
