// RUN: mlir-opt %s --affine-data-copy-generate=generate-dma=false
module {
  func.func @f(%arg0: memref<12xf32>) {
    %cst = arith.constant 0.000000e+00 : f32
    affine.store %cst, %arg0[5] : memref<12xf32>
    affine.store %cst, %arg0[10] : memref<12xf32>
    return
  }
}
