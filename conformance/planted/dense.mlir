// A dense layer with a bias and a leaky rectifier.
func.func @kernel(%x: memref<6x20xf32>, %w: memref<20x12xf32>, %bias: memref<12xf32>, %y: memref<6x12xf32>) {
  %zero = arith.constant 0.0 : f32
  %slope = arith.constant 0.125 : f32
  linalg.fill ins(%zero : f32) outs(%y : memref<6x12xf32>)
  linalg.matmul ins(%x, %w : memref<6x20xf32>, memref<20x12xf32>) outs(%y : memref<6x12xf32>)
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%bias : memref<12xf32>) outs(%y : memref<6x12xf32>) {
  ^bb0(%b: f32, %sum: f32):
    %biased = arith.addf %sum, %b : f32
    %leak = arith.mulf %biased, %slope : f32
    %positive = arith.cmpf ogt, %biased, %zero : f32
    %result = arith.select %positive, %biased, %leak : f32
    linalg.yield %result : f32
  }
  return
}
