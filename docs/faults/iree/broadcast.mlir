// RUN: iree-opt %s --iree-stablehlo-to-stablehlo-preprocessing
func.func @rotate(%x: tensor<2x2x2xi32>) -> tensor<2x2x2xi32> {
  %r = stablehlo.broadcast_in_dim %x, dims = [2, 0, 1] : (tensor<2x2x2xi32>) -> tensor<2x2x2xi32>
  return %r : tensor<2x2x2xi32>
}
