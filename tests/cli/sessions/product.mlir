func.func @main() -> tensor<64x64xf32> {
  %ones = arith.constant dense<1.0> : tensor<64x64xf32>
  %twos = arith.addf %ones, %ones : tensor<64x64xf32>
  %p = linalg.matmul ins(%twos, %twos : tensor<64x64xf32>, tensor<64x64xf32>) outs(%ones : tensor<64x64xf32>) -> tensor<64x64xf32>
  return %p : tensor<64x64xf32>
}
