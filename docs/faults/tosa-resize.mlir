// RUN: mlir-opt %s --pass-pipeline='builtin.module(func.func(tosa-to-linalg))'
func.func @stretch(%x: tensor<1x2x2x1xi8>) -> tensor<1x2x4x1xi32> {
  %scale = "tosa.const_shape"() {values = dense<[1, 1, 2, 1]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %offset = "tosa.const_shape"() {values = dense<[0, -1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %border = "tosa.const_shape"() {values = dense<0> : tensor<2xindex>} : () -> !tosa.shape<2>
  %r = "tosa.resize"(%x, %scale, %offset, %border) {mode = #tosa.resize_mode<BILINEAR>}
    : (tensor<1x2x2x1xi8>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x2x4x1xi32>
  return %r : tensor<1x2x4x1xi32>
}
func.func @main() {
  %x = arith.constant dense<[[[[10], [20]], [[10], [20]]]]> : tensor<1x2x2x1xi8>
  %r = call @stretch(%x) : (tensor<1x2x2x1xi8>) -> tensor<1x2x4x1xi32>
  %i = arith.constant 0 : index
  %e = tensor.extract %r[%i, %i, %i, %i] : tensor<1x2x4x1xi32>
  vector.print %e : i32
  return
}
