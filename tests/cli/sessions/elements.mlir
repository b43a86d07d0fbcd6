memref.global @table : memref<2x3xi32> = dense<[[1, 2, 3], [4, 5, 6]]>

func.func @main(%x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %a = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %marked = tensor.insert %x into %a[%c0, %c2] : tensor<2x3xf32>
  %empty = tensor.empty() : tensor<3x2xf32>
  %turned = linalg.transpose ins(%marked : tensor<2x3xf32>) outs(%empty : tensor<3x2xf32>) permutation = [1, 0]
  %roots = linalg.sqrt ins(%turned : tensor<3x2xf32>) outs(%empty : tensor<3x2xf32>) -> tensor<3x2xf32>
  %zeros = arith.constant dense<0.0> : tensor<3x3xf32>
  %t = linalg.matmul ins(%roots, %a : tensor<3x2xf32>, tensor<2x3xf32>) outs(%zeros : tensor<3x3xf32>) -> tensor<3x3xf32>
  %row = tensor.extract_slice %t[2, 0] [1, 3] [1, 1] : tensor<3x3xf32> to tensor<3xf32>
  %picked = tensor.extract %row[%c1] : tensor<3xf32>
  %ones = arith.constant dense<1.0> : tensor<64x64xf32>
  %large = tensor.insert %picked into %ones[%c2, %c1] : tensor<64x64xf32>
  %m = memref.get_global @table : memref<2x3xi32>
  %loaded = vector.load %m[%c1, %c0] : memref<2x3xi32>, vector<3xi32>
  %huge = arith.constant dense<[1, 2147483647, 3]> : vector<3xi32>
  %sum = arith.addi %loaded, %huge overflow<nsw> : vector<3xi32>
  %mixed = vector.shuffle %sum, %loaded [4, 2, 1] : vector<3xi32>, vector<3xi32>
  return %picked : f32
}
