// RUN: mlir-opt %s --canonicalize
func.func @scale(%x: tensor<1xf32>) -> tensor<1xf32> {
  %zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %r = tosa.mul %x, %zero, %shift : (tensor<1xf32>, tensor<1xf32>, tensor<1xi8>) -> tensor<1xf32>
  return %r : tensor<1xf32>
}
func.func @main() {
  %x = arith.constant dense<0x7FC00000> : tensor<1xf32>
  %r = call @scale(%x) : (tensor<1xf32>) -> tensor<1xf32>
  %i = arith.constant 0 : index
  %e = tensor.extract %r[%i] : tensor<1xf32>
  vector.print %e : f32
  return
}
