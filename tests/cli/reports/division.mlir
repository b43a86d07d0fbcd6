func.func @main() -> i32 {
  %one = arith.constant 1 : i32
  %zero = arith.constant 0 : i32
  %quotient = arith.divsi %one, %zero : i32
  return %quotient : i32
}
