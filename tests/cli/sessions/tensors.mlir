memref.global @table : memref<2xi32> = dense<[7, 9]>

func.func @main(%x: f32) -> tensor<2x3xf32> {
  %c1 = arith.constant 1 : index
  %ones = arith.constant dense<1.0> : tensor<2x3xf32>
  %marked = tensor.insert %x into %ones[%c1, %c1] : tensor<2x3xf32>
  %doubled = linalg.add ins(%marked, %marked : tensor<2x3xf32>, tensor<2x3xf32>)
                        outs(%marked : tensor<2x3xf32>) -> tensor<2x3xf32>
  %pair:2 = arith.mului_extended %c1, %c1 : index
  vector.print %x : f32
  return %doubled : tensor<2x3xf32>
}
