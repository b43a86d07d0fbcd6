// RUN: mlir-opt %s --canonicalize
func.func @imaginary(%re: f32, %im: f32) -> i32 {
  %z = complex.create %re, %im : complex<f32>
  %one = complex.constant [1.0 : f32, 0.0 : f32] : complex<f32>
  %p = complex.mul %z, %one : complex<f32>
  %part = complex.im %p : complex<f32>
  %bits = arith.bitcast %part : f32 to i32
  return %bits : i32
}
func.func @main() {
  %p = arith.constant 0.0 : f32
  %n = arith.constant -0.0 : f32
  %r = call @imaginary(%p, %n) : (f32, f32) -> i32
  vector.print %r : i32
  return
}
