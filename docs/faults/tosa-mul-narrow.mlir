// RUN: mlir-opt %s --canonicalize
func.func @main() {
  %x = "tosa.const"() {values = dense<21> : tensor<1xi8>} : () -> tensor<1xi8>
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %r = tosa.mul %x, %x, %shift : (tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1xi32>
  %i = arith.constant 0 : index
  %e = tensor.extract %r[%i] : tensor<1xi32>
  vector.print %e : i32
  return
}
